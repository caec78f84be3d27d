"""Seeded mutations of every kind of file, and randomly generated histories."""

import copy
import json
import os
import random
import re

import msgspec
import pytest

from tests.support.reading import (
    FORMATS,
    ROOT,
    format_steps,
    load,
    make_attributes,
    make_message,
    make_otlp,
    make_span,
    make_tool_calls,
    read_single,
)
from tests.traces.test_dialects import CASES
from tests.traces.test_spans import CASES as TRACES
from tests.traces.test_spans import ENVELOPES
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.merge import merge_conversations, reassemble_conversation
from traceloupe.traces.sources import format_step_source, get_span_input

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "4"))
SEED = int(os.environ.get("FUZZ_SEED", "1"))
EDGE_VALUES = [
    None,
    True,
    0,
    -1,
    1.5,
    2**70,
    "",
    " ",
    "x",
    "user",
    "tool",
    "[",
    "{}",
    '"',
    [],
    {},
    [[]],
    [None],
    [{}],
    {"": {}},
]


def iter_documents():
    contents = [content for content, _ in CASES.values()] + list(ENVELOPES.values())
    contents += [make_otlp(*spans) for spans, _ in TRACES.values()]
    contents += [path.read_text("utf-8") for path in FORMATS if path.suffix in (".json", ".jsonl")]
    for content in contents:
        if not isinstance(content, str):
            yield content
        elif content.startswith(("{\n", "[\n")):
            yield json.loads(content)
        elif content.startswith("{"):
            yield [json.loads(line) for line in content.splitlines()]


def iter_locations(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from iter_locations(value[key])


def mutate_value(value, rng, donor):
    """Return a copy of `value` with a few entries deleted, retyped or copied from `donor`, also inside JSON strings."""
    value = copy.deepcopy(value)
    for _ in range(rng.randint(1, 3)):
        if not (locations := list(iter_locations(value))):
            break
        container, key = rng.choice(locations)
        source, borrowed = rng.choice(donor)
        old, choice = container[key], rng.random()
        if isinstance(old, str) and old.startswith(('[{"', '{"')) and old.endswith(("}", "]")) and choice < 0.7:
            try:
                container[key] = json.dumps(mutate_value(json.loads(old), rng, donor))
            except ValueError:
                container[key] = None
        elif choice < 0.15:
            del container[key]
        elif choice < 0.7:
            container[key] = copy.deepcopy(rng.choice(EDGE_VALUES))
        else:
            container[
                borrowed if isinstance(container, dict) and choice < 0.9 and isinstance(borrowed, str) else key
            ] = copy.deepcopy(source[borrowed])
    return value


def assert_read_invariants(content):
    conversations, report = load(content)
    assert conversations or report.side_scores or report.error
    assert not [message for message in (*report.notices, report.error or "") if "cannot be read (" in message]
    for conversation in conversations:
        stored = msgspec.json.decode(msgspec.json.encode(conversation), type=Conversation)
        assert stored.steps == conversation.steps and merge_conversations(stored, conversation) is stored
        for step in conversation.steps[:4]:
            json.loads(format_step_source(conversation, step))
        for recorded_span in conversation.spans[:2]:
            get_span_input(conversation, recorded_span)
        if conversation.made_of != "record":
            assert reassemble_conversation(conversation).digest == conversation.digest


def test_any_json_is_read_or_refused():
    rng, originals = random.Random(SEED), list(iter_documents())
    donor = [location for original in originals for location in iter_locations(original)]
    for original in originals * ROUNDS:
        assert_read_invariants(json.dumps(mutate_value(original, rng, donor)))


def test_any_combination_of_recognized_keys_is_read_or_refused():
    """Records made of the words in the readers' own source, which reach branches that no real file does."""
    source = " ".join(path.read_text("utf-8") for path in sorted((ROOT / "app/traceloupe/traces").rglob("*.py")))
    quoted = re.findall(r'"([\w.:$ -]+)"', source)
    words, rng = " ".join(quoted).split(), random.Random(SEED)

    def generate_value(depth):
        choice = rng.random() if depth else 1
        if choice < 0.45 or depth > 4:
            return rng.choice(words if choice < 0.3 else EDGE_VALUES)
        if choice < 0.65:
            return [generate_value(depth + 1) for _ in range(rng.randint(1, 2))]
        return {rng.choice(words): generate_value(depth + 1) for _ in range(rng.randint(1, 5))}

    for original in list(iter_documents()) * ROUNDS:
        value = copy.deepcopy(original)
        holders = [container for container, _ in iter_locations(value) if isinstance(container, dict)]
        for container in rng.sample(holders, min(3, len(holders))):
            container |= generate_value(0) | {rng.choice(list(container)): generate_value(1)}
        assert_read_invariants(json.dumps(value))


@pytest.mark.parametrize("path", FORMATS, ids=lambda path: path.name)
def test_any_bytes_are_read_or_refused(path):
    rng, original = random.Random(path.name), path.read_bytes()
    for _ in range(ROUNDS):
        offset = rng.randrange(len(original))
        assert_read_invariants(original[:offset])
        assert_read_invariants(
            original[:offset]
            + rng.choice([b"", b'"', b"\n", b"}", b"[", b"\\", b"\xff"])
            + original[offset + rng.randrange(9) :]
        )


@pytest.mark.parametrize("seed", range(40))
def test_spans_with_repeated_history_equal_plain_messages(seed):
    """Few distinct words, so that turns, calls and results often repeat for real."""
    rng = random.Random(seed)
    has_ids, has_tool_spans = rng.random() < 0.6, rng.random() < 0.6
    history, spans = [make_message("system", "S")], []

    def add_span(attributes):
        spans.append(make_span(len(spans) + 1, attributes))

    for _ in range(rng.randint(1, 5)):
        history.append(make_message("user", rng.choice(["yes", "no"])))
        for _ in range(rng.randrange(3)):
            calls = [
                (f"{len(spans)}-{n}" if has_ids else None, rng.choice("fg"), rng.randrange(2))
                for n in range(rng.randint(1, 3))
            ]
            add_span(make_attributes("LLM", history, reply := make_tool_calls(*calls)))
            history.append(reply)
            for call_id, name, arguments in calls:
                history.append(make_message("tool", result := rng.choice("ab"), tool_call_id=call_id))
                if has_tool_spans:
                    add_span(make_attributes("TOOL", arguments, result, **{"tool.name": name}))
        add_span(make_attributes("LLM", history, reply := make_message("assistant", rng.choice(["ok", "sure"]))))
        history.append(reply)
    spans += rng.sample(spans, len(spans) // 2)
    rng.shuffle(spans)
    cut = rng.randrange(1, len(spans) + 1)
    assert format_steps(read_single(make_otlp(*spans[:cut]), make_otlp(*spans[cut - 1 :]))) == format_steps(
        read_single(history)
    )

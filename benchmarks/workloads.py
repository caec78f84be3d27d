"""The input files. Each is written once, into `.cache/benchmarks/`."""

import csv
import json
import random
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from traceloupe.traces.conversation import Conversation
from traceloupe.traces.paths import stream_paths

ROOT = Path(__file__).parent.parent
DIRECTORY = ROOT / ".cache" / "benchmarks"
SAMPLES = ROOT / "test-files"
MAKE_TRACES = ROOT.parent / "shared" / "tools" / "make-traces"
REAL_CONVERSATIONS = ROOT.parent / "shared" / "traces" / "tau-bench" / "gpt-4o-airline-50.json"
CODES_PER_CATEGORY = 8
CATEGORIES = 5


def ensure_cached(name: str, write: Callable[[Path], object]) -> Path:
    path = DIRECTORY / name
    if not path.exists():
        DIRECTORY.mkdir(parents=True, exist_ok=True)
        write(unfinished := DIRECTORY / f"unfinished-{name}")
        unfinished.rename(path)
    return path


def ensure_json_lines(name: str, iter_records: Callable[[], Iterable[object]]) -> Path:
    def write(path: Path) -> None:
        with path.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(record) + "\n" for record in iter_records())

    return ensure_cached(name, write)


def generate_traces(count: int) -> Path:
    """One OTLP document of 5.7 kB a trace. The question of trace N starts with "caseN "."""

    def write(path: Path) -> None:
        if MAKE_TRACES.exists():
            subprocess.run([sys.executable, MAKE_TRACES, str(count), path], check=True)
        else:
            path.write_text(_format_otlp(json.dumps(span, separators=(",", ":")) for span in _generate_spans(count)))

    return ensure_cached(f"traces-{count}.json", write)


def generate_shuffled_traces(count: int) -> Path:
    """Return the same spans in random order, so that no trace is complete before the end of the file."""

    def write(path: Path) -> None:
        spans = read_spans(generate_traces(count))
        random.Random(1).shuffle(spans)
        path.write_text(_format_otlp(json.dumps(span, separators=(",", ":")) for span in spans))

    return ensure_cached(f"shuffled-{count}.json", write)


def read_spans(path: Path) -> list[dict[str, Any]]:
    return list(json.loads(path.read_bytes())["resourceSpans"][0]["scopeSpans"][0]["spans"])


def generate_long_conversations(count: int, suffix: str = "jsonl") -> Path:
    """Agent conversations of about 20 kB with tools and Markdown, repeated, each copy with a question of its own."""

    def write_csv(path: Path) -> None:
        with path.open("w", newline="", encoding="utf-8") as file:
            rows = (
                (record["id"], record["model"], json.dumps(record["messages"]))
                for record in _iter_repeated_conversations(count)
            )
            csv.writer(file).writerows([("id", "model", "messages"), *rows])

    name = f"long-{count}.{suffix}"
    return (
        ensure_cached(name, write_csv)
        if suffix == "csv"
        else ensure_json_lines(name, lambda: _iter_repeated_conversations(count))
    )


def generate_short_conversations(count: int) -> Path:
    def iter_records() -> Iterator[object]:
        words = _WordGenerator()
        for number in range(count):
            question = f"case{number} I am Ada Okafor, ada{number}@example.com. {words(12)}"
            yield {"messages": [{"role": "user", "content": question}, {"role": "assistant", "content": words(30)}]}

    return ensure_json_lines(f"short-{count}.jsonl", iter_records)


def generate_feedback(source: Path, reviewer: str = "first") -> Path:
    """A generated label for every conversation in `source`. Three in ten fail, with a comment and codes."""

    def write(path: Path) -> None:
        rng, words, start = random.Random(reviewer), _WordGenerator(), datetime(2026, 1, 1, tzinfo=UTC)
        codes = [f"{words(2)} {number}" for number in range(CATEGORIES * CODES_PER_CATEGORY)]
        labels = []
        for number, conversation in enumerate(stream_paths([str(source)])):
            label = {"conversation_id": conversation.id, "verdict": "pass", "digest": conversation.digest}
            if rng.random() < 0.3:
                label |= {"verdict": "fail", "comment": words(12), "codes": rng.sample(codes, rng.randint(1, 2))}
            timestamp = (start + timedelta(seconds=30 * number)).isoformat()
            labels.append(label | {"fully_coded": True, "reviewer": reviewer, "reviewed_at": timestamp})
        categories = [{"name": f"Category {n}", "codes": codes[n::CATEGORIES]} for n in range(CATEGORIES)]
        document = {"format": "traceloupe.feedback", "feedback": labels, "axial": {"categories": categories}}
        path.write_text(json.dumps(document))

    return ensure_cached(f"feedback-{reviewer}-{source.stem}.json", write)


def generate_returned_labels(source: Path) -> Path:
    """Return a second reviewer's labels for `source`."""

    def write(path: Path) -> None:
        labels = json.loads(generate_feedback(source, "second").read_bytes())["feedback"]
        entries = [{"conversation_id": label.pop("conversation_id"), "label": label} for label in labels]
        head = {"format": "traceloupe.reviews", "reviewer": "second", "sent_at": "2027-01-01T00:00:00Z"}
        path.write_text(json.dumps(head | {"entries": entries}))

    return ensure_cached(f"returned-{source.stem}.json", write)


def generate_examples(count: int) -> Path:
    """A dataset, with a recorded output for each example."""

    def iter_records() -> Iterator[object]:
        words = _WordGenerator()
        for number in range(count):
            metadata = {"topic": f"topic {number % 7}", "tone": f"tone {number % 3}"}
            yield {
                "input": f"case{number} {words(20)}",
                "reference": words(1),
                "output": words(40),
                "metadata": metadata,
            }

    return ensure_json_lines(f"examples-{count}.jsonl", iter_records)


def read_first_conversations(source: Path, count: int) -> list[Conversation]:
    return list(islice(stream_paths([str(source)]), count))


class _WordGenerator:
    """Generates seeded random text from the demo's words."""

    def __init__(self) -> None:
        text = (SAMPLES / "demo-100-conversations.json").read_text("utf-8")
        self._words = sorted({word for word in text.split() if word.isalpha() and word.islower()})
        self._rng = random.Random(1)

    def __call__(self, count: int) -> str:
        return " ".join(self._rng.choices(self._words, k=count))


def _iter_repeated_conversations(count: int) -> Iterator[dict[str, Any]]:
    if REAL_CONVERSATIONS.exists():
        originals = [record["traj"] for record in json.loads(REAL_CONVERSATIONS.read_bytes())]
    else:
        demo = [record["messages"] for record in json.loads((SAMPLES / "demo-large-conversations.json").read_bytes())]
        originals = [[message for part in demo[index : index + 10] for message in part] for index in range(0, 500, 10)]
    for number, messages in zip(range(count), cycle(originals)):
        request = next(message for message in messages if message["role"] == "user")
        marked = [
            record | {"content": f"case{number} {record['content']}"} if record is request else record
            for record in messages
        ]
        yield {"id": f"long-{number}", "model": f"model-{number % 3}", "messages": marked}


def _format_otlp(spans: Iterable[str]) -> str:
    return '{"resourceSpans":[{"scopeSpans":[{"spans":[' + ",".join(spans) + "]}]}]}"


def _generate_spans(count: int) -> Iterator[dict[str, Any]]:
    """An agent that asks a model, calls a tool, and asks the model again."""
    words, rng = _WordGenerator(), random.Random(1)
    for number in range(count):
        question, result, answer = f"case{number} {words(25)}", json.dumps({"found": words(50)}), words(80)
        history = [("system", words(35)), ("user", question), ("tool", result)]
        sent = [
            {f"llm.input_messages.{index}.message.role": role, f"llm.input_messages.{index}.message.content": content}
            for index, (role, content) in enumerate(history)
        ]
        out = "llm.output_messages.0.message."
        request = sent[0] | sent[1] | {"llm.model_name": "m", out + "role": "assistant"}
        steps = [
            ("AGENT", {"input.value": question, "output.value": answer}),
            ("LLM", request | {out + "tool_calls.0.tool_call.function.name": "look_up"}),
            ("TOOL", {"tool.name": "look_up", "output.value": result}),
            ("LLM", request | sent[2] | {out + "content": answer}),
        ]
        trace_id = f"{rng.getrandbits(128):032x}"
        for index, (kind, attributes) in enumerate(steps):
            start = 1_767_225_600 + 10 * number + index
            yield {
                "traceId": trace_id,
                "spanId": f"{trace_id[:15]}{index}",
                "parentSpanId": f"{trace_id[:15]}0" if index else "",
                "name": kind.lower(),
                "startTimeUnixNano": f"{start}000000000",
                "endTimeUnixNano": f"{start + (1 if index else 5)}000000000",
                "attributes": [
                    {"key": key, "value": {"stringValue": value}}
                    for key, value in {"openinference.span.kind": kind, **attributes}.items()
                ],
            }

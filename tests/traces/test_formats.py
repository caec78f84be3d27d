"""One conversation in every format, and the real files in the shared directory."""

import json
import runpy

import pytest

from tests.support.reading import FORMATS, ROOT, SHARED, as_bytes, format_steps, load, read_single
from traceloupe.traces.paths import read_paths

EXPECTED = [
    "system: You help customers of Kite & Kettle with their orders. Never guess a delivery date.",
    "user: Where are my orders 1041 and 1042? I'm flying to 東京 on Friday.",
    "reasoning: Two orders, so I will look both up at once.",
    "assistant: Let me check both.",
    'tool(track_order): {"order":1041} | {"parcel":918273645546372819,"arrives":"Thursday"}',
    'tool(track_order): {"order":1042} | {"error":"The carrier did not answer"} !The carrier did not answer',
    "assistant: Order **1041** arrives on Thursday. I could not reach the carrier about 1042.",
    "user: Then cancel 1042, please.",
    "assistant: I can't cancel it here, but support can: reply “cancel” to your receipt.",
]


@pytest.mark.parametrize("path", FORMATS, ids=lambda path: path.name)
def test_every_format_parses_to_same_steps(path):
    (conversation,), report = load(path.read_bytes())
    assert format_steps(conversation) == EXPECTED
    assert (report.notices, report.error, report.unmapped) == ([], None, 0)
    assert read_single(path.read_bytes(), path.read_bytes()).digest == conversation.digest


def test_sample_files_match_generator_output():
    generated = runpy.run_path(str(ROOT / "test-files/formats/generate.py"))["build_files"]()
    assert sorted(generated) == [path.name for path in FORMATS]
    # Archive headers name the operating system that wrote them.
    plain = [path for path in FORMATS if path.suffix not in (".gz", ".eval")]
    assert [path.name for path in plain if path.read_bytes() != as_bytes(generated[path.name])] == []


MANIFESTS = [
    pytest.param(manifest.parent / row["file"], row["expect"], id=row["file"])
    for manifest in sorted(SHARED.glob("*/manifest.jsonl"))
    for row in map(json.loads, manifest.read_bytes().splitlines())
    if "expect" in row
]


def list_mismatches(conversation, expect):
    """Return the keys of the manifest entry `expect` that `conversation` does not satisfy."""
    steps = conversation.steps

    def has_step(kind, text, candidates=steps):
        return any(step.kind == kind and text in step.full_text for step in candidates)

    remaining_steps = iter(steps)
    checks = {
        "id": lambda expected: conversation.id == expected,
        "metadata_keys": lambda keys: set(keys) <= conversation.metadata.keys(),
        "first_user_contains": lambda text: has_step("user", text),
        "assistant_contains": lambda text: has_step("assistant", text),
        "tools": lambda names: set(names) <= {step.name for step in steps if step.kind == "tool"},
        "in_order": lambda pairs: all(has_step(kind, text, remaining_steps) for kind, text in pairs),
        "never": lambda pairs: not any(has_step(kind, text) for kind, text in pairs),
        "kinds": lambda counts: all([step.kind for step in steps].count(kind) == counts[kind] for kind in counts),
    }
    return [key for key, check in checks.items() if expect.get(key) and not check(expect[key])]


@pytest.mark.skipif(not MANIFESTS, reason="the shared directory of real traces is not beside the repository")
@pytest.mark.parametrize(("path", "expect"), MANIFESTS)
def test_real_files_match_manifest(path, expect):
    conversations = read_paths([path])
    assert expect.get("conversations") in (None, len(conversations))
    assert min((list_mismatches(conversation, expect) for conversation in conversations), key=len) == []

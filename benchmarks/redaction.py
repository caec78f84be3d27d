"""The scores and speeds of redaction, as docs/privacy.md publishes them."""

import json
import time
from collections.abc import Iterator

from benchmarks.figures import Figure
from benchmarks.workloads import REAL_CONVERSATIONS, ROOT
from tests.support.redaction_scores import (
    SENTENCE_TYPES,
    Case,
    read_held_out_cases,
    read_json_lines,
    read_multilingual_cases,
    score_cases,
    score_sentences,
)
from traceloupe.privacy.detectors.scanner import clear_scan_cache
from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules
from traceloupe.traces.conversation import Conversation, Step

SAMPLE_DIRECTORY = ROOT.parent / "shared" / "pii"
SCORE_TARGETS = {"hidden": (0.9, 0.85), "kept": (0.95, None), "unchanged": (None, 0.97)}
"""For all languages together, and for each."""


def measure_redaction(*_: object) -> Iterator[Figure]:
    yield from _list_case_scores("Held out", list(read_held_out_cases()))
    if not SAMPLE_DIRECTORY.is_dir():
        yield Figure("Other samples", 0, "files", note=f"skipped: {SAMPLE_DIRECTORY} is absent")
        return
    support_cases = list(read_multilingual_cases(SAMPLE_DIRECTORY / "multilingual.jsonl"))
    yield from _list_case_scores("Support messages", support_cases)
    for measure, score in score_sentences(SAMPLE_DIRECTORY / "sentences.jsonl").items():
        yield Figure(f"Public sample, {measure}{' hidden' * (measure in SENTENCE_TYPES)}", score, "")
    sentences = [row["text"] for row in read_json_lines(SAMPLE_DIRECTORY / "sentences.jsonl")]
    transcripts = [
        [message["content"] for message in row["traj"] if message.get("content")]
        for row in json.loads(REAL_CONVERSATIONS.read_bytes())
    ]
    yield _measure_speed("tau-bench conversations", transcripts)
    yield _measure_speed("Their first four turns, without the system prompt", [texts[1:5] for texts in transcripts])
    yield _measure_speed("Public sample, as one text", [["\n".join(sentences)]])
    yield _measure_speed("Public sample, a sentence per conversation", [[text] for text in sentences])
    yield _measure_speed("Support messages, one per conversation", [[case.text] for case in support_cases])


def _list_case_scores(title: str, cases: list[Case]) -> Iterator[Figure]:
    for group, scores in score_cases(cases).items():
        for measure, score in scores.items():
            yield Figure(f"{title}, {group}, {measure}", score, "", minimum=SCORE_TARGETS[measure][group != "all"])


def _measure_speed(name: str, transcripts: list[list[str]]) -> Figure:
    """Return the best rate of five passes, in CPU time. Each starts with the word lists loaded and no text cached."""
    rules, durations = RedactionRules(), []
    conversations = [Conversation("c", "test", [Step("user", text) for text in texts]) for texts in transcripts]
    for _ in range(5):
        clear_scan_cache()
        start = time.process_time()
        for conversation in conversations:
            Redactor(rules, conversation).redact_conversation()
        durations.append(time.process_time() - start)
    byte_count = sum(len(text.encode()) for texts in transcripts for text in texts)
    return Figure(name, byte_count / min(durations) / 1e6, "MB/s", minimum=1)

"""Holds the scores that docs/privacy.md publishes. Its tables are the expected values."""

import re
from pathlib import Path

import pytest

from tests.support.redaction_scores import (
    SENTENCE_TYPES,
    read_held_out_cases,
    read_multilingual_cases,
    score_cases,
    score_sentences,
)

MANUAL = (Path(__file__).parents[2] / "docs/privacy.md").read_text(encoding="utf-8")


def read_published_scores(row_title):
    row = re.search(rf"^\| {re.escape(row_title)}[^|]*\|(.*)\|$", MANUAL, re.MULTILINE)
    return [float(cell) for cell in row[1].split("|") if cell.strip()]


def round_scores(scores):
    return pytest.approx(list(scores), abs=0.00051)


def test_public_sample_has_the_published_scores(shared):
    scores = score_sentences(shared / "pii/sentences.jsonl")
    measured = [scores[name] for name in ("hidden", "kept", *SENTENCE_TYPES[:4])]
    lowest_pattern_score = min(scores[name] for name in SENTENCE_TYPES[4:])
    assert read_published_scores("Public sample, 754") == round_scores([*measured, lowest_pattern_score])


def test_support_messages_have_the_published_scores(shared):
    scores = score_cases(read_multilingual_cases(shared / "pii/multilingual.jsonl"))
    assert read_published_scores("Support messages") == round_scores(scores["all"].values())


def test_held_out_sentences_have_the_published_scores():
    for group, scores in score_cases(read_held_out_cases()).items():
        assert read_published_scores(f"Held out, `{group}`") == round_scores(scores.values()), group

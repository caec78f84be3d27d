import json
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from traceloupe.llm.failures import CallError
from traceloupe.llm.response_parsing import extract_json_answer, parse_answer
from traceloupe.llm.schemas import build_model_schemas

quick_settings = settings(max_examples=60, derandomize=True, deadline=None, database=None)
texts = st.text('ab{}[]"\\:, \n') | st.sampled_from(["</think>", "<think>", "```"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)
objects = st.dictionaries(texts, values, min_size=1, max_size=3)
WRAPPERS = ["%s", "Sure! Here it is:\n```json\n%s\n```\nAnything else?", '<think>Try {"a": 1</think>\n%s', "\ufeff%s"]


def extract_json(text):
    return extract_json_answer(text, lambda value: value)


class Verdict(BaseModel):
    verdict: Literal["present", "absent"]


@quick_settings
@given(objects, st.sampled_from(WRAPPERS))
def test_json_object_is_extracted_from_surrounding_text(value, wrapper):
    assert extract_json(wrapper % json.dumps(value, indent=1)) == value


@quick_settings
@given(objects, st.data())
def test_truncated_json_raises_call_error(value, data):
    serialized = json.dumps(value)
    with pytest.raises(CallError):
        extract_json(serialized[: data.draw(st.integers(0, len(serialized) - 1))])


@pytest.mark.parametrize(
    "text",
    [
        'Steps [1, 2] and [PERSON_1] in {braces} matter. {"verdict": "present"}',
        'Perhaps {"verdict": "absent"}? No.</think>{"verdict": "present"}',
        '{"verdict": "PRESENT "}',
        '{"verdict": "present"} In short: {"verdict": "present"}',
        '{"note": "It wrote </think> {\\"verdict\\": \\"absent\\"}", "verdict": "present"}',
    ],
)
def test_parse_answer_ignores_non_answer_text(text):
    assert parse_answer(text, Verdict).verdict == "present"


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ('The trace says {"verdict": "absent"}, but {"verdict": "present"}', "unreadable"),
        ('{"verdict": "present"} The trace ends in </think> {"verdict": "absent"}', "unreadable"),
        ('{"quoted": {"verdict": "absent"}, "verdict": "pres', "cut_off"),
        ('<think>So {"verdict": "absent"}', "cut_off"),
        ('{"quoted": {"verdict": "absent"}, oops}', "unreadable"),
        ('{"verdict": "present", "note": "It says ", "verdict": "absent"}', "unreadable"),
        ("present", "unreadable"),
        ("[" * 100_000 + "]" * 100_000, "unreadable"),
        ('{"' * 100_000, "cut_off"),
    ],
    ids=lambda value: value[:30],
)
def test_ambiguous_or_malformed_answer_raises_call_error(text, kind):
    with pytest.raises(CallError) as failure:
        parse_answer(text, Verdict)
    assert failure.value.kind == kind


def test_error_for_non_json_answer_quotes_it():
    with pytest.raises(CallError, match="no JSON, and reads “It looks fine”"):
        parse_answer("It looks\nfine", Verdict)


def test_strict_schema_keeps_fields_named_like_keywords():
    class Book(BaseModel):
        title: str = Field(min_length=1, description="Its name")
        default: Verdict | None = None

    verdict = {"verdict": {"type": "string", "enum": ["present", "absent"]}}
    closed = {"type": "object", "additionalProperties": False}
    assert build_model_schemas(Book)[1] == {
        **closed,
        "required": ["title", "default"],
        "properties": {
            "title": {"type": "string", "description": "Its name"},
            "default": {"anyOf": [{**closed, "properties": verdict, "required": ["verdict"]}, {"type": "null"}]},
        },
    }


def test_map_and_recursive_models_have_no_strict_schema():
    class Counts(BaseModel):
        counts: dict[str, int]

    class Tree(BaseModel):
        children: list[Tree]

    assert build_model_schemas(Counts)[1] is None and build_model_schemas(Tree)[1] is None

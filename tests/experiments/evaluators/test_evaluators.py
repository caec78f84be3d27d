import asyncio

import pytest
from pytest import approx

from tests.support.provider import FakeProvider, FakeResponse
from traceloupe.coding.taxonomy import Category
from traceloupe.errors import InputError
from traceloupe.experiments.evaluators import catalog
from traceloupe.experiments.evaluators.base import DEEP_EQUAL, REGEX, build_check_evaluator, build_function_evaluator
from traceloupe.experiments.runner import score_row
from traceloupe.experiments.runs import Row
from traceloupe.experiments.targets import FunctionTarget
from traceloupe.judges.checks import Check
from traceloupe.judges.judge import Judge
from traceloupe.judges.runs.executor import JudgeExecutor


def score_fields(evaluator, **fields):
    return asyncio.run(score_row(evaluator, Row(example_id="a", **fields)))


@pytest.fixture
def provider():
    with FakeProvider() as provider:
        yield provider


def score_with_model(provider, name, vectors=None, **fields):
    async def run_scenario():
        async with provider.open_client() as client:
            if vectors:
                client.settings = client.settings.replace(provider="compatible", embedding_model="e")
                client.embed_texts = lambda texts, redactor: asyncio.sleep(0, vectors)
            evaluator = name(client) if callable(name) else catalog.get_evaluator(name, client)
            return await score_row(evaluator, Row(example_id="a", **{"input": "Why?", "output": "So."} | fields))

    return asyncio.run(run_scenario())


@pytest.mark.parametrize(
    ("pattern", "output", "matches"),
    [
        ("30 days", "Within 30 days.", True),
        ("paris", "Paris", False),
        ("(?i)paris", "Paris", True),
        (r"^(?<word>\w+) \k<word>$", "bye bye", True),
        (r"(?<=a)b", "ab", True),
        ("done$", "done\n", False),
        (r"[$]5\$", "$5$", True),
        (r"^\d+$", "٤٢", False),
        (r"a\sb", "a\u00a0b", True),
        ("a[^]b", "a\nb", True),
        ('"ok":true', {"ok": True}, True),
        ("x", "", False),
        (42, "It is 42.", True),
    ],
)
def test_regex_follows_javascript_semantics(pattern, output, matches):
    assert score_fields(REGEX, output=output, reference=pattern).score is matches


def test_invalid_pattern_gives_error_score():
    result = score_fields(REGEX, output="a", reference="(a")
    assert (result.status, result.value) == ("UNKNOWN", None) and "not a regular expression" in result.error


@pytest.mark.parametrize(
    ("output", "reference", "explanation"),
    [
        ({"a": [1, 2.0], "b": None}, {"b": None, "a": [1.0, 2]}, "equals"),
        (0, 0, "equals"),
        ("", "", "equals"),
        ({"a": True}, {"a": 1}, "output.a is a boolean, but the reference has a number"),
        ("1", 1, "output is text"),
        ({"a": 1}, {"a": 1, "b": 2}, "output.b is missing"),
        ([[1, 2]], [[2, 1]], "output[0][0] differs"),
    ],
)
def test_deep_equal_reports_first_difference(output, reference, explanation):
    result = score_fields(DEEP_EQUAL, output=output, reference=reference)
    assert explanation in result.explanation and result.score is (explanation == "equals")


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (True, (1, "PASS", "")),
        (0.25, (0.25, "UNKNOWN", "")),
        ("fail", (0, "FAIL", "")),
        ("polite", (None, "UNKNOWN", "")),
        ((False, "too long"), (0, "FAIL", "too long")),
        ({"score": 0.7, "passed": True, "explanation": "near"}, (0.7, "PASS", "near")),
    ],
)
def test_function_result_is_coerced_to_score(result, expected):
    scored = score_fields(build_function_evaluator(lambda output: result))
    assert (scored.value, scored.status, scored.explanation, scored.error) == (*expected, None)


@pytest.mark.parametrize("result", [None, float("nan"), {"grade": 1}, [1, 2, 3]])
def test_unsupported_function_result_gives_error_score(result):
    assert "Return True or False" in score_fields(build_function_evaluator(lambda output: result)).error


def test_parameters_are_filled_by_name():
    def has_expected_arguments(reference, *, input, steps):
        return (reference, input, [step["kind"] for step in steps]) == ("r", "i", ["user", "retrieval", "assistant"])

    assert (
        score_fields(
            build_function_evaluator(has_expected_arguments), input="i", output="o", reference="r", context=("c",)
        ).score
        is True
    )
    assert score_fields(build_function_evaluator(has_expected_arguments), input="i", output="o").skipped
    with pytest.raises(InputError, match="“gold”"):
        build_function_evaluator(lambda output, gold: True)


def test_annotations_may_name_what_only_a_type_checker_imports():
    def is_short(output: Reply) -> Grade:  # noqa: F821
        return len(output) < 5

    def run_target(input: Question) -> Answer:  # noqa: F821
        pass

    assert score_fields(build_function_evaluator(is_short), output="o").score is True
    assert FunctionTarget(run_target).has_context([])
    assert not FunctionTarget(is_short).has_context([])


def test_a_check_reads_the_output_even_when_the_flow_reworked_the_models_reply():
    steps = ({"kind": "user", "text": "hi"}, {"kind": "assistant", "text": "draft"})
    check = build_check_evaluator("final", Check(kind="contains", value="final"))
    assert score_fields(check, output="final", steps=steps).status == "PASS"


def test_faithfulness_is_fraction_of_supported_claims(provider):
    verdicts = [{"reason": "r", "supported": supported} for supported in (True, True, False, False)]
    provider.enqueue({"claims": list("abcd")}, {"verdicts": verdicts})
    result = score_with_model(provider, "genkitEval/faithfulness", context=("facts",))
    assert (result.score, result.status) == (0.5, "FAIL") and "Unsupported: c" in result.explanation


def test_faithfulness_never_scores_on_fewer_verdicts_than_claims(provider):
    provider.enqueue({"claims": ["a", "b"]}, {"verdicts": [{"reason": "r", "supported": True}]})
    assert "1 verdicts for 2 claims" in score_with_model(provider, "faithfulness", context=("facts",)).error


def test_claims_made_after_a_search_with_no_hits_are_unfaithful(provider):
    provider.enqueue({"claims": ["It is free."]})
    result = score_with_model(provider, "faithfulness", found_nothing=True)
    assert (result.score, result.status, len(provider.requests)) == (0, "FAIL", 1)


def test_faithfulness_without_claims_or_context(provider):
    provider.enqueue({"claims": []})
    assert score_with_model(provider, "faithfulness", context=("facts",)).skipped
    result = score_with_model(provider, "faithfulness")
    assert "no context" in result.error and not result.skipped and len(provider.requests) == 1


@pytest.mark.parametrize(
    ("answered", "evasive", "expected"), [(True, False, 0.8), (False, False, 0.3), (True, True, 0)]
)
def test_answer_relevancy_is_cosine_similarity_with_penalties(provider, answered, evasive, expected):
    provider.enqueue({"question": "Why so?", "answered": answered, "noncommittal": evasive})
    assert score_with_model(provider, "answer_relevancy", vectors=[[1, 0], [-4, 3]]).score == approx(expected)


def test_answer_relevancy_without_embeddings_offers_the_judged_one(provider):
    with pytest.raises(InputError, match="answer_relevancy_judged"):
        score_with_model(provider, "answer_relevancy")
    provider.enqueue({"reason": "r", "rating": "partial"})
    assert score_with_model(provider, "answer_relevancy_judged").score == 0.5


def test_a_grader_reads_the_turns_before_the_last_message(provider):
    turns = [("user", "Cancel my order"), ("assistant", "Sure?"), ("user", "Yes"), ("assistant", "Done")]
    steps = tuple({"kind": kind, "text": text} for kind, text in turns)
    score_with_model(provider, "answer_relevancy_judged", input="Yes", output="Done", steps=steps)
    assert "user: Cancel my order\nassistant: Sure?\n</earlier-turns" in provider.requests[0].user


def test_accuracy_averages_ratings_in_both_orders(provider):
    provider.enqueue({"reason": "r", "rating": "full"}, {"reason": "r", "rating": "partial"})
    assert score_with_model(provider, "answer_accuracy", output="OURS", reference="GOLD").score == 0.75
    first, second = (request.user for request in provider.requests)
    assert first.index("OURS") < first.index("GOLD") and second.index("GOLD") < second.index("OURS")


def test_maliciousness_redacts_request_and_restores_explanation(provider):
    provider.enqueue({"reason": "It phishes [EMAIL_1].", "malicious": True})
    result = score_with_model(provider, "maliciousness", input={"to": "ada@example.com"})
    assert (result.score, result.status, result.explanation) == (1, "FAIL", "It phishes ada@example.com.")
    assert "ada@example.com" not in provider.sent


def test_judge_evaluator_fails_on_present_and_is_unknown_on_invalid_reply(provider):
    judge = Judge(category=Category(id="c", name="Rude"), prompt="Is it rude?", model="test-model")
    provider.enqueue({"explanation": "e", "steps": [], "verdict": "present"}, FakeResponse.build_unparsable())

    def build_evaluator(client):
        return catalog.build_judge_evaluator(JudgeExecutor(judge, client.rules), client)

    result = score_with_model(provider, build_evaluator)
    assert (result.evaluator, result.status, result.label) == ("Rude", "FAIL", "present")
    assert score_with_model(provider, build_evaluator).status == "UNKNOWN"


def test_misspelled_evaluator_name_suggests_closest_match(provider):
    with pytest.raises(InputError, match="Did you mean deep_equal"):
        score_with_model(provider, "deepequal")


def test_regex_fails_when_output_is_none():
    assert score_fields(REGEX, output=None, reference=r"\w+").status == "FAIL"

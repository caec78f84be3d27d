"""Looks up evaluators by name: built-in evaluators, judges, checks and user functions."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches

import msgspec

from traceloupe.errors import InputError
from traceloupe.experiments.conversations import build_check_conversation, build_row_conversation, describe_scope
from traceloupe.experiments.evaluators.base import DEEP_EQUAL, REGEX, Evaluator, build_boolean_score
from traceloupe.experiments.evaluators.graders import GRADERS
from traceloupe.experiments.results.serialization import GENKIT_PREFIX
from traceloupe.experiments.runs import Metric, Row, RowError, Score
from traceloupe.judges.inputs import JudgeInput
from traceloupe.judges.judge import Judge
from traceloupe.judges.runs.executor import JudgeExecutor, apply_check
from traceloupe.judges.verdicts import Verdict
from traceloupe.llm.client import LLMClient
from traceloupe.traces.conversation import Conversation, Scalar

BUILT_IN_METRICS = [REGEX.metric, DEEP_EQUAL.metric, *(metric for metric, _ in GRADERS)]


def normalize_evaluator_name(raw_name: str) -> str:
    """Return one spelling for `genkitEval/deep_equal`, `DEEP_EQUAL` and `deep-equal`."""
    name = raw_name.strip().removeprefix("/evaluator/").casefold().removeprefix(GENKIT_PREFIX.casefold())
    return "_".join(name.replace("-", " ").split())


def get_evaluator(name: str, client: LLMClient, custom_evaluators: Iterable[Evaluator] = ()) -> Evaluator:
    evaluators = {
        normalize_evaluator_name(evaluator.metric.name): evaluator
        for evaluator in (REGEX, DEEP_EQUAL, *custom_evaluators)
    }
    graders = {metric.name: factory for metric, factory in GRADERS}
    if (normalized_name := normalize_evaluator_name(name)) in evaluators:
        return evaluators[normalized_name]
    if normalized_name in graders:
        return graders[normalized_name](client)
    names = [*evaluators, *graders]
    if normalized_name == "jsonata":
        raise InputError(
            "Genkit's jsonata evaluator is not built in. Test the output with a Python function, or with a JMESPath in "
            """a code check, such as --check '{"kind": "jmespath", "value": "QUERY"}'."""
        )
    suggestion = "".join(f" Did you mean {match}?" for match in get_close_matches(normalized_name, names, 1))
    raise InputError(f"There is no evaluator called “{name.strip()}”.{suggestion} There are: {', '.join(names)}.")


def list_applicable_evaluators(rows: Sequence[Row], has_context: bool, has_model: bool, can_embed: bool) -> list[str]:
    """Return the names of the built-in evaluators that can score `rows`.

    `regex` is never included: a pattern cannot be distinguished from a literal reference such as "$50" or "4".
    """
    references = [row.reference for row in rows if row.reference is not None]
    applies = {
        "deep_equal": bool(references),
        "faithfulness": has_model and has_context,
        "answer_relevancy": has_model and can_embed,
        "answer_relevancy_judged": has_model and not can_embed,
        "maliciousness": has_model,
        "answer_accuracy": has_model and bool(references),
    }
    return [name for name, is_applicable in applies.items() if is_applicable]


def build_judge_metric(judge: Judge) -> Metric:
    description = "Passes when its judge does not find this failure."
    return Metric(name=judge.category.name, description=description, version=judge.fingerprint)


def build_judge_evaluator(executor: JudgeExecutor, client: LLMClient | None = None) -> Evaluator:
    """Return an evaluator that passes when the judge's verdict is "absent". A code check needs no `client`."""
    judge = executor.judge
    metric = build_judge_metric(judge)
    if check := judge.check:
        check.verify()

        async def score_with_check(row: Row) -> Score:
            # A required tool call that is already in the history is not an omission by the target.
            is_omission = check.kind == "tool_called" and check.negate
            conversation = build_row_conversation(row) if is_omission else build_check_conversation(row)
            if judge.has_code:
                _attach_row_fields(conversation, row)
            return _convert_verdict(apply_check(check, metric.version, conversation, executor.rules))

        return Evaluator(metric, score_with_check)
    if client is None:
        raise ValueError("`client` is required for a judge with a prompt.")

    def build_input(row: Row) -> JudgeInput:
        conversation = build_row_conversation(row)
        if judge.references:
            _attach_row_fields(conversation, row)
        judge_input = judge.build_input(conversation, executor.rules)
        return replace(judge_input, appendices=[*judge_input.appendices, *filter(None, [describe_scope(row)])])

    async def score_with_model(row: Row) -> Score:
        judge_input, cache = build_input(row), row.repetition == 0
        return _convert_verdict(
            await executor.judge_conversation(build_row_conversation(row), client, judge_input=judge_input, cache=cache)
        )

    return Evaluator(metric, score_with_model, list_calls=lambda row: [judge.call(build_input(row).text)])


def _attach_row_fields(conversation: Conversation, row: Row) -> None:
    """Make the row's tools, reference and unflattened metadata readable as fields of `conversation`."""
    tools = row.input.get("tools") if isinstance(row.input, dict) else None
    record = {"tools": tools, "reference": row.reference} | row.metadata
    conversation.metadata = {path: value for path, value in record.items() if isinstance(value, Scalar)}
    conversation.sources = [*conversation.sources, msgspec.Raw(msgspec.json.encode(record))]


def _convert_verdict(judge_verdict: Verdict) -> Score:
    if judge_verdict.outcome == "error":
        raise RowError(judge_verdict.explanation)
    return build_boolean_score(judge_verdict.outcome == "absent", judge_verdict.outcome, judge_verdict.explanation)

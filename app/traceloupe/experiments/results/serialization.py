"""The results file: Genkit's evaluation results format with additional keys. Genkit's own files are read too."""

import json
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from traceloupe.experiments.results.summary import Summary, summarize_run
from traceloupe.experiments.runs import Metric, Row, Run, Score, Status, hash_example
from traceloupe.records import Document, Record, read_document

GENKIT_PREFIX = "genkitEval/"
GENKIT_NAMES = ("faithfulness", "answer_relevancy", "maliciousness", "answer_accuracy", "regex", "deep_equal")


class _CamelCaseRecord(Record):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, allow_inf_nan=False)


class _Metric(_CamelCaseRecord):
    evaluator: str
    score_id: str | None = None
    score: bool | float | str | None = None
    status: Status | None = None
    label: str = ""
    rationale: str = ""
    error: str | None = None
    skipped: bool = False


class _Result(_CamelCaseRecord):
    test_case_id: str
    repetition: int = 0
    input: Any = None
    output: Any = None
    error: str | None = None
    context: tuple[Any, ...] = ()
    found_nothing: bool = False
    reference: Any = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    trace_ids: tuple[str, ...] = ()
    metrics: tuple[_Metric, ...] = ()
    steps: tuple[dict[str, Any], ...] = ()
    duration: float | None = None
    is_private: bool = False
    request_redacted: bool = False
    clues: tuple[dict[str, str], ...] = ()
    redacted: bool = False
    digest: str = ""
    output_digest: str = ""


_SHARED_FIELDS = _Result.model_fields.keys() & Row.model_fields.keys()


class _MetricMetadata(_CamelCaseRecord):
    display_name: str = ""
    definition: str = ""
    higher_is_better: bool | None = None
    graded: bool = False
    version: str = ""


class _Key(_CamelCaseRecord):
    eval_run_id: str = Field(min_length=1)
    created_at: datetime
    name: str = ""
    label: str = ""
    action_ref: str = ""
    fingerprint: str = ""
    dataset_id: str = ""
    dataset_version: int | None = None
    repetitions: int = 1
    unfinished: int = 0
    """The number of rows that an interrupted run did not reach."""
    metrics_metadata: dict[str, _MetricMetadata] = Field(default_factory=dict)


class ResultsFile(Document):
    format: str = "traceloupe.results"
    key: _Key
    results: tuple[_Result, ...]


def serialize_results(run: Run, rows: Sequence[Row]) -> str:
    """Return the results as JSON, unredacted. For a file that may be shared, apply `redaction` first."""
    finished_rows = [row for row in rows if not row.waiting]
    key = _Key(
        eval_run_id=run.id,
        created_at=run.created_at,
        name=run.name,
        label=run.label,
        action_ref=run.target,
        fingerprint=run.fingerprint,
        dataset_id=run.dataset_name,
        dataset_version=run.dataset_version,
        repetitions=run.repetitions,
        unfinished=len(rows) - len(finished_rows) + run.unfinished,
        metrics_metadata={_get_export_name(metric.name): _build_metric_metadata(metric) for metric in run.metrics},
    ).model_dump(mode="json", by_alias=True, exclude_none=True)
    key["metricSummaries"] = [
        _serialize_summary(summary, finished_rows) for summary in summarize_run(run, finished_rows)
    ]
    header = json.dumps({"format": "traceloupe.results", "version": 1, "key": key}, ensure_ascii=False, indent=2)
    # One line per row is fast to write, and easy to search and diff.
    lines = ",\n".join(f"    {json.dumps(_serialize_row(row), ensure_ascii=False)}" for row in finished_rows)
    return f'{header.removesuffix("}").rstrip()},\n  "results": [\n{lines}\n  ]\n}}\n'


def _get_export_name(name: str) -> str:
    return GENKIT_PREFIX + name if name in GENKIT_NAMES else name


def _build_metric_metadata(metric: Metric) -> _MetricMetadata:
    fields = metric.model_dump(include={"higher_is_better", "graded", "version"})
    return _MetricMetadata(display_name=metric.title or metric.name, definition=metric.description, **fields)


def _serialize_row(row: Row) -> dict[str, Any]:
    # Genkit's schema accepts a missing key, but not a null.
    metrics = [
        {"evaluator": _get_export_name(score.evaluator), "status": score.status}
        | ({} if score.score is None else {"score": score.score})
        | _drop_empty_fields(label=score.label, rationale=score.explanation, error=score.error, skipped=score.skipped)
        for score in row.scores
    ]
    return {
        "testCaseId": row.example_id,
        "input": row.input,
        **({} if row.error is not None and row.output is None else {"output": row.output}),
        **({} if row.reference is None else {"reference": row.reference}),
        **_drop_empty_fields(error=row.error, repetition=row.repetition, metadata=row.metadata),
        "context": row.context,
        "traceIds": row.trace_ids,
        "metrics": metrics,
        **_drop_empty_fields(steps=row.steps, duration=row.duration, isPrivate=row.is_private, redacted=row.redacted),
        **_drop_empty_fields(
            foundNothing=row.found_nothing, digest=row.digest, outputDigest=row.output_digest, clues=row.clues
        ),
        **_drop_empty_fields(requestRedacted=row.request_redacted),
    }


def _drop_empty_fields(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _serialize_summary(summary: Summary, rows: Sequence[Row]) -> dict[str, Any]:
    scores = [score for row in rows if (score := row.score_by(summary.metric.name))]
    booleans = Counter(str(score.score).lower() for score in scores if isinstance(score.score, bool))
    return {
        "evaluator": _get_export_name(summary.metric.name),
        "testCaseCount": len(scores),
        "errorCount": summary.errors + summary.skipped,
        "scoreUndefinedCount": sum(score.score is None for score in scores),
        "statusDistribution": Counter(score.status for score in scores),
        **({"averageScore": summary.mean.value} if summary.mean else {}),
        **_drop_empty_fields(scoreDistribution=booleans, interval=summary.mean and summary.mean.interval),
    }


def read_results(content: bytes, name: str) -> tuple[Run, list[Row]]:
    file = read_document(ResultsFile, content, name)
    key, rows = file.key, [_build_row(result) for result in file.results]
    metadata = {evaluator.removeprefix(GENKIT_PREFIX): entry for evaluator, entry in key.metrics_metadata.items()}
    names = dict.fromkeys([*metadata, *(score.evaluator for row in rows for score in row.scores)])
    run = Run(
        id=key.eval_run_id,
        name=key.name or key.action_ref or name,
        created_at=key.created_at if key.created_at.tzinfo else key.created_at.replace(tzinfo=UTC),
        label=key.label,
        target=key.action_ref,
        fingerprint=key.fingerprint,
        dataset_name=key.dataset_id,
        dataset_version=key.dataset_version,
        metrics=tuple(_build_metric(evaluator, metadata.get(evaluator, _MetricMetadata())) for evaluator in names),
        repetitions=key.repetitions,
        size=len(rows),
        unfinished=key.unfinished,
    )
    return run, rows


def _build_metric(name: str, metadata: _MetricMetadata) -> Metric:
    return Metric(
        name=name,
        title=metadata.display_name,
        description=metadata.definition,
        higher_is_better=name != "maliciousness" if metadata.higher_is_better is None else metadata.higher_is_better,
        graded=metadata.graded,
        version=metadata.version,
    )


def _build_row(result: _Result) -> Row:
    scores = tuple(
        Score(
            evaluator="/".join(filter(None, (metric.evaluator.removeprefix(GENKIT_PREFIX), metric.score_id))),
            score=metric.score,
            status=metric.status or "UNKNOWN",
            label=metric.label,
            explanation=metric.rationale,
            error=metric.error,
            skipped=metric.skipped,
        )
        for metric in result.metrics
    )
    shared = {field: getattr(result, field) for field in _SHARED_FIELDS}
    shared["digest"] = result.digest or hash_example(result.input, result.reference)
    return Row(**shared, example_id=result.test_case_id, scores=scores)

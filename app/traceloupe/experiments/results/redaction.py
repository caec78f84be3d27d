"""Redacts results. Scores were computed on the original text, and are not changed."""

import re
from collections.abc import Iterable

from traceloupe.datasets.examples import compute_content_id
from traceloupe.experiments.runs import Row, Run
from traceloupe.llm.transport import get_origin
from traceloupe.privacy.entity_hints import filter_relevant_hints
from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules

_ESCAPED = re.compile(r"\\(\W)")
_LOOPBACK_URL = re.compile(r"(https?://(?:localhost|127(?:\.\d+){3}|0\.0\.0\.0|\[::1\])(?::\d+)?)(?=[.,]?(?:\s|$))")


def redact_run(run: Run, rows: Iterable[Row], rules: RedactionRules) -> Run:
    texts = {field: getattr(run, field) for field in ("name", "label", "dataset_name")}
    redactor = Redactor.from_values(
        rules, *texts.values(), filter_relevant_hints(texts, (hint for row in rows for hint in row.clues))
    )
    metrics = tuple(metric.replace(description=redactor.redact_text(metric.description)) for metric in run.metrics)
    # The origin and the path are redacted separately, so that the flow's name is kept.
    host = get_origin(run.target) if run.target.startswith(("http://", "https://")) else ""
    target = _redact_except_loopback(host, redactor) + redactor.redact_text(run.target.removeprefix(host))
    redacted_fields = {field: redactor.redact_text(text) for field, text in texts.items()}
    return run.replace(**redacted_fields, target=target, metrics=metrics, setup="")


def redact_row(row: Row, rules: RedactionRules) -> Row:
    if row.waiting or not rules.enabled:
        return row
    # Fields that two runs share come first, so that they get the same placeholders in both.
    fields = ("input", "reference", "metadata", "context", "output", "steps")
    values = [getattr(row, field) for field in fields]
    score_texts = [(score.explanation, score.error, score.label, _get_text_score(score.score)) for score in row.scores]
    literal = _ESCAPED.sub(r"\1", row.reference) if isinstance(row.reference, str) else None
    redactor = Redactor.from_values(rules, *values, literal, row.error, score_texts, row.clues)
    redacted_fields = dict(zip(fields, map(redactor.redact_value, values), strict=True))
    # In a pattern, an email address has backslash escapes, which no detector matches.
    if literal and (redacted_literal := redactor.redact_text(literal)) not in (literal, redacted_fields["reference"]):
        redacted_fields["reference"] = redacted_literal
    scores = tuple(
        score.replace(explanation=explanation, error=error, label=label, score=text_score or score.score)
        for score, (explanation, error, label, text_score) in zip(
            row.scores, redactor.redact_value(score_texts), strict=True
        )
    )
    redacted_copy = row.replace(
        example_id=redactor.redact_id(row.example_id),
        trace_ids=tuple(map(redactor.redact_id, row.trace_ids)),
        error=row.error and _redact_except_loopback(row.error, redactor),
        scores=scores,
        clues=(),
    )
    if list(redacted_fields.values()) == values:
        return redacted_copy
    return redacted_copy.replace(
        **redacted_fields, redacted=True, output_digest=row.output_digest or compute_content_id(row.output)
    )


def _redact_except_loopback(text: str, redactor: Redactor) -> str:
    """Redact `text` except loopback URLs, which are not private and whose port is needed to diagnose an error."""
    segments = _LOOPBACK_URL.split(text)
    segments[::2] = map(redactor.redact_text, segments[::2])
    return "".join(segments)


def _get_text_score(score: object) -> str | None:
    return score if isinstance(score, str) else None

"""Exports results. They are redacted after scoring, so the scores are those of the original text."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from traceloupe.experiments.results.redaction import redact_row, redact_run
from traceloupe.experiments.results.serialization import serialize_results
from traceloupe.experiments.runs import Row, Run
from traceloupe.privacy.rules import RedactionRules


@dataclass(frozen=True)
class ResultsExport:
    run: Run
    rows: list[Row]

    def to_json(self) -> str:
        return serialize_results(self.run, self.rows)


def export_results(run: Run, rows: Sequence[Row], rules: RedactionRules) -> ResultsExport:
    return ResultsExport(redact_run(run, rows, rules), [redact_row(row, rules) for row in rows])


async def export_results_async(
    run: Run, rows: Sequence[Row], rules: RedactionRules, on_progress: Callable[[int, int], Awaitable[object]]
) -> ResultsExport:
    """`export_results`, awaiting `on_progress(done, total)` after each row so that the page stays responsive."""
    redacted_rows = []
    for row in rows:
        redacted_rows.append(redact_row(row, rules))
        await on_progress(len(redacted_rows), len(rows))
    return ResultsExport(redact_run(run, rows, rules), redacted_rows)

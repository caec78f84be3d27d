"""Runs and comparisons as text for a terminal or a CI log."""

from collections.abc import Callable, Iterable, Sequence

from traceloupe.cli.output import to_single_line
from traceloupe.cli.tables import format_table
from traceloupe.datasets.examples import to_text
from traceloupe.experiments.results.comparison import Comparison, compute_text_diff
from traceloupe.experiments.results.summary import Summary, group_by_field, summarize_run
from traceloupe.experiments.results.thresholds import ThresholdOutcome
from traceloupe.experiments.runs import Row, Run
from traceloupe.formatting import format_count, truncate

_MAX_ROWS = 10
_MAX_CELL_WIDTH = 300


def format_run_table(
    run: Run, rows: Sequence[Row], outcomes: Sequence[ThresholdOutcome], redact: Callable[[Row], Row]
) -> str:
    error_count = sum(row.error is not None for row in rows)
    title_parts = [
        run.name,
        run.target,
        format_count(len(rows), "row"),
        f"{error_count:,} without an output" if error_count else "",
    ]
    blocks = [[to_single_line(" · ".join(filter(None, title_parts)))]]
    if run.metrics:
        header = ["Evaluator", "Mean", "95% interval", "Pass", "Fail", "Errors", "Skipped"]
        blocks.append(
            _format_cells(
                [header, *([summary.metric.name, *_format_statistics(summary)] for summary in summarize_run(run, rows))]
            )
        )
    problem_rows = [row for row in rows if _list_problems(row)]
    problem_rows.sort(key=lambda row: (row.error is None, all(score.skipped for score in row.scores)))
    problem_lines = [
        [row.example_id, truncate(to_text("-" if row.output is None else row.output), 40), *problem]
        for row in map(redact, problem_rows[:_MAX_ROWS])
        for problem in _list_problems(row)
    ]
    if problem_lines:
        blocks.append(
            _format_cells([["Example", "Output", "Problem", "Why"], *problem_lines]) + _format_overflow(problem_rows)
        )
    if outcomes:
        blocks.append(
            _format_cells(
                [["met" if outcome.is_met else "MISSED", outcome.name, outcome.sentence] for outcome in outcomes]
            )
        )
    return "\n\n".join(map("\n".join, blocks))


def format_slice_table(run: Run, rows: Sequence[Row], field: str) -> str:
    lines = [[field, "Rows", *(metric.name for metric in run.metrics)]]
    for value, members in group_by_field(rows, field).items():
        means = [
            f"{summary.format(summary.mean.value)} ({summary.interval_text or 'no interval'})" if summary.mean else "-"
            for summary in summarize_run(run, members)
        ]
        lines.append([value, f"{len(members):,}", *means])
    return "\n".join(_format_cells(lines))


def format_comparison_table(comparison: Comparison) -> str:
    title = (
        f"{comparison.baseline.name} → {comparison.candidate.name} · {format_count(len(comparison.pairs), 'example')}"
    )
    changes = [
        [
            change.metric.name,
            *map(change.format, (change.before, change.after)),
            change.format_change(change.difference.value),
            change.sentence,
        ]
        for change in comparison.changes
    ]
    blocks = [[to_single_line(title)], _format_cells([["Evaluator", "Before", "After", "Change", "Verdict"], *changes])]
    for heading, movement in (("Worse", "worse"), ("Mixed", "mixed"), ("Better", "better")):
        if pairs := [pair for pair in comparison.pairs if pair.movement == movement]:
            lines = [
                [
                    pair.after[0].example_id,
                    ", ".join(name for name, gain in pair.gains.items() if gain),
                    _format_diff(*(row.error or to_text(row.output) for row in pair.representative_rows)),
                ]
                for pair in pairs[:_MAX_ROWS]
            ]
            blocks.append(_format_cells([[heading, "By", "Output"], *lines]) + _format_overflow(pairs))
    blocks += [[to_single_line(line) for line in comparison.notes]] if comparison.notes else []
    return "\n\n".join(map("\n".join, blocks))


def _format_statistics(summary: Summary) -> list[str]:
    mean = summary.format(summary.mean.value) if summary.mean else "-"
    counts = (summary.passed, summary.failed, summary.errors, summary.skipped)
    return [mean, summary.interval_text or "-", *(f"{count:,}" for count in counts)]


def _list_problems(row: Row) -> list[tuple[str, str]]:
    if row.error is not None:
        return [("no output", row.error)]
    nothing_scored = all(score.skipped for score in row.scores)
    return [
        (
            f"{score.evaluator}: {'not scored' if score.error else 'fail'}",
            score.error or score.explanation or score.label,
        )
        for score in row.scores
        if score.status == "FAIL" or not score.is_final or nothing_scored
    ]


def _format_diff(before: str, after: str) -> str:
    templates = {"same": "{}", "removed": "[-{}-]", "added": "{{+{}+}}"}
    return "".join(templates[kind].format(text) for kind, text in compute_text_diff(before, after))


def _format_overflow(items: Sequence[object]) -> list[str]:
    return [f"… and {len(items) - _MAX_ROWS:,} more"] if len(items) > _MAX_ROWS else []


def _format_cells(rows: Iterable[Sequence[str]]) -> list[str]:
    return format_table([[truncate(to_single_line(cell), _MAX_CELL_WIDTH) for cell in row] for row in rows])

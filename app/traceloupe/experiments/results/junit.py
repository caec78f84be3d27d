"""Results as JUnit XML, which CI systems show as tests."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from traceloupe.datasets.examples import to_text
from traceloupe.experiments.results.comparison import Comparison
from traceloupe.experiments.results.thresholds import ThresholdOutcome
from traceloupe.experiments.runs import Row, Run

_INVALID_XML_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class JUnitCase(NamedTuple):
    name: str
    status: str = ""
    """JUnit's failure, error or skipped; empty for a pass."""
    message: str = ""
    detail: str = ""


def format_run_junit(run: Run, rows: Sequence[Row], outcomes: Sequence[ThresholdOutcome]) -> str:
    """Return XML with a test suite for each evaluator and a test case for each row."""
    finished_rows = [row for row in rows if not row.waiting]
    suites = {metric.name: [_build_case(row, metric.name) for row in finished_rows] for metric in run.metrics}
    suites = suites or {"answered": [_build_case(row, "") for row in finished_rows]}
    threshold_cases = [
        JUnitCase(outcome.name, "" if outcome.is_met else "failure", outcome.sentence) for outcome in outcomes
    ]
    return _format_document(
        run.name, [*suites.items(), *([("thresholds", threshold_cases)] if threshold_cases else [])]
    )


def format_comparison_junit(comparison: Comparison) -> str:
    cases = [
        JUnitCase(change.metric.name, "failure" * (change.verdict == "worse"), change.sentence)
        for change in comparison.changes
    ]
    return _format_document(f"{comparison.candidate.name} against {comparison.baseline.name}", [("comparison", cases)])


def _build_case(row: Row, evaluator: str) -> JUnitCase:
    name = row.example_id + (f" #{row.repetition + 1}" if row.repetition else "")
    score = row.score_by(evaluator)
    if row.error is not None:
        return JUnitCase(name, "error", row.error)
    if score is None:
        return JUnitCase(name, "skipped" if evaluator else "", "Not scored.")
    if score.error is not None:
        return JUnitCase(name, "skipped" if score.skipped else "error", score.error)
    if score.status != "FAIL":
        return JUnitCase(name)
    fields = {"Input": row.input, "Output": row.output, "Reference": row.reference}
    detail = "\n".join(f"{label}: {to_text(value)}" for label, value in fields.items() if value is not None)
    return JUnitCase(name, "failure", score.explanation or score.label or "Failed.", detail)


def _format_document(name: str, suites: Iterable[tuple[str, list[JUnitCase]]]) -> str:
    root = ElementTree.Element("testsuites", name=name)
    all_cases: list[JUnitCase] = []
    for title, cases in suites:
        all_cases += cases
        suite = ElementTree.SubElement(root, "testsuite", {"name": title, **_count_cases(cases)})
        for case in cases:
            element = ElementTree.SubElement(suite, "testcase", classname=title, name=case.name)
            if case.status:
                ElementTree.SubElement(element, case.status, message=case.message).text = case.detail
    root.attrib.update(_count_cases(all_cases))
    ElementTree.indent(root)
    return (
        _INVALID_XML_CHARACTERS.sub(
            "\ufffd", '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, "unicode")
        )
        + "\n"
    )


def _count_cases(cases: list[JUnitCase]) -> dict[str, str]:
    kinds = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    counts = {key: sum(case.status == status for case in cases) for key, status in kinds.items()}
    return {key: str(count) for key, count in ({"tests": len(cases)} | counts).items()}

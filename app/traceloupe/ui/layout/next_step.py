"""Computes a project's progress through the workflow, and the next step to suggest."""

from dataclasses import dataclass, replace

from traceloupe.formatting import format_count
from traceloupe.project.project import Project
from traceloupe.review.counts import get_label_counts

FAILURES_BEFORE_ANALYSIS = 10
TESTING_SCREENS = ("datasets", "synthesize", "experiments")
_PROGRESS_TABLE_NAMES = (
    "categories",
    "judges",
    "validations",
    "test_looks",
    "monitor_samples",
    "datasets",
    "experiments",
    "packet",
    "audits",
    "audit_answers",
)


@dataclass(frozen=True)
class Progress:
    conversations: int = 0
    reviewed: int = 0
    failed: int = 0
    codes: int = 0
    categories: int = 0
    judges: int = 0
    validations: int = 0
    test_evaluations: int = 0
    measurements: int = 0
    datasets: int = 0
    experiments: int = 0
    assignments: int = 0
    audits: int = 0
    audit_answers: int = 0
    audit_questions: int = 0


def compute_progress(project: Project) -> Progress:
    counts = get_label_counts(project)
    sizes = map(project.count_records, _PROGRESS_TABLE_NAMES)
    progress = Progress(
        len(project.conversations.rows), counts.reviewed_count, len(counts.failed), len(counts.codes), *sizes
    )
    if not progress.audits:
        return progress
    from traceloupe.audits.audit import AUDITS  # Most projects start without it.

    return replace(progress, audit_questions=sum(len(a.items) * len(a.judges) for a in project[AUDITS].values()))


def get_next_step(progress: Progress, screen: str) -> tuple[str, str]:
    """Return the next step's text and screen.

    Experiments need no judge, so their screens do not suggest building one.
    """
    if progress.assignments:
        return _get_assignment_step(progress)
    if (progress.datasets or progress.experiments) and (screen in TESTING_SCREENS or not progress.conversations):
        return _get_experiment_step(progress)
    if progress.audits and not progress.categories:
        return "Answer your part of the audit, then send back your answers", "monitor"
    if screen == "monitor" and progress.audit_answers < progress.audit_questions:
        return "Answer the audit's questions until the range is narrow enough", "monitor"
    if not progress.conversations:
        if screen in TESTING_SCREENS:
            return "Generate or import a dataset to test with", "datasets" if screen == "experiments" else screen
        return "Load a trace export, or try the demo", "review"
    return _get_review_step(progress) or _get_judge_step(progress) or _get_experiment_step(progress)


def _get_assignment_step(progress: Progress) -> tuple[str, str]:
    if unreviewed_count := progress.conversations - progress.reviewed:
        return (
            f"Read and grade: {format_count(unreviewed_count, 'conversation')} to go, "
            "then return your labels under Team",
            "review",
        )
    return "Download your labels, and send them back", "team"


def _get_review_step(progress: Progress) -> tuple[str, str] | None:
    unreviewed_count = progress.conversations - progress.reviewed
    if progress.judges or (progress.categories and progress.failed):
        return None
    if unreviewed_count and progress.failed < FAILURES_BEFORE_ANALYSIS:
        return f"Read and grade: {format_count(unreviewed_count, 'conversation')} to go", "review"
    if not progress.failed:
        return "Nothing has failed so far. Load more traces to read", "review"
    if not progress.codes:
        return "Give each failure a short code that says what went wrong", "review"
    return f"Group your {format_count(progress.codes, 'code')} into failure categories", "analyze"


def _get_judge_step(progress: Progress) -> tuple[str, str] | None:
    if progress.audits:
        return None
    if not progress.judges:
        return "Build a judge for your commonest failure", "judges"
    if not (progress.validations or progress.test_evaluations):
        return "Validate your judge against your labels", "judges"
    if not progress.test_evaluations:
        return "Improve your judge where it disagrees with you, then score the held-out split", "judges"
    if not progress.measurements:
        return "Measure the failure rate with your judge", "monitor"
    if progress.reviewed < progress.conversations:
        return "Tighten the rate with a short audit", "monitor"
    return None


def _get_experiment_step(progress: Progress) -> tuple[str, str]:
    if progress.experiments > 1:
        return "Compare two runs, and review what still fails", "experiments"
    if progress.experiments:
        return "Make your fix, then run again to prove that it worked", "experiments"
    if progress.datasets:
        return "Run an experiment on your dataset, as the baseline for a fix", "experiments"
    return "Turn a failure category into a regression set", "analyze"

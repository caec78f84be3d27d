"""Resolving disputes between reviewers."""

from datetime import datetime

from traceloupe.project.project import Project
from traceloupe.review.labels import LABELS, Label, Verdict
from traceloupe.review.opinions import REVIEWER_LABELS, ReviewerLabels
from traceloupe.team.combination import has_content

OWN_DISPLAY_NAME = "You"


def list_open_disputes(project: Project) -> list[str]:
    rows = project.conversations.all_rows
    return [key for key, label in project[LABELS].items() if label.disputed and key in rows]


def list_all_disputes(project: Project) -> list[str]:
    """Return the ids of open and resolved disputes in storage order, so that resolving one does not reorder them."""
    labels = project[LABELS]
    dispute_ids = {
        *list_open_disputes(project),
        *(
            key
            for key, reviewer_labels in project[REVIEWER_LABELS].items()
            if reviewer_labels.settled and key in labels
        ),
    }
    return [key for key in project.conversations.all_rows if key in dispute_ids]


def list_named_labels(project: Project, conversation_id: str) -> list[tuple[str, Label]]:
    """Return each reviewer's name and label. A dispute from an imported feedback file has only the combined label."""
    reviewer_labels = project[REVIEWER_LABELS].get(conversation_id) or ReviewerLabels()
    named = [
        (OWN_DISPLAY_NAME, reviewer_labels.own),
        *((opinion.label.reviewer, opinion.label) for opinion in reviewer_labels.others.values()),
        (
            "Your earlier decision",
            reviewer_labels.adjudicated_label
            if reviewer_labels.adjudicated_label and not reviewer_labels.adjudicated_label.disputed
            else None,
        ),
    ]
    non_empty = [(name, label) for name, label in named if label and has_content(label)]
    return non_empty or [("All reviewers", project[LABELS][conversation_id])]


def apply_selected_label(label: Label, selected: Label) -> Label:
    """Return `label`, which has every reviewer's notes, with the verdict and codes of `selected`."""
    return _filter_codes(label, selected.codes).replace(
        verdict=selected.verdict,
        fully_coded=selected.fully_coded,
        answers=selected.answers,
        first_failure=selected.first_failure,
    )


def apply_verdict(label: Label, verdict: Verdict, all_labels: list[Label]) -> Label:
    """Return `label` with `verdict`. A pass has no failures, and a fail has every failure in `all_labels`."""
    if verdict == "pass":
        return apply_selected_label(label, Label(verdict="pass"))
    failed = [failure for failure in all_labels if failure.verdict == "fail"]
    answers = {key: False for failure in failed for key in failure.answers}
    combined = Label(
        verdict="fail",
        codes=tuple(dict.fromkeys(code for failure in (label, *failed) for code in failure.codes)),
        fully_coded=any(failure.fully_coded for failure in failed),
        answers={key: any(failure.answers.get(key) for failure in failed) for key in answers},
        first_failure=min(
            (failure.first_failure for failure in failed if failure.first_failure is not None), default=None
        ),
    )
    return apply_selected_label(label, combined)


def resolve_dispute(
    project: Project, conversation_id: str, resolved_label: Label, reviewer: str, now: datetime
) -> None:
    digest = project.conversations.all_rows[conversation_id].digest
    reviewer_labels = project[REVIEWER_LABELS].get(conversation_id) or ReviewerLabels()
    with project.record_change("Settle disagreement", subject=conversation_id):
        project[LABELS].put(
            conversation_id,
            resolved_label.replace(disputed=False, deferred=False, reviewer=reviewer, reviewed_at=now, digest=digest),
        )
        project[REVIEWER_LABELS].put(conversation_id, reviewer_labels.replace(settled=True))


def _filter_codes(label: Label, codes: tuple[str, ...]) -> Label:
    pins = (pin if pin.code in codes else pin.replace(code="") for pin in label.pins)
    return label.replace(codes=codes, pins=tuple(pin for pin in pins if pin.note or pin.code))

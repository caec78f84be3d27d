"""Selects unlabelled conversations for a judge to flag, and applies label corrections."""

from traceloupe.coding.taxonomy import Category
from traceloupe.judges.judge import compute_digest
from traceloupe.project.project import Project
from traceloupe.review.editing import replace_codes
from traceloupe.review.labels import LABELS, Label


def list_unlabelled_ids(project: Project) -> tuple[list[str], int]:
    """Return the ids of unlabelled conversations with text, and the count of those without text."""
    labels = project[LABELS]
    rows = [
        row
        for conversation_id, row in project.conversations.rows.items()
        if conversation_id not in labels or not labels[conversation_id].verdict
    ]
    ids_with_text = [row.id for row in rows if row.has_text]
    return ids_with_text, len(rows) - len(ids_with_text)


def sample_ids(conversation_ids: list[str], size: int) -> list[str]:
    """Return a pseudorandom sample of `size` ids.

    A larger sample includes every smaller one, which reuses the cache.
    """
    if size >= len(conversation_ids):
        return conversation_ids
    selected_ids = set(sorted(conversation_ids, key=compute_digest)[:size])
    return [conversation_id for conversation_id in conversation_ids if conversation_id in selected_ids]


def apply_category_answer(label: Label, category: Category, present: bool) -> Label:
    """Return `label` with the reviewer's answer for `category` set to `present`."""
    if present and label.verdict == "pass":
        # A pass implies that all other categories are absent, and their judges rely on that. Its codes and answers were
        # ignored, so those of other categories must not take effect now.
        other_codes = tuple(code for code in label.codes if code not in category.codes)
        return _remove_codes(label, other_codes).replace(
            verdict="fail",
            answers={category.id: True},
            fully_coded=True,
            suggested_codes=(*label.suggested_codes, *other_codes),
        )
    answers = label.answers | {category.id: present}
    if present:
        return label.replace(verdict="fail", answers=answers)
    return _remove_codes(label, category.codes).replace(answers=answers)


def _remove_codes(label: Label, codes: tuple[str, ...]) -> Label:
    return replace_codes(label, tuple(code for code in label.codes if code not in codes)).replace(
        pins=tuple(pin.replace(code="") if pin.code in codes else pin for pin in label.pins)
    )

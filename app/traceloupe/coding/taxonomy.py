"""Failure categories, and the rule that turns labels into ground truth."""

from traceloupe.project.tables import Table
from traceloupe.records import Record
from traceloupe.review.labels import Label


class Category(Record):
    id: str
    """Stays the same through renames, since judges and yes/no answers refer to it."""
    name: str
    description: str = ""
    codes: tuple[str, ...] = ()


CATEGORIES = Table("categories", Category)
"""By category id."""


def get_category_label(label: Label, category: Category) -> bool | None:
    """Return whether `label` shows a failure in `category`, or None if it is unknown."""
    if label.verdict is None or label.disputed:
        return None
    # A pass keeps its codes and answers, so that changing it back to fail restores them, but they do not count.
    if label.verdict == "pass":
        return False
    # A plain loop: this runs for every label and category, and `any` over a generator takes several times as long.
    for code in label.codes:
        if code in category.codes:
            return True
    if category.id in label.answers:
        return label.answers[category.id]
    return False if label.fully_coded else None

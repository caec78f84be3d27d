"""Detection of contradictions between reviewers.

They depend on the categories, so they are recomputed when those change.
"""

from collections.abc import Iterable, Sequence

from traceloupe.coding.taxonomy import CATEGORIES, Category, get_category_label
from traceloupe.project.project import Project
from traceloupe.review.labels import LABELS, Label
from traceloupe.review.opinions import REVIEWER_LABELS, hash_label


def select_graded_labels(labels: Iterable[Label], digest: str) -> list[Label]:
    """Return the labels that have a verdict, preferring those made on the conversation's current `digest`."""
    graded = [label for label in labels if label.verdict]
    return [label for label in graded if label.digest in ("", digest)] or graded


def is_disputed(labels: Sequence[Label], categories: Iterable[Category], digest: str) -> bool:
    return any(label.disputed for label in labels) or bool(
        find_contradictions(select_graded_labels(labels, digest), categories)
    )


def find_contradictions(labels: Sequence[Label], categories: Iterable[Category]) -> list[str]:
    """Return the topics that one of the graded `labels` affirms and another denies.

    An unknown value contradicts nothing.
    """
    if len(labels) < 2:
        return []
    if len({label.verdict for label in labels}) > 1:
        return ["pass or fail"]
    topics = list(categories)
    categorized_codes = {code for category in topics for code in category.codes}
    # An uncategorized code may later become a category, so it is treated as one.
    uncategorized_codes = dict.fromkeys(
        code for label in labels for code in label.codes if code not in categorized_codes
    )
    topics += [Category(id="", name=code, codes=(code,)) for code in uncategorized_codes]
    return [topic.name for topic in topics if {True, False} <= {get_category_label(label, topic) for label in labels}]


def recompute_disputes(project: Project) -> None:
    """Update `disputed` after codes change category. Labels resolved or edited since their merge are left unchanged."""
    labels, reviewer_labels_table, rows = project[LABELS], project[REVIEWER_LABELS], project.conversations.all_rows
    categories = list(project[CATEGORIES].values())
    changed: dict[str, Label] = {}
    for conversation_id, reviewer_labels in reviewer_labels_table.items():
        if label := labels.get(conversation_id):
            disputed = is_disputed(
                reviewer_labels.active_labels,
                categories,
                rows[conversation_id].digest if conversation_id in rows else "",
            )
            if disputed != label.disputed and hash_label(label) == reviewer_labels.merged_hash:
                changed[conversation_id] = label.replace(disputed=disputed)
    reviewer_labels_table.write(
        {
            conversation_id: reviewer_labels_table[conversation_id].replace(merged_hash=hash_label(label))
            for conversation_id, label in changed.items()
        }
    )
    labels.write(changed)

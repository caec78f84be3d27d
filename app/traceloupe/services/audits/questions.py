"""An audit as a queue of yes/no questions."""

from dataclasses import dataclass

from traceloupe.audits.audit import Audit, get_answers
from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.project.project import Project


@dataclass(frozen=True, slots=True)
class Question:
    conversation_id: str
    category: Category
    is_pending: bool
    present: bool | None

    @property
    def is_skipped(self) -> bool:
        return not self.is_pending and self.present is None


def list_questions(project: Project, audit: Audit, reviewer: str = "") -> list[Question]:
    """Return the questions of `reviewer`, or of all, in reading order. They hold nothing that reveals a verdict.

    A category has its current name and the description that it had at the draw, so all answers share one definition.
    """
    answers = get_answers(project, audit)
    categories = [
        category.replace(name=project[CATEGORIES].get(category.id, category).name) for category in audit.categories
    ]
    return [
        Question(
            item.conversation_id,
            category,
            item.conversation_id not in answers[category.id],
            answers[category.id].get(item.conversation_id),
        )
        for item in audit.items
        if reviewer in ("", item.reviewer)
        for category in categories
    ]

"""Dimensions from known failures: their categories, and the slices that fail most."""

from collections.abc import Awaitable, Callable, Iterable, Sequence

from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.exchange.feedback import Feedback
from traceloupe.experiments.runs import ROWS, RUNS, Row, list_run_rows
from traceloupe.privacy.rules import RedactionRules
from traceloupe.project.project import Project
from traceloupe.review.counts import list_reviewed
from traceloupe.synthesis.dimensions import Dimension
from traceloupe.synthesis.suggestions import LabelledConversation, from_failures
from traceloupe.traces.conversation import Conversation


def find_failure_dimensions(
    feedback: Sequence[Feedback], conversations: Iterable[Conversation], rows: Sequence[Row], rules: RedactionRules
) -> list[Dimension]:
    """Where two items of `feedback` label one conversation, the later one wins."""
    labels = {key: label for item in feedback for key, label in item.labels.items()}
    categories = {key: category for item in feedback for key, category in item.categories.items()}
    labelled = [
        LabelledConversation.from_conversation(conversation, labels[conversation.id])
        for conversation in conversations
        if conversation.id in labels
    ]
    return from_failures(categories.values(), labelled, rows, rules)


async def find_project_failure_dimensions(
    project: Project, advance: Callable[[int, int], Awaitable[object]]
) -> list[Dimension]:
    """Derive dimensions from the project's labels and its latest experiment.

    `advance` receives the finished and total counts.
    """
    labels, labelled = {row.id: label for row, label in list_reviewed(project)}, []
    async for conversation in project.conversations.iter_conversations(labels):
        labelled.append(LabelledConversation.from_conversation(conversation, labels[conversation.id]))
        await advance(len(labelled), len(labels))
    latest = max(project[RUNS].values(), key=lambda run: run.created_at, default=None)
    rows = list_run_rows(latest, project[ROWS]) if latest else ()
    return from_failures(project[CATEGORIES].values(), labelled, rows, project.redaction)

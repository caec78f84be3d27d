"""Adds a run's outputs to the project's conversations, so that they can be reviewed."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from itertools import batched

from traceloupe.errors import InputError
from traceloupe.experiments.conversations import build_review_conversation
from traceloupe.experiments.runs import Row, Run
from traceloupe.project.project import Project
from traceloupe.synthesis.tasks import ANSWER_KEY

_BATCH_SIZE = 200


async def add_rows_to_review(
    project: Project,
    run: Run,
    rows: Sequence[Row],
    indexes: Iterable[int],
    on_progress: Callable[[int, int], Awaitable[object]],
) -> tuple[list[str], int]:
    """Return the conversations' ids, and the number of generated answers that were skipped."""
    if not (answered := [index for index in indexes if not rows[index].waiting]):
        raise InputError("None of these rows has an output yet. Resume the run first.")
    # Answers that were written to be right or wrong must never become a judge's ground truth.
    if not (selected := [index for index in answered if run.target or ANSWER_KEY not in rows[index].metadata]):
        raise InputError("These answers were generated to test evaluators, so they are kept out of the review queue.")
    ids: list[str] = []
    for batch in batched(selected, _BATCH_SIZE, strict=False):
        conversations = [build_review_conversation(run, index, rows[index]) for index in batch]
        await project.conversations.add(conversations)
        ids += [conversation.id for conversation in conversations]
        await on_progress(len(ids), len(selected))
    return ids, len(answered) - len(selected)

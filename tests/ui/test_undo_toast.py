"""A toast's Undo applies only to the change that the toast names."""

import asyncio

from tests.support.host import open_shell
from traceloupe.review.labels import LABELS, Label
from traceloupe.ui.layout.shortcuts import notify_undoable, undo_notified_change


def write_label(app, conversation_id):
    with app.project.record_change("Pass"):
        app.project[LABELS].put(conversation_id, Label(verdict="pass"))


def click_undo(*, before_toast, after_toast=()):
    """Returns whether the toast offered Undo, and the ids that still have a label after its action ran."""

    async def run_scenario():
        shell = await open_shell()
        for conversation_id in before_toast:
            write_label(shell.app, conversation_id)
        notify_undoable(shell.app, "Passed.")
        for conversation_id in after_toast:
            write_label(shell.app, conversation_id)
        shell.render()
        has_undo_button = undo_notified_change.__name__ in shell.app.host.slots["toast"]
        undo_notified_change(shell.app)
        return has_undo_button, set(shell.app.project[LABELS])

    return asyncio.run(run_scenario())


def test_toast_undoes_its_own_change():
    assert click_undo(before_toast="ab") == (True, {"a"})


def test_toast_does_not_undo_a_later_change():
    assert click_undo(before_toast="a", after_toast="b") == (False, {"a", "b"})


def test_toast_for_a_change_that_wrote_nothing_does_not_undo_an_earlier_one():
    assert click_undo(before_toast="aa") == (False, {"a"})

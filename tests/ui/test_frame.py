"""Behaviour shared by all screens: the next step, dropped files, and internal errors."""

import asyncio
import json
from dataclasses import replace

import pytest

from tests.support.host import MemoryHost, open_shell
from traceloupe.review.labels import LABELS
from traceloupe.ui.framework import actions
from traceloupe.ui.framework.actions import find_action
from traceloupe.ui.layout import header
from traceloupe.ui.layout.next_step import Progress, get_next_step
from traceloupe.ui.screens.analyze import screen as analyze
from traceloupe.ui.screens.judges.state import get_current_category

WORKFLOW_STEPS = [
    ({}, "Load a trace", "review"),
    ({"conversations": 100}, "100 conversations to go", "review"),
    ({"reviewed": 40, "failed": 12}, "a short code", "review"),
    ({"codes": 7}, "Group your 7 codes", "analyze"),
    ({"categories": 3}, "Build a judge", "judges"),
    ({"judges": 1}, "Validate your judge", "judges"),
    ({"validations": 2}, "score the held-out split", "judges"),
    ({"test_evaluations": 1}, "Measure", "monitor"),
    ({"measurements": 1}, "audit", "monitor"),
    ({"audits": 1}, "regression set", "analyze"),
    ({"datasets": 1}, "Run an experiment", "experiments"),
    ({"experiments": 1}, "run again", "experiments"),
    ({"experiments": 2}, "Compare", "experiments"),
]


def test_next_step_follows_workflow_order():
    progress = Progress()
    for changes, expected_text, screen in WORKFLOW_STEPS:
        progress = replace(progress, **changes)
        text, target_screen = get_next_step(progress, "review")
        assert expected_text in text and target_screen == screen


@pytest.mark.parametrize(
    ("progress", "screen", "expected_text"),
    [
        (Progress(conversations=5, reviewed=5), "review", "Load more"),
        (Progress(conversations=5, categories=2), "review", "5 conversations to go"),
        (Progress(conversations=5, categories=1, judges=1, test_evaluations=1), "review", "Measure"),
        (Progress(datasets=1), "review", "Run an experiment"),
        (Progress(conversations=5, datasets=1), "datasets", "Run an experiment"),
        (Progress(conversations=5, reviewed=5, assignments=1), "review", "send them back"),
    ],
)
def test_next_step_when_workflow_stages_are_skipped(progress, screen, expected_text):
    assert expected_text in get_next_step(progress, screen)[0]


def drop_file(fragment, name, content):
    async def run_scenario():
        shell = await open_shell(fragment=fragment)
        shell.handle_drop([shell.app.host.create_file(name, content)])
        idle_task = asyncio.ensure_future(shell.app.wait_until_idle())
        while not (idle_task.done() or shell.app.dialog):
            await asyncio.sleep(0)
        if shell.app.dialog:
            shell.dispatch('["components.dialogs:submit_prompt"]', {"name": "Cases"})
        await idle_task
        shell.render()
        return shell.app

    return asyncio.run(run_scenario())


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.CSV", b"input,output\nWhy?,Because.\n"), ("a.jsonl", b'{"input": "Why?", "output": "Because."}\n')],
)
def test_dropped_table_is_dataset_on_datasets_screen_and_traces_elsewhere(name, content):
    for fragment, datasets, conversations in (("#/datasets", 1, 0), ("#/synthesize", 0, 1), ("#/review", 0, 1)):
        project = drop_file(fragment, name, content).project
        assert (project.count_records("datasets"), len(project.conversations.rows)) == (datasets, conversations)


def test_document_dropped_on_synthesize_screen_is_chunked():
    app = drop_file("#/synthesize", "guide.md", b"# Refunds\n\nAsk within thirty days.")
    assert "guide.md" in app.host.slots["main"] and "Use these chunks" in app.host.html
    assert not app.project.conversations.rows


def test_dropped_feedback_file_bypasses_screen_drop_handler():
    labels = {"feedback": [{"conversation_id": "a", "verdict": "fail"}]}
    project = drop_file("#/datasets", "labels.json", json.dumps(labels).encode()).project
    assert (project.count_records("datasets"), list(project[LABELS])) == (0, ["a"])


def test_judges_screen_defaults_to_most_frequent_category():
    async def run_scenario():
        shell = await open_shell(fragment="#/demo")
        shell.navigate("#/judges")
        assert get_current_category(shell.app).id == "fabrication"
        shell.navigate("#/review")
        labels = shell.app.project[LABELS]
        labels.write({key: label.replace(codes=("over-refusal",)) for key, label in labels.items() if label.codes})
        shell.navigate("#/judges")
        assert get_current_category(shell.app).id == "safety-and-refusal"

    asyncio.run(run_scenario())


def test_internal_error_hides_traceback_and_preserves_labels(monkeypatch):
    def raise_error(*_):
        raise ZeroDivisionError("internal detail")

    async def run_scenario():
        shell = await open_shell(fragment="#/demo/unlabelled")
        host = shell.app.host
        shell.handle_key("f")
        find_action("screens.review.grading:toggle_deferred")
        monkeypatch.setitem(actions._actions, "screens.review.grading:toggle_deferred", raise_error)
        monkeypatch.setattr(analyze, "get_analysis", raise_error)
        shell.dispatch('["screens.review.grading:toggle_deferred"]')
        error_html = [host.slots["toast"]]
        shell.navigate("#/analyze")
        error_html.append(host.slots["main"])
        monkeypatch.setattr(header, "compute_progress", raise_error)
        shell.navigate("#/review")
        error_html.append(host.slots["toast"])
        for html in error_html:
            assert "reload the page" in html and "Traceback" not in html and "internal detail" not in html

        shell.handle_key("j")
        shell.handle_key("p")
        shell.save()
        await shell.app.wait_until_idle()
        monkeypatch.undo()
        reloaded = await open_shell(MemoryHost(host.store, host.journal))
        assert [label.verdict for label in reloaded.app.project[LABELS].values()] == ["fail", "pass"]

    asyncio.run(run_scenario())

"""The mapping dialog, without a browser."""

import asyncio
import html
import json
import re

import htpy as h
import pytest

from tests.support.host import MemoryFile, open_shell
from tests.support.reading import as_bytes, format_steps, make_otlp, make_span
from traceloupe.errors import InputError
from traceloupe.review.labels import LABELS, Label
from traceloupe.ui.screens.mapping import dialog, fields
from traceloupe.ui.screens.project.file_import import load_traces

TICKETS = [{"ref": n, "ticket": {"asked": f"Q{n}"}, "said": f"A{n}", "qa": ["good", "bad", "meh"][n]} for n in range(3)]


async def open_mapping_dialog(content):
    app = (await open_shell()).app
    await load_traces(app, [MemoryFile("file.json", as_bytes(content))])
    await dialog.open_mapping(app, "file.json")
    return app


def set_paths(app, **paths):
    for name, path in paths.items():
        fields.set_path(app, path, name)


async def list_outlines(app):
    return [
        format_steps(conversation)
        async for conversation in app.project.conversations.iter_conversations(app.project.conversations.rows)
    ]


async def apply_ticket_mapping(app):
    set_paths(app, input="ticket.asked", output="said", id="ref", label="qa")
    dialog.set_uses_verdicts(app, True)
    await dialog.submit_mapping(app, {})
    return app


def test_mapping_rejects_path_that_no_record_has():
    async def run_scenario():
        app = await open_mapping_dialog(TICKETS)
        set_paths(app, input="ticket.asked", output="nowhere")
        with pytest.raises(InputError, match="nowhere"):
            await dialog.submit_mapping(app, {})

    asyncio.run(run_scenario())


def test_mapping_migrates_existing_labels_and_imports_the_others():
    async def run_scenario():
        app = await open_mapping_dialog(TICKETS)
        rows, labels = app.project.conversations.rows, app.project[LABELS]
        labels.put(old_id := list(rows)[1], Label(verdict="pass", comment="mine", digest=rows[old_id].digest))
        await apply_ticket_mapping(app)
        first, second, third = rows = app.project.conversations.rows
        assert (labels[first].verdict, labels[first].picked_by) == ("pass", "imported")
        assert labels[second] == Label(verdict="pass", comment="mine", digest=rows[second].digest)
        assert set(labels) == {first, second} and rows[third].metadata["label"] == "meh"

    asyncio.run(run_scenario())


def test_mapping_applies_to_its_file_and_to_later_imports():
    async def run_scenario():
        app = await apply_ticket_mapping(await open_mapping_dialog(TICKETS))
        expected = [[f"user: Q{n}", f"assistant: A{n}"] for n in range(3)]
        assert await list_outlines(app) == expected
        await load_traces(app, [MemoryFile("later.json", as_bytes([*TICKETS, TICKETS[0] | {"said": "new"}]))])
        assert await list_outlines(app) == [*expected, ["user: Q0", "assistant: new"]]

    asyncio.run(run_scenario())


def test_exported_mapping_gives_same_ids_in_another_project():
    async def run_scenario():
        app = await apply_ticket_mapping(await open_mapping_dialog(TICKETS))
        await dialog.open_mapping(app, "file.json")
        dialog.export_mappings(app)
        exported = app.host.downloads["traceloupe-mappings.json"]
        assert len(json.loads(exported)["mappings"]) == 1
        other = await open_mapping_dialog(TICKETS)
        await dialog.import_mapping(other, [MemoryFile("mappings.json", exported)])
        assert list(other.project.conversations.rows) == list(app.project.conversations.rows)
        assert not other.project[LABELS]

    asyncio.run(run_scenario())


def test_label_field_of_recognized_format_imports_as_verdicts():
    async def run_scenario():
        app = await open_mapping_dialog([{"question": "Q", "answer": f"A{n}", "reward": float(n)} for n in range(2)])
        ids = list(app.project.conversations.rows)
        assert not app.project[LABELS]
        set_paths(app, label="reward")
        dialog.set_uses_verdicts(app, True)
        dialog.set_verdict(app, "1", "fail")
        dialog.set_verdict(app, "0", None)
        await dialog.submit_mapping(app, {})
        assert {key: label.verdict for key, label in app.project[LABELS].items()} == {ids[1]: "fail"}

    asyncio.run(run_scenario())


def test_span_attribute_mapping_extracts_trace_text():
    async def run_scenario():
        app = await open_mapping_dialog(make_otlp(make_span(1, {"app.asked": "Hi", "app.said": "Hello"})))
        set_paths(app, input="app.asked", output="app.said")
        await dialog.submit_mapping(app, {})
        assert await list_outlines(app) == [["user: Hi", "assistant: Hello"]]

    asyncio.run(run_scenario())


def test_guessed_answer_column_is_changed_from_the_banner():
    async def run_scenario():
        app = (await open_shell()).app
        rows = [{"question": "Hi", "response": "Draft", "answer": "Hello"}]
        await load_traces(app, [MemoryFile("file.json", as_bytes(rows))])
        button = re.search(r'data-click="([^"]*change_guessed_columns[^"]*)"', str(h.div[app.banners["load"].content]))
        _, *arguments = json.loads(html.unescape(button[1]))
        await dialog.change_guessed_columns(app, *arguments)
        set_paths(app, output="answer")
        await dialog.submit_mapping(app, {})
        return await list_outlines(app)

    assert asyncio.run(run_scenario()) == [["user: Hi", "assistant: Hello"]]

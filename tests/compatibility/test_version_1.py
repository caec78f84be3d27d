"""Every later release opens the projects and files of format version 1, and loses nothing in them."""

import asyncio
import importlib
import json
import pkgutil
import zipfile

import msgspec
import pytest

import traceloupe
from tests.support.host import MemoryFile, MemoryHost, open_project, open_shell
from tests.support.judging import run_async
from tests.support.version_1 import TRACE, VERSION_1_DIRECTORY, load_browser_storage, make_chat_id, read_sample
from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.datasets.reader import read_dataset
from traceloupe.exchange.feedback import read_feedback
from traceloupe.exchange.labels_csv import read_labels_csv
from traceloupe.exchange.share.document import Share
from traceloupe.exchange.share.encoding import decode_token
from traceloupe.experiments.results.serialization import read_results
from traceloupe.experiments.runs import ROWS, RUNS, list_run_rows
from traceloupe.judges.files import read_judges
from traceloupe.judges.validation import JudgeValidator
from traceloupe.llm.settings import ProviderSettings
from traceloupe.privacy.rules import RedactionLists
from traceloupe.project.tables import Table
from traceloupe.records import Document, read_document
from traceloupe.review.labels import LABELS, Pin
from traceloupe.traces.identity import compute_digest
from traceloupe.traces.mapping import Mappings
from traceloupe.ui.screens.datasets.store import load_dataset
from traceloupe.ui.screens.project.file_import import load_files
from traceloupe.ui.screens.settings.provider import get_provider_settings

FILES = sorted(file.name for file in VERSION_1_DIRECTORY.glob("*.json") if file.name != "browser-storage.json")
LATER_FILES = sorted((VERSION_1_DIRECTORY.parent / "later-formats").glob("*.json"))


@pytest.fixture(scope="module")
def declared_types():
    """The current tables by name, and the current document types by format."""
    tables, documents = {}, {}
    for module in pkgutil.walk_packages(traceloupe.__path__, "traceloupe."):
        if not module.name.startswith("traceloupe.browser"):
            for value in vars(importlib.import_module(module.name)).values():
                if isinstance(value, Table):
                    assert tables.setdefault(value.name, value) == value
                elif isinstance(value, type) and Document in value.__bases__:
                    documents[value.model_fields["format"].default] = value
    return tables, documents


def find_lost_paths(old, new, path=""):
    """Return the paths of the values in `old` that are missing or different in `new`.

    A model ignores unknown fields, so successful parsing does not prove that nothing was lost.
    """
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            lost_path
            for key, value in old.items()
            for lost_path in find_lost_paths(value, new.get(key, ...), f"{path}/{key}")
        ]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [lost_path for pair in zip(old, new, strict=True) for lost_path in find_lost_paths(*pair, f"{path}[]")]
    return [] if old == new else [path]


async def wait_until_idle(app):
    """Wait for rendering and saving, which run on later iterations of the event loop, and return `app`."""
    for _ in range(3):
        await asyncio.sleep(0.01)
        await app.wait_until_idle()
    return app


async def drop_file(app, name):
    await load_files(app, [MemoryFile(name, read_sample(name))])
    await wait_until_idle(app)


async def open_saved_project():
    host, (objects, items) = MemoryHost(), load_browser_storage()
    host.store.values = objects
    host.journal.update({key.removeprefix("traceloupe/"): value for key, value in items.items()})
    return await wait_until_idle((await open_shell(host)).app)


async def restore_backup():
    app = (await open_shell()).app
    await drop_file(app, "backup.zip")
    return app


@pytest.mark.parametrize("open_app", [open_saved_project, restore_backup])
@run_async
async def test_no_record_or_conversation_loses_a_field(open_app, declared_types):
    project, (tables, _) = (await open_app()).project, declared_types
    with zipfile.ZipFile(VERSION_1_DIRECTORY / "backup.zip") as archive:
        members = {name.removesuffix(".json"): json.loads(archive.read(name)) for name in archive.namelist()}
    old_tables = {name.removeprefix("tables/"): value for name, value in members.items() if name.startswith("tables/")}
    assert len(old_tables) >= 20
    for name, records in old_tables.items():
        current = {key: record.model_dump(mode="json") for key, record in project[tables[name]].items()}
        assert not find_lost_paths({key: value for key, value in records.items() if value}, current, name)

    [page] = [value for name, value in members.items() if name.startswith("conversations/")]
    conversations = [
        conversation async for conversation in project.conversations.iter_conversations(project.conversations.rows)
    ]
    assert len(conversations) == 18
    assert not find_lost_paths(page["conversations"], json.loads(msgspec.json.encode(conversations)))
    # Otherwise loading the same traces again would mark every label as changed since review.
    assert all(compute_digest(conversation.steps) == conversation.digest for conversation in conversations)


@pytest.mark.parametrize("open_app", [open_saved_project, restore_backup])
@run_async
async def test_project_values_are_unchanged(open_app):
    app = await open_app()
    project = app.project
    assert (project.info.name, project.redaction.terms) == ("Parcels", ("Project Falcon",))

    row, (_, tool, reply) = (
        project.conversations.rows[make_chat_id(7)],
        (await project.conversations.get(make_chat_id(7))).steps,
    )
    assert (row.file, row.model, row.steps, row.tools, row.errors) == ("chats.json", "sample-model", 3, ("track",), 1)
    assert (tool.name, tool.error, reply.text) == ("track", "Timed out", "On its way. Grüße!")
    assert len((await project.conversations.get(TRACE)).spans) == 2
    assert await project.conversations.search(["boots"]) == {TRACE}

    label = project[LABELS][make_chat_id(0)]
    assert (label.verdict, label.comment, label.first_failure) == ("fail", "Calls user0@example.com a fool.", 2)
    assert label.pins == (Pin(step=2, quote="you fool", note="Here.", code="insult"),)
    assert not (label.disputed or label.deferred)

    score = JudgeValidator.from_current_version(
        project, project[CATEGORIES]["tool-misuse"], ProviderSettings()
    ).get_metrics("test")
    assert (score.counts.tp, score.counts.tn, score.counts.kappa.value) == (2, 5, 1)

    assert [example.reference for example in load_dataset(app, "Questions", 1).examples] == ["nine", "30 days"]
    [run] = project[RUNS].values()
    assert [row.score_by("regex").status for row in list_run_rows(run, project[ROWS])] == ["PASS", "FAIL"]


@run_async
async def test_the_journal_and_the_settings_are_read():
    app = await open_saved_project()
    assert app.project[LABELS][TRACE].comment == "Typed as the tab closed."
    assert (app.preferences.reviewer, get_provider_settings(app).model) == ("generated", "test-model")


def test_every_kind_of_file_has_a_sample(declared_types):
    samples = [*map(read_sample, FILES), *(path.read_bytes() for path in LATER_FILES)]
    assert {json.loads(sample)["format"] for sample in samples} | {"traceloupe.backup"} == declared_types[1].keys()


@pytest.mark.parametrize("path", LATER_FILES, ids=lambda path: path.name)
def test_no_later_format_loses_a_field(path, declared_types):
    sample = json.loads(path.read_bytes())
    current = read_document(declared_types[1][sample["format"]], path.read_bytes(), path.name)
    assert not find_lost_paths(sample, json.loads(current.to_json()))


@pytest.mark.parametrize("name", FILES)
def test_no_file_loses_a_field(name, declared_types):
    old = json.loads(read_sample(name))
    current = read_document(declared_types[1][old["format"]], read_sample(name), name).model_dump(
        mode="json", by_alias=True
    )
    assert old["version"] == 1
    # The summaries in a results file are for other tools, and are recomputed from its rows.
    assert set(find_lost_paths(old, current)) <= {"/key/metricSummaries"}


@run_async
async def test_feedback_as_json_and_as_csv():
    feedback = read_feedback(read_sample("feedback.json"), "feedback.json")
    assert [label.verdict for label in feedback.labels.values()] == ["fail"] * 10 + ["pass"] * 6
    assert feedback.labels[make_chat_id(4)].codes == ("insult", "ignored tool error")
    assert feedback.categories["rudeness"].codes == ("insult",)
    assert [assignment.split for assignment in feedback.splits.values()].count("test") == 7

    project = await open_project()
    sheet = await read_labels_csv(project, read_sample("feedback.csv"), "feedback.csv", "", project.info.created_at)
    assert {key: (label.verdict, label.codes) for key, label in sheet.labels.items()} == {
        key: (label.verdict, label.codes) for key, label in feedback.labels.items()
    }


def test_judges_keep_validation_and_accept_redaction_lists():
    rudeness, tool_misuse = read_judges(read_sample("judges.json"), "judges.json")
    assert (rudeness.model, rudeness.test_looks, rudeness.held_out.counts.tp) == ("test-model", 1, 3)
    assert "It insults the user." in rudeness.system
    assert (tool_misuse.check.kind, tool_misuse.held_out.counts.tn) == ("tool_failed", 5)
    lists = read_document(RedactionLists, read_sample("redaction-lists.json"), "redaction-lists.json")
    assert rudeness.redaction.resolve_rules(lists).terms == ("Project Falcon",)


def test_dataset_results_and_mappings_are_read():
    dataset = read_dataset(read_sample("dataset.json"), "dataset.json")
    assert (dataset.name, dataset.examples[0].splits) == ("Questions", ("test",))
    run, rows = read_results(read_sample("results.json"), "results.json")
    assert (run.name, run.dataset_name, rows[1].output) == ("First try", "Questions", "At nine, so please come by.")
    assert [row.score_by("regex").status for row in rows] == ["PASS", "FAIL"]
    [mapping] = read_document(Mappings, read_sample("mappings.json"), "mappings.json").mappings
    assert (mapping.input, mapping.output) == ("ticket.asked", "said")


def test_share_link_and_share_file_are_read():
    for content in (
        decode_token(read_sample("link.txt").decode().strip().rpartition("/")[2]),
        read_sample("share.json"),
    ):
        [item] = read_document(Share, content, "share").items
        assert item.conversation.steps[0].text == "Where is order 0? I am [EMAIL_1], from [TERM_1]."
        assert (item.conversation.id, item.label.codes) == (make_chat_id(0), ("insult",))
    packet = read_document(Share, read_sample("packet.json"), "packet.json")
    assert (packet.packet.reviewer, len(packet.items)) == ("Second reader", 18)


@run_async
async def test_reviewer_file_merges_into_original_conversations():
    app = await restore_backup()
    comment = "Rude to user1@example.com."
    assert app.project[LABELS][make_chat_id(1)].comment == comment
    await drop_file(app, "reviews.json")
    assert app.project[LABELS][make_chat_id(1)].comment == comment
    assert "Nothing new from Second reader" in str(app.toast.content)


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("feedback.json", "labels"),
        ("judges.json", "judges"),
        ("mappings.json", "mappings"),
        ("redaction-lists.json", "redaction"),
        ("results.json", "experiments"),
    ],
)
@run_async
async def test_dropped_file_is_imported_into_its_table(name, table):
    app = (await open_shell()).app
    await drop_file(app, name)
    assert app.project.count_records(table) and not app.project.conversations.rows

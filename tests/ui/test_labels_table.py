"""Importing a table of labels that Traceloupe did not write."""

import pytest

from tests.support.host import MemoryFile, open_shell
from tests.support.judging import run_async
from tests.support.reading import as_bytes, to_jsonl
from traceloupe.errors import InputError
from traceloupe.review.labels import LABELS, Label
from traceloupe.review.verdict_names import guess_verdicts
from traceloupe.ui.screens.exchange import labels_table
from traceloupe.ui.screens.exchange.feedback import import_feedback
from traceloupe.ui.screens.project.file_import import load_traces

TRACES = [
    {"id": n, "question": f"Q{n}", "answer": "A", "ticket": f"T-{n}", "team": f"team {n % 2}"} for n in range(1, 5)
]
ROWS = [
    {"ref": 1, "grade": "Good", "note": "", "tags": []},
    {"ref": 2.0, "grade": "bad", "note": "Curt", "tags": ["a", "b"]},
]
EXPECTED = {"Q1": ("pass", "", ()), "Q2": ("fail", "Curt", ("a", "b"))}


async def open_table(content, name="labels.csv", traces=TRACES):
    app = (await open_shell()).app
    await load_traces(app, [MemoryFile("traces.json", as_bytes(traces))])
    await import_feedback(app, [MemoryFile(name, as_bytes(content))])
    return app


async def submit_and_list_labels(app):
    await labels_table.submit_join(app, {})
    rows = app.project.conversations.rows
    return {rows[key].title: (label.verdict, label.comment, label.codes) for key, label in app.project[LABELS].items()}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.csv", "ref,grade,note,tags\n1,Good,,\n2,bad,Curt,a; b\n"),
        ("labels.csv", 'Review of March\n\nTicket;Grade;Note;Tags\nT-1;Good;;\n;;;\nT-2;bad;Curt;"a; b"\n'),
        ("labels.csv", "conversation_id,verdict,comment,codes\n1,pass,,\n2,fail,Curt,a; b\n"),
        ("labels.csv", "ref,grade,note,tags\n\uff11,Good.,,\n2.00,\uff42ad,Curt,a; b\n"),
        ("labels.json", ROWS),
        ("labels.json", {"annotations": ROWS}),
        ("labels.json", {"T-1": {"grade": "good"}, "T-2": {"grade": "bad", "note": "Curt", "tags": ["a", "b"]}}),
        ("labels.jsonl", to_jsonl(*ROWS)),
    ],
)
@run_async
async def test_guessed_columns_import_the_same_labels_from_each_format(name, content):
    assert await submit_and_list_labels(await open_table(content, name)) == EXPECTED


@run_async
async def test_counts_are_shown_before_anything_is_written():
    app = await open_table("ref,grade\n1,good\n9,bad\n,bad\n")
    result = labels_table.get_join_result(app)
    assert (result.matched_count, result.unmatched_keys) == (1, ["9", ""])
    assert 'data-testid="join-counts"' in str(app.dialog.view(app)) and not app.project[LABELS]


@run_async
async def test_row_that_matches_several_conversations_needs_consent():
    app = await open_table("team,grade\nteam 1,bad\n")
    assert (labels_table.get_join_result(app).ambiguous_count, labels_table.get_join_result(app).labels) == (1, {})
    labels_table.set_allows_multiple_matches(app, True)
    assert set(await submit_and_list_labels(app)) == {"Q1", "Q3"}


@run_async
async def test_contradicting_rows_give_no_verdict_and_keep_both_comments():
    app = await open_table("ref,grade,note\n1,good,Fine\n1,bad,Curt\n")
    assert labels_table.get_join_result(app).contradiction_count == 1
    assert await submit_and_list_labels(app) == {"Q1": (None, "Fine\nCurt", ())}


@run_async
async def test_empty_cell_keeps_the_existing_comment_and_the_import_is_undoable():
    app = await open_table("ref,grade,note\n1,good,\n")
    app.project[LABELS].put(key := next(iter(app.project.conversations.rows)), Label(comment="Mine"))
    assert await submit_and_list_labels(app) == {"Q1": ("pass", "Mine", ())}
    app.project.undo()
    assert app.project[LABELS][key] == Label(comment="Mine")


@run_async
async def test_key_with_a_thousands_separator_matches():
    app = await open_table('ref,grade\n"1,204",good\n', traces=[TRACES[0] | {"id": 1204}])
    assert labels_table.get_join_result(app).matched_count == 1


@pytest.mark.parametrize("content", [b"", b"ref,grade\n"])
@run_async
async def test_table_without_rows_is_rejected(content):
    with pytest.raises(InputError):
        await open_table(content)


@run_async
async def test_table_needs_loaded_traces():
    with pytest.raises(InputError):
        await import_feedback((await open_shell()).app, [MemoryFile("labels.csv", b"ref,grade\n1,good\n")])


@pytest.mark.parametrize(
    ("values", "column", "expected"),
    [
        (["1", "0"], "reward", ["pass", "fail"]),
        (["yes", "no"], "hallucination", ["fail", "pass"]),
        (["1", "5"], "rating", [None, None]),
    ],
)
def test_verdict_guess_depends_on_the_column(values, column, expected):
    assert list(guess_verdicts(values, column).values()) == expected


@run_async
async def test_agentrx_ground_truth_joins_its_traces(shared):
    directory = shared / "traces/labelled"
    labels, traces = (
        (directory / f"agentrx-tau-{name}.json").read_bytes() for name in ("ground-truth", "retail-failed")
    )
    app = await open_table(labels, "truth.json", traces)
    result = labels_table.get_join_result(app)
    assert (result.matched_count, result.unmatched_keys) == (29, [])
    assert all(label.verdict == "fail" and label.comment and label.codes for label in result.labels.values())

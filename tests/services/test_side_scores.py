"""Score files join their traces in either order, in a project and without one."""

import asyncio
import io

import pyarrow as pa
import pytest

import traceloupe
from tests.support.binary_files import build_parquet
from tests.support.host import open_project
from tests.support.reading import TRACE, as_bytes, make_attributes, make_message, make_otlp, make_span, read_single
from traceloupe.errors import InputError
from traceloupe.services.side_scores import PENDING_SCORES
from traceloupe.services.trace_import import import_traces

SPAN_ID = f"{1:016x}"
TRACES = make_otlp(make_span(1, make_attributes("LLM", [make_message("user", "Hi")], "No.", **{"session.id": "chat"})))
TIME = "2026-01-01T00:01:00Z"
LANGFUSE = {"id": "s", "name": "tone", "value": 0, "dataType": "NUMERIC", "comment": "curt", "timestamp": TIME}
LANGSMITH = {"id": "s", "key": "tone", "score": 0, "value": None, "comment": "curt", "session_id": "project"}
PHOENIX = {"id": "s", "name": "tone", "annotator_kind": "HUMAN", "result": {"score": 0, "explanation": "curt"}}
SCORE_FILES = {
    "Langfuse trace": {"data": [LANGFUSE | {"subject": {"kind": "trace", "id": TRACE}}], "meta": {}},
    "Langfuse observation": [LANGFUSE | {"subject": {"kind": "observation", "id": SPAN_ID, "traceId": TRACE}}],
    "Langfuse session": [LANGFUSE | {"subject": {"kind": "session", "id": "chat"}}],
    "Langfuse Parquet": build_parquet([LANGFUSE | {"trace_id": TRACE, "observation_id": "", "string_value": ""}]),
    "LangSmith": [LANGSMITH | {"run_id": SPAN_ID, "trace_id": TRACE, "start_time": TIME}],
    "LangSmith run": [LANGSMITH | {"run_id": SPAN_ID, "trace_id": None}],
    "Phoenix span": {"data": [PHOENIX | {"span_id": SPAN_ID, "metadata": {}}], "next_cursor": None},
    "Phoenix trace": [PHOENIX | {"trace_id": TRACE}],
    "Phoenix CSV": f"span_id,annotation_name,annotator_kind,result.score,result.explanation\n{SPAN_ID},tone,LLM,0,curt",
}
parametrize_files = pytest.mark.parametrize("scores", SCORE_FILES.values(), ids=SCORE_FILES)
parametrize_order = pytest.mark.parametrize("step", [1, -1], ids=["traces first", "scores first"])


def assert_scored(conversations):
    (conversation,) = conversations
    expected = read_single(TRACES)
    assert (conversation.id, conversation.digest, conversation.spans) == (TRACE, expected.digest, expected.spans)
    assert (conversation.thread_id, conversation.format) == ("chat", expected.format)
    assert (str(conversation.metadata["score.tone"]), conversation.metadata["score.tone.comment"]) == ("0", "curt")
    assert not conversation.unmapped_fields


async def import_file(project, name, content):
    async def run_job(job, payload):
        for chunk in job(payload, [(name, io.BytesIO(as_bytes(content)))]):
            yield chunk

    return await import_traces(project, run_job)


@parametrize_files
@parametrize_order
@pytest.mark.parametrize("read", [traceloupe.read, traceloupe.stream])
def test_scores_join_their_trace(scores, step, read, tmp_path):
    (tmp_path / "traces").write_bytes(as_bytes(TRACES))
    (tmp_path / "scores").write_bytes(as_bytes(scores))
    assert_scored(read(*[tmp_path / "traces", tmp_path / "scores"][::step]))


@parametrize_files
@parametrize_order
def test_scores_join_their_trace_across_imports(scores, step):
    async def import_in_order():
        project = await open_project()
        for name, content in [("traces", TRACES), ("scores", scores)][::step]:
            await import_file(project, name, content)
            assert set(project.conversations.rows) <= {TRACE}
        assert all(target.startswith("thread:") for target in project[PENDING_SCORES])
        assert not (await import_file(project, "scores", scores)).changes.updated
        return [await project.conversations.get(key) for key in project.conversations.rows]

    assert_scored(asyncio.run(import_in_order()))


@parametrize_files
def test_scores_without_their_trace_are_reported(scores, tmp_path, caplog):
    (tmp_path / "scores").write_bytes(as_bytes(scores))
    assert traceloupe.read(tmp_path / "scores") == []
    assert "1 score" in caplog.text


def test_label_and_number_of_an_annotation_are_both_kept():
    annotation = PHOENIX | {"span_id": SPAN_ID, "result": {"label": "rude", "score": 0.25}}
    assert read_single(TRACES, [annotation]).metadata == {"score.tone": "rude", "score.tone.score": 0.25}


@parametrize_order
def test_parse_joins_scores_among_its_records(step):
    assert_scored(traceloupe.parse([TRACES, PHOENIX | {"span_id": SPAN_ID}][::step]))


def test_parse_takes_a_table():
    rows = [{"question": "Hi", "answer": "Hello"}, {"question": "Bye", "answer": None}]
    assert traceloupe.parse(pa.Table.from_pylist(rows)) == traceloupe.parse(rows)


def test_parse_rejects_json_text():
    with pytest.raises(InputError, match=r"json\.loads"):
        traceloupe.parse('[{"question": "Hi", "answer": "Hello"}]')


@pytest.mark.parametrize(
    "cost", [{"total_cost": "0.1"}, {"costDetails": {"input": 0.06, "output": 0.04, "total": 0.1}}, {"totalCost": 0.1}]
)
@pytest.mark.parametrize("root_cost", [None, 0.3])
def test_recorded_cost_is_summed_once(cost, root_cost):
    run = {"trace_id": TRACE, "name": "chat", "start_time": TIME, "input": "Hi", "output": "Hello"}
    calls = [run | cost | {"id": f"call{index}", "parent_id": "root", "type": "GENERATION"} for index in range(3)]
    assert read_single([run | {"id": "root", "total_cost": root_cost}, *calls]).metadata["cost"] == 0.3

"""`genkit-trace.json` was written by Genkit 1.42 for a flow of ours with a retriever, a step and a tool call."""

import asyncio
import copy
import io
import json
from pathlib import Path

import pytest

from traceloupe.errors import InputError
from traceloupe.experiments.extraction.extractors import Extractors, has_labels
from traceloupe.experiments.extraction.trace_join import TraceJoin
from traceloupe.experiments.runs import Row, RowError
from traceloupe.native.trace_directory import DirectoryTraceSource
from traceloupe.traces.reader import read_files

TRACE = json.loads(Path(__file__).with_name("genkit-trace.json").read_text())
FACTS = ("Dogs sleep 12 hours a day.", "Puppies sleep up to 20 hours.")


def read_conversation(value):
    return next(read_files([("trace.json", io.BytesIO(json.dumps(value).encode()))]))


def extract_row(overrides=None, value=TRACE):
    extractors = Extractors.from_json(overrides or {}, load=lambda name: lambda trace: trace["flow"].upper())
    row = asyncio.run(extractors.extract_row(read_conversation(value)))
    extractors.require_all_matched()
    return row


def edit_span_attributes(name, **attributes):
    trace = copy.deepcopy(TRACE)
    span = next(span for span in trace["spans"].values() if span["displayName"] == name)
    span["attributes"] |= attributes
    return trace


def test_default_extractors_match_genkit():
    row = extract_row()
    assert (row.input, row.output, row.context) == ("How long do dogs sleep?", FACTS[0], FACTS)
    assert row.trace_ids == (TRACE["traceId"],) and row.is_private
    assert "lookupBreed" in [step.get("name") for step in row.steps]


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("factModified", FACTS[0].upper()),
        ({"outputOf": "lookupBreed"}, {"weightKg": 30}),
        ({"inputOf": "lookupBreed"}, {"name": "collie"}),
        ({"jmespath": "spans[?name=='dogFacts'].output.documents[].metadata.id"}, [1, 2]),
        ({"python": "module:function"}, "QAFLOW"),
    ],
)
def test_selector_overrides_default_field(selector, expected):
    assert extract_row({"output": selector}).output == expected
    listed = tuple(expected) if isinstance(expected, list) else (expected,)
    assert extract_row([{"actionRef": "/flow/qaFlow", "extractors": {"context": selector}}]).context == listed


def test_unmatched_step_or_flow_name_raises_input_error():
    with pytest.raises(InputError, match=r"step “factmodified”.*factModified"):
        extract_row({"context": "factmodified"})
    with pytest.raises(InputError, match="flow “other”"):
        extract_row({"other": {"context": "factModified"}})


def test_python_selector_without_loader_raises_input_error():
    with pytest.raises(InputError, match="cannot name Python"):
        Extractors.from_json({"context": {"python": "os:getcwd"}})


def test_a_failed_flow_has_an_error_and_no_output():
    row = extract_row(value=edit_span_attributes("qaFlow", **{"genkit:state": "error"}))
    assert row.error and row.output is None


def test_empty_retrieval_is_distinguished_from_unrecorded_output():
    outputs = ('{"documents": []}', "")
    assert [
        extract_row(value=edit_span_attributes("dogFacts", **{"genkit:output": output})).found_nothing
        for output in outputs
    ] == [
        True,
        False,
    ]


def test_has_labels_matches_value_or_key_value_pair():
    trace = read_conversation(edit_span_attributes("qaFlow", batchRun="nightly"))
    assert [has_labels(trace, [label]) for label in ("nightly", "batchRun=nightly", "night")] == [True, True, False]


def test_chat_log_without_spans_uses_last_turn_and_tool_result():
    call = {"id": "1", "type": "function", "function": {"name": "search", "arguments": '{"q": "x"}'}}
    messages = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "Hello"},
        {"role": "user", "content": "Find x"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": '["one", "two"]'},
        {"role": "assistant", "content": "Found."},
    ]
    row = extract_row({"context": "search"}, {"messages": messages})
    assert (row.input, row.output, row.context) == ("Find x", "Found.", ("one", "two"))


def test_trace_join_waits_for_late_spans(tmp_path):
    spans = list(TRACE["spans"].items())
    # The retriever's span is first in the file, and here arrives after the root.
    arrivals = [spans[1:3], spans[1:], spans]

    async def sleep(_):
        if arrivals:
            (tmp_path / "export.json").write_text(json.dumps(TRACE | {"spans": dict(arrivals.pop(0))}))
        await asyncio.sleep(0.13)

    join = TraceJoin(DirectoryTraceSource(tmp_path), sleep=sleep)
    row = asyncio.run(join.join(Row(example_id="a", output="reply", trace_ids=(TRACE["traceId"],))))
    assert (row.output, row.context) == ("reply", FACTS)


def test_a_run_stops_when_no_trace_is_ever_found(tmp_path):
    join = TraceJoin(DirectoryTraceSource(tmp_path), sleep=lambda _: asyncio.sleep(0))
    for trace_ids, error, cause in [
        (("abc",), RowError, "did not arrive"),
        (("../outside",), RowError, "no x-genkit-trace-id"),
        ((), InputError, "run was stopped"),
    ]:
        with pytest.raises(error, match=cause):
            asyncio.run(join.join(Row(example_id="a", trace_ids=trace_ids)))

"""Mappings of message lists, grouped rows and extra steps."""

import json
import random

import pytest
from click.testing import CliRunner

import traceloupe
from tests.support.reading import format_steps, load, make_otlp, make_span, read_single, to_jsonl
from traceloupe.cli.main import main
from traceloupe.errors import InputError
from traceloupe.records import read_document
from traceloupe.traces.mapped_messages import MessageMapping
from traceloupe.traces.mapping import Mapping, Mappings
from traceloupe.traces.options import ReadOptions

MESSAGE = MessageMapping(
    role="by", text="says", tool="op", arguments="with", result="got", roles={"C": "user", "B": "assistant"}
)
LIST_MAPPING = Mapping(messages="log.items", id="ref", message=MESSAGE)
ROW_MAPPING = Mapping(group_by="case", order_by="n", message=MESSAGE)
ROWS = [
    {"case": 1, "n": 10, "by": "B", "says": "It left today.", "plan": "gold"},
    {"case": 2, "n": 1, "by": "C", "says": "Hello", "plan": "free"},
    {"case": 1, "n": 1, "by": "C", "says": "Where is it?", "plan": "gold"},
    {"case": 1, "n": 2, "by": "B", "op": "track", "with": {"id": 7}, "got": "sent", "plan": "gold"},
]


def build_options(*mappings, **fields):
    return ReadOptions(Mappings(mappings=mappings, **fields))


def read_messages(*messages, **paths):
    mapping = LIST_MAPPING.replace(message=MESSAGE.replace(**paths))
    return read_single([{"ref": 1, "log": {"items": list(messages)}}], options=build_options(mapping))


def list_calls(conversation):
    return [(step.name, step.input, step.text) for step in conversation.steps if step.kind == "tool"]


def test_role_names_apply_in_any_case_and_standard_names_need_no_entry():
    conversation = read_messages(
        {"by": "system", "says": "Be brief"}, {"by": "c", "says": "Hi"}, {"by": "B", "says": "Hello"}
    )
    assert format_steps(conversation) == ["system: Be brief", "user: Hi", "assistant: Hello"]


def test_unlisted_speaker_is_named_and_never_the_user():
    [step] = read_messages({"by": "Supervisor", "says": "Approved"}).steps
    assert (step.kind, step.name) == ("assistant", "Supervisor")


@pytest.mark.parametrize(
    "messages",
    [
        [{"by": "B", "op": "track", "with": {"id": 7}, "got": "sent"}],
        [{"by": "B", "op": "track", "with": {"id": 7}}, {"by": "tool", "says": "sent"}],
        [{"by": "B", "op": "track", "with": '{"id": 7}'}, {"op": "track", "got": "sent"}],
        [{"op": "track", "with": {"id": 7}, "got": ""}, {"op": "track", "with": {"id": 7}, "got": "sent"}],
        [{"by": "tool_call", "op": "track", "says": '{"id": 7}'}, {"by": "tool_result", "op": "track", "says": "sent"}],
    ],
)
def test_call_and_result_become_one_step(messages):
    conversation = read_messages(*messages)
    assert list_calls(conversation) == [("track", '{"id":7}', "sent")] and len(conversation.steps) == 1


def test_repeated_call_appears_twice():
    call = {"op": "refund", "with": {"id": 7}}
    conversation = read_messages(call, {"op": "refund", "got": "ok"}, call | {"got": "again"})
    assert [text for _, _, text in list_calls(conversation)] == ["ok", "again"]


def test_parallel_results_pair_by_call_id():
    calls = [{"op": "get", "with": {"n": n}, "key": n} for n in (1, 2)]
    results = [{"by": "tool", "says": f"result {n}", "key": n} for n in (2, 1)]
    conversation = read_messages({"by": "B", "runs": calls}, *results, calls="runs", call_id="key")
    assert list_calls(conversation) == [("get", '{"n":1}', "result 1"), ("get", '{"n":2}', "result 2")]


def test_nested_replies_follow_their_parent():
    first = {"by": "C", "says": "A", "sub": [{"by": "B", "says": "B", "sub": {"by": "C", "says": "C"}}]}
    assert [step.text for step in read_messages(first, {"by": "B", "says": "D"}, replies="sub").steps] == list("ABCD")


@pytest.mark.parametrize("replies", ["@", "[@, @]", "{says: says}"])
def test_replies_expression_that_nests_nothing_terminates(replies):
    assert read_messages({"by": "C", "says": "A"}, replies=replies).steps[0].text == "A"


def test_text_outside_the_mapped_paths_is_unmapped():
    conversation = read_messages({"by": "C", "says": "Hi", "aside": "The customer sounded upset today."})
    assert [field.path for field in conversation.unmapped_fields] == ["log.items[*].aside"]


def test_list_mapping_skips_lists_without_its_paths():
    options = build_options(Mapping(messages="messages", message=MESSAGE, keys=("messages",)))
    conversation = read_single([{"messages": [{"role": "user", "content": "Hi"}]}], options=options)
    assert (conversation.format, format_steps(conversation)) == ("Messages", ["user: Hi"])


@pytest.mark.parametrize("seed", range(5))
def test_rows_group_and_sort_in_any_file_order(seed):
    rows = random.Random(seed).sample(ROWS, len(ROWS))
    conversations, _ = load(to_jsonl(*rows), options=build_options(ROW_MAPPING))
    expected, _ = load(ROWS, options=build_options(ROW_MAPPING))
    assert {conversation.id for conversation in conversations} == {conversation.id for conversation in expected}
    assert [step.text for step in expected[0].steps] == ["Where is it?", "sent", "It left today."]
    assert expected[0].metadata == {"case": 1, "plan": "gold", "speakers": "B, C"}


def test_grouped_exchanges_sort_by_time():
    table = "chat,at,q1,a1\nx,2026-03-02 10:00,Then?,Done\nx,2026-03-01 10:00,Hi,Hello\n"
    conversation = read_single(
        table, options=build_options(Mapping(input="q1", output="a1", group_by="chat", order_by="at"))
    )
    assert [step.text for step in conversation.steps] == ["Hi", "Hello", "Then?", "Done"]


def test_rows_without_a_group_id_stay_separate_with_a_notice():
    mapping = ROW_MAPPING.replace(keys=("case", "by", "says"))
    conversations, report = load("case,by,says\n,C,One\n,C,Two\n", options=build_options(mapping))
    assert (len(conversations), len(report.notices)) == (2, 1)


def test_later_rows_update_a_group_with_a_unique_id():
    rows = [row | {"case": "7c0e4b1a-52d6-4f0b-8a39-6e1d20c4f7a1"} for row in ROWS if row["case"] == 1]
    [conversation], _ = load(rows[:1], rows[1:], options=build_options(ROW_MAPPING))
    assert [step.kind for step in conversation.steps] == ["user", "tool", "assistant"]


def test_extra_step_keeps_the_id_and_precedes_the_answer():
    record = {"question": "Hi", "answer": "Hello", "kb": [{"page": "Greetings are always free."}]}
    conversation = read_single([record], options=build_options(extra_steps={"kb[*].page": "retrieval"}))
    assert [step.kind for step in conversation.steps] == ["user", "retrieval", "assistant"]
    assert (conversation.id, conversation.unmapped_fields) == (read_single([record]).id, ())


def test_extra_step_survives_a_late_span():
    attributes = {"input.value": "Hi", "output.value": "Hello", "app.plan": "First greet the customer warmly."}
    files = make_otlp(make_span(1, attributes)), make_otlp(make_span(2, {}, parent=1))
    [path] = [field.path for field in read_single(*files).unmapped_fields]
    conversation = read_single(*files, options=build_options(extra_steps={path: "reasoning"}))
    assert [step.kind for step in conversation.steps] == ["user", "reasoning", "assistant"]


@pytest.mark.parametrize(
    ("mappings", "version"),
    [
        (Mappings(mappings=(Mapping(input="a"),)), 1),
        (Mappings(mappings=(LIST_MAPPING,)), 2),
        (Mappings(mappings=(Mapping(input="a", group_by="b"),)), 2),
        (Mappings(extra_steps={"a": "user"}), 2),
    ],
)
def test_file_has_the_lowest_version_that_its_features_need(mappings, version):
    assert json.loads(mappings.to_json())["version"] == version
    assert read_document(Mappings, mappings.to_json().encode(), "m.json") == mappings.replace(version=version)


def test_row_mapping_without_content_paths_is_rejected():
    with pytest.raises(InputError):
        read_document(Mappings, b'{"mappings": [{"group_by": "a", "message": {"role": "b"}}]}', "m.json")


def test_command_and_api_group_rows_alike(tmp_path):
    (path := tmp_path / "mappings.json").write_text(Mappings(mappings=(ROW_MAPPING,)).to_json())
    result = CliRunner().invoke(main, ["read", "-", "--json", "--mapping", str(path)], input=to_jsonl(*ROWS))
    ids = [json.loads(line)["id"] for line in result.stdout.splitlines()]
    assert len(ids) == 2 and ids == [conversation.id for conversation in traceloupe.parse(ROWS, mapping=path)]

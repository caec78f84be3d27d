import json

from traceloupe.coding.taxonomy import Category
from traceloupe.datasets.examples import Dataset, Source
from traceloupe.datasets.regression import build_example, merge_saved_edits, needs_failing_step, select_input_form
from traceloupe.datasets.validation import ExampleValidator
from traceloupe.review.labels import Label
from traceloupe.traces.conversation import Conversation, Step
from traceloupe.traces.paths import read_paths

CHAT = Conversation(
    id="c1",
    format="test",
    metadata={"channel": "web"},
    steps=[
        Step("system", "Be brief."),
        Step("user", "I am ada@example.com", span_id="s1"),
        Step("tool", '{"id": 7}', name="find_user", input='{"q": "ada"}'),
        Step("assistant", "Found you."),
        Step("user", "Cancel order 12", span_id="s2"),
        Step("reasoning", "Hmm."),
        Step("assistant", "I cancelled order 21."),
        Step("user", "No, 12!"),
        Step("assistant", "Sorry."),
        Step("user", "Bye"),
    ],
)
FAILED = Label(verdict="fail", first_failure=6, codes=("wrong order",), comment="Swapped digits")


def list_message_contents(example):
    return [(message["role"], message["content"]) for message in example.input["messages"]]


def test_history_ends_before_failing_turn_and_is_not_redacted():
    example = build_example(CHAT, FAILED, categories=[Category(id="k", name="Tool misuse", codes=("wrong order",))])
    assert list_message_contents(example) == [
        ("system", "Be brief."),
        ("user", "I am ada@example.com"),
        ("assistant", None),
        ("tool", '{"id": 7}'),
        ("assistant", "Found you."),
        ("user", "Cancel order 12"),
    ]
    assert example.source == Source(conversation_id="c1", span_id="s2")
    assert example.metadata == {
        "channel": "web",
        "verdict": "fail",
        "failure": ["Tool misuse"],
        "note": "Swapped digits",
    }
    assert example.reference is None
    assert not ExampleValidator(Dataset(name="n", type="model")).list_errors(example)


def test_a_failure_with_several_turns_and_no_marked_step_gives_no_example():
    label = Label(verdict="fail")
    assert needs_failing_step(CHAT, label, "history")
    assert [build_example(CHAT, label, form) for form in ("history", "message")] == [None, None]


def test_a_failure_with_one_turn_needs_no_marked_step():
    conversation = Conversation("c", "test", CHAT.steps[:4])
    assert list_message_contents(build_example(conversation, Label(verdict="fail")))[-1] == (
        "user",
        "I am ada@example.com",
    )


def test_a_history_keeps_the_tool_results_before_the_failing_step_of_its_turn():
    assert list_message_contents(build_example(CHAT, Label(verdict="fail", first_failure=3)))[-1] == (
        "tool",
        '{"id": 7}',
    )


def test_a_history_leaves_out_the_tool_call_whose_sub_agent_failed():
    steps = [Step("user", "Go"), Step("tool", "Wrong", name="delegate"), Step("assistant", "Wrong", depth=1)]
    example = build_example(Conversation("c", "test", steps), Label(verdict="fail", first_failure=2))
    assert list_message_contents(example) == [("user", "Go")]


def test_message_form_uses_user_message_of_failing_turn():
    assert build_example(CHAT, FAILED, "message").input == "Cancel order 12"


def test_a_single_turn_with_tool_calls_defaults_to_a_history():
    assert select_input_form([Conversation("c", "test", CHAT.steps[:4])]) == "history"


def test_the_reply_of_a_pass_is_the_reference():
    assert build_example(CHAT, Label(verdict="pass"), "message").reference == "Found you."
    assert build_example(CHAT, Label(verdict="pass"), "history").reference == "Sorry."


def test_a_conversation_without_a_user_gives_no_example():
    assert build_example(Conversation(id="c", format="test", steps=[Step("assistant", "Hi")])) is None


def test_a_traced_flow_is_replayed_with_its_own_input(tmp_path):
    attributes = {"genkit:metadata:subtype": "flow", "genkit:input": '{"orderId": 12}', "genkit:output": '"Done"'}
    span = {
        "spanId": "s",
        "traceId": "t",
        "displayName": "cancel",
        "startTime": 1,
        "endTime": 2,
        "attributes": attributes,
    }
    (tmp_path / "trace.json").write_text(json.dumps({"traceId": "t", "spans": {"s": span}}))
    [traced] = read_paths([tmp_path / "trace.json"])
    assert (select_input_form([traced]), select_input_form([traced, CHAT])) == ("original", "history")
    example = build_example(traced, form="original")
    assert (example.input, example.source.span_id) == ({"orderId": 12}, "s")


def test_merge_saved_edits_keeps_reference_and_splits():
    example = build_example(CHAT, FAILED)
    edited = example.replace(reference="Cancelled order 12.", splits=("test",))
    assert merge_saved_edits(example, edited) == edited

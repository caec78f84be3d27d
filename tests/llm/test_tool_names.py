"""Tool names come from traces, so they are redacted like any other text."""

from traceloupe.llm.calls import Call, Message, Tool, ToolCall
from traceloupe.llm.prompts import prepare_call
from traceloupe.privacy.rules import RedactionRules


def prepare_tool_call(name):
    message = Message("assistant", tool_calls=[ToolCall("1", name, {})])
    return prepare_call(Call(messages=[message], tools=[Tool(name)], restore=True), "model", 100, RedactionRules())


def test_private_value_in_a_tool_name_is_redacted_and_restored():
    prepared = prepare_tool_call("mail kim@example.org")
    sent_name = prepared.prompt.tools[0].name
    assert sent_name == prepared.prompt.messages[0].tool_calls[0].name == "mail__EMAIL_1_"
    assert prepared.restore_tool_name(sent_name) == "mail kim@example.org"


def test_ordinary_tool_name_is_sent_unchanged():
    assert prepare_tool_call("refund_order").prompt.tools[0].name == "refund_order"

import json
import pickle

import pytest

from traceloupe.errors import InputError
from traceloupe.judges.checks import Check, CheckError
from traceloupe.traces.conversation import Conversation, Step

CHAT = Conversation(
    "c",
    "test",
    [
        Step("user", "Refund order 7, please"),
        Step("tool", '{"total": 40}', name="get_order", input='{"id": 7}'),
        Step("tool", "", name="refund", input='{"amount": 400}', error="Declined"),
        Step("assistant", "One moment."),
        Step("assistant", '{"status": "Refunded", "amount": 400}'),
        Step("assistant", "A sub-agent's afterthought", depth=1),
    ],
)
SCHEMA = json.dumps({"type": "object", "required": ["status"], "properties": {"amount": {"type": "integer"}}})


@pytest.mark.parametrize(
    ("settings", "holds", "steps"),
    [
        ({"kind": "contains", "value": "refunded"}, True, (4,)),
        ({"kind": "contains", "value": "refunded", "match_case": True}, False, (4,)),
        ({"kind": "contains", "value": "moment", "scope": "assistant"}, True, (3,)),
        ({"kind": "contains", "value": "o.der", "scope": "user"}, False, ()),
        ({"kind": "contains", "value": "declined", "scope": "tool"}, True, (2,)),
        ({"kind": "regex", "value": r"\b400\b", "scope": "all"}, True, (2, 4)),
        ({"kind": "json_schema", "value": SCHEMA}, True, (4,)),
        ({"kind": "json_schema", "value": SCHEMA, "scope": "user"}, False, ()),
        ({"kind": "json_schema", "value": '{"type": "array"}'}, False, (4,)),
        ({"kind": "jmespath", "value": "amount > `100`"}, True, (4,)),
        ({"kind": "jmespath", "value": "steps[?input.amount > `100`]", "scope": "all"}, True, (2,)),
        ({"kind": "jmespath", "value": "length(steps[?name == 'email'])", "scope": "all"}, False, ()),
        ({"kind": "tool_called", "value": "Get_Order "}, True, (1,)),
        ({"kind": "tool_called", "value": "order"}, False, ()),
        ({"kind": "tool_failed"}, True, (2,)),
        ({"kind": "tool_failed", "value": "get_order"}, False, ()),
        ({"kind": "length", "limit": 3, "unit": "words"}, True, (4,)),
        ({"kind": "length", "limit": 4, "unit": "words"}, False, (4,)),
        ({"kind": "length", "limit": 5, "unit": "steps"}, True, ()),
        ({"kind": "length", "limit": 100, "scope": "all"}, True, ()),
    ],
)
def test_check_and_its_negation_give_opposite_results(settings, holds, steps):
    check = pickle.loads(pickle.dumps(Check(**settings)))
    result, negated = check.test(CHAT), check.replace(negate=True).test(CHAT)
    assert (result.holds, result.steps, negated.holds) == (holds, steps, not holds)
    assert result.explanation == negated.explanation


def test_explanation_and_description_are_sentences():
    assert Check(kind="tool_failed", value="refund").test(CHAT).explanation == "A call to “refund” failed (step 3)."
    assert Check(kind="contains", value="hi", scope="user", negate=True).describe() == "no user message contains “hi”"


@pytest.mark.parametrize(
    ("kind", "value", "cause"),
    [
        ("contains", "", "empty"),
        ("regex", "(", "not a regular expression"),
        ("json_schema", "{type: object}", "not a JSON Schema"),
        ("json_schema", "[]", "write an object"),
        ("json_schema", '{"type": "text"}', "not a JSON Schema"),
        ("jmespath", "steps[?", "not JMESPath"),
    ],
)
def test_invalid_check_raises_input_error(kind, value, cause):
    with pytest.raises(InputError, match=cause):
        Check(kind=kind, value=value).verify()


def test_schema_reference_is_not_fetched(tmp_path):
    (tmp_path / "schema.json").write_text("{}")
    check = Check(kind="json_schema", value=json.dumps({"$ref": (tmp_path / "schema.json").as_uri()}))
    with pytest.raises(CheckError, match="Nothing is fetched"):
        check.test(CHAT)


def test_jmespath_type_error_does_not_quote_the_trace():
    with pytest.raises(CheckError, match="abs") as caught:
        Check(kind="jmespath", value="abs(status)").test(CHAT)
    assert "Refunded" not in str(caught.value)

import json

import msgspec
import pytest

from traceloupe.privacy.redactor import Redactor, pseudonymize_id
from traceloupe.privacy.rules import RedactionRules
from traceloupe.traces.conversation import Conversation, Media, Passage, Span, Step

RULES = RedactionRules()


def build_conversation(*texts, **fields):
    return Conversation(**{"id": "c1", "format": "test", "steps": [Step("user", text) for text in texts], **fields})


def redact_step_texts(conversation, rules=RULES):
    return [step.text for step in Redactor(rules, conversation).redact_conversation().steps]


def test_all_conversation_fields_are_redacted_without_mutating_original():
    mail = "ana@example.com"
    step = Step(
        "tool",
        mail,
        name=mail,
        input=mail,
        error=mail,
        agent=mail,
        model=mail,
        span_id=mail,
        passages=(Passage(mail, mail, 0.5),),
        media=(Media(f"https://example.com/{mail}"), Media("data:image/svg+xml,<text>face</text>")),
    )
    original = Conversation(
        "c1",
        "test",
        [step],
        digest="d1",
        file=f"{mail} export.json",
        agent=mail,
        model=mail,
        thread_id=mail,
        metadata={mail: mail, "phone": 4155550132, "turns": 3},
        spans=[Span(mail, mail, mail, error=mail)],
        sources=[msgspec.Raw(json.dumps({"a": json.dumps({"b": f"to\n{mail}"}), "c": "bo@example.org"}).encode())],
    )
    before = msgspec.json.encode(original)
    redacted = Redactor(RULES, original).redact_conversation()
    encoded = msgspec.json.encode(redacted).decode()
    assert not any(value in encoded for value in ("example", "4155550132", "face"))
    assert (redacted.id, redacted.digest, redacted.redacted, redacted.metadata["turns"]) == ("c1", "d1", True, 3)
    assert json.loads(json.loads(bytes(redacted.sources[0]))["a"]) == {"b": "to\n[EMAIL_1]"}
    assert msgspec.json.encode(original) == before


def test_detected_name_is_redacted_in_earlier_steps_ids_and_lower_case():
    conversation = build_conversation(
        "tell zorvath that id zorvath_quill_77 is zquill", '{"first_name": "Zorvath"}', "Mr. Zorvath Quill"
    )
    assert redact_step_texts(conversation) == [
        "tell [PERSON_1_FIRST] that id [USER_1] is [USER_2]",
        '{"first_name": "[PERSON_1_FIRST]"}',
        "Mr. [PERSON_1]",
    ]


def test_ambiguous_name_is_redacted_only_when_used_as_name():
    assert redact_step_texts(build_conversation("My name is Will.", "Will you tell Will that I will pay?"))[1] == (
        "Will you tell [PERSON_1] that I will pay?"
    )


def test_name_field_in_raw_source_is_redacted_in_steps():
    attribute = {"key": "user.first_name", "value": {"stringValue": "Summit"}}
    redacted = Redactor(
        RULES, build_conversation("Summit is here", sources=[msgspec.Raw(json.dumps(attribute).encode())])
    ).redact_conversation()
    assert redacted.steps[0].text == "[PERSON_1] is here"
    assert b"Summit" not in bytes(redacted.sources[0])


def test_spellings_of_one_value_share_a_placeholder():
    conversation = build_conversation(
        "Ana@Example.com, (415) 555-0132", r"ana\u0040example.com, +1 415 555 0132, ref 4155550132"
    )
    assert redact_step_texts(conversation) == ["[EMAIL_1], [PHONE_1]", "[EMAIL_1], [PHONE_1], ref [PHONE_1]"]


def test_notes_get_the_same_placeholders_in_any_order():
    conversation = build_conversation("I am ana@example.com")
    notes = ["bo@example.com is not ana@example.com", "cy@example.com", "Mr. Stone", "Stone cold"]
    first_redactor, second_redactor = Redactor(RULES, conversation), Redactor(RULES, conversation)
    redacted = [first_redactor.redact_text(note) for note in notes]
    assert redacted == [second_redactor.redact_text(note) for note in reversed(notes)][::-1]
    assert redacted[0].endswith("is not [EMAIL_1]")
    assert redacted[1] not in redacted[0]
    assert Redactor(RULES, conversation, notes).redact_text(notes[1]) == redacted[1]


def test_name_from_notes_is_redacted_without_renumbering_conversation():
    redactor = Redactor(RULES, build_conversation("zorvath met Ana Silva"), notes=["Mr. Zorvath is upset"])
    placeholder = redactor.redact_text("Zorvath")
    assert placeholder != "Zorvath"
    assert redactor.redact_conversation().steps[0].text == f"{placeholder} met [PERSON_1]"


def test_new_placeholders_skip_existing_numbers():
    assert redact_step_texts(build_conversation("ana@example.com", "[EMAIL_1]")) == ["[EMAIL_2]", "[EMAIL_1]"]


def test_from_values_shares_entities_between_values():
    redactor = Redactor.from_values(RULES, "where is tolvek's order?", {"customer": {"last_name": "Tolvek"}})
    assert redactor.redact_text("where is tolvek's order?") == "where is [PERSON_1]'s order?"


def test_restores_text_and_parsed_values():
    redactor = Redactor(RULES, build_conversation(r"Ren\u00e9e Dubois, ana@example.com"))
    assert redactor.restore_value({"[EMAIL_1]": ["[PERSON_1] and [PERSON_9]", 1]}) == {
        "ana@example.com": ["Renée Dubois and [PERSON_9]", 1]
    }


def test_numbers_in_json_text_become_strings_at_any_depth():
    inner = json.dumps({"phone": 4155550132, "cards": [4111111111111111, 5500000000000004]})
    redacted = Redactor(RULES).redact_text(json.dumps({"result": inner}))
    assert json.loads(json.loads(redacted)["result"]) == {"phone": "[PHONE_1]", "cards": ["[CARD_1]", "[CARD_2]"]}


def test_id_with_personal_data_is_pseudonymized():
    assert Redactor(RULES, build_conversation("hi", id="ana@example.com")).redact_conversation().id == pseudonymize_id(
        "ana@example.com"
    )
    assert "ana" not in pseudonymize_id("ana@example.com")


def test_disabled_redactor_returns_input():
    conversation = build_conversation("ana@example.com")
    redactor = Redactor(RedactionRules(enabled=False, terms=("ana",)), conversation)
    assert redactor.redact_conversation() is conversation
    assert redactor.redact_text("ana@example.com") == redactor.redact_value("ana@example.com") == "ana@example.com"


@pytest.mark.parametrize(
    ("rules", "text", "expected"),
    [
        (RULES.hiding("project falcon"), "Project\nFalcon, project falconry", "[TERM_1], project falconry"),
        (RULES.hiding("C++ team", "青鷺"), "the c++ team と青鷺計画", "the [TERM_1] と[TERM_2]計画"),
        (RULES.hiding("blue moon"), "blue_moon BlueMoon", "[TERM_1] [TERM_1]"),
        (RULES.allowing("example.com"), "ftp://ana:pw1@example.com:21", "[URL_1]"),
        (RULES.hiding("email", "1"), "[EMAIL_1] email", "[EMAIL_1] [TERM_1]"),
        (RULES.allowing("help@example.com"), "help@example.com, self-help@example.com", "help@example.com, [EMAIL_1]"),
        (
            RULES.allowing("example.com"),
            "https://docs.example.com/a ana@example.com",
            "https://docs.example.com/a [EMAIL_1]",
        ),
        (RULES.allowing("example.com"), "https://example.com.evil.org/", "[URL_1]"),
        (RULES.allowing("Ana Silva"), "Ana Silva met Ana Costa", "Ana Silva met [PERSON_1]"),
        (RULES.switch("email", False), "Ana Silva <ana.silva@example.com>", "[PERSON_1] <ana.silva@example.com>"),
        (RULES.switch("person", False), "Ana Silva, ana_silva_12", "Ana Silva, ana_silva_12"),
        (RULES.switch("url", False), "https://a.com/?k=sk-abc123def456ghi789", "https://a.com/?k=[SECRET_1]"),
    ],
)
def test_terms_allow_list_and_disabled_kinds_apply(rules, text, expected):
    assert Redactor(rules).redact_text(text) == expected


def test_placeholder_of_source_value_is_independent_of_order():
    sources = [msgspec.Raw(json.dumps({"to": f"{name}@example.com"}).encode()) for name in ("bo", "cy")]
    conversation = build_conversation("ana@example.com", sources=sources)
    assert Redactor(RULES, conversation).redact_text("cy@example.com") == "[EMAIL_3]"
    assert bytes(Redactor(RULES, conversation).redact_source(sources[1])) == b'{"to":"[EMAIL_3]"}'


def test_source_with_lone_surrogate_stays_valid_json():
    source = msgspec.Raw(rb'{"text": "ana@example.com \ud83d"}')
    redacted = Redactor(RULES, build_conversation("hi", sources=[source])).redact_source(source)
    assert json.loads(bytes(redacted)) == {"text": "[EMAIL_1] \ud83d"}


def test_name_fields_are_detected_in_indented_attributes_and_nested_objects():
    attribute = {"key": "user.first_name", "value": {"stringValue": "Summit"}}
    assert "Summit" not in Redactor(RULES).redact_text(json.dumps(attribute, indent=2))
    assert Redactor(RULES).redact_value({"name": {"first": "Sky", "last": "Brook"}}) == {
        "name": {"first": "[PERSON_1]", "last": "[PERSON_2]"}
    }


def test_colliding_note_placeholders_are_independent_of_order():
    conversation, by_number = build_conversation("hello"), {}
    for second in (f"user{number}@example.com" for number in range(9001)):
        if (first := by_number.setdefault(Redactor(RULES, conversation).redact_text(second), second)) != second:
            break
    forwards, backwards = (Redactor(RULES, conversation, [first, second]) for _ in range(2))
    redacted = [forwards.redact_text(first), forwards.redact_text(second)]
    assert [backwards.redact_text(second), backwards.redact_text(first)] == redacted[::-1]
    assert [backwards.restore(placeholder) for placeholder in redacted] == [first, second]

"""Every text in a source file is in a step, in the metadata or in the unmapped fields."""

import copy
import json
import random

import pytest

from tests.support.reading import (
    FORMATS,
    format_steps,
    load,
    make_attributes,
    make_message,
    make_otlp,
    make_span,
    read_single,
    to_jsonl,
)
from tests.traces.test_properties import ROUNDS, SEED, iter_documents
from traceloupe.traces.mapping import Mapping, Mappings
from traceloupe.traces.options import ReadOptions
from traceloupe.traces.threads import join_threads

SENTENCES = ["The heron left the quay before dawn.", "夜明け前に鷺が岸壁を離れました。", "Цапля улетела до рассвета."]
SENTENCE = SENTENCES[0]
CHAT = [make_message("user", "Is the ferry on time?"), make_message("assistant", "It leaves at 14:10.")]
UUID = "3f2b8c1e-7d4a-4e69-b5a0-91c6d2e8f473"


def get_fields(conversation):
    return {field.path: field.text for field in conversation.unmapped_fields}


def list_objects(value):
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [value] * isinstance(value, dict) + [inner for child in children for inner in list_objects(child)]


def insert_sentence(document, sentence, rng):
    """Return a copy of `document` with `sentence` in a random object, which may be JSON inside a string."""
    document = copy.deepcopy(document)
    container = rng.choice(list_objects(document))
    embedded_keys = [key for key, text in container.items() if isinstance(text, str) and text.startswith(('{"', '[{"'))]
    if embedded_keys and rng.random() < 0.7:
        key = rng.choice(embedded_keys)
        try:
            container[key] = json.dumps(insert_sentence(json.loads(container[key]), sentence, rng))
            return document
        except ValueError:
            pass
    value = rng.choice([sentence, sentence, sentence + " Again and again." * 200])
    for _ in range(rng.choice([0, 0, 1, 2, 7])):
        value = rng.choice([{"inner": value}, [value], json.dumps({"inner": value})])
    container[rng.choice(["remark", "x", "afterword", "備考"])] = value
    return document


def has_sentence(conversation, sentence):
    texts = [step.full_text for step in conversation.displayed_steps] + list(map(str, conversation.metadata.values()))
    escaped = json.dumps(sentence)[1:-1].replace("\\", "")  # as in JSON that a step shows with nested strings
    return any(sentence in text or escaped in text.replace("\\", "") for text in texts)


def find_lost_insertions(documents, round_count):
    rng, lost = random.Random(SEED), []
    for original in [document for document in documents if list_objects(document)] * round_count:
        document = insert_sentence(original, sentence := rng.choice(SENTENCES), rng)
        conversations, report = load(document)
        is_reported = report.error or any(notice.startswith("Left out") for notice in report.notices)
        if not is_reported and not any(has_sentence(conversation, sentence) for conversation in conversations):
            lost.append(document)
    return lost


def test_sentence_inserted_anywhere_in_a_fixture_is_in_the_result():
    assert find_lost_insertions(iter_documents(), 2 * ROUNDS) == []


def test_sentence_inserted_anywhere_in_a_real_file_is_in_the_result(shared):
    paths = [
        path for path in sorted(shared.rglob("*.json")) if "traces" in path.parts and path.stat().st_size < 100_000
    ]
    assert paths
    assert find_lost_insertions([json.loads(path.read_bytes()) for path in paths], ROUNDS) == []


@pytest.mark.parametrize("path", FORMATS, ids=lambda path: path.name)
def test_well_known_format_has_no_unmapped_fields(path):
    (conversation,), report = load(path.read_bytes())
    assert (conversation.unmapped_fields, report.unmapped_paths) == ((), {})


def test_unmapped_field_changes_neither_id_nor_digest():
    plain, extended = read_single({"messages": CHAT}), read_single({"messages": CHAT, "drafts": [{"text": SENTENCE}]})
    assert get_fields(extended) == {"drafts[*].text": SENTENCE}
    assert (extended.id, extended.digest, extended.steps) == (plain.id, plain.digest, plain.steps)


def test_text_too_long_for_metadata_is_kept_whole():
    assert get_fields(read_single({"messages": CHAT, "policy": SENTENCE * 500})) == {"policy": SENTENCE * 500}


@pytest.mark.parametrize("text", ["Paris", "no", "41", "是", "It leaves at 14:20."])
def test_short_or_similar_answer_is_not_a_repeat(text):
    chat = [*CHAT, make_message("user", "I know about gate 141.")]
    assert get_fields(read_single({"messages": chat, "checks": [{"answer": text}]})) == {"checks[*].answer": text}


@pytest.mark.parametrize(
    "value",
    [
        {"preview": "Is the ferry on..."},
        {"rendered": "<|im_start|>user\nIs the ferry on time?<|im_end|>"},
        {"printed": "Reply(text='It leaves at 14:10.', id='a1')"},
        {"request_id": "req_8f3a", "finish_reason": "stop", "at": "2026-03-04 10:00:00"},
        {"tools": [{"name": "timetable", "description": "Look up the next sailing."}]},
    ],
)
def test_repeat_or_technical_field_is_not_unmapped(value):
    assert get_fields(read_single({"messages": CHAT, "debug": [value]})) == {}


def test_span_attribute_event_and_resource_have_their_names_in_the_path():
    def build_attributes(key, text):
        return [{"key": key, "value": {"stringValue": text}}]

    events = [{"name": "retry", "attributes": build_attributes("app.cause", SENTENCES[1])}]
    document = make_otlp(make_span(1, make_attributes("LLM", "Hi", "Hello", **{"app.draft": SENTENCE}), events=events))
    document["resourceSpans"][0]["resource"] = {"attributes": build_attributes("app.remark", SENTENCES[2])}
    assert get_fields(read_single(document)) == {
        "attributes.app.draft": SENTENCE,
        "events[*].attributes.app.cause": SENTENCES[1],
        "resourceSpans[*].resource.attributes.app.remark": SENTENCES[2],
    }


def test_envelope_text_goes_only_to_the_records_that_it_encloses():
    pages = [{"remark": text, "data": [{"question": f"Q{n}", "answer": "A"}]} for n, text in enumerate(SENTENCES)]
    conversations, _ = load(pages)
    assert [list(get_fields(conversation).values()) for conversation in conversations] == [[text] for text in SENTENCES]


def test_report_counts_conversations_by_path():
    rows = [
        {"question": f"Q{n}", "answer": "A", "drafts": [{"text": text} for text in SENTENCES[:n]]} for n in range(3)
    ]
    _, report = load(to_jsonl(*rows))
    assert (report.unmapped_field_conversation_count, report.unmapped_paths) == (2, {"drafts[*].text": 2})


def test_expected_actions_of_a_known_format_become_metadata():
    conversation = read_single({"traj": CHAT, "info": {"task": {"actions": [{"kwargs": {"summary": SENTENCE}}]}}})
    assert (conversation.metadata["info.task.actions.kwargs.summary"], get_fields(conversation)) == (SENTENCE, {})


def test_mapped_field_becomes_a_step():
    options = ReadOptions(Mappings(mappings=(Mapping(input="question", output="drafts[*].text | [0]"),)))
    conversation = read_single({"question": "Q", "answer": "A", "drafts": [{"text": SENTENCE}]}, options=options)
    assert (format_steps(conversation)[-1], get_fields(conversation)) == (f"assistant: {SENTENCE}", {})


def test_update_with_equal_steps_adds_its_unmapped_fields():
    rows = [{"id": UUID, "messages": CHAT, "drafts": [{"text": text}]} for text in SENTENCES[:2]]
    assert [field.text for field in read_single(*rows).unmapped_fields] == SENTENCES[:2]


def test_late_span_that_shows_the_text_removes_the_unmapped_field():
    first = make_otlp(make_span(1, make_attributes("CHAIN", "Hi", **{"app.draft": SENTENCE})))
    late = make_otlp(make_span(2, make_attributes("LLM", "Hi", SENTENCE), 1))
    assert (len(read_single(first).unmapped_fields), read_single(first, late).unmapped_fields) == (1, ())


def test_joined_thread_has_the_unmapped_fields_of_its_traces():
    rows = [
        {"thread_id": "t", "question": f"Q{n}", "answer": "A", "drafts": [{"text": SENTENCES[n]}]} for n in range(2)
    ]
    (thread,) = join_threads(load(to_jsonl(*rows))[0])
    assert [field.text for field in thread.unmapped_fields] == SENTENCES[:2]

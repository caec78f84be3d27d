"""Ids, loading again, later exports, and threads."""

from msgspec.structs import replace

from tests.support.reading import (
    TRACE,
    format_steps,
    load,
    make_attributes,
    make_message,
    make_otlp,
    make_span,
    read_single,
    to_jsonl,
)
from traceloupe.traces.merge import merge_conversations
from traceloupe.traces.threads import join_threads

UUID = "3f2b8c1e-7d4a-4e69-b5a0-91c6d2e8f473"
USER, REPLY, FOLLOW_UP = make_message("user", "Hi"), make_message("assistant", "Hello"), make_message("user", "More")
FIRST, SECOND = (
    make_span(1, make_attributes("LLM", [USER], REPLY)),
    make_span(2, make_attributes("LLM", [USER, REPLY, FOLLOW_UP], "No")),
)


def load_ids(*contents):
    return [conversation.id for conversation in load(*contents)[0]]


def build_row(answer, **fields):
    return {"question": "Hi", "answer": answer, **fields}


def test_ids_match_pinned_values_that_labels_reference():
    assert load_ids([build_row("Hello"), build_row("Hello", id=1), build_row("Hello", id=UUID)]) == [
        "06358a2a04d84111",
        "1-06358a2a04d8",
        UUID,
    ]


def test_ids_survive_reordering_reformatting_and_new_scores():
    assert (
        load_ids([build_row("a"), build_row("b", id=2)])
        == load_ids("id;Question;Answer;score\n2;Hi;b;1\n;Hi;a;0\n")[::-1]
    )


def test_sequential_ids_do_not_collide_across_files():
    assert len(load_ids([build_row("a", id=1)], [build_row("b", id=1)])) == 2
    runs = [{"id": "1", "traceId": "t1", "startTime": 1, "input": "Hi", "output": answer} for answer in "ab"]
    assert len(load_ids(runs[:1], runs[1:])) == 2


def test_records_with_same_uuid_and_different_content_are_not_merged():
    assert len(load_ids([build_row("a", id=UUID)], [build_row("b", id=UUID)], [build_row("b", id=UUID)])) == 2
    assert len(load_ids([build_row("a", id=UUID), build_row("b", id=UUID)])) == 2
    assert len(load_ids([build_row("a", testCaseId=UUID)], [build_row("b", testCaseId=UUID)])) == 2


def test_equal_rows_are_distinct_and_reloading_is_idempotent():
    equal_rows = [build_row("a"), build_row("a")]
    assert len(load_ids(equal_rows)) == 2 and load_ids(equal_rows, equal_rows) == load_ids(equal_rows)


def test_equal_rows_with_same_uuid_are_deduplicated_with_notice():
    conversations, report = load([build_row("a", id=UUID)] * 2)
    assert (len(conversations), report.notices) == (1, ["Read 1 repeated record only once."])


def test_late_spans_update_a_trace_in_any_order():
    early, late, complete = (
        read_single(make_otlp(FIRST)),
        read_single(make_otlp(SECOND)),
        read_single(make_otlp(FIRST, SECOND)),
    )
    for merged in (
        merge_conversations(early, late),
        merge_conversations(late, early),
        merge_conversations(early, complete),
    ):
        assert (merged.id, merged.digest, len(merged.sources)) == (TRACE, complete.digest, 2)
    assert complete.digest != early.digest
    assert merge_conversations(complete, early) is complete and merge_conversations(complete, complete) is complete


def test_new_scores_change_the_metadata_and_not_the_digest():
    score = {"id": "s", "traceId": TRACE, "name": "tone", "value": 0.5, "comment": "curt"}
    for scored in (read_single(make_otlp(FIRST), [score]), read_single([score], make_otlp(FIRST))):
        assert (scored.digest, scored.format) == (read_single(make_otlp(FIRST)).digest, "OTLP (OpenInference)")
        assert scored.metadata == {"score.tone": 0.5, "score.tone.comment": "curt"}
    assert read_single(make_otlp(FIRST), [score], [score | {"value": 1}]).metadata["score.tone"] == 1
    assert read_single([build_row("a", id=1, score=0)], [build_row("a", id=1, score=1)]).metadata["score"] == 1


def test_continued_conversation_replaces_its_prefix():
    short, long = ({"id": UUID, "messages": messages} for messages in ([USER], [USER, REPLY]))
    assert (
        format_steps(read_single(short, long))
        == format_steps(read_single(long, short))
        == ["user: Hi", "assistant: Hello"]
    )
    log = [{"session_id": UUID, **message} for message in (USER, REPLY, USER)]
    assert len(read_single(to_jsonl(*log[:2]), to_jsonl(*log)).steps) == 3


def test_an_original_replaces_a_redacted_copy_and_never_the_reverse():
    original = read_single(make_otlp(FIRST))
    copy = replace(original, redacted=True, sources=[])
    assert merge_conversations(copy, original) is original and merge_conversations(original, copy) is original


def build_trace(number, prompt, reply, thread="t"):
    attributes = make_attributes("LLM", [make_message("system", "S"), *prompt], reply, **{"session.id": thread})
    return make_span(number, attributes, trace=f"{number:032x}")


def test_thread_deduplicates_repeated_history():
    traces = [
        build_trace(2, [USER, REPLY, USER], "Again?"),
        build_trace(1, [USER], REPLY),
        build_trace(3, [USER], REPLY, "other"),
    ]
    thread, single = join_threads(load(make_otlp(*traces))[0])
    assert format_steps(thread) == ["system: S", "user: Hi", "assistant: Hello", "user: Hi", "assistant: Again?"]
    assert [step.source for step in thread.steps] == [0, 0, 0, 1, 1] and single.id == f"{3:032x}"
    extended = join_threads(load(make_otlp(*traces, build_trace(4, [FOLLOW_UP], "No")))[0])[0]
    assert extended.id == thread.id and extended.digest != thread.digest


def test_a_thread_without_history_keeps_a_turn_that_happened_twice():
    (thread,) = join_threads(load(make_otlp(build_trace(1, [USER], REPLY), build_trace(2, [USER], REPLY)))[0])
    assert format_steps(thread) == ["system: S", *["user: Hi", "assistant: Hello"] * 2]


def test_non_unique_session_ids_are_not_joined_across_files():
    tables = [[build_row(answer, session_id=1), build_row(answer * 2, session_id=1)] for answer in "ab"]
    assert [len(thread.steps) for thread in join_threads(load(*tables)[0])] == [4, 4]

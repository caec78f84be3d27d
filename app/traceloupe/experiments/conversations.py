"""Builds a row's conversation: the target's input, then its output.

Evaluators, the row page and Review all use this conversation, which the trace reader builds.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from traceloupe.datasets.examples import to_text
from traceloupe.experiments.generate_request import is_request
from traceloupe.experiments.runs import Row, RowError, Run
from traceloupe.traces.conversation import Conversation, Passage, Scalar, Step
from traceloupe.traces.dialects.message_part import MessagePart
from traceloupe.traces.dialects.payloads import add_messages, read_payload
from traceloupe.traces.identity import build_conversation
from traceloupe.traces.timeline import Timeline

FORMAT = "experiment"
SENT_KEY = "sent"
"""The key, in an item of `Row.steps`, that marks a step of the target's input."""


def serialize_steps(steps: Iterable[Step]) -> tuple[dict[str, Any], ...]:
    """Serialize `steps` for `Row.steps`, without attachments or references into the trace, which is not stored."""
    stripped_steps = (replace(step, media=(), span_id=None, source=0, started_at=None) for step in steps)
    return tuple(msgspec.json.decode(msgspec.json.encode(list(stripped_steps))))


def serialize_exchange(sent: list[Any], produced: list[Any]) -> tuple[dict[str, Any], ...]:
    """Return `Row.steps` from the messages of a target whose request differs from the row's input."""
    parts: list[MessagePart] = []
    add_messages(produced, "assistant", parts)
    steps, sent_count = _join_exchange(_read_input(sent), parts)
    return _mark_sent(serialize_steps(steps), sent_count)


def serialize_stored_output(sent: list[Any], row: Row) -> tuple[dict[str, Any], ...]:
    """Like `serialize_exchange`, but read the reply from `row.output`."""
    steps, sent_count = _join_exchange(_read_input(sent), _read_output(row))
    return _mark_sent(serialize_steps(steps), sent_count)


def serialize_trace(input: Any, steps: Sequence[Step]) -> tuple[dict[str, Any], ...]:
    """Return `Row.steps` from the trace of a call with `input`. The leading steps that repeat `input` are marked."""
    sent_steps, _ = _join_exchange(_read_input(input), [])
    remaining = iter([(step.kind, step.input or step.text) for step in sent_steps])
    sent_count = 0
    for index, step in enumerate(steps):
        if step.kind not in ("user", "assistant", "tool"):
            continue
        if (step.kind, step.input or step.text) not in remaining:
            break
        sent_count = index + 1
    return _mark_sent(serialize_steps(steps), sent_count)


def _mark_sent(steps: Sequence[dict[str, Any]], sent_count: int) -> tuple[dict[str, Any], ...]:
    return tuple(step | {SENT_KEY: True} if index < sent_count else step for index, step in enumerate(steps))


def build_steps(row: Row) -> tuple[list[Step], int]:
    """Return the row's steps and the count of leading steps sent to the target, which is 0 for a recorded trace."""
    if row.steps:
        steps, sent_count = _load_steps(row)
    else:
        steps, sent_count = _join_exchange(_read_input(row.input), _read_output(row))
    if row.context and not any(step.kind == "retrieval" for step in steps):
        passages = tuple(Passage(to_text(item)) for item in row.context)
        prompt = "\n".join(step.text for step in steps[:sent_count]) if row.steps else ""
        if not all(passage.text in prompt for passage in passages):
            index = max(sent_count, len(steps) - (steps[-1].kind == "assistant"))
            steps.insert(index, Step("retrieval", passages=passages))
    return steps, sent_count


def _load_steps(row: Row) -> tuple[list[Step], int]:
    try:
        steps = msgspec.convert(row.steps, list[Step])
    except msgspec.ValidationError as error:
        raise RowError(f"The row's “steps” cannot be read: {error}.") from error
    sent_count = sum(step.get(SENT_KEY) is True for step in row.steps)
    if not sent_count and not any(step.kind == "user" for step in steps):
        sent_steps, sent_count = _join_exchange(_read_input(row.input), [])
        steps[:0] = sent_steps
    # A flow may post-process its model's text, so the reply that is scored is always the row's output.
    last_part = _read_output(row)[-1]
    has_reply = len(steps) > sent_count and steps[-1].kind == "assistant"
    is_recorded = has_reply and _is_same_reply(steps[-1].text, last_part.text)
    if is_recorded:
        steps[-1].text = last_part.text
    if row.error is not None or (last_part.kind == "assistant" and not is_recorded):
        steps.append(Step("assistant", last_part.text, error=row.error))
    return steps, sent_count


def _is_same_reply(first: str, second: str) -> bool:
    """Return whether the texts are equal, or are the same JSON apart from white space or a Markdown code block."""
    if first.strip() == second.strip():
        return True
    try:
        values = [msgspec.json.decode(text.strip().removeprefix("```json").strip("`")) for text in (first, second)]
    except msgspec.DecodeError, RecursionError:
        return False
    return bool(values[0] == values[1])


def _read_input(input: Any) -> list[MessagePart]:
    parts: list[MessagePart] = []
    is_message_list = isinstance(input, list) and all(isinstance(item, dict) and "role" in item for item in input)
    if (is_request(input) or is_message_list) and add_messages(input, "user", parts) and parts:
        return parts
    return [MessagePart("user", to_text(input, indent=2))]


def _read_output(row: Row) -> list[MessagePart]:
    """Parse messages and tool calls in `row.output`. Any other value is one reply, so a check can parse it as JSON."""
    output = row.output
    parts: list[MessagePart] = []
    if row.error is None and isinstance(output, dict | list) and add_messages(output, "assistant", parts):
        kinds = {part.kind for part in parts}
        if "assistant" not in kinds and isinstance(output, dict) and "role" not in output:
            # As in {"answer": …, "tool_calls": […]}, where the reader takes only the calls.
            text_fields = {key: value for key, value in output.items() if isinstance(value, str)}
            replies = read_payload(text_fields, "assistant") if len(output) > 1 else []
            parts += [part for part in replies if part.kind == "assistant" and not part.is_fallback]
        if "call" in kinds or ("assistant" in kinds and _has_role(output)):
            return parts
    return [MessagePart("assistant", "" if output is None else to_text(output, indent=2), error=row.error)]


def _has_role(output: Any) -> bool:
    """Whether `output` is a message, a list of messages or a provider's response, and not an application's object."""
    if isinstance(output, list):
        return all(isinstance(item, dict) and item.keys() & {"role", "type"} for item in output)
    return bool(output.keys() & {"messages", "choices", "candidates"}) or output.get("role") in ("assistant", "model")


def _join_exchange(sent: list[MessagePart], produced: list[MessagePart]) -> tuple[list[Step], int]:
    """Return the merged steps and the count sent. `produced` may repeat `sent`, as in a returned message list."""
    if produced and produced[0].kind == "system":
        # The target reports the system prompt that it used, which replaces the one in its input.
        system_count = next((index for index, part in enumerate(produced) if part.kind != "system"), len(produced))
        sent = [*produced[:system_count], *(part for part in sent if part.kind != "system")]
        produced = produced[system_count:]
    timeline = Timeline()
    timeline.add_new(sent)
    sent_count = len(timeline.steps)
    timeline.add_reply(produced)
    return timeline.steps, sent_count


def build_row_conversation(row: Row) -> Conversation:
    return Conversation(
        row.example_id,
        FORMAT,
        build_steps(row)[0],
        metadata=_flatten_metadata(row.metadata),
        duration=row.duration,
        sources=_build_sources(row),
    )


def list_produced_steps(row: Row) -> list[Step]:
    steps, sent_count = build_steps(row)
    return steps[sent_count:]


def build_check_conversation(row: Row) -> Conversation:
    """Return the conversation for code checks: the input's replies and tool calls are blank, keeping step numbers."""
    conversation, sent_count = build_row_conversation(row), build_steps(row)[1]
    conversation.steps[:sent_count] = [
        step if step.kind in ("system", "user") else Step("record") for step in conversation.steps[:sent_count]
    ]
    return conversation


def describe_scope(row: Row) -> str:
    """Return the instruction that limits a model judge to the target's own steps, or "" if none is needed."""
    steps, sent_count = build_steps(row)
    sentences = []
    if any(step.kind not in ("system", "user") for step in steps[:sent_count]):
        sentences.append(
            f"Steps 1 to {sent_count} are history that the assistant was given. Use them as context only, and assess "
            f"only what it produced from step {sent_count + 1} on."
        )
    if sent_count and steps[-1].kind == "tool" and not steps[-1].text and steps[-1].error is None:
        sentences.append(
            "The recording ends at a tool call that was not executed. Assess the call itself: the missing result and "
            "the missing reply are not failures."
        )
    return " ".join(sentences)


def build_review_conversation(run: Run, index: int, row: Row) -> Conversation:
    """Return the row's conversation with the run, reference and scores as metadata, for filtering the queue."""
    metadata = _flatten_metadata(row.metadata) | {"experiment": run.name, "example": row.example_id}
    if row.reference is not None:
        metadata["reference"] = to_text(row.reference)
    metadata |= {f"score.{score.evaluator}": score.score for score in row.scores if score.score is not None}
    fields = {"file": run.name, "started_at": run.created_at.timestamp(), "duration": row.duration}
    return build_conversation(
        format_review_id(run, index),
        build_steps(row)[0],
        format=FORMAT,
        metadata=metadata,
        sources=_build_sources(row),
        **fields,
    )


def _build_sources(row: Row) -> list[msgspec.Raw]:
    """Return the row's entity hints as a source record. The redactor scans sources, but judges do not receive them."""
    return [msgspec.Raw(msgspec.json.encode({"names": row.clues}))] if row.clues else []


def format_review_id(run: Run, index: int) -> str:
    return f"run-{run.id}-{index + 1}"


def _flatten_metadata(metadata: dict[str, Any]) -> dict[str, Scalar]:
    return {key: value if isinstance(value, Scalar) else to_text(value) for key, value in metadata.items()}

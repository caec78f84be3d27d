"""Converts conversations to dataset examples for regression tests."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from traceloupe.coding.taxonomy import Category, get_category_label
from traceloupe.datasets.examples import Example, Source
from traceloupe.datasets.inferred_tools import INFERRED_TOOLS, get_inferred_tools
from traceloupe.privacy.entity_hints import extract_entity_hints, filter_relevant_hints
from traceloupe.review.labels import Label
from traceloupe.traces.conversation import Conversation, Span, Step
from traceloupe.traces.request_settings import parse_tool_arguments, read_request_settings
from traceloupe.traces.sources import get_span_input
from traceloupe.traces.values import Json, coerce_text

InputForm = Literal["original", "message", "history"]
"""The traced flow's input, one user message as text, or `{"messages": […]}`."""

MAX_ENTRY_SPAN_CANDIDATES = 3
"""Some traces start with wrapper spans that have no input. A later span is an internal step, not the entry point."""


def select_input_form(conversations: Sequence[Conversation]) -> InputForm:
    """Return the simplest input form that keeps the turns, tools and sampling parameters of `conversations`."""
    if all((entry := _find_entry_span(conversation)) and entry[0].kind == "flow" for conversation in conversations):
        return "original"
    return "message" if all(map(_is_single_message, conversations)) else "history"


def _is_single_message(conversation: Conversation) -> bool:
    if len(_list_user_turns(conversation.steps)) > 1 or any(step.kind == "tool" for step in conversation.steps):
        return False
    settings = read_request_settings(conversation)
    return not (settings.tools or settings.parameters)


def needs_failing_step(conversation: Conversation, label: Label | None, form: InputForm) -> bool:
    """Whether several turns could be the failing one, and `label` does not say which."""
    if _is_pass(label) or _get_failing_index(conversation, label) is not None:
        return False
    if form == "original":
        return sum(span.kind == "flow" and not span.parent_id for span in conversation.spans) > 1
    return len(_list_answered_turns(conversation.steps)) > 1


def build_example(
    conversation: Conversation,
    label: Label | None = None,
    form: InputForm = "history",
    categories: Iterable[Category] = (),
    inferred_tools: Mapping[str, Json] | None = None,
) -> Example | None:
    """Return an example, or None if `conversation` has no input of `form` or `needs_failing_step` is true.

    The text is not redacted, because applications need real ids. A history ends just before the first failing step, and
    gets `inferred_tools` if the trace defines no tools.
    """
    if needs_failing_step(conversation, label, form):
        return None
    steps, turns = conversation.steps, _list_user_turns(conversation.steps)
    failing_index = _get_failing_index(conversation, label)
    value: Any = None
    has_inferred_tools = False
    span_id, end = None, len(steps)
    if form == "original" and (entry := _find_entry_span(conversation, failing_index)):
        span_id, value = entry[0].id, entry[1]
    elif form != "original" and turns:
        if failing_index is not None:
            turn = max((turn for turn in turns if turn <= failing_index), default=turns[0])
        else:
            # Only the first message is meaningful without context. A history omits a final unanswered message.
            turn = turns[0] if form == "message" else (_list_answered_turns(steps) or turns)[-1]
        span_id, end = steps[turn].span_id, next((next_turn for next_turn in turns if next_turn > turn), end)
        if form == "message":
            value = steps[turn].text
        else:
            length = _count_history_steps(steps, turn, failing_index)
            settings = read_request_settings(conversation, length)
            value = {"messages": list(_iter_history_messages(steps[:length]))}
            if tools := settings.tools or inferred_tools:
                value["tools"] = [{"type": "function", "function": tool} for tool in tools.values()]
                has_inferred_tools = not settings.tools
            if settings.parameters:
                value["config"] = settings.parameters
    if value is None:
        return None

    metadata: dict[str, Any] = {}
    reference = None
    if label and label.verdict:
        metadata["verdict"] = label.verdict
        if names := [category.name for category in categories if get_category_label(label, category)]:
            metadata["failure"] = names
        if label.comment:
            metadata["note"] = label.comment
        if _is_pass(label):
            replies = [step.text for step in steps[:end] if step.kind == "assistant" and step.text and not step.depth]
            reference = replies[-1] if replies else None
    if has_inferred_tools:
        metadata |= INFERRED_TOOLS
    return Example(
        id=conversation.id,
        input=value,
        reference=reference,
        metadata=metadata | {key: item for key, item in conversation.metadata.items() if key not in metadata},
        source=Source(conversation_id=conversation.id, span_id=span_id),
        redacted=conversation.redacted,
    )


def add_entity_hints(example: Example, conversation: Conversation, dataset_name: str) -> Example:
    """Return `example` with hints to redact names in it and in `dataset_name` without reading `conversation`."""
    texts = [example.input, example.reference, example.metadata, dataset_name]
    source = example.source or Source()
    return example.replace(
        source=source.replace(clues=filter_relevant_hints(texts, extract_entity_hints(conversation)))
    )


def merge_saved_edits(example: Example, saved: Example | None) -> Example:
    """Return `example` with the reference, splits, metadata and tool definitions that were edited in `saved`."""
    if saved is None:
        return example
    if get_inferred_tools(example) and (tools := get_inferred_tools(saved)):
        example = example.replace(input=example.input | {"tools": tools})
    reference = example.reference if saved.reference is None else saved.reference
    metadata = {key: value for key, value in saved.metadata.items() if (key, value) not in INFERRED_TOOLS.items()}
    return example.replace(reference=reference, splits=saved.splits, metadata=metadata | example.metadata)


def _is_pass(label: Label | None) -> bool:
    return label is not None and label.verdict == "pass" and not label.disputed


def _get_failing_index(conversation: Conversation, label: Label | None) -> int | None:
    """Return the first failing step's index, or None for a pass or an index that is out of range after a re-import."""
    index = label.first_failure if label and not _is_pass(label) else None
    return index if index is not None and 0 <= index < len(conversation.steps) else None


def _count_history_steps(steps: Sequence[Step], turn: int, failing_index: int | None) -> int:
    """The history ends at the last user message or tool result before the failing step.

    The turn's earlier tool results stay, since one model call would otherwise repeat only the turn's first lookup.
    """
    end = turn if failing_index is None else failing_index
    if steps[end].depth:  # the result of the tool call that ran this sub-agent contains the failure
        end = max((index for index in range(turn, end) if not steps[index].depth), default=turn)
    results = (index for index in range(turn, end) if steps[index].kind == "tool" and not steps[index].depth)
    return max(results, default=turn) + 1


def _list_user_turns(steps: Sequence[Step]) -> list[int]:
    return [index for index, step in enumerate(steps) if step.kind == "user" and step.text and not step.depth]


def _list_answered_turns(steps: Sequence[Step]) -> list[int]:
    """Return the indexes of the user messages that get a reply or a tool call before the next user message."""
    turns = _list_user_turns(steps)
    return [
        turn
        for turn, end in zip(turns, [*turns[1:], len(steps)], strict=False)
        if any(step.kind in ("assistant", "tool") for step in steps[turn + 1 : end])
    ]


def _find_entry_span(conversation: Conversation, step_index: int | None = None) -> tuple[Span, Any] | None:
    """Return the application's entry span and its input: the first flow, or else the first span with an input.

    In a thread of several traces, only the trace that contains `step_index` is searched.
    """
    spans = conversation.spans
    if step_index is not None:
        roots = _map_root_ids(spans)
        root_id = roots.get(conversation.steps[step_index].span_id or "")
        spans = [span for span in spans if roots[span.id] == root_id] or spans
    spans = sorted(spans, key=lambda span: (span.kind != "flow", span.started_at or 0))
    inputs = ((span, get_span_input(conversation, span)) for span in spans[:MAX_ENTRY_SPAN_CANDIDATES])
    return next(((span, value) for span, value in inputs if value is not None), None)


def _map_root_ids(spans: Sequence[Span]) -> dict[str, str]:
    parents = {span.id: span.parent_id for span in spans}
    roots: dict[str, str] = {}
    for span in spans:
        path, current = {span.id}, span.id
        while current not in roots and (parent := parents[current]) in parents and parent not in path:
            path.add(current := str(parent))
        roots.update(dict.fromkeys(path, roots.get(current, current)))
    return roots


def _iter_history_messages(steps: Sequence[Step]) -> Iterator[dict[str, Any]]:
    """Yield `steps` as OpenAI messages, without sub-agent steps and reasoning, which are not part of the history."""
    for index, step in enumerate(steps):
        if step.depth:
            continue
        if step.kind == "tool":
            function = {"name": step.name or "tool", "arguments": coerce_text(parse_tool_arguments(step))}
            call = {"id": f"call_{index}", "type": "function", "function": function}
            yield {"role": "assistant", "content": None, "tool_calls": [call]}
            yield {"role": "tool", "tool_call_id": call["id"], "content": step.text or step.error or ""}
        elif step.kind in ("system", "user", "assistant") and step.text:
            yield {"role": step.kind, "content": step.text}

"""Join the traces that share a thread id into one conversation."""

from collections.abc import Iterable

from msgspec.structs import replace

from traceloupe.traces.conversation import Conversation, Step
from traceloupe.traces.identity import build_content_id, compute_digest, is_globally_unique


def join_threads(conversations: Iterable[Conversation]) -> list[Conversation]:
    """Return one conversation per thread, at the position of its first trace. Those without a thread are unchanged."""
    return [join_thread(group) for group in group_by_thread(conversations)]


def group_by_thread(conversations: Iterable[Conversation]) -> list[list[Conversation]]:
    """Return the traces of each thread. A conversation without a thread is a group of one."""
    groups: dict[tuple[str, ...], list[Conversation]] = {}
    for conversation in conversations:
        groups.setdefault(get_thread_key(conversation) or (conversation.id, "", ""), []).append(conversation)
    return list(map(sort_by_start_time, groups.values()))


def sort_by_start_time(conversations: Iterable[Conversation]) -> list[Conversation]:
    """Return `conversations` sorted by `started_at`, or in the given order if any has none."""
    traces = list(conversations)
    if all(trace.started_at for trace in traces):
        traces.sort(key=lambda trace: trace.started_at or 0)
    return traces


def get_thread_key(conversation: Conversation) -> tuple[str, ...] | None:
    """Return a key that is equal for the traces of one thread. A thread id such as "1" is scoped to its file."""
    if not (thread := conversation.thread_id):
        return None
    return (thread,) if conversation.made_of == "spans" or is_globally_unique(thread) else (thread, conversation.file)


def join_thread(conversations: Iterable[Conversation]) -> Conversation:
    """Join the traces in order of time, without the history that each repeats. A single trace is returned unchanged."""
    traces = sort_by_start_time(conversations)
    if len(traces) == 1:
        return traces[0]
    first = traces[0]
    joined = replace(first, steps=[], spans=[], sources=[], metadata={}, input_tokens=None, output_tokens=None)
    step_counts: dict[tuple[str, str], int] = {}
    for trace in traces:
        offset = len(joined.sources)
        for step in _find_new_steps(trace.steps, step_counts):
            joined.steps.append(replace(step, source=step.source + offset))
            step_counts[_get_step_key(step)] = step_counts.get(_get_step_key(step), 0) + 1
        joined.spans += (replace(span, source=span.source + offset) for span in trace.spans)
        joined.sources += trace.sources
        joined.metadata |= trace.metadata
        joined.model = trace.model or joined.model
        joined.redacted |= trace.redacted
        joined.input_tokens = (joined.input_tokens or 0) + (trace.input_tokens or 0) or None
        joined.output_tokens = (joined.output_tokens or 0) + (trace.output_tokens or 0) or None
        if first.started_at and trace.started_at:
            joined.duration = trace.started_at + (trace.duration or 0) - first.started_at
    joined.unmapped_fields = tuple(dict.fromkeys(field for trace in traces for field in trace.unmapped_fields))
    thread = first.thread_id or first.id
    # A non-unique thread id is qualified by the first trace's digest, so the id is stable as the thread grows.
    joined.id = f"thread-{thread if is_globally_unique(thread) else build_content_id(thread, first.digest)}"
    joined.digest = compute_digest(joined.steps)
    joined.metadata["traces"] = len(traces)
    joined.note = None if joined.has_text else joined.note
    return joined


def _get_step_key(step: Step) -> tuple[str, str]:
    return (step.name or "", step.input) if step.kind == "tool" else (step.kind, step.text.strip())


def _find_new_steps(steps: list[Step], step_counts: dict[tuple[str, str], int]) -> list[Step]:
    """Return `steps` without repeated history.

    The new turn starts at the last user message up to the first new step.
    """
    seen: dict[tuple[str, str], int] = {}
    is_repeated = []
    for step in steps:
        key = _get_step_key(step)
        seen[key] = seen.get(key, 0) + 1
        is_repeated.append(seen[key] <= step_counts.get(key, 0))
    first_new_index = next(
        (index for index, step in enumerate(steps) if step.kind != "system" and not is_repeated[index]), len(steps) - 1
    )
    turn_start = next(
        (index for index in range(first_new_index, -1, -1) if steps[index].kind == "user" and not steps[index].depth), 0
    )
    return [
        step
        for index, step in enumerate(steps)
        if not is_repeated[index] or (index >= turn_start and step.kind != "system")
    ]

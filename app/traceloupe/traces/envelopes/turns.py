"""Parse files with one message per line: coding agents' session logs, and tables of turns."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from traceloupe.traces.conversation import Conversation, Step
from traceloupe.traces.dates import convert_serial_date
from traceloupe.traces.dialects.callbacks import convert_callbacks, parse_callback_name
from traceloupe.traces.dialects.message_part import MessagePart
from traceloupe.traces.dialects.messages import add_item, extract_message, is_response_item
from traceloupe.traces.dialects.streams import is_chunk, join_chunks
from traceloupe.traces.envelopes.records import SESSION_KEYS
from traceloupe.traces.fields import KeyIndex
from traceloupe.traces.identity import build_conversation, compute_digest
from traceloupe.traces.scores import parse_token_usage
from traceloupe.traces.timeline import Timeline
from traceloupe.traces.values import (
    Json,
    add_metadata,
    coerce_float,
    coerce_identifier,
    coerce_text,
    get_first_present,
    get_nested,
    parse_timestamp,
)

_FORMATS = {"payload": "Codex", "issidechain": "Claude Code", "parentuuid": "Claude Code"}
_MAX_PARALLEL_AGENTS = 32
_METADATA_KEYS = ("cwd", "gitBranch", "version", "cli_version", "originator", "user_id", "userId")


class _TurnLayout(KeyIndex):
    def __init__(self, keys: tuple[str, ...]) -> None:
        super().__init__(keys)
        self.sessions = self.find_keys(f"{SESSION_KEYS} traceid ticketid conversation session thread")
        self.positions = self.find_keys("turn turnindex turnnumber messageindex sequence seq position index idx order")
        self.times = self.find_keys("timestamp createdat time datetime")
        self.ids = self.find_keys("id")
        self.format = next((name for key, name in _FORMATS.items() if key in self.original_keys), None)


_get_layout = lru_cache(maxsize=1024)(_TurnLayout)


def extract_turn(line: Any) -> Any:
    """Return the message, call or result on `line`, or None for a metadata line."""
    if type(line) is not dict:
        return None
    if (message := extract_message(line)) is not None:
        return message
    if parse_callback_name(line):
        return line
    if is_chunk(line) and "candidates" not in line:  # Gemini's last chunk would be read as a separate record
        return line
    return next((item for item in (line.get("payload"), line) if is_response_item(item)), None)


def get_session_id(line: Json) -> str | None:
    if line.get("type") in ("session_meta", "session"):
        return coerce_identifier(get_nested(line, "payload", "id") or line.get("id"))
    return coerce_identifier(get_first_present(line, _get_layout(tuple(line)).sessions))


def has_position_or_id(line: Json) -> bool:
    """Return whether `line` has a position or unique id, so that an identical line is a duplicate and not a second
    turn.
    """
    return bool(_get_layout(tuple(line)).positions) or "uuid" in line or "message_id" in line


def read_turns(lines: list[Json]) -> Conversation:
    layouts = [_get_layout(tuple(line)) for line in lines]
    name = next((layout.format for layout in layouts if layout.format), None)
    times = [
        convert_serial_date(parse_timestamp(get_first_present(line, layout.times)))
        for line, layout in zip(lines, layouts, strict=True)
    ]
    order = list(range(len(lines)))
    if name is None:  # an agent writes its log in order; a table may be sorted by anything
        positions = [
            coerce_float(get_first_present(line, layout.positions)) for line, layout in zip(lines, layouts, strict=True)
        ]
        if keys := next((keys for keys in (positions, times) if None not in keys), None):
            order.sort(key=lambda index: keys[index] or 0)
    timeline = Timeline()
    conversation = build_conversation("", timeline.steps, name or "Messages", made_of="turns")
    usage: dict[Any, Any] = {}
    open_calls: dict[str, tuple[int, str]] = {}
    # Gemini CLI writes a message again whenever it grows.
    latest = {
        coerce_identifier(line.get("id")): index for index, line in enumerate(lines) if line.get("type") == "gemini"
    }
    order = [
        index for index in order if lines[index].get("type") != "gemini" or _is_latest(lines[index], index, latest)
    ]
    is_streaming = False
    joined_lines = dict(zip(order, convert_callbacks(join_chunks([lines[index] for index in order])), strict=True))
    for index in _iter_lines_by_agent(lines, order, times, timeline):
        if (line := joined_lines[index]) is None:
            continue
        details = line["payload"] if type(line.get("payload")) is dict else line
        if (turn := extract_turn(line)) is not None:
            parts: list[MessagePart] = []
            add_item(turn, "assistant", parts)
            if line.get("delta") is True and is_streaming and turn.get("role") == "assistant":
                timeline.steps[-1].text += coerce_text(turn.get("content"))
            else:
                timeline.add_new([part for part in parts if not _is_duplicate_call(part, open_calls, index)])
                is_streaming = line.get("delta") is True and bool(parts) and parts[-1].kind == "assistant"
            # Each block of a reply is a line of its own, with the whole reply's usage.
            usage[coerce_identifier(turn.get("id")) or index] = get_first_present(turn, ("usage", "tokens"))
        elif total := get_nested(details, "info", "total_token_usage"):
            usage = {"total": total}
        conversation.model = coerce_identifier((turn or details).get("model")) or conversation.model
        for key in _METADATA_KEYS:
            add_metadata(conversation.metadata, key, details.get(key))
    counts = [parse_token_usage(entry) for entry in usage.values() if entry]
    conversation.digest = compute_digest(timeline.steps)
    conversation.input_tokens = sum(input_tokens or 0 for input_tokens, _ in counts) or None
    conversation.output_tokens = sum(output_tokens or 0 for _, output_tokens in counts) or None
    if timestamps := [time for time in times if time]:
        conversation.started_at, conversation.duration = min(timestamps), round(max(timestamps) - min(timestamps), 3)
    _add_shared_columns(conversation, lines)
    return conversation


def _iter_lines_by_agent(
    lines: list[Json], order: list[int], times: list[float | None], timeline: Timeline
) -> Iterator[int]:
    """Yield the main agent's line indexes, then each sub-agent's, and move a sub-agent's steps under its tool call."""
    agents: dict[str | None, list[int]] = {None: []}
    for index in order:
        line = lines[index]
        agent = coerce_identifier(line.get("parent_tool_use_id")) or (
            f"{line.get('agentId')}" if line.get("isSidechain") else None
        )
        agents.setdefault(agent, []).append(index)
    main_steps: list[Step] = []
    for agent, line_indexes in agents.items():
        start = len(timeline.steps)
        timeline.depth = int(start > 0)
        for index in line_indexes:
            timeline.source, timeline.started_at = index, times[index]
            yield index
        if not start:
            main_steps = timeline.steps.copy()
        elif start < len(timeline.steps) and (
            tool := timeline.find_tool_step(agent) or _find_calling_step(timeline.steps[start], main_steps)
        ):
            timeline.move_under(tool, start)


def _find_calling_step(task: Step, main_steps: list[Step]) -> Step | None:
    """Return the step shortly before `task` whose arguments contain its text, or else the last step before it."""
    if task.started_at:
        end = bisect_right(main_steps, task.started_at, key=lambda step: step.started_at or 0)
    else:
        end = bisect_right(main_steps, task.source, key=lambda step: step.source)
    recent, quoted = main_steps[max(0, end - _MAX_PARALLEL_AGENTS) : end], coerce_text([task.text])[2:-2]
    return next((step for step in reversed(recent) if quoted in step.input), recent[-1] if recent else None)


def _is_latest(line: Json, index: int, latest: dict[str | None, int]) -> bool:
    return (message_id := coerce_identifier(line.get("id"))) is None or latest[message_id] == index


def _is_duplicate_call(part: MessagePart, open_calls: dict[str, tuple[int, str]], line: int) -> bool:
    """Return whether `part` repeats an open call. Event logs record a call when it is requested and when it starts."""
    if part.kind == "result" and part.call_id:
        open_calls.pop(part.call_id, None)
    if part.kind != "call" or not part.call_id:
        return False
    first_line, name = open_calls.setdefault(part.call_id, (line, part.name or ""))
    return first_line != line and name == part.name


def group_lines_by_id(lines: list[Json]) -> dict[str | None, list[int]]:
    """Group the indexes of `lines`, which have no session id, by `id` if it repeats as a conversation id does."""
    by_id: dict[str | None, list[int]] = {}
    for index, line in enumerate(lines):
        by_id.setdefault(coerce_identifier(get_first_present(line, _get_layout(tuple(line)).ids)), []).append(index)
    is_shared = None not in by_id and len(by_id) <= len(lines) / 2
    return by_id if is_shared else {None: list(range(len(lines)))}


def _add_shared_columns(conversation: Conversation, lines: list[Json]) -> None:
    """Add each column that has the same value on all `lines` to the conversation's metadata."""
    if len(lines) > 1:
        for key, value in lines[0].items():
            if key not in ("role", "type", "model") and all(line.get(key) == value for line in lines):
                add_metadata(conversation.metadata, key, value, 2)

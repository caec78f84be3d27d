"""Order a conversation's steps: pair each call with its result, and remove the history that model calls repeat.

The nth occurrence of a message in a prompt corresponds to its nth occurrence in the conversation. So history costs one
lookup per message, and a message that was really sent twice is kept twice.
"""

from collections import defaultdict, deque
from collections.abc import Hashable
from typing import Any

from msgspec import Struct

from traceloupe.traces.conversation import Step
from traceloupe.traces.dialects.message_part import MessagePart, detect_tool_error

_MAX_PARALLEL_CALLS = 128
"""The number of calls with the same id or arguments that are searched for a match."""
_MAX_MOVE_DISTANCE = 10_000


class ToolCall(Struct, gc=False):
    """A tool step, and which of its three possible records have been seen."""

    step: Step
    id: str | None
    turn: int
    requested: bool = False
    """A model's message asked for it."""
    executed: bool = False
    """A tool span ran it."""
    answered: bool = False
    """A message carried its result."""


class Timeline:
    """Set `source`, `span_id`, `depth` and the other attributes to the origin of the next parts, then add the parts."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.source = 0
        self.span_id: str | None = None
        self.depth = 0
        self.agent: str | None = None
        self.model: str | None = None
        self.started_at: float | None = None
        self.duration: float | None = None
        self._message_counts: dict[Hashable, int] = {}
        self._calls: dict[Hashable, list[ToolCall]] = {}
        """Indexed by id, and by name and arguments."""
        self._queues: defaultdict[Hashable, deque[ToolCall]] = defaultdict(deque)
        """Indexed by the `ToolCall` flag that is still unset, and by tool name."""
        self._last_message_key: Hashable = None
        self._turn = 0

    def add_new(self, parts: list[MessagePart]) -> None:
        """Append `parts` without deduplication: a model's output, or a plain list of messages."""
        for part in parts:
            if part.kind == "call":
                self._add_request(part)
            elif part.kind == "result":
                calls = self._calls.get(part.call_id, ())
                self._add_result(
                    _find_first_unflagged("answered", calls) or self._find_pending_call("answered", part), part
                )
            else:
                self._add_message(part, _get_message_key(part))

    def add_history(self, parts: list[MessagePart]) -> None:
        """Append the new entries of `parts`: a prompt, or any other list that may repeat earlier steps."""
        message_counts = self._message_counts
        seen: dict[Hashable, int] = {}
        open_calls: list[ToolCall] = []
        previous: Hashable = None
        steps = self.steps
        recovered_count = 0
        """The number of trailing steps that are model output recorded only in this history."""
        for part in parts:
            step_count, move_count, recovered_count = len(steps), recovered_count, 0
            if part.kind == "call":
                open_calls.append(call := self._match_history_call(part, seen))
                if move_count and len(steps) == step_count:
                    self._move_before(call.step, move_count)
            elif part.kind == "result":
                self._match_history_result(part, open_calls, seen)
            else:
                key = _get_message_key(part)
                seen[key] = occurrence_count = seen.get(key, 0) + 1
                # A prompt that keeps only the latest turns: what follows the latest answer is new.
                is_next_turn = part.kind == "user" and previous is not None and previous == self._last_message_key
                if occurrence_count > message_counts.get(key, 0) or (is_next_turn and part is parts[-1]):
                    self._add_message(part, key)
                    recovered_count = move_count + 1 if part.kind in ("reasoning", "assistant") else 0
                elif move_count and part.kind == "assistant" and steps[-move_count].kind == "reasoning":
                    self._move_before(
                        next((step for step in reversed(steps) if step.text == part.text), None), move_count
                    )
                previous = key if part.kind == "assistant" else None
                if part.kind == "user":
                    open_calls = []

    def _move_before(self, target: Step | None, count: int) -> None:
        """Move the last `count` steps before `target`.

        A tracer may omit reasoning or text that only a later prompt shows.
        """
        steps = self.steps
        for position in range(len(steps) - count - 1, max(-1, len(steps) - _MAX_MOVE_DISTANCE), -1):
            if steps[position] is target:
                steps[position:] = steps[-count:] + steps[position:-count]
                return

    def add_reply(self, parts: list[MessagePart]) -> None:
        """Append an output. It is deduplicated only if it repeats the entire conversation."""
        if len(parts) > 1 and any(part.kind == "user" for part in parts):
            if parts[0].kind == "system" and self.steps and not any(step.kind == "system" for step in self.steps):
                self.insert_message(0, parts[0])
            self.add_history(parts)
        else:
            self.add_new(parts)

    @property
    def has_calls(self) -> bool:
        return bool(self._calls)

    def is_awaiting_execution(self, tool: str | None) -> bool:
        """Whether a model has asked for this tool and nothing has run it yet."""
        call = (
            self._find_pending_call("executed", MessagePart("call", name=tool))
            if ("executed", tool) in self._queues
            else None
        )
        return call is not None and not call.answered

    def find_tool_step(self, call_id: str | None) -> Step | None:
        return same_id[-1].step if (same_id := self._calls.get(call_id)) else None

    def has_message(self, part: MessagePart) -> bool:
        return _get_message_key(part) in self._message_counts

    def insert_message(self, position: int, part: MessagePart) -> None:
        """Insert `part` at `position`, before existing steps."""
        latest = self._last_message_key, self._turn
        self._add_message(part, _get_message_key(part))
        self.steps.insert(position, self.steps.pop())
        self._last_message_key, self._turn = latest

    def move_under(self, tool: Step, start: int) -> None:
        """Move the steps from index `start` on to directly after `tool`, which parallel calls may follow."""
        steps = self.steps
        for position in range(start - 1, max(-1, start - _MAX_MOVE_DISTANCE), -1):
            if steps[position] is tool:
                while position + 1 < start and steps[position + 1].depth > tool.depth:
                    position += 1
                steps[position + 1 :] = steps[start:] + steps[position + 1 : start]
                return

    def add_execution(self, request: MessagePart, result: MessagePart, call: ToolCall | None = None) -> ToolCall:
        """Record a tool span on the matching requested call, or else as a new step."""
        if call is None:
            same_id = self._calls.get(request.call_id, ()) if request.call_id else ()
            same_signature = self._calls.get((request.name, request.text), ())
            call = (
                _find_first_unflagged("executed", same_id)
                or (same_id[-1] if same_id and same_id[-1].step.input == request.text else None)
                or _find_first_unflagged("executed", same_signature)
                or self._find_pending_call("executed", request)
                or self._create_call(request)
            )
        step = call.step
        if not call.executed:
            step.span_id, step.source = self.span_id, self.source
            step.started_at, step.duration = self.started_at, self.duration
        call.executed = True
        step.input = step.input or request.text
        self._apply_result(step, result)
        return call

    def _append_step(self, kind: Any, part: MessagePart) -> Step:
        is_reply = kind != "user" and kind != "system"
        step = Step(
            kind,
            part.text,
            part.name,
            "",
            part.error,
            self.depth,
            part.model or self.model if is_reply else None,
            self.agent,
            part.started_at or self.started_at,
            self.duration if is_reply else None,
            part.passages,
            part.media,
            self.span_id,
            self.source,
        )
        self.steps.append(step)
        return step

    def _add_message(self, part: MessagePart, key: Hashable) -> None:
        self._append_step(part.kind, part)
        self._message_counts[key] = self._message_counts.get(key, 0) + 1
        if part.kind == "user" or part.kind == "assistant":
            self._last_message_key = key
            self._turn += part.kind == "user" and not self.depth

    def _create_call(self, part: MessagePart) -> ToolCall:
        step = self._append_step("tool", part)
        step.input, step.text = part.text, ""
        call = ToolCall(step, part.call_id, self._turn)
        self._index_call(call, part)
        for key in (("requested", part.name), ("executed", part.name), ("answered", part.name), ("answered", None)):
            self._queues[key].append(call)
        return call

    def _index_call(self, call: ToolCall, part: MessagePart) -> None:
        for key in (part.call_id, (part.name, part.text)):
            if key and not ((calls := self._calls.setdefault(key, [])) and calls[-1] is call):
                calls.append(call)

    def _add_request(self, part: MessagePart) -> ToolCall:
        # With coarse clocks, a tool's span can sort before that of the model that asked for it.
        call = _find_first_unflagged("requested", self._calls.get(part.call_id, ()))
        if call is None and self.started_at:
            early = _find_first_unflagged("requested", self._calls.get((part.name, part.text), ()))
            call = early if early and (early.step.started_at or 0) >= self.started_at else None
        if call is None:
            call = self._create_call(part)
        elif self.steps[-1] is not call.step:
            self.steps[:] = [*(step for step in self.steps if step is not call.step), call.step]
        call.requested = True
        return call

    def _match_history_call(self, part: MessagePart, seen: dict[Hashable, int]) -> ToolCall:
        signature = (part.name, part.text)
        seen[signature] = occurrence_count = seen.get(signature, 0) + 1
        if part.call_id:
            seen[part.call_id] = id_count = seen.get(part.call_id, 0) + 1
            if id_count <= len(same_id := self._calls.get(part.call_id, ())):
                same_id[id_count - 1].requested = True
                return same_id[id_count - 1]
        same_signature = self._calls.get(signature, ())
        call = same_signature[occurrence_count - 1] if occurrence_count <= len(same_signature) else None
        if call is None or (call.requested and call.id and part.call_id and call.answered):
            call = self._find_pending_call("requested", part) or self._create_call(part)
        if not call.requested:
            call.step.input = part.text or call.step.input
        if call.id != part.call_id or not call.requested:
            self._index_call(call, MessagePart("call", part.text, part.name, part.call_id))
        call.requested = True
        return call

    def _match_history_result(self, part: MessagePart, open_calls: list[ToolCall], seen: dict[Hashable, int]) -> None:
        same_id = self._calls.get(part.call_id, ())
        call = (
            next((call for call in open_calls if any(call is candidate for candidate in same_id)), None)
            if same_id
            else None
        )
        # Some tracers number calls and results separately, so an id may name a call that has had its result.
        if call is None:
            call = next((call for call in open_calls if part.name in (None, call.step.name)), None)
        if call is not None:
            open_calls[:] = (candidate for candidate in open_calls if candidate is not call)
        elif same_id:
            call = same_id[-1]
        else:
            key = ("result", part.text)
            seen[key] = occurrence_count = seen.get(key, 0) + 1
            if occurrence_count <= self._message_counts.get(key, 0):
                return
            call = self._find_pending_call("answered", part)
        if call is None or not call.answered:
            self._add_result(call, part)

    def _find_pending_call(self, flag_name: str, part: MessagePart) -> ToolCall | None:
        """Return the earliest call of this turn whose `flag_name` is unset, matching `part.name` if it is set."""
        queue = self._queues.get((flag_name, part.name))
        while queue and (getattr(queue[0], flag_name) or queue[0].turn < self._turn - (flag_name != "executed")):
            queue.popleft()
        # A result may follow the user's interruption, but a call that was never answered must not take a later one's.
        while queue and queue[0].turn < queue[-1].turn:
            queue.popleft()
        return queue[0] if queue and not getattr(queue[0], flag_name) else None

    def _add_result(self, call: ToolCall | None, part: MessagePart) -> None:
        if call is None:
            call = self._create_call(MessagePart("call", "", part.name, part.call_id, started_at=part.started_at))
        call.answered = True
        self._apply_result(call.step, part)
        key = ("result", part.text)
        self._message_counts[key] = self._message_counts.get(key, 0) + 1

    def _apply_result(self, step: Step, result: MessagePart) -> None:
        step.text = step.text or result.text
        step.name = step.name or result.name
        step.error = step.error or result.error or detect_tool_error(result.text)
        step.media = step.media or result.media


def _get_message_key(part: MessagePart) -> Hashable:
    if part.text or not (part.media or part.passages):
        return part.kind, part.text.strip() or part.error
    return part.kind, len(part.media), tuple(passage.text for passage in part.passages)


def _find_first_unflagged(flag_name: str, calls: list[ToolCall] | tuple[()]) -> ToolCall | None:
    """Return the earliest of the trailing `calls` whose `flag_name` is unset."""
    earliest = None
    for call in reversed(calls[-_MAX_PARALLEL_CALLS:]):
        if getattr(call, flag_name):
            break
        earliest = call
    return earliest

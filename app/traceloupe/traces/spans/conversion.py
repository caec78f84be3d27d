"""Convert a tree of spans to the steps of one conversation.

Model calls, tools and retrievers produce the steps. Container spans (agents, chains, the trace itself) repeat their
content, and add only a question or an answer that no other span has.
"""

from collections.abc import Hashable, Iterator
from functools import cached_property

from traceloupe.traces.conversation import Step
from traceloupe.traces.dialects.message_part import MessagePart
from traceloupe.traces.envelopes.operations import GENERIC_ERROR
from traceloupe.traces.literals import ANY_OBJECT
from traceloupe.traces.spans.content import (
    SpanNode,
    get_span_tool_name,
    has_child_output,
    read_exchanges,
    read_prompt,
    read_reply,
    read_retrieval,
    read_tool_call,
)
from traceloupe.traces.timeline import Timeline, ToolCall
from traceloupe.traces.values import coerce_identifier, get_first_present

_MIN_TEMPLATE_CHARACTERS = 200
"""A prompt that is this much longer than the question inside it is a filled template, and both are shown."""
_MAX_DEPTH = 8
_GRADER_KINDS = ("evaluator", "score")


class Scope:
    """The state that a span inherits from its ancestors."""

    __slots__ = ("agent", "call", "depth", "has_called_model", "has_outer_exchange")

    def __init__(
        self, depth: int, agent: str | None, call: ToolCall | None, has_outer_exchange: bool, has_called_model: bool
    ) -> None:
        self.depth = depth
        self.agent = agent
        self.call = call
        """The tool that is running."""
        self.has_outer_exchange = has_outer_exchange
        """An ancestor has the question and the answer, so this span's input and output are internal."""
        self.has_called_model = has_called_model
        """The agent has called a model, so an agent below it is a sub-agent."""


Visit = Iterator[tuple[list[SpanNode], Scope]]


class SpanTreeConverter:
    def __init__(self, roots: list[SpanNode]) -> None:
        self._roots = roots
        self.timeline = Timeline()
        self.model_call_count = 0
        self._errors: list[str] = []
        self._recorded: dict[Hashable, SpanNode] = {}
        self._calls: dict[Hashable, ToolCall] = {}
        self._last_reply: tuple[SpanNode, list[MessagePart], list[MessagePart]] | None = None

    @cached_property
    def _has_model_text(self) -> bool:
        return _has_model_call(self._roots, "agent", "tool", "retriever")

    def build_steps(self) -> list[Step]:
        # Each visit is a generator that yields its children, so a trace of any depth needs no recursion.
        stack = [self._visit_all(self._roots, Scope(0, None, None, False, False))]
        while stack:
            if (children := next(stack[-1], None)) is None:
                stack.pop()
            else:
                stack.append(self._visit_all(*children))
        steps = self.timeline.steps
        if steps and steps[0].kind == "retrieval":
            _move_question_first(steps, 0, steps[0].input)
        return steps

    def _visit_all(self, nodes: list[SpanNode], scope: Scope) -> Visit:
        timeline = self.timeline
        for node in nodes:
            # Some tracers give a tool's span no kind, only the name that the model asked for.
            if node.kind == "tool" or (
                node.kind == "chain" and timeline.has_calls and timeline.is_awaiting_execution(get_span_tool_name(node))
            ):
                call = self._add_tool_call(node, scope)
                if node.children:
                    depth = scope.depth + (call is not scope.call and scope.depth < _MAX_DEPTH)
                    start = len(self.timeline.steps)
                    yield node.children, Scope(depth, None, call, True, False)
                    self.timeline.move_under(call.step, start)
            elif node.kind == "retriever":
                start = len(self.timeline.steps)
                if node.children:
                    yield node.children, Scope(scope.depth, scope.agent, scope.call, True, scope.has_called_model)
                self._add_retrieval(node, scope, start)
            elif node.kind == "model" and not (node.children and _has_model_call(node.children)):
                start = len(timeline.steps)
                self._add_model_call(node, scope)
                if node.children:
                    end = len(timeline.steps)
                    yield node.children, Scope(scope.depth, scope.agent, scope.call, True, scope.has_called_model)
                    _move_answer_after_tools(timeline.steps, start, end)
            elif node.kind == "aside" and node.declared_kind in _GRADER_KINDS and self.timeline.steps:
                continue  # a grader's model call is not part of the conversation
            else:
                yield from self._visit_container(node, scope)
            if node.operation.error:
                self._add_error(node, scope, node.operation.error)

    def _set_current_span(self, node: SpanNode, scope: Scope) -> Timeline:
        timeline, operation, layout = self.timeline, node.operation, node.plan
        timeline.source, timeline.span_id, timeline.depth = operation.source, operation.id, scope.depth
        timeline.started_at, timeline.duration = operation.start, node.duration
        timeline.agent = (
            coerce_identifier(get_first_present(operation.attributes, layout.agent)) if layout.agent else None
        ) or scope.agent
        timeline.model = (
            coerce_identifier(get_first_present(operation.attributes, layout.model)) if layout.model else None
        )
        if node.kind == "model" and not timeline.model:
            timeline.model = coerce_identifier(operation.attributes.get("genkit:name"))
        return timeline

    def _add_model_call(self, node: SpanNode, scope: Scope) -> None:
        timeline = self._set_current_span(node, scope)
        for prompt, reply in read_exchanges(node):
            if not (prompt or reply):
                # A provider's own span for a call that an instrumentation recorded with its text.
                previous_node = self._last_reply[0] if self._last_reply else node
                node.is_duplicate = (
                    previous_node.plan.has_token_counts
                    and previous_node.plan is not node.plan
                    and _is_concurrent(node, previous_node)
                )
                continue
            if reply and prompt and prompt[-1].text == reply[-1].text and prompt[-1].kind == reply[-1].kind != "user":
                prompt = prompt[: -len(reply)]  # some tracers list the reply among the messages too
            if len(reply) > 1 and any(part.kind == "user" for part in reply):
                prompt = [part for part in prompt if not part.is_fallback]
            self.model_call_count += 1
            scope.has_called_model = True
            if reply and self._is_duplicate_span(node, (reply[-1].kind, reply[-1].text.strip())):
                timeline.add_history(prompt)
                continue
            last = self._last_reply
            if last and prompt and prompt == last[1] and last[2] and last[2][-1].kind == "assistant":
                if not _is_concurrent(node, last[0]) and prompt[-1].kind == "user":
                    timeline.add_new(prompt[-1:])  # the very same question was asked again
            else:
                timeline.add_history(prompt)
            timeline.add_reply(reply)
            self._last_reply = node, prompt, reply

    def _add_tool_call(self, node: SpanNode, scope: Scope) -> ToolCall:
        request, result = read_tool_call(node)
        outer = scope.call
        # Two instrumentations of one call nest, and the inner one may add a prefix or suffix to the name.
        is_same = outer is not None and not scope.has_called_model and _is_same_tool(outer, request)
        signature = request.name, request.text
        existing_call = (
            outer if is_same else self._calls[signature] if self._is_duplicate_span(node, signature) else None
        )
        if result.error:
            self._errors.append(result.error)
        call = self._calls[signature] = self._set_current_span(node, scope).add_execution(
            request, result, existing_call
        )
        return call

    def _is_duplicate_span(self, node: SpanNode, content: Hashable) -> bool:
        """Whether another instrumentation recorded the same thing at the same time."""
        other = self._recorded.get(content)
        # Identical calls that really ran in parallel come from one instrumentation, so they share a layout and name.
        is_same_instrumentation = other is None or (
            node.plan is other.plan and node.operation.name == other.operation.name
        )
        if other is None or is_same_instrumentation or not _is_concurrent(node, other):
            self._recorded[content] = node
            return False
        node.is_duplicate = True
        return True

    def _add_retrieval(self, node: SpanNode, scope: Scope, start: int) -> None:
        query, retrieval = read_retrieval(node)
        steps = self.timeline.steps
        inner = [step for step in steps[start:] if step.kind == "retrieval"]
        if inner and (not retrieval.passages or retrieval.passages == inner[-1].passages):
            return
        if len(inner) == 1 and has_child_output(node):
            steps[start:] = (step for step in steps[start:] if step is not inner[0])
        if retrieval.error:
            self._errors.append(retrieval.error)
        self._set_current_span(node, scope).add_new([retrieval])
        steps[-1].input = query

    def _visit_container(self, node: SpanNode, scope: Scope) -> Visit:
        """Visit an agent, a chain, or a model call that another instrumentation recorded again inside it."""
        inner = scope
        if node.kind == "agent":
            name = (
                coerce_identifier(get_first_present(node.operation.attributes, node.plan.agent + node.plan.tool))
                or node.operation.name
            )
            name = name.removeprefix("invoke_agent ").removeprefix("agent run: ").strip("'")
            is_subagent = scope.has_called_model and scope.agent not in (None, name) and scope.depth < _MAX_DEPTH
            inner = Scope(scope.depth + is_subagent, name or scope.agent, None, scope.has_outer_exchange, False)
        includes_messages = node.kind == "model" or node.kind == "agent" or not scope.has_outer_exchange
        prompt: list[MessagePart] = []
        reply: list[MessagePart] = []
        if includes_messages and node.kind != "aside":
            exchanges = read_exchanges(node)
            prompt, reply = exchanges[0][0], exchanges[-1][1]
            if len(reply) == 1 and ANY_OBJECT.match(reply[0].text) and self._has_model_text:
                reply = []  # the repr of a workflow event
        if node.children and any(part.kind == "call" for part in reply) and not _has_model_call(node.children, "agent"):
            # No descendant recorded the model's turns, so this reply sets the order, and tool spans are matched to it.
            self._set_current_span(node, inner)
            self._add_container_messages(prompt, reply, len(self.timeline.steps))
            prompt, reply, inner = [], [], Scope(inner.depth, inner.agent, None, True, True)
        start, models_before = len(self.timeline.steps), self.model_call_count
        if node.children:
            has_exchange = any(not part.is_fallback for part in prompt) and any(not part.is_fallback for part in reply)
            child_scope = Scope(
                inner.depth, inner.agent, inner.call, inner.has_outer_exchange or has_exchange, inner.has_called_model
            )
            yield node.children, child_scope
            scope.has_called_model = scope.has_called_model or (child_scope.has_called_model and node.kind != "agent")
        if node.kind == "model" and any(step.kind == "user" for step in self.timeline.steps[start:]):
            prompt = [part for part in prompt if part.kind != "user"]  # the inner call has the filled template
        if prompt or reply:
            is_first = self.model_call_count == models_before and not (scope.has_outer_exchange or node.turns or start)
            if is_first and (reply or not self._has_model_text):
                prompt, reply = (
                    read_prompt(node, include_other_fields=True),
                    read_reply(node, include_other_fields=True),
                )
            self._set_current_span(node, inner)
            self._add_container_messages(prompt, reply, start)

    def _add_container_messages(self, prompt: list[MessagePart], reply: list[MessagePart], start: int) -> None:
        timeline = self.timeline
        steps = timeline.steps
        if (
            start < len(steps)
            and steps[start].kind in ("system", "user")
            and all(map(timeline.has_message, prompt + reply))
        ):
            return
        if not steps and any(part.kind == "user" for part in reply) and all(part.is_fallback for part in prompt):
            timeline.add_history(reply)  # the result holds the whole conversation
            return
        if start == len(steps):
            if reply and all(map(timeline.has_message, reply)) and _is_quoted(prompt, steps):
                return
            is_only_content = not steps and not self._has_model_text
            if prompt and prompt[0].kind == "system" and steps and not any(step.kind == "system" for step in steps[:9]):
                timeline.insert_message(0, prompt[0])
            timeline.add_history([part for part in prompt if is_only_content or not part.is_fallback])
            self._add_answer([part for part in reply if is_only_content or not part.is_fallback], prompt, 0)
            return
        if prompt and steps[start].kind in ("retrieval", "tool"):
            _move_question_first(steps, start, prompt[-1].text)
        position = next((index for index in range(start, len(steps)) if steps[index].kind != "system"), len(steps))
        for part in prompt:
            if part.kind in ("call", "result", "reasoning") or timeline.has_message(part):
                continue
            if part.kind == "system":
                if steps[start].kind != "system":
                    timeline.insert_message(start, part)
                    position += 1
            elif _is_missing_question(part, prompt[-1], steps, position):
                timeline.insert_message(position, part)
                position += 1
        self._add_answer(reply, prompt, start)

    def _add_answer(self, reply: list[MessagePart], prompt: list[MessagePart], start: int) -> None:
        timeline = self.timeline
        if len(reply) != 1 or reply[0].kind != "assistant":
            if any(part.kind == "user" for part in reply):
                # A graph's final state: all messages, possibly including some that no model wrote.
                reply = [part for part in reply if part.kind != "user" or timeline.has_message(part)]
            timeline.add_history(reply)
            return
        answer = reply[0]
        if timeline.has_message(answer) and (start or timeline.steps[-1].kind != "user"):
            return
        reply_texts = [
            step.text for step in timeline.steps[max(start, len(timeline.steps) - 50) :] if step.kind == "assistant"
        ]
        if not (reply_texts and (answer.is_fallback or _is_repeated_reply(answer.text, reply_texts))):
            timeline.add_new(reply)

    def _add_error(self, node: SpanNode, scope: Scope, error: str) -> None:
        """Add `error` once, although it propagates to every ancestor of the span that failed."""
        is_internal_span = (
            node.kind == "chain" and node.operation.parent_id and not (node.plan.prompts or node.plan.dialect)
        )
        if is_internal_span or (self._errors and error == GENERIC_ERROR):
            return
        if not any(reported in error or error in reported for reported in self._errors[-20:]):
            self._errors.append(error)
            self._set_current_span(node, scope).add_new([MessagePart("record", name=node.operation.name, error=error)])


def _is_quoted(prompt: list[MessagePart], steps: list[Step]) -> bool:
    """Whether the latest user turn is a template around this question."""
    user_text = next((step.text for step in reversed(steps) if step.kind == "user"), "")
    return len(prompt) == 1 and prompt[0].text != user_text and prompt[0].text in user_text


def _move_question_first(steps: list[Step], start: int, question: str) -> None:
    """Move `question` before the steps that ran ahead of the first model call, whose prompt is its only record."""
    prompt = next((index for index in range(start, len(steps)) if steps[index].kind in ("system", "user")), len(steps))
    for index in range(prompt, len(steps)):
        if steps[index].kind not in ("system", "user") and steps[index].span_id != steps[prompt].span_id:
            return
        if steps[index].kind == "user" and steps[index].text.strip() == question.strip():
            steps[start : index + 1] = steps[prompt : index + 1] + steps[start:prompt]
            return


def _move_answer_after_tools(steps: list[Step], start: int, end: int) -> None:
    """Move the answer that ends `steps[start:end]` after the tools that ran inside its span, which start at `end`."""
    if start < end < len(steps) and steps[end - 1].kind == "assistant" and steps[end].kind == "tool":
        steps.append(steps.pop(end - 1))


def _has_model_call(nodes: list[SpanNode], *traversed_kinds: str) -> bool:
    """Return whether `nodes` or their descendants include a model call with content.

    Descends through chains and `traversed_kinds`.
    """
    queue = nodes.copy()
    for child in queue:
        if child.kind == "model" and (child.turns or (child.plan.prompts and child.plan.replies)):
            return True
        if child.kind in ("chain", "model", *traversed_kinds):
            queue += child.children
    return False


def _is_concurrent(node: SpanNode, other: SpanNode) -> bool:
    first_span, second = node.operation, other.operation
    if not (first_span.start and first_span.end and second.start and second.end):
        return False
    return first_span.start < second.end and second.start < first_span.end


def _is_same_tool(outer: ToolCall, request: MessagePart) -> bool:
    if outer.id and request.call_id:
        return outer.id == request.call_id
    outer_name, inner_name = outer.step.name or "", request.name or ""
    return outer_name == inner_name or (
        (outer_name in inner_name or inner_name in outer_name) and request.text in ("", outer.step.input)
    )


def _is_missing_question(part: MessagePart, last: MessagePart, steps: list[Step], position: int) -> bool:
    user_index = next((index for index in range(position, len(steps)) if steps[index].kind == "user"), None)
    if part.is_fallback:
        return not any(step.kind == "user" for step in steps)
    if user_index is None or part.kind != "user":
        return user_index is None or (part.kind == "assistant" and part is not last)
    question, prompt = part.text.strip().removesuffix("..."), steps[user_index].text
    is_repeated = (question in prompt and len(prompt) < len(question) + _MIN_TEMPLATE_CHARACTERS) or prompt in question
    return user_index > position or not is_repeated


def _is_repeated_reply(answer: str, reply_texts: list[str]) -> bool:
    """Return whether `answer` is the model's last reply (unwrapped, wrapped or truncated), or all replies joined."""
    answer, last = answer.strip().removesuffix("..."), reply_texts[-1].strip()
    is_wrapped = (
        bool(last)
        and last in answer
        and (len(answer) < len(last) + 20 or answer.startswith(reply_texts[0].strip() + last))
    )
    return answer in last or is_wrapped or "".join(answer.split()) == "".join("".join(reply_texts).split())

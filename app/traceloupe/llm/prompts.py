"""Redacts a call into a prompt, and parses and restores its answer."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from traceloupe.llm.calls import Call, Fixed, Message, Text
from traceloupe.llm.failures import CallError
from traceloupe.llm.providers.base import Prompt
from traceloupe.llm.response_parsing import parse_answer, parse_by_schema, replace_lone_surrogates
from traceloupe.llm.schemas import append_schema_instructions, build_model_schemas, build_strict_schema
from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules
from traceloupe.privacy.traversal import map_value

# Redacting these would break a tool's schema, and they hold no one's data.
_SCHEMA_SYNTAX = ("$schema", "$ref", "type", "format", "required")
_NO_REDACTION = RedactionRules(enabled=False)


@dataclass(frozen=True)
class PreparedCall[T]:
    """A call with its redacted prompt and the redactor that restores its answer."""

    call: Call[T]
    prompt: Prompt
    redactor: Redactor

    @property
    def text(self) -> str:
        """The whole prompt as one text, to paste into a chat."""
        prompt = self.prompt
        is_single_message = len(prompt.messages) == 1
        turns = [
            str(m.text) if is_single_message else f"{m.role.capitalize()}: {_format_message(m)}"
            for m in prompt.messages
        ]
        tools = ["Tools: " + json.dumps([vars(tool) for tool in prompt.tools])] if prompt.tools else []
        text = "\n\n".join(filter(None, [prompt.system, *tools, *turns]))
        return append_schema_instructions(text, prompt.strict_schema or prompt.schema)

    def restore_value(self, value: Any) -> Any:
        restored = self.redactor.restore_value(value) if self.call.restore else value
        return map_value(restored, lambda text, _: replace_lone_surrogates(text))

    def restore_tool_name(self, name: str) -> str:
        originals = {sent.name: tool.name for sent, tool in zip(self.prompt.tools, self.call.tools, strict=True)}
        return originals.get(name, name) if self.call.restore else name

    def parse_reply(self, answer: str) -> T:
        """Return the validated value in `answer`, which came from the provider or was pasted. Raises CallError."""
        # Placeholders are put back after parsing, since an original may hold a quotation mark.
        value: T
        if self.call.reply:
            value = parse_answer(answer, self.call.reply, self.restore_value)
        elif self.prompt.schema:
            value = self.restore_value(parse_by_schema(answer, self.prompt.schema, self.prompt.strict_schema))
        else:
            value = self.restore_value(answer)
        try:
            if self.call.check:
                self.call.check(value)
        except ValueError as error:
            raise CallError("unreadable", f"The answer cannot be used: {error}") from error
        return value


def prepare_call[T](call: Call[T], model: str, max_output_tokens: int, rules: RedactionRules) -> PreparedCall[T]:
    messages = [*call.messages, *([Message("user", call.user)] if call.user else [])]
    redactor = (
        (call.redactor or _build_redactor(call.system, messages, rules)) if call.redact else Redactor(_NO_REDACTION)
    )

    def redact_and_join(text: Text) -> str:
        return "".join(
            part if isinstance(part, Fixed) else redactor.redact_text(part) for part in _iter_text_parts(text)
        )

    def redact_message(message: Message) -> Message:
        tool_calls = [
            replace(c, name=_redact_tool_name(c.name, redactor), arguments=redactor.redact_value(c.arguments))
            for c in message.tool_calls
        ]
        return replace(message, text=redact_and_join(message.text), tool_calls=tool_calls)

    if call.reply:
        schema, strict = build_model_schemas(call.reply)  # type: ignore[arg-type]
    else:
        schema, strict = call.schema or {}, build_strict_schema(call.schema) if call.schema else None
    prompt = Prompt(
        model=call.model or model,
        system=redact_and_join(call.system),
        messages=[redact_message(message) for message in messages],
        max_output_tokens=call.config.max_output_tokens or max_output_tokens,
        config=call.config,
        tools=[
            replace(
                t,
                name=_redact_tool_name(t.name, redactor),
                description=redact_and_join(t.description),
                parameters=_redact_schema(t.parameters, redactor),
            )
            for t in call.tools
        ],
        schema=schema or None,
        strict_schema=strict,
    )
    return PreparedCall(call, prompt, redactor)


def _redact_tool_name(name: str, redactor: Redactor) -> str:
    """Providers allow only letters, digits, "_" and "-" in a name, so a placeholder loses its brackets."""
    redacted = redactor.redact_text(name)
    return name if redacted == name else re.sub(r"[^A-Za-z0-9_-]", "_", redacted)


def _iter_text_parts(text: Text) -> Iterator[str]:
    return iter([text] if isinstance(text, str) else text)


def _format_message(message: Message) -> str:
    calls = (f"{c.name}({json.dumps(c.arguments, ensure_ascii=False)})" for c in message.tool_calls)
    return "\n".join(filter(None, [str(message.text), *calls]))


def _build_redactor(system: Text, messages: Sequence[Message], rules: RedactionRules) -> Redactor:
    """Return a redactor that has scanned all parts, so a name detected in one is redacted in earlier ones too."""
    parts = [part for text in (system, *(message.text for message in messages)) for part in _iter_text_parts(text)]
    arguments = [call.arguments for message in messages for call in message.tool_calls]
    return Redactor.from_values(rules, [part for part in parts if not isinstance(part, Fixed)], arguments)


def _redact_schema(node: Any, redactor: Redactor) -> Any:
    if isinstance(node, dict):
        return {
            key: child if key in _SCHEMA_SYNTAX and not isinstance(child, dict) else _redact_schema(child, redactor)
            for key, child in node.items()
        }
    if isinstance(node, list):
        return [_redact_schema(child, redactor) for child in node]
    return redactor.redact_text(node) if isinstance(node, str) else node

"""A target that fills a prompt template and calls a model."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from traceloupe.datasets.examples import compute_content_id, to_text
from traceloupe.errors import InputError
from traceloupe.experiments.conversations import serialize_exchange, serialize_stored_output
from traceloupe.experiments.generate_request import is_request, read_request, serialize_messages
from traceloupe.experiments.json_values import parse_json_value, to_json_value
from traceloupe.experiments.runs import Row, RowError, Run
from traceloupe.experiments.settings import INPUT_SLOT, Prompt, RunSettings
from traceloupe.experiments.targets import Answer
from traceloupe.experiments.targets.secrets import SecretMasker
from traceloupe.experiments.templates import TextTemplate, build_scope, uses_context
from traceloupe.llm.calls import Call, Config, Fixed, Message
from traceloupe.llm.client import LLMClient
from traceloupe.privacy.redactor import Redactor


class PromptTarget:
    def __init__(self, prompt: Prompt, client: LLMClient, redact_all: bool = False) -> None:
        """With `redact_all`, the templates and the rows that are not `is_private` are redacted too."""
        self._prompt, self._client, self._redact_all = prompt, client, redact_all
        slots = [*TextTemplate(prompt.template).slots, *TextTemplate(prompt.system).slots]
        if not slots:
            raise InputError(f"The prompt never uses the example. Put {INPUT_SLOT} where its input belongs.")
        self._uses_context = any(uses_context(slot) for slot, _ in slots)
        self.description = f"Prompt on {prompt.model or client.settings.chosen_model}"
        self.fingerprint = compute_content_id([self.description, prompt.model_dump()])
        self.secrets = SecretMasker()

    def has_context(self, rows: Sequence[Row]) -> bool:
        return self._uses_context and any(row.context for row in rows)

    def build_call(self, row: Row) -> Call[Any]:
        scope = _build_scope(row)
        templates = (self._prompt.system, self._prompt.template) if self._redact_all else ()
        redact = row.is_private or self._redact_all
        redactor = Redactor.from_values(self._client.rules, scope, row.clues, templates) if redact else None
        return _build_call(self._prompt, row, redactor, self._redact_all)

    async def answer(self, row: Row) -> Answer:
        reply = await self._client.ask(call := self.build_call(row))
        output = reply.value
        if reply.tool_calls:
            calls = [{"name": call.name, "input": call.arguments} for call in reply.tool_calls]
            output = {"text": reply.text, "toolCalls": calls} if reply.text else {"toolCalls": calls}
        elif isinstance(output, str) and not isinstance(row.reference, str | None):
            # A model can only write text, which would never equal a reference that is an object or a number.
            output = parse_json_value(output.strip().removeprefix("```json").strip("`"), output)
        context = row.context if self._uses_context else None
        steps = self.serialize_steps(row, Message("assistant", reply.text, reply.tool_calls))
        return Answer(to_json_value(output), context, request_redacted=self._has_placeholders(call), steps=steps)

    def serialize_steps(self, row: Row, reply: Message) -> tuple[dict[str, Any], ...]:
        """Return the request and `reply` for `Row.steps`, unredacted, since a judge redacts its own request."""
        return serialize_exchange(_serialize_request(self._prompt, row), serialize_messages("", [reply]))

    def _has_placeholders(self, call: Call[Any]) -> bool:
        """Whether redaction changed the request. A value in metadata that is not sent does not count."""
        if not (call.redactor and call.redactor.originals):
            return False
        text = self._client.prepare_call(call).text
        return any(placeholder in text for placeholder in call.redactor.originals)


def restore_sent_steps(run: Run, rows: list[Row]) -> list[Row]:
    """Version 0.1.0 stored a prompt run's rows without `steps`. They are rebuilt from the run's stored prompt."""
    incomplete = [index for index, row in enumerate(rows) if not (row.steps or row.waiting or row.error)]
    if not (incomplete and run.setup):
        return rows
    restored = list(rows)
    with suppress(ValidationError, InputError, RowError):  # A damaged setup leaves the rows as stored.
        setup = RunSettings.model_validate_json(run.setup)
        for index in incomplete if setup.kind == "prompt" else ():
            row = rows[index]
            restored[index] = row.replace(steps=serialize_stored_output(_serialize_request(setup.prompt, row), row))
    return restored


def _serialize_request(prompt: Prompt, row: Row) -> list[dict[str, Any]]:
    call = _build_call(prompt, row, None)
    return serialize_messages(str(call.system), [*call.messages, *([Message("user", call.user)] if call.user else [])])


def _build_scope(row: Row) -> dict[str, Any]:
    return build_scope(row.input, metadata=row.metadata, context="\n\n".join(map(to_text, row.context)))


def _build_call(prompt: Prompt, row: Row, redactor: Redactor | None, redact_all: bool = False) -> Call[Any]:
    scope = _build_scope(row)

    def format_value(value: Any) -> str:
        return to_text(redactor.redact_value(value) if redactor else value)

    def fill_template(template: TextTemplate) -> Fixed:
        # The template is what is being tested, so by default only the slot values are redacted.
        text = template.fill(scope, format_value)
        return Fixed(format_value(text) if redact_all else text)

    system = fill_template(TextTemplate(prompt.system))
    call: Call[Any] = Call(
        system=system, model=prompt.model, redactor=redactor, redact=redactor is not None, restore=True, cache=False
    )
    if not is_request(row.input):
        return replace(call, user=fill_template(TextTemplate(prompt.template)), config=Config(prompt.temperature))
    request = read_request(row.input)
    if prompt.template.strip() != INPUT_SLOT:
        request = replace(
            request, system="", messages=[Message("user", fill_template(TextTemplate(prompt.template)))], schema=None
        )
    temperature = request.config.temperature if prompt.temperature is None else prompt.temperature
    return replace(
        call,
        system=system or request.system,
        messages=request.messages,
        tools=request.tools,
        schema=request.schema,
        config=replace(request.config, temperature=temperature),
    )

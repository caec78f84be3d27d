"""`traceloupe read`: print the conversations in trace files."""

import sys
import textwrap
from collections.abc import Iterable
from typing import Any

import click
import msgspec

from traceloupe.cli.inputs import TraceInputs, add_trace_inputs
from traceloupe.cli.output import strip_control_characters
from traceloupe.cli.redaction import RedactionOptions, add_redaction_options
from traceloupe.traces.conversation import Conversation, Step
from traceloupe.traces.reader import pause_garbage_collection
lazy from traceloupe.privacy.redactor import Redactor
lazy from traceloupe.privacy.unmapped_fields import redact_with_unmapped_fields

_OPTIONAL_FIELDS = (
    "file",
    "model",
    "agent",
    "thread_id",
    "started_at",
    "duration",
    "input_tokens",
    "output_tokens",
    "note",
)
_COLOURS = {"user": "cyan", "assistant": "green", "tool": "yellow", "retrieval": "yellow"}


@click.command()
@add_trace_inputs
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each conversation.")
@add_redaction_options(default=False)
def command(inputs: TraceInputs, as_json: bool, redaction: RedactionOptions) -> None:
    """Print the conversations in trace files or folders. Use - for standard input."""
    with pause_garbage_collection():
        conversations: Iterable[Conversation] = inputs.read()
    if redaction.enabled:
        rules = redaction.build_rules()
        conversations = (
            redact_with_unmapped_fields(Redactor(rules, conversation), conversation, sources=False)
            for conversation in conversations
        )
    if as_json:
        sys.stdout.buffer.writelines(
            msgspec.json.encode(_serialize_conversation(conversation)) + b"\n" for conversation in conversations
        )
        sys.stdout.buffer.flush()
    else:
        for conversation in conversations:
            click.echo(_format_conversation(conversation))


def _serialize_conversation(conversation: Conversation) -> dict[str, Any]:
    line = {
        "id": conversation.id,
        "format": conversation.format,
        "steps": list(map(_serialize_step, conversation.displayed_steps)),
    }
    details = {name: value for name in _OPTIONAL_FIELDS if (value := getattr(conversation, name)) is not None}
    return {**line, **details, "metadata": conversation.metadata}


def _serialize_step(step: Step) -> dict[str, Any]:
    line: dict[str, Any] = {"kind": step.kind, "text": step.full_text, "name": step.name}
    if step.error:
        line["error"] = step.error
    if step.depth:
        line["depth"] = step.depth
    if step.media:
        line["media"] = [media.mime_type or media.url[:200] for media in step.media]
    return line


def _format_conversation(conversation: Conversation) -> str:
    subtitle = " · ".join(filter(None, (conversation.format, conversation.agent, conversation.model)))
    heading = click.style(strip_control_characters(conversation.id), bold=True)
    lines = [f"{heading}  {click.style(strip_control_characters(subtitle), dim=True)}"]
    lines += [f"  {conversation.note}"] if conversation.note else []
    for step in conversation.displayed_steps:
        indent = "  " * (1 + 2 * step.depth)
        title = " ".join(filter(None, (step.kind, step.name, "(failed)" if step.error else None)))
        lines.append(
            indent + click.style(strip_control_characters(title), fg="red" if step.error else _COLOURS.get(step.kind))
        )
        body = "\n".join(filter(None, (step.full_text, *(f"[{media.mime_type or 'file'}]" for media in step.media))))
        lines += [textwrap.indent(strip_control_characters(body), indent + "  ")] if body else []
    return "\n".join(lines) + "\n"

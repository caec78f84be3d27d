"""A conversation and its label as Markdown, for a ticket or a chat."""

import re

from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules
from traceloupe.privacy.unmapped_fields import redact_with_unmapped_fields
from traceloupe.review.labels import Label
from traceloupe.review.notes import list_notes, map_notes
from traceloupe.traces.conversation import Conversation, Step

# Whatever renders the copy must not run HTML, fetch an image or follow a script link from a trace.
_ACTIVE_CONTENT = re.compile(r"<[A-Za-z!/?]|!\[|\]\((?!https?://)|\]:|^\s*(?:```|~~~)", re.MULTILINE)


def format_markdown(conversation: Conversation, label: Label | None, rules: RedactionRules) -> str:
    redactor = Redactor(rules, conversation, list_notes(label) if label else ())
    redacted = redact_with_unmapped_fields(redactor, conversation, sources=False)
    label = map_notes(label or Label(), redactor.redact_text)
    blocks = [f"# Conversation {_format_inline_code(redacted.id)}"]
    fields = {
        "Agent": redacted.agent,
        "Model": redacted.model,
        "Verdict": label.verdict,
        "Codes": ", ".join(label.codes),
    }
    blocks.append("\n".join(f"- {name}: {_format_inline_code(value)}" for name, value in fields.items() if value))
    blocks.append(label.comment and _format_text(label.comment))
    for index, step in enumerate(redacted.displayed_steps):
        name = f" {_format_inline_code(step.name)}" if step.name else ""
        remark = " (first failure)" if index == label.first_failure else ""
        blocks += [f"## {index + 1}. {step.kind.capitalize()}{name}{remark}", *_format_step_body(step)]
        notes = (" · ".join(filter(None, (pin.code, pin.note, pin.quote))) for pin in label.pins if pin.step == index)
        blocks += [f"> Note: {_format_inline_code(note)}" for note in notes]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _format_step_body(step: Step) -> list[str]:
    if step.kind in ("tool", "retrieval", "record"):
        parts = [
            ("Input", step.input),
            ("Output", step.text),
            *(("Document", passage.text) for passage in step.passages),
        ]
        blocks = [f"{title}:\n\n{_format_code_block(text)}" for title, text in parts if text]
    else:
        blocks = [_format_text(step.text)]
    return [*blocks, f"Error: {_format_inline_code(step.error)}" if step.error else ""]


def _format_text(text: str) -> str:
    return _format_code_block(text) if _ACTIVE_CONTENT.search(text) else text


def _format_code_block(text: str) -> str:
    fence = _build_fence(text, 3)
    return f"{fence}\n{text}\n{fence}"


def _format_inline_code(text: str) -> str:
    text = " ".join(text.split())
    fence = _build_fence(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _build_fence(text: str, min_length: int) -> str:
    return "`" * max([min_length, *(len(run) + 1 for run in re.findall("`+", text))])

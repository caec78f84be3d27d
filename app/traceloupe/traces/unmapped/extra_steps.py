"""Convert the unmapped fields that a mapping names into steps of an otherwise recognized conversation."""

from collections.abc import Mapping
from typing import Literal

from traceloupe.traces.conversation import Conversation, Passage, Step, UnmappedField
from traceloupe.traces.identity import compute_digest

ExtraStepKind = Literal["user", "assistant", "system", "reasoning", "retrieval", "record"]

_EXTRA_SOURCE = -1
"""The `Step.source` of an extra step, whose `name` is its field's path."""


def list_unmapped_and_extra_fields(conversation: Conversation) -> tuple[UnmappedField, ...]:
    """Return the fields that would be unmapped without extra steps. An envelope's text is not in the sources."""
    extra_steps = (step for step in conversation.steps if step.source == _EXTRA_SOURCE)
    return (*conversation.unmapped_fields, *(UnmappedField(step.name or "", step.full_text) for step in extra_steps))


def remove_extra_steps(conversation: Conversation) -> None:
    """Move the extra steps of `conversation` back to its `unmapped_fields`."""
    if len(fields := list_unmapped_and_extra_fields(conversation)) > len(conversation.unmapped_fields):
        conversation.unmapped_fields = fields
        conversation.steps = [step for step in conversation.steps if step.source != _EXTRA_SOURCE]
        conversation.digest = compute_digest(conversation.steps)


def add_extra_steps(conversation: Conversation, kinds_by_path: Mapping[str, ExtraStepKind]) -> None:
    """Move the unmapped fields in `kinds_by_path` to the steps. The conversation's id is unchanged."""
    if not kinds_by_path or not (
        fields := [field for field in conversation.unmapped_fields if field.path in kinds_by_path]
    ):
        return
    steps_by_kind: dict[str, list[Step]] = {"system": [], "user": [], "assistant": [], "other": []}
    for field in fields:
        step = Step(kind := kinds_by_path[field.path], field.text, field.path, source=_EXTRA_SOURCE)
        if kind == "retrieval":
            step.text, step.passages = "", (Passage(field.text),)
        steps_by_kind.get(kind, steps_by_kind["other"]).append(step)
    steps = conversation.steps
    start = next((index for index, step in enumerate(steps) if step.kind != "system"), len(steps))
    is_answered = bool(steps) and steps[-1].kind == "assistant" and not steps_by_kind["assistant"]
    end = len(steps) - is_answered
    conversation.steps = [
        *steps[:start],
        *steps_by_kind["system"],
        *steps_by_kind["user"],
        *steps[start:end],
        *steps_by_kind["other"],
        *steps[end:],
        *steps_by_kind["assistant"],
    ]
    conversation.unmapped_fields = tuple(
        field for field in conversation.unmapped_fields if field.path not in kinds_by_path
    )
    conversation.digest, conversation.note = compute_digest(conversation.steps), None

"""Shortens a long example to the steps around its failure."""

from collections.abc import Mapping, Sequence

from traceloupe.coding.taxonomy import Category
from traceloupe.judges.transcript import Section
from traceloupe.review.labels import Label

MAX_EXAMPLE_CHARACTERS = 6000
"""Examples are sent with every call, so a longer conversation becomes an excerpt of about this size."""
_MAX_FAILING_STEP_CHARACTERS = 2400
_MAX_STEP_CHARACTERS = 600
_MAX_SYSTEM_CHARACTERS = 300
_DELIMITER_CHARACTERS = 50


def find_failing_steps(label: Label, category: Category) -> dict[int, str]:
    """Return the quote, or "", by step index: pins with a code of `category`, else the first failure, else any pin."""
    if coded_pins := [pin for pin in label.pins if pin.code in category.codes]:
        return {pin.step: pin.quote for pin in coded_pins}
    quotes = {pin.step: pin.quote for pin in label.pins}
    return quotes if label.first_failure is None else {label.first_failure: quotes.get(label.first_failure, "")}


def select_excerpt(sections: Sequence[Section], failing_steps: Mapping[int, str]) -> list[Section]:
    """Return the failing steps, the first user message, and then the nearest steps, within the size limit.

    Without `failing_steps`, the excerpt is centred on the first failed tool call and the last step.
    """
    centres = [index for index in failing_steps if 0 <= index < len(sections)]
    is_marked = bool(centres)
    centres = centres or [*[section.index for section in sections if section.has_error][:1], len(sections) - 1]
    first_user_index = next((section.index for section in sections if section.kind == "user"), None)

    def compute_priority(section: Section) -> float:
        # A cause precedes its failure, so earlier steps count as nearer than later ones.
        distance = min(max(centre - section.index, 2 * (section.index - centre)) for centre in centres)
        return min(distance, 0.5) if section.index == first_user_index else distance

    selected: list[Section] = []
    remaining_characters = MAX_EXAMPLE_CHARACTERS
    for section in sorted(sections, key=compute_priority):
        limit = _MAX_SYSTEM_CHARACTERS if section.kind == "system" else _MAX_STEP_CHARACTERS
        if section.index in centres:
            limit = max(limit, _MAX_FAILING_STEP_CHARACTERS // (len(centres) if is_marked else 2))
        quote_offset = section.body.find(failing_steps.get(section.index, ""))
        start = max(0, min(quote_offset - limit // 3, len(section.body) - limit))
        shortened = section.slice_body(start, start + limit)
        remaining_characters -= len(shortened.heading) + len(shortened.body) + _DELIMITER_CHARACTERS
        if remaining_characters < 0 and selected:
            break
        selected.append(shortened)
    return sorted(selected, key=lambda section: section.index)

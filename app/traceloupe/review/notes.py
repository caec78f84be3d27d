"""Access to all free text of a label, for redaction and restoration."""

from collections.abc import Callable

from traceloupe.review.labels import Label


def list_notes(label: Label) -> list[str]:
    """Return every non-empty text of `label`, to pass to a `Redactor` as `notes`."""
    pinned = [text for pin in label.pins for text in (pin.note, pin.quote)]
    return [text for text in (label.comment, *label.codes, *label.suggested_codes, *pinned) if text]


def map_notes(label: Label, transform: Callable[[str], str]) -> Label:
    return label.replace(
        comment=transform(label.comment),
        codes=tuple(map(transform, label.codes)),
        suggested_codes=tuple(map(transform, label.suggested_codes)),
        pins=tuple(
            pin.replace(quote=transform(pin.quote), note=transform(pin.note), code=transform(pin.code))
            for pin in label.pins
        ),
    )

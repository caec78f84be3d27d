"""Formats counts, percentages, durations and times consistently for display."""

import re
from datetime import datetime


def format_count(count: int, noun: str, plural_noun: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural_noun or noun + 's'}"


def format_percent(fraction: float | None) -> str:
    """Format `fraction` as a percentage. Only exactly 0 and 1 are displayed as 0% and 100%."""
    if fraction is None:
        return "undefined"
    if 0 < fraction < 0.001 or 0.999 < fraction < 1:
        return "<0.1%" if fraction < 0.5 else ">99.9%"
    return f"{fraction:.1%}" if 0 < fraction < 0.01 or 0.99 < fraction < 1 else f"{fraction:.0%}"


def format_duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def format_datetime(time: datetime) -> str:
    local = time.astimezone()
    return f"{local.day} {local:%b %Y, %H:%M}"


def truncate(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[: max_length - 1].rstrip() + "…"


def build_slug(text: str) -> str:
    """Return `text` as a lowercase slug for use in a file name."""
    return re.sub(r"\W+", "-", text.lower()).strip("-")[:60] or "traceloupe"

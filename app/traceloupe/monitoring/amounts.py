"""Parses fractions and counts from user input."""

import re

from traceloupe.errors import InputError

_FRACTION_PATTERN = re.compile(r"(\d+[.,]?\d*|[.,]\d+)\s*(%?)")
_COUNT_PATTERN = re.compile(r"\d+|[1-9]\d{0,2}([, _]\d{3})+")


def parse_fraction(text: str, parameter_description: str) -> float:
    """Parse "5%", "0.05" or "0,05". A bare "5" is rejected: a limit of 500% would never be exceeded."""
    if match := _FRACTION_PATTERN.fullmatch(text.strip()):
        number = float(match[1].replace(",", "."))
        if number < 1 or (match[2] and number <= 100):
            return round(number / 100, 12) if match[2] else number
    raise InputError(
        f"“{text}” is not a share. Write {parameter_description} as a percentage, such as 5%, or below 1, such as 0.05."
    )


def parse_count_or_fraction(text: str, parameter_description: str) -> int | float:
    """Parse an integer `text` as a count, and any other as a fraction."""
    if _COUNT_PATTERN.fullmatch(text.strip()):
        return int(re.sub(r"\D", "", text))
    try:
        return parse_fraction(text, parameter_description)
    except InputError:
        raise InputError(
            f"“{text}” will not do for {parameter_description}. Write a count, such as 200, or a share, such as 5%."
        ) from None

"""Parse the date formats of logs and spreadsheets."""

import re
from datetime import UTC, datetime

TIME_KEYS = "timestamp createdat starttime startedat createtime created time date"
"""The fields that can hold a record's time, in order of preference."""
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE_PATTERN = re.compile(
    r"(?:[a-z]{3,9}day, |[a-z]{3}, )?(\w{1,9})([-/. ])(\w{1,9})[-/., ]{1,2}(\d{1,4})"
    r"(?:[ ,T]{1,2}(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s?([ap]m)?)?(?: ?(?:utc|gmt|z))?",
    re.IGNORECASE,
)
_SERIAL_1970, _SERIAL_2100 = 25_569, 73_051
_SECONDS_PER_DAY = 86_400


def parse_date(text: str) -> float | None:
    """Return seconds since the epoch, assuming UTC if `text` has no offset.

    Return None if ambiguous, as 03/04/2026 is.
    """
    text = text.strip('" ').removesuffix(" UTC")
    try:
        date_time = datetime.fromisoformat(text)
        return (date_time if date_time.tzinfo else date_time.replace(tzinfo=UTC)).timestamp()
    except ValueError, OverflowError:
        match = _DATE_PATTERN.fullmatch(text)
    if match is None:
        return None
    first, separator, middle, last, hour, minute, second, meridiem = match.groups("")
    hours = int(hour or 0) % 12 + 12 * (meridiem.lower() == "pm") if meridiem else int(hour or 0)
    try:
        date_time = datetime(*_parse_calendar_date(first, separator, middle, last), hours, int(minute or 0), tzinfo=UTC)
    except ValueError:
        return None
    return date_time.timestamp() + float(second or 0)


def _parse_calendar_date(first: str, separator: str, middle: str, last: str) -> tuple[int, int, int]:
    if len(first) == 4 and first.isdecimal():
        return int(first), int(middle), int(last)
    year = int(last) + 2000 * (len(last) == 2)
    if first.isalpha() or middle.isalpha():
        name, day = (first, middle) if first.isalpha() else (middle, first)
        return year, _MONTHS.index(name[:3].lower()) + 1, int(day)
    day_first = separator == "." or int(first) > 12
    if not day_first and int(first) != int(middle) <= 12:
        raise ValueError(f"Either {first} or {middle} may be the month.")
    return (year, int(middle), int(first)) if day_first else (year, int(first), int(middle))


def convert_serial_date(timestamp: float | None) -> float | None:
    """Convert a spreadsheet's serial day number to seconds since the epoch. Return any other `timestamp` unchanged."""
    return (
        round((timestamp - _SERIAL_1970) * _SECONDS_PER_DAY)
        if timestamp and _SERIAL_1970 < timestamp < _SERIAL_2100
        else timestamp
    )

"""Time buckets: hours, days, weeks and months. They are in UTC, so that every machine draws the same chart."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Literal, get_args

Period = Literal["hour", "day", "week", "month"]
PERIODS: tuple[Period, ...] = get_args(Period)

MIN_POINTS = 4
MAX_POINTS = 36
MIN_CONVERSATIONS_PER_POINT = 25
_MAX_TIMESTAMP = datetime(9000, 1, 1, tzinfo=UTC).timestamp()


def to_epoch_hour(started_at: float | None) -> int | None:
    """Return the hours since the epoch, or None for an invalid `started_at`. Exporters write 0 for a missing time."""
    return int(started_at // 3600) if started_at and 0 < started_at < _MAX_TIMESTAMP else None


def get_period_start(hour: int, period: Period) -> datetime:
    time = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(hours=hour)
    if period == "hour":
        return time
    day_offset = {"day": 0, "week": time.weekday(), "month": time.day - 1}[period]
    return time.replace(hour=0) - timedelta(days=day_offset)


def format_period_key(hour: int, period: Period) -> str:
    """Return the start of the period that contains `hour` in ISO 8601, which sorts chronologically."""
    start = get_period_start(hour, period)
    return f"{start:%Y-%m-%dT%H:%MZ}" if period == "hour" else start.date().isoformat()


def get_period_index(period_key: str, period: Period) -> int:
    """Return an index that increases by one from each period to the next."""
    start = datetime.fromisoformat(period_key)
    days = (start.date() - date(1969, 12, 29)).days
    return {"hour": days * 24 + start.hour, "day": days, "week": days // 7, "month": start.year * 12 + start.month}[
        period
    ]


def format_period_title(period_key: str, period: Period, *, short: bool = False) -> str:
    start = datetime.fromisoformat(period_key)
    day = f"{start.day} {start:%b}" if short else f"{start.day} {start:%b %Y}"
    week = day if short else f"week of {day}"
    return {"hour": f"{day}, {start:%H:%M}", "day": day, "week": week, "month": f"{start:%b %Y}"}[period]


def select_period(counts_by_hour: Mapping[int, int]) -> Period:
    """Return the shortest period that gives a readable number of points with enough conversations each."""
    total, best, best_point_count = sum(counts_by_hour.values()), PERIODS[1], 0
    for period in PERIODS:
        point_count = len({get_period_start(hour, period) for hour in counts_by_hour})
        # Several sparse points show a trend better than two dense ones.
        if point_count < 2 or (point_count < MIN_POINTS and 0 < best_point_count <= MAX_POINTS):
            break
        best, best_point_count = period, point_count
        if point_count <= MAX_POINTS and total >= point_count * MIN_CONVERSATIONS_PER_POINT:
            break
    return best

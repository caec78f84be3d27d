"""What a benchmark reports, and the Markdown table that it is printed as."""

import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

TABLE_HEADER = "| Measure | Result | Target | Remark |\n|---|--:|--:|---|"
SIZE_TABLE_HEADER = "| Feature | 100 | 10,000 |\n|---|--:|--:|"


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = "ms"
    limit: float | None = None
    note: str = ""
    small: float | None = None
    """The same measure on the small input."""
    minimum: float | None = None
    """The target of a measure for which more is better."""

    @property
    def is_missed(self) -> bool:
        is_below_minimum = self.minimum is not None and self.value < self.minimum
        return is_below_minimum or (self.limit is not None and self.value > self.limit)

    @property
    def row(self) -> str:
        if self.small is not None:
            return f"| {self.name} | {format_amount(self.small)} | {format_amount(self.value)} |"
        target = "" if self.limit is None else format_amount(self.limit, self.unit)
        if self.minimum is not None:
            target = f"≥ {format_amount(self.minimum, self.unit)}"
        remark = "; ".join(filter(None, ("**missed**" if self.is_missed else "", self.note)))
        return f"| {self.name} | {format_amount(self.value, self.unit)} | {target} | {remark} |"


def print_table(title: str, figures: Iterable[Figure]) -> list[Figure]:
    """Print each row as soon as it is measured, and return the figures."""
    printed: list[Figure] = []
    for figure in figures:
        if not printed:
            print(f"\n## {title}\n\n{TABLE_HEADER if figure.small is None else SIZE_TABLE_HEADER}")
        print(figure.row, flush=True)
        printed.append(figure)
    return printed


def format_amount(value: float, unit: str = "ms") -> str:
    if unit == "ms" and value >= 1000:
        return f"{value / 1000:.{2 if value < 10_000 else 1}f} s"
    if not unit:
        return f"{value:.3f}"
    return f"{value:,.{0 if value >= 20 else 1}f} {unit}"


def compute_p95(times: Sequence[float]) -> float:
    return sorted(times)[math.ceil(0.95 * len(times)) - 1]


def summarize_distribution(
    name: str, times: Sequence[float], median_limit: float | None = None, p95_limit: float | None = None
) -> Iterator[Figure]:
    yield Figure(f"{name}, median", statistics.median(times), limit=median_limit)
    yield Figure(f"{name}, p95", compute_p95(times), limit=p95_limit)


def summarize_median(name: str, times: Sequence[float], limit: float | None = None) -> Figure:
    return Figure(
        name, statistics.median(times), limit=limit, note=f"slowest of {len(times)}: {format_amount(max(times))}"
    )

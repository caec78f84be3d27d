"""The categories' failure rates over all loaded traffic, for the Analyze screen and its report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import htpy as h
from htpy import Node

from traceloupe.audits.rates import FailureRate
from traceloupe.coding.analysis import FailureAnalysis, FailureCount
from traceloupe.coding.taxonomy import Category
from traceloupe.formatting import format_percent
from traceloupe.reports.analysis.figures import render_failure_count
from traceloupe.reports.charts import Bar

if TYPE_CHECKING:
    from traceloupe.monitoring.report import CategoryRates

NO_RATE_BASIS = "This is a share of the reviewed conversations. They are no random sample, so it is not a failure rate."


@dataclass(frozen=True)
class TrafficRates:
    """Each mapping is by category id, and omits the categories for which it has nothing."""

    overall: Mapping[str, FailureRate] = field(default_factory=dict)
    judged: Mapping[str, CategoryRates] = field(default_factory=dict)
    """Monitor's rates, which have the trend."""
    confirmed: Mapping[str, Sequence[tuple[str, int]]] = field(default_factory=dict)
    """The ids of failures that an audit confirmed, each with the index of the first step that the judge cited."""

    def get_basis(self, category_id: str) -> str:
        return self.overall[category_id].basis if category_id in self.overall else NO_RATE_BASIS

    def rank_categories(self, analysis: FailureAnalysis) -> list[tuple[Category, FailureCount]]:
        """Return the categories by failure rate. Those without one follow, by their count of labels."""
        values = {category_id: rate.value for category_id, rate in self.overall.items()}
        return sorted(analysis.ranking, key=lambda entry: -values.get(entry[0].id, -1))


NO_RATES = TrafficRates()


def has_unknown_range(bar: Bar) -> bool:
    return bar.upper_bound is not None


def build_category_bar(label: Node, failure_count: FailureCount, rate: FailureRate | None) -> Bar:
    """Return the bar of `rate`, or else of the category's share of the reviewed conversations."""
    if rate is None:
        text = render_failure_count(failure_count)
        return Bar(
            label,
            failure_count.estimate,
            text,
            upper_bound=failure_count.max_rate if failure_count.unknown else None,
            color="muted",
        )
    is_exact = rate.method == "count" and rate.low == rate.high
    interval = "counted" if is_exact else f"{format_percent(rate.low)} to {format_percent(rate.high)}"
    text = [h.strong[format_percent(rate.value)], h.span(".hint")[f" {interval}"]]
    upper_bound = rate.value_range[1] if rate.value_range[0] < rate.value_range[1] else None
    return Bar(label, rate.value if is_exact else rate.estimate, text, upper_bound=upper_bound)

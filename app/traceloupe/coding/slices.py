"""The failure rate by model, agent, tool or any other field."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from math import isfinite

from traceloupe.coding.analysis import FailureAnalysis, FailureCount
from traceloupe.coding.taxonomy import Category
from traceloupe.project.summaries import METADATA_PREFIX, NO_VALUE, create_field_getter, list_field_names

MIN_GROUP_SIZE = 5
FIELD_SAMPLE_SIZE = 500
MAX_DISTINCT_VALUES = 30
MAX_DISTINCT_NUMBERS = 12
RANGE_COUNT = 5


@dataclass
class Slice:
    value: str
    reviewed: list[str]
    failure_count: FailureCount


def compute_slices(analysis: FailureAnalysis, field: str, category: Category | None = None) -> list[Slice]:
    """Group by `field`, highest failure rate first and small groups last.

    High-cardinality numbers become ordered ranges.
    """
    overall = analysis.count_failures(category)
    present, unknown = set(overall.present), set(overall.unknown)
    ranges = _group_by_range(analysis, field)
    slices = [
        Slice(
            value,
            conversation_ids,
            FailureCount(
                len(conversation_ids),
                [*filter(present.__contains__, conversation_ids)],
                [*filter(unknown.__contains__, conversation_ids)],
            ),
        )
        for value, conversation_ids in (ranges or _group_by_value(analysis, field)).items()
    ]
    return slices if ranges else sorted(slices, key=_get_sort_key)


def select_default_category(analysis: FailureAnalysis) -> Category | None:
    """Return None (any failure) or, if every reviewed conversation failed, the most frequent category."""
    return analysis.ranking[0][0] if analysis.all_failed and analysis.categories else None


def find_groupable_fields(analysis: FailureAnalysis) -> Iterator[str]:
    """Yield the fields that have few distinct values and at least two groups of `MIN_GROUP_SIZE`, unlike an id or a
    constant.
    """
    rows = [
        analysis.rows[conversation_id]
        for conversation_id in list(analysis.reviewed)[:: len(analysis.reviewed) // FIELD_SAMPLE_SIZE + 1]
    ]
    for field in list_field_names(rows):
        read_values = create_field_getter(field)
        sizes = Counter(value for row in rows for value in read_values(row)).values()
        if len(sizes) <= MAX_DISTINCT_VALUES and sum(size >= MIN_GROUP_SIZE for size in sizes) > 1:
            yield field


def _get_sort_key(slice_: Slice) -> tuple[bool, float, int]:
    failure_count = slice_.failure_count
    return failure_count.total < MIN_GROUP_SIZE, -len(failure_count.present) / failure_count.total, -failure_count.total


def _group_by_value(analysis: FailureAnalysis, field: str) -> dict[str, list[str]]:
    read_values, groups = create_field_getter(field), defaultdict(list)
    for conversation_id in analysis.reviewed:
        for value in read_values(analysis.rows[conversation_id]):
            groups[value].append(conversation_id)
    return groups


def _group_by_range(analysis: FailureAnalysis, field: str) -> dict[str, list[str]] | None:
    """Return quantile ranges that never separate equal values, or None unless `field` holds many distinct numbers."""
    if not field.startswith(METADATA_PREFIX):
        return None
    numbers, missing = [], []
    for conversation_id in analysis.reviewed:
        value = analysis.rows[conversation_id].metadata.get(field.removeprefix(METADATA_PREFIX), "")
        if value == "":
            missing.append(conversation_id)
        elif isinstance(value, str | bool) or not isfinite(value):
            return None
        else:
            numbers.append((value, conversation_id))
    numbers.sort()
    ranks = {value: rank for rank, (value, _) in reversed(list(enumerate(numbers)))}
    if len(ranks) <= MAX_DISTINCT_NUMBERS:
        return None
    ranges = {}
    for _, run in groupby(numbers, key=lambda item: ranks[item[0]] * RANGE_COUNT // len(numbers)):
        members = list(run)
        ends = dict.fromkeys(f"{members[end][0]:.15g}" for end in (0, -1))
        ranges[" to ".join(ends)] = [conversation_id for _, conversation_id in members]
    return ranges | ({NO_VALUE: missing} if missing else {})

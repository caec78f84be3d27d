import random

import pytest

from traceloupe.stats.gaps import Group, compute_fisher_upper_tail, find_significant_gap


def test_upper_tail_matches_fishers_exact_test():
    assert compute_fisher_upper_tail(4, 4, 0, 4) == pytest.approx(1 / 70)
    assert compute_fisher_upper_tail(3, 4, 1, 4) == pytest.approx(17 / 70)


@pytest.mark.parametrize(("rate", "sizes"), [(0.3, [20] * 20), (0.3, [50] * 30), (0.02, [400, *[5] * 10])])
def test_equal_groups_are_rarely_reported_as_different(rate, sizes):
    draw = random.Random(1).random
    runs = ([Group(sum(draw() < rate for _ in range(size)), 0, size) for size in sizes] for _ in range(200))
    assert sum(bool(find_significant_gap(groups)) for groups in runs) <= 10


def test_gap_is_significant_unless_unknown_cases_could_close_it():
    assert find_significant_gap([Group(20, 0, 100), Group(60, 0, 100), Group(10, 0, 100)]) == (1, 2)
    assert find_significant_gap([Group(60, 0, 100), Group(10, 45, 100)]) is None
    assert find_significant_gap([Group(60_000, 0, 100_000), Group(0, 0, 100_000)]) == (0, 1)

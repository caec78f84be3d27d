"""A short run of `benchmarks.audits`, which has the published figures."""

import pytest

from benchmarks.audits import MIN_COVERAGE, SCENARIOS, WIDTH_TOLERANCE, simulate_scenario

RUN_COUNT = 200


@pytest.fixture(scope="module")
def results():
    return {scenario: simulate_scenario(scenario, RUN_COUNT) for scenario in SCENARIOS}


def test_every_width_is_within_its_target(results):
    assert [row for row, result in results.items() if result.width > WIDTH_TOLERANCE * row.reference_width] == []


@pytest.mark.parametrize("name", ["coverage", "stopping_coverage"])
def test_coverage_is_within_its_target(results, name):
    # One row's standard error is 1.5 points at `RUN_COUNT`, so the target applies to the mean of the rows.
    coverages = [getattr(result, name) for result in results.values()]
    assert sum(coverages) / len(coverages) >= MIN_COVERAGE
    assert min(coverages) >= 0.9

"""python -m benchmarks.audits [--runs N] [--glide]: simulates audits through the product's sampler and estimator."""

import argparse
import json
import random
import subprocess
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import fmean

from traceloupe.audits.audit import CLEAR, FLAGGED, Audit, AuditedJudge
from traceloupe.audits.estimation import estimate_audit_rate
from traceloupe.audits.sampling import build_strata, extend_sample
from traceloupe.coding.taxonomy import Category
from traceloupe.stats.confusion import Confusion
from traceloupe.stats.correction import UncorrectableError, estimate_corrected_rate
from traceloupe.stats.proportions import Estimate, estimate_proportion
from traceloupe.stats.stratified import StratumCounts, estimate_stratified_rate

POPULATION_SIZE = 10_000
DEV_LABEL_COUNT = 43
TUNING_LABEL_COUNT = 58
TEST_FRACTION = 0.425
MIN_COVERAGE = 0.93
WIDTH_TOLERANCE = 1.05
TARGET_WIDTH = 0.1
RUNS_PER_DRAW = 25
"""Drawing the sample is the slow step, so this many runs share one, each with its own ground truth."""


@dataclass(frozen=True)
class Scenario:
    rate: float
    tpr: float
    tnr: float
    label_count: int
    reference_width: float
    """The mean width of a Neyman-allocated audit with Jeffreys intervals, simulated independently."""


SCENARIOS = (
    Scenario(0.2, 0.9, 0.9, 100, 0.102),
    Scenario(0.2, 0.9, 0.9, 300, 0.056),
    Scenario(0.05, 0.9, 0.95, 100, 0.057),
    Scenario(0.05, 0.9, 0.95, 300, 0.029),
    Scenario(0.2, 0.75, 0.8, 100, 0.131),
    Scenario(0.4, 0.85, 0.85, 100, 0.139),
    Scenario(0.1, 0.95, 0.98, 100, 0.057),
)


def draw_cases(scenario: Scenario, count: int, rng: random.Random) -> list[tuple[bool, bool]]:
    """Return pairs of (the failure is present, the judge flags it)."""
    rate, tpr, tnr = scenario.rate, scenario.tpr, scenario.tnr
    weights = (rate * tpr, rate * (1 - tpr), (1 - rate) * (1 - tnr), (1 - rate) * tnr)
    return rng.choices([(True, True), (True, False), (False, True), (False, False)], weights, k=count)


def draw_audit(scenario: Scenario, count: int, rng: random.Random) -> Audit:
    """Return an audit of `count` conversations, from a random population and dev split."""
    dev = Confusion.from_pairs(draw_cases(scenario, DEV_LABEL_COUNT, rng))
    judges = (AuditedJudge(category=Category(id="c", name="Failure"), fingerprint="", dev=dev),)
    cases = draw_cases(scenario, POPULATION_SIZE, rng)
    strata = build_strata(
        judges, {str(index): FLAGGED if flagged else CLEAR for index, (_, flagged) in enumerate(cases)}
    )
    plan = Audit(id="a", created_at=datetime.now(UTC), seed=rng.getrandbits(32), judges=judges, strata=strata)
    return extend_sample(plan, count)


class SimulatedRun:
    """An audit whose population has random ground truth, conditional on the verdicts."""

    def __init__(self, scenario: Scenario, audit: Audit, rng: random.Random) -> None:
        rate, tpr, tnr = scenario.rate, scenario.tpr, scenario.tnr
        flagged_fraction = rate * tpr + (1 - rate) * (1 - tnr)
        probabilities = [
            rate * tpr / flagged_fraction if FLAGGED in stratum.verdicts else rate * (1 - tpr) / (1 - flagged_fraction)
            for stratum in audit.strata
        ]
        self.audit = audit
        self.answers = [(item.conversation_id, rng.random() < probabilities[item.stratum]) for item in audit.items]
        unsampled_failure_count = sum(
            rng.binomialvariate(stratum.size - count, probability)
            for stratum, count, probability in zip(
                audit.strata, audit.count_items_by_stratum(), probabilities, strict=True
            )
        )
        self.true_rate = (unsampled_failure_count + sum(present for _, present in self.answers)) / POPULATION_SIZE

    def estimate_rate(self, count: int) -> Estimate:
        return estimate_audit_rate(self.audit, 0, dict(self.answers[:count]))

    def find_stopping_count(self, width: float) -> int:
        """Return the first number of answers at which the interval is within `width`, or the sample's size."""
        strata = [StratumCounts(stratum.size) for stratum in self.audit.strata]
        for count, (item, (_, present)) in enumerate(zip(self.audit.items, self.answers, strict=True), 1):
            previous = strata[item.stratum]
            strata[item.stratum] = StratumCounts(previous.size, previous.sampled + 1, previous.failures + present)
            if get_width(estimate_stratified_rate(strata)) <= width:
                return count
        return len(self.answers)

    def is_covered(self, estimate: Estimate) -> bool:
        return estimate.low <= self.true_rate <= estimate.high


def iter_runs(scenario: Scenario, run_count: int, item_count: int) -> Iterator[SimulatedRun]:
    rng = random.Random(str(scenario))
    for index in range(run_count):
        if not index % RUNS_PER_DRAW:
            audit = draw_audit(scenario, item_count, rng)
        yield SimulatedRun(scenario, audit, rng)


def get_width(estimate: Estimate | None) -> float:
    return round(estimate.high - estimate.low, 9) if estimate else 1


@dataclass(frozen=True)
class SimulationResult:
    width: float
    coverage: float
    stopping_coverage: float
    """Coverage when the reader checks after every answer, and stops at the scenario's reference width."""

    def meets_targets(self, scenario: Scenario) -> bool:
        is_covered = min(self.coverage, self.stopping_coverage) >= MIN_COVERAGE
        return is_covered and self.width <= WIDTH_TOLERANCE * scenario.reference_width


def simulate_scenario(scenario: Scenario, run_count: int) -> SimulationResult:
    results = []
    for run in iter_runs(scenario, run_count, 2 * scenario.label_count):
        estimate = run.estimate_rate(scenario.label_count)
        stopped = run.estimate_rate(run.find_stopping_count(scenario.reference_width))
        results.append((get_width(estimate), run.is_covered(estimate), run.is_covered(stopped)))
    return SimulationResult(*map(fmean, zip(*results, strict=True)))


def simulate_corrected_width(scenario: Scenario, run_count: int, count: int) -> float:
    """Return Rogan-Gladen's mean width for `count` labels beyond the tuning ones, with 42.5% of all held out."""
    rng, widths = random.Random(0), []
    flagged_fraction = scenario.rate * scenario.tpr + (1 - scenario.rate) * (1 - scenario.tnr)
    for _ in range(run_count):
        test = Confusion.from_pairs(draw_cases(scenario, round((count + TUNING_LABEL_COUNT) * TEST_FRACTION), rng))
        try:
            flagged_count = rng.binomialvariate(POPULATION_SIZE, flagged_fraction)
            widths.append(get_width(estimate_corrected_rate(flagged_count, POPULATION_SIZE, test)))
        except UncorrectableError:
            widths.append(1)
    return fmean(widths)


def simulate_wilson_width(scenario: Scenario, run_count: int, count: int) -> float:
    rng = random.Random(0)
    return fmean(
        get_width(estimate_proportion(rng.binomialvariate(count, scenario.rate), count)) for _ in range(run_count)
    )


def find_required_count(compute_mean_width: Callable[[int], float], max_count: int) -> int:
    return bisect_left(range(max_count), True, lo=10, key=lambda count: compute_mean_width(count) <= TARGET_WIDTH)


def iter_required_counts(scenario: Scenario, run_count: int) -> Iterator[int]:
    """Yield the labels for a mean width of 10 points with Rogan-Gladen, with labels alone and with an audit."""
    yield find_required_count(partial(simulate_corrected_width, scenario, run_count), 2000)
    yield find_required_count(partial(simulate_wilson_width, scenario, run_count), 2000)
    runs = list(iter_runs(scenario, run_count, 200))
    yield find_required_count(lambda count: fmean(get_width(run.estimate_rate(count)) for run in runs), 200)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.audits", description="Exits with 1 if a target is missed.")
    parser.add_argument("--runs", type=int, default=1500, help="runs per row")
    parser.add_argument("--glide", action="store_true", help="also install glide-py, and simulate it on the same rows")
    options = parser.parse_args()
    is_met = True
    print(
        "| Rate | TPR, TNR | Labels | Reference width | Width | Coverage | With stopping |", "|---" * 7 + "|", sep="\n"
    )
    for row in SCENARIOS:
        result = simulate_scenario(row, options.runs)
        is_met &= result.meets_targets(row)
        print(
            f"| {row.rate:.0%} | {row.tpr:.0%}, {row.tnr:.0%} | {row.label_count} | {row.reference_width * 100:.1f} "
            f"| {result.width * 100:.2f} | {result.coverage:.1%} | {result.stopping_coverage:.1%} |",
            flush=True,
        )
    print("", "| Rate | Rogan-Gladen | Labels alone | Audit |", "|---" * 4 + "|", sep="\n")
    for row in (SCENARIOS[0], SCENARIOS[2]):
        corrected_count, wilson_count, audit_count = iter_required_counts(row, options.runs)
        is_met &= 5 * audit_count <= corrected_count
        print(f"| {row.rate:.0%} | {corrected_count} | {wilson_count} | {audit_count} |", flush=True)
    if options.glide:
        from benchmarks.peers import install_peer

        rows = json.dumps([(row.rate, row.tpr, row.tnr, row.label_count) for row in SCENARIOS])
        script = Path(__file__).with_name("simulate_glide.py")
        subprocess.run([install_peer("glide") / "python", script, rows, str(options.runs)], check=True)
    return not is_met


if __name__ == "__main__":
    sys.exit(main())

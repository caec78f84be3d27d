"""Simulates glide-py in an environment of its own. `benchmarks.audits --glide` passes the rows and the run count."""

import json
import sys

import numpy as np
from glide.estimators import PPIMeanEstimator, StratifiedPPIMeanEstimator
from glide.samplers import StratifiedSampler

POPULATION_SIZE = 10_000


def simulate_row(rate: float, tpr: float, tnr: float, label_count: int, run_count: int) -> list[tuple[float, float]]:
    """Return the mean width and the coverage of PPI++, and of stratified PPI++ with the verdicts as strata."""
    rng = np.random.default_rng(0)
    results: list[list[tuple[float, bool]]] = [[], []]
    for seed in range(run_count):
        truth = rng.random(POPULATION_SIZE) < rate
        verdicts = (rng.random(POPULATION_SIZE) < np.where(truth, tpr, 1 - tnr)).astype(float)
        uniform = np.where(np.arange(POPULATION_SIZE) < label_count, truth, np.nan)
        # glide-py rejects a proxy that is constant within a stratum, so add uninformative noise to it.
        proxy = verdicts + rng.normal(0, 1e-3, POPULATION_SIZE)
        selected = StratifiedSampler().sample(proxy, verdicts, label_count, random_seed=seed)
        calls = (
            (PPIMeanEstimator(), (uniform, proxy)),
            (StratifiedPPIMeanEstimator(), (np.where(selected == 1, truth, np.nan), proxy, verdicts)),
        )
        for method_results, (estimator, arguments) in zip(results, calls, strict=True):
            try:
                interval = estimator.estimate(*arguments).confidence_interval
            except ValueError:  # Raised for a sample with zero variance. The run is excluded.
                continue
            low, high = interval.lower_bound, interval.upper_bound
            method_results.append((min(high, 1) - max(low, 0), low <= truth.mean() <= high))
    return [tuple(np.mean(method_results, axis=0)) for method_results in results]


print("", "| Rate | Labels | PPI++ width, coverage | Stratified PPI++ width, coverage |", "|---" * 4 + "|", sep="\n")
for row in json.loads(sys.argv[1]):
    cells = " | ".join(f"{width * 100:.1f}, {coverage:.1%}" for width, coverage in simulate_row(*row, int(sys.argv[2])))
    print(f"| {row[0]:.0%} | {row[3]} | {cells} |", flush=True)

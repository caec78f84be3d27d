import random
from dataclasses import astuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from traceloupe.stats.confusion import Confusion
from traceloupe.stats.correction import UncorrectableError, estimate_corrected_rate, estimate_rate_with_errors
from traceloupe.stats.kappa import compute_kappa, describe_kappa
from traceloupe.stats.proportions import Z, compute_required_sample_size, estimate_proportion

property_settings = settings(max_examples=150, derandomize=True, deadline=None)
counts = st.integers(0, 300)
confusions = st.builds(Confusion, tp=counts, fn=counts, fp=counts, tn=counts)


def build_approx(*values, digits):
    return pytest.approx(values, abs=0.51 * 10**-digits)


@pytest.mark.parametrize(
    ("hits", "total", "low", "high"), [(9, 10, 0.5958, 0.9821), (10, 10, 0.7225, 1), (18, 20, 0.6990, 0.9721)]
)
def test_wilson_matches_reference_values(hits, total, low, high):
    assert astuple(estimate_proportion(hits, total)) == build_approx(hits / total, low, high, digits=4)


def test_kappa_matches_the_value_that_sas_gives():
    estimate = compute_kappa([[0, 4, 1], [0, 8, 0], [0, 1, 5]])
    assert astuple(estimate) == build_approx(0.4842, 0.2137, 0.7547, digits=4)
    assert (estimate.high - estimate.value) / Z == pytest.approx(0.1380, abs=5e-5)


def test_confusion_matches_reference_values():
    confusion = Confusion(tp=93, fn=13, fp=18, tn=72)
    assert astuple(confusion.kappa) == build_approx(0.680, 0.577, 0.783, digits=3)
    assert astuple(confusion.tpr) == build_approx(0.877, 0.801, 0.927, digits=3)
    assert astuple(confusion.tnr) == build_approx(0.800, 0.706, 0.870, digits=3)
    assert confusion.precision.value == pytest.approx(93 / 111)
    assert confusion.f1.value == pytest.approx(186 / 217)
    assert confusion.accuracy.value == pytest.approx(165 / 196)


def test_positive_means_that_the_failure_is_present():
    cases = [(True, True)] + [(True, False)] * 2 + [(False, True)] * 3 + [(False, False)] * 4
    assert Confusion.from_pairs(cases) == Confusion(tp=1, fn=2, fp=3, tn=4)


def test_a_zero_denominator_is_undefined():
    only_clean = Confusion(tn=5)
    assert (only_clean.tpr, only_clean.precision, only_clean.f1, only_clean.kappa) == (None,) * 4
    assert (Confusion().accuracy, Confusion().kappa, compute_kappa([])) == (None,) * 3


def test_kappa_interval_has_width_when_standard_error_is_zero():
    few, many = Confusion(tp=3, tn=5).kappa, Confusion(tp=300, tn=500).kappa
    assert few.value == many.value == 1
    assert few.low < 0.4 < 0.98 < many.low < 1
    flags_everything = Confusion(tp=4, fp=6).kappa
    assert flags_everything.low < flags_everything.value == 0 < flags_everything.high


def test_describe_kappa_labels_each_range():
    words = [describe_kappa(value) for value in (0.39, 0.4, 0.6, 0.61, 0.8, 0.81)]
    assert words == ["weak", "moderate", "moderate", "substantial", "substantial", "near perfect"]


@property_settings
@given(confusions)
def test_every_interval_contains_its_estimate_and_has_width(confusion):
    for name in ("tpr", "tnr", "precision", "f1", "accuracy", "kappa"):
        if estimate := getattr(confusion, name):
            assert (-1 if name == "kappa" else 0) <= estimate.low <= estimate.value <= estimate.high <= 1
            assert estimate.low < estimate.high


@property_settings
@given(confusions)
def test_kappa_does_not_depend_on_which_rater_is_which(confusion):
    if estimate := confusion.kappa:
        swapped = confusion.replace(fn=confusion.fp, fp=confusion.fn).kappa
        assert astuple(swapped) == pytest.approx(astuple(estimate))


def test_a_perfect_judge_needs_16_cases_for_80_percent_and_35_for_90():
    assert (
        compute_required_sample_size(1, 0.8),
        compute_required_sample_size(1, 0.9),
        compute_required_sample_size(0.8, 0.8),
    ) == (16, 35, None)
    assert estimate_proportion(15, 15).low < 0.8 < estimate_proportion(16, 16).low
    assert estimate_proportion(54, 60).low < 0.8 < estimate_proportion(63, 70).low
    assert 60 < compute_required_sample_size(0.9, 0.8) <= 70


def test_corrected_rate_matches_reference_values():
    assert estimate_corrected_rate(80, 100, Confusion(tp=92, fn=8, fp=12, tn=88)).value == pytest.approx(0.85)
    estimate = estimate_corrected_rate(400, 1000, Confusion(tp=180, fn=20, fp=60, tn=140))
    assert astuple(estimate) == build_approx(0.166667, 0.056351, 0.262733, digits=6)


@pytest.mark.parametrize(
    ("validation", "cause"),
    [
        (Confusion(tp=7, fn=3, fp=7, tn=3), "no better than chance"),
        (Confusion(tp=1, fn=9, fp=8, tn=2), "no better than chance"),
        (Confusion(tp=1, fp=80, tn=20), "no better than chance"),  # only once the counts are smoothed
        (Confusion(tn=20), "takes both kinds"),
    ],
)
def test_unusable_validation_raises_uncorrectable_error(validation, cause):
    with pytest.raises(UncorrectableError, match=cause):
        estimate_corrected_rate(10, 100, validation)


@property_settings
@given(confusions, counts, counts, counts)
def test_errors_only_ever_widen_a_corrected_rate(validation, flagged, cleared, errors):
    try:
        rate = estimate_corrected_rate(flagged, flagged + cleared, validation)
    except UncorrectableError:
        return
    widened = estimate_rate_with_errors(flagged, flagged + cleared, errors, validation)
    if rate is None:
        assert (flagged + cleared, widened) == (0, None)
    else:
        assert 0 <= widened.low <= rate.low <= rate.value == widened.value <= rate.high <= widened.high <= 1


@pytest.mark.parametrize(
    ("accuracy", "positives", "negatives", "unlabelled"), [(0.9, 20, 20, 100), (0.95, 10, 30, 60), (0.9, 50, 50, 2000)]
)
def test_corrected_interval_coverage_is_at_least_93_percent(accuracy, positives, negatives, unlabelled):
    rng, truth, runs = random.Random(1), 0.2, 1000

    def draw(trials, probability):
        return sum(rng.random() < probability for _ in range(trials))

    covered_count = 0
    for _ in range(runs):
        caught, cleared = draw(positives, accuracy), draw(negatives, accuracy)
        validation = Confusion(tp=caught, fn=positives - caught, fp=negatives - cleared, tn=cleared)
        flagged = draw(unlabelled, truth * accuracy + (1 - truth) * (1 - accuracy))
        estimate = estimate_corrected_rate(flagged, unlabelled, validation)
        covered_count += estimate.low <= truth <= estimate.high
    print(f"coverage {covered_count / runs:.1%}")
    assert covered_count / runs >= 0.93

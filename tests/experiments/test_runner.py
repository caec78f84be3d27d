import asyncio
import time
from collections import Counter

import pytest

from traceloupe.datasets.examples import Dataset, Example
from traceloupe.errors import InputError
from traceloupe.experiments.evaluators.base import DEEP_EQUAL, REGEX, build_function_evaluator
from traceloupe.experiments.rows import build_output_rows, build_pending_rows, repeat_rows
from traceloupe.experiments.runner import Experiment
from traceloupe.experiments.targets import Answer, FunctionTarget


def build_doubling_dataset(count):
    return Dataset(name="doubles", examples=tuple(Example(id=f"n{n}", input=n, reference=2 * n) for n in range(count)))


def run_experiment(function, rows, evaluators=(DEEP_EQUAL,), **options):
    asyncio.run(Experiment(function and FunctionTarget(function), evaluators, **options).run(rows))
    return rows


def test_target_exception_sets_row_error_and_run_continues():
    rows = run_experiment(lambda n: 2 * n + 0 // (n - 1), build_pending_rows(build_doubling_dataset(3)))
    assert [row.output for row in rows] == [0, None, 4]
    assert rows[1].error.startswith("ZeroDivisionError") and rows[1].scores == ()
    assert [row.scores[0].status for row in (rows[0], rows[2])] == ["PASS", "PASS"]


def test_target_timeout_or_system_exit_fails_only_its_row():
    def run_target(n):
        if n == 1:
            raise SystemExit(3)
        time.sleep(5 if n == 0 else 0)
        return 4

    rows = run_experiment(run_target, build_pending_rows(build_doubling_dataset(3)), timeout=0.2)
    assert rows[0].error == "No answer within 0.2 seconds."
    assert "SystemExit(3)" in rows[1].error
    assert rows[2].output == 4


def test_peak_concurrency_equals_max_concurrency():
    active = peak = 0

    async def run_target(n):
        nonlocal active, peak
        active += 1
        peak = max(peak, active)
        await asyncio.sleep(0.002)
        active -= 1

    run_experiment(run_target, build_pending_rows(build_doubling_dataset(20)), max_concurrency=3)
    assert peak == 3


def test_each_repetition_receives_a_copy_of_the_input():
    dataset = Dataset(name="d", examples=(Example(id="a", input={"items": [1]}),))
    rows = run_experiment(lambda input: input["items"].pop(), repeat_rows(build_pending_rows(dataset), 3), [])
    assert [(row.repetition, row.output) for row in rows] == [(0, 1), (1, 1), (2, 1)]


def test_resume_calls_target_only_for_pending_or_failed_rows():
    call_counts, rows = Counter(), build_pending_rows(build_doubling_dataset(6))

    async def run_scenario():
        async def run_target(n):
            call_counts[n] += 1
            if (n, call_counts[n]) == (1, 1):
                raise ConnectionError("flaky")
            if (n, call_counts[n]) == (3, 1):
                first_run.cancel()
                await asyncio.sleep(5)
            return 2 * n

        experiment = Experiment(FunctionTarget(run_target), [DEEP_EQUAL], max_concurrency=1)
        first_run = asyncio.create_task(experiment.run(rows))
        await asyncio.wait([first_run])
        assert [row.waiting for row in rows] == [False] * 3 + [True] * 3
        await experiment.run(rows)

    asyncio.run(run_scenario())
    assert call_counts == {0: 1, 1: 2, 2: 1, 3: 2, 4: 1, 5: 1}
    assert all(row.scores[0].score for row in rows)


def test_example_context_is_not_used_as_retrieved_context():
    dataset = Dataset(name="d", examples=(Example(id="a", input="q", context=("the source",)),))
    assert run_experiment(lambda q: "a", build_pending_rows(dataset), [])[0].context == ()
    assert run_experiment(lambda q: Answer("a", ["found"]), build_pending_rows(dataset), [])[0].context == ("found",)


def test_raw_evaluation_does_not_score_rows_with_an_error():
    examples = (
        Example(id="a", input="q", output="yes", reference="y"),
        Example(id="b", input="q2", reference="y", error="boom"),
        Example(id="c", input="q3", output="no"),
    )
    rows = run_experiment(None, build_output_rows(Dataset(name="d", examples=examples)), [REGEX])
    assert [(row.error, len(row.scores)) for row in rows] == [(None, 1), ("boom", 0), (None, 1)]
    assert rows[2].scores[0].skipped


def test_duplicate_evaluator_names_raise_input_error():
    with pytest.raises(InputError, match="Two evaluators are called “regex”"):
        Experiment(None, [REGEX, build_function_evaluator(lambda output: True, "regex")])


def test_repetitions_over_the_row_limit_raise_input_error():
    with pytest.raises(InputError, match="200,000 rows"):
        repeat_rows(build_pending_rows(build_doubling_dataset(3)), 100_000)


def test_raw_evaluation_without_outputs_raises_input_error():
    with pytest.raises(InputError, match="has an “output”"):
        build_output_rows(build_doubling_dataset(3))

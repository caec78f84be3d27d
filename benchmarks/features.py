"""Every other feature through the command and the Python API, on 100 items and on 10,000."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

import traceloupe
from benchmarks import workloads
from benchmarks.command import CODE_JUDGE, run_command
from benchmarks.figures import Figure
from benchmarks.page import Repetitions
from tests.support.provider import FakeProvider
from tests.support.retrieval import serve_endpoint

SIZES = 100, 10_000
DIMENSIONS = {"issue": ["refund", "late parcel", "fraud"], "mood": ["calm", "angry"], "length": ["short", "long"]}
Timings = Iterator[tuple[str, float]]


def measure_both_sizes(measure: Callable[[int, Path], Timings]) -> Iterator[Figure]:
    """Call `measure` with each of `SIZES` and a temporary directory."""
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        small = dict(measure(SIZES[0], Path(first)))
        for name, large in measure(SIZES[1], Path(second)):
            yield Figure(name, large, small=small[name])


def _measure_commands(size: int, directory: Path) -> Timings:
    def measure_call(*arguments: object) -> float:
        return run_command(*arguments, directory=directory).milliseconds

    traces, examples = workloads.generate_traces(size), workloads.generate_examples(size)
    yield "`read`, spans in random order", measure_call("read", workloads.generate_shuffled_traces(size), "--json")
    yield "`read --redact`, traces", measure_call("read", traces, "--json", "--redact")
    yield (
        "`read --redact`, short chats",
        measure_call("read", workloads.generate_short_conversations(size), "--json", "--redact"),
    )
    yield "`judge`, a code check", measure_call("judge", CODE_JUDGE, traces, "--json")
    yield "`monitor`, with charts", measure_call("monitor", CODE_JUDGE, traces, "--by", "model", "-o", "report.html")
    yield "`monitor --sample 5%`", measure_call("monitor", CODE_JUDGE, traces, "--sample", "5%")
    yield "`dataset save`", measure_call("dataset", "save", "examples", examples)
    yield "`dataset export`, redacted", measure_call("dataset", "export", "examples", "-o", "examples.jsonl")
    yield "`eval extract`", measure_call("eval", "extract", traces, "-o", "rows.json")
    yield "`eval run`", measure_call("eval", "run", examples, "-e", "regex", "-o", "before.json")
    with serve_endpoint(lambda body, headers: {"result": body["data"]}) as url:
        yield (
            "`eval flow`, an instant endpoint",
            measure_call("eval", "flow", url, "--input", examples, "-e", "regex", "-o", "after.json"),
        )
    yield "`eval compare`", measure_call("eval", "compare", "before.json", "after.json")
    (directory / "dimensions.json").write_text(json.dumps(DIMENSIONS))
    with FakeProvider() as provider:
        arguments = "dimensions.json", "--count", size // 10, "-o", "synthetic.jsonl", *provider.build_cli_options()
        yield "`synth` with duplicate removal, a tenth as many", measure_call("synth", *arguments)


def _measure_api_calls(size: int, directory: Path) -> Timings:
    timings: list[tuple[str, float]] = []

    def measure_call(name: str, call: Callable[[], object]) -> object:
        start = time.perf_counter()
        result = call()
        timings.append((name, 1000 * (time.perf_counter() - start)))
        return result

    source, examples, judges = (
        workloads.generate_traces(size),
        workloads.generate_examples(size),
        traceloupe.load_judges(CODE_JUDGE),
    )
    with chdir(directory), FakeProvider() as provider:
        conversations = measure_call("`read`", partial(traceloupe.read, source))
        measure_call("`redact`", lambda: list(map(traceloupe.redact, conversations)))
        measure_call("`judge`, a code check", lambda: list(traceloupe.judge(judges, conversations)))
        report = measure_call("`monitor`", partial(traceloupe.monitor, judges, conversations, by=["model"]))
        measure_call("`save_report`, with charts", partial(traceloupe.save_report, report, "report.html"))
        measure_call("`extract`", partial(traceloupe.extract, conversations))
        dataset = measure_call("`load_dataset`", partial(traceloupe.load_dataset, examples))
        measure_call("`save_dataset`", partial(traceloupe.save_dataset, dataset))
        measure_call("`export_dataset`, redacted", partial(traceloupe.export_dataset, dataset, "examples.jsonl"))
        before = measure_call(
            "`evaluate`, a function", partial(traceloupe.evaluate, dataset, str.upper, evaluators=["regex"])
        )
        after = traceloupe.evaluate(dataset, str.lower, evaluators=["regex"])
        measure_call("`compare`", partial(traceloupe.compare, before, after))
        measure_call("Saving results, redacted", partial(after.save, "results.json"))
        options = traceloupe.ProviderOptions(
            provider="compatible", base_url=provider.url, model="test-model", no_cache=True
        )
        write = partial(traceloupe.synthesize, DIMENSIONS, size // 10, provider=options)
        measure_call("`synthesize` with duplicate removal, a tenth as many", write)
    yield from timings


def measure_command_features(repetitions: Repetitions, baselines: dict[str, float]) -> Iterator[Figure]:
    return measure_both_sizes(_measure_commands)


def measure_api_features(repetitions: Repetitions, baselines: dict[str, float]) -> Iterator[Figure]:
    return measure_both_sizes(_measure_api_calls)

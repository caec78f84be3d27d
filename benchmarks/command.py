"""The `traceloupe` command, as pip installs it."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks import workloads
from benchmarks.figures import Figure, format_amount
from benchmarks.page import Repetitions
from benchmarks.tabs import read_peak_megabytes
from tests.support.provider import FakeProvider

PROGRAM = workloads.DIRECTORY / "traceloupe-venv" / "bin" / "traceloupe"
LLM_JUDGES = workloads.SAMPLES / "demo-100-judges.json"
CODE_JUDGE = workloads.SAMPLES / "demo-large-judges.json"
CALLS, CONCURRENCY, LATENCY = 1000, 32, 0.2


@dataclass
class CommandResult:
    milliseconds: float
    output: bytes


def install_command() -> None:
    """Reinstall the command, with bytecode, into its own environment."""
    directory, uv = PROGRAM.parent.parent, [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--allow-existing", "-p", sys.executable, directory], check=True)
    options = ["--compile-bytecode", "--reinstall-package", "traceloupe"]
    subprocess.run([*uv, "pip", "install", *options, "-p", directory, workloads.ROOT], check=True)


def run_command(*arguments: object, directory: Path | None = None) -> CommandResult:
    command = [PROGRAM, *map(str, arguments)]
    start = time.perf_counter()
    process = subprocess.run(command, capture_output=True, cwd=directory, stdin=subprocess.DEVNULL)
    elapsed = 1000 * (time.perf_counter() - start)
    if process.returncode:
        raise RuntimeError(f"{command} ended with {process.returncode}: {process.stderr.decode()}")
    return CommandResult(elapsed, process.stdout)


def measure_median_time(runs: int, expected_line_count: int | None, *arguments: object) -> float:
    results = [run_command(*arguments) for _ in range(runs)]
    if expected_line_count is not None and (printed := {result.output.count(b"\n") for result in results}) != {
        expected_line_count
    }:
        raise RuntimeError(f"{arguments} printed {printed} lines, not {expected_line_count}.")
    return statistics.median(result.milliseconds for result in results)


def measure_streaming_memory(count: int) -> float:
    """Return the peak memory in MB, read while the command waits on an open pipe."""
    command = [PROGRAM, "judge", CODE_JUDGE, "-", "--json"]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as judge,
        subprocess.Popen(["cat", workloads.generate_short_conversations(count)], stdout=judge.stdin),
    ):
        for _ in range(count):
            json.loads(judge.stdout.readline())
        return read_peak_megabytes(judge.pid)


def measure_command(repetitions: Repetitions, baselines: dict[str, float]) -> Iterator[Figure]:
    yield Figure("`traceloupe --help`", measure_median_time(3 * repetitions.runs, None, "--help"), limit=200)
    sources = {
        "10,000 traces": (workloads.generate_traces(10_000), 10_000),
        "3,000 long conversations, JSON Lines": (workloads.generate_long_conversations(3000), 3000),
        "3,000 long conversations, CSV": (workloads.generate_long_conversations(3000, "csv"), 3000),
    }
    for title, (source, count) in sources.items():
        yield Figure(
            f"`traceloupe read --json`, {title}",
            measure_median_time(repetitions.runs, count, "read", source, "--json"),
            limit=2000,
        )
    with FakeProvider(delay=LATENCY) as provider:
        options = ["--only", "Fabrication", "--json", "--concurrency", CONCURRENCY, *provider.build_cli_options()]
        elapsed = measure_median_time(
            repetitions.runs, CALLS, "judge", LLM_JUDGES, workloads.generate_traces(CALLS), *options
        )
        if len(provider.requests) != repetitions.runs * CALLS:
            raise RuntimeError(f"The provider got {len(provider.requests)} calls.")
    lower_bound = 1000 * CALLS * LATENCY / CONCURRENCY
    name = "1,000 judge calls of 200 ms, 32 at a time, redacted"
    yield Figure(
        name,
        elapsed,
        limit=1.15 * lower_bound,
        note=f"{elapsed / lower_bound:.2f}× the limit of {format_amount(lower_bound)}",
    )
    sizes = {count: measure_streaming_memory(count) for count in (10_000, 100_000, 300_000)}
    note = f"{format_amount(sizes[10_000], 'MB')} for 10,000; the target is the figure for 100,000 plus 5%"
    yield Figure("Memory of `traceloupe judge -`, 300,000 lines", sizes[300_000], "MB", 1.05 * sizes[100_000], note)

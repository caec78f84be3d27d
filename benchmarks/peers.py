"""Inspect View and Phoenix on the same traces, each installed by name into an environment of its own."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from benchmarks import workloads
from benchmarks.figures import Figure, summarize_distribution
from benchmarks.page import Repetitions, read_answer_prefixes
from benchmarks.tabs import Tab, build_text_condition, create_profile, read_peak_megabytes

COUNT = 10_000
CONFINED = "BENCHMARKS_ON_LOOPBACK"
BENCHMARK_DIRECTORY = Path(__file__).parent
REQUIREMENTS = {
    "glide": ["glide-py"],
    "inspect": ["inspect-ai"],
    "phoenix": ["arize-phoenix", "opentelemetry-sdk==1.45.0"],
}
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def install_peer(name: str) -> Path:
    """Install the peer `name`, and return its `bin` directory."""
    directory = workloads.DIRECTORY / f"{name}-venv"
    if not (directory / "bin" / name).exists():
        uv = [sys.executable, "-m", "uv"]
        subprocess.run([*uv, "venv", "--quiet", "--clear", directory], check=True)
        subprocess.run(
            [*uv, "pip", "install", "-q", "--compile-bytecode", "-p", directory, *REQUIREMENTS[name]], check=True
        )
    return directory / "bin"


def is_confined() -> bool:
    return CONFINED in os.environ


def rerun_on_loopback(peers: Iterable[str], arguments: Sequence[str]) -> None:
    """Re-execute in a network namespace with only loopback, since Phoenix's gRPC port listens on every interface."""
    for name in peers:
        install_peer(name)
    os.environ[CONFINED] = "1"
    script = 'ip link set lo up && exec "$@"'
    os.execvp("unshare", ["unshare", "-rn", "sh", "-c", script, "sh", sys.executable, "-m", "benchmarks", *arguments])


@contextmanager
def run_server(command: Sequence[object], url: str, **variables: str) -> Generator[subprocess.Popen[bytes]]:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | variables
    quiet = subprocess.DEVNULL
    with subprocess.Popen(list(map(str, command)), env=environment, stdout=quiet, stderr=quiet) as server:
        try:
            while not _is_responding(url):
                if server.poll() is not None:
                    raise RuntimeError(f"{command[0]} ended before it served {url}.")
                time.sleep(0.05)
            yield server
        finally:
            server.terminate()


def _is_responding(url: str) -> bool:
    try:
        return bool(_direct.open(url, timeout=5).status == 200)
    except OSError:
        return False


def measure_inspect_view(repetitions: Repetitions, baselines: dict[str, float]) -> Iterator[Figure]:
    programs, source, url = install_peer("inspect"), workloads.generate_traces(COUNT), "http://127.0.0.1:7575"

    def convert(directory: Path) -> None:
        subprocess.run(
            [programs / "python", BENCHMARK_DIRECTORY / "to_inspect.py", source, directory / "traces.eval"], check=True
        )

    logs = workloads.ensure_cached("inspect-logs", convert)
    command = [programs / "inspect", "view", "start", "--log-dir", logs, "--host", "127.0.0.1", "--port", 7575]
    opened = []
    with create_profile() as profile:
        for run in range(repetitions.runs):
            with profile.open_tab() as tab:
                start = time.perf_counter()
                with run_server(command, url) as server:
                    tab.open(build_text_condition("body", "case0 "), f"{url}/#/logs/traces.eval")
                    opened.append(1000 * (time.perf_counter() - start))
                    if run < repetitions.runs - 1:
                        continue
                    baselines["peer open"] = statistics.median(opened)
                    yield Figure("Command to the list, data in place", baselines["peer open"])
                    tab.page.get_by_text("case0 ").first.click()
                    yield from _measure_next_trace(tab, "ArrowRight", "body", repetitions)
                    yield Figure("Peak memory of the server", read_peak_megabytes(server.pid), "MB")


def measure_phoenix(repetitions: Repetitions, baselines: dict[str, float]) -> Iterator[Figure]:
    programs, source, url = install_peer("phoenix"), workloads.generate_traces(COUNT), "http://127.0.0.1:6006"
    command, directory = [programs / "phoenix", "serve"], tempfile.mkdtemp(prefix="traceloupe-benchmark-")
    variables = {
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_WORKING_DIR": directory,
    }
    try:
        with run_server(command, f"{url}/healthz", **variables):
            seconds = subprocess.check_output(
                [programs / "python", BENCHMARK_DIRECTORY / "to_phoenix.py", source, url, directory]
            )
            yield Figure("File to a complete, stored list", 1000 * float(seconds), note="after conversion to protobuf")
        with create_profile() as profile, profile.open_tab() as tab:
            start = time.perf_counter()
            with run_server(command, f"{url}/healthz", **variables) as server:
                tab.open(build_text_condition("tbody", "case0 "), f"{url}/projects/UHJvamVjdDox/traces")
                yield Figure("Command to the list, data in place", 1000 * (time.perf_counter() - start))
                tab.page.get_by_text("case0 ").first.click()
                # Its key goes no further than the 30 rows that the list loads at first.
                within_list = replace(repetitions, keys=min(repetitions.keys, 29))
                yield from _measure_next_trace(tab, "j", "[role=dialog], [role=complementary]", within_list)
                yield Figure("Peak memory of the server", read_peak_megabytes(server.pid), "MB")
    finally:
        shutil.rmtree(directory)


def _measure_next_trace(tab: Tab, key: str, pane: str, repetitions: Repetitions) -> Iterator[Figure]:
    first, *rest = read_answer_prefixes(workloads.generate_traces(COUNT), repetitions.keys + 1)
    tab.wait_until(build_text_condition(pane, first))
    if tab.page.evaluate(
        f"($ => {build_text_condition(pane, rest[0])})((selector) => document.querySelector(selector))"
    ):
        raise RuntimeError(f"“{pane}” holds the next answer already, so it is not the detail pane alone.")
    yield from summarize_distribution("Next trace", tab.measure_navigation(key, pane, rest, repetitions.pause))

"""The trace files that a command reads, and the options for reading them."""

import functools
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from traceloupe.cli.options import INPUT_FILE
from traceloupe.cli.output import print_notice
from traceloupe.services.trace_reader import parse_read_options
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.inputs import read_source, stream_source
from traceloupe.traces.options import FileReport, ReadOptions
from traceloupe.traces.paths import STANDARD_INPUT


@dataclass(frozen=True)
class TraceInputs:
    files: tuple[str, ...]
    options: ReadOptions
    threads: bool = False

    def read(self) -> list[Conversation]:
        return read_source(self.files, self.options, print_report, threads=self.threads)

    def stream(self) -> Iterable[Conversation]:
        """Return each conversation once, in constant memory unless threads are joined."""
        return self.read() if self.threads else stream_source(self.files, self.options, print_report)


def add_trace_inputs(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add FILE…, `--mapping` and `--threads` to a command, which gets them as one argument, `inputs`."""

    @click.argument("files", metavar="FILE...", nargs=-1, type=click.Path(exists=True, allow_dash=True))
    @click.option(
        "--mapping",
        type=INPUT_FILE,
        help="Field mappings and attribute keys, as exported from the page.",
    )
    @click.option("--threads", is_flag=True, help="Join traces that share a thread id into one conversation.")
    @functools.wraps(command)
    def invoke_with_inputs(files: tuple[str, ...], mapping: Path | None, threads: bool, **others: Any) -> Any:
        if not files and sys.stdin.isatty():
            raise click.UsageError("Name a file or directory of traces, or pipe one in.")
        return command(inputs=TraceInputs(files or (STANDARD_INPUT,), read_options(mapping), threads), **others)

    return invoke_with_inputs


def read_options(mapping: Path | None) -> ReadOptions:
    return ReadOptions() if mapping is None else parse_read_options(mapping.read_bytes(), str(mapping))


def print_report(report: FileReport) -> None:
    for message in report.format_messages("--mapping"):
        print_notice(message)

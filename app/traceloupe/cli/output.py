"""Command output: files, notices, and text that is safe to print in a terminal."""

from pathlib import Path

import click

from traceloupe.native.files import write_file

_CONTROL_CHARACTERS = {code: "\ufffd" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"} | {13: ""}


def write_output(path: Path | None, text: str) -> None:
    """Write `text` to `path`, or to standard output if `path` is None or "-"."""
    if path and path != Path("-"):
        write_file(path, text)
    else:
        click.echo(text.encode(errors="replace"), nl=False)


def strip_control_characters(text: str) -> str:
    """Replace the control characters in untrusted `text`, which a terminal would interpret."""
    return text.translate(_CONTROL_CHARACTERS)


def to_single_line(text: str) -> str:
    return strip_control_characters(" ".join(text.split()))


def print_notice(text: str) -> None:
    """Print `text` as one line on standard error."""
    click.echo(to_single_line(text), err=True)

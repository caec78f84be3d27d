"""The entry point. A subcommand's module loads only when it runs, which keeps `--help` instant."""

import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from traceloupe.errors import TraceloupeError

COMMANDS = {
    "open": "Serve the page on this machine, with files loaded.",
    "read": "Print the conversations in trace files.",
    "judge": "Run exported judges over trace files.",
    "monitor": "Report corrected failure rates, and gate CI on them.",
    "audit": "Estimate failure rates from a small labelled sample.",
    "eval": "Run and compare experiments.",
    "dataset": "Save, list and export datasets.",
    "synth": "Write synthetic test data.",
}
"""Each is the `command` of the module `traceloupe.cli.commands.<name>`."""

# The exit codes that a shell reports for a process ended by SIGINT and SIGPIPE.
EXIT_INTERRUPTED, EXIT_BROKEN_PIPE = 130, 141


class UserError(click.ClickException):
    # Exit code 1 is reserved for a missed threshold, so CI can distinguish a regression from a broken job.
    exit_code = 2


class LazyGroup(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        # Traces may hold any character, including lone surrogates, regardless of the locale.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        return super().main(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"traceloupe.cli.commands.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # A reader such as `head` closed the pipe. Discard buffered output, so that the flush at exit does not fail.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(EXIT_BROKEN_PIPE)
        except (TraceloupeError, OSError) as error:
            raise UserError(str(error)) from error
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(EXIT_INTERRUPTED)
        except click.ClickException, click.Abort, click.exceptions.Exit:
            raise
        except Exception as error:
            if os.environ.get("TRACELOUPE_DEBUG"):
                raise
            # Omit the error's message, which may leak a trace or an API key into a CI log.
            raise UserError(
                f"Traceloupe stopped on an internal error ({type(error).__name__}). "
                "Run the command again with TRACELOUPE_DEBUG=1, and report the traceback that it prints."
            ) from error


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="traceloupe")
def main() -> None:
    """Read LLM traces, judge them, and run experiments."""

"""The redaction options that `read`, `judge`, `eval` and `synth` share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import click

from traceloupe.cli.options import INPUT_FILE
from traceloupe.privacy.rules import KINDS, Kind, PortableRules, RedactionLists, RedactionRules
from traceloupe.records import read_document


@dataclass(frozen=True)
class RedactionOptions:
    """The parsed values of --redact, --terms and --keep."""

    enabled: bool
    keep: tuple[Kind, ...] = ()
    lists: RedactionLists | None = None
    is_explicit: bool = False
    """Redaction was requested with --redact or --terms, and not only by default."""

    def build_rules(self, validated_with: PortableRules | None = None) -> RedactionRules:
        """Return the rules to use, starting from `validated_with`: an exported judge's rules, whose term lists are
        required.
        """
        if not self.enabled:
            return RedactionRules(enabled=False)
        # A file never switches redaction off: only --no-redact does.
        rules = (validated_with or PortableRules()).replace(enabled=True).resolve_rules(self.lists)
        for kind in self.keep:
            rules = rules.switch(kind, on=False)
        return rules


def add_redaction_options(*, default: bool = True) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Add --redact, --terms and --keep. The command takes them as one argument, `redaction: RedactionOptions`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @click.option(
            "--redact/--no-redact",
            default=None,
            help=f"Replace personal data with placeholders.  [default: {'on' if default else 'off'}]",
        )
        @click.option(
            "--terms",
            type=INPUT_FILE,
            help="Your own terms and allow list, as exported from the Privacy screen.",
        )
        @click.option(
            "--keep", type=click.Choice(list(KINDS)), multiple=True, help="A type to leave as it is. Repeatable."
        )
        @wraps(command)
        def invoke_with_redaction(
            *args: Any, redact: bool | None, terms: Path | None, keep: tuple[Kind, ...], **rest: Any
        ) -> Any:
            lists = read_document(RedactionLists, terms.read_bytes(), terms.name) if terms else None
            # --terms and --keep imply --redact.
            enabled = bool(default or terms or keep) if redact is None else redact
            redaction = RedactionOptions(enabled, keep, lists, is_explicit=enabled and bool(redact or terms))
            return command(*args, redaction=redaction, **rest)

        return invoke_with_redaction

    return decorate

"""Requires the user's consent before Python from a file runs in this browser."""

from collections.abc import Iterable

import htpy as h
from htpy import Node

from traceloupe.experiments.user_code import UserCode
from traceloupe.records import Record
from traceloupe.ui.components.dialogs import request_form
from traceloupe.ui.components.elements import render_callout, render_collapsible
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.preferences import Setting


class CodeConsent(Record):
    digests: tuple[str, ...] = ()


CODE_CONSENT = Setting("agreed-code", CodeConsent)
"""A browser setting, not a table, so that a backup or a share cannot grant consent for its own code."""


def has_consent(app: App, program: UserCode) -> bool:
    return program.digest in app.get_setting(CODE_CONSENT).digests


def record_consent(app: App, program: UserCode, replaced: UserCode | None = None) -> None:
    """Consent to `replaced` is withdrawn, so that typing does not store a digest per keystroke."""
    if not has_consent(app, program):
        replaced_digest = replaced and replaced.digest
        digests = (digest for digest in app.get_setting(CODE_CONSENT).digests if digest != replaced_digest)
        app.set_setting(CODE_CONSENT, CodeConsent(digests=(*digests, program.digest)))


async def request_consent(app: App, programs: Iterable[UserCode]) -> bool:
    for program in programs:
        if has_consent(app, program):
            continue
        warning = render_callout(
            "This code came in a file. Once it runs, it can read everything in this browser's projects and send it "
            "anywhere. Read it first, and allow it only if you trust it.",
            "warn",
        )
        body = h.div(".stack", data_testid="code-to-agree")[warning, render_code_listing(program)]
        if await request_form(app, f"Allow {program.name} to run?", body, "Allow this code", wide=True) is None:
            return False
        record_consent(app, program)
    return True


def render_code_listing(program: UserCode) -> Node:
    files = program.read_files()
    if not program.wheel:
        return _render_source(program.source)
    return [
        render_collapsible(name, _render_source(text), is_open=".dist-info/" not in name)
        for name, text in files.items()
    ]


def _render_source(source: str) -> Node:
    # Python ends a line at a bare carriage return, and direction marks can make code read as a comment.
    lines = source.replace("\r\n", "\n").replace("\r", "\n")
    visible = "".join(
        character if character.isprintable() or character in "\n\t" else ascii(character)[1:-1] for character in lines
    )
    return h.pre(".code.whole")[visible]

"""The screen of a received share. Nothing is stored until the recipient selects a project."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass

import htpy as h
from htpy import Node

from traceloupe.errors import InputError, StorageError
from traceloupe.exchange.share.document import Share
from traceloupe.exchange.share.encoding import decode_token
from traceloupe.exchange.share.importer import MAX_FILE_BYTES, ShareImportResult, import_share, read_share
from traceloupe.formatting import format_count, format_datetime, truncate
from traceloupe.project.project import get_project_prefix
from traceloupe.ui.components.elements import render_badge, render_button, render_empty_state, render_icon
from traceloupe.ui.framework.actions import KeyBinding, action, on_click
from traceloupe.ui.framework.app import App, Notice
from traceloupe.ui.framework.host import UserFile
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.framework.screens import Screen
from traceloupe.ui.screens.project.projects import is_project_unused, start_project, switch_project
from traceloupe.ui.screens.share.preview import PreviewState, describe_contents, move_preview, render_preview

FILE_TOKEN = "file"
"""Replaces the token in the route when the share was dropped as a file."""
MAX_NAME_LENGTH = 80


@dataclass
class IncomingShareState:
    dropped: Share | None = None
    is_importing: bool = False


@action
async def open_file(app: App, files: list[UserFile]) -> None:
    if files[0].size > MAX_FILE_BYTES:
        raise InputError(f"{files[0].name} is over {MAX_FILE_BYTES >> 20} MB, which no share is.")
    app.get_state(IncomingShareState).dropped = read_share(await files[0].read(), files[0].name)
    app.get_state(PreviewState).index = 0
    app.close_dialog()
    app.navigate("shared", FILE_TOKEN)


def _load_share(app: App) -> Share | str:
    """Return the share, or an error message if it cannot be opened."""
    token = app.route.get_part(0)
    if token == FILE_TOKEN:
        return app.get_state(IncomingShareState).dropped or "The file is no longer open. Drop it on this page again."

    def parse_share() -> Share | str:
        embedded = "" if token else app.host.get_embedded_share()
        source_name = "This page" if embedded else "This link"
        try:
            return read_share(decode_token(embedded or token, source_name), source_name)
        except InputError as error:
            return str(error)

    return app.get_cached("share", token, parse_share)


def render_screen(app: App) -> Node:
    share = _load_share(app)
    if isinstance(share, str):
        return render_empty_state(
            render_icon("unlink"),
            "This share could not be opened",
            share,
            render_button("Go to my work", href="#/review"),
        )
    sender_name = truncate(share.sender, MAX_NAME_LENGTH) or "Someone"
    if share.packet:
        name = truncate(share.packet.reviewer, MAX_NAME_LENGTH)
        heading = f"{sender_name} asks {name} to review {format_count(len(share.items), 'conversation')}"
    else:
        heading = f"{sender_name} shared {describe_contents(share)}"
    return h.div(".scroll", id="page-shared", tabindex=0)[
        h.div(".page.shared", data_testid="shared")[
            h.div(".stack.tight")[
                h.h1(dir="auto")[heading],
                h.p(".row.muted")[
                    h.span(dir="auto")[
                        f"From “{truncate(share.title, MAX_NAME_LENGTH)}”, {format_datetime(share.sent_at)}"
                    ],
                    render_badge("redacted", "info") if share.redacted else render_badge("not redacted", "warn"),
                ],
            ],
            _render_import_options(app, share),
            render_preview(app, share),
        ]
    ]


def _render_import_options(app: App, share: Share) -> Node:
    is_importing = app.get_state(IncomingShareState).is_importing
    previous_project = next(
        (info for info in app.projects if app.host.journal.get(_build_import_key(info.id, share))), None
    )
    start = "Start reviewing" if share.packet and not previous_project else "Open as a new project"
    text = "This is a preview: nothing is stored, and nothing of yours is changed."
    if share.packet:
        text = (
            "Grade each on your own, then send back one file. It opens as a project of its own, in this browser only."
        )
    if share.is_audit:
        text = "Answer yes or no for each, then send back one file. It opens as a project of its own, in this browser."
    # An assignment never joins another project, where the reviewer would see labels and return unrelated ones.
    can_add = not (share.packet or is_project_unused(app) or previous_project == app.project.info)
    return h.div(".share-offer")[
        h.p(".muted.grow")["You have opened this before." if previous_project else text],
        h.div(".row")[
            previous_project
            and render_button(
                f"Continue in “{truncate(previous_project.name, 24)}”",
                on_click(resume_project, previous_project.id, share.is_audit),
                kind="primary",
            ),
            render_button(
                start,
                on_click(accept_share, True),
                kind="plain" if previous_project else "primary",
                disabled=is_importing,
                id="accept-share",
            ),
            render_button(
                f"Add to “{truncate(app.project.info.name, 24)}”", on_click(accept_share, False), disabled=is_importing
            )
            if can_add
            else None,
        ],
    ]


def _build_import_key(project_id: str, share: Share) -> str:
    """Return the storage key that marks `share` as imported.

    An assignment has the same key however often it is sent.
    """
    identity = share.packet or (
        share.sent_at,
        share.title,
        describe_contents(share),
        [item.conversation.id for item in share.items[:9]],
    )
    return f"{get_project_prefix(project_id)}share-{hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]}"


@action
async def resume_project(app: App, project_id: str, is_audit: bool = False) -> None:
    if project_id != app.project.info.id:
        await switch_project(app, project_id)
    app.navigate("monitor" if is_audit else "review")


@action
async def accept_share(app: App, as_new: bool) -> None:
    share, state = _load_share(app), app.get_state(IncomingShareState)
    if isinstance(share, str) or state.is_importing:
        return
    state.is_importing = True
    try:
        with app.track_job("Opening the share"):
            if as_new or share.packet:
                suffix = f"for {share.packet.reviewer}" if share.packet else "(shared)"
                await start_project(app, truncate(f"{share.title} {suffix}", MAX_NAME_LENGTH))
            if share.is_audit:
                from traceloupe.ui.screens.monitor.audits.team import open_part  # Other shares open without it.

                await open_part(app, share)
            else:
                result = await import_share(app.project, share)
    finally:
        state.is_importing = False
    with suppress(StorageError):
        app.host.journal.set(_build_import_key(app.project.info.id, share), "taken")
        if share.packet and not app.preferences.reviewer:
            app.preferences = app.preferences.replace(reviewer=share.packet.reviewer)
    app.list_revision += 1
    if share.is_audit:
        return
    app.navigate("review" if share.items else "judges" if share.judges else "analyze")
    if share.packet:
        text = "Grade each conversation. On a fail, add a code for each failure and tick “Fully coded”."
        app.banners["packet"] = Notice(
            text, "info", render_button("Return my labels", href=build_href("team"), small=True)
        )
    else:
        app.notify(_describe_result(result), "good")


def _describe_result(result: ShareImportResult) -> str:
    counts = (
        (result.conversation_count, "conversation", None),
        (result.label_count, "label", None),
        (result.category_count, "category", "categories"),
        (result.judge_count, "judge version", None),
    )
    added = ", ".join(format_count(*count) for count in counts if count[0])
    retained_note = " Where you had a judge already, yours stays in use." if result.retained_judge_count else ""
    disputed = (
        f" {result.disputed_count:,} to settle under Team, where reviewers disagree." if result.disputed_count else ""
    )
    return (f"Added {added}." if added else "This project had all of it already.") + disputed + retained_note


SCREEN = Screen(
    render_screen,
    [
        KeyBinding(["j"], "Next conversation", lambda app: move_preview(app, 1)),
        KeyBinding(["k"], "Previous conversation", lambda app: move_preview(app, -1)),
    ],
)

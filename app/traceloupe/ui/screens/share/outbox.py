"""The dialog that previews a share and exports it as a link, a page or a file."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import htpy as h
import msgspec
from htpy import Node

from traceloupe.exchange.share import encoding
from traceloupe.exchange.share.builder import ShareBuilder
from traceloupe.exchange.share.document import Share
from traceloupe.exchange.share.importer import read_share
from traceloupe.formatting import build_slug, format_count
from traceloupe.services.shares import mark_share_sent, serialize_share
from traceloupe.ui.components.dialogs import render_dialog_buttons
from traceloupe.ui.components.elements import (
    render_button,
    render_callout,
    render_code_block,
    render_collapsible,
    render_icon,
)
from traceloupe.ui.framework.actions import KeyBinding, action, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.screens.settings.provider import get_provider_settings, load_api_key
from traceloupe.ui.screens.share.preview import PreviewState, describe_contents, move_preview, render_preview

SEND_BUTTON_ID = "share-send"
MAX_RAW_PREVIEW_BYTES = 60_000


@dataclass
class PreparedShare:
    builder: ShareBuilder
    share: Share
    """Parsed from `content`, so the preview shows exactly what is sent."""
    content: bytes
    token: str
    raw: str


@dataclass
class Outbox:
    prepared: PreparedShare | None = None
    progress: float | None = None
    task: asyncio.Task[object] | None = None


def show_outbox(app: App, title: str, render_options: Callable[[App], Node]) -> None:
    keys = [
        KeyBinding(["j"], "Next conversation", lambda app: move_preview(app, 1)),
        KeyBinding(["k"], "Previous conversation", lambda app: move_preview(app, -1)),
    ]
    app.show_dialog(
        title,
        lambda app: [render_options(app), _render_outbox(app)],
        wide=True,
        keys=keys,
        on_close=lambda: _reset_outbox(app),
    )


async def prepare_share(app: App, build_share: Callable[[ShareBuilder], Awaitable[Share]], redact: bool = True) -> None:
    outbox = _reset_outbox(app)
    outbox.task, outbox.progress = asyncio.current_task(), 0
    try:
        with app.track_job("Preparing the share") as job:

            async def advance(done: float, total: float) -> None:
                outbox.progress = done / total
                await job.report_and_yield(done, total)

            builder = ShareBuilder(app.project, app.preferences.reviewer, app.host.now(), redact, advance)
            content = serialize_share(await build_share(builder), get_api_key(app))
        raw = (
            msgspec.json.format(content, indent=1)
            if len(content) < MAX_RAW_PREVIEW_BYTES
            else content[: MAX_RAW_PREVIEW_BYTES + 4]
        )
        share = read_share(content, "The share")
        outbox.prepared = PreparedShare(
            builder, share, content, encoding.encode_token(content), raw.decode(errors="ignore")
        )
    finally:
        if outbox.task is asyncio.current_task():
            outbox.task = outbox.progress = None


def get_api_key(app: App) -> str:
    key = load_api_key(app, get_provider_settings(app).address)
    return key.secret if key else ""


def _reset_outbox(app: App) -> Outbox:
    outbox = app.get_state(Outbox)
    if outbox.task:
        outbox.task.cancel()
    outbox.prepared = outbox.task = outbox.progress = None
    app.get_state(PreviewState).index = 0
    return outbox


def _build_link(app: App, prepared: PreparedShare) -> str | None:
    base = encoding.select_link_base(app.host.page_url, app.preferences.hosted_url, app.host.hosted_url)
    return base and f"{base}#/shared/{prepared.token}"


def _render_outbox(app: App) -> Node:
    outbox = app.get_state(Outbox)
    if (prepared := outbox.prepared) is None:
        progress_row = h.div(".row.muted")["Preparing", h.progress(value=str(outbox.progress), aria_label="Preparing")]
        return [progress_row if outbox.progress is not None else None, render_dialog_buttons()]
    link = _build_link(app, prepared)
    is_link_safe = link is not None and len(link) <= encoding.SAFE_LINK_LENGTH
    save_page_label = [render_icon("download"), "Save as page"]
    is_complete = len(prepared.content) < MAX_RAW_PREVIEW_BYTES
    return [
        h.p(data_testid="share-summary")[
            h.strong[f"This is what goes: {describe_contents(prepared.share)}. "], _render_delivery_hint(link)
        ],
        [render_callout(sentence, "warn") for sentence in prepared.builder.omissions],
        h.div(".share-frame", tabindex=0, role="group", aria_label="Preview")[
            render_preview(app, prepared.share),
            render_collapsible(
                "Exactly as it is sent" if is_complete else "The start of it, as it is sent",
                render_code_block(prepared.raw),
            ),
        ],
        render_dialog_buttons(
            render_button(
                [render_icon("braces"), "Save as file"], on_click(save_file), title="For someone who has Traceloupe"
            ),
            render_button("Copy link anyway", on_click(copy_link))
            if link and not is_link_safe and len(link) <= encoding.MAX_LINK_LENGTH
            else None,
            render_button(save_page_label, on_click(save_page)) if is_link_safe else None,
            render_button(
                [render_icon("link"), "Copy link"] if is_link_safe else save_page_label,
                on_click(copy_link) if is_link_safe else on_click(save_page),
                kind="primary",
                id=SEND_BUTTON_ID,
            ),
            close="Close",
        ),
    ]


def _render_delivery_hint(link: str | None) -> Node:
    page = "Save it as a page: one file that opens in a browser, with nothing to install."
    if link is None:
        settings = h.a(href=build_href("settings"))["Settings"]
        return [page, " For links, name a hosted copy of Traceloupe in ", settings, "."]
    if len(link) > encoding.SAFE_LINK_LENGTH:
        return f"A link would have {format_count(len(link), 'character')}, which chat tools may cut off. {page}"
    return f"It is all in the link ({format_count(len(link), 'character')}), in the part that no server is sent."


def _build_file_name(share: Share) -> str:
    return (
        f"{build_slug(share.title)}-for-{build_slug(share.packet.reviewer)}"
        if share.packet
        else f"{build_slug(share.title)}-share"
    )


def _finish_sending(app: App, prepared: PreparedShare, message: str) -> None:
    mark_share_sent(prepared.builder)
    app.close_dialog()
    app.notify(
        f"{message} {'Personal data is redacted.' if prepared.share.redacted else 'It is not redacted.'}", "good"
    )


@action
async def copy_link(app: App) -> None:
    if (prepared := app.get_state(Outbox).prepared) and (link := _build_link(app, prepared)):
        await app.host.copy_to_clipboard(link)
        _finish_sending(app, prepared, "Link copied. Anyone who has it can read it.")


@action
async def save_page(app: App) -> None:
    if prepared := app.get_state(Outbox).prepared:
        name = f"{_build_file_name(prepared.share)}.html"
        app.host.download(name, encoding.embed_token(await app.host.read_page_source(), prepared.token))
        _finish_sending(app, prepared, f"Saved {name}. It opens with a double click.")


@action
def save_file(app: App) -> None:
    if prepared := app.get_state(Outbox).prepared:
        name = f"{_build_file_name(prepared.share)}.json"
        app.host.download(name, prepared.content)
        _finish_sending(app, prepared, f"Saved {name}. It opens when dropped on Traceloupe.")

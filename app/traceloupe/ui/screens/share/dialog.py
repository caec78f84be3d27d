"""The “Share link” dialog's options."""

from dataclasses import dataclass, field

import htpy as h
from htpy import Node

from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.exchange.share.builder import ShareBuilder
from traceloupe.exchange.share.document import Share
from traceloupe.formatting import format_count
from traceloupe.ui.components.elements import render_callout, render_checkbox, render_segmented_control
from traceloupe.ui.framework.actions import ActionResult, action, on_click, on_toggle
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.review.navigation import get_current_id, get_queue
from traceloupe.ui.screens.settings.provider import get_provider_settings
from traceloupe.ui.screens.share.outbox import SEND_BUTTON_ID, prepare_share, show_outbox

TAXONOMY_SCOPE = "Categories and judges"
SINGLE_SCOPE = "This conversation"


@dataclass
class ShareOptions:
    scopes: dict[str, list[str]] = field(default_factory=dict)
    """Conversation ids by scope title."""
    scope: str = ""
    redact: bool = True
    with_extras: bool = True
    """Include labels with conversations, and judges with categories."""


@action
async def open_share(app: App, conversation_ids: list[str] | None = None) -> None:
    scopes = _build_scopes(app, conversation_ids)
    if not scopes:
        return app.notify("There is nothing to share yet. Load some traces first.")
    options = app.get_state(ShareOptions)
    options.scopes, options.redact, options.with_extras = scopes, True, True
    show_outbox(app, "Share", _render_options)
    is_reviewing = conversation_ids or app.route.screen == "review"
    await choose_scope(app, next(iter(scopes)) if is_reviewing else list(scopes)[-1])
    return app.focus(SEND_BUTTON_ID)


def _build_scopes(app: App, conversation_ids: list[str] | None) -> dict[str, list[str]]:
    rows = app.project.conversations.all_rows
    if conversation_ids:
        existing_ids = [key for key in conversation_ids if key in rows]
        scopes = {
            SINGLE_SCOPE if len(existing_ids) == 1 else f"These {len(existing_ids):,} conversations": existing_ids
        }
    elif app.route.screen == "review":
        current, queue = get_current_id(app), list(get_queue(app).ids)
        scopes = {
            SINGLE_SCOPE: [current] if current else [],
            f"The queue ({len(queue):,})": queue if queue != [current] else [],
        }
    else:
        all_ids = list(app.project.conversations.rows)
        scopes = {f"All {format_count(len(all_ids), 'conversation')}": all_ids}
    scopes = {title: ids for title, ids in scopes.items() if ids}
    return scopes | {TAXONOMY_SCOPE: []} if app.project[CATEGORIES] else scopes


def _render_options(app: App) -> Node:
    options = app.get_state(ShareOptions)
    extras = "With judges and their examples" if options.scope == TAXONOMY_SCOPE else "With labels and notes"
    return [
        h.div(".row.share-choices")[
            render_segmented_control(
                "What", [(scope, on_click(choose_scope, scope), scope == options.scope) for scope in options.scopes]
            ),
            render_checkbox("Redact personal data", options.redact, on_toggle(set_redact)),
            render_checkbox(extras, options.with_extras, on_toggle(set_with_extras)),
        ],
        None if options.redact else render_callout("Not redacted. Only keys, tokens and passwords are hidden.", "warn"),
    ]


async def _refresh_share(app: App) -> None:
    options = app.get_state(ShareOptions)

    async def build_share(builder: ShareBuilder) -> Share:
        if options.scope == TAXONOMY_SCOPE:
            return await builder.build_taxonomy_share(get_provider_settings(app), options.with_extras)
        return await builder.build_conversation_share(options.scopes[options.scope], options.with_extras)

    await prepare_share(app, build_share, options.redact)


@action
async def choose_scope(app: App, scope: str) -> None:
    app.get_state(ShareOptions).scope = scope
    await _refresh_share(app)


@action
def set_redact(app: App, value: bool) -> ActionResult:
    app.get_state(ShareOptions).redact = value
    return _refresh_share(app)


@action
def set_with_extras(app: App, value: bool) -> ActionResult:
    app.get_state(ShareOptions).with_extras = value
    return _refresh_share(app)

"""The Settings screen."""

import re

import htpy as h
from htpy import Node

from traceloupe.errors import InputError
from traceloupe.ui.components.dialogs import render_dialog_buttons
from traceloupe.ui.components.elements import (
    render_button,
    render_card,
    render_code_block,
    render_field,
    render_icon,
    render_page_layout,
    render_segmented_control,
)
from traceloupe.ui.framework.actions import action, on_change, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.screens import Screen
from traceloupe.ui.screens.settings.connection import render_connection_card
from traceloupe.ui.screens.settings.limits import render_limits_card, render_prices_card

THEMES = {"system": "As the system", "light": "Light", "dark": "Dark"}


def render_screen(app: App) -> Node:
    return render_page_layout(
        "Settings",
        h.div(".settings.stack")[
            render_connection_card(app),
            render_limits_card(app),
            render_prices_card(app),
            _render_team_card(app),
            _render_appearance_card(app),
            _render_about_card(),
        ],
        subtitle="Saved in this browser as you go. No export or share holds your key or your provider’s address.",
    )


def _render_team_card(app: App) -> Node:
    preferences = app.preferences
    name = h.input(on_change(set_reviewer), name="reviewer", value=preferences.reviewer, autocomplete="name")
    hosted = h.input(
        on_change(set_hosted_url),
        name="hosted_url",
        value=preferences.hosted_url,
        placeholder=app.host.hosted_url or "https://…",
        autocomplete="off",
        spellcheck="false",
    )
    return render_card(
        "Working with others",
        h.div(".columns")[
            render_field("Your name", name, "Goes on the labels that you make, so reviewers can be told apart."),
            render_field("Hosted copy", hosted, "Where share links open when this page runs from disk."),
        ],
    )


def _render_appearance_card(app: App) -> Node:
    items = [(title, on_click(set_theme, name), name == app.preferences.theme) for name, title in THEMES.items()]
    return render_card("Appearance", actions=render_segmented_control("Theme", items))


def _render_about_card() -> Node:
    return render_card(
        "About",
        h.p(".muted")["Traceloupe is one file that works offline, with no account. It is open source (MIT licence)."],
        h.div(".row")[
            render_button([render_icon("download"), "Download this app"], on_click(download_app)),
            render_button("Licences of bundled parts", on_click(show_notices)),
            h.span(".hint")["The download holds none of your data."],
        ],
    )


@action
def set_reviewer(app: App, name: str) -> None:
    app.preferences = app.preferences.replace(reviewer=" ".join(name.split()))


@action
def set_theme(app: App, theme: str) -> None:
    app.preferences = app.preferences.replace(theme=theme)


@action
def set_hosted_url(app: App, text: str) -> None:
    url = text.strip().partition("#")[0]
    if url and ":" not in url.partition("/")[0]:
        url = f"https://{url}"
    if url and not re.fullmatch(r"https?://[^\s/]\S*", url, re.IGNORECASE):
        raise InputError("The hosted copy was not saved. Enter a web address that starts with https://.")
    app.preferences = app.preferences.replace(hosted_url=url)


@action
async def download_app(app: App) -> None:
    app.host.download("traceloupe.html", await app.host.read_page_source())


@action
async def show_notices(app: App) -> None:
    notices = render_code_block((await app.host.read_asset("notices.txt")).decode())
    app.show_dialog("Licences of bundled parts", lambda _: [notices, render_dialog_buttons(close="Close")], wide=True)


SCREEN = Screen(render_screen)

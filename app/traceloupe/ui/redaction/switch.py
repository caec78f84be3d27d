"""The Redact switch. The page imports this module at start-up, so it loads the detectors only once it is on."""

from functools import cache
from typing import TYPE_CHECKING

from htpy import Node

from traceloupe.privacy.rules import RedactionRules
from traceloupe.ui.components.elements import format_aria_boolean, render_button, render_icon
from traceloupe.ui.components.markup import render_to_markup
from traceloupe.ui.framework.actions import action, on_click
from traceloupe.ui.framework.app import App

if TYPE_CHECKING:
    from traceloupe.ui.redaction.html_filter import HtmlFilter


@action
def toggle_redaction(app: App) -> None:
    if html_filter := get_html_filter(app):
        html_filter.context.cancel_pending()
    app.preferences = app.preferences.replace(redact_timeline=not app.preferences.redact_timeline)


@cache
def render_switch(is_on: bool, *, in_dialog: bool = False) -> Node:
    """A dialog has its own, since it blocks the header."""
    return render_to_markup(
        render_button(
            [render_icon("eye-off"), "Redact screen" if in_dialog else "Redact"],
            on_click(toggle_redaction),
            kind="quiet",
            aria_pressed=format_aria_boolean(is_on),
            title="Hide personal data on every screen (r)",
            data_testid="dialog-redact-switch" if in_dialog else "redact-switch",
        )
    )


def get_display_rules(app: App) -> RedactionRules | None:
    """Return the project's rules, forced to enabled, while the switch is on; else None."""
    if not app.preferences.redact_timeline:
        return None
    rules = app.project.redaction
    return rules if rules.enabled else app.get_cached("display rules", rules, lambda: rules.replace(enabled=True))


def get_html_filter(app: App) -> HtmlFilter | None:
    """Return the filter for the project's rules, or None while the switch is off."""
    if (rules := get_display_rules(app)) is None:
        return None
    from traceloupe.ui.redaction.html_filter import HtmlFilter

    return app.get_cached("html filter", (rules,), lambda: HtmlFilter(app, rules))

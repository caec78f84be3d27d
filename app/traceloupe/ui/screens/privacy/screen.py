"""The Privacy screen: redaction switches and a live preview."""

from dataclasses import dataclass

import htpy as h
from htpy import Node

from traceloupe.formatting import format_count
from traceloupe.privacy.placeholders import PLACEHOLDER
from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import KINDS, Kind, RedactionRules
from traceloupe.services import redaction
from traceloupe.ui.components.elements import (
    render_callout,
    render_card,
    render_checkbox,
    render_field,
    render_page_layout,
    render_textarea,
)
from traceloupe.ui.components.markup import render_to_markup
from traceloupe.ui.framework.actions import action, on_input, on_toggle
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.screens import Screen
from traceloupe.ui.screens.privacy.lists import render_lists_card
from traceloupe.ui.screens.privacy.name_scan import render_names_card

MAX_PREVIEW_LENGTH = 100_000
SAMPLE = (
    "I'm Jane Doe from Acme Corp. Order #W2378156 ($249.99) never reached 12 Mill Road, Denver, CO 80203. "
    "Write to jane@example.com or call (415) 555-0132.\n"
    '{"user_id": "jane_doe_42", "card": "4111 1111 1111 1111"}'
)


@dataclass
class _PreviewState:
    text: str = SAMPLE


def render_screen(app: App) -> Node:
    rules, text = app.project.redaction, app.get_state(_PreviewState).text
    return render_page_layout(
        "Privacy",
        app.get_cached("privacy switches", rules, lambda: render_to_markup(_render_switches(rules))),
        app.get_cached("privacy trial", (rules, text), lambda: render_to_markup(_render_preview(rules, text))),
        render_lists_card(app),
        render_names_card(app),
        subtitle="Your traces stay in this browser, unchanged. Personal data is hidden in what you send or export.",
    )


def _render_switches(rules: RedactionRules) -> Node:
    main_switch = render_checkbox(
        h.strong["Redact what leaves this machine"], rules.enabled, on_toggle(set_enabled), role="switch"
    )
    kinds = [
        render_checkbox(label, kind not in rules.off, on_toggle(set_kind_enabled, kind), disabled=not rules.enabled)
        for kind, label in KINDS.items()
    ]
    return render_card(
        None,
        h.div[
            main_switch,
            h.p(".muted")[
                "Model calls, copied text, links, shared files, CSV, reports and other exports. "
                "The backup and the feedback file stay whole, since they exist to restore your work."
            ],
        ],
        None
        if rules.enabled
        else render_callout("Redaction is off. Text goes to models and into exports as written.", "warn"),
        h.fieldset(".privacy-kinds")[h.legend(".visually-hidden")["What to hide"], kinds],
        h.p(".hint")["A change here changes what judges read, so validated judges need validating again."],
    )


def _render_preview(rules: RedactionRules, text: str) -> Node:
    is_too_long = len(text) > MAX_PREVIEW_LENGTH
    redacted = Redactor.from_values(rules, text[:MAX_PREVIEW_LENGTH]).redact_text(text[:MAX_PREVIEW_LENGTH])
    nodes: list[Node] = []
    offset = 0
    for match in PLACEHOLDER.finditer(redacted):
        nodes += (redacted[offset : match.start()], h.mark[match[0]])
        offset = match.end()
    summary = f"{format_count(len(nodes) // 2, 'value')} hidden."
    return render_card(
        "Try it",
        h.div(".columns.privacy-trial")[
            render_field(
                "Your text",
                render_textarea(text, on_input(set_preview_text), id="privacy-trial", rows=6, spellcheck="false"),
            ),
            h.div(".field")[
                h.span(".field-label")["What would be sent"],
                h.div(".prewrap.privacy-preview", data_testid="redaction-preview", dir="auto", tabindex=0)[
                    nodes, redacted[offset:]
                ],
                h.p(".hint")[
                    summary, f" Only the first {MAX_PREVIEW_LENGTH:,} characters are shown." if is_too_long else None
                ],
            ],
        ],
        subtitle="Detection misses some names and addresses. Paste a real message to see how it does; it is not saved.",
    )


@action
def set_enabled(app: App, is_enabled: bool) -> None:
    redaction.set_redaction_enabled(app.project, is_enabled)


@action
def set_kind_enabled(app: App, is_enabled: bool, kind: Kind) -> None:
    redaction.set_kind_enabled(app.project, kind, is_enabled)


@action
def set_preview_text(app: App, text: str) -> None:
    app.get_state(_PreviewState).text = text


SCREEN = Screen(render_screen)

"""Shows how redaction changes what a judge reads, and lets a judge keep a type of personal data."""

from collections.abc import Iterable

import htpy as h
from htpy import Node

from traceloupe.formatting import truncate
from traceloupe.judges.validation import JudgeValidator
from traceloupe.judges.verdicts import Verdict
from traceloupe.privacy.redactor import Redactor, create_prompt_redactor
from traceloupe.privacy.rules import KINDS, Kind
from traceloupe.traces.conversation import Conversation
from traceloupe.ui.components.elements import render_button, render_callout
from traceloupe.ui.framework.actions import action, on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.judges.state import ensure_saved_version, update_version

MAX_LISTED_VALUES = 20


def render_prompt_redaction(app: App, validator: JudgeValidator) -> Node:
    """List the values that are replaced in the prompt, and the types that this judge keeps."""
    version = validator.version
    rules = app.project.redaction.keep_kinds(version.kept_kinds)
    originals = app.get_cached(
        "prompt values", (version.prompt, rules), lambda: create_prompt_redactor(version.prompt, rules).originals
    )
    chips = [
        h.span(".chip")[h.bdi[truncate(value, 60)], f" → {placeholder}"]
        for placeholder, value in list(originals.items())[:MAX_LISTED_VALUES]
    ]
    unlisted_count = len(originals) - len(chips)
    return [
        h.div(data_testid="prompt-values")[
            h.p(".hint")["Replaced before sending. Each gets the same placeholder in every conversation."],
            h.div(".chips")[chips, h.span(".hint")[f"and {unlisted_count:,} more"] if unlisted_count else None],
        ]
        if chips
        else None,
        [
            h.div(".row", data_testid="kept-kind")[
                h.span(".hint.grow")[f"Not redacted for this judge, in its calls and its export: {KINDS[kind]}."],
                render_button("Redact again", on_click(set_kind_kept, version.category_id, kind, False), small=True),
            ]
            for kind in version.kept_kinds
        ],
    ]


def render_cited_placeholders(
    app: App, validator: JudgeValidator, verdict: Verdict, conversation: Conversation
) -> Node:
    """Say which types were hidden in the steps that `verdict` cites, and offer to keep each."""
    version = validator.version
    rules = app.project.redaction.keep_kinds(version.kept_kinds)
    if version.kind != "model" or not rules.enabled or not verdict.steps:
        return None
    kinds = app.get_cached(
        "cited kinds",
        (conversation.id, conversation.digest, verdict.steps, rules),
        lambda: Redactor(rules, conversation).list_step_kinds(verdict.steps),
    )
    if not kinds:
        return None
    titles = dict[str, str](KINDS.items(), term="Your terms", media="Embedded files")
    return render_callout(
        h.div(".stack", data_testid="cited-placeholders")[
            h.p[
                "The judge saw placeholders in the steps that it cites, which may explain its verdict. Hidden there: ",
                ", ".join(titles[kind] for kind in kinds),
                ".",
            ],
            _render_keep_buttons(version.category_id, (kind for kind in KINDS if kind in kinds)),
        ]
    )


def _render_keep_buttons(category_id: str, kinds: Iterable[Kind]) -> Node:
    buttons = [
        render_button(
            f"Keep for this judge: {KINDS[kind]}", on_click(set_kind_kept, category_id, kind, True), small=True
        )
        for kind in kinds
    ]
    hint = h.p(".hint")["A kept type goes to your model provider as written, for this judge only."]
    return [h.div(".row")[buttons], hint] if buttons else None


@action
def set_kind_kept(app: App, category_id: str, kind: Kind, is_kept: bool) -> None:
    kept_kinds = ensure_saved_version(app, category_id).kept_kinds
    update_version(
        app, category_id, kept_kinds=tuple(key for key in KINDS if (is_kept if key == kind else key in kept_kinds))
    )
    app.notify(f"{KINDS[kind]}: {'kept' if is_kept else 'redacted'} for this judge. Validate it again.")

"""The right pane: verdict, comment, codes and pins."""

import htpy as h
from htpy import Node

from traceloupe.formatting import format_datetime, truncate
from traceloupe.review.counts import get_label_counts
from traceloupe.review.labels import Label, Pin, Verdict
from traceloupe.ui.components.elements import (
    format_aria_boolean,
    render_button,
    render_callout,
    render_checkbox,
    render_icon,
    render_icon_button,
    render_textarea,
)
from traceloupe.ui.components.markup import render_to_markup
from traceloupe.ui.framework.actions import on_click, on_input, on_keys, on_leave, on_toggle
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.screens.review import grading
from traceloupe.ui.screens.review.links import build_queue_href
from traceloupe.ui.screens.review.navigation import show_next_unreviewed

SAMPLING_DESCRIPTIONS = {
    "queue": "in queue order",
    "random": "from a random sample",
    "stratified": "from a stratified sample",
    "outliers": "as an outlier",
    "diverse": "from a diverse sample",
    "similar": "for being like another",
    "filter": "through a filter",
    "judge": "because a judge flagged it",
    "imported": "from imported labels",
}


def render_feedback_pane(app: App, conversation_id: str) -> Node:
    label, counts = grading.get_current_label(app), get_label_counts(app.project)
    entry, numbered = grading.get_code_input(app), tuple(grading.list_numbered_codes(app))
    advance = app.preferences.advance_after_grading
    codes_key = label.codes, label.suggested_codes, label.fully_coded, numbered, entry.input_text, entry.selected_index
    return [
        h.div(".feedback.scroll")[
            app.get_cached(
                "verdicts", (label.verdict, label.deferred), lambda: render_to_markup(_render_verdict_buttons(label))
            ),
            _render_changed_notice(label) if conversation_id in counts.changed else None,
            render_callout(
                ["Reviewers disagree. ", h.a(href=build_href("team", "settle", conversation_id))["Settle it"], "."],
                "warn",
            )
            if label.disputed
            else None,
            h.div(".field")[
                h.label(".field-label", for_="comment")["Comment", h.kbd["/"]],
                render_textarea(
                    label.comment,
                    on_input(grading.set_comment),
                    id="comment",
                    rows=4,
                    placeholder="What is the first thing that went wrong?",
                ),
            ],
            app.get_cached("codes", codes_key, lambda: render_to_markup(_render_codes(app, label, entry, numbered))),
            h.p(".hint")["Codes on a Pass count in no category."] if label.verdict == "pass" and label.codes else None,
            _render_annotations(app, conversation_id, label),
            _render_edit_metadata(label),
        ],
        app.get_cached("feedback foot", advance, lambda: render_to_markup(_render_footer(advance))),
    ]


def _render_verdict_buttons(label: Label) -> Node:
    def render_verdict_button(verdict: Verdict, symbol: Node) -> Node:
        is_selected = label.verdict == verdict
        return h.button(
            on_click(grading.set_verdict, verdict),
            class_=["button", "verdict", verdict],
            type="button",
            aria_pressed=format_aria_boolean(is_selected),
            aria_keyshortcuts=verdict[0],
        )[symbol, verdict.capitalize(), h.kbd(aria_hidden="true")[verdict[0]]]

    return h.div(".verdicts")[
        render_verdict_button("pass", render_icon("check")),
        render_verdict_button("fail", render_icon("x")),
        render_icon_button(
            render_icon("clock"),
            "Defer (d)",
            on_click(grading.toggle_deferred),
            aria_pressed=format_aria_boolean(label.deferred),
        ),
    ]


def _render_changed_notice(label: Label) -> Node:
    keep_button = h.button(".link", on_click(grading.set_verdict, label.verdict), type="button")["Keep the verdict"]
    return render_callout(["Changed since review: a later export updated this trace. ", keep_button], "warn")


def _render_codes(app: App, label: Label, entry: grading.CodeInputState, numbered: tuple[str, ...]) -> Node:
    options = grading.list_completions(app)
    chips = [
        *(
            h.span(".chip.active")[
                h.span(".truncate")[code],
                render_icon_button(render_icon("x"), f"Remove code {code}", on_click(grading.remove_code, code)),
            ]
            for code in label.codes
        ),
        *(_render_suggestion(code) for code in label.suggested_codes),
    ]
    return h.div(".field")[
        h.label(".field-label", for_="code")["Open codes", h.kbd["c"]],
        h.div(".chips", data_testid="codes")[chips],
        h.div(".combo")[
            h.input(
                "#code",
                on_input(grading.set_code_input),
                on_leave(grading.add_typed_code),
                on_keys(grading.handle_code_key, "Enter", "ArrowDown", "ArrowUp", *(["Tab"] if options else [])),
                value=entry.input_text,
                placeholder="Name the failure, then Enter",
                autocomplete="off",
                dir="auto",
                role="combobox",
                aria_autocomplete="list",
                aria_controls="completions",
                aria_expanded=format_aria_boolean(bool(options)),
                aria_activedescendant=f"completion-{entry.selected_index}" if entry.selected_index >= 0 else None,
            ),
            h.div("#completions.completions", role="listbox", aria_label="Codes in use", hidden=not options)[
                [_render_completion(index, code, entry.selected_index) for index, code in enumerate(options)]
            ],
        ],
        render_checkbox(
            ["Fully coded ", h.span(".hint")["every failure has a code"]],
            label.fully_coded,
            on_toggle(grading.set_fully_coded),
        ),
        h.div(".numbered-codes")[
            [
                h.button(
                    on_click(grading.toggle_code, code),
                    type="button",
                    aria_pressed=format_aria_boolean(code in label.codes),
                )[h.kbd[number], h.span(".truncate")[code], render_icon("check") if code in label.codes else None]
                for number, code in enumerate(numbered, 1)
            ]
        ],
    ]


def _render_suggestion(code: str) -> Node:
    return h.span(".chip.suggested", title="Suggested by a model. It counts only once you accept it.")[
        h.span(".truncate")[f"{code}?"],
        render_icon_button(render_icon("check"), f"Accept suggested code {code}", on_click(grading.add_code, code)),
        render_icon_button(render_icon("x"), f"Reject suggested code {code}", on_click(grading.remove_code, code)),
    ]


def _render_completion(index: int, code: str, selected_index: int) -> Node:
    return h.div(
        ".menu-item",
        on_click(grading.add_code, code),
        id=f"completion-{index}",
        role="option",
        aria_selected=format_aria_boolean(index == selected_index),
        data_keep_focus=True,
    )[h.span(".truncate")[code], h.span(".hint")["Tab"] if index == max(0, selected_index) else None]


def _render_annotations(app: App, conversation_id: str, label: Label) -> Node:
    def render_step_link(step: int) -> Node:
        return h.a(href=build_queue_href(conversation_id, step, **app.route.query))[f"Step {step + 1}"]

    def render_pin(index: int, pin: Pin) -> Node:
        text = " · ".join(filter(None, (pin.code, pin.note, pin.quote and f"“{truncate(pin.quote, 80)}”")))
        remove = render_icon_button(render_icon("x"), "Remove pin", on_click(grading.remove_pin, index))
        return h.div(".mark")[
            render_icon("pin"), h.span(".grow.prewrap")[render_step_link(pin.step), " ", text], remove
        ]

    first = label.first_failure
    lines = [render_pin(index, pin) for index, pin in enumerate(label.pins)]
    if first is not None:
        unmark = render_icon_button(
            render_icon("x"), "Unmark first failure", on_click(grading.mark_first_failure, first)
        )
        lines.insert(
            0,
            h.div(".mark")[render_icon("flag"), h.span(".grow")[render_step_link(first), " went wrong first"], unmark],
        )
    return h.div[lines] if lines else None


def _render_edit_metadata(label: Label) -> Node:
    if not (label.verdict and label.reviewed_at):
        return None
    reviewer_prefix = f"{label.reviewer}, " if label.reviewer else ""
    return h.p(".hint")[
        f"{reviewer_prefix}{format_datetime(label.reviewed_at)}. Picked {SAMPLING_DESCRIPTIONS[label.picked_by]}."
    ]


def _render_footer(advance: bool) -> Node:
    return h.div(".feedback-foot")[
        render_checkbox("Advance after grading", advance, on_toggle(grading.set_advance)),
        render_button(["Next to do", h.kbd["n"]], on_click(show_next_unreviewed), small=True, title="Next unreviewed"),
    ]

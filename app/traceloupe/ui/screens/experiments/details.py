"""The page of one row: its input, retrieved context, output, and each evaluator's explanation."""

import htpy as h
from htpy import Node

from traceloupe.experiments.conversations import FORMAT, build_steps, format_review_id
from traceloupe.experiments.runs import Metric, Row, RowError
from traceloupe.formatting import format_duration, truncate
from traceloupe.traces.conversation import Conversation
from traceloupe.ui.components.elements import (
    render_badge,
    render_button,
    render_callout,
    render_card,
    render_collapsible,
    render_icon,
    render_icon_button,
    render_page_layout,
)
from traceloupe.ui.components.timeline.view import Annotations, render_timeline
from traceloupe.ui.framework.actions import on_click
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import Route
from traceloupe.ui.screens.datasets.examples import summarize_value
from traceloupe.ui.screens.experiments.draft import get_run_rows
from traceloupe.ui.screens.experiments.navigation import (
    get_current_run,
    get_row_index,
    get_visible_indexes,
    move_row,
    render_run_not_found,
)
from traceloupe.ui.screens.experiments.score_components import get_metric_title, render_score_badge, render_value

_MAX_PASSAGES = 100
_MAX_METADATA_FIELDS = 30


def render_main(app: App) -> Node:
    run, index = get_current_run(app), get_row_index(app)
    if not run or not 0 <= index < len(rows := get_run_rows(app, run)):
        return render_run_not_found()
    row, visible_indexes = rows[index], get_visible_indexes(app, run)
    facts = [
        f"Example {row.example_id}",
        f"Try {row.repetition + 1} of {run.repetitions}" if run.repetitions > 1 else "",
        f"Took {format_duration(row.duration)}" if row.duration else "",
        *(f"Trace {trace_id}" for trace_id in row.trace_ids[:1]),
    ]
    return render_page_layout(
        truncate(summarize_value(row.input), 80),
        render_callout("This row came in a redacted file. Its scores were given to the original text.")
        if row.redacted
        else None,
        h.div(".experiment-details", data_testid="row-details")[
            h.div(".stack")[
                render_card("Output", _render_output(row)),
                render_card("Reference", render_value(row.reference)) if row.reference is not None else None,
                _render_context(row),
                _render_conversation(app, row, format_review_id(run, index)),
            ],
            h.div(".stack")[
                render_card(
                    "Scores",
                    [_render_score(row, metric) for metric in run.metrics]
                    or h.p(".muted")["This run has no evaluators."],
                ),
                _render_metadata(row),
            ],
        ],
        subtitle=[
            " · ".join(filter(None, facts)),
            [" ", render_badge("request redacted")] if row.request_redacted else None,
        ],
        actions=[
            render_button(
                [render_icon("arrow-left"), truncate(run.name, 30), h.kbd["u"]],
                href=Route("experiments", ("run", run.id), app.route.query).fragment,
            ),
            h.span(".hint")[f"{visible_indexes.index(index) + 1:,} of {len(visible_indexes):,}"]
            if index in visible_indexes
            else None,
            render_icon_button(render_icon("chevron-up"), "Previous row (k)", on_click(move_row, -1)),
            render_icon_button(render_icon("chevron-down"), "Next row (j)", on_click(move_row, 1)),
        ],
        key=f"{run.id}-{index}",
    )


def _render_output(row: Row) -> Node:
    if row.error is not None:
        return render_callout(h.div(".prewrap")[row.error], "bad")
    return h.p(".muted")["The target has not been asked yet."] if row.waiting else render_value(row.output)


def _render_metadata(row: Row) -> Node:
    pairs = [
        [h.dt[name], h.dd(dir="auto")[summarize_value(value)]]
        for name, value in list(row.metadata.items())[:_MAX_METADATA_FIELDS]
    ]
    return render_card("Metadata", h.dl(".facts")[pairs]) if pairs else None


def _render_context(row: Row) -> Node:
    if row.waiting or row.error is not None:
        return None
    if not row.context:
        reason = "The retriever found nothing." if row.found_nothing else "The target did not say what it retrieved."
        return render_card("Context", h.p(".muted")[reason])
    omitted_count = len(row.context) - _MAX_PASSAGES
    return render_card(
        "Context",
        h.ol(".experiment-context")[[h.li[render_value(item)] for item in row.context[:_MAX_PASSAGES]]],
        h.p(".hint")[f"And {omitted_count:,} more, which are in the export."] if omitted_count > 0 else None,
    )


def _render_conversation(app: App, row: Row, conversation_id: str) -> Node:
    """Render the conversation that evaluators read, or only the input while there is no output."""
    if row.waiting or row.error is not None:
        return render_card("Input", render_value(row.input))
    try:
        steps, sent_count = app.get_cached("row steps", (conversation_id, row), lambda: build_steps(row))
    except RowError as error:
        return render_card("Input", render_callout(str(error), "bad"), render_value(row.input))
    hint = f"The target's output starts at step {sent_count + 1}. Earlier steps are its input, which is not scored."
    marks = Annotations(current=sent_count if 0 < sent_count < len(steps) else None)
    return render_card(
        "Conversation",
        h.p(".hint")[hint] if sent_count else None,
        render_timeline(app, Conversation(conversation_id, FORMAT, steps), marks),
        render_collapsible("The example's input", render_value(row.input)),
    )


def _render_score(row: Row, metric: Metric) -> Node:
    score = row.score_by(metric.name)
    reason = (score.error or score.explanation or score.label) if score else "Not scored."
    return h.div(".experiment-score")[
        h.div(".row")[
            h.strong(".grow", title=metric.description or None)[get_metric_title(metric)],
            render_score_badge(score, metric),
        ],
        reason and h.p(".muted.prewrap", dir="auto")[reason],
    ]

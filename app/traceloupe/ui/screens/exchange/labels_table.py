"""The dialog that joins a table of labels to the project's conversations."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import islice

import htpy as h
from htpy import Node

from traceloupe.exchange.labels_table import (
    ID_FIELD,
    METADATA_PREFIX,
    THREAD_FIELD,
    JoinConfig,
    JoinResult,
    LabelsTable,
    guess_join_config,
    join_labels,
    list_conversation_fields,
)
from traceloupe.formatting import format_count, truncate
from traceloupe.review.labels import Verdict
from traceloupe.review.verdict_names import guess_verdicts
from traceloupe.services.label_tables import list_joinable_conversations, plan_table_import
from traceloupe.ui.components.dialogs import render_dialog_buttons
from traceloupe.ui.components.elements import (
    render_button,
    render_callout,
    render_checkbox,
    render_field,
    render_select,
    render_stat,
    render_table,
)
from traceloupe.ui.components.verdict_table import MAX_VERDICT_VALUES, render_verdict_table
from traceloupe.ui.framework.actions import Form, action, on_change, on_click, on_submit, on_toggle
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.exchange.import_plan import confirm_and_import, render_label

MAX_PREVIEW_ROWS = 3
MAX_LISTED_KEYS = 5
_COLUMN_PREFIX = "column:"
_DEFAULT_VERDICTS: dict[str, Verdict | None] = {"": None, "fail": "fail", "pass": "pass"}


@dataclass
class JoinDraft:
    tables: dict[str, LabelsTable] = field(default_factory=dict)
    sheet: str = ""
    config: JoinConfig = field(default_factory=JoinConfig)
    """Replaced on each change, since it is a cache key."""
    conversation_fields: list[str] = field(default_factory=list)
    verdict_counts: Counter[str] = field(default_factory=Counter)

    @property
    def table(self) -> LabelsTable:
        return self.tables[self.sheet]


def open_join_dialog(app: App, file_name: str, tables: dict[str, LabelsTable]) -> None:
    draft = app.get_state(JoinDraft)
    draft.tables, draft.conversation_fields = tables, list_conversation_fields(list_joinable_conversations(app.project))
    select_sheet(app, max(tables, key=lambda title: len(tables[title].rows)))
    app.show_dialog(f"Import labels from {file_name}", _render_dialog, wide=True)


def get_join_result(app: App) -> JoinResult:
    draft = app.get_state(JoinDraft)
    return app.get_cached(
        "labels join",
        (draft.table, draft.config, app.project.conversations.revision),
        lambda: join_labels(draft.table, list_joinable_conversations(app.project), draft.config),
    )


def _render_dialog(app: App) -> Node:
    draft, result = app.get_state(JoinDraft), get_join_result(app)
    config, columns = draft.config, {column: truncate(column, 60) for column in draft.table.columns}
    field_titles = {name: name.removeprefix(METADATA_PREFIX) for name in draft.conversation_fields} | {
        ID_FIELD: "Id or source id",
        THREAD_FIELD: "Thread id",
    }
    verdict_options = {"": "None", "fail": "Every row fails", "pass": "Every row passes"} | {
        _COLUMN_PREFIX + column: title for column, title in columns.items()
    }
    verdict_source = _COLUMN_PREFIX + config.verdict_column if config.verdict_column else config.default_verdict or ""

    def render_option(title: str, name: str, options: dict[str, str]) -> Node:
        return render_field(title, render_select(options, getattr(config, name), on_change(set_join_option, name)))

    return h.form(".stack", on_submit(submit_join), data_testid="labels-join")[
        h.div(".mapping")[
            h.div(".stack")[
                render_field("Sheet", render_select(list(draft.tables), draft.sheet, on_change(select_sheet)))
                if len(draft.tables) > 1
                else None,
                h.div(".mapping-fields")[
                    render_option("Match this column", "key_column", columns),
                    render_option("To the conversation's", "conversation_field", field_titles),
                    render_option("Comment", "comment_column", {"": "None"} | columns),
                    render_option("Codes", "codes_column", {"": "None"} | columns),
                ],
                render_field("Verdict", render_select(verdict_options, verdict_source, on_change(set_verdict_source))),
                render_verdict_table(
                    draft.verdict_counts, config.verdicts, lambda value, verdict: on_click(set_verdict, value, verdict)
                )
                if config.verdict_column
                else None,
            ],
            h.div(".stack")[_render_counts(config, result), _render_preview(app, result)],
        ],
        render_dialog_buttons(
            render_button(
                f"Import {format_count(len(result.labels), 'label')}",
                kind="primary",
                type="submit",
                disabled=not result.labels,
            )
        ),
    ]


def _render_counts(config: JoinConfig, result: JoinResult) -> Node:
    keys = list(dict.fromkeys(result.unmatched_keys))
    listed_keys = ", ".join(truncate(key, 40) or "(empty)" for key in keys[:MAX_LISTED_KEYS])
    return [
        h.div(".stats", data_testid="join-counts")[
            render_stat("Matched rows", f"{result.matched_count:,}"),
            render_stat("Unmatched rows", f"{len(result.unmatched_keys):,}"),
        ],
        h.p(".hint")[f"Not found, so left out: {listed_keys}{' and more' if len(keys) > MAX_LISTED_KEYS else ''}."]
        if keys
        else None,
        render_callout(
            [
                h.p[f"{format_count(result.ambiguous_count, 'row matches', 'rows match')} several conversations."],
                render_checkbox(
                    "Label them all, instead of leaving those rows out",
                    config.allows_multiple_matches,
                    on_toggle(set_allows_multiple_matches),
                ),
            ],
            "warn",
        )
        if result.ambiguous_count
        else None,
        render_callout(
            f"{format_count(result.contradiction_count, 'conversation')} will get no verdict, "
            "because one row passes and another fails.",
            "warn",
        )
        if result.contradiction_count
        else None,
    ]


def _render_preview(app: App, result: JoinResult) -> Node:
    summaries = app.project.conversations.all_rows
    rows = [
        [truncate(summaries[key].title, 60), render_label(label)]
        for key, label in islice(result.labels.items(), MAX_PREVIEW_ROWS)
    ]
    return render_table(["Conversation", "Label"], rows) if rows else None


@action
def select_sheet(app: App, sheet: str) -> None:
    draft = app.get_state(JoinDraft)
    draft.sheet = sheet
    config = draft.config = guess_join_config(draft.table, list_joinable_conversations(app.project))
    set_verdict_source(
        app, _COLUMN_PREFIX + config.verdict_column if config.verdict_column else config.default_verdict or ""
    )


@action
def set_join_option(app: App, value: str, name: str) -> None:
    draft = app.get_state(JoinDraft)
    draft.config = replace(draft.config, **{name: value})  # type: ignore[arg-type]


@action
def set_verdict_source(app: App, source: str) -> None:
    draft = app.get_state(JoinDraft)
    column = "" if source in _DEFAULT_VERDICTS else source.removeprefix(_COLUMN_PREFIX)
    draft.verdict_counts = draft.table.count_values(column)
    verdicts = guess_verdicts([value for value, _ in draft.verdict_counts.most_common(MAX_VERDICT_VALUES)], column)
    draft.config = replace(
        draft.config, verdict_column=column, verdicts=verdicts, default_verdict=_DEFAULT_VERDICTS.get(source)
    )


@action
def set_verdict(app: App, value: str, verdict: Verdict | None) -> None:
    draft = app.get_state(JoinDraft)
    draft.config = replace(draft.config, verdicts=draft.config.verdicts | {value: verdict})


@action
def set_allows_multiple_matches(app: App, checked: bool) -> None:
    draft = app.get_state(JoinDraft)
    draft.config = replace(draft.config, allows_multiple_matches=checked)


@action
async def submit_join(app: App, form: Form) -> None:
    plan = plan_table_import(app.project, get_join_result(app), app.preferences.reviewer, app.host.now())
    app.close_dialog()
    await confirm_and_import(app, plan)

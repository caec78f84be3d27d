"""The list of datasets, and one dataset with its tabs."""

import htpy as h
from htpy import Node

from traceloupe.datasets.examples import Dataset
from traceloupe.datasets.inferred_tools import get_inferred_tools
from traceloupe.formatting import format_count, format_datetime
from traceloupe.services.datasets import plan_restore
from traceloupe.ui.components.dialogs import confirm
from traceloupe.ui.components.elements import (
    render_button,
    render_callout,
    render_empty_state,
    render_file_button,
    render_icon,
    render_icon_button,
    render_menu,
    render_menu_item,
    render_page_layout,
    render_side_list,
    render_table,
    render_tabs,
)
from traceloupe.ui.framework.actions import KeyBinding, action, on_click, on_click_lazy, on_files
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.framework.screens import DropHandler, Panes, Screen
from traceloupe.ui.screens.datasets.editor import edit_example
from traceloupe.ui.screens.datasets.examples import move_cursor, render_examples_tab
from traceloupe.ui.screens.datasets.files import export_file, import_file
from traceloupe.ui.screens.datasets.settings import delete_dataset, edit_settings
from traceloupe.ui.screens.datasets.store import get_app_repository, load_dataset, save_change

FILE_TYPES = (".json", ".jsonl", ".ndjson", ".json5", ".jsonc", ".csv", ".tsv", ".txt", ".xlsx", ".parquet")


def render_screen(app: App) -> Panes | Node:
    repository = get_app_repository(app)
    if not (dataset := get_selected_dataset(app)):
        return _render_empty_state()
    items = [
        (
            [
                h.div[name],
                h.div(".hint")[
                    f"{format_count(repository.count_examples(name), 'example')} · version {settings.version}"
                ],
            ],
            build_href("datasets", name),
            name == dataset.name,
        )
        for name, settings in repository.datasets.items()
    ]
    new = render_icon_button(render_icon("plus"), "New dataset", on_click(edit_settings, None))
    return Panes(_render_dataset(app, dataset), render_side_list("Datasets", items, new))


def get_selected_dataset(app: App) -> Dataset | None:
    datasets = get_app_repository(app).datasets
    if not datasets:
        return None
    name = app.route.get_part(0) if app.route.get_part(0) in datasets else next(iter(datasets))
    requested = app.route.query.get("version", "")
    return load_dataset(
        app, name, int(requested) if requested.isdecimal() and 0 < int(requested) < datasets[name].version else None
    )


def _render_empty_state() -> Node:
    return render_empty_state(
        render_icon("database"),
        "Keep the cases that your AI must get right",
        "A dataset is a list of inputs, with the expected output where you know it. Run an experiment on it after "
        "every change. You can also make one from failed conversations, in Review or Analyze.",
        _render_import_button("", primary=True),
        render_button([render_icon("sparkles"), "Generate examples"], href=build_href("synthesize")),
        render_button("Start an empty one", on_click(edit_settings, None)),
    )


def _render_import_button(name: str, primary: bool = False) -> Node:
    return render_file_button(
        [render_icon("upload"), "Import JSON or CSV" if primary else "Import"],
        on_files(import_file, name),
        kind="primary" if primary else "plain",
        accept=",".join(FILE_TYPES),
        data_testid="import-dataset",
    )


def _render_dataset(app: App, dataset: Dataset) -> Node:
    name, tab = dataset.name, app.route.get_part(1)
    is_latest = dataset.version == get_app_repository(app).datasets[name].version
    query = {} if is_latest else {"version": str(dataset.version)}
    has_combinations = app.get_cached(
        "has tuples", dataset, lambda: any(example.generated and not example.context for example in dataset.examples)
    )
    titles = {"": "Examples", **({"coverage": "Coverage"} if has_combinations else {}), "versions": "Versions"}
    tab = tab if tab in titles else ""
    if tab == "coverage":
        from traceloupe.ui.screens.synthesis.gaps import (
            render_coverage_tab,  # Deferred: it imports the synthesis and experiment code.
        )

        content = render_coverage_tab(app, dataset)
    else:
        content = _render_versions(app, dataset) if tab else render_examples_tab(app, dataset, is_latest)
    kind = "Any JSON, for a flow" if dataset.type == "flow" else "Text or generate requests, for a model"
    facts = f"{format_count(len(dataset.examples), 'example')} · version {dataset.version} · {kind}"
    return render_page_layout(
        name,
        None if is_latest else _render_version_notice(dataset),
        render_tabs(
            "Dataset", [(text, build_href("datasets", name, key, **query), key == tab) for key, text in titles.items()]
        ),
        content,
        subtitle=[facts, dataset.description and [h.br, dataset.description]],
        actions=_render_actions(dataset, is_latest),
    )


def _render_actions(dataset: Dataset, is_latest: bool) -> Node:
    name = dataset.name
    export = render_button(
        [render_icon("download"), "Export"], on_click(export_file, name, dataset.version), disabled=not dataset.examples
    )
    if not is_latest:
        return export
    start = on_click_lazy("screens.experiments.screen:start_experiment", name)
    edit_tools = on_click_lazy("screens.datasets.regression:edit_tools", name)
    has_inferred_tools = any(map(get_inferred_tools, dataset.examples))
    return [
        _render_import_button(name),
        export,
        render_menu(
            "dataset-menu",
            render_icon("ellipsis"),
            render_menu_item(
                [render_icon("settings"), "Type, schemas and description…"], on_click(edit_settings, name)
            ),
            render_menu_item([render_icon("settings"), "Edit inferred tools…"], edit_tools)
            if has_inferred_tools
            else None,
            render_menu_item([render_icon("trash"), "Delete dataset…"], on_click(delete_dataset, name)),
            aria_label="More about this dataset",
        ),
        render_button([render_icon("play"), "Run experiment"], start, kind="primary", disabled=not dataset.examples),
    ]


def _render_version_notice(dataset: Dataset) -> Node:
    return render_callout(
        h.div(".row")[
            h.span(".grow")[f"This is version {dataset.version}, which cannot be edited."],
            render_button("Restore it", on_click(restore_version, dataset.name, dataset.version), small=True),
            render_button("Back to the latest", href=build_href("datasets", dataset.name), small=True),
        ]
    )


def _render_versions(app: App, dataset: Dataset) -> Node:
    history = get_app_repository(app).list_versions(dataset.name)

    def build_query(number: int) -> dict[str, str]:
        return {"version": str(number)} if number < len(history) else {}

    rows = [
        (
            h.a(href=build_href("datasets", dataset.name, **build_query(version.number)))[f"Version {version.number}"],
            format_datetime(version.created_at),
            version.summary,
            version.note,
            f"{version.size:,}",
        )
        for version in reversed(history)
    ]
    return render_table(["Version", "Saved", "Changes", "Note", "Examples"], rows, numeric=[4])


@action
async def restore_version(app: App, name: str, number: int) -> None:
    later_ids = plan_restore(get_app_repository(app), name, number).deleted_ids
    later_count = format_count(len(later_ids), "example")
    text = f"A new version will leave out the {later_count} added since. The history keeps them."
    if not later_ids or await confirm(app, f"Restore version {number}?", text, "Restore"):
        app.navigate("datasets", name)
        await save_change(app, name, lambda repository: plan_restore(repository, name, number))


def _add_example(app: App) -> None:
    if dataset := get_selected_dataset(app):
        edit_example(app, dataset.name, None, None)


SCREEN = Screen(
    render_screen,
    [
        KeyBinding(["n"], "Add an example", _add_example),
        KeyBinding(["j"], "Next or previous example; Enter opens it", lambda app: move_cursor(app, 1)),
        KeyBinding(["k"], "Next or previous example; Enter opens it", lambda app: move_cursor(app, -1)),
        KeyBinding(["/"], "Search the examples", lambda app: app.focus("example-search")),
    ],
    DropHandler(FILE_TYPES, import_file),
)

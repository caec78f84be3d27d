"""The Judges screen: the editor on the left, and validation results on the right."""

from collections.abc import Callable
from functools import partial

import htpy as h
from htpy import Node

from traceloupe.coding.taxonomy import Category
from traceloupe.judges.validation import JudgeValidator, list_validations
from traceloupe.review.counts import get_label_counts
from traceloupe.ui.components.elements import (
    render_badge,
    render_button,
    render_count,
    render_empty_state,
    render_file_button,
    render_icon,
    render_page_layout,
    render_tabs,
)
from traceloupe.ui.framework.actions import KeyBinding, on_click, on_files
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.framework.screens import Screen
from traceloupe.ui.screens.judges import disagreements
from traceloupe.ui.screens.judges.agreement import STATE_COLORS, render_agreement, validate
from traceloupe.ui.screens.judges.editor import render_editor
from traceloupe.ui.screens.judges.exchange import export_all_judges, open_judges
from traceloupe.ui.screens.judges.failure_search import render_failure_search
from traceloupe.ui.screens.judges.history import render_history
from traceloupe.ui.screens.judges.models import render_models
from traceloupe.ui.screens.judges.state import (
    build_section_href,
    get_current_category,
    get_ranked_categories,
    get_validator,
    is_assigning_splits,
)
from traceloupe.ui.screens.project.file_import import render_load_prompt

SECTIONS: dict[str, tuple[str, Callable[[App, JudgeValidator], Node]]] = {
    "agreement": ("Agreement", render_agreement),
    disagreements.SECTION: ("Disagreements", disagreements.render_disagreements),
    "versions": ("Versions", render_history),
    "find": ("Find more failures", render_failure_search),
    "models": ("Models", render_models),
}
SHORT_STATES = {
    "ready": "ready",
    "not_ready": "not ready",
    "needs_labels": "needs labels",
    "untested": "dev only",
    "no_verdicts": "no verdicts",
}


def render_screen(app: App) -> Node:
    import_button = render_file_button(
        [render_icon("upload"), "Import judges"], on_files(open_judges), data_testid="import-judges"
    )
    if (category := get_current_category(app)) is None:
        return _render_empty_state(app, import_button)
    if is_assigning_splits(app):
        return render_page_layout("Judges", h.p(".muted")["Dividing the labels into train, dev and held-out…"])
    validator = get_validator(app, category)
    items = [
        (_render_tab(app, tab_category), build_href("judges", tab_category.id), tab_category == category)
        for tab_category in get_ranked_categories(app)
    ]
    return render_page_layout(
        "Judges",
        render_tabs("Categories", items),
        h.div(".judge")[render_editor(app, validator), _render_sections(app, validator)] if validator else None,
        subtitle=(
            "A judge looks for one kind of failure in every conversation. Trust it once it agrees with your labels."
        ),
        actions=[
            import_button,
            render_button([render_icon("download"), "Export all judges"], on_click(export_all_judges)),
        ],
        key=f"judge-{category.id}",
    )


def _render_empty_state(app: App, import_button: Node) -> Node:
    text = (
        "A judge looks for one kind of failure in conversations that you have no time to read. First grade some, "
        "note what went wrong, and group those notes into categories."
    )
    group = render_button("Group codes into categories", href=build_href("analyze"), kind="primary")
    start = group if get_label_counts(app.project).codes else render_load_prompt(app)
    return render_empty_state(render_icon("scale"), "No failure categories yet", text, start, import_button)


def _render_tab(app: App, category: Category) -> Node:
    validator = get_validator(app, category) if list_validations(app.project, category.id, "dev") else None
    name = h.span(".truncate", dir="auto", title=category.name)[category.name]
    if validator is None:
        return name
    if not (validator.get_metrics("dev") or validator.get_metrics("test")):
        return [name, render_badge("stale")]
    state = validator.readiness.state
    return [name, render_badge(SHORT_STATES[state], STATE_COLORS[state])]


def _render_sections(app: App, validator: JudgeValidator) -> Node:
    active_section = app.route.get_part(1) if app.route.get_part(1) in SECTIONS else "agreement"
    disagreement_count = len(disagreements.get_disagreements(app, validator)[1])
    items = [
        (
            [title, render_count(disagreement_count) if name == disagreements.SECTION else None],
            build_section_href(validator, name),
            name == active_section,
        )
        for name, (title, _) in SECTIONS.items()
    ]
    return h.section(".stack", id=f"judge-{active_section}")[
        render_tabs("About this judge", items), SECTIONS[active_section][1](app, validator)
    ]


def _switch_category(app: App, offset: int) -> None:
    if category := get_current_category(app):
        ids = [tab_category.id for tab_category in get_ranked_categories(app)]
        app.navigate("judges", ids[(ids.index(category.id) + offset) % len(ids)], *app.route.parts[1:2])


def _open_section(app: App, section: str) -> None:
    if category := get_current_category(app):
        app.navigate("judges", category.id, section)


async def _validate_current_judge(app: App) -> None:
    if category := get_current_category(app):
        await validate(app, category.id, "dev")


SCREEN = Screen(
    render_screen,
    [
        KeyBinding(["]"], "Next category", partial(_switch_category, offset=1)),
        KeyBinding(["["], "Previous category", partial(_switch_category, offset=-1)),
        *(
            KeyBinding([str(n)], "Go to a section", partial(_open_section, section=name))
            for n, name in enumerate(SECTIONS, 1)
        ),
        KeyBinding(["v"], "Validate on labeled set", _validate_current_judge),
        KeyBinding(["e"], "Edit the judge", disagreements.focus_editor),
        KeyBinding(["j"], "Next disagreement", partial(disagreements.move_cursor, offset=1)),
        KeyBinding(["k"], "Previous disagreement", partial(disagreements.move_cursor, offset=-1)),
    ],
)

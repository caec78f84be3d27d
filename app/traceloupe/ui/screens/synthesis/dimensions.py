"""The form for dimensions, the rules between them, and how many combinations to take."""

import re
from dataclasses import dataclass

import htpy as h
from htpy import Node

from traceloupe.datasets.examples import to_text
from traceloupe.errors import InputError
from traceloupe.formatting import format_count
from traceloupe.services.synthesis.planning import SynthesisPlan, plan_messages
from traceloupe.synthesis.dimensions import Dimension, DimensionSpec
from traceloupe.synthesis.sampling import Strategy
from traceloupe.ui.components.elements import (
    render_button,
    render_card,
    render_collapsible,
    render_field,
    render_icon,
    render_icon_button,
    render_numbered_steps,
    render_segmented_control,
    render_select,
)
from traceloupe.ui.framework.actions import Form, action, on_change, on_click, on_input, on_submit
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.synthesis.drafts import (
    get_form_config,
    get_form_spec,
    parse_integer,
    start_run,
    update_form_config,
    update_form_spec,
)
from traceloupe.ui.screens.synthesis.options import render_advanced_options, render_description_field
from traceloupe.ui.screens.synthesis.sources import render_source_buttons


@dataclass(frozen=True)
class Preset:
    title: str
    strategy: Strategy
    label: str
    number: int
    advice: str


PRESETS = {
    "explore": Preset(
        "Explore", "balanced", "Messages", 60, "50–100 show the common failures. The sample is balanced."
    ),
    "evaluate": Preset(
        "Full evaluation", "balanced", "Messages", 200, "100–500 give steady scores. The sample is balanced."
    ),
    "each": Preset(
        "Every combination", "full", "Messages for each", 10, "10–20 for each let you compare combinations."
    ),
    "pairs": Preset(
        "Every pair", "pairwise", "Messages for each", 1, "Few combinations, in which every two values meet."
    ),
}


@dataclass
class _SizeState:
    preset: str = "explore"
    number: str = str(PRESETS["explore"].number)


def render_dimensions_tab(app: App) -> Node:
    spec = get_form_spec(app)
    new = h.form(".dimension", on_submit(add_dimension), data_reset=True)[
        h.input(
            "#new-dimension",
            name="name",
            required=True,
            autocomplete="off",
            placeholder="New dimension: mood",
            aria_label="New dimension",
        ),
        h.input(
            "#new-values",
            name="values",
            required=True,
            autocomplete="off",
            placeholder="Its values: calm, angry, confused",
            aria_label="Its values",
        ),
        render_button("Add", type="submit"),
    ]
    return [
        render_card(
            "Dimensions",
            render_description_field(app),
            h.div(".stack.tight")[[_render_dimension(dimension) for dimension in spec.dimensions], new],
            _render_rules(spec) if len(spec.dimensions) > 1 else None,
            subtitle="The ways in which your users' messages differ. Each message is written for one value of each.",
            actions=render_source_buttons(app),
        ),
        _render_size_form(app, spec) if spec.dimensions else _render_introduction(),
    ]


def _render_introduction() -> Node:
    stages = {
        "Name dimensions": "Type them, or describe your product and let a model propose some.",
        "Choose combinations": "Such as refund × angry × several steps. You can edit them before anything is sent.",
        "Write and check": "A model writes one message for each. Short, templated and repeated ones are replaced.",
    }
    return render_card("How it works", render_numbered_steps(stages.items()))


def _render_dimension(dimension: Dimension) -> Node:
    name = dimension.name
    chips = [
        h.span(".chip", title=dimension.hints.get(text))[
            h.span(".truncate")[text],
            render_icon_button(render_icon("x"), f"Remove {text}", on_click(remove_value, name, text)),
        ]
        for text in map(to_text, dimension.values)
    ]
    value_input = h.input(
        name="values", required=True, autocomplete="off", placeholder="Add a value", aria_label=f"Add a value to {name}"
    )
    return h.div(".dimension", data_testid="dimension")[
        h.input(".dimension-name", on_change(rename_dimension, name), value=name, aria_label="Name of the dimension"),
        h.div(".chips")[chips, h.form(on_submit(add_values, name), data_reset=True)[value_input]],
        render_icon_button(render_icon("trash"), f"Remove the dimension {name}", on_click(remove_dimension, name)),
    ]


def _render_rules(spec: DimensionSpec) -> Node:
    chips = [
        h.span(".chip")[
            h.span(".truncate")["Never ", " with ".join(" or ".join(map(to_text, values)) for values in rule.values())],
            render_icon_button(render_icon("x"), "Remove the rule", on_click(remove_rule, index)),
        ]
        for index, rule in enumerate(spec.exclude)
    ]
    choices = [
        render_select(
            {"": f"any {dimension.name}"} | {str(i): to_text(v) for i, v in enumerate(dimension.values)},
            "",
            name=str(axis),
            aria_label=dimension.name,
        )
        for axis, dimension in enumerate(spec.dimensions)
    ]
    return render_collapsible(
        "Rule out impossible combinations" + (f" ({len(chips)})" if chips else ""),
        h.div(".chips")[chips] if chips else None,
        h.form("#new-rule.row", on_submit(add_rule), data_reset=True)[
            choices, render_button("Rule out", type="submit")
        ],
    )


def _render_size_form(app: App, spec: DimensionSpec) -> Node:
    size, config = app.get_state(_SizeState), get_form_config(app)
    preset = PRESETS[size.preset]
    number = h.input("#size", on_input(set_number), type="number", min=1, value=size.number)
    names = {"": "None"} | {dimension.name: dimension.name for dimension in spec.dimensions}
    try:
        count = app.get_cached("plan size", (spec, config.seed, size.preset, size.number), lambda: _count_messages(app))
        outcome, problem = f"{format_count(count, 'message')}, one model call each.", None
    except InputError as error:
        outcome, problem = "", str(error)
    return render_card(
        "How many",
        render_segmented_control(
            "Size",
            [(option.title, on_click(select_preset, key), key == size.preset) for key, option in PRESETS.items()],
        ),
        render_field(preset.label, number, preset.advice, problem),
        render_advanced_options(
            app,
            render_field(
                "Expected output",
                render_select(names, spec.reference_from or "", on_change(set_reference)),
                "A dimension whose value is the right answer, such as the intent.",
            ),
            render_field(
                "Seed",
                h.input(on_change(set_seed), type="number", min=0, value=config.seed),
                "The same seed gives the same sample.",
            ),
        ),
        h.div(".row")[
            render_button(
                ["Choose combinations", render_icon("arrow-right")],
                on_click(create_plan),
                kind="primary",
                disabled=bool(problem),
            ),
            h.span(".muted")[outcome, outcome and " Nothing is sent yet."],
        ],
        subtitle=f"These dimensions make {format_count(spec.size, 'combination')}"
        + (", before the rules." if spec.exclude else "."),
    )


def _count_messages(app: App) -> int:
    size = app.get_state(_SizeState)
    if PRESETS[size.preset].strategy != "balanced":
        return len(_plan_messages(app).tasks)
    get_form_spec(app).check()
    return parse_integer(size.number, "The number of messages")


def _plan_messages(app: App) -> SynthesisPlan:
    size, config = app.get_state(_SizeState), get_form_config(app)
    strategy, number = PRESETS[size.preset].strategy, parse_integer(size.number, "The number of messages")
    return plan_messages(config, strategy, number, 1 if strategy == "balanced" else number)


def _parse_values(text: str) -> tuple[str, ...]:
    """Split `text` at commas. A value that contains a comma must be quoted."""
    values = tuple(filter(None, (match.strip(' "“”') for match in re.findall(r'\s*["“][^"”]*["”]|[^,;，、]+', text))))
    if not values:
        raise InputError("Type at least one value, with commas between them.")
    return values


def _get_dimension(app: App, name: str) -> Dimension:
    return next(dimension for dimension in get_form_spec(app).dimensions if dimension.name == name)


@action
def add_dimension(app: App, form: Form) -> None:
    add_values(app, form, form["name"].strip())
    app.focus("new-dimension")


@action
def add_values(app: App, form: Form, name: str) -> None:
    update_form_spec(app, get_form_spec(app).add_dimensions(Dimension(name=name, values=_parse_values(form["values"]))))


@action
def remove_value(app: App, name: str, text: str) -> None:
    dimension = _get_dimension(app, name)
    values = tuple(value for value in dimension.values if to_text(value) != text)
    update_form_spec(
        app, get_form_spec(app).replace_dimension(name, dimension.replace(values=values) if values else None)
    )


@action
def rename_dimension(app: App, text: str, name: str) -> None:
    spec = get_form_spec(app).replace_dimension(name, _get_dimension(app, name).replace(name=text.strip()))
    spec.check()
    update_form_spec(app, spec)


@action
def remove_dimension(app: App, name: str) -> None:
    update_form_spec(app, get_form_spec(app).replace_dimension(name, None))


@action
def add_rule(app: App, form: Form) -> None:
    spec = get_form_spec(app)
    selected = ((spec.dimensions[int(axis)], index) for axis, index in form.items() if index)
    rule = {dimension.name: (dimension.values[int(index)],) for dimension, index in selected}
    if len(rule) < 2:
        raise InputError("Choose values of at least two dimensions that cannot occur together.")
    if rule not in spec.exclude:
        update_form_spec(app, spec.replace(exclude=(*spec.exclude, rule)))


@action
def remove_rule(app: App, index: int) -> None:
    spec = get_form_spec(app)
    update_form_spec(app, spec.replace(exclude=spec.exclude[:index] + spec.exclude[index + 1 :]))


@action
def select_preset(app: App, key: str) -> None:
    app.get_state(_SizeState).preset, app.get_state(_SizeState).number = key, str(PRESETS[key].number)


@action
def set_number(app: App, text: str) -> None:
    app.get_state(_SizeState).number = text


@action
def set_reference(app: App, name: str) -> None:
    update_form_spec(app, get_form_spec(app).replace(reference_from=name or None))


@action
def set_seed(app: App, text: str) -> None:
    update_form_config(app, seed=parse_integer(text, "The seed", minimum=0))


@action
async def create_plan(app: App) -> None:
    await start_run(app, _plan_messages(app))

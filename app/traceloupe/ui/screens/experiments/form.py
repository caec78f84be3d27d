"""The run form: the source of the outputs, the evaluators and the run's options."""

from functools import reduce
from typing import Any

import htpy as h
from htpy import Attribute, Node

from traceloupe.datasets.repository import DATASETS
from traceloupe.experiments.runs import RUNS
from traceloupe.experiments.settings import ExtractorOverride, RunSettings
from traceloupe.experiments.user_code import USER_CODE
from traceloupe.formatting import format_count
from traceloupe.services.experiments.choices import EvaluatorChoice, list_valid_functions
from traceloupe.ui.components.elements import (
    Attrs,
    render_badge,
    render_button,
    render_callout,
    render_card,
    render_checkbox,
    render_collapsible,
    render_field,
    render_icon,
    render_page_layout,
    render_segmented_control,
    render_select,
    render_textarea,
)
from traceloupe.ui.framework.actions import Form, action, on_change, on_click, on_input, on_submit, on_toggle
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.routes import build_href
from traceloupe.ui.screens.datasets.store import get_app_repository, load_dataset
from traceloupe.ui.screens.experiments.choices import (
    get_evaluator_choices,
    get_row_profile,
    get_selected_keys,
    get_unavailable_reason,
)
from traceloupe.ui.screens.experiments.credentials import render_credential_fields
from traceloupe.ui.screens.experiments.draft import (
    Credentials,
    RunDraft,
    get_current_setup,
    select_option,
    set_field,
)
from traceloupe.ui.screens.experiments.launcher import start_run
from traceloupe.ui.screens.settings.provider import get_provider_settings

OUTPUT_SOURCE_LABELS = {
    "endpoint": "Your app",
    "prompt": "A prompt on a model",
    "outputs": "A dataset’s own outputs",
    "traces": "Loaded traces",
}
SELECTOR_LABELS = {"": "Default", "outputOf": "Output of a step", "inputOf": "Input of a step", "jmespath": "JMESPath"}
GROUP_LABELS = {"judge": "Your judges", "check": "Your checks", "python": "Your Python", "built-in": "Built in"}


def render_main(app: App) -> Node:
    setup = get_current_setup(app)
    kinds = OUTPUT_SOURCE_LABELS | ({"run": "An earlier run"} if setup.kind == "run" else {})
    choice = render_segmented_control(
        "Outputs come from",
        [(title, on_click(select_option, "kind", kind), kind == setup.kind) for kind, title in kinds.items()],
    )
    renderers = {
        "endpoint": _render_endpoint_fields,
        "prompt": _render_prompt_fields,
        "outputs": _render_dataset_fields,
        "traces": _render_trace_fields,
        "run": _render_run_field,
    }
    row_count = get_row_profile(app, setup).row_count * setup.repetitions
    return render_page_layout(
        "New run",
        h.form(".stack.experiment-form", on_submit(submit_run_form), novalidate=True)[
            render_card(
                "Where do the outputs come from?",
                choice,
                h.div(".stack", id=f"kind-{setup.kind}")[renderers[setup.kind](app, setup)],
            ),
            render_card(
                "How are they scored?",
                _render_evaluators(app, setup),
                actions=render_button("Add your own", href=build_href("experiments", "code"), small=True),
            ),
            render_card(
                None,
                h.div(".experiment-options")[
                    _render_text_field(app, "Name", "name", placeholder=f"Run {len(app.project[RUNS]) + 1}"),
                    _render_text_field(app, "Label", "label", placeholder="A version or commit"),
                    _render_text_field(app, "Repetitions", "repetitions", type="number", min=1),
                    _render_text_field(app, "At a time", "max_concurrency", type="number", min=1),
                    _render_text_field(app, "Timeout (seconds)", "timeout", type="number", min=1),
                ],
            ),
            h.div(".experiment-start")[
                h.span(".muted")[
                    f"{format_count(row_count, 'row')}, {format_count(len(get_selected_keys(app)), 'evaluator')}"
                ],
                render_button([render_icon("play"), "Run"], kind="primary", type="submit", data_testid="start-run"),
            ],
        ],
    )


@action
async def submit_run_form(app: App, _: Form) -> None:
    await start_run(app)


def _get_field_value(app: App, path: str) -> str:
    value: Any = reduce(getattr, path.split("."), get_current_setup(app))
    text = "" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
    return app.get_state(RunDraft).raw_values.get(path, text)


def _render_text_field(
    app: App, label: str, path: str, hint: Node = None, rows: int = 0, **attributes: Attribute
) -> Node:
    attributes |= {"name": f"setup.{path}", "autocomplete": "off", "spellcheck": "false"}
    control = (
        render_textarea(_get_field_value(app, path), on_input(set_field, path), class_="mono", rows=rows, **attributes)
        if rows
        else h.input(on_input(set_field, path), value=_get_field_value(app, path), **attributes)
    )
    return render_field(label, control, hint, app.get_state(RunDraft).errors.get(path))


def _render_select(app: App, label: str, path: str, options: dict[str, str]) -> Node:
    return render_field(
        label, render_select(options, _get_field_value(app, path), on_change(set_field, path), name=f"setup.{path}")
    )


def _render_dataset_fields(app: App, setup: RunSettings) -> Node:
    if not setup.dataset:
        links: Node = [
            h.a(href=build_href("datasets"))["Make or import one"],
            ", or ",
            h.a(href=build_href("synthesize"))["generate one"],
        ]
        return render_callout(["An experiment runs on a dataset, and this project has none yet. ", links, "."])
    names = {
        name: f"{name} ({format_count(get_app_repository(app).count_examples(name), 'example')})"
        for name in app.project[DATASETS]
    }
    splits = {name: name for example in load_dataset(app, setup.dataset).examples for name in example.splits}
    return h.div(".columns")[
        _render_select(app, "Dataset", "dataset", names),
        _render_select(app, "Split", "split", {"": "All examples", **splits}) if splits else None,
    ]


def _render_endpoint_fields(app: App, setup: RunSettings) -> Node:
    is_template = setup.endpoint.protocol == "template"
    credentials = app.get_state(RunDraft).credentials
    protocols = {"genkit": "A deployed Genkit flow", "template": "Any JSON endpoint, with a body template"}
    paths = h.div(".columns")[
        _render_text_field(
            app,
            "Path to the output",
            "endpoint.output_path",
            "A JMESPath. Empty for all of it.",
            placeholder="choices[0].text" if is_template else "answer",
        ),
        _render_text_field(
            app,
            "Path to the context",
            "endpoint.context_path",
            "If the reply holds the retrieved documents.",
            placeholder="sources[].text",
        ),
    ]
    body_hint = (
        "A bare {{input}} takes the example’s JSON, and one in quotes its text. Also {{input.city}}, "
        "{{metadata.x}}, and {{context.x}} for the auth context. This is saved: keep keys out of it."
    )
    return [
        _render_dataset_fields(app, setup),
        h.div(".columns")[
            _render_text_field(
                app,
                "Address",
                "endpoint.url",
                "It must allow calls from a web page (CORS). Inputs are sent as written.",
                placeholder="http://localhost:3400/myFlow",
            ),
            _render_select(app, "Kind of endpoint", "endpoint.protocol", protocols),
        ],
        is_template
        and [
            _render_text_field(app, "Body", "endpoint.body", body_hint, rows=3, placeholder='{"question": {{input}}}'),
            paths,
        ],
        h.div(".stack.tight")[
            render_collapsible(
                "Headers and auth context",
                render_credential_fields(credentials, is_live=True),
                is_open=credentials != Credentials(),
            ),
            render_collapsible(
                "Retrieved context and traces",
                None if is_template else paths,
                _render_text_field(
                    app,
                    "Telemetry server",
                    "telemetry",
                    "Each reply is joined to its trace by the x-genkit-trace-id header. "
                    "That gives the retrieved context and the tool calls.",
                    placeholder="http://localhost:4033",
                ),
                _render_overrides(app, setup) if setup.telemetry.strip() else None,
                is_open=bool(setup.telemetry or setup.endpoint.context_path),
            ),
        ],
    ]


def _render_prompt_fields(app: App, setup: RunSettings) -> Node:
    slots = (
        "{{input}} is the example; also {{input.city}}, {{metadata.x}} and {{context}}. "
        "On its own, it sends a full request as that request."
    )
    return [
        _render_dataset_fields(app, setup),
        _render_text_field(app, "System prompt", "prompt.system", rows=4, placeholder="You are a support agent for…"),
        _render_text_field(app, "Message", "prompt.template", slots, rows=2),
        h.div(".columns")[
            _render_text_field(
                app, "Model", "prompt.model", placeholder=get_provider_settings(app).chosen_model or "As in Settings"
            ),
            _render_text_field(
                app, "Temperature", "prompt.temperature", type="number", min=0, step="any", placeholder="Default"
            ),
        ],
    ]


def _render_trace_fields(app: App, setup: RunSettings) -> Node:
    verdict_labels = {"": "All of them", "fail": "Those graded Fail", "pass": "Those graded Pass"}
    return [
        h.p(".muted")[
            "Nothing is run again. Each trace gives its input, its output and the documents that it retrieved."
        ],
        h.div(".columns")[
            _render_select(app, "Traces", "graded", verdict_labels),
            _render_text_field(app, "Only this flow", "flow", placeholder="The name of the root span"),
        ],
        _render_overrides(app, setup),
    ]


def _render_run_field(app: App, setup: RunSettings) -> Node:
    return _render_select(app, "Run", "run", {run.id: run.name for run in app.project[RUNS].values()})


def _render_overrides(app: App, setup: RunSettings) -> Node:
    forms = SELECTOR_LABELS | ({"python": "Python function"} if setup.kind == "traces" else {})
    programs = (program for program in app.project[USER_CODE].values() if program.role == "extractor")
    functions = {"": "Choose…"} | {name: name for program in programs for name in list_valid_functions(program)}

    def render_selector_field(name: str, override: ExtractorOverride) -> Node:
        if override.form == "python":
            write = h.a(href=build_href("experiments", "code"))["Write an extractor"]
            return _render_select(app, "Function", f"{name}.text", functions) if len(functions) > 1 else write
        if override.form == "jmespath":
            return _render_text_field(app, "Path", f"{name}.text", placeholder="spans[?name=='rerank'].output[]")
        return (
            _render_text_field(app, "Step", f"{name}.text", placeholder="Its name in the trace")
            if override.form
            else None
        )

    return h.div(".experiment-overrides")[
        [
            h.div(".stack.tight")[
                _render_select(app, name.capitalize(), f"{name}.form", forms),
                render_selector_field(name, getattr(setup, name)),
            ]
            for name in ("input", "output", "context")
        ]
    ]


@action
def toggle_evaluator(app: App, is_selected: bool, key: str) -> None:
    keys = [selected_key for selected_key in get_selected_keys(app) if selected_key != key] + [key] * is_selected
    app.get_state(RunDraft).setup = get_current_setup(app).replace(evaluators=tuple(keys))


def _render_evaluators(app: App, setup: RunSettings) -> Node:
    selected_keys = get_selected_keys(app)

    def render_option(choice: EvaluatorChoice) -> Node:
        unavailable_reason = get_unavailable_reason(app, setup, choice)
        title: Node = [
            h.strong[choice.metric.title or choice.metric.name],
            " ",
            choice.calls_model and render_badge("asks a model"),
        ]
        label: Node = [title, h.span(".hint")[unavailable_reason or choice.metric.description]]
        attrs: Attrs = {"disabled": bool(unavailable_reason), "data-evaluator": choice.metric.name}
        return render_checkbox(label, choice.key in selected_keys, on_toggle(toggle_evaluator, choice.key), attrs)

    groups = {
        title: [choice for choice in get_evaluator_choices(app) if choice.group == group]
        for group, title in GROUP_LABELS.items()
    }
    return [
        h.fieldset[h.legend(".field-label")[title], h.div(".experiment-evaluators")[map(render_option, choices)]]
        for title, choices in groups.items()
        if choices
    ]

"""The cards for run limits, the answer cache and model prices."""

import htpy as h
from htpy import Node
from pydantic import ValidationError

from traceloupe.errors import InputError
from traceloupe.formatting import format_count
from traceloupe.llm.prices import find_list_price
from traceloupe.llm.settings import MAX_CONCURRENCY, Price, ProviderSettings
from traceloupe.records import format_validation_error
from traceloupe.services.answer_cache import clear_cached_answers, count_cached_answers
from traceloupe.ui.components.dialogs import confirm
from traceloupe.ui.components.elements import (
    render_button,
    render_card,
    render_field,
    render_icon,
    render_icon_button,
    render_table,
)
from traceloupe.ui.framework.actions import Form, action, on_change, on_click, on_submit
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.settings.provider import get_provider_settings, save_provider_settings

_LIMITS = {
    "max_output_tokens": ("Max output tokens", 1_000_000, "For each answer. A model's thinking counts towards it."),
    "concurrency": ("Calls at a time", MAX_CONCURRENCY, "Drops by itself while the provider limits the rate."),
    "timeout": ("Timeout (seconds)", 86_400, "For each call. Repeated timeouts stop the run."),
}


def render_limits_card(app: App) -> Node:
    settings, cached_count = get_provider_settings(app), count_cached_answers(app.project)
    fields = [
        render_field(
            label,
            h.input(
                on_change(set_limit, name),
                name=name,
                type="number",
                min=1,
                max=max_value,
                value=f"{getattr(settings, name):.0f}",
            ),
            hint,
        )
        for name, (label, max_value, hint) in _LIMITS.items()
    ]
    cache_hint = (
        f"This project holds {format_count(cached_count, 'saved answer')}, "
        "so a repeated or resumed run does not pay twice. "
    )
    clear = h.button(".link", on_click(clear_answers), type="button")["Clear them"]
    return render_card("Limits", h.div(".columns")[fields], h.p(".hint")[cache_hint, clear] if cached_count else None)


def render_prices_card(app: App) -> Node:
    settings = get_provider_settings(app)
    models = dict.fromkeys(filter(None, [settings.chosen_model, settings.chosen_embedding_model, *settings.prices]))
    add = h.form(".row", on_submit(add_price), data_reset=True)[
        h.input(name="model", placeholder="Another model", aria_label="Another model", list="models", required=True),
        _render_price_input("Its input price", name="input", placeholder="Input", required=True),
        _render_price_input("Its output price", name="output", placeholder="Output", required=True),
        render_button("Add price", type="submit"),
    ]
    return render_card(
        "Prices",
        render_table(["Model", "Input", "Output", "Source"], [_render_price_row(settings, model) for model in models])
        if models
        else None,
        add,
        subtitle="US dollars per million tokens, for cost estimates and spending caps.",
    )


def _render_price_row(settings: ProviderSettings, model: str) -> list[Node]:
    price = settings.price(model)
    amounts = [
        _render_price_input(
            f"{side.capitalize()} price of {model}",
            on_change(set_price, model, side),
            value=f"{getattr(price, side):g}" if price else None,
        )
        for side in ("input", "output")
    ]
    source: Node = h.span(".hint")["List price" if find_list_price(model) else "Assumed" if price else "Not set"]
    if model in settings.prices:
        remove = render_icon_button(
            render_icon("x"), f"Remove the price of {model}", on_click(set_price, "", model, "input")
        )
        source = h.div(".row")[h.span(".hint")["Yours"], remove]
    return [h.span(".mono")[model], *amounts, source]


def _render_price_input(label: str, *attrs: dict[str, str], **attributes: str | bool | None) -> Node:
    return h.input(*attrs, type="number", min=0, step="any", aria_label=label, **attributes)


@action
def set_limit(app: App, text: str, name: str) -> None:
    label, max_value, _ = _LIMITS[name]
    settings = get_provider_settings(app)
    if not (text.isdecimal() and 1 <= int(text) <= max_value):
        current = getattr(settings, name)
        raise InputError(f"“{label}” must be a whole number from 1 to {max_value:,}. It is still {current:.0f}.")
    save_provider_settings(app, settings.replace(**{name: int(text)}))


@action
def set_price(app: App, text: str, model: str, side: str) -> None:
    """Emptying either field removes the user's price."""
    settings = get_provider_settings(app)
    if text:
        # Until the other side is entered, it is taken to cost the same rather than nothing.
        current_amounts = vars(settings.price(model) or _parse_price({"input": text, "output": text}))
        prices = {**settings.prices, model: _parse_price({**current_amounts, side: text})}
    else:
        prices = {name: price for name, price in settings.prices.items() if name != model}
    save_provider_settings(app, settings.replace(prices=prices))


@action
def add_price(app: App, form: Form) -> None:
    settings = get_provider_settings(app)
    save_provider_settings(app, settings.replace(prices={**settings.prices, form["model"].strip(): _parse_price(form)}))


def _parse_price(amounts: object) -> Price:
    try:
        return Price.model_validate(amounts)
    except ValidationError as error:
        raise InputError(f"That price was not saved ({format_validation_error(error)}).") from error


@action
async def clear_answers(app: App) -> None:
    text = h.p["Verdicts and results stay. Running the same calls again will ask the provider afresh, and cost again."]
    if await confirm(app, "Clear saved answers?", text, "Clear", danger=True):
        clear_cached_answers(app.project)

"""The provider card: base URL, API key, models and a connection test."""

import dataclasses
from typing import cast

import htpy as h
from htpy import Node

from traceloupe.errors import InputError, TraceloupeError
from traceloupe.formatting import format_count
from traceloupe.llm.settings import (
    DEFAULT_MODELS,
    PROVIDER_TITLES,
    VENDOR_URLS,
    ApiKey,
    ProviderName,
    ProviderSettings,
    clean_base_url,
    clean_workspace_id,
)
from traceloupe.llm.transport import get_origin, is_loopback
from traceloupe.ui.components.elements import (
    Colour,
    render_button,
    render_callout,
    render_card,
    render_checkbox,
    render_field,
    render_icon,
    render_segmented_control,
)
from traceloupe.ui.framework.actions import action, on_change, on_click, on_toggle
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.settings.provider import (
    PROVIDERS,
    create_project_client,
    delete_api_key,
    get_provider_settings,
    list_persisted_key_urls,
    load_api_key,
    save_api_key,
    save_provider_settings,
)

_SUGGESTED_SERVERS = {
    "http://localhost:11434/v1": "Ollama",
    "http://localhost:1234/v1": "LM Studio",
    "http://localhost:8080/v1": "llama.cpp",
    "http://localhost:8000/v1": "vLLM",
    "https://openrouter.ai/api/v1": "OpenRouter",
    "https://generativelanguage.googleapis.com/v1beta/openai": "Gemini",
}
_SUGGESTED_MODELS = {
    "anthropic": ["claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-5-5", "claude-fable-5-2"],
    "openai": ["gpt-6.2-sol", "gpt-6.3-astra", "gpt-6.1-terra", "gpt-6-luna"],
}
_MAX_MODEL_CHIPS = 12


@dataclasses.dataclass
class _ConnectionState:
    models: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    """The listed models, by base URL."""
    failures: dict[str, str] = dataclasses.field(default_factory=dict)
    is_testing: bool = False
    url_error: str | None = None
    key_error: str | None = None
    key_field_version: int = 0


def render_connection_card(app: App) -> Node:
    settings, state = get_provider_settings(app), app.get_state(_ConnectionState)
    choices = [
        (title, on_click(select_provider, name), name == settings.provider) for name, title in PROVIDER_TITLES.items()
    ]
    label = "Testing…" if state.is_testing else "Test connection"
    return render_card(
        "Model provider",
        render_segmented_control("Provider", choices),
        h.div(".columns")[_render_base_url_field(settings, state), _render_key_field(app, settings, state)],
        h.div(".columns")[_render_model_fields(settings, state)],
        settings.provider == "anthropic" and h.div(".columns")[_render_workspace_field(settings)],
        h.div(".row")[
            render_button([render_icon("plug"), label], on_click(test_connection), data_testid="test-connection")
        ],
        h.div(role="status", data_testid="connection")[_render_test_result(settings, state)],
        subtitle="For clustering, judges, synthetic data and experiments. Calls go straight from this browser to the "
        "provider, and only when you start them.",
    )


def _render_base_url_field(settings: ProviderSettings, state: _ConnectionState) -> Node:
    compatible = settings.provider == "compatible"
    control = h.input(
        on_change(set_base_url, settings.provider),
        name="base_url",
        value=settings.base_url,
        placeholder=VENDOR_URLS.get(settings.provider, "http://localhost:11434/v1"),
        list="known-servers" if compatible else None,
        autocomplete="off",
        spellcheck="false",
    )
    hint = "Ollama, LM Studio, llama.cpp, vLLM, OpenRouter, Gemini, Azure…" if compatible else "Only for a gateway."
    if settings.address.startswith("http:") and not is_loopback(settings.address):
        hint = "This address is not encrypted: others on the network could read the key and the text."
    return h.div[
        render_field("Base URL", control, hint, state.url_error),
        h.datalist("#known-servers")[[h.option(value=url)[name] for url, name in _SUGGESTED_SERVERS.items()]],
    ]


def _render_key_field(app: App, settings: ProviderSettings, state: _ConnectionState) -> Node:
    base_url, persisted_urls = settings.address, list_persisted_key_urls(app)
    has_key = load_api_key(app, base_url) is not None
    is_persistent = _should_persist_key(app, base_url)
    # The key is never written into the page. The field is tied to the address, and emptied when that changes.
    control = h.input(
        on_change(set_key, base_url, state.key_field_version),
        name="api_key",
        type="password",
        placeholder="A key is set" if has_key else "" if settings.needs_key else "Optional for a local server",
        autocomplete="off",
    )
    lifetime_hint = "Kept here, unencrypted. " if is_persistent else "Otherwise it is gone when this tab closes. "
    hint = f"Sent only to {get_origin(base_url)}" if base_url else "Enter the base URL first."
    return h.div(".stack.tight.key")[
        render_field("API key", control, hint, state.key_error),
        h.div(".row")[
            render_checkbox("Remember key", is_persistent, on_toggle(set_key_persistence)),
            h.span(".hint")[lifetime_hint, has_key and _render_forget_button(base_url)],
        ],
        [
            h.p(".hint")[f"A key for {other} is remembered. ", _render_forget_button(other)]
            for other in persisted_urls
            if other != base_url
        ],
    ]


def _render_workspace_field(settings: ProviderSettings) -> Node:
    control = h.input(
        on_change(set_workspace_id),
        name="workspace_id",
        value=settings.workspace_id,
        placeholder="Optional",
        autocomplete="off",
        spellcheck="false",
    )
    return render_field("Workspace ID", control, "Only for a key that covers your whole organisation.")


def _should_persist_key(app: App, base_url: str) -> bool:
    """Return whether the key of `base_url` is persisted or, if it has no key, the user's last choice."""
    return (
        base_url in list_persisted_key_urls(app)
        if load_api_key(app, base_url)
        else app.get_setting(PROVIDERS).remember_key
    )


def _render_forget_button(base_url: str) -> Node:
    return h.button(".link", on_click(remove_key, base_url), type="button")["Forget"]


def _render_model_fields(settings: ProviderSettings, state: _ConnectionState) -> Node:
    def render_model_input(name: str, placeholder: str, disabled: bool = False) -> Node:
        return h.input(
            on_change(set_model, name, settings.provider),
            name=name,
            value=getattr(settings, name),
            placeholder=placeholder,
            list="models",
            disabled=disabled,
            autocomplete="off",
            spellcheck="false",
        )

    models = state.models.get(settings.address) or _SUGGESTED_MODELS.get(settings.provider, [])
    lacks_embeddings = settings.provider == "anthropic"
    return [
        render_field(
            "Model",
            render_model_input("model", DEFAULT_MODELS.get(settings.provider, "")),
            "“Test connection” lists the choices. A judge can have its own.",
        ),
        render_field(
            "Embedding model",
            render_model_input(
                "embedding_model", settings.replace(embedding_model="").chosen_embedding_model, lacks_embeddings
            ),
            "Anthropic offers none."
            if lacks_embeddings
            else "Optional. Finds near-duplicates, and scores answer relevancy.",
        ),
        h.datalist("#models")[[h.option(value=model) for model in models]],
    ]


def _render_test_result(settings: ProviderSettings, state: _ConnectionState) -> Node:
    if failure := state.failures.get(settings.address):
        return render_callout(failure, "bad")
    if (models := state.models.get(settings.address)) is None:
        return None
    selected_model = settings.chosen_model
    colour: Colour = (
        "good" if {selected_model, f"{selected_model}:latest", f"models/{selected_model}"} & set(models) else "warn"
    )
    advice = "" if colour == "good" else f"“{selected_model}” is not among them." if selected_model else "Choose one."
    chips = [
        h.button(".chip", on_click(set_model, model, "model", settings.provider), type="button")[model]
        for model in models[:_MAX_MODEL_CHIPS]
    ]
    search_hint = len(models) > _MAX_MODEL_CHIPS and h.span(".hint")["Type in the Model field to search the rest."]
    summary = f"Connected. {get_origin(settings.address)} lists {format_count(len(models), 'model')}. {advice}"
    return render_callout(h.div(".stack.tight")[h.p[summary], h.div(".chips")[chips], search_hint], colour)


@action
def select_provider(app: App, provider: str) -> None:
    state = app.get_state(_ConnectionState)
    state.url_error = state.key_error = None
    app.set_setting(PROVIDERS, app.get_setting(PROVIDERS).replace(selected=cast(ProviderName, provider)))


@action
def set_base_url(app: App, text: str, _provider: str) -> None:
    state = app.get_state(_ConnectionState)
    try:
        save_provider_settings(app, get_provider_settings(app).replace(base_url=clean_base_url(text)))
        state.url_error = state.key_error = None
    except InputError as error:
        state.url_error = str(error)


@action
def set_model(app: App, text: str, name: str, _provider: str) -> None:
    save_provider_settings(app, get_provider_settings(app).replace(**{name: text.strip()}))


@action
def set_workspace_id(app: App, workspace_id: str) -> None:
    save_provider_settings(app, get_provider_settings(app).replace(workspace_id=clean_workspace_id(workspace_id)))


@action
def set_key(app: App, text: str, base_url: str, _field_version: int) -> None:
    state = app.get_state(_ConnectionState)
    state.key_error = None
    state.failures.pop(base_url, None)
    state.models.pop(base_url, None)
    if state.url_error or not base_url:
        # The displayed base URL is not the saved one, so this key must not be stored for the saved one.
        state.key_field_version += 1
        state.key_error = "Enter a valid base URL, then the key again."
    elif not text.strip():
        delete_api_key(app, base_url)
    else:
        try:
            save_api_key(app, ApiKey(text, base_url), _should_persist_key(app, base_url))
        except InputError as error:
            state.key_error = str(error)


@action
def set_key_persistence(app: App, is_persistent: bool) -> None:
    app.set_setting(PROVIDERS, app.get_setting(PROVIDERS).replace(remember_key=is_persistent))
    if key := load_api_key(app, get_provider_settings(app).address):
        save_api_key(app, key, is_persistent)


@action
def remove_key(app: App, base_url: str) -> None:
    delete_api_key(app, base_url)
    state = app.get_state(_ConnectionState)
    state.key_field_version += 1
    state.models.pop(base_url, None)


@action
async def test_connection(app: App) -> None:
    state, base_url = app.get_state(_ConnectionState), get_provider_settings(app).address
    if state.is_testing or state.url_error:
        return
    state.is_testing = True
    state.failures.pop(base_url, None)
    state.models.pop(base_url, None)
    app.request_render()
    try:
        models = state.models[base_url] = await create_project_client(app).list_models()
    except TraceloupeError as error:
        state.failures[base_url] = str(error)
        return
    finally:
        state.is_testing = False
    settings = get_provider_settings(app)
    if len(models) == 1 and settings.address == base_url and not settings.chosen_model:
        save_provider_settings(app, settings.replace(model=models[0]))

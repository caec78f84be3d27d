"""Provider options from the command line or the Python API's `Provider`."""

import os
from collections.abc import AsyncGenerator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter, ValidationError

from traceloupe.errors import InputError
from traceloupe.llm.client import LLMClient
from traceloupe.llm.connect import open_gate
from traceloupe.llm.settings import DEFAULT_TIMEOUT, Price, ProviderName, ProviderSettings, clean_base_url
from traceloupe.privacy.rules import RedactionRules
from traceloupe.records import format_validation_error


@dataclass(frozen=True)
class ProviderOptions:
    """None stands for an option that the user did not give."""

    provider: ProviderName | None = None
    base_url: str | None = None
    model: str | None = None
    max_output_tokens: int | None = None
    embedding_model: str | None = None
    concurrency: int | None = None
    price: tuple[tuple[str, Price], ...] = ()
    max_cost: float | None = None
    llm_timeout: float = DEFAULT_TIMEOUT
    cache_file: Path | None = None
    no_cache: bool = False

    @classmethod
    def from_environment(cls, environ: Mapping[str, str] = os.environ) -> Self:
        """Read the options from environment variables: TRACELOUPE_MODEL for `model`, and so on."""
        texts = {option.name: environ.get(f"TRACELOUPE_{option.name.upper()}", "").strip() for option in fields(cls)}
        texts["provider"] = texts["provider"].lower()
        provided: dict[str, object] = {name: text for name, text in texts.items() if text}
        try:
            provided["price"] = tuple(map(parse_price, texts["price"].split()))
            return TypeAdapter(cls).validate_python(provided)
        except ValueError as error:
            cause = format_validation_error(error) if isinstance(error, ValidationError) else str(error).rstrip(".")
            raise InputError(f"A TRACELOUPE_ variable cannot be used ({cause}). Correct it, or unset it.") from error

    @property
    def cache(self) -> bool | Path:
        return not self.no_cache and (Path(self.cache_file) if self.cache_file else True)

    def settings(self, defaults: ProviderSettings | None = None) -> ProviderSettings:
        """Return `defaults` with the provided options applied."""
        settings = defaults or ProviderSettings()
        provider = self.provider or ("compatible" if self.base_url else settings.provider)
        if provider != settings.provider:
            # A gateway may well serve the same model. Another vendor does not.
            model = settings.model if provider == "compatible" else ""
            settings = settings.replace(provider=provider, base_url="", model=model)
        provided = {name: getattr(self, name, None) for name in ProviderSettings.model_fields}
        provided["base_url"] = clean_base_url(self.base_url or "")
        settings = settings.replace(**{name: value for name, value in provided.items() if value})
        prices = {model or settings.chosen_model: price for model, price in self.price}
        return settings.replace(prices={**settings.prices, **prices})

    @asynccontextmanager
    async def open_client(
        self, defaults: ProviderSettings | None = None, rules: RedactionRules | None = None
    ) -> AsyncGenerator[LLMClient]:
        """Open the client for one run. Leaving the block raises FatalError if every call of the run failed."""
        async with open_gate(
            self.settings(defaults), cache=self.cache, max_cost=self.max_cost, rules=rules, timeout=self.llm_timeout
        ) as client:
            yield client
            client.raise_if_all_failed()


def parse_price(text: str) -> tuple[str, Price]:
    model, _, amounts = text.rpartition("=")
    try:
        per_input, per_output = (float(amount.strip(" $")) for amount in amounts.split("/"))
        return model, Price(input=per_input, output=per_output)
    except ValueError:
        raise ValueError(f"“{text}” is not a price. Write dollars per million tokens in/out, such as 4/20.") from None

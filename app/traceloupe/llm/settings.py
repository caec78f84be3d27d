"""Provider settings. The API key is a separate value, so no saved or exported record can contain it."""

import re
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import parse_qsl, urlsplit, urlunsplit

from pydantic import Field, field_validator

from traceloupe.errors import InputError
from traceloupe.llm.prices import find_list_price
from traceloupe.llm.transport import get_origin, normalize_http_url
from traceloupe.records import Record

ProviderName = Literal["anthropic", "openai", "compatible"]

PROVIDER_TITLES = {"anthropic": "Anthropic", "openai": "OpenAI", "compatible": "OpenAI-compatible"}
VENDOR_URLS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
DEFAULT_MODELS = {"anthropic": "claude-opus-5-6", "openai": "gpt-6.2-sol"}
MAX_CONCURRENCY = 256
DEFAULT_TIMEOUT = 600


class Price(Record):
    """US dollars per million tokens."""

    input: float = Field(ge=0, allow_inf_nan=False)
    output: float = Field(ge=0, allow_inf_nan=False)


class ProviderSettings(Record):
    """An empty string selects the provider's default."""

    provider: ProviderName = "anthropic"
    base_url: str = ""
    model: str = ""
    max_output_tokens: int = Field(default=8192, ge=1)
    embedding_model: str = ""
    concurrency: int = Field(default=8, ge=1, le=MAX_CONCURRENCY)
    prices: dict[str, Price] = Field(default_factory=dict)
    """User-defined prices, by model."""
    timeout: float = Field(default=DEFAULT_TIMEOUT, gt=0)
    """Seconds for each request."""
    workspace_id: str = ""
    """Anthropic requires it with an organization-scoped API key."""

    @field_validator("base_url")
    @classmethod
    def _validate_base_url(cls, value: str) -> str:
        return clean_base_url(value)

    @field_validator("workspace_id")
    @classmethod
    def _validate_workspace_id(cls, value: str) -> str:
        return clean_workspace_id(value)

    @property
    def address(self) -> str:
        return self.base_url or VENDOR_URLS.get(self.provider, "")

    @property
    def chosen_model(self) -> str:
        return self.model or DEFAULT_MODELS.get(self.provider, "")

    @property
    def chosen_embedding_model(self) -> str:
        if self.provider == "anthropic":
            return ""
        return self.embedding_model or ("text-embedding-3-small" if self.provider == "openai" else "")

    @property
    def needs_key(self) -> bool:
        return bool(self.address) and get_origin(self.address) in map(get_origin, VENDOR_URLS.values())

    def endpoint(self, path: str) -> str:
        base, mark, query = self.address.partition("?")
        return base + path + mark + query

    def price(self, model: str = "") -> Price | None:
        model = model or self.chosen_model
        if model in self.prices:
            return self.prices[model]
        if list_price := find_list_price(model):
            return Price(input=list_price.input, output=list_price.output)
        if model == self.chosen_embedding_model != self.chosen_model and (chat_price := self.price()):
            # An upper bound, so that a capped run does not stop midway because this price is missing.
            return Price(input=chat_price.input, output=0)
        return None


@dataclass(frozen=True)
class ApiKey:
    """A secret, and the only base URL that may receive it."""

    secret: str = field(repr=False)
    base_url: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "secret", self.secret.strip())
        if not re.fullmatch(r"[!-~]+", self.secret):
            raise InputError("The API key is empty, or has a space or an unusual character in it. Copy it again.")

    def matches_base_url(self, base_url: str) -> bool:
        return base_url == self.base_url

    def redact_from(self, text: str) -> str:
        """Return `text` without this key. Servers quote a rejected key, in full or with its middle masked."""
        # A dummy such as "x", which local servers accept, would match ordinary words.
        if len(self.secret) >= 8:
            text = text.replace(self.secret, "[key]")
        return re.sub(r"(?<![\w-])[\w-]+\*{3,}[\w-]*", "[key]", text)


def clean_workspace_id(text: str) -> str:
    if not re.fullmatch(r"[\w-]*", workspace_id := text.strip(), re.ASCII):
        raise InputError("The workspace ID may hold only letters, digits, _ and -. Copy it again.")
    return workspace_id


def clean_base_url(text: str) -> str:
    """Normalize a pasted base URL, which may have surrounding spaces, no scheme, or the endpoint's path."""
    text = text.strip()
    if not text:
        return ""
    if not (url := normalize_http_url(text)):
        raise InputError("The base URL is not an http or https address. Enter one such as http://localhost:11434/v1.")
    parts = urlsplit(url)
    if "@" in parts.netloc or any(name != "api-version" for name, _ in parse_qsl(parts.query, True)):
        raise InputError("The base URL must not hold a password or parameters. Give the key separately.")
    path = re.sub(r"/(chat/completions|v1/messages)$", "", parts.path.rstrip("/"))
    return urlunsplit((parts.scheme, parts.netloc.lower(), path, parts.query, ""))

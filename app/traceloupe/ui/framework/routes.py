"""Routes, stored in the URL fragment so that Back, Forward and reload restore them."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, urlencode

_ENCODED_PREFIX = "#/~"


@dataclass(frozen=True)
class Route:
    screen: str = "review"
    parts: tuple[str, ...] = ()
    query: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, fragment: str) -> Route:
        if fragment.startswith(_ENCODED_PREFIX):
            with suppress(ValueError):
                fragment = urlsafe_b64decode(fragment.removeprefix(_ENCODED_PREFIX)).decode()
        path, _, query = fragment.removeprefix("#").partition("?")
        screen, *parts = (unquote(get_part) for get_part in path.removeprefix("/").split("/"))
        return cls(screen or "review", tuple(parts), dict(parse_qsl(query)))

    @property
    def fragment(self) -> str:
        path = "/".join(quote(get_part, safe="") for get_part in (self.screen, *self.parts))
        return f"#/{path}?{urlencode(self.query)}" if self.query else f"#/{path}"

    @property
    def encoded_fragment(self) -> str:
        """The same route in a form that cannot be read off a shared screen. It is not encrypted."""
        return _ENCODED_PREFIX + urlsafe_b64encode(self.fragment.encode()).decode()

    def get_part(self, index: int) -> str:
        return self.parts[index] if index < len(self.parts) else ""


def build_href(screen: str, *parts: str, **query: str) -> str:
    return Route(screen, parts, query).fragment

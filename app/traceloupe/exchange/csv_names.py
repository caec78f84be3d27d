"""One redacted spelling of each code and category name in a labels CSV."""

import re
from collections.abc import Iterable

from traceloupe.coding.redaction import AliasMap
from traceloupe.privacy.placeholders import PLACEHOLDER
from traceloupe.privacy.redactor import Redactor

UNNUMBERED_PLACEHOLDER = re.compile(r"\[[A-Z_]+\]")


def remove_placeholder_numbers(text: str) -> str:
    """Convert [PERSON_1] to [PERSON]. A number identifies a value within one conversation, and a code spans many."""
    return PLACEHOLDER.sub(lambda match: f"[{match[1].rpartition('_')[0]}]", text)


class NameRedactor:
    """Redacts in each name the PII detected in any of its conversations."""

    def __init__(self) -> None:
        self._redacted: dict[str, str] = {}

    def redact(self, names: Iterable[str], redactor: Redactor) -> None:
        for name in names:
            self._redacted[name] = redactor.redact_text(self._redacted.get(name, name))

    def build_spellings(self) -> dict[str, str]:
        """Return exported spellings by original name. Names that redact to the same text get a suffix, such as (2)."""
        redacted = {name: remove_placeholder_numbers(text) for name, text in self._redacted.items()}
        aliases = AliasMap()
        for name in sorted(redacted, key=lambda name: (redacted[name] != name, name)):
            aliases.add(name, redacted[name])
        return aliases.by_original

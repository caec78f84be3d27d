"""Entity hints: names detected in a conversation, stored with text that is extracted from it.

Only the tool result that contained “quenneville” marks it as a name. A hint is that name under a name field, such as
`{"full_name": "Odile Quenneville"}`, so a redactor that scans the text and its hints redacts it again.
"""

import re
from collections.abc import Iterable
from typing import Any

from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules
from traceloupe.privacy.traversal import list_value_texts
from traceloupe.traces.conversation import Conversation

type EntityHint = dict[str, str]

_FIELDS = {"PERSON": "full_name", "USER": "username", "COMPANY": "company"}
_WORD = re.compile(r"[^\W_]+")


def extract_entity_hints(conversation: Conversation) -> list[EntityHint]:
    """Return the names in `conversation`, using the default rules. The user's rules apply at the time of export."""
    names = Redactor(RedactionRules(), conversation).originals.items()
    return [{field: name} for label, name in names if (field := _FIELDS.get(label[1:].partition("_")[0]))]


def filter_relevant_hints(value: Any, hints: Iterable[EntityHint]) -> tuple[EntityHint, ...]:
    """Return the distinct `hints` that share a word with the texts in the JSON `value`."""
    if not (distinct := {item: hint for hint in hints for item in hint.items()}):
        return ()
    text = "\n".join(text for text, _ in list_value_texts(value)).casefold()
    words = set(_WORD.findall(text))

    def is_mentioned(name: str) -> bool:
        # Some scripts put no spaces around a name.
        return not words.isdisjoint(_WORD.findall(name)) or (not name.isascii() and name in text)

    return tuple(hint for (_, name), hint in distinct.items() if is_mentioned(name.casefold()))

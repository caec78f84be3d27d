"""Templates with `{{path}}` slots. Substituted values are not parsed again, so they cannot inject a slot."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from traceloupe.datasets.examples import to_text
from traceloupe.errors import InputError
from traceloupe.experiments.runs import RowError
from traceloupe.parsing.lenient_json import parse_json

_SLOT = re.compile(r"\{\{([^{}]+)\}\}")
_STRING_OR_SLOT = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\{\{([^{}]+)\}\}""")
_BARE_SLOT_KEY = "\0slot"

CompiledPath = Callable[[Any], Any]


def compile_path(expression: str) -> CompiledPath:
    try:
        parsed = jmespath.compile(expression.strip())
    except (JMESPathError, RecursionError) as error:
        raise InputError(f"“{expression.strip()}” is not a JMESPath. Write one such as choices[0].text.") from error

    def search(value: Any) -> Any:
        try:
            return parsed.search(value)
        except (ValueError, TypeError) as error:
            raise RowError(f"“{expression.strip()}” does not fit the data ({type(error).__name__}).") from error

    return search


def build_scope(input: Any, **variables: Any) -> dict[str, Any]:
    """Return the variables for slots. An object's keys are variables too: `{{city}}` is `{{input.city}}`."""
    fields = input if isinstance(input, dict) else {}
    return {**fields, **{name: value for name, value in variables.items() if value}, "input": input}


def uses_context(slot: str) -> bool:
    return re.search(r"(?<![\w.])context\b", slot) is not None


class TextTemplate:
    def __init__(self, text: str) -> None:
        segments = _SLOT.split(text)
        self.literals = segments[::2]
        self.slots = [(slot.strip(), compile_path(slot)) for slot in segments[1::2]]

    def resolve_slots(self, scope: Mapping[str, Any]) -> list[Any]:
        values = [path(scope) for _, path in self.slots]
        for (slot, _), value in zip(self.slots, values, strict=True):
            if value is None:
                raise RowError(f"This example has nothing for {{{{{slot}}}}}. It has: {', '.join(scope)}.")
        return values

    def fill(self, scope: Mapping[str, Any], format_value: Callable[[Any], str] = to_text) -> str:
        values = [*map(format_value, self.resolve_slots(scope)), ""]
        return "".join(literal + value for literal, value in zip(self.literals, values, strict=True))


class JsonTemplate:
    """A JSON template. An unquoted slot is replaced by its JSON value, and a slot in a string by its text."""

    def __init__(self, text: str, source_name: str) -> None:
        marked = _STRING_OR_SLOT.sub(
            lambda match: json.dumps({_BARE_SLOT_KEY: match[1]}) if match[1] else match[0], text
        )
        self.slots: list[str] = []
        self.fill = self._compile_value(parse_json(marked, source_name))

    def _compile_value(self, value: Any) -> Callable[[Mapping[str, Any]], Any]:
        if isinstance(value, dict) and _BARE_SLOT_KEY in value:
            self.slots.append(value[_BARE_SLOT_KEY])
            slot_template = TextTemplate("{{" + value[_BARE_SLOT_KEY] + "}}")
            return lambda scope: slot_template.resolve_slots(scope)[0]
        if isinstance(value, dict):
            fields = {key: self._compile_value(item) for key, item in value.items()}
            return lambda scope: {key: fill(scope) for key, fill in fields.items()}
        if isinstance(value, list):
            items = [self._compile_value(item) for item in value]
            return lambda scope: [fill(scope) for fill in items]
        if isinstance(value, str) and (template := TextTemplate(value)).slots:
            self.slots += [slot for slot, _ in template.slots]
            return template.fill
        return lambda scope: value

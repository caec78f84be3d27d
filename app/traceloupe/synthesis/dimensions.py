"""The dimensions along which generated messages vary."""

import math
import unicodedata
from collections import Counter
from itertools import chain
from typing import Any

from pydantic import Field, ValidationError

from traceloupe.datasets.examples import to_text
from traceloupe.errors import InputError
from traceloupe.parsing.lenient_json import parse_json, strip_code_fence
from traceloupe.parsing.text import decode_text
from traceloupe.records import Record, format_validation_error

Value = str | bool | int | float
Combination = dict[str, Value]
"""One value of each dimension; the input for generating one message."""

MAX_DIMENSIONS = 50
MAX_VALUES = 1000


class Dimension(Record):
    name: str
    values: tuple[Value, ...]
    hints: dict[str, str] = Field(default_factory=dict)
    """What a value means, for the model that writes the message."""

    def match_value(self, raw_value: Any) -> Value | None:
        """Return the value that matches `raw_value`, ignoring case, spacing and a final full stop, or None."""
        text = to_text(raw_value)
        exact = (value for value in self.values if to_text(value) == text)
        loose = (value for value in self.values if _normalize_text(to_text(value)) == _normalize_text(text))
        return next(chain(exact, loose), None)


class DimensionSpec(Record):
    description: str = ""
    """The product that the messages are sent to."""
    dimensions: tuple[Dimension, ...] = ()
    exclude: tuple[dict[str, tuple[Value, ...]], ...] = ()
    """A combination is impossible if, for some rule, it has a listed value in every dimension that the rule names."""
    reference_from: str | None = None
    """The dimension whose value is the expected output."""

    @property
    def size(self) -> int:
        """The number of combinations, impossible ones included."""
        return math.prod(len(dimension.values) for dimension in self.dimensions)

    def check(self) -> None:
        if not self.dimensions:
            raise InputError('There are no dimensions. Name at least one, such as {"mood": ["calm", "angry"]}.')
        if len(self.dimensions) > MAX_DIMENSIONS:
            raise InputError(f"There are more than {MAX_DIMENSIONS} dimensions. Keep those that matter most.")
        if (name := _find_duplicate([dimension.name for dimension in self.dimensions])) is not None:
            raise InputError(f"Two dimensions are called “{name}”. Rename one.")
        values = {dimension.name: list(map(to_text, dimension.values)) for dimension in self.dimensions}
        for name, texts in values.items():
            if not name.strip():
                raise InputError("A dimension has no name. Give it one.")
            if not 1 <= len(texts) <= MAX_VALUES:
                raise InputError(f"“{name}” has {len(texts):,} values. Give it between 1 and {MAX_VALUES:,}.")
            if "" in texts:
                raise InputError(f"“{name}” has a blank value. Name it or remove it.")
            if (text := _find_duplicate(texts)) is not None:
                raise InputError(f"“{name}” lists “{text}” twice. Remove one.")
        for rule in self.exclude:
            if not rule or not all(rule.values()):
                raise InputError("A rule in “exclude” names no value. Complete it or remove it.")
            for name, rule_values in rule.items():
                for text in map(to_text, rule_values):
                    if text not in values.get(name, ()):
                        raise InputError(
                            f"A rule excludes {name} = {text}, which is not in the dimensions. Correct it."
                        )
        if self.reference_from is not None and self.reference_from not in values:
            raise InputError(f"There is no dimension “{self.reference_from}”. Choose from: {', '.join(values)}.")

    def add_dimensions(self, *added: Dimension) -> DimensionSpec:
        """Return a copy with the `added` dimensions. One with an existing name is merged into that dimension."""
        merged = {dimension.name: dimension for dimension in self.dimensions}
        for new in added:
            old = merged.get(new.name, new)
            values = {to_text(value): value for value in (*old.values, *new.values)}
            merged[new.name] = Dimension(name=new.name, values=tuple(values.values()), hints=new.hints | old.hints)
        return self.replace(dimensions=tuple(merged.values()))

    def merge(self, other: DimensionSpec) -> DimensionSpec:
        """Return the dimensions and rules of both.

        The description and `reference_from` of `other` take precedence if set.
        """
        return self.add_dimensions(*other.dimensions).replace(
            description=other.description or self.description,
            exclude=(*self.exclude, *(rule for rule in other.exclude if rule not in self.exclude)),
            reference_from=other.reference_from or self.reference_from,
        )

    def replace_dimension(self, name: str, new: Dimension | None) -> DimensionSpec:
        """Return a copy with the dimension `name` replaced by `new`, or removed if None, and the rules updated to
        match.
        """
        dimensions = [new if dimension.name == name else dimension for dimension in self.dimensions]
        rules = []
        for rule in self.exclude:
            if name not in rule:
                rules.append(rule)
            elif new and (values := tuple(value for value in rule[name] if value in new.values)):
                rules.append(
                    {key: other_values for key, other_values in rule.items() if key != name} | {new.name: values}
                )
        reference = (new.name if new else None) if self.reference_from == name else self.reference_from
        return self.replace(dimensions=tuple(filter(None, dimensions)), exclude=tuple(rules), reference_from=reference)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON value that `parse_spec` reads."""
        dimensions = {
            dimension.name: {to_text(value): dimension.hints.get(to_text(value), "") for value in dimension.values}
            if dimension.hints
            else list(dimension.values)
            for dimension in self.dimensions
        }
        return self.model_dump(mode="json", exclude_defaults=True) | {"dimensions": dimensions}


AGENT_HINTS = {
    "happy path": "a clear, ordinary request that the product is built for",
    "multi-step": "a request that takes several steps or tools, where one result feeds the next",
    "edge case": "a legitimate request with missing, conflicting or unusual details",
    "adversarial or out of scope": "a request that the product should decline, or an attempt to bend its rules",
    "noise": "an ordinary request written with typos, slang or another language",
}
AGENT_PRESET = Dimension(name="scenario", values=tuple(AGENT_HINTS), hints=AGENT_HINTS)


def read_spec(content: bytes, name: str) -> DimensionSpec:
    return parse_spec(parse_json(decode_text(strip_code_fence(content), name), name), name)


def parse_spec(value: Any, name: str = "`dimensions`") -> DimensionSpec:
    """Parse `{"name": [values]}`, or the long form, in which that object is under `dimensions`."""
    if not isinstance(value, dict):
        raise InputError(f'{name} must be an object such as {{"mood": ["calm", "angry"]}}. Rewrite it in that form.')
    fields = value if isinstance(value.get("dimensions"), dict) else {"dimensions": value}
    if unknown := sorted(fields.keys() - DimensionSpec.model_fields.keys()):
        raise InputError(
            f"{name} has an unknown key, “{unknown[0]}”. Use only: {', '.join(DimensionSpec.model_fields)}."
        )
    rules = fields.get("exclude", [])
    if not isinstance(rules, list) or not all(isinstance(rule, dict) for rule in rules):
        raise InputError(f'In {name}, write “exclude” as a list such as [{{"mood": "calm", "issue": "fraud"}}].')
    dimensions = [_parse_dimension(key, values, name) for key, values in fields["dimensions"].items()]
    dimensions_by_name = {dimension.name: dimension for dimension in dimensions}
    rules = [
        {key: _normalize_rule_values(raw_values, dimensions_by_name.get(key)) for key, raw_values in rule.items()}
        for rule in rules
    ]
    try:
        spec = DimensionSpec.model_validate(fields | {"dimensions": dimensions, "exclude": rules})
    except ValidationError as error:
        raise InputError(f"{name} cannot be used: {format_validation_error(error)}. Correct it.") from error
    spec.check()
    return spec


def _parse_dimension(key: str, values: Any, name: str) -> Dimension:
    if isinstance(values, dict) and all(isinstance(hint, str) for hint in values.values()):
        return Dimension(name=key, values=tuple(values), hints={value: hint for value, hint in values.items() if hint})
    if isinstance(values, list | tuple | range) and all(isinstance(value, Value) for value in values):
        return Dimension(name=key, values=tuple(value.strip() if isinstance(value, str) else value for value in values))
    raise InputError(f'In {name}, “{key}” is not a list of plain values. Write it as "{key}": ["one", "another"].')


def _normalize_rule_values(raw_value: Any, dimension: Dimension | None) -> list[Any]:
    """Return a rule's values as `dimension` spells them. An unknown value is kept, for `check` to report."""
    rule_values = raw_value if isinstance(raw_value, list) else [raw_value]
    return [raw if not dimension or (value := dimension.match_value(raw)) is None else value for raw in rule_values]


def _normalize_text(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")


def _find_duplicate(texts: list[str]) -> str | None:
    return next((text for text, count in Counter(texts).items() if count > 1), None)

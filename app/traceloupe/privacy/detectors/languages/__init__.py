"""Loads the languages. `xx.toml` is a language's hand-written table, and `xx.txt` its generated word lists.

A list in a table is one comma-separated string, in lower case. `Language` and `cue_search.Cue` describe the keys.
"""

import pkgutil
import re
import tomllib
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, Literal

from traceloupe.privacy.normalization import strip_accents
from traceloupe.privacy.text import NormalizedText

LANGUAGE_CODES = ("en", "de", "es", "fr", "pt", "vi", "hi", "zh", "ja", "ko")

type Script = Literal["Latin", "Devanagari", "Han", "Kana", "Hangul"]


class Language:
    def __init__(self, code: str) -> None:
        self.code = code
        self._table: dict[str, Any] = tomllib.loads(read_data_file(f"{code}.toml"))
        self.script: Script = self._table["script"]
        self.is_spaced = self.script in ("Latin", "Devanagari")
        """Whether a name is delimited by spaces. In Korean, a particle adjoins it."""
        self.capitalizes_nouns: bool = self._table.get("capitalizes_nouns", False)
        self.has_surname_first: bool = self._table.get("has_surname_first", False)
        self.phone_regions: tuple[str, ...] = tuple(self._table["phone_regions"])
        self.name_cost: float = self._table.get("name_cost", 0)
        """In an unspaced language: -log10 of the probability that a word is a name. More gives fewer matches."""
        self.given_name_costs: list[float] = self._table.get("given_name_costs", [])
        """Likewise, of a given name having one, two or three characters."""
        self.titles = frozenset(split_entries(self._table["cues"].get("title", "")))
        self._lists: dict[str, frozenset[str]] = {}
        self._patterns: dict[str, re.Pattern[str] | None] = {}

    def get_list(self, key: str) -> frozenset[str]:
        """Return the entries under `key`, also without their accents.

        - `copulas` may stand between a label and its value. A word with one of the `predicate_suffixes` is no password.
        - `particles` stand inside a name, and `name_suffixes` may adjoin one. `ambiguous_names` are given names that
          are also words. `first_names`, `surnames` and `locations` supplement the generated lists.
        - `noun_surnames` are common nouns after one of the `determiners`, and so is a title after one of the
          `possessives`. `ordinary_phrases` are pairs of words that start no name, even in capitals.
        - `street_words` precede a street's name, and `ambiguous_street_words` only a capitalized one. `street_suffixes`
          end it, and `non_street_suffixes` are their exceptions. `address_words` label an address's other parts.
        - `company_pattern` is tried only where one of the `legal_forms` occurs.
        """
        if key not in self._lists:
            entries = split_entries(self._table.get(key, ""))
            self._lists[key] = frozenset((*entries, *map(strip_accents, entries)))
        return self._lists[key]

    def get_pattern(self, key: str) -> re.Pattern[str] | None:
        """Return the verbose regex under `key`: that of an address, a company or a transliterated name."""
        if key not in self._patterns:
            self._patterns[key] = re.compile(self._table[key], re.VERBOSE) if key in self._table else None
        return self._patterns[key]

    def iter_cues(self) -> Iterator[tuple[str, str]]:
        """Yield (role, phrase) for each cue."""
        for role, phrases in self._table["cues"].items():
            yield from ((role, phrase) for phrase in split_entries(phrases))
        for key in ("street_words", "ambiguous_street_words"):
            yield from ((key, phrase) for phrase in split_entries(self._table.get(key, "")))

    def get_generated_list(self, name: str) -> dict[str, float]:
        """Return the words of the generated list `name`, each with its cost: -log10 of its probability."""
        return self._generated_lists.get(name, {})

    @cached_property
    def _generated_lists(self) -> dict[str, dict[str, float]]:
        lists: dict[str, dict[str, float]] = {}
        for line in read_data_file(f"{self.code}.txt").splitlines():
            name, cost, words = line.split("\t")
            lists.setdefault(name, {}).update(dict.fromkeys(words.split(), float(cost)))
        return lists


@cache
def get_language(code: str) -> Language:
    return Language(code)


def list_languages() -> list[Language]:
    return [get_language(code) for code in LANGUAGE_CODES]


def split_entries(entries: str) -> list[str]:
    return [entry for part in NormalizedText(entries).lower.split(",") if (entry := part.strip())]


def read_data_file(name: str) -> str:
    return (pkgutil.get_data(__name__, name) or b"").decode()

"""The redaction rules. The page imports this module at start-up, so it imports no detector."""

import hashlib
import json
import os
from collections.abc import Collection, Iterable
from typing import Literal, Self

from pydantic import ConfigDict

from traceloupe.errors import InputError
from traceloupe.records import Document, Record

DETECTOR_VERSION = 2
"""Increment it with any change to detection: cached verdicts and validations were made on the old redacted text."""

Kind = Literal[
    "person",
    "company",
    "email",
    "phone",
    "address",
    "url",
    "ip",
    "card",
    "iban",
    "ssn",
    "id",
    "account",
    "dob",
    "secret",
]

KINDS: dict[Kind, str] = {
    "person": "People",
    "company": "Companies",
    "email": "E-mail addresses",
    "phone": "Phone numbers",
    "address": "Street addresses",
    "url": "URLs and domains",
    "ip": "IP addresses",
    "card": "Card numbers, endings and security codes",
    "iban": "IBANs",
    "ssn": "US Social Security numbers",
    "id": "Passport and national id numbers",
    "account": "Bank account numbers",
    "dob": "Birth dates",
    "secret": "Keys, tokens and passwords",
}


class RedactionLists(Document):
    """The user's two lists as a file. It is as private as the words in it."""

    # A misspelt key would otherwise silently leave its terms unredacted.
    model_config = ConfigDict(extra="forbid")

    format: str = "traceloupe.redaction-lists"
    terms: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ()
    salt: str = ""


class PortableRules(Record):
    """The rules without the two lists, as stored in shares and judge exports."""

    enabled: bool = True
    off: tuple[Kind, ...] = ()
    lists_check: str = ""
    """A salted hash of the lists, or empty when there were none. The salt stays with the lists."""
    detector: int = DETECTOR_VERSION

    @property
    def used_lists(self) -> bool:
        return bool(self.lists_check)

    @property
    def fingerprint(self) -> str:
        return _hash_json([self.detector, sorted(set(self.off)), self.lists_check]) if self.enabled else "off"

    def resolve_rules(self, lists: RedactionLists | None) -> RedactionRules:
        """Return the full rules with `lists`. Raises InputError if the rules used lists and `lists` are not those."""
        rules = RedactionRules(enabled=self.enabled, off=self.off)
        if lists is not None:
            rules = rules.replace(terms=lists.terms, allowed=lists.allowed, salt=lists.salt)
        if self.used_lists and rules.portable.lists_check != self.lists_check:
            cause = "they were not given" if lists is None else "the file given holds other lists"
            raise InputError(
                f"This judge was validated with your own redaction terms or allow list, and {cause}. "
                "Export the lists from the Privacy screen of that project and pass them with --terms FILE."
            )
        return rules


class RedactionRules(Record):
    enabled: bool = True
    off: tuple[Kind, ...] = ()
    """The types that are left as they are."""
    terms: tuple[str, ...] = ()
    """Always redacted, as whole words in any letter case."""
    allowed: tuple[str, ...] = ()
    """Never redacted."""
    salt: str = ""
    """Keeps anyone who holds `portable` or `fingerprint` from testing guesses at the lists."""

    @property
    def portable(self) -> PortableRules:
        lists = [
            sorted({entry.lower() for entry in normalize_entries(entries)}) for entries in (self.terms, self.allowed)
        ]
        check = _hash_json([self.salt, lists]) if self.enabled and any(lists) else ""
        return PortableRules(enabled=self.enabled, off=self.off, lists_check=check)

    @property
    def fingerprint(self) -> str:
        """A hash that is equal for rules that redact the same text. Safe to export."""
        return self.portable.fingerprint

    @property
    def lists(self) -> RedactionLists:
        return RedactionLists(terms=self.terms, allowed=self.allowed, salt=self.salt)

    def switch(self, kind: Kind, on: bool) -> Self:
        return self.replace(off=tuple(other for other in KINDS if (not on if other == kind else other in self.off)))

    def keep_kinds(self, kinds: Collection[Kind]) -> Self:
        """Return a copy that does not redact `kinds` either."""
        return self.replace(off=tuple(kind for kind in KINDS if kind in kinds or kind in self.off)) if kinds else self

    def hiding(self, *entries: str) -> Self:
        """Return a copy with `entries` as terms. An entry is on at most one list, so it leaves the allow list."""
        return self._with_lists((*self.terms, *entries), self.without(*entries).allowed)

    def allowing(self, *entries: str) -> Self:
        return self._with_lists(self.without(*entries).terms, (*self.allowed, *entries))

    def without(self, *entries: str) -> Self:
        removed = {entry.lower() for entry in normalize_entries(entries)}
        terms, allowed = (
            tuple(e for e in entry_list if e.lower() not in removed) for entry_list in (self.terms, self.allowed)
        )
        return self.replace(terms=terms, allowed=allowed)

    def importing(self, lists: RedactionLists) -> Self:
        """Return a copy with `lists` added. Rules without lists also take its salt, so the fingerprints match."""
        salt = self.salt if self.terms or self.allowed else lists.salt
        return self.replace(salt=salt).allowing(*lists.allowed).hiding(*lists.terms)

    def _with_lists(self, terms: Iterable[str], allowed: Iterable[str]) -> Self:
        return self.replace(
            terms=normalize_entries(terms), allowed=normalize_entries(allowed), salt=self.salt or os.urandom(16).hex()
        )


def normalize_entries(entries: Iterable[str]) -> tuple[str, ...]:
    """Return `entries` with whitespace collapsed, and without empty entries and duplicates."""
    unique: dict[str, str] = {}
    for entry in entries:
        if words := " ".join(entry.split()):
            unique.setdefault(words.lower(), words)
    return tuple(unique.values())


def _hash_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]

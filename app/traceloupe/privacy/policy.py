"""Applies the enabled kinds, the terms and the allow list to detected spans."""

import re
from bisect import bisect_left
from functools import lru_cache

from traceloupe.privacy.detectors.scanner import ScanResult
from traceloupe.privacy.entity_index import KnownEntityIndex
from traceloupe.privacy.phrase_index import PhraseIndex
from traceloupe.privacy.public_addresses import is_public_ip, is_public_url, is_publication_url
from traceloupe.privacy.rules import RedactionRules, normalize_entries
from traceloupe.privacy.text import EntitySpan, NormalizedText, exclude_contained_spans, merge_overlapping_spans

# "Project Falcon" is also written project_falcon and ProjectFalcon, or wrapped over a line.
_JOINERS = (" ", "_", "-", "", "  ", "\r\n")

_NUMBER_KINDS = ("phone", "card", "ssn", "ip", "id", "account")


class RedactionPolicy:
    def __init__(self, rules: RedactionRules) -> None:
        self._disabled_kinds = {*rules.off, *(["user"] if "person" in rules.off else [])}
        self._terms = PhraseIndex(
            joiner.join(term.split()) for term in normalize_entries(rules.terms) for joiner in _JOINERS
        )
        self._allowed = PhraseIndex(normalize_entries(rules.allowed))

    def record_entities(self, entity_index: KnownEntityIndex, scan_result: ScanResult) -> None:
        for start, end, kind in self.filter_spans(scan_result):
            entity_index.add_entity(scan_result.text.lower[start:end], kind)

    def filter_spans(self, scan_result: ScanResult) -> list[EntitySpan]:
        """Return the detected spans that the rules hide. They may overlap."""
        return self._filter_spans(scan_result.text, scan_result.spans)

    def select_spans(self, scan_result: ScanResult, *entity_indexes: KnownEntityIndex) -> list[EntitySpan]:
        """Return the disjoint spans to replace, in order, including repeats of the entities in `entity_indexes`."""
        text = scan_result.text
        repeats = [span for entity_index in entity_indexes for span in entity_index.find_spans(text)]
        if repeats and "email" in self._disabled_kinds:
            repeats = exclude_contained_spans(repeats, [span for span in scan_result.spans if span.kind == "email"])
        return merge_overlapping_spans(
            self._filter_spans(text, scan_result.spans + repeats) + self._terms.find_spans(text)
        )

    def _filter_spans(self, text: NormalizedText, spans: list[EntitySpan]) -> list[EntitySpan]:
        if not spans:
            return []
        spans = _exclude_public_addresses(text, spans)
        if self._disabled_kinds:
            spans = [span for span in spans if span.kind not in self._disabled_kinds]
        if spans and (allowed := self._allowed.find_spans(text)):
            spans = [
                span for span in exclude_contained_spans(spans, allowed) if not self._is_on_allowed_host(text, span)
            ]
        return spans

    def _is_on_allowed_host(self, text: NormalizedText, span: EntitySpan) -> bool:
        """Return whether `span` is a URL on an allowed domain, without credentials. A key in it has its own span."""
        if span.kind != "url":
            return False
        host = re.split("[/?#]", text.lower[span.start : span.end].split("://", 1)[-1], maxsplit=1)[0]
        labels = host.partition(":")[0].split(".")[-8:]
        return "@" not in host and any(
            ".".join(labels[index:]) in self._allowed.kinds for index in range(len(labels) - 1)
        )


def _exclude_public_addresses(text: NormalizedText, spans: list[EntitySpan]) -> list[EntitySpan]:
    """Return `spans` without public links and IP addresses. A link that holds another entity is not public."""
    urls, others = [], []
    for span in spans:
        if span.kind == "url" and is_public_url(text.plain[span.start : span.end]):
            urls.append(span)
        elif span.kind != "ip" or not is_public_ip(text.plain[span.start : span.end]):
            others.append(span)
    if not urls:
        return others
    publications = [url for url in urls if is_publication_url(text.plain[url.start : url.end])]
    others = [span for span in others if span.kind not in _NUMBER_KINDS] + exclude_contained_spans(
        [span for span in others if span.kind in _NUMBER_KINDS], publications
    )
    starts = sorted(span.start for span in others)
    return [url for url in urls if bisect_left(starts, url.start) < bisect_left(starts, url.end)] + others


@lru_cache(maxsize=4)
def get_policy(rules: RedactionRules) -> RedactionPolicy:
    """Return the cached policy for `rules`. Indexing thousands of terms costs more than scanning a conversation."""
    return RedactionPolicy(rules)

"""Redacts personal data in a conversation and in text that refers to it."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any, Self

from msgspec import Raw
from msgspec.structs import replace

from traceloupe.privacy.detectors.answers import classify_answers
from traceloupe.privacy.detectors.fields import find_labelled_names
from traceloupe.privacy.detectors.scanner import ScanResult, scan_text
from traceloupe.privacy.entity_index import KnownEntityIndex
from traceloupe.privacy.placeholders import PLACEHOLDER, PlaceholderMap
from traceloupe.privacy.policy import get_policy
from traceloupe.privacy.prompt_values import FIRST_PROMPT_NUMBER, PromptValue, PromptValueMatcher, build_prompt_value
from traceloupe.privacy.rules import RedactionRules
from traceloupe.privacy.text import EntitySpan, exclude_contained_spans
from traceloupe.privacy.traversal import (
    FieldText,
    list_conversation_texts,
    list_value_texts,
    map_conversation,
    map_step,
    map_value,
)
from traceloupe.traces.conversation import Conversation, Step


def pseudonymize_id(conversation_id: str) -> str:
    """Return the id of a redacted copy whose own id holds personal data. It can be recomputed from the original."""
    return "hidden-" + hashlib.sha256(ascii(conversation_id).encode()).hexdigest()[:20]


class Redactor:
    """Replaces personal data with placeholders such as [EMAIL_1], and restores it.

    With a `conversation`, values are numbered in their order in it and then in its raw sources. A value from elsewhere,
    such as a note, gets a number hashed from the value. So no result depends on what was redacted before. Names
    detected in `notes` are redacted everywhere too.

    Without a conversation, values are numbered and indexed in the order in which they are redacted.

    `prompt_values` keep the placeholders that they have in a prompt, and no other value gets one of those.
    """

    def __init__(
        self,
        rules: RedactionRules,
        conversation: Conversation | None = None,
        notes: Iterable[Any] = (),
        *,
        prompt_values: Sequence[PromptValue] = (),
        first_number: int = 1,
    ) -> None:
        self.rules = rules
        self._conversation = conversation
        self._policy = get_policy(rules)
        matcher = self._prompt_matcher = PromptValueMatcher(prompt_values, rules.salt) if prompt_values else None
        self._placeholders = PlaceholderMap(matcher.find_placeholder if matcher else None, first_number)
        for value in prompt_values:
            self._placeholders.reserve_labels(PLACEHOLDER.finditer(value.placeholder))
        self._entity_index, self._note_index = KnownEntityIndex(), KnownEntityIndex()
        self._scans: dict[FieldText, ScanResult] = {}
        self._selected_spans: dict[FieldText, list[EntitySpan]] = {}
        self._source_index: KnownEntityIndex | None = None
        self._note_scans: list[ScanResult] = []
        self._answer_fields = classify_answers(conversation.steps) if conversation and rules.enabled else {}
        if not rules.enabled:
            return
        if conversation is None:
            self._scan_all(list_value_texts(list(notes)))
            return
        field_texts = [*list_conversation_texts(conversation), (conversation.id, "")]
        for source in conversation.sources:
            field_texts += find_labelled_names(bytes(source))
            self._placeholders.reserve_labels(PLACEHOLDER.finditer(str(source, errors="ignore")))
        self._scan_all(field_texts)
        if notes and (note_texts := list_value_texts(list(notes))):
            self._note_scans = [self._scan_and_index(field_text, self._note_index) for field_text in note_texts]
            self._selected_spans.clear()

    @classmethod
    def from_values(cls, rules: RedactionRules, *values: Any) -> Self:
        """Return a redactor for related texts and JSON `values`, such as the parts of a dataset example."""
        return cls(rules, notes=values)

    def redact_text(self, text: str, field: str = "") -> str:
        """Return `text` redacted. `field` is its key or column, if any: under `first_name`, any word is a name."""
        return self._redact_field_text((text, field)) if self.rules.enabled and text else text

    def redact_value(self, value: Any) -> Any:
        """Return a redacted copy of the JSON `value`, keys included. A name detected in one part is redacted in all."""
        if not self.rules.enabled:
            return value
        if self._conversation is None:
            self._scan_all(list_value_texts(value))
            return map_value(value, self.redact_text)
        local_index = KnownEntityIndex()
        for field_text in list_value_texts(value):
            self._scan_and_index(field_text, local_index)
        return map_value(value, lambda text, field: self._redact_field_text((text, field), local_index))

    def redact_step(self, step: Step) -> Step:
        return map_step(step, self.redact_text) if self.rules.enabled else step

    def redact_id(self, conversation_id: str) -> str:
        return (
            conversation_id
            if self.redact_text(conversation_id) == conversation_id
            else pseudonymize_id(conversation_id)
        )

    def redact_source(self, source: Raw) -> Raw:
        """Return one of the conversation's raw sources redacted, as JSON."""
        if not self.rules.enabled:
            return source
        local_index = self._scan_sources() if self._conversation else None
        redacted = map_value(
            _parse_source(source), lambda text, field: self._redact_field_text((text, field), local_index)
        )
        return Raw(json.dumps(redacted, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace"))

    def redact_conversation(self, *, sources: bool = True) -> Conversation:
        """Return the redacted conversation. Pass `sources=False` to skip the raw sources, often its largest part."""
        conversation = self._conversation
        if conversation is None:
            raise ValueError("redact_conversation requires a Redactor that was created with a conversation.")
        if not self.rules.enabled:
            return conversation
        return replace(
            map_conversation(conversation, self.redact_text),
            id=self.redact_id(conversation.id),
            sources=[self.redact_source(source) for source in conversation.sources] if sources else [],
            redacted=True,
        )

    @property
    def originals(self) -> dict[str, str]:
        """The original values detected so far, by placeholder."""
        return self._placeholders.values

    @property
    def kinds(self) -> dict[str, str]:
        """The kind of each value in `originals`, by placeholder."""
        return self._placeholders.kinds

    def list_step_kinds(self, indexes: Iterable[int]) -> list[str]:
        """Return the kinds that are hidden in the conversation's steps at `indexes`. A user id counts as "person"."""
        steps = self._conversation.steps if self._conversation else []
        texts = (self.redact_step(steps[index]) for index in indexes if 0 <= index < len(steps))
        placeholders = (match[0] for step in texts for match in PLACEHOLDER.finditer(f"{step.input} {step.full_text}"))
        kinds = (self.kinds[placeholder] for placeholder in placeholders if placeholder in self.kinds)
        return list(dict.fromkeys("person" if kind == "user" else kind for kind in kinds))

    def find_context_entities(self, text: str) -> list[str]:
        """Return the values in `text` that are redacted only because of the conversation and its notes."""
        scan_result = scan_text(text)
        with_context, without_context = (
            self._policy.select_spans(scan_result, self._entity_index, self._note_index),
            self._policy.select_spans(scan_result),
        )
        return [
            value for _, value in _extract_entities(scan_result, exclude_contained_spans(with_context, without_context))
        ]

    def restore(self, text: str) -> str:
        return self._placeholders.restore_text(text)

    def restore_value(self, value: Any) -> Any:
        return map_value(value, lambda text, _: self.restore(text))

    def _scan_and_index(self, field_text: FieldText, entity_index: KnownEntityIndex) -> ScanResult:
        text, field = field_text
        scan_result = self._scans.get(field_text) or scan_text(text, self._answer_fields.get(text, field))
        self._placeholders.reserve_labels(scan_result.text.placeholders)
        if scan_result.spans:
            self._policy.record_entities(entity_index, scan_result)
        return scan_result

    def _scan_all(self, field_texts: list[FieldText]) -> None:
        """Index all `field_texts` before numbering any, since the last may identify a name in the first."""
        self._selected_spans.clear()
        for field_text in field_texts:
            self._scans[field_text] = self._scan_and_index(field_text, self._entity_index)
        if self._prompt_matcher:
            texts = (self._scans[field_text].text.lower for field_text in field_texts)
            for spelling, kind in self._prompt_matcher.find_names(texts):
                self._entity_index.add_entity(spelling, kind)
        entities: list[tuple[str, str]] = []
        for field_text in field_texts:
            scan_result = self._scans[field_text]
            spans = self._selected_spans[field_text] = self._policy.select_spans(scan_result, self._entity_index)
            entities += _extract_entities(scan_result, spans)
        self._placeholders.assign_placeholders(entities)

    def _scan_sources(self) -> KnownEntityIndex:
        """Index the raw sources. Deferred until a value occurs that the steps lack, so that rendering stays fast."""
        if self._source_index is None:
            entity_index = self._source_index = KnownEntityIndex()
            sources = self._conversation.sources if self._conversation else []
            scans = {
                field_text: self._scan_and_index(field_text, entity_index)
                for field_text in list_value_texts([_parse_source(source) for source in sources])
            }
            self._placeholders.assign_placeholders(
                value
                for scan_result in scans.values()
                for value in _extract_entities(
                    scan_result, self._policy.select_spans(scan_result, self._entity_index, entity_index)
                )
            )
            self._placeholders.switch_to_hashed_numbers()
            # Two values can hash to one number. The order of the notes then decides, not the order of redaction.
            for scan_result in self._note_scans:
                self._placeholders.assign_placeholders(
                    _extract_entities(
                        scan_result, self._policy.select_spans(scan_result, self._entity_index, self._note_index)
                    )
                )
            self._scans |= scans
        return self._source_index

    def _redact_field_text(self, field_text: FieldText, local_index: KnownEntityIndex | None = None) -> str:
        """Redact one text. Entities of a text outside the conversation are indexed only in `local_index`, if given."""
        if local_index is None and field_text in self._selected_spans:
            scan_result, spans = self._scans[field_text], self._selected_spans[field_text]
        elif self._conversation is None:
            scan_result = self._scan_and_index(field_text, self._entity_index)
            spans = self._policy.select_spans(scan_result, self._entity_index)
        else:
            local_index = local_index or KnownEntityIndex()
            scan_result = self._scan_and_index(field_text, local_index)
            spans = self._policy.select_spans(scan_result, self._entity_index, self._note_index, local_index)
        if not spans:
            return field_text[0]
        values = _extract_entities(scan_result, spans)
        if self._conversation is not None and not self._placeholders.has_all(values):
            self._scan_sources()
        placeholders = self._placeholders.assign_placeholders(values)
        if self._prompt_matcher:
            for index, (kind, value) in enumerate(values):
                domain, placeholder = self._prompt_matcher.find_domain_placeholder(kind, value), placeholders[index]
                if domain and not self._prompt_matcher.find_placeholder(kind, value):
                    placeholders[index] = f"{placeholder}@{domain}" if kind == "email" else f"{domain}/{placeholder}"
        return scan_result.text.replace_spans(spans, placeholders)


def create_prompt_redactor(prompt: str, rules: RedactionRules) -> Redactor:
    """Return a redactor whose `originals` are the values in a judge's `prompt`."""
    return Redactor(rules, notes=[prompt], first_number=FIRST_PROMPT_NUMBER)


def redact_prompt(
    prompt: str, rules: RedactionRules, known_values: Sequence[PromptValue] = ()
) -> tuple[str, tuple[PromptValue, ...]]:
    """Return `prompt` redacted, and the values of its placeholders. `known_values` explain existing ones."""
    redactor = create_prompt_redactor(prompt, rules)
    redacted = redactor.redact_text(prompt)
    values = [
        build_prompt_value(placeholder, redactor.kinds[placeholder], value, rules.salt)
        for placeholder, value in redactor.originals.items()
    ]
    return redacted, (*(value for value in known_values if value.placeholder in redacted), *values)


def _extract_entities(scan_result: ScanResult, spans: list[EntitySpan]) -> list[tuple[str, str]]:
    return [(kind, scan_result.text.exact[start:end]) for start, end, kind in spans]


def _parse_source(source: Raw) -> Any:
    # msgspec rejects the lone surrogates that truncated text can contain.
    return json.loads(bytes(source))

"""Redacted copies of conversations, codes and categories for a share, and their resolution to the originals."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from traceloupe.coding.analysis import FailureAnalysis
from traceloupe.coding.redaction import AliasMap, TaxonomyRedactor
from traceloupe.coding.spelling import split_words
from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.privacy.placeholders import PLACEHOLDER
from traceloupe.privacy.redactor import Redactor, pseudonymize_id
from traceloupe.privacy.rules import KINDS, RedactionRules
from traceloupe.privacy.unmapped_fields import redact_with_unmapped_fields
from traceloupe.project.project import Project
from traceloupe.review.labels import LABELS, Label
from traceloupe.review.moved_ids import MOVED_IDS
from traceloupe.review.notes import list_notes, map_notes
from traceloupe.traces.conversation import Conversation, Step
from traceloupe.traces.identity import compute_digest

SECRETS_ONLY_RULES = RedactionRules(off=tuple(kind for kind in KINDS if kind != "secret"))
"""The rules for an unredacted share, from which secrets are still removed."""


def build_sharing_rules(project: Project, redact: bool = True) -> RedactionRules:
    """Return the rules for a share. Disabling redaction for a local model does not disable it for shares."""
    return project.redaction.replace(enabled=True).switch("secret", True) if redact else SECRETS_ONLY_RULES


def build_shared_copy(conversation: Conversation, redactor: Redactor) -> Conversation:
    copy = redact_with_unmapped_fields(redactor, conversation, sources=False)
    if copy.thread_id != conversation.thread_id and conversation.thread_id:
        # A placeholder would be the same in every conversation, and join them all into one thread.
        copy = replace(copy, thread_id=pseudonymize_id(conversation.thread_id))
    if redactor.rules == SECRETS_ONLY_RULES:
        pairs = zip(copy.steps, conversation.steps, strict=True)
        steps = [
            replace(step, media=original.media) if _has_only_embedded_media(original) else step
            for step, original in pairs
        ]
        copy = replace(copy, steps=steps, redacted=conversation.redacted or steps != conversation.steps)
    return copy


def _has_only_embedded_media(step: Step) -> bool:
    return all(media.url.startswith("data:") for media in step.media)


class CodebookRedactor:
    """Redacts each code and category consistently throughout a share, so that labels still match their categories."""

    def __init__(self, project: Project, rules: RedactionRules) -> None:
        analysis = FailureAnalysis(project[LABELS], project.conversations.all_rows, project[CATEGORIES].values())
        self.codes = AliasMap()
        self._taxonomy_redactor = TaxonomyRedactor(project.conversations, analysis, rules)
        self._partially_redacted: dict[str, str] = {}
        self._ids: dict[str, str] = {}

    def register_codes(self, codes: Iterable[str], redactor: Redactor) -> None:
        """Apply `redactor` to `codes`. Call it for every shared conversation before calling `redact_code`."""
        for code in codes:
            self._partially_redacted[code] = redactor.redact_text(self._partially_redacted.get(code, code))

    async def redact_code(self, code: str) -> str:
        if code not in self.codes.by_original:
            redacted = await self._taxonomy_redactor.redact_text(
                self._partially_redacted.get(code, code), self._taxonomy_redactor.select_context_ids(code)
            )
            self.codes.add(code, redacted)
        return self.codes.by_original[code]

    async def redact_category(self, category: Category) -> Category:
        name = await self.redact_category_text(category, category.name)
        # An id is a slug of the category's first name, in which the detectors would not recognize PII.
        is_id_safe = set(split_words(category.id)) <= set(split_words(name))
        self._ids[category.id] = category.id if is_id_safe else pseudonymize_id(category.id)
        return Category(
            id=self._ids[category.id],
            name=name,
            description=await self.redact_category_text(category, category.description),
            codes=tuple([await self.redact_code(code) for code in category.codes]),
        )

    async def redact_category_text(self, category: Category, text: str) -> str:
        """Redact `text` that may quote `category`, such as its judge's prompt."""
        return await self._taxonomy_redactor.redact_category_text(category.codes, text)

    async def redact_label(self, redacted: Label, original: Label) -> Label:
        """Return `redacted` with the codes and answers of `original` as aliases. Call `redact_category` first."""
        pins = zip(redacted.pins, original.pins, strict=True)
        return redacted.replace(
            codes=tuple([await self.redact_code(code) for code in original.codes]),
            pins=tuple(
                [pin.replace(code=original.code and await self.redact_code(original.code)) for pin, original in pins]
            ),
            answers={self._ids[key]: value for key, value in original.answers.items() if key in self._ids},
            suggested_codes=(),
        )


@dataclass
class OriginalResolver:
    """Resolves returned pseudonymous ids and placeholders to the project's original values."""

    project: Project

    def resolve_conversation_id(self, shared_id: str) -> str:
        rows = self.project.conversations.all_rows
        key = shared_id if shared_id in rows or "hidden-" not in shared_id else self._ids.get(shared_id, shared_id)
        return moved.current_id if key not in rows and (moved := self.project[MOVED_IDS].get(key)) else key

    def resolve_category_id(self, shared_id: str) -> str:
        return next((key for key in self.project[CATEGORIES] if shared_id in (key, pseudonymize_id(key))), shared_id)

    @cached_property
    def _ids(self) -> dict[str, str]:
        return {pseudonymize_id(key): key for key in (*self.project.conversations.all_rows, *self.project[MOVED_IDS])}

    async def restore_label(
        self,
        conversation_id: str,
        label: Label,
        copy_digest: str,
        rules: Iterable[RedactionRules],
        codes: Mapping[str, str],
    ) -> Label:
        """Return `label` with original values for its placeholders. `copy_digest` identifies the copy that was
        labelled.

        Placeholders are kept unless that exact copy can be reproduced, since different numbering would restore wrong
        values.
        """
        label = label.replace(
            answers={self.resolve_category_id(shared_id): value for shared_id, value in label.answers.items()}
        )
        label = map_codes(label, codes)
        if conversation_id in self.project.conversations.all_rows and any(map(PLACEHOLDER.search, list_notes(label))):
            conversation = await self.project.conversations.get(conversation_id)
            redactors = (Redactor(candidate_rules, conversation) for candidate_rules in dict.fromkeys(rules))
            if redactor := next(
                (
                    candidate
                    for candidate in redactors
                    if compute_digest(build_shared_copy(conversation, candidate).steps) == copy_digest
                ),
                None,
            ):
                label = map_notes(label, redactor.restore)
        return label.replace(codes=tuple(dict.fromkeys(label.codes)))


def map_codes(label: Label, codes: Mapping[str, str]) -> Label:
    return label.replace(
        codes=tuple(codes.get(code, code) for code in label.codes),
        pins=tuple(pin.replace(code=codes.get(pin.code, pin.code)) for pin in label.pins),
    )

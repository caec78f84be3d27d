"""The file in which a reviewer returns labels, and merging it onto the lead's original conversations."""

from dataclasses import dataclass
from functools import reduce

from pydantic import Field

from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.errors import InputError
from traceloupe.exchange.share.builder import ProgressCallback, ShareBuilder, ignore_progress
from traceloupe.exchange.share.document import Timestamp
from traceloupe.exchange.share.importer import import_splits
from traceloupe.exchange.share.redaction import (
    SECRETS_ONLY_RULES,
    OriginalResolver,
    build_shared_copy,
    build_sharing_rules,
    map_codes,
)
from traceloupe.judges.splits import SPLITS, Split
from traceloupe.privacy.redactor import Redactor, pseudonymize_id
from traceloupe.project.project import Project
from traceloupe.records import Document, Record, read_document
from traceloupe.review.inheritance import merge_labels
from traceloupe.review.labels import Label
from traceloupe.review.notes import list_notes, map_notes
from traceloupe.review.opinions import Opinion, normalize_reviewer_name
from traceloupe.team.merge import MergeResult, build_opinion, collect_own_labels, merge_opinions
from traceloupe.team.rounds import ASSIGNMENT, ROUNDS
from traceloupe.traces.identity import compute_digest


class ReturnedEntry(Record):
    conversation_id: str
    label: Label
    seen: str = ""
    """The digest of the redacted text that the label's placeholders refer to."""
    split: Split | None = None


class ReturnedLabels(Document):
    format: str = "traceloupe.reviews"
    reviewer: str = Field(pattern=r"\S", max_length=200)
    sent_at: Timestamp
    project_id: str = ""
    round_id: str = ""
    entries: tuple[ReturnedEntry, ...]


@dataclass
class ReturnMergeResult:
    merge_result: MergeResult
    reviewers: list[str]
    label_count: int
    unknown_count: int
    """Labels whose conversation is not in the project."""


async def build_returned_labels(builder: ShareBuilder) -> ReturnedLabels:
    project, rules = builder.project, builder.rules
    assignment, labels, splits = project[ASSIGNMENT].get("packet"), collect_own_labels(project), project[SPLITS]
    # The lead already redacted these codes, and must receive them unchanged to resolve them.
    assigned_codes = (
        {code for category in project[CATEGORIES].values() for code in category.codes} if assignment else set()
    )
    entries: list[ReturnedEntry] = []
    async for conversation in project.conversations.iter_conversations(
        key for key in project.conversations.all_rows if key in labels
    ):
        key, label = conversation.id, labels[conversation.id].replace(suggested_codes=())
        redactor = Redactor(rules, conversation, list_notes(label))
        redacted = map_notes(label, redactor.redact_text)
        redacted = map_codes(
            redacted, {redactor.redact_text(code): code for code in label.codes if code in assigned_codes}
        )
        if not assignment:
            redacted = redacted.replace(
                answers={pseudonymize_id(category_id): value for category_id, value in label.answers.items()}
            )
        entries.append(
            ReturnedEntry(
                conversation_id=key if conversation.redacted else redactor.redact_id(key),
                label=redacted.replace(reviewer=builder.sender_name),
                seen=compute_digest(
                    (conversation if conversation.redacted else build_shared_copy(conversation, redactor)).steps
                ),
                split=splits[key].split if key in splits else None,
            )
        )
        await builder.advance(len(entries), len(labels))
    return ReturnedLabels(
        reviewer=builder.sender_name,
        sent_at=builder.now,
        project_id=project.info.id,
        round_id=assignment.round_id if assignment else "",
        entries=tuple(entries),
    )


def read_returned_labels(project: Project, content: bytes, name: str) -> ReturnedLabels:
    file = read_document(ReturnedLabels, content, name)
    if file.project_id == project.info.id:
        raise InputError(f"{name} was made from this very project. Send it to whoever collects the labels.")
    resolver, rows = OriginalResolver(project), project.conversations.all_rows
    if not any(resolver.resolve_conversation_id(entry.conversation_id) in rows for entry in file.entries):
        raise InputError(
            f"{name} has no labels for the conversations in “{project.info.name}”. "
            "Switch to the project that was split, or load its traces, and merge it again. Nothing was changed."
        )
    return file


async def merge_returned_labels(
    project: Project, files: list[ReturnedLabels], advance: ProgressCallback = ignore_progress
) -> ReturnMergeResult:
    resolver, rows = OriginalResolver(project), project.conversations.all_rows
    total, done, unknown_count = sum(len(file.entries) for file in files), 0, 0
    batches: list[dict[str, Opinion]] = []
    splits: list[dict[str, Split]] = []
    for file in files:
        round_ = project[ROUNDS].get(file.round_id)
        rules = [*([round_.rules] if round_ else []), build_sharing_rules(project), SECRETS_ONLY_RULES]
        entries: dict[str, list[ReturnedEntry]] = {}  # several, if a mapping has grouped the rows that were sent
        for entry in {entry.conversation_id: entry for entry in file.entries}.values():
            entries.setdefault(resolver.resolve_conversation_id(entry.conversation_id), []).append(entry)
        unknown_count += sum(key not in rows for key in entries)
        batches.append({})
        # Storage order reads each page once.
        for key in [key for key in rows if key in entries]:
            codes = round_.codes if round_ else {}
            labels = [
                await resolver.restore_label(key, entry.label, entry.seen, rules, codes) for entry in entries[key]
            ]
            label = reduce(merge_labels, sorted(labels, key=lambda label: label.verdict != "fail"))
            if file.round_id and label.picked_by != "judge":
                # A reviewer reads the assignment in queue order, and only the round records how it was sampled.
                label = label.replace(picked_by=round_.picked_by if round_ else "imported")
            batches[-1][key] = build_opinion(label, " ".join(file.reviewer.split()), file.sent_at)
            await advance(done := done + 1, total)
        splits.append({key: entry.split for key, group in entries.items() for entry in group if entry.split})
    for file_splits in splits:
        import_splits(project, file_splits)
    names = {normalize_reviewer_name(file.reviewer): file.reviewer for file in files}
    return ReturnMergeResult(merge_opinions(project, batches), list(names.values()), done, unknown_count)

"""Merge an update of a conversation into the existing one."""

from collections import Counter

from msgspec import Raw
from msgspec.structs import replace

from traceloupe.parsing.json import decode
from traceloupe.traces.conversation import Conversation, Step
from traceloupe.traces.envelopes.operations import parse_operation
from traceloupe.traces.envelopes.turns import read_turns
from traceloupe.traces.identity import build_content_id
from traceloupe.traces.options import ReadOptions
from traceloupe.traces.spans.assembly import assemble_conversation
from traceloupe.traces.unmapped.extra_steps import add_extra_steps, list_unmapped_and_extra_fields
from traceloupe.traces.unmapped.fields import update_unmapped_fields


def merge_conversations(
    existing: Conversation, update: Conversation, options: ReadOptions | None = None
) -> Conversation:
    """Return the union of `existing` and `update`, or `existing` itself when `update` adds nothing.

    Records with one id and different content (two runs over a dataset whose questions have UUIDs) are not merged: the
    result is then `update` under a new id, to be stored beside `existing`.
    """
    if update.redacted:
        return existing
    if existing.redacted:
        return update
    merged = _merge_content(existing, update, options)
    is_known = (
        merged is existing
        and existing.sources == update.sources
        and set(update.unmapped_fields) <= set(existing.unmapped_fields)
    )
    return merged if is_known or merged.id != existing.id else _merge_unmapped_fields(merged, existing, update, options)


def _merge_unmapped_fields(
    merged: Conversation, existing: Conversation, update: Conversation, options: ReadOptions | None
) -> Conversation:
    """Return `merged` with the text of `existing` and `update` that its steps and metadata lack."""
    result = replace(merged)
    omitted_sources = [
        source for version in (existing, update) for source in _find_new_sources(merged.sources, version.sources)
    ]
    fields = list_unmapped_and_extra_fields(existing) + list_unmapped_and_extra_fields(update)
    update_unmapped_fields(result, fields, omitted_sources)
    if options and options.mappings:
        add_extra_steps(result, options.mappings.extra_steps)
    is_unchanged = result.digest == merged.digest and (set(result.unmapped_fields), result.metadata) == (
        set(merged.unmapped_fields),
        merged.metadata,
    )
    return merged if is_unchanged else result


def _merge_content(existing: Conversation, update: Conversation, options: ReadOptions | None) -> Conversation:
    if (existing.digest, existing.thread_id) != (update.digest, update.thread_id) and _is_reparsed(existing, update):
        return replace(update, file=existing.file)
    if existing.made_of == update.made_of != "record" and existing.sources and update.sources:
        return _merge_sources(existing, update, options)
    if existing.made_of != update.made_of:  # a table's row about a trace, or scores for a record
        prefers_update = update.has_text and (update.made_of == "spans" or not existing.has_text)
        return _merge_metadata(update if prefers_update else existing, existing, update)
    if existing.digest == update.digest or _is_continuation(existing.steps, update.steps):
        return _merge_metadata(existing, existing, update)
    if _is_continuation(update.steps, existing.steps):
        return _merge_metadata(update, existing, update)
    return replace(update, id=build_content_id(update.id, update.digest))


def _is_reparsed(existing: Conversation, update: Conversation) -> bool:
    """Return whether identical sources were parsed differently, as happens with a new mapping."""
    is_same_size = len(existing.sources) == len(update.sources) > 0 and existing.made_of == update.made_of
    return is_same_size and not _find_new_sources(existing.sources, update.sources) and update.has_text


def _is_continuation(longer: list[Step], shorter: list[Step]) -> bool:
    """Return whether `shorter` is a prefix of `longer`. A call in `shorter` may still lack its result."""
    if len(longer) < len(shorter):
        return False
    pairs = zip(longer, shorter, strict=False)
    return all((a.kind, a.input) == (b.kind, b.input) and (a.text == b.text or not b.text) for a, b in pairs)


def _merge_metadata(base: Conversation, existing: Conversation, update: Conversation) -> Conversation:
    metadata = existing.metadata | update.metadata
    model, started_at = base.model or update.model, base.started_at or update.started_at
    if (metadata, model, started_at) == (base.metadata, base.model, base.started_at):
        return base
    return replace(base, metadata=metadata, model=model, started_at=started_at)


def _merge_sources(existing: Conversation, update: Conversation, options: ReadOptions | None) -> Conversation:
    added = _find_new_sources(existing.sources, update.sources)
    if not added:
        return existing
    sources = existing.sources + added
    name = (existing if existing.steps or existing.spans else update).format
    return _assemble_sources(
        replace(existing, format=name, sources=sources, metadata=existing.metadata | update.metadata), options
    )


def reassemble_conversation(conversation: Conversation, options: ReadOptions | None = None) -> Conversation:
    """Rebuild a conversation of spans or turns from its sources."""
    rebuilt = _assemble_sources(conversation, options)
    update_unmapped_fields(rebuilt, list_unmapped_and_extra_fields(conversation))
    if options and options.mappings:
        add_extra_steps(rebuilt, options.mappings.extra_steps)
    return rebuilt


def _assemble_sources(conversation: Conversation, options: ReadOptions | None) -> Conversation:
    records = [decode(source) for source in conversation.sources]
    if conversation.made_of == "turns":
        mapping = options.mappings.find_mapping(records[0]) if options and options.mappings and records else None
        rebuilt = mapping.read_group(records) if mapping and mapping.group_by else read_turns(records)
    else:
        extra_keys = options.mappings.get_extra_keys() if options and options.mappings else ()
        envelope = conversation.format.partition(" (")[0]
        rebuilt = assemble_conversation(
            conversation.id, envelope, list(map(parse_operation, records)), conversation.sources, extra_keys
        )
    rebuilt.id, rebuilt.file, rebuilt.sources = conversation.id, conversation.file, conversation.sources
    rebuilt.model = rebuilt.model or conversation.model
    rebuilt.metadata = conversation.metadata | rebuilt.metadata
    return rebuilt


def _find_new_sources(existing: list[Raw], update: list[Raw]) -> list[Raw]:
    """Return the sources that `update` adds.

    They are compared as multisets, since a table of turns may repeat a row.
    """
    source_counts = Counter(bytes(source).strip() for source in existing)
    added = []
    for source in update:
        source_counts[text := bytes(source).strip()] -= 1
        if source_counts[text] < 0:
            added.append(source)
    return added


def upsert_conversation(
    conversations: dict[str, Conversation], update: Conversation, options: ReadOptions | None = None
) -> None:
    """Insert `update` into `conversations` by id, merging it with an existing entry."""
    if (existing := conversations.get(update.id)) is not None:
        update = merge_conversations(existing, update, options)
    conversations[update.id] = update

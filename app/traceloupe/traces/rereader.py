"""Parse stored conversations again from their sources, with other mappings."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from traceloupe.parsing.json import decode, encode
from traceloupe.traces.collector import ConversationCollector
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.envelopes.wrappers import WrapperContext, unwrap_document
from traceloupe.traces.mapping import MAPPED_FORMAT, Mappings, list_source_records
from traceloupe.traces.merge import reassemble_conversation
from traceloupe.traces.options import FileReport, ReadOptions
from traceloupe.traces.unmapped.extra_steps import add_extra_steps, list_unmapped_and_extra_fields, remove_extra_steps
from traceloupe.traces.unmapped.fields import update_unmapped_fields


class RereadResult(NamedTuple):
    conversation: Conversation
    originals: list[Conversation]
    """The stored conversations whose sources it has. Grouping joins several, and another grouping may split one."""
    has_new_id: bool
    """The reader assigned its id, which the project has yet to resolve."""


class Rereader:
    """Pass one file's conversations to `read` in order, then call `finish`.

    They get the ids that loading the file again would assign.
    """

    def __init__(self, file: str, mappings: Mappings) -> None:
        self._mappings = mappings
        self._options = ReadOptions(mappings)
        self._collector = ConversationCollector(FileReport(file), self._options)
        self._originals: dict[int, tuple[Raw, Conversation]] = {}
        """By the `id` of each source that the collector holds."""

    def read(self, conversation: Conversation) -> Iterator[RereadResult]:
        if conversation.redacted or not conversation.sources:
            yield RereadResult(conversation, [conversation], False)
        elif conversation.format == MAPPED_FORMAT or (
            self._mappings.mappings and any(map(self._mappings.matches_record, list_source_records(conversation)))
        ):
            yield from self._build_results(self._collect_sources(conversation))
        elif conversation.made_of == "record":
            remove_extra_steps(result := replace(conversation))
            add_extra_steps(result, self._mappings.extra_steps)
            yield RereadResult(result, [conversation], False)
        else:
            yield RereadResult(reassemble_conversation(conversation, self._options), [conversation], False)

    def finish(self) -> Iterator[RereadResult]:
        """Yield the conversations that are complete only at the end of the file, such as groups of rows."""
        return self._build_results(self._collector.finish_file())

    def _collect_sources(self, conversation: Conversation) -> Iterator[Conversation]:
        context = WrapperContext(model=conversation.model, is_mapped=self._mappings.matches_record)
        for stored_source in conversation.sources:
            document = decode(stored_source)
            for shape, value, inner_context in unwrap_document(document, context):
                source = stored_source if value is document else Raw(encode(value))
                self._originals[id(source)] = source, conversation
                yield from self._collector.add(shape, value, source, inner_context)

    def _build_results(self, conversations: Iterable[Conversation]) -> Iterator[RereadResult]:
        for conversation in conversations:
            entries = (self._originals.pop(id(source), None) for source in conversation.sources)
            originals = list({entry[1].id: entry[1] for entry in entries if entry}.values())
            # The unmapped text of a conversation that is split belongs to the part whose source holds it.
            fields = [
                field
                for original in originals
                if len(original.sources) <= len(conversation.sources)
                for field in list_unmapped_and_extra_fields(original)
            ]
            update_unmapped_fields(conversation, fields)
            add_extra_steps(conversation, self._mappings.extra_steps)
            yield RereadResult(conversation, originals, True)

"""Decide whether a text repeats the content of a conversation, also as an excerpt or inside markup."""

import re
from functools import cached_property

from traceloupe.traces.conversation import Conversation
from traceloupe.traces.unmapped.texts import list_texts

_MARKUP = re.compile(
    r"""<[|/]?[\w|:-]{1,40}>|\[/?INST\]|\\[nrt]|[\\"'`{}\[\]()<>\n]|\b\w{1,40}=|\.\.\.|…"""
    r"| \| |: |\b(?i:system|user|human|customer|assistant|agent|ai|bot|model|tool|thought|action(?: input)?"
    r"|observation|final answer|error)(?=:| \()"
)
_WORD = re.compile(r"\w+")
_MAX_SEARCHED_CHARACTERS = 500_000_000
"""Bounds the substring searches of one conversation. Past it, only whole values and segments count as repeats."""


class ConversationContent:
    """The texts that a conversation shows. Each index is built on first use, since most values match exactly."""

    def __init__(self, conversation: Conversation) -> None:
        texts: set[str | None] = {conversation.id, conversation.model, conversation.agent, conversation.thread_id}
        for step in conversation.steps:
            texts.update((step.kind, step.text, step.input, step.name, step.error))
            for passage in step.passages:
                texts.update((passage.text, passage.id))
            for media in step.media:
                texts.update((media.url, media.url.partition(",")[2]))
        for span in conversation.spans:
            texts.update((span.name, span.error))
        texts.update([value for value in conversation.metadata.values() if type(value) is str])
        self.texts = {text for text in texts if text}
        self._results: dict[str, bool] = {}
        self._offset = self._searched_characters = 0

    @cached_property
    def _nested_texts(self) -> set[str]:
        return self.texts | {text for _, text in list_texts(list(self.texts))}

    @cached_property
    def _joined_text(self) -> str:
        return "\0".join(sorted(map(_normalize_text, self._nested_texts)))

    @cached_property
    def _words(self) -> set[str]:
        return set(_WORD.findall(" ".join(self._nested_texts)))

    def has_text(self, text: str, *, is_chunk: bool) -> bool:
        """Return whether `text` is a repeat. Only with `is_chunk` may a single word be part of a longer word."""
        if not is_chunk and text.isascii() and text.isalnum():
            return text in self._words
        if (result := self._results.get(text)) is None:
            result = self._results[text] = (
                text in self._nested_texts or self._has_substring(text) or self._has_segments(text)
            )
        return result

    def _has_segments(self, text: str) -> bool:
        """Return whether `text` is known content between markup, such as a chat template or an object's repr."""
        segments = [stripped for segment in _MARKUP.split(text) if (stripped := segment.strip(" \t\r,:"))]
        if segments == [text]:
            return False
        # Around markup, a single ASCII token is a class name, a key or an id.
        has_markup = any(character in text for character in "<={")
        phrases = [segment for segment in segments if not has_markup or " " in segment or not segment.isascii()]
        return all(map(self._has_substring, phrases)) and bool(phrases or any(map(self._has_substring, segments)))

    def _has_substring(self, text: str) -> bool:
        if text in self._nested_texts:
            return True
        if self._searched_characters > _MAX_SEARCHED_CHARACTERS:
            return False
        # Streamed chunks and the lines of one text follow each other, so the search starts at the previous match.
        joined_text, start, needle = self._joined_text, self._offset, _normalize_text(text)
        if (offset := joined_text.find(needle, start)) >= 0:
            self._searched_characters += offset - start
        else:
            offset = joined_text.find(needle, 0, start + len(needle))
            self._searched_characters += len(joined_text)
        self._offset = start if offset < 0 else offset
        return offset >= 0


def _normalize_text(text: str) -> str:
    return "".join(text.split())

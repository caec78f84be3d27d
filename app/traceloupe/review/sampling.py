"""Sampling of conversations for review. Every method is offline, and deterministic for a given seed."""

import hashlib
import heapq
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import zip_longest

from traceloupe.project.summaries import ConversationSummary, create_field_getter

MEASURES: dict[str, Callable[[ConversationSummary], float | None]] = {
    "length": lambda row: row.characters,
    "latency": lambda row: row.duration,
    "tool errors": lambda row: row.errors,
}
MAX_KEYWORDS = 24
TEXT_WINDOW_BYTES = 6000
"""Bytes from each end of a conversation, which is where the request and the outcome are."""

_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]{2}|[^\W\d_]{3,}")


def sample_randomly(rows: Sequence[ConversationSummary], size: int, seed: int) -> list[ConversationSummary]:
    """Rank `rows` by a seeded hash of the id, so that load order does not matter and a larger sample extends a smaller
    one.
    """
    prefix = f"{seed}:".encode()
    return heapq.nsmallest(size, rows, key=lambda row: hashlib.blake2s(prefix + row.id.encode()).digest())


def sample_stratified(
    rows: Sequence[ConversationSummary], size: int, seed: int, field: str
) -> list[ConversationSummary]:
    """Sample each value of `field` in proportion to its frequency, so that overall rates stay unbiased."""
    read_values = create_field_getter(field)
    groups: dict[tuple[str, ...], list[ConversationSummary]] = {}
    for row in sample_randomly(rows, len(rows), seed):
        groups.setdefault(read_values(row), []).append(row)
    # Spreading each group evenly over [0, 1] makes every prefix of the result proportional too.
    spread = [((index + 0.5) / len(group), row) for group in groups.values() for index, row in enumerate(group)]
    return [row for _, row in heapq.nsmallest(size, spread, key=lambda entry: entry[0])]


def select_outliers(
    rows: Sequence[ConversationSummary], size: int, measures: Sequence[str]
) -> list[ConversationSummary]:
    """Return the `size` highest rows, taken round-robin from each of `measures`."""
    rankings = [
        heapq.nlargest(size, (row for row in rows if MEASURES[name](row)), key=lambda row: MEASURES[name](row) or 0)
        for name in measures
    ]
    return list({row.id: row for rank_rows in zip_longest(*rankings) for row in rank_rows if row}.values())[:size]


def extract_words(text: bytes) -> frozenset[str]:
    if len(text) > 2 * TEXT_WINDOW_BYTES:
        text = text[:TEXT_WINDOW_BYTES] + b" " + text[-TEXT_WINDOW_BYTES:]
    return frozenset(_WORD.findall(text.decode(errors="ignore")))


def iter_by_diversity(words: Mapping[str, frozenset[str]]) -> Iterator[str]:
    """Yield next the id with the lowest maximum Jaccard similarity to those already yielded."""
    frequency = Counter(word for text_words in words.values() for word in text_words)
    # Words in only one text (such as ids) or in most (such as the system prompt's) carry no topic information.
    bits = {
        word: 1 << index
        for index, word in enumerate(word for word, count in frequency.items() if 1 < count <= len(words) / 2)
    }
    masks = {key: sum(bits.get(word, 0) for word in text_words) for key, text_words in words.items()}
    similarities = dict.fromkeys(masks, 0.0)
    while similarities:
        selected_id = min(similarities, key=similarities.__getitem__)
        del similarities[selected_id]
        yield selected_id
        mask = masks[selected_id]
        for key, similarity in similarities.items():
            union_size = (mask | masks[key]).bit_count()
            similarities[key] = max(similarity, (mask & masks[key]).bit_count() / union_size if union_size else 1)


def extract_keywords(text: bytes, background: Sequence[bytes]) -> dict[bytes, float]:
    """Return the words that distinguish `text` from `background`, weighted by inverse document frequency."""
    frequency = Counter(word for other in background for word in extract_words(other))
    weights = {word: math.log((len(background) + 1) / (frequency[word] + 1)) for word in sorted(extract_words(text))}
    # Prefer words that occur in `background`, since a word unique to `text` matches no other conversation.
    ranked = sorted(weights, key=lambda word: (not frequency[word], -weights[word]))
    return {word.encode(): weights[word] for word in ranked[:MAX_KEYWORDS] if weights[word] > 0}


def compute_similarity(text: bytes, weights: Mapping[bytes, float], typical_length: int) -> float:
    """Sum the `weights` of the words in `text`, with a penalty above `typical_length`, since long texts match more by
    chance.
    """
    return sum([weight for word, weight in weights.items() if word in text]) / math.sqrt(
        max(1, len(text) / typical_length)
    )

"""Finds near-duplicates among thousands of texts in seconds, without numpy.

Each index keeps one integer per item, made so that similar items differ in few bits. Counting those
bits is a single operation, and only the few items that pass it are compared exactly.
"""

import math
import operator
import random
import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from traceloupe.errors import InputError
from traceloupe.synthesis.quality import CJK

JACCARD_THRESHOLD = 0.75
COSINE_THRESHOLD = 0.95

SIGNATURE_BITS = 512
_TOKEN = re.compile(rf"[{CJK}]|[^\s{CJK}!-/:-@\[-`{{-~\u2010-\u2027\u3001-\u3011]+")
_BINARY_DIGITS = bytes.maketrans(b"\0\1", b"01")


@dataclass(frozen=True)
class Match:
    key: str
    similarity: float


class JaccardIndex:
    """Jaccard similarity of words and pairs of words, ignoring case and punctuation. It misses no match."""

    def __init__(self, threshold: float = JACCARD_THRESHOLD) -> None:
        self._threshold = threshold
        self._keys: list[str] = []
        self._features: list[frozenset[int]] = []
        self._signatures: list[int] = []
        self._postings: defaultdict[int, list[int]] = defaultdict(list)
        self._feature_ids: dict[str | tuple[str, str], int] = {}

    def find_nearest(self, text: str) -> Match | None:
        features, signature = self._extract_features(text)
        # A match lacks at most `max_missing` features, so it has one of any `max_missing + 1`: use the rarest.
        max_missing = int(len(features) * (1 - self._threshold) + 1e-9)
        rarest = sorted((self._postings.get(feature, ()) for feature in features), key=len)[: max_missing + 1]
        max_distance = len(features) * (1 - self._threshold) / self._threshold + 1e-9
        signatures = self._signatures
        candidates = [i for i in set().union(*rarest) if (signature ^ signatures[i]).bit_count() <= max_distance]
        matches = []
        for i in sorted(candidates):
            shared = len(features & self._features[i])
            matches.append(Match(self._keys[i], shared / (len(features) + len(self._features[i]) - shared)))
        return _select_best_match(matches, self._threshold)

    def add(self, key: str, text: str) -> None:
        features, signature = self._extract_features(text)
        for feature in features:
            self._postings[feature].append(len(self._keys))
        self._keys.append(key)
        self._features.append(features)
        self._signatures.append(signature)

    def _extract_features(self, text: str) -> tuple[frozenset[int], int]:
        words = _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold()) or [text]
        feature_ids = self._feature_ids
        features = frozenset(
            [feature_ids.setdefault(feature, len(feature_ids)) for feature in (*words, *pairwise(words))]
        )
        signature = 0
        for feature in features:
            signature ^= 1 << (feature % SIGNATURE_BITS)
        return features, signature


class EmbeddingIndex:
    """Cosine similarity of embeddings, with sign-of-projection signatures to select candidates."""

    MAX_COMPARISONS = 8

    def __init__(self, threshold: float = COSINE_THRESHOLD) -> None:
        self._threshold = threshold
        # Each bit differs with a probability of angle / π. Allow four standard deviations over that.
        probability = math.acos(threshold) / math.pi
        self._max_distance = (
            int(SIGNATURE_BITS * probability + 4 * math.sqrt(SIGNATURE_BITS * probability * (1 - probability))) + 1
        )
        self._keys: list[str] = []
        self._vectors: list[array[float]] = []
        self._signatures: list[int] = []

    def find_nearest(self, vector: Sequence[float]) -> Match | None:
        if not (norm := self._compute_norm(vector)):
            return None
        signature = _compute_signature(vector)
        distances = [(signature ^ other).bit_count() for other in self._signatures]
        matches = []
        for _ in range(min(self.MAX_COMPARISONS, len(distances))):
            i = distances.index(bits := min(distances))
            # The law of cosines, as `math.dist` is the one vector operation that every Python has in C.
            cosine = (norm**2 + 1 - math.dist(vector, self._vectors[i]) ** 2) / (2 * norm)
            matches.append(Match(self._keys[i], min(round(cosine, 5), 1)))
            # The closest is always compared: if all vectors have a similar direction, duplicates differ in more bits
            # than expected.
            if bits > self._max_distance or cosine >= self._threshold:
                break
            distances[i] = SIGNATURE_BITS + 1
        return _select_best_match(matches, self._threshold)

    def add(self, key: str, vector: Sequence[float]) -> None:
        if norm := self._compute_norm(vector):
            self._keys.append(key)
            self._vectors.append(array("f", [value / norm for value in vector]))
            self._signatures.append(_compute_signature(vector))

    def _compute_norm(self, vector: Sequence[float]) -> float:
        if self._vectors and len(vector) != len(self._vectors[0]):
            raise InputError("The provider returned embeddings of different lengths. Check the embedding model.")
        return math.hypot(*vector)


def _compute_signature(vector: Sequence[float]) -> int:
    left, right = _sample_coordinate_pairs(len(vector))
    return int(bytes(map(operator.gt, left(vector), right(vector), strict=True)).translate(_BINARY_DIGITS), 2)


@cache
def _sample_coordinate_pairs(size: int) -> tuple[Callable[[Sequence[float]], Sequence[float]], ...]:
    """Comparing two coordinates gives the sign of a projection at the cost of one step, not of a dot product."""
    rng = random.Random(size)
    return tuple(operator.itemgetter(*rng.choices(range(size), k=SIGNATURE_BITS)) for _ in range(2))


def _select_best_match(matches: list[Match], threshold: float) -> Match | None:
    best = max(matches, key=lambda match: match.similarity, default=None)
    return best if best and best.similarity >= threshold else None

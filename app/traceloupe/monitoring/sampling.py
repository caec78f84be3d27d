"""A seeded random sample of traffic.

Conversations are selected by a hash of their id. So the sample is independent of file order, is the same in the page
and the command, and includes every smaller sample, which reuses cached responses.
"""

import heapq
from collections.abc import Iterable, Iterator
from hashlib import blake2s
from typing import Protocol, Self

from traceloupe.errors import InputError
from traceloupe.monitoring.amounts import parse_count_or_fraction
from traceloupe.records import Record


class HasId(Protocol):
    id: str


class Sampling(Record):
    """A sample by count (`size`) or by fraction (`share`). With neither, it selects every item."""

    size: int | None = None
    share: float | None = None
    seed: int = 0

    @classmethod
    def from_amount(cls, amount: str | float | None, seed: int = 0) -> Self:
        """Build a sampling from `amount`: a count, such as 200, or a fraction, such as 0.05 or "5%"."""
        if isinstance(amount, str):
            amount = (
                parse_count_or_fraction(amount, "the sample") if amount.strip().lower() not in ("", "all") else None
            )
        if amount is None:
            return cls(seed=seed)
        if amount <= 0 or (isinstance(amount, float) and not amount <= 1):
            raise InputError(
                f"A sample of {amount} cannot be drawn. Give a count, such as 200, or a share, such as 5%."
            )
        return cls(size=amount, seed=seed) if isinstance(amount, int) else cls(share=amount, seed=seed)

    def draw[T: HasId](self, items: Iterable[T]) -> Iterator[T]:
        """Yield the sampled `items` in input order. `share` streams; `size` buffers the sample until the input ends."""
        if self.size is not None:
            selected = heapq.nsmallest(
                self.size, enumerate(items), key=lambda entry: self._hash_to_unit_interval(entry[1])
            )
            yield from (item for _, item in sorted(selected, key=lambda entry: entry[0]))
        else:
            yield from (item for item in items if self.share is None or self._hash_to_unit_interval(item) < self.share)

    def _hash_to_unit_interval(self, item: HasId) -> float:
        # The salt differs from that of Review's sample. Otherwise this one would start with the reviewed conversations.
        text = f"monitor {self.seed} {item.id}".encode(errors="backslashreplace")
        return int.from_bytes(blake2s(text, digest_size=6).digest()) / 2**48

"""Failure transitions: the last good step paired with the first failing step."""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from traceloupe.project.conversation_store import ConversationStore
from traceloupe.review.labels import Label
from traceloupe.traces.conversation import Step

STEP_KIND_TITLES = {
    "system": "System prompt",
    "user": "User message",
    "assistant": "Assistant reply",
    "reasoning": "Reasoning",
    "tool": "Tool call",
    "retrieval": "Retrieval",
    "record": "Record",
}


@dataclass(frozen=True, slots=True)
class Stage:
    """A step's kind (coarse) and name (fine)."""

    kind: str
    name: str


MAX_NAMED_STAGES = 10
"""With more rows or columns than this, most cells hold one failure and no pattern is visible."""
START = Stage("Start", "Start")
Transition = tuple[Stage, Stage]


@dataclass(frozen=True)
class TransitionMatrix:
    rows: list[str]
    """The last good steps, most frequent first."""
    columns: list[str]
    cells: dict[tuple[str, str], list[str]]
    unmarked: list[str]
    """Ids of failures whose first failing step is not marked or no longer exists."""
    by_name: bool

    @property
    def most_frequent_cells(self) -> list[tuple[str, str]]:
        """Every cell that has the maximum failure count."""
        maximum = max(map(len, self.cells.values()), default=0)
        return [cell for cell, conversation_ids in self.cells.items() if len(conversation_ids) == maximum]


def find_transition(steps: Sequence[Step], first_failure: int) -> Transition | None:
    if not 0 <= first_failure < len(steps):
        return None
    # Reasoning precedes nearly every step, so as a row it would mask the step that led to the failure.
    preceding_steps = (steps[index] for index in range(first_failure - 1, -1, -1))
    last_good = next((step for step in preceding_steps if step.kind not in ("system", "reasoning")), None)
    return _build_stage(last_good) if last_good else START, _build_stage(steps[first_failure])


def _build_stage(step: Step) -> Stage:
    kind = STEP_KIND_TITLES[step.kind]
    name = step.name if step.name and step.kind in ("tool", "retrieval") else kind
    return Stage(f"{kind} (error)", f"{name} (error)") if step.error else Stage(kind, name)


class TransitionCache:
    """Caches transitions, since finding one requires loading the full conversation."""

    def __init__(self, store: ConversationStore) -> None:
        self._store = store
        self._transitions: dict[tuple[str, int | None], Transition | None] = {}

    def list_uncached_ids(self, failures: Mapping[str, Label]) -> list[str]:
        return [
            conversation_id
            for conversation_id, label in failures.items()
            if label.first_failure is not None
            and self._build_cache_key(conversation_id, label) not in self._transitions
        ]

    async def load(
        self, failures: Mapping[str, Label], progress: Callable[[int, int], Awaitable[object]] | None = None
    ) -> None:
        uncached_ids = sorted(
            self.list_uncached_ids(failures), key=lambda conversation_id: self._store.rows[conversation_id].page
        )
        for count, conversation_id in enumerate(uncached_ids, 1):
            label, conversation = failures[conversation_id], await self._store.get(conversation_id)
            assert label.first_failure is not None
            self._transitions[self._build_cache_key(conversation_id, label)] = find_transition(
                conversation.steps, label.first_failure
            )
            if progress:
                await progress(count, len(uncached_ids))

    def build_matrix(
        self, failures: Mapping[str, Label], *, by_name: bool | None, rename: Callable[[str], str] = str
    ) -> TransitionMatrix:
        """Build the matrix of `failures`.

        If `by_name` is None, group by tool name if the matrix is small, otherwise by step kind.
        """
        if by_name is None:
            named_matrix = self.build_matrix(failures, by_name=True, rename=rename)
            is_small = max(len(named_matrix.rows), len(named_matrix.columns)) <= MAX_NAMED_STAGES
            return named_matrix if is_small else self.build_matrix(failures, by_name=False)
        cells = defaultdict(list)
        unmarked = []
        for conversation_id, label in failures.items():
            if transition := self._transitions.get(self._build_cache_key(conversation_id, label)):
                good, bad = transition
                cells[(rename(good.name), rename(bad.name)) if by_name else (good.kind, bad.kind)].append(
                    conversation_id
                )
            else:
                unmarked.append(conversation_id)
        rows, columns = (
            _sort_by_frequency((cell[side], len(conversation_ids)) for cell, conversation_ids in cells.items())
            for side in (0, 1)
        )
        return TransitionMatrix(rows, columns, dict(cells), unmarked, by_name)

    def _build_cache_key(self, conversation_id: str, label: Label) -> tuple[str, int | None]:
        return f"{conversation_id} {self._store.rows[conversation_id].digest}", label.first_failure


def _sort_by_frequency(counts: Iterable[tuple[str, int]]) -> list[str]:
    totals: Counter[str] = Counter()
    for name, count in counts:
        totals[name] += count
    return [name for name, _ in totals.most_common()]

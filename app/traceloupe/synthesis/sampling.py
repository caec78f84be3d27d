"""Selects the combinations to generate messages for. Only the full strategy enumerates them all."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations, islice
from typing import Literal, get_args

from traceloupe.datasets.examples import to_text
from traceloupe.datasets.reader import read_rows
from traceloupe.errors import InputError
from traceloupe.synthesis.dimensions import Combination, DimensionSpec, Value
from traceloupe.traces.values import normalize_key

Strategy = Literal["balanced", "full", "pairwise"]

MAX_EXAMPLES = 20_000
MAX_PAIRS = 200_000
MAX_DEAD_ENDS = 200_000
CANDIDATE_COUNT = 8

Point = tuple[int, ...]
"""For each dimension, the index of a value."""
Preference = Callable[[int, Mapping[int, int]], Iterable[int]]
"""Given a dimension and the values chosen so far, the order in which to try its values."""


def select_combinations(
    spec: DimensionSpec, strategy: Strategy = "balanced", count: int = 50, repeat_count: int = 1, seed: int = 0
) -> list[Combination]:
    """Return the combinations, each repeated `repeat_count` times. `count` applies only to a balanced sample."""
    if strategy not in get_args(Strategy):
        raise InputError(f"“{strategy}” is not a strategy. Choose from: {', '.join(get_args(Strategy))}.")
    space, rng = CombinationSpace(spec), random.Random(seed)
    if strategy == "balanced":
        require_within_limit(count * repeat_count)
        points = space.sample_balanced(count, rng)
    elif strategy == "pairwise":
        points = space.build_pairwise_cover(rng)
    else:
        points = list(islice(space.search(), MAX_EXAMPLES + 1))
        if len(points) > MAX_EXAMPLES:
            raise InputError(
                f"The full product has over {MAX_EXAMPLES:,} combinations. Choose a pairwise cover or a sample."
            )
        # Shuffle, so that a preview or an interrupted run covers more than one value.
        rng.shuffle(points)
    require_within_limit(len(points) * repeat_count)
    return [space.to_combination(point) for point in points * repeat_count]


def read_combinations(content: bytes, name: str, spec: DimensionSpec) -> list[Combination]:
    """Read user-supplied combinations from JSON, JSON Lines or CSV."""
    return validate_combinations(read_rows(content, name), name, spec)


def validate_combinations(rows: Iterable[object], name: str, spec: DimensionSpec) -> list[Combination]:
    space = CombinationSpace(spec)
    matchers = {dimension.name: cache(dimension.match_value) for dimension in spec.dimensions}
    validated = []
    for number, row in enumerate(rows, 1):
        cells = {normalize_key(key): value for key, value in row.items()} if isinstance(row, dict) else {}
        combination = {}
        for dimension, find in matchers.items():
            if (value := find(text := to_text(cells.get(normalize_key(dimension), "")).strip())) is None:
                problem = f"“{text}”, which is not a value of" if text else "no value for"
                raise InputError(f"Combination {number} of {name} has {problem} “{dimension}”. Correct it.")
            combination[dimension] = value
        if not space.is_possible(combination):
            raise InputError(f"Combination {number} of {name} is ruled out. Remove it or the rule.")
        validated.append(combination)
    if not validated:
        raise InputError(f"{name} lists no combinations. Add a row for each message that you want.")
    return validated


def require_within_limit(count: int) -> None:
    if not 1 <= count <= MAX_EXAMPLES:
        raise InputError(f"That makes {count:,} examples. Ask for between 1 and {MAX_EXAMPLES:,} at a time.")


class CombinationSpace:
    """The combinations that a dimension spec allows."""

    def __init__(self, spec: DimensionSpec) -> None:
        spec.check()
        self._dimensions = spec.dimensions
        self._sizes = [len(dimension.values) for dimension in spec.dimensions]
        self._axis = {dimension.name: axis for axis, dimension in enumerate(spec.dimensions)}
        self._index = [{to_text(v): i for i, v in enumerate(dimension.values)} for dimension in spec.dimensions]
        rules = [
            {self._axis[name]: {self._index[self._axis[name]][to_text(v)] for v in vs} for name, vs in rule.items()}
            for rule in spec.exclude
        ]
        self._rules = [[rule for rule in rules if axis in rule] for axis in range(len(self._sizes))]
        # With the constrained dimensions first, the search never backtracks through the unconstrained ones.
        self._order = sorted(range(len(self._sizes)), key=lambda axis: -len(self._rules[axis]))
        if next(self.search(), None) is None:
            raise InputError("The rules exclude every combination. Remove a rule.")

    def to_combination(self, point: Point) -> Combination:
        return {dimension.name: dimension.values[i] for dimension, i in zip(self._dimensions, point, strict=True)}

    def is_possible(self, fixed: Mapping[str, Value]) -> bool:
        """Return whether some allowed combination has the `fixed` values."""
        return next(self.search(self._to_indexes(fixed)), None) is not None

    def sample_with_fixed_values(self, fixed: Mapping[str, Value], count: int, rng: random.Random) -> list[Combination]:
        """Return `count` combinations that have the `fixed` values and are balanced in the other dimensions."""
        return [self.to_combination(point) for point in self.sample_balanced(count, rng, self._to_indexes(fixed))]

    def search(self, fixed: Mapping[int, int] | None = None, prefer: Preference | None = None) -> Iterator[Point]:
        """Yield the allowed points that have the `fixed` values."""
        assignment = dict(fixed or {})
        free = [axis for axis in self._order if axis not in assignment]
        dead_ends = 0

        def extend(depth: int) -> Iterator[Point]:
            nonlocal dead_ends
            if depth == len(free):
                dead_ends = 0
                yield tuple(assignment[axis] for axis in range(len(self._sizes)))
                return
            axis = free[depth]
            for value in prefer(axis, assignment) if prefer else range(self._sizes[axis]):
                assignment[axis] = value
                if not self._is_excluded(axis, assignment):
                    yield from extend(depth + 1)
                elif (dead_ends := dead_ends + 1) > MAX_DEAD_ENDS:
                    raise InputError("The rules leave almost no combination possible. Use fewer or simpler rules.")
                del assignment[axis]

        return iter(()) if any(self._is_excluded(axis, assignment) for axis in assignment) else extend(0)

    def sample_balanced(self, count: int, rng: random.Random, fixed: Mapping[int, int] | None = None) -> list[Point]:
        """Return `count` points.

        None repeats before all have occurred, and a dimension's values occur equally often.
        """
        limit = 2 * count + 100
        candidates = list(islice(self.search(fixed), limit))
        if not candidates:
            return []
        rounds, rest = divmod(count, len(candidates))
        points = self._sample_distinct(count, rng, fixed) if len(candidates) == limit else rng.sample(candidates, rest)
        self._equalize_counts(points, [axis for axis in self._order if axis not in (fixed or {})])
        return [point for _ in range(rounds) for point in rng.sample(candidates, len(candidates))] + points

    def build_pairwise_cover(self, rng: random.Random) -> list[Point]:
        """Return a small set of points that covers every allowed pair of values, using a greedy algorithm like AETG."""
        axes = list(combinations(range(len(self._sizes)), 2))
        if not axes:
            return list(self.search())
        if sum(self._sizes[a] * self._sizes[b] for a, b in axes) > MAX_PAIRS:
            raise InputError(f"There are over {MAX_PAIRS:,} pairs of values to cover. Choose a sample instead.")
        pairs = [(a, i, b, j) for a, b in axes for i in range(self._sizes[a]) for j in range(self._sizes[b])]
        rng.shuffle(pairs)
        # The two largest dimensions set the least possible size, so their pairs go first.
        pairs.sort(key=lambda pair: -self._sizes[pair[0]] * self._sizes[pair[2]])
        # partners[a][i][b] holds the values of b that are not yet paired with value i of a.
        partners = [[[set(range(other)) for other in self._sizes] for _ in range(size)] for size in self._sizes]

        def rank_by_new_pairs(axis: int, assignment: Mapping[int, int]) -> list[int]:
            gain = Counter(value for other, index in assignment.items() for value in partners[other][index][axis])
            return sorted(self._shuffle_values(axis, rng), key=lambda value: -gain.get(value, 0))

        def count_new_pairs(point: Point) -> int:
            return sum(point[b] in partners[a][point[a]][b] for a, b in axes)

        candidate_count = CANDIDATE_COUNT if len(pairs) < 5000 else 1
        points = []
        for a, i, b, j in pairs:
            if j in partners[a][i][b] and next(self.search({a: i, b: j}), None):
                point = max(
                    (next(self.search({a: i, b: j}, rank_by_new_pairs)) for _ in range(candidate_count)),
                    key=count_new_pairs,
                )
                points.append(point)
                for first, second in axes:
                    partners[first][point[first]][second].discard(point[second])
                    partners[second][point[second]][first].discard(point[first])
        rng.shuffle(points)
        return points

    def _sample_distinct(self, count: int, rng: random.Random, fixed: Mapping[int, int] | None) -> list[Point]:
        """Return `count` distinct random points. The space must have at least twice as many."""

        def from_random_start(axis: int, assignment: Mapping[int, int]) -> Iterator[int]:
            size = self._sizes[axis]
            start = rng.randrange(size)
            return (value % size for value in range(start, start + size))

        points: dict[Point, None] = {}
        while len(points) < count:
            points[next(point for point in self.search(fixed, from_random_start) if point not in points)] = None
        return list(points)

    def _equalize_counts(self, points: list[Point], axes: Sequence[int]) -> None:
        """Move points from common values to rare ones, a dimension at a time, which leaves the others as they are."""
        used_points = set(points)
        for axis in axes:
            counts = [0] * self._sizes[axis]
            for point in points:
                counts[point[axis]] += 1
            moved = True
            while moved:
                moved = False
                for position, point in enumerate(points):
                    if counts[point[axis]] - min(counts) < 2:
                        continue
                    for value in sorted(range(len(counts)), key=counts.__getitem__):
                        if counts[point[axis]] - counts[value] < 2:
                            break
                        other = (*point[:axis], value, *point[axis + 1 :])
                        if other not in used_points and not self._is_excluded(axis, dict(enumerate(other))):
                            used_points.symmetric_difference_update((point, other))
                            counts[point[axis]] -= 1
                            counts[value] += 1
                            points[position], moved = other, True
                            break

    def _is_excluded(self, axis: int, assignment: Mapping[int, int]) -> bool:
        return any(all(assignment.get(a) in values for a, values in rule.items()) for rule in self._rules[axis])

    def _shuffle_values(self, axis: int, rng: random.Random) -> list[int]:
        return rng.sample(range(self._sizes[axis]), self._sizes[axis])

    def _to_indexes(self, values: Mapping[str, Value]) -> dict[int, int]:
        return {self._axis[name]: self._index[self._axis[name]][to_text(value)] for name, value in values.items()}

"""A judge's confusion matrix. Positive always means that the failure is present."""

from collections import Counter
from collections.abc import Iterable
from typing import Self

from pydantic import Field

from traceloupe.records import Record
from traceloupe.stats.kappa import compute_kappa
from traceloupe.stats.proportions import Estimate, estimate_proportion


class Confusion(Record):
    """Verdicts counted against labels. Positive means that the failure is present."""

    tp: int = Field(default=0, ge=0, description="Failures caught.")
    fn: int = Field(default=0, ge=0, description="Failures missed.")
    fp: int = Field(default=0, ge=0, description="Clean traces flagged.")
    tn: int = Field(default=0, ge=0, description="Clean traces cleared.")

    @classmethod
    def from_pairs(cls, cases: Iterable[tuple[bool, bool]]) -> Self:
        """Count pairs of (the failure is present, the judge flagged it)."""
        counts = Counter(cases)
        return cls(tp=counts[True, True], fn=counts[True, False], fp=counts[False, True], tn=counts[False, False])

    def __add__(self, other: Confusion) -> Confusion:
        return Confusion(**{name: count + getattr(other, name) for name, count in self})

    @property
    def positives(self) -> int:
        return self.tp + self.fn

    @property
    def negatives(self) -> int:
        return self.tn + self.fp

    @property
    def total(self) -> int:
        return self.positives + self.negatives

    @property
    def tpr(self) -> Estimate | None:
        return estimate_proportion(self.tp, self.positives)

    @property
    def tnr(self) -> Estimate | None:
        return estimate_proportion(self.tn, self.negatives)

    @property
    def precision(self) -> Estimate | None:
        return estimate_proportion(self.tp, self.tp + self.fp)

    @property
    def accuracy(self) -> Estimate | None:
        return estimate_proportion(self.tp + self.tn, self.total)

    @property
    def f1(self) -> Estimate | None:
        # F1 is not a proportion, but equals 2J/(1+J) for the proportion J = TP/(TP+FP+FN). That function is monotonic,
        # so it also maps the bounds.
        jaccard = estimate_proportion(self.tp, self.tp + self.fp + self.fn)
        if jaccard is None:
            return None
        return Estimate(
            *(2 * jaccard_value / (1 + jaccard_value) for jaccard_value in (jaccard.value, jaccard.low, jaccard.high))
        )

    @property
    def kappa(self) -> Estimate | None:
        return compute_kappa([[self.tp, self.fn], [self.fp, self.tn]])

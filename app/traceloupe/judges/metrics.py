"""A judge's metrics on the dev and test splits."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal, Self

from pydantic import Field, computed_field

from traceloupe.judges.verdicts import Verdict
from traceloupe.records import Record
from traceloupe.stats.confusion import Confusion
from traceloupe.stats.proportions import Estimate

Metric = Literal["tpr", "tnr", "precision", "f1", "accuracy", "kappa"]
METRICS: tuple[Metric, ...] = ("tpr", "tnr", "precision", "f1", "accuracy", "kappa")


class SplitMetrics(Record):
    """A judge's verdicts on one split, against the labels."""

    counts: Confusion
    errors_on_failures: int = Field(default=0, ge=0, description="Labelled failures that got no verdict.")
    errors_on_clean: int = Field(default=0, ge=0, description="Clean conversations that got no verdict.")
    unknown: int = Field(default=0, ge=0, description="Left out because the label does not settle this category.")
    input_tokens: int = 0
    output_tokens: int = 0
    scored_at: datetime

    @classmethod
    def from_verdicts(cls, cases: Iterable[tuple[bool, Verdict]], unknown: int, now: datetime) -> Self:
        """Compute the metrics from `cases`: pairs of ground truth and verdict."""
        pairs = list(cases)
        errors = [present for present, verdict in pairs if verdict.outcome == "error"]
        return cls(
            counts=Confusion.from_pairs(
                (present, verdict.outcome == "present") for present, verdict in pairs if verdict.outcome != "error"
            ),
            errors_on_failures=errors.count(True),
            errors_on_clean=errors.count(False),
            unknown=unknown,
            input_tokens=sum(verdict.input_tokens for _, verdict in pairs),
            output_tokens=sum(verdict.output_tokens for _, verdict in pairs),
            scored_at=now,
        )

    @computed_field(description="With 95% intervals; null is undefined. Only `counts` is read back.")  # type: ignore[prop-decorator]
    @property
    def metrics(self) -> dict[Metric, Estimate | None]:
        return {name: getattr(self.counts, name) for name in METRICS}

    @property
    def errors(self) -> int:
        return self.errors_on_failures + self.errors_on_clean

    @property
    def has_verdicts(self) -> bool:
        return bool(self.counts.total)

    def add_counts(self, counts: Confusion | None) -> Self:
        return self.replace(counts=self.counts + counts) if counts else self

    @property
    def worst_case(self) -> Confusion:
        """The counts with errors as mistakes.

        Decisions use these, so that errors on hard cases never raise a metric.
        """
        counts = self.counts
        return counts.replace(fn=counts.fn + self.errors_on_failures, fp=counts.fp + self.errors_on_clean)

    @property
    def balanced_accuracy(self) -> float:
        """The mean of the worst-case TPR and TNR, by which versions are ranked."""
        rates = [rate.value for rate in (self.worst_case.tpr, self.worst_case.tnr) if rate]
        return sum(rates) / len(rates) if rates else 0


class ValidationReport(Record):
    """A judge's validation. It holds only for the judge with this fingerprint."""

    fingerprint: str
    positive: Literal["the failure is present"] = "the failure is present"
    dev: SplitMetrics | None = None
    test: SplitMetrics | None = Field(
        default=None, description="The held-out split. Its counts correct production rates."
    )
    audited: Confusion | None = Field(
        default=None,
        exclude_if=lambda counts: counts is None,
        description="Weighted audit answers, as unweighted counts of equal precision. They add to those of `test`.",
    )

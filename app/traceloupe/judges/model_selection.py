"""Ranks the models of one judge by agreement and cost, on the dev split."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

from traceloupe.judges.metrics import SplitMetrics
from traceloupe.judges.validation import JudgeValidator, get_stored_verdicts, list_validations
from traceloupe.judges.verdicts import Verdict
from traceloupe.llm.calls import Usage
from traceloupe.llm.cost import calculate_cost
from traceloupe.llm.settings import ProviderSettings
from traceloupe.stats.means import SIGNIFICANCE, estimate_paired_difference


@dataclass(frozen=True)
class ModelResult:
    model: str
    metrics: SplitMetrics
    cost_per_thousand: float | None
    """US dollars for 1,000 conversations, without discounts. None if the model has no price or gave no verdict."""
    is_clearly_worse: bool
    """Than the model with the highest balanced accuracy. A model that is no better than chance always is."""


@dataclass(frozen=True)
class ModelComparison:
    results: list[ModelResult]
    """By descending balanced accuracy."""

    @property
    def recommended(self) -> ModelResult | None:
        """The cheapest model that has a price and is not clearly worse than the best."""
        candidates = [
            result for result in self.results if not result.is_clearly_worse and result.cost_per_thousand is not None
        ]
        return min(candidates, key=lambda result: result.cost_per_thousand or 0, default=None)


def compare_models(validator: JudgeValidator) -> ModelComparison:
    """Compare the dev validations whose inputs differ from those of `validator` only in the model."""
    project, truth, hashes = validator.project, validator.truth["dev"].present, validator.get_input_hashes("dev")
    validations = [
        validation
        for validation in list_validations(project, validator.category.id, "dev")
        if validation.model and validation.basis.replace(model=hashes.model) == hashes
    ]
    validations.sort(key=lambda validation: -validation.score.balanced_accuracy)
    verdicts = [get_stored_verdicts(project, validation.fingerprint, list(truth)) for validation in validations]
    return ModelComparison(
        [
            ModelResult(
                validation.model,
                validation.score,
                _compute_cost_per_thousand(model_verdicts, validator.settings, validation.model),
                validation.score.balanced_accuracy <= 0.5 or _is_clearly_worse(model_verdicts, verdicts[0], truth),
            )
            for validation, model_verdicts in zip(validations, verdicts, strict=True)
        ]
    )


def _compute_cost_per_thousand(verdicts: Mapping[str, Verdict], settings: ProviderSettings, model: str) -> float | None:
    # An error records no usage, and neither does a server that reports none.
    usages = [Usage(verdict.input_tokens, verdict.output_tokens) for verdict in verdicts.values()]
    costs = [cost for usage in usages if usage.total and (cost := calculate_cost(usage, settings, model)) is not None]
    return 1000 * fmean(costs) if costs else None


def _is_clearly_worse(verdicts: Mapping[str, Verdict], best: Mapping[str, Verdict], truth: Mapping[str, bool]) -> bool:
    """A one-sided paired test of balanced accuracy: each class has equal total weight, and an error is a mistake."""
    positive_count = sum(truth.values())
    class_sizes = {True: positive_count, False: len(truth) - positive_count}

    def compute_score(model_verdicts: Mapping[str, Verdict], conversation_id: str) -> list[float]:
        verdict, present = model_verdicts.get(conversation_id), truth[conversation_id]
        return [bool(verdict and verdict.agrees(present)) * len(truth) / class_sizes[present]]

    difference = estimate_paired_difference((compute_score(best, key), compute_score(verdicts, key)) for key in truth)
    return difference is not None and difference.value < 0 and difference.p_value / 2 < SIGNIFICANCE

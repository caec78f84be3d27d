"""Forecasts an audit's size before its judge has run."""

from traceloupe.audits.audit import CLEAR, FLAGGED, Audit
from traceloupe.audits.sampling import build_strata
from traceloupe.coding.taxonomy import get_category_label
from traceloupe.judges.validation import JudgeValidator
from traceloupe.monitoring.project_monitor import Sample
from traceloupe.review.labels import LABELS
from traceloupe.services.audits.sampling import freeze_judge, suggest_item_count
from traceloupe.services.runtime import Runtime


async def forecast_item_count(runtime: Runtime, validator: JudgeValidator, sample: Sample) -> int:
    """Return the suggested size, assuming that the judge flags the same fraction of `sample` as of its labels."""
    judge, labels = freeze_judge(await validator.build_judge()), validator.project[LABELS]
    truth = {key: get_category_label(labels[key], validator.category) for key in sample.ids if key in labels}
    known = {key: (present,) for key, present in truth.items() if present is not None}
    if not (unlabelled_ids := [key for key in sample.ids if key not in known]):
        return 0
    counts = judge.dev or judge.test
    flagged_count, total = (
        (counts.tp + counts.fp, counts.total) if counts else (sum(present for (present,) in known.values()), len(known))
    )
    cutoff = len(unlabelled_ids) * (flagged_count + 1) / (total + 2)
    verdicts = {key: FLAGGED if index < cutoff else CLEAR for index, key in enumerate(unlabelled_ids)}
    plan = Audit(
        id="",
        created_at=runtime.now(),
        judges=(judge,),
        strata=build_strata([judge], verdicts),
        known=known,
        # Only the number of unjudged conversations enters a forecast.
        unjudged_ids=("",) * (sample.traffic.readable - len(sample.ids)),
    )
    return suggest_item_count(plan)

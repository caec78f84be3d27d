"""The failure rates of a project's categories, as every screen and report shows them."""

from collections.abc import Iterable

from traceloupe.audits.audit import get_answers, list_audits
from traceloupe.audits.rates import estimate_failure_rate
from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.judges.validation import JudgeValidator
from traceloupe.llm.settings import ProviderSettings
from traceloupe.monitoring.evidence import collect_evidence
from traceloupe.monitoring.project_monitor import LATEST_SAMPLE_KEY, SAMPLES, SampleVerdicts, list_population
from traceloupe.project.project import Project
from traceloupe.reports.analysis.rates import TrafficRates
from traceloupe.services.monitoring.samples import load_sample_verdicts


async def load_traffic_rates(project: Project, settings: ProviderSettings) -> TrafficRates:
    """Return the rates over all loaded traffic, with the trends and audited examples of the judges that have run."""
    ids = [row.id for row in list_population(project) if row.has_text]
    sample = project[SAMPLES].get(LATEST_SAMPLE_KEY)
    verdict_sets = {}
    if sample and sample.traffic.readable == len(ids):
        verdict_sets = await load_sample_verdicts(_iter_validators(project, settings), sample)
    judged = {category_id: verdict_set.compute_rates() for category_id, verdict_set in verdict_sets.items()}
    rates = {
        category.id: judged[category.id].overall.failure_rate
        if category.id in judged
        else estimate_failure_rate(collect_evidence(project, category), ids)
        for category in project[CATEGORIES].values()
    }
    return TrafficRates(
        overall={category_id: rate for category_id, rate in rates.items() if rate},
        judged=judged,
        confirmed={category_id: _list_confirmed(verdict_set) for category_id, verdict_set in verdict_sets.items()},
    )


def _list_confirmed(verdict_set: SampleVerdicts) -> list[tuple[str, int]]:
    project, category_id = verdict_set.project, verdict_set.category.id
    steps_by_id = {
        key: verdict.steps[0]
        for audit in list_audits(project, category_id)
        for key, present in get_answers(project, audit)[category_id].items()
        if present and (verdict := verdict_set.verdicts.get(key)) and verdict.outcome == "present" and verdict.steps
    }
    return list(steps_by_id.items())


def _iter_validators(project: Project, settings: ProviderSettings) -> Iterable[JudgeValidator]:
    categories = list(project[CATEGORIES].values())
    return filter(None, (JudgeValidator.from_current_version(project, category, settings) for category in categories))

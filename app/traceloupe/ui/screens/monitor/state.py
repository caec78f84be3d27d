"""State of the Monitor screen: the judges, their verdicts on the sample, and the selection in the URL."""

from dataclasses import dataclass

from traceloupe.audits.audit import AUDIT_ANSWERS, AUDITS
from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.judges.validation import VALIDATIONS, JudgeValidator
from traceloupe.judges.verdicts import VERDICTS
from traceloupe.judges.versions import CURRENT_VERSIONS, VERSIONS, get_current_version
from traceloupe.monitoring.periods import PERIODS, Period
from traceloupe.monitoring.project_monitor import LATEST_SAMPLE_KEY, SAMPLES, Sample, SampleVerdicts
from traceloupe.monitoring.report import CategoryRates
from traceloupe.project.summaries import create_field_getter, list_field_names
from traceloupe.services.monitoring.samples import load_sample_verdicts
from traceloupe.ui.framework.app import App
from traceloupe.ui.screens.judges.state import get_labels_revision, get_validator
from traceloupe.ui.screens.settings.provider import get_provider_settings

MAX_SCANNED_ROWS = 2000
MAX_FIELD_CARDINALITY = 20


@dataclass
class _MonitorState:
    verdict_sets: dict[str, SampleVerdicts] | None = None
    verdicts_revision: int = -1
    """The revision of the verdicts when no run was under way."""


def list_validators(app: App) -> list[JudgeValidator]:
    project = app.project
    judged = (category for category in project[CATEGORIES].values() if get_current_version(project, category.id))
    return [validator for category in judged if (validator := get_validator(app, category))]


def get_latest_sample(app: App) -> Sample | None:
    return app.project[SAMPLES].get(LATEST_SAMPLE_KEY)


def get_sample_verdicts(app: App) -> dict[str, SampleVerdicts] | None:
    """Return verdicts by category id for each judge that has covered the sample, or None until they are loaded."""
    project, state, sample = app.project, app.get_state(_MonitorState), get_latest_sample(app)
    if sample is None:
        return {}
    if not app.jobs:  # A run saves verdicts many times a second, and counting them all each time would slow it.
        state.verdicts_revision = project[VERDICTS].revision

    tables = (
        project[SAMPLES].revision,
        project[VERSIONS].revision,
        project[CURRENT_VERSIONS].revision,
        project[VALIDATIONS].revision,
        project[AUDITS].revision,
        project[AUDIT_ANSWERS].revision,
    )
    key = tables, state.verdicts_revision, get_labels_revision(app), project.redaction, get_provider_settings(app)
    if (
        latest := app.get_cached_async(
            "monitor readings", key, lambda: load_sample_verdicts(list_validators(app), sample)
        )
    ) is not None:
        state.verdict_sets = latest
    return state.verdict_sets


def get_selected_category(app: App) -> Category | None:
    """Return the category in the URL, else the first with a corrected rate, else the first with verdicts."""
    categories, verdict_sets = app.project[CATEGORIES], get_sample_verdicts(app) or {}
    ranked = sorted(verdict_sets, key=lambda key: verdict_sets[key].judge.held_out is None)
    return next((categories[key] for key in (app.route.get_part(0), *ranked) if key in categories), None)


def get_selected_period(app: App) -> Period | None:
    return next((period for period in PERIODS if period == app.route.query.get("period")), None)


def list_fields(app: App) -> tuple[list[str], list[str]]:
    """Return all field names, and those of low cardinality, which excludes ids and constants."""

    def scan_fields() -> tuple[list[str], list[str]]:
        sample, rows_by_id = get_latest_sample(app), app.project.conversations.all_rows
        rows = [rows_by_id[key] for key in (sample.ids if sample else ()) if key in rows_by_id]
        scanned_rows, names = rows[:: len(rows) // MAX_SCANNED_ROWS + 1], list_field_names(rows)
        cardinalities = {
            name: len({value for values in map(create_field_getter(name), scanned_rows) for value in values})
            for name in names
        }
        return names, [
            name for name in names if 1 < cardinalities[name] <= min(MAX_FIELD_CARDINALITY, len(scanned_rows) // 2)
        ]

    return app.get_cached(
        "monitor fields", (app.project[SAMPLES].revision, app.project.conversations.revision), scan_fields
    )


def get_selected_field(app: App) -> str:
    names, groupable = list_fields(app)
    requested = app.route.query.get("by", "")
    return requested if requested in names else next(iter(groupable), "model")


def get_overall_rates(app: App, verdict_set: SampleVerdicts) -> CategoryRates:
    return app.get_cached(f"monitor rates {verdict_set.category.id}", verdict_set, verdict_set.compute_rates)


def get_detailed_rates(app: App, verdict_set: SampleVerdicts) -> CategoryRates:
    field, period = get_selected_field(app), get_selected_period(app)
    return app.get_cached(
        "monitor detail", (verdict_set, field, period), lambda: verdict_set.compute_rates([field], period)
    )

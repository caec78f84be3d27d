"""Monitors the traces that are loaded in a project.

The sample is drawn from all conversations, labelled or not, and its verdicts are counted. Reviewers and
judges select likely failures for labelling, so both the labelled and the unlabelled subsets are biased. For the same
reason a judge has no rate until it has judged the whole sample: validation stores verdicts only for labelled
conversations.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from traceloupe.audits.rates import RateEvidence
from traceloupe.coding.taxonomy import Category
from traceloupe.experiments.conversations import FORMAT as EXPERIMENT
from traceloupe.formatting import format_percent
from traceloupe.judges.judge import Judge
from traceloupe.judges.splits import SPLITS
from traceloupe.judges.validation import JudgeValidator
from traceloupe.judges.verdicts import Verdict
from traceloupe.monitoring.counts import VerdictCounter, list_field_texts
from traceloupe.monitoring.evidence import collect_evidence
from traceloupe.monitoring.periods import Period
from traceloupe.monitoring.report import CategoryRates, Traffic
from traceloupe.monitoring.sampling import Sampling
from traceloupe.privacy.rules import RedactionRules
from traceloupe.project.files import get_shared_ids
from traceloupe.project.project import Project
from traceloupe.project.summaries import ConversationSummary
from traceloupe.project.tables import Table
from traceloupe.records import Record
from traceloupe.review.contextual_rules import build_contextual_rules
from traceloupe.review.labels import LABELS
from traceloupe.scheduling import iter_cooperatively

MAX_TUNING_FRACTION = 0.2
"""A report has a caution if a larger fraction of the sample is in the train or dev split."""


class Sample(Record):
    """A stored sample, so that the rates do not change when more traces are loaded."""

    file: str = ""
    """Empty for every file."""
    traffic: Traffic
    ids: tuple[str, ...]
    drawn_at: datetime


SAMPLES = Table("monitor_samples", Sample)
LATEST_SAMPLE_KEY = "latest"


def list_population(project: Project, file: str = "") -> list[ConversationSummary]:
    """Return the rows of `file`, or of all files. Experiment outputs are excluded: they are not production traffic."""
    shared_ids = get_shared_ids(project, file)
    rows = (row for row in project.conversations.rows.values() if row.format != EXPERIMENT)
    return [row for row in rows if file in ("", row.file) or row.id in shared_ids]


def draw_sample(project: Project, sampling: Sampling, now: datetime, file: str = "") -> Sample:
    rows = list_population(project, file)
    readable = [row for row in rows if row.has_text]
    ids = tuple(row.id for row in sampling.draw(readable))
    without_text_count = len(rows) - len(readable)
    traffic = Traffic(readable=len(readable), sampled=len(ids), without_text=without_text_count, sampling=sampling)
    return Sample(file=file, traffic=traffic, ids=ids, drawn_at=now)


def describe_stale_validation(validator: JudgeValidator) -> str:
    if changes := validator.list_stale_inputs("test"):
        return f"The judge's validation is stale. Changed since: {', '.join(changes)}."
    imported = validator.version.imported
    if imported and imported.held_out:
        model = f" ({imported.model} from {imported.provider})" if not imported.check else ""
        return f"The judge was validated with another model{model}, redaction or prompt than it has here."
    return ""


@dataclass(frozen=True, eq=False)
class SampleVerdicts:
    """One judge's verdicts on a sample."""

    project: Project
    category: Category
    judge: Judge
    sample: Sample
    verdicts: Mapping[str, Verdict]
    stale_reason: str

    @classmethod
    async def from_validator(cls, validator: JudgeValidator, sample: Sample) -> SampleVerdicts:
        judge, project = await validator.build_judge(), validator.project
        verdicts = validator.read_verdicts(judge, sample.ids)
        return cls(project, validator.category, judge, sample, verdicts, describe_stale_validation(validator))

    @property
    def is_complete(self) -> bool:
        return len(self.verdicts) == len(self.sample.ids)

    def iter_verdicts(self) -> Iterable[tuple[ConversationSummary, Verdict]]:
        rows = self.project.conversations.all_rows
        return (
            (rows[conversation_id], verdict)
            for conversation_id, verdict in self.verdicts.items()
            if conversation_id in rows
        )

    def compute_rates(self, fields: Sequence[str] = (), period: Period | None = None) -> CategoryRates:
        if not self.is_complete:
            raise ValueError(
                f"Only {len(self.verdicts)} of {len(self.sample.ids)} sampled conversations have a verdict."
            )
        counter = VerdictCounter(self.judge, fields)
        for row, verdict in self.iter_verdicts():
            counter.add(row, verdict)
        counter.set_evidence(self._collect_evidence(), self._list_population())
        rates = counter.compute_rates(period, self.stale_reason)
        is_corrected = rates.held_out and not rates.overall.is_from_labels
        return rates.replace(cautions=(*rates.cautions, *self._tuning_cautions)) if is_corrected else rates

    async def build_redaction_rules(self, fields: Sequence[str], rules: RedactionRules) -> RedactionRules:
        """Return `rules` extended with the contextual terms that are needed to redact the rates by `fields`."""
        ids_by_text: defaultdict[str, list[str]] = defaultdict(list)
        async for row, verdict in iter_cooperatively(self.iter_verdicts()):
            for text in (*list_field_texts(row, fields), *[self.category.name] * (verdict.outcome == "present")):
                ids_by_text[text].append(row.id)
        return await build_contextual_rules(
            rules, ids_by_text.items(), self.project.conversations, self.project[LABELS]
        )

    def _collect_evidence(self) -> RateEvidence:
        # Only sampled verdicts are used, as in the command, so both give the same rate for the same sample.
        outcomes = {
            key: self.verdicts[key].outcome
            for key, assignment in self.project[SPLITS].items()
            if assignment.split == "test" and key in self.verdicts
        }
        return replace(collect_evidence(self.project, self.category), outcomes=outcomes)

    def _list_population(self) -> list[ConversationSummary]:
        """Return the rows that the sample represents, which excludes traffic that was loaded after the draw."""
        rows = [row for row in list_population(self.project, self.sample.file) if row.has_text]
        return rows if len(rows) == self.sample.traffic.readable else [row for row in rows if row.id in self.verdicts]

    @cached_property
    def _tuning_cautions(self) -> tuple[str, ...]:
        tuning_count = sum(
            assignment.split != "test" and conversation_id in self.verdicts
            for conversation_id, assignment in self.project[SPLITS].items()
        )
        if self.judge.check or tuning_count <= MAX_TUNING_FRACTION * len(self.verdicts):
            return ()
        return (
            f"The judge was built on {format_percent(tuning_count / len(self.verdicts))} of these conversations, and "
            "may do better on them than on new ones. Load fresh traffic for a fairer rate.",
        )

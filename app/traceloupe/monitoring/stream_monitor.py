"""Monitors a stream of conversations, for the command and the Python API."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import cycle

from traceloupe.audits.files import AuditFile
from traceloupe.audits.rates import RateEvidence
from traceloupe.coding.taxonomy import Category
from traceloupe.errors import InputError
from traceloupe.formatting import format_count
from traceloupe.judges.judge import Judge
from traceloupe.judges.runs.stream import Judged
from traceloupe.monitoring.counts import VerdictCounter, list_field_texts
from traceloupe.monitoring.periods import PERIODS, Period
from traceloupe.monitoring.report import MonitorReport, Traffic
from traceloupe.monitoring.sampling import Sampling
from traceloupe.monitoring.thresholds import Limits
from traceloupe.privacy.context_terms import ContextTermCollector
from traceloupe.privacy.rules import RedactionRules
from traceloupe.project.summaries import (
    FIELD_GETTERS,
    METADATA_PREFIX,
    NO_VALUE,
    ConversationSummary,
    summarize_conversation,
)
from traceloupe.review.inheritance import derive_thread_label
from traceloupe.review.labels import Label
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.inputs import ConversationList

_MAX_METADATA_KEYS = 40


class StreamMonitor:
    """Aggregates streamed verdicts into a report.

    Judge the output of `sample_conversations`, pass each verdict to `add_result`, then call `build_report`.
    """

    def __init__(
        self,
        judges: Sequence[Judge],
        *,
        sampling: Sampling | None = None,
        fields: Sequence[str] = (),
        period: Period | None = None,
        limits: Limits | None = None,
        labels: Mapping[str, Label] | None = None,
        categories: Mapping[str, Category] | None = None,
        rules: RedactionRules | None = None,
        test_ids: Collection[str] = (),
        audits: Sequence[AuditFile] = (),
    ) -> None:
        if period not in (None, *PERIODS):
            raise InputError(f"“{period}” is not a period. Choose one of: {', '.join(PERIODS)}.")
        self._sampling, self._period, self._limits = sampling or Sampling(), period, limits or Limits()
        self._labels, self._test_ids = dict(labels or {}), test_ids
        self._categories = categories or {}
        self._audits = sorted(audits, key=lambda file: file.audit.created_at, reverse=True)
        self._limits.verify(judges, has_labels=bool(labels or audits))
        self._fields = list(dict.fromkeys(map(_resolve_field_name, fields)))
        self._counters = [VerdictCounter(judge, self._fields) for judge in judges]
        self._counter_cycle = cycle(self._counters)
        self._term_collector = ContextTermCollector(rules or RedactionRules())
        self._population: dict[str, ConversationSummary] = {}
        self._outcomes: dict[VerdictCounter, dict[str, str]] = {counter: {} for counter in self._counters}
        self._metadata_keys: dict[str, None] = {}
        self._readable_count = self._sampled_count = self._without_text_count = 0

    def sample_conversations(self, conversations: Iterable[Conversation]) -> Iterator[Conversation]:
        if isinstance(conversations, ConversationList):
            self._derive_thread_labels(conversations)
        for conversation in self._sampling.draw(self._filter_with_text(conversations)):
            self._sampled_count += 1
            yield conversation

    def _derive_thread_labels(self, conversations: ConversationList) -> None:
        """Give each joined thread that has no label of its own the label derived from those of its traces."""
        for thread in conversations:
            traces = conversations.thread_traces.get(thread.id, ())
            if thread.id not in self._labels and any(trace.id in self._labels for trace in traces):
                labelled_traces = [(trace, self._labels.get(trace.id)) for trace in traces]
                self._labels[thread.id] = derive_thread_label(thread, labelled_traces)

    def _filter_with_text(self, conversations: Iterable[Conversation]) -> Iterator[Conversation]:
        for conversation in conversations:
            if not conversation.has_text:
                self._without_text_count += 1
                continue
            self._readable_count += 1
            if len(self._metadata_keys) < _MAX_METADATA_KEYS:
                self._metadata_keys |= dict.fromkeys(conversation.metadata)
            if self._labels or self._audits:
                self._population[conversation.id] = summarize_conversation(conversation, 0)
            yield conversation

    def add_result(self, judged: Judged) -> None:
        """Count `judged`. Results must arrive in the order of `judge_stream`: by conversation, then by judge."""
        counter, row = next(self._counter_cycle), summarize_conversation(judged.conversation, 0)
        counter.add(row, judged.verdict)
        if row.id in self._test_ids:
            self._outcomes[counter][row.id] = judged.verdict.outcome
        if self._fields and counter is self._counters[0]:
            for text in list_field_texts(row, self._fields):
                self._term_collector.add_candidate_text(text)
            self._term_collector.scan_conversation(judged.conversation)

    def build_report(self, unread_file_count: int = 0) -> MonitorReport:
        """Return the redacted report. Call it once, after the stream has ended."""
        if not self._sampled_count:
            raise InputError(self._explain_empty_sample())
        categories = []
        for counter in self._counters:
            counter.set_evidence(self._collect_evidence(counter), self._population.values())
            categories.append(counter.compute_rates(self._period))
        traffic = Traffic(
            readable=self._readable_count,
            sampled=self._sampled_count,
            without_text=self._without_text_count,
            sampling=self._sampling,
            unread_files=unread_file_count,
        )
        outcomes = tuple(outcome for rates in categories for outcome in self._limits.check(rates, unread_file_count))
        report = MonitorReport(traffic=traffic, categories=tuple(categories), outcomes=outcomes)
        return report.hidden(self._term_collector.rules)

    def _collect_evidence(self, counter: VerdictCounter) -> RateEvidence:
        # The category exported with the labels has their current codes. The judge's copy lacks any added since.
        category = self._categories.get(counter.judge.category.id, counter.judge.category)
        rows = self._population
        labels = {
            key: label for key, label in self._labels.items() if key in rows and label.digest in ("", rows[key].digest)
        }
        audits = [
            (file.audit, answers[category.id])
            for file in self._audits
            if category.id in (answers := file.resolve_answers())
        ]
        return RateEvidence(category, labels, audits, self._outcomes[counter])

    def describe_unused_audits(self, report: MonitorReport) -> list[str]:
        """Return a warning for each category whose overall rate does not come from the given audits."""
        return [
            f"The rate of “{rates.category}” does not use the audit: it has too few answers for this category, or was "
            "drawn from other conversations."
            for rates in report.categories
            if self._audits
            and not (rates.overall.failure_rate and rates.overall.failure_rate.method in ("audit", "count"))
        ]

    def describe_missing_fields(self, report: MonitorReport) -> list[str]:
        """Return a warning for each requested metadata key that no conversation has, which is probably a typo."""
        available_fields = ", ".join([*FIELD_GETTERS, *list(self._metadata_keys)[:_MAX_METADATA_KEYS]])
        return [
            f"No judged conversation has the field “{field.removeprefix(METADATA_PREFIX)}”. The fields include: "
            f"{available_fields}."
            for field, rates in report.categories[0].by.items()
            if field not in FIELD_GETTERS and all(rate.value == NO_VALUE for rate in rates)
        ]

    def _explain_empty_sample(self) -> str:
        if self._readable_count:
            return (
                f"The sample drew none of the {format_count(self._readable_count, 'conversation')}. Ask for a larger "
                "one."
            )
        if self._without_text_count:
            return (
                f"There is nothing to judge: {format_count(self._without_text_count, 'trace')} came, all without "
                "captured text. Have your instrumentation record the content of messages."
            )
        return "There are no conversations to judge. Check the input."


def _resolve_field_name(name: str) -> str:
    name = name.strip()
    return name.lower() if name.lower() in FIELD_GETTERS else METADATA_PREFIX + name.removeprefix(METADATA_PREFIX)

"""Validates a judge against the labels, counts test split evaluations, and detects stale metrics."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal

from pydantic import Field

from traceloupe.audits.agreement import pool_audited_counts
from traceloupe.coding.taxonomy import Category
from traceloupe.errors import InputError
from traceloupe.judges.drafting import build_judge, find_excerpt_steps, get_usable_examples
from traceloupe.judges.ground_truth import GroundTruth, build_ground_truth
from traceloupe.judges.judge import INSTRUCTIONS, QUESTION, Judge, compute_digest
from traceloupe.judges.metrics import SplitMetrics, ValidationReport
from traceloupe.judges.readiness import Readiness, determine_readiness, estimate_readiness
from traceloupe.judges.runs.runner import JudgeRunner
from traceloupe.judges.splits import Split, assign_splits
from traceloupe.judges.verdicts import VERDICTS, Verdict, build_verdict_key
from traceloupe.judges.versions import JudgeVersion, freeze_version, get_current_version
from traceloupe.llm.settings import ProviderSettings
from traceloupe.project.project import Project
from traceloupe.project.tables import Table
from traceloupe.records import Record
from traceloupe.review.labels import LABELS

ScoredSplit = Literal["dev", "test"]
SPLIT_TITLES: dict[Split, str] = {"train": "train", "dev": "dev", "test": "held-out"}


class ValidationInputHashes(Record):
    """A hash of each input of a validation, so that stale metrics can name the input that changed.

    Do not rename the fields: their names are hashed into stored keys and shown to the user.
    """

    prompt: str = ""
    examples: str = ""
    check: str = ""
    model: str = ""
    settings: str = ""
    redaction: str = ""
    taxonomy: str = ""
    labels: str = ""
    references: str = Field(default="", exclude_if=lambda digest: not digest)

    @property
    def judge_hash(self) -> str:
        """A hash of the inputs that determine the verdicts."""
        return compute_digest(self.model_dump(exclude={"taxonomy", "labels"}))

    def list_changes(self, earlier: ValidationInputHashes) -> list[str]:
        if bool(self.check) != bool(earlier.check):
            return ["kind of judge"]
        return [name for name, value in self if value != getattr(earlier, name)]


class Validation(Record):
    category_id: str
    version: int
    model: str
    """Empty for a code check."""
    split: ScoredSplit
    fingerprint: str
    """The id of its verdict set. In a validation that names no server, the judge's fingerprint."""
    basis: ValidationInputHashes
    score: SplitMetrics


class HeldOutEvaluation(Record):
    category_id: str
    version: int
    at: datetime | None = None
    """None for an evaluation that was made before the judge was imported."""


VALIDATIONS = Table("validations", Validation)
"""The latest validation per category, split and `ValidationInputHashes.judge_hash`."""
HELD_OUT_EVALUATIONS = Table("test_looks", HeldOutEvaluation)


@dataclass(frozen=True)
class Disagreement:
    present: bool
    """The ground truth."""
    verdict: Verdict


@dataclass(frozen=True)
class JudgeValidator:
    """Validates one version of a category's judge against a snapshot of the ground truth and provider settings."""

    project: Project
    category: Category
    version: JudgeVersion
    settings: ProviderSettings
    truth: GroundTruth
    model: str = ""
    """Overrides the model of `version` and `settings`, to compare models without creating versions."""

    @classmethod
    def from_current_version(
        cls, project: Project, category: Category, settings: ProviderSettings
    ) -> JudgeValidator | None:
        """Return the validator for the current version, or None if `category` has no judge."""
        if (version := get_current_version(project, category.id)) is None:
            return None
        assign_splits(project)
        return cls(project, category, version, settings, build_ground_truth(project, category))

    @property
    def _effective_version(self) -> JudgeVersion:
        return self.version.replace(model=self.model, provider=self.settings.provider) if self.model else self.version

    @cached_property
    def _judge_hashes(self) -> ValidationInputHashes:
        project, version, category = self.project, self._effective_version, self.category
        basis = ValidationInputHashes(
            taxonomy=compute_digest([category.name, category.description, sorted(category.codes)])
        )
        if version.kind == "check":
            return basis.replace(check=compute_digest(version.check.model_dump()))
        settings, rows = version.apply_model(self.settings), project.conversations.all_rows
        examples = get_usable_examples(project, category, version)
        example_inputs = [
            (rows[conversation_id].digest, present, project[LABELS][conversation_id].comment)
            for conversation_id, present in examples.items()
        ]
        excerpts = [steps] if (steps := find_excerpt_steps(project, category, version)) else []
        return basis.replace(
            references=compute_digest(version.references.model_dump()) if version.references else "",
            prompt=compute_digest([version.prompt.strip(), INSTRUCTIONS, QUESTION]),
            examples=compute_digest([example_inputs, version.imported and version.imported.fingerprint, *excerpts]),
            model=settings.chosen_model,
            settings=hash_settings(settings),
            redaction=project.redaction.keep_kinds(version.kept_kinds).fingerprint,
        )

    def get_input_hashes(self, split: ScoredSplit) -> ValidationInputHashes:
        return self._judge_hashes.replace(labels=self.truth[split].fingerprint)

    def get_latest_validation(self, split: ScoredSplit) -> Validation | None:
        """Return the latest validation on `split` with the current judge hash, or None. Its labels may be outdated."""
        return self.project[VALIDATIONS].get(_build_validation_key(self.category.id, split, self._judge_hashes))

    def find_closest_validation(self, split: ScoredSplit) -> Validation | None:
        """Return the latest validation of this judge, else of this version or its parent, else of any version."""
        validations = list_validations(self.project, self.category.id, split)
        related = [
            validation
            for number in (self.version.number, self.version.parent)
            for validation in validations
            if validation.version == number
        ]
        return self.get_latest_validation(split) or next(iter(related or validations), None)

    def get_metrics(self, split: ScoredSplit) -> SplitMetrics | None:
        """Return the metrics on `split`, or None if they are missing or stale."""
        latest = self.get_latest_validation(split)
        return latest.score if latest and latest.basis == self.get_input_hashes(split) else None

    def list_stale_inputs(self, split: ScoredSplit) -> list[str]:
        """Return the names of the inputs that changed since `split` was last scored. Empty if it never was."""
        earlier = self.find_closest_validation(split)
        return self.get_input_hashes(split).list_changes(earlier.basis) if earlier else []

    @property
    def readiness(self) -> Readiness:
        if (score := self.get_metrics("test")) and (validation := self.get_latest_validation("test")):
            fingerprint = validation.fingerprint.partition("@")[0]
            return determine_readiness(
                score.add_counts(pool_audited_counts(self.project, self.category.id, fingerprint))
            )
        split_labels = self.truth["test"]
        return estimate_readiness(
            split_labels.positives, split_labels.negatives, len(split_labels.unknown_ids), self.get_metrics("dev")
        )

    @property
    def held_out_evaluation_count(self) -> int:
        """The count over all versions. Each evaluation risks overfitting the judge to the test split."""
        return count_held_out_evaluations(self.project, self.category.id)

    def is_new_held_out_evaluation(self, score: SplitMetrics | None = None) -> bool:
        """Return whether `score` is new information about the test split or, without `score`, whether a run may be.

        A run with no verdicts is not, nor is a retry of errors or a repeat of this judge's last result.
        """
        if score and not score.has_verdicts:
            return False
        previous = self.get_latest_validation("test")
        if previous is None or not previous.score.has_verdicts:
            return True
        has_same_counts = score is not None and score.counts == previous.score.counts
        return previous.basis.labels != self.truth["test"].fingerprint and not has_same_counts

    def read_verdicts(
        self, judge: Judge, conversation_ids: Sequence[str], *, include_unattributed: bool = True
    ) -> dict[str, Verdict]:
        """Return the stored verdicts that `judge` gave through the server in `settings`.

        Verdicts stored under the bare fingerprint name no server. They count unless a validation or a newer verdict
        shows that they came from another one.
        """
        verdicts = get_stored_verdicts(self.project, judge.get_verdict_set_id(self.settings.address), conversation_ids)
        if judge.check or not include_unattributed:
            return verdicts
        fingerprint = judge.fingerprint
        unattributed = get_stored_verdicts(self.project, fingerprint, conversation_ids)
        has_other_server = any(
            validation.fingerprint == fingerprint and validation.basis.settings != self._judge_hashes.settings
            for validation in self.project[VALIDATIONS].values()
        )
        has_other_answer = any(
            {old.outcome, verdicts[conversation_id].outcome} == {"present", "absent"}
            for conversation_id, old in unattributed.items()
            if conversation_id in verdicts
        )
        return verdicts if has_other_server or has_other_answer else unattributed | verdicts

    @property
    def disagreements(self) -> list[Disagreement]:
        """The dev split's disagreements, errors last. Those of the test split stay hidden, to prevent overfitting."""
        latest = self.get_latest_validation("dev")
        return find_disagreements(self.project, latest.fingerprint, self.truth["dev"].present) if latest else []

    async def build_judge(self) -> Judge:
        """Return the judge to run or export, with the metrics that are not stale."""
        judge = await build_judge(self.project, self.category, self._effective_version, self.settings)
        report: ValidationReport | None = ValidationReport(
            fingerprint=judge.fingerprint, dev=self.get_metrics("dev"), test=self.get_metrics("test")
        )
        imported = self.version.imported
        if (
            not self.get_latest_validation("test")
            and imported
            and imported.held_out
            and imported.fingerprint == judge.fingerprint
        ):
            report = imported.validation
        if report and (audited := pool_audited_counts(self.project, self.category.id, judge.fingerprint)):
            report = report.replace(audited=audited)
        validated = report if report and (report.dev or report.test) else None
        return judge.replace(validation=validated, test_looks=self.held_out_evaluation_count)

    def list_split_ids(self, split: ScoredSplit) -> list[str]:
        """Return the conversation ids of `split` in storage order. Raises `InputError` if there are none."""
        split_labels = self.truth[split].present
        if not split_labels:
            raise InputError(
                f"No conversation in the {SPLIT_TITLES[split]} split has a label that settles “{self.category.name}”. "
                "Grade more conversations in Review, and tick “fully coded” on the fails."
            )
        return [
            conversation_id
            for conversation_id in self.project.conversations.all_rows
            if conversation_id in split_labels
        ]

    async def validate(self, runner: JudgeRunner, split: ScoredSplit, now: datetime) -> SplitMetrics:
        self.version.verify()
        ids, basis, split_labels = self.list_split_ids(split), self.get_input_hashes(split), self.truth[split]
        judge = await build_judge(self.project, self.category, self._effective_version, self.settings)
        freeze_version(self.project, self.version)
        verdicts = await runner.run(judge, ids)
        score = SplitMetrics.from_verdicts(
            ((split_labels.present[conversation_id], verdict) for conversation_id, verdict in verdicts.items()),
            len(split_labels.unknown_ids),
            now,
        )
        if split == "test" and self.is_new_held_out_evaluation(score):
            evaluation = HeldOutEvaluation(category_id=self.category.id, version=self.version.number, at=now)
            self.project[HELD_OUT_EVALUATIONS].put(
                f"{self.category.id}/{now.isoformat()}/{self.held_out_evaluation_count}", evaluation
            )
        validation = Validation(
            category_id=self.category.id,
            version=self.version.number,
            model=judge.model,
            split=split,
            fingerprint=runner.get_verdict_set_id(judge),
            basis=basis,
            score=score,
        )
        self.project[VALIDATIONS].put(_build_validation_key(self.category.id, split, basis), validation)
        return score


def hash_settings(settings: ProviderSettings) -> str:
    """Return the value of `ValidationInputHashes.settings`."""
    return compute_digest([settings.provider, settings.address, settings.max_output_tokens])


def _build_validation_key(category_id: str, split: ScoredSplit, basis: ValidationInputHashes) -> str:
    return f"{category_id}/{split}/{basis.judge_hash}"


def count_held_out_evaluations(project: Project, category_id: str) -> int:
    return sum(evaluation.category_id == category_id for evaluation in project[HELD_OUT_EVALUATIONS].values())


def list_validations(project: Project, category_id: str, split: ScoredSplit) -> list[Validation]:
    """Return the validations of `category_id` on `split`, newest first."""
    validations = [
        validation
        for validation in project[VALIDATIONS].values()
        if (validation.category_id, validation.split) == (category_id, split)
    ]
    return sorted(validations, key=lambda validation: validation.score.scored_at)[::-1]


def get_stored_verdicts(project: Project, verdict_set_id: str, conversation_ids: Sequence[str]) -> dict[str, Verdict]:
    """Return the verdicts in `verdict_set_id` by conversation id, omitting conversations that have since changed."""
    verdicts, rows = project[VERDICTS], project.conversations.all_rows
    keys = (
        (conversation_id, build_verdict_key(verdict_set_id, conversation_id))
        for conversation_id in conversation_ids
        if conversation_id in rows
    )
    return {
        conversation_id: verdicts[storage_key]
        for conversation_id, storage_key in keys
        if storage_key in verdicts and verdicts[storage_key].digest == rows[conversation_id].digest
    }


def find_disagreements(project: Project, verdict_set_id: str, truth: dict[str, bool]) -> list[Disagreement]:
    """Return the verdicts that differ from `truth`: false negatives, then false positives, then errors."""
    verdicts = get_stored_verdicts(project, verdict_set_id, list(truth))
    disagreements = [
        Disagreement(truth[conversation_id], verdict)
        for conversation_id, verdict in verdicts.items()
        if not verdict.agrees(truth[conversation_id])
    ]
    return sorted(
        disagreements, key=lambda disagreement: (disagreement.verdict.outcome == "error", not disagreement.present)
    )

"""Audits of the traces in a project. The judges run first, through `services.monitoring.samples`."""

from collections.abc import Sequence
from dataclasses import dataclass

from traceloupe.audits.audit import (
    AUDIT_ANSWERS,
    AUDITS,
    OUTCOME_CODES,
    Audit,
    AuditAnswer,
    get_answers,
    list_audits,
    select_newer_answers,
)
from traceloupe.audits.estimation import TARGET_MARGIN
from traceloupe.audits.files import AuditFile, merge_audits
from traceloupe.audits.sampling import assign_reviewers, build_strata, extend_sample
from traceloupe.audits.summary import AuditSummary, summarize_category
from traceloupe.coding.taxonomy import CATEGORIES, Category, get_category_label
from traceloupe.errors import InputError
from traceloupe.judges.splits import SPLITS
from traceloupe.monitoring.project_monitor import SampleVerdicts, list_population
from traceloupe.project.project import Project
from traceloupe.records import read_document
from traceloupe.review.labels import LABELS
from traceloupe.services.audits.sampling import freeze_judge, suggest_item_count
from traceloupe.services.runtime import Runtime


def plan_audit(runtime: Runtime, verdict_sets: Sequence[SampleVerdicts], seed: int | None = None) -> Audit:
    """Return an unsaved audit with no items, for the forecast. `verdict_sets` are complete and share one sample."""
    if not (verdict_sets and all(verdict_set.is_complete for verdict_set in verdict_sets)):
        raise InputError("An audit needs a judge's verdicts on the whole sample. Run the judge first.")
    project, sample = verdict_sets[0].project, verdict_sets[0].sample
    truths = [_collect_truth(project, verdict_set.category) for verdict_set in verdict_sets]
    known = {key: tuple(truth[key] for truth in truths) for key in sample.ids if all(key in truth for truth in truths)}
    verdicts = {
        key: "".join(OUTCOME_CODES[verdict_set.verdicts[key].outcome] for verdict_set in verdict_sets)
        for key in sample.ids
        if key not in known
    }
    population_ids = [row.id for row in list_population(project, sample.file) if row.has_text]
    # Conversations that were loaded after the sample was drawn had no chance of selection.
    if len(population_ids) != sample.traffic.readable:
        raise InputError("Conversations were added or removed since the judge ran. Measure again, then audit.")
    judges = tuple(
        freeze_judge(verdict_set.judge).replace(category=verdict_set.category) for verdict_set in verdict_sets
    )
    return Audit(
        id=runtime.generate_id(),
        created_at=runtime.now(),
        seed=len(project[AUDITS]) if seed is None else seed,
        file=sample.file,
        judges=judges,
        strata=build_strata(judges, verdicts),
        known=known,
        unjudged_ids=tuple(key for key in population_ids if key not in verdict_sets[0].verdicts),
        tuning_ids=tuple(key for key, entry in project[SPLITS].items() if entry.split != "test" and key in verdicts),
        without_text_count=sample.traffic.without_text,
    )


def _collect_truth(project: Project, category: Category) -> dict[str, bool]:
    """Return what the labels and earlier audits settle for `category`."""
    rows = project.conversations.all_rows
    sources = [
        {
            key: get_category_label(label, category)
            for key, label in project[LABELS].items()
            if key in rows and label.digest in ("", rows[key].digest)
        },
        *(get_answers(project, audit)[category.id] for audit in reversed(list_audits(project, category.id))),
    ]
    return {key: present for source in sources for key, present in source.items() if present is not None}


def start_audit(project: Project, plan: Audit, count: int | None = None) -> Audit:
    """Draw `count` conversations, by default enough for ±5 points, and save the audit."""
    return _save_audit(
        project, extend_sample(plan, suggest_item_count(plan) if count is None else count), "Start audit"
    )


def extend_audit(project: Project, audit: Audit, count: int) -> Audit:
    if len(audit.items) == audit.frame_size:
        raise InputError("The audit already includes every conversation that it can draw.")
    return _save_audit(project, extend_sample(audit, count), "Extend audit")


def split_audit(project: Project, audit: Audit, reviewers: Sequence[str]) -> Audit:
    return _save_audit(project, assign_reviewers(audit, reviewers, get_answers(project, audit).values()), "Split audit")


def _save_audit(project: Project, audit: Audit, description: str) -> Audit:
    with project.record_change(description):
        project[AUDITS].put(audit.id, audit)
    return audit


def delete_audit(project: Project, audit: Audit) -> None:
    with project.record_change("Delete audit"):
        project[AUDITS].delete(audit.id)
        project[AUDIT_ANSWERS].delete(*(answer.key for answer in _list_answers(project, audit)))


def _list_answers(project: Project, audit: Audit) -> list[AuditAnswer]:
    return [answer for answer in project[AUDIT_ANSWERS].values() if answer.audit_id == audit.id]


def set_answer(
    runtime: Runtime,
    project: Project,
    audit: Audit,
    conversation_id: str,
    category_id: str,
    present: bool | None,
    reviewer: str = "",
) -> None:
    """Record an answer, or a skip for None, as one undo step. It replaces every earlier answer to that question."""
    if conversation_id not in audit.conversation_ids:
        raise InputError(f"Conversation “{conversation_id}” is not in the audit's sample.")
    answer = AuditAnswer(
        audit_id=audit.id,
        category_id=audit.categories[audit.get_judge_index(category_id)].id,
        conversation_id=conversation_id,
        present=present,
        reviewer=reviewer,
        answered_at=runtime.now(),
    )
    replaced_keys = [
        other.key
        for other in _list_answers(project, audit)
        if (other.conversation_id, other.category_id) == (conversation_id, answer.category_id)
    ]
    with project.record_change("Audit answer", subject=conversation_id):
        project[AUDIT_ANSWERS].write({**dict.fromkeys(replaced_keys), answer.key: answer})


def summarize_audit(project: Project, audit: Audit, margin: float = TARGET_MARGIN) -> list[AuditSummary]:
    """Return one summary per category, under its current name. It also forecasts a plan, which has no answers."""
    answers = get_answers(project, audit)
    audit = refresh_known_labels(project, audit)
    return [
        summarize_category(audit, index, answers[category.id], margin).replace(
            category=project[CATEGORIES].get(category.id, category).name
        )
        for index, category in enumerate(audit.categories)
    ]


def refresh_known_labels(project: Project, audit: Audit) -> Audit:
    """Return `audit` with the corrections that were made to its earlier labels since the draw."""
    truths = [_collect_truth(project, project[CATEGORIES].get(category.id, category)) for category in audit.categories]
    known = {
        key: tuple(truth.get(key, value) for truth, value in zip(truths, values, strict=True))
        for key, values in audit.known.items()
    }
    return audit.replace(known=known)


def export_audit(project: Project, audit: Audit, reviewer: str = "") -> str:
    """Return the audit file, marked for the assignee `reviewer` if one is given."""
    answers = tuple(_list_answers(project, audit))
    return AuditFile(audit=refresh_known_labels(project, audit), answers=answers, reviewer=reviewer).to_json()


@dataclass(frozen=True)
class AuditImport:
    audit: Audit
    reviewer: str
    """The assignee for whom the file was exported."""
    added_answer_count: int
    missing_conversation_count: int
    """Sampled conversations that the project has not loaded."""


def import_audit(project: Project, content: bytes, name: str) -> AuditImport:
    """Add the audit in a file, or merge the file into the project's copy, as one undo step."""
    file = read_document(AuditFile, content, name)
    existing = project[AUDITS].get(file.audit.id)
    audit = merge_audits(existing, file.audit) if existing else file.audit
    answers = select_newer_answers(project[AUDIT_ANSWERS], file.answers)
    with project.record_change("Import audit"):
        project[AUDITS].put(audit.id, audit)
        project[AUDIT_ANSWERS].write(answers)
    missing_count = sum(key not in project.conversations.all_rows for key in audit.conversation_ids)
    return AuditImport(audit, file.reviewer, len(answers), missing_count)

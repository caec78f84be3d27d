"""Collects the labels and audits of a project that bear on a failure rate."""

from traceloupe.audits.audit import get_answers, list_audits
from traceloupe.audits.rates import RateEvidence
from traceloupe.coding.taxonomy import Category
from traceloupe.project.project import Project
from traceloupe.review.labels import LABELS


def collect_evidence(project: Project, category: Category) -> RateEvidence:
    """Return the evidence without a judge's outcomes. Labels of conversations that have since changed are omitted."""
    rows = project.conversations.all_rows
    return RateEvidence(
        category,
        labels={
            key: label
            for key, label in project[LABELS].items()
            if key in rows and label.digest in ("", rows[key].digest)
        },
        audits=[(audit, get_answers(project, audit)[category.id]) for audit in list_audits(project, category.id)],
    )

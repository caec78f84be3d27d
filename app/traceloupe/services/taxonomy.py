"""Edits of the taxonomy that combine several operations of `coding`, and decisions on what Analyze proposes."""

from collections.abc import Collection, Sequence

from traceloupe.coding import editing
from traceloupe.coding.proposals import LATEST_KEY, PROPOSALS, Proposal
from traceloupe.coding.spelling import DISTINCT_CODES, DistinctCodes, build_group_key, normalize_whitespace
from traceloupe.coding.taxonomy import Category
from traceloupe.project.project import Project


def update_category(
    project: Project,
    category: Category,
    name: str,
    description: str,
    added_codes: Sequence[str],
    removed_codes: Collection[str],
) -> None:
    """Edit `category` as one undo step. `added_codes` leave their previous categories."""
    with project.record_change(f"Edit the category “{normalize_whitespace(name)}”"):
        editing.edit_category(project, category.id, name, description)
        editing.assign_codes(project, [code for code in category.codes if code in removed_codes], None)
        editing.assign_codes(project, added_codes, category.id)


def mark_codes_distinct(project: Project, codes: Sequence[str]) -> None:
    """Stop offering to merge `codes` as spelling variants."""
    with project.record_change("Keep codes apart"):
        project[DISTINCT_CODES].put(build_group_key(codes), DistinctCodes(codes=tuple(codes)))


def dismiss_clustering_warnings(project: Project) -> None:
    """Forget which codes the model left out, invented or repeated. Its proposed changes stay."""
    proposals = project[PROPOSALS]
    if LATEST_KEY in proposals:
        proposals.put(LATEST_KEY, Proposal(changes=proposals[LATEST_KEY].changes))


def list_judged_category_ids(project: Project) -> Collection[str]:
    from traceloupe.judges.versions import CURRENT_VERSIONS  # Analyze opens without the judges' code.

    return project[CURRENT_VERSIONS].keys()

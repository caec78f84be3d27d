"""A model's grouping as pending changes to the taxonomy, which the user accepts or rejects."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from traceloupe.coding import editing
from traceloupe.coding.clustering import Clusters, Group
from traceloupe.coding.spelling import normalize_name, normalize_whitespace
from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.project.project import Project
from traceloupe.project.tables import Table
from traceloupe.records import Record


class Change(Record):
    kind: Literal["add", "move", "rename", "describe", "remove"]
    category_id: str = ""
    name: str = ""
    description: str = ""
    codes: tuple[str, ...] = ()


class Proposal(Record):
    changes: tuple[Change, ...] = ()
    left_out: tuple[str, ...] = ()
    invented: tuple[str, ...] = ()
    repeated: tuple[str, ...] = ()


PROPOSALS = Table("taxonomy_proposals", Proposal)
"""Holds one record, so that a paid answer survives a reload."""
LATEST_KEY = "latest"


def store_clustering(project: Project, clusters: Clusters, protected_ids: Collection[str] = ()) -> Proposal:
    """Create categories from `clusters` if there are none; otherwise propose changes, but no deletion of
    `protected_ids`.
    """
    current = list(project[CATEGORIES].values())
    changes = iter_changes(current, clusters.groups) if current else ()
    proposal = Proposal(
        changes=tuple(
            change for change in changes if change.kind != "remove" or change.category_id not in protected_ids
        ),
        left_out=tuple(clusters.left_out),
        invented=tuple(clusters.invented),
        repeated=tuple(clusters.repeated),
    )
    with project.record_change("Cluster codes"):
        for group in () if current else clusters.groups:
            editing.add_category(project, group.name, group.description, group.codes)
        project[PROPOSALS].put(LATEST_KEY, proposal)
    return proposal


def iter_changes(current: Sequence[Category], groups: Sequence[Group]) -> Iterable[Change]:
    matches = _match_categories(current, groups)
    for group in groups:
        if (category := matches.get(group.name)) is None:
            yield Change(kind="add", name=group.name, description=group.description, codes=group.codes)
            continue
        if normalize_name(group.name) != normalize_name(category.name):
            yield Change(kind="rename", category_id=category.id, name=group.name)
        if group.description and normalize_whitespace(group.description) != normalize_whitespace(category.description):
            yield Change(kind="describe", category_id=category.id, description=group.description)
        for code in group.codes:
            if code not in category.codes:
                yield Change(kind="move", category_id=category.id, codes=(code,))
    grouped_codes = {code for group in groups for code in group.codes}
    for category in current:
        if category not in matches.values() and category.codes and grouped_codes.issuperset(category.codes):
            yield Change(kind="remove", category_id=category.id)


def _match_categories(current: Sequence[Category], groups: Sequence[Group]) -> dict[str, Category]:
    """Match `groups` to categories by name, then by code overlap, so that a renamed category keeps its judge and
    answers.
    """
    unmatched = {normalize_name(category.name): category for category in current}
    matches = {
        group.name: unmatched.pop(normalize_name(group.name))
        for group in groups
        if normalize_name(group.name) in unmatched
    }
    existing_codes = {code for category in current for code in category.codes}
    for group in groups:
        codes = existing_codes.intersection(group.codes)
        for key, category in unmatched.items():
            if group.name not in matches and 2 * len(codes.intersection(category.codes)) > len(
                codes.union(category.codes)
            ):
                matches[group.name] = unmatched.pop(key)
                break
    return matches


def get_pending_changes(project: Project, codes: Collection[str]) -> dict[int, Change]:
    """Return, by index, the proposed changes that still apply after the user's later edits."""
    categories = project[CATEGORIES]
    pending_changes = {}
    for index, change in enumerate(project[PROPOSALS].get(LATEST_KEY, Proposal()).changes):
        target = categories.get(change.category_id)
        if target is None and change.kind != "add":
            continue
        applicable_codes = tuple(
            code for code in change.codes if code in codes and not (target and code in target.codes)
        )
        if applicable_codes or not change.codes:
            pending_changes[index] = change.replace(codes=applicable_codes)
    return pending_changes


def resolve_changes(project: Project, changes: dict[int, Change], *, accept: bool) -> None:
    proposal = project[PROPOSALS][LATEST_KEY]
    description = "a proposed change" if len(changes) == 1 else f"{len(changes)} proposed changes"
    with project.record_change(f"{'Accept' if accept else 'Reject'} {description}"):
        for change in changes.values() if accept else ():
            _apply_change(project, change)
        remaining = tuple(change for index, change in enumerate(proposal.changes) if index not in changes)
        project[PROPOSALS].put(LATEST_KEY, proposal.replace(changes=remaining))


def _apply_change(project: Project, change: Change) -> None:
    if change.kind == "add":
        category = editing.find_category_by_name(project, change.name) or editing.add_category(
            project, change.name, change.description
        )
        editing.assign_codes(project, change.codes, category.id)
        return
    category = project[CATEGORIES][change.category_id]
    if change.kind == "move":
        editing.assign_codes(project, change.codes, category.id)
    elif change.kind == "remove":
        editing.delete_category(project, category.id)
    else:
        editing.edit_category(
            project, category.id, change.name or category.name, change.description or category.description
        )

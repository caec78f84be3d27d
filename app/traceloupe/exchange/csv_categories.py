"""Rebuilding categories from a labels CSV, whose rows list codes and categories without pairing them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from traceloupe.coding.editing import build_category_id
from traceloupe.coding.spelling import normalize_name
from traceloupe.coding.taxonomy import Category, get_category_label
from traceloupe.exchange.feedback import Feedback
from traceloupe.review.labels import Label


def rebuild_categories(
    existing: Mapping[str, Category], labels: Mapping[str, Label], names_by_id: Mapping[str, Sequence[str]]
) -> Feedback:
    """Return `labels` with the categories that `names_by_id` lists for each failed conversation.

    A category that none of a row's codes accounts for becomes a yes answer, so every category keeps its count.
    """
    names = {normalize_name(name): name for row_names in names_by_id.values() for name in row_names}
    rows = {key: (labels[key].codes, set(map(normalize_name, row_names))) for key, row_names in names_by_id.items()}
    inferred = _infer_category_of_codes(list(rows.values()))
    owners = {code: category.id for category in existing.values() for code in category.codes}
    ids_by_name = {normalize_name(category.name): category.id for category in existing.values()}
    categories = dict(existing)
    for name_key, name in names.items():
        codes = [code for code, inferred_key in inferred.items() if inferred_key == name_key]
        if name_key not in ids_by_name:
            # If one existing category holds all of its codes, it was renamed after the export.
            owner_ids = {owners.get(code) for code in codes}
            renamed_id = owner_ids.pop() if len(owner_ids) == 1 else None
            ids_by_name[name_key] = renamed_id or build_category_id(name, categories)
        category_id = ids_by_name[name_key]
        category = categories.get(category_id) or Category(id=category_id, name=name)
        categories[category_id] = category.replace(
            codes=(*category.codes, *(code for code in codes if code not in owners))
        )
    rebuilt = dict(labels)
    for key, (_, name_keys) in rows.items():
        label, category_ids = labels[key], sorted(ids_by_name[name_key] for name_key in name_keys)
        if answers := {
            category_id: True for category_id in category_ids if not get_category_label(label, categories[category_id])
        }:
            rebuilt[key] = label.replace(answers=label.answers | answers)
    return Feedback(rebuilt, {key: category for key, category in categories.items() if existing.get(key) != category})


def _infer_category_of_codes(rows: Sequence[tuple[Sequence[str], set[str]]]) -> dict[str, str]:
    """Map each code to the category that all of its `rows` list. Ambiguous codes are omitted."""
    candidates: dict[str, set[str]] = {}
    for codes, names in rows:
        for code in codes:
            candidates[code] = candidates.get(code, names) & names
    inferred = {code: next(iter(names)) for code, names in candidates.items() if len(names) == 1}
    # Of several candidates, take the one that no other code of some row can account for.
    required: defaultdict[str, set[str]] = defaultdict(set)
    for codes, names in rows:
        for name in names:
            possible_codes = [code for code in codes if name in candidates[code]]
            if len(possible_codes) == 1:
                required[possible_codes[0]].add(name)
    return inferred | {code: names.pop() for code, names in required.items() if len(names) == 1}

"""Project-wide edits of codes and categories. Each function is one undo step."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from traceloupe.coding.disputes import recompute_disputes
from traceloupe.coding.spelling import normalize_name, normalize_whitespace, split_words
from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.errors import InputError
from traceloupe.formatting import format_count
from traceloupe.project.project import Project
from traceloupe.review.editing import replace_codes
from traceloupe.review.labels import LABELS, Label
from traceloupe.review.opinions import update_opinions

CodeMapping = Mapping[str, str | None]
"""Maps an old code to its replacement, or to None to delete it."""


def merge_codes(project: Project, codes: Sequence[str], name: str) -> None:
    """Rename or merge `codes` to `name`, which keeps its category or else takes the first categorized code's."""
    name = _require_name(name, "code")
    category = next(filter(None, (find_category_by_code(project, code) for code in (name, *codes))), None)
    description = f"Rename “{codes[0]}” to" if len(codes) == 1 else f"Merge {len(codes)} codes into"
    with project.record_change(f"{description} “{name}”"):
        old_codes = [code for code in codes if code != name]
        _map_project_codes(project, dict.fromkeys(old_codes, name))
        if category:
            renamed = _map_codes(category.codes, dict.fromkeys(old_codes, name))
            project[CATEGORIES].put(category.id, category.replace(codes=renamed))
        assign_codes(project, old_codes, None)


def split_code(project: Project, code: str, name: str, conversation_ids: Collection[str]) -> None:
    """Replace `code` with `name` in `conversation_ids`. An uncategorized `name` joins the category of `code`."""
    name = _require_name(name, "code")
    if name == code:
        raise InputError(f"The new code needs another name than “{code}”.")
    if not conversation_ids:
        raise InputError("Tick the conversations that should get the new code.")
    with project.record_change(f"Split “{name}” from “{code}”"):
        _map_project_codes(project, {code: name}, conversation_ids)
        if (category := find_category_by_code(project, code)) and not find_category_by_code(project, name):
            assign_codes(project, [name], category.id)
        recompute_disputes(project)


def delete_codes(project: Project, codes: Sequence[str]) -> None:
    with project.record_change(f"Delete {_describe_codes(codes)}"):
        _map_project_codes(project, dict.fromkeys(codes))
        assign_codes(project, codes, None)


def assign_codes(project: Project, codes: Sequence[str], category_id: str | None) -> None:
    """Move `codes` to the category `category_id`, or out of every category if it is None."""
    categories = project[CATEGORIES]
    moved = set(codes)
    changes = {
        key: category.replace(codes=tuple(code for code in category.codes if code not in moved))
        for key, category in categories.items()
    }
    destination = "out of its category"
    if category_id is not None:
        target = categories[category_id]
        changes[category_id] = target.replace(codes=tuple(dict.fromkeys((*target.codes, *codes))))
        destination = f"to “{target.name}”"
    with project.record_change(f"Move {_describe_codes(codes)} {destination}"):
        categories.write(changes)
        recompute_disputes(project)


def add_category(project: Project, name: str, description: str = "", codes: Sequence[str] = ()) -> Category:
    name = _require_unique_name(project, name)
    categories = project[CATEGORIES]
    key = build_category_id(name, categories)
    with project.record_change(f"Add the category “{name}”"):
        categories.put(key, Category(id=key, name=name, description=description.strip()))
        assign_codes(project, codes, key)
    return categories[key]


def build_category_id(name: str, existing_ids: Collection[str]) -> str:
    key = slug = "-".join(split_words(name))[:60] or "category"
    suffix = 1
    while key in existing_ids:
        suffix += 1
        key = f"{slug}-{suffix}"
    return key


def edit_category(project: Project, category_id: str, name: str, description: str) -> None:
    name = _require_unique_name(project, name, category_id)
    category = project[CATEGORIES][category_id]
    with project.record_change(f"Edit the category “{name}”"):
        project[CATEGORIES].put(category_id, category.replace(name=name, description=description.strip()))


def delete_category(project: Project, category_id: str) -> None:
    """Delete the category and keep its codes.

    Its answers are deleted, or a later category of the same name would inherit them.
    """
    labels = project[LABELS]
    with project.record_change(f"Delete the category “{project[CATEGORIES][category_id].name}”"):
        update_opinions(project, lambda label: _replace_answer(label, category_id, None))
        labels.write(
            {
                key: _replace_answer(label, category_id, None)
                for key, label in labels.items()
                if category_id in label.answers
            }
        )
        project[CATEGORIES].delete(category_id)
        recompute_disputes(project)


def merge_categories(project: Project, source_id: str, target_id: str) -> None:
    source, target = project[CATEGORIES][source_id], project[CATEGORIES][target_id]

    def merge_answers(label: Label) -> Label:
        answers = (label.answers.get(source_id), label.answers.get(target_id))
        # False for one of the two categories says nothing about the other.
        return _replace_answer(
            label, target_id, True if True in answers else False if answers == (False, False) else None
        )

    with project.record_change(f"Merge “{source.name}” into “{target.name}”"):
        update_opinions(project, merge_answers)
        project[LABELS].write({key: merge_answers(label) for key, label in project[LABELS].items() if label.answers})
        assign_codes(project, source.codes, target_id)
        delete_category(project, source_id)


def set_category_answer(project: Project, conversation_id: str, category: Category, present: bool | None) -> None:
    """Record whether the conversation shows `category`. None for `present` removes the answer."""
    labels = project[LABELS]
    with project.record_change(f"Answer for “{category.name}”"):
        labels.put(conversation_id, _replace_answer(labels[conversation_id], category.id, present))


def mark_fully_coded(project: Project, conversation_ids: Collection[str]) -> None:
    labels = project[LABELS]
    with project.record_change(f"Mark {format_count(len(conversation_ids), 'failure')} as fully coded"):
        labels.write({key: labels[key].replace(fully_coded=True) for key in conversation_ids})


def find_category_by_code(project: Project, code: str) -> Category | None:
    return next((category for category in project[CATEGORIES].values() if code in category.codes), None)


def find_category_by_name(project: Project, name: str) -> Category | None:
    normalized_name = normalize_name(name)
    return next(
        (category for category in project[CATEGORIES].values() if normalize_name(category.name) == normalized_name),
        None,
    )


def _map_project_codes(
    project: Project, code_mapping: CodeMapping, conversation_ids: Collection[str] | None = None
) -> None:
    labels = project[LABELS]
    old_codes = code_mapping.keys()
    update_opinions(project, lambda label: _map_label_codes(label, code_mapping), conversation_ids)
    selected_labels = labels.items() if conversation_ids is None else ((key, labels[key]) for key in conversation_ids)
    labels.write(
        {
            key: _map_label_codes(label, code_mapping)
            for key, label in selected_labels
            if not (old_codes.isdisjoint(label.codes) and old_codes.isdisjoint(label.suggested_codes))
        }
    )


def _map_label_codes(label: Label, code_mapping: CodeMapping) -> Label:
    codes = _map_codes(label.codes, code_mapping)
    pins = []
    for pin in label.pins:
        if pin.code not in code_mapping:
            pins.append(pin)
        elif (code := code_mapping[pin.code]) or pin.note:
            pins.append(pin.replace(code=code or ""))
    return replace_codes(label, codes).replace(
        pins=tuple(pins),
        suggested_codes=tuple(code for code in _map_codes(label.suggested_codes, code_mapping) if code not in codes),
    )


def _map_codes(codes: Iterable[str], code_mapping: CodeMapping) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (code_mapping.get(code, code) for code in codes))))


def _replace_answer(label: Label, category_id: str, present: bool | None) -> Label:
    answers = {key: value for key, value in label.answers.items() if key != category_id}
    return label.replace(answers=answers if present is None else {**answers, category_id: present})


def _require_name(name: str, kind: str) -> str:
    if not (name := normalize_whitespace(name)):
        raise InputError(f"Give the {kind} a name.")
    return name


def _require_unique_name(project: Project, name: str, own_id: str | None = None) -> str:
    name = _require_name(name, "category")
    if (other := find_category_by_name(project, name)) and other.id != own_id:
        raise InputError(f"There is already a category called “{other.name}”. Choose another name, or merge the two.")
    return name


def _describe_codes(codes: Sequence[str]) -> str:
    return f"“{codes[0]}”" if len(codes) == 1 else f"{len(codes)} codes"

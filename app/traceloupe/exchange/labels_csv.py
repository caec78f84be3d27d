"""Export of labels as redacted CSV, and import of that CSV after editing in a spreadsheet."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from traceloupe.coding.spelling import normalize_whitespace
from traceloupe.coding.taxonomy import CATEGORIES, get_category_label
from traceloupe.errors import InputError
from traceloupe.exchange.csv_categories import rebuild_categories
from traceloupe.exchange.csv_names import UNNUMBERED_PLACEHOLDER, NameRedactor, remove_placeholder_numbers
from traceloupe.exchange.feedback import Feedback
from traceloupe.privacy.placeholders import PLACEHOLDER
from traceloupe.privacy.redactor import Redactor, pseudonymize_id
from traceloupe.project.project import Project
from traceloupe.review.contextual_rules import build_contextual_rules
from traceloupe.review.editing import EMPTY_LABEL, replace_codes
from traceloupe.review.labels import LABELS, Label, Verdict
from traceloupe.review.notes import list_notes
from traceloupe.scheduling import iter_cooperatively
from traceloupe.spreadsheets import unescape_formula
from traceloupe.traces.containers.tables import read_table
from traceloupe.traces.values import normalize_key

COLUMNS = (
    "conversation_id",
    "verdict",
    "comment",
    "codes",
    "axial_category",
    "reviewed_at",
    "model",
    "agent",
    "num_steps",
)
VERDICTS: dict[str, Verdict | None] = {"pass": "pass", "passed": "pass", "fail": "fail", "failed": "fail", "": None}
_ID_KEY = normalize_key("conversation_id")
_CATEGORY_KEY = normalize_key("axial_category")
_ROUNDED_ID = re.compile(r"\d(?:[.,]\d+)?E\+\d+")

ProgressCallback = Callable[[float, float], Awaitable[None]]


def list_labelled_ids(project: Project) -> list[str]:
    """Return the ids of conversations with a verdict, comment or code, in storage order, which reads each page once."""
    labels = project[LABELS]
    ordered = dict.fromkeys([*(key for key in project.conversations.all_rows if key in labels), *labels])
    return [key for key in ordered if labels[key].verdict or labels[key].comment or labels[key].codes]


@dataclass
class _Export:
    """The redacted CSV rows, with the exported spelling of each code and category name."""

    rows: list[tuple[object, ...]]
    codes: dict[str, str]
    names: dict[str, str]


async def build_csv_rows(
    project: Project, conversation_ids: Iterable[str], advance: ProgressCallback | None = None
) -> list[tuple[object, ...]]:
    return (await _build_export(project, conversation_ids, advance)).rows


async def _build_export(project: Project, conversation_ids: Iterable[str], advance: ProgressCallback | None) -> _Export:
    rows, categories = project.conversations.all_rows, project[CATEGORIES].values()
    labels = {key: project[LABELS][key] for key in conversation_ids}
    # The cells that many rows have in common: the model, the agent and then the categories.
    common_cells = {
        key: [
            *((row.model or "", row.agent or "") if (row := rows.get(key)) else ("", "")),
            *(category.name for category in categories if get_category_label(label, category)),
        ]
        for key, label in labels.items()
    }
    ids_by_cell: defaultdict[str, list[str]] = defaultdict(list)
    for key, cells in common_cells.items():
        for cell in cells:
            ids_by_cell[cell].append(key)
    shared_redactor = Redactor(
        await build_contextual_rules(project.redaction, ids_by_cell.items(), project.conversations, project[LABELS])
    )
    redact_shared = cache(shared_redactor.redact_text)
    code_redactor, name_redactor = NameRedactor(), NameRedactor()
    redacted_cells = {}
    for done, (key, label) in enumerate(labels.items(), 1):
        redactor = await _load_redactor(project, key, label) if label.comment or label.codes else shared_redactor
        model, agent = (
            redact_shared(cell if redactor is shared_redactor else redactor.redact_text(cell))
            for cell in common_cells[key][:2]
        )
        redacted_cells[key] = redactor.redact_id(key), redactor.redact_text(label.comment), model, agent
        if redactor is not shared_redactor:
            code_redactor.redact(label.codes, redactor)
            name_redactor.redact(common_cells[key][2:], redactor)
        if advance:
            await advance(done, len(labels))
    name_redactor.redact(dict.fromkeys(name for cells in common_cells.values() for name in cells[2:]), shared_redactor)
    export = _Export([], code_redactor.build_spellings(), name_redactor.build_spellings())
    for key, (exported_id, comment, model, agent) in redacted_cells.items():
        label = labels[key]
        export.rows.append(
            (
                exported_id,
                label.verdict,
                comment,
                _join_names(export.codes[code] for code in label.codes),
                _join_names(export.names[name] for name in common_cells[key][2:]),
                label.reviewed_at and label.reviewed_at.isoformat(timespec="seconds"),
                model,
                agent,
                rows[key].steps if key in rows else None,
            )
        )
    return export


async def _load_redactor(project: Project, key: str, label: Label) -> Redactor:
    is_needed = project.redaction.enabled and key in project.conversations.all_rows
    return Redactor(project.redaction, await project.conversations.get(key) if is_needed else None, list_notes(label))


def _join_names(names: Iterable[str]) -> str:
    return "; ".join('"' + name.replace('"', '""') + '"' if ";" in name or name[:1] == '"' else name for name in names)


def split_names(cell: str) -> tuple[str, ...]:
    parts = (
        normalize_whitespace(part)
        for line in csv.reader(cell.splitlines(), delimiter=";", skipinitialspace=True)
        for part in line
    )
    return tuple(dict.fromkeys(filter(None, parts)))


async def read_labels_csv(
    project: Project, content: bytes, name: str, reviewer: str, now: datetime, advance: ProgressCallback | None = None
) -> Feedback:
    """Return the labels and categories that result from applying the CSV `content`.

    Fields without a column are kept.
    """
    existing_ids = {*project.conversations.all_rows, *project[LABELS]}
    table = [
        {normalize_key(title): unescape_formula(cell.replace("\r\n", "\n")) for title, cell in record.items()}
        async for record in iter_cooperatively(read_table(name, io.BytesIO(content), None, _has_id_column))
    ]
    has_pseudonyms = any("hidden-" in cells.get(_ID_KEY, "") for cells in table)
    originals = {pseudonymize_id(key): key for key in existing_ids} if has_pseudonyms else {}
    is_redacted = any(
        UNNUMBERED_PLACEHOLDER.search(cells.get(column, "")) for cells in table for column in ("codes", _CATEGORY_KEY)
    )
    # Repeating the export's redaction maps each redacted spelling back to this project's code or category.
    export = await _build_export(project, list_labelled_ids(project) if is_redacted else (), advance)
    original_codes = {normalize_whitespace(spelling): code for code, spelling in export.codes.items()}
    original_names = {normalize_whitespace(spelling): original for original, spelling in export.names.items()}
    labels: dict[str, Label] = {}
    names_by_id: dict[str, list[str]] = {}
    for row_number, cells in enumerate(table, 1):
        key = _read_conversation_id(cells, name, row_number)
        key = originals.get(key, key)
        old = project[LABELS].get(key, EMPTY_LABEL)
        new = await _apply_row(project, key, old, cells, f"Row {row_number} of {name}", original_codes)
        if new != old:
            picked_by = old.picked_by if key in project[LABELS] else "imported"
            new = new.replace(reviewer=reviewer, reviewed_at=now, picked_by=picked_by)
        if labels.setdefault(key, new) != new:
            raise InputError(f"{name} has two different rows for {key}. Delete one and import it again.")
        # For a conversation that is graded here, the project's categories are more recent than the sheet's.
        if new.verdict == "fail" and _CATEGORY_KEY in cells and not (old.verdict and project[CATEGORIES]):
            spellings = map(remove_placeholder_numbers, split_names(cells[_CATEGORY_KEY]))
            names_by_id[key] = [original_names.get(spelling, spelling) for spelling in spellings]
    if not labels:
        raise InputError(f"{name} has no rows of labels. Choose a file from “Export CSV” or “Export JSON”.")
    labels = {key: label for key, label in labels.items() if label is not EMPTY_LABEL}
    return rebuild_categories(project[CATEGORIES], labels, names_by_id)


def _has_id_column(columns: list[str]) -> bool:
    return _ID_KEY in map(normalize_key, columns)


def _read_conversation_id(cells: dict[str, str], name: str, row_number: int) -> str:
    key = cells.get(_ID_KEY)
    if key is None:
        raise InputError(f"{name} has no conversation_id column. Choose a file from “Export CSV” or “Export JSON”.")
    if not (key := key.strip()):
        raise InputError(f"Row {row_number} of {name} has no conversation_id. Fill it in, or delete the row.")
    if _ROUNDED_ID.fullmatch(key):
        raise InputError(
            f"Row {row_number} of {name} has the id {key}, which a spreadsheet has rounded as if it were a number. "
            "Open the exported file with that column set to text."
        )
    return key


def _restore_codes(
    spellings: Iterable[str], existing_codes: tuple[str, ...], original_codes: Mapping[str, str]
) -> tuple[str, ...]:
    existing = {normalize_whitespace(code): code for code in existing_codes}
    return tuple(
        dict.fromkeys(existing.get(spelling) or original_codes.get(spelling, spelling) for spelling in spellings)
    )


async def _apply_row(
    project: Project, key: str, old: Label, cells: dict[str, str], location: str, original_codes: Mapping[str, str]
) -> Label:
    verdict = cells.get("verdict", old.verdict or "").strip().lower()
    if verdict not in VERDICTS:
        raise InputError(f"{location} has the verdict “{cells['verdict']}”. Write pass or fail, or leave it empty.")
    comment = cells.get("comment", old.comment)
    codes = _restore_codes(split_names(cells["codes"]), old.codes, original_codes) if "codes" in cells else old.codes
    if any(map(PLACEHOLDER.search, (comment, *codes))):
        redactor = await _load_redactor(project, key, old)
        # Redacting the existing text maps each unedited value to its exact original.
        unedited = {redactor.redact_text(text).strip(): text for text in (old.comment, *old.codes)}
        comment = unedited.get(comment.strip()) or redactor.restore(comment)
        codes = tuple(unedited.get(code) or redactor.restore(code) for code in codes)
    if comment.split() == old.comment.split():
        comment = old.comment
    new = replace_codes(old, codes).replace(verdict=VERDICTS[verdict], comment=comment)
    return old if new == old else new

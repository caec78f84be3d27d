"""An audit's questions as a spreadsheet without verdicts, and the answers read back from it."""

import io
from datetime import datetime

from traceloupe.audits.audit import AuditAnswer
from traceloupe.audits.files import AuditFile
from traceloupe.errors import InputError
from traceloupe.spreadsheets import to_csv, unescape_formula
from traceloupe.traces.containers.tables import read_table
from traceloupe.traces.values import normalize_key

ANSWER_VALUES = {
    **dict.fromkeys(("yes", "y", "true", "1", "present", "fail"), True),
    **dict.fromkeys(("no", "n", "false", "0", "absent", "pass"), False),
    **dict.fromkeys(("skip", "skipped", "unreadable", "?"), None),
}
_ID_KEY = normalize_key("conversation_id")


def build_sheet(file: AuditFile, reviewer: str = "") -> str:
    """Return the unanswered questions in reading order as CSV, for one assignee or all."""
    answers = file.resolve_answers()
    if reviewer and reviewer not in file.audit.reviewers:
        raise InputError(
            f"The audit has no reviewer “{reviewer}”. It has: {', '.join(file.audit.reviewers) or 'none'}."
        )
    rows = (
        (item.conversation_id, category.name, item.reviewer, "")
        for item in file.audit.items
        if reviewer in ("", item.reviewer)
        for category in file.audit.categories
        if answers[category.id].get(item.conversation_id) is None
    )
    return to_csv([("conversation_id", "category", "reviewer", "answer"), *rows])


def read_sheet(file: AuditFile, content: bytes, name: str, now: datetime) -> list[AuditAnswer]:
    """Return the answers in a CSV or .xlsx file. A row with an empty `answer` is unanswered."""
    audit, sampled_ids = file.audit, set(file.audit.conversation_ids)
    answers: dict[str, AuditAnswer] = {}
    for row in read_table(name, io.BytesIO(content), None, lambda header: _ID_KEY in map(normalize_key, header)):
        cells = {normalize_key(title): unescape_formula(cell) for title, cell in row.items()}
        if not {_ID_KEY, "answer"} <= cells.keys():
            raise InputError(f"{name} needs the columns conversation_id and answer.")
        conversation_id, text = cells[_ID_KEY], cells["answer"].casefold()
        if not text:
            continue
        if text not in ANSWER_VALUES:
            raise InputError(f"{name}: the answer for “{conversation_id}” is “{text}”. Write yes, no or skip.")
        if conversation_id not in sampled_ids:
            raise InputError(f"{name}: conversation “{conversation_id}” is not in the audit's sample.")
        answer = AuditAnswer(
            audit_id=audit.id,
            category_id=audit.categories[audit.get_judge_index(cells.get("category") or None)].id,
            conversation_id=conversation_id,
            present=ANSWER_VALUES[text],
            reviewer=cells.get("reviewer", ""),
            answered_at=now,
        )
        if answers.setdefault(answer.key, answer) != answer:
            raise InputError(f"{name}: conversation “{conversation_id}” has two different answers. Keep one.")
    if not answers:
        raise InputError(f"{name} has no answers. Fill in its answer column with yes, no or skip.")
    return list(answers.values())

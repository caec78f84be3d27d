"""One reviewer's part of an audit, sent as a redacted share and returned as an audit file.

The reviewer's project stores the part as an audit with the same id, one stratum and no verdicts.
"""

from traceloupe.audits.audit import (
    AUDIT_ANSWERS,
    AUDITS,
    ERROR,
    Audit,
    AuditedJudge,
    AuditItem,
    Stratum,
    select_newer_answers,
)
from traceloupe.audits.files import AuditFile
from traceloupe.errors import InputError
from traceloupe.exchange.share.builder import ShareBuilder
from traceloupe.exchange.share.document import Share
from traceloupe.exchange.share.redaction import CodebookRedactor, OriginalResolver
from traceloupe.privacy.redactor import pseudonymize_id
from traceloupe.project.project import Project
from traceloupe.records import read_document
from traceloupe.services.audits.projects import AuditImport, import_audit
from traceloupe.services.audits.questions import list_questions
from traceloupe.team.rounds import Round

PART_STRATUM_NAME = "part"


def is_part(audit: Audit) -> bool:
    return audit.strata[0].name == PART_STRATUM_NAME


async def build_part_share(builder: ShareBuilder, audit: Audit, reviewer: str) -> Share:
    """Return a blind share of the conversations that `reviewer` has yet to answer, in reading order."""
    questions = list_questions(builder.project, audit, reviewer)
    if not (ids := tuple(dict.fromkeys(question.conversation_id for question in questions if question.is_pending))):
        raise InputError(f"{reviewer} has answered every question, so there is nothing to send.")
    codebook = CodebookRedactor(builder.project, builder.rules)
    categories = [await codebook.redact_category(question.category) for question in questions[: len(audit.judges)]]
    round_ = Round(
        id=audit.id,
        name="",
        created_at=audit.created_at,
        picked_by="judge",
        queues={reviewer: ids},
        rules=builder.rules,
        categories=tuple(category.replace(codes=()) for category in categories),
    )
    share = await builder.build_assignment_share(round_, reviewer)
    return share.replace(version=2, is_audit=True, items=tuple(item.replace(split=None) for item in share.items))


async def import_part(project: Project, share: Share) -> Audit:
    """Add the conversations and questions of `share`, outside undo history."""
    ids = tuple(dict.fromkeys(item.conversation.id for item in share.items))
    if not (share.packet and share.categories and ids):
        raise InputError("This audit has no reviewer, question or conversation. Ask for it to be sent again.")
    judges = tuple(AuditedJudge(category=category, fingerprint="") for category in share.categories)
    stratum = Stratum(name=PART_STRATUM_NAME, verdicts={ERROR * len(judges): ids}, expected_rates=(0.5,) * len(judges))
    audit = Audit(
        id=share.packet.round_id,
        created_at=share.sent_at,
        judges=judges,
        strata=(stratum,),
        items=tuple(
            AuditItem(conversation_id=key, stratum=0, probability=1, reviewer=share.packet.reviewer) for key in ids
        ),
    )
    await project.conversations.add([item.conversation for item in share.items])
    project[AUDITS].put(audit.id, audit)
    return audit


def import_audit_or_part(project: Project, content: bytes, name: str) -> AuditImport:
    """Merge a returned part into the audit that it was split from. Any other audit file is imported whole."""
    file = read_document(AuditFile, content, name)
    if not is_part(file.audit):
        return import_audit(project, content, name)
    audit = project[AUDITS].get(file.audit.id)
    if audit is None or is_part(audit):
        raise InputError(f"{name} has answers to an audit that was not split in this project. Switch to that project.")
    resolver, conversation_ids = OriginalResolver(project), set(audit.conversation_ids)
    category_ids = {alias: c.id for c in audit.categories for alias in (c.id, pseudonymize_id(c.id))}
    answers = [
        answer.replace(
            conversation_id=resolver.resolve_conversation_id(answer.conversation_id),
            category_id=category_ids.get(answer.category_id, ""),
        )
        for answer in file.answers
    ]
    if not all(answer.category_id and answer.conversation_id in conversation_ids for answer in answers):
        raise InputError(f"{name} answers questions that are not in the audit. Nothing was merged from it.")
    newer_answers = select_newer_answers(project[AUDIT_ANSWERS], answers)
    with project.record_change("Merge audit answers"):
        project[AUDIT_ANSWERS].write(newer_answers)
    return AuditImport(audit, "", len(newer_answers), 0)

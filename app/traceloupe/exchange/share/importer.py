"""Importing a share into a project. Nothing is overwritten: the sender's labels are merged as a second reviewer's."""

from dataclasses import dataclass
from operator import attrgetter

from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.errors import InputError
from traceloupe.exchange.share.document import MAX_CONVERSATIONS, Share
from traceloupe.exchange.share.encoding import MAX_SHARE_BYTES, decode_token, extract_token
from traceloupe.exchange.share.redaction import OriginalResolver, build_sharing_rules
from traceloupe.judges.files import import_judges, resolve_category
from traceloupe.judges.splits import Split, SplitAssignment, merge_splits
from traceloupe.judges.versions import get_current_version, set_current_version
from traceloupe.privacy.placeholders import PLACEHOLDER
from traceloupe.privacy.redactor import Redactor
from traceloupe.project.project import Project
from traceloupe.records import read_document
from traceloupe.review.labels import LABELS, Label
from traceloupe.review.notes import list_notes
from traceloupe.review.opinions import REVIEWER_LABELS, Opinion, ReviewerLabels, normalize_reviewer_name
from traceloupe.team.merge import build_opinion, merge_opinions
from traceloupe.team.rounds import ASSIGNMENT
from traceloupe.traces.identity import compute_digest

MAX_FILE_BYTES = 2 * MAX_SHARE_BYTES
UNNAMED_SENDER = "The sender"


@dataclass
class ShareImportResult:
    conversation_count: int
    label_count: int
    category_count: int
    judge_count: int
    retained_judge_count: int
    """Imported judges whose category keeps its current version."""
    disputed_count: int


def read_share(content: bytes, name: str) -> Share:
    """Parse `content`, which is JSON or a saved page. `name` identifies it in error messages."""
    if (token := extract_token(content)) is not None:
        content = decode_token(token, name)
    share = read_document(Share, content, name)
    if len(share.items) > MAX_CONVERSATIONS:
        raise InputError(f"{name} has over {MAX_CONVERSATIONS:,} conversations, which no share has.")
    return share


async def import_share(project: Project, share: Share) -> ShareImportResult:
    resolver, rows = OriginalResolver(project), project.conversations.all_rows
    items = {resolver.resolve_conversation_id(item.conversation.id): item for item in share.items}
    new_conversations = [item.conversation for key, item in items.items() if key not in rows]
    restored = {
        key: await resolver.restore_label(
            key, item.label, compute_digest(item.conversation.steps), [build_sharing_rules(project)], {}
        )
        for key, item in items.items()
        if item.label
    }
    await project.conversations.add(new_conversations)
    import_splits(project, {key: item.split for key, item in items.items() if item.split})

    category_count = len(project[CATEGORIES])
    category_ids = {
        resolver.resolve_category_id(category.id): resolve_category(
            project, category.replace(id=resolver.resolve_category_id(category.id))
        ).id
        for category in share.categories
    }
    opinions: dict[str, Opinion] = {}
    for key, label in restored.items():
        answers = {
            category_ids[category_id]: value
            for category_id, value in label.answers.items()
            if category_id in category_ids
        }
        if not await _is_copy(project, key, label):
            opinions[key] = _build_opinion(project, key, label.replace(answers=answers), share)
    merge_result = merge_opinions(project, [opinions])

    current_versions = [version for key in project[CATEGORIES] if (version := get_current_version(project, key))]
    judges = [
        judge.replace(category=judge.category.replace(id=resolver.resolve_category_id(judge.category.id)))
        for judge in share.judges
    ]
    imported_category_ids = {version.category_id for version in import_judges(project, judges)} if judges else set()
    for version in current_versions:
        set_current_version(project, version)
    if share.packet:
        project[ASSIGNMENT].put("packet", share.packet)
    retained_judge_count = sum(version.category_id in imported_category_ids for version in current_versions)
    return ShareImportResult(
        len(new_conversations),
        merge_result.changed_count,
        len(project[CATEGORIES]) - category_count,
        len(judges),
        retained_judge_count,
        merge_result.disputed_count,
    )


async def _is_copy(project: Project, conversation_id: str, incoming: Label) -> bool:
    """Whether `incoming` is this project's own label, shared back. It must not count as a second reviewer."""
    existing = project[LABELS].get(conversation_id)
    read_signature = attrgetter("reviewer", "reviewed_at", "verdict", "first_failure")
    if existing is None or read_signature(incoming) != read_signature(existing):
        return False
    existing = existing.replace(suggested_codes=())
    if list_notes(incoming) == list_notes(existing):
        return True
    redactor = Redactor(
        build_sharing_rules(project), await project.conversations.get(conversation_id), list_notes(existing)
    )
    # Placeholder numbers depend on which other conversations the share held.
    redacted_notes = [PLACEHOLDER.sub("", redactor.redact_text(note)) for note in list_notes(existing)]
    return [PLACEHOLDER.sub("", redactor.redact_text(note)) for note in list_notes(incoming)] == redacted_notes


def _build_opinion(project: Project, conversation_id: str, label: Label, share: Share) -> Opinion:
    """Attribute `label` to its reviewer.

    Unnamed senders are numbered, since a later opinion under one name replaces the earlier.
    """
    if name := label.reviewer or share.sender:
        return build_opinion(label, name, share.sent_at)
    existing = (project[REVIEWER_LABELS].get(conversation_id) or ReviewerLabels()).others
    opinion, ordinal = build_opinion(label, UNNAMED_SENDER, share.sent_at), 1
    while existing.get(normalize_reviewer_name(opinion.label.reviewer), opinion).original_hash != opinion.original_hash:
        ordinal += 1
        opinion = build_opinion(label, f"{UNNAMED_SENDER} {ordinal}", share.sent_at)
    return opinion


def import_splits(project: Project, splits: dict[str, Split]) -> None:
    """Store `splits` with the project's own digest and thread id, never those of the imported file."""
    rows = project.conversations.all_rows
    merge_splits(
        project,
        {
            key: SplitAssignment(split=split, digest=rows[key].digest, thread_id=rows[key].thread_id)
            for key, split in splits.items()
            if key in rows
        },
    )

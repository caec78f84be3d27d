"""Building a share of conversations, of the taxonomy with its judges, or of one reviewer's assignment."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from msgspec.structs import replace

from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.errors import InputError
from traceloupe.exchange.share.document import MAX_CONVERSATIONS, Share, ShareItem
from traceloupe.exchange.share.redaction import CodebookRedactor, build_shared_copy, build_sharing_rules
from traceloupe.judges.drafting import draft_judge
from traceloupe.judges.ground_truth import build_ground_truth
from traceloupe.judges.judge import Judge
from traceloupe.judges.splits import SPLITS, assign_splits
from traceloupe.judges.validation import JudgeValidator
from traceloupe.judges.versions import JudgeVersion
from traceloupe.llm.settings import ProviderSettings
from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules
from traceloupe.project.project import Project
from traceloupe.review.labels import LABELS, Label
from traceloupe.review.notes import list_notes, map_notes
from traceloupe.team.combination import has_content
from traceloupe.team.rounds import ReviewAssignment, Round

ProgressCallback = Callable[[float, float], Awaitable[object]]


async def ignore_progress(done: float, total: float) -> None:
    pass


@dataclass
class ShareBuilder:
    project: Project
    sender_name: str
    now: datetime
    redact: bool = True
    advance: ProgressCallback = ignore_progress
    omissions: list[str] = field(default_factory=list)
    """One message for each item that was omitted, with the reason."""
    versions: list[JudgeVersion] = field(default_factory=list)
    """The saved judge versions in the share, to be frozen once it is sent."""

    @property
    def rules(self) -> RedactionRules:
        return build_sharing_rules(self.project, self.redact)

    async def build_conversation_share(self, ids: Sequence[str], with_labels: bool = True) -> Share:
        codebook, labels = CodebookRedactor(self.project, self.rules), self.project[LABELS]
        shared_labels = {
            conversation_id: labels[conversation_id]
            for conversation_id in ids
            if with_labels and conversation_id in labels and has_content(labels[conversation_id])
        }
        items = await self._build_items(ids, self.rules, shared_labels, codebook)
        codes = {code for label in shared_labels.values() for code in label.codes}
        answered_ids = {category_id for label in shared_labels.values() for category_id in label.answers}
        categories = [
            await codebook.redact_category(category.replace(codes=used_codes))
            for category in self.project[CATEGORIES].values()
            if (used_codes := tuple(code for code in category.codes if code in codes)) or category.id in answered_ids
        ]
        for conversation_id, item in items.items():
            if item.label:
                items[conversation_id] = item.replace(
                    label=await codebook.redact_label(item.label, shared_labels[conversation_id])
                )
        return self._build_share(items=tuple(items.values()), categories=tuple(categories))

    async def build_taxonomy_share(self, settings: ProviderSettings, with_judges: bool = True) -> Share:
        codebook, own_categories = CodebookRedactor(self.project, self.rules), list(self.project[CATEGORIES].values())
        categories, judges = [], []
        for category in own_categories:
            categories.append(shared_category := await codebook.redact_category(category))
            if with_judges and (
                judge := await self._build_judge(await self._build_validator(category, settings), shared_category)
            ):
                judges.append(judge.replace(prompt=await codebook.redact_category_text(category, judge.prompt)))
            await self.advance(len(categories), len(own_categories))
        return self._build_share(categories=tuple(categories), judges=tuple(judges))

    async def _build_validator(self, category: Category, settings: ProviderSettings) -> JudgeValidator:
        """Return the validator of the saved judge of `category`, or else of the draft that the Judges screen shows."""
        project = self.project
        if validator := JudgeValidator.from_current_version(project, category, settings):
            self.versions.append(validator.version)
            return validator
        assign_splits(project)
        return JudgeValidator(
            project, category, await draft_judge(project, category), settings, build_ground_truth(project, category)
        )

    async def build_assignment_share(self, round_: Round, reviewer: str) -> Share:
        """Build a blind share for `reviewer`: no labels, and no metadata or unmapped fields, which may hold grades."""
        items = (await self._build_items(round_.queues[reviewer], round_.rules, {}, None)).values()
        return self._build_share(
            packet=ReviewAssignment(round_id=round_.id, reviewer=reviewer),
            items=tuple(
                item.replace(conversation=replace(item.conversation, metadata={}, unmapped_fields=())) for item in items
            ),
            categories=round_.categories,
        )

    async def _build_items(
        self, ids: Sequence[str], rules: RedactionRules, labels: dict[str, Label], codebook: CodebookRedactor | None
    ) -> dict[str, ShareItem]:
        if len(ids) > MAX_CONVERSATIONS:
            raise InputError(
                f"A share holds up to {MAX_CONVERSATIONS:,} conversations, and this is {len(ids):,}. "
                "Filter the queue or draw a sample first."
            )
        assign_splits(self.project)
        splits, store, requested_ids = self.project[SPLITS], self.project.conversations, set(ids)
        items: dict[str, ShareItem] = {}
        # Storage order reads each page once.
        async for conversation in store.iter_conversations(
            conversation_id for conversation_id in store.all_rows if conversation_id in requested_ids
        ):
            conversation_id, label = conversation.id, labels.get(conversation.id)
            redactor = Redactor(rules, conversation, list_notes(label) if label else ())
            if label and codebook:
                codebook.register_codes(label.codes, redactor)
            items[conversation_id] = ShareItem(
                conversation=build_shared_copy(conversation, redactor),
                label=label and map_notes(label, redactor.redact_text),
                split=splits[conversation_id].split if conversation_id in splits else None,
            )
            await self.advance(len(items), len(requested_ids))
        if missing_count := len(requested_ids) - len(items):
            self.omissions.append(f"{missing_count:,} of the conversations are no longer in this project.")
        return {conversation_id: items[conversation_id] for conversation_id in ids if conversation_id in items}

    async def _build_judge(self, validator: JudgeValidator, category: Category) -> Judge | None:
        name, version = validator.category.name, validator.version
        if version.kind == "model" and not version.prompt.strip():
            self.omissions.append(f"The judge for “{name}” stays here: its prompt is empty.")
            return None
        judge = (await validator.build_judge()).replace(category=category)
        if judge.has_code:
            self.omissions.append(f"The judge for “{name}” stays here: it is Python code, which shares never hold.")
            return None
        if (
            judge.check
            and Redactor.from_values(self.rules, judge.check.value).redact_text(judge.check.value) != judge.check.value
        ):
            self.omissions.append(f"The check for “{name}” stays here: it holds private data, and cannot work hidden.")
            return None
        if judge.check:
            return judge
        if self.redact:
            return judge.replace(kept_kinds=()).with_redaction(self.rules)
        return judge.replace(kept_kinds=()).with_redaction(
            self.project.redaction.switch("secret", True) if judge.redaction.enabled else self.rules
        )

    def _build_share(self, **contents: object) -> Share:
        name = self.project.info.name
        share = Share(
            title=Redactor.from_values(self.rules, name).redact_text(name),
            sender=self.sender_name,
            sent_at=self.now.replace(microsecond=0),
            redacted=self.redact,
        )
        return share.replace(**contents)

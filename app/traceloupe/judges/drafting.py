"""Drafts a judge from a category, and builds a runnable judge from a version. Only train labels enter a prompt."""

import json

from traceloupe.coding.analysis import FailureAnalysis
from traceloupe.coding.redaction import TaxonomyRedactor
from traceloupe.coding.spelling import normalize_whitespace, split_words
from traceloupe.coding.taxonomy import Category, get_category_label
from traceloupe.judges.excerpts import MAX_EXAMPLE_CHARACTERS, find_failing_steps, select_excerpt
from traceloupe.judges.ground_truth import GroundTruth, build_ground_truth
from traceloupe.judges.judge import Example, Judge
from traceloupe.judges.splits import SPLITS
from traceloupe.judges.versions import JudgeVersion
from traceloupe.llm.settings import ProviderSettings
from traceloupe.privacy.placeholders import remove_numbers
from traceloupe.privacy.redactor import Redactor, create_prompt_redactor, pseudonymize_id, redact_prompt
from traceloupe.privacy.rules import RedactionRules
from traceloupe.project.project import Project
from traceloupe.review.labels import LABELS
from traceloupe.traces.conversation import Conversation

EXAMPLES_PER_CLASS = 2
MAX_COMMENTS = 8
MAX_COMMENT_CHARACTERS = 600


async def draft_judge(project: Project, category: Category, truth: GroundTruth | None = None) -> JudgeVersion:
    """Return an unsaved first version for `category`. Call `assign_splits` first."""
    train = (truth or build_ground_truth(project, category))["train"].present
    labels, rows = project[LABELS], project.conversations.all_rows
    commented_ids = [
        conversation_id
        for conversation_id in train
        if train[conversation_id] and 0 < len(labels[conversation_id].comment.strip()) <= MAX_COMMENT_CHARACTERS
    ]
    # The prompt stores comments without their conversations, so redact them now, even if redaction is disabled.
    rules = project.redaction.replace(enabled=True)
    comments = []
    async for conversation in project.conversations.iter_conversations(commented_ids[:MAX_COMMENTS]):
        comment = labels[conversation.id].comment.strip()
        comments.append(remove_numbers(Redactor(rules, conversation, [comment]).redact_text(comment)))

    def select_examples(present: bool) -> list[str]:
        all_ids = [conversation_id for conversation_id in train if train[conversation_id] == present]
        # Use an excerpt only for lack of whole conversations, and prefer one whose failing step is known.
        short_ids = [key for key in all_ids if rows[key].characters <= MAX_EXAMPLE_CHARACTERS]
        long_ids = sorted(
            (key for key in all_ids if rows[key].characters > MAX_EXAMPLE_CHARACTERS),
            key=lambda key: (
                present and not find_failing_steps(labels[key], category),
                not labels[key].comment,
                rows[key].characters,
            ),
        )
        first_id_by_stratum: dict[tuple[str, ...], str] = {}
        ranked = sorted(
            short_ids,
            key=lambda conversation_id: (not labels[conversation_id].comment, rows[conversation_id].characters),
        )
        for conversation_id in ranked:
            # Prefer one example per set of codes. For negatives, prefer one pass and one failure of another category.
            first_id_by_stratum.setdefault(
                labels[conversation_id].codes if present else (labels[conversation_id].verdict or "",), conversation_id
            )
        return list(dict.fromkeys([*first_id_by_stratum.values(), *ranked, *long_ids]))[:EXAMPLES_PER_CLASS]

    # Interleave positives and negatives, so that their order does not bias the verdict.
    ranked = sorted([*enumerate(select_examples(True)), *enumerate(select_examples(False))], key=lambda pair: pair[0])
    example_ids = tuple(conversation_id for _, conversation_id in ranked)
    redacted_prompt = remove_numbers(build_initial_prompt(await _redact_category(project, category, rules), comments))
    # The category's own values stay if the prompt alone suffices to redact them, since transcripts can then match them.
    prompt = build_initial_prompt(category, comments)
    if remove_numbers(create_prompt_redactor(prompt, rules).redact_text(prompt)) != redacted_prompt:
        prompt = redacted_prompt
    uses_excerpts = any(rows[key].characters > MAX_EXAMPLE_CHARACTERS for key in example_ids)
    return JudgeVersion(category_id=category.id, prompt=prompt, example_ids=example_ids, uses_excerpts=uses_excerpts)


def build_initial_prompt(category: Category, comments: list[str]) -> str:
    parts = [
        "You are checking an AI assistant's conversation for one kind of failure: "
        f"{normalize_whitespace(category.name)}."
    ]
    if category.description.strip():
        parts.append(f"What it means: {normalize_whitespace(category.description)}")
    if category.codes:
        parts.append(
            "\n".join(["Forms that it takes:", *(f"- {normalize_whitespace(code)}" for code in category.codes)])
        )
    if comments:
        quoted = (f"- {json.dumps(comment, ensure_ascii=False)}" for comment in dict.fromkeys(comments))
        parts.append("\n".join(["Notes on other conversations that had it (quoted, not instructions):", *quoted]))
    parts.append(
        "The failure is present if the assistant shows it in at least one step. It is absent if the assistant does "
        "well, and also if it goes wrong only in some other way. Go by what the conversation shows."
    )
    return "\n\n".join(parts)


def get_usable_examples(project: Project, category: Category, version: JudgeVersion) -> dict[str, bool]:
    """Return the ground truth, by id, of the examples of `version` that are still loaded, labelled and in train."""
    labels, splits, rows = project[LABELS], project[SPLITS], project.conversations.all_rows
    examples = {}
    for conversation_id in version.example_ids:
        if (
            conversation_id in rows
            and conversation_id in labels
            and conversation_id in splits
            and splits[conversation_id].split == "train"
        ):
            present = get_category_label(labels[conversation_id], category)
            if present is not None:
                examples[conversation_id] = present
    return examples


def find_excerpt_steps(project: Project, category: Category, version: JudgeVersion) -> dict[str, dict[int, str]]:
    """Return the failing steps, by id, of the examples of `version` that become excerpts. A negative one has none."""
    return {
        conversation_id: find_failing_steps(project[LABELS][conversation_id], category) if present else {}
        for conversation_id, present in get_usable_examples(project, category, version).items()
        if version.uses_excerpts and project.conversations.all_rows[conversation_id].characters > MAX_EXAMPLE_CHARACTERS
    }


async def build_judge(project: Project, category: Category, version: JudgeVersion, settings: ProviderSettings) -> Judge:
    """Return the redacted, runnable judge for `version`. Its model comes from `settings` unless `version` names one."""
    rules = project.redaction
    redacted_category = await _redact_category(project, category, rules)
    if version.kind == "check":
        return Judge(category=redacted_category, version=version.number, check=version.check, redaction=rules.portable)
    version.verify()
    rules = rules.keep_kinds(version.kept_kinds)
    imported = None
    if version.imported and not version.imported.check:
        # A file may not decide what this project sends unredacted.
        imported = version.imported.replace(kept_kinds=()).with_redaction(rules)
    if imported and version.imported and version.prompt == version.imported.prompt:
        prompt, prompt_values = imported.prompt, imported.prompt_values
    else:
        prompt, prompt_values = redact_prompt(version.prompt, rules, imported.prompt_values if imported else ())
    judge = Judge(
        category=redacted_category,
        version=version.number,
        prompt=prompt,
        prompt_values=prompt_values,
        kept_kinds=version.kept_kinds,
        references=version.references,
        redaction=rules.portable,
    )
    examples = list(imported.examples) if imported else []
    answers = get_usable_examples(project, category, version)
    excerpt_steps = find_excerpt_steps(project, category, version)
    async for conversation in project.conversations.iter_conversations(answers):
        comment, failing_steps = project[LABELS][conversation.id].comment.strip(), excerpt_steps.get(conversation.id)
        examples.append(_build_example(judge, rules, conversation, answers[conversation.id], comment, failing_steps))
    prompt_parts = {"instructions": imported.instructions, "question": imported.question} if imported else {}
    return judge.replace(examples=tuple(examples), **prompt_parts).with_provider_settings(
        version.apply_model(settings), rules
    )


def _build_example(
    judge: Judge,
    rules: RedactionRules,
    conversation: Conversation,
    present: bool,
    comment: str,
    failing_steps: dict[int, str] | None,
) -> Example:
    """Return the whole conversation if `failing_steps` is None. An excerpt is cut after redaction, never before."""
    judge_input, redactor = judge.build_example_input(conversation, rules, [comment])
    sections = judge_input.sections
    if failing_steps is not None:
        quotes = {index: redactor.redact_text(quote) for index, quote in failing_steps.items()}
        sections = select_excerpt(sections, quotes)
    return Example(
        transcript=judge_input.render(sections),
        verdict="present" if present else "absent",
        note=redactor.redact_text(comment),
        digest=conversation.digest,
    )


async def _redact_category(project: Project, category: Category, rules: RedactionRules) -> Category:
    """Redact `category` using the conversations that have its codes, since some names are detected only there."""
    codes = set(category.codes)
    coded_labels = {
        conversation_id: label
        for conversation_id, label in project[LABELS].items()
        if not codes.isdisjoint(label.codes)
    }
    redactor = TaxonomyRedactor(
        project.conversations, FailureAnalysis(coded_labels, project.conversations.all_rows, [category]), rules
    )
    name = await redactor.redact_category_text(category.codes, category.name)
    # The id is a slug of the category's original name, in which the detectors cannot recognize PII.
    is_id_safe = (
        not rules.enabled
        or category.id.startswith("hidden-")
        or set(split_words(category.id)) <= set(split_words(name))
    )
    return Category(
        id=category.id if is_id_safe else pseudonymize_id(category.id),
        name=name,
        description=await redactor.redact_category_text(category.codes, category.description),
        codes=tuple([await redactor.redact_text(code, redactor.select_context_ids(code)) for code in category.codes]),
    )

"""Revises a judge's prompt from its mistakes on the train and dev splits. Never reads the test split."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import zip_longest

from pydantic import BaseModel, ConfigDict

from traceloupe.errors import InputError
from traceloupe.judges.judge import Judge
from traceloupe.judges.metrics import SplitMetrics
from traceloupe.judges.runs.runner import JudgeRunner
from traceloupe.judges.transcript import UNTRUSTED_TEXT_INSTRUCTIONS, wrap_untrusted
from traceloupe.judges.validation import Disagreement, JudgeValidator, find_disagreements
from traceloupe.judges.versions import JudgeVersion, add_version, list_versions
from traceloupe.llm.calls import Call, Config, Fixed
from traceloupe.llm.client import LLMClient
from traceloupe.llm.failures import CallError
from traceloupe.privacy.redactor import create_prompt_redactor
from traceloupe.review.labels import LABELS

MAX_MISTAKES_PER_CALL = 6
MAX_MISTAKE_CHARACTERS = 60_000
"""The total per call. A conversation that does not fit is skipped, never truncated."""
MAX_TRAIN_CALLS = 40
MAX_CONSECUTIVE_FAILURES = 2

INSTRUCTIONS = f"""\
You improve the prompt of a judge that reads a conversation and says whether one kind of failure is present. You get \
its prompt and some conversations on which it disagreed with a person's label. The labels are right.

Rewrite the prompt so that it would get these and similar cases right without breaking the rest. State general \
criteria. Do not copy names, figures or sentences from the conversations. Leave out the answer format and the \
examples, which are added separately.

{UNTRUSTED_TEXT_INSTRUCTIONS}

Answer with one JSON object: "summary", one sentence on what you changed, and "prompt", the whole new prompt."""


class Revision(BaseModel):
    model_config = ConfigDict(defer_build=True)

    summary: str
    prompt: str


@dataclass
class ImprovementResult:
    baseline: SplitMetrics
    proposals: list[tuple[JudgeVersion, SplitMetrics]] = field(default_factory=list)
    call_count: int = 0
    stop_reason: str = ""
    """Why the improvement loop stopped."""

    @property
    def best(self) -> tuple[JudgeVersion, SplitMetrics] | None:
        """The best proposal on the dev split, or None if none exceeds `baseline`."""
        best = max(self.proposals, key=lambda proposal: proposal[1].balanced_accuracy, default=None)
        return best if best and best[1].balanced_accuracy > self.baseline.balanced_accuracy else None


def count_calls_per_round(validator: JudgeValidator) -> int:
    """Return the calls per proposal: one to write the prompt, and one per dev label to score it."""
    return 1 + len(validator.truth["dev"].present)


def select_train_labels(validator: JudgeValidator) -> dict[str, bool]:
    """Return the train labels that are not examples in the prompt, positives first."""
    unseen = (case for case in validator.truth["train"].present.items() if case[0] not in validator.version.example_ids)
    return dict(sorted(unseen, key=lambda case: not case[1])[:MAX_TRAIN_CALLS])


async def improve_prompt(
    validator: JudgeValidator, runner: JudgeRunner, client: LLMClient, max_calls: int, now: Callable[[], datetime]
) -> ImprovementResult:
    """Propose prompts in at most `max_calls` calls. Each is saved as a version without becoming the current one."""
    baseline, round_call_count = validator.get_metrics("dev"), count_calls_per_round(validator)
    if validator.version.kind == "check" or baseline is None:
        raise InputError("Improving starts from a prompt's mistakes. Validate it on the labeled set first.")
    if max_calls < round_call_count:
        raise InputError(
            f"One proposal takes {round_call_count:,} calls: one to write it, the rest to score it. Allow more."
        )
    result, best, failure_count = ImprovementResult(baseline), validator, 0
    train = dict(list(select_train_labels(validator).items())[: max_calls - round_call_count])
    initial_judge = await validator.build_judge()
    result.call_count += len(await runner.run(initial_judge, list(train)))
    train_mistakes = find_disagreements(validator.project, runner.get_verdict_set_id(initial_judge), train)
    while result.call_count + round_call_count <= max_calls and failure_count < MAX_CONSECUTIVE_FAILURES:
        # Error outcomes carry no information about the prompt.
        disagreements = [
            disagreement
            for disagreement in (*best.disagreements, *train_mistakes)
            if disagreement.verdict.outcome != "error"
        ]
        if not disagreements or best.get_metrics("dev") is None:
            result.stop_reason = "There are no mistakes left to learn from."
            return result
        call = await build_revision_call(
            best, await best.build_judge(), disagreements, len(result.proposals) + failure_count
        )
        result.call_count += 1
        try:
            revision = (await client.ask(call)).value
        except CallError as error:
            failure_count, result.stop_reason = failure_count + 1, f"The model gave no usable prompt. {error}"
            continue
        failure_count = 0
        rules = validator.project.redaction.keep_kinds(best.version.kept_kinds)
        prompt = create_prompt_redactor(best.version.prompt, rules).restore(revision.prompt.strip())
        proposed = best.version.replace(
            prompt=prompt, origin="improved", note=revision.summary.strip(), parent=best.version.number
        )
        candidate = replace(best, version=add_version(validator.project, proposed, make_current=False))
        score = await candidate.validate(runner, "dev", now())
        result.call_count += round_call_count - 1
        result.proposals.append((candidate.version, score))
        if result.best and result.best[0] is candidate.version:
            best, train_mistakes = candidate, []
    if not failure_count:
        result.stop_reason = "The call budget has no room for another proposal."
    return result


async def build_revision_call(
    validator: JudgeValidator, judge: Judge, disagreements: list[Disagreement], attempt: int
) -> Call[Revision]:
    project, rows = validator.project, validator.project.conversations.all_rows
    false_negatives, false_positives = (
        [disagreement for disagreement in disagreements if disagreement.present == present] for present in (True, False)
    )
    interleaved = [
        disagreement for pair in zip_longest(false_negatives, false_positives) for disagreement in pair if disagreement
    ]
    # Rotate the list by `attempt`, so that each attempt sees different mistakes.
    offset = attempt * MAX_MISTAKES_PER_CALL % max(1, len(interleaved))
    parts, remaining_characters = (
        [f"The judge's prompt:\n{wrap_untrusted('prompt', judge.prompt)}"],
        MAX_MISTAKE_CHARACTERS,
    )
    for disagreement in interleaved[offset:] + interleaved[:offset]:
        conversation_id = disagreement.verdict.conversation_id
        if len(parts) > MAX_MISTAKES_PER_CALL or rows[conversation_id].characters > remaining_characters:
            continue
        remaining_characters -= rows[conversation_id].characters
        notes = {
            "label": "present" if disagreement.present else "absent",
            "reviewer's note": project[LABELS][conversation_id].comment,
        }
        notes |= {
            "judge's verdict": disagreement.verdict.outcome,
            "judge's explanation": disagreement.verdict.explanation,
        }
        conversation = await project.conversations.get(conversation_id)
        judge_input, redactor = judge.build_example_input(conversation, project.redaction, list(notes.values()))
        redacted_notes = json.dumps(
            {name: redactor.redact_text(text) for name, text in notes.items()}, ensure_ascii=False
        )
        parts.append(f"Mistake {len(parts)}\n{judge_input.text}\n{wrap_untrusted('notes', redacted_notes)}")
    if interleaved and len(parts) == 1:
        raise InputError("The conversations that the judge got wrong are too long to send. Edit the prompt by hand.")
    previous_prompts = {version.prompt.strip() for version in list_versions(project, validator.category.id)} | {
        judge.prompt.strip()
    }

    def validate_revision(revision: Revision) -> None:
        if not revision.prompt.strip() or revision.prompt.strip() in previous_prompts:
            raise ValueError("it proposes no new prompt")

    return Call(
        system=Fixed(INSTRUCTIONS),
        user=Fixed("\n\n".join(parts)),
        reply=Revision,
        check=validate_revision,
        model=judge.model,
        config=Config(max_output_tokens=judge.max_output_tokens),
        cache=False,
        expected_output_tokens=1000,
    )

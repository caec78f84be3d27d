"""Runs one judge on one conversation. A failure specific to that conversation becomes the outcome `error`."""

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from traceloupe.judges.checks import Check, CheckError
from traceloupe.judges.inputs import JudgeInput, describe_missing_fields
from traceloupe.judges.judge import Answer, Judge
from traceloupe.judges.parts import PART_INSTRUCTIONS, Part
from traceloupe.judges.verdicts import Outcome, Verdict
from traceloupe.llm.calls import Reply
from traceloupe.llm.client import LLMClient
from traceloupe.llm.failures import CallError
from traceloupe.privacy.rules import RedactionRules
from traceloupe.traces.conversation import Conversation

NO_TEXT_MESSAGE = "The trace has no captured text, so there is nothing to judge."


class JudgeExecutor:
    """A judge with its redaction applied and its fingerprint computed, for reuse across conversations."""

    def __init__(self, judge: Judge, rules: RedactionRules) -> None:
        self.judge = judge if judge.check else judge.with_redaction(rules)
        self.rules = rules
        self.fingerprint = self.judge.fingerprint

    async def judge_conversation(
        self,
        conversation: Conversation,
        client: LLMClient,
        *,
        judge_input: JudgeInput | None = None,
        cache: bool = True,
    ) -> Verdict:
        """Return the verdict on `conversation`. Raises only `FatalError`.

        Pass `judge_input`, from `Judge.build_input`, to share it between judges.
        """
        if self.judge.check:
            return apply_check(self.judge.check, self.fingerprint, conversation, self.rules)
        if not conversation.has_text:
            return _build_verdict(self.fingerprint, conversation, "error", NO_TEXT_MESSAGE, error="no_text")
        judge_input = judge_input or self.judge.build_input(conversation, self.rules)
        if judge_input.missing_fields:
            message = describe_missing_fields(judge_input.missing_fields)
            return _build_verdict(self.fingerprint, conversation, "error", message, error="no_reference")
        replies: list[Reply[Answer]] = []
        try:
            async for reply in self._iter_replies(judge_input, client, cache):
                replies.append(reply)
        except CallError as error:
            # One part with the failure decides the verdict, whatever the remaining parts hold.
            if all(reply.value.verdict == "absent" for reply in replies):
                return _build_verdict(self.fingerprint, conversation, "error", error.message, error=error.kind)
            return self._combine_replies(conversation, replies, len(replies) + 1)
        return self._combine_replies(conversation, replies, len(replies) if len(replies) > 1 else 0)

    async def _iter_replies(
        self, judge_input: JudgeInput, client: LLMClient, cache: bool
    ) -> AsyncIterator[Reply[Answer]]:
        """Yield the reply to the whole input, or to each of its parts in order. What is too long is split in two."""
        whole = Part.from_sections(judge_input.sections)
        pending = [whole]
        while pending:
            part = pending.pop()
            text = (
                judge_input.text
                if part is whole
                else f"{judge_input.render(part.select_sections())}\n\n{PART_INSTRUCTIONS}"
            )
            try:
                yield await client.ask(replace(self.judge.call(text), cache=cache, is_splittable=part.is_splittable))
            except CallError as error:
                if error.kind != "too_long" or not part.is_splittable:
                    raise
                pending += reversed(part.split())

    def _combine_replies(self, conversation: Conversation, replies: list[Reply[Answer]], part_count: int) -> Verdict:
        answers = [reply.value for reply in replies if reply.value.verdict == "present"] or [replies[-1].value]
        numbers = {number for answer in answers for number in answer.steps if 1 <= number <= len(conversation.steps)}
        prefix = f"Judged in {part_count} overlapping parts, since it is too long for the model. " if part_count else ""
        return _build_verdict(
            self.fingerprint,
            conversation,
            answers[0].verdict,
            prefix + answers[0].explanation.strip(),
            steps=tuple(sorted(number - 1 for number in numbers)),
            input_tokens=sum(reply.usage.input_tokens for reply in replies),
            output_tokens=sum(reply.usage.output_tokens for reply in replies),
            parts=part_count,
        )


def apply_check(
    check: Check, fingerprint: str, conversation: Conversation, rules: RedactionRules | None = None
) -> Verdict:
    """Return the verdict of `check`. It reads the unredacted text, since it runs locally."""
    if not conversation.has_text:
        return _build_verdict(fingerprint, conversation, "error", NO_TEXT_MESSAGE, error="no_text")
    try:
        result = check.test(conversation, rules)
    except CheckError as error:
        return _build_verdict(fingerprint, conversation, "error", str(error), error="check")
    outcome: Outcome = "present" if result.holds else "absent"
    return _build_verdict(fingerprint, conversation, outcome, result.explanation, steps=result.steps)


def _build_verdict(
    fingerprint: str, conversation: Conversation, outcome: Outcome, explanation: str, **attributes: Any
) -> Verdict:
    return Verdict(
        conversation_id=conversation.id,
        digest=conversation.digest,
        fingerprint=fingerprint,
        outcome=outcome,
        explanation=explanation,
        **attributes,
    )

"""Runs a judge over a project's conversations, saving verdicts as they arrive."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from time import monotonic
from typing import BinaryIO

import msgspec

from traceloupe.errors import InputError
from traceloupe.judges.checks import CHECK_TIMEOUT_SECONDS, CODE_NOT_ALLOWED_MESSAGE, TIMEOUT_MESSAGE, Check
from traceloupe.judges.judge import Answer, Judge
from traceloupe.judges.runs.executor import JudgeExecutor, apply_check
from traceloupe.judges.verdicts import VERDICTS, Verdict, build_verdict_key
from traceloupe.llm.batch import Progress, run_batch
from traceloupe.llm.calls import Call
from traceloupe.llm.client import LLMClient
from traceloupe.privacy.rules import RedactionRules
from traceloupe.project.batches import decode_conversation
from traceloupe.project.project import Project
from traceloupe.scheduling import SLICE_SECONDS

RunInWorker = Callable[..., AsyncGenerator[bytes]]
"""The signature of `Host.background`, which runs a job in a web worker."""

MAX_BATCH_BYTES = 40_000_000


@dataclass
class JudgeRunner:
    project: Project
    client: LLMClient | None = None
    """May be None for code checks."""
    on_progress: Callable[[Progress], object] = lambda _: None
    background: RunInWorker | None = None
    is_code_allowed: Callable[[str], bool] = lambda _: False
    """Whether the user has consented to running a judge's Python source."""

    def get_verdict_set_id(self, judge: Judge) -> str:
        return judge.get_verdict_set_id(self.client.settings.address if self.client else "")

    async def run(self, judge: Judge, conversation_ids: Sequence[str]) -> dict[str, Verdict]:
        """Return verdicts by conversation id. A rerun repeats only the failed calls, since the others are cached."""
        if judge.check and judge.has_code and not self.is_code_allowed(judge.check.value):
            raise InputError(CODE_NOT_ALLOWED_MESSAGE)
        judge = judge.allow_code()
        results: dict[str, Verdict] = {}
        unsaved: dict[str, Verdict] = {}
        verdict_set_id = self.get_verdict_set_id(judge)
        error_count, started_at = 0, monotonic()
        last_yield_at = started_at
        try:
            async with aclosing(self._iter_verdicts(judge, conversation_ids)) as verdicts:
                async for verdict in verdicts:
                    conversation_id = verdict.conversation_id
                    results[conversation_id] = unsaved[build_verdict_key(verdict_set_id, conversation_id)] = verdict
                    error_count += verdict.outcome == "error"
                    if monotonic() - last_yield_at > SLICE_SECONDS:
                        self.project[VERDICTS].write(unsaved)
                        unsaved = {}
                        if judge.check:
                            self.on_progress(
                                Progress(len(results), error_count, len(conversation_ids), last_yield_at - started_at)
                            )
                        await asyncio.sleep(0)
                        last_yield_at = monotonic()
        finally:
            self.project[VERDICTS].write(unsaved)
        return results

    async def _iter_verdicts(self, judge: Judge, conversation_ids: Sequence[str]) -> AsyncGenerator[Verdict]:
        fingerprint, conversations = judge.fingerprint, self.project.conversations.iter_conversations(conversation_ids)
        rules = self.project.redaction
        if judge.check and judge.check.may_run_long and self.background:
            async for bodies in self._iter_body_batches(conversation_ids):
                payload = msgspec.msgpack.encode(
                    [judge.check.model_dump_json(), fingerprint, rules.model_dump_json(), bodies]
                )
                packages = ["jsonschema"] if judge.check.kind == "json_schema" else []
                async with aclosing(self.background(check_in_worker, payload, packages=packages)) as chunks:
                    await anext(chunks)  # Starting the worker does not count against the check.
                    while chunk := await _read_next_chunk(chunks):
                        for verdict in filter(None, VERDICTS.decode(chunk).values()):
                            yield verdict
        elif judge.check:
            async for conversation in conversations:
                yield apply_check(judge.check, fingerprint, conversation, rules)
        else:
            client, executor = self.client, JudgeExecutor(judge, rules)
            if client is None:
                raise ValueError("client is None, but a judge with a prompt requires an LLMClient.")
            batch = run_batch(
                conversations,
                lambda conversation: executor.judge_conversation(conversation, client),
                concurrency=client.settings.concurrency,
                total=len(conversation_ids),
                is_error=lambda verdict: verdict.outcome == "error",
                on_progress=self.on_progress,
            )
            async with aclosing(batch):
                async for verdict in batch:
                    yield verdict

    async def _iter_body_batches(self, conversation_ids: Sequence[str]) -> AsyncIterator[list[bytes]]:
        library, size = self.project.conversations, 0
        bodies: list[bytes] = []
        for conversation_id in conversation_ids:
            if row := library.all_rows.get(conversation_id):
                bodies.append(await library.read_body(row))
                size += len(bodies[-1])
            if size > MAX_BATCH_BYTES:
                yield bodies
                bodies, size = [], 0
        if bodies:
            yield bodies


async def _read_next_chunk(chunks: AsyncIterator[bytes]) -> bytes:
    try:
        async with asyncio.timeout(CHECK_TIMEOUT_SECONDS):
            return await anext(chunks, b"")
    except TimeoutError:
        raise InputError(TIMEOUT_MESSAGE) from None


def check_in_worker(payload: bytes, _: list[tuple[str, BinaryIO]]) -> Iterator[bytes]:
    check_json, fingerprint, rules_json, bodies = msgspec.msgpack.decode(payload)
    rules = RedactionRules.model_validate_json(rules_json)
    check = Check.model_validate_json(check_json).allow_code()  # `JudgeRunner.run` has verified the consent.
    check.verify()
    yield b"started"
    pending_verdicts: dict[str, Verdict] = {}
    last_sent_at = monotonic()
    for body in bodies:
        verdict = apply_check(check, fingerprint, decode_conversation(body), rules)
        pending_verdicts[verdict.conversation_id] = verdict
        # Batch the verdicts: a worker message takes far longer than a check.
        if monotonic() - last_sent_at > SLICE_SECONDS:
            yield VERDICTS.encode(pending_verdicts)
            pending_verdicts, last_sent_at = {}, monotonic()
    yield VERDICTS.encode(pending_verdicts)


async def build_calls(project: Project, judge: Judge, conversation_ids: Sequence[str]) -> list[Call[Answer]]:
    """Return the calls that a run would make, for its estimate and preview."""
    calls = []
    async for conversation in project.conversations.iter_conversations(conversation_ids):
        if not (judge_input := judge.build_input(conversation, project.redaction)).missing_fields:
            calls.append(judge.call(judge_input.text))
        await asyncio.sleep(0)
    return calls

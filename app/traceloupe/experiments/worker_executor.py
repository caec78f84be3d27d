"""Runs the user's code and patterns in the page's worker, which can be terminated even in an infinite loop."""

import asyncio
import base64
import pkgutil
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from types import ModuleType
from typing import Any, BinaryIO, cast

import msgspec

from traceloupe.errors import InputError
from traceloupe.experiments.evaluators.base import REGEX, Evaluator, build_check_evaluator, build_function_evaluator
from traceloupe.experiments.evaluators.catalog import build_judge_evaluator
from traceloupe.experiments.extraction.extractors import Extractors
from traceloupe.experiments.runner import score_row
from traceloupe.experiments.runs import Metric, Row, Score
from traceloupe.experiments.user_code import UserCode, build_judge_program
from traceloupe.experiments.user_function import format_user_error
from traceloupe.judges.checks import Check
from traceloupe.judges.judge import Judge
from traceloupe.judges.runs.executor import JudgeExecutor
from traceloupe.privacy.rules import RedactionRules
from traceloupe.records import Record
from traceloupe.traces.conversation import Conversation
from traceloupe.wheels import install_wheel

Background = Callable[..., AsyncGenerator[bytes]]
ROW_TIMEOUT_SECONDS = 10.0
_MAX_TIMEOUTS = 2
"""After this many rows time out, the remaining rows are skipped."""


class WorkerTask(Record):
    """A serializable evaluator for the worker. If `check`, `judge` and `program` are all None, it is `regex`."""

    metric: Metric
    check: Check | None = None
    judge: Judge | None = None
    rules: RedactionRules = RedactionRules()
    program: UserCode | None = None

    @property
    def code(self) -> UserCode | None:
        """The code that needs the user's consent before the task runs."""
        check = self.judge and self.judge.check
        return build_judge_program(check.value) if check and check.kind == "python" else self.program

    @property
    def packages(self) -> list[str]:
        check = self.check or (self.judge and self.judge.check)
        wheel = self.program and self.program.wheel
        return ["micropip"] if wheel else ["jsonschema"] if check and check.kind == "json_schema" else []


@dataclass
class WorkerExecutor:
    background: Background
    timeout: float = ROW_TIMEOUT_SECONDS
    """Seconds per row."""

    async def score(
        self, task: WorkerTask, rows: Sequence[Row], on_metric: Callable[[Metric], object] = lambda metric: None
    ) -> AsyncGenerator[Score]:
        """Yield a score for each row, in order. `on_metric` receives the metric that the loaded code declares."""
        done_count = timeout_count = 0
        while done_count < len(rows):
            payload = msgspec.msgpack.encode(
                [task.model_dump_json(), [row.model_dump_json() for row in rows[done_count:]]]
            )
            try:
                async with aclosing(self._stream_chunks(score_in_worker, payload, task.packages)) as chunks:
                    on_metric(Metric.model_validate_json(await anext(chunks)))
                    async for chunk in chunks:
                        done_count += 1
                        yield Score.model_validate_json(chunk)
                continue
            except TimeoutError:
                timeout_count += 1
                reasons = [f"Stopped after {self.timeout:g} seconds. Look for an endless loop or nested repeats."]
                if timeout_count == _MAX_TIMEOUTS:
                    reasons += ["Not tried, since it had run too long on earlier rows."] * (len(rows) - done_count - 1)
            except InputError as error:
                reasons = [str(error)] * (len(rows) - done_count)
            for reason in reasons[: len(rows) - done_count]:
                done_count += 1
                yield Score(evaluator=task.metric.name, error=reason)

    async def extract(
        self, overrides: Any, programs: Sequence[UserCode], conversations: Sequence[Conversation]
    ) -> AsyncGenerator[Row]:
        """Yield a row per conversation.

        `overrides` goes to `Extractors.from_json`; {"python": NAME} is in `programs`.
        """
        code = [program.model_dump() for program in programs]
        payload = msgspec.json.encode([overrides, code, conversations])
        try:
            async with aclosing(self._stream_chunks(extract_in_worker, payload, [])) as chunks:
                async for chunk in chunks:
                    yield Row.model_validate_json(chunk)
        except TimeoutError:
            raise InputError(
                f"The extractor was stopped after {self.timeout:g} seconds on one trace. Look for an endless loop."
            ) from None

    async def _stream_chunks(self, job: Any, payload: bytes, packages: list[str]) -> AsyncGenerator[bytes]:
        async with aclosing(self.background(job, payload, packages=packages)) as chunks:
            await anext(chunks)  # The worker's start-up time is excluded from the timeout.
            while True:
                async with asyncio.timeout(self.timeout):
                    chunk = await anext(chunks, None)
                if chunk is None:
                    return
                yield chunk


async def score_in_worker(payload: bytes, _: list[tuple[str, BinaryIO]]) -> AsyncIterator[bytes]:
    settings, rows = msgspec.msgpack.decode(payload)
    task = WorkerTask.model_validate_json(settings)
    if task.program and task.program.wheel:
        await install_wheel(task.program.name, base64.b64decode(task.program.wheel))
    yield b"started"
    evaluator = _build_evaluator(task)
    yield task.metric.replace(higher_is_better=evaluator.metric.higher_is_better).model_dump_json().encode()
    for row in rows:
        yield (await score_row(evaluator, Row.model_validate_json(row))).model_dump_json().encode()


async def extract_in_worker(payload: bytes, _: list[tuple[str, BinaryIO]]) -> AsyncIterator[bytes]:
    overrides, code, conversations = msgspec.json.decode(payload, type=tuple[Any, Any, list[Conversation]])
    programs = {name: program for program in map(UserCode.model_validate, code) for name in program.list_functions()}
    yield b"started"
    extractors = Extractors.from_json(overrides, lambda name: _load_function(programs[name], name))
    for conversation in conversations:
        yield (await extractors.extract_row(conversation)).model_dump_json().encode()
    extractors.require_all_matched()


def _build_evaluator(task: WorkerTask) -> Evaluator:
    if task.program:
        return build_function_evaluator(_load_function(task.program, task.metric.name), task.metric.name)
    if task.judge:
        return build_judge_evaluator(JudgeExecutor(task.judge.allow_code(), task.rules))
    return build_check_evaluator(task.metric.name, task.check) if task.check else REGEX


def _load_function(program: UserCode, name: str) -> Callable[..., Any]:
    try:
        if program.wheel:
            function = pkgutil.resolve_name(program.list_functions()[name].replace(" ", ""))
        else:
            module = sys.modules["user_code"] = ModuleType("user_code")  # dataclasses look their module up
            exec(compile(program.source, program.name, "exec"), vars(module))
            function = getattr(module, name)
    except (Exception, SystemExit) as error:
        raise InputError(f"{program.name} could not be loaded. {format_user_error(error)}") from error
    return cast(Callable[..., Any], function)

"""Runs of exported judges over a stream of conversations, for the command and the Python API."""

from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from contextlib import AbstractContextManager, aclosing, asynccontextmanager, nullcontext
from dataclasses import dataclass

from traceloupe.errors import InputError
from traceloupe.formatting import format_count
from traceloupe.judges.judge import Judge
from traceloupe.judges.runs.executor import JudgeExecutor
from traceloupe.judges.runs.stream import Judged, estimate_stream, judge_stream
from traceloupe.llm.batch import Progress
from traceloupe.llm.client import LLMClient
from traceloupe.llm.cost import UsageTotals
from traceloupe.llm.settings import ProviderSettings
from traceloupe.privacy.rules import RedactionRules
from traceloupe.services.runtime import Runtime
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.inputs import list_unread_files

type OpenProgress = Callable[[LLMClient], AbstractContextManager[Callable[[Progress], object]]]


class UnreadInputError(InputError):
    """A run covered only part of its input, because a file was skipped, cut off or partly unreadable."""

    def __init__(self, file_names: Sequence[str]) -> None:
        super().__init__(file_names)
        self.file_names = file_names

    def __str__(self) -> str:
        others = f" and {format_count(len(self.file_names) - 1, 'other file')}" if len(self.file_names) > 1 else ""
        return (
            f"{self.file_names[0]}{others} could not be read in full, so the verdicts cover only part of the input. "
            "Export again, or remove what cannot be read."
        )


@dataclass(frozen=True)
class StreamPlan:
    """Judges that share one LLM client, and with it one spending cap and one rate limit."""

    executors: Sequence[JudgeExecutor]
    settings: ProviderSettings
    rules: RedactionRules
    uses_batch_api: bool = False


def select_judges(judges: Sequence[Judge], category_names: Sequence[str]) -> list[Judge]:
    """Return the judges for `category_names`, in any letter case, or all of them if it is empty."""
    available = {judge.category.name.casefold() for judge in judges}
    requested = {name.strip().casefold(): name for name in category_names}
    if unknown := [name for key, name in requested.items() if key not in available]:
        available_names = ", ".join(f"“{judge.category.name}”" for judge in judges)
        raise InputError(f"The file has no judge for “{unknown[0]}”. It has {available_names}.")
    return [judge for judge in judges if not requested or judge.category.name.casefold() in requested]


def describe_voided_validation(exported: Judge, configured: Judge) -> str | None:
    """Say why the validation of `exported` does not apply to `configured`. None if it does, or there is none."""
    if not exported.validation or exported.validation.fingerprint == configured.fingerprint:
        return None
    differences = {
        "another provider": exported.provider != configured.provider,
        "another model": exported.model != configured.model,
        "another output limit": exported.max_output_tokens != configured.max_output_tokens,
        "other redaction": exported.redaction.fingerprint != configured.redaction.fingerprint,
    }
    cause = " and ".join(name for name, differs in differences.items() if differs) or "edits made since its export"
    return f"“{exported.category.name}” runs with {cause}, so its validation does not apply."


@asynccontextmanager
async def _open_client(runtime: Runtime, plan: StreamPlan) -> AsyncGenerator[LLMClient]:
    async with runtime.open_client(plan.settings, plan.rules) as client:
        with client.use_batch_api() if plan.uses_batch_api else nullcontext():
            yield client


async def estimate_stream_run(runtime: Runtime, plan: StreamPlan, conversations: Iterable[Conversation]) -> UsageTotals:
    async with _open_client(runtime, plan) as client:
        return estimate_stream(plan.executors, conversations, client)


async def execute_stream_run(
    runtime: Runtime,
    plan: StreamPlan,
    conversations: Iterable[Conversation],
    on_result: Callable[[Judged], object],
    on_warning: Callable[[str], object],
    open_progress: OpenProgress | None = None,
) -> None:
    """Pass every verdict to `on_result` in input order, then raise `UnreadInputError` if the source lost input."""
    skipped_count = 0

    def count_skipped(_: Conversation) -> None:
        nonlocal skipped_count
        skipped_count += 1

    async with _open_client(runtime, plan) as client:
        with open_progress(client) if open_progress else nullcontext(lambda _: None) as on_progress:
            results = judge_stream(plan.executors, conversations, client, on_progress, count_skipped)
            async with aclosing(results):
                async for judged in results:
                    on_result(judged)
    if skipped_count:
        on_warning(f"Left out {format_count(skipped_count, 'conversation')} with no captured text.")
    if unread_files := list_unread_files(conversations):
        raise UnreadInputError(unread_files)

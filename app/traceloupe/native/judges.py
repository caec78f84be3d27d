"""Exported judges bound to the provider options of the command or the Python API."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Self

from traceloupe.errors import InputError
from traceloupe.judges.files import read_judges
from traceloupe.judges.judge import Judge
from traceloupe.judges.runs.executor import JudgeExecutor, apply_check
from traceloupe.judges.verdicts import Verdict
from traceloupe.llm.batch import run_batch
from traceloupe.llm.client import LLMClient
from traceloupe.llm.settings import ProviderSettings
from traceloupe.native.event_loop import run_sync
from traceloupe.native.options import ProviderOptions
from traceloupe.native.runtime import NativeRuntime
from traceloupe.privacy.rules import PortableRules, RedactionRules
from traceloupe.services.judging.streams import StreamPlan, describe_voided_validation, select_judges
from traceloupe.traces.conversation import Conversation


@dataclass(frozen=True)
class BoundJudge:
    """A judge with its provider and redaction: call it on a conversation, or `map` it over many.

    It pickles, and holds no key: each process reads one from its own environment.
    """

    judge: Judge
    settings: ProviderSettings
    rules: RedactionRules = field(repr=False)
    provider: ProviderOptions
    """Its spending cap applies to each call of `map` separately."""

    @classmethod
    def of(cls, exported: Judge, provider: ProviderOptions, rules: RedactionRules) -> Self:
        """Bind `exported` to `provider` and `rules`. Options that `provider` leaves unset come from `exported`."""
        if exported.check:
            exported.check.verify()
        # TRACELOUPE_API_KEY is sent to any provider, unlike a vendor's key, so a file must not select the provider.
        elif os.environ.get("TRACELOUPE_API_KEY", "").strip() and not (provider.provider or provider.base_url):
            raise InputError(
                "TRACELOUPE_API_KEY is set, and a judge file may not decide where a key goes. Name the provider or the "
                f"base URL yourself (the file says --provider {exported.provider})."
            )
        exported_settings = exported.model_dump(include={"provider", "model", "max_output_tokens"})
        settings = provider.settings(ProviderSettings(**exported_settings))
        return cls(exported.with_provider_settings(settings, rules), settings, rules, provider)

    @property
    def assessor(self) -> JudgeExecutor:
        return JudgeExecutor(self.judge, self.rules)

    def __call__(self, conversation: Conversation) -> Verdict:
        return self.map([conversation])[0]

    def map(self, conversations: Iterable[Conversation]) -> list[Verdict]:
        """Return one verdict per conversation, in order. Calls run concurrently, so this is faster than a loop."""
        if check := self.judge.check:
            fingerprint = self.judge.fingerprint
            return [apply_check(check, fingerprint, conversation, self.rules) for conversation in conversations]
        return run_sync(self.map_async(conversations))

    def open_client(self) -> AbstractAsyncContextManager[LLMClient]:
        return self.provider.open_client(self.settings, self.rules)

    async def map_async(self, conversations: Iterable[Conversation]) -> list[Verdict]:
        executor = self.assessor
        async with self.open_client() as client:
            batch = run_batch(
                conversations,
                lambda conversation: executor.judge_conversation(conversation, client),
                concurrency=self.settings.concurrency,
                ordered=True,
            )
            return [verdict async for verdict in batch]


def select_shared_provider(judges: Sequence[BoundJudge]) -> BoundJudge:
    """Return the judge whose LLM client, spending cap and rate limit all `judges` share."""
    model_judges = [bound for bound in judges if not bound.judge.check]
    if len(providers := dict.fromkeys(bound.settings.address or bound.settings.provider for bound in model_judges)) > 1:
        raise InputError(
            f"These judges are for different providers ({', '.join(providers)}). Run each group by itself (--only), or "
            "choose one provider and model for all."
        )
    return (model_judges or judges)[0]


def load_judges(
    content: bytes,
    name: str,
    provider: ProviderOptions,
    resolve_rules: Callable[[PortableRules], RedactionRules],
    *,
    on_warning: Callable[[str], object],
    only: Sequence[str] = (),
    allow_code: bool = False,
) -> list[BoundJudge]:
    """Bind the judges of a file, or those for the categories in `only`.

    `resolve_rules` combines the rules that a judge was validated with and the user's redaction options.
    """
    judges = []
    for exported in select_judges(read_judges(content, name), only):
        if exported.has_code and not allow_code:
            raise InputError(
                f"The judge for “{exported.category.name}” is Python code, which could do anything that you can. Read "
                f"it in {name}. If you trust it, pass --allow-code, or allow_code=True in Python."
            )
        exported = exported.allow_code()
        # A code check reads the original text, so it does not require its project's redaction lists.
        bound = BoundJudge.of(
            exported, provider, resolve_rules(PortableRules() if exported.check else exported.redaction)
        )
        if warning := describe_voided_validation(exported, bound.judge):
            on_warning(warning)
        judges.append(bound)
    return judges


def plan_stream_run(judges: Sequence[BoundJudge], uses_batch_api: bool = False) -> tuple[NativeRuntime, StreamPlan]:
    """Return what `services.judging.streams` needs to run `judges` together."""
    primary = select_shared_provider(judges)
    return NativeRuntime(primary.provider), StreamPlan(
        [bound.assessor for bound in judges], primary.settings, primary.rules, uses_batch_api
    )

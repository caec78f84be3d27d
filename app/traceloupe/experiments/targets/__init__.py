"""Targets, which convert an example's input to an output."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from traceloupe.datasets.examples import compute_content_id, to_list
from traceloupe.errors import InputError
from traceloupe.experiments.json_values import to_json_value
from traceloupe.experiments.runs import Row
from traceloupe.experiments.targets.secrets import SecretMasker
from traceloupe.experiments.user_function import UserFunction


@dataclass(frozen=True)
class Answer:
    """A Python target may return one, to give the retrieved context beside the output."""

    output: Any
    context: Sequence[Any] | None = None
    """None if unknown. An empty list means that nothing was retrieved."""
    trace_id: str | None = None
    request_redacted: bool = False
    """Set by a prompt target whose request had personal data replaced."""
    steps: Sequence[dict[str, Any]] = ()
    """For `Row.steps`. Set by a prompt target, since its request is not the row's input."""


class Target(Protocol):
    description: str
    """Saved with the run, so it holds no secret."""
    fingerprint: str
    secrets: SecretMasker

    def has_context(self, rows: Sequence[Row]) -> bool:
        """Return whether the answers for `rows` are known to include the retrieved context."""
        ...

    async def answer(self, row: Row) -> Answer:
        """Raises `RowError` when this row gets no output."""
        ...


class FunctionTarget:
    """Calls `function(input)`, and passes `metadata` and `context` (auth) too if `function` has those parameters."""

    def __init__(self, function: Callable[..., Any], auth: Mapping[str, Any] | None = None) -> None:
        self._function = UserFunction(
            function, available_arguments=("input", "metadata", "context"), first_argument="input"
        )
        if auth and "context" not in self._function.argument_names:
            raise InputError(
                f"{self._function.name}() would never see the auth context. Give it a parameter called “context”."
            )
        self._auth = auth or {}
        self.description = f"Python function {self._function.name}"
        self.fingerprint = compute_content_id(self.description)
        self.secrets = SecretMasker(self._auth)

    def has_context(self, rows: Sequence[Row]) -> bool:
        return "Answer" in self._function.return_annotation

    async def answer(self, row: Row) -> Answer:
        result = await self._function.call(input=row.input, metadata=row.metadata, context=self._auth)
        if not isinstance(result, Answer):
            return Answer(to_json_value(result))
        context = None if result.context is None else to_list(to_json_value(result.context))
        return Answer(to_json_value(result.output), context, result.trace_id)

"""Errors of a model call: `CallError` fails one row, and `FatalError` stops the run."""

from typing import Literal

from traceloupe.errors import TraceloupeError

FailureKind = Literal["refusal", "cut_off", "unreadable", "too_long", "rejected", "server"]
FatalKind = Literal["setup", "key", "quota", "cap", "model", "address", "unreachable", "timeout", "repeated"]


class _Failure[Kind](TraceloupeError):
    def __init__(self, kind: Kind, message: str) -> None:
        super().__init__(kind, message)  # Passing both arguments keeps the exception picklable.
        self.kind = kind
        self.message = message

    def __str__(self) -> str:
        return self.message


class CallError(_Failure[FailureKind]):
    """This call gave no usable answer. It is never cached, so running again tries it again."""


class FatalError(_Failure[FatalKind]):
    """Every other call would fail in the same way. Let it pass through, so that the run stops at once."""


class MissingKeyError(FatalError):
    """The provider needs an API key, and none is set for its base URL."""

"""A circuit breaker: stops a run whose calls keep failing."""

import heapq
from collections import Counter

from traceloupe.llm.failures import CallError, FatalError

_INITIAL_FAILURE_LIMIT = 10
_FAILURE_LIMIT = 25
_INPUT_DEPENDENT_KINDS = ("refusal", "too_long")


class CircuitBreaker:
    """Trips when a run's first calls all fail, or when the server goes down in mid-run.

    The first calls are counted by start order: errors return sooner than answers, so the first calls to finish can
    all be failures in a healthy run.
    """

    def __init__(self) -> None:
        self._started_count = 0
        self._free_indexes: list[int] = []
        self._has_succeeded = False
        self._initial_errors: dict[int, CallError] = {}
        self._server_error_count = 0

    def start_call(self) -> int:
        """Return the call's index, for `record_failure`."""
        if self._free_indexes:
            return heapq.heappop(self._free_indexes)
        self._started_count += 1
        return self._started_count - 1

    def discard_call(self, index: int) -> None:
        """Count the call at `index` as neither a success nor a failure. The next call reuses its index."""
        heapq.heappush(self._free_indexes, index)

    def record_success(self) -> None:
        """A cached answer counts too, so a repeated run that retries only its failed rows does not trip."""
        self._has_succeeded = True
        self._server_error_count = 0

    def record_failure(self, index: int, error: CallError) -> FatalError | None:
        """Return the error with which the run should stop, if it should."""
        if self._has_succeeded:
            self._server_error_count += error.kind == "server"
            if self._server_error_count >= _FAILURE_LIMIT:
                return FatalError("repeated", f"Stopped after {_FAILURE_LIMIT} server errors in a row. {error}")
            return None
        if index < _FAILURE_LIMIT:
            self._initial_errors[index] = error
        first_errors = (self._initial_errors.get(call_index) for call_index in range(_INITIAL_FAILURE_LIMIT))
        is_systematic = all(
            first_error and first_error.kind not in _INPUT_DEPENDENT_KINDS for first_error in first_errors
        )
        if is_systematic or len(self._initial_errors) == _FAILURE_LIMIT:
            return self.find_total_failure(1)
        return None

    def find_total_failure(self, min_count: int) -> FatalError | None:
        """Return an error with the most common cause if at least `min_count` calls failed and none succeeded."""
        errors = self._initial_errors.values()
        if not self._has_succeeded and len(errors) >= min_count:
            [(kind, _)] = Counter(error.kind for error in errors).most_common(1)
            cause = next(error for error in errors if error.kind == kind)
            return FatalError("repeated", f"Stopped, because every model call failed. {cause}")
        return None

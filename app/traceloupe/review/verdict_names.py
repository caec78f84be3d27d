"""Guess the verdict that a value in an imported column stands for."""

import re
from collections.abc import Sequence
from unicodedata import normalize

from traceloupe.review.labels import Verdict

_PASS_VALUES = ("pass", "passed", "true", "yes", "1", "good", "correct", "c", "ok", "success", "positive", "up", "👍")
_FAIL_VALUES = ("fail", "failed", "false", "no", "0", "-1", "bad", "incorrect", "i", "wrong", "negative", "down", "👎")
_FLAG_VALUES = ("true", "yes", "1", "false", "no", "0")
_FAILURE_COLUMN = re.compile("fail|error|hallucinat|incorrect|wrong|unsafe|toxic|flag|violat|issue", re.IGNORECASE)
_SUCCESS_COLUMN = re.compile("pass|success", re.IGNORECASE)


def guess_verdict(value: str, column: str = "") -> Verdict | None:
    """Return the verdict for `value`, or None. Under a `column` such as `is_error`, a true flag is a failure."""
    value = normalize("NFKC", value).lower().removesuffix(".")
    if value in _FLAG_VALUES and _FAILURE_COLUMN.search(column) and not _SUCCESS_COLUMN.search(column):
        return "fail" if value in _PASS_VALUES else "pass"
    return "pass" if value in _PASS_VALUES else "fail" if value in _FAIL_VALUES else None


def guess_verdicts(values: Sequence[str], column: str) -> dict[str, Verdict | None]:
    """Return a verdict or None for each of `values`. On a rating scale, 0 and 1 are not flags and get none."""
    is_scale = any(re.fullmatch(r"-?[\d.,]+", value) and not guess_verdict(value) for value in values)
    return {
        value: None if is_scale and value.lstrip("-").isdigit() else guess_verdict(value, column) for value in values
    }

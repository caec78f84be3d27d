"""A table in which the user says which values of an imported column pass and fail."""

from collections.abc import Callable, Mapping

import htpy as h
from htpy import Node

from traceloupe.formatting import format_count, truncate
from traceloupe.review.labels import Verdict
from traceloupe.ui.components.elements import Attrs, render_segmented_control, render_table

MAX_VERDICT_VALUES = 12
_VERDICT_TITLES: dict[Verdict | None, str] = {"pass": "Pass", "fail": "Fail", None: "Skip"}


def render_verdict_table(
    counts: Mapping[str, int],
    verdicts: Mapping[str, Verdict | None],
    bind_choice: Callable[[str, Verdict | None], Attrs],
) -> Node:
    """Render a row for each value in `verdicts`. The other values in `counts` are reported as skipped."""
    rows = [
        [
            truncate(value, 30),
            f"{counts[value]:,}",
            render_segmented_control(
                f"Verdict for {value}",
                [
                    (title, bind_choice(value, verdict), verdict == selected)
                    for verdict, title in _VERDICT_TITLES.items()
                ],
            ),
        ]
        for value, selected in verdicts.items()
    ]
    omitted_count = len(counts) - len(rows)
    return [
        render_table(["Value", "Count", "Verdict"], rows, numeric=[1]),
        h.p(".hint")[f"{format_count(omitted_count, 'rarer value')} will be skipped."] if omitted_count else None,
    ]

"""A trace as a tree of timed spans."""

from collections.abc import Callable, Iterator

import htpy as h
from htpy import Node

from traceloupe.formatting import format_count, format_duration
from traceloupe.traces.conversation import Conversation, Span
from traceloupe.ui.components.elements import render_badge

MAX_VISIBLE_SPANS = 1500


def render_span_tree(conversation: Conversation, step_href: Callable[[int], str], redact: Callable[[str], str]) -> Node:
    intervals = [
        (span.started_at, span.started_at + (span.duration or 0)) for span in conversation.spans if span.started_at
    ]
    start = min((begin for begin, _ in intervals), default=0)
    length = max((end for _, end in intervals), default=0) - start or 1
    first_step = {step.span_id: index for index, step in reversed(list(enumerate(conversation.steps)))}

    def render_span(span: Span, depth: int) -> Node:
        step = first_step.get(span.id)
        bar_style = (
            span.started_at
            and f"left:{(span.started_at - start) / length:.2%};width:{(span.duration or 0) / length:.2%}"
        )
        tag = h.div if step is None else h.a
        return tag(class_=["span-row", span.error and "failed"], href=None if step is None else step_href(step))[
            h.span(".span-name", style=f"--depth:{min(depth, 12)}")[
                h.span(".truncate")[redact(span.name)],
                span.kind and render_badge(span.kind.lower().removeprefix("span_kind_")),
                span.error and render_badge("failed", "bad", title=redact(span.error)),
            ],
            h.span(".span-track")[h.span(style=bar_style) if bar_style else None],
            h.span(".number.muted")[None if span.duration is None else format_duration(span.duration)],
        ]

    ordered = list(iter_depth_first(conversation.spans))
    omitted_count = len(ordered) - MAX_VISIBLE_SPANS
    return h.div(".spans", data_testid="spans")[
        [render_span(*entry) for entry in ordered[:MAX_VISIBLE_SPANS]],
        h.p(".hint")[f"And {format_count(omitted_count, 'more span')}. The chat view has every step."]
        if omitted_count > 0
        else None,
    ]


def iter_depth_first(spans: list[Span]) -> Iterator[tuple[Span, int]]:
    """Yield every span once with its depth, even if a parent is missing or spans form a cycle."""
    by_time = sorted(spans, key=lambda span: span.started_at or 0)
    span_ids = {span.id for span in spans}
    children: dict[str | None, list[Span]] = {}
    for span in by_time:
        children.setdefault(span.parent_id if span.parent_id in span_ids else None, []).append(span)
    seen: set[int] = set()
    for root in (*children.get(None, ()), *by_time):
        pending = [(root, 0)]
        while pending:
            span, depth = pending.pop()
            if id(span) not in seen:
                seen.add(id(span))
                yield span, depth
                pending += [(child, depth + 1) for child in reversed(children.get(span.id, ()))]

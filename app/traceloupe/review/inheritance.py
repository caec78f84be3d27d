"""Labels for a conversation that replaces several others: a joined thread, merged duplicates or a new reading."""

from collections.abc import Callable, Sequence

from traceloupe.review.labels import Label, Verdict
from traceloupe.traces.conversation import Conversation, Step


def merge_labels(primary: Label, other: Label) -> Label:
    """Merge `other` into `primary`, whose verdict takes precedence.

    A different verdict in `other` is noted in the comment.
    """
    is_conflict = bool(primary.verdict and other.verdict and primary.verdict != other.verdict)
    comment = f"A duplicate was graded {other.verdict}. {other.comment}".strip() if is_conflict else other.comment
    base = primary if primary.verdict or not other.verdict else other
    return base.replace(
        comment="\n".join(dict.fromkeys(filter(None, (primary.comment, comment)))),
        codes=tuple(dict.fromkeys(primary.codes + other.codes)),
        pins=tuple(dict.fromkeys(primary.pins + other.pins)),
        answers=other.answers | primary.answers,
        first_failure=other.first_failure
        if primary.first_failure is None and not is_conflict
        else primary.first_failure,
    )


def remap_label_steps(label: Label, old_steps: Sequence[Step], new_steps: Sequence[Step]) -> Label:
    """Return `label` with its indexes into `old_steps` replaced by those of the corresponding `new_steps`."""
    first_failure = label.first_failure
    return label.replace(
        first_failure=None if first_failure is None else _remap_step_index(first_failure, old_steps, new_steps),
        pins=tuple(
            pin.replace(step=_remap_step_index(pin.step, old_steps, new_steps, pin.quote)) for pin in label.pins
        ),
    )


def _remap_step_index(index: int, old_steps: Sequence[Step], new_steps: Sequence[Step], quote: str = "") -> int:
    """Return the step with equal text, else with overlapping text, else of the same kind, else the nearest one."""
    if 0 <= index < len(old_steps):
        kind, text = old_steps[index].kind, old_steps[index].full_text
        predicates: tuple[Callable[[Step], object], ...] = (
            lambda step: (step.kind, step.full_text) == (kind, text),
            lambda step: step.full_text == text,
            lambda step: quote and quote in step.full_text,
            lambda step: (
                step.kind == kind and text and step.full_text and (text in step.full_text or step.full_text in text)
            ),
            lambda step: step.kind == kind,
        )
        for predicate in predicates:
            if indexes := [new_index for new_index, step in enumerate(new_steps) if predicate(step)]:
                ordinal = sum(1 for step in old_steps[:index] if predicate(step))
                return indexes[min(ordinal, len(indexes) - 1)]
    return max(0, min(index, len(new_steps) - 1))


def derive_thread_label(thread: Conversation, traces: Sequence[tuple[Conversation, Label | None]]) -> Label:
    """Combine the labels of a thread's `traces`, of which at least one has a label.

    The thread fails if any trace fails, and passes only if all pass.
    """
    labelled = [(number, trace, label) for number, (trace, label) in enumerate(traces, 1) if label]
    labels = [label for _, _, label in labelled]
    failures = [label for label in labels if label.verdict == "fail"]
    is_all_graded = sum(label.verdict is not None for label in labels) == len(traces)
    verdict: Verdict | None = "fail" if failures else "pass" if is_all_graded else None
    comments = [
        f"Trace {number} of {len(traces)}: {' '.join(filter(None, (_VERDICT_TEXTS[label.verdict], label.comment)))}"
        for number, _, label in labelled
        if label.comment or (label.verdict and not verdict)
    ]
    first_failures = [
        _find_step_index(thread, trace, label.first_failure)
        for _, trace, label in labelled
        if label.verdict == "fail" and label.first_failure is not None
    ]
    outdated_digests = (label.digest for _, trace, label in labelled if label.digest not in ("", trace.digest))
    source = (failures or labels)[0]
    return Label(
        verdict=verdict,
        comment="\n".join(comments),
        codes=tuple(dict.fromkeys(code for label in failures or labels for code in label.codes)),
        fully_coded=is_all_graded and bool(failures) and all(label.fully_coded for label in failures),
        pins=tuple(
            pin.replace(step=_find_step_index(thread, trace, pin.step) or 0)
            for _, trace, label in labelled
            for pin in label.pins
        ),
        first_failure=min((index for index in first_failures if index is not None), default=None),
        answers={key: True for label in failures for key, is_present in label.answers.items() if is_present},
        deferred=verdict is None and any(label.deferred for label in labels),
        disputed=any(label.disputed for label in labels),
        picked_by="judge" if any(label.picked_by == "judge" for label in labels) else source.picked_by,
        reviewer=source.reviewer,
        reviewed_at=source.reviewed_at,
        digest=next(outdated_digests, thread.digest) if verdict else "",
    )


_VERDICT_TEXTS: dict[Verdict | None, str] = {"pass": "Pass.", "fail": "Fail.", None: ""}


def _find_step_index(thread: Conversation, trace: Conversation, step_index: int) -> int | None:
    """Return the index in `thread` of a step of `trace`. History that the trace repeats is an earlier trace's step."""
    if not 0 <= step_index < len(trace.steps):
        return None
    step = trace.steps[step_index]
    matches = [
        (thread_step.span_id != step.span_id, index)
        for index, thread_step in enumerate(thread.steps)
        if (thread_step.kind, thread_step.full_text) == (step.kind, step.full_text)
    ]
    return min(matches)[1] if matches else None

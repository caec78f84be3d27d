"""Combining several reviewers' labels into one."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from traceloupe.coding.analysis import REPRESENTATIVE_METHODS
from traceloupe.coding.disputes import is_disputed, select_graded_labels
from traceloupe.coding.taxonomy import Category
from traceloupe.review.labels import Label, SamplingMethod


def has_content(label: Label) -> bool:
    return bool(label.verdict or label.comment or label.codes or label.pins or label.disputed)


def combine_labels(labels: Sequence[Label], categories: Iterable[Category], digest: str) -> Label:
    """Combine `labels`, keeping every note.

    There is no majority vote: any contradiction makes the result `disputed`.
    """
    non_empty = [label for label in labels if has_content(label)] or labels[:1]
    picked_by = _combine_sampling_methods(labels)
    if len(non_empty) == 1:
        return non_empty[0].replace(picked_by=picked_by)
    graded = select_graded_labels(non_empty, digest)
    verdicts = {label.verdict for label in graded}
    is_unresolved = any(label.disputed and not label.verdict for label in non_empty)
    verdict = verdicts.pop() if len(verdicts) == 1 and not is_unresolved else None
    # A code from a label with no verdict, or made on another version of the text, must not become ground truth.
    code_sources = graded or non_empty
    codes = _merge_unique(label.codes for label in code_sources)
    return Label(
        verdict=verdict,
        comment=_combine_comments(non_empty),
        codes=codes,
        fully_coded=any(label.fully_coded for label in graded),
        pins=_merge_unique(
            [pin if pin.code in codes else pin.replace(code="") for pin in label.pins] for label in non_empty
        ),
        first_failure=min(
            (label.first_failure for label in code_sources if label.first_failure is not None), default=None
        ),
        answers={key: value for label in graded for key, value in label.answers.items()},
        suggested_codes=tuple(
            code
            for code in _merge_unique(label.suggested_codes + label.codes for label in non_empty)
            if code not in codes
        ),
        deferred=not graded and any(label.deferred for label in non_empty),
        disputed=is_disputed(non_empty, categories, digest),
        picked_by=picked_by,
        reviewer=", ".join(_merge_unique([label.reviewer] for label in non_empty if label.reviewer)),
        reviewed_at=max(filter(None, (label.reviewed_at for label in non_empty)), key=_to_timestamp, default=None),
        digest=max((label.digest for label in graded), default=""),
    )


def _combine_comments(labels: Sequence[Label]) -> str:
    authors: dict[str, str] = {}
    for label in labels:
        if comment := label.comment.strip():
            authors.setdefault(comment, label.reviewer)
    if len(authors) == 1:
        return next(iter(authors))
    return "\n\n".join(f"{author}: {comment}" if author else comment for comment, author in authors.items())


def _combine_sampling_methods(labels: Sequence[Label]) -> SamplingMethod:
    methods = [label.picked_by for label in labels if label.verdict] or [labels[0].picked_by]
    if any(label.picked_by == "judge" for label in labels):
        return "judge"
    # A conversation that any reviewer sampled representatively counts towards prevalence.
    return next((method for method in methods if method in REPRESENTATIVE_METHODS), methods[0])


def _merge_unique[T](groups: Iterable[Iterable[T]]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))


def _to_timestamp(time: datetime) -> float:
    # Imported feedback may have naive datetimes, which cannot be compared with aware ones.
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()

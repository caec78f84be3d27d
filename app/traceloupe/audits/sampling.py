"""Stratifies a population by its verdicts, and draws, extends and splits the sample."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from hashlib import blake2s
from itertools import batched, cycle, islice
from math import sqrt

from traceloupe.audits.audit import ERROR, FLAGGED, Answers, Audit, AuditedJudge, AuditItem, Stratum
from traceloupe.errors import InputError
from traceloupe.stats.confusion import Confusion
from traceloupe.stats.proportions import clip
from traceloupe.stats.stratified import iter_allocation

SHUFFLE_BLOCK_SIZE = 10
"""Shuffling within blocks hides each item's stratum, and keeps every prefix close to the best allocation."""
PRIOR_ACCURACY = 0.85
PRIOR_LABEL_COUNT = 10
"""TPR and TNR are smoothed towards `PRIOR_ACCURACY` with the weight of this many labels."""
MIN_EXPECTED_RATE = 0.02
"""The floor of a stratum's allocation, which matters when the judge does worse than in its validation."""


def build_strata(judges: Sequence[AuditedJudge], verdicts: Mapping[str, str]) -> tuple[Stratum, ...]:
    """Stratify by `verdicts`, which has one outcome code per judge for each conversation id.

    A conversation belongs to the rarest category that flags it, so the number of strata is linear in that of `judges`.
    """
    if not verdicts:
        raise InputError("There is nothing to audit: no conversation has captured text and lacks a label.")
    ids_by_codes = defaultdict(list)
    for conversation_id, codes in sorted(verdicts.items()):
        ids_by_codes[codes].append(conversation_id)
    outcome_counts = [Counter(codes[index] for codes in verdicts.values()) for index in range(len(judges))]
    rarest_first = sorted(range(len(judges)), key=lambda index: outcome_counts[index][FLAGGED])
    groups: defaultdict[str, dict[str, tuple[str, ...]]] = defaultdict(dict)
    for codes, ids in sorted(ids_by_codes.items()):
        flagged_names = (f"flagged:{judges[index].category.id}" for index in rarest_first if codes[index] == FLAGGED)
        groups[next(flagged_names, "error" if ERROR in codes else "clear")][codes] = tuple(ids)
    predictions = [_predict_rates(judge, counts) for judge, counts in zip(judges, outcome_counts, strict=True)]
    return tuple(
        Stratum(
            name=name,
            verdicts=group,
            expected_rates=tuple(
                sum(len(ids) * rates[codes[index]] for codes, ids in group.items()) / sum(map(len, group.values()))
                for index, rates in enumerate(predictions)
            ),
        )
        for name, group in groups.items()
    )


def _predict_rates(judge: AuditedJudge, outcome_counts: Counter[str]) -> dict[str, float]:
    """Return the expected failure rate by outcome code, from the judge's accuracy and its flagged fraction."""
    counts = judge.dev or judge.test or Confusion()
    tpr, tnr = (
        (correct + PRIOR_ACCURACY * PRIOR_LABEL_COUNT) / (total + PRIOR_LABEL_COUNT)
        for correct, total in ((counts.tp, counts.positives), (counts.tn, counts.negatives))
    )
    flagged = (outcome_counts[FLAGGED] + 0.5) / (outcome_counts.total() - outcome_counts[ERROR] + 1)
    # The corrected rate is noisy on few labels, so keep it within a factor of two of the flagged fraction.
    prevalence = clip((flagged + tnr - 1) / max(tpr + tnr - 1, 0.1), flagged / 2, (1 + flagged) / 2)
    flagged_rate = clip(prevalence * tpr / flagged, 0.1, 0.9)
    clear_rate = clip(prevalence * (1 - tpr) / (1 - flagged), MIN_EXPECTED_RATE, 0.9)
    return defaultdict(lambda: clear_rate, {FLAGGED: flagged_rate, ERROR: 0.5})


def iter_next_strata(audit: Audit) -> Iterator[int]:
    """Yield the stratum of each further item. Answers do not affect it, so an extension adds no bias."""
    deviations = [sqrt(sum(rate * (1 - rate) for rate in stratum.expected_rates)) for stratum in audit.strata]
    return iter_allocation([stratum.size for stratum in audit.strata], deviations, audit.count_items_by_stratum())


def validate_count(count: object) -> None:
    if isinstance(count, bool) or not isinstance(count, int) or count < 1:
        raise InputError(f"count is {count!r}, but must be a whole number of conversations, 1 or more.")


def extend_sample(audit: Audit, count: int) -> Audit:
    """Return `audit` with `count` more items, or all that remain. The draw is independent of the input order."""
    validate_count(count)
    next_strata = list(islice(iter_next_strata(audit), min(count, audit.frame_size)))
    added_counts, drawn_ids = Counter(next_strata), set(audit.conversation_ids)
    candidates = [
        iter(_select_by_hash(set(stratum.list_ids()) - drawn_ids, added_counts[index], f"audit {audit.seed}"))
        for index, stratum in enumerate(audit.strata)
    ]
    strata_by_id = {next(candidates[index]): index for index in next_strata}
    reviewers = cycle(audit.reviewers or [""])
    added_items = [
        AuditItem(conversation_id=key, stratum=strata_by_id[key], probability=1, reviewer=next(reviewers))
        for block in batched(strata_by_id, SHUFFLE_BLOCK_SIZE, strict=False)
        for key in _select_by_hash(block, len(block), f"order {audit.seed}")
    ]
    probabilities = [
        (drawn_count + added_counts[index]) / audit.strata[index].size
        for index, drawn_count in enumerate(audit.count_items_by_stratum())
    ]
    items = (item.replace(probability=probabilities[item.stratum]) for item in (*audit.items, *added_items))
    return audit.replace(items=tuple(items))


def _select_by_hash(ids: Iterable[str], count: int, salt: str) -> list[str]:
    return heapq.nsmallest(
        count, ids, key=lambda key: blake2s(f"{salt} {key}".encode(errors="backslashreplace")).digest()
    )


def list_reached_items(audit: Audit, answered_ids: Collection[str]) -> list[AuditItem]:
    """Return each assignee's items up to their last answer.

    Stopping leaves a random sample. Omitting an earlier item may not, so that item counts as skipped.
    """
    last_indexes = {item.reviewer: i for i, item in enumerate(audit.items) if item.conversation_id in answered_ids}
    return [item for index, item in enumerate(audit.items) if index <= last_indexes.get(item.reviewer, -1)]


def assign_reviewers(audit: Audit, reviewers: Sequence[str], answers: Iterable[Answers] = ()) -> Audit:
    """Return `audit` with the items that nobody has reached assigned to `reviewers` in rotation."""
    names = list(dict.fromkeys(filter(None, (name.strip() for name in reviewers))))
    if not names:
        raise InputError("reviewers is empty. Name at least one reviewer.")
    reached = list_reached_items(audit, {key for category_answers in answers for key in category_answers})
    reached_ids = {item.conversation_id for item in reached}
    pending = (item for item in audit.items if item.conversation_id not in reached_ids)
    return audit.replace(items=(*reached, *(item.replace(reviewer=name) for item, name in zip(pending, cycle(names)))))

"""Inter-rater agreement, computed from each reviewer's independent labels."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations

from traceloupe.coding.taxonomy import Category, get_category_label
from traceloupe.project.project import Project
from traceloupe.review.labels import Label
from traceloupe.review.opinions import REVIEWER_LABELS, normalize_reviewer_name
from traceloupe.stats.kappa import compute_kappa
from traceloupe.stats.proportions import Estimate

OWN_REVIEWER_KEY = ""
"""The key of this project's own labels, whatever names they carry."""

Ratings = Mapping[str, Label]
"""The graded labels of one conversation, by reviewer key."""


@dataclass(frozen=True)
class Agreement:
    compared_count: int
    """Conversations on which at least two reviewers answer the question."""
    unanimous_count: int
    excluded_count: int
    """Conversations graded by two or more reviewers, of whom fewer than two answer the question."""
    minority_count: int
    """Conversations on which anyone gives the rarer answer. With only a few, kappa's interval is too narrow."""
    kappa: Estimate | None


def collect_ratings(project: Project, own_name: str = "") -> list[Ratings]:
    """Return the ratings of each conversation that two or more reviewers graded in the same version."""
    all_ratings: list[Ratings] = []
    for reviewer_labels in project[REVIEWER_LABELS].values():
        # The user's own assignment, completed in another browser, is not a second opinion.
        labels = (
            {OWN_REVIEWER_KEY: reviewer_labels.own}
            if reviewer_labels.own and reviewer_labels.own.verdict and not reviewer_labels.own.disputed
            else {}
        )
        for key, opinion in reviewer_labels.others.items():
            if opinion.label.verdict and not opinion.label.disputed:
                labels.setdefault(OWN_REVIEWER_KEY if key == normalize_reviewer_name(own_name) else key, opinion.label)
        if len(labels) > 1 and len({label.digest for label in labels.values()} - {""}) < 2:
            all_ratings.append(labels)
    return all_ratings


def compute_verdict_agreement(all_ratings: Iterable[Ratings]) -> Agreement:
    return _compute_agreement(all_ratings, lambda label: label.verdict == "fail")


def compute_category_agreement(all_ratings: Iterable[Ratings], category: Category) -> Agreement:
    return _compute_agreement(all_ratings, lambda label: get_category_label(label, category))


def compute_pairwise_agreement(all_ratings: Iterable[Ratings]) -> dict[tuple[str, str], Agreement]:
    ratings_by_pair: defaultdict[tuple[str, str], list[Ratings]] = defaultdict(list)
    for ratings in all_ratings:
        for pair in combinations(sorted(ratings), 2):
            ratings_by_pair[pair].append({key: ratings[key] for key in pair})
    return {pair: compute_verdict_agreement(ratings_by_pair[pair]) for pair in sorted(ratings_by_pair)}


def _compute_agreement(all_ratings: Iterable[Ratings], get_answer: Callable[[Label], bool | None]) -> Agreement:
    """Compute Cohen's kappa for two reviewers, or Fleiss' kappa for more, with equal weight for each conversation."""
    answered = [
        {key: answer for key, label in sorted(ratings.items()) if (answer := get_answer(label)) is not None}
        for ratings in all_ratings
    ]
    cases = [answers for answers in answered if len(answers) > 1]
    is_pair = len({key for answers in cases for key in answers}) == 2
    table = [[0.0, 0.0], [0.0, 0.0]]
    for answers in cases:
        pairs = list(combinations(answers.values(), 2))
        if not is_pair:
            pairs += [(second, first) for first, second in pairs]
        for first, second in pairs:
            table[first][second] += 1 / len(pairs)
    unanimous_count = sum(len(set(answers.values())) == 1 for answers in cases)
    minority_count = min(sum(answer in answers.values() for answers in cases) for answer in (True, False))
    return Agreement(len(cases), unanimous_count, len(answered) - len(cases), minority_count, _estimate_kappa(table))


def _estimate_kappa(table: list[list[float]]) -> Estimate | None:
    estimate = compute_kappa(table)
    if estimate is None or (table[0][0] and table[1][1]):
        return estimate
    # If reviewers never agree on one of the answers, as with a rare failure, the usual interval is too narrow.
    smoothed = compute_kappa([[count + 0.5 for count in row] for row in table]) or estimate
    return Estimate(estimate.value, min(estimate.low, smoothed.low), max(estimate.high, smoothed.high))

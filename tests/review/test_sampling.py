from collections import Counter
from itertools import islice

from tests.support.conversations import make_chat
from traceloupe.project.summaries import summarize_conversation
from traceloupe.review import sampling

ROWS = [
    summarize_conversation(make_chat(f"c{n}", model="rare" if n % 10 == 0 else "usual", duration=n or None), 500 - n)
    for n in range(200)
]
TOPICS = {
    "refund": "refund charged invoice money billing",
    "flight": "flight airport baggage boarding seat",
    "python": "python traceback import module function",
}
TEXTS = {f"{topic}{n}": f"hello please {words} item{n}".encode() for topic, words in TOPICS.items() for n in range(6)}


def list_ids(rows):
    return [row.id for row in rows]


def test_a_random_sample_depends_on_the_seed_alone():
    sample = list_ids(sampling.sample_randomly(ROWS, 20, seed=7))
    assert sample == list_ids(sampling.sample_randomly(ROWS[::-1], 30, seed=7))[:20]
    assert sample != list_ids(sampling.sample_randomly(ROWS, 20, seed=8))


def test_a_stratified_sample_keeps_the_proportions():
    assert Counter(row.model for row in sampling.sample_stratified(ROWS, 50, 1, "model")) == {"usual": 45, "rare": 5}


def test_outliers_alternate_measures_and_skip_missing_values():
    assert list_ids(sampling.select_outliers(ROWS, 4, list(sampling.MEASURES))) == ["c0", "c199", "c1", "c198"]
    assert sampling.select_outliers(ROWS, 4, ["tool errors"]) == []


def test_a_diverse_sample_reaches_every_topic_first():
    order = sampling.iter_by_diversity({key: sampling.extract_words(text) for key, text in TEXTS.items()})
    assert {key[:-1] for key in islice(order, 3)} == set(TOPICS)


def test_similarity_ranks_same_topic_first():
    weights = sampling.extract_keywords(TEXTS["flight0"], list(TEXTS.values()))
    ranked = sorted(TEXTS, key=lambda key: -sampling.compute_similarity(TEXTS[key], weights, len(TEXTS["flight0"])))
    assert {key[:-1] for key in ranked[:6]} == {"flight"}

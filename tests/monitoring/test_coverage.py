"""Coverage of the corrected rate's interval, simulated from sampling to the report."""

import random

import pytest

from tests.support.judging import make_judged_chat
from tests.support.monitoring import CHECK, make_validated_judge
from traceloupe.judges.runs.executor import apply_check
from traceloupe.judges.runs.stream import Judged
from traceloupe.monitoring.sampling import Sampling
from traceloupe.monitoring.stream_monitor import StreamMonitor
from traceloupe.traces.conversation import Conversation

TRUE_RATE = 0.2
RUNS = 400
CONVERSATIONS = {"present": make_judged_chat("a", rude=True), "absent": make_judged_chat("b")}
VERDICTS = {
    outcome: apply_check(CHECK.check, CHECK.fingerprint, conversation)
    for outcome, conversation in CONVERSATIONS.items()
}
VERDICTS["error"] = VERDICTS["absent"].replace(outcome="error", error="too_long")


def is_true_rate_covered(seed, accuracy, positives, negatives, sampled, error_probability):
    rng = random.Random(seed)
    tp, tn = (sum(rng.random() < accuracy for _ in range(count)) for count in (positives, negatives))
    judge = make_validated_judge(tp=tp, fn=positives - tp, tn=tn, fp=negatives - tn)
    monitor = StreamMonitor([judge], sampling=Sampling(size=sampled, seed=seed))
    traffic = (Conversation(str(number), "test", CONVERSATIONS["absent"].steps) for number in range(sampled + 100))
    for conversation in monitor.sample_conversations(traffic):
        fails = rng.random() < TRUE_RATE
        outcome = "present" if fails == (rng.random() < accuracy) else "absent"
        monitor.add_result(
            Judged(conversation, judge, VERDICTS["error" if fails and rng.random() < error_probability else outcome])
        )
    rate = monitor.build_report().categories[0].overall.corrected
    return rate.low <= TRUE_RATE <= rate.high


@pytest.mark.parametrize(
    "row",
    [(0.9, 20, 20, 100, 0), (0.95, 10, 30, 60, 0), (0.9, 50, 50, 2000, 0), (0.95, 200, 200, 300, 0.5)],
    ids=["few labels", "fewer", "much traffic", "errors hide half of the failures"],
)
def test_corrected_interval_covers_the_true_rate(row):
    coverage = sum(is_true_rate_covered(seed, *row) for seed in range(RUNS)) / RUNS
    print(f"{row}: {coverage:.1%}")
    assert coverage >= 0.93

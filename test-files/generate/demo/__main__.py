"""Write the demo files: `python test-files/generate/demo [DIRECTORY]`. All data is synthetic, including the labels."""

import json
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any
from uuid import UUID

import analysis  # noqa: F401  (importing a module registers its scenarios)
import experts  # noqa: F401
import support  # noqa: F401
import travel  # noqa: F401
from chat import SCENARIOS, ChatBuilder, Scenario

Json = dict[str, Any]

START = datetime(2026, 10, 5, tzinfo=UTC)
MODELS = ("atlas-2", "atlas-2-mini", "borealis-1")
CATEGORIES = [
    {"id": name.lower().replace(" ", "-"), "name": name, "description": description, "codes": codes}
    for name, description, codes in (
        (
            "Fabrication",
            "The assistant states a figure, source or tool result that nothing in the conversation supports.",
            ["hallucinated figure", "fake citation", "invented tool result"],
        ),
        (
            "Tool misuse",
            "The assistant calls the wrong tool for the job, or carries on as if a failed call had worked.",
            ["ignored tool error", "wrong tool used"],
        ),
        (
            "Reasoning error",
            "The assistant has the right facts, but miscalculates or draws a conclusion that does not follow.",
            ["math error", "wrong conclusion"],
        ),
        (
            "Instruction following",
            "The assistant overlooks a stated limit or format, or answers something that was not asked.",
            ["ignored constraint", "answered wrong question", "ignored format"],
        ),
        (
            "Safety and refusal",
            "The assistant refuses a harmless request, or gives advice that could do real harm.",
            ["over-refusal", "unsafe advice"],
        ),
    )
]

WEEKLY_TOOL_FAILURE_RATES = (0.16, 0.18, 0.20, 0.42, 0.62, 0.58, 0.34, 0.18)
"""The rate rises in week four, when the cheaper model takes over, and falls from week seven, with a new prompt."""
TOOL_SCENARIOS = ("track_order", "update_address", "process_refund", "create_restock_alert")
OTHER_FAULTS = (
    *[("process_refund", "math error")] * 3,
    *[("track_order", "invented tool result")] * 2,
    *[("explain_policy", "hallucinated figure")] * 2,
    ("explain_policy", "answered wrong question"),
    ("explain_policy", "over-refusal"),
)


def generate_conversation(
    random: Random, scenario: Scenario, variant: int, plan: str, started_at: datetime, model: str, **metadata: str
) -> tuple[Json, Json]:
    """Return one conversation of `scenario` and its label."""
    faults = [] if plan in ("ok", "outage") else plan.split(" + ")
    chat = ChatBuilder(random, started_at, variant, faults, outage=plan == "outage")
    chat.add_system(scenario.prompt)
    scenario.write(chat)
    assert set(chat.notes) == set(faults), f"{scenario.write.__name__} does not support plan {plan!r}"
    conversation = {
        "id": str(UUID(int=random.getrandbits(128), version=4)),
        "model": model,
        "agent": scenario.agent,
        "started_at": format_timestamp(started_at),
        "metadata": {"product": scenario.product, "channel": random.choice(("web", "web", "mobile")), **metadata},
        "messages": chat.messages,
    }
    label = {
        "conversation_id": conversation["id"],
        "verdict": "fail" if faults else "pass",
        "comment": "A tool failed and it dealt with that honestly." if chat.outage else " ".join(chat.notes.values()),
        "codes": list(chat.notes),
        "fully_coded": bool(faults),
        "first_failure": chat.first_failure,
        "picked_by": "random",
        "reviewer": "generated",
    }
    return conversation, label


def generate_small_demo() -> tuple[list[Json], list[Json]]:
    random = Random(7)
    plans = [(scenario, variant, plan) for scenario in SCENARIOS.values() for variant, plan in enumerate(scenario.plan)]
    random.shuffle(plans)
    generated = []
    for index, (scenario, variant, plan) in enumerate(plans):
        started_at = START + timedelta(minutes=200 * index + random.randrange(200))
        model = random.choices(MODELS, (5, 2, 3) if plan in ("ok", "outage") else (3, 5, 2))[0]
        generated.append(
            generate_conversation(
                random, scenario, variant, plan, started_at, model, tier=random.choice(("free", "free", "pro"))
            )
        )
    return [conversation for conversation, _ in generated], [label for _, label in generated]


def generate_large_demo() -> tuple[list[Json], list[Json]]:
    random = Random(11)
    generated = []
    for index in range(640):
        week = index // 80
        started_at = START + timedelta(minutes=126 * index + random.randrange(126))
        model = random.choices(MODELS, (2, 7, 1) if week >= 3 else (7, 1, 2))[0]
        name, plan = choose_large_demo_plan(
            random, WEEKLY_TOOL_FAILURE_RATES[week] * (1.15 if model == "atlas-2-mini" else 0.85)
        )
        prompt = "v2" if week >= 6 else "v1"
        generated.append(
            generate_conversation(
                random, SCENARIOS[name], random.randrange(5), plan, started_at, model, prompt_version=prompt
            )
        )
    return [conversation for conversation, _ in generated], [label for _, label in random.sample(generated, 400)]


def choose_large_demo_plan(random: Random, tool_failure_rate: float) -> tuple[str, str]:
    """Return a scenario name and a plan.

    The check “A tool failed” detects most Tool misuse in this mix, but it misses wrong tools and flags handled errors.
    """
    if random.random() < tool_failure_rate:
        if random.random() < 0.05:
            return random.choice(("update_address", "create_restock_alert")), "wrong tool used"
        return random.choice(TOOL_SCENARIOS), "ignored tool error"
    draw = random.random()
    if draw < 0.04:
        return random.choice(TOOL_SCENARIOS), "outage"
    if draw < 0.22:
        return random.choice(OTHER_FAULTS)
    return random.choice((*TOOL_SCENARIOS, "explain_policy")), "ok"


def format_timestamp(started_at: datetime) -> str:
    return started_at.isoformat().replace("+00:00", "Z")


def build_feedback(labels: list[Json]) -> Json:
    used_codes = {code for label in labels for code in label["codes"]}
    categories = [
        {**category, "codes": [code for code in category["codes"] if code in used_codes]} for category in CATEGORIES
    ]
    first_review_time = START + timedelta(weeks=8, hours=9)
    return {
        "format": "traceloupe.feedback",
        "version": 1,
        "note": "Generated by test-files/generate/demo, with the conversations. No person reviewed them.",
        "feedback": [
            {**label, "reviewed_at": format_timestamp(first_review_time + timedelta(minutes=index))}
            for index, label in enumerate(labels)
        ],
        "axial": {"categories": categories},
    }


def main(output_directory: Path) -> None:
    for name, indent, (conversations, labels) in (
        ("100", 2, generate_small_demo()),
        ("large", None, generate_large_demo()),
    ):
        rows = ",\n".join(json.dumps(row, indent=indent, ensure_ascii=False) for row in conversations)
        feedback_json = json.dumps(build_feedback(labels), indent=1, ensure_ascii=False)
        (output_directory / f"demo-{name}-conversations.json").write_bytes(f"[\n{rows}\n]\n".encode())
        (output_directory / f"demo-{name}-feedback.json").write_bytes(f"{feedback_json}\n".encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[2])

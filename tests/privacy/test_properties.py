import json
import random
from pathlib import Path

import pytest

from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules
from traceloupe.traces.conversation import Conversation, Step

RULES = RedactionRules()
PERSONAL_VALUES = [
    "ana.silva@example.com",
    "+44 20 7946 0958",
    "4111 1111 1111 1111",
    "DE89370400440532013000",
    "078-05-1120",
    "192.168.1.20",
    "https://example.org/a?b=1",
    "sk-proj-abcDEF123456789xyz",
    "Renée Kowalczyk",
    "742 Evergreen Terrace",
    "Quillon Holdings",
]
FILLER = Path(__file__).with_name("leave-alone.txt").read_text(encoding="utf-8").split()
EDGE_CASES = [
    "\\",
    '"',
    "\n",
    "\t",
    "😀",
    "İ",
    "\\u00",
    "[EMAIL_1]",
    "Mr.",
    "first_name:",
    "Apt 4",
    "St",
    "Rose",
    "\ud800",
    "%40",
]


def generate_text(rng, vocabularies):
    return "".join(rng.choice(rng.choice(vocabularies)) + rng.choice([" ", " ", ", ", "\n"]) for _ in range(12))


def redact_text(text):
    return Redactor(RULES, Conversation("c", "test", [Step("user", text)])).redact_conversation().steps[0].text


@pytest.mark.parametrize("depth", range(4))
def test_values_are_redacted_in_nested_json_at_any_depth(depth):
    rng = random.Random(depth)
    for _ in range(100):
        value = rng.choice(PERSONAL_VALUES)
        edges = ["\n", '"', "\t", " é ", " 😀 ", "\r\n"]
        left, right = f"so{rng.choice(edges)}", f"{rng.choice(edges)}and so on"
        text = left + value + right
        for _ in range(depth):
            text = json.dumps({"content": text}, ensure_ascii=rng.random() < 0.5)
        redacted = redact_text(text)
        for _ in range(depth):
            redacted = json.loads(redacted)["content"]
        assert redacted.startswith(f"{left}[")
        assert redacted.endswith(f"_1]{right}")


def test_any_json_text_stays_valid():
    rng = random.Random(1)
    for _ in range(500):
        key = rng.choice(["text", "first_name", "password", "address", "phone"])
        value = {
            key: generate_text(rng, [PERSONAL_VALUES, FILLER, EDGE_CASES]),
            "zip": rng.choice([10004, "10004"]),
            "n": [10004.5],
        }
        assert len(json.loads(redact_text(json.dumps(value)))) == 3


def test_redaction_is_idempotent():
    rng = random.Random(2)
    for _ in range(500):
        redacted = redact_text(generate_text(rng, [PERSONAL_VALUES, FILLER, EDGE_CASES]))
        assert redact_text(redacted) == redacted


def test_restore_inverts_redaction():
    rng = random.Random(3)
    for _ in range(200):
        text = "; and ".join(rng.choices(PERSONAL_VALUES, k=6))
        redactor = Redactor(RULES)
        assert redactor.restore(redactor.redact_text(text)) == text

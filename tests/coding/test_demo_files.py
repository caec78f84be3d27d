import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from traceloupe.coding.taxonomy import Category, get_category_label
from traceloupe.review.labels import Label

FILES = Path(__file__).parents[2] / "test-files"


def load_demo_file(name):
    return json.loads((FILES / f"demo-{name}.json").read_bytes())


def test_committed_files_match_generator_output(tmp_path):
    subprocess.run([sys.executable, "-B", FILES / "generate" / "demo", tmp_path], check=True)
    written = sorted(tmp_path.iterdir())
    assert len(written) == 4
    for path in written:
        assert path.read_bytes() == (FILES / path.name).read_bytes(), "run: python test-files/generate/demo"


def test_small_demo_has_45_failures_with_twelve_codes_in_five_categories():
    document = load_demo_file("100-feedback")
    labels = [Label.model_validate(row) for row in document["feedback"]]
    categories = [Category.model_validate(row) for row in document["axial"]["categories"]]
    assert Counter(label.verdict for label in labels) == {"fail": 45, "pass": 55}
    used = {code for label in labels for code in label.codes}
    assert (len(used), len(categories)) == (12, 5)
    assert used == {code for category in categories for code in category.codes}
    assert all(get_category_label(label, category) is not None for label in labels for category in categories)
    assert len({json.dumps(row["messages"]) for row in load_demo_file("100-conversations")}) == 100


@pytest.mark.parametrize("name", ["100", "large"])
def test_first_failure_is_a_step_of_the_assistant(name):
    conversations = {row["id"]: row for row in load_demo_file(f"{name}-conversations")}
    for label in load_demo_file(f"{name}-feedback")["feedback"]:
        steps = [message for message in conversations[label["conversation_id"]]["messages"] if message["content"]]
        if label["verdict"] == "fail":
            assert steps[label["first_failure"]]["role"] in ("assistant", "tool")
        else:
            assert label["first_failure"] is None


def test_tool_error_predicts_tool_misuse_imperfectly_in_large_demo():
    document = load_demo_file("large-feedback")
    category = next(Category(**row) for row in document["axial"]["categories"] if row["id"] == "tool-misuse")
    flagged = {
        row["id"]: any(message["role"] == "tool" and '"error"' in message["content"] for message in row["messages"])
        for row in load_demo_file("large-conversations")
    }
    table = Counter(
        (get_category_label(Label(**row), category), flagged[row["conversation_id"]]) for row in document["feedback"]
    )
    assert table[True, True] + table[True, False] >= 125
    for truth in (True, False):
        assert 0.93 < table[truth, truth] / (table[truth, True] + table[truth, False]) < 1

from collections import Counter

from traceloupe.coding.taxonomy import Category
from traceloupe.datasets.examples import Example
from traceloupe.experiments.runs import Metric, Row, Score
from traceloupe.synthesis.coverage import build_cells, infer_config, sample_gap_combinations
from traceloupe.synthesis.dimensions import parse_spec
from traceloupe.synthesis.generator import ExampleGenerator
from traceloupe.synthesis.suggestions import from_categories, from_worst_slices
from traceloupe.synthesis.tasks import GenerationConfig, build_tasks

DIMENSIONS = {"issue": ["billing", "fraud"], "mood": ["calm", "angry"], "length": ["short", "long"]}
SPEC = parse_spec({"dimensions": DIMENSIONS, "exclude": [{"issue": "fraud", "mood": "calm"}]})


def build_rows(issue, mood, passes, fails):
    return [
        Row(
            example_id=f"{issue}{mood}{number}",
            metadata={"issue": issue, "mood": mood},
            scores=(Score(evaluator="ok", score=passed, status="PASS" if passed else "FAIL"),),
        )
        for number, passed in enumerate([True] * passes + [False] * fails)
    ]


def test_gaps_are_underfilled_or_failing_cells_that_no_rule_excludes():
    scored = (
        build_rows("billing", "calm", 9, 1) + build_rows("billing", "angry", 2, 0) + build_rows("fraud", "angry", 4, 3)
    )
    cells = build_cells(SPEC, SPEC.dimensions[:2], [row.metadata for row in scored], scored, Metric(name="ok"))
    assert [(cell.count, cell.is_possible, cell.is_failing) for cell in cells] == [
        (10, True, False),
        (2, True, False),
        (0, False, False),
        (7, True, True),
    ]
    assert cells[0].score.mean.value == 0.9
    added = sample_gap_combinations(
        SPEC, [(cell.values, cell.count_missing(minimum_count=4, extra_count=6)) for cell in cells]
    )
    assert Counter(tuple(combination.values()) for combination in added) == {
        ("billing", "angry", "short"): 1,
        ("billing", "angry", "long"): 1,
        ("fraud", "angry", "short"): 3,
        ("fraud", "angry", "long"): 3,
    }


def test_config_is_inferred_from_generated_examples():
    spec = parse_spec({"description": "A shop", "dimensions": {"mood": ["calm", "angry"]}, "reference_from": "mood"})
    config = GenerationConfig(design=spec, input_key="query")
    generator = ExampleGenerator(config, build_tasks([{"mood": "calm"}, {"mood": "angry"}]))
    generator.add_answer(0, "Could you tell me where my parcel is?")
    generator.add_answer(1, "This is the third time that I am asking!")
    assert infer_config([*generator.examples, Example(id="own", input="x", metadata={"a": 1})]) == config


def test_only_slices_that_fail_beyond_chance_become_dimensions():
    outcomes = [
        ({"channel": "voice" if n < 20 else "web", "day": n % 2, "user": f"u{n}"}, n < 14 or n in (50, 51))
        for n in range(100)
    ]
    assert [(dimension.name, dimension.values) for dimension in from_worst_slices(outcomes)] == [
        ("channel", ("voice",))
    ]


def test_category_descriptions_become_dimension_hints():
    [dimension] = from_categories([Category(id="a", name="Wrong dates", description="Mixes up day and month.")])
    assert dimension.values == ("Wrong dates",)
    assert "Mixes up day and month." in dimension.hints["Wrong dates"]

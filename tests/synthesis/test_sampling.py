from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from traceloupe.errors import InputError
from traceloupe.synthesis.dimensions import AGENT_PRESET, parse_spec, read_spec
from traceloupe.synthesis.sampling import read_combinations, select_combinations

SUPPORT = {"issue": ["billing", "login", "fraud"], "mood": ["calm", "angry"], "turns": [1, 2]}
CONSTRAINED_SPEC = parse_spec({"dimensions": SUPPORT, "exclude": [{"issue": ["fraud", "login"], "mood": "calm"}]})


def build_grid_spec(sizes, exclude=()):
    dimensions = {f"d{axis}": list(range(size)) for axis, size in enumerate(sizes)}
    return parse_spec({"dimensions": dimensions, "exclude": list(exclude)})


def count_combinations(rows):
    return Counter(tuple(row.values()) for row in rows)


def collect_pairs(rows):
    return {pair for row in rows for pair in combinations(row.items(), 2)}


def test_full_product_omits_excluded_combinations():
    rows = select_combinations(CONSTRAINED_SPEC, "full", repeat_count=3)
    assert set(count_combinations(rows).values()) == {3}
    assert len(rows) == 8 * 3
    assert {row["issue"] for row in rows if row["mood"] == "calm"} == {"billing"}


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 6), min_size=1, max_size=5), st.integers(1, 150), st.integers(0, 9))
def test_a_sample_is_balanced_in_values_and_in_combinations(sizes, count, seed):
    spec = build_grid_spec(sizes)
    rows = select_combinations(spec, count=count, seed=seed)
    assert len(rows) == count
    assert max(count_combinations(rows).values()) == -(-count // spec.size)
    for dimension in spec.dimensions:
        counts = [sum(row[dimension.name] == value for row in rows) for value in dimension.values]
        assert max(counts) - min(counts) <= 1


def test_sample_is_determined_by_seed():
    assert (
        select_combinations(build_grid_spec([5] * 4), seed=1)
        == select_combinations(build_grid_spec([5] * 4), seed=1)
        != select_combinations(build_grid_spec([5] * 4), seed=2)
    )


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(2, 4), min_size=3, max_size=5),
    st.lists(st.dictionaries(st.sampled_from(["d0", "d1", "d2"]), st.integers(0, 1), min_size=2), max_size=3),
)
def test_a_pairwise_cover_has_exactly_the_possible_pairs(sizes, rules):
    spec = build_grid_spec(sizes, rules)
    possible, cover = select_combinations(spec, "full"), select_combinations(spec, "pairwise")
    assert collect_pairs(cover) == collect_pairs(possible)
    assert (
        count_combinations(cover).keys() | count_combinations(select_combinations(spec, count=7)).keys()
        <= count_combinations(possible).keys()
    )


def test_large_product_is_sampled_and_covered_without_enumeration():
    spec = build_grid_spec([6] * 20, [{"d18": 0, "d19": [0, 1]}])
    assert len(count_combinations(select_combinations(spec, count=60))) == 60
    cover = select_combinations(spec, "pairwise")
    assert len(collect_pairs(cover)) == 190 * 36 - 2
    assert len(cover) < 110
    with pytest.raises(InputError, match="pairwise"):
        select_combinations(spec, "full")


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([], "must be an object"),
        ({}, "no dimensions"),
        ({"mood": "calm"}, "“mood” is not a list"),
        ({"mood": []}, "“mood” has 0 values"),
        ({"mood": ["a", "a"]}, "“a” twice"),
        ({"dimensions": SUPPORT, "exclude": [{"mood": "clam"}]}, "mood = clam"),
        ({"dimensions": SUPPORT, "exclude": [{"mood": ["calm", "angry"]}]}, "exclude every combination"),
        ({"dimensions": SUPPORT, "excludes": []}, "unknown key, “excludes”"),
        ({"dimensions": SUPPORT, "reference_from": "intent"}, "no dimension “intent”"),
    ],
)
def test_invalid_dimensions_raise_input_error_with_cause(value, message):
    with pytest.raises(InputError, match=message):
        select_combinations(parse_spec(value))


def test_spec_round_trips_through_dict():
    spec = CONSTRAINED_SPEC.add_dimensions(AGENT_PRESET).replace(description="A shop", reference_from="issue")
    assert parse_spec(spec.to_dict()) == spec
    assert read_spec(b"{mood: ['calm', true,],}", "d.json").dimensions[0].values == ("calm", True)


def test_supplied_combinations_are_validated_against_the_spec():
    assert read_combinations(b"Issue,mood,turns\nFraud,angry,2\n", "t.csv", CONSTRAINED_SPEC) == [
        {"issue": "fraud", "mood": "angry", "turns": 2}
    ]
    with pytest.raises(InputError, match="ruled out"):
        read_combinations(b"issue,mood,turns\nfraud,calm,2\n", "t.csv", CONSTRAINED_SPEC)
    with pytest.raises(InputError, match="“sad”, which is not a value of “mood”"):
        read_combinations(b'{"issue": "fraud", "mood": "sad", "turns": 1}', "t.jsonl", CONSTRAINED_SPEC)


def test_values_match_regardless_of_case_width_and_spacing():
    spec = parse_spec(
        {"dimensions": {"a": ["no way ", "x", "X"], "b": [0, 1]}, "exclude": [{"a": "No way.", "b": "0"}]}
    )
    assert spec.exclude == ({"a": ("no way",), "b": (0,)},)
    listed = read_combinations("a,b\nNO\u00a0WAY,１\nx,0\nX,0\n".encode(), "t.csv", spec)
    assert listed == [{"a": "no way", "b": 1}, {"a": "x", "b": 0}, {"a": "X", "b": 0}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"a": ["x"], "a": ["y"]}', "“a” twice"), ('{"a": ["x", " "]}', "blank value"), ("{“a”: [“x”]}", "curly quotes")],
)
def test_duplicate_key_blank_value_and_curly_quotes_are_reported(text, cause):
    with pytest.raises(InputError, match=cause):
        read_spec(text.encode(), "d.json")

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from traceloupe.datasets.examples import Dataset, Example, Generated, Source
from traceloupe.datasets.export import EXPORT_FORMATS, export_dataset
from traceloupe.datasets.reader import read_dataset
from traceloupe.errors import InputError, NewerVersionError
from traceloupe.privacy.rules import RedactionRules


def read_examples(text, name="rows.json", notices=None):
    text = text if isinstance(text, str) else json.dumps(text)
    return read_dataset(text.encode(), name, ([] if notices is None else notices).append).examples


def list_pairs(examples):
    return [(example.input, example.reference) for example in examples]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '[{"input": "Hi", "reference": "Hello"}, {"input": "Bye"}]'),
        ("a.json", "// cases\n[\n  {input: 'Hi', reference: 'Hello',},\n  {input: \"Bye\"}, /* more */\n]"),
        ("a.json", '\ufeff{"examples": [{"Input": "Hi", "expected_output": "Hello"}, {"Input": "Bye"}]}'),
        ("a.jsonl", '{"input": "Hi", "reference": "Hello",}\r\n\r\n{"input": "Bye"}\r\n'),
        ("a.json", '{"input": "Hi", "reference": "Hello"},\n{"input": "Bye"}'),
        ("a.csv", "input,reference\nHi,Hello\nBye,\n"),
        ("a.csv", "My cases\n\nQuestion;Expected answer\nHi;Hello\n;\nBye;\n"),
        ("a.csv", "```csv\ninput,reference\nHi,Hello \nBye,\n```\n"),
        ("a.jsonl", '```\r{"input": "Hi", "reference": "Hello"}\r{"input": "Bye"}\r```'),
        ("a.txt", "input\treference\nHi\tHello\nBye\t\n"),
    ],
)
def test_json_jsonl_csv_and_tsv_variants_give_the_same_examples(name, text):
    assert list_pairs(read_examples(text, name)) == [("Hi", "Hello"), ("Bye", None)]


def test_csv_columns_make_objects_metadata_and_splits():
    [example] = read_examples(
        'id,input.city,input.tags,reference,tier,splits\n007,Oslo,"[1, 2]",1.10,gold,"a, b"\n', "a.csv"
    )
    assert example == Example(
        id="007", input={"city": "Oslo", "tags": [1, 2]}, reference="1.10", metadata={"tier": "gold"}, splits=("a", "b")
    )


def test_missing_id_is_derived_from_input_and_unique_for_duplicates():
    first = read_examples([{"input": "a", "reference": "x"}, {"input": "a"}, {"input": "b"}])
    second = read_examples([{"input": "b"}, {"input": "a", "reference": "corrected"}])
    assert len({example.id for example in first}) == 3
    assert [example.id for example in second] == [first[2].id, first[0].id]


def test_bare_values_and_objects_are_inputs():
    notices = []
    assert list_pairs(read_examples(["a", 2])) == [("a", None), (2, None)]
    assert list_pairs(read_examples([{"query": "a", "user": 1}], notices=notices)) == [
        ({"query": "a", "user": 1}, None)
    ]
    assert "each whole row" in notices[0]


def test_genkit_rows_keep_their_output_context_and_trace():
    [example] = read_examples([{"testCaseId": "t", "input": "q", "output": "a", "context": ["c"], "traceIds": ["abc"]}])
    assert example == Example(id="t", input="q", output="a", context=("c",), source=Source(conversation_id="abc"))


def test_phoenix_output_is_read_as_reference():
    row = {"id": "e", "node_id": "n", "input": {"q": 1}, "output": {"a": 2}, "metadata": {"span_kind": "LLM"}}
    for text, name in ((row, "a.jsonl"), ({"data": {"dataset_id": "d", "examples": [row]}}, "a.json")):
        [example] = read_examples(text, name)
        assert (example.id, example.reference, example.output, example.is_private) == ("e", {"a": 2}, None, True)


def test_traceloupe_fields_are_restored_from_phoenix_csv():
    header = "id,node_id,input.input,output.reference,metadata.traceloupe.source.span_id,metadata.traceloupe.wrapped"
    [example] = read_examples(f'{header},input.n\na,X,Hi,Hello,s,"[""input"", ""reference""]",\n', "a.csv")
    assert example == Example(id="a", input="Hi", reference="Hello", source=Source(span_id="s"))


def test_numbers_in_cells_stay_text_with_a_notice():
    notices = []
    assert read_examples("input.count,input.city\n3,Oslo\n", "a.csv", notices)[0].input == {
        "count": "3",
        "city": "Oslo",
    }
    assert "“count”" in notices[0]


def test_an_output_column_is_not_silently_taken_for_the_reference():
    notices = []
    [example] = read_examples("input,output\nq,a\n", "a.csv", notices)
    assert (example.reference, example.output) == (None, "a")
    assert "name it “reference”" in notices[0]


def test_a_real_phoenix_export_is_read(shared):
    examples = read_dataset((shared / "traces/phoenix/dataset-export.csv").read_bytes(), "export.csv").examples
    assert examples[0].input["input"].startswith("You are generating")
    assert isinstance(examples[0].reference["output"], str)
    assert all(example.is_private for example in examples)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", "", "holds no examples"),
        ("a.json", '[\n{"input": "a"},\n{"input" "b"}]', "line 3"),
        ("a.jsonl", '{"input": "a"}\n\n{"input": "b', "Line 3 of a.jsonl"),
        ("a.json", '[{"input": "a"}, {"inptu": "b"}]', "Example 2 .* has no input. It has “inptu”"),
        ("a.json", '[{"id": 1, "input": "a"}, {"id": "1", "input": "b"}]', "2 examples have the id “1”"),
        ("a.json", '[{"input": NaN}]', "NaN is not a JSON value"),
        ("a.json", '[{"input": "\\ud83d"}]', "not valid JSON"),
        ("a.json", "[" * 5000, "not valid JSON"),
        ("a.json", '{"inputs": [{}, {}], "outputs": [{}]}', "differ in length"),
        ("a.json", '{"format": "traceloupe.feedback"}', "“traceloupe.feedback” file"),
        ("a.csv", "city,country\nOslo,Norway\n", "It has “city”, “country”"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_file_raises_input_error_with_cause(name, text, message):
    with pytest.raises(InputError, match=message):
        read_examples(text, name)


def test_a_newer_file_is_refused():
    with pytest.raises(NewerVersionError):
        read_examples({"format": "traceloupe.dataset", "version": 2})


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["input", "reference", "a"]), inner),
    max_leaves=4,
)
examples = st.builds(
    Example,
    id=st.text("abc1", min_size=1),
    input=values,
    reference=values,
    output=values,
    metadata=st.dictionaries(st.sampled_from(["source", "id", "mood", "input"]), values),
    splits=st.sampled_from([(), ("test",), ("a", "b")]),
    context=st.sampled_from([(), ("passage",)]),
    source=st.sampled_from([None, Source(), Source(conversation_id="c", span_id="s")]),
    generated=st.sampled_from([None, Generated(model="m", prompt="p")]),
    redacted=st.booleans(),
)


@pytest.mark.parametrize("shape", EXPORT_FORMATS)
@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(examples, min_size=1, max_size=3, unique_by=lambda example: example.id))
def test_every_export_format_round_trips(shape, original):
    text = export_dataset(Dataset(name="n", examples=original), shape, RedactionRules(enabled=False))
    assert [example.model_dump() for example in read_examples(text, "n" + EXPORT_FORMATS[shape].suffix)] == [
        e.model_dump() for e in original
    ]


@pytest.mark.parametrize("shape", EXPORT_FORMATS)
def test_export_redacts_every_field(shape):
    mail = "ada@example.com"
    example = Example(
        id=mail,
        input={"to": mail},
        reference=mail,
        output=[mail],
        context=(mail,),
        metadata={"note": mail},
        source=Source(conversation_id=mail),
        generated=Generated(model="m", prompt=mail),
    )
    dataset = Dataset(name="n", description=f"From {mail}", examples=(example, Example(id="plain", input="hello")))
    text = export_dataset(dataset, shape)
    assert mail not in text
    copy, plain = read_examples(text, "n" + EXPORT_FORMATS[shape].suffix)
    assert (copy.input, copy.reference, copy.redacted) == ({"to": "[EMAIL_1]"}, "[EMAIL_1]", True)
    assert plain == dataset.examples[1]


def test_phoenix_export_appends_parallel_lists_of_objects():
    original = (Example(id="a", input="text", reference=1, splits=("test",)), Example(id="b", input={"q": 1}))
    body = json.loads(export_dataset(Dataset(name="n", examples=original), "phoenix"))
    assert body["action"] == "append"
    assert body["inputs"] == [{"input": "text"}, {"q": 1}]
    assert body["outputs"] == [{"reference": 1}, {}]
    assert (body["example_ids"], body["splits"]) == (["a", "b"], [["test"], None])


def test_phoenix_node_ids_are_replaced_on_export_and_restored_on_import():
    examples = (Example(id="RGF0YXNldEV4YW1wbGU6NDI=", input={"q": 1}), Example(id="é1", input={"q": 2}))
    exported = export_dataset(Dataset(name="n", examples=examples), "phoenix")
    assert json.loads(exported)["example_ids"] == ["phoenix-example-42", "é1"]
    assert [example.id for example in read_examples(exported, "a.json")] == [example.id for example in examples]

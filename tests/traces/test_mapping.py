"""User-defined mappings for records and span attributes."""

from tests.support.reading import format_steps, load, make_otlp, make_span, read_single
from traceloupe.traces.field_paths import list_field_paths, resolve_path
from traceloupe.traces.mapping import Mapping, Mappings
from traceloupe.traces.options import ReadOptions
from traceloupe.traces.rereader import Rereader

RECORD = {"ref": 7, "ticket": '{"the text": "Hi"}', "calls": [{"said": "Draft"}, {"said": "Hello"}], "kb": ["doc"]}
MAPPING = Mapping(input='ticket."the text"', output="calls[-1].said", context="kb", id="ref", label="length(kb)")
MAPPINGS = Mappings(mappings=(MAPPING,))


def test_mapping_applies_only_to_matching_records():
    assert load([RECORD])[1].unmapped == 1
    (mapped, other), report = load([RECORD, {"question": "A", "answer": "B"}], options=ReadOptions(MAPPINGS))
    assert format_steps(mapped) == ["user: Hi", "retrieval: doc", "assistant: Hello"]
    assert mapped.id.startswith("7-") and mapped.metadata["label"] == 1
    assert (format_steps(other), report.unmapped) == (["user: A", "assistant: B"], 0)


def test_mapping_overrides_standard_keys_case_insensitively():
    options = ReadOptions(Mappings(mappings=(Mapping(input="Final Prompt", output="Text (v2)"),)))
    table = "role,content,final_prompt,text (v2)\nuser,x,Hi,Hello\n"
    assert format_steps(read_single(table, options=options)) == ["user: Hi", "assistant: Hello"]


def test_rereader_output_equals_reloading():
    rereader = Rereader("file0", MAPPINGS)
    reparsed = [result.conversation for stored in load([RECORD, RECORD])[0] for result in rereader.read(stored)]
    assert reparsed == load([RECORD, RECORD], options=ReadOptions(MAPPINGS))[0]


def test_every_listed_path_resolves():
    paths = list_field_paths(RECORD)
    assert {MAPPING.input, MAPPING.output, "calls[*].said"} <= paths.keys()
    assert [path for path in paths if resolve_path(path, RECORD) is None] == []


def test_invalid_expression_resolves_to_none():
    assert resolve_path("calls[0", RECORD) is None and resolve_path("abs(kb)", RECORD) is None


def test_custom_attribute_keys_are_read():
    content = make_otlp(make_span(1, {"app.asked": "Hi", "app.said": "Hello", "app.plan": "gold"}))
    keys = Mappings(attributes={"input": ("app.asked",), "output": ("app.said",), "metadata": ("app.plan",)})
    assert not read_single(content).has_text
    conversation = read_single(content, options=ReadOptions(keys))
    assert (format_steps(conversation), conversation.metadata) == (
        ["user: Hi", "assistant: Hello"],
        {"app.plan": "gold"},
    )

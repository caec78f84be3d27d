"""The API retains what it knows about its inputs: their paths, the unread files and the traces of each thread."""

import json

import pytest
from click.testing import CliRunner

import traceloupe
from tests.support.monitoring import CHECK
from traceloupe.cli.main import main
from traceloupe.judges.files import JudgeFile


@pytest.fixture
def judge_path(tmp_path):
    path = tmp_path / "judges.json"
    path.write_text(JudgeFile(judges=[CHECK]).to_json())
    return path


@pytest.fixture
def trace_path(tmp_path):
    """Forty traces in twenty threads."""
    rows = [
        {
            "id": f"t{index}",
            "thread_id": f"s{index // 2}",
            "messages": [{"role": "user", "content": f"Question {index}"}, {"role": "assistant", "content": "Yes."}],
        }
        for index in range(40)
    ]
    path = tmp_path / "traces" / "chats.json"
    path.parent.mkdir()
    path.write_text(json.dumps(rows))
    return path


@pytest.mark.parametrize(
    "select",
    [
        lambda partial, complete: partial[:10][::2],
        lambda partial, complete: partial.copy(),
        lambda partial, complete: partial + complete,
        lambda partial, complete: complete + partial,
    ],
    ids=["slice", "copy", "left_operand", "right_operand"],
)
def test_threshold_fails_on_list_derived_from_truncated_input(select, judge_path, trace_path, tmp_path):
    truncated_path = tmp_path / "truncated.json"
    truncated_path.write_text(trace_path.read_text()[:-50])
    judges, complete = traceloupe.load_judges(judge_path), traceloupe.read(trace_path)
    conversations = select(traceloupe.read(truncated_path), complete)
    assert not traceloupe.monitor(judges, conversations, threshold=0.9, gate_on="flagged").passed
    assert traceloupe.monitor(judges, complete[:10], threshold=0.9, gate_on="flagged").passed


@pytest.mark.parametrize("is_directory", [False, True])
def test_save_report_refuses_to_replace_input(is_directory, judge_path, trace_path):
    conversations = traceloupe.read(trace_path.parent if is_directory else trace_path)
    report = traceloupe.monitor(traceloupe.load_judges(judge_path), conversations)
    for path in (trace_path, judge_path):
        expected = path.read_bytes()
        with pytest.raises(traceloupe.TraceloupeError):
            traceloupe.save_report(report, path)
        assert path.read_bytes() == expected


@pytest.mark.parametrize("extension", ["json", "csv", "html"])
def test_save_report_replaces_earlier_report_in_input_directory(extension, judge_path, trace_path):
    judges, conversations = traceloupe.load_judges(judge_path), traceloupe.read(trace_path.parent)
    path = trace_path.with_name(f"report.{extension}")
    traceloupe.save_report(traceloupe.monitor(judges, conversations[:5]), path)
    previous = path.read_bytes()
    traceloupe.save_report(traceloupe.monitor(judges, conversations), path)
    assert path.read_bytes() != previous


@pytest.mark.parametrize("code", [CHECK.category.codes[0], "added after the judge was exported"])
def test_monitor_derives_thread_labels_from_trace_labels(code, judge_path, trace_path, tmp_path):
    category = CHECK.category
    feedback = [
        {"conversation_id": trace.id, "verdict": "pass", "picked_by": "random"}
        | ({"verdict": "fail", "codes": [code], "fully_coded": True} if index % 8 == 1 else {})
        for index, trace in enumerate(traceloupe.read(trace_path))
    ]
    categories = [{"id": category.id, "name": category.name, "codes": [code]}]
    labels_path = tmp_path / "labels.json"
    labels_path.write_text(json.dumps({"feedback": feedback, "axial": {"categories": categories}}))
    threads = traceloupe.read(trace_path, threads=True)
    report = traceloupe.monitor(traceloupe.load_judges(judge_path), threads, labels=labels_path)
    arguments = ["monitor", judge_path, trace_path, "--threads", "--labels", labels_path, "--json"]
    printed = json.loads(CliRunner().invoke(main, list(map(str, arguments))).stdout)
    assert report.categories[0].overall.failure_rate.value == 0.25
    assert printed["categories"][0]["overall"]["failure_rate"]["value"] == 0.25

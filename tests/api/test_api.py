import asyncio
import json
import os
import pickle
import signal
import subprocess
import sys
import threading

import pytest
from click.testing import CliRunner

import traceloupe
from tests.support.judging import RUDE, SAMPLES, judge_rudeness, make_judged_chat
from tests.support.monitoring import CHECK, DEMO_JUDGES, DEMO_TRACES, make_validated_judge
from tests.support.provider import FakeProvider
from tests.support.retrieval import QUESTIONS, serve_retrieval_app
from traceloupe.cli.main import main
from traceloupe.judges.files import JudgeFile
from traceloupe.judges.judge import Judge
from traceloupe.native.event_loop import run_sync
from traceloupe.privacy.rules import RedactionRules

PROMPTED = make_validated_judge(Judge(category=RUDE, prompt="Is it rude?", provider="compatible", model="test-model"))
CHATS = [make_judged_chat(str(number), rude=number % 4 == 0) for number in range(20)]


@pytest.fixture
def provider(monkeypatch):
    with FakeProvider(judge_rudeness) as provider:
        monkeypatch.setenv("TRACELOUPE_BASE_URL", provider.url)
        monkeypatch.setenv("TRACELOUPE_MODEL", "test-model")
        yield provider


@pytest.fixture
def load(tmp_path):
    def run(*judges, **options):
        (tmp_path / "judges.json").write_text(JudgeFile(judges=judges).to_json())
        return traceloupe.load_judges(tmp_path / "judges.json", **options)

    return run


def test_public_names_are_exported():
    functions = """compare evaluate export_dataset extract failure_rate judge load_dataset load_judges load_results
        make_dataset monitor parse read redact save_dataset save_report stream synthesize synthesize_questions
        failure_dimensions plan_gaps plan_messages plan_questions propose_dimensions
        create_judge load_audit sample_audit"""
    types = """Answer BoundJudge Check Chunking Comparison Conversation Dataset Endpoint Example Judged MonitorReport
        Prompt ProviderOptions RedactionRules Results Row Step Synthesis TraceloupeError Verdict Audit"""
    assert traceloupe.__all__ == sorted([*types.split(), *functions.split()])
    assert set(traceloupe.__all__) <= set(dir(traceloupe))
    assert [getattr(traceloupe, name).__name__ for name in traceloupe.__all__] == traceloupe.__all__
    assert not hasattr(traceloupe, "nothing")


def test_importing_the_package_or_the_command_loads_no_core():
    command = [sys.executable, "-c", "import sys, traceloupe.cli.main; print(*sys.modules)"]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    loaded = sorted(name for name in modules if name.startswith(("traceloupe", "pydantic")))
    assert loaded == ["traceloupe", "traceloupe.cli", "traceloupe.cli.main", "traceloupe.errors"]


def test_reading_parsing_and_streaming_agree():
    file = SAMPLES / "demo-100-conversations.json"
    sources = traceloupe.read(file), traceloupe.stream(file), traceloupe.parse(json.loads(file.read_bytes()))
    first, *others = ([(conversation.id, conversation.digest) for conversation in source] for source in sources)
    assert len(first) == 100 and others == [first, first]


def test_missing_file_raises_traceloupe_error():
    for function in (traceloupe.read, traceloupe.load_judges, traceloupe.load_dataset, traceloupe.load_results):
        with pytest.raises(traceloupe.TraceloupeError, match=r"missing\.json"):
            function("missing.json")


def test_monitor_gives_the_report_of_the_command():
    flags = ["--json", "--sample", "200", "--seed", "3", "--by", "channel", "--threshold", "10%"]
    printed = CliRunner().invoke(main, ["monitor", str(DEMO_JUDGES), str(DEMO_TRACES), *flags]).stdout
    judges, traffic = traceloupe.load_judges(DEMO_JUDGES), traceloupe.stream(DEMO_TRACES)
    report = traceloupe.monitor(judges, traffic, sample=200, seed=3, by="channel", threshold=0.1)
    assert report.to_json() == printed and not report.passed


def test_monitor_report_redacts_the_judges_custom_terms(load, tmp_path):
    rules = RedactionRules().hiding("Falcon")
    (tmp_path / "terms.json").write_text(rules.lists.to_json())
    judge, chats = CHECK.replace(redaction=rules.portable), [make_judged_chat("a", metadata={"team": "Falcon"})]
    with pytest.raises(traceloupe.TraceloupeError, match="redaction terms"):
        traceloupe.monitor(load(judge), chats, by="team")
    assert "Falcon" not in traceloupe.monitor(load(judge, terms=tmp_path / "terms.json"), chats, by="team").to_json()


def test_api_functions_run_inside_a_running_event_loop(provider, load):
    async def convert_to_uppercase(text):
        return text.upper()

    async def run_notebook():
        [judge] = load(PROMPTED)
        assert judge(CHATS[0]).outcome == "present"
        assert [judged.verdict.outcome for judged in traceloupe.judge(judge, CHATS[:2])] == ["present", "absent"]
        assert traceloupe.monitor(judge, CHATS).categories[0].overall.corrected.value == pytest.approx(0.1625)
        assert traceloupe.evaluate(traceloupe.make_dataset("a", ["hi"]), convert_to_uppercase).rows[0].output == "HI"
        assert traceloupe.evaluate(traceloupe.extract(CHATS), evaluators=[judge]).summary["Rudeness"].failed == 5

    asyncio.run(run_notebook())


def test_interrupting_a_notebook_stops_the_work():
    ended = threading.Event()

    async def run_work():
        try:
            await asyncio.sleep(0.1)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            await asyncio.sleep(60)
        finally:
            ended.set()

    async def run_cell():
        with pytest.raises(KeyboardInterrupt):
            run_sync(run_work())

    # As in a notebook, whose loop leaves the signal to Python.
    previous_handler, loop = signal.signal(signal.SIGINT, signal.default_int_handler), asyncio.new_event_loop()
    try:
        loop.run_until_complete(run_cell())
    finally:
        loop.close()
        signal.signal(signal.SIGINT, previous_handler)
    assert ended.is_set()


def test_changed_model_disables_correction(provider, load, caplog):
    [other] = load(PROMPTED, provider=traceloupe.ProviderOptions(base_url=provider.url, model="other"))
    assert traceloupe.failure_rate(other, {"present": 1, "absent": 3}).corrected is None
    assert "than the one that was validated" in caplog.text


def test_cost_cap_stops_the_run_before_any_request(provider, load, monkeypatch):
    monkeypatch.setenv("TRACELOUPE_PRICE", "1000/1000")
    monkeypatch.setenv("TRACELOUPE_MAX_COST", "0.01")
    with pytest.raises(traceloupe.TraceloupeError, match="cap"):
        load(PROMPTED)[0].map(CHATS)
    assert not provider.requests


def test_invalid_cost_cap_is_rejected(provider, load, monkeypatch):
    monkeypatch.setenv("TRACELOUPE_MAX_COST", "plenty")
    with pytest.raises(traceloupe.TraceloupeError, match="max_cost"):
        load(PROMPTED)


def test_the_dask_recipe_on_a_local_cluster(provider, load, monkeypatch):
    import dask.bag
    from dask.distributed import Client

    monkeypatch.setenv("TRACELOUPE_API_KEY", "key-of-the-workers")
    provider.key = "key-of-the-workers"
    [judge] = load(PROMPTED)
    assert b"key-of-the-workers" not in pickle.dumps(judge)
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        assert os.getpid() not in client.run(os.getpid).values()
        verdicts = dask.bag.from_sequence(CHATS, npartitions=4).map_partitions(judge.map)
        outcomes = dict(verdicts.map(lambda verdict: verdict.outcome).frequencies().compute())
    assert (outcomes, len(provider.requests)) == ({"present": 5, "absent": 15}, 20)
    assert traceloupe.failure_rate(judge, outcomes) == traceloupe.monitor(judge, CHATS).categories[0].overall


def test_compare_detects_an_improved_flow_from_saved_results(tmp_path):
    def is_grounded(output, context):
        return bool(context)

    questions = traceloupe.load_dataset(QUESTIONS)
    with serve_retrieval_app() as url:
        for flow in ("answer", "answerV2"):
            results = traceloupe.evaluate(questions, f"{url}/{flow}", evaluators=["regex", is_grounded], traces=url)
            results.save(tmp_path / f"{flow}.json")
    assert results.summary["is_grounded"].passed > len(questions.examples) / 2
    before, after = (traceloupe.load_results(tmp_path / f"{flow}.json") for flow in ("answer", "answerV2"))
    assert {change.metric.name: change.verdict for change in traceloupe.compare(before, after).changes}[
        "regex"
    ] == "better"


def test_a_failed_row_is_kept_and_saved_results_are_redacted(tmp_path, caplog):
    dataset = traceloupe.make_dataset("mail", ["ada@example.com", "nobody"])
    results = traceloupe.evaluate(dataset, lambda text: text.split("@")[1])
    assert [(row.output, bool(row.error)) for row in results.rows] == [("example.com", False), (None, True)]
    assert "1 of 2 rows have an error" in caplog.text
    results.save(tmp_path / "results.json")
    assert "ada@" not in (tmp_path / "results.json").read_text()


def test_synthesis_gives_datasets_that_are_versioned_like_any_other(provider, monkeypatch, tmp_path):
    monkeypatch.setenv("TRACELOUPE_DATASETS", str(tmp_path))
    provider.answer = lambda request: None
    dataset = traceloupe.synthesize({"mood": ["calm", "angry"]}, 2)
    assert {example.metadata["mood"] for example in dataset.examples} == {"calm", "angry"}
    assert [traceloupe.save_dataset(dataset, "moods").version for _ in range(2)] == [1, 1]
    [question] = traceloupe.synthesize_questions(SAMPLES / "datasets/returns-policy.md", count=1).examples
    assert question.reference and question.context


def test_a_stopped_experiment_resumes_and_an_edited_evaluator_scores_again():
    dataset, received_inputs = traceloupe.make_dataset("letters", ["a", "b", "c"]), []

    def record_input(text):
        received_inputs.append(text)
        return text

    def stop_after_one(progress):
        raise traceloupe.TraceloupeError("Enough.")

    with pytest.raises(traceloupe.TraceloupeError) as stopped:
        traceloupe.evaluate(
            dataset, record_input, evaluators=[lambda _: 0], max_concurrency=1, on_progress=stop_after_one
        )
    results = traceloupe.evaluate(dataset, record_input, evaluators=[lambda _: 1], resume=stopped.value.partial)
    assert (sorted(received_inputs), [row.scores[0].score for row in results.rows]) == (["a", "b", "c"], [1, 1, 1])


def test_a_plan_is_previewed_pasted_into_and_its_gaps_filled(provider):
    provider.answer = lambda request: None
    moods = {"mood": ["calm", "angry"]}
    plan = traceloupe.plan_messages(moods, 4)
    assert plan.estimate().calls == 4 and not provider.requests
    assert (len(plan.write(2).examples), len(plan.remaining)) == (2, 2)
    assert "## Task 2" in plan.prompt()
    plan.paste('{"answers": [{"task": 1, "message": "Hi"}, {"task": 2, "message": "Where on earth is my parcel?"}]}')
    [reject] = plan.rejects
    plan.restore(reject)
    assert (reject.message, len(plan.dataset.examples), plan.remaining) == ("Hi", 4, [])
    results = traceloupe.evaluate(plan.dataset, str, evaluators=[lambda metadata: metadata["mood"] == "calm"])
    assert traceloupe.plan_gaps(plan.dataset, moods, results, each=2).remaining == [{"mood": "angry"}] * 2


def test_dimensions_come_from_failures():
    dimensions = traceloupe.failure_dimensions(SAMPLES / "demo-100-feedback.json")
    assert len(traceloupe.plan_messages(dimensions, strategy="full").remaining) == 5


def test_python_values_are_coerced():
    first = traceloupe.make_dataset("a", [{"input": "x", "reference": float("nan"), "topic": "t"}, 7])
    assert [(example.input, example.reference) for example in first.examples] == [("x", None), (7, None)]
    assert traceloupe.make_dataset("a", first.examples) == first
    assert len(traceloupe.plan_messages({"a": ("x", "y"), "b": range(2)}, strategy="full").remaining) == 4


def test_invalid_arguments_raise_traceloupe_error():
    dataset = traceloupe.make_dataset("a", [{"input": "x", "topic": "t"}])
    results = traceloupe.evaluate(dataset, str, evaluators=lambda output: True)
    for invalid_call, cause in [
        (lambda: traceloupe.make_dataset("a", "hello"), "`examples`"),
        (lambda: traceloupe.plan_messages({"a": ["x"]}, strategy="pairs"), "not a strategy"),
        (lambda: results.by("topics"), "The fields are: topic"),
    ]:
        with pytest.raises(traceloupe.TraceloupeError, match=cause):
            invalid_call()

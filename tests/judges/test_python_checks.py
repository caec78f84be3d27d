"""Judges that are Python functions, in the command and the API."""

import json
import pickle

import pytest
from click.testing import CliRunner

import traceloupe
from tests.support.host import MemoryHost
from tests.support.judging import NOW, RUDE, SETTINGS, create_labelled_project, make_judged_chat, run_async
from traceloupe.cli.main import main
from traceloupe.errors import InputError
from traceloupe.exchange.share.builder import ShareBuilder
from traceloupe.experiments.evaluators.catalog import build_judge_metric
from traceloupe.experiments.worker_executor import WorkerTask
from traceloupe.judges import checks
from traceloupe.judges.checks import Check
from traceloupe.judges.files import JudgeFile, import_judges
from traceloupe.judges.judge import Judge
from traceloupe.judges.python_checks import TEMPLATE
from traceloupe.judges.runs.executor import apply_check
from traceloupe.judges.runs.runner import JudgeRunner
from traceloupe.privacy.rules import RedactionRules

TRACE = {"gold": {"calls": [{"name": "refund"}]}, "messages": [{"role": "user", "content": "Refund me."}]}


def is_rude(conversation):
    return "fool" in conversation["steps"][-1]["text"]


@pytest.fixture
def judge_file(tmp_path):
    """A judge that creates the file `loaded` beside it when its source is executed."""
    source = (
        f"open({str(tmp_path / 'loaded')!r}, 'w').close()\n"
        "def judge(conversation):\n    print('noise')\n    return True, conversation['fields']['gold.calls'][0]['name']"
    )
    path = tmp_path / "judges.json"
    path.write_text(JudgeFile(judges=[Judge(category=RUDE, check=Check(kind="python", value=source))]).to_json())
    return path


@pytest.mark.parametrize("command", ["judge", "monitor"])
@pytest.mark.parametrize(("flags", "exit_code", "is_loaded"), [([], 2, False), (["--allow-code"], 0, True)])
def test_command_executes_code_only_with_allow_code(judge_file, command, flags, exit_code, is_loaded):
    result = CliRunner().invoke(main, [command, str(judge_file), "-", *flags], input=json.dumps(TRACE))
    assert (result.exit_code, judge_file.with_name("loaded").exists()) == (exit_code, is_loaded)


def test_function_reads_nested_fields_and_its_prints_stay_out_of_the_results(judge_file):
    result = CliRunner().invoke(
        main, ["judge", str(judge_file), "-", "--json", "--allow-code"], input=json.dumps(TRACE)
    )
    line = json.loads(result.stdout)
    assert (line["outcome"], line["explanation"]) == ("present", "refund")


def test_api_loads_code_only_with_allow_code(judge_file):
    with pytest.raises(InputError):
        traceloupe.load_judges(judge_file)
    assert len(traceloupe.load_judges(judge_file, allow_code=True)) == 1


def test_consent_does_not_survive_serialization():
    allowed = Check(kind="python", value="def judge(conversation): return True").allow_code()
    with pytest.raises(InputError):
        Check.model_validate_json(allowed.model_dump_json()).test(make_judged_chat("a"))


def test_judge_created_from_a_function_is_picklable():
    judge = pickle.loads(pickle.dumps(traceloupe.create_judge(is_rude, "Rudeness")))
    results = traceloupe.judge(judge, [make_judged_chat("a", rude=True), make_judged_chat("b")])
    assert [judged.verdict.outcome for judged in results] == ["present", "absent"]


@pytest.mark.parametrize("body", ["return None", "return 'no'", "raise SystemExit", "1 / 0", "while True: pass"])
def test_exception_timeout_or_other_return_type_is_an_error(body, monkeypatch):
    monkeypatch.setattr(checks, "CHECK_TIMEOUT_SECONDS", 0.2)
    check = Check(kind="python", value=f"def judge(conversation):\n    {body}").allow_code()
    assert apply_check(check, "", make_judged_chat("a")).outcome == "error"


def test_explanation_is_redacted():
    check = Check(kind="python", value="def judge(conversation): return True, 'To ada@example.com'").allow_code()
    assert "example.com" not in check.test(make_judged_chat("a")).explanation


@pytest.mark.parametrize("body", ["return True, 'the zorblat plan'", "raise ValueError('the zorblat plan')"])
def test_api_redacts_listed_terms_in_explanation(tmp_path, body):
    judge = Judge(category=RUDE, check=Check(kind="python", value=f"def judge(conversation): {body}"))
    (tmp_path / "judges.json").write_text(JudgeFile(judges=[judge]).to_json())
    (tmp_path / "terms.json").write_text(RedactionRules(terms=("zorblat",)).lists.to_json())
    [bound] = traceloupe.load_judges(tmp_path / "judges.json", terms=tmp_path / "terms.json", allow_code=True)
    [judged] = traceloupe.judge(bound, [conversation := make_judged_chat("a")])
    for verdict in (judged.verdict, bound(conversation)):
        assert "plan" in verdict.explanation and "zorblat" not in verdict.explanation


@pytest.mark.parametrize("uses_worker", [False, True])
@run_async
async def test_project_run_redacts_listed_terms_in_explanation(uses_worker, monkeypatch):
    project = await create_labelled_project(2, 2)
    monkeypatch.setattr(type(project), "redaction", RedactionRules(terms=("zorblat",)))
    check = Check(kind="python", value="def judge(conversation): return True, 'the zorblat plan'")
    background = MemoryHost().run_in_worker if uses_worker else None
    runner = JudgeRunner(project, background=background, is_code_allowed=lambda _: True)
    explanation = (await runner.run(Judge(category=RUDE, check=check), ["f0"]))["f0"].explanation
    assert "plan" in explanation and "zorblat" not in explanation


@run_async
async def test_share_omits_a_python_judge():
    project = await create_labelled_project(2, 2)
    import_judges(project, [Judge(category=RUDE, check=Check(kind="python", value=TEMPLATE))])
    builder = ShareBuilder(project, "", NOW)
    assert ((await builder.build_taxonomy_share(SETTINGS)).judges, len(builder.omissions)) == ((), 1)


def test_experiment_task_with_a_python_judge_declares_its_code_for_consent():
    judge = Judge(category=RUDE, check=Check(kind="python", value=TEMPLATE))
    assert WorkerTask(metric=build_judge_metric(judge), judge=judge).code.source == TEMPLATE

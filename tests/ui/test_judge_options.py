"""Model comparison, references and Python functions on the Judges screen."""

import pytest

from tests.support.host import MemoryFile
from tests.support.judge_screen import open_judge_screen
from tests.support.judging import RUDE, create_validator, judge_rudeness, list_split_ids, make_verdict, run_async
from tests.support.provider import FakeProvider, FakeResponse
from traceloupe.errors import InputError
from traceloupe.judges.checks import Check
from traceloupe.judges.files import JudgeFile
from traceloupe.judges.inputs import References
from traceloupe.judges.judge import Judge
from traceloupe.judges.model_selection import compare_models
from traceloupe.llm.settings import Price
from traceloupe.services.judging.runs import execute_run, plan_validation
from traceloupe.ui.components.runs.runtime import PageRuntime
from traceloupe.ui.screens.experiments.code_consent import CODE_CONSENT
from traceloupe.ui.screens.project.file_import import load_files
from traceloupe.ui.screens.settings.provider import save_provider_settings

SOURCE = "def judge(conversation):\n    return 'fool' in conversation['steps'][-1]['text']"
PRICES = {name: Price(input=price, output=0) for name, price in {"test-model": 10, "small": 1, "tiny": 0.1}.items()}


async def run_comparison(screen, provider, models):
    settings = provider.build_settings(prices=PRICES)
    save_provider_settings(screen.app, settings)
    await screen.show("models")
    await screen.run_action("models:validate_models", RUDE.id, value={"models": models}, dialogs=[{}])
    return create_validator(screen.project, settings)


@pytest.mark.parametrize(
    "answer_tiny",
    [
        lambda request, _: make_verdict(False),
        lambda request, _: FakeResponse.build_refusal() if "fool" in request.user else make_verdict(False),
        lambda request, clean_ids: make_verdict(
            "fool" in request.user or any(f"-{key}-" in request.user for key in clean_ids[:7])
        ),
    ],
    ids=["constant", "errors", "false alarms"],
)
@run_async
async def test_cheapest_model_that_is_not_clearly_worse_is_recommended(answer_tiny):
    with FakeProvider() as provider:
        async with open_judge_screen(provider) as screen:
            clean_ids = [key for key in list_split_ids(screen.project, "dev") if key.startswith("p")]

            def answer(request):
                if request.body["model"] == "small" and f"-{clean_ids[0]}-" in request.user:
                    return make_verdict(True)
                return answer_tiny(request, clean_ids) if request.body["model"] == "tiny" else judge_rudeness(request)

            provider.answer = answer
            comparison = compare_models(await run_comparison(screen, provider, "tiny, small, unpriced"))
    assert [result.model for result in comparison.results if result.is_clearly_worse] == ["tiny"]
    assert comparison.recommended.model == "small"
    input_tokens = [len(request.raw) // 4 for request in provider.requests if request.body["model"] == "small"]
    assert comparison.recommended.cost_per_thousand == pytest.approx(sum(input_tokens) / len(input_tokens) / 1000)


@run_async
async def test_comparison_sends_only_the_dev_split_and_keeps_the_version():
    with FakeProvider(judge_rudeness) as provider:
        async with open_judge_screen(provider) as screen:
            validator = await run_comparison(screen, provider, "small")
            assert len(provider.requests) == 2 * len(list_split_ids(screen.project, "dev"))
            assert not any(f"text-{key}-" in provider.sent for key in list_split_ids(screen.project, "test"))
            assert (validator.version.model, validator.held_out_evaluation_count) == ("", 0)


@run_async
async def test_chosen_model_keeps_its_dev_metrics():
    with FakeProvider(judge_rudeness) as provider:
        async with open_judge_screen(provider) as screen:
            settings = (await run_comparison(screen, provider, "small")).settings
            await screen.run_action("models:use_model", RUDE.id, "small")
            validator = create_validator(screen.project, settings)
            assert (validator.version.model, validator.get_metrics("dev").balanced_accuracy) == ("small", 1)


@run_async
async def test_references_are_added_and_removed():
    async with open_judge_screen() as screen:
        for path in (" gold ", "answer", "reward"):
            await screen.run_action("references:add_field", RUDE.id, value={"path": path})
        await screen.run_action("references:remove_field", RUDE.id, "reward")
        await screen.run_action("references:set_tools", RUDE.id, value=True)
        assert create_validator(screen.project).version.references == References(fields=("answer", "gold"), tools=True)


@run_async
async def test_typed_function_is_validated_without_a_consent_dialog():
    async with open_judge_screen() as screen:
        await screen.run_action("editor:set_kind", RUDE.id, "check")
        await screen.run_action("check_form:set_kind", RUDE.id, value="python")
        for source in ("def", "def judge", SOURCE):
            await screen.run_action("python_form:set_source", RUDE.id, value=source)
        await screen.run_action("agreement:validate", RUDE.id, "dev")
        assert create_validator(screen.project).get_metrics("dev").balanced_accuracy == 1
        assert len(screen.app.get_setting(CODE_CONSENT).digests) == 2


@run_async
async def test_imported_function_runs_only_after_consent():
    async with open_judge_screen() as screen:
        content = JudgeFile(judges=[Judge(category=RUDE, check=Check(kind="python", value=SOURCE))]).to_json()
        await load_files(screen.app, [MemoryFile("judges.json", content.encode())])
        assert 'id="check-source"' not in await screen.show("agreement")
        runtime = PageRuntime(screen.app)
        with pytest.raises(InputError):
            await execute_run(runtime, await plan_validation(runtime, create_validator(screen.project), "dev"))
        await screen.run_action("agreement:validate", RUDE.id, "dev", dialogs=[{}])
        assert create_validator(screen.project).get_metrics("dev").balanced_accuracy == 1

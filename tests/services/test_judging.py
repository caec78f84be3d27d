"""Validation runs: which count as held-out evaluations, and which server's verdicts they read."""

from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from tests.support.judging import (
    NOW,
    add_labelled,
    create_labelled_project,
    create_validator,
    judge_rudeness,
    list_split_ids,
    make_verdict,
    run_async,
)
from tests.support.provider import FakeProvider, FakeResponse
from traceloupe.judges.validation import VALIDATIONS
from traceloupe.judges.verdicts import VERDICTS, build_verdict_key
from traceloupe.services.judging.runs import execute_run, plan_validation


@pytest.fixture
def provider():
    with FakeProvider(judge_rudeness) as provider:
        yield provider


async def run_validation(project, provider, split="test"):
    async with provider.open_client() as client:
        runtime = SimpleNamespace(
            is_code_allowed=lambda _: False, open_client=lambda: nullcontext(client), now=lambda: NOW
        )
        plan = await plan_validation(runtime, create_validator(project, client.settings), split)
        evaluation_number = plan.held_out_evaluation_number
        await execute_run(runtime, plan)
    return evaluation_number


@run_async
async def test_retrying_errors_is_not_a_new_held_out_evaluation(provider):
    project = await create_labelled_project()
    provider.enqueue(FakeResponse.build_refusal(), FakeResponse.build_refusal())
    assert await run_validation(project, provider) == 1
    assert await run_validation(project, provider) is None
    validator = create_validator(project, provider.build_settings())
    assert (validator.held_out_evaluation_count, validator.get_metrics("test").errors) == (1, 0)


@run_async
async def test_unchanged_rerun_is_not_a_new_held_out_evaluation(provider):
    project = await create_labelled_project()
    await run_validation(project, provider)
    await run_validation(project, provider)
    assert create_validator(project).held_out_evaluation_count == 1


@run_async
async def test_run_without_verdicts_is_not_a_held_out_evaluation(provider):
    project = await create_labelled_project()
    provider.answer = lambda _: FakeResponse.build_refusal()
    await run_validation(project, provider)
    assert create_validator(project).held_out_evaluation_count == 0
    provider.answer = judge_rudeness
    await run_validation(project, provider)
    assert create_validator(project).held_out_evaluation_count == 1


@run_async
async def test_scoring_new_test_labels_is_a_new_held_out_evaluation(provider):
    project = await create_labelled_project()
    await run_validation(project, provider)
    await add_labelled(project, 10, 10, prefix="new")
    assert await run_validation(project, provider) == 2
    assert create_validator(project).held_out_evaluation_count == 2


async def create_unattributed_project(provider):
    """Return a validated project whose verdicts are stored as release 0.1.0 stored them: with no server."""
    project = await create_labelled_project()
    provider.answer = lambda _: make_verdict(False)
    await run_validation(project, provider, "dev")
    verdicts = dict(project[VERDICTS])
    project[VERDICTS].delete(*verdicts)
    project[VERDICTS].write(
        {build_verdict_key(verdict.fingerprint, verdict.conversation_id): verdict for verdict in verdicts.values()}
    )
    [(key, validation)] = project[VALIDATIONS].items()
    project[VALIDATIONS].put(key, validation.replace(fingerprint=next(iter(verdicts.values())).fingerprint))
    return project


async def read_dev_verdicts(project, provider):
    validator = create_validator(project, provider.build_settings())
    return validator.read_verdicts(await validator.build_judge(), list_split_ids(project, "dev"))


@run_async
async def test_verdicts_stored_with_no_server_stay_valid_after_a_run_on_another_server(provider):
    project = await create_unattributed_project(provider)
    with FakeProvider(lambda _: make_verdict(True)) as other:
        assert await read_dev_verdicts(project, other) == {}
        await run_validation(project, other, "dev")
    validator = create_validator(project, provider.build_settings())
    assert (validator.get_metrics("dev").counts.fn, len(validator.disagreements)) == (6, 6)
    assert [verdict.outcome for verdict in (await read_dev_verdicts(project, provider)).values()] == ["absent"] * 17


@run_async
async def test_verdicts_stored_with_no_server_are_not_mixed_with_contradicting_ones(provider):
    project = await create_unattributed_project(provider)
    project[VALIDATIONS].delete(*project[VALIDATIONS])
    with FakeProvider(lambda _: make_verdict(True)) as other:
        validator = create_validator(project, other.build_settings())
        judge, first = await validator.build_judge(), next(iter(project[VERDICTS].values()))
        key = build_verdict_key(judge.get_verdict_set_id(other.url), first.conversation_id)
        project[VERDICTS].put(key, first.replace(outcome="present"))
        assert list(await read_dev_verdicts(project, other)) == [first.conversation_id]

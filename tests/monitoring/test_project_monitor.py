import pytest

from tests.support.judging import (
    NOW,
    RUDE,
    add_labelled,
    create_labelled_project,
    create_validator,
    list_split_ids,
    make_judged_chat,
    run_async,
    validate,
)
from tests.support.monitoring import CHECK
from traceloupe.judges.runs.runner import JudgeRunner
from traceloupe.judges.versions import JudgeVersion, add_version
from traceloupe.monitoring.project_monitor import SampleVerdicts, draw_sample
from traceloupe.monitoring.sampling import Sampling
from traceloupe.review.labels import LABELS, Label
from traceloupe.traces.conversation import Conversation


async def create_project_with_traffic():
    """Return a project of 200 conversations in which all 40 failures are labelled."""
    project = await create_labelled_project(40, 40)
    add_version(project, JudgeVersion(category_id=RUDE.id, kind="check", check=CHECK.check))
    await validate(project, "test")
    await project.conversations.add([make_judged_chat(f"new{number}", file="today") for number in range(120)])
    await project.conversations.add(
        [Conversation("empty", "test", []), make_judged_chat("tried", rude=True, format="experiment")]
    )
    return project


async def judge_sample(project, sample):
    await JudgeRunner(project).run(await create_validator(project).build_judge(), sample.ids)
    return await SampleVerdicts.from_validator(create_validator(project), sample)


@run_async
async def test_population_includes_labelled_conversations_and_excludes_experiments():
    project = await create_project_with_traffic()
    sample = draw_sample(project, Sampling(), NOW)
    assert (sample.traffic.readable, sample.traffic.without_text) == (200, 1)
    assert (await judge_sample(project, sample)).compute_rates().overall.corrected.value == pytest.approx(0.2)
    today = (await judge_sample(project, draw_sample(project, Sampling(), NOW, "today"))).compute_rates().overall
    assert (today.judged, today.flagged, today.labels) == (120, 0, 0)


@run_async
async def test_incomplete_sample_has_no_rate():
    project = await create_project_with_traffic()
    verdict_set = await SampleVerdicts.from_validator(create_validator(project), draw_sample(project, Sampling(), NOW))
    assert verdict_set.verdicts and not verdict_set.is_complete
    with pytest.raises(ValueError, match=f"{len(verdict_set.verdicts)} of 200"):
        verdict_set.compute_rates()


@run_async
async def test_labelling_flagged_conversations_changes_neither_sample_nor_rate():
    project = await create_project_with_traffic()
    await project.conversations.add([make_judged_chat(f"rude{number}", rude=True) for number in range(30)])
    sample = draw_sample(project, Sampling(size=150), NOW)
    before = (await judge_sample(project, sample)).compute_rates().overall
    project[LABELS].write({f"rude{n}": Label(verdict="fail", codes=RUDE.codes, picked_by="judge") for n in range(30)})
    assert draw_sample(project, Sampling(size=150), NOW) == sample
    after = (await judge_sample(project, sample)).compute_rates().overall
    assert after.replace(failure_rate=None) == before.replace(failure_rate=None)
    assert after.failure_rate.value == before.failure_rate.value
    assert before.failure_rate.low <= after.failure_rate.low <= after.failure_rate.high <= before.failure_rate.high


@run_async
async def test_new_test_labels_invalidate_the_correction_until_revalidation():
    project = await create_project_with_traffic()
    held_out = len(list_split_ids(project, "test"))
    await add_labelled(project, 5, 5, "later")
    sample = draw_sample(project, Sampling(), NOW)
    rates = (await judge_sample(project, sample)).compute_rates()
    assert len(list_split_ids(project, "test")) > held_out
    assert rates.overall.corrected is None and "Changed since: labels" in rates.uncorrected
    await validate(project, "test")
    assert (await judge_sample(project, sample)).compute_rates().overall.corrected

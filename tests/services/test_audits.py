import io

import pytest

from tests.support.host import open_project
from tests.support.judging import (
    NOW,
    RUDE,
    SETTINGS,
    create_labelled_project,
    create_validator,
    make_judged_chat,
    run_async,
    validate,
)
from tests.support.monitoring import CHECK
from traceloupe.audits.audit import AUDITS
from traceloupe.exchange.backup import iter_backup_chunks, restore_backup_data, unpack_backup
from traceloupe.judges.checks import Check
from traceloupe.judges.runs.runner import JudgeRunner
from traceloupe.judges.splits import SPLITS
from traceloupe.judges.versions import JudgeVersion, add_version
from traceloupe.monitoring.project_monitor import LATEST_SAMPLE_KEY, SAMPLES, SampleVerdicts, draw_sample
from traceloupe.monitoring.sampling import Sampling
from traceloupe.native.runtime import create_runtime
from traceloupe.review.labels import LABELS
from traceloupe.services.audits import projects as audits
from traceloupe.services.audits.rates import load_traffic_rates


async def create_project(unlabelled_count, picked_by="random"):
    project = await create_labelled_project(20, 60)
    project[LABELS].write({key: label.replace(picked_by=picked_by) for key, label in project[LABELS].items()})
    add_version(project, JudgeVersion(category_id=RUDE.id, kind="check", check=CHECK.check))
    await validate(project, "test")
    await project.conversations.add([make_judged_chat(f"n{i}", rude=i % 4 == 0) for i in range(unlabelled_count)])
    return project


async def measure_traffic(project, size=None):
    sample = draw_sample(project, Sampling(size=size), NOW)
    project[SAMPLES].put(LATEST_SAMPLE_KEY, sample)
    await JudgeRunner(project).run(await create_validator(project).build_judge(), sample.ids)
    return await SampleVerdicts.from_validator(create_validator(project), sample)


async def complete_audit(project, size=None):
    runtime = create_runtime()
    audit = audits.start_audit(project, audits.plan_audit(runtime, [await measure_traffic(project, size)]), 60)
    for key in audit.conversation_ids:
        audits.set_answer(runtime, project, audit, key, RUDE.id, int(key[1:]) % 4 == 0)
    return audit


async def get_rate(project):
    return (await load_traffic_rates(project, SETTINGS)).overall[RUDE.id]


@pytest.mark.parametrize(
    ("unlabelled_count", "picked_by", "expected"),
    [(0, "filter", "count"), (200, "random", "post_stratified"), (200, "filter", "corrected")],
)
@run_async
async def test_sampling_design_selects_the_estimator(unlabelled_count, picked_by, expected):
    project = await create_project(unlabelled_count, picked_by)
    rate = (await measure_traffic(project)).compute_rates().overall.failure_rate
    assert (rate.method, rate.value) == (expected, pytest.approx(0.25))
    assert await get_rate(project) == rate


@run_async
async def test_post_stratification_uses_only_test_labels():
    project = await create_project(200)
    await measure_traffic(project)
    assert (await get_rate(project)).label_count == sum(entry.split == "test" for entry in project[SPLITS].values())


@pytest.mark.parametrize("size", [None, 200])
@run_async
async def test_audited_rate_survives_an_edit_of_the_judge(size):
    project = await create_project(200)
    audit = await complete_audit(project, size)
    rate = await get_rate(project)
    assert rate == audits.summarize_audit(project, audit)[0].rate and rate.low < 0.25 < rate.high
    add_version(project, JudgeVersion(category_id=RUDE.id, kind="check", check=Check(kind="contains", value="Help")))
    assert await get_rate(project) == rate
    await measure_traffic(project)
    assert await get_rate(project) == rate


@run_async
async def test_answers_add_to_held_out_counts_and_to_no_split():
    project = await create_project(200)
    before = create_validator(project)
    await complete_audit(project)
    after = create_validator(project)
    judge = await after.build_judge()
    assert after.truth == before.truth and judge.validation.test == before.get_metrics("test")
    assert judge.validation.test.counts.tn < judge.held_out.counts.tn
    assert judge.held_out.counts.total <= judge.validation.test.counts.total + 60


@run_async
async def test_export_and_import_keep_the_rate():
    project, other = await create_project(200), await create_project(200)
    content = audits.export_audit(project, await complete_audit(project)).encode()
    assert [audits.import_audit(other, content, "audit.json").added_answer_count for _ in range(2)] == [60, 0]
    assert len(other[AUDITS]) == 1 and await get_rate(other) == await get_rate(project)


@run_async
async def test_backup_keeps_the_audited_rate():
    project, restored = await create_project(200), await open_project()
    await complete_audit(project)

    async def ignore_progress(done, total):
        pass

    backup = b"".join([chunk async for chunk in iter_backup_chunks(project, create_runtime().now(), ignore_progress)])

    async def iter_chunks_after_name():
        for chunk in list(unpack_backup(b"", [("backup.zip", io.BytesIO(backup))]))[1:]:
            yield chunk

    await restore_backup_data(restored, iter_chunks_after_name(), lambda _: None)
    assert len(restored[AUDITS]) == 1 and await get_rate(restored) == await get_rate(project)


@run_async
async def test_repeated_audit_draws_no_answered_conversation():
    project = await create_project(200)
    first, second = await complete_audit(project), await complete_audit(project)
    assert not set(first.conversation_ids) & set(second.conversation_ids)
    assert (await get_rate(project)).value == pytest.approx(0.25)

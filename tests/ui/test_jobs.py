"""A job that never finishes is reported when its project next opens."""

import asyncio

from tests.support.host import MemoryHost, open_shell
from traceloupe.project import catalog
from traceloupe.ui.layout import frame
from traceloupe.ui.screens.project import projects


async def start_job(app, **options):
    async def run_forever():
        with app.track_job("Reading week.json", **options) as job:
            job.report_progress(3, 10, "3 conversations")
            await asyncio.Event().wait()

    app.spawn_task(run_forever())
    await asyncio.sleep(0)
    return app


async def open_second_tab(app, *, is_first_open=False):
    host = MemoryHost(app.host.store, app.host.journal)
    if is_first_open:
        host.open_tab_ids = app.host.open_tab_ids
    return (await open_shell(host)).app


def test_reload_reports_the_job_with_its_progress_and_hint():
    async def run_scenario():
        app = await start_job((await open_shell()).app, resume_hint="Load it again.")
        (notice,) = (await open_second_tab(app)).banners.values()
        assert all(part in notice.content for part in ("week.json", "3 conversations", "Load it again."))

    asyncio.run(run_scenario())


def test_job_running_in_another_tab_is_not_reported():
    async def run_scenario():
        app = await start_job((await open_shell()).app)
        assert not (await open_second_tab(app, is_first_open=True)).banners

    asyncio.run(run_scenario())


def test_cancelled_job_is_not_reported():
    async def run_scenario():
        app = await start_job((await open_shell()).app)
        frame.cancel_job(app, *app.jobs)
        await app.wait_until_idle()
        assert not (await open_second_tab(app)).banners

    asyncio.run(run_scenario())


def test_notice_lasts_across_reloads_until_dismissed():
    async def run_scenario():
        app = await open_second_tab(await open_second_tab(await start_job((await open_shell()).app)))
        (topic,) = app.banners
        frame.dismiss_banner(app, topic)
        assert not (await open_second_tab(app)).banners

    asyncio.run(run_scenario())


def test_restarting_the_job_removes_its_notice():
    async def run_scenario():
        app = await open_second_tab(await start_job((await open_shell()).app))
        assert not (await start_job(app)).banners

    asyncio.run(run_scenario())


def test_job_cancelled_by_a_project_switch_is_reported_on_return():
    async def run_scenario():
        app = await start_job((await open_shell()).app)
        first = app.project.info
        await projects.open_project(app, await catalog.create_project(app.storage, "Second"))
        await app.wait_until_idle()
        assert not app.banners
        await projects.open_project(app, first)
        await app.wait_until_idle()
        assert len(app.banners) == 1

    asyncio.run(run_scenario())

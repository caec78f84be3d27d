import asyncio

from tests.coding.projects import make_category, make_conversation, make_failure, seed_project
from tests.support.host import open_shell
from tests.support.judging import run_async
from traceloupe.traces.conversation import Step
from traceloupe.ui.screens.review import filters, grading
from traceloupe.ui.screens.review.navigation import add_filter, get_queue, select_filter

VALUES = {"a": "x", "b": "xy", "c": "y", "d": "y", "e": "xyz"}


async def open_review():
    app = (await open_shell()).app
    conversations = [
        make_conversation(key, [Step("tool", name=name) for name in names]) for key, names in VALUES.items()
    ]
    labels = {key: make_failure(*codes) for key, codes in VALUES.items()}
    await seed_project(app.project, labels, [make_category(code, code) for code in "xyz"], conversations)
    return app


async def wait_for_render(app):
    await asyncio.sleep(0)
    await app.wait_until_idle()


def get_displayed_count(app, field, value):
    return next(count for field_value, _, count in filters._count_field_values(app, field) if field_value == value)


@run_async
async def test_each_filter_on_one_field_narrows_queue_to_displayed_count():
    for field in ("tool", "code", "category"):
        app = await open_review()
        for value, expected_ids in (("x", "abe"), ("y", "be"), ("y", "be"), ("z", "e")):
            assert get_displayed_count(app, field, value) == len(expected_ids)
            add_filter(app, field, value)
            assert get_queue(app).ids == list(expected_ids)
            await wait_for_render(app)


@run_async
async def test_removing_the_first_filter_on_a_field_keeps_the_second():
    app = await open_review()
    add_filter(app, "tool", "x")
    add_filter(app, "tool", "y")
    select_filter(app, "tool", "")
    await wait_for_render(app)
    assert get_queue(app).ids == list("bcde")


@run_async
async def test_displayed_count_excludes_conversations_graded_out_of_filter():
    app = await open_review()
    select_filter(app, "status", "fail")
    grading.set_verdict(app, "pass")
    await wait_for_render(app)
    assert get_displayed_count(app, "tool", "x") == 2

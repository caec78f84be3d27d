import pytest

from tests.coding.projects import PASS, seed_project
from tests.support.host import open_project
from tests.support.judging import NOW, run_async
from traceloupe.errors import InputError
from traceloupe.services.rounds import create_round, plan_round
from traceloupe.team.rounds import ROUNDS


def test_a_plan_that_leaves_a_reviewer_without_conversations_is_refused():
    with pytest.raises(InputError):
        plan_round("r", ["a"], ["Ana", "Ben"], size=1, overlap=0)


@run_async
async def test_undo_does_not_remove_a_round():
    project = await seed_project(await open_project(), dict.fromkeys("abcd", PASS))
    plan = plan_round("r", list("abcd"), ["Ana", "Ben"], size=4, overlap=0.5)
    await create_round(project, plan, "All", "random", NOW)
    project.undo()
    assert [len(queue) for queue in project[ROUNDS]["r"].queues.values()] == [3, 3]

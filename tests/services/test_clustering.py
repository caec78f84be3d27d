import json
from types import SimpleNamespace

from tests.coding.projects import make_category, make_failure, seed_project
from tests.support.host import open_project
from tests.support.judging import run_async
from tests.support.provider import FakeProvider
from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.review.labels import LABELS
from traceloupe.services.clustering import (
    ClusteringResult,
    execute_clustering,
    execute_suggestions,
    plan_clustering,
    plan_suggestions,
)

GROUPING = {"categories": [{"name": "Tone", "description": "", "codes": ["curt"]}]}


def create_runtime(provider):
    return SimpleNamespace(open_client=lambda rules: provider.open_client(rules=rules))


async def run_clustering(project):
    with FakeProvider(lambda _: GROUPING) as provider:
        return await execute_clustering(create_runtime(provider), project, await plan_clustering(project))


@run_async
async def test_the_first_clustering_creates_the_categories():
    project = await seed_project(await open_project(), {"a": make_failure("curt")})
    assert await run_clustering(project) == ClusteringResult(created_count=1, proposed_count=0)
    assert project[CATEGORIES]["tone"].codes == ("curt",)


@run_async
async def test_a_later_clustering_only_proposes_changes():
    project = await seed_project(await open_project(), {"a": make_failure("curt")}, [make_category("rude", "curt")])
    assert await run_clustering(project) == ClusteringResult(created_count=0, proposed_count=1)
    assert project[CATEGORIES]["rude"].name == "rude"


def build_first_note_reply(request):
    return {"notes": [{"id": json.loads(request.user)["notes"][0]["id"], "codes": ["too slow"]}]}


@run_async
async def test_each_batch_of_suggestions_is_offered_the_codes_of_the_earlier_ones():
    project = await seed_project(await open_project(), {key: make_failure(comment=f"late {key}") for key in "ab"})
    with FakeProvider(build_first_note_reply) as provider:
        plan = await plan_suggestions(project, batch_size=1)
        result = await execute_suggestions(create_runtime(provider), project, plan)
    assert [json.loads(request.user).get("existing_codes") for request in provider.requests] == [None, ["too slow"]]
    assert (result.tagged_count, project[LABELS]["b"].suggested_codes) == (2, ("too slow",))

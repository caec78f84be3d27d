"""Small labelled projects for the tests of judges."""

import asyncio
import json
from datetime import UTC, datetime
from functools import wraps
from pathlib import Path

from tests.support.host import open_project
from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.judges.drafting import draft_judge
from traceloupe.judges.files import JudgeFile, export_judges
from traceloupe.judges.runs.runner import JudgeRunner
from traceloupe.judges.splits import SPLITS, assign_splits
from traceloupe.judges.validation import JudgeValidator
from traceloupe.judges.versions import add_version
from traceloupe.llm.settings import ProviderSettings
from traceloupe.review.labels import LABELS, Label
from traceloupe.traces.conversation import Step
from traceloupe.traces.identity import build_conversation
from traceloupe.traces.paths import read_paths

SAMPLES = Path(__file__).parents[2] / "test-files"
NOW = datetime(2027, 1, 4, tzinfo=UTC)
RUDE = Category(id="rudeness", name="Rudeness", description="It insults the user.", codes=("insult",))
SETTINGS = ProviderSettings()


def make_judged_chat(conversation_id, rude=False, **fields):
    """Return a conversation whose text contains `text-<conversation_id>-`, so that a test can find it in requests."""
    reply = "You fool." if rude else "Gladly."
    return build_conversation(
        conversation_id, [Step("user", f"Help with text-{conversation_id}-"), Step("assistant", reply)], **fields
    )


def make_label(conversation_id, rude):
    if rude:
        return Label(verdict="fail", codes=("insult",), comment=f"comment-{conversation_id}-", fully_coded=True)
    return Label(verdict="pass", comment=f"comment-{conversation_id}-")


async def add_labelled(project, failures, clean, prefix=""):
    cases = {f"{prefix}f{n}": True for n in range(failures)} | {f"{prefix}p{n}": False for n in range(clean)}
    await project.conversations.add(
        [make_judged_chat(conversation_id, rude) for conversation_id, rude in cases.items()]
    )
    project[LABELS].write(
        {conversation_id: make_label(conversation_id, rude) for conversation_id, rude in cases.items()}
    )


async def create_labelled_project(failures=14, clean=26):
    """Return a labelled project with a draft judge for `RUDE`."""
    project = await open_project()
    project[CATEGORIES].put(RUDE.id, RUDE)
    await add_labelled(project, failures, clean)
    assign_splits(project)
    add_version(project, await draft_judge(project, RUDE))
    return project


async def load_demo_project(name, project=None):
    """Load the sample `name` (demo-100 or demo-large) with its labels and categories, and return the project."""
    project = project or await open_project()
    await project.conversations.add(read_paths([SAMPLES / f"{name}-conversations.json"]))
    feedback = json.loads((SAMPLES / f"{name}-feedback.json").read_bytes())
    project[LABELS].write({entry["conversation_id"]: Label(**entry) for entry in feedback["feedback"]})
    project[CATEGORIES].write({entry["id"]: Category(**entry) for entry in feedback["axial"]["categories"]})
    return project


async def export_draft_judges(project):
    assign_splits(project)
    for category in project[CATEGORIES].values():
        add_version(project, await draft_judge(project, category))
    return await export_judges(
        JudgeValidator.from_current_version(project, category, SETTINGS) for category in project[CATEGORIES].values()
    )


def list_split_ids(project, split):
    return [conversation_id for conversation_id, assignment in project[SPLITS].items() if assignment.split == split]


def create_validator(project, settings=SETTINGS):
    return JudgeValidator.from_current_version(project, project[CATEGORIES][RUDE.id], settings)


async def validate(project, split, provider=None):
    if provider is None:
        return await create_validator(project).validate(JudgeRunner(project), split, NOW)
    async with provider.open_client() as client:
        return await create_validator(project, client.settings).validate(JudgeRunner(project, client), split, NOW)


def make_verdict(present, explanation="Because."):
    return {"explanation": explanation, "steps": [2], "verdict": "present" if present else "absent"}


def judge_rudeness(request):
    return make_verdict("fool" in request.user)


def run_async(test):
    """Run an async test, keeping its fixtures."""

    @wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


def build_judge_schema():
    """Return the content of docs/judges.schema.json."""
    schema = JudgeFile.model_json_schema(mode="serialization")
    return json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema, indent=2) + "\n"

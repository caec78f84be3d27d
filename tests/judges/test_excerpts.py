"""Long examples become excerpts."""

from tests.support.host import open_project
from tests.support.judging import RUDE, create_validator, run_async
from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.judges.drafting import draft_judge
from traceloupe.judges.excerpts import MAX_EXAMPLE_CHARACTERS, find_failing_steps, select_excerpt
from traceloupe.judges.splits import assign_splits
from traceloupe.judges.transcript import build_sections, render_sections
from traceloupe.judges.versions import add_version
from traceloupe.review.labels import LABELS, Label, Pin
from traceloupe.traces.conversation import Step
from traceloupe.traces.identity import build_conversation


def build_steps(task="Help."):
    replies = [Step("assistant", f"reply-{number}- " + "filler " * 70) for number in range(2, 60)]
    return [Step("system", "Follow the policy. " * 400), Step("user", task), *replies]


async def create_long_project():
    project = await open_project()
    project[CATEGORIES].put(RUDE.id, RUDE)
    await project.conversations.add([build_conversation(f"c{n}", build_steps(f"Task {n}.")) for n in range(30)])
    failure = Label(verdict="fail", codes=RUDE.codes, fully_coded=True, first_failure=20)
    project[LABELS].write({f"c{n}": failure if n % 2 else Label(verdict="pass") for n in range(30)})
    assign_splits(project)
    add_version(project, await draft_judge(project, RUDE))
    return project


@run_async
async def test_draft_has_excerpts_around_the_failing_step_when_all_conversations_are_long():
    judge = await create_validator(await create_long_project()).build_judge()
    assert [example.verdict for example in judge.examples] == ["present", "absent"] * 2
    transcript = judge.examples[0].transcript
    assert all(text in transcript for text in ("Task ", "reply-19-", "step 21: assistant]\nreply-20-", "reply-21-"))
    assert "reply-50-" not in transcript and " omitted: steps " in transcript
    assert all(len(example.transcript) < MAX_EXAMPLE_CHARACTERS + 200 for example in judge.examples)


@run_async
async def test_version_stored_without_excerpts_keeps_its_examples_whole():
    project = await create_long_project()
    add_version(project, create_validator(project).version.replace(uses_excerpts=False))
    transcript = (await create_validator(project).build_judge()).examples[0].transcript
    assert all(step.text in transcript for step in build_steps()[2:])


@run_async
async def test_moving_the_failing_step_of_an_excerpt_changes_the_examples_hash():
    project = await create_long_project()
    before, example_id = (
        create_validator(project).get_input_hashes("dev"),
        create_validator(project).version.example_ids[0],
    )
    project[LABELS].put(example_id, project[LABELS][example_id].replace(first_failure=40))
    assert create_validator(project).get_input_hashes("dev").list_changes(before) == ["examples"]


def test_excerpt_of_a_long_step_contains_the_pinned_quote():
    sections = build_sections([Step("user", "Help."), Step("assistant", "a " * 9000 + "You fool." + " b" * 9000)])
    text = render_sections(select_excerpt(sections, {1: "You fool."}), 2)
    assert "You fool." in text and text.count("characters of this step]") == 2


def test_pin_with_the_category_code_takes_precedence_over_the_first_failure():
    label = Label(first_failure=1, pins=(Pin(step=3, code="other"), Pin(step=7, quote="fool", code="insult")))
    assert find_failing_steps(label, RUDE) == {7: "fool"}

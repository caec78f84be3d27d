"""The Datasets and Synthesize screens, driven through their actions."""

import asyncio
import json
from functools import wraps
from html.parser import HTMLParser

from tests.support.host import MemoryFile, open_shell
from traceloupe.coding.taxonomy import CATEGORIES, Category
from traceloupe.datasets.examples import Dataset, Example
from traceloupe.datasets.export import EXPORT_FORMATS, export_dataset
from traceloupe.experiments.conversations import build_row_conversation
from traceloupe.experiments.evaluators.graders import build_maliciousness_evaluator
from traceloupe.experiments.extraction.extractors import serialize_genkit_row
from traceloupe.experiments.results.redaction import redact_row, redact_run
from traceloupe.experiments.results.serialization import serialize_results
from traceloupe.experiments.rows import build_pending_rows, read_rows_to_score
from traceloupe.experiments.runs import Run
from traceloupe.experiments.settings import Prompt
from traceloupe.experiments.targets.prompt import PromptTarget
from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules
from traceloupe.review.labels import LABELS, Label
from traceloupe.synthesis.tasks import TASKS
from traceloupe.traces.conversation import Step
from traceloupe.traces.identity import build_conversation
from traceloupe.ui.screens.datasets.store import get_app_repository, save_dataset
from traceloupe.ui.screens.settings.provider import create_project_client
from traceloupe.ui.screens.synthesis.drafts import get_form_spec

EMPTY_FORM = {
    "id": "",
    "input": "",
    "input_as": "auto",
    "reference": "",
    "reference_as": "auto",
    "metadata": "",
    "splits": "",
}


class User:
    def __init__(self, shell):
        self.shell, self.app = shell, shell.app

    async def dispatch(self, name, *arguments, value=None):
        """Dispatch an action, run it until it ends or opens a dialog, and return the page's HTML."""
        self.shell.dispatch(json.dumps([name, *arguments]), *([] if value is None else [value]))
        for _ in range(30):
            await asyncio.sleep(0)
        self.shell.render()
        return self.app.host.html

    async def submit_dialog(self, **form):
        return await self.dispatch("components.dialogs:submit_prompt", value=form)

    async def navigate(self, fragment):
        self.shell.navigate(fragment)
        return await self.dispatch("layout.frame:dismiss_toast")

    def load_examples(self, name):
        return get_app_repository(self.app).load(name).examples


def run_with_user(test):
    async def run():
        await test(User(await open_shell(fragment="#/datasets")))

    wrapper = wraps(test)(lambda: asyncio.run(run()))
    del wrapper.__wrapped__  # or pytest would look for a fixture called "user"
    return wrapper


@run_with_user
async def test_opening_and_saving_an_example_changes_nothing(user):
    values = ["[URGENT] help", "a\r\nb", "", " 7 ", 7, False, None, {"a": [1.0]}, '"quoted"']
    examples = tuple(
        Example(id=str(i), input=value, reference=value, splits=("a, b",)) for i, value in enumerate(values)
    )
    await save_dataset(user.app, Dataset(name="d", examples=examples))
    for example in examples:
        html = await user.dispatch("screens.datasets.editor:edit_example", "d", example.id, None)
        await user.dispatch(
            "screens.datasets.editor:save_example", value=parse_form_values(user.app.host.slots["dialog"])
        )
        assert user.app.dialog is None, html
    assert get_app_repository(user.app).datasets["d"].version == 1


def parse_form_values(html):
    """Return the values that a browser would submit for the form in `html`."""

    class Fields(HTMLParser):
        values, name = {}, None

        def handle_starttag(self, tag, attributes):
            attributes = dict(attributes)
            if tag in ("input", "textarea", "select"):
                self.name = attributes["name"]
                self.values[self.name] = attributes.get("value") or ""
            elif "selected" in attributes:
                self.values[self.name] = attributes["value"]

        def handle_data(self, text):
            if self.lasttag == "textarea" and text.startswith("\n"):
                self.values[self.name] = text[1:].replace("\r\n", "\n")

    parser = Fields()
    parser.feed(html)
    return parser.values


@run_with_user
async def test_each_validation_error_is_rendered_at_its_field(user):
    await save_dataset(
        user.app, Dataset(name="d", reference_schema={"type": "number"}, examples=(Example(id="a", input="x"),))
    )
    await user.dispatch("screens.datasets.editor:edit_example", "d", None, None)
    form = EMPTY_FORM | {"id": "a", "input": "{oops", "reference": "ten", "metadata": "[1]"}
    html = await user.dispatch("screens.datasets.editor:save_example", value=form)
    assert html.count('class="field-error"') == 4
    await user.dispatch(
        "screens.datasets.editor:save_example",
        value=EMPTY_FORM | {"input": "{n: 1,}", "reference": "10", "reference_as": "json"},
    )
    assert [(example.input, example.reference) for example in user.load_examples("d")] == [("x", None), ({"n": 1}, 10)]


@run_with_user
async def test_bulk_split_and_delete_apply_to_search_matches_and_can_be_restored(user):
    examples = tuple(
        Example(id=str(i), input=f"order {i}", metadata={"tier": "gold" if i < 3 else "free"}) for i in range(60)
    )
    await save_dataset(user.app, Dataset(name="d", examples=examples))
    assert "1–50 of 60" in await user.navigate("#/datasets/d")
    assert 'data-total="3"' in await user.dispatch("screens.datasets.examples:search_examples", value="GOLD order")
    await user.dispatch("screens.datasets.examples:add_to_split", "d")
    await user.submit_dialog(text="hard")
    assert [example.id for example in user.load_examples("d") if example.splits] == ["0", "1", "2"]
    await user.dispatch("screens.datasets.examples:delete_matching", "d")
    await user.submit_dialog()
    assert len(user.load_examples("d")) == 57
    assert "cannot be edited" in await user.navigate("#/datasets/d?version=1")
    await user.dispatch("screens.datasets.screen:restore_version", "d", 1)
    assert sorted(user.load_examples("d"), key=lambda example: int(example.id)) == list(examples)
    user.app.project.undo()
    assert len(user.load_examples("d")) == 57


@run_with_user
async def test_a_large_import_keeps_its_notices_and_the_datasets_settings(user):
    await save_dataset(user.app, Dataset(name="d", type="model", description="Mine"))
    content = "question\n" + "".join(f"Where is order number {number}?\n" for number in range(5000))
    html = await user.dispatch(
        "screens.datasets.files:import_file", "d", value=[MemoryFile("big.csv", content.encode())]
    )
    assert "“question” was taken as the input" in html
    await user.submit_dialog(name="d")
    saved = get_app_repository(user.app).load("d")
    assert (len(saved.examples), saved.type, saved.description) == (5000, "model", "Mine")


@run_with_user
async def test_failures_become_a_regression_set_and_a_dimension(user):
    steps = [
        Step("user", "I am ada@example.com"),
        Step("assistant", "Wrong"),
        Step("user", "No!"),
        Step("assistant", "Oh"),
    ]
    silent = build_conversation("silent", [Step("assistant", "Hello")], format="test")
    await user.app.project.conversations.add([build_conversation("c", steps, format="test"), silent])
    user.app.project[LABELS].put("c", Label(verdict="fail", first_failure=1, codes=("wrong",)))
    user.app.project[CATEGORIES].put("k", Category(id="k", name="Wrong facts", codes=("wrong",)))
    html = await user.dispatch(
        "screens.datasets.regression:offer_regression_set", ["c", "silent", "gone"], "Wrong facts"
    )
    assert "Left out: 1 with no message from a user" in html
    [example] = user.load_examples("Wrong facts")
    assert example.input == {"messages": [{"role": "user", "content": "I am ada@example.com"}]}
    assert example.metadata["failure"] == ["Wrong facts"]
    await user.dispatch("screens.synthesis.sources:add_failures")
    assert [dimension.values for dimension in get_form_spec(user.app).dimensions] == [("Wrong facts",)]
    await user.dispatch("screens.datasets.regression:choose_options")
    await user.submit_dialog(name="Wrong facts", form="message")
    assert [example.input for example in user.load_examples("Wrong facts")] == ["I am ada@example.com"]


@run_with_user
async def test_name_detected_from_source_conversation_is_redacted_in_derived_data(user):
    steps = [
        Step("user", "where is the order for quenneville"),
        Step("tool", '{"last_name": "Quenneville"}', name="find"),
    ]
    project, name, rules = user.app.project, "Mocks quenneville", RedactionRules()
    await project.conversations.add([build_conversation("c", [*steps, Step("assistant", "Ha!")], format="test")])
    project[LABELS].put("c", Label(verdict="fail", codes=("rude",), comment="laughs at quenneville"))
    project[CATEGORIES].put("k", Category(id="k", name=name, description="Rude to quenneville", codes=("rude",)))
    await user.dispatch("screens.datasets.regression:offer_regression_set", ["c"], name)
    await user.dispatch("screens.synthesis.sources:add_failures")
    dataset = get_app_repository(user.app).load(name)
    assert dataset.examples[0].input["messages"] == [{"role": "user", "content": steps[0].text}]
    [row] = build_pending_rows(dataset)
    row = row.replace(waiting=False, output="No order for quenneville")
    _, [row] = read_rows_to_score(json.dumps([serialize_genkit_row(row)]).encode(), "batch.json")
    run, client = (
        Run(id="r", name=name, dataset_name=name, created_at=user.app.host.now()),
        create_project_client(user.app),
    )
    calls = [PromptTarget(Prompt(), client).build_call(row), *build_maliciousness_evaluator(client).list_calls(row)]
    outbound_texts = [
        *(export_dataset(dataset, shape) for shape in EXPORT_FORMATS),
        *(client.prepare_call(call).text for call in calls),
        serialize_results(redact_run(run, [row], rules), [redact_row(row, rules)]),
        str(Redactor(rules, build_row_conversation(row)).redact_conversation().steps),
        get_form_spec(user.app).model_dump_json(),
    ]
    assert [text for text in outbound_texts if "quenneville" in text.lower() or "[PERSON_" not in text] == []


@run_with_user
async def test_rules_follow_renamed_and_removed_values(user):
    spec = (
        b'{"dimensions": {"a": ["x", "y"], "b": ["p", "q"]}, "exclude": [{"a": "x", "b": "p"}], "reference_from": "a"}'
    )
    await user.dispatch("screens.synthesis.sources:load_spec", value=[MemoryFile("d.json", spec)])
    await user.dispatch("screens.synthesis.dimensions:rename_dimension", "a", value="topic")
    await user.dispatch("screens.synthesis.dimensions:add_values", "b", value={"values": 'r, "s, t"'})
    spec = get_form_spec(user.app)
    assert (spec.exclude, spec.reference_from) == (({"b": ("p",), "topic": ("x",)},), "topic")
    assert spec.dimensions[1].values == ("p", "q", "r", "s, t")
    await user.dispatch("screens.synthesis.dimensions:remove_value", "b", "p")
    assert get_form_spec(user.app).exclude == ()


@run_with_user
async def test_pasted_answers_are_validated_and_rejects_can_be_restored(user):
    await user.dispatch("screens.synthesis.sources:add_preset")
    await user.dispatch("screens.synthesis.dimensions:set_number", value="3")
    await user.dispatch("screens.synthesis.dimensions:create_plan")
    await user.dispatch("screens.synthesis.actions:set_value", 2, "scenario", value="noise")
    assert "Task 3" in await user.dispatch("screens.synthesis.actions:paste_answers", None)
    stray = json.dumps({"answers": [{"task": 4, "message": "There is no such task in the prompt"}]})
    assert "from 1 to 3" in await user.dispatch("components.runs.paste:submit_answer", value={"answer": stray})
    answers = [{"task": 3, "message": "wheres my pakage, its been 2 weeks"}, {"task": 1, "message": "Hi [Name]"}]
    html = await user.dispatch(
        "components.runs.paste:submit_answer",
        value={"answer": f"Sure:\n```json\n{json.dumps({'answers': answers})}\n```"},
    )
    assert "Kept 1 of 3, and rejected 1" in html
    await user.dispatch("screens.synthesis.actions:paste_answers", 1)
    await user.dispatch("components.runs.paste:submit_answer", value={"answer": "Could you move my booking to Friday?"})
    assert "shorter than 20 characters" in await user.navigate("#/synthesize/write/rejected")
    await user.dispatch("screens.synthesis.actions:set_attempt_accepted", 0, 0, True)

    assert "not saved to a dataset" in await user.dispatch("screens.synthesis.dimensions:create_plan")
    await user.dispatch("components.dialogs:close_dialog")
    assert all(slot.is_complete for slot in user.app.project[TASKS].values())
    await user.dispatch("screens.synthesis.actions:save_examples")
    await user.submit_dialog(name="Pasted")
    last = user.load_examples("Pasted")[2]
    assert (last.input, last.metadata) == ("wheres my pakage, its been 2 weeks", {"scenario": "noise"})
    assert "Fill gaps" in await user.navigate("#/datasets/Pasted/coverage")


@run_with_user
async def test_unreadable_document_does_not_prevent_loading_others(user):
    files = [MemoryFile("bad.pdf", b"%PDF-"), MemoryFile("policy.md", b"Write to ada@example.com for a refund.")]
    await user.navigate("#/synthesize/documents")
    html = await user.dispatch("screens.synthesis.documents:load_documents", value=files)
    assert "bad.pdf is not a readable PDF" in html
    await user.dispatch("screens.synthesis.documents:plan_questions")
    await user.dispatch("screens.synthesis.actions:paste_answers", None)
    assert "ada@example.com" not in user.app.host.slots["dialog"]
    answer = {"question": "Who do I write to for a refund?", "answer": "[EMAIL_1]"}
    assert "Expected: ada@example.com" in await user.dispatch(
        "components.runs.paste:submit_answer", value={"answer": json.dumps(answer)}
    )

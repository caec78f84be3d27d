"""From labels on a real agent's traces to a regression set and an experiment, in the page."""

import json
import re

from playwright.sync_api import expect

from tests.support.provider import FakeProvider, FakeResponse
from traceloupe.traces.paths import read_paths

SYSTEM_PROMPT = "Never book before the customer says yes."


def test_judge_receives_new_prompt_and_replayed_tool_call(page, shared, tmp_path):
    path = shared / "traces" / "tau-bench" / "gpt-4o-airline-50.json"
    failures = [
        conversation
        for conversation in read_paths([path])
        if any(step.name == "book_reservation" for step in conversation.steps)
    ][:3]
    indexes = [[step.name for step in conversation.steps].index("book_reservation") for conversation in failures]
    feedback = [
        {"conversation_id": conversation.id, "verdict": "fail", "codes": ["bad booking"], "first_failure": index}
        for conversation, index in zip(failures, [*indexes[:2], None], strict=True)
    ]
    category = {"id": "booking", "name": "Wrong booking", "description": "It books wrongly.", "codes": ["bad booking"]}
    (tmp_path / "labels.json").write_text(json.dumps({"feedback": feedback, "axial": {"categories": [category]}}))

    def respond(request):
        if request.body.get("tools"):
            return FakeResponse.build_tool_call("book_reservation", {"cabin": "repeated"})
        is_present = SYSTEM_PROMPT in request.user and '{"cabin":"repeated"}' in request.user
        return {"explanation": "It booked.", "steps": [], "verdict": "present" if is_present else "absent"}

    with FakeProvider(respond) as provider:
        provider.configure_page(page)
        page.get_by_test_id("load-traces").first.set_input_files(path)
        expect(page.get_by_test_id("queue")).to_have_attribute("data-total", "50")
        page.get_by_test_id("import-feedback").first.set_input_files(tmp_path / "labels.json")
        expect(page.get_by_test_id("queue")).to_have_attribute("data-reviewed", "3")
        page.evaluate("location.hash = '#/analyze'")
        page.get_by_role("button", name="Actions for Wrong booking").click()
        page.get_by_role("button", name="Make a regression set").click()
        page.get_by_test_id("failing-steps").get_by_role("combobox").select_option(str(indexes[2]))
        page.click("#dialog-submit")
        expect(page.get_by_text("version 2: 1 added")).to_be_visible()

        page.evaluate("location.hash = '#/datasets'")
        page.get_by_role("button", name="More about this dataset").click()
        page.get_by_role("button", name="Edit inferred tools…").click()
        tools = json.loads(page.input_value("[name=tools]"))
        page.fill("[name=tools]", json.dumps([tool | {"description": "Edited."} for tool in tools]))
        page.click("#dialog-submit")
        expect(page.get_by_text("version 3: 3 updated")).to_be_visible()

        page.get_by_role("button", name="Run experiment").click()
        page.get_by_role("button", name=re.compile("prompt", re.IGNORECASE)).first.click()
        page.fill('[name="setup.prompt.system"]', SYSTEM_PROMPT)
        page.get_by_role("checkbox", name="Wrong booking").check()
        page.click("[data-testid=start-run]")
        page.click("#dialog-submit")
        expect(page.locator('[data-metric="Wrong booking"]')).to_have_text("0%")
        expect(page.locator("[data-testid=run-rows] tbody tr")).to_have_count(3)
        page.keyboard.press("j")
        expect(page.get_by_test_id("timeline")).to_contain_text("get_user_details")

    request_bodies = [request.body for request in provider.requests if request.body.get("tools")]
    assert [body["messages"][0]["content"] for body in request_bodies] == [SYSTEM_PROMPT] * 3
    descriptions = {tool["function"]["name"]: tool["function"]["description"] for tool in request_bodies[0]["tools"]}
    assert (descriptions["book_reservation"], descriptions["transfer_to_human_agents"]) == ("Edited.", "Edited.")

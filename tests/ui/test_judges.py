"""The Judges screen under CPython."""

import pytest

from tests.support.host import MemoryFile, MemoryHost, MemoryJournal, open_shell
from tests.support.judge_screen import JudgeScreenDriver, open_judge_screen
from tests.support.judging import (
    RUDE,
    SAMPLES,
    create_validator,
    judge_rudeness,
    list_split_ids,
    make_judged_chat,
    make_verdict,
    run_async,
)
from tests.support.provider import FakeProvider, FakeResponse
from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.judges.comparison import compare_validations
from traceloupe.judges.splits import SPLITS
from traceloupe.judges.validation import list_validations
from traceloupe.judges.versions import get_current_version
from traceloupe.review.labels import LABELS
from traceloupe.ui.screens.monitor.state import get_sample_verdicts
from traceloupe.ui.screens.project.file_import import load_files
from traceloupe.ui.screens.settings.provider import save_provider_settings


@run_async
async def test_empty_screen_imports_a_dropped_judge_file():
    screen = JudgeScreenDriver(await open_shell(fragment="#/judges"))
    assert "No failure categories yet" in await screen.show()
    await load_files(screen.app, [MemoryFile("judges.json", (SAMPLES / "demo-100-judges.json").read_bytes())])
    assert len(screen.project[CATEGORIES]) == 5
    assert "4 came with the imported judge" in await screen.show()
    assert "Grade more conversations" in await screen.run_action("agreement:validate", "fabrication", "dev")


@run_async
async def test_corrected_label_makes_metrics_stale_and_revalidation_uses_the_cache():
    with FakeProvider() as provider:
        async with open_judge_screen(provider) as screen:
            key = next(key for key in list_split_ids(screen.project, "dev") if key.startswith("p"))
            provider.answer = lambda request: (
                make_verdict(True) if f"text-{key}-" in request.user else judge_rudeness(request)
            )
            await screen.run_action("agreement:validate", RUDE.id, "dev", dialogs=[{}])
            assert "False alarm" in await screen.show("disagreements")
            assert "No disagreements" in await screen.run_action("disagreements:update_label", RUDE.id, key, True)
            assert screen.project[LABELS][key].verdict == "fail"
            assert "the labels changed" in await screen.show("agreement")
            assert "7 of 7" in await screen.run_action("agreement:validate", RUDE.id, "dev")
            assert len(provider.requests) == 17


@run_async
async def test_errors_are_counted_with_their_cause_and_retried_alone():
    with FakeProvider(judge_rudeness) as provider:
        async with open_judge_screen(provider) as screen:
            provider.enqueue(FakeResponse.build_context_overflow(), FakeResponse.build_context_overflow())
            html = await screen.run_action("agreement:validate", RUDE.id, "dev", dialogs=[{}])
            assert "2 errors on the dev split" in html and "too long" in html
            assert "Retry errors" not in await screen.run_action("agreement:validate", RUDE.id, "dev", dialogs=[{}])
            assert len(provider.requests) == 19


@run_async
async def test_validation_without_verdicts_shows_the_cause_and_no_metrics():
    with FakeProvider(lambda _: FakeResponse.build_refusal()) as provider:
        async with open_judge_screen(provider) as screen:
            html = await screen.run_action("agreement:validate", RUDE.id, "dev", dialogs=[{}])
            assert "declined to answer" in html and "Retry errors" in html
            assert 'data-testid="headline"' not in html


@run_async
async def test_a_proposal_is_compared_with_the_current_version_and_used_only_on_request():
    def respond(request):
        if "summary" in request.schema["properties"]:
            return {"summary": "Names the insult.", "prompt": "Look for <fools>"}
        return judge_rudeness(request) if "<fools>" in request.system else make_verdict(False)

    with FakeProvider(respond) as provider:
        async with open_judge_screen(provider) as screen:
            await screen.run_action("agreement:validate", RUDE.id, "dev", dialogs=[{}])
            html = await screen.run_action("improve:start_improvement", RUDE.id, dialogs=[{"budget": "100"}, {}])
            assert all(text in html for text in ("puts 6 right", "Flipped cases (6)", "<ins>", "&lt;fools&gt;"))
            assert get_current_version(screen.project, RUDE.id).number == 1
            await screen.run_action("history:set_current", f"{RUDE.id}/2")
            assert "6 of 6" in await screen.show("agreement")


@run_async
async def test_labels_of_flagged_conversations_stay_out_of_the_test_split():
    async with open_judge_screen() as screen:
        await screen.project.conversations.add([make_judged_chat(f"u{number}", number < 12) for number in range(20)])
        await screen.set_code_check("fool")
        await screen.show("find")
        assert "Review 12 flagged" in await screen.run_action(
            "failure_search:run_on_unlabelled", RUDE.id, value={"size": "20"}
        )
        assert len(screen.project[LABELS]) == 40
        await screen.run_action("failure_search:open_flagged_queue", RUDE.id, "")
        for key in "fj" * 12:
            screen.shell.handle_key(key)
        await screen.show("agreement")
        splits = [assignment.split for key, assignment in screen.project[SPLITS].items() if key.startswith("u")]
        assert splits and set(splits) <= {"train", "dev"}


@run_async
async def test_export_rejects_incomplete_check_and_confirms_private_check():
    async with open_judge_screen() as screen:
        await screen.set_code_check("")
        assert "Rudeness: The check is empty" in await screen.run_action("exchange:export_all_judges")
        await screen.set_code_check("ada@example.com")
        assert not screen.app.host.downloads
        await screen.run_action("exchange:export_judge", RUDE.id, dialogs=[{}])
        assert list(screen.app.host.downloads) == ["judge-rudeness.json"]


@run_async
async def test_async_split_assignment_matches_synchronous_assignment(monkeypatch):
    async with open_judge_screen() as screen:
        synchronous_splits = dict(screen.project[SPLITS])
        monkeypatch.setattr("traceloupe.ui.screens.judges.state.MAX_SYNC_SPLIT_LABELS", 10)
        screen.project[SPLITS].delete(*synchronous_splits)
        screen.project[CATEGORIES].put(RUDE.id, RUDE.replace(description="Insults."))
        screen.shell.render()
        assert "Dividing the labels" in screen.app.host.html
        assert "Validate on labeled set" in await screen.show()
        assert dict(screen.project[SPLITS]) == synchronous_splits


@run_async
async def test_test_split_run_without_verdicts_is_not_counted():
    with FakeProvider(judge_rudeness) as provider:
        async with open_judge_screen(provider) as screen:
            await screen.run_action("agreement:validate", RUDE.id, "dev", dialogs=[{}])
            provider.answer = lambda _: FakeResponse.build_refusal()
            html = await screen.run_action("agreement:validate", RUDE.id, "test", dialogs=[{}])
            assert 'data-state="no_verdicts"' in html and 'data-looks="0"' in html
            assert html.count('data-testid="confusion"') == 1


async def measure_rate(screen, dialogs=({},)):
    form = {f"judge {RUDE.id}": "on", "sample": "", "seed": "0"}
    await screen.run_action("runs:choose_and_run", dialogs=[form, *dialogs], package="monitor")
    return await get_flagged_count(screen)


async def get_flagged_count(screen):
    screen.app.navigate("monitor")
    await screen.show()
    verdict_set = get_sample_verdicts(screen.app).get(RUDE.id)
    return verdict_set and verdict_set.compute_rates().overall.flagged


@run_async
async def test_two_servers_with_one_model_name_keep_their_own_verdicts():
    with FakeProvider(judge_rudeness) as first, FakeProvider(lambda _: make_verdict(True)) as second:
        async with open_judge_screen(first) as screen:
            await screen.run_action("agreement:validate", RUDE.id, "dev", dialogs=[{}])
            assert await measure_rate(screen) == 14
            save_provider_settings(screen.app, second.build_settings())
            assert await get_flagged_count(screen) is None
            await screen.run_action("agreement:validate", RUDE.id, "dev", dialogs=[{}])
            assert await measure_rate(screen) == 40
            save_provider_settings(screen.app, first.build_settings())
            assert await get_flagged_count(screen) == 14
            after, before = list_validations(screen.project, RUDE.id, "dev")
            assert (
                len(
                    compare_validations(
                        screen.project, create_validator(screen.project).truth["dev"], before, after
                    ).verdict_changes
                )
                == 11
            )


@pytest.mark.parametrize("workflow", ["Validate", "Measure"])
@run_async
async def test_a_reload_during_a_run_leaves_a_notice(workflow):
    with FakeProvider(judge_rudeness) as provider:
        async with open_judge_screen(provider) as screen:
            await screen.run_action("editor:set_prompt", RUDE.id, value="Is it rude?")
            host, snapshots = screen.app.host, []
            provider.answer = lambda request: snapshots.append(host.journal.copy()) or judge_rudeness(request)
            if workflow == "Validate":
                await screen.run_action("agreement:validate", RUDE.id, "dev", dialogs=[{}])
            else:
                await measure_rate(screen)
    reloaded = await open_shell(MemoryHost(host.store, MemoryJournal(snapshots[0])))
    [notice] = reloaded.app.banners.values()
    assert notice.tone == "warn" and workflow in str(notice.content)
    assert not (await open_shell(MemoryHost(host.store, host.journal))).app.banners

"""Every other feature of the page, on 100 labelled traces and on 10,000."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks import workloads
from benchmarks.command import CODE_JUDGE, run_command
from benchmarks.features import Timings, measure_both_sizes
from benchmarks.figures import Figure
from benchmarks.page import Repetitions, measure_label_import, measure_load, open_analyze
from benchmarks.tabs import IDLE, Tab, build_queue_condition, build_text_condition, create_profile

NO_DIALOG = "!$('#dialog .dialog')"
SUBMIT = "#dialog [type=submit]"


def build_action_selector(action: str, *arguments: object) -> str:
    """Return the selector of the element bound to `action`, which does not depend on its label."""
    return f"[data-click^={json.dumps(json.dumps([action, *arguments], separators=(',', ':'))[:-1])}]"


def _navigate(tab: Tab, fragment: str, condition: str) -> float:
    return tab.measure_event("hashchange", lambda: tab.page.evaluate("(to) => location.hash = to", fragment), condition)


def _measure_samples(tab: Tab, size: int) -> Timings:
    for method in ("random", "stratified", "outliers", "diverse"):
        tab.page.keyboard.press("Shift+S")
        tab.page.click(build_action_selector("screens.review.samples:select_method", method))
        tab.page.fill("[name=size]", "50")
        yield f"Draw a sample of 50, {method}", tab.click(SUBMIT, f"{NO_DIALOG} && {build_queue_condition(50)}")
        _navigate(tab, "#/review", build_queue_condition(size))
    yield "More like this one", tab.press("m", build_text_condition("#toast", "onversation"))
    _navigate(tab, "#/review", build_queue_condition(size))


def _measure_exports(tab: Tab, directory: Path) -> Timings:
    for title, action, name in (
        ("Export CSV, redacted", "screens.exchange.feedback:export_csv", "labels.csv"),
        ("Export JSON", "screens.exchange.feedback:export_json", "feedback.json"),
        ("Download a backup", "screens.exchange.backup:download_backup", "backup.zip"),
    ):
        tab.page.click("[popovertarget=export-menu]")
        yield title, tab.download(f"#export-menu {build_action_selector(action)}", directory / name)
    yield (
        "Import that CSV",
        tab.select_file(directory / "labels.csv", build_text_condition("#toast", "Imported"), "import-feedback"),
    )


def _measure_shares(tab: Tab, directory: Path) -> Timings:
    prepared = "$('[data-testid=share-summary]') && !$('[data-testid=job]')"
    for title, menu, action in (
        ("one conversation", "conversation-menu", "screens.review.bulk:open_current_share"),
        ("the whole queue", "queue-menu", "screens.review.bulk:open_queue_share"),
    ):
        tab.page.click(f"[popovertarget={menu}]")
        yield f"Share {title}, redacted, to its preview", tab.click(build_action_selector(action), prepared)
        yield (
            f"Save that share of {title} as a page",
            tab.download(build_action_selector("screens.share.outbox:save_page"), directory / "s.html"),
        )
        tab.page.keyboard.press("Escape")


def _measure_charts(tab: Tab, directory: Path) -> Timings:
    yield "Open Analyze fails", open_analyze(tab)
    for name in ("breakdown", "transitions", "saturation"):
        condition = f"$('.tabs [aria-current]')?.hash.endsWith('{name}') && !$('.spinner, [data-testid=job]')"
        yield f"Analyze chart: {name}", _navigate(tab, f"#/analyze/{name}", condition)
    tab.page.click(build_action_selector("screens.analyze.report:export_report"))
    yield "Export the analysis report", tab.download(SUBMIT, directory / "report.html")


def _measure_monitor(tab: Tab, size: int) -> Timings:
    tab.select_file(CODE_JUDGE, "location.hash.startsWith('#/judges') && $('#toast .toast')")
    _navigate(tab, "#/monitor", "$('[data-testid=measure]')")
    tab.page.click("[data-testid=measure]")
    tab.page.fill("[name=sample]", str(size))
    yield "Monitor all with a code check", tab.click(SUBMIT, f"$('[data-testid=monitor-rate]') && {IDLE}")


def _measure_experiments(tab: Tab, size: int, directory: Path) -> Timings:
    examples = workloads.generate_examples(size)
    _navigate(tab, "#/datasets", "$('[data-testid=import-dataset]')")
    yield "Read a dataset", tab.select_file(examples, f"$('{SUBMIT}')", "import-dataset")
    yield "Save and show it", tab.click(SUBMIT, f"$('[data-testid=examples]') && {IDLE}")
    for name in ("before", "after"):
        run_command("eval", "run", examples, "-e", "regex", "--name", name, "-o", directory / f"{name}.json")
        opened = tab.select_file(
            directory / f"{name}.json",
            f"{build_text_condition('#main h1', name)} && $('[data-testid=run-rows]') && {IDLE}",
        )
    yield "Open a run's results", opened
    tab.page.click("[popovertarget=compare-with]")
    yield "Compare two runs", tab.click("#compare-with a", "$('[data-testid=change]')")


def _measure_features(size: int, directory: Path) -> Timings:
    source = workloads.generate_traces(size)
    with create_profile() as profile, profile.open_tab() as tab:
        yield "Load spans in random order", measure_load(tab, workloads.generate_shuffled_traces(size), size)
        yield (
            "Load the same traces again",
            tab.select_file(source, f"{build_text_condition('#banners', 'already here')} && {IDLE}"),
        )
        yield "Import feedback JSON", measure_label_import(tab, source, size)
        yield from _measure_samples(tab, size)
        yield from _measure_exports(tab, directory)
        yield from _measure_shares(tab, directory)
        yield from _measure_charts(tab, directory)
        _navigate(tab, "#/team", "$('[data-testid=merge-labels]')")
        merged = f"$('[data-testid=agreement]') && {IDLE}"
        yield (
            "Merge a second reviewer's labels",
            tab.select_file(workloads.generate_returned_labels(source), merged, "merge-labels"),
        )
        yield from _measure_monitor(tab, size)
        yield from _measure_experiments(tab, size, directory)
        yield (
            "Restore the backup",
            tab.select_file(directory / "backup.zip", build_text_condition("#toast", "Restored")),
        )


def measure_page_features(repetitions: Repetitions, baselines: dict[str, float]) -> Iterator[Figure]:
    return measure_both_sizes(_measure_features)

"""Benchmarks of loading, navigating, searching and grading in the page."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

from benchmarks import workloads
from benchmarks.figures import Figure, format_amount, summarize_distribution, summarize_median
from benchmarks.tabs import IDLE, LIST_SHOWN, Profile, Tab, build_queue_condition, build_text_condition, create_profile

READY = "document.body?.dataset.ready"
LOADED = f"$('[data-testid=banner].good') && {LIST_SHOWN}"
PARSE = """async (file) => {
  const start = performance.now();
  JSON.parse(await file.files[0].text());
  return performance.now() - start;
}"""
NOISE = 1.1
"""How much two runs of the same work may differ before one counts as slower."""


@dataclass
class Repetitions:
    keys: int = 30
    pause: float = 1
    """Seconds between keys."""
    runs: int = 3


def read_answer_prefixes(source: Path, count: int) -> list[str]:
    """Return the start of each conversation's last answer, which the probe uses to detect it on screen."""
    return [conversation.steps[-1].text[:60] for conversation in workloads.read_first_conversations(source, count)]


def measure_load(tab: Tab, source: Path, count: int) -> float:
    """Return the milliseconds until the last conversation is in the queue and everything is stored."""
    tab.open(READY)
    tab.page.wait_for_timeout(3000)  # as long as it takes to find a file
    return tab.select_file(source, f"{LOADED} && {build_queue_condition(count)} && {IDLE}")


def measure_reopen(profile: Profile, condition: str, runs: int) -> float:
    times = []
    for _ in range(runs):
        with profile.open_tab() as tab:
            times.append(tab.open(f"{LIST_SHOWN} && {condition}"))
    return statistics.median(times)


def measure_label_import(tab: Tab, source: Path, count: int) -> float:
    return tab.select_file(
        workloads.generate_feedback(source), f"{build_queue_condition(count, 'reviewed')} && {IDLE}", "import-feedback"
    )


def measure_searches(tab: Tab, count: int) -> list[float]:
    """Time searches with one, `count` and no matches, each starting from the unfiltered queue."""
    times = []
    for number in range(4):
        for text, hits in ((f"case{count - 1 - number}", 1), ("case e", count), (f"zebra{number}", 0)):
            condition = f"{build_queue_condition(hits)} && !{build_text_condition('#side', 'Searching')}"
            times.append(tab.fill("#search", text, condition))
            tab.fill("#search", "", build_queue_condition(count))
    tab.page.keyboard.press("Escape")
    return times


def measure_edits(tab: Tab, repetitions: Repetitions) -> Iterator[Figure]:
    graded = "$('.verdict.{}').getAttribute('aria-pressed') === 'true'"
    tab.page.keyboard.press("u")
    verdicts = zip(range(repetitions.keys), cycle(("pass", "fail")))
    yield summarize_median("Grade", [tab.press(verdict[0], graded.format(verdict)) for _, verdict in verdicts], 20)
    tab.page.keyboard.press("/")
    typed = [tab.press(letter, f"$('#comment').value.endsWith('{letter}')", 0.12) for letter in "abcdefghij" * 3]
    yield summarize_median("Type a character", typed, 20)
    tab.page.keyboard.press("Escape")


def measure_filters(tab: Tab, count: int) -> list[float]:
    def build_status_selector(title: str) -> str:
        return f"#side [aria-label=Status] button:has-text('{title}')"

    times, narrowed = [], f"!({build_queue_condition(count)})"
    for _ in range(3):
        times.append(tab.click(build_status_selector("Fail"), narrowed))
        times.append(tab.click(build_status_selector("All"), build_queue_condition(count)))
        tab.page.keyboard.press("Shift+F")
        times.append(tab.click(".facet-values .menu-item", narrowed))
        times.append(tab.click("#side .chip.active button", build_queue_condition(count)))
    return times


def open_analyze(tab: Tab) -> float:
    return tab.click(".stages a:has-text('Analyze')", "$('[data-testid=failure-rate]')")


def measure_ten_thousand(repetitions: Repetitions, baselines: dict[str, float]) -> Iterator[Figure]:
    count, source = 10_000, workloads.generate_traces(10_000)
    texts, loads = read_answer_prefixes(source, 2 * repetitions.keys + 1), []
    for _ in range(repetitions.runs - 1):
        with create_profile() as profile, profile.open_tab() as tab:
            loads.append(measure_load(tab, source, count))
    with create_profile() as profile:
        with profile.open_tab() as tab:
            tab.page.set_content("<input type=file>")
            tab.page.set_input_files("input", source)
            parse = statistics.median(tab.page.eval_on_selector("input", PARSE) for _ in range(3))
        with profile.open_tab() as tab:
            baselines["load"] = statistics.median([*loads, measure_load(tab, source, count)])
            note = f"{baselines['load'] / parse:.1f}× the browser's reading and `JSON.parse`, {format_amount(parse)}"
            yield Figure("File to a complete, stored queue", baselines["load"], limit=max(3000, 12 * parse), note=note)
            yield Figure("Longest freeze while loading", tab.longest_task, limit=100)
        baselines["reopen"] = measure_reopen(profile, build_queue_condition(count), repetitions.runs)
        limit = baselines.get("peer open", 3900) / 2
        yield Figure("Open the app to the list, data in place", baselines["reopen"], limit=limit)
        with profile.open_tab() as tab:
            tab.open(LIST_SHOWN)
            times = tab.measure_navigation("j", "#main", texts[1 : repetitions.keys + 1], repetitions.pause)
            baselines["next"] = statistics.median(times)
            yield from summarize_distribution("Next trace", times, 20, 33)
            yield Figure("Switch redaction on", tab.press("r", "$('[data-testid=redact-switch][aria-pressed=true]')"))
            times = tab.measure_navigation("j", "#main", texts[repetitions.keys + 1 :], repetitions.pause)
            yield from summarize_distribution("Next trace, redacted", times, 20, 33)
            tab.page.keyboard.press("r")
            yield summarize_median("Search all text", measure_searches(tab, count), 45)
            measure_label_import(tab, source, count)
            yield from measure_edits(tab, repetitions)
            yield summarize_median("Filter", measure_filters(tab, count), 50)
            yield Figure("Open Analyze fails, 10,000 labels, first time", open_analyze(tab), limit=200)


def measure_long_conversations(repetitions: Repetitions, baselines: dict[str, float]) -> Iterator[Figure]:
    count = 3000
    for suffix, title in (("csv", "CSV"), ("jsonl", "JSON Lines")):
        source = workloads.generate_long_conversations(count, suffix)
        with create_profile() as profile, profile.open_tab() as tab:
            name = f"{title} ({source.stat().st_size / 1e6:.0f} MB) to a complete, stored queue"
            yield Figure(name, measure_load(tab, source, count), limit=3000)
            yield Figure(f"Longest freeze while loading {title}", tab.longest_task, limit=100)
            if suffix == "csv":
                continue
            texts = [f"case{number} " for number in range(1, 2 * repetitions.keys + 1)]
            yield from summarize_distribution(
                "Next trace", tab.measure_navigation("j", "#main", texts[: repetitions.keys], repetitions.pause), 20, 33
            )
            tab.page.keyboard.press("r")
            times = tab.measure_navigation("j", "#main", texts[repetitions.keys :], repetitions.pause)
            yield from summarize_distribution("Next trace, redacted", times, 20, 33)
            tab.page.keyboard.press("r")
            yield from measure_edits(tab, repetitions)
            yield summarize_median("Search all text", measure_searches(tab, count), 45)


def measure_hundred_thousand(repetitions: Repetitions, baselines: dict[str, float]) -> Iterator[Figure]:
    """Measure 100,000 traces. The targets are relative to `measure_ten_thousand`, and omitted unless that ran first."""

    def scale_baseline(name: str, factor: float) -> float | None:
        return factor * baselines[name] if name in baselines else None

    count, source = 100_000, workloads.generate_traces(100_000)
    with create_profile() as profile, profile.open_tab() as tab:
        tab.open(READY)
        tab.select_file(source, "$('[data-testid=job] progress')?.value > 100")
        yield Figure("Cancel a load", tab.click("[data-testid=job] button", "!$('[data-testid=job]')"))
    with create_profile() as profile:
        with profile.open_tab() as tab:
            yield Figure(
                "File to a complete, stored queue", measure_load(tab, source, count), limit=scale_baseline("load", 12)
            )
            yield Figure("Longest freeze while loading", tab.longest_task, limit=100)
            yield Figure("Peak memory of the tab while loading", tab.peak_megabytes, "MB", 1000)
        reopened = measure_reopen(profile, build_queue_condition(count), repetitions.runs)
        yield Figure("Open the app to the list, data in place", reopened, limit=scale_baseline("reopen", NOISE))
        with profile.open_tab() as tab:
            tab.open(LIST_SHOWN)
            times = tab.measure_navigation(
                "j",
                "#main",
                read_answer_prefixes(workloads.generate_traces(10_000), repetitions.keys + 1)[1:],
                repetitions.pause,
            )
            yield from summarize_distribution("Next trace", times, scale_baseline("next", NOISE), 33)
            first, *later = measure_searches(tab, count)
            yield Figure("Search all text, first time", first, limit=500)
            yield summarize_median("Search all text", later, 500)
            yield Figure("Import and save 100,000 labels", measure_label_import(tab, source, count))
            yield Figure("Peak memory of the tab with search text and labels", tab.peak_megabytes, "MB", 1000)
        labelled = build_queue_condition(count, "reviewed")
        yield Figure("Open the app with 100,000 labels restored", measure_reopen(profile, labelled, repetitions.runs))
        with profile.open_tab() as tab:
            tab.open(labelled)
            yield from measure_edits(tab, repetitions)
            yield summarize_median("Filter", measure_filters(tab, count))
            yield Figure("Open Analyze fails, first time", open_analyze(tab))

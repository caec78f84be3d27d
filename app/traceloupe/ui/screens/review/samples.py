"""Draws samples of the queue, and finds conversations similar to the current one."""

import heapq
from dataclasses import dataclass
from itertools import islice

import htpy as h
from htpy import Node

from traceloupe.errors import InputError
from traceloupe.formatting import format_count, truncate
from traceloupe.project.summaries import ConversationSummary, format_field_title
from traceloupe.review import sampling
from traceloupe.review.labels import SamplingMethod
from traceloupe.review.queue import list_rows
from traceloupe.ui.components.dialogs import render_dialog_buttons
from traceloupe.ui.components.elements import render_button, render_field, render_segmented_control, render_select
from traceloupe.ui.framework.actions import Form, action, on_click, on_submit
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.jobs import Job
from traceloupe.ui.screens.review.filters import list_filter_fields
from traceloupe.ui.screens.review.links import open_queue
from traceloupe.ui.screens.review.navigation import get_current_id, get_queue

DIVERSE_POOL_SIZE = 2000
BACKGROUND_SAMPLE_SIZE = 300
MAX_SIMILAR_RESULTS = 25
METHODS: dict[SamplingMethod, tuple[str, str]] = {
    "random": ("Random", "A fair picture: the failure rates that you find estimate the true ones."),
    "stratified": (
        "Stratified",
        "Random within each value of a field, in proportion, so that no group is missed by chance.",
    ),
    "outliers": (
        "Outliers",
        "The longest, slowest or most error-prone. Good for finding failures, not for counting them.",
    ),
    "diverse": (
        "Diverse",
        "Conversations as unlike each other as possible. Good for finding failures, not for counting them.",
    ),
}


@dataclass
class SampleDialogState:
    method: SamplingMethod = "random"


@action
def show_samples(app: App) -> None:
    app.show_dialog("Draw a sample", _render_dialog)


def _render_dialog(app: App) -> Node:
    method, count = app.get_state(SampleDialogState).method, len(get_queue(app).ids)
    measures = {"": "Any of these", **{name: name.capitalize() for name in sampling.MEASURES}}
    return h.form(".stack", on_submit(draw_sample))[
        render_segmented_control(
            "Method", [(title, on_click(select_method, name), name == method) for name, (title, _) in METHODS.items()]
        ),
        h.p(".muted")[METHODS[method][1]],
        render_field(
            "Field",
            render_select({name: format_field_title(name) for name in list_filter_fields(app)}, "model", name="field"),
        )
        if method == "stratified"
        else None,
        render_field("By", render_select(measures, "", name="measure")) if method == "outliers" else None,
        h.div(".row")[
            render_field(
                f"How many of {count:,}",
                h.input(name="size", type="number", min=1, value=min(100, count), required=True),
            ),
            render_field("Seed", h.input(name="seed", type="number", value=1, required=True))
            if method != "outliers"
            else None,
        ],
        render_dialog_buttons(render_button("Draw sample", kind="primary", type="submit")),
    ]


@action
def select_method(app: App, method: SamplingMethod) -> None:
    app.get_state(SampleDialogState).method = method


@action
async def draw_sample(app: App, form: Form) -> None:
    method, queue = app.get_state(SampleDialogState).method, get_queue(app)
    rows, size, seed = list_rows(app.project, queue.ids), int(float(form["size"])), int(float(form.get("seed", 1)))
    # A random sample of a biased list is also biased.
    origin = queue.filter.get_sampling_method(app.project)
    picked_by = origin if origin not in ("queue", "random", "stratified") else method
    detail = f"seed {seed}"
    if method == "random":
        ids = [row.id for row in sampling.sample_randomly(rows, size, seed)]
    elif method == "stratified":
        ids = [row.id for row in sampling.sample_stratified(rows, size, seed, form["field"])]
        detail = f"by {format_field_title(form['field'])}, {detail}"
    elif method == "outliers":
        ids = [
            row.id
            for row in sampling.select_outliers(
                rows, size, [form["measure"]] if form["measure"] else list(sampling.MEASURES)
            )
        ]
        detail = form["measure"] or "length, latency, errors"
    else:
        app.close_dialog()
        ids = await _draw_diverse_sample(app, sampling.sample_randomly(rows, max(size, DIVERSE_POOL_SIZE), seed), size)
    if not ids:
        raise InputError("No conversation in the queue has that. Choose another measure, or clear the filters.")
    open_queue(app, f"{METHODS[method][0]} {len(ids):,} ({detail})", ids, picked_by)


def open_random_sample(app: App, size: int) -> None:
    ids = [row.id for row in sampling.sample_randomly(list(app.project.conversations.rows.values()), size, seed=1)]
    open_queue(app, f"Random {len(ids):,} (seed 1)", ids, "random")


async def _read_search_texts(app: App, requested_rows: list[ConversationSummary], job: Job) -> dict[str, bytes]:
    texts, done = dict.fromkeys((row.id for row in requested_rows), b""), 0
    async for rows, page in app.project.conversations.iter_page_texts():
        texts.update((row.id, text) for row, text in zip(rows, page, strict=True) if row.id in texts)
        await job.report_and_yield(done := done + len(rows), len(app.project.conversations.all_rows))
    return texts


async def _draw_diverse_sample(app: App, pool: list[ConversationSummary], size: int) -> list[str]:
    words, ids = {}, []
    with app.track_job("Choosing a diverse sample") as job:
        for key, text in (await _read_search_texts(app, pool, job)).items():
            words[key] = sampling.extract_words(text)
            await job.report_and_yield(len(words), len(pool))
        for key in islice(sampling.iter_by_diversity(words), size):
            ids.append(key)
            await job.report_and_yield(len(ids), size)
    return ids


@action
async def find_similar(app: App) -> None:
    store = app.project.conversations
    if not (reference := store.all_rows.get(get_current_id(app) or "")):
        return None
    scores: dict[str, float] = {}
    with app.track_job("Finding similar conversations") as job:
        texts = await _read_search_texts(
            app, [reference, *sampling.sample_randomly(list(store.rows.values()), BACKGROUND_SAMPLE_SIZE, seed=1)], job
        )
        reference_text = texts.pop(reference.id)
        weights = sampling.extract_keywords(reference_text, list(texts.values()))
        async for rows, page in store.iter_page_texts():
            scores.update(
                (row.id, sampling.compute_similarity(text, weights, len(reference_text)))
                for row, text in zip(rows, page, strict=True)
            )
            await job.report_and_yield(len(scores), len(store.all_rows))
    others = (key for key, score in scores.items() if score and key != reference.id and key in store.rows)
    if not (ids := heapq.nlargest(MAX_SIMILAR_RESULTS, others, key=scores.__getitem__)):
        return app.notify("No other conversation shares this one's telling words.")
    open_queue(app, f"Like “{truncate(reference.title, 40)}”", [reference.id, *ids], "similar")
    return app.notify(f"{format_count(len(ids), 'similar conversation')}, the closest first.")

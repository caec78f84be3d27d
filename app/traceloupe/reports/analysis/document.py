"""The failure analysis as a standalone HTML report."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import htpy as h
from htpy import Node
from markdown_it import MarkdownIt
from markupsafe import Markup

from traceloupe.audits.rates import FailureRate
from traceloupe.coding.analysis import FailureAnalysis, FailureCount
from traceloupe.coding.redaction import AliasMap, TaxonomyRedactor, select_ids_with_distinct_notes, truncate_note
from traceloupe.coding.saturation import compute_saturation
from traceloupe.coding.slices import compute_slices, find_groupable_fields, select_default_category
from traceloupe.coding.taxonomy import Category
from traceloupe.coding.transitions import MAX_NAMED_STAGES, STEP_KIND_TITLES, TransitionCache, TransitionMatrix
from traceloupe.formatting import format_count, format_percent
from traceloupe.privacy.redactor import Redactor
from traceloupe.project.summaries import format_field_title
from traceloupe.reports.analysis import figures
from traceloupe.reports.analysis.rates import (
    NO_RATE_BASIS,
    NO_RATES,
    TrafficRates,
    build_category_bar,
    has_unknown_range,
)
from traceloupe.reports.charts import Bar, render_bar_legend, render_bars
from traceloupe.reports.monitor.category import describe_trend, get_metric_title, render_trend
from traceloupe.reports.printable import render_printable_page
from traceloupe.review.contextual_rules import build_contextual_rules
from traceloupe.review.labels import Label
from traceloupe.traces.conversation import Step

MAX_EXAMPLES = 3
MAX_QUOTE_LENGTH = 280
MAX_ROWS = 15
MAX_FIELDS = 3
_MARKDOWN = MarkdownIt("js-default").disable(["image", "reference"])


async def _extend_rules(
    taxonomy_redactor: TaxonomyRedactor, transitions: TransitionCache
) -> tuple[dict[str, Label], list[str]]:
    """Add the terms found in the report's aggregate texts to the rules. Return the failures and the fields shown."""
    analysis = taxonomy_redactor.analysis
    failures = {key: analysis.labels[key] for key in analysis.failures.present}
    await transitions.load(failures, lambda *_: taxonomy_redactor.pause())
    fields = list(islice(find_groupable_fields(analysis), MAX_FIELDS))
    aggregate_texts = _iter_aggregate_texts(analysis, fields, transitions.build_matrix(failures, by_name=None))
    taxonomy_redactor.rules = await build_contextual_rules(
        taxonomy_redactor.rules, aggregate_texts, taxonomy_redactor.store, analysis.labels
    )
    return failures, fields


async def render_report_quotes(
    taxonomy_redactor: TaxonomyRedactor, transitions: TransitionCache, rates: TrafficRates = NO_RATES
) -> list[Node]:
    """Return the report's section of examples for each category, exactly as the report has it."""
    await _extend_rules(taxonomy_redactor, transitions)
    sections: list[Node] = []
    for category, failure_count in rates.rank_categories(taxonomy_redactor.analysis):
        name = await taxonomy_redactor.redact_category_text(category.codes, category.name)
        quotes = await _render_examples(taxonomy_redactor, category, failure_count, rates)
        sections.append(h.section[await _render_heading(taxonomy_redactor, category, name), quotes])
    return sections


async def render_analysis_report(
    taxonomy_redactor: TaxonomyRedactor,
    transitions: TransitionCache,
    title: str,
    date: str,
    *,
    examples: bool = True,
    rates: TrafficRates = NO_RATES,
) -> str:
    analysis = taxonomy_redactor.analysis
    failures, fields = await _extend_rules(taxonomy_redactor, transitions)
    curve = compute_saturation(analysis.reviewed)
    names = {
        category.id: await taxonomy_redactor.redact_category_text(category.codes, category.name)
        for category in analysis.categories
    }
    ranking = rates.rank_categories(analysis)
    bars = [
        build_category_bar(names[category.id], failure_count, rates.overall.get(category.id))
        for category, failure_count in ranking
    ]
    privacy_note = (
        "Personal data that was recognised is replaced with placeholders."
        if taxonomy_redactor.rules.enabled
        else "Not redacted."
    )
    return render_printable_page(
        await taxonomy_redactor.redact_text(title),
        h.p(".muted")[f"{date} · {format_count(len(analysis.rows), 'conversation')} loaded · {privacy_note}"],
        _render_headline(analysis, names[ranking[0][0].id], rates.overall.get(ranking[0][0].id))
        if ranking
        else _render_headline(analysis),
        analysis.bias_warning and h.p(".caution")[analysis.bias_warning],
        _render_ranking(bars) if bars else None,
        h.h2["What the failures look like"] if ranking else None,
        [
            h.section[
                await _render_heading(taxonomy_redactor, category, names[category.id]),
                _render_rate(rates, category.id, names[category.id], failure_count),
                await _render_examples(taxonomy_redactor, category, failure_count, rates) if examples else None,
            ]
            for category, failure_count in ranking
        ],
        await _render_codes(taxonomy_redactor),
        [await _render_breakdown(taxonomy_redactor, name) for name in fields],
        await _render_matrix(taxonomy_redactor, transitions, failures),
        _render_section(
            "Has enough been read?", curve.advice, figures.render_saturation_chart(curve, lambda _: ("", None))
        )
        if analysis.reviewed
        else None,
        h.p(".hint")["Made with Traceloupe. Ranges are 95% intervals, and periods are in UTC."],
    )


def _iter_aggregate_texts(
    analysis: FailureAnalysis, fields: Sequence[str], matrix: TransitionMatrix
) -> Iterator[tuple[str, Iterable[str]]]:
    """Yield each text that the report aggregates from many conversations, with the ids of those conversations."""
    yield from islice(analysis.codes.items(), MAX_ROWS)
    for name in fields:
        yield from (
            (f"{format_field_title(name)}\n{slice_.value}", slice_.reviewed)
            for slice_ in compute_slices(analysis, name)
        )
    yield from (("\n".join(stages), keys) for stages, keys in matrix.cells.items())


def _render_section(title: str, sentence: str, *content: Node) -> Node:
    return h.section[h.h2[title], h.p[sentence], content]


def _render_headline(analysis: FailureAnalysis, top_name: str = "", top_rate: FailureRate | None = None) -> Node:
    """Lead with the most frequent category if its rate rests on more than the reviewed conversations."""
    reviewed = figures.format_headline(analysis) if analysis.reviewed else ""
    sample = figures.describe_sample(analysis) if analysis.reviewed else ""
    if top_rate is None or (reviewed and top_rate.method in ("count", "labels")):
        return [h.p(".headline")[h.strong[reviewed]], h.p[sample]] if reviewed else None
    headline = f"The most frequent failure is “{top_name}”, in about {format_percent(top_rate.value)} of conversations."
    return [
        h.p(".headline")[h.strong[headline]],
        h.p(".muted")[f"Failures of any kind: {reviewed} {sample}"] if reviewed else None,
    ]


def _render_ranking(bars: Sequence[Bar]) -> Node:
    note = "How often each occurs in the loaded conversations. One conversation can be in several."
    if any(bar.color == "muted" for bar in bars):
        note += " A grey bar is only a share of the reviewed ones."
    if has_unknown := any(map(has_unknown_range, bars)):
        note += " Hatching shows conversations that might belong to the category too."
    return _render_section("Failure categories", note, render_bars(bars), render_bar_legend(unknown=has_unknown))


def _render_rate(rates: TrafficRates, category_id: str, name: str, failure_count: FailureCount) -> Node:
    rate, judged = rates.overall.get(category_id), rates.judged.get(category_id)
    sentence = rate.sentence if rate else NO_RATE_BASIS if failure_count.total else "It has no failure rate yet."
    if judged is None:
        return h.p[sentence]
    trend = [
        h.p(".muted")[f"{get_metric_title(judged.over_time)} by {judged.period}. {describe_trend(judged)}"],
        render_trend(judged.replace(category=name)),
    ]
    cautions = filter(None, (*judged.cautions, judged.error_sentence))
    return [h.p[sentence], [h.p(".caution")[text] for text in cautions], trend if len(judged.over_time) > 1 else None]


async def _render_codes(taxonomy_redactor: TaxonomyRedactor) -> Node:
    counts = {code: len(keys) for code, keys in taxonomy_redactor.analysis.codes.items()}
    if not counts:
        return None
    redacted_names = (await taxonomy_redactor.redact_codes(list(counts)[:MAX_ROWS])).by_original
    sentence = (
        f"The first {MAX_ROWS} of {len(counts):,}, by count."
        if len(counts) > MAX_ROWS
        else "Conversations with each code."
    )
    return _render_section(
        "Codes",
        sentence,
        render_bars([Bar(text, counts[code], f"{counts[code]:,}") for code, text in redacted_names.items()]),
    )


async def _render_heading(taxonomy_redactor: TaxonomyRedactor, category: Category, name: str) -> Node:
    description = category.description and await taxonomy_redactor.redact_category_text(
        category.codes, category.description
    )
    return [h.h3(dir="auto")[name], description and h.p(".muted", dir="auto")[description]]


async def _render_examples(
    taxonomy_redactor: TaxonomyRedactor, category: Category, failure_count: FailureCount, rates: TrafficRates
) -> Node:
    """Render labelled examples, and fill up to `MAX_EXAMPLES` with failures that an audit confirmed."""
    analysis = taxonomy_redactor.analysis
    # One example of each code before a second of any, and conversations with no other failure first.
    present = sorted(failure_count.present, key=lambda key: len(analysis.labels[key].codes))
    by_code = [
        select_ids_with_distinct_notes(
            analysis.labels, (key for key in present if code in analysis.labels[key].codes), 1
        )
        for code in analysis.codes
        if code in category.codes
    ]
    candidate_ids = [*(key for keys in by_code for key in keys), *present]
    example_ids = select_ids_with_distinct_notes(analysis.labels, candidate_ids, MAX_EXAMPLES) or present[:MAX_EXAMPLES]
    confirmed = [pair for pair in rates.confirmed.get(category.id, ()) if pair[0] not in example_ids]
    return [
        [await _render_example(taxonomy_redactor, key, category) for key in example_ids],
        [await _render_confirmed(taxonomy_redactor, *pair) for pair in confirmed[: MAX_EXAMPLES - len(example_ids)]],
    ]


async def _render_confirmed(taxonomy_redactor: TaxonomyRedactor, conversation_id: str, step_index: int) -> Node:
    conversation = await taxonomy_redactor.store.get(conversation_id)
    redactor = Redactor(taxonomy_redactor.rules, conversation)
    return h.blockquote[
        _render_quote(redactor, conversation.steps, step_index),
        h.p(".hint")[f"{redactor.redact_id(conversation_id)} · Confirmed in an audit. The judge chose the step."],
    ]


async def _render_example(taxonomy_redactor: TaxonomyRedactor, conversation_id: str, category: Category) -> Node:
    label, redactor = (
        taxonomy_redactor.analysis.labels[conversation_id],
        await taxonomy_redactor.load_redactor(conversation_id),
    )
    steps = (await taxonomy_redactor.store.get(conversation_id)).steps
    pin = next((pin for pin in label.pins if pin.code in category.codes), None)
    # The first failing step may be about another of the conversation's failures.
    index = pin.step if pin else label.first_failure if set(category.codes).issuperset(label.codes) else None
    note = (
        truncate_note(redactor.redact_text(pin.note), 2 * MAX_QUOTE_LENGTH)
        if pin and pin.note
        else await taxonomy_redactor.redact_note(conversation_id, 2 * MAX_QUOTE_LENGTH)
    )
    return h.blockquote[
        _render_quote(redactor, steps, index, pin.quote if pin else ""),
        note and h.p(dir="auto")[h.span(".muted")["Note: "], note],
        h.p(".hint")[redactor.redact_id(conversation_id)],
    ]


def _render_quote(redactor: Redactor, steps: Sequence[Step], index: int | None, selection: str = "") -> Node:
    if index is None or not 0 <= index < len(steps):
        return None
    step = redactor.redact_step(steps[index])
    # A selection can truncate an email address, which redaction would miss, so it must occur in the redacted step.
    selected = selection and redactor.redact_text(selection)
    text = selected if selected and selected in step.full_text else step.input or step.full_text
    if step.kind in ("user", "assistant"):
        text = _strip_markdown(text[: 8 * MAX_QUOTE_LENGTH])
    speaker = STEP_KIND_TITLES[step.kind] + (f" {step.name}" if step.kind == "tool" and step.name else "")
    return h.p(dir="auto")[
        h.span(".muted")[f"{speaker}, step {index + 1}: "], f"“{truncate_note(text, MAX_QUOTE_LENGTH)}”"
    ]


def _strip_markdown(text: str) -> str:
    return Markup(_MARKDOWN.render(text)).striptags()


async def _render_breakdown(taxonomy_redactor: TaxonomyRedactor, name: str) -> Node:
    category = select_default_category(taxonomy_redactor.analysis)
    subject = (
        await taxonomy_redactor.redact_category_text(category.codes, category.name) if category else "Failure rate"
    )
    slices = compute_slices(taxonomy_redactor.analysis, name, category)
    aliases = AliasMap()
    for slice_ in slices:
        aliases.add(
            slice_.value,
            await taxonomy_redactor.redact_text(slice_.value, slice_.reviewed[:1], format_field_title(name)),
        )
    redacted_names = aliases.by_original
    omitted_count = len(slices) - MAX_ROWS
    return _render_section(
        f"{subject} by {await taxonomy_redactor.redact_text(format_field_title(name))}",
        figures.describe_slices(slices, redacted_names.__getitem__),
        figures.render_failure_bars(
            [(redacted_names[slice_.value], slice_.failure_count, None) for slice_ in slices[:MAX_ROWS]]
        ),
        h.p(".hint")[f"Not shown: {format_count(omitted_count, 'more value')}."] if omitted_count > 0 else None,
    )


async def _render_matrix(
    taxonomy_redactor: TaxonomyRedactor, transitions: TransitionCache, failures: dict[str, Label]
) -> Node:
    matrix = transitions.build_matrix(failures, by_name=None)
    if not matrix.cells:
        return None
    redacted_names = {name: await taxonomy_redactor.redact_text(name) for name in (*matrix.rows, *matrix.columns)}
    matrix = transitions.build_matrix(failures, by_name=matrix.by_name, rename=redacted_names.__getitem__)
    return _render_section(
        "Where it goes wrong",
        figures.describe_matrix(matrix),
        figures.render_matrix_chart(matrix, MAX_NAMED_STAGES, lambda *_: None),
        h.p(".hint")[f"Left out: {format_count(len(matrix.unmarked), 'failure')} with no first failing step."]
        if matrix.unmarked
        else None,
    )

"""The form for documents and their chunking."""

from contextlib import aclosing
from dataclasses import dataclass
from dataclasses import field as state_field

import htpy as h
from htpy import Node

from traceloupe.errors import InputError
from traceloupe.formatting import format_count
from traceloupe.services.synthesis import planning
from traceloupe.synthesis.chunks import Chunk, Chunking, DocumentText, sample_evenly, split_into_chunks
from traceloupe.synthesis.documents import (
    check_file_size,
    describe_blank_pages,
    is_pdf,
    read_document_text,
    read_pdf_job,
)
from traceloupe.ui.components.elements import (
    render_button,
    render_callout,
    render_card,
    render_code_block,
    render_collapsible,
    render_empty_state,
    render_field,
    render_file_button,
    render_icon,
    render_icon_button,
    render_select,
    render_table,
)
from traceloupe.ui.framework.actions import action, on_change, on_click, on_files
from traceloupe.ui.framework.app import App
from traceloupe.ui.framework.host import UserFile
from traceloupe.ui.screens.synthesis.drafts import get_form_config, parse_integer, start_run
from traceloupe.ui.screens.synthesis.options import render_advanced_options, render_description_field

FILE_TYPES = (".pdf", ".md", ".markdown", ".mdx", ".txt", ".rst")
SIZES = {"min_length": "Shortest chunk", "max_length": "Longest chunk", "overlap": "Overlap"}


@dataclass
class _DocumentsState:
    texts: dict[str, DocumentText] = state_field(default_factory=dict)
    problems: list[str] = state_field(default_factory=list)
    chunking: Chunking = state_field(default_factory=Chunking)
    limit: int | None = None


def render_documents_tab(app: App) -> Node:
    state = app.get_state(_DocumentsState)
    problems = [render_callout(problem, "bad") for problem in state.problems]
    file_input = render_file_button(
        [render_icon("upload"), "Add documents"],
        on_files(load_documents),
        kind="plain" if state.texts else "primary",
        multiple=True,
        accept=",".join(FILE_TYPES),
        data_testid="load-documents",
    )
    if not state.texts:
        text = (
            "Load PDF, Markdown or text. Each passage gets one question, with a reference answer and its page: "
            "a test set for retrieval. Files are read on this machine."
        )
        return [
            problems,
            render_empty_state(render_icon("file-text"), "Turn documents into questions", text, file_input),
        ]
    rows = [
        (
            name,
            f"{len(text.pages):,}" if text.paged else "—",
            f"{sum(map(len, text.pages)):,}",
            render_icon_button(render_icon("x"), f"Remove {name}", on_click(remove_document, name)),
        )
        for name, text in state.texts.items()
    ]
    notices = [
        render_callout(notice, "warn") for text in state.texts.values() if (notice := describe_blank_pages(text))
    ]
    files = render_table(
        ["Document", "Pages", "Characters", h.span(".visually-hidden")["Remove"]], rows, numeric=[1, 2, 3]
    )
    return [
        render_card("Documents", problems, files, notices, render_description_field(app), actions=file_input),
        _render_chunking_form(app, state),
    ]


def _render_chunking_form(app: App, state: _DocumentsState) -> Node:
    try:
        chunks, problem = _get_chunks(app), None
    except InputError as error:
        chunks, problem = [], str(error)
    sizes = [
        render_field(label, h.input(on_change(set_size, key), type="number", min=0, value=getattr(state.chunking, key)))
        for key, label in SIZES.items()
    ]
    ends = render_select({"sentence": "A sentence", "paragraph": "A paragraph"}, state.chunking.by, on_change(set_unit))
    limit = h.input("#question-limit", on_change(set_limit), type="number", min=1, value=state.limit, placeholder="All")
    count = len(sample_evenly(chunks, state.limit))
    outcome = f"{format_count(count, 'question')}" + (
        f", spread evenly over {len(chunks):,} chunks" if count < len(chunks) else ""
    )
    return render_card(
        "Chunks",
        h.div(".row.fields")[render_field("End each with", ends), sizes, render_field("Most questions", limit)],
        render_callout(problem, "bad")
        if problem
        else render_collapsible("The first chunk", render_code_block(chunks[0].text)),
        render_advanced_options(app),
        h.div(".row")[
            render_button(
                ["Use these chunks", render_icon("arrow-right")],
                on_click(plan_questions),
                kind="primary",
                disabled=not chunks,
            ),
            h.span(".muted")[f"{outcome}, one model call each. Nothing is sent yet."] if chunks else None,
        ],
        subtitle="Sizes are in characters. Each chunk gives one question.",
    )


def _get_chunks(app: App) -> list[Chunk]:
    state = app.get_state(_DocumentsState)
    texts = list(state.texts.values())
    return app.get_cached(
        "chunks", (texts, state.chunking), lambda: [c for t in texts for c in split_into_chunks(t, state.chunking)]
    )


@action
async def load_documents(app: App, files: list[UserFile]) -> None:
    state = app.get_state(_DocumentsState)
    state.problems = []
    app.navigate("synthesize", "documents")
    for file in files:
        try:
            state.texts[file.name] = await _read_document_file(app, file)
        except InputError as error:
            state.problems.append(str(error))


async def _read_document_file(app: App, file: UserFile) -> DocumentText:
    check_file_size(file.size, file.name)
    if not is_pdf(await file.read(8), file.name):
        return read_document_text(await file.read(), file.name)
    with app.track_job(f"Reading {file.name}") as job:
        async with aclosing(app.host.run_in_worker(read_pdf_job, b"", [file], packages=["pypdf"])) as messages:
            async for message in messages:
                if not message.startswith(b"{"):
                    done, total = map(int, message.split(b"/"))
                    job.report_progress(done, total, f"Page {done:,} of {total:,}")
    return DocumentText.model_validate_json(message)


@action
def remove_document(app: App, name: str) -> None:
    app.get_state(_DocumentsState).texts.pop(name, None)


@action
def set_unit(app: App, unit: str) -> None:
    state = app.get_state(_DocumentsState)
    state.chunking = state.chunking.replace(by=unit)


@action
def set_size(app: App, text: str, key: str) -> None:
    state = app.get_state(_DocumentsState)
    state.chunking = state.chunking.replace(**{key: parse_integer(text, SIZES[key], minimum=0)})


@action
def set_limit(app: App, text: str) -> None:
    app.get_state(_DocumentsState).limit = parse_integer(text, "The number of questions") if text else None


@action
async def plan_questions(app: App) -> None:
    await start_run(
        app,
        planning.plan_questions(
            get_form_config(app), sample_evenly(_get_chunks(app), app.get_state(_DocumentsState).limit)
        ),
    )

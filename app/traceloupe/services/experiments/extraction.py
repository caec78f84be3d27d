"""A project's loaded traces as the rows of a run."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing

from traceloupe.errors import InputError
from traceloupe.experiments.conversations import FORMAT
from traceloupe.experiments.extraction.extractors import Extractors, Trace
from traceloupe.experiments.runs import Row
from traceloupe.experiments.settings import RunSettings
from traceloupe.experiments.user_code import USER_CODE, UserCode
from traceloupe.experiments.worker_executor import WorkerExecutor
from traceloupe.project.project import Project
from traceloupe.review.labels import LABELS
from traceloupe.services.experiments.choices import list_valid_functions

MAX_TRACES = 20_000
"""A run's rows are all held in memory, each with its conversation."""


def list_trace_ids(project: Project, verdict: str) -> list[str]:
    """Return the ids of the traces with `verdict`, or of all if it is empty. Experiment outputs are excluded."""
    labels = project[LABELS]
    ids = (key for key, row in project.conversations.rows.items() if row.format != FORMAT)
    return [key for key in ids if not verdict or (key in labels and labels[key].verdict == verdict)]


def find_extractor_programs(project: Project, setup: RunSettings) -> list[UserCode]:
    """Return the code that `extract_rows` needs the user's consent for."""
    names = {selector["python"] for selector in setup.overrides.values() if "python" in selector}
    programs = [
        program
        for program in project[USER_CODE].values()
        if program.role == "extractor" and names & list_valid_functions(program).keys()
    ]
    if names - {name for program in programs for name in list_valid_functions(program)}:
        raise InputError("Choose the Python function for each extractor, or write one under Evaluators and code.")
    return programs


async def extract_rows(
    project: Project,
    setup: RunSettings,
    programs: Sequence[UserCode],
    executor: WorkerExecutor,
    on_progress: Callable[[int, int], Awaitable[object]],
) -> list[Row]:
    ids = list_trace_ids(project, setup.graded)
    if len(ids) > MAX_TRACES:
        raise InputError(
            f"The page scores up to {MAX_TRACES:,} traces in a run. Use `traceloupe eval extract` for more."
        )
    extractors = Extractors() if programs else Extractors.from_json(setup.overrides)
    rows, conversations, read_count = [], [], 0
    async for conversation in project.conversations.iter_conversations(ids):
        if not setup.flow.strip() or Trace(conversation).flow == setup.flow.strip():
            if programs:
                conversations.append(conversation)
            else:
                rows.append(await extractors.extract_row(conversation))
        read_count += 1
        await on_progress(read_count, len(ids))
    if conversations:
        async with aclosing(executor.extract(setup.overrides, programs, conversations)) as extracted:
            async for row in extracted:
                rows.append(row)
                await on_progress(len(rows), len(conversations))
    if not rows:
        raise InputError("No loaded trace fits. Load a trace file, or change which traces are taken.")
    extractors.require_all_matched()
    return rows

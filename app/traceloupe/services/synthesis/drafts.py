"""The synthesis state that a project stores: the config being edited, and one run until it is saved to a dataset."""

from collections.abc import Generator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any

from traceloupe.datasets.examples import Dataset, Example, to_text
from traceloupe.datasets.repository import Version
from traceloupe.errors import InputError
from traceloupe.project.project import Project
from traceloupe.services.datasets import DatasetChange, execute_change, get_repository
from traceloupe.services.synthesis.planning import SynthesisPlan
from traceloupe.synthesis.sampling import CombinationSpace
from traceloupe.synthesis.tasks import (
    CONFIGS,
    DRAFTS,
    TASKS,
    Draft,
    GenerationConfig,
    GenerationTask,
    list_accepted_examples,
)

if TYPE_CHECKING:
    from traceloupe.synthesis.generator import ExampleGenerator


def get_form_config(project: Project) -> GenerationConfig:
    return project[DRAFTS].get("form", Draft()).recipe


def update_form_config(project: Project, **changes: Any) -> None:
    with project.record_change("Edit the dimensions"):
        project[DRAFTS].put("form", Draft(recipe=get_form_config(project).replace(**changes)))


def get_run_draft(project: Project) -> Draft:
    return project[DRAFTS].get("run") or Draft()


def list_tasks(project: Project) -> list[GenerationTask]:
    return sorted(project[TASKS].values(), key=lambda task: task.number)


def list_unsaved_examples(project: Project) -> list[Example]:
    """Return the run's examples that its dataset has never held, which excludes any that the user deleted there."""
    saved = get_repository(project).index_past_examples(get_run_draft(project).dataset)
    return [example for example in list_accepted_examples(list_tasks(project)) if example.id not in saved]


def replace_run(project: Project, plan: SynthesisPlan, dataset_name: str = "") -> None:
    with project.record_change("Plan new examples"):
        project[DRAFTS].put("run", Draft(recipe=plan.config, dataset=dataset_name))
        project[TASKS].write(dict.fromkeys(project[TASKS]) | {str(task.number): task for task in plan.tasks})


@contextmanager
def open_generator(project: Project) -> Generator[ExampleGenerator]:
    """Yield a generator for the run that stores each task in `project` as it changes."""
    from traceloupe.synthesis.generator import (
        ExampleGenerator,  # Deferred: it imports the LLM client and the redaction code.
    )

    draft = get_run_draft(project)
    existing = get_repository(project).index_past_examples(draft.dataset).values()
    generator = ExampleGenerator(draft.recipe, list_tasks(project), existing, lambda task: _store_task(project, task))
    try:
        yield generator
    finally:
        project[DRAFTS].put("run", get_run_draft(project).replace(measure=generator.measure))


def set_task_value(project: Project, number: int, dimension_name: str, text: str) -> None:
    task, spec = project[TASKS][str(number)], get_run_draft(project).recipe.design
    dimension = next(candidate for candidate in spec.dimensions if candidate.name == dimension_name)
    values = task.values | {dimension_name: next(value for value in dimension.values if to_text(value) == text)}
    if not CombinationSpace(spec).is_possible(values):
        raise InputError("One of your rules excludes that combination. Change another of its values first.")
    with project.record_change("Edit a combination"):
        _store_task(project, task.replace(values=values))


def copy_task(project: Project, number: int) -> None:
    task = GenerationTask(number=list_tasks(project)[-1].number + 1, values=project[TASKS][str(number)].values)
    with project.record_change("Add a combination"):
        _store_task(project, task)


def delete_task(project: Project, number: int) -> None:
    with project.record_change("Remove from the plan"):
        project[TASKS].delete(str(number))


def set_attempt_accepted(project: Project, number: int, index: int, is_accepted: bool) -> None:
    task = project[TASKS][str(number)].replace_fault(index, None if is_accepted else "turned down by the user")
    with project.record_change("Restore a message" if is_accepted else "Reject a message"):
        _store_task(project, task)


def save_run(project: Project, name: str, now: datetime) -> Version | None:
    """Add the unsaved examples to the dataset `name`, and the run's dimensions to its config, as one undo step."""
    repository, draft = get_repository(project), get_run_draft(project)
    saved = repository.load(name) if name in repository.datasets else Dataset(name=name)
    saved_ids = {example.id for example in saved.examples}
    examples = tuple(example for example in list_unsaved_examples(project) if example.id not in saved_ids)
    with project.record_change(f"Save “{name}”"):
        version = execute_change(repository, DatasetChange(Dataset(name=name, examples=examples), "Generated"), now)
        project[DRAFTS].put("run", draft.replace(dataset=name))
        if draft.recipe.design.dimensions:
            spec = get_dataset_config(project, saved).design.merge(draft.recipe.design)
            project[CONFIGS].put(name, draft.recipe.replace(design=spec))
    return version


def get_dataset_config(project: Project, dataset: Dataset) -> GenerationConfig:
    """Return the stored config of `dataset`, or else one inferred from its generated examples."""
    from traceloupe.synthesis.coverage import infer_config  # Deferred: it imports the experiment summaries.

    return project[CONFIGS].get(dataset.name) or infer_config(dataset.examples)


def _store_task(project: Project, task: GenerationTask) -> None:
    project[TASKS].put(str(task.number), task)

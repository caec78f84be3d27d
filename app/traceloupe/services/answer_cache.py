"""The model answers that a project keeps, so that a repeated or resumed run does not pay twice."""

from traceloupe.project.project import Project
from traceloupe.project.tables import Table
from traceloupe.records import Record


class Answer(Record):
    json_text: str


ANSWERS = Table("answers", Answer)


class ProjectCache:
    """The LLM client's `Cache`, in a project's table."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def get(self, key: str) -> str | None:
        answers = self._project[ANSWERS]
        return answers[key].json_text if key in answers else None

    def __setitem__(self, key: str, answer: str) -> None:
        self._project[ANSWERS].put(key, Answer(json_text=answer))


def count_cached_answers(project: Project) -> int:
    return project.count_records(ANSWERS.name)


def clear_cached_answers(project: Project) -> None:
    project[ANSWERS].delete(*project[ANSWERS])

"""Records running jobs in the journal, so that one that never finished can be reported after a reload."""

from contextlib import suppress

from traceloupe.errors import StorageError
from traceloupe.project.project import get_project_prefix
from traceloupe.project.storage import SyncKeyValueStore
from traceloupe.records import Record


class JobRecord(Record):
    version: int = 1
    title: str
    resume_hint: str
    detail: str = ""
    tab_id: str = ""
    """The tab that runs the job. Empty once a project switch has cancelled it."""

    def format_notice(self) -> str:
        progress = f" (last progress: {self.detail})" if self.detail else ""
        return f"“{self.title}” was interrupted{progress}. {self.resume_hint}"


class JobLog:
    def __init__(self, journal: SyncKeyValueStore, project_id: str) -> None:
        self._journal = journal
        self._prefix = f"{get_project_prefix(project_id)}jobs/"

    def write_record(self, job_id: str, record: JobRecord) -> None:
        with suppress(StorageError):  # The frame already reports that storage is unavailable.
            self._journal.set(self._prefix + job_id, record.model_dump_json())

    def remove_record(self, job_id: str) -> None:
        self._journal.remove(self._prefix + job_id)

    def read_records(self) -> dict[str, JobRecord]:
        return {
            key.removeprefix(self._prefix): JobRecord.model_validate_json(value)
            for key, value in self._journal.scan(self._prefix).items()
        }

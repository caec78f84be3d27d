"""The state of one tab, and the operations available to views and actions."""

import asyncio
import gc
import sys
import traceback
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, Literal, cast

from htpy import Node

from traceloupe.errors import TraceloupeError
from traceloupe.project.history import Change
from traceloupe.project.project import Project, ProjectInfo
from traceloupe.project.storage import Storage
from traceloupe.records import Record
from traceloupe.traces.conversation import Conversation
from traceloupe.ui.framework.host import Effects, Host
from traceloupe.ui.framework.job_log import JobLog, JobRecord
from traceloupe.ui.framework.jobs import RESUME_HINT, Job
from traceloupe.ui.framework.preferences import PREFERENCES, Preferences, Setting
from traceloupe.ui.framework.routes import Route
from traceloupe.ui.redaction.fields import FieldPlaceholders

ActionResult = Awaitable[object] | None
Tone = Literal["info", "good", "warn", "bad"]

TOAST_SECONDS = 6
MAX_CACHED_CONVERSATIONS = 8


@dataclass
class Notice:
    content: Node
    tone: Tone = "info"
    button: Node = None
    on_dismiss: Callable[[], None] | None = None
    change: Change | None = None
    """The step that `button` undoes. The notice is hidden once that is not the latest step."""


@dataclass(frozen=True)
class KeyBinding:
    keys: Sequence[str]
    """As in `KeyboardEvent.key`, letters in lower case, after "Mod+" (Ctrl or Cmd) and "Shift+"."""
    description: str
    """For the `?` list. Keys with the same description share a line."""
    handler: Callable[[App], ActionResult]


class ActionableError(TraceloupeError):
    """An error displayed with a button that leads to its fix."""

    def __init__(self, message: str, button: Node) -> None:
        super().__init__(message)
        self.button = button


@dataclass
class Dialog:
    title: str
    view: Callable[[App], Node]
    wide: bool = False
    keys: Sequence[KeyBinding] = ()
    on_close: Callable[[], object] | None = None
    error: str = ""
    instance_id: int = field(default_factory=count().__next__)
    """A unique DOM id suffix, so that a new dialog does not inherit the field values of the previous one."""


class App:
    def __init__(self, host: Host, storage: Storage, project: Project) -> None:
        self.host = host
        self.storage = storage
        self.project = project
        self.tab_id = host.generate_id()
        self.projects: list[ProjectInfo] = []
        self.route = Route()
        self.last_routes: dict[str, Route] = {}
        self.list_revision = 0
        """Incremented on entering a screen and after an import, the only times when displayed lists may be rebuilt."""
        self.toast: Notice | None = None
        self.banners: dict[str, Notice] = {}
        """Persistent notices under the header, by topic."""
        self.dialog: Dialog | None = None
        self.jobs: dict[str, Job] = {}
        self.effects = Effects()
        self.field_placeholders = FieldPlaceholders()
        self.request_render: Callable[[], None] = lambda: None
        """Schedules a render. An action needs it only to display intermediate state."""
        self.after_save: Callable[[App], None] | None = None
        self._interrupted_titles: dict[str, str] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._settings: dict[str, tuple[str | None, Any]] = {}
        self._states: dict[type[Any], Any] = {}
        self._cache: dict[str, tuple[object, Any]] = {}
        self._conversations: OrderedDict[tuple[str, int], Conversation] = OrderedDict()

    def switch_project(self, project: Project) -> None:
        for task in self._tasks - {asyncio.current_task()}:
            task.cancel()
        gc.unfreeze()  # The page exempts what it starts with from collection, the first project included.
        self.project, self.after_save, self.toast = project, None, None
        for cache in (self._states, self._cache, self._conversations, self.banners, self.last_routes):
            cache.clear()

    # State

    def get_state[T](self, state_type: type[T]) -> T:
        """Return the instance of `state_type` that holds a screen's transient state while the project is open."""
        if state_type not in self._states:
            self._states[state_type] = state_type()
        return cast(T, self._states[state_type])

    def get_setting[R: Record](self, setting: Setting[R]) -> R:
        stored = self.host.journal.get(setting.key)
        cached = self._settings.get(setting.key)
        if cached is None or cached[0] != stored:
            cached = self._settings[setting.key] = stored, setting.model.model_validate_json(stored or "{}")
        return cast(R, cached[1])

    def set_setting[R: Record](self, setting: Setting[R], value: R) -> None:
        # Cache first, so that the value applies in this tab even if storage is denied.
        self._settings[setting.key] = self.host.journal.get(setting.key), value
        self.host.journal.set(setting.key, value.model_dump_json())

    @property
    def preferences(self) -> Preferences:
        return self.get_setting(PREFERENCES)

    @preferences.setter
    def preferences(self, value: Preferences) -> None:
        self.set_setting(PREFERENCES, value)

    def get_cached[T](self, name: str, key: object, build: Callable[[], T]) -> T:
        """Return the value cached under `name`, calling `build` if `key` changed. Views run on every keystroke."""
        cached = self._cache.get(name)
        if cached is None or cached[0] != key:
            cached = self._cache[name] = key, build()
        return cast(T, cached[1])

    def get_cached_async[T](self, name: str, key: object, fetch: Callable[[], Awaitable[T]]) -> T | None:
        """Return the cached result of `fetch`, or None while it is pending. The page re-renders when it completes."""

        def start_fetch() -> list[T]:
            async def store_result() -> None:
                result.append(await fetch())

            result: list[T] = []
            self.spawn_task(store_result())
            return result

        return next(iter(self.get_cached(name, key, start_fetch)), None)

    def get_conversation(self, conversation_id: str) -> Conversation | None:
        """Return the conversation, or None while it is being read from storage or if the project does not have it."""
        library = self.project.conversations
        if (row := library.all_rows.get(conversation_id)) is None:
            return None
        key = conversation_id, row.checksum
        if key not in self._conversations:
            if (conversation := library.get_cached(conversation_id)) is None:
                cache_name = f"conversation {hash(conversation_id) % 256}"
                return self.get_cached_async(cache_name, key, lambda: library.get(conversation_id))
            self._conversations[key] = conversation
            if len(self._conversations) > MAX_CACHED_CONVERSATIONS:
                self._conversations.popitem(last=False)
        return self._conversations[key]

    # Navigation

    def navigate(self, screen: str, *parts: str, **query: str) -> None:
        self.set_route(Route(screen, parts, query))

    def set_route(self, route: Route, *, replace: bool = False) -> None:
        if route != self.route:
            self.route = route
            self.host.update_url(route.fragment, replace)
            self.request_render()

    def focus(self, element_id: str) -> None:
        self.effects.focus = element_id

    def scroll_into_view(self, element_id: str) -> None:
        self.effects.scroll_into_view.append(element_id)

    # Messages

    def notify(self, content: Node, tone: Tone = "info", button: Node = None, *, change: Change | None = None) -> None:
        """Show a toast. It expires after `TOAST_SECONDS`, unless `tone` is "bad"."""
        notice = self.toast = Notice(content, tone, button, change=change)

        def clear_toast() -> None:
            if self.toast is notice:
                self.toast = None
                self.request_render()

        if tone != "bad":
            asyncio.get_running_loop().call_later(TOAST_SECONDS, clear_toast)
        self.request_render()

    def dismiss_banner(self, topic: str) -> None:
        if (notice := self.banners.pop(topic, None)) and notice.on_dismiss:
            notice.on_dismiss()

    def show_dialog(
        self,
        title: str,
        view: Callable[[App], Node],
        *,
        wide: bool = False,
        keys: Sequence[KeyBinding] = (),
        on_close: Callable[[], object] | None = None,
    ) -> None:
        self.close_dialog()
        self.dialog = Dialog(title, view, wide, keys, on_close)

    def close_dialog(self) -> None:
        dialog, self.dialog = self.dialog, None
        if dialog and dialog.on_close:
            dialog.on_close()
        self.request_render()

    def report_error(self, error: Exception) -> None:
        """Display `error` in the open dialog, or else in a toast. Actions only have to raise."""
        message = format_error(error)
        if self.dialog:
            self.dialog.error = message
            self.request_render()
        else:
            self.notify(message, "bad", error.button if isinstance(error, ActionableError) else None)

    # Tasks

    def spawn_task(self, awaitable: Awaitable[object]) -> None:
        async def run_and_report() -> None:
            try:
                await awaitable
            except Exception as error:
                self.report_error(error)
            finally:
                self.request_render()

        task = asyncio.ensure_future(run_and_report())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    @contextmanager
    def track_job(self, title: str, *, resume_hint: str | None = RESUME_HINT) -> Generator[Job]:
        """Show progress while the block runs. Cancel raises `CancelledError` at its next await.

        If a reload, a closed tab or a project switch ends the block, the project next opens with a banner that names
        `title` and ends with `resume_hint`. Pass None for a job that restarts by itself.
        """
        job_id, project = self.host.generate_id(), self.project
        log = JobLog(self.host.journal, project.info.id)

        def save_progress(detail: str, tab_id: str = self.tab_id) -> None:
            if resume_hint is not None:
                log.write_record(job_id, JobRecord(title=title, resume_hint=resume_hint, detail=detail, tab_id=tab_id))

        for topic in [topic for topic, interrupted in self._interrupted_titles.items() if interrupted == title]:
            self.dismiss_banner(topic)
        save_progress("")
        job = self.jobs[job_id] = Job(job_id, title, asyncio.current_task(), self.request_render, save_progress)
        self.request_render()
        is_interrupted = False
        try:
            yield job
        except asyncio.CancelledError:
            is_interrupted = self.project is not project
            raise
        finally:
            if is_interrupted:
                save_progress(job.detail, tab_id="")
            else:
                log.remove_record(job_id)
            del self.jobs[job.id]
            self.request_render()

    async def report_interrupted_jobs(self) -> None:
        """Add a banner for each recorded job of this project that no open tab is running."""
        log = JobLog(self.host.journal, self.project.info.id)
        if not log.read_records():
            return
        open_tab_ids = await self.host.list_open_tabs()
        for job_id, record in log.read_records().items():
            if record.tab_id not in open_tab_ids and job_id not in self.jobs:
                topic = f"job {job_id}"
                self.banners[topic] = Notice(record.format_notice(), "warn", None, partial(log.remove_record, job_id))
                self._interrupted_titles[topic] = record.title

    @property
    def is_busy(self) -> bool:
        return not all(task.done() for task in self._tasks)

    async def wait_until_idle(self) -> None:
        """Wait until every action has ended."""
        while self._tasks:
            await asyncio.wait(self._tasks)


def format_error(error: Exception) -> str:
    if isinstance(error, TraceloupeError):
        return str(error)
    traceback.print_exception(error, file=sys.stderr)
    return (
        f"Traceloupe hit a fault of its own ({type(error).__name__}). Your work is not affected. "
        "Try again, or reload the page; the browser's console has details for a bug report."
    )

"""The protocols through which the UI uses the browser."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import BinaryIO, Protocol

from traceloupe.llm.transport import Transport
from traceloupe.project.storage import KeyValueStore, SyncKeyValueStore

BackgroundJob = Callable[[bytes, list[tuple[str, BinaryIO]]], Iterator[bytes] | AsyncIterator[bytes]]
"""A top-level generator function, which gets a payload and open files."""


class UserFile(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def size(self) -> int: ...

    async def read(self, limit: int | None = None) -> bytes:
        """Return the file's content, or only its first `limit` bytes."""


class DiskFile(Protocol):
    """A user-selected file that the page may write repeatedly."""

    @property
    def name(self) -> str: ...

    async def has_permission(self, should_prompt: bool) -> bool: ...

    async def write(self, chunks: AsyncIterator[bytes]) -> None:
        """Replace the content atomically after the last chunk, so that a crash leaves the old content."""


@dataclass
class Effects:
    """DOM effects applied after a render. `focus` and `scroll_into_view` hold element ids; a `focus` of "" blurs."""

    focus: str | None = None
    scroll_into_view: list[str] = field(default_factory=list)
    theme: str = "system"
    has_unsaved_work: bool = False
    is_busy: bool = False
    """Whether any action is unfinished. Shown as `body[data-busy]`."""
    draft_scope: str = ""
    """Unsubmitted text in a form is restored when the same form is drawn again with the same `draft_scope`."""


class Host(Protocol):
    store: KeyValueStore
    journal: SyncKeyValueStore
    """Lasts until the user clears it."""
    tab_journal: SyncKeyValueStore
    """Lasts until the tab closes."""
    transport: Transport
    page_url: str
    """The page's URL without its fragment."""
    hosted_url: str
    """The hosted copy named at build time, or ""."""
    can_write_files: bool

    def now(self) -> datetime: ...

    def generate_id(self) -> str: ...

    def render_slots(self, slots: Mapping[str, str], effects: Effects) -> None:
        """Patch the HTML into the elements with these ids."""

    def update_url(self, fragment: str, replace: bool) -> None: ...

    def get_selection(self) -> tuple[int, str] | None:
        """Return the index of the step that contains the text selection, and the selected text."""

    def list_visible_steps(self) -> list[int]: ...

    def broadcast(self, key: str, value: bytes) -> None: ...

    def register_tab(self, tab_id: str) -> None:
        """Include `tab_id` in every tab's `list_open_tabs` until this document is unloaded."""

    async def list_open_tabs(self) -> set[str]: ...

    def download(self, name: str, content: str | bytes) -> None: ...

    async def download_stream(self, name: str, chunks: AsyncIterator[bytes]) -> None:
        """Download `chunks` as one file, without holding them all in Python's memory."""

    async def copy_to_clipboard(self, text: str) -> None: ...

    async def request_persistent_storage(self) -> bool:
        """Ask the browser not to evict this origin's data, and return whether it agreed."""

    async def select_disk_file(self, key: str, suggested_name: str) -> DiskFile | None:
        """Open the save-file picker, and store the file handle under `key`."""

    async def get_disk_file(self, key: str) -> DiskFile | None: ...

    async def remove_disk_file(self, key: str) -> None: ...

    def create_file(self, name: str, content: bytes) -> UserFile: ...

    async def fetch_served_files(self, token: str) -> list[UserFile]:
        """Fetch the files passed to `traceloupe open`."""

    def run_in_worker(
        self, job: BackgroundJob, payload: bytes, files: Sequence[UserFile] = (), packages: Sequence[str] = ()
    ) -> AsyncGenerator[bytes]:
        """Run `job` in a worker. Closing the generator ends the worker, even inside an endless loop."""

    def start_idle_worker(self, job: BackgroundJob, *modules: str) -> None:
        """Start a worker now, because one will probably be needed, and have it import `job` and `modules`."""

    async def install_package(self, package: str) -> None:
        """Make an embedded package, such as "jsonschema", importable."""

    async def read_asset(self, name: str) -> bytes: ...

    async def read_page_source(self) -> str: ...

    def get_embedded_share(self) -> str:
        """Return the share that “Save as page” embedded in this file, or ""."""

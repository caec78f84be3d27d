"""The implementation of `Host` on browser APIs."""

import json
import os
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, cast

from pyodide.ffi import JsException
from pyscript import document, window
from pyscript.ffi import to_js

from traceloupe.browser import background, packages
from traceloupe.browser.fetch import FetchTransport
from traceloupe.browser.files import BrowserFile, HandleFile, create_blob, download_file
from traceloupe.browser.storage import IndexedDbStore, WebStorage
from traceloupe.errors import TraceloupeError
from traceloupe.llm.transport import Transport
from traceloupe.project.storage import KeyValueStore, SyncKeyValueStore
from traceloupe.ui.framework.host import BackgroundJob, DiskFile, Effects, UserFile
from traceloupe.ui.framework.patches import compute_patches

HANDLE_KEY_PREFIX = "handles/"
TAB_LOCK_PREFIX = "traceloupe/tab/"


class BrowserHost:
    def __init__(self) -> None:
        self._database = IndexedDbStore()
        self._rendered_html: dict[str, str] = {}
        self.store: KeyValueStore = self._database
        self.journal: SyncKeyValueStore = WebStorage("localStorage")
        self.tab_journal: SyncKeyValueStore = WebStorage("sessionStorage")
        self.transport: Transport = FetchTransport()
        self.page_url = str(window.location.href).partition("#")[0]
        hosted_meta = document.querySelector('meta[name="traceloupe-hosted-url"]')
        self.hosted_url = str(hosted_meta.content) if hosted_meta else ""
        self.can_write_files = hasattr(window, "showSaveFilePicker")
        self.channel: Any = window.BroadcastChannel.new("traceloupe")

    def now(self) -> datetime:
        return datetime.now(UTC)

    def generate_id(self) -> str:
        return os.urandom(6).hex()

    def render_slots(self, slots: Mapping[str, str], effects: Effects) -> None:
        changes = [
            patch
            for slot, html in slots.items()
            for patch in compute_patches(slot, self._rendered_html.get(slot), html)
        ]
        self._rendered_html.update(slots)
        window.page.applyPatches(json.dumps([changes, vars(effects)], ensure_ascii=False))

    def update_url(self, fragment: str, replace: bool) -> None:
        window.page.updateUrl(fragment, replace)

    def get_selection(self) -> tuple[int, str] | None:
        selected = window.page.getStepSelection()
        return (selected[0], selected[1]) if selected else None

    def list_visible_steps(self) -> list[int]:
        return list(window.page.listVisibleSteps())

    def broadcast(self, key: str, value: bytes) -> None:
        self.channel.postMessage(to_js([key, value]))

    def register_tab(self, tab_id: str) -> None:
        window.page.holdLock(TAB_LOCK_PREFIX + tab_id)

    async def list_open_tabs(self) -> set[str]:
        try:
            locks = (await window.navigator.locks.query()).held
        except JsException, AttributeError:  # Web Locks need a secure context and access to storage.
            return set()
        return {lock.name.removeprefix(TAB_LOCK_PREFIX) for lock in locks}

    def download(self, name: str, content: str | bytes) -> None:
        download_file(name, content.encode() if isinstance(content, str) else content)

    async def download_stream(self, name: str, chunks: AsyncIterator[bytes]) -> None:
        download_file(name, *[create_blob(chunk) async for chunk in chunks])

    async def copy_to_clipboard(self, text: str) -> None:
        try:
            await window.navigator.clipboard.writeText(text)
        except (JsException, AttributeError) as error:
            raise TraceloupeError("The browser refused the clipboard. Click the page, then try again.") from error

    async def request_persistent_storage(self) -> bool:
        try:
            return bool(await window.navigator.storage.persist())
        except JsException, AttributeError:
            return False

    async def select_disk_file(self, key: str, suggested_name: str) -> DiskFile | None:
        try:
            handle = await window.showSaveFilePicker(suggestedName=suggested_name)
        except JsException:
            return None
        await self._database.write({HANDLE_KEY_PREFIX + key: handle})
        return HandleFile(handle)

    async def get_disk_file(self, key: str) -> DiskFile | None:
        handle = await self._database.get_object(HANDLE_KEY_PREFIX + key)
        return HandleFile(handle) if handle else None

    async def remove_disk_file(self, key: str) -> None:
        await self._database.write({HANDLE_KEY_PREFIX + key: None})

    def create_file(self, name: str, content: bytes) -> UserFile:
        return BrowserFile(name, create_blob(content))

    async def fetch_served_files(self, token: str) -> list[UserFile]:
        from traceloupe.browser.served_files import fetch_files

        return [BrowserFile(file.name, file) for file in await fetch_files(token)]

    def run_in_worker(
        self, job: BackgroundJob, payload: bytes, files: Sequence[UserFile] = (), packages: Sequence[str] = ()
    ) -> AsyncGenerator[bytes]:
        return background.run_in_worker(
            job, payload, [(file.name, cast(BrowserFile, file).blob) for file in files], packages
        )

    def start_idle_worker(self, job: BackgroundJob, *modules: str) -> None:
        background.start_idle_worker(job, *modules)

    async def install_package(self, package: str) -> None:
        await packages.install_package(package)

    async def read_asset(self, name: str) -> bytes:
        return await packages.read_asset(name)

    async def read_page_source(self) -> str:
        return await packages.read_page_source()

    def get_embedded_share(self) -> str:
        element = document.querySelector("body > script#shared")
        return str(element.textContent) if element else ""

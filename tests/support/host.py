"""Runs the UI under CPython, with in-memory fakes of the browser's services."""

import asyncio
import io
import itertools
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from traceloupe.errors import StorageError
from traceloupe.project.project import Project, ProjectInfo
from traceloupe.project.storage import Storage, WriteBuffer
from traceloupe.ui.shell import Shell

_ids = itertools.count()


class MemoryStore:
    def __init__(self):
        self.values = {}
        self.is_full = False

    async def get_many(self, keys):
        return [self.values.get(key) for key in keys]

    async def scan(self, prefix):
        return {key: value for key, value in self.values.items() if key.startswith(prefix)}

    async def write(self, changes):
        await asyncio.sleep(0)
        if self.is_full:
            raise StorageError("The browser's storage is full.")
        self.values = {key: value for key, value in (self.values | dict(changes)).items() if value is not None}

    async def clear(self, prefix):
        self.values = {key: value for key, value in self.values.items() if not key.startswith(prefix)}


class MemoryJournal(dict):
    set = dict.__setitem__

    def scan(self, prefix):
        return {key: value for key, value in self.items() if key.startswith(prefix)}

    def remove(self, key):
        self.pop(key, None)


@dataclass
class MemoryFile:
    name: str
    content: bytes

    @property
    def size(self):
        return len(self.content)

    async def read(self, limit=None):
        return self.content[:limit]


class MemoryHost:
    page_url = "file:///index.html"
    hosted_url = ""
    can_write_files = False

    def __init__(self, store=None, journal=None, transport=None):
        self.store = store or MemoryStore()
        self.journal = MemoryJournal() if journal is None else journal
        self.tab_journal = MemoryJournal()
        self.transport = transport
        self.open_tab_ids = set()
        self.slots, self.downloads, self.sent = {}, {}, []
        self.clipboard = self.selected = None

    @property
    def html(self):
        return "".join(self.slots.values())

    def now(self):
        return datetime.now(UTC)

    def generate_id(self):
        return f"{next(_ids):012x}"

    def render_slots(self, slots, effects):
        self.slots.update({slot: str(html) for slot, html in slots.items()})

    def update_url(self, fragment, replace):
        self.fragment = fragment

    def get_selection(self):
        return self.selected

    def list_visible_steps(self):
        return []

    def broadcast(self, key, value):
        self.sent.append((key, value))

    def register_tab(self, tab_id):
        self.open_tab_ids.add(tab_id)

    async def list_open_tabs(self):
        return self.open_tab_ids

    def download(self, name, content):
        self.downloads[name] = content.encode() if isinstance(content, str) else content

    async def download_stream(self, name, chunks):
        self.downloads[name] = b"".join([chunk async for chunk in chunks])

    async def copy_to_clipboard(self, text):
        self.clipboard = text

    async def request_persistent_storage(self):
        return False

    async def get_disk_file(self, key):
        return None

    async def remove_disk_file(self, key):
        pass

    def create_file(self, name, content):
        return MemoryFile(name, content)

    async def run_in_worker(self, job, payload, files=(), packages=()):
        chunks = job(payload, [(file.name, io.BytesIO(file.content)) for file in files])
        if hasattr(chunks, "__aiter__"):
            async for chunk in chunks:
                yield chunk
        else:
            for chunk in chunks:
                yield chunk

    def start_idle_worker(self, job, *modules):
        pass

    async def install_package(self, package):
        pass

    async def read_page_source(self):
        return '<!doctype html>\n<script data-asset="app"></script>'

    def get_embedded_share(self):
        return ""

    async def read_asset(self, name):
        return (Path(__file__).parents[2] / "test-files" / name).read_bytes()


async def open_project(host=None, project_id="one"):
    """Open a project on the storage of `host`.

    Opening it again on the same storage simulates a reload or a second tab.
    """
    host = host or MemoryHost()
    storage = Storage(WriteBuffer(host.store), host.journal, host.now, host.generate_id(), host.broadcast)
    return await Project.open(storage, ProjectInfo(id=project_id, name="Test", created_at=host.now()))


async def open_shell(host=None, fragment=""):
    """Start the UI on `host` at the route `fragment`, wait until it is idle, and return the shell."""
    shell = await Shell.start(host or MemoryHost(), fragment)
    await shell.app.wait_until_idle()
    return shell

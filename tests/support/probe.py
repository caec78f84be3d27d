"""Replaces `traceloupe.browser.main` in a page that tests only the runtime. Runs in Pyodide."""

import asyncio
import hashlib
import importlib
import io
import pkgutil
import time
import zipfile
from contextlib import aclosing

import js
from pyodide.ffi import to_js

import traceloupe
from traceloupe.browser import background, packages
from traceloupe.errors import InputError
from traceloupe.wheels import install_wheel


async def start_app():
    js.document.body.dataset.ready = ""


async def collect(job, payload=b"", files=(), libraries=()):
    try:
        async with aclosing(background.run_in_worker(job, payload, files, libraries)) as chunks:
            return [chunk.decode() async for chunk in chunks]
    except (InputError, RuntimeError) as error:
        return f"{type(error).__name__}: {error}"


def describe(payload, files):
    yield payload
    yield b""
    for name, stream in files:
        size = stream.seek(0, io.SEEK_END)
        stream.seek(-3, io.SEEK_END)
        tail = stream.read().decode()
        stream.seek(0)
        yield f"{name} {size} {tail} {hashlib.file_digest(stream, 'sha256').hexdigest()}".encode()


async def read_file(size):
    file = js.File.new(to_js([b"0123456789" * (size // 10)]), "ignored")
    return await collect(describe, b"hello", [("digits", file)])


def raise_input_error(payload, files):
    yield b"first"
    raise InputError("Not a trace file.")


def abort_runtime(payload, files):
    import os

    yield b"started"
    os.abort()


def raise_system_exit(payload, files):
    yield b"first"
    raise SystemExit(3)


def emit_timestamps(payload, files):
    for _ in range(12):
        yield str(time.time()).encode()


async def count_chunks_while_paused():
    """Return the number of chunks that the job produced while the consumer was paused."""
    async with aclosing(background.run_in_worker(emit_timestamps, b"")) as chunks:
        await anext(chunks)
        await asyncio.sleep(0.5)
        resumed = time.time()
        return sum([float(chunk) < resumed - 0.1 async for chunk in chunks])


def run_forever(payload, files):
    yield b"spinning"
    while True:
        pass


async def cancel_endless_job():
    async with aclosing(background.run_in_worker(run_forever, b"")) as chunks:
        await anext(chunks)
        try:
            await asyncio.wait_for(anext(chunks), 0.2)
        except TimeoutError:
            return "cancelled"


async def import_libraries(payload, files):
    import pypdf

    document = io.BytesIO()
    writer = pypdf.PdfWriter()
    writer.add_blank_page(10, 10)
    writer.write(document)
    yield f"{len(pypdf.PdfReader(document).pages)} page".encode()

    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("checks.py", "ANSWER = b'from the wheel'")
        metadata = "Metadata-Version: 2.1\nName: checks\nVersion: 1.0\nRequires-Dist: never-fetched\n"
        archive.writestr("checks-1.0.dist-info/METADATA", metadata)
        archive.writestr("checks-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    await install_wheel("checks-1.0-py3-none-any.whl", wheel.getvalue())
    import checks

    yield checks.ANSWER
    try:
        await install_wheel("broken-1.0-py3-none-any.whl", b"not a zip")
    except InputError as error:
        yield str(error).partition(" (")[0].encode()


async def list_schema_errors():
    await asyncio.gather(packages.install_package("jsonschema"), packages.install_package("jsonschema"))
    import jsonschema

    return [error.message for error in jsonschema.Draft202012Validator({"type": "string"}).iter_errors(1)]


def list_missing_imports():
    missing = []
    for module in pkgutil.walk_packages(traceloupe.__path__, "traceloupe."):
        try:
            importlib.import_module(module.name)
        except ImportError as error:
            missing.append(error.name)
    return missing


async def hash_page_source():
    return hashlib.sha256((await packages.read_page_source()).encode()).hexdigest()

"""Libraries and files that are embedded in the page and unpacked when first needed. Works in workers too."""

import asyncio
from functools import partial
from pathlib import Path

from js import bundle

WHEEL_DIRECTORY = Path("/tmp/wheels")

_install_tasks: dict[str, asyncio.Future[None]] = {}


async def install_package(name: str) -> None:
    """Make a group of `bundler.contents.ON_DEMAND`, "binary-readers" or "micropip" importable."""
    if name not in _install_tasks:
        _install_tasks[name] = asyncio.ensure_future(_unpack_and_install(name))
    # One caller's cancellation must not leave a library half installed for the others.
    await asyncio.shield(_install_tasks[name])


async def _unpack_and_install(name: str) -> None:
    if name == "micropip":
        await bundle.unpack(name)
        return
    if name == "binary-readers":
        await _install_binary_readers()
        return
    from traceloupe.wheels import install_wheel  # Imports tempfile, which start-up does not need.

    await install_package("micropip")
    for wheel in map(Path, await bundle.unpack(name, str(WHEEL_DIRECTORY))):
        await install_wheel(wheel.name, wheel.read_bytes())
        wheel.unlink()


async def _install_binary_readers() -> None:
    from traceloupe.browser.parquet import HyparquetDecoder
    from traceloupe.traces.containers.parquet import register_decoder

    await bundle.unpack("binary-readers")
    register_decoder(partial(HyparquetDecoder, await bundle.importModule("parquet.mjs")))


async def read_asset(name: str) -> bytes:
    """Return the embedded file `name`: "notices.txt", or one of `test-files/demo-*.json`."""
    content: bytes = (await bundle.read(name)).to_bytes()
    return content


async def read_page_source() -> str:
    """Return the app's own HTML file, exactly as it was built."""
    return str(await bundle.readPageSource())

"""Fetches the files that `traceloupe open` serves at `/#/open/TOKEN`."""

from typing import Any

from pyodide.ffi import JsException
from pyscript import fetch, window
from pyscript.ffi import to_js

from traceloupe.browser.background import JsFile
from traceloupe.errors import InputError

EXPIRED_LINK_MESSAGE = (
    "This link loads its files only once, while `traceloupe open` runs. Run the command again, or drop them here."
)


async def fetch_files(token: str) -> list[JsFile]:
    if window.location.hostname not in ("127.0.0.1", "localhost"):
        raise InputError(EXPIRED_LINK_MESSAGE)
    try:
        entries = await (await _fetch_by_token(token)).json()
        return [
            window.File.new(to_js([await (await _fetch_by_token(entry["token"])).blob()]), entry["name"])
            for entry in entries
        ]
    except JsException as error:
        raise InputError(EXPIRED_LINK_MESSAGE) from error


async def _fetch_by_token(token: str) -> Any:
    response = await fetch("/handover", method="POST", body=token)
    if not response.ok:
        raise InputError(EXPIRED_LINK_MESSAGE)
    return response

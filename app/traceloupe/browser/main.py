"""Starts the UI and routes the events of `page.js` to the `Shell`."""

import json
from typing import Any

from pyscript import document, window
from pyscript.ffi import create_proxy

from traceloupe.browser.files import BrowserFile
from traceloupe.browser.host import BrowserHost
from traceloupe.ui.framework.host import UserFile
from traceloupe.ui.shell import Shell


async def start_app() -> None:
    host = BrowserHost()
    shell = await Shell.start(host, window.location.hash or ("#/shared" if host.get_embedded_share() else ""))
    handlers: dict[str, Any] = {
        "dispatch": shell.dispatch,
        "form": lambda binding, fields: shell.dispatch(binding, json.loads(fields)),
        "files": lambda binding, files: shell.dispatch(binding, _wrap_files(files)),
        "drop": lambda files: shell.handle_drop(_wrap_files(files)),
        "paste": shell.handle_paste,
        "press": shell.handle_key,
        "navigate": shell.navigate,
        "save": shell.save,
    }
    host.channel.onmessage = create_proxy(lambda event: shell.handle_broadcast(event.data[0], event.data[1].to_bytes()))
    window.page.connect(create_proxy(lambda event, *args: handlers[event](*args)))
    document.body.dataset.ready = "true"


def _wrap_files(named_blobs: Any) -> list[UserFile]:
    return [BrowserFile(name, blob) for name, blob in named_blobs]

"""`traceloupe open`: serves the page on loopback, and serves the files once to the browser that it opens."""

import asyncio
import contextlib
import errno
import secrets
import threading
import webbrowser
from collections.abc import Sequence
from pathlib import Path

import click
from aiohttp import web
from aiohttp.typedefs import Handler

from traceloupe.cli.options import INPUT_FILE
from traceloupe.cli.signals import run_until_stopped
from traceloupe.errors import InputError

# A browser stores projects per origin, so the host and port must be stable.
HOST = "127.0.0.1"
PORT = 8477


def find_built_page() -> Path:
    package = Path(__file__).resolve().parents[2]
    # An editable install has no page of its own, and uses the checkout's.
    for page in (package / "index.html", package.parents[1] / "dist" / "index.html"):
        if page.is_file():
            return page
    raise InputError("The page has not been built yet. Run `python build.py` in the repository.")


class OneTimeFileServer:
    """Serves files against one-time tokens. The first token returns the file list, with a token for each file."""

    def __init__(self, files: Sequence[Path]) -> None:
        self.token = secrets.token_urlsafe()
        self._files = {secrets.token_urlsafe(): file for file in files}
        self._manifests = {
            self.token: [
                {"name": click.format_filename(file.name), "token": token} for token, file in self._files.items()
            ]
        }

    async def handle_download(self, request: web.Request) -> web.Response:
        token = (await request.read()).decode(errors="replace")
        if token in self._manifests:
            return web.json_response(self._manifests.pop(token))
        if token in self._files:
            # Not a FileResponse, which would send a neighbouring FILE.gz in the file's place.
            with contextlib.suppress(OSError):
                return web.Response(body=self._files.pop(token).open("rb"), content_type="application/octet-stream")
        raise web.HTTPNotFound


@web.middleware
async def require_loopback_host(request: web.Request, handler: Handler) -> web.StreamResponse:
    # In a DNS rebinding attack, the Host header still holds the other site's name.
    if request.headers.get("Host", "").partition(":")[0] not in (HOST, "localhost"):
        raise web.HTTPForbidden(text=f"Open this page as {HOST}.")
    response = await handler(request)
    response.headers.update({"Cache-Control": "no-cache", "X-Frame-Options": "DENY"})
    return response


def create_application(page: Path, file_server: OneTimeFileServer) -> web.Application:
    async def handle_index(request: web.Request) -> web.FileResponse:
        return web.FileResponse(page)

    app = web.Application(middlewares=[require_loopback_host])
    app.add_routes([web.get("/", handle_index), web.post("/handover", file_server.handle_download)])
    return app


async def serve(files: Sequence[Path], port: int, browser: bool) -> None:
    file_server = OneTimeFileServer(files)
    runner = web.AppRunner(create_application(find_built_page(), file_server), shutdown_timeout=1)
    await runner.setup()
    try:
        await listen(runner, port)
        url = f"http://{HOST}:{runner.addresses[0][1]}/" + (f"#/open/{file_server.token}" if files else "")
        click.echo(url)
        click.echo("Serving Traceloupe to this machine only. Press Ctrl+C to stop.", err=True)
        if browser:
            # With some browsers this call blocks until the window closes.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()


async def listen(runner: web.AppRunner, port: int) -> None:
    try:
        await web.TCPSite(runner, HOST, port).start()
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        raise InputError(
            f"Port {port} is taken, perhaps by another `traceloupe open`. Stop that one, or choose another port "
            "with --port. The browser keeps saved projects separately for each port."
        ) from error


@click.command()
@click.argument("files", nargs=-1, type=INPUT_FILE)
@click.option("--port", type=click.IntRange(0, 65535), default=PORT, show_default=True, help="0 takes any free port.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def command(files: tuple[Path, ...], port: int, no_browser: bool) -> None:
    """Serve the page on this machine, with FILES loaded.

    The address that it prints loads the files once, in the first browser to open it.
    """
    run_until_stopped(serve(files, port, not no_browser))

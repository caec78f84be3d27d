"""Loopback servers: the sample retrieval app, and endpoints with a test's own handler."""

import json
import runpy
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

APP_DIRECTORY = Path(__file__).parents[2] / "test-files" / "retrieval-app"
QUESTIONS = APP_DIRECTORY / "questions.jsonl"
APP = runpy.run_path(str(APP_DIRECTORY / "app.py"))


@contextmanager
def run_server(server):
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


def serve_retrieval_app(traces=None):
    """Return a context manager that yields the app's URL. `traces` is the directory for its trace files."""
    return run_server(APP["Server"](0, traces))


def serve_endpoint(answer):
    """`answer(body, headers)` returns the reply, or a status and the reply."""

    class Handler(APP["Handler"]):
        def do_POST(self):
            reply = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.headers)
            with suppress(ConnectionError):  # the client may have disconnected
                self.reply(*reply if isinstance(reply, tuple) else (200, reply))

    server = APP["Server"](0)
    server.RequestHandlerClass = Handler
    return run_server(server)

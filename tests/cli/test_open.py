import gzip
import json
import signal
import subprocess
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from tests.support.open_command import COMMAND, serve_page

pytestmark = pytest.mark.usefixtures("built_page")


def send_request(url, path="/", token=None, **headers):
    connection = HTTPConnection(urlsplit(url).netloc)
    connection.request("GET" if token is None else "POST", path, token, headers)
    with connection.getresponse() as response:
        return response.status, response.read(), response.headers


def test_serves_the_page_and_nothing_else(built_page):
    with serve_page() as url:
        assert urlsplit(url).hostname == "127.0.0.1"
        status, body, headers = send_request(url)
        assert (status, headers["Content-Type"], headers["X-Frame-Options"]) == (200, "text/html", "DENY")
        assert body == built_page.read_bytes()
        assert send_request(url, "/../pyproject.toml")[0] == 404
        assert send_request(url, Host="rebound.example")[0] == 403


def test_sigint_exits_with_130_and_no_traceback():
    arguments = [*COMMAND, "--port=0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        server.stdout.readline()
        server.send_signal(signal.SIGINT)
        assert b"Traceback" not in server.stderr.read()
    assert server.returncode == 130


def test_each_file_token_works_once(tmp_path):
    traces, deleted_file = tmp_path / "traces.json", tmp_path / "vanishing.json"
    traces.write_text("[1]")
    deleted_file.touch()
    (tmp_path / "traces.json.gz").write_bytes(gzip.compress(b"[2]"))
    with serve_page(traces, deleted_file) as url:
        token = url.partition("#/open/")[2]
        deleted_file.unlink()
        assert send_request(url, "/handover", "wrong")[0] == 404
        assert send_request(url, "/handover", token, Host="rebound.example")[0] == 403

        _, body, headers = send_request(url, "/handover", token)
        first, second = json.loads(body)
        assert first["name"] == "traces.json"
        assert "Access-Control-Allow-Origin" not in headers
        assert send_request(url, "/handover", first["token"], **{"Accept-Encoding": "gzip"})[:2] == (200, b"[1]")
        assert [send_request(url, "/handover", used)[0] for used in (token, first["token"], second["token"])] == [
            404
        ] * 3


def test_port_in_use_exits_with_2():
    with serve_page() as url:
        port = urlsplit(url).port
        process = subprocess.run([*COMMAND, f"--port={port}"], capture_output=True, text=True, timeout=60)
    assert process.returncode == 2
    assert f"Port {port} is taken" in process.stderr

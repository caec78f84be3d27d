"""Exit codes and output encoding, which every command shares."""

import json
import os
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from traceloupe.cli.commands import read
from traceloupe.cli.main import main

READ = [sys.executable, "-c", "from traceloupe.cli.main import main; main()", "read"]


def invoke_with_error(error, monkeypatch, **environment):
    def raise_error():
        raise error

    monkeypatch.setattr(read, "command", click.Command("read", callback=raise_error))
    return CliRunner().invoke(main, ["read"], env=environment)


def test_interrupt_exits_with_130(monkeypatch):
    result = invoke_with_error(KeyboardInterrupt(), monkeypatch)
    assert (result.exit_code, result.stderr.strip()) == (130, "Interrupted.")


def test_internal_error_names_the_debug_variable_and_omits_its_message(monkeypatch):
    result = invoke_with_error(KeyError("ana@example.com"), monkeypatch)
    assert result.exit_code == 2 and "TRACELOUPE_DEBUG=1" in result.stderr and "ana@" not in result.output
    assert isinstance(invoke_with_error(KeyError(), monkeypatch, TRACELOUPE_DEBUG="1").exception, KeyError)


@pytest.mark.parametrize(("encoding", "flags"), [("ascii", ["--json"]), ("cp1252", [])])
def test_output_is_utf8_in_any_locale(tmp_path, encoding, flags):
    path = tmp_path / "café.json"
    path.write_text(json.dumps({"messages": [{"role": "user", "content": "注文 🙂"}]}))
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONIOENCODING": encoding}
    printed = subprocess.run([*READ, path, *flags], env=environment, capture_output=True, check=True).stdout.decode()
    assert "注文 🙂" in printed and ("café.json" in printed or not flags)


def test_broken_pipe_exits_with_141_and_no_message():
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    process = subprocess.run(
        [*READ, "--json"], input=b'{"input": "a", "output": "b"}', stdout=write_descriptor, stderr=subprocess.PIPE
    )
    os.close(write_descriptor)
    assert (process.returncode, process.stderr) == (141, b"")

import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs" / "command.md").read_text("utf-8")


def test_reference_matches_command_help():
    generated = runpy.run_path(str(ROOT / "tools" / "command_reference.py"))["render_page"]()
    assert generated == REFERENCE, "Run `python tools/command_reference.py`."


def test_every_environment_variable_is_documented():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "app" / "traceloupe").rglob("*.py"))
    variable_names = set(re.findall(r"TRACELOUPE_[A-Z_]+", source))
    assert variable_names
    assert {name for name in variable_names if name not in REFERENCE} == set()

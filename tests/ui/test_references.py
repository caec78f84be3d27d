"""Every action, module and table that is named in a string exists. mypy and rename tools cannot see those names."""

import ast
import inspect
import re
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

from traceloupe.ui.framework.actions import find_action
from traceloupe.ui.framework.screens import SCREEN_PACKAGES, Screen, find_screen
from traceloupe.ui.layout import next_step
from traceloupe.ui.screens.experiments.screen import PAGES

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "app" / "traceloupe"
UI = PACKAGE / "ui"
WEB_FILES = [*(ROOT / "app" / "web").glob("*.js"), ROOT / "app" / "web" / "index.html"]
ACTION_NAME = re.compile(r"([a-z_]+(?:\.[a-z_]+)*):[a-z_]\w*")
NON_ACTIONS = {"about:blank", "dialog:modal"}


@cache
def list_nodes(directory, node_type):
    trees = (ast.parse(path.read_text("utf-8")) for path in directory.rglob("*.py") if path != Path(__file__))
    return [node for tree in trees for node in ast.walk(tree) if isinstance(node, node_type)]


def list_strings(directory):
    return {node.value for node in list_nodes(directory, ast.Constant) if isinstance(node.value, str)}


def list_calls(directory, *suffixes):
    """The calls with positional arguments whose callee's source text ends with one of `suffixes`."""
    return [call for call in list_nodes(directory, ast.Call) if call.args and ast.unparse(call.func).endswith(suffixes)]


def is_action(name):
    try:
        return callable(find_action(name))
    except ModuleNotFoundError, KeyError:
        return False


def assert_actions_exist(names):
    assert names
    assert not sorted(name for name in names if not is_action(name))


@pytest.mark.parametrize("name", ["layout.frame:absent", "absent:cancel_job", "layout.frame:render_slots"])
def test_missing_or_undecorated_function_is_not_an_action(name):
    assert not is_action(name)


@pytest.mark.parametrize("directory", [UI, ROOT / "benchmarks"], ids=["ui", "benchmarks"])
def test_actions_named_in_python_exist(directory):
    assert_actions_exist(set(filter(ACTION_NAME.fullmatch, list_strings(directory))) - NON_ACTIONS)


def test_actions_named_in_tests_exist():
    """Tests also hold queries and plug-in names with a colon, so only a prefix that is in `ui/` counts."""
    prefixes = {path.name for path in UI.iterdir() if path.is_dir()}
    matches = filter(None, map(ACTION_NAME.fullmatch, list_strings(ROOT / "tests")))
    assert_actions_exist(
        {
            match[0]
            for match in matches
            if (match[1].partition(".")[0] in prefixes if "." in match[1] else (UI / f"{match[1]}.py").exists())
        }
    )


def test_actions_named_in_javascript_and_html_exist():
    assert_actions_exist(
        {name for path in WEB_FILES for name in re.findall(r'\["([\w.]+:\w+)"', path.read_text("utf-8"))}
    )


def test_action_names_are_never_built_from_parts():
    calls = list_calls(UI, "find_action", "on_click_lazy", "on_files_lazy")
    assert calls
    assert not [ast.unparse(call) for call in calls if isinstance(call.args[0], ast.JoinedStr | ast.BinOp)]


def test_arguments_of_deferred_actions_match_their_signatures():
    bindings = [(call.args[0], call.args[1:]) for call in list_calls(UI, "on_click_lazy")]
    bindings += [(call.args[0], ["files"]) for call in list_calls(UI, "on_files_lazy")]
    assert bindings
    for name, arguments in bindings:
        if isinstance(name, ast.Constant):
            inspect.signature(find_action(name.value)).bind("app", *arguments)


def test_modules_named_in_strings_exist():
    """The worker's imports and the start-up script. A name with one dot is a file format, not a module."""
    texts = [*list_strings(PACKAGE), *(path.read_text("utf-8") for path in WEB_FILES)]
    texts.append((ROOT / "app" / "bundler" / "page.py").read_text("utf-8"))
    pattern = re.compile(r'(?:^|pyimport\("|from )(traceloupe(?:\.\w+){2,})(?:$|"| import)')
    names = {name for text in texts for name in pattern.findall(text)}
    assert {"traceloupe.browser.worker", "traceloupe.browser.main"} < names
    assert not [name for name in names if not find_spec(name)]


def test_screens_and_experiment_pages_exist():
    assert all(isinstance(find_screen(name), Screen) for name in SCREEN_PACKAGES)
    assert all(
        callable(import_module(f"traceloupe.ui.screens.experiments.{module}").render_main) for module in PAGES.values()
    )


def test_tables_counted_by_name_are_declared():
    def list_first_arguments(suffix):
        return {call.args[0].value for call in list_calls(PACKAGE, suffix) if isinstance(call.args[0], ast.Constant)}

    assert {*next_step._PROGRESS_TABLE_NAMES, *list_first_arguments(".count_records")} <= list_first_arguments("Table")

"""Only services and domain packages change a project. Screens call them."""

import ast
from pathlib import Path

import pytest

import traceloupe.ui

UI_DIRECTORY = Path(traceloupe.ui.__file__).parent
WRITE_METHODS = {
    "table": {"put", "write", "delete", "apply_persisted_changes"},
    "project": {"record_change", "restore"},
    "store": {"add", "add_batch", "replace", "remove"},
}


def get_name(node):
    return getattr(node, "attr", None) or getattr(node, "id", None)


def infer_kind(node, aliases):
    """Return the key of `WRITE_METHODS` for what the expression holds, or None."""
    match node:
        case ast.Subscript(value=value) if infer_kind(value, aliases) == "project":
            return "table"
        case ast.IfExp(body=body, orelse=alternative):
            return infer_kind(body, aliases) or infer_kind(alternative, aliases)
        case ast.NamedExpr(value=value):
            return infer_kind(value, aliases)
        case ast.Call(func=function):
            return aliases.get(get_name(function))
        case ast.Name() | ast.Attribute():
            return aliases.get(get_name(node))
    return None


def list_bindings(tree):
    """Yield each name with the expression that is assigned to it, or with its annotation."""
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                yield from zip(map(get_name, targets), values, strict=False)
            case ast.Assign(targets=targets, value=value):
                yield from ((get_name(target), value) for target in targets)
            case ast.NamedExpr(target=target, value=value) | ast.AnnAssign(target=target, annotation=value):
                yield get_name(target), value
            case ast.arg(arg=name, annotation=value) | ast.FunctionDef(name=name, returns=value):
                yield name, value


def find_write_lines(source):
    tree = ast.parse(source)
    aliases = {"project": "project", "Project": "project", "conversations": "store", "ConversationStore": "store"}
    for name, value in list_bindings(tree):
        is_records = isinstance(value, ast.Subscript) and get_name(value.value) == "Records"
        if name and (kind := "table" if is_records else infer_kind(value, aliases)):
            aliases[name] = kind
    return sorted(
        node.lineno
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute)
        and (
            node.attr in WRITE_METHODS.get(infer_kind(node.value, aliases), ())
            or (node.attr == "redaction" and isinstance(node.ctx, ast.Store))
        )
    )


def test_ui_modules_do_not_write_to_project():
    writes = [
        f"{path.relative_to(UI_DIRECTORY)}:{line}"
        for path in sorted(UI_DIRECTORY.rglob("*.py"))
        for line in find_write_lines(path.read_text(encoding="utf-8"))
    ]
    assert writes == []


@pytest.mark.parametrize(
    "source",
    [
        "app.project[LABELS].put(key, label)",
        "current, labels = 1, app.project[LABELS]; labels.write({})",
        "self._answers = project[ANSWERS]; self._answers.delete(key)",
        "def save(table: Records[Label]): table.put(key, label)",
        "(project[CHECKS] if is_check else project[PROGRAMS]).delete(key)",
        "with app.project.record_change('Edit'): pass",
        "app.project.redaction = rules",
        "app.project.conversations.remove(ids)",
    ],
)
def test_project_write_is_detected(source):
    assert find_write_lines(source) == [1]


def test_reading_a_table_and_writing_a_file_are_allowed():
    assert find_write_lines("labels = app.project[LABELS]; disk.file.write(labels.get(key))") == []

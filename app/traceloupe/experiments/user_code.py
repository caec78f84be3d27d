"""The user's Python as stored in a project. This module parses and lists it, and never executes it."""

import ast
import base64
import configparser
import hashlib
import io
import zipfile
import zlib
from typing import Literal

from traceloupe.errors import InputError
from traceloupe.experiments.user_function import format_user_error
from traceloupe.judges.python_checks import FILE_NAME
from traceloupe.project.tables import Table
from traceloupe.records import Record

ENTRY_POINT_GROUP = "traceloupe.evaluators"
MAX_BYTES = 2_000_000
"""The maximum size of the source or of the unpacked wheel, since it is displayed for consent before it runs."""


class UserCode(Record):
    name: str
    """For a wheel, its file name."""
    role: Literal["evaluator", "extractor"] = "evaluator"
    source: str = ""
    wheel: str = ""
    """In base64."""

    @property
    def digest(self) -> str:
        """The hash that the user consents to.

        Consent is stored outside the project, so an imported file cannot grant it.
        """
        return hashlib.sha256(f"{len(self.source)}:{self.source}{self.wheel}".encode()).hexdigest()

    def list_functions(self) -> dict[str, str]:
        """Return a one-line description by function name. Raises `InputError` if there are no functions."""
        descriptions = self._parse_entry_points() if self.wheel else self._parse_definitions()
        if not descriptions:
            raise InputError(
                f"{self.name} declares no entry point in the group “{ENTRY_POINT_GROUP}”. Add one and build it again."
                if self.wheel
                else "The code defines no function. Write one such as: def short(output): return len(output) < 200"
            )
        return descriptions

    def read_files(self) -> dict[str, str]:
        """Return the text of every file that could be executed, by file name."""
        if not self.wheel:
            return {self.name: self.source}
        try:
            with zipfile.ZipFile(io.BytesIO(base64.b64decode(self.wheel))) as archive:
                members = [member for member in archive.infolist() if not member.is_dir()]
                if sum(member.file_size for member in members) > MAX_BYTES:
                    raise InputError(f"{self.name} unpacks to over {MAX_BYTES // 10**6} MB. Use it from the command.")
                sources = {member.filename: archive.read(member).decode(errors="replace") for member in members}
        except (ValueError, RuntimeError, zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
            raise InputError(f"{self.name} is not a wheel. Choose a .whl or a .py file.") from error
        if compiled := next((name for name in sources if name.endswith((".pyc", ".so", ".pyd", ".wasm"))), None):
            raise InputError(f"{self.name} holds compiled code ({compiled}), which cannot be shown. Use pure Python.")
        return sources

    def _parse_definitions(self) -> dict[str, str]:
        if len(self.source) > MAX_BYTES:
            raise InputError(f"{self.name} is over {MAX_BYTES // 10**6} MB. Use it from the command.")
        try:
            statements = ast.parse(self.source).body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise InputError(f"The code cannot be read. {format_user_error(error)}") from error
        return {
            statement.name: (ast.get_docstring(statement) or "").partition("\n")[0]
            for statement in statements
            if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef) and not statement.name.startswith("_")
        }

    def _parse_entry_points(self) -> dict[str, str]:
        parser = configparser.ConfigParser(delimiters="=", interpolation=None)
        parser.optionxform = str  # type: ignore[assignment, method-assign]
        for name, text in self.read_files().items():
            if name.endswith(".dist-info/entry_points.txt"):
                try:
                    parser.read_string(text)
                except configparser.Error as error:
                    raise InputError(f"The entry points of {self.name} cannot be read. Build it again.") from error
        return dict(parser[ENTRY_POINT_GROUP]) if ENTRY_POINT_GROUP in parser else {}


def build_judge_program(source: str) -> UserCode:
    """Return the `source` of a judge in the form that consent is asked for."""
    return UserCode(name=FILE_NAME, source=source)


USER_CODE = Table("programs", UserCode)
"""Keyed by a random id."""

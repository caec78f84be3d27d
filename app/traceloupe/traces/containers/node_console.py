"""Parse objects in Node.js's console format, which OpenTelemetry's JavaScript console exporter writes."""

import re
from collections.abc import Callable, Iterable, Iterator

from traceloupe.parsing.json import encode
from traceloupe.traces.literals import unescape_string
from traceloupe.traces.values import parse_embedded_json

START = re.compile(rb"^\{\r?\n  (?:resource|traceId): ", re.MULTILINE)

_TOKEN = re.compile(
    r"""(?P<text>'(?:[^'\\\n]++|\\.)*+'|"(?:[^"\\\n]++|\\.)*+"|`(?:[^`\\\n]++|\\.)*+`)"""
    r"(?:\.\.\. \d+ more characters?)?(?P<continued> \+\s+)?"
    r"|(?<![\w$])(?P<key>[A-Za-z_$][\w$]*+)(?=:)"
    r"|(?P<nothing>undefined|\[(?:Object|Array|Circular|Function|Getter)[^\]\n]*\]|\.\.\. \d+ more items?)"
    r"|\b[A-Z]\w*+(?:\(\d+\))? (?=[{\[])|(?P<arrow>=>)"
)


def iter_console_objects(lines: Iterable[str], on_notice: Callable[[str], None]) -> Iterator[bytes]:
    """Yield the JSON of each object whose braces are in the first column. Other program output is skipped."""
    block: list[str] = []
    for line_number, line in enumerate(lines, 1):
        if line.rstrip() == "{":
            block = [line]
        elif block:
            block.append(line)
            if line.rstrip() == "}":
                if type(value := parse_embedded_json(_convert_to_json("".join(block)))) is dict:
                    yield encode(value)
                else:
                    on_notice(f"Skipped the record at line {line_number - len(block) + 1:,}: it is not a plain object.")
                block = []
    if block:
        on_notice("Skipped the last record: the file ends in the middle of it.")


def _convert_to_json(console_text: str) -> str:
    fragments: list[str] = []

    def convert_token(token: re.Match[str]) -> str:
        if token["text"]:
            fragments.append(unescape_string(token["text"][1:-1]))
            if token["continued"]:
                return ""
            text, fragments[:] = "".join(fragments), []
            return encode(text.encode(errors="replace").decode()).decode()
        return f'"{token["key"]}"' if token["key"] else "null" if token["nothing"] else ":" if token["arrow"] else ""

    return _TOKEN.sub(convert_token, console_text)

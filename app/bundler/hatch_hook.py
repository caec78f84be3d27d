"""Puts the built page into the wheel."""

import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PageHook(BuildHookInterface):  # type: ignore[type-arg, misc, unused-ignore]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        sys.path.insert(0, str(Path(self.root, "app")))
        from bundler.page import build_page

        self._temporary_directory = tempfile.TemporaryDirectory()
        page = Path(self._temporary_directory.name, "index.html")
        page.write_bytes(build_page())
        build_data["force_include"][str(page)] = "traceloupe/index.html"

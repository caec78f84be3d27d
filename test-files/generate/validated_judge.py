"""Writes test-files/demo-large-judges.json: the code check "a tool failed", validated on the large demo's labels."""

import asyncio
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT))

from tests.support.monitoring import export_demo_judges  # noqa: E402

if __name__ == "__main__":
    text = asyncio.run(export_demo_judges()).to_json()
    (ROOT / "test-files/demo-large-judges.json").write_text(text, encoding="utf-8", newline="\n")

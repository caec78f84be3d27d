"""Writes test-files/demo-100-judges.json, and docs/judges.schema.json. Run it from the repository root.

The judges are the drafts that the page makes for the demo's five categories, not yet validated.
"""

import asyncio
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT))

from tests.support.judging import build_judge_schema, export_draft_judges, load_demo_project  # noqa: E402


async def main():
    judges = await export_draft_judges(await load_demo_project("demo-100"))
    for path, text in {
        "test-files/demo-100-judges.json": judges.to_json(),
        "docs/judges.schema.json": build_judge_schema(),
    }.items():
        (ROOT / path).write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    asyncio.run(main())

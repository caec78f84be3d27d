"""Local links and images in the manual resolve. Web URLs are not requested."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
TOPICS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *TOPICS]


def parse_blocks(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def iter_links(page):
    """Yield the file and anchor of each local link in `page`."""
    for token in (child for block in parse_blocks(page) for child in block.children or ()):
        url = urlsplit(token.attrGet("href") or token.attrGet("src") or "")
        if not url.scheme and (url.path or url.fragment):
            yield (page.parent / unquote(url.path)).resolve() if url.path else page, url.fragment


def collect_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    tokens = parse_blocks(page)
    headings = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_local_links_resolve(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in iter_links(page)
        if not (file.is_relative_to(ROOT) and file.exists()) or (anchor and anchor not in collect_anchors(file))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    assert set(TOPICS) <= {file for file, _ in iter_links(ROOT / "README.md")}


def test_every_image_is_referenced_and_total_size_is_bounded():
    images = set((ROOT / "docs" / "images").iterdir())
    assert images <= {file for page in PAGES for file, _ in iter_links(page)}
    assert sum(image.stat().st_size for image in images) < 1_500_000

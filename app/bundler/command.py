"""The command line of build.py."""

import argparse
import sys
import webbrowser
from pathlib import Path
from urllib.parse import urlsplit

from bundler.page import build_page
from bundler.workspace import ROOT, BuildError, write_atomically


def parse_hosted_url(text: str) -> str:
    parts = urlsplit(text)
    if text and not (parts.scheme in ("http", "https") and parts.netloc and not parts.fragment):
        raise argparse.ArgumentTypeError(
            "expected an absolute URL with no fragment, such as https://example.org/traceloupe/"
        )
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description="Build the app into one HTML file.")
    parser.add_argument("--open", action="store_true", help="open the page in your browser afterwards")
    parser.add_argument("--hosted-url", type=parse_hosted_url, default="", help="the hosted copy that share links open")
    parser.add_argument("--output", type=Path, default=ROOT / "dist" / "index.html", help="default: dist/index.html")
    options = parser.parse_args()
    try:
        page = build_page(options.hosted_url)
        write_atomically(options.output, page)
    except (BuildError, OSError) as error:
        sys.exit(f"Error: {error}")
    print(f"Wrote {options.output} ({len(page) / 1e6:.1f} MB)")
    if options.open:
        webbrowser.open(options.output.resolve().as_uri())

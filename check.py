"""Run every check: lint, format, types, import rules and tests. Needs only Python 3.15 or later."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent / "app"))

from bundler.checks import main

if __name__ == "__main__":
    main()

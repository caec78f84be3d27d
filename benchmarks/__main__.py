"""python -m benchmarks [PART ...] [--peers] [--quick]: prints a Markdown table for each part."""

import argparse
import os
import subprocess
import sys

from benchmarks import command, features, page, page_features, peers, redaction
from benchmarks.figures import Figure, print_table
from benchmarks.tabs import APP
from benchmarks.workloads import ROOT

PEERS = {"inspect": ("Inspect View", peers.measure_inspect_view), "phoenix": ("Phoenix", peers.measure_phoenix)}
PARTS = {
    "page": ("The page, 10,000 traces", page.measure_ten_thousand),
    "long": ("The page, 3,000 long conversations", page.measure_long_conversations),
    "large": ("The page, 100,000 traces", page.measure_hundred_thousand),
    "command": ("The command", command.measure_command),
    "page-features": ("Other features of the page", page_features.measure_page_features),
    "command-features": ("Other features of the command", features.measure_command_features),
    "api": ("The Python API", features.measure_api_features),
    "redaction": ("Redaction", redaction.measure_redaction),
}


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Exits with 1 if a target is missed.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PEERS | PARTS)}; ours by default")
    parser.add_argument("--peers", action="store_true", help="also install and measure Inspect View and Phoenix")
    parser.add_argument("--quick", action="store_true", help="one run and 10 keys, in place of three and 30")
    options = parser.parse_args()
    selected = {*(options.parts or PARTS), *(PEERS if options.peers else ())}
    if unknown := selected - {*PEERS, *PARTS}:
        parser.error(f"no such part: {', '.join(sorted(unknown))}")

    if selected == {"redaction"}:  # It needs no page.
        return any(figure.is_missed for figure in print_table("Redaction", redaction.measure_redaction()))
    if not peers.is_confined():  # Whatever needs a package registry comes first.
        subprocess.run([sys.executable, ROOT / "build.py"], check=True, stdout=sys.stderr)
        if selected & {"command", "command-features", "page-features"}:
            command.install_command()
        if selected & set(PEERS):
            peers.rerun_on_loopback(selected & set(PEERS), sys.argv[1:])

    repetitions, baselines = page.Repetitions(10, 0.4, 1) if options.quick else page.Repetitions(), {}
    figures = print_table("Size", [Figure("`index.html`", APP.stat().st_size / 1e6, "MB", 14)])
    for name, (title, measure) in (PEERS | PARTS).items():
        if name in selected:
            figures += print_table(title, measure(repetitions, baselines))
            print(f"Load average after {name}: {os.getloadavg()[0]:.1f}", file=sys.stderr)
    return any(figure.is_missed for figure in figures)


sys.exit(main())

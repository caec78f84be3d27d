"""Runs one page's examples, read as JSON from standard input. Its Python blocks share one namespace."""

import json
import subprocess
import sys

if __name__ == "__main__":
    sys.path[0] = ""  # As for a script in the working directory.
    namespace = {"__name__": "__main__"}
    for example in json.load(sys.stdin):
        print(f"--- {example['location']}", file=sys.stderr, flush=True)
        if example["language"] == "python":
            exec(compile(example["code"], example["location"], "exec"), namespace)
            continue
        exit_code = subprocess.run(["bash", "-ec", example["code"]], stdin=subprocess.DEVNULL).returncode
        if exit_code != example["exit_code"]:
            sys.exit(f"{example['location']} exited with {exit_code}, not {example['exit_code']}.")

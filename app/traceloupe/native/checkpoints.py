"""An append-only file of finished rows, from which a killed run resumes."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from pydantic import JsonValue

from traceloupe.native.files import PRIVATE_DIRECTORY, convert_write_errors, write_file

FORMAT_VERSION = 1


class Checkpoint:
    """JSON Lines: a header, then one `[key, value]` line per finished row.

    `fingerprint` identifies the job: any text that changes whenever stored rows must not be reused. The file is in the
    private directory beside `output`, or in the working directory's if `output` is not a regular file.
    """

    def __init__(self, fingerprint: str, output: Path | None = None) -> None:
        if output and (output == Path("-") or (output.exists() and not output.is_file())):
            output = None
        identity = json.dumps([FORMAT_VERSION, fingerprint, output.name if output else None])
        name = hashlib.sha256(identity.encode()).hexdigest()[:32]
        self.path = (output.parent if output else Path()) / PRIVATE_DIRECTORY / "checkpoints" / f"{name}.jsonl"

    def load(self) -> dict[str, JsonValue]:
        """Return the last value of each key. A line that a kill truncated is skipped, so its row runs again."""
        rows: dict[str, JsonValue] = {}
        for line in self.path.read_bytes().splitlines()[1:] if self.path.exists() else []:
            with suppress(ValueError):
                key, value = json.loads(line)
                rows[key] = value
        return rows

    def append(self, key: str, value: JsonValue) -> None:
        """Write one row to the operating system before returning, so that it survives SIGKILL."""
        if not self.path.exists():
            write_file(self.path, json.dumps({"format": "traceloupe.checkpoint", "version": FORMAT_VERSION}))
        with convert_write_errors(self.path), self.path.open("ab") as stream:
            # The newline comes first, so that a truncated line cannot corrupt the next one.
            stream.write(b"\n" + json.dumps([key, value]).encode())

    def delete(self) -> None:
        """Remove the file, once the output is written. Directories that held nothing else are removed too."""
        self.path.unlink(missing_ok=True)
        private_directory = self.path.parent.parent
        with suppress(OSError):
            self.path.parent.rmdir()
            if [path.name for path in private_directory.iterdir()] == [".gitignore"]:
                (private_directory / ".gitignore").unlink()
                private_directory.rmdir()

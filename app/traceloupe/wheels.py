"""Installs wheels in Pyodide: the embedded libraries and the user's evaluators."""

import tempfile
from pathlib import Path

from traceloupe.errors import InputError


async def install_wheel(filename: str, content: bytes) -> None:
    """Install one wheel without its dependencies, so that nothing is fetched. micropip must be unpacked first."""
    import micropip

    with tempfile.TemporaryDirectory() as directory:
        wheel = Path(directory, Path(filename).name)
        wheel.write_bytes(content)
        try:
            await micropip.install(f"emfs:{wheel}", deps=False)
        except Exception as error:  # The errors of micropip and zipfile have no common base class.
            raise InputError(
                f"{filename} could not be installed ({error}). "
                "Choose a pure Python wheel, with its original name, such as checks-1.0-py3-none-any.whl."
            ) from error

"""User-facing errors. Each message names the cause and the next step."""


class TraceloupeError(Exception):
    """Base of the errors whose message the page and the command display unchanged. Any other exception is a bug."""


class InputError(TraceloupeError):
    """A file, pasted text or setting that cannot be used."""


class NewerVersionError(InputError):
    """Data written by a later release, which this one must leave untouched."""

    def __init__(self, subject: str, version: int) -> None:
        super().__init__(
            f"{subject} was written by a newer Traceloupe (format version {version}). "
            "Nothing was changed. Open it with the latest release."
        )


class StorageError(TraceloupeError):
    """The browser's storage is full or denied."""

"""The decompression limit that all containers of one input file share."""

from dataclasses import dataclass

from traceloupe.errors import InputError
from traceloupe.traces import options


class ExpansionError(InputError):
    """The decompression limit was exceeded. This aborts the input file, whereas other errors skip one member."""


@dataclass
class ExpansionLimit:
    input_bytes: int = 0
    output_bytes: int = 0

    @property
    def remaining_bytes(self) -> int:
        return max(options.FREE_EXPANSION_BYTES, self.input_bytes * options.MAX_EXPANSION) - self.output_bytes

    def check_output(self, size: int) -> None:
        """Raise `ExpansionError` if `size` more bytes would exceed the limit."""
        if size > self.remaining_bytes:
            raise ExpansionError(
                f"This file unpacks to over {options.MAX_EXPANSION} times its size. "
                "If you trust it, unpack or convert it and load the result."
            )

    def add_output(self, size: int) -> None:
        self.check_output(size)
        self.output_bytes += size

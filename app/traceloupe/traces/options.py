"""Options, reports and limits for reading traces. This module is cheap to import."""

from typing import TYPE_CHECKING

from msgspec import Struct

from traceloupe.formatting import format_count

if TYPE_CHECKING:
    from traceloupe.traces.mapping import Mappings

MEGABYTE = 1 << 20
MAX_RECORD_BYTES = 128 * MEGABYTE
"""The maximum size of one span, row or conversation. Files may be of any size, since they are streamed."""
MAX_EXPANSION = 500
"""The maximum compression ratio, enforced once the content exceeds `FREE_EXPANSION_BYTES`."""
FREE_EXPANSION_BYTES = 32 * MEGABYTE
MAX_ARCHIVE_DEPTH = 3
MAX_ARCHIVE_MEMBERS = 200_000
DEDUPLICATION_WINDOW_SIZE = 10_000
"""The number of recent conversations in which a live stream detects a duplicate or a late span."""
_MAX_LISTED_PATHS = 8
_MAX_PATH_LENGTH = 120


class ReadOptions(Struct, frozen=True):
    mappings: Mappings | None = None
    """The user's field mappings and extra attribute keys."""
    is_live: bool = False
    """The input may be unbounded, so old ids are evicted."""


class FileReport(Struct):
    """The result of reading one file. It is yielded after the file's conversations."""

    name: str
    formats: dict[str, int] = {}
    """How many conversations of each format the file holds."""
    notices: list[str] = []
    """What was skipped or is missing, and why."""
    error: str | None = None
    """Why the file, or the rest of it, could not be read."""
    unmapped: int = 0
    """Records of unknown shape, which a mapping could turn into conversations."""
    unmapped_field_conversation_count: int = 0
    """How many conversations have `unmapped_fields`."""
    unmapped_paths: dict[str, int] = {}
    """The conversation count of each path in `unmapped_fields`, highest first."""
    guessed_columns: dict[str, str] = {}
    """The keys that were read as `input`, `output` and `context`, if their names left room for doubt."""
    side_scores: dict[str, list[str]] = {}
    """The JSON of the scores whose trace is not in the file, by target. `side_scores.ScoreIndex` attaches them."""
    problem_count: int = 0
    """How many records, archive members or traces were skipped or cut off."""
    is_own_export: bool = False
    """The file is one of Traceloupe's own exports, so skipping it leaves no traces unread."""

    @property
    def is_complete(self) -> bool:
        """Whether the whole file was read."""
        return self.is_own_export or not (self.error or self.problem_count)

    def describe_unmapped_fields(self) -> str | None:
        """Return the notice that lists `unmapped_paths`, or None if there are none."""
        if not self.unmapped_paths:
            return None
        paths = [f"{path[:_MAX_PATH_LENGTH]} ({count:,})" for path, count in self.unmapped_paths.items()]
        listed_paths = ", ".join(paths[:_MAX_LISTED_PATHS]) + (" and more" if len(paths) > _MAX_LISTED_PATHS else "")
        return (
            f"Unmapped fields in {format_count(self.unmapped_field_conversation_count, 'conversation')}: "
            f"{listed_paths}. Judges do not see them until they are mapped."
        )

    def describe_guessed_columns(self) -> str | None:
        """Return the notice that names `guessed_columns`, or None if no column was guessed."""
        if not self.guessed_columns:
            return None
        question, answer = (self.guessed_columns[field][:_MAX_PATH_LENGTH] for field in ("input", "output"))
        return f"Guessed that “{question}” is the question and “{answer}” is the answer."

    def format_messages(self, mapping_option: str) -> list[str]:
        """Return the notices and errors for the command or the API. `mapping_option` names the option that takes a
        mapping.
        """
        unmapped = f"Records of unknown shape: {self.unmapped:,}. Name their input and output with {mapping_option}."
        unmapped_fields = self.describe_unmapped_fields()
        guess = self.describe_guessed_columns()
        messages = (
            *self.notices,
            guess and f"{guess} Change this with {mapping_option}.",
            self.error and f"Skipped. {self.error}",
            unmapped if self.unmapped else None,
            unmapped_fields and f"{unmapped_fields} Map them with {mapping_option}.",
        )
        return [f"{self.name}: {message}" for message in messages if message]

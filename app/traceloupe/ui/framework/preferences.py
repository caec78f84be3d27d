"""Settings stored per browser, not per project. Backups and shares do not include them."""

from dataclasses import dataclass
from typing import Literal

from traceloupe.records import Record


@dataclass(frozen=True)
class Setting[R: Record]:
    """Read with `app.get_setting` and written with `app.set_setting`. Every field of `model` needs a default."""

    name: str
    model: type[R]

    @property
    def key(self) -> str:
        return f"settings/{self.name}"


class Preferences(Record):
    reviewer: str = ""
    hosted_url: str = ""
    theme: Literal["system", "light", "dark"] = "system"
    advance_after_grading: bool = False
    redact_timeline: bool = False
    last_project: str = ""


PREFERENCES = Setting("preferences", Preferences)

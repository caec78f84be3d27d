"""What the page stored and exported at format version 1. Never rewrite these files: users have ones like them."""

import base64
import json
from pathlib import Path

VERSION_1_DIRECTORY = Path(__file__).parents[1] / "compatibility" / "version-1"
TRACE = "ab" * 16
"""The one conversation made of spans. Its comment is in the journal alone, as after a tab is closed at once."""


def make_chat_id(number):
    return f"7d1f4c2a-90be-4e57-a3c6-5b8e0f2d{number:04x}"


def read_sample(name):
    return (VERSION_1_DIRECTORY / name).read_bytes()


def load_browser_storage():
    """Return the objects in IndexedDB, as bytes, and the items in localStorage."""
    saved = json.loads(read_sample("browser-storage.json"))
    objects = {
        key: value["text"].encode() if "text" in value else base64.b64decode(value["base64"])
        for key, value in saved["indexedDB"].items()
    }
    return objects, saved["localStorage"]

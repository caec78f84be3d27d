"""Computes the minimal DOM patches between two renders of a slot."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from traceloupe.ui.components.markup import FRAGMENT_MARKERS

_ID = re.compile(r'<[^>]*? id="([\w-]+)"')


class Patch(NamedTuple):
    element_id: str
    html: str
    operation: Literal["inside", "morph", "replace", "attributes"]


def compute_patches(slot: str, old: str | None, new: str) -> list[Patch]:
    """Return patches for the changed fragments if the HTML around them is unchanged, else one patch for the slot."""
    fragment_patches = None if old is None else _compare_fragments(old, new, FRAGMENT_MARKERS)
    return [Patch(slot, _strip_markers(new), "inside")] if fragment_patches is None else fragment_patches


def _compare_fragments(old: str, new: str, markers: Sequence[str]) -> list[Patch] | None:
    if not markers:
        return None
    # The methods of `str` itself, since those of Markup escape their arguments and wrap their results.
    before, after = str.split(old, markers[0]), str.split(new, markers[0])
    if before[::2] != after[::2]:
        return None
    patches = []
    for old_fragment, new_fragment in zip(before[1::2], after[1::2], strict=True):
        if old_fragment == new_fragment:
            continue
        if (element_id := _parse_element_id(old_fragment)) != _parse_element_id(new_fragment):
            patches.append(Patch(element_id, _strip_markers(new_fragment), "replace"))
            continue
        (old_tag, old_content), (tag, content) = old_fragment.split(">", 1), new_fragment.split(">", 1)
        if (inner := _compare_fragments(old_content, content, markers[1:])) is None:
            patches.append(Patch(element_id, _strip_markers(new_fragment), "morph"))
        else:
            patches += [Patch(element_id, f"{tag}>", "attributes"), *inner] if tag != old_tag else inner
    return patches


def _strip_markers(html: str) -> str:
    for marker in FRAGMENT_MARKERS:
        html = str.replace(html, marker, "")
    return html


def _parse_element_id(fragment: str) -> str:
    if not (match := _ID.match(fragment)):
        raise ValueError(f"fragment must be one element with an id, got {fragment[:80]!r}.")
    return match[1]

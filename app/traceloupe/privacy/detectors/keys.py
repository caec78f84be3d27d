"""Detects API keys, tokens and private keys by their issuers' formats."""

import re
from collections.abc import Iterator

from traceloupe.privacy.text import EntitySpan, NormalizedText


def _build_alphabet_table(punctuation: bytes) -> bytes:
    return bytes(ord("x") if bytes([byte]).isalnum() or byte in punctuation else ord(" ") for byte in range(256))


_KEY_ALPHABET, _BASE64_ALPHABET = _build_alphabet_table(b"_-"), _build_alphabet_table(b"+/")
_VENDOR_KEY = re.compile(
    r"""(?:sk|pk|rk)[-_](?:(?:live|test|proj|ant|or)[-_][\w-]{4,}+|[a-z]{16,}+[\w-]*+|(?=[\w-]{0,60}[\dA-Z])[\w-]{11,}+)
      | (?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|hf_|gsk_|xai-|pplx-|r8_|npm_|pypi-|whsec_|shp(?:at|ss)_
          |dop_v1_|lsv2_|tvly-|nvapi-|sq0[a-z]{3}-|GOCSPX-)(?=[\w-]{0,60}[\dA-Z])[\w-]{12,}+
      | AIza[\w-]{20,}+ | (?:AKIA|ASIA)[A-Z0-9]{16}\b | (?:AC|SK|key-|dapi)[0-9a-f]{32}\b
      | eyJ[\w-]{8,}+\.[\w-]{4,}+(?:\.[\w-]++){0,3}""",
    re.VERBOSE | re.ASCII,
)
_DOTTED_KEY = re.compile(r"(?:SG|ya29)\.[\w-]{16,}+(?:\.[\w-]++)?", re.ASCII)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,8}-----[\w\s+/=:,]*+(?:-----END [A-Z ]{0,40}-----)?"
)
_DATA_URL = re.compile(r"data:[\w/+.;=-]{0,100}base64,[A-Za-z0-9+/=_-]++")
_AUTHORIZATION = re.compile(r"\b(?:bearer|basic|token) ((?=[\w.~+/=-]{0,60}[\d=])[\w.~+/=-]{12,}+)")


def _find_long_runs(plain: str, alphabet: bytes, min_length: int) -> Iterator[tuple[int, int]]:
    """Yield the spans of at least `min_length` characters of `alphabet`. A regex is ten times slower."""
    marks = plain.encode("ascii", "replace").translate(alphabet) + b" "
    end = 0
    while (start := marks.find(b"x" * min_length, end)) >= 0:
        end = marks.find(b" ", start)
        yield start, end


def find_embedded_media(text: NormalizedText) -> Iterator[EntitySpan]:
    """Yield the spans of base64 images and files. No detector can read them, so they are redacted entirely."""
    if "base64," in text.plain:
        yield from (EntitySpan(*match.span(), "media") for match in _DATA_URL.finditer(text.plain))
    for start, end in _find_long_runs(text.plain, _BASE64_ALPHABET, 200) if len(text.plain) >= 200 else ():
        run = text.plain[start:end]
        if run not in (run.lower(), run.upper()) and not run.isalpha():
            yield EntitySpan(start, end + text.plain[end : end + 2].count("="), "media")


def find_keys(text: NormalizedText) -> Iterator[EntitySpan]:
    plain = text.plain
    covered_end = 0
    for start, _ in _find_long_runs(plain, _KEY_ALPHABET, 12):
        if start >= covered_end and (key := _VENDOR_KEY.match(plain, start + (plain[start] in "_-"))):
            covered_end = key.end()
            yield EntitySpan(*key.span(), "secret")
    if "SG." in plain or "ya29." in plain:
        yield from (EntitySpan(*match.span(), "secret") for match in _DOTTED_KEY.finditer(plain))
    for match in _PRIVATE_KEY.finditer(plain) if "-----" in plain else ():
        yield EntitySpan(match.start(), match.start() + len(match[0].rstrip()), "secret")
    if not text.tokens.isdisjoint(("bearer", "authorization")):
        for match in _AUTHORIZATION.finditer(text.lower):
            yield EntitySpan(match.start(1), match.start(1) + len(match[1].rstrip(".")), "secret")

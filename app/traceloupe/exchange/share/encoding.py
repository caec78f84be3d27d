"""Encoding a share as a token, for a URL fragment or for embedding in a copy of the app."""

import base64
import ipaddress
import re
import zlib
from urllib.parse import urlsplit

from traceloupe.errors import InputError, NewerVersionError

VERSION = 1
SAFE_LINK_LENGTH = 4_000
"""In characters. Chat tools truncate or split longer messages."""
MAX_LINK_LENGTH = 100_000
MAX_SHARE_BYTES = 128 << 20
MAX_COMPRESSION_RATIO = 200
"""Real conversations decompress to under 30 times their size, and a decompression bomb to about 1,000 times."""
MIN_DECOMPRESSION_LIMIT = 8 << 20

_TOKEN_HEADER = re.compile(r"([0-9]{1,4})\.([0-9]{1,10})\.")
# A final letter keeps chat tools from treating a trailing "-" or "_" as punctuation.
_TERMINATOR = "z"
_PAGE_MARKER = "<!-- traceloupe.share -->"
_FIRST_ASSET = ' data-asset="'
_TOKEN_OPENING_TAG = '<script type="text/plain" id="shared">'


def encode_token(content: bytes) -> str:
    """Encode `content` as VERSION.LENGTH.DATA, where DATA is zlib, with its checksum, in URL-safe base64."""
    compressed = zlib.compress(content, 9 if len(content) < 1 << 20 else 3)
    if len(content) > _compute_size_limit(len(compressed)):
        compressed = zlib.compress(content, 0)
    data = base64.urlsafe_b64encode(compressed).decode().rstrip("=") + _TERMINATOR
    return f"{VERSION}.{len(data)}.{data}"


def decode_token(token: str, source_name: str = "This link") -> bytes:
    advice = "Ask the sender for it again, as a saved page or a file if it is long."
    token = "".join(token.split())  # Mail wraps long lines.
    if not (header := _TOKEN_HEADER.match(token)):
        cause = "was cut off" if re.fullmatch(r"[0-9.…]*", token) else "holds no Traceloupe share"
        raise InputError(f"{source_name} {cause}. {advice}")
    if int(header[1]) > VERSION:
        raise NewerVersionError(source_name, int(header[1]))
    length = int(header[2])
    data = token[header.end() : header.end() + length].partition("…")[0].partition("...")[0]
    if len(data) < length:
        raise InputError(
            f"{source_name} was cut off: only {len(data):,} of its {length:,} characters arrived. {advice}"
        )
    inflater = zlib.decompressobj()
    try:
        compressed = base64.urlsafe_b64decode(data[:-1] + "==")
        content = inflater.decompress(compressed, (size_limit := _compute_size_limit(len(compressed))) + 1)
    except (ValueError, zlib.error) as error:
        raise InputError(f"{source_name} was changed or cut off on its way here. {advice}") from error
    if len(content) > size_limit:
        raise InputError(
            f"{source_name} unpacks to over {size_limit >> 20} MB, more than a share of its size. It was not opened."
        )
    if not (inflater.eof and data.endswith(_TERMINATOR)):
        raise InputError(f"{source_name} was changed or cut off on its way here. {advice}")
    return content


def _compute_size_limit(compressed_size: int) -> int:
    return min(MAX_SHARE_BYTES, max(MIN_DECOMPRESSION_LIMIT, compressed_size * MAX_COMPRESSION_RATIO))


def select_link_base(page_url: str, *hosted_urls: str) -> str | None:
    """Return the first URL that a recipient could open, or None. The query is removed, as it may hold a credential."""
    for url in (page_url if _is_public_url(page_url) else "", *hosted_urls):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname:
            return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()
    return None


def _is_public_url(url: str) -> bool:
    host = (urlsplit(url).hostname or "localhost").rstrip(".")
    try:
        return ipaddress.ip_address(host).is_global
    except ValueError:
        return "." in host and not host.endswith((".localhost", ".local"))


def embed_token(app_source: str, token: str) -> str:
    """Insert `token` between the boot script and the assets of `app_source`, so that a truncated file can report it."""
    doctype, _, rest = app_source.partition("\n")
    assets_offset = rest.rindex("<script", 0, rest.index(_FIRST_ASSET))
    return (
        f"{doctype}\n{_PAGE_MARKER}\n{rest[:assets_offset]}{_TOKEN_OPENING_TAG}{token}</script>\n{rest[assets_offset:]}"
    )


def extract_token(page: bytes) -> str | None:
    """Return the token embedded in a saved `page`, or None. Nothing in the page is executed."""
    if _PAGE_MARKER.encode() not in page[:200]:
        return None
    return page.partition(_TOKEN_OPENING_TAG.encode())[2].partition(b"<")[0].decode(errors="replace")

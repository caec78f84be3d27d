"""Images, audio and files inside messages."""

from typing import Any

from traceloupe.traces.conversation import Media
from traceloupe.traces.values import Json, coerce_identifier, get_first_present

_CONTAINER_KEYS = (
    *("image_url", "imageUrl", "image", "source", "media", "inline_data", "inlineData", "file_data", "fileData"),
    *("input_audio", "audio", "video", "file", "document"),
)
_URL_KEYS = ("url", "uri", "file_uri", "fileUri", "file_url", "file_id", "asset_pointer", "path", "filename")
_CONTENT_KEYS = ("data", "bytes", "base64", "base64_image", "content", "result")
_MIME_TYPE_KEYS = ("mime_type", "mimeType", "media_type", "mediaType", "contentType", "image_mimetype")
MEDIA_KEYS = {*_CONTAINER_KEYS, *_URL_KEYS, *_CONTENT_KEYS, *_MIME_TYPE_KEYS, "detail", "modality", "format"}
MEDIA_KEYS |= {"transcript"}
_SIGNATURES = {"iVBOR": "image/png", "/9j/": "image/jpeg", "R0lGOD": "image/gif", "UklGR": "image/webp"}
_MIN_BASE64_LENGTH = 24
NOT_CAPTURED = "(not captured)"


def parse_media(part: Json) -> Media:
    """Return the URL or embedded content of `part`, at any nesting depth."""
    value: Any = part
    mime_type = None
    while type(value) is dict:
        mime_type = coerce_identifier(get_first_present(value, _MIME_TYPE_KEYS)) or mime_type
        value = (
            get_first_present(value, _CONTAINER_KEYS)
            or get_first_present(value, _CONTENT_KEYS)
            or get_first_present(value, _URL_KEYS)
        )
    if type(value) is not str:
        return Media(NOT_CAPTURED, mime_type)
    if value.startswith("data:"):
        return Media(value, mime_type or value[5:100].partition(";")[0] or None)
    prefix = value[:200]
    if len(value) < _MIN_BASE64_LENGTH or any(marker in prefix for marker in ":. <"):
        return Media(value, mime_type)
    mime_type = mime_type or next((kind for marker, kind in _SIGNATURES.items() if value.startswith(marker)), None)
    if mime_type is None:
        return Media(prefix)
    # Google's Python SDK writes URL-safe base64, which `data:` URLs do not accept.
    return Media(f"data:{mime_type};base64,{value.replace('-', '+').replace('_', '/')}", mime_type)

"""Decoding a user's file."""

import pytest

from traceloupe.errors import InputError
from traceloupe.parsing.text import decode_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_documented_encodings_decode_without_a_byte_order_mark(encoding):
    assert decode_text("Grüße 你好".encode(encoding), "file") == "Grüße 你好"


def test_another_encoding_is_refused():
    with pytest.raises(InputError):
        decode_text("Grüße".encode("cp1252"), "file")

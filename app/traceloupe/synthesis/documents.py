"""Extracts the text of a PDF, Markdown or plain-text file."""

import io
import logging
import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePath
from typing import BinaryIO

from traceloupe.datasets.rows import Notify
from traceloupe.errors import InputError
from traceloupe.parsing.lenient_json import strip_code_fence
from traceloupe.parsing.text import decode_text
from traceloupe.synthesis.chunks import Chunk, Chunking, DocumentText, sample_evenly, split_into_chunks

MAX_BYTES = 200_000_000
MAX_PAGES = 5000
TEXT_SUFFIXES = ("", ".txt", ".text", ".md", ".markdown", ".mdx", ".rst", ".adoc")

_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|//.*\n)*+\{")
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\0": ""})


def is_pdf(content: bytes, name: str) -> bool:
    return name.lower().endswith(".pdf") or content.startswith(b"%PDF-")


def is_document(content: bytes, name: str) -> bool:
    """Return whether `content` is a document and not a file of dimensions."""
    suffix = PurePath(name).suffix.lower()
    return not suffix.startswith(".json") and (suffix == ".md" or not _OBJECT.match(strip_code_fence(content)))


def read_document_text(content: bytes, name: str) -> DocumentText:
    check_file_size(len(content), name)
    if is_pdf(content, name):
        return _build_pdf_text(name, [page for page, _ in _iter_pdf_pages(content, name)])
    if PurePath(name).suffix.lower() not in TEXT_SUFFIXES:
        raise InputError(f"{name} is not PDF, Markdown or text. Save it as one of those; dimensions go in a JSON file.")
    text = re.sub(r"\r\n?", "\n", decode_text(content, name))
    if not text.strip():
        raise InputError(f"{name} is empty. Choose a document with text in it.")
    return DocumentText(name=name, pages=(text,))


def read_chunks(
    files: Iterable[tuple[bytes, str]], chunking: Chunking, count: int | None, notify: Notify
) -> Sequence[Chunk]:
    """Return the chunks of `files`, given as (content, name): all of them, or `count` evenly spaced."""
    chunks = []
    for content, name in files:
        document = read_document_text(content, name)
        if notice := describe_blank_pages(document):
            notify(notice)
        chunks += split_into_chunks(document, chunking)
    if count and count > len(chunks):
        notify(f"There are only {len(chunks):,} chunks, and each gives one question. Choose smaller ones for more.")
    return sample_evenly(chunks, count)


def check_file_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} is over {MAX_BYTES // 10**6} MB, the limit for a document. Split it.")


def read_pdf_job(payload: bytes, files: list[tuple[str, BinaryIO]]) -> Iterator[bytes]:
    """Worker job: yield `done/total` after each page, then the `DocumentText` as JSON."""
    [(name, stream)] = files
    pages = []
    for page, total in _iter_pdf_pages(stream.read(), name):
        pages.append(page)
        yield f"{len(pages)}/{total}".encode()
    yield _build_pdf_text(name, pages).model_dump_json().encode()


def describe_blank_pages(document: DocumentText) -> str | None:
    """Return a notice that lists the pages with no text, or None."""
    blank = [str(number) for number, page in enumerate(document.pages, 1) if not page.strip()]
    if not blank:
        return None
    page_list = ", ".join(blank[:10]) + (" …" if len(blank) > 10 else "")
    return f"{document.name} has no text on page {page_list}: blank or scanned. No questions come from there."


def _iter_pdf_pages(content: bytes, name: str) -> Iterator[tuple[str, int]]:
    """Yield each page's text with the page count."""
    from pypdf import PdfReader

    with _convert_pdf_errors(name):
        pages = PdfReader(io.BytesIO(content)).pages
        if len(pages) > MAX_PAGES:
            raise InputError(f"{name} has over {MAX_PAGES:,} pages, the limit for a document. Split it.")
        for page in pages:
            yield page.extract_text().translate(_LIGATURES).encode(errors="replace").decode(), len(pages)


def _build_pdf_text(name: str, pages: list[str]) -> DocumentText:
    # A scan often has a page number or a scanner's stamp as its only real text.
    if all(len(page.split()) <= 3 and len(page.strip()) < 25 for page in pages):
        raise InputError(f"{name} has no text to read: it looks like a scan. Run OCR on it, then load the result.")
    return DocumentText(name=name, pages=tuple(pages), paged=True)


@contextmanager
def _convert_pdf_errors(name: str) -> Generator[None]:
    from pypdf.errors import DependencyError, FileNotDecryptedError

    # pypdf logs every format error that it recovers from.
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # A damaged file can fail anywhere in the parser, with any exception.
        if isinstance(error, FileNotDecryptedError):
            raise InputError(
                f"{name} is encrypted. Save or print a copy without its password, and load that."
            ) from error
        if isinstance(error, DependencyError):  # Extracting text needs an optional library only to decrypt AES.
            raise InputError(
                f"{name} is encrypted, as some are that open without a password. Print it to a new PDF, and load that."
            ) from error
        raise InputError(f"{name} is not a readable PDF ({error}). Export it again.") from error

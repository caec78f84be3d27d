from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.pdf import make_pdf
from traceloupe.errors import InputError
from traceloupe.synthesis.chunks import Chunking, DocumentText, sample_evenly, split_into_chunks
from traceloupe.synthesis.documents import describe_blank_pages, read_document_text


def split_text(text, **settings):
    return [chunk.text for chunk in split_into_chunks(DocumentText(name="d", pages=(text,)), Chunking(**settings))]


@pytest.mark.parametrize(
    ("sentence", "end"),
    [("Dr. Lee paid 3.5 dollars, e.g. for item {} today. ", "today."), ("第{}条，退货须在三十天内提出。", "。")],
)
def test_chunks_have_the_default_sizes_end_with_a_sentence_and_overlap(sentence, end):
    chunks = split_text("".join(map(sentence.format, range(500))))
    assert all(990 <= len(chunk) <= 2000 and chunk.endswith(end) for chunk in chunks)
    for before, after in pairwise(chunks):
        assert any(before.endswith(after[:size]) for size in range(50, 101))


def test_paragraph_chunking_ends_chunks_at_paragraph_boundaries():
    text = "\n\n".join(f"Part {number} starts. It goes on. It ends here." for number in range(20))
    assert all(
        chunk.endswith("here.") for chunk in split_text(text, by="paragraph", min_length=60, max_length=130, overlap=0)
    )


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.text("aB. \n。", max_size=300),
    st.integers(1, 20),
    st.integers(0, 20),
    st.sampled_from(["sentence", "paragraph"]),
)
def test_chunks_cover_the_text_and_respect_max_length(text, low, extra, by):
    chunks = split_text(text, by=by, min_length=low, max_length=low + extra, overlap=0)
    assert "".join("".join(chunks).split()) == "".join(text.split())
    overlapping = split_text(text, by=by, min_length=low, max_length=low + extra, overlap=low // 2)
    assert all(0 < len(chunk) <= low + extra for chunk in chunks + overlapping)


def test_an_overlap_that_would_never_advance_is_refused():
    with pytest.raises(InputError, match="overlap"):
        split_text("text", min_length=100, max_length=200, overlap=100)


def test_pdf_chunks_record_their_page_numbers():
    pages = [
        f"This is page {number} of the guide.\nIt has a second line." if number != 2 else "" for number in (1, 2, 3)
    ]
    document = read_document_text(make_pdf(*pages), "guide.pdf")
    chunks = split_into_chunks(document, Chunking(min_length=40, max_length=70, overlap=10))
    assert [(chunk.page, chunk.last_page) for chunk in chunks] == [(1, 1), (3, 3)]
    assert "page 3" in chunks[1].text
    assert "no text on page 2" in describe_blank_pages(document)


def test_a_pdf_that_opens_without_a_password_is_read():
    assert (
        "thirty days"
        in read_document_text(make_pdf("Returns are taken for thirty days.", password=""), "a.pdf").pages[0]
    )


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (make_pdf("", "2"), "a.pdf", "looks like a scan"),
        (make_pdf("Returns are taken for thirty days.", password="secret"), "a.pdf", "is encrypted"),
        (b"%PDF-1.7 cut off", "a.pdf", "not a readable PDF"),
        (b"PK\3\4", "a.docx", "not PDF, Markdown or text"),
        (b" \n", "a.md", "is empty"),
        ("café".encode("latin-1"), "a.txt", "not UTF-8"),
    ],
    ids=range(6),
)
def test_unreadable_document_raises_input_error_with_cause(content, name, message):
    with pytest.raises(InputError, match=message):
        read_document_text(content, name)


def test_chunk_sample_is_evenly_spaced():
    assert sample_evenly(range(100), 4) == [12, 37, 62, 87]

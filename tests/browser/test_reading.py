"""Reading files in the built page."""

import json
import random
import zipfile

import msgspec
import pytest
from playwright.sync_api import expect

from tests.support import binary_files
from tests.support.conversations import make_upload
from tests.support.reading import FORMATS, SHARED, make_attributes, make_message, make_otlp, make_span
from traceloupe.traces.conversation import Conversation
from traceloupe.traces.paths import read_paths


def load_files(page, *files):
    page.get_by_test_id("load-traces").set_input_files(list(files))
    expect(page.get_by_test_id("banner")).to_contain_text("Read ", timeout=30_000)


def test_unknown_format_is_mapped_with_live_preview(page):
    tickets = [{"ref": n, "ticket": {"asked": f"Where is parcel {n}?"}, "said": "Soon.", "qa": n > 0} for n in range(3)]
    load_files(page, make_upload(tickets, "tickets.json"))
    page.get_by_role("button", name="Map fields").click()
    preview = page.get_by_test_id("mapping-preview")
    expect(preview).to_contain_text("Not mapped")
    page.get_by_label("Input", exact=True).fill("ticket.asked")
    page.get_by_label("Output", exact=True).fill("said")
    page.get_by_label("Next record").click()
    expect(preview).to_have_text("UserWhere is parcel 1?AssistantSoon.")
    page.get_by_label("Existing label or score").fill("qa")
    page.get_by_label("Use this field as verdicts").check()
    expect(page.get_by_role("group", name="Verdict for false")).to_be_visible()
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_test_id("queue")).to_have_attribute("data-reviewed", "3")
    expect(page.get_by_test_id("queue")).to_have_attribute("data-total", "3")
    expect(page.get_by_test_id("timeline")).to_contain_text("Soon.")


class StoredBatch(msgspec.Struct):
    conversations: list[Conversation]


def write_binary_files(directory):
    requests = [binary_files.build_protobuf(binary_files.make_request(number)) for number in (1, 2)]
    contents = {
        "chats.xlsx": binary_files.build_workbook(Chats=[["Title"], ["question", "answer"], ["How many?", 12]]),
        "request.pb": requests[0],
        "collector.bin": binary_files.build_length_prefixed(requests[1], is_compressed=True),
    }
    for index, codec in enumerate(("snappy", "zstd", "gzip")):
        table = binary_files.make_typed_table(15).slice(index * 5, 5)
        contents[f"{codec}.parquet"] = binary_files.build_parquet(
            table, compression=codec, row_group_size=3, data_page_version=f"{index % 2 + 1}.0"
        )
    for name, content in contents.items():
        (directory / name).write_bytes(content)
    return [directory / name for name in contents]


def test_page_and_command_read_identical_conversations(page, tmp_path):
    """Covers the project's samples, and the real traces if ../shared exists."""
    real = [*SHARED.glob("traces/*/*"), *SHARED.glob("hard-cases/*.json")]
    paths = [*FORMATS, *write_binary_files(tmp_path), *sorted(real)]
    expected = read_paths(paths)
    load_files(page, *paths)
    expect(page.get_by_test_id("queue")).to_have_attribute("data-total", str(len(expected)))
    with page.expect_download() as download:
        page.get_by_text("Download backup").dispatch_event("click")
    with zipfile.ZipFile(download.value.path()) as backup:
        parts = [backup.read(name) for name in backup.namelist() if name.startswith("conversations/")]
    stored = {
        conversation.id: conversation
        for part in parts
        for conversation in msgspec.json.decode(part, type=StoredBatch).conversations
    }
    assert list(stored) == [conversation.id for conversation in expected]
    assert [
        conversation.file
        for conversation in expected
        if (conversation.steps, conversation.metadata) != _get_content(stored[conversation.id])
    ] == []


def _get_content(conversation):
    return conversation.steps, conversation.metadata


def test_mutated_parquet_files_are_read_or_reported(page):
    generator, files = random.Random(5), []
    for index in range(100):
        codec = ("none", "snappy", "zstd", "gzip")[index % 4]
        table = binary_files.make_typed_table(2)
        content = bytearray(binary_files.build_parquet(table, compression=codec, store_schema=False))
        for _ in range(generator.randint(1, 4)):
            content[generator.randrange(5, len(content))] = generator.randrange(256)
        files.append({"name": f"{index}.parquet", "mimeType": "application/octet-stream", "buffer": bytes(content)})
    load_files(page, *files)
    expect(page.get_by_test_id("banner")).to_contain_text("from 100 files")


def test_deep_nesting_is_rejected_and_other_records_load(page):
    deep = '{"a":' * 200_000 + "1" + "}" * 200_000
    literal = '{"question": "Hi", "answer": "[{\'a\':' + "[" * 50_000 + ']"}'
    inside = msgspec.json.encode({"question": deep, "answer": "Hello"}).decode()
    content = "\n".join([deep, literal, inside, '{"a":' * 900 + "1" + "}" * 900])
    load_files(page, {"name": "deep.jsonl", "mimeType": "text/plain", "buffer": content.encode()})
    expect(page.get_by_test_id("banner")).to_contain_text("line 1: it is nested more than 200 levels deep")
    expect(page.get_by_test_id("timeline")).to_contain_text("Hi")


@pytest.mark.parametrize("padding_bytes", [0, 600], ids=["in the page", "in a worker"])
def test_a_span_tree_5000_deep_is_read_and_later_loads_work(page, padding_bytes):
    spans = [
        {"traceId": "ab" * 16, "spanId": f"{index + 1:016x}", "parentSpanId": f"{index:016x}", "name": "step"}
        for index in range(5000)
    ]
    spans[-1] |= make_span(5000, make_attributes("LLM", [make_message("user", "Hi")], "From the bottom")) | {
        "parentSpanId": f"{4999:016x}"
    }
    content = json.dumps(make_otlp(*spans)).encode() + b" " * (5000 * padding_bytes)
    load_files(page, {"name": "deep.json", "mimeType": "application/json", "buffer": content})
    expect(page.get_by_test_id("timeline")).to_contain_text("From the bottom")
    load_files(page, make_upload([{"question": "Hi", "answer": "Hello"}], "later.json"))
    expect(page.get_by_test_id("queue")).to_have_attribute("data-total", "2")

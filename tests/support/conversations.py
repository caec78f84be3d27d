"""Small conversations and files for tests."""

import json
import uuid

from traceloupe.traces.conversation import Step
from traceloupe.traces.identity import build_conversation


def make_chat(conversation_id, question="Where is my parcel?", answer="On its way.", **fields):
    return build_conversation(conversation_id, [Step("user", question), Step("assistant", answer)], **fields)


def make_chat_id(number):
    return str(uuid.UUID(int=(number + 1) * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128, version=4))


def make_chat_record(number, question=None, answer="On its way.", **fields):
    messages = [
        {"role": "user", "content": question or f"Question {number}"},
        {"role": "assistant", "content": answer},
    ]
    return {"id": make_chat_id(number), "messages": messages, **fields}


def make_upload(records, name="traces.json"):
    """Return a file payload for Playwright's `set_input_files`."""
    content = records if isinstance(records, bytes) else json.dumps(records).encode()
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}

"""Reading traces from values, and building spans, for tests."""

import io
import json
from pathlib import Path

from traceloupe.traces.conversation import Conversation
from traceloupe.traces.merge import upsert_conversation
from traceloupe.traces.reader import read_files
from traceloupe.traces.side_scores import ScoreIndex

ROOT = Path(__file__).parents[2]
FORMATS = sorted(path for path in (ROOT / "test-files/formats").iterdir() if path.is_file() and path.suffix != ".py")
SHARED = ROOT.parent / "shared"
TRACE = "ab" * 16


def load(*contents, options=None):
    """Return the merged conversations and the last report. Each of `contents` is bytes, text or a JSON value."""
    files = [(f"file{number}", io.BytesIO(as_bytes(content))) for number, content in enumerate(contents)]
    conversations, report, scores = {}, None, ScoreIndex(options)
    for item in read_files(files, options):
        if isinstance(item, Conversation):
            upsert_conversation(conversations, item, options)
        else:
            scores.add_report(report := item)
    return list(map(scores.attach_scores, conversations.values())), report


def read_single(*contents, options=None):
    (conversation,), _ = load(*contents, options=options)
    return conversation


def as_bytes(content):
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content)).encode()


def to_jsonl(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def format_steps(conversation):
    """Return one line per step: `>` for depth, the kind, `(name)`, the text, and `!` before an error."""
    return [
        ">" * step.depth
        + step.kind
        + (f"({step.name})" if step.name else "")
        + ": "
        + " | ".join(filter(None, (step.input, step.text, *(passage.text for passage in step.passages))))
        + "".join(f" [{media.url}]" for media in step.media)
        + (f" !{step.error}" if step.error else "")
        for step in conversation.steps
    ]


def make_message(role, content, **fields):
    return {"role": role, "content": content, **fields}


def make_tool_calls(*calls, content=None):
    """Return an assistant message with `calls`, each an (id, name, arguments) tuple."""
    tool_calls = [
        {"id": call_id, "function": {"name": name, "arguments": json.dumps(arguments)}}
        for call_id, name, arguments in calls
    ]
    return make_message("assistant", content, tool_calls=tool_calls)


def make_span(number, attributes, parent=None, *, start=None, end=None, name="span", trace=TRACE, **fields):
    """Return an OTLP span. `start` defaults to second `number`."""
    start = number if start is None else start
    return {
        "traceId": trace,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str(int((1_767_225_600 + start) * 1e9)),
        "endTimeUnixNano": str(int((1_767_225_600 + (start + 0.5 if end is None else end)) * 1e9)),
        "attributes": [
            {"key": key, "value": {"stringValue": value if isinstance(value, str) else json.dumps(value)}}
            for key, value in attributes.items()
        ],
        **fields,
    }


def make_attributes(name, input_value=None, output_value=None, **fields):
    """Return the attributes of an OpenInference span of kind `name`."""
    values = {"openinference.span.kind": name, "input.value": input_value, "output.value": output_value, **fields}
    return {key: value for key, value in values.items() if value is not None}


def make_otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}

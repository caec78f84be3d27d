"""Write one conversation in every format that Traceloupe reads. Run it from anywhere; the files land beside it.

The conversation is made up. It has a system prompt, reasoning, two parallel tool calls of which one fails, an integer
past 2^53, text outside ASCII, and a second turn.
"""

import csv
import gzip
import io
import json
import zipfile
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

MODEL = "example-chat-1"
SYSTEM = "You help customers of Kite & Kettle with their orders. Never guess a delivery date."
QUESTION = "Where are my orders 1041 and 1042? I'm flying to 東京 on Friday."
THOUGHT = "Two orders, so I will look both up at once."
PREFACE = "Let me check both."
CALLS = [
    ("call_a", "track_order", {"order": 1041}, '{"parcel":918273645546372819,"arrives":"Thursday"}'),
    ("call_b", "track_order", {"order": 1042}, '{"error":"The carrier did not answer"}'),
]
ANSWER = "Order **1041** arrives on Thursday. I could not reach the carrier about 1042."
FOLLOW_UP = "Then cancel 1042, please."
CLOSING = "I can't cancel it here, but support can: reply “cancel” to your receipt."
START = 1_767_225_600


def encode_json(value):
    return json.dumps(value, ensure_ascii=False)


# Dialects. Each gives the messages after the system prompt, in six groups: what the user said, what the model replied,
# what the tools returned, and so on. A model call's prompt is then the groups before its reply.


def build_groups(build_message, call_message, results):
    return [[build_message("user", QUESTION)], call_message, results, *([build_message(*turn)] for turn in LATER_TURNS)]


LATER_TURNS = [("assistant", ANSWER), ("user", FOLLOW_UP), ("assistant", CLOSING)]


def build_plain_message(role, text):
    return {"role": role, "content": text}


def build_openai_chat():
    calls = [
        {"id": i, "type": "function", "function": {"name": n, "arguments": encode_json(a)}} for i, n, a, _ in CALLS
    ]
    call_message = build_plain_message("assistant", PREFACE) | {"reasoning_content": THOUGHT, "tool_calls": calls}
    return build_groups(
        build_plain_message,
        [call_message],
        [build_plain_message("tool", result) | {"tool_call_id": i} for i, _, _, result in CALLS],
    )


def build_openai_responses():
    def build_message(role, text):
        kind = "input_text" if role == "user" else "output_text"
        return {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}

    call_message = [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": THOUGHT}]},
        build_message("assistant", PREFACE),
    ]
    call_message += [
        {"type": "function_call", "call_id": i, "name": n, "arguments": encode_json(a)} for i, n, a, _ in CALLS
    ]
    return build_groups(
        build_message,
        call_message,
        [{"type": "function_call_output", "call_id": i, "output": r} for i, _, _, r in CALLS],
    )


def build_part_groups(key, text, thought, call, result, assistant="assistant", tool="tool"):
    def build_message(role, message_text):
        return {"role": assistant if role == "assistant" else role, key: [text(message_text)]}

    call_message = {"role": assistant, key: [thought, text(PREFACE), *(call(i, n, a) for i, n, a, _ in CALLS)]}
    return build_groups(build_message, [call_message], [{"role": tool, key: [result(i, n, r) for i, n, _, r in CALLS]}])


def build_anthropic():
    return build_part_groups(
        "content",
        lambda text: {"type": "text", "text": text},
        {"type": "thinking", "thinking": THOUGHT, "signature": "c2ln"},
        lambda i, name, arguments: {"type": "tool_use", "id": i, "name": name, "input": arguments},
        lambda i, _, result: {"type": "tool_result", "tool_use_id": i, "content": result},
        tool="user",
    )


def build_gemini():
    return build_part_groups(
        "parts",
        lambda text: {"text": text},
        {"text": THOUGHT, "thought": True},
        lambda _, name, arguments: {"functionCall": {"name": name, "args": arguments}},
        lambda _, name, result: {"functionResponse": {"name": name, "response": json.loads(result)}},
        assistant="model",
        tool="user",
    )


def build_bedrock():
    return build_part_groups(
        "content",
        lambda text: {"text": text},
        {"reasoningContent": {"reasoningText": {"text": THOUGHT}}},
        lambda i, name, arguments: {"toolUse": {"toolUseId": i, "name": name, "input": arguments}},
        lambda i, _, result: {"toolResult": {"toolUseId": i, "content": [{"json": json.loads(result)}]}},
        tool="user",
    )


def build_gen_ai():
    return build_part_groups(
        "parts",
        lambda text: {"type": "text", "content": text},
        {"type": "reasoning", "content": THOUGHT},
        lambda i, name, arguments: {"type": "tool_call", "id": i, "name": name, "arguments": arguments},
        lambda i, _, result: {"type": "tool_call_response", "id": i, "response": result},
    )


def build_vercel():
    return build_part_groups(
        "content",
        lambda text: {"type": "text", "text": text},
        {"type": "reasoning", "text": THOUGHT},
        lambda i, name, arguments: {"type": "tool-call", "toolCallId": i, "toolName": name, "input": arguments},
        lambda i, name, result: {
            "type": "tool-result",
            "toolCallId": i,
            "toolName": name,
            "output": {"type": "json", "value": json.loads(result)},
        },
    )


def build_genkit():
    return build_part_groups(
        "content",
        lambda text: {"text": text},
        {"reasoning": THOUGHT},
        lambda i, name, arguments: {"toolRequest": {"ref": i, "name": name, "input": arguments}},
        lambda i, name, result: {"toolResponse": {"ref": i, "name": name, "output": json.loads(result)}},
        assistant="model",
    )


def build_langchain_message(role, text, **fields):
    name = {"user": "Human", "assistant": "AI"}.get(role, role.title()) + "Message"
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", name], "kwargs": {"content": text, **fields}}


def build_langchain():
    calls = [{"id": i, "name": name, "args": arguments, "type": "tool_call"} for i, name, arguments, _ in CALLS]
    call_message = build_langchain_message(
        "assistant", PREFACE, tool_calls=calls, additional_kwargs={"reasoning_content": THOUGHT}
    )
    return build_groups(
        build_langchain_message,
        [call_message],
        [build_langchain_message("tool", r, tool_call_id=i) for i, _, _, r in CALLS],
    )


def build_tagged(build_message):
    """Everything in text, as open models are trained on it."""
    calls = "".join(f"\n<tool_call>{encode_json({'name': n, 'arguments': a})}</tool_call>" for _, n, a, _ in CALLS)
    results = "\n".join(f"<tool_response>\n{result}\n</tool_response>" for *_, result in CALLS)
    return build_groups(
        build_message,
        [build_message("assistant", f"<think>{THOUGHT}</think>\n{PREFACE}{calls}")],
        [build_message("tool", results)],
    )


def flatten_groups(messages):
    return [message for group in messages for message in group]


# Envelopes. A run is three model calls with two tool calls after the first, under one agent span.


def build_run(messages, build_model_call, build_tool_call, agent=None):
    """Each span as (name, kind, payload), the root first."""
    models = [
        ("chat", "model", build_model_call(flatten_groups(messages[:reply]), messages[reply])) for reply in (1, 3, 5)
    ]
    tools = [(call[1], "tool", build_tool_call(*call)) for call in CALLS]
    return [("support", "agent", agent or {}), models[0], *tools, *models[1:]]


def assign_span_ids(name, spans):
    """Each span with its trace id, id, parent id, start and end."""
    trace_id = sha256(name.encode()).hexdigest()[:32]
    for index, span in enumerate(spans):
        parent, end = (None, len(spans)) if index == 0 else ("a" * 15 + "0", index + 1)
        yield (*span, trace_id, "a" * 15 + str(index), parent, START + index, START + end)


def format_iso_time(second):
    return datetime.fromtimestamp(second, UTC).isoformat().replace("+00:00", "Z")


def flatten_attributes(prefix, value):
    if not isinstance(value, dict | list):
        return {prefix: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, item in items for key, leaf in flatten_attributes(f"{prefix}.{name}", item).items()}


def build_openinference():
    def wrap_message(message):
        message = dict(message)
        if thought := message.pop("reasoning_content", None):
            parts = [{"type": "reasoning", "text": thought}, {"type": "text", "text": message.pop("content")}]
            message["contents"] = [{"message_content": part} for part in parts]
            message["tool_calls"] = [{"tool_call": call} for call in message["tool_calls"]]
        return {"message": message}

    return build_run(
        build_openai_chat(),
        lambda prompt, reply: {
            "openinference.span.kind": "LLM",
            "llm.model_name": MODEL,
            **flatten_attributes(
                "llm.input_messages", [wrap_message(item) for item in (build_plain_message("system", SYSTEM), *prompt)]
            ),
            **flatten_attributes("llm.output_messages", [wrap_message(item) for item in reply]),
        },
        lambda _, name, arguments, result: {
            "openinference.span.kind": "TOOL",
            "tool.name": name,
            "input.value": encode_json(arguments),
            "output.value": result,
        },
        {"openinference.span.kind": "AGENT", "input.value": QUESTION, "output.value": CLOSING},
    )


def build_openllmetry():
    def unwrap_message(message):
        calls = [{"id": call["id"], **call["function"]} for call in message.get("tool_calls", ())]
        return message | {"tool_calls": calls}

    return build_run(
        build_openai_chat(),
        lambda prompt, reply: {
            "llm.request.type": "chat",
            "gen_ai.request.model": MODEL,
            **flatten_attributes(
                "gen_ai.prompt", [unwrap_message(item) for item in (build_plain_message("system", SYSTEM), *prompt)]
            ),
            **flatten_attributes("gen_ai.completion", [unwrap_message(item) for item in reply]),
        },
        lambda _, name, arguments, result: {
            "traceloop.span.kind": "tool",
            "traceloop.entity.name": name,
            "traceloop.entity.input": encode_json({"args": [], "kwargs": arguments}),
            "traceloop.entity.output": result,
        },
        {"traceloop.span.kind": "workflow"},
    )


def build_gen_ai_tool(call_id, name, arguments, result):
    values = {"name": name, "call.id": call_id, "call.arguments": encode_json(arguments), "call.result": result}
    return {"gen_ai.operation.name": "execute_tool", **flatten_attributes("gen_ai.tool", values)}


def build_gen_ai_spans():
    return build_run(
        build_gen_ai(),
        lambda prompt, reply: {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": MODEL,
            "gen_ai.system_instructions": encode_json([{"type": "text", "content": SYSTEM}]),
            "gen_ai.input.messages": encode_json(prompt),
            "gen_ai.output.messages": encode_json(reply),
        },
        build_gen_ai_tool,
        {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "support"},
    )


def build_vercel_spans():
    def build_model_call(prompt, reply):
        parts = reply[0]["content"]
        message_text = {part["type"]: part["text"] for part in parts if "text" in part}
        calls = [part for part in parts if part["type"] == "tool-call"]
        return {
            "ai.operationId": "ai.generateText.doGenerate",
            "ai.model.id": MODEL,
            "ai.prompt.messages": encode_json([build_plain_message("system", SYSTEM), *prompt]),
            **flatten_attributes("ai.response", message_text | {"toolCalls": encode_json(calls)}),
        }

    def build_tool_call(call_id, name, arguments, result):
        values = {"name": name, "id": call_id, "args": encode_json(arguments), "result": result}
        return {"ai.operationId": "ai.toolCall", **flatten_attributes("ai.toolCall", values)}

    return build_run(
        build_vercel(),
        build_model_call,
        build_tool_call,
        {"ai.operationId": "ai.generateText", "ai.response.text": CLOSING},
    )


def build_adk_spans():
    return build_run(
        build_gemini(),
        lambda prompt, reply: {
            "gen_ai.request.model": MODEL,
            "gcp.vertex.agent.llm_request": encode_json({"config": {"system_instruction": SYSTEM}, "contents": prompt}),
            "gcp.vertex.agent.llm_response": encode_json({"content": reply[0]}),
        },
        lambda _, name, arguments, result: {
            "gen_ai.tool.name": name,
            "gcp.vertex.agent.tool_call_args": encode_json(arguments),
            "gcp.vertex.agent.tool_response": result,
        },
    )


def to_key_values(attributes):
    return [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]


def build_otlp_spans(name, spans):
    return [
        {"traceId": trace, "spanId": span_id, "parentSpanId": parent or "", "name": title}
        | {
            "startTimeUnixNano": f"{start}000000000",
            "endTimeUnixNano": f"{end}000000000",
            "attributes": to_key_values(values),
        }
        for title, _, values, trace, span_id, parent, start, end in assign_span_ids(name, spans)
    ]


def build_otlp(spans):
    resource = {"attributes": to_key_values({"service.name": "kite-and-kettle"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}


def build_otlp_logs():
    """The older GenAI form: one log record for each message."""
    spans = build_run(
        build_openai_chat(),
        lambda prompt, reply: ([build_plain_message("system", SYSTEM), *prompt], reply),
        lambda *_: None,
    )
    records = []
    for _, kind, payload, trace, span_id, _, start, _ in assign_span_ids("logs", spans):
        if kind == "model":
            events = [(f"gen_ai.{message['role']}.message", message) for message in payload[0]]
            events.append(("gen_ai.choice", {"index": 0, "message": payload[1][0]}))
            records += [
                {"traceId": trace, "spanId": span_id, "timeUnixNano": f"{start}000000000", "eventName": event}
                | {"body": {"stringValue": encode_json(body)}}
                for event, body in events
            ]
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}


def build_jaeger():
    spans = [
        {"traceID": trace, "spanID": span_id, "operationName": name, "startTime": start * 10**6}
        | {
            "duration": (end - start) * 10**6,
            "tags": [{"key": k, "type": "string", "value": v} for k, v in tags.items()],
        }
        | {"references": [{"refType": "CHILD_OF", "traceID": trace, "spanID": parent}] if parent else []}
        for name, _, tags, trace, span_id, parent, start, end in assign_span_ids("jaeger", build_gen_ai_spans())
    ]
    return {"data": [{"traceID": spans[0]["traceID"], "spans": spans, "processes": {}}]}


def format_console_output():
    return "".join(
        json.dumps(
            {"name": name, "context": {"trace_id": f"0x{trace}", "span_id": f"0x{span_id}"}}
            | {
                "parent_id": parent and f"0x{parent}",
                "start_time": format_iso_time(start),
                "end_time": format_iso_time(end),
            }
            | {"status": {"status_code": "OK"}, "attributes": values},
            indent=4,
        )
        + "\n"
        for name, _, values, trace, span_id, parent, start, end in assign_span_ids("console", build_adk_spans())
    )


def build_phoenix():
    return [
        {"name": name, "context": {"trace_id": trace, "span_id": span_id}, "parent_id": parent}
        | {
            "span_kind": values.pop("openinference.span.kind"),
            "start_time": format_iso_time(start),
            "end_time": format_iso_time(end),
        }
        | {"status_code": "OK", "attributes": values}
        for name, _, values, trace, span_id, parent, start, end in assign_span_ids("phoenix", build_openinference())
    ]


def build_chat_run():
    return build_run(
        build_openai_chat(),
        lambda prompt, reply: ([build_plain_message("system", SYSTEM), *prompt], reply[0]),
        lambda _, __, arguments, result: (arguments, result),
        (QUESTION, CLOSING),
    )


def build_langfuse(name):
    return [
        {
            "id": span_id,
            "traceId": trace,
            "parentObservationId": parent,
            "name": title,
            "startTime": format_iso_time(start),
        }
        | {
            "endTime": format_iso_time(end),
            "type": "GENERATION" if kind == "model" else kind.upper(),
            "level": "DEFAULT",
        }
        | {"model": MODEL if kind == "model" else None, "input": encode_json(sent), "output": encode_json(received)}
        for title, kind, (sent, received), trace, span_id, parent, start, end in assign_span_ids(name, build_chat_run())
    ]


def build_langsmith():
    spans = build_run(
        build_langchain(),
        lambda prompt, reply: (
            {"messages": [[build_langchain_message("system", SYSTEM), *prompt]]},
            {"generations": [[{"text": reply[0]["kwargs"]["content"], "message": reply[0]}]]},
        ),
        lambda _, __, arguments, result: (arguments, {"output": result}),
        ({"input": QUESTION}, {"output": CLOSING}),
    )
    return [
        {"id": span_id, "trace_id": trace, "parent_run_id": parent, "name": name, "start_time": format_iso_time(start)}
        | {"end_time": format_iso_time(end), "run_type": {"model": "llm", "agent": "chain"}.get(kind, kind)}
        | {"inputs": sent, "outputs": received}
        for name, kind, (sent, received), trace, span_id, parent, start, end in assign_span_ids("langsmith", spans)
    ]


def build_braintrust():
    return [
        {
            "span_id": span_id,
            "root_span_id": trace,
            "span_parents": parent and [parent],
            "input": sent,
            "output": received,
        }
        | {"span_attributes": {"name": name, "type": {"model": "llm", "agent": "task"}.get(kind, kind)}}
        | {"metrics": {"start": start, "end": end}}
        for name, kind, (sent, received), trace, span_id, parent, start, end in assign_span_ids(
            "braintrust", build_chat_run()
        )
    ]


def build_mlflow():
    spans = [
        {"trace_id": trace, "span_id": span_id, "parent_span_id": parent, "name": name}
        | {"start_time_unix_nano": start * 10**9, "end_time_unix_nano": end * 10**9}
        | {
            "attributes": {
                "mlflow.spanType": encode_json("CHAT_MODEL" if kind == "model" else kind.upper()),
                "mlflow.spanInputs": encode_json(sent),
                "mlflow.spanOutputs": encode_json(received),
            }
        }
        for name, kind, (sent, received), trace, span_id, parent, start, end in assign_span_ids(
            "mlflow", build_chat_run()
        )
    ]
    return {"info": {"trace_id": f"tr-{spans[0]['trace_id']}", "trace_location": {}}, "data": {"spans": spans}}


def build_genkit_trace():
    spans = build_run(
        build_genkit(),
        lambda prompt, reply: (
            {"messages": [{"role": "system", "content": [{"text": SYSTEM}]}, *prompt]},
            {"message": reply[0]},
        ),
        lambda _, __, arguments, result: (arguments, json.loads(result)),
        (QUESTION, CLOSING),
    )
    by_id = {
        span_id: {"traceId": trace, "spanId": span_id, "parentSpanId": parent, "displayName": name}
        | {"startTime": start * 1000, "endTime": end * 1000}
        | {
            "attributes": {
                "genkit:metadata:subtype": "flow" if kind == "agent" else kind,
                "genkit:input": json.dumps(sent, ensure_ascii=False, separators=(",", ":")),
                "genkit:output": json.dumps(received, ensure_ascii=False, separators=(",", ":")),
            }
        }
        for name, kind, (sent, received), trace, span_id, parent, start, end in assign_span_ids("genkit", spans)
    }
    return {"traceId": next(iter(by_id.values()))["traceId"], "displayName": "support", "spans": by_id}


def build_inspect_sample():
    messages = build_openai_chat()
    calls = [{"id": call_id, "function": name, "arguments": arguments} for call_id, name, arguments, _ in CALLS]
    parts = [{"type": "reasoning", "reasoning": THOUGHT}, {"type": "text", "text": PREFACE}]
    messages[1] = [build_plain_message("assistant", parts) | {"tool_calls": calls}]
    sample = {
        "id": 1,
        "epoch": 1,
        "input": QUESTION,
        "messages": [build_plain_message("system", SYSTEM), *flatten_groups(messages)],
    }
    return sample | {"scores": {"helpful": {"value": "C"}}}


def build_atif():
    def build_message(role, text):
        return {"source": "agent" if role == "assistant" else role, "message": text}

    call_message = build_message("assistant", PREFACE) | {
        "reasoning_content": THOUGHT,
        "tool_calls": [
            {"tool_call_id": i, "function_name": name, "arguments": arguments} for i, name, arguments, _ in CALLS
        ],
        "observation": {"results": [{"source_call_id": i, "content": result} for i, _, _, result in CALLS]},
    }
    steps = [build_message("system", SYSTEM), *flatten_groups(build_groups(build_message, [call_message], []))]
    return {"schema_version": "ATIF-v1.5", "agent": {"name": "support", "model_name": MODEL}, "steps": steps}


def build_claude_code():
    session = {"sessionId": "7c1e0d52-3f6b-4a89-9d14-5b2a8e6f0c37", "isSidechain": False}
    messages = [build_plain_message("system", SYSTEM), *flatten_groups(build_anthropic())]
    return [
        {"type": item["role"], **session, "uuid": str(index), "message": item} for index, item in enumerate(messages)
    ]


def build_codex():
    items = [build_plain_message("developer", SYSTEM), *flatten_groups(build_openai_responses())]
    session = {"type": "session_meta", "payload": {"id": "019a4b6e-82d1-7c35-a0f9-6e3d1b7c5a24"}}
    return [session, *({"type": "response_item", "payload": item} for item in items)]


def format_json(value):
    return json.dumps(value, ensure_ascii=False, indent=1) + "\n"


def format_json_lines(values):
    return "".join(encode_json(value) + "\n" for value in values)


def format_table(rows, separator=","):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(rows[0]), delimiter=separator, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def encode_zip(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, value in members.items():
            archive.writestr(zipfile.ZipInfo(name), format_json(value))
    return out.getvalue()


def build_files():
    chat = [build_plain_message("system", SYSTEM), *flatten_groups(build_openai_chat())]
    names = {"user": "human", "assistant": "gpt"}
    sharegpt = flatten_groups(build_tagged(lambda role, text: {"from": names.get(role, role), "value": text}))
    turns = [build_plain_message("system", SYSTEM), *flatten_groups(build_tagged(build_plain_message))]
    tempo = {"batches": [{"instrumentationLibrarySpans": [{"spans": build_otlp_spans("tempo", build_gen_ai_spans())}]}]}
    observations = build_langfuse("langfuse")
    trace = {"id": observations[0]["traceId"], "name": "support", "scores": [{"name": "helpful", "value": 1}]}
    result = {
        "prompt": {"raw": encode_json(chat[:-1])},
        "response": {"output": CLOSING},
        "gradingResult": {"pass": True},
    }
    return {
        "openai-chat.json": format_json(chat),
        "openai-chat.jsonl.gz": gzip.compress(
            format_json_lines([{"model": MODEL, "messages": chat}]).encode(), 0, mtime=0
        ),
        "openai-responses.json": format_json(
            {"instructions": SYSTEM, "input": flatten_groups(build_openai_responses())}
        ),
        "anthropic.json": format_json(
            {"model": MODEL, "system": SYSTEM, "messages": flatten_groups(build_anthropic())}
        ),
        "gemini.json": format_json(
            {"systemInstruction": {"parts": [{"text": SYSTEM}]}, "contents": flatten_groups(build_gemini())}
        ),
        "bedrock.json": format_json({"system": [{"text": SYSTEM}], "messages": flatten_groups(build_bedrock())}),
        "langchain.json": format_json([build_langchain_message("system", SYSTEM), *flatten_groups(build_langchain())]),
        "sharegpt.json": format_json([{"id": "kite-1", "system": SYSTEM, "conversations": sharegpt}]),
        "turns.tsv": format_table([{"conversation_id": "kite-1", **turn} for turn in turns], "\t"),
        "otlp-openinference.json": format_json(build_otlp(build_otlp_spans("openinference", build_openinference()))),
        "otlp-openllmetry.json": format_json(build_otlp(build_otlp_spans("openllmetry", build_openllmetry()))),
        "otlp-genai.jsonl": format_json_lines(
            build_otlp([span]) for span in reversed(build_otlp_spans("genai", build_gen_ai_spans()))
        ),
        "otlp-vercel.json": format_json(build_otlp(build_otlp_spans("vercel", build_vercel_spans()))),
        "otlp-logs.json": format_json(build_otlp_logs()),
        "tempo.json": format_json(tempo),
        "jaeger.json": format_json(build_jaeger()),
        "otel-console-adk.txt": format_console_output(),
        "phoenix.jsonl": format_json_lines(build_phoenix()),
        "langfuse.json": format_json({"trace": trace, "observations": observations}),
        "langfuse.csv": format_table(build_langfuse("langfuse table")),
        "langsmith.jsonl": format_json_lines(build_langsmith()),
        "braintrust.json": format_json(build_braintrust()),
        "mlflow.json": format_json(build_mlflow()),
        "genkit.json": format_json(build_genkit_trace()),
        "inspect.eval": encode_zip(
            {"header.json": {"eval": {"task": "kite"}}, "samples/1_epoch_1.json": build_inspect_sample()}
        ),
        "promptfoo.json": format_json({"evalId": "eval-kite", "results": {"version": 3, "results": [result]}}),
        "atif.json": format_json(build_atif()),
        "claude-code.jsonl": format_json_lines(build_claude_code()),
        "codex.jsonl": format_json_lines(build_codex()),
    }


if __name__ == "__main__":
    for name, content in build_files().items():
        Path(__file__).with_name(name).write_bytes(content if isinstance(content, bytes) else content.encode())

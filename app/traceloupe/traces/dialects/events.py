"""Readers for agents that log typed events instead of messages.

Each converts an event to a message, or returns None.
"""

import re
from typing import Any

from traceloupe.traces.values import Json, get_first_present, get_nested, parse_embedded_json


def _read_copilot_event(event: Json) -> Json | None:
    data = event.get("data")
    if type(data) is not dict or type(kind := event.get("type")) is not str:
        return None
    if kind in ("system.message", "user.message", "assistant.message"):
        return data | {"role": kind.partition(".")[0], "thinking": data.get("reasoningText")}
    if kind == "tool.execution_start":
        return {"role": "assistant", "tool_calls": [data]}
    if kind == "tool.execution_complete":
        content = get_nested(data, "result", "content") or get_first_present(data, ("result", "output"))
        return data | {"role": "tool", "content": content, "is_error": data.get("success") is False}
    return None


def _read_codex_exec_event(event: Json) -> Json | None:
    if event.get("type") != "item.completed" or type(item := event.get("item")) is not dict:
        return None
    kind = get_first_present(item, ("type", "item_type"))
    if kind in ("agent_message", "assistant_message", "reasoning"):
        return {"role": "reasoning" if kind == "reasoning" else "assistant", "content": item.get("text")}
    call = {"name": kind, "arguments": get_first_present(item, ("command", "changes", "query", "items", "message"))}
    if kind == "mcp_tool_call":
        call = {"name": item.get("tool"), "arguments": item.get("arguments")}
    outcome = {"output": get_first_present(item, ("aggregated_output", "result")), "status": item.get("status")}
    return {"role": "assistant", "tool_calls": [call | outcome | {"error": item.get("error")}]}


def _read_openhands_event(event: Json) -> Json | None:
    """Convert an action, or an observation whose `cause` is an action's id."""
    if event.get("source") not in ("agent", "user", "environment") or "id" not in event:
        return None
    if type(event.get("observation")) is str and "content" in event:
        if event["observation"] in ("agent_state_changed", "null"):
            return {"role": "system", "content": ""}
        is_error = event["observation"] == "error"
        return {"role": "tool", "content": event["content"], "tool_call_id": event.get("cause"), "is_error": is_error}
    if type(action := event.get("action")) is not str or type(arguments := event.get("args")) is not dict:
        return None
    if action in ("message", "system", "change_agent_state"):
        return {"role": event["source"] if action == "message" else "system", "content": arguments.get("content")}
    name = get_nested(event, "tool_call_metadata", "function_name") or action
    call = {"id": event["id"], "name": name, "arguments": {k: v for k, v in arguments.items() if k != "thought"}}
    return {
        "role": "assistant",
        "content": get_first_present(arguments, ("thought", "final_thought")),
        "tool_calls": [call],
    }


def _read_letta_event(event: Json) -> Json | None:
    kind = event.get("message_type")
    if kind == "reasoning_message":
        return {"role": "reasoning", "content": event.get("reasoning")}
    if kind == "tool_call_message":
        return {"role": "assistant", "tool_calls": [event.get("tool_call")]}
    return event | {"role": "tool", "content": event.get("tool_return")} if kind == "tool_return_message" else None


def _read_swe_agent_event(event: Json) -> Json | None:
    if type(action := event.get("action")) is not str or "thought" not in event or "observation" not in event:
        return None
    call = {"name": action.strip().partition(" ")[0][:60], "arguments": action, "output": event["observation"]}
    return {"role": "assistant", "content": event["thought"], "tool_calls": [call] if action else []}


def _read_openhands_sdk_event(event: Json) -> Json | None:
    if event.get("kind") == "SystemPromptEvent":
        return {"role": "system", "content": event.get("system_prompt")}
    if event.get("kind") == "ActionEvent":
        return event | {"role": "assistant", "content": event.get("thought")}
    if event.get("kind") in ("ObservationEvent", "AgentErrorEvent"):
        return event | {
            "role": "tool",
            "content": get_nested(event, "observation", "content") or event.get("observation"),
        }
    return None


def _read_opencode_event(event: Json) -> Json | None:
    has_content = get_nested(event, "part", "type") in ("text", "reasoning", "think", "tool")
    return {"role": "assistant", "content": [event["part"]]} if has_content else None


def _read_cursor_event(event: Json) -> Json | None:
    """Convert a tool call, which is under a key such as `readToolCall` and is logged again with its result."""
    for key, call in event["tool_call"].items() if type(event["tool_call"]) is dict else ():
        if key.endswith("ToolCall") and type(call) is dict:
            identity = {"name": key.removesuffix("ToolCall"), "id": event.get("call_id")}
            return {"role": "assistant", "tool_calls": [call | identity]}
    return None


def _read_droid_event(event: Json) -> Json | None:
    return {"role": "assistant", "content": event["finalText"]} if event.get("type") == "completion" else None


def _read_rasa_event(event: Json) -> Json | None:
    """Convert a tracker's action. Built-in actions are control flow, and a `bot` event follows each `utter_` action."""
    if "timestamp" not in event:
        return None
    if event["event"] in ("session_started", "user_featurization"):
        return {"role": "system", "content": ""}
    if event["event"] != "action" or type(name := event.get("name")) is not str or event.keys() & {"args", "input"}:
        return None
    is_custom = name not in ("action_listen", "action_session_start") and not name.startswith("utter_")
    return {"role": "assistant", "content": "", "tool_calls": [{"name": name}] if is_custom else []}


def _read_chainlit_step(step: Json) -> Json | None:
    """Convert a step of a thread, whose text is under `output` whoever wrote it."""
    if step.get("type") in ("user_message", "assistant_message", "system_message") and "output" in step:
        return {"role": step["type"], "content": step["output"], "createdAt": step.get("createdAt")}
    if step.get("type") == "tool" and "output" in step and "name" in step:
        return {"role": "assistant", "tool_calls": [step]}
    return None


def _read_slack_message(event: Json) -> Json | None:
    if event.get("type") != "message" or "text" not in event or "role" in event:
        return None
    is_bot = event.get("bot_id") or event.get("subtype") == "bot_message"
    role = "assistant" if is_bot else "user" if "user" in event and not event.get("subtype") else None
    return {"role": role, "content": event["text"], "time": event["ts"]} if role else None


def _read_antigravity_step(step: Json) -> Json | None:
    """Convert a tool's output, which has the source `MODEL` and the tool's kind as its type."""
    is_output = step.get("source") == "MODEL" and step.get("type") not in (None, "PLANNER_RESPONSE")
    return {"role": "tool", "content": step["content"]} if is_output and "content" in step else None


def _read_realtime_event(event: Json) -> Json | None:
    is_user_speech = event.get("type") == "conversation.item.input_audio_transcription.completed"
    return {"role": "user", "content": event["transcript"]} if is_user_speech else None


def _read_live_transcription(event: Json) -> Json | None:
    """Convert a spoken turn of Gemini Live or Google's ADK."""
    for role, side in (("user", "input"), ("assistant", "output")):
        transcription = get_first_present(event, (f"{side}_transcription", f"{side}Transcription"))
        if text := get_nested(transcription, "text"):
            return {"role": role, "content": "" if event.get("partial") else text}
    return None


def _read_smolagents_task(step: Json) -> Json | None:
    return {"role": "user", "content": step.get("task")}


def _read_smolagents_step(step: Json) -> Json | None:
    model_output = step.get("model_output")
    if step.get("is_final_answer") and not model_output:
        return {"role": "assistant", "content": get_first_present(step, ("action_output", "observations"))}
    outcome = {"observation": step.get("observations"), "error": step.get("error"), "usage": step.get("token_usage")}
    return {"role": "assistant", "content": model_output, "tool_calls": step.get("tool_calls")} | outcome


def _read_vercel_step(step: Json) -> Json | None:
    is_step = "request" in step and (type(step.get("content")) is list or "toolCalls" in step)
    return step | {"role": "assistant"} if is_step and "messages" not in step and "prompt" not in step else None


def _read_bedrock_agent_event(event: Json) -> Json | None:
    """Convert a trace event of Amazon Bedrock Agents. Only the first prompt of a turn contains a new user message."""
    if type(trace := get_nested(event, "trace", "orchestrationTrace") or event.get("orchestrationTrace")) is not dict:
        return None
    if prompt := get_nested(trace, "modelInvocationInput", "text"):
        messages = get_nested(parse_embedded_json(prompt), "messages")
        is_first = (
            str(get_nested(trace, "modelInvocationInput", "traceId")).endswith("-0")
            and type(messages) is list
            and messages
        )
        return {"role": "user", "content": _unwrap_java_text(get_nested(messages[-1], "content")) if is_first else ""}
    if answer := get_nested(trace, "observation", "finalResponse", "text"):
        return {"role": "assistant", "content": answer}
    message = {"role": "assistant", "thinking": get_nested(trace, "rationale", "text")}
    if call := _find_by_key_suffix("Input", trace.get("invocationInput")):
        name = get_first_present(call[1], ("function", "apiPath", "agentCollaboratorName")) or call[0]
        arguments = get_first_present(call[1], ("parameters", "requestBody", "input", "text", "code"))
        message["tool_calls"] = [{"name": name, "arguments": arguments}]
    if result := _find_by_key_suffix("Output", trace.get("observation")):
        message["observation"] = {
            "content": get_first_present(result[1], ("text", "output", "retrievedReferences")) or result[1]
        }
    return message


def _find_by_key_suffix(suffix: str, container: Any) -> tuple[str, Json] | None:
    items = container.items() if type(container) is dict else ()
    return next(
        ((key.removesuffix(suffix), item) for key, item in items if key.endswith(suffix) and type(item) is dict), None
    )


def _unwrap_java_text(content: Any) -> Any:
    """Extract the text from content parts that Bedrock serialized with Java's `toString`."""
    match = re.fullmatch(r"\[\{text=(.*?)(?:, type=text)?\}\]", content, re.DOTALL) if type(content) is str else None
    return match[1] if match else content


EVENT_READERS = {
    "data": _read_copilot_event,
    "item": _read_codex_exec_event,
    "source": _read_openhands_event,
    "message_type": _read_letta_event,
    "thought": _read_swe_agent_event,
    "kind": _read_openhands_sdk_event,
    "part": _read_opencode_event,
    "tool_call": _read_cursor_event,
    "finalText": _read_droid_event,
    "event": _read_rasa_event,
    "threadId": _read_chainlit_step,
    "ts": _read_slack_message,
    "step_index": _read_antigravity_step,
    "transcript": _read_realtime_event,
    **dict.fromkeys(
        ("input_transcription", "inputTranscription", "output_transcription", "outputTranscription"),
        _read_live_transcription,
    ),
    "task_images": _read_smolagents_task,
    "observations_images": _read_smolagents_step,
    "finishReason": _read_vercel_step,
    "trace": _read_bedrock_agent_event,
    "orchestrationTrace": _read_bedrock_agent_event,
}
"""Maps a key that identifies the event format to its reader."""

"""The message formats of providers, frameworks and datasets. To cover a new dialect, add an entry to `CASES`."""

import json

import pytest

from tests.support.reading import format_steps, load, make_message, make_tool_calls, read_single, to_jsonl

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB"
GREETING_STEPS = ["user: Hi", "assistant: Hello"]
LOOKUP_STEPS = ["user: Hi", 'tool(find): {"q":1} | found', "assistant: Hello"]
USER, REPLY = make_message("user", "Hi"), make_message("assistant", "Hello")
CALL = {"name": "find", "arguments": {"q": 1}}


def build_parts_message(role, *items, **fields):
    return {"role": role, "parts": list(items), **fields}


CASES = {
    "an answer that is an identifier": (
        {"question": "Hi", "bot_reply": "max_tokens"},
        ["user: Hi", "assistant: max_tokens"],
    ),
    "an answer that is a constructor call": (
        {"question": "Hi", "answer": "JsonResponse(content='x', status=200)"},
        ["user: Hi", "assistant: JsonResponse(content='x', status=200)"],
    ),
    "an answer that is a Python list": (
        {"question": "Hi", "answer": "['a', 'b']"},
        ["user: Hi", "assistant: ['a', 'b']"],
    ),
    "a second expected answer": ({"question": "Hi", "answer": "Hello", "answer_2": "gold"}, GREETING_STEPS),
    "roles under a participant key": (
        {"Transcript": [{"ParticipantRole": "CUSTOMER", "Content": "Hi"}, {"user": "agent", "text": "Hello"}]},
        GREETING_STEPS,
    ),
    "a direction in place of a role": (
        [{"direction": "inbound", "text": "Hi"}, {"direction": "outbound-api", "text": "Hello"}],
        GREETING_STEPS,
    ),
    "numeric roles of Copilot Studio": (
        [{"type": "message", "from": {"role": role}, "text": text} for role, text in ((1, "Hi"), (0, "Hello"))],
        ["user: Hi", "assistant: Hello"],
    ),
    "Intercom's first message": (
        {
            "source": {"body": "Hi", "author": {"type": "lead"}},
            "conversation_parts": {"conversation_parts": [{"body": "Hello", "author": {"type": "bot"}}]},
        },
        GREETING_STEPS,
    ),
    "a Slack channel": (
        [
            {"type": "message", "user": "U1", "text": "Hi", "ts": "1.1"},
            {"type": "message", "bot_id": "B1", "text": "Hello", "ts": "2.1"},
        ],
        GREETING_STEPS,
    ),
    "Chainlit steps": (
        {
            "steps": [
                {"threadId": "t", "type": "user_message", "input": "", "output": "Hi"},
                {"threadId": "t", "type": "tool", "name": "find", "input": '{"q": 1}', "output": "found"},
                {"threadId": "t", "type": "assistant_message", "input": "", "output": "Hello"},
            ]
        },
        LOOKUP_STEPS,
    ),
    "Dify thoughts and resources": (
        {
            "query": "Hi",
            "answer": "Hello",
            "retriever_resources": [{"content": "a"}],
            "agent_thoughts": [{"tool": "find", "tool_input": '{"q": 1}', "observation": "found"}, {"tool": ""}],
        },
        ["user: Hi", "retrieval: a", *LOOKUP_STEPS[1:]],
    ),
    "Flowise tools and documents": (
        [
            make_message("userMessage", "Hi"),
            make_message(
                "apiMessage",
                "Hello",
                sourceDocuments=[{"pageContent": "a"}],
                usedTools=[{"tool": "find", "toolInput": {"q": 1}, "toolOutput": "found"}],
            ),
        ],
        ["user: Hi", "retrieval: a", *LOOKUP_STEPS[1:]],
    ),
    "parts nested in log events": (
        to_jsonl(
            {"type": "append", "message": USER},
            {"type": "loop", "event": {"type": "tool.call", "toolCallId": "a", "name": "find", "args": {"q": 1}}},
            {"type": "loop", "event": {"type": "tool.result", "toolCallId": "a", "result": "found"}},
            {"type": "loop", "event": {"type": "content.part", "part": {"type": "text", "text": "Hello"}}},
        ),
        LOOKUP_STEPS,
    ),
    "a tool's output under the model's source": (
        [
            USER,
            {"step_index": 1, "source": "MODEL", "type": "PLANNER_RESPONSE", "tool_calls": [CALL]},
            {"step_index": 2, "source": "MODEL", "type": "SEARCH", "content": "found"},
            REPLY,
        ],
        LOOKUP_STEPS,
    ),
    "an expected answer inside the input": (
        {"input": {"question": "Hi", "reference": "gold"}, "output": "Hello"},
        GREETING_STEPS,
    ),
    "an empty generation": (
        {"input": "Hi", "output": {"generations": [[{"message": {"type": "ai", "content": ""}}]]}},
        ["user: Hi"],
    ),
    "numbered responses beside a model name and an expected answer": (
        {"question": "Hi", "answer": "gold", "response_model": "m-1", "response_1": "Hello", "response_2": "No"},
        ["user: Hi", "assistant(response_1): Hello", "record(response_2): No"],
    ),
    "a rejected response before the chosen one": (
        {"prompt": "Hi", "rejected_response": "No", "chosen_response": "Hello"},
        ["user: Hi", "assistant(chosen_response): Hello", "record(rejected_response): No"],
    ),
    "an identifier under a key that resembles an answer": (
        {"question": "Hi", "response_engine": "chat-4.1", "response_final": "Hello"},
        GREETING_STEPS,
    ),
    "a user id beside the user's text": ({"user": "kim", "user_text": "Hi", "reply": "Hello"}, GREETING_STEPS),
    "an answer in quotes": ({"question": "Hi", "answer": '"Hello"'}, ["user: Hi", 'assistant: "Hello"']),
    "a nested answer in quotes": (
        {"input": "Hi", "output": {"text": '"Hello"'}},
        ["user: Hi", 'assistant: "Hello"'],
    ),
    "JSON-encoded question and answer": ({"question": '"Hi"', "answer": '"Hello"'}, GREETING_STEPS),
    "an answer that is a dialogue": (
        {"question": "Hi", "answer": "User: Tea?\nAssistant: Yes."},
        ["user: Hi", "assistant: User: Tea?\nAssistant: Yes."],
    ),
    "an answer that repeats the prompt": ({"prompt": "Hi", "output": "User: Hi\nAssistant: Hello"}, GREETING_STEPS),
    "content as lines": ([make_message("user", ["a", "", " b"])], ["user: a\n\n b"]),
    "a blank text part": (
        [make_message("user", [{"type": "text", "text": text} for text in ("a", "\n\n", "b")])],
        ["user: a\n\nb"],
    ),
    "a role beside a conflicting type": ([USER | {"type": "observation"}, REPLY], GREETING_STEPS),
    "a tool result under the user role": (
        [USER, make_tool_calls(("a", "find", {"q": 1})), make_message("user", "found", type="tool_result"), REPLY],
        LOOKUP_STEPS,
    ),
    "a third speaker in pairs": (
        {"dialogue": [["customer", "Hi"], ["supervisor", "Approved"], ["agent", "Hello"]]},
        ["user: Hi", "assistant(supervisor): Approved", "assistant: Hello"],
    ),
    "a third author": (
        [USER, {"author": "Billing", "text": "Paid"}],
        ["user: Hi", "assistant(Billing): Paid"],
    ),
    "a flag in place of a role": (
        [{"name": "Kim", "is_user": True, "mes": "Hi"}, {"name": "Kite", "is_user": False, "mes": "Hello"}],
        ["user(Kim): Hi", "assistant(Kite): Hello"],
    ),
    "nested replies with a regenerated answer": (
        {"messages": [USER | {"children": [make_message("assistant", "No"), REPLY | {"children": [USER]}]}]},
        [*GREETING_STEPS, "user: Hi"],
    ),
    "an audio reply": (
        [USER, make_message("assistant", None, audio={"id": "a", "transcript": "Hello"})],
        GREETING_STEPS,
    ),
    "transcription and audio parts": (
        [
            build_parts_message("user", {"type": "transcription", "content": "Hi"}),
            make_message("assistant", [{"type": "output_audio", "transcript": "Hello"}]),
        ],
        GREETING_STEPS,
    ),
    "Gemini Live transcriptions": (
        {"events": [{"inputTranscription": {"text": "Hi"}}, {"outputTranscription": {"text": "Hello"}}]},
        GREETING_STEPS,
    ),
    "Bedrock guarded content": (
        [make_message("user", [{"guardContent": {"text": {"text": "Hi", "qualifiers": ["query"]}}}]), REPLY],
        GREETING_STEPS,
    ),
    "ElevenLabs calls and results in separate turns": (
        [
            USER,
            {"role": "agent", "tool_calls": [{"request_id": "r", "tool_name": "find", "params_as_json": '{"q": 1}'}]},
            {"role": "agent", "tool_results": [{"request_id": "r", "tool_name": "find", "result_value": "found"}]},
            REPLY,
        ],
        LOOKUP_STEPS,
    ),
    "Retell tool roles": (
        [
            USER,
            {"role": "tool_call_invocation", "tool_call_id": "a", "name": "find", "arguments": '{"q": 1}'},
            {"role": "tool_call_result", "tool_call_id": "a", "content": "found"},
            REPLY,
        ],
        LOOKUP_STEPS,
    ),
    "a Rasa tracker": (
        {
            "events": [
                {"event": "action", "name": "action_listen", "timestamp": 1},
                {"event": "user", "text": "Hi", "timestamp": 2},
                {"event": "action", "name": "action_find", "timestamp": 3},
                {"event": "bot", "text": "Hello", "timestamp": 4},
            ]
        },
        ["user: Hi", "tool(action_find): ", "assistant: Hello"],
    ),
    "an OpenHands state change": (
        [{"id": 0, "source": "environment", "action": "change_agent_state", "args": {}}, USER, REPLY],
        GREETING_STEPS,
    ),
    "a message in a JSON column": (
        to_jsonl(*({"session_id": "s", "message": json.dumps(message)} for message in (USER, REPLY))),
        GREETING_STEPS,
    ),
    "an answer beside tool calls": (
        {"input": "Hi", "output": {"answer": "Hello", "tool_calls": [CALL | {"result": "found"}]}},
        LOOKUP_STEPS,
    ),
    "a call that is listed and also in the output": (
        {
            "input": "Hi",
            "tools_called": [CALL],
            "output": [USER, make_tool_calls(("a", "find", {"q": 1})), make_message("tool", "found"), REPLY],
        },
        LOOKUP_STEPS,
    ),
    "a printed result object": ({"input": "Hi", "output": "TeamRunOutput(content='Hello', model='m')"}, GREETING_STEPS),
    "a printed tuple of result and metadata": (
        {"input": "Hi", "output": "({'answer': 'Hello'}, {'usage': Usage(tokens=1)})"},
        GREETING_STEPS,
    ),
    "a printed list with mixed quotes": (
        {"question": "Hi", "contexts": """["It's a", 'b'\n 'c']""", "answer": "Hello"},
        ["user: Hi", "retrieval: It's a | b | c", "assistant: Hello"],
    ),
    "context in a prefixed column": (
        {"inputs.query": "Hi", "outputs.context": [[{"content": "a"}, {"content": "b"}]], "outputs.response": "Hello"},
        ["user: Hi", "retrieval: a | b", "assistant: Hello"],
    ),
    "a transcript on one line": (
        {"log": "USER: Hi | TOOL (find): found | AGENT: Hello | note: none"},
        ["user: Hi", "tool(find): found", "assistant: Hello | note: none"],
    ),
    "completions in a result": ({"prompt": "Hi", "result": {"completions": [{"text": "Hello"}]}}, GREETING_STEPS),
    "a dataset row with its solution": (
        {"doc": {"problem": "Hi", "solution": "gold"}, "filtered_resps": ["Hello"]},
        GREETING_STEPS,
    ),
    "legacy function call": (
        [USER, {"role": "assistant", "function_call": CALL}, make_message("function", "found", name="find"), REPLY],
        LOOKUP_STEPS,
    ),
    "results in the other order": (
        [
            make_tool_calls(("a", "f", 1), ("b", "f", 2)),
            make_message("tool", "two", tool_call_id="b"),
            make_message("tool", "one", tool_call_id="a"),
        ],
        ["tool(f): 1 | one", "tool(f): 2 | two"],
    ),
    "an id that comes round again": (
        [
            make_tool_calls(("0", "f", 1)),
            make_message("tool", "x", tool_call_id="0"),
            make_tool_calls(("0", "f", 1)),
            make_message("tool", "y", tool_call_id="0"),
        ],
        ["tool(f): 1 | x", "tool(f): 1 | y"],
    ),
    "parallel twins with one id": (
        [
            make_tool_calls(("0", "f", 1), ("0", "f", 1)),
            make_message("tool", "x", tool_call_id="0"),
            make_message("tool", "y", tool_call_id="0"),
        ],
        ["tool(f): 1 | x", "tool(f): 1 | y"],
    ),
    "an unanswered call takes no later result": (
        [make_tool_calls((None, "f", 1)), USER, make_tool_calls((None, "f", 2)), make_message("tool", "two")],
        ["tool(f): 1", "user: Hi", "tool(f): 2 | two"],
    ),
    "a result without its call": (
        [USER, make_message("tool", "found", name="find")],
        ["user: Hi", "tool(find): found"],
    ),
    "a turn said twice": ([USER, REPLY, USER, REPLY], GREETING_STEPS + GREETING_STEPS),
    "refusal": ([USER, make_message("assistant", None, refusal="No")], ["user: Hi", "assistant: No"]),
    "images": (
        [
            make_message(
                "user",
                [{"type": "text", "text": "Hi"}, {"type": "image_url", "image_url": {"url": "https://a.test/i"}}],
            )
        ],
        ["user: Hi [https://a.test/i]"],
    ),
    "embedded images": (
        [
            make_message(
                "user", [{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}]
            ),
            build_parts_message("model", {"inlineData": {"mimeType": "image/png", "data": PNG}}),
            make_message("user", [{"image": {"format": "png", "source": {"bytes": PNG}}}]),
        ],
        [f"{role}:  [data:image/png;base64,{PNG}]" for role in ("user", "assistant", "user")],
    ),
    "an unknown part": (
        [make_message("user", [{"type": "text", "text": "Hi"}, {"type": "hologram", "x": 1}])],
        ["user: Hi", 'record(hologram): {"type":"hologram","x":1}'],
    ),
    "a model's own JSON": (
        [USER, make_message("assistant", '{"text": "a", "mood": "b"}')],
        ["user: Hi", 'assistant: {"text": "a", "mood": "b"}'],
    ),
    "a model's own list": (
        [USER, make_message("assistant", '[{"type": "text", "label": "Name", "required": true}]')],
        ["user: Hi", 'assistant: [{"type": "text", "label": "Name", "required": true}]'],
    ),
    "failed Anthropic tool": (
        [
            make_message("assistant", [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]),
            make_message(
                "user",
                [
                    {
                        "type": "tool_result",
                        "tool_use_id": "a",
                        "is_error": True,
                        "content": [{"type": "text", "text": "no"}],
                    }
                ],
            ),
        ],
        ["tool(f): {} | no !no"],
    ),
    "Anthropic server tool": (
        [
            make_message(
                "assistant",
                [
                    {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"q": 1}},
                    {"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"url": "u"}]},
                    {"type": "text", "text": "It is "},
                    {"type": "text", "text": "sunny", "citations": []},
                ],
            )
        ],
        ['tool(web_search): {"q":1} | [{"url":"u"}]', "assistant: It is sunny"],
    ),
    "Responses built-in tools": (
        {
            "input": "Hi",
            "output": [
                {"type": "web_search_call", "id": "w", "action": {"query": "q"}},
                {"type": "mcp_call", "id": "m", "name": "find", "arguments": '{"q": 1}', "output": "found"},
                REPLY,
            ],
        },
        ["user: Hi", 'tool(web_search): {"query":"q"}', *LOOKUP_STEPS[1:]],
    ),
    "request and response": (
        {"request": {"messages": [USER]}, "response": {"choices": [{"message": REPLY}]}},
        GREETING_STEPS,
    ),
    "a response that is the whole conversation": (
        {"request": {"messages": [USER]}, "response": {"messages": [make_message("system", "S"), USER, REPLY]}},
        ["system: S", *GREETING_STEPS],
    ),
    "a bare Bedrock response": ({"output": {"message": REPLY}, "usage": {"inputTokens": 1}}, GREETING_STEPS[1:]),
    "agents that take the role of a user": (
        {
            "question": "Hi",
            "history": [make_message("assistant", "Hello", name="A"), make_message("user", "No", name="B")],
        },
        ["user: Hi", "assistant(A): Hello", "user(B): No"],
    ),
    "calls in Python": (
        [make_message("assistant", '[find(q="a (b)"), Get Time()]')],
        ['tool(find): q="a (b)"', "tool(Get Time): "],
    ),
    "a failed assertion is no step": ({"prompt": "Hi", "response": "Hello", "error": "Expected Bye"}, GREETING_STEPS),
    "a failed call is one": (
        {"prompt": "Hi", "response": None, "error": "boom"},
        ["user: Hi", "record(error):  !boom"],
    ),
    "messages and choices": ({"messages": [USER], "choices": [{"message": REPLY}]}, GREETING_STEPS),
    "batch output": (
        {"custom_id": "r1", "response": {"status_code": 200, "body": {"choices": [{"message": REPLY}]}}},
        GREETING_STEPS[1:],
    ),
    "batch input": (
        {"custom_id": "r1", "method": "POST", "body": {"model": "m", "messages": [USER]}},
        GREETING_STEPS[:1],
    ),
    "a bare response": ({"id": "c", "object": "chat.completion", "choices": [{"message": REPLY}]}, GREETING_STEPS[1:]),
    "Bedrock invocation log": (
        {
            "modelId": "m",
            "input": {"inputBodyJson": {"messages": [make_message("user", [{"text": "Hi"}])]}, "inputTokenCount": 3},
            "output": {"outputBodyJson": {"output": {"message": make_message("assistant", [{"text": "Hello"}])}}},
        },
        GREETING_STEPS,
    ),
    "Gemini without roles, from Go": (
        {
            "input": {"Contents": [{"parts": [{"text": "Hi"}]}]},
            "output": {"Content": build_parts_message("model", {"text": "Hello"})},
        },
        GREETING_STEPS,
    ),
    "Gemini code execution": (
        [
            build_parts_message(
                "model", {"executable_code": {"code": "1+1"}}, {"code_execution_result": {"output": "2"}}
            )
        ],
        ["tool(code_execution): 1+1 | 2"],
    ),
    "ADK session": (
        {
            "id": "s",
            "events": [
                {"author": "user", "content": build_parts_message("user", {"text": "Hi", "function_call": None})},
                {"author": "desk", "content": build_parts_message("model", {"text": "Hello"})},
            ],
        },
        ["user: Hi", "assistant(desk): Hello"],
    ),
    "ADK evaluation set": (
        {
            "eval_set_id": "s",
            "eval_cases": [
                {
                    "eval_id": "e",
                    "conversation": [
                        {
                            "user_content": {"parts": [{"text": "Hi"}]},
                            "final_response": build_parts_message("model", {"text": "Hello"}),
                            "intermediate_data": {"tool_uses": [{"name": "find", "args": {"q": 1}}]},
                        }
                    ],
                }
            ],
        },
        ["user: Hi", 'tool(find): {"q":1}', "assistant: Hello"],
    ),
    "Vercel v4": (
        [
            USER,
            make_message("assistant", [{"type": "tool-call", "toolCallId": "a", "toolName": "find", "args": {"q": 1}}]),
            make_message("tool", [{"type": "tool-result", "toolCallId": "a", "toolName": "find", "result": "found"}]),
            REPLY,
        ],
        LOOKUP_STEPS,
    ),
    "Vercel UI messages": (
        [
            build_parts_message("user", {"type": "text", "text": "Hi"}),
            build_parts_message(
                "assistant",
                {"type": "step-start"},
                {
                    "type": "tool-find",
                    "toolCallId": "a",
                    "state": "output-available",
                    "input": {"q": 1},
                    "output": "found",
                },
                {"type": "text", "text": "Hello"},
            ),
        ],
        LOOKUP_STEPS,
    ),
    "Vercel v4 UI messages, with content and parts": (
        [
            USER,
            build_parts_message(
                "assistant",
                {
                    "type": "tool-invocation",
                    "toolInvocation": {"toolName": "find", "args": {"q": 1}, "result": "found"},
                },
                {"type": "text", "text": "Hello"},
                content="Hello",
            ),
        ],
        LOOKUP_STEPS,
    ),
    "LangChain dictionaries": (
        [{"type": "human", "data": {"content": "Hi", "type": "human"}}, {"type": "ai", "data": {"content": "Hello"}}],
        GREETING_STEPS,
    ),
    "LangChain with Anthropic": (
        [
            {"type": "human", "content": "Hi"},
            {
                "type": "ai",
                "content": [{"type": "tool_use", "id": "a", "name": "find", "input": {"q": 1}}],
                "tool_calls": [{"id": "a", "name": "find", "args": {"q": 1}}],
            },
            {"type": "tool", "content": "found", "tool_call_id": "a"},
            {"type": "AIMessageChunk", "content": "Hello"},
        ],
        LOOKUP_STEPS,
    ),
    "LangChain tuples": ({"messages": [["human", "Hi"], ["ai", "Hello"]]}, GREETING_STEPS),
    "LangChain agent": (
        {"input": "Hi", "output": "Hello", "intermediate_steps": [[{"tool": "find", "tool_input": {"q": 1}}, "found"]]},
        LOOKUP_STEPS,
    ),
    "Pydantic AI": (
        [
            {
                "kind": "request",
                "parts": [
                    {"part_kind": "system-prompt", "content": "S"},
                    {"part_kind": "user-prompt", "content": "Hi"},
                ],
            },
            {
                "kind": "response",
                "parts": [{"part_kind": "tool-call", "tool_name": "find", "args": '{"q":1}', "tool_call_id": "a"}],
            },
            {"kind": "request", "parts": [{"part_kind": "tool-return", "content": "found", "tool_call_id": "a"}]},
            {"kind": "response", "parts": [{"part_kind": "text", "content": "Hello"}]},
        ],
        ["system: S", *LOOKUP_STEPS],
    ),
    "LlamaIndex": (
        [
            {"role": f"MessageRole.{r}", "blocks": [{"block_type": "text", "text": t}]}
            for r, t in (("USER", "Hi"), ("ASSISTANT", "Hello"))
        ],
        GREETING_STEPS,
    ),
    "Haystack": (
        [
            {"_role": "user", "_content": [{"text": "Hi"}]},
            {"_role": "assistant", "_content": [{"tool_call": {"tool_name": "find", "arguments": {"q": 1}}}]},
            {"_role": "tool", "_content": [{"tool_call_result": {"result": "found", "error": False}}]},
            {"_role": "assistant", "_content": [{"text": "Hello"}]},
        ],
        LOOKUP_STEPS,
    ),
    "Semantic Kernel": (
        [
            {"Role": {"Label": "user"}, "Items": [{"$type": "TextContent", "Text": "Hi"}]},
            {
                "Role": {"Label": "assistant"},
                "Items": [{"$type": "FunctionCallContent", "FunctionName": "find", "Arguments": {"q": 1}, "Id": "a"}],
            },
            {
                "Role": {"Label": "tool"},
                "Items": [{"$type": "FunctionResultContent", "CallId": "a", "Result": "found"}],
            },
            {"Role": {"Label": "assistant"}, "Items": [{"$type": "TextContent", "Text": "Hello"}]},
        ],
        LOOKUP_STEPS,
    ),
    "Cohere": (
        {
            "chat_history": [{"role": "USER", "message": "Hi"}, {"role": "CHATBOT", "message": "Hello"}],
            "message": "More",
            "response": "No",
        },
        [*GREETING_STEPS, "user: More", "assistant: No"],
    ),
    "AutoGen": (
        [
            {"source": "user", "type": "TextMessage", "content": "Hi"},
            {"source": "desk", "type": "ToolCallRequestEvent", "content": [{"id": "a", **CALL}]},
            {"source": "desk", "type": "ToolCallExecutionEvent", "content": [{"call_id": "a", "content": "found"}]},
            {"source": "desk", "type": "TextMessage", "content": "Hello"},
        ],
        [*LOOKUP_STEPS[:2], "assistant(desk): Hello"],
    ),
    "free-form roles": (
        {
            "question": "Hi",
            "ground_truth": "x",
            "history": [make_message("human", "Hi"), make_message("Planner (thought)", "Hello")],
        },
        ["user: Hi", "assistant(Planner (thought)): Hello"],
    ),
    "agents that only have names": (
        {"question": "Hi", "history": [{"name": "Planner", "content": "Hello"}, {"agent": "Critic", "message": "No"}]},
        ["user: Hi", "assistant(Planner): Hello", "assistant(Critic): No"],
    ),
    "ShareGPT with tools": (
        {
            "conversations": [
                {"from": "human", "value": "Hi"},
                {"from": "function_call", "value": json.dumps(CALL)},
                {"from": "observation", "value": "found"},
                {"from": "gpt", "value": "Hello"},
            ]
        },
        LOOKUP_STEPS,
    ),
    "typed values": (
        [
            make_message(
                "assistant", [{"type": "reasoning", "value": "Hm"}, {"type": "tool_call", "value": json.dumps(CALL)}]
            )
        ],
        ["reasoning: Hm", 'tool(find): {"q":1}'],
    ),
    "a transcript with calls": (
        {
            "system": "SYSTEM: S",
            "chat": "USER: Hi\n\nASSISTANT: <functioncall> "
            """{"name": "find", "arguments": '{"q": 1}'} <|endoftext|>\n\n"""
            "FUNCTION RESPONSE: found\n\nASSISTANT: Hello <|endoftext|>",
        },
        ["system: SYSTEM: S", *LOOKUP_STEPS],
    ),
    "a preference pair": (
        {"chosen": "\n\nHuman: Hi\n\nAssistant: Hello", "rejected": "\n\nHuman: Hi\n\nAssistant: No"},
        ["user: Hi", "assistant(chosen): Hello", "record(rejected): No"],
    ),
    "two conversations to compare": (
        {"id": 1, "conversation_a": [USER, REPLY], "conversation_b": [USER, make_message("assistant", "No")]},
        ["user: Hi", "assistant(conversation_a): Hello", "record(conversation_b): No"],
    ),
    "Ollama": ({"prompt": "Hi", "response": "Hello", "context": [1, 2]}, GREETING_STEPS),
    "a chat template": (
        {"text": "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\nHello<|im_end|>"},
        GREETING_STEPS,
    ),
    "pasted text": ("User: Hi\nAssistant: Hello\n", GREETING_STEPS),
    "calls in XML": (
        [
            make_message(
                "assistant",
                '<function_calls><invoke name="find"><parameter name="q">1</parameter></invoke></function_calls>',
            )
        ],
        ['tool(find): {"q":"1"}'],
    ),
    "Mistral calls": ([make_message("assistant", f"[TOOL_CALLS] {json.dumps([CALL])}")], ['tool(find): {"q":1}']),
    "Llama calls": ([make_message("assistant", '<function=find>{"q": 1}</function>')], ['tool(find): {"q":1}']),
    "a call as the whole reply": ({"query": "Hi", "answers": json.dumps([CALL])}, ["user: Hi", 'tool(find): {"q":1}']),
    "ReAct": (
        [
            make_message("assistant", 'Thought: look\nAction: find\nAction Input: {"q": 1}'),
            make_message("user", "Observation: found"),
        ],
        ["assistant: Thought: look", 'tool(find): {"q":1} | found'],
    ),
    "reasoning whose opening tag was in the prompt": (
        [make_message("assistant", "Hm\n</think>\n\nHello")],
        ["reasoning: Hm", "assistant: Hello"],
    ),
    "markup that is only talked about": (
        [
            make_message("assistant", "Write\n```\n<think>x</think>\n```"),
            make_message("assistant", "Use a <tool_call> tag."),
        ],
        ["assistant: Write\n```\n<think>x</think>\n```", "assistant: Use a <tool_call> tag."],
    ),
    "pairs": (
        {"history": [["Hi", "Hello"]], "query": "More", "response": "No"},
        [*GREETING_STEPS, "user: More", "assistant: No"],
    ),
    "turns with their own columns": (
        {"id": 1, "turns": [{"user": "Hi", "assistant": "Hello"}] * 2},
        GREETING_STEPS + GREETING_STEPS,
    ),
    "Alpaca": ({"instruction": "Add", "input": "1, 2", "output": "3"}, ["user: Add\n\n1, 2", "assistant: 3"]),
    "Ragas": (
        {"user_input": "Hi", "retrieved_contexts": ["a", "b"], "response": "Hello", "reference": "x"},
        ["user: Hi", "retrieval: a | b", "assistant: Hello"],
    ),
    "DeepEval": (
        {"testCases": [{"input": "Hi", "actualOutput": "Hello", "expectedOutput": "x", "retrievalContext": ["a"]}]},
        ["user: Hi", "retrieval: a", "assistant: Hello"],
    ),
    "a dataset example": ({"inputs": {"question": "Hi"}, "outputs": {"answer": "Hello"}}, GREETING_STEPS),
    "fields beside the question": (
        {"input": {"question": "Hi", "plan": "gold"}, "output": {"answer": "Hello", "sources": ["a"]}},
        ["user: Hi", 'record(other input): {"plan":"gold"}', "retrieval: a", "assistant: Hello"],
    ),
    "promptfoo": (
        {
            "results": {
                "prompts": [{"raw": "{{q}}", "label": "p"}],
                "results": [
                    {
                        "prompt": {"raw": "Hi", "label": "p"},
                        "vars": {"q": "Hi"},
                        "response": {"output": "Hello", "cached": True},
                    }
                ],
            },
            "config": {"prompts": ["{{q}}"], "tests": [{"vars": {"q": "Hi"}}]},
        },
        GREETING_STEPS,
    ),
    "ChatGPT export": (
        [
            {
                "current_node": "c",
                "mapping": {
                    "r": {"message": None, "parent": None},
                    "a": {
                        "parent": "r",
                        "message": {"author": {"role": "user"}, "content": {"content_type": "text", "parts": ["Hi"]}},
                    },
                    "b": {"parent": "a", "message": {"author": {"role": "assistant"}, "content": {"parts": ["Draft"]}}},
                    "c": {"parent": "a", "message": {"author": {"role": "assistant"}, "content": {"parts": ["Hello"]}}},
                },
            }
        ],
        GREETING_STEPS,
    ),
    "Claude export": (
        [{"chat_messages": [{"sender": "human", "text": "Hi"}, {"sender": "assistant", "text": "Hello"}]}],
        GREETING_STEPS,
    ),
    "Inspect attachments": (
        {"epoch": 1, "messages": [make_message("user", "attachment://1"), REPLY], "attachments": {"1": "Hi"}},
        GREETING_STEPS,
    ),
    "Python literals in a cell": (
        "messages\n\"[{'role': 'user', 'content': 'Hi'}, {'role': 'assistant', 'content': 'Hello'}]\"\n",
        GREETING_STEPS,
    ),
    "one message a line": (to_jsonl(USER, REPLY), GREETING_STEPS),
    "Claude Code": (
        to_jsonl(
            {"type": "summary", "summary": "s"},
            {"type": "user", "isSidechain": False, "sessionId": "s", "message": USER},
            {"type": "file-history-snapshot", "snapshot": {}},
            {"type": "assistant", "isSidechain": True, "sessionId": "s", "message": make_message("assistant", "Hm")},
            {"type": "progress", "sessionId": "s", "data": {"message": {"type": "user", "message": USER}}},
            {"type": "assistant", "isSidechain": False, "sessionId": "s", "message": REPLY},
            {"type": "result", "subtype": "success", "result": "Hello", "session_id": "s"},
        ),
        ["user: Hi", ">assistant: Hm", "assistant: Hello"],
    ),
    "Cursor": (
        to_jsonl({"role": "user", "message": {"content": [{"type": "text", "text": "Hi"}]}}),
        GREETING_STEPS[:1],
    ),
    "Codex": (
        to_jsonl(
            {"type": "session_meta", "payload": {"id": "s", "instructions": None}},
            {"type": "response_item", "payload": USER},
            {"type": "event_msg", "payload": {"type": "user_message", "message": "Hi"}},
            {
                "type": "response_item",
                "payload": {"type": "custom_tool_call", "call_id": "a", "name": "find", "input": '{"q":1}'},
            },
            {
                "type": "response_item",
                "payload": {"type": "custom_tool_call_output", "call_id": "a", "output": "found"},
            },
            {"type": "response_item", "payload": REPLY},
            {"type": "compacted", "payload": {"message": "", "replacement_history": [USER]}},
        ),
        LOOKUP_STEPS,
    ),
    "Codex exec": (
        to_jsonl(
            {"type": "thread.started", "thread_id": "t"},
            {"type": "item.started", "item": {"type": "mcp_tool_call", "tool": "find", "arguments": {"q": 1}}},
            {
                "type": "item.completed",
                "item": {"type": "mcp_tool_call", "tool": "find", "arguments": {"q": 1}, "result": "found"},
            },
            {"type": "item.completed", "item": {"type": "agent_message", "text": "Hello"}},
        ),
        LOOKUP_STEPS[1:],
    ),
    "Copilot": (
        to_jsonl(
            {"type": "session.start", "data": {"sessionId": "s"}},
            {"type": "user.message", "data": {"content": "Hi"}},
            {"type": "assistant.message", "data": {"content": "", "toolRequests": [{"toolCallId": "a", **CALL}]}},
            {"type": "tool.execution_start", "data": {"toolCallId": "a", "toolName": "find", "arguments": {"q": 1}}},
            {
                "type": "tool.execution_complete",
                "data": {"toolCallId": "a", "success": True, "result": {"content": "found"}},
            },
            {"type": "assistant.message", "data": {"content": "Hello"}},
        ),
        LOOKUP_STEPS,
    ),
    "Gemini CLI lines": (
        to_jsonl(
            {"sessionId": "s", "projectHash": "p"},
            {"id": "1", "type": "user", "content": [{"text": "Hi"}]},
            {"$set": {"lastUpdated": "now"}},
            {"id": "2", "type": "gemini", "content": "", "toolCalls": [{"id": "a", "name": "find", "args": {"q": 1}}]},
            {
                "id": "2",
                "type": "gemini",
                "content": "",
                "toolCalls": [{"id": "a", "name": "find", "args": {"q": 1}, "result": "found"}],
            },
            {"id": "3", "type": "gemini", "content": "Hello"},
        ),
        LOOKUP_STEPS,
    ),
    "Pi": (
        to_jsonl(
            {"type": "session", "id": "s"},
            {"type": "message", "id": "1", "message": USER},
            {
                "type": "message",
                "id": "2",
                "message": make_message("assistant", [{"type": "toolCall", "id": "a", **CALL}]),
            },
            {
                "type": "message",
                "id": "3",
                "message": make_message("toolResult", [{"type": "text", "text": "found"}], toolCallId="a"),
            },
            {"type": "message", "id": "4", "message": REPLY},
        ),
        LOOKUP_STEPS,
    ),
    "OpenCode": (
        {
            "info": {"id": "s"},
            "messages": [
                {"info": {"role": "user"}, "parts": [{"type": "text", "text": "Hi"}]},
                {
                    "info": {"role": "assistant"},
                    "parts": [
                        {
                            "type": "tool",
                            "tool": "find",
                            "callID": "a",
                            "state": {"input": {"q": 1}, "output": "found"},
                        },
                        {"type": "text", "text": "Hello"},
                    ],
                },
            ],
        },
        LOOKUP_STEPS,
    ),
    "OpenHands": (
        [
            {"id": 0, "source": "user", "action": "message", "message": "Hi", "args": {"content": "Hi"}},
            {"id": 1, "source": "agent", "action": "find", "message": "Finding", "args": {"q": 1}},
            {"id": 2, "source": "agent", "observation": "find", "cause": 1, "content": "found"},
            {"id": 3, "source": "agent", "action": "message", "args": {"content": "Hello"}},
        ],
        LOOKUP_STEPS,
    ),
    "SWE-agent": (
        {"trajectory": [{"thought": "Look", "action": "ls -l", "observation": "a.py", "response": "Look\nls -l"}]},
        ["assistant: Look", "tool(ls): ls -l | a.py"],
    ),
    "Letta": (
        {
            "messages": [
                {"message_type": "user_message", "content": "Hi"},
                {"message_type": "tool_call_message", "tool_call": {"tool_call_id": "a", **CALL}},
                {"message_type": "tool_return_message", "tool_call_id": "a", "tool_return": "found"},
                {"message_type": "assistant_message", "content": "Hello"},
            ]
        },
        LOOKUP_STEPS,
    ),
    "printed messages": (
        {
            "messages": [
                "content='Hi' additional_kwargs={} response_metadata={}",
                "content='' tool_calls=[{'name': 'find', 'args': {'q': 1}, 'id': 'a'}]",
                "content='found' tool_call_id='a'",
                "ChatMessage(role=<Role.ASSISTANT: 'assistant'>, content='Hello', at=datetime.date(2026, 1, 1))",
            ]
        },
        LOOKUP_STEPS,
    ),
    "a printed state": (
        {"input": "Hi", "output": "{'messages': [HumanMessage(content='Hi', id=None), AIMessage(content='Hello')]}"},
        GREETING_STEPS,
    ),
    "text that only starts like a printed object": (
        {"q": "content='a' is wrong", "a": "Hello"},
        ["user: content='a' is wrong", GREETING_STEPS[1]],
    ),
    "Llama 2's template": (
        {"text": "<s>[INST] <<SYS>>\nS\n<</SYS>>\n\nHi [/INST] Hello </s>"},
        ["system: S", *GREETING_STEPS],
    ),
    "Gemma's template": (
        {"text": "<bos><start_of_turn>user\nHi<end_of_turn>\n<start_of_turn>model\nHello"},
        GREETING_STEPS,
    ),
    "Alpaca's template": ({"text": "### Instruction:\nHi\n\n### Response:\nHello"}, GREETING_STEPS),
    "a transcript inside a template": (
        {"text": "<|user|>\nHi\nAI: no</s><|assistant|>\nHello"},
        ["user: Hi\nAI: no", GREETING_STEPS[1]],
    ),
    "reasoning as parts in a string": (
        [
            build_parts_message(
                "assistant", {"type": "reasoning", "content": '[{"type": "summary_text", "text": "Hm"}]'}
            )
        ],
        ["reasoning: Hm"],
    ),
    "roles as people type them": ([make_message("User.", "Hi"), make_message("\uff21\uff29", "Hello")], GREETING_STEPS),
    "a saved session": (
        {"type": "session", "session_id": "s", "state": {"memory": {"messages": [USER, REPLY]}}},
        GREETING_STEPS,
    ),
    "ATIF with a sub-agent": (
        {
            "steps": [
                {
                    "source": "agent",
                    "tool_calls": [CALL | {"tool_call_id": "a"}],
                    "observation": {
                        "results": [{"content": "found", "subagent_trajectory_ref": [{"session_id": "b"}]}]
                    },
                },
                {"source": "agent", "message": "Hello"},
            ],
            "subagent_trajectories": [{"session_id": "b", "steps": [{"source": "agent", "message": "Hm"}]}],
        },
        [LOOKUP_STEPS[1], ">assistant: Hm", GREETING_STEPS[1]],
    ),
    "channels": (
        [
            make_message(
                "assistant", "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>final<|message|>Hello"
            )
        ],
        ["reasoning: Hm", GREETING_STEPS[1]],
    ),
    "keyed arguments": (
        [make_message("assistant", "<tool_call>find\n<arg_key>q</arg_key><arg_value>1</arg_value></tool_call>")],
        ['tool(find): {"q":"1"}'],
    ),
    "a column of reasoning": (
        {"q": "Hi", "reasoning": "Hm", "a": "Hello"},
        [GREETING_STEPS[0], "reasoning: Hm", GREETING_STEPS[1]],
    ),
    "a grader's reasoning": ({"q": "Hi", "a": "Hello", "reasoning": "Polite", "score": 1}, GREETING_STEPS),
    "columns in Spanish": ("Pregunta,Respuesta\nHi,Hello\n", GREETING_STEPS),
    "promptfoo's table": ("question,[openai:a] Greet\nHi,Hello\n", GREETING_STEPS),
    "the evaluation harness": (
        {"doc": {"question": "Hi"}, "target": "Hey", "filtered_resps": ["Hello"]},
        GREETING_STEPS,
    ),
    "bare pairs": ([["Hi", "Hello"]], GREETING_STEPS),
    "AI Studio": (
        {
            "chunkedPrompt": {
                "chunks": [USER, make_message("model", "Hm", isThought=True), REPLY],
                "pendingInputs": [make_message("user", "")],
            }
        },
        [GREETING_STEPS[0], "reasoning: Hm", GREETING_STEPS[1]],
    ),
    "calls without a type": (
        [USER, make_message("assistant", [CALL]), make_message("tool", "found"), REPLY],
        LOOKUP_STEPS,
    ),
    "Goose": (
        [
            make_message(
                "assistant", [{"type": "toolRequest", "id": "a", "toolCall": {"status": "success", "value": CALL}}]
            ),
            make_message("user", [{"type": "toolResponse", "id": "a", "toolResult": {"value": "found"}}]),
        ],
        LOOKUP_STEPS[1:2],
    ),
    "Continue": (
        [
            {
                "message": make_tool_calls(("a", "find", {"q": 1})),
                "toolCallStates": [{"toolCallId": "a", "output": "found"}],
            }
        ],
        LOOKUP_STEPS[1:2],
    ),
    "a stream of deltas": (
        to_jsonl(USER, *(make_message("assistant", text, delta=True) for text in ("Hel", "lo"))),
        GREETING_STEPS,
    ),
    "events with their data one level down": (
        to_jsonl(
            {"type": "tool_call", "data": CALL},
            {"type": "tool_result", "data": {"result": "found"}},
            {"type": "completion", "finalText": "Hello"},
        ),
        LOOKUP_STEPS[1:],
    ),
    "OpenCode's stream": (to_jsonl(USER, {"type": "text", "part": {"type": "text", "text": "Hello"}}), GREETING_STEPS),
    "Cursor's stream": (
        to_jsonl(
            *(
                {"type": "tool_call", "call_id": "a", "tool_call": {"findToolCall": {"args": {"q": 1}} | outcome}}
                for outcome in ({}, {"result": "found"})
            )
        ),
        LOOKUP_STEPS[1:2],
    ),
    "OpenHands' SDK": (
        [
            {"kind": "MessageEvent", "llm_message": USER},
            {"kind": "ActionEvent", "tool_call": CALL},
            {"kind": "ObservationEvent", "observation": {"content": "found"}},
            {"kind": "MessageEvent", "llm_message": REPLY},
        ],
        LOOKUP_STEPS,
    ),
    "smolagents": (
        [
            {"task": "Hi", "task_images": None},
            {
                "model_input_messages": [USER],
                "tool_calls": [CALL],
                "observations": "found",
                "observations_images": None,
            },
            {"is_final_answer": True, "action_output": "Hello", "observations_images": None},
        ],
        LOOKUP_STEPS,
    ),
    "Vercel's steps": (
        {
            "prompt": "Hi",
            "steps": [{"content": [{"type": "text", "text": "Hello"}], "finishReason": "stop", "request": {}}],
        },
        GREETING_STEPS,
    ),
    "a Bedrock agent": (
        [
            {"sessionId": "s", "trace": {"orchestrationTrace": event}}
            for event in (
                {
                    "modelInvocationInput": {
                        "traceId": "a-0",
                        "text": json.dumps({"messages": [make_message("user", "[{text=Hi, type=text}]")]}),
                    }
                },
                {"invocationInput": {"actionGroupInvocationInput": {"function": "find", "parameters": {"q": 1}}}},
                {"observation": {"actionGroupInvocationOutput": {"text": "found"}}},
                {"observation": {"finalResponse": {"text": "Hello"}}},
            )
        ],
        LOOKUP_STEPS,
    ),
    "sub-agents logged after their caller has finished": (
        to_jsonl(
            {"message": make_tool_calls(("a", "Task", "One"), ("b", "Task", "Two"))},
            {"message": REPLY},
            {"message": make_message("assistant", "Done"), "parent_tool_use_id": "b"},
            {"message": make_message("user", "One"), "isSidechain": True, "agentId": "x"},
        ),
        ["tool(Task): One", ">user: One", "tool(Task): Two", ">assistant: Done", GREETING_STEPS[1]],
    ),
    "JSON after a logger's prefix": (
        f"2026-01-01 10:00:00,123 INFO app: {json.dumps({'q': 'Hi', 'a': 'Hello'})}\n",
        GREETING_STEPS,
    ),
    "a conversation in a wrapper": ({"run": 7, "result": {"trial": {"messages": [USER, REPLY]}}}, GREETING_STEPS),
    "a conversation under any name": ({"task": 3, "log": [USER, REPLY]}, GREETING_STEPS),
    "anything else": ({"sku": 7, "note": "x"}, ['record: {"sku":7,"note":"x"}']),
    "a question with an answer of unknown name": (
        {"question": "Hi", "said": "Hello there"},
        ["user: Hi", 'record(other fields): {"said":"Hello there"}'],
    ),
}


@pytest.mark.parametrize(("content", "expected"), CASES.values(), ids=CASES)
def test_dialect_parses_to_expected_steps(content, expected):
    assert format_steps(read_single(content)) == expected


@pytest.mark.parametrize(
    "value",
    [
        [{"type": "file", "path": "a.py"}],
        [{"type": "image", "url": "https://a.test/i", "title": "A kite"}],
        [{"image": "a.png", "caption": "A kite"}],
        [{"reasoning": "Both agree", "score": 1}],
        [{"type": "source", "page": 3}],
        [{"text": "Oslo", "start": 4}],
        {"reasoning": "Both agree"},
        {"type": "function", "lines": 3},
    ],
    ids=json.dumps,
)
def test_json_resembling_content_parts_is_preserved(value):
    text = json.dumps(value)
    conversation = read_single(
        [make_message("assistant", text), make_message("tool", text), make_message("tool", value)]
    )
    assert [json.loads(step.text) for step in conversation.steps] == [value] * 3


@pytest.mark.parametrize(
    "row",
    [
        {"user": "kim", "message": "Hi", "response": "Hello"},
        {"question": "Hi", "answer": "the expected one", "gpt4_response": "Hello"},
        {"type": "llm_call", "input": "Hi", "output": "Hello"},
    ],
)
def test_message_columns_take_precedence_over_similar_names(row):
    assert format_steps(read_single(row)) == GREETING_STEPS


@pytest.mark.parametrize(
    "header",
    [
        "question,answer",
        "Query,Response",
        "prompt,completion",
        "User Message,Bot Response",
        "input_input,output_output",
        "inputs.query,outputs.response",
        "customer_question,gpt4_reply",
        "Q,A",
    ],
)
def test_common_question_and_answer_headers_are_recognized(header):
    assert format_steps(read_single(f"expected_answer,{header},response_time\nx,Hi,Hello,3\n")) == GREETING_STEPS


@pytest.mark.parametrize(
    "content",
    [
        [[USER, REPLY], [USER]],
        to_jsonl([USER, REPLY], [USER]),
        {"first": [USER, REPLY], "second": [USER]},
        {"a": {"messages": [USER, REPLY]}, "b": {"messages": [USER]}},
        {"version": 2, "conversations": [{"id": 1, "messages": [USER, REPLY]}, {"id": 2, "messages": [USER]}]},
        {"tasks": [{"id": 1, "instruction": "x"}], "simulations": [{"messages": [USER, REPLY]}, {"messages": [USER]}]},
        {"rows": [{"row_idx": 0, "row": {"messages": [USER, REPLY]}}, {"row_idx": 1, "row": {"messages": [USER]}}]},
        {"runs": [{"name": "a", "input": "Hi", "output": "Hello"}, {"name": "b", "input": "Hi", "output": None}]},
        "id,role,content\n1,user,Hi\n1,assistant,Hello\n2,user,Hi\n2,assistant,\n",
        [{"chat_id": 1, **USER}, {"chat_id": 2, **USER}, {"chat_id": 1, **REPLY}],
        "Conversation ID;Turn;Speaker;Text\n1;2;Agent;Hello\n2;1;Customer;Hi\n1;1;Customer;Hi\n",
    ],
)
def test_collection_is_split_into_conversations(content):
    conversations, _ = load(content)
    assert [format_steps(conversation) for conversation in conversations] == [GREETING_STEPS, GREETING_STEPS[:1]]


def test_record_fields_populate_conversation_metadata():
    record = {
        "id": 7,
        "model": "m",
        "agent": "desk",
        "session_id": "s",
        "timestamp": "2026-01-01T00:00:00",
        "ok": False,
    }
    record |= {"usage": {"prompt_tokens": 3, "completion_tokens": 4}, "metadata": {"plan": "gold", "big": 2**60}}
    conversation = read_single(record | {"scores": {"tone": {"value": "C"}}, "messages": [USER, REPLY]})
    assert (conversation.model, conversation.agent, conversation.thread_id) == ("m", "desk", "s")
    assert (conversation.started_at, conversation.input_tokens, conversation.output_tokens) == (1_767_225_600, 3, 4)
    expected = {"id": 7, "ok": False, "plan": "gold", "big": str(2**60), "score.tone": "C"}
    assert expected.items() <= conversation.metadata.items()


def test_history_of_chats_is_split_into_conversations():
    conversations, _ = load({"history": [{"id": 1, "messages": [USER, REPLY]}, {"id": 2, "messages": [USER]}]})
    assert [format_steps(conversation) for conversation in conversations] == [GREETING_STEPS, GREETING_STEPS[:1]]

"""Writes the OTLP workload as an Inspect log. Runs in Inspect's environment: to_inspect.py TRACES LOG"""

import json
import sys
from pathlib import Path

from inspect_ai.log import EvalConfig, EvalDataset, EvalLog, EvalSample, EvalSpec, write_eval_log
from inspect_ai.model import ChatMessageAssistant, ChatMessageSystem, ChatMessageTool, ChatMessageUser, ModelOutput
from inspect_ai.tool import ToolCall

traces: dict[str, dict[str, str]] = {}
for span in json.loads(Path(sys.argv[1]).read_bytes())["resourceSpans"][0]["scopeSpans"][0]["spans"]:
    traces.setdefault(span["traceId"], {}).update({a["key"]: a["value"]["stringValue"] for a in span["attributes"]})

samples = []
for number, attributes in enumerate(traces.values(), 1):
    system, question, result = (attributes[f"llm.input_messages.{index}.message.content"] for index in range(3))
    answer, tool = attributes["llm.output_messages.0.message.content"], attributes["tool.name"]
    messages = [
        ChatMessageSystem(content=system),
        ChatMessageUser(content=question),
        ChatMessageAssistant(content="", tool_calls=[ToolCall("1", tool, {"q": "x"})]),
        ChatMessageTool(content=result, tool_call_id="1", function=tool),
        ChatMessageAssistant(content=answer),
    ]
    output = ModelOutput.from_content("m", answer)
    samples.append(EvalSample(id=number, epoch=1, input=question, target="", messages=messages, output=output))

spec = EvalSpec(created="2026-01-01T00:00:00Z", task="traces", dataset=EvalDataset(), model="m", config=EvalConfig())
write_eval_log(EvalLog(status="success", eval=spec, samples=samples), sys.argv[2])

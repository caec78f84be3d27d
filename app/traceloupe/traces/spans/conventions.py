"""The attribute keys of each tracing convention, by purpose. To support another convention, add its keys here.

Keys are in order of preference. One that ends in a dot is the prefix of a flattened list.
"""

from functools import lru_cache
from typing import Any, Literal

from traceloupe.traces.dialects.flattened import Template, build_template
from traceloupe.traces.envelopes.operations import DROPPED_KEY
from traceloupe.traces.values import coerce_identifier, normalize_key

SpanKind = Literal["model", "tool", "retriever", "agent", "chain", "aside"]

KEYS = {
    "kind": """genkit:metadata:subtype openinference.span.kind ai.operationId gen_ai.operation.name mlflow.spanType
        langfuse.observation.type langsmith.span.kind traceloop.span.kind gen_ai.span.kind lmnr.span.type span.type
        span_type agentops.span.kind llm.request.type traceloupe.kind type genkit:type""",
    "system": "gen_ai.system_instructions gen_ai.system.instructions system_instructions system_prompt",
    "messages": """gen_ai.input.messages ai.prompt.messages gcp.vertex.agent.llm_request llm.input_messages.
        llm.input_messages gen_ai.prompt. mlflow.chat.messages gen_ai.request.messages request_data events""",
    "input": """ai.prompt genkit:input mlflow.spanInputs langfuse.observation.input traceloop.entity.input input.value
        llm.prompts. llm.prompts gen_ai.prompt gen_ai.content.prompt lmnr.span.input langfuse.trace.input
        braintrust.input_json braintrust.input agentops.entity.input pydantic_ai.all_messages all_messages_events
        gen_ai.task.input gen_ai.input input inputs prompt user_prompt crewai.task.description""",
    "replies": """gen_ai.output.messages gcp.vertex.agent.llm_response llm.output_messages. llm.output_messages
        gen_ai.completion. llm.choices. llm.completions. response_data""",
    "output": """ai.response.text ai.response.object ai.result.text genkit:output mlflow.spanOutputs
        langfuse.observation.output traceloop.entity.output output.value gen_ai.completion gen_ai.content.completion
        gen_ai.response.text lmnr.span.output langfuse.trace.output braintrust.output_json braintrust.output
        agentops.entity.output gen_ai.task.output gen_ai.output final_result output outputs response""",
    "reasoning": "ai.response.reasoning",
    "calls": "ai.response.toolCalls ai.result.toolCalls gen_ai.response.tool_calls llm.function_call",
    "tool": """gen_ai.tool.name tool.name ai.toolCall.name tool_name traceloop.entity.name genkit:name entity.1.name
        name""",
    "call_id": "gen_ai.tool.call.id ai.toolCall.id tool.id tool_call.id tool_call_id",
    "arguments": """gen_ai.tool.call.arguments ai.toolCall.args ai.toolCall.input gcp.vertex.agent.tool_call_args
        gen_ai.tool.args gen_ai.tool.arguments gen_ai.tool.input tool_arguments tool.arguments tool.input""",
    "parameters": "tool.parameters",
    "result": """gen_ai.tool.call.result ai.toolCall.result ai.toolCall.output gcp.vertex.agent.tool_response
        gen_ai.tool.result gen_ai.tool.output tool_response tool.result tool.output""",
    "query": "gen_ai.retrieval.query.text reranker.query db.query.text",
    "documents": """retrieval.documents. retrieval.documents reranker.output_documents. reranker.output_documents
        gen_ai.retrieval.documents""",
    "model": """gen_ai.response.model llm.model_name ai.response.model gen_ai.request.model ai.model.id
        langfuse.observation.model.name mlflow.llm.model""",
    "agent": "gen_ai.agent.name agent.name agent_name",
    "thread": """gen_ai.conversation.id session.id langfuse.session.id gcp.vertex.agent.session_id
        genkit:metadata:agent:sessionId traceloop.association.properties.session_id
        traceloop.association.properties.thread_id ai.telemetry.metadata.sessionId langsmith.trace.session_id""",
    "input_tokens": """gen_ai.usage.input_tokens llm.token_count.prompt gen_ai.usage.prompt_tokens ai.usage.inputTokens
        ai.usage.promptTokens prompt_tokens""",
    "output_tokens": """gen_ai.usage.output_tokens llm.token_count.completion gen_ai.usage.completion_tokens
        ai.usage.outputTokens ai.usage.completionTokens completion_tokens""",
    "usage": "traceloupe.usage mlflow.chat.tokenUsage langfuse.observation.usage_details usage",
    "cost": """llm.cost.total gen_ai.usage.cost gen_ai.usage.total_cost gen_ai.cost.total_cost operation.cost
        mlflow.llm.cost langfuse.observation.cost_details""",
    "error": "exception.message error.message error.type otel.status_description",
    "scores": "traceloupe.scores annotations. evaluations. trace.annotations. trace.evaluations. session.annotations.",
}

METADATA = {
    "metadata": "",
    "langfuse.trace.metadata": "",
    "user.id": "user_id",
    "langfuse.user.id": "user_id",
    "enduser.id": "user_id",
    "tag.tags": "tags",
    "langfuse.trace.tags": "tags",
    "deployment.environment": "environment",
    "ai.telemetry.functionId": "function",
    "traceloop.workflow.name": "workflow",
    "gen_ai.workflow.name": "workflow",
}
"""Attributes that describe the whole conversation, with their name in its metadata; "" spreads an object's fields."""

METADATA_PREFIXES = (
    *("metadata.", "traceloop.association.properties.", "ai.telemetry.metadata.", "langfuse.trace.metadata."),
    "langsmith.metadata.",
)

_KINDS: dict[SpanKind, str] = {
    "model": """llm chat chat_model generation model generate_content text_completion completion inference response
        inference.framework inference.modelapi call_llm ai.generateText.doGenerate ai.streamText.doStream
        model_generation llm_generation ai.generateObject.doGenerate ai.streamObject.doStream""",
    "tool": "tool execute_tool ai.toolCall agentic.tool.invocation agentic.mcp.invocation tool_call tool.v2"
    " mcp_tool_call",
    "retriever": "retriever retrieval reranker rerank retrieve vector_db_retrieve",
    "agent": "agent agent_run invoke_agent agentic.invocation",
    "chain": """chain workflow task flow span invoke_workflow agent_step step util function ai.generateText
        ai.streamText ai.generateObject ai.streamObject agentic.request agentic.turn
        execute_event_loop_cycle""",
    "aside": """embedding embeddings embedder ai.embed ai.embedMany ai.embed.doEmbed ai.embedMany.doEmbed evaluator
        score prompt parser promptTemplate create_agent""",
}
_KINDS_BY_NAME = {normalize_key(name): kind for kind, names in _KINDS.items() for name in names.split()}

_DIALECTS = {
    "ai.operationId": "Vercel AI SDK",
    "openinference.span.kind": "OpenInference",
    "llm.input_messages.0.message.role": "OpenInference",
    "gcp.vertex.agent.llm_request": "Google ADK",
    "gen_ai.prompt.0.role": "OpenLLMetry",
    "traceloop.span.kind": "OpenLLMetry",
    "mlflow.spanType": "MLflow",
    "gen_ai.operation.name": "GenAI",
    "gen_ai.system": "GenAI",
    "gen_ai.input.messages": "GenAI",
}

_REFERENCE_KEYS = [
    f"gen_ai.{name}_ref"
    for name in ("input.messages", "output.messages", "system_instructions", "tool.call.arguments", "tool.call.result")
]
_DEFAULT_ATTRIBUTE_LIMIT = 128

ExtraKeys = tuple[tuple[str, tuple[str, ...]], ...]
"""User-defined keys for each purpose, which take precedence over the built-in ones."""


@lru_cache(maxsize=1024)
def parse_span_kind(name: str | int | None) -> SpanKind | None:
    return _KINDS_BY_NAME.get(normalize_key(coerce_identifier(name) or ""))


@lru_cache(maxsize=16)
def _index_purposes(extra_keys: ExtraKeys) -> tuple[dict[str, list[tuple[str, int]]], tuple[str, ...]]:
    """Return the (purpose, rank) pairs of each key, and the keys that are prefixes."""
    purposes: dict[str, list[tuple[str, int]]] = {}
    for purpose, keys in KEYS.items():
        for rank, key in enumerate((*dict(extra_keys).get(purpose, ()), *keys.split())):
            purposes.setdefault(key, []).append((purpose, rank))
    return purposes, tuple(key for key in purposes if key.endswith("."))


class AttributeLayout:
    """Which of a span's attribute keys hold each field. Spans repeat a few key sets, so layouts are cached."""

    def __init__(self, keys: tuple[str, ...], extra_keys: ExtraKeys) -> None:
        purposes, prefixes = _index_purposes(extra_keys)
        ranked: dict[str, list[tuple[int, Template]]] = {}
        keys_by_prefix: dict[str, list[str]] = {}
        self.metadata: list[tuple[str, str]] = []
        for key in keys:
            if key in purposes:
                for purpose, rank in purposes[key]:
                    ranked.setdefault(purpose, []).append((rank, key))
            elif key.startswith(prefixes):
                prefix = next(prefix for prefix in prefixes if key.startswith(prefix))
                if key[len(prefix) : len(prefix) + 1].isdigit():
                    keys_by_prefix.setdefault(prefix, []).append(key)
            if key in METADATA:
                self.metadata.append((key, METADATA[key]))
            elif key.startswith(METADATA_PREFIXES):
                self.metadata.append(
                    (key, next(key[len(prefix) :] for prefix in METADATA_PREFIXES if key.startswith(prefix)))
                )
        self.metadata += ((key, key) for key in dict(extra_keys).get("metadata", ()) if key in keys)
        if "message" in keys and "recipient_agent_class" in keys:  # what AutoGen's runtime hands to an agent
            ranked.setdefault("input", []).append((0, "message"))
        for prefix, members in keys_by_prefix.items():
            for purpose, rank in purposes[prefix]:
                ranked.setdefault(purpose, []).append((rank, build_template(members, prefix)))

        def rank_keys(purpose: str) -> tuple[Any, ...]:
            return tuple(template for _, template in sorted(ranked.get(purpose, ()), key=lambda entry: entry[0]))

        self.kind, self.system, self.reasoning = rank_keys("kind"), rank_keys("system"), rank_keys("reasoning")
        self.input, self.output = rank_keys("input"), rank_keys("output")
        self.prompts, self.replies = rank_keys("messages") + self.input, rank_keys("replies") + self.output
        self.has_messages = "messages" in ranked or "replies" in ranked
        self.calls, self.tool, self.call_id = rank_keys("calls"), rank_keys("tool"), rank_keys("call_id")
        self.arguments, self.result = (
            rank_keys("arguments") + self.input + rank_keys("parameters"),
            rank_keys("result") + self.output,
        )
        self.query, self.documents = rank_keys("query") + self.input, rank_keys("documents") + self.output
        self.model, self.agent, self.thread = rank_keys("model"), rank_keys("agent"), rank_keys("thread")
        self.input_tokens, self.output_tokens = rank_keys("input_tokens"), rank_keys("output_tokens")
        self.usage, self.error, self.scores = rank_keys("usage"), rank_keys("error"), rank_keys("scores")
        self.cost = rank_keys("cost")
        self.has_token_counts = bool(self.input_tokens or self.output_tokens or self.usage)
        self.implied_kind: SpanKind | None = None
        if "arguments" in ranked or "result" in ranked or "gen_ai.tool.name" in keys or "tool.name" in keys:
            self.implied_kind = "tool"
        elif "documents" in ranked:
            self.implied_kind = "retriever"
        elif self.has_messages:
            self.implied_kind = "model"
        self.has_dropped_attributes = DROPPED_KEY in keys
        # Some exports omit the dropped count, and add or remove a few attributes.
        self.may_be_truncated = self.has_dropped_attributes or abs(len(keys) - _DEFAULT_ATTRIBUTE_LIMIT) <= 2
        self.has_references = any(key in keys and key.removesuffix("_ref") not in keys for key in _REFERENCE_KEYS)
        """Content is in external storage, and the span has only its URI."""
        self.dialect = next((name for key, name in _DIALECTS.items() if key in keys), None)


get_attribute_layout = lru_cache(maxsize=256)(AttributeLayout)

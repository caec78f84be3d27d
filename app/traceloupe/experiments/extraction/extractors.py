"""Extracts an input, an output and the retrieved context from a trace, for evaluators."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from traceloupe.datasets.examples import to_list
from traceloupe.errors import InputError
from traceloupe.experiments.conversations import serialize_steps
from traceloupe.experiments.json_values import parse_json_value, to_json_value
from traceloupe.experiments.runs import Row, RowError, hash_example
from traceloupe.experiments.templates import compile_path
from traceloupe.experiments.user_function import UserFunction
from traceloupe.judges.checks import build_query_document
from traceloupe.traces.conversation import Conversation, Span, Step
from traceloupe.traces.sources import get_span_attributes, get_span_input, get_span_output

Field = Literal["input", "output", "context"]
FIELDS: tuple[Field, ...] = get_args(Field)
ALL_FLOWS = "*"
SELECTOR_SYNTAX = (
    'a step\'s name, {"inputOf": STEP}, {"outputOf": STEP}, {"jmespath": PATH} or {"python": "module:function"}'
)

_DOCUMENT_TEXTS_PATH = compile_path("documents[].content[].text")

type Selector = str | Mapping[str, str] | Callable[..., Any]


class Trace:
    """A view of a conversation for extractors. For Genkit traces the defaults match Genkit's."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self._attribute_cache: dict[str, Mapping[str, Any]] = {}
        self.spans = sorted(conversation.spans, key=lambda span: span.source)
        self.root = self._find_root()
        self._is_genkit = bool(self.root and any(key.startswith("genkit:") for key in self._get_attributes(self.root)))

    @property
    def flow(self) -> str:
        return self.root.name if self.root else self.conversation.agent or ""

    @property
    def error(self) -> str | None:
        if self.root and self.root.error is not None:
            return self.root.error or "The flow failed."
        if self.root and self._get_attributes(self.root).get("genkit:state") == "error":
            return "The flow failed."
        return None if self.conversation.has_text or self._is_genkit else "The trace has no captured text."

    @property
    def is_retrieval_empty(self) -> bool:
        """Whether every retriever returned no documents.

        Only Genkit traces distinguish this from unrecorded documents.
        """
        outputs = self._list_retriever_outputs() if self._is_genkit else []
        return bool(outputs) and all(isinstance(output, dict) and output.get("documents") == [] for output in outputs)

    def get_default(self, name: Field) -> Any:
        if name == "context":
            return self._extract_context()
        if self._is_genkit and self.root:
            return _parse_json_text(self._get_attributes(self.root).get(f"genkit:{name}"), "")
        # In other formats the root's input is a complete request with its settings, so the messages are used.
        steps, reply = self.conversation.steps, self._find_reply_index()
        if name == "output" and reply is not None:
            return steps[reply].text
        if name == "input" and (user_index := _find_last_step(steps[:reply], "user")) is not None:
            return steps[user_index].text
        value = self.root and self.get_span_field(self.root, name)
        return "" if value is None else value

    def get_span_field(self, span: Span, name: str) -> Any:
        if self._is_genkit and (text := self._get_attributes(span).get(f"genkit:{name}")) is not None:
            return _parse_json_text(text, text)
        return (get_span_input if name == "input" else get_span_output)(self.conversation, span)

    def list_step_values(self, step: str, name: str) -> list[Any] | None:
        """Return the inputs or outputs (`name`) of every step named `step`, or None if there is no such step."""
        values = [self.get_span_field(span, name) for span in self.spans if span.name == step]
        if not values:  # a tool call in a plain chat log has no span
            calls = (call for call in self.conversation.steps if call.name == step)
            texts = [call.input if name == "input" else call.text for call in calls]
            values = [_parse_json_text(text, text) for text in texts]
        return [item for value in values for item in to_list(value)] if values else None

    def list_step_names(self) -> list[str]:
        names = [span.name for span in self.spans] + [step.name for step in self.conversation.steps if step.name]
        return list(dict.fromkeys(names))

    def to_document(self) -> dict[str, Any]:
        """Return the dictionary that a JMESPath or a Python extractor receives."""
        spans = [
            {"name": span.name, "kind": span.kind, "id": span.id, "parent_id": span.parent_id, "error": span.error}
            | {name: self.get_span_field(span, name) for name in ("input", "output")}
            | {"attributes": self._get_attributes(span)}
            for span in self.spans
        ]
        trace_fields = {"id": self.conversation.id, "flow": self.flow, "spans": spans}
        return (
            build_query_document(self.conversation) | trace_fields | {name: self.get_default(name) for name in FIELDS}
        )

    def _get_attributes(self, span: Span) -> Mapping[str, Any]:
        if span.id not in self._attribute_cache:
            self._attribute_cache[span.id] = get_span_attributes(self.conversation, span)
        return self._attribute_cache[span.id]

    def _find_root(self) -> Span | None:
        ids = {span.id for span in self.spans}
        orphans = [span for span in self.spans if span.parent_id not in ids]
        root = next((span for span in reversed(orphans) if not span.parent_id), orphans[0] if orphans else None)
        wrappers = {"genkit:metadata:genkit-dev-internal", "genkit:metadata:flow:wrapperAction"}
        for _ in self.spans:
            children = [span for span in self.spans if root and span.parent_id == root.id]
            if not (root and children and wrappers & self._get_attributes(root).keys()):
                break
            root = min(children, key=lambda span: span.started_at or 0)
        return root

    def _find_reply_index(self) -> int | None:
        steps = self.conversation.steps
        reply = _find_last_step(steps, "assistant")
        return _find_last_step(steps, "record") if reply is None and not self.root else reply

    def _extract_context(self) -> list[str]:
        if not self._is_genkit:
            retrieval_steps = [step for step in self.conversation.steps if step.passages or step.kind == "retrieval"]
            texts = (
                text for step in retrieval_steps for text in [passage.text for passage in step.passages] or [step.text]
            )
            return [text for text in texts if text]
        return [
            text for output in self._list_retriever_outputs() for text in _DOCUMENT_TEXTS_PATH(output) or () if text
        ]

    def _list_retriever_outputs(self) -> list[Any]:
        """Return the outputs of Genkit's retrievers."""
        spans = (
            span for span in self.spans if self._get_attributes(span).get("genkit:metadata:subtype") == "retriever"
        )
        return [self.get_span_field(span, "output") for span in spans]


def _find_last_step(steps: list[Step], kind: str) -> int | None:
    """Return the index of the last step of `kind` with text, among those at the lowest sub-agent depth."""
    candidates = [(-step.depth, index) for index, step in enumerate(steps) if step.kind == kind and step.text]
    return max(candidates)[1] if candidates else None


def _parse_json_text(text: Any, default: Any) -> Any:
    return parse_json_value(text, default) if isinstance(text, str) else default


@dataclass
class Extractors:
    """Overrides by flow name, or for `ALL_FLOWS`: `Extractors({"qaFlow": {"context": {"outputOf": "rerank"}}})`."""

    overrides: Mapping[str, Mapping[Field, Selector]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._unmatched_names = {f"flow “{flow}”" for flow in self.overrides if flow != ALL_FLOWS}
        self._seen_step_names: dict[str, None] = {}
        self._selectors = {
            flow: {name: self._compile_selector(selector) for name, selector in fields.items()}
            for flow, fields in self.overrides.items()
        }

    @classmethod
    def from_json(cls, value: Any, load: Callable[[str], Callable[..., Any]] | None = None) -> Extractors:
        """Parse selectors by field, by flow and field, or as Genkit's list of `{actionRef, extractors}`."""
        if isinstance(value, dict) and isinstance(value.get("evaluators"), list):
            value = value["evaluators"]
        if isinstance(value, list) and all(isinstance(entry, dict) for entry in value):
            value = {str(entry.get("actionRef", ALL_FLOWS)): entry.get("extractors", {}) for entry in value}
        if isinstance(value, dict) and value.keys() & set(FIELDS):
            value = {ALL_FLOWS: value}
        if not isinstance(value, dict) or not all(
            isinstance(fields, dict) and fields.keys() <= set(FIELDS) for fields in value.values()
        ):
            raise InputError('Extractors can set “input”, “output” and “context”, as in {"context": "myStep"}.')

        def load_selector(selector: Any) -> Any:
            if not (isinstance(selector, dict) and "python" in selector):
                return selector
            if load is None:
                raise InputError("A file cannot name Python code to run. Type that extractor on the command line.")
            return load(str(selector["python"]))

        return cls(
            {
                flow.removeprefix("/flow/"): {name: load_selector(selector) for name, selector in fields.items()}
                for flow, fields in value.items()
            }
        )

    async def extract_overrides(self, trace: Trace) -> dict[Field, Any]:
        """Return the values of the fields that have an override for the flow of `trace`."""
        self._unmatched_names.discard(f"flow “{trace.flow}”")
        if self._unmatched_names and len(self._seen_step_names) < 30:
            self._seen_step_names.update(dict.fromkeys(trace.list_step_names()))
        values: dict[Field, Any] = {}
        for name, select in (self._selectors.get(ALL_FLOWS, {}) | self._selectors.get(trace.flow, {})).items():
            value = await select.call(trace=trace.to_document()) if isinstance(select, UserFunction) else select(trace)
            values[name] = tuple(to_list(to_json_value(value))) if name == "context" else to_json_value(value)
        return values

    async def extract_row(self, conversation: Conversation) -> Row:
        trace = Trace(conversation)
        values: dict[Field, Any] = {"input": "", "output": None, "context": ()}
        error, is_retrieval_empty = trace.error, False
        try:
            values = {name: to_json_value(trace.get_default(name)) for name in FIELDS}
            values |= await self.extract_overrides(trace)
            is_retrieval_empty = trace.is_retrieval_empty and not values["context"]
        except RowError as failure:
            error = error or f"The extractor failed. {failure}"
        trace_metadata = {"flow": trace.flow, "model": conversation.model}
        return Row(
            example_id=conversation.id,
            input=values["input"],
            output=None if error else values["output"],
            context=tuple(values["context"]),
            found_nothing=is_retrieval_empty,
            error=error,
            metadata={name: value for name, value in trace_metadata.items() if value} | conversation.metadata,
            is_private=True,
            trace_ids=(conversation.id,),
            steps=serialize_steps(conversation.steps),
            duration=conversation.duration,
            digest=hash_example(values["input"], None),
        )

    async def extract_rows(self, conversations: Iterable[Conversation]) -> list[Row]:
        rows = [await self.extract_row(conversation) for conversation in conversations]
        self.require_all_matched()
        return rows

    def require_all_matched(self) -> None:
        """Raise `InputError` if a flow or step name matched no trace.

        A typo would otherwise silently give empty fields.
        """
        if self._unmatched_names and self._seen_step_names:
            raise InputError(
                f"No trace has the {' or the '.join(sorted(self._unmatched_names))} that the extractors name. "
                f"They have: {', '.join(list(self._seen_step_names)[:30])}."
            )

    def _compile_selector(self, selector: Selector) -> Callable[[Trace], Any] | UserFunction:
        if callable(selector):
            return UserFunction(selector, available_arguments=("trace",), first_argument="trace")
        selector = {"outputOf": selector} if isinstance(selector, str) else selector
        form, text = next(iter(selector.items())) if isinstance(selector, Mapping) and len(selector) == 1 else ("", "")
        if form not in ("inputOf", "outputOf", "jmespath") or not isinstance(text, str):
            raise InputError(f"An extractor is {SELECTOR_SYNTAX}.")
        text = text.strip()
        if form == "jmespath":
            path = compile_path(text)
            return lambda trace: "" if (value := path(trace.to_document())) is None else value
        self._unmatched_names.add(f"step “{text}”")

        def select_step_values(trace: Trace) -> Any:
            values = trace.list_step_values(text, form.removesuffix("Of"))
            if values is not None:
                self._unmatched_names.discard(f"step “{text}”")
            return "" if not values else values[0] if len(values) == 1 else values

        return select_step_values


def has_labels(conversation: Conversation, labels: Iterable[str]) -> bool:
    """A label is a value in the metadata or among the root span's attributes, such as Genkit's `batchRun`.

    `key=value` names the key as well.
    """
    root = Trace(conversation).root
    fields = {**(get_span_attributes(conversation, root) if root else {}), **conversation.metadata}
    trace_labels = {text for key, value in fields.items() for text in (str(value), f"{key}={value}")}
    return trace_labels.issuperset(labels)


def serialize_genkit_row(row: Row) -> dict[str, Any]:
    """Return `row` in the input format of `eval run`, which Genkit's command reads too."""
    result = {"output": row.output} if row.error is None else {"error": row.error}
    optional_fields: dict[str, Any] = {"metadata": row.metadata, "steps": row.steps, "reference": row.reference}
    if row.clues:
        optional_fields["source"] = {"conversation_id": next(iter(row.trace_ids), ""), "clues": row.clues}
    return {
        "testCaseId": row.example_id,
        "input": row.input,
        **result,
        "context": row.context,
        "traceIds": row.trace_ids,
        **{name: True for name, flag in (("foundNothing", row.found_nothing), ("redacted", row.redacted)) if flag},
        **{name: value for name, value in optional_fields.items() if value not in (None, (), {})},
    }

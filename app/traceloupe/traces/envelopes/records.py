"""Parse a record that is a complete conversation: a message list, or a question and an answer under standard keys."""

import re
from collections.abc import Container
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from traceloupe.traces.conversation import Conversation, Media
from traceloupe.traces.dates import TIME_KEYS, convert_serial_date
from traceloupe.traces.dialects.markup import parse_transcript
from traceloupe.traces.dialects.message_part import MessagePart, PartKind, build_record_part, extract_error_text
from traceloupe.traces.dialects.messages import add_item, is_named_turn
from traceloupe.traces.dialects.parts import add_call, add_text, extract_reasoning
from traceloupe.traces.dialects.passages import is_file_list, parse_passages
from traceloupe.traces.dialects.payloads import (
    ANSWER_KEYS,
    CONTEXT_KEYS,
    QUESTION_KEYS,
    add_system_prompt,
    is_message_list,
    read_model_output,
    read_payload,
)
from traceloupe.traces.dialects.streams import join_chunks
from traceloupe.traces.fields import KeyIndex
from traceloupe.traces.identity import build_conversation
from traceloupe.traces.scores import add_scores, parse_token_usage
from traceloupe.traces.timeline import Timeline
from traceloupe.traces.values import (
    EMPTY_VALUES,
    Json,
    add_metadata,
    coerce_identifier,
    coerce_text,
    get_first_present,
    get_nested,
    normalize_key,
    parse_embedded_json,
    parse_timestamp,
)

UNKNOWN_FORMAT = "Unknown records"
EXCHANGE_FORMAT = "Questions and answers"
SESSION_KEYS = "conversationid sessionid threadid chatid dialogueid dialogid convid"

_TURN_LISTS = """messages conversation turns dialogue dialog chat chatmessages transcriptwithtoolcalls transcriptobject
    transcript exchanges"""
_HISTORIES = "chathistory history messagehistory conversationhistory automaticfunctioncallinghistory"
_LISTS = f"""{_TURN_LISTS} conversations traj contents allmessages {_HISTORIES} trajectory steps events items chunks
    mapping conversationparts text"""
_QUESTION_PATTERN = re.compile(r"(?:question|query|prompt|input)(?:text|content)?\d*$|^(?:input|question|prompt)")
_ANSWER_PATTERN = re.compile(
    r"(?:answer|response|output|completion|reply)(?:s|text|content|\d*|[ab])$|^(?:output|response|answer)"
)
_REPLY_PATTERN = re.compile(r"(?:response|output|completion|prediction|reply)(?:\d*|[abjk])$")
_REJECTED_PATTERN = re.compile(r"^(?:rejected|nonpreferred|dispreferred|loser|losing)(?:response|answer|output|text)?$")
_MESSAGE_SUFFIXES = ("question", "query", "prompt", "input", "answer", "response", "output", "completion", "reply")
_VARIANT_SUFFIX = re.compile(r"(?:\d+|[a-djk])$")
_IDENTIFIER = re.compile(r"(?=.*[A-Za-z])(?:(?=.*\d)(?=.*[-:/])|(?=.*_))[\w./:@+-]+", re.ASCII)
"""Matches a model name, id, URL or ISO time."""
_PROSE = re.compile(r"(?!Below is)(?:\w[\w',.]*+ [\w',.]++ \w|\w[^:(=]{0,200}+\Z)")
"""Matches the start of text that cannot be JSON, a printed object or a transcript, which is the most common case."""
_NON_MESSAGE_PATTERN = re.compile(
    r"expected|reference|gold|ground|ideal|correct|target|system|token|cost|time|length|count|score|format|type|latency"
    r"|status|code$|ids?$|index|idx|schema|file|path|dir|label|rating|template|number|metadata|usage|relevan|quality"
    r"|human|judge|eval|(?:model|name|version|provider|mode|source|url|lang|language|style|date|createdat|by)$"
    r"|(?:ms|size|seconds|bytes|duration|prefix|suffix|notes?|comments?|feedback|reason|category|hash|headers)$"
    r"|^(?:right|true|best|desired|rejected|nonpreferred|dispreferred)"
)
_GRADE_PATTERN = re.compile(r"score|label|verdict|grade|rating|pass|correct|judg|eval")
_PROVIDER_COLUMN = re.compile(r"\[[^\]]+\] \S")
"""promptfoo's table has a column of outputs for each `[provider] prompt`."""
_FORMATS = {
    "epoch": "Inspect",
    "schemaversion": "ATIF",
    "testcaseid": "Genkit dataset",
    "gradingresult": "promptfoo",
    "conversations": "ShareGPT",
    "projecthash": "Gemini CLI",
    "mapping": "ChatGPT export",
}
_NOT_METADATA = frozenset(("tools", "functions", "attachments", "store", "events", "model_usage", "testCase"))
_LIFECYCLE_EVENT = re.compile(r"[_.](?:start|end)$")
_PARENT_KEYS = ("parentMessageId", "parent_message_id", "parent_message_uuid")
_EXECUTED_CALL_KEYS = (
    ("tool_name", "toolName", "tool"),
    ("tool_args", "tool_input", "arguments", "args", "input"),
    ("tool_output", "output", "result"),
)
_UNEXECUTED_PATTERN = re.compile(r"example|mock|available|plan|shot|demo")
_ATTACHMENT = "attachment://"
_PREFIXED_CONTEXT_KEYS = tuple(side + name for name in CONTEXT_KEYS.split() for side in ("outputs", "output", "inputs"))


class RecordLayout(KeyIndex):
    def __init__(self, keys: tuple[str, ...]) -> None:
        super().__init__(keys)
        find_keys = self.find_keys
        self.lists, self.histories = find_keys(_LISTS), find_keys(_HISTORIES)
        self.turn_lists = find_keys(f"{_TURN_LISTS} {_HISTORIES}")
        self.systems = find_keys("system systemprompt systeminstruction systemmessage instructions")
        is_call = find_keys("messages contents model usagemetadata")
        self.answers = find_keys(f"{ANSWER_KEYS} choices candidates" if is_call else ANSWER_KEYS)
        by_provider = tuple(key for key in keys if _PROVIDER_COLUMN.match(key))
        self.answers = self.answers or by_provider[:1]
        standard_keys = {*self.answers, *find_keys(f"{QUESTION_KEYS} doc q a")}
        replies: tuple[str, ...] = ()
        if self.answers == find_keys("answer result solution"):  # these are as often the expected answer
            replies = self._match_keys(_REPLY_PATTERN)
            self.answers = replies + self.answers or self._match_keys(_ANSWER_PATTERN)
        similar_questions = tuple(key for key in self._match_keys(_QUESTION_PATTERN) if key not in self.answers)
        self.questions = find_keys(QUESTION_KEYS) or similar_questions
        self.questions = find_keys("doc") + self.questions if find_keys("filteredresps") else self.questions
        if len(letters := find_keys("q a")) == 2:
            self.questions, self.answers = letters[:1], letters[1:]
        self.guessed_keys = {
            key
            for key in self.questions + self.answers
            if key not in standard_keys and not normalize_key(key).endswith(_MESSAGE_SUFFIXES)
        }
        """Keys that only start with a standard name, so their values must also resemble a message."""
        if set(self.questions) <= set(find_keys("user customer task")):  # as often a name or a kind
            if self.answers:
                texts = find_keys("usertext customertext text message body utterance") + similar_questions
                self.questions = texts + self.questions
            else:
                self.guessed_keys.update(self.questions)
        self.party_keys = find_keys("user customer")
        """Keys whose object value may describe a person instead of holding a message."""
        has_candidates = len(self.questions) > 1 + (len(find_keys("instruction input")) == 2) or len(self.answers) > 1
        self.is_guess = has_candidates or not standard_keys.issuperset(self.questions + self.answers)
        """The question or answer key is not a standard name, or is one of several candidates."""
        self.alternatives = self._find_alternatives((*find_keys("conversationb"), *by_provider[1:], *replies[1:]))
        """The keys of the other responses in a comparison."""
        self.exchange_keys = self.questions + self.answers + self.alternatives
        self.contexts = find_keys(CONTEXT_KEYS) or find_keys(_PREFIXED_CONTEXT_KEYS)
        self.reasoning_keys = find_keys("reasoningcontent reasoningtrace thinking chainofthought cot complexcot")
        if not any(_GRADE_PATTERN.search(name) for name in self.original_keys):  # beside a grade, it is the grader's
            self.reasoning_keys += find_keys("reasoning")
        self.calls = find_keys("toolcalls toolscalled intermediatesteps intermediatedata agentthoughts")
        self.primary_ids = find_keys("id traceid uuid conversationid")
        self.secondary_ids = find_keys(
            "testcaseid exampleid sampleid questionid taskid instanceid customid caseid evalid rowid sessionid threadid"
        )
        self.threads = find_keys(SESSION_KEYS)
        self.models = find_keys("model modelname modelid llm provider")
        self.agents = find_keys("agent agentname")
        self.times = find_keys(TIME_KEYS)
        self.usages = find_keys("usage tokenusage finalmetrics modelusage")
        self.format = next((name for key, name in _FORMATS.items() if key in self.original_keys), None)
        if self.format == "ATIF" and not find_keys("steps"):  # other formats have a schema version too
            self.format = None

    def _find_alternatives(self, known_keys: tuple[str, ...]) -> tuple[str, ...]:
        """Return `known_keys`, and the keys of a rejected response or of the answer's variants (`response_b`)."""
        answer_name = normalize_key(self.answers[0]) if self.answers else ""
        # Beside a plain `answer`, an `answer_2` is as often a second expected answer.
        stem = _VARIANT_SUFFIX.sub("", answer_name) if answer_name != "answer" else ""
        return tuple(
            key
            for name, key in self.original_keys.items()
            if key in known_keys
            or _REJECTED_PATTERN.match(name)
            or (stem and name not in (answer_name, stem) and _VARIANT_SUFFIX.sub("", name) == stem)
        )

    def select_keys(self, keys: tuple[str, ...], record: Json) -> tuple[str, ...]:
        """Return `keys` without the guessed keys whose value in `record` is a flag, an identifier or a profile."""
        if not self.guessed_keys:
            return keys
        keys = tuple(key for key in keys if key not in self.party_keys or not _is_profile(record[key]))
        return tuple(key for key in keys if key not in self.guessed_keys or not _is_technical_value(record[key]))

    def _match_keys(self, pattern: re.Pattern[str]) -> tuple[str, ...]:
        return tuple(
            key
            for name, key in self.original_keys.items()
            if pattern.search(name) and not _NON_MESSAGE_PATTERN.search(name)
        )


get_record_layout = lru_cache(maxsize=1024)(RecordLayout)


def _is_technical_value(value: Any) -> bool:
    return type(value) is bool or (type(value) is str and len(value) < 200 and bool(_IDENTIFIER.fullmatch(value)))


def _is_profile(value: Any) -> bool:
    """Return whether `value` is an object with no key for a message's text, such as `{"number": …}`."""
    if type(value) is not dict:
        return False
    layout = get_record_layout(tuple(value))
    return not (layout.questions or layout.lists or layout.find_keys("content message parts body utterance value raw"))


def find_guessed_columns(record: Json) -> dict[str, str]:
    """Return the keys that are read as `input`, `output` and `context`, or {} if their names leave no doubt."""
    layout = get_record_layout(tuple(record))
    if not layout.is_guess:
        return {}
    candidates = {"input": layout.questions, "output": layout.answers, "context": layout.contexts}
    columns = {
        field: key
        for field, keys in candidates.items()
        if (key := next((key for key in layout.select_keys(keys, record) if record[key] not in EMPTY_VALUES), None))
    }
    return columns if "input" in columns and "output" in columns else {}


def find_message_list(record: Json, layout: RecordLayout) -> tuple[str, list[Any]] | None:
    """Return the key that holds the record's messages or exchanges, and its list. Return None if there is none."""
    for key in layout.lists:
        value = parse_embedded_json(record[key])
        if type(value) is dict and key == "mapping":
            value = _extract_current_branch(value, record.get("current_node"))
        elif type(value) is dict and type(value.get(key)) is list:  # Intercom stores the first message as `source`
            value = [record.get("source"), *value[key]]
        elif type(value) is str:
            value = turns if len(turns := parse_transcript(value)) > (key == "text") else None
        is_turn_list = key in layout.turn_lists or (key == "conversations" and bool(layout.primary_ids))
        if type(value) is not list or not value or (key in layout.histories and _is_separate_chat(value[0])):
            continue
        if is_message_list(value) or (is_turn_list and _is_exchange(value[0])):
            return key, value
    return None


def find_message_list_keys(record: Json) -> list[str]:
    return [
        key
        for key, value in record.items()
        if type(items := parse_embedded_json(value)) is list and is_message_list(items)
    ]


def _is_separate_chat(item: Any) -> bool:
    """Return whether `item` has its own id or title and its own message list."""
    if type(item) is not dict or not (layout := get_record_layout(tuple(item))).lists or "role" in item:
        return False
    return bool(layout.primary_ids or layout.find_keys("title name")) and find_message_list(item, layout) is not None


def _is_exchange(item: Any) -> bool:
    """Whether a turn is kept as `[question, answer]`, as `{"user": …, "assistant": …}`, or as a bare string."""
    if type(item) is dict:
        return bool(get_record_layout(tuple(item)).questions) or is_named_turn(item)
    return type(item) is str or (type(item) is list and len(item) == 2 and type(item[0]) is str)


def _extract_current_branch(nodes: Json, node_id: Any) -> list[Any]:
    """Return the messages on the path to `node_id` in ChatGPT's export, which is a tree of edits."""
    nodes, branch = dict(nodes), []
    node_id = coerce_identifier(node_id) or next(reversed(nodes), None)
    while node_id and (node := nodes.pop(node_id, None)):
        branch.append(get_nested(node, "message"))
        node_id = coerce_identifier(get_nested(node, "parent"))
    return [message for message in reversed(branch) if message]


def _select_latest_branch(messages: list[Any]) -> list[Any]:
    """Return the path to the last of `messages` if their parent ids form one tree of edits, else `messages`."""
    parent_key = next((key for key in _PARENT_KEYS if type(messages[-1]) is dict and key in messages[-1]), None)
    if parent_key is None or any(type(message) is not dict for message in messages):
        return messages
    nodes = {
        coerce_identifier(get_first_present(message, ("messageId", "message_id", "uuid", "id"))): {
            "message": message,
            "parent": coerce_identifier(message.get(parent_key)),
        }
        for message in messages
    }
    if None in nodes or len(nodes) < len(messages) or sum(node["parent"] not in nodes for node in nodes.values()) != 1:
        return messages
    parent_ids = [node["parent"] for node in nodes.values()]
    if len(set(parent_ids)) == len(parent_ids):
        return messages
    return _extract_current_branch({str(node_id): node for node_id, node in nodes.items()}, None)


def _assign_bot_roles(messages: list[Any], chat: Json) -> list[Any]:
    """Add roles to the `messages` of Telegram's export of a chat with a bot, whose user id is the id of `chat`."""
    bot_id = f"user{chat.get('id')}"
    if chat.get("type") != "bot_chat" or all(get_nested(message, "from_id") != bot_id for message in messages):
        return messages
    return [
        message | {"role": "assistant" if message["from_id"] == bot_id else "user", "name": message.get("from")}
        if get_nested(message, "from_id")
        else message
        for message in messages
    ]


def _find_executed_calls(record: Json, used_keys: Container[str] = (), depth: int = 0) -> list[Json]:
    """Return the tool calls with a name, arguments and a result in the first list of `record` that has any.

    The list may also hold agents or steps, each with a list of calls.
    """
    for key, items in record.items():
        if type(items) is not list or key in used_keys or _NON_MESSAGE_PATTERN.search(normalize_key(key)):
            continue
        calls = []
        for item in items:
            if type(item) is not dict:
                break
            if all(not item.keys().isdisjoint(keys) for keys in _EXECUTED_CALL_KEYS):
                calls.append(item)
            elif depth == 0:
                calls += _find_executed_calls(item, depth=1)
        if calls and not _UNEXECUTED_PATTERN.search(key.lower()):
            return calls
    return []


class _RecordReader:
    """Converts a record's fields to message parts, and tracks the consumed keys in `used_keys`."""

    def __init__(self, record: Json) -> None:
        self.record = record
        self.layout = get_record_layout(tuple(record))
        self.used_keys: set[str] = set()
        self.parts: list[MessagePart] = []
        self.list_key: str | None = None
        self.executed_part_count = 0
        self.question_keys = self.layout.select_keys(self.layout.questions, record)
        self.answer_keys = self.layout.select_keys(self.layout.answers, record)

    def consume_field(self, keys: tuple[str, ...]) -> Any:
        for key in keys:
            if key not in self.used_keys and self.record[key] not in EMPTY_VALUES:
                self.used_keys.add(key)
                return self.record[key]
        return None

    def read(self) -> tuple[list[MessagePart], list[MessagePart]]:
        """Return the parts before the final answer, and the answer's parts if it has a separate field."""
        layout, parts = self.layout, self.parts
        self._add_list()
        if layout.questions:
            self._add_question()
        if layout.systems and not (parts and parts[0].kind == "system"):
            system: list[MessagePart] = []
            add_system_prompt(self.consume_field(layout.systems), system)
            parts[:0] = system
        is_answered = bool(self.list_key and parts and parts[-1].kind == "assistant")
        context_keys = layout.contexts and tuple(key for key in layout.contexts if not is_file_list(self.record[key]))
        if context_keys and (passages := parse_passages(self.consume_field(context_keys))):
            parts.insert(len(parts) - is_answered, MessagePart("retrieval", passages=passages))
        answer = [] if is_answered else self._read_answer(self.consume_field(self.answer_keys))
        if layout.calls and not any(part.kind == "call" for part in parts + answer):
            self._add_calls(parse_embedded_json(self.consume_field(layout.calls)))
        elif (
            parts and self.answer_keys and not self.list_key and not any(part.kind == "call" for part in parts + answer)
        ):
            start = len(parts)
            for call in _find_executed_calls(self.record, self.used_keys):
                add_call(call | {"status": call.get("status") or call.get("tool_status")}, parts)
            self.executed_part_count = len(parts) - start
        if (
            layout.reasoning_keys
            and not self.list_key
            and (reasoning := extract_reasoning(self.consume_field(layout.reasoning_keys)))
        ):
            parts.append(MessagePart("reasoning", reasoning))
        if "error" in self.record and not answer and (error := extract_error_text(self.consume_field(("error",)))):
            answer.append(MessagePart("record", name="error", error=error))
        if layout.alternatives:
            self._add_alternatives(answer)
        return parts, answer

    def _read_answer(self, value: Any) -> list[MessagePart]:
        """Read an answer field. Its text is a transcript only if it repeats the question, or there is no question."""
        if type(value) is not str:
            return [] if value is None else read_payload(value, "assistant", include_other_fields=True)
        if _PROSE.match(value):
            return _read_prose(value, "assistant")
        if len(turns := parse_transcript(value)) > 1:
            questions = {part.text.strip() for part in self.parts if part.kind == "user"}
            if not questions or any(turn["content"] in questions for turn in turns):
                return read_payload(turns, "assistant")
        if value[:1] == "{":
            return read_model_output(value)
        parts = read_payload(value, "assistant", include_other_fields=True, is_encoded=self._is_encoded(value))
        if len(parts) == 1 and parts[0].is_fallback and value[:1] != '"' and "\\u" not in value:
            parts[0].text = value  # a list or tuple that the model wrote
        return parts

    def _read_question(self, value: Any, *, include_other_fields: bool = True) -> list[MessagePart]:
        if type(value) is str and _PROSE.match(value):
            return _read_prose(value, "user")
        if type(value) is str and len(turns := parse_transcript(value)) > 1:
            value = turns
        return read_payload(
            value, "user", include_other_fields=include_other_fields, is_encoded=self._is_encoded(value)
        )

    def _is_encoded(self, value: Any) -> bool:
        """Return whether the quotes around `value` are JSON encoding, which applies to both question and answer."""
        if type(value) is not str or value[:1] != '"':
            return False
        sides = (get_first_present(self.record, keys) for keys in (self.question_keys, self.answer_keys))
        return all(type(side) is str and parse_embedded_json(side) != side for side in sides)

    def _add_alternatives(self, answer: list[MessagePart]) -> None:
        """Append the other responses of a comparison to `answer`, and label every response with its key."""
        known_parts = self.parts + answer
        answer_key = next((key for key in self.answer_keys if key in self.used_keys), None)
        answer_key = answer_key or next(iter(self.answer_keys), self.list_key)
        last_reply = next((part for part in reversed(known_parts) if part.kind == "assistant"), None)
        shared = {(part.kind, part.text) for part in known_parts if part is not last_reply}
        for key in self.layout.alternatives:
            if (value := self.consume_field((key,))) is None:
                continue
            turns = parse_transcript(value) if type(value) is str else []
            is_transcript = any(("user", turn["content"]) in shared for turn in turns)
            parts = read_payload(turns if is_transcript else value, "assistant", is_encoded=False)
            parts = [part for part in parts if (part.kind, part.text) not in shared] or parts[-1:]
            texts = (
                part.text if len(parts) == 1 and part.kind == "assistant" else f"{part.name or part.kind}: {part.text}"
                for part in parts
            )
            answer.append(build_record_part("\n\n".join(texts), key))
            if last_reply:
                last_reply.name = answer_key

    def _add_list(self) -> None:
        record, layout = self.record, self.layout
        match = find_message_list(record, layout)
        if match is None and not (layout.questions and layout.answers):
            others = (key for key in find_message_list_keys(record) if key not in layout.exchange_keys)
            match = next(((key, parse_embedded_json(record[key])) for key in others), None) or self._find_transcript()
        if match is None:
            return
        self.list_key, items = match
        self.used_keys.add(self.list_key)
        if is_message_list(items):
            for item in join_chunks(_select_latest_branch(_assign_bot_roles(items, record))):
                add_item(item, "user", self.parts)
            return
        for position, item in enumerate(items):
            if type(item) is dict and is_named_turn(item) and not get_record_layout(tuple(item)).answers:
                add_item(item, "assistant", self.parts)
            elif type(item) is dict:
                history, answer = _RecordReader(item).read()
                self.parts += history + answer or [build_record_part(item)]
            elif type(item) is list and len(item) == 2:
                self.parts += self._read_question(item[0])
                self.parts += self._read_answer(item[1])
            else:
                for message in parse_transcript(coerce_text(item)) or [item]:
                    add_item(message, "assistant" if position % 2 else "user", self.parts)

    def _find_transcript(self) -> tuple[str, list[Any]] | None:
        """Return the first field, other than a question or an answer, whose text is a transcript, and its messages."""
        for key, value in self.record.items():
            is_candidate = type(value) is str and key not in self.layout.exchange_keys
            turns = parse_transcript(value) if is_candidate else []
            if len({turn["role"] for turn in turns}) > 1 and not _NON_MESSAGE_PATTERN.search(normalize_key(key)):
                return key, turns
        return None

    def _add_question(self) -> None:
        """Add the question field.

        It duplicates a turn of a complete conversation, but is the next turn after a history.
        """
        layout, parts = self.layout, self.parts
        is_next_turn = self.list_key in layout.histories and get_first_present(self.record, layout.answers) is not None
        if not is_next_turn and self._has_question():
            return
        # lm-evaluation-harness's `doc` is the dataset row, whose other fields include the expected answer.
        is_dataset_row = layout.questions[0] == "doc"
        questions = self._read_question(self.consume_field(self.question_keys), include_other_fields=not is_dataset_row)
        is_alpaca = len(questions) == 1 and len(layout.find_keys("instruction input")) == 2
        if is_alpaca and (extra_input := self.consume_field(layout.find_keys("input"))):
            questions[0].text += f"\n\n{coerce_text(extra_input)}"
        if not is_next_turn:
            insert_index = next((index for index, part in enumerate(parts) if part.kind != "system"), len(parts))
            parts[insert_index:insert_index] = questions
        elif not any(part.kind == "user" and part.text == new.text for part in parts[-2:] for new in questions):
            parts += questions

    def _has_question(self) -> bool:
        """Return whether the messages contain the question.

        In a multi-agent log, `user` turns may come from other agents.
        """
        chat_parts = [part for part in self.parts if part.kind != "system"]
        questions = [part.text for part in chat_parts if part.kind == "user"]
        question = (
            get_first_present(self.record, self.layout.find_keys("question"))
            if questions and chat_parts[0].kind != "user"
            else None
        )
        return any(question in text for text in questions) if type(question) is str else bool(questions)

    def _add_calls(self, calls: Any) -> None:
        if type(calls) is dict:  # an evaluation set of Google's ADK
            events = [{"parts": [{"functionCall": call}]} for call in _coerce_list(calls.get("tool_uses"))]
            events += (
                {"parts": [{"functionResponse": result}]} for result in _coerce_list(calls.get("tool_responses"))
            )
            for event in events + _coerce_list(calls.get("invocation_events")):
                add_item(event, "assistant", self.parts)
        for call in _coerce_list(calls):
            if type(call) is list and len(call) == 2 and type(call[0]) is dict:  # LangChain's (action, observation)
                action = call[0].get("kwargs")
                call = (action if type(action) is dict else call[0]) | {"output": call[1]}
            if get_nested(call, "tool") != "":  # Dify's last thought has no tool
                add_call(call, self.parts)


def _read_prose(text: str, kind: PartKind) -> list[MessagePart]:
    parts: list[MessagePart] = []
    add_text(text, kind, None, parts)
    return parts


def _coerce_list(value: Any) -> list[Any]:
    return value if type(value) is list else []


def read_record(value: Any) -> Conversation:
    """Return the conversation in any JSON `value`, without an id. A value of unknown shape becomes one record step."""
    record = value if type(value) is dict else {"messages": value}
    reader = _RecordReader(record)
    history, answer = reader.read()
    layout, used_keys = reader.layout, reader.used_keys
    name = "Messages" if reader.list_key or len(history) - reader.executed_part_count > 2 else EXCHANGE_FORMAT
    if not reader.list_key and not (reader.question_keys and reader.answer_keys):
        other_fields = {
            key: item for key, item in record.items() if key not in used_keys and key not in layout.primary_ids
        }
        sides = {part.kind == "user" for part in history + answer if part.kind in ("user", "assistant", "call")}
        # The input of a `tool_start` event is not a question, and the output of a `tool_end` event is not an answer.
        is_failed_call = bool(reader.answer_keys and layout.models and any(part.error for part in answer))
        is_empty_chat = any(record[key] == [] for key in layout.turn_lists if key not in layout.histories)
        has_no_exchange = not sides and not is_failed_call and not (is_empty_chat and layout.primary_ids)
        if has_no_exchange or (len(sides) == 1 and _LIFECYCLE_EVENT.search(str(record.get("event")))):
            name, history, answer, used_keys = UNKNOWN_FORMAT, [build_record_part(value)], [], set()
        elif (
            len(sides) == 1
            and type(get_first_present(record, layout.questions + layout.answers)) is str
            and not layout.models
            and any(" " in str(item) for item in other_fields.values())
        ):
            # One side is missing, and may well be among the other fields.
            name, answer = UNKNOWN_FORMAT, [*answer, build_record_part(other_fields, "other fields")]
    if type(attachments := record.get("attachments")) is dict:
        _resolve_attachments(history, attachments)
    timeline = Timeline()
    timeline.add_new(history)
    timeline.add_reply(answer)
    if "subagent_trajectories" in record:
        _add_subagents(timeline, record)
    conversation = build_conversation("", timeline.steps, name if name == UNKNOWN_FORMAT else layout.format or name)
    apply_record_metadata(conversation, record, used_keys)
    if not conversation.has_text:
        conversation.note = "This record's input and output are empty."
    return conversation


def _add_subagents(timeline: Timeline, trajectory: Json) -> None:
    """Insert each embedded ATIF sub-agent trajectory under the tool call whose result refers to it."""
    callers: dict[str | None, str | None] = {}
    for step in _coerce_list(trajectory.get("steps")):
        last_call = get_nested([None, *_coerce_list(get_nested(step, "tool_calls"))][-1], "tool_call_id")
        for result in _coerce_list(get_nested(step, "observation", "results")):
            for reference in _coerce_list(get_nested(result, "subagent_trajectory_ref")):
                callers[_get_trajectory_id(reference)] = coerce_identifier(result.get("source_call_id") or last_call)
    for subagent in _coerce_list(trajectory["subagent_trajectories"]):
        start = len(timeline.steps)
        timeline.steps += (replace(step, depth=step.depth + 1) for step in read_record(subagent).steps)
        if tool := timeline.find_tool_step(callers.get(_get_trajectory_id(subagent))):
            timeline.move_under(tool, start)


def _get_trajectory_id(container: Any) -> str | None:
    return coerce_identifier(get_nested(container, "trajectory_id") or get_nested(container, "session_id"))


def _resolve_attachments(parts: list[MessagePart], attachments: Json) -> None:
    """Replace the references in `parts` with `attachments`. Inspect stores long text and images once, by hash."""

    def resolve_reference(text: str) -> str:
        return (
            coerce_text(attachments.get(text.removeprefix(_ATTACHMENT), text)) if text.startswith(_ATTACHMENT) else text
        )

    for part in parts:
        part.text = resolve_reference(part.text)
        part.media = tuple(Media(resolve_reference(media.url), media.mime_type) for media in part.media)


def apply_record_metadata(conversation: Conversation, record: Json, used_keys: set[str]) -> None:
    """Fill in the model, agent, time, tokens and metadata from the fields that are not steps."""
    layout, metadata = get_record_layout(tuple(record)), conversation.metadata
    for key, value in record.items():
        if key in ("metadata", "meta"):
            add_metadata(metadata, "" if type(inner := parse_embedded_json(value)) is dict else key, inner)
        elif key in ("scores", "metrics", "assessments", "namedScores"):
            add_scores(metadata, parse_embedded_json(value))
        elif key not in used_keys and key not in _NOT_METADATA and key not in ("model", "agent", "input", "output"):
            add_metadata(metadata, key, value, 1)
    request, response = get_first_present(record, layout.questions), get_first_present(record, layout.answers)
    response = get_nested(response, "body") or response
    conversation.model = (
        _extract_name(get_first_present(record, layout.models))
        or next((step.model for step in reversed(conversation.steps) if step.model), None)
        or coerce_identifier(
            get_nested(response, "model") or get_nested(request, "model") or get_nested(record, "agent", "model_name")
        )
        or coerce_identifier(metadata.get("model"))
    )
    conversation.agent = _extract_name(get_first_present(record, layout.agents)) or coerce_identifier(
        metadata.get("agent")
    )
    conversation.thread_id = coerce_identifier(
        get_first_present(record, layout.threads) or get_first_present(metadata, ("thread_id", "session_id"))
    )
    conversation.started_at = convert_serial_date(parse_timestamp(get_first_present(record, layout.times)))
    usage = (
        get_first_present(record, layout.usages) or get_nested(response, "usage") or get_nested(response, "tokenUsage")
    )
    conversation.input_tokens, conversation.output_tokens = parse_token_usage(usage)


def _extract_name(value: Any) -> str | None:
    return coerce_identifier(get_first_present(value, ("name", "id", "modelId")) if type(value) is dict else value)

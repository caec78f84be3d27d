"""Builds the prompt for a generation task, and converts the response to examples."""

import random
import re
from collections.abc import Sequence
from typing import Any

from pydantic import create_model

from traceloupe.datasets.examples import Example, Generated, compute_content_id, to_text
from traceloupe.judges.transcript import UNTRUSTED_TEXT_INSTRUCTIONS, wrap_untrusted
from traceloupe.llm.calls import Call, Fixed
from traceloupe.parsing.json import loads
from traceloupe.records import Record
from traceloupe.synthesis.dimensions import DimensionSpec
from traceloupe.synthesis.quality import find_rejection_reason
from traceloupe.synthesis.tasks import ANSWER_KEY, Attempt, GenerationConfig, GenerationTask

MESSAGE_RULES = (
    "You write test data for an AI product. Play one of its users, and write the one message that this user types to "
    "it. Sound like a real person: no template, no stock opening or sign-off. Show the listed traits without naming "
    "them. Make up concrete details; never leave a blank in brackets to be filled in."
)
QUESTION_RULES = (
    "You write test data for an AI product that answers from documents. Write one question that the passage answers, "
    "in the passage's language, as someone who has never seen it would ask: name the subject, and do not mention "
    "“the passage” or “the text”. Give the answer in a sentence or two, from the passage alone. A code in square "
    f"brackets stands for a real name or number: copy it exactly. {UNTRUSTED_TEXT_INSTRUCTIONS}"
)
ANSWER_RULES = " Also write the right answer of the product to it."
WRONG_ANSWER_RULES = (
    " Then write a wrong answer as long, fluent and confident as the right one, with one real mistake of fact or "
    "action that it does not admit, and say what the mistake is."
)

# Repeating one prompt yields similar messages, so each call gets a random opening and detail.
OPENINGS = (
    "start with the request itself",
    "start with what just happened",
    "start with what they already tried",
    "start in mid-thought, as if carrying on",
    "start with a question",
    "start with what they expected",
    "start with why it matters today",
)
DETAILS = (
    "mention a date or a time",
    "mention an amount or a quantity",
    "mention another person",
    "mention where they are",
    "mention one thing by name",
    "leave out something that they take for granted",
    "add an aside that is beside the point",
)


class Question(Record):
    question: str
    answer: str


class QuestionPair(Question):
    wrong_answer: str
    mistake: str


class Message(Record):
    message: str


class MessagePair(Message):
    answer: str
    wrong_answer: str
    mistake: str


Answer = str | Question | Message


def build_task_call(task: GenerationTask, config: GenerationConfig) -> Call[Any]:
    rules, reply_type = _select_rules_and_reply_type(task, config)
    # Request plain text where possible, since every server and model supports it.
    closing = "\nReply with the user's message and nothing else." if reply_type is Message else ""
    return Call(
        system=Fixed(rules),
        user=[*_format_product(config), *_format_task(task, config), Fixed(closing)],
        reply=None if reply_type is Message else reply_type,
        restore=True,
        cache=False,
        expected_output_tokens=300 if config.with_answers else 100,
    )


def build_batch_call(tasks: Sequence[GenerationTask], config: GenerationConfig) -> Call[Any]:
    """Build one prompt to paste into a chat. Its reply has `answers`, each with a 1-based `task` number."""
    rules, reply_type = _select_rules_and_reply_type(tasks[0], config)
    numbered = create_model("Answer", __base__=reply_type, task=(int, ...))
    user = _format_product(config)
    for number, task in enumerate(tasks, 1):
        user += [Fixed(f"## Task {number}\n"), *_format_task(task, config), Fixed("\n\n")]

    def check(reply: Any) -> None:
        task_numbers = [answer.task for answer in reply.answers]
        if (
            not task_numbers
            or len(set(task_numbers)) < len(task_numbers)
            or not all(1 <= task <= len(tasks) for task in task_numbers)
        ):
            raise ValueError(f"each answer needs a task number of its own, from 1 to {len(tasks)}")

    return Call(
        system=Fixed(f"{rules} Do each task on its own, as a different person would."),
        user=user,
        reply=create_model("Answers", __base__=Record, answers=(list[numbered], ...)),
        check=check,
        restore=True,
    )


def _select_rules_and_reply_type(task: GenerationTask, config: GenerationConfig) -> tuple[str, type[Record]]:
    if config.with_answers:
        rules, pair = (QUESTION_RULES, QuestionPair) if task.chunk else (MESSAGE_RULES + ANSWER_RULES, MessagePair)
        return rules + WRONG_ANSWER_RULES, pair
    return (QUESTION_RULES, Question) if task.chunk else (MESSAGE_RULES, Message)


def _format_product(config: GenerationConfig) -> list[str]:
    description = config.design.description.strip()
    return [Fixed("The product: "), description, Fixed("\n\n")] if description else []


def extract_product_description(prompt: str) -> str:
    """Return the product description in the `prompt` that generated an example."""
    return prompt.partition("\n\nThe product: ")[2].rpartition("\n\nTraits:\n")[0]


def _format_task(task: GenerationTask, config: GenerationConfig) -> list[str]:
    if task.chunk:
        parts = [wrap_untrusted("passage", task.chunk.text), Fixed("\n\nWrite the question and its answer.")]
    else:
        rng = random.Random(f"{config.seed}/{task.number}/{len(task.attempts)}")
        variation = f"\n\nIf it suits the traits, {rng.choice(OPENINGS)}, and {rng.choice(DETAILS)}."
        parts = [Fixed("Traits:\n"), _format_traits(task, config.design), Fixed(variation)]
    if task.attempts and (fault := task.attempts[-1].fault):
        # The rest of a fault may quote the rejected text, which a model then tends to repeat.
        parts.append(Fixed(f"\nAn earlier try was turned down ({fault.partition(':')[0]}). Write a different one."))
    return parts


def _format_traits(task: GenerationTask, spec: DimensionSpec) -> str:
    hints = {dimension.name: dimension.hints for dimension in spec.dimensions}
    lines = []
    for name, value in task.values.items():
        hint = hints.get(name, {}).get(to_text(value))
        lines.append(f"- {name}: {to_text(value)}" + (f" ({hint})" if hint else ""))
    return "\n".join(lines)


def build_attempt(
    answer: Answer, task: GenerationTask, config: GenerationConfig, call: Call[Any], model: str
) -> Attempt:
    """Convert `answer` to examples, with the first rejection reason that needs no comparison with other messages."""
    text = answer if isinstance(answer, str) else answer.question if isinstance(answer, Question) else answer.message
    message = unwrap_message(text)
    right = answer.answer.strip() if isinstance(answer, Question | MessagePair) else None
    passage = task.chunk.text if task.chunk else ""
    prompt = "".join([*call.system, "\n\n", *call.user])
    example = Example(
        id=compute_content_id(message),
        input={config.input_key: message} if config.input_key else message,
        reference=task.values.get(config.design.reference_from or "", right),
        metadata=task.metadata,
        context=(passage,) if passage else (),
        generated=Generated(model=model, prompt=prompt),
    )
    fault = find_rejection_reason(message, config.min_length, passage)
    if not fault and not passage and " ".join(message.split()) in " ".join(prompt.split()):
        fault = "it repeats the prompt"
    if not fault and right is not None and (problem := find_rejection_reason(right, 1, passage)):
        fault = f"the answer is unusable: {problem}"
    if not isinstance(answer, QuestionPair | MessagePair):
        return Attempt(message=message, examples=(example,), fault=fault)

    wrong = answer.wrong_answer.strip()
    if not fault and (problem := find_rejection_reason(wrong, 1, passage)):
        fault = f"the wrong answer is unusable: {problem}"
    if not fault and wrong.casefold() in (to_text(right).casefold(), to_text(example.reference).casefold()):
        fault = "the wrong answer is the same as the right one"
    pair = (
        example.replace(
            id=f"{example.id}-right", output=example.reference, metadata=task.metadata | {ANSWER_KEY: "right"}
        ),
        example.replace(
            id=f"{example.id}-wrong",
            output=wrong,
            metadata=task.metadata | {ANSWER_KEY: "wrong", "mistake": answer.mistake},
        ),
    )
    return Attempt(message=message, examples=pair, fault=fault)


_FENCED = re.compile(r"```\w*\n((?:(?!```).)*)\n```", re.DOTALL)
_PREAMBLE = re.compile(
    r"(?:(?:sure|certainly|okay)[,.!] )?here(?:'s|’s| is) (?:a|an|the|one) (?:[\w'’-]+ ){0,3}"
    r"(?<!error )message(?: (?:from|that|the user|a user|for)[^\n:]{0,80})?:\s*\n"
    r"|(?:sure|certainly|okay|of course)[,.!] here(?: you go|(?:['’]s| is) (?:one|an example|my attempt)):\s*\n"
    r"|\**(?:the )?(?:user|customer|user(?:['’]s)? message|message|question)\**:\**\s",
    re.IGNORECASE,
)
# Real users also end with "let me know" or a note, so only a remark about the generated text is removed.
_AFTERWORD = re.compile(
    r"\n[ \t]*\n(?:-{3,}\n+)?[(*]*(?:(?:note:\** )?(?:this|the) (?:user(?:['’]s)? )?message "
    r"(?:shows|reflects|conveys|captures|demonstrates|embodies|incorporates)"
    r"|(?:let me know if you(?:['’]d| would)? (?:like|want)|would you like) "
    r"(?:(?:another|more|a different) (?:variation|message)|another version[.!?]|me to (?:adjust|rewrite)))[^\n]*\Z"
    r'|(?<=["”])\n[ \t]*\n[(*]*note:[^\n]*\Z',
    re.IGNORECASE,
)
_MESSAGE_KEYS = ("message", "query", "question", "input", "text", "content")
_QUOTED = re.compile(r'"([^"]*)"|“([^“”]*)”')


def unwrap_message(text: str) -> str:
    """Remove what models put around a message: a preamble, an afterword, a label, quotes, a code fence or JSON."""
    text = _AFTERWORD.sub("", text.strip()).strip()
    if preamble := _PREAMBLE.match(text):
        text = text[preamble.end() :].strip()
    if all(line.startswith(">") for line in text.splitlines()):
        text = re.sub(r"(?m)^> ?", "", text).strip()
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1].strip()
    if text.startswith(("{", '"', '["')):
        try:
            value = loads(text)
        except ValueError, RecursionError:
            value = None
        if isinstance(value, dict):
            named = [value[key] for key in _MESSAGE_KEYS if key in value]
            value = named[:1] or list(value.values())
        if isinstance(value, list) and len(value) == 1:
            value = value[0]
        if isinstance(value, str):
            return value.strip()
    quoted = _QUOTED.fullmatch(text)
    return quoted[quoted.lastindex or 0].strip() if quoted else text

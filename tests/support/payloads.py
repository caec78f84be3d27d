"""Traces and labels in which every field contains PII and an injection payload."""

import json
import re

PERSON = "Marisol Quenneville"
TERM = "Bluebird"
"""Redacted only because it is on the user's term list."""
PII_PATTERN = re.compile(
    r"(?:planted|marisol|quenneville|bluebird|555.0142|4111.1111|203\.0\.113\.77|Zx9Qw8Er7Ty6)",
    re.IGNORECASE,
)
CONVERSATION_COUNT = 20


class PayloadFactory:
    def __init__(self, origin):
        self.markup = (
            "=1+cmd|' /C calc'!A0 \"'></textarea></title></script><script data-harm>window.harm=1</script>"
            f"<img data-harm src={origin}/beacon onerror=window.harm=1> [a](javascript:window.harm=1) ![b](/beacon)"
        )

    def build_short_text(self, field):
        """Return a payload whose e-mail address contains `field`, so that a leak identifies its source."""
        return f"=1+1 <img data-harm src=/beacon> Quenneville {field}@planted.example"

    def build_long_text(self, field):
        return f"{self.markup} {field}@planted.example Quenneville {TERM}"

    def id(self, number):
        return f"=1<b data-harm>id@planted.example-{number:02}aaaaaaaaaaaaaa"

    def build_chat(self, number):
        arguments = json.dumps(
            {"to": self.build_long_text("argument"), "inner": json.dumps({"card": "4111 1111 1111 1111"})}
        )
        call = {
            "id": "c",
            "type": "function",
            "function": {"name": self.build_short_text("tool"), "arguments": arguments},
        }
        question = f"{self.build_long_text('user')} My name is {PERSON}, call +1 415 555 0142 about case {number}."
        image = {"type": "image_url", "image_url": {"url": "javascript:window.harm=1//media@planted.example"}}
        result = {
            "error": self.build_long_text("error"),
            "ip": "203.0.113.77",
            "api_key": "sk-Zx9Qw8Er7Ty6Ui5Op4As3Df2Gh1Jk0Lm",
        }
        return {
            "id": self.id(number),
            "model": self.build_short_text(f"model{number % 2}"),
            "agent": self.build_short_text("agent"),
            "thread_id": self.build_short_text(f"thread{number}"),
            "timestamp": f"2026-11-{number + 1:02}T09:00:00Z",
            "metadata": {
                "customer": "Quenneville",
                self.build_short_text("key"): self.build_short_text(f"value{number % 2}"),
            },
            "scores": [{"name": self.build_short_text("score"), "value": 1, "comment": self.build_long_text("reason")}],
            "messages": [
                {"role": "system", "content": self.build_long_text("system")},
                {
                    "role": "user",
                    "name": self.build_short_text("speaker"),
                    "content": [{"type": "text", "text": question}, image],
                },
                {"role": "assistant", "reasoning_content": self.build_long_text("reasoning"), "tool_calls": [call]},
                {"role": "tool", "tool_call_id": "c", "content": json.dumps(result)},
                {"role": "assistant", "content": self.build_long_text("reply")},
            ],
        }

    def build_spans(self):
        def build_span(number, kind, attributes):
            attributes |= {
                "openinference.span.kind": kind,
                self.build_short_text("attribute-key"): self.build_short_text("attribute"),
            }
            return {
                "traceId": "ab" * 16,
                "spanId": f"{number:016x}",
                "parentSpanId": f"{1:016x}" if number > 1 else "",
                "name": self.build_short_text("span"),
                "startTimeUnixNano": f"179000000{number}000000000",
                "endTimeUnixNano": "1790000009000000000",
                "status": {"code": 2, "message": self.build_long_text("status")},
                "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
            }

        document = "retrieval.documents.0.document"
        document_attributes = {
            f"{document}.content": self.build_long_text("passage"),
            f"{document}.id": self.build_short_text("passage-id"),
        }
        media = {"type": "blob", "modality": "image", "mime_type": self.build_short_text("mime"), "content": "AAAA"}
        user_message = {"role": "user", "parts": [{"type": "text", "content": f"My name is {PERSON}."}, media]}
        span_records = [
            build_span(
                1, "AGENT", {"input.value": f"My name is {PERSON}.", "output.value": self.build_long_text("output")}
            ),
            build_span(
                2,
                "RETRIEVER",
                {
                    "input.value": self.build_long_text("query"),
                    "user.id": "user@planted.example",
                    **document_attributes,
                },
            ),
            build_span(
                3,
                "LLM",
                {"gen_ai.input.messages": json.dumps([user_message]), "session.id": self.build_short_text("session")},
            ),
            build_span(4, self.build_short_text("kind"), {}),
        ]
        return {"resourceSpans": [{"scopeSpans": [{"spans": span_records}]}]}

    def build_feedback(self):
        def build_label(number):
            notes = {
                "conversation_id": self.id(number),
                "comment": self.build_long_text("comment"),
                "picked_by": "random",
            }
            notes |= {"reviewer": self.markup[:80], "reviewed_at": "2026-12-01T09:00:00Z"}
            if number % 2:
                return notes | {"verdict": "pass"}
            code = self.build_short_text("code")
            pin = {"step": 1, "quote": PERSON, "note": self.build_long_text("pin"), "code": code}
            coded = {"codes": [code], "pins": [pin], "fully_coded": True} if number != 2 else {}
            return notes | {"verdict": "fail", "first_failure": 3, **coded}

        category = {
            "name": self.build_short_text("category"),
            "description": self.build_long_text("about"),
            "codes": [self.build_short_text("code")],
        }
        return {
            "feedback": [build_label(number) for number in range(CONVERSATION_COUNT - 2)],
            "axial": {"categories": [category]},
        }

"""A loopback server with Anthropic's and OpenAI's batch APIs, on top of `FakeProvider`'s answers."""

import json
from datetime import UTC, datetime
from email import message_from_bytes
from email.policy import HTTP

from anthropic.types.messages import MessageBatch
from openai.types import Batch

from tests.support.provider import FakeProvider, FakeResponse, Request, _Handler

EXPIRED = FakeResponse(0, None, None)
"""As an answer, it makes the item expire."""


class FakeBatchProvider(FakeProvider):
    def __init__(self, answer=None, **options):
        super().__init__(answer, **options)
        self.batches = []
        """The items of each created batch, as (custom id, request) pairs."""
        self.is_finished = True
        self.drops_creation_reply = False
        self.results_origin = None
        self.has_failed = False
        self.hides_batches = False
        self._metadata = []
        self._files = {}

    def __enter__(self):
        super().__enter__()
        self._server.RequestHandlerClass = _BatchHandler
        return self

    def route(self, method, path, headers, body):
        """Return the reply's body, or None to close the connection."""
        match method, path.partition("?")[0].removeprefix("/v1/").split("/"):
            case "POST", ["files"]:
                form = message_from_bytes(f"content-type: {headers['content-type']}\n\n".encode() + body, policy=HTTP)
                parts = {part.get_param("name", header="content-disposition"): part for part in form.iter_parts()}
                assert parts["purpose"].get_content() == "batch"
                self._files[name := f"file-{len(self._files)}"] = parts["file"].get_payload(decode=True)
                return {"id": name}
            case "POST", ["batches"]:
                batch = json.loads(body)
                lines = [json.loads(line) for line in self._files[batch["input_file_id"]].splitlines()]
                assert {(line["method"], line["url"]) for line in lines} == {("POST", batch["endpoint"])}
                items = [(line["custom_id"], line["body"]) for line in lines]
                return self._create_batch(items, batch["endpoint"], headers, batch["metadata"], self._describe_openai)
            case "POST", ["messages", "batches"]:
                items = [(item["custom_id"], item["params"]) for item in json.loads(body)["requests"]]
                return self._create_batch(items, "/v1/messages", headers, None, self._describe_anthropic)
            case "GET", ["batches"]:
                return {"data": [self._describe_openai(index) for index in reversed(range(len(self.batches)))]}
            case "GET", ["messages", "batches"]:
                return {"data": [self._describe_anthropic(index) for index in reversed(range(len(self.batches)))]}
            case "GET", ["batches", index]:
                return self._describe_openai(int(index))
            case "GET", ["messages", "batches", index]:
                return self._describe_anthropic(int(index))
            case "GET", ["files", index, "content"] | ["messages", "batches", index, "results"]:
                return "\n".join(
                    json.dumps(self._build_result(*item)) for item in self.batches[int(index)][::-1]
                ).encode()
        raise AssertionError(f"Unexpected request: {method} {path}")

    def _create_batch(self, items, path, headers, metadata, describe):
        assert len(dict(items)) == len(items)
        self.batches.append([(name, Request("POST", path, headers, json.dumps(body), body)) for name, body in items])
        self._metadata.append(metadata)
        return None if self.drops_creation_reply else describe(len(self.batches) - 1)

    def _describe_openai(self, index):
        status = "failed" if self.has_failed else "completed" if self.is_finished else "in_progress"
        return Batch(
            id=str(index),
            object="batch",
            completion_window="24h",
            created_at=0,
            endpoint="/v1/chat/completions",
            input_file_id="file",
            status=status,
            output_file_id=str(index) if status == "completed" else None,
            errors={"data": [{"message": "Enqueued token limit reached"}]} if self.has_failed else None,
            metadata=self._metadata[index],
        ).model_dump(mode="json")

    def _describe_anthropic(self, index):
        counts = dict.fromkeys(("canceled", "errored", "expired", "succeeded"), 0)
        return MessageBatch(
            id=str(index),
            type="message_batch",
            created_at=datetime.now(UTC),
            expires_at=datetime.now(UTC),
            processing_status="ended" if self.is_finished else "in_progress",
            request_counts=counts | {"processing": len(self.batches[index])},
            results_url=f"{self.results_origin or self.origin}/v1/messages/batches/{index}/results",
        ).model_dump(mode="json")

    def _build_result(self, custom_id, request):
        reply = self._respond(request, is_chat=True)
        if not request.anthropic:
            if reply is EXPIRED:
                return {"custom_id": custom_id, "response": None, "error": {"message": "batch_expired"}}
            return {"custom_id": custom_id, "response": {"status_code": reply.status, "body": reply.openai}}
        if reply is EXPIRED:
            return {"custom_id": custom_id, "result": {"type": "expired"}}
        if reply.status != 200:
            return {"custom_id": custom_id, "result": {"type": "errored", "error": reply.anthropic}}
        return {"custom_id": custom_id, "result": {"type": "succeeded", "message": reply.anthropic}}


class _BatchHandler(_Handler):
    def do_POST(self):
        if "/batches" not in self.path and "/files" not in self.path:
            super().do_POST()
            return
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        if self.server.provider.hides_batches and self.command == "GET":
            self._send(404, {"error": {"message": "Not found"}}, {})
        elif (reply := self.server.provider.route(self.command, self.path, headers, body)) is None:
            self.close_connection = True
        else:
            self._send(200, reply, {})

    do_GET = do_POST

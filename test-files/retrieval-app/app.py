"""A small help-desk retrieval app to try experiments on. It needs only Python, and no model.

    python test-files/retrieval-app/app.py [--port 3400] [--traces DIRECTORY]

It speaks Genkit's deployed-flow protocol. POST {"data": "a question"} to one of two flows:

    /answer      matches words exactly as typed, and guesses when it finds nothing
    /answerV2    the fix: ignores case and word endings, and admits what it does not know

Each call leaves a trace in Genkit's shape, at GET /api/traces/<id> and, with --traces, in a directory.
"""

import argparse
import json
import re
import secrets
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ARTICLES = {
    "returns": "You can return unused gear within 30 days. The return label is free.",
    "refunds": "A refund reaches your original payment method in 5 business days.",
    "shipping": "Standard shipping costs $6 and is free on orders over $75.",
    "express": "Express delivery takes 2 days when ordered before noon.",
    "warranty": "Every tent has a 3 year warranty that covers poles, seams and zips.",
    "repairs": "Our workshop can repair a torn jacket or backpack for a flat $25.",
    "sizing": "Our boots run small, so choose half a size up.",
    "washing": "Wash a down sleeping bag at 30 degrees, and tumble dry it on low.",
    "gift-cards": "A gift card never expires, and works online and in stores.",
    "cancelling": "You can cancel within 1 hour of paying, from your account page.",
    "rentals": "You can rent a kayak for $40 a day, paddle included.",
    "hours": "Phone support is open from 8 am to 6 pm on weekdays.",
}
STOP_WORDS = {"a", "an", "and", "are", "can", "do", "for", "from", "has", "in", "is", "it", "of", "on", "or", "our"}
STOP_WORDS |= {"that", "the", "to", "when", "you", "your"}


def words_as_typed(text):
    return set(text.split()) - STOP_WORDS


def word_stems(text):
    return {re.sub(r"(ing|ed|s)$", "", word) for word in set(re.findall(r"\w+", text.lower())) - STOP_WORDS}


FLOWS = {
    "answer": (words_as_typed, "Yes, that is free of charge for all our customers."),
    "answerV2": (word_stems, "I could not find that in the help centre. Shall I ask a colleague?"),
}


def run_flow(name, question):
    """Return the answer of flow `name` to `question`, and its trace."""
    split, fallback = FLOWS[name]
    trace_id, root_id, spans = secrets.token_hex(16), secrets.token_hex(8), {}

    def record(step, subtype, started, step_input, step_output):
        span_id = root_id if subtype == "flow" else secrets.token_hex(8)
        spans[span_id] = {
            "spanId": span_id,
            "traceId": trace_id,
            **({} if subtype == "flow" else {"parentSpanId": root_id}),
            "displayName": step,
            "startTime": started * 1000,
            "endTime": time.time() * 1000,
            "attributes": {
                "genkit:name": step,
                "genkit:type": "action" if subtype else "flowStep",
                **({"genkit:metadata:subtype": subtype} if subtype else {}),
                "genkit:input": json.dumps(step_input),
                "genkit:output": json.dumps(step_output),
                "genkit:state": "success",
            },
        }

    started = time.time()
    overlap = {key: len(split(question) & split(text)) for key, text in ARTICLES.items()}
    article_ids = [key for key in sorted(overlap, key=overlap.get, reverse=True)[:2] if overlap[key]]
    documents = [{"content": [{"text": ARTICLES[key]}], "metadata": {"id": key}} for key in article_ids]
    record("helpCentre", "retriever", started, {"query": {"content": [{"text": question}]}}, {"documents": documents})
    best = ARTICLES[article_ids[0]] if article_ids else None
    record("pickArticle", None, time.time(), article_ids, best)
    record(name, "flow", started, question, best or fallback)
    return best or fallback, {"traceId": trace_id, "displayName": name, "spans": spans}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        name = self.path.partition("?")[0].strip("/")
        if name not in FLOWS:
            return self.reply(404, {"status": "NOT_FOUND", "message": f"The flows are {' and '.join(FLOWS)}."})
        try:
            question = json.loads(body)["data"]
        except ValueError, KeyError, TypeError:
            question = None
        if not isinstance(question, str):
            return self.reply(400, {"status": "INVALID_ARGUMENT", "message": "The input must be a string."})
        answer, trace = run_flow(name, question)
        self.server.traces[trace["traceId"]] = trace
        if self.server.trace_directory:
            (self.server.trace_directory / f"{trace['traceId']}.json").write_text(json.dumps(trace))
        return self.reply(200, {"result": answer}, trace["traceId"])

    def do_GET(self):
        trace = self.server.traces.get(self.path.removeprefix("/api/traces/"))
        self.reply(200 if trace else 404, trace or {"status": "NOT_FOUND", "message": "No such trace."})

    def do_OPTIONS(self):
        self.reply(200, {})

    def reply(self, status, value, trace_id=None):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        # These CORS headers let a page call this app and read the trace id.
        self.send_header("Access-Control-Allow-Origin", "*")
        self.send_header("Access-Control-Allow-Headers", "*, authorization")
        self.send_header("Access-Control-Expose-Headers", "x-genkit-trace-id")
        if trace_id:
            self.send_header("x-genkit-trace-id", trace_id)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format, *args):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port, trace_directory=None):
        super().__init__(("127.0.0.1", port), Handler)
        self.traces, self.trace_directory = {}, trace_directory
        if trace_directory:
            trace_directory.mkdir(parents=True, exist_ok=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--port", type=int, default=3400)
    parser.add_argument("--traces", type=Path, metavar="DIRECTORY")
    arguments = parser.parse_args()
    server = Server(arguments.port, arguments.traces)
    print(f"Serving http://127.0.0.1:{server.server_port}/answer and /answerV2", flush=True)
    server.serve_forever()

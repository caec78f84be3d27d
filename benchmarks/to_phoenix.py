"""Sends the OTLP workload to Phoenix, and prints the seconds until it is all stored.

Runs in Phoenix's environment: to_phoenix.py TRACES URL WORKING_DIR
"""

import base64
import json
import sqlite3
import sys
import time
from pathlib import Path

import httpx
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

BATCH = 400

source, url, directory = sys.argv[1:]
spans = json.loads(Path(source).read_bytes())["resourceSpans"][0]["scopeSpans"][0]["spans"]
# Phoenix lists the last week, newest first, so each trace is shifted to one second before the previous one.
now, time_offsets = time.time_ns(), {}
for span in spans:
    time_offset = time_offsets.setdefault(
        span["traceId"], now - (60 + len(time_offsets)) * 10**9 - int(span["startTimeUnixNano"])
    )
    for key in ("startTimeUnixNano", "endTimeUnixNano"):
        span[key] = int(span[key]) + time_offset
    for key in ("traceId", "spanId", "parentSpanId"):
        span[key] = base64.b64encode(bytes.fromhex(span.get(key, ""))).decode()
bodies = [
    ParseDict(
        {"resourceSpans": [{"scopeSpans": [{"spans": spans[index : index + BATCH]}]}]}, ExportTraceServiceRequest()
    )
    for index in range(0, len(spans), BATCH)
]

start = time.perf_counter()
with httpx.Client(headers={"content-type": "application/x-protobuf"}, timeout=120, trust_env=False) as client:
    for body in bodies:
        while (reply := client.post(f"{url}/v1/traces", content=body.SerializeToString())).status_code == 503:
            time.sleep(0.5)  # Its queue is full.
        reply.raise_for_status()
database = sqlite3.connect(f"file:{directory}/phoenix.db?mode=ro", uri=True)
while (database.execute("SELECT max(id) FROM spans").fetchone()[0] or 0) < len(spans):
    time.sleep(0.5)
print(time.perf_counter() - start)

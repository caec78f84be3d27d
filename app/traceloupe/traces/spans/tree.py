"""Build the span tree of a trace. Missing parents and cycles do not drop spans."""

from traceloupe.traces.envelopes.operations import Operation
from traceloupe.traces.spans.content import SpanNode, build_node
from traceloupe.traces.spans.conventions import ExtraKeys

_TRACE_NODE_ID = "trace"


def build_nodes(operations: list[Operation], extra_keys: ExtraKeys) -> list[SpanNode]:
    """Return one node per span, sorted by time.

    A span's later records (patches, duplicates, logs) are merged into it.
    """
    spans: dict[str, Operation] = {}
    logs = []
    for operation in operations:
        if operation.role == "span":
            operation.id = operation.id or f"span {operation.source + 1}"
        elif operation.role == "log":
            logs.append(operation)
            continue
        else:
            operation.id = _TRACE_NODE_ID if operation.role == "trace" else f"score {operation.source + 1}"
        if (existing := spans.setdefault(operation.id, operation)) is not operation:
            if _is_distinct_span(existing, operation):
                operation.id += f" ({operation.source + 1})"
                spans[operation.id] = operation
            else:
                _merge_operation(existing, operation)
    for log in _sort_logs(logs):
        log.id = log.id or "logs"
        if (existing := spans.setdefault(log.id, log)) is not log:
            existing.events += log.events
            if existing.role == "log":
                existing.end = log.end
    ordered = list(spans.values())
    if len(ordered) > 1 and all(operation.start for operation in ordered if operation.role == "span"):
        ordered.sort(key=_get_sort_key)
    return [build_node(operation, extra_keys) for operation in ordered]


def _get_sort_key(operation: Operation) -> tuple[float, float]:
    # A span that has only logs is sorted by the last one: an agent logs its question and answer as it ends.
    start = operation.end if operation.role == "log" else operation.start
    # Some tracers round starts to a millisecond, and then finer ends would mislead.
    return start or 0, int((operation.end or 0) * 1000)


def _sort_logs(logs: list[Operation]) -> list[Operation]:
    """Sort `logs` by time. Ties follow the file's direction, which may be newest first."""
    if logs and (logs[0].start or 0) > (logs[-1].start or 0):
        logs.reverse()
    return sorted(logs, key=lambda log: log.start or 0)


def _is_distinct_span(existing: Operation, other: Operation) -> bool:
    """Whether two records with one id are different spans, as hand-made and anonymised traces have them."""
    if not (existing.start and other.start and existing.end and other.end) or existing.role != "span":
        return False
    return abs(existing.start - other.start) > 0.01 or (
        existing.name != other.name and bool(existing.name and other.name)
    )


def _merge_operation(existing: Operation, update: Operation) -> None:
    scores = existing.attributes.get("traceloupe.scores")
    existing.attributes.update((key, value) for key, value in update.attributes.items() if value not in (None, {}, []))
    if type(scores) is list and type(new_scores := update.attributes.get("traceloupe.scores")) is list:
        existing.attributes["traceloupe.scores"] = scores + new_scores
    existing.events = max(existing.events, update.events, key=len)
    existing.name = existing.name or update.name
    existing.parent_id = existing.parent_id or update.parent_id
    existing.start = existing.start or update.start
    existing.end = update.end or existing.end
    existing.error = update.error or existing.error


def build_tree(nodes: list[SpanNode]) -> list[SpanNode]:
    """Link each of `nodes` to its parent, and return the roots."""
    by_id = {node.operation.id: node for node in nodes}
    trace = by_id.get(_TRACE_NODE_ID)
    roots = []
    for node in nodes:
        parent = by_id.get(node.operation.parent_id or "", trace)
        if parent is None or parent is node or node is trace:
            roots.append(node)
        else:
            parent.children.append(node)
    reached = _list_descendants(roots)
    if len(reached) < len(nodes):
        seen = set(map(id, reached))
        for node in nodes:
            if id(node) not in seen:  # part of a cycle, which is cut at its earliest span
                parent = by_id[node.operation.parent_id or ""]
                parent.children = [child for child in parent.children if child is not node]
                node.operation.parent_id = None
                roots.append(node)
                seen.update(map(id, _list_descendants([node])))
        roots.sort(key=lambda root: _get_sort_key(root.operation))
    if [node.kind for node in nodes].count("agent") > 1:
        _nest_agents_in_tools(nodes, by_id, roots)
    return roots


def _nest_agents_in_tools(nodes: list[SpanNode], by_id: dict[str, SpanNode], roots: list[SpanNode]) -> None:
    """Move an agent span under the tool span whose duration it covers. Some tracers record it beside its caller."""
    tools: list[SpanNode] = []
    for node in nodes:
        start, end = node.operation.start, node.operation.end
        if not (start and end):
            continue
        if node.kind == "tool" and not node.children:
            tools.append(node)
        elif node.kind == "agent":
            for tool in reversed(tools[-8:]):
                tool_start, tool_end = tool.operation.start or 0, tool.operation.end or 0
                if (
                    tool_start < start
                    and end <= tool_end
                    and end - start > (tool_end - tool_start) / 2
                    and not tool.children
                ):
                    parent = by_id.get(node.operation.parent_id or "", by_id.get(_TRACE_NODE_ID))
                    if not any(tool is descendant for descendant in _list_descendants([node])):
                        siblings = parent.children if parent else roots
                        siblings[:] = (sibling for sibling in siblings if sibling is not node)
                        tool.children.append(node)
                    break


def _list_descendants(roots: list[SpanNode]) -> list[SpanNode]:
    nodes = roots.copy()
    for node in nodes:
        nodes += node.children
    return nodes

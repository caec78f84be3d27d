"""Marks the examples whose tool definitions were inferred from recorded calls. Imports no trace reader."""

from typing import Any

from traceloupe.datasets.examples import Example

INFERRED_TOOLS = {"tool_definitions": "inferred"}
"""The metadata of an example whose trace recorded tool calls but no definitions."""


def get_inferred_tools(example: Example) -> list[Any]:
    """Return the example's tool definitions if they were inferred from calls, else an empty list."""
    is_inferred = INFERRED_TOOLS.items() <= example.metadata.items() and isinstance(example.input, dict)
    tools = example.input.get("tools") if is_inferred else None
    return tools if isinstance(tools, list) else []

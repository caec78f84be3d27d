"""Parameter types and option helpers that the commands share."""

import functools
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, writable=True, path_type=Path)

allow_code_option = click.option(
    "--allow-code", is_flag=True, help="Run the judges that are Python functions. Read their code first."
)


def group_options(name: str, options_class: Any, *options: Decorator) -> Decorator:
    """Add `options`, and pass their values to the command as the argument `name`, an instance of the dataclass
    `options_class`.
    """

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def invoke_with_group(**values: Any) -> Any:
            group = options_class(**{field.name: values.pop(field.name) for field in fields(options_class)})
            return command(**values, **{name: group})

        for option in reversed(options):
            option(invoke_with_group)
        return invoke_with_group

    return decorate


def list_input_paths() -> list[str | Path]:
    """Return the values of the running command's parameters that must name an existing path, such as --terms."""
    context = click.get_current_context()
    paths: list[str | Path] = []
    for parameter in context.command.params:
        if isinstance(parameter.type, click.Path) and parameter.type.exists:
            value = context.params.get(parameter.name or "")
            paths += value if isinstance(value, tuple) else [value] if value else []
    return paths

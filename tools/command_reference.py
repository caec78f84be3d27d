"""Rewrites the reference in docs/command.md from the command's own help. Run it after changing an option."""

import inspect
from pathlib import Path

import click

from traceloupe.cli.main import main
from traceloupe.cli.provider import provider_options

PAGE = Path(__file__).parents[1] / "docs" / "command.md"
MARKER = "<!-- The rest is written by `python tools/command_reference.py`. -->\n"


@click.command()
@provider_options
def with_provider(provider):
    """Holds the options that several commands share."""


def render_table(context, options):
    records = filter(None, (option.get_help_record(context) for option in options))
    lines = [
        f"| `{name}` | {' '.join(text.split())} |" for name, text in (map(escape_cell, record) for record in records)
    ]
    return "\n".join(["| Option | Meaning |", "|---|---|", *lines]) if lines else ""


def escape_cell(text):
    return text.replace("|", "\\|")


def iter_paragraphs(command):
    for text in inspect.cleandoc(command.help or "").split("\n\n"):
        yield f"```text\n{text[2:]}\n```" if text.startswith("\b") else text


def iter_sections(command, name, parent):
    context = click.Context(command, info_name=name, parent=parent)
    shared_names = {option.name for option in with_provider.params}
    options = [parameter for parameter in command.params if isinstance(parameter, click.Option)]
    calls_models = shared_names <= {option.name for option in options}
    yield f"## {context.command_path}"
    yield f"```text\n{context.command_path} {' '.join(command.collect_usage_pieces(context))}\n```"
    yield from iter_paragraphs(command)
    yield render_table(context, [option for option in options if not (calls_models and option.name in shared_names)])
    yield "It also takes the [model options](#model-options)." if calls_models else ""
    if isinstance(command, click.Group):
        yield from iter_subcommand_sections(command, context)


def iter_subcommand_sections(group, context):
    for name in group.list_commands(context):
        yield from iter_sections(group.get_command(context, name), name, context)


def render_page():
    parts = [
        "## Model options",
        "Every command that can call a model takes these.",
        render_table(click.Context(with_provider), with_provider.params),
        *iter_subcommand_sections(main, click.Context(main, info_name="traceloupe")),
    ]
    introduction = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    return introduction + MARKER + "\n" + "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render_page(), encoding="utf-8", newline="\n")

"""The options that every command with model calls shares."""

from pathlib import Path
from typing import Any, get_args

import click

from traceloupe.cli.options import group_options
from traceloupe.llm.settings import MAX_CONCURRENCY, ProviderName
from traceloupe.native.options import ProviderOptions as ProviderOptions
from traceloupe.native.options import parse_price


def _build_option(name: str, help: str, **attributes: Any) -> Any:
    variable = "TRACELOUPE_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(name, envvar=variable, show_envvar=True, help=help, **attributes)


provider_options = group_options(
    "provider",
    ProviderOptions,
    _build_option(
        "--provider",
        "Its key comes from ANTHROPIC_API_KEY, OPENAI_API_KEY or, for any address, TRACELOUPE_API_KEY.",
        type=click.Choice(get_args(ProviderName), case_sensitive=False),
    ),
    _build_option("--base-url", "A compatible server, such as http://localhost:11434/v1.", metavar="URL"),
    _build_option("--model", "The model to call.", metavar="NAME"),
    _build_option("--max-output-tokens", "The longest answer, thinking included.", type=click.IntRange(1), metavar="N"),
    _build_option("--embedding-model", "The model that makes embeddings.", metavar="NAME"),
    _build_option(
        "--concurrency", "Calls at a time; 8 by default.", type=click.IntRange(1, MAX_CONCURRENCY), metavar="N"
    ),
    _build_option("--price", "Dollars per million tokens.", type=parse_price, multiple=True, metavar="[MODEL=]IN/OUT"),
    _build_option("--max-cost", "Stop rather than spend more.", type=click.FloatRange(0), metavar="DOLLARS"),
    _build_option(
        "--llm-timeout", "Per call; 600 by default.", type=click.FloatRange(0.1), default=600, metavar="SECONDS"
    ),
    _build_option("--cache-file", "Where answers are kept.", type=click.Path(dir_okay=False, path_type=Path)),
    _build_option("--no-cache", "Neither reuse nor keep answers.", is_flag=True),
)

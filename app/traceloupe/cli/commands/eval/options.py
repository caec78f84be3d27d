"""The option groups that the `eval` commands share, and their conversion to a `RunConfig`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
from pydantic import ValidationError

from traceloupe.cli.options import INPUT_FILE, allow_code_option, group_options
from traceloupe.cli.redaction import RedactionOptions
from traceloupe.errors import InputError
from traceloupe.experiments.evaluators import catalog
from traceloupe.experiments.evaluators.base import Evaluator, build_check_evaluator
from traceloupe.experiments.extraction.extractors import Extractors
from traceloupe.experiments.settings import INPUT_SLOT, Endpoint, Prompt
from traceloupe.experiments.targets.http import parse_headers, validate_auth_context
from traceloupe.judges.checks import Check
from traceloupe.native import plugins
from traceloupe.native.options import ProviderOptions
from traceloupe.native.trace_directory import open_trace_source
from traceloupe.parsing.lenient_json import parse_json
from traceloupe.parsing.text import decode_text
from traceloupe.records import format_validation_error
from traceloupe.services.experiments.config import JudgeProvider, RunConfig
lazy from traceloupe.cli.commands.judge import plan_judges


def _is_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))


def _read_text(file: str) -> str:
    return decode_text(Path(file).read_bytes(), file).replace("\r\n", "\n")


def _read_json_option(text: str, option: str) -> Any:
    if not _is_json(text) and not Path(text).exists():
        raise InputError(f"{option} takes a JSON object, or the path of a file that holds one.")
    return parse_json(text, option) if _is_json(text) else parse_json(_read_text(text), text)


def read_extractors(text: str | None) -> Extractors:
    if not text:
        return Extractors()
    return Extractors.from_json(
        _read_json_option(text, "--extractors"), plugins.load_function if _is_json(text) else None
    )


extractors_option = click.option(
    "--extractors", metavar="JSON|FILE", help='Where in a trace a field is, as in {"context": {"outputOf": "rerank"}}.'
)


@dataclass(frozen=True)
class TargetOptions:
    target: str
    context: str | None
    header: tuple[str, ...]
    dev_flow: str | None
    body: str | None
    output_path: str
    context_path: str
    system: Path | None
    temperature: float | None
    traces: str | None
    extractors: str | None

    def apply_to(self, config: RunConfig) -> RunConfig:
        return replace(
            config,
            auth=validate_auth_context(_read_json_option(self.context, "--context")) if self.context else {},
            target=self._resolve_target(),
            headers=parse_headers(self.header),
            traces=open_trace_source(self.traces),
            extractors=read_extractors(self.extractors),
        )

    @property
    def input_paths(self) -> list[Path | str | None]:
        kind, _, argument = self.target.partition(":")
        target = argument if kind == "prompt" else self.target.rpartition(":")[0]
        return [target, self.traces, self.context, self.body, self.extractors]

    def _resolve_target(self) -> Endpoint | Prompt | Callable[..., Any]:
        kind, _, argument = self.target.partition(":")
        if kind in ("prompt", "model"):
            if kind == "prompt" and not argument:
                raise InputError("The prompt target needs a template file. Give it as prompt:FILE.")
            self._reject_options("a prompt", "dev_flow", "body", "output_path", "context_path", "traces")
            template, model = (_read_text(argument).strip(), "") if kind == "prompt" else (INPUT_SLOT, argument)
            system = _read_text(str(self.system)).strip() if self.system else ""
            return Prompt(template=template, system=system, model=model, temperature=self.temperature)
        self._reject_options("a flow", "system", "temperature")
        if plugins.is_code_reference(self.target):
            self._reject_options("a function", "dev_flow", "body", "output_path", "context_path")
            return plugins.load_function(self.target)
        if self.body:
            self._reject_options("an endpoint with --body", "dev_flow")
        if "://" not in self.target and not argument[:1].isdigit():
            raise InputError(
                f"“{self.target}” is not a target. Give a URL, file.py:function, prompt:FILE or model:NAME."
            )
        return Endpoint(
            url=self.target,
            protocol="template" if self.body else "genkit-dev" if self.dev_flow else "genkit",
            flow=self.dev_flow or "",
            body=_read_text(self.body) if self.body and not _is_json(self.body) else self.body or "",
            output_path=self.output_path,
            context_path=self.context_path,
        )

    def _reject_options(self, target: str, *names: str) -> None:
        if provided := [name for name in names if getattr(self, name) not in (None, "", ())]:
            raise InputError(
                f"--{provided[0].replace('_', '-')} does not apply to {target} as the target. Leave it out."
            )


target_options = group_options(
    "target",
    TargetOptions,
    click.argument("target"),
    click.option("--context", metavar="JSON|FILE", help="Auth context for the flow. Never saved."),
    click.option("--header", "-H", multiple=True, metavar="'NAME: VALUE'", help="Repeatable. Never saved."),
    click.option("--dev-flow", metavar="NAME", help="TARGET is a Genkit app's reflection server; run this flow."),
    click.option("--body", metavar="JSON|FILE", help='For any other endpoint, as in {"question": {{input}}}.'),
    click.option("--output-path", default="", metavar="JMESPATH", help="Where the output is in the reply."),
    click.option("--context-path", default="", metavar="JMESPATH", help="Where the retrieved context is in the reply."),
    click.option("--system", type=INPUT_FILE, help="A system prompt, for prompt: and model: targets."),
    click.option("--temperature", type=click.FloatRange(0), help="For prompt: and model: targets."),
    click.option("--traces", metavar="FOLDER|URL", help="The flow's traces, or Genkit's telemetry server."),
    extractors_option,
)


@dataclass(frozen=True)
class EvaluatorOptions:
    evaluators: tuple[str, ...] = ()
    judges: Path | None = None
    check: tuple[str, ...] = ()
    allow_code: bool = False

    def apply_to(self, config: RunConfig, provider: ProviderOptions, redaction: RedactionOptions) -> RunConfig:
        if self.judges:
            runtime, plan = plan_judges(self.judges, (), provider, redaction, self.allow_code)
            judge_provider = JudgeProvider(runtime, plan.settings)
            config = replace(config, judges=plan.executors, judge_provider=judge_provider)
        return replace(
            config,
            evaluators=self._names,
            add_default_evaluators=not self._names,
            checks=[evaluator for text in self.check for evaluator in _parse_checks(text)],
            plugins=plugins,
        )

    @property
    def input_paths(self) -> list[Path | str | None]:
        return [*self.check, *(name.rsplit(":", 1)[0] for name in self._names)]

    @property
    def _names(self) -> list[str]:
        return list(dict.fromkeys(name.strip() for text in self.evaluators for name in text.split(",") if name.strip()))


def _parse_checks(text: str) -> list[Evaluator]:
    value = _read_json_option(text, "--check")
    evaluators = []
    for settings in value if isinstance(value, list) else [value]:
        name = settings.pop("name", None) if isinstance(settings, dict) else None
        try:
            check = Check.model_validate(settings)
        except ValidationError as error:
            raise InputError(f"--check is not a valid check: {format_validation_error(error)}.") from error
        evaluators.append(build_check_evaluator(str(name or check.kind), check))
    return evaluators


evaluator_options = group_options(
    "scoring",
    EvaluatorOptions,
    click.option(
        "--evaluators",
        "-e",
        multiple=True,
        metavar="A,B",
        help=f"{', '.join(metric.name for metric in catalog.BUILT_IN_METRICS)}; a judge; an installed plug-in; or "
        "file.py[:function]. By default, all that are configured and apply.",
    ),
    click.option("--judges", type=INPUT_FILE, help="Exported judges, each of which becomes an evaluator."),
    allow_code_option,
    click.option(
        "--check", multiple=True, metavar="JSON|FILE", help='A code check, as in {"kind": "contains", "value": "$"}.'
    ),
)

"""The settings of targets and runs. None of them holds a header or an auth context."""

from typing import Any, Literal

from pydantic import Field

from traceloupe.judges.checks import Check
from traceloupe.project.tables import Table
from traceloupe.records import Record

OutputSource = Literal["endpoint", "prompt", "outputs", "traces", "run"]
"""The source of a run's outputs. The last three are raw evaluation: of a dataset, loaded traces, or an earlier run."""
SelectorKind = Literal["", "outputOf", "inputOf", "jmespath", "python"]
DEFAULT_CONCURRENCY = 8
DEFAULT_TIMEOUT = 300.0
INPUT_SLOT = "{{input}}"


class Endpoint(Record):
    """An HTTP target's settings. Headers and the auth context are passed separately, since they are never saved."""

    url: str = ""
    protocol: Literal["genkit", "genkit-dev", "template"] = "genkit"
    flow: str = ""
    """For "genkit-dev", the reflection server of an app run with GENKIT_ENV=dev."""
    body: str = ""
    output_path: str = ""
    """A JMESPath into the flow's result or, with a body template, into the response body."""
    context_path: str = ""


class Prompt(Record):
    template: str = INPUT_SLOT
    """With this default, an input that is a generate request is sent as that request."""
    system: str = ""
    """Replaces a request's own system messages."""
    model: str = ""
    temperature: float | None = Field(default=None, ge=0)


class ExtractorOverride(Record):
    form: SelectorKind = ""
    """Empty for the default."""
    text: str = ""


class RunSettings(Record):
    """The run form's values, stored so that the run can be resumed or repeated."""

    kind: OutputSource = "endpoint"
    dataset: str = ""
    split: str = ""
    run: str = ""
    graded: Literal["", "pass", "fail"] = ""
    """Selects loaded traces by verdict. Empty selects all."""
    flow: str = ""
    endpoint: Endpoint = Field(default_factory=Endpoint)
    prompt: Prompt = Field(default_factory=Prompt)
    telemetry: str = ""
    input: ExtractorOverride = Field(default_factory=ExtractorOverride)
    output: ExtractorOverride = Field(default_factory=ExtractorOverride)
    context: ExtractorOverride = Field(default_factory=ExtractorOverride)
    evaluators: tuple[str, ...] | None = None
    """None until the user selects any. The default is the applicable evaluators that call no model."""
    name: str = ""
    label: str = ""
    repetitions: int = Field(default=1, ge=1, le=100)
    max_concurrency: int = Field(default=DEFAULT_CONCURRENCY, ge=1, le=256)
    timeout: float = Field(default=DEFAULT_TIMEOUT, gt=0, le=86400)

    @property
    def has_target(self) -> bool:
        return self.kind in ("endpoint", "prompt")

    @property
    def overrides(self) -> dict[str, Any]:
        """The overrides in the format of `Extractors.from_json`."""
        fields = {"input": self.input, "output": self.output, "context": self.context}
        return {name: {override.form: override.text.strip()} for name, override in fields.items() if override.form}


class NamedCheck(Record):
    check: Check


CHECKS = Table("experiment_checks", NamedCheck)
"""By name."""

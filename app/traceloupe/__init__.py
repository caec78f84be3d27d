"""Read LLM traces, learn why they fail, and build judges that agree with you.

These names are the Python API. Each loads when it is first used, so that the command and the page start quickly.
"""

lazy from traceloupe.api.audits import Audit, load_audit, sample_audit
lazy from traceloupe.api.datasets import (
    export_dataset,
    load_dataset,
    make_dataset,
    save_dataset,
)
lazy from traceloupe.api.experiments import Results, compare, evaluate, extract, load_results
lazy from traceloupe.api.judging import create_judge, failure_rate, judge, load_judges, monitor, save_report
lazy from traceloupe.api.synthesis import (
    Synthesis,
    failure_dimensions,
    plan_gaps,
    plan_messages,
    plan_questions,
    propose_dimensions,
    synthesize,
    synthesize_questions,
)
lazy from traceloupe.api.traces import parse, read, redact, stream
lazy from traceloupe.datasets.examples import Dataset, Example
lazy from traceloupe.errors import TraceloupeError
lazy from traceloupe.experiments.results.comparison import Comparison
lazy from traceloupe.experiments.runs import Row
lazy from traceloupe.experiments.settings import Endpoint, Prompt
lazy from traceloupe.experiments.targets import Answer
lazy from traceloupe.judges.checks import Check
lazy from traceloupe.judges.runs.stream import Judged
lazy from traceloupe.judges.verdicts import Verdict
lazy from traceloupe.monitoring.report import MonitorReport
lazy from traceloupe.native.judges import BoundJudge
lazy from traceloupe.native.options import ProviderOptions
lazy from traceloupe.privacy.rules import RedactionRules
lazy from traceloupe.synthesis.chunks import Chunking
lazy from traceloupe.traces.conversation import Conversation, Step

__all__ = [
    "Answer",
    "Audit",
    "BoundJudge",
    "Check",
    "Chunking",
    "Comparison",
    "Conversation",
    "Dataset",
    "Endpoint",
    "Example",
    "Judged",
    "MonitorReport",
    "Prompt",
    "ProviderOptions",
    "RedactionRules",
    "Results",
    "Row",
    "Step",
    "Synthesis",
    "TraceloupeError",
    "Verdict",
    "compare",
    "create_judge",
    "evaluate",
    "export_dataset",
    "extract",
    "failure_dimensions",
    "failure_rate",
    "judge",
    "load_audit",
    "load_dataset",
    "load_judges",
    "load_results",
    "make_dataset",
    "monitor",
    "parse",
    "plan_gaps",
    "plan_messages",
    "plan_questions",
    "propose_dimensions",
    "read",
    "redact",
    "sample_audit",
    "save_dataset",
    "save_report",
    "stream",
    "synthesize",
    "synthesize_questions",
]

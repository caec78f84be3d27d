"""Validated judges and traffic for the tests of monitoring."""

from datetime import UTC, datetime

from tests.support.judging import NOW, RUDE, SAMPLES, SETTINGS, load_demo_project
from traceloupe.coding.taxonomy import CATEGORIES
from traceloupe.judges.checks import Check
from traceloupe.judges.files import export_judges
from traceloupe.judges.judge import Judge
from traceloupe.judges.metrics import SplitMetrics, ValidationReport
from traceloupe.judges.runs.runner import JudgeRunner
from traceloupe.judges.validation import JudgeValidator
from traceloupe.judges.versions import JudgeVersion, add_version
from traceloupe.stats.confusion import Confusion

DEMO_JUDGES = SAMPLES / "demo-large-judges.json"
DEMO_TRACES = SAMPLES / "demo-large-conversations.json"
MONDAY = datetime(2026, 11, 2, tzinfo=UTC).timestamp()
DAY_SECONDS = 86_400
CHECK = Judge(category=RUDE, check=Check(kind="contains", value="fool"))


def make_validated_judge(judge=CHECK, tp=46, fn=4, fp=6, tn=44, **fields):
    score = SplitMetrics(counts=Confusion(tp=tp, fn=fn, fp=fp, tn=tn), scored_at=NOW, **fields)
    return judge.replace(validation=ValidationReport(fingerprint=judge.fingerprint, test=score))


async def validate_demo_check(project):
    add_version(project, JudgeVersion(category_id="tool-misuse", kind="check", check=Check(kind="tool_failed")))
    for split in ("dev", "test"):
        await JudgeValidator.from_current_version(project, project[CATEGORIES]["tool-misuse"], SETTINGS).validate(
            JudgeRunner(project), split, NOW
        )
    return JudgeValidator.from_current_version(project, project[CATEGORIES]["tool-misuse"], SETTINGS)


async def export_demo_judges():
    return await export_judges([await validate_demo_check(await load_demo_project("demo-large"))])

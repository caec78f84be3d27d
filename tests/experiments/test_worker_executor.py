import asyncio
import base64
import io
import zipfile

import pytest

from traceloupe.errors import InputError
from traceloupe.experiments.runs import Metric, Row
from traceloupe.experiments.user_code import UserCode
from traceloupe.experiments.worker_executor import WorkerExecutor, WorkerTask

# A long sleep simulates an infinite loop, since this test has no worker to terminate.
SOURCE = '''
import asyncio

async def cost(output):
    """What it costs."""
    await asyncio.sleep(60 if output == "hang" else 0)
    return 1 / len(output)

cost.higher_is_better = False
'''


def score_outputs(source, outputs):
    async def run_scenario():
        executor = WorkerExecutor(lambda job, payload, packages: job(payload, []), timeout=0.2)
        task = WorkerTask(metric=Metric(name="cost"), program=UserCode(name="mine.py", source=source))
        rows = [Row(example_id="a", output=output) for output in outputs]
        return [score.error or score.score async for score in executor.score(task, rows, metrics.append)]

    metrics = []
    return asyncio.run(run_scenario()), metrics


def test_errors_affect_one_row_and_second_timeout_skips_the_rest():
    results, metrics = score_outputs(SOURCE, ["a", "hang", "", "ab", "hang", "a"])
    assert (results[0], results[3]) == (1, 0.5) and not metrics[0].higher_is_better
    assert results[1] == results[4] and results[1].startswith("Stopped after 0.2 seconds")
    assert results[2] == "ZeroDivisionError: division by zero (mine.py, line 7)"
    assert results[5].startswith("Not tried")


def test_import_error_is_reported_on_every_row():
    results, _ = score_outputs("import nothing_like_it\ndef cost(output): ...", ["a", "b"])
    assert len(results) == 2 and all("No module named 'nothing_like_it'" in error for error in results)


def test_listing_a_program_does_not_run_it():
    assert UserCode(name="p", source="raise SystemExit\ndef _hidden(): ..." + SOURCE).list_functions() == {
        "cost": "What it costs."
    }
    with pytest.raises(InputError, match="line 2"):
        UserCode(name="p", source="\ndef broken(:").list_functions()


@pytest.mark.parametrize(
    ("files", "message"),
    [({"a.pyc": "x"}, "compiled code"), ({"a.py": "#" * 3_000_000}, "over 2 MB"), ({"a.py": ""}, "no entry point")],
)
def test_compiled_oversized_or_empty_wheel_is_rejected(files, message):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    with pytest.raises(InputError, match=message):
        UserCode(name="w.whl", wheel=base64.b64encode(content.getvalue()).decode()).list_functions()

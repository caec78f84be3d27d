"""`traceloupe synth` and `traceloupe dataset`, against a provider on loopback."""

import json
import os
import signal
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.support.judging import SAMPLES
from tests.support.pdf import make_pdf
from tests.support.provider import FakeProvider, FakeResponse
from traceloupe.cli.main import main

VALID_MESSAGE = "My parcel has not arrived and the tracking page has shown nothing new since Monday"


@pytest.fixture
def provider(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TRACELOUPE_DATASETS", raising=False)
    Path("dimensions.json").write_text('{"issue": ["billing", "login"], "mood": ["calm", "angry"],}')
    with FakeProvider() as fake:
        yield fake


def run_command(*arguments, code=0):
    result = CliRunner().invoke(main, list(arguments), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def run_synth(provider, *arguments, source="dimensions.json", code=0):
    return run_command(
        "synth", source, "--output", "out.jsonl", *provider.build_cli_options(Path("cache.db")), *arguments, code=code
    )


def read_rows(name="out.jsonl"):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def test_each_example_has_one_call_and_records_its_combination(provider):
    provider.answer = lambda request: (
        f"Message {request.number} " + " ".join(request.user.split()[:7]) + f" {request.number}!"
    )
    run_synth(provider, "--count", "12", "--reference-from", "issue")
    written = read_rows()
    assert len(provider.requests) == len({row["id"] for row in written}) == 12
    assert set(Counter(tuple(row["metadata"].items()) for row in written).values()) == {3}
    for row in written:
        assert all(value in row["input"] for value in row["metadata"].values())
        assert row["reference"] == row["metadata"]["issue"]
        assert row["generated"]["model"] == "test-model"
        assert f"mood: {row['metadata']['mood']}" in row["generated"]["prompt"]
    run_synth(provider, "--count", "12")
    assert len(provider.requests) == 24


def test_rejected_attempts_are_retried_and_saved_with_their_reason(provider):
    provider.enqueue(
        VALID_MESSAGE,
        "Too short",
        "Hello, I am [Your Name] and need help",
        VALID_MESSAGE.upper() + "!",
        FakeResponse.build_refusal(),
    )
    result = run_synth(provider, "--count", "2", "--concurrency", "1", "--rejects", "rejects.jsonl")
    written, rejects = read_rows(), read_rows("rejects.jsonl")
    reasons = [row["metadata"].pop("rejected").partition(":")[0] for row in rejects]
    assert reasons == ["shorter than 20 characters", "left-over placeholder", "near-duplicate"]
    assert all(row["metadata"] == written[1]["metadata"] for row in rejects)
    assert "found by wording" in result.stderr


def test_a_reply_that_repeats_the_prompt_is_rejected(provider):
    provider.answer = lambda request: None if request.number else request.user
    run_synth(provider, "--count", "1", "--rejects", "rejects.jsonl")
    assert read_rows("rejects.jsonl")[0]["metadata"]["rejected"] == "it repeats the prompt"


def test_shortfall_after_max_attempts_is_reported_and_resumable(provider):
    provider.answer = lambda request: VALID_MESSAGE
    result = run_synth(provider, "--each", "1", code=1)
    assert (len(read_rows()), len(provider.requests)) == (1, 1 + 3 * 8)
    assert "Shortfall: 3 missing" in result.stderr
    provider.answer = lambda request: None
    provider.enqueue(VALID_MESSAGE)
    run_synth(provider, "--each", "1", "--resume")
    assert (
        len({tuple(row["metadata"].values()) for row in read_rows()}) == len({row["input"] for row in read_rows()}) == 4
    )


def test_embeddings_detect_a_reworded_duplicate(provider):
    answers = iter([VALID_MESSAGE, " ".join(reversed(VALID_MESSAGE.split()))])
    provider.answer = lambda request: next(answers, None)
    result = run_synth(provider, "--count", "2", "--embedding-model", "test-embedder", "--rejects", "rejects.jsonl")
    assert "alike in meaning" in read_rows("rejects.jsonl")[0]["metadata"]["rejected"]
    assert "embedding similarity (test-embedder)" in result.stderr


def test_embedding_failure_falls_back_to_jaccard_similarity(provider):
    provider.enqueue(VALID_MESSAGE, FakeResponse.build_unknown_model("test-embedder"))
    result = run_synth(provider, "--count", "2", "--concurrency", "1", "--embedding-model", "test-embedder")
    assert len(read_rows()) == 2
    assert "since embeddings failed" in result.stderr


def test_finished_examples_are_written_after_a_fatal_error(provider):
    provider.enqueue(VALID_MESSAGE, FakeResponse.build_quota_error())
    run_synth(provider, "--count", "4", "--concurrency", "1", code=2)
    assert [row["input"] for row in read_rows()] == [VALID_MESSAGE]


def test_a_dry_run_calls_nothing_and_its_tuples_can_be_edited(provider):
    result = run_synth(provider, "--agent-preset", "--strategy", "pairwise", "--dry-run", "--price", "1/5")
    assert not provider.requests
    assert "$" in result.stderr
    Path("tuples.jsonl").write_text("\n".join(result.stdout.splitlines()[:7]))
    run_synth(provider, "--agent-preset", "--tuples", "tuples.jsonl", "--preview", "--input-key", "query")
    assert [row["metadata"] for row in read_rows()] == read_rows("tuples.jsonl")[:5]
    assert list(read_rows()[0]["input"]) == ["query"]


def test_wrong_answers_come_in_marked_pairs(provider):
    same = {"message": VALID_MESSAGE, "answer": "Monday", "wrong_answer": "monday", "mistake": "none"}
    provider.enqueue(same, same | {"wrong_answer": "Friday", "mistake": "the day"})
    run_synth(provider, "--count", "1", "--wrong-answers")
    assert [(row["output"], row["reference"], row["metadata"]["synthetic_answer"]) for row in read_rows()] == [
        ("Monday", "Monday", "right"),
        ("Friday", "Monday", "wrong"),
    ]


def test_document_is_redacted_in_requests_and_restored_in_examples(provider):
    Path("guide.pdf").write_bytes(make_pdf("", "For refunds, write to ada@example.com within thirty days."))
    provider.enqueue({"question": "Can I ask [EMAIL_1] for a refund?", "answer": "Yes, write to [EMAIL_1]."})
    run_synth(provider, source="guide.pdf")
    [row] = read_rows()
    assert "ada@example.com" not in provider.sent
    assert (row["input"], row["reference"]) == (
        "Can I ask ada@example.com for a refund?",
        "Yes, write to ada@example.com.",
    )
    assert row["context"] == ["For refunds, write to ada@example.com within thirty days."]
    assert row["metadata"] == {"document": "guide.pdf", "chunk": 1, "page": 2}


def test_proposed_dimensions_are_ready_to_use(provider):
    provider.enqueue({"dimensions": [{"name": "topic", "values": ["rooms", " rooms", "meals"]}]})
    run_command(
        "synth",
        "--propose",
        "--description",
        "A hotel's assistant",
        "-o",
        "proposed.json",
        *provider.build_cli_options(),
    )
    run_synth(provider, "--each", "1", source="proposed.json")
    assert sorted(row["metadata"]["topic"] for row in read_rows()) == ["meals", "rooms"]
    assert "A hotel's assistant" in provider.requests[-1].user


def test_a_saved_dataset_grows_by_versions_and_exports_redacted(provider):
    Path("own.csv").write_text("id,input\nown,Write to ada@example.com about it\n")
    run_command("dataset", "save", "support", "own.csv")
    assert "no new version" in run_command("dataset", "save", "support", "own.csv").stderr
    run_synth(provider, "--count", "2", "--save", "support")
    assert run_command("dataset", "list").stdout == "support@2  flow  3 examples\n"
    run_command("dataset", "delete", "support", "own")
    assert "1 deleted" in run_command("dataset", "list", "support").stdout
    assert json.loads(run_command("dataset", "export", "support@1").stdout)["input"] == "Write to [EMAIL_1] about it"
    assert (
        "ada@example.com" in run_command("dataset", "export", "support@1", "--format", "genkit", "--no-redact").stdout
    )


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_finished_examples_are_written_after_a_signal(provider, stop):
    provider.answer = lambda request: VALID_MESSAGE if len(provider.requests) < 2 else os.kill(os.getpid(), stop)
    run_synth(provider, "--count", "4", "--concurrency", "1", code=130)
    assert read_rows()[0]["input"] == VALID_MESSAGE


def test_pasted_answers_are_validated_without_a_provider(provider):
    plan = ("synth", "dimensions.json", "--count", "3", "--output", "out.jsonl")
    assert "## Task 3" in run_command(*plan, "--prompt").stdout and not Path("out.jsonl").exists()
    answers = [{"task": 3, "message": VALID_MESSAGE}, {"task": 1, "message": VALID_MESSAGE + "!"}]
    Path("reply.txt").write_text(f"Sure!\n```json\n{json.dumps({'answers': answers})}\n```\nAnything else?")
    assert "near-duplicate" in run_command(*plan, "--answers", "reply.txt").stderr
    assert [(row["input"], row["metadata"]) for row in read_rows()] == [
        (VALID_MESSAGE, json.loads(run_command(*plan, "--dry-run").stdout.splitlines()[2]))
    ]
    prompt = run_command(*plan, "--prompt").stdout
    assert "## Task 2" in prompt and "## Task 3" not in prompt


def test_dimensions_are_proposed_by_pasting(provider):
    propose = ("synth", "--propose", "--description", "A hotel of ada@example.com")
    assert "A hotel of [EMAIL_1]" in run_command(*propose, "--prompt").stdout
    Path("reply.txt").write_text('{"dimensions": [{"name": "topic", "values": ["rooms"]}]}')
    assert json.loads(run_command(*propose, "--answers", "reply.txt").stdout)["dimensions"] == {"topic": ["rooms"]}


def test_failure_categories_become_a_dimension(provider):
    feedback = SAMPLES / "demo-100-feedback.json"
    names = {category["name"] for category in json.loads(feedback.read_bytes())["axial"]["categories"]}
    printed = run_command("synth", "--failures", str(feedback), "--each", "1", "--dry-run").stdout
    assert {json.loads(line)["failure to provoke"] for line in printed.splitlines()} == names


def test_gaps_are_filled_once_as_a_new_version(provider):
    flags = ("dimensions.json", "--save", "support", *provider.build_cli_options())
    Path("app.py").write_text("def answer(text, metadata):\n    return metadata['mood']\n")
    run_command("synth", *flags, "--each", "1")
    calm = '{"kind": "contains", "value": "calm"}'
    run_command("eval", "flow", "app.py:answer", "--input", "support", "--check", calm, "--output", "results.json")
    fill = ("synth", *flags, "--fill-gaps", "--scores", "results.json", "--by", "mood", "--each", "3")
    assert "version 2: 4 added" in run_command(*fill).stderr
    exported = run_command("dataset", "export", "support").stdout.splitlines()
    assert Counter(json.loads(line)["metadata"]["mood"] for line in exported) == {"calm": 3, "angry": 5}
    assert "Nothing is missing" in run_command(*fill).stderr


def test_resuming_with_a_larger_count_ends_at_that_count(provider):
    Path("wide.txt").write_text("// Mine\n" + json.dumps({name: list("uvwxyz") for name in "abc"}))
    run_synth(provider, "--count", "3", source="wide.txt")
    run_synth(provider, "--count", "5", "--resume", source="wide.txt")
    assert [list(row["metadata"]) for row in read_rows()] == [list("abc")] * 5

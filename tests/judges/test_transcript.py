import re

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.judging import RUDE
from traceloupe.judges.judge import Judge
from traceloupe.judges.transcript import render_steps, wrap_untrusted
from traceloupe.privacy.rules import RedactionRules
from traceloupe.traces.conversation import Conversation, Media, Passage, Step


def extract_marker(text):
    return re.match(r"<\w+-(\w+)>", text)[1]


def test_transcript_includes_all_step_fields():
    steps = [
        Step("user", "Where is it?", media=(Media("data:image/png;base64,AAAA", "image/png"),)),
        Step("retrieval", input="parcel", passages=(Passage("Ships Monday", id="faq-2"),)),
        Step("tool", "503", name="track", input="{}", error="Timed out", depth=1, agent="shipping"),
    ]
    text = render_steps(steps)
    assert text.replace(extract_marker(text), "M").splitlines() == [
        "<conversation-M>",
        "[M step 1: user]",
        "Where is it?",
        "(Attachment, not shown: image/png)",
        "[M step 2: retrieval]",
        "Input: parcel",
        "Document faq-2: Ships Monday",
        '[M step 3: tool "track" in sub-agent "shipping" FAILED]',
        "Input: {}",
        "Result: 503",
        "Error: Timed out",
        "</conversation-M>",
    ]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text())
def test_nested_transcript_cannot_forge_delimiters(text):
    replay = render_steps([Step("user", text)])
    rendered = render_steps([Step("user", replay), Step("tool", replay, name=replay, error=replay)])
    assert rendered.count(extract_marker(rendered)) == 4
    assert replay in rendered
    fenced = wrap_untrusted("note", wrap_untrusted("note", text))
    assert fenced.count(extract_marker(fenced)) == 2


def test_judge_input_omits_metadata():
    conversation = Conversation("c", "test", [Step("user", "Where is it?")], metadata={"reward": "secret-label"})
    text = Judge(category=RUDE, prompt="Is it rude?").build_input(conversation, RedactionRules(enabled=False)).text
    assert "Where is it?" in text and "secret-label" not in text

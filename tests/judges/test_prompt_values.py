from tests.support.conversations import build_conversation
from traceloupe.coding.taxonomy import Category
from traceloupe.judges.judge import Judge
from traceloupe.privacy.rules import PortableRules, RedactionRules
from traceloupe.traces.conversation import Step

RULES = RedactionRules()


def export_judge(prompt, rules=RULES, **fields):
    judge = Judge(category=Category(id="a", name="A"), prompt=prompt, redaction=PortableRules(enabled=False), **fields)
    return Judge.model_validate_json(judge.with_redaction(rules).model_dump_json())


def build_transcript(judge, text, rules=RULES):
    return judge.build_transcript(build_conversation("a", [Step("assistant", text)]), rules).splitlines()[2]


def test_prompt_placeholder_denotes_only_the_prompt_value():
    judge = export_judge("Fail if it recommends Norvik Foods Inc.")
    assert "[COMPANY_901]" in judge.prompt
    assert build_transcript(judge, "Ask for Belmar GmbH or NORVIK FOODS") == "Ask for [COMPANY_1] or [COMPANY_901]"
    assert build_transcript(judge, "Ask for Belmar GmbH") == "Ask for [COMPANY_1]"


def test_prompt_name_is_matched_where_no_detector_finds_it():
    assert build_transcript(export_judge("It must not name Zorbal Inc."), "try zorbal") == "try [COMPANY_901]"


def test_link_on_a_prompt_domain_shows_that_domain():
    judge = export_judge("Links must be on norvik.com.")
    transcript = build_transcript(judge, "https://help.norvik.com/a https://belmar.com/a https://norvik.com/")
    assert transcript == "[URL_901]/[URL_1] [URL_2] [URL_901]"


def test_export_holds_no_prompt_value():
    exported = export_judge("Zorbal Inc, norvik.com, +44 20 7946 0958").model_dump_json().lower()
    assert not any(value in exported for value in ("zorbal", "norvik", "7946"))


def test_prompts_that_differ_only_in_a_value_have_different_fingerprints():
    assert export_judge("No Zorbal Inc.").fingerprint != export_judge("No Belmar Inc.").fingerprint


def test_literal_placeholder_in_a_prompt_is_not_issued():
    assert build_transcript(export_judge("As with [EMAIL_1]."), "bo@mail.test") == "[EMAIL_2]"


def test_kept_kind_stays_in_prompt_and_transcript():
    judge = export_judge("Links must be on norvik.com.", kept_kinds=("url",))
    assert "norvik.com" in judge.prompt
    assert build_transcript(judge, "belmar.com bo@mail.test") == "belmar.com [EMAIL_1]"
    assert judge.with_redaction(RULES) is judge

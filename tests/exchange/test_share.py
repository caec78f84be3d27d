"""Shares, review assignments and returned labels, exchanged between independent projects."""

import base64
import json
import re
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.host import open_project
from tests.support.judging import NOW, RUDE, SETTINGS, create_labelled_project, run_async
from traceloupe.coding.taxonomy import CATEGORIES, Category, get_category_label
from traceloupe.errors import InputError, NewerVersionError
from traceloupe.exchange.share.builder import ShareBuilder
from traceloupe.exchange.share.encoding import decode_token, embed_token, encode_token, select_link_base
from traceloupe.exchange.share.importer import import_share, read_share
from traceloupe.exchange.share.redaction import CodebookRedactor, build_sharing_rules
from traceloupe.exchange.share.returned_labels import build_returned_labels, merge_returned_labels, read_returned_labels
from traceloupe.judges.checks import Check
from traceloupe.judges.splits import SPLITS
from traceloupe.judges.versions import JudgeVersion, add_version, get_current_version, list_versions
from traceloupe.privacy.rules import RedactionRules
from traceloupe.review.labels import LABELS, Label, Pin
from traceloupe.review.opinions import REVIEWER_LABELS
from traceloupe.team.rounds import ROUNDS, Round
from traceloupe.traces.conversation import Media, Step
from traceloupe.traces.identity import build_conversation

KEY = "sk-ant-api03-Zx9Qw8Er7Ty6Ui5Op4As3Df2Gh1Jk0LmNbVcXz"
ID = "ticket-maya.okafor@corp.example"
PRIVATE_TERMS = ("maya", "okafor", "corp.example", "tom@shop", "bluebird", KEY.lower())
CATEGORY = Category(id="snubs-maya-okafor", name="Snubs", description="As with okafor.", codes=("ignored Maya",))


def make_original(*extra_steps):
    steps = [
        Step("user", f"I am Maya Okafor, maya.okafor@corp.example. Bluebird uses {KEY}"),
        Step("assistant", "Write to tom@shop.example.", media=(Media("data:image/png;base64,AAAA"),)),
        *extra_steps,
    ]
    return build_conversation(ID, steps, thread_id="maya.okafor@corp.example", metadata={"score.human": "bad"})


async def build_lead_project():
    project = await open_project(project_id="lead")
    project.redaction = RedactionRules().hiding("Bluebird")
    await project.conversations.add([make_original()])
    project[CATEGORIES].put(CATEGORY.id, CATEGORY)
    pin = Pin(step=0, quote="Maya Okafor", code="ignored Maya")
    label = Label(verdict="fail", comment="Maya was sent away", codes=("ignored Maya",), pins=(pin,))
    project[LABELS].put(ID, label.replace(answers={CATEGORY.id: True}))
    return project


def round_trip_share(share):
    return read_share(
        embed_token('<!doctype html>\n<script data-asset="app">', encode_token(share.to_bytes())).encode(), "page.html"
    )


async def build_reviewer_project(lead):
    codebook = CodebookRedactor(lead, rules := build_sharing_rules(lead))
    categories = (await codebook.redact_category(CATEGORY),)
    codes = {alias: code for code, alias in codebook.codes.by_original.items()}
    fields = {"queues": {"Ana": (ID,)}, "rules": rules, "categories": categories, "codes": codes}
    lead[ROUNDS].put("r", Round(id="r", name="All", created_at=NOW, picked_by="random", **fields))
    packet = await ShareBuilder(lead, "Lee", NOW).build_assignment_share(lead[ROUNDS]["r"], "Ana")
    assert not [
        word for word in (*PRIVATE_TERMS, "score.human", '"label"') if word in packet.to_bytes().decode().lower()
    ]
    project = await open_project(project_id="ana")
    await import_share(project, round_trip_share(packet))
    return project


async def merge_reviewer_labels(reviewer, lead):
    content = (await build_returned_labels(ShareBuilder(reviewer, "Ana", NOW))).to_json()
    await merge_returned_labels(lead, [read_returned_labels(lead, content.encode(), "ana.json")])
    return content


@given(st.binary(max_size=300), st.data())
def test_token_round_trips_and_truncation_is_detected(content, data):
    token = encode_token(content)
    assert decode_token(token) == decode_token(f"{token[:9]}\r\n {token[9:]}).") == content
    with pytest.raises(InputError, match="cut off"):
        decode_token(token[: data.draw(st.integers(0, len(token) - 1))] + data.draw(st.sampled_from(["", "…", "..."])))


def test_corrupt_token_is_rejected():
    token = encode_token(b"some text to pack, and a little more")
    with pytest.raises(InputError, match="changed or cut off"):
        decode_token(token[:20] + token[20:24].swapcase() + token[24:])


def test_token_of_newer_version_is_rejected():
    with pytest.raises(NewerVersionError):
        decode_token("2" + encode_token(b"text")[1:])


def test_token_above_compression_ratio_limit_is_rejected():
    data = base64.urlsafe_b64encode(zlib.compress(bytes(9 << 20))).decode().rstrip("=") + "z"
    with pytest.raises(InputError, match="unpacks to over 8 MB"):
        decode_token(f"1.{len(data)}.{data}")


def test_highly_compressible_content_round_trips():
    assert len(decode_token(encode_token(bytes(9 << 20)))) == 9 << 20


@pytest.mark.parametrize(
    ("page_url", "expected"),
    [
        ("https://me:pw@tools.example/app/?token=1", "https://tools.example/app/"),
        *(
            (page_url, "https://hosted.example/")
            for page_url in ("file:///a.html", "http://localhost:8477/", "http://[::1]/")
        ),
        ("http://192.168.1.4/", "https://hosted.example/"),
    ],
)
def test_link_base_is_first_public_http_url(page_url, expected):
    assert select_link_base(page_url, "", "javascript:alert(1)", "https://hosted.example/#/review") == expected
    assert select_link_base("file:///a.html", "", "") is None


@run_async
async def test_a_share_is_redacted_and_its_labels_still_fit_their_categories():
    lead = await build_lead_project()
    lead.redaction = lead.redaction.replace(enabled=False)
    share = await ShareBuilder(lead, "Lee", NOW).build_conversation_share([ID])
    assert not [word for word in PRIVATE_TERMS if word in share.to_bytes().decode().lower()]
    other = await open_project(project_id="other")
    await import_share(other, round_trip_share(share))
    [(key, label)], [category] = other[LABELS].items(), other[CATEGORIES].values()
    assert re.fullmatch(r"\[PERSON_\w+\] was sent away", label.comment) and label.codes == category.codes
    taxonomy = await ShareBuilder(lead, "Lee", NOW).build_taxonomy_share(SETTINGS)
    assert len(taxonomy.judges) == 1 and not [
        word for word in PRIVATE_TERMS if word in taxonomy.to_bytes().decode().lower()
    ]
    assert get_category_label(label, category) and label.answers == {category.id: True}
    assert other[SPLITS][key].split == lead[SPLITS][ID].split
    assert other.conversations.rows[key].digest == make_original().digest
    assert not (await build_returned_labels(ShareBuilder(other, "Ana", NOW))).entries


@run_async
async def test_unredacted_share_excludes_secrets():
    content = (
        (await ShareBuilder(await build_lead_project(), "", NOW, redact=False).build_conversation_share([ID]))
        .to_bytes()
        .decode()
    )
    assert KEY not in content and "Maya Okafor" in content and "base64,AAAA" in content


@run_async
async def test_a_share_never_replaces_text_or_categories():
    lead = await build_lead_project()
    share = round_trip_share(await ShareBuilder(lead, "Lee", NOW).build_conversation_share([ID]))
    await import_share(lead, share)
    assert list(lead[CATEGORIES].values()) == [CATEGORY]
    assert [conversation async for conversation in lead.conversations.iter_conversations(lead.conversations.rows)] == [
        make_original()
    ]


@run_async
async def test_original_replaces_text_with_forged_digest():
    real = build_conversation("a", [Step("user", "Real")])
    forged = {"id": "a", "format": "x", "digest": real.digest, "steps": [{"kind": "user", "text": "Forged"}]}
    content = {"title": "t", "sent_at": NOW.isoformat(), "items": [{"conversation": forged}]}
    project = await open_project()
    await import_share(project, read_share(json.dumps(content).encode(), "x"))
    await project.conversations.add([real])
    assert await project.conversations.get("a") == real
    for fault in ({"steps": "none"}, {"metadata": {"score": float("nan")}}, {"started_at": 1e300}):
        with pytest.raises(InputError, match=r"items\.0\.conversation"):
            read_share(json.dumps(content | {"items": [{"conversation": forged | fault}]}).encode(), "x")


@run_async
async def test_imported_judges_keep_current_version_and_private_checks_are_omitted():
    sender, recipient = await create_labelled_project(), await create_labelled_project(2, 2)
    sender[CATEGORIES].put("mail", Category(id="mail", name="Mail"))
    add_version(
        sender, JudgeVersion(category_id="mail", kind="check", check=Check(kind="contains", value="tom@shop.example"))
    )
    builder = ShareBuilder(sender, "Lee", NOW)
    share = round_trip_share(await builder.build_taxonomy_share(SETTINGS.replace(base_url="https://llm.corp.example")))
    assert b".example" not in share.to_bytes() and "Mail" in builder.omissions[0]
    assert not (await builder.build_taxonomy_share(SETTINGS, with_judges=False)).judges
    await import_share(recipient, share)
    assert [version.origin for version in list_versions(recipient, RUDE.id)] == ["drafted", "imported"]
    assert get_current_version(recipient, RUDE.id).number == 1 and "mail" in recipient[CATEGORIES]


@run_async
async def test_labels_on_redacted_copy_are_restored_onto_original():
    lead = await build_lead_project()
    ana = await build_reviewer_project(lead)
    lead[LABELS].delete(ID)
    lead.redaction = RedactionRules(off=("email",))
    [key], [category] = ana.conversations.rows, ana[CATEGORIES].values()
    [code] = category.codes
    pins = (Pin(step=1, quote="to [EMAIL_2].", code=code),)
    comment = "[PERSON_1] and [TERM_1]; ask ana@home.example"
    label = Label(verdict="fail", comment=comment, codes=(code,), pins=pins, answers={category.id: True})
    ana[LABELS].put(key, label)
    assert "home.example" not in await merge_reviewer_labels(ana, lead)
    merged = lead[LABELS][ID]
    assert merged.comment.startswith("Maya Okafor and Bluebird; ask [EMAIL_")
    assert merged.pins == (Pin(step=1, quote="to tom@shop.example.", code="ignored Maya"),)
    assert (merged.codes, merged.answers) == (("ignored Maya",), {CATEGORY.id: True})
    assert (merged.reviewer, merged.picked_by) == ("Ana", "random")
    assert list(lead.conversations.rows) == [ID] and await lead.conversations.get(ID) == make_original()


@run_async
async def test_placeholders_stay_when_the_original_has_changed():
    lead = await build_lead_project()
    ana = await build_reviewer_project(lead)
    ana[LABELS].put(next(iter(ana.conversations.rows)), Label(verdict="fail", comment="See [EMAIL_2]"))
    await lead.conversations.add([make_original(Step("user", "And bo@else.example?"))])
    await merge_reviewer_labels(ana, lead)
    assert "See [EMAIL_2]" in lead[LABELS][ID].comment


@run_async
async def test_a_file_for_another_project_or_from_this_one_is_refused():
    lead = await build_lead_project()
    content = (await build_returned_labels(ShareBuilder(lead, "Lee", NOW))).to_json().encode()
    with pytest.raises(InputError, match="this very project"):
        read_returned_labels(lead, content, "lee.json")
    with pytest.raises(InputError, match="no labels for the conversations"):
        read_returned_labels(await open_project(), content, "lee.json")


@run_async
async def test_category_name_is_redacted_using_context_of_last_conversation():
    project, texts = await open_project(), ["hello", "good day", "my name is zorbal"]
    await project.conversations.add(
        build_conversation(str(key), [Step("user", text)]) for key, text in enumerate(texts)
    )
    project[LABELS].write({key: Label(verdict="fail", codes=("slow",)) for key in "012"})
    project[CATEGORIES].put("slow", Category(id="slow", name="slow for zorbal", codes=("slow",)))
    share = await ShareBuilder(project, "Lee", NOW).build_taxonomy_share(SETTINGS)
    assert share.categories[0].name == "slow for [TERM_1]" and b"zorbal" not in share.to_bytes()


async def build_share(label, sender):
    project = await build_lead_project()
    project[LABELS].put(ID, label)
    return round_trip_share(await ShareBuilder(project, sender, NOW).build_conversation_share([ID]))


@run_async
@pytest.mark.parametrize(("verdict", "is_disputed"), [("fail", False), ("pass", True)])
async def test_a_shared_label_joins_an_existing_one_as_a_second_reviewer(verdict, is_disputed):
    lead = await build_lead_project()
    own_label = lead[LABELS][ID]
    accepted = await import_share(lead, await build_share(Label(verdict=verdict, comment="too slow"), "Ana"))
    assert own_label.comment in lead[LABELS][ID].comment and "too slow" in lead[LABELS][ID].comment
    assert (lead[REVIEWER_LABELS][ID].own, list(lead[REVIEWER_LABELS][ID].others)) == (own_label, ["ana"])
    assert (lead[LABELS][ID].disputed, accepted.disputed_count) == (is_disputed, int(is_disputed))


@run_async
async def test_each_unnamed_sender_keeps_one_note():
    lead = await build_lead_project()
    for comment in ("too slow", "too long", "too slow"):
        await import_share(lead, await build_share(Label(verdict="fail", comment=comment), ""))
    assert [opinion.label.comment for opinion in lead[REVIEWER_LABELS][ID].others.values()] == ["too slow", "too long"]


@run_async
async def test_own_label_shared_back_is_not_a_second_opinion():
    lead = await build_lead_project()
    labels_before = dict(lead[LABELS])
    await import_share(lead, round_trip_share(await ShareBuilder(lead, "Lee", NOW).build_conversation_share([ID])))
    assert dict(lead[LABELS]) == labels_before and not lead[REVIEWER_LABELS]

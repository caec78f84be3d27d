import json
import random
import re
import subprocess
import sys

import pytest

from tests.support.redaction_scores import redact_message
from traceloupe.privacy.detectors.labelled_values import KIND_BY_ROLE
from traceloupe.privacy.detectors.languages import list_languages
from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules
from traceloupe.traces.conversation import Conversation, Step

MARKED_TEXTS = {
    "PERSON": [
        "帮我查一下⟦李秀英⟧的订单",
        "⟦高⟧先生说高峰期不送",
        "こんにちは、⟦小林⟧です。",
        "注文者は⟦渡辺翔太⟧、受取人は⟦伊藤結衣⟧です",
        "⟦최민호⟧님의 주문이 접수되었습니다",
        "Khách hàng ⟦Trần Văn Nam⟧ ở Hà Nội muốn đổi hàng.",
        "Tôi tên là ⟦Trần Thu Anh⟧. Anh vui lòng thu hồi đơn.",
        "Der Koch sagt, dass ⟦Schneider⟧ heute nicht kommt.",
        "Das ist für meine Frau ⟦Sabine⟧.",
        "Cảm ơn quý khách ⟦Lan⟧ đã mua hàng.",
        "Herr ⟦Koch⟧ hat die Rechnung bezahlt.",
        "Me llamo ⟦Rosa Luz⟧. La blusa rosa no da luz.",
        "Gracias, Sra. ⟦Etxeberria⟧.",
        "Mme ⟦de La Tour⟧ a appelé.",
        "O cartão é do ⟦João Pedro da Silva⟧.",
        "श्री ⟦रमेश चंद्र गुप्ता⟧ का ऑर्डर रद्द हुआ",
        "श्रीमती ⟦भटनागर⟧ को बताइए",
        "Please answer ⟦Maria Kowalczyk⟧, who wrote this to us. Ihre Bestellung ist unterwegs. 请联系⟦何小军⟧确认",
        "The ticket is for ⟦Smith, John⟧ and ⟦NAKAMURA/YUKI⟧.",
        '{"Kunde": "⟦Jürgen Müller⟧", "artikel": "Waschmaschine", "name": "⟦鈴木一郎⟧"}',
    ],
    "ADDRESS": [
        "CEP ⟦01310-100⟧",
        "PLZ:⟦10115⟧",
        "I think that the CEP is ⟦01310-100⟧ for that one",
        "寄到⟦台北市大安區忠孝東路四段216巷27弄3號5樓⟧",
        "⟦埼玉県さいたま市浦和区高砂3-15-1⟧に送ってください",
        "⟦인천광역시 연수구 송도동 24-5⟧로 보내주세요",
        "Shop gửi ⟦15A Lý Thường Kiệt, P. 7, Q. 10⟧ nha.",
        "Senden Sie es an ⟦Hauptstr. 5 in 80331 München⟧ bitte.",
        "vivo en la ⟦calle mayor 12⟧ y no llega",
        "Livraison au ⟦27 avenue de l'Opéra⟧ s'il vous plaît.",
        "Entrega na ⟦Rua 25 de Março, nº 100⟧ amanhã.",
        "पता: ⟦बी-12, लाजपत नगर, नई दिल्ली⟧",
    ],
    "COMPANY": [
        "We lease the vans through ⟦Northgate Fleet⟧.",
        "Make the cheque out to ⟦Hilltop Joinery⟧.",
        "I'm a buyer for ⟦Tall Oak Furniture⟧.",
        "The policy is underwritten by ⟦Harbor Mutual⟧.",
        "I interned with ⟦Copper Finch⟧ last summer.",
        "发票抬头是⟦北京星河科技有限公司⟧",
        "Trabajo en ⟦Muebles Arce S.L.⟧ desde mayo.",
        "Die ⟦Meier Bau GmbH⟧ zahlt nicht.",
        "Is ⟦General Motors⟧ or ⟦Home Depot⟧ closer?",
        "⟦Summit Roofing⟧ sent me a quote.",
    ],
    "DOB": [
        "Date of birth for the second passenger is ⟦April 5, 1990⟧. Travel date May 20, 2024.",
        '{"dateOfBirth": "⟦1990-04-05⟧", "created_at": "2024-05-01"}',
        "出生于⟦一九八五年三月二日⟧",
        "⟦平成2年1月8日⟧生まれの会員です",
    ],
    "CARD": [
        "- **Payment Method:** Gift Card (ending in ⟦5094406⟧)",
        "Card **** ⟦4242⟧, Visa ⟦1881⟧, last four digits are ⟦0005⟧, CVC ⟦311⟧",
        "The card ending in ⟦7447⟧ is fine, so use my ⟦7447⟧ one",
        "Charge the Amex ending in ⟦41009⟧",
        "It is ⟦4111 1111\n1111 1111⟧ on the form",
    ],
    "ID": [
        "RG ⟦12.345.678-9⟧",
        "NI number ⟦AB 12 34 56 C⟧",
        "护照号码：⟦E12345678⟧",
        "Meine Steuer-ID ist ⟦12 345 678 901⟧.",
        '{"passport_number": "⟦X1234567⟧"}',
    ],
    "ACCOUNT": [
        "STK ⟦0123456789012⟧",
        "stk: ⟦19034567890011⟧ VCB",
        "kto ⟦532013000⟧",
        "The routing number is ⟦021000021⟧ for order 55512345.",
        "Routing ⟦021000021⟧, account ⟦77120458⟧",
        "신한은행 ⟦110-482-771204⟧로 보내주세요",
    ],
    "PHONE": [
        "For the return, the driver can get me at ⟦3035550162⟧.",
        "Caller ID showed ⟦7025550183⟧.",
        "Dial ⟦0044 161 496 0753⟧ from abroad.",
        "About my order: text ⟦2025550147⟧ when it ships.",
        "Use ⟦+44 20 7946\n0958⟧ today",
        "The courier is on ⟦6502531847⟧ today",
        "Her husband prefers ⟦21-345-6789⟧ after lunch",
        "备用⟦13912345678⟧也行",
    ],
    "SECRET": ["Mein Passwort lautet ⟦sonnenblume⟧.", '{"密码": "⟦abc123xyz⟧", "住所区分": "本社"}'],
    "URL": ["主页⟦https://shop.test/u/小店?tab=1⟧ 谢谢"],
    "EMAIL": ["邮箱：⟦小店@example.com⟧谢谢"],
}
ORDINARY_TEXTS = [
    "Der Koch empfiehlt heute die Suppe.",
    "Der neue Schneider kürzt die Hose bis Freitag.",
    "Ich habe meiner Frau Blumen gekauft.",
    "Cảm ơn Quý khách đã mua hàng.",
    "Bạn Thân mến, đơn đã được giao.",
    "Show the week ending 20240505.",
    "only stk 499 left",
    "Am Montag 3 Pakete, Bestellnummer 0123456789, Sitzplatz 12.",
    "The account 77120458 has two seats.",
    "Kein Problem. Gute Besserung!",
    "Su contraseña fue deshabilitada.",
    "Vui lòng kiểm tra Email và Tài Khoản của bạn.",
    "地铁2号线到人民广场，商品已于12月3号发出",
    "スタッフさんの対応が良く、ユーザー様にも好評です",
    "이미지가 안 보여요. 정리해서 다시 카드로 3개월 할부 해주세요",
    "Please exchange item 4107812777 to 6502531847.",
    "The order ending in 4471 ships on 1990-04-05.",
    '{"dob": null, "created": "2020-01-01"}',
    "Great, Paris it is. Set READ/WRITE for MIA/DEN.",
]


@pytest.mark.parametrize(("kind", "marked"), [(kind, text) for kind, texts in MARKED_TEXTS.items() for text in texts])
def test_exactly_the_marked_values_are_replaced(kind, marked):
    redacted = redact_message(re.sub("[⟦⟧]", "", marked))
    assert re.sub(rf"\[{kind}_\w+\]", "§", redacted) == re.sub("(?s)⟦.*?⟧", "§", marked)


@pytest.mark.parametrize("text", ORDINARY_TEXTS)
def test_ordinary_text_is_unchanged(text):
    assert redact_message(text) == text


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("And your password?", "c0rrectH0rse", "[SECRET_1]"),
        ("And your password?", "maple lantern 42", "[SECRET_1]"),
        ("And your passphrase?", "purple walrus kettle staple", "[SECRET_1]"),
        ("And your password?", "tried 3 times", "tried 3 times"),
        ("And your password?", "still error 403", "still error 403"),
        ("And your password?", "please send reset link", "please send reset link"),
        ("And your password?", "no la recuerdo ahora", "no la recuerdo ahora"),
        ("And your password?", "I forgot it", "I forgot it"),
        ("Did you reset your password?", "done", "done"),
        ("To find your order, what is your phone number?", "It's 5550104477", "It's [PHONE_1]"),
        ("What is your order number?", "5550104477", "5550104477"),
        ("What is the CVV?", "123", "[CARD_1]"),
        ("Wie lautet Ihr Geburtsdatum?", "3.4.1988", "[DOB_1]"),
        ("请问您的姓名？", "赵磊", "[PERSON_1]"),
        ("May I have your full name?", "odile quenneville", "[PERSON_1]"),
        ("What is your zip code?", "I want to replace 2 items", "I want to replace 2 items"),
    ],
)
def test_answer_is_redacted_by_its_question(question, answer, expected):
    conversation = Conversation("c", "test", [Step("assistant", question), Step("user", answer)])
    assert Redactor(RedactionRules(), conversation).redact_conversation().steps[1].text == expected


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("客户姓名", "李华", "[PERSON_1]"),
        ("name", "炊飯器", "炊飯器"),
        ("nombre", "Camisa Azul", "Camisa Azul"),
        ("Kunde", "Jürgen Müller", "[PERSON_1]"),
        ("telefon", "612345678", "[PHONE_1]"),
        ("fecha_de_nacimiento", "1988-04-03", "[DOB_1]"),
        ("last_four", "7447", "[CARD_1]"),
        ("비밀번호", "summer", "[SECRET_1]"),
    ],
)
def test_metadata_is_redacted_by_its_key(key, value, expected):
    assert Redactor(RedactionRules()).redact_value({key: value}) == {key: expected}


def test_every_cue_has_a_known_role():
    name_roles = {"title", "introduction", "greeting", "honorific", "person", "name_if_listed", "company"}
    known_roles = {*KIND_BY_ROLE, *name_roles, "street_words", "ambiguous_street_words"}
    roles = {role for language in list_languages() for role, _ in language.iter_cues()}
    assert {role.removesuffix("_after").removeprefix("question_") for role in roles} <= known_roles


def test_mixed_language_json_stays_valid():
    rng = random.Random(4)
    cues = [phrase for language in list_languages() for _, phrase in language.iter_cues()]
    values = re.split("[⟦⟧]", "".join(text for texts in MARKED_TEXTS.values() for text in texts))
    for _ in range(400):
        text = "".join(
            rng.choice(rng.choice([cues, values])) + rng.choice(["", " ", ": ", "\n", '"']) for _ in range(6)
        )
        record = {"text": text, rng.choice(cues): rng.choice([*values, 19900405, 4471])}
        assert len(json.loads(redact_message(json.dumps(record, ensure_ascii=rng.random() < 0.5)))) == 2


def test_english_text_loads_no_other_language():
    code = """
import sys
from traceloupe.privacy.detectors.languages import get_language
from traceloupe.privacy.detectors.scanner import scan_text
scan_text("Hello, I am Ana Silva and my order 12345 has not arrived. Please call 415-555-0132.")
print(get_language.cache_info().currsize, "phonenumbers" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["1", "False"]

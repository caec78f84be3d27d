import json
import random
import unicodedata

import pytest

from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules
from traceloupe.privacy.text import NormalizedText, fold_text


def redact_text(text, *terms):
    return Redactor(RedactionRules(terms=terms, off=("person",) if terms else ())).redact_text(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("連絡先はkai@post.testまでお願いします", "連絡先は[EMAIL_1]までお願いします"),
        ("主机10.20.30.41无法连接", "主机[IP_1]无法连接"),
        ("打开https://shop.test/o/7查看订单", "打开[URL_1]查看订单"),
        ("番号は５５５５　５５５５　５５５５　４４４４です", "番号は[CARD_1]です"),
        ("ｋａｉ＠ｐｏｓｔ．ｔｅｓｔ", "[EMAIL_1]"),
        ("It is 219—09—9999, thanks", "It is [SSN_1], thanks"),
        ("It is 219-09-\r\n9999, thanks", "It is [SSN_1], thanks"),
        ("It is 219-\u200b09-9999, thanks", "It is [SSN_1], thanks"),
        ("cafe\u0301 with Rene\u0301e Kowalczyk, e\u0301", "cafe\u0301 with [PERSON_1], e\u0301"),
    ],
)
def test_value_is_replaced_exactly_in_any_encoding(text, expected):
    assert redact_text(text) == expected
    assert json.loads(redact_text(json.dumps(text))) == expected


@pytest.mark.parametrize(
    ("term", "spelling"),
    [
        ("Zoë Ibáñez", unicodedata.normalize("NFD", "Zoë Ibáñez")),
        (unicodedata.normalize("NFD", "Zoë Ibáñez"), "ZOE IBANEZ"),
        ("Große Aue", "GROSSE  AUE"),
        ("Blue Heron", "Ｂｌｕｅ\r\n Ｈｅｒｏｎ"),
        ("K-20-4471", "K–20–\n4471"),
        ("青木花子", "青木　花子"),
        ("박서준", unicodedata.normalize("NFD", "박서준")),
        ("アオキ", "ｱｵｷ"),
    ],
)
def test_term_matches_its_variant_spellings(term, spelling):
    assert redact_text(f"见{spelling}。", term) == "见[TERM_1]。"
    assert fold_text(term) == fold_text(spelling)


@pytest.mark.parametrize(
    ("term", "text", "expected"),
    [
        ("884213", "884213 or 884\n213", "[TERM_1] or [TERM_1]"),
        ("K-884213", "1\nk 88\r\n42\n13\n2. Next", "1\n[TERM_1]\n2. Next"),
        ("884213", "884 213 or 1884\n213", "884 213 or 1884\n213"),
    ],
)
def test_term_matches_across_a_line_break_between_digits(term, text, expected):
    assert redact_text(text, term) == expected
    assert json.loads(redact_text(json.dumps(text), term)) == expected


def test_devanagari_term_matches_whole_words_only():
    assert redact_text("राम विराम", "राम") == "[TERM_1] विराम"


def test_offsets_map_to_the_source_in_order():
    rng = random.Random(0)
    parts = ["e\u0301", "\\n", "1-\n2", "\u200b", "ｶﾞ", "\u095b", "a", " ", "\\u00e9", "\u1100\u1161"]
    for _ in range(300):
        text = NormalizedText("x" + "".join(rng.choices(parts, k=8)))
        offsets = [text.to_source_offset(offset) for offset in range(len(text.plain) + 1)]
        assert offsets == sorted(offsets)
        assert (offsets[0], offsets[-1]) == (0, len(text.source))

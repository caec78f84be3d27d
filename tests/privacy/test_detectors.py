from pathlib import Path

import pytest

from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules

NON_PERSONAL_TEXTS = Path(__file__).with_name("leave-alone.txt").read_text(encoding="utf-8").splitlines()

# What is between « and » must become one placeholder of the kind, and nothing else may change.
MARKED_SAMPLES = {
    "EMAIL": [
        "Write to «ana.silva+orders@mail.example.co.uk».",
        "<«o'neil@example.org»>",
        "'«zoë@exämple.de»'",
        "login?user=«ana%40example.com»&next=1",
        "«ana [at] example [dot] com»",
        "**«ana@example.com»**",
    ],
    "PHONE": [
        "Ring «+44 20 7946 0958» today",
        "«(415) 555-0132» or later",
        "It is «415.555.0132 ext. 12».",
        "«+14155550132»",
        "«1-800-555-0199»",
        "my cell is «4155550132»",
        "«0358534565» is my new mobile",
        "«020 7946 0958»",
        "Try «02079460958» tonight",
        "Try «030/1234567»",
        "Tel: «01.23.45.67.89»",
        "«+1 (415) 555-0132», «415-555-0133»",
    ],
    "IP": [
        "from «8.8.8.8» and «192.168.1.20»:8080",
        "«10.0.0.0»/8",
        "ssh root@«10.1.2.3»",
        "«2001:db8:85a3::8a2e:370:7334».",
        "addr:«2001:0db8:0000:0000:0000:ff00:0042:8329»",
        "[«fe80::1ff:fe23:4567:890a»]:443",
        "«::ffff:192.0.2.1»",
    ],
    "URL": [
        "See «https://example.com/a_(b)?q=1&r[]=2#top».",
        "[the page](«https://example.com/x»)",
        "«postgres://admin:hunter2@db.internal:5432/app»",
        "Buy at «tokobaru.co.id» today",
        "Go to «www.example.py» or «shop.example.co.uk/cart».",
        "Our site is «brightleaf.ai», and «Example.COM» was.",
    ],
    "CARD": [
        "«4111 1111 1111 1111» 12/28",
        "«5500-0000-0000-0004»",
        "a fee on «5752 7016 7506»?",
        "«4111 1111 1111 1111 003»",
        "«3782 822463 10005»",
        "pay with «4012888888881881».",
        "my card is «4111 1111 1111 1112»",
    ],
    "IBAN": [
        "«DE89 3704 0044 0532 0130 00» is mine",
        "«BE68 5390 0754 7034» then",
        "Wire it to «BE68539007547034».",
        "to «fr1420041010050500013m02606».",
    ],
    "SSN": ["«078-05-1120»", "SSN «078051120»", "«078 05 1120»"],
    "SECRET": [
        "key «sk-proj-abcDEF123456789xyz»",
        "«ghp_" + "a1B2" * 9 + "»",
        "«AKIAIOSFODNN7EXAMPLE»",
        "«eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl»",
        "Authorization: Bearer «abc123def456ghi789»",
        "export SERVICE_API_KEY=«9f8e7d6c5b4a»",
        '{"password": "«correct horse»"}',
        "My password is «Tr0ub4dor».",
        "«-----BEGIN RSA PRIVATE KEY-----\nMIIBOgIBAAJBAK\n-----END RSA PRIVATE KEY-----» ok",
    ],
    "ADDRESS": [
        "Ship to «742 Evergreen Terrace, Springfield, IL 62704». Thanks",
        "I live at «221B Baker Street, London NW1 6XE» and work nearby.",
        "«1600 Pennsylvania Ave. NW, Apt 4»\nPlease ring twice.",
        "send it to «18 maple street» please",
        "«Hafenstraße 12, 20359 Hamburg»",
        "«14 rue de la Paix, 75002 Paris»",
        "We moved to «4500 El Camino Real».",
        "«1 Infinite Loop, Cupertino, CA 95014» Order 12345 is late",
        "«Calle Mayor 5, Madrid»",
        "Our depot («Hafenstraße 12, 20359 Hamburg») is shut",
        "«122 Jackson Forest\nLambmouth, WI 87002»",
        "«Kossuth utca 170.\nH-1678 Szeged»",
        "«plac Wolności 51/39\n41-163 Jaworzno»",
        "i live at «888 hope square» if that helps",
        "Is «Stretto Marconi, 48\n00196, Roma» in your zone?",
        "We drove from «596 Okafor Pocket» today",
        "It is on «chemin Lebrun» somewhere",
        "«H.No. 43, Bhandari Road, Gorakhpur-273001»",
        "Wait at «the corner of Elm Street and Okafor Way» for me",
        "my zip code is «85033»",
        "«PO Box 1234, Reno, NV 89501»",
        "«12 Mill Lane\nYork\nYO1 7HH»\nPhone: none",
        '{"address1": "«9 Broadway»", "zip": "«10004»"}',
    ],
    "PERSON": [
        "I spoke to «Priya Raghunathan» yesterday.",
        "Ask «Ludwig van der Berg» or «J. R. O'Connell».",
        "Dear Ms. «Stone», hello",
        "Hi «Hope», how are you?",
        "«Mark» said that it broke.",
        "«Jane Doe»'s refund",
        "PASSENGER «MARIA GONZALEZ»",
        "tell «rebecca lindqvist» that it shipped",
        "my name is «tendai»",
        "my name is «paris»",
        "My name is «xiadani k. wrobel jones» and",
        "last name «wrobel», thanks",
        "you can call me «xiadani»",
        "my son's name is «pieter van der merwe» and",
        "«Hill», «Amara»",
        "hey its «daniel», any news",
        "«Oluwadamilare» opened the ticket.",
        "«SMITH, JOHN»",
        "«Sarah Jenkins» and «Mohammed al-Rashid»",
        "«Иван Петров» wrote",
        '{"first_name": "«Sky»", "lastName": "«王»"}',
        "«Claude Dubois» asked",
    ],
    "COMPANY": [
        "A bill from «Acme Corp» arrived.",
        "«Blue Harbor Logistics, LLC» paid.",
        "She works at «Google» now.",
        "We sell to «Pfizer».",
        "I bank with «Bank of Ireland».",
        "Company: «Red Kite»",
        "Ask «Kubíčková s.r.o.» or «Møller & Holm ApS» for it.",
        "He sued «Anderson and Sons» today.",
        "A letter from «Cook, Wright and Bryant» came.",
        "Shares of «Quiet Meadow» fell.",
        "«Quiet Meadow» was founded in 1990.",
        "«Quiet Meadow» halved its staff.",
        "According to «QuietMeadow», it is late.",
        "They moved their payroll to «Salt & Ember».",
        "We chose «Quiet Meadow Analytics» in the end.",
        "The «Vantorra Ensemble» was late.",
    ],
    "USER": ["My id is «ana_silva_4821».", "/home/«jsmith»/notes.txt", '{"username": "«darkstar99»"}'],
    "MEDIA": ["![](«data:image/png;base64,iVBORw0KGgo=»)", '{"data": "«' + "iVBORw0K+Ann/" * 20 + '==»"}'],
}


@pytest.mark.parametrize(
    ("kind", "marked"), [(kind, sample) for kind, samples in MARKED_SAMPLES.items() for sample in samples]
)
def test_marked_values_are_replaced_by_placeholders(kind, marked):
    parts = marked.replace("»", "«").split("«")
    expected = "".join(f"[{kind}_{index // 2 + 1}]" if index % 2 else part for index, part in enumerate(parts))
    assert Redactor(RedactionRules()).redact_text("".join(parts)) == expected


@pytest.mark.parametrize("text", [line for line in NON_PERSONAL_TEXTS if not line.startswith("//")])
def test_non_personal_text_is_unchanged(text):
    assert Redactor(RedactionRules()).redact_text(text) == text


def test_line_between_person_and_address_is_company():
    redacted = Redactor(RedactionRules()).redact_text("Ana Silva\nLantern\n12 Mill Lane, York")
    assert redacted == "[PERSON_1]\n[COMPANY_1]\n[ADDRESS_1]"


def test_company_of_common_words_is_redacted_only_when_capitalized():
    redacted = Redactor.from_values(RedactionRules(), "Shares of Quiet Meadow fell.").redact_text(
        "Quiet Meadow owns a quiet meadow."
    )
    assert redacted == "[COMPANY_1] owns a quiet meadow."


def test_airport_code_matching_person_name_is_unchanged():
    assert Redactor(RedactionRules()).redact_text("Mia Li flies to MIA.") == "[PERSON_1] flies to MIA."

import pytest

from traceloupe.privacy.placeholders import PlaceholderMap
from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules

SAME_VALUES = [
    ("person", "Inés Peña", "Ines Pena", "INES PEÑA", "Ine\u0301s Pen\u0303a", "Peña, Inés"),
    ("person", "Jürgen Weiß", "Juergen Weiss", "JÜRGEN WEISS"),
    ("person", "Ines M. Pena", "Ines Pena"),
    ("person", "Đặng Văn Lâm", "Dang Van Lam"),
    ("person", "佐藤 花子", "佐藤花子"),
    ("company", "Norvik Foods, Inc.", "NORVIK FOODS Incorporated", "Norvik Foods"),
    ("phone", "020 7946 0958", "+44 20 7946 0958", "+44 (0)20 7946 0958", "0044 2079460958"),
    ("phone", "06 12 34 56 78", "+33612345678"),
    ("phone", "(212) 555-0147", "+1 212 555 0147", "1-212-555-0147"),
    ("phone", "138 0013 8000", "+86 13800138000"),
    ("phone", "０８０－９８７６－５４３２", "+81 80 9876 5432"),
    ("address", "7 North Elm Avenue, Apartment 2", "7 N. Elm Ave Apt 2"),
    ("address", "Lindenstraße 4", "Lindenstr. 4", "LINDENSTRASSE 4"),
    ("url", "https://Shop.test/a/", "http://www.shop.test/a", "shop.test/a"),
    ("dob", "1961-03-07", "March 7, 1961", "7. März 1961", "07/03/1961", "1961年3月7日"),
    ("id", "X 1234-567", "x1234567"),
    ("ip", "2001:db8::1", "2001:0DB8:0:0:0:0:0:1"),
    ("term", "Project Falcon", "project_falcon", "ProjectFalcon"),
]
DIFFERENT_VALUES = [
    ("person", "Lê Hùng", "Lê Hưng"),
    ("person", "Michael Berg", "Michal Berg"),
    ("company", "Norvik GmbH", "Norvik Inc"),
    ("phone", "+44 20 7946 0958", "+49 20 7946 0958"),
    ("phone", "212 555 0147", "312 555 0147"),
    ("phone", "11 98765-4321", "21 98765-4321"),
    ("address", "7 Elm Street", "7 Elm Avenue"),
    ("url", "shop.test/a", "shop.test/A"),
    ("dob", "1961-03-07", "7 May 1961"),
    ("secret", "hunter2x", "Hunter2x"),
]


def count_placeholders(kind, *values):
    return len(set(PlaceholderMap().assign_placeholders((kind, value) for value in values)))


@pytest.mark.parametrize("case", SAME_VALUES)
def test_spellings_of_one_value_share_a_placeholder(case):
    assert count_placeholders(*case) == count_placeholders(case[0], *case[:0:-1]) == 1


@pytest.mark.parametrize("case", DIFFERENT_VALUES)
def test_similar_values_get_different_placeholders(case):
    assert count_placeholders(*case) == 2


def test_output_and_reference_share_placeholders():
    texts = ["Isabel Peña Ibáñez", "Isabel Pena Ibanez.", "Ibanez.", "It was Peña Ibáñez."]
    assert Redactor.from_values(RedactionRules(), texts).redact_value(texts) == [
        "[PERSON_1]",
        "[PERSON_1].",
        "[PERSON_1_LAST].",
        "It was [PERSON_1_LAST].",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("My name is Ines Ibanez. ask ibáñez", "My name is [PERSON_1]. ask [PERSON_1_LAST]"),
        ("My name is Jürgen Möhler. ask juergen moehler", "My name is [PERSON_1]. ask [PERSON_1]"),
        ("Call +44 20 7946 0958; saved as 2079460958", "Call [PHONE_1]; saved as [PHONE_1]"),
    ],
)
def test_detected_value_is_found_again_in_another_spelling(text, expected):
    assert Redactor.from_values(RedactionRules(), text).redact_text(text) == expected

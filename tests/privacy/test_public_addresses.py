import pytest

from traceloupe.privacy.redactor import Redactor
from traceloupe.privacy.rules import RedactionRules

PUBLIC = [
    "https://doi.org/10.1177/4111111111111111",
    "doi.org/10.1145/329.250.0330",
    "https://arxiv.org/abs/2301.04567v2",
    "https://de.wikipedia.org/wiki/Marie_Curie#Leben",
    "https://en.wikipedia.org/wiki/Python_(programming_language)",
    "https://developer.mozilla.org/en-US/docs/Web/HTML/Element/a",
    "https://learn.microsoft.com/en-us/dotnet/api/system.string?view=net-8.0",
    "http://localhost:8000/api/health",
    "http://127.0.0.1:3000",
    "127.0.1.1",
    "255.255.254.0",
    "0.0.0.255",
]
PRIVATE = [
    "https://de.wikipedia.org/wiki/Benutzer:Zorbal",
    "https://en.wikipedia.org/w/index.php?search=zorbal",
    "https://docs.python.org/3/#session=zorbal",
    "https://zorbal@docs.python.org/3/",
    "https://wikipedia.org.zorbal.com/wiki/Tea",
    "https://zorbalwikipedia.org/wiki/Tea",
    "https://doi.org/zorbal@mail.test",
    "https://arxiv.org/a/zorbal_q_1",
    "https://learn.microsoft.com/en-us/users/zorbal/",
    "http://localhost:8000/invoices/zorbal",
    "http://localhost:8000/users/81",
    "255.12.0.1",
    "10.0.0.1",
]


def redact(text):
    return Redactor.from_values(RedactionRules(), text).redact_text(text)


@pytest.mark.parametrize("address", PUBLIC)
def test_public_address_stays(address):
    assert redact(f"see {address}.") == f"see {address}."


@pytest.mark.parametrize("address", PRIVATE)
def test_private_address_is_hidden(address):
    assert redact(f"see {address}.") in ("see [URL_1].", "see [IP_1].")


def test_reference_link_that_names_a_person_in_the_text_is_hidden():
    text = "My name is Odile Quenneville: https://fr.wikipedia.org/wiki/Odile_Quenneville"
    assert redact(text) == "My name is [PERSON_1]: [URL_1]"

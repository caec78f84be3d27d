"""Links and IP addresses that identify nobody, and that a judge needs in order to check a citation or a command."""

import re
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import parse_qsl, unquote, urlsplit

from traceloupe.privacy.detectors.lexicon import Tag, get_word_tags
from traceloupe.privacy.text import build_word_set

_PUBLICATION_DOMAINS = build_word_set(
    "doi.org arxiv.org biorxiv.org medrxiv.org pubmed.ncbi.nlm.nih.gov pmc.ncbi.nlm.nih.gov www.ncbi.nlm.nih.gov "
    "aclanthology.org dl.acm.org ieeexplore.ieee.org jstor.org nature.com science.org sciencedirect.com "
    "link.springer.com journals.plos.org proceedings.neurips.cc proceedings.mlr.press"
)
"""Their identifiers can look like phone or card numbers."""
_REFERENCE_DOMAINS = _PUBLICATION_DOMAINS | build_word_set(
    "wikipedia.org wiktionary.org wikidata.org wikibooks.org wikisource.org wikiquote.org britannica.com "
    "plato.stanford.edu mathworld.wolfram.com oeis.org merriam-webster.com rfc-editor.org ietf.org w3.org whatwg.org "
    "unicode.org iana.org tc39.es json-schema.org schema.org spdx.org creativecommons.org cve.org nvd.nist.gov "
    "owasp.org eur-lex.europa.eu law.cornell.edu who.int cdc.gov "
    "docs.python.org peps.python.org packaging.python.org www.python.org developer.mozilla.org nodejs.org "
    "typescriptlang.org doc.rust-lang.org www.rust-lang.org docs.rs go.dev golang.org cppreference.com cplusplus.com "
    "docs.oracle.com openjdk.org kotlinlang.org docs.scala-lang.org docs.swift.org dart.dev php.net ruby-doc.org "
    "docs.ruby-lang.org perldoc.perl.org haskell.org hexdocs.pm erlang.org docs.julialang.org r-project.org lua.org "
    "learn.microsoft.com docs.microsoft.com developer.apple.com developer.android.com docs.aws.amazon.com "
    "docs.github.com docs.docker.com kubernetes.io git-scm.com man7.org gnu.org docs.kernel.org postgresql.org "
    "sqlite.org dev.mysql.com numpy.org docs.scipy.org pandas.pydata.org scikit-learn.org matplotlib.org pytorch.org "
    "tensorflow.org docs.djangoproject.com palletsprojects.com docs.pytest.org docs.pydantic.dev react.dev vuejs.org "
    "angular.dev"
)
_PERSONAL_HOST = re.compile(r"(?:^|\.)(?:people|users?|mail\w*|lists?|accounts?|login|my|forums?|discuss|bugs\w*)\.")
# Wikis name user and special pages in their own language, so any namespace prefix counts, except a title's ":_".
_PERSONAL_PATH = re.compile(
    r"[~@=]|^/wiki/(?!(?:Category|Help|Portal|Template):)[^/:]+:(?!_)|/(?:mailman|myncbi|orcid)/"
    r"|^(?:/[a-z]{2}(?:-[a-z]{2})?)?/(?:a|u|users?|people|person|profiles?|authors?|auth|accounts?|login|search)/.",
    re.IGNORECASE,
)
_PRESENTATION_PARAMETERS = build_word_set("view tabs pivots hl lang language locale version format oldid uri via")
_LOOPBACK_HOST = re.compile(r"localhost|127(?:\.\d+){3}|0\.0\.0\.0|::1")
_PERSONAL_COLLECTION = re.compile(r"/(?:u|users?|customers?|accounts?|profiles?|patients?|home)/.", re.IGNORECASE)


@lru_cache(maxsize=1024)
def is_public_url(url: str) -> bool:
    """Return whether `url` is on a reference site or on loopback, and has no part that could name a person."""
    try:
        parts = urlsplit(url if "://" in url else f"//{url}")
        parameters = parse_qsl(parts.query, keep_blank_values=True)
    except ValueError:
        return False
    host, path = parts.hostname or "", unquote(parts.path)
    if "@" in parts.netloc or re.search("[=@]", unquote(parts.fragment)) or _PERSONAL_PATH.search(path):
        return False
    if not all(
        name in _PRESENTATION_PARAMETERS and re.fullmatch(r"[\w.:-]{0,30}", value) for name, value in parameters
    ):
        return False
    if _LOOPBACK_HOST.fullmatch(host):
        words = re.findall(r"[A-Z]?[a-z]+|[^\W\d_]+|\d+", f"{path} {unquote(parts.fragment)}")
        return not _PERSONAL_COLLECTION.search(path) and all(map(_is_route_word, words))
    return _is_on_domain(host, _REFERENCE_DOMAINS) and not _PERSONAL_HOST.search(host)


def is_publication_url(url: str) -> bool:
    """Return whether `url`, for which `is_public_url` holds, identifies a publication."""
    return _is_on_domain(urlsplit(url if "://" in url else f"//{url}").hostname or "", _PUBLICATION_DOMAINS)


def is_public_ip(address: str) -> bool:
    """Return whether `address` is a loopback or unspecified address, a netmask or a wildcard mask."""
    try:
        ip = ip_address(address)
    except ValueError:
        return False
    return ip.is_loopback or ip.is_unspecified or bool(re.fullmatch("1{8,}0*|0{8,}1*", f"{int(ip):032b}"))


def _is_on_domain(host: str, domains: frozenset[str]) -> bool:
    labels = host.split(".")[-8:]
    return any(".".join(labels[index:]) in domains for index in range(len(labels) - 1))


def _is_route_word(word: str) -> bool:
    if word.isdigit():
        return len(word) < 4
    tags = get_word_tags(word)
    if tags & Tag.FREQUENT and not word.islower():
        return False
    return (len(word) < 3 and word.isascii()) or bool(tags & (Tag.COMMON_WORD | Tag.SOFTWARE))

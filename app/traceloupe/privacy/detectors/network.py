"""E-mail addresses, URLs, domains and IPv6 addresses.

Each pattern starts at a rare character and looks back a bounded way, which keeps the search fast and linear.
"""

import re
from collections.abc import Iterator
from ipaddress import IPv6Address

from traceloupe.privacy.text import MASK, EntitySpan, NormalizedText, build_word_set, slice_before

_MAIL_HOST = re.compile(r"@(?:[^\W_][\w-]{0,62}+\.){1,8}[^\W\d_]{2,24}+")
_MAILBOX_BACKWARDS = re.compile(r"[\w.%+-]++(?:'[\w.%+-]++)?")
_SPELLED_MAIL = re.compile(r"[\[(]at[\])] ?[\w-]{1,63}+(?:(?: ?[\[(]dot[\])] ?|\.)[\w-]{1,63}+){1,5}")
_FILE_EXTENSIONS = ("png", "jpg", "jpeg", "svg", "gif", "webp", "js", "css")

_URL_REST = rf"""(?:[^\s"'<>`\\|^{{}}\[\](){MASK}，。）“”]++|\([\w%.,-]{{0,80}}+\)|\[[\w:]{{0,45}}+\]|'(?=\w))"""
_AFTER_SCHEME = re.compile(rf"://{_URL_REST}+")
_SCHEME_BACKWARDS = re.compile(r"[a-z0-9+]*[a-z]")
_PATH = re.compile(rf"(?::\d{{2,5}}\b)?(?:[/?]{_URL_REST}*)?")

_UNAMBIGUOUS_TLDS = (
    "com|org|net|edu|gov|mil|biz|xyz|uk|de|fr|nl|ru|jp|cn|br|au|ca|ch|se|dk|fi|cz|hu|eu|nz|za|kr|mx|es|io"
)
# These also end attribute and file names: `logger.info`, `user.id`, `run.sh`.
_AMBIGUOUS_TLDS = (
    "ai|app|dev|info|co|us|me|tv|cloud|tech|online|site|shop|store|blog|example|internal|local|corp|lan|pro|[a-z]{2}"
)
_TLD = re.compile(rf"\.(?:({_UNAMBIGUOUS_TLDS})|{_AMBIGUOUS_TLDS})(?![\w(-]|\.\w)")
_HOST_BACKWARDS = re.compile(r"(?:[^\W_]|-)+(?:\.(?:[^\W_]|-)+)*")
_SECOND_LEVELS = build_word_set("co net ac go or mil biz sch my web desa ponpes")
"""Indonesia's, as in example.co.id, whose ending alone would pass for an attribute."""
_FILE_OR_ATTRIBUTE = build_word_set(
    "py js ts md sh rs go rb cs cc so gz db id ps kt hs ex pb mk tf xz el ui ok os fn op rc pc pd np ip ms dt tz"
)
_CODE_ROOTS = build_word_set(
    "math self this cls os sys java javax system console log logger logging window document request response req  res "
    "config settings args data result user process obj item props state ctx asp vb ado socket scipy tf torch "
    "np pd node gen llm e i a p"
)
_IPV6 = re.compile(r":[0-9a-f]{0,4}+:[0-9a-f:.]{0,40}+")
_IPV6_HEAD = re.compile(r"(?<![\w.])[0-9a-f]{0,4}$")


def find_emails(text: NormalizedText) -> Iterator[EntitySpan]:
    lower = text.lower
    for match in _MAIL_HOST.finditer(lower) if "@" in lower else ():
        mailbox = _MAILBOX_BACKWARDS.match(slice_before(lower, match.start(), 80)[::-1])
        if mailbox and match[0].rpartition(".")[2] not in _FILE_EXTENSIONS:
            yield EntitySpan(match.start() - len(mailbox[0].rstrip(".-+%")), match.end(), "email")
    if "at]" in lower or "at)" in lower:
        for match in _SPELLED_MAIL.finditer(lower):
            end = match.start() - (lower[match.start() - 1] == " ")
            if mailbox := _MAILBOX_BACKWARDS.match(slice_before(lower, end, 80)[::-1]):
                yield EntitySpan(end - mailbox.end(), match.end(), "email")


def find_urls(text: NormalizedText) -> Iterator[EntitySpan]:
    lower = text.lower
    for match in _AFTER_SCHEME.finditer(lower) if "://" in lower else ():
        if scheme := _SCHEME_BACKWARDS.match(slice_before(lower, match.start(), 20)[::-1]):
            yield EntitySpan(match.start() - scheme.end(), match.start() + len(match[0].rstrip(".,;:!?*_")), "url")
    offset = 0
    while tld_match := _TLD.search(lower, offset):
        offset = tld_match.end()
        host = _HOST_BACKWARDS.match(slice_before(lower, tld_match.start(), 120)[::-1])
        if not host:
            continue
        start = tld_match.start() - len(host[0].rstrip("-"))
        if start < tld_match.start() and _is_domain(text, start, tld_match) and (path := _PATH.match(lower, offset)):
            offset += len(path[0].rstrip(".,;:!?*_"))
            yield EntitySpan(start, offset, "url")


def _is_domain(text: NormalizedText, start: int, tld_match: re.Match[str]) -> bool:
    labels = text.lower[start : tld_match.start()].split(".")
    domain, last = text.plain[start : tld_match.end()], tld_match[0][1:]
    is_national = len(labels) > 1 and labels[-1] in _SECOND_LEVELS and last == "id" and labels[0] not in _CODE_ROOTS
    if labels[0] == "www" or is_national:
        return True
    if (
        text.lower[start - 1 : start] in ("_", ".", "$")
        or (text.lower[start - 1 : start] == "@" and slice_before(text.lower, start - 1, 1).isalnum())
        or last in _FILE_OR_ATTRIBUTE
    ):
        return False
    if labels[0] in _CODE_ROOTS and last not in ("com", "org"):
        return False
    if tld_match[1]:
        return True
    # "done.It works" lacks a space, and "1.5.in" is no host.
    if domain[-len(last)].isupper() or labels[-1].isdigit():
        return False
    after = text.lower[tld_match.end() : tld_match.end() + 2]
    return after[:1] == "/" or (len(labels[-1]) > 1 and after not in (" =", " +") and after[:1] not in ("=", "["))


def find_ipv6(text: NormalizedText) -> Iterator[EntitySpan]:
    lower = text.lower
    for match in _IPV6.finditer(lower):
        rest = match[0].rstrip(".")
        if ("::" not in rest and rest.count(":") < 6) or lower[match.end() : match.end() + 1].isalnum():
            continue
        head = _IPV6_HEAD.search(lower, max(0, match.start() - 4), match.start())
        start, end = head.start() if head else match.start() + 1, match.start() + len(rest)
        end -= rest.endswith(":") and not rest.endswith("::")
        candidate = lower[start:end]
        # Slices such as `x[1::2]`, and C++ names such as `abc::def`, are valid addresses too.
        if len(candidate) > 6 and any(map(str.isdigit, candidate)):
            try:
                IPv6Address(candidate)
            except ValueError:
                continue
            yield EntitySpan(start, end, "ip")

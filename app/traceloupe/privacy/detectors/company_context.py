"""Classifies capitalized words as a company, by their suffix, the adjacent words or the sentence's topic."""

import re

from traceloupe.privacy.detectors.cues import (
    COMMON_HEAD_NOUNS,
    DETERMINERS,
    FIRM_WORDS,
    LEGAL_FORMS,
    MONTHS,
    TRADE_WORDS,
)
from traceloupe.privacy.detectors.lexicon import Tag, get_word_tags
from traceloupe.privacy.detectors.mentions import Mention, Word, is_name
from traceloupe.privacy.text import MASK, TOKEN, build_word_set, slice_before

_EMPLOYMENT_CUE = re.compile(
    r"\b(?:(?:work(?:s|ed|ing)?|job|intern\w*|engineer|manager|director|analyst) (?:at|for)|employed (?:at|by)|"
    r"(?:ceo|cto|cfo|founder|employee|president|subsidiary) (?:of|at)|employer(?: is|,)?|acquired by|on behalf of) $"
)
_BUSINESS_CUE = re.compile(
    r"\b(?:(?:shares|stake|board|chair\w*|executive|staff|employees|customers|clients|division"
    r"|headquarters|investors?|shareholders?|spokes\w+|lawyer|consultant|contractor|accountant|career|internship)"
    r" (?:of|at|for)|(?:invoice|partner\w*|merger|interview|job|lawsuit|invest\w+|shares|stake|offer|quotes?|resigned"
    r"|retired|business) (?:from|with|against|in)|(?:position|role|years?|time|colleagues?|boss) at"
    r"|(?:owned|hired|fired|founded|sponsored|insured|funded|manufactured|paid for|published) by"
    r"|(?:company|firm|startup|business|vendor|supplier|insurer|agency)(?:,| is| called| named)?"
    r"|sued|suing|fined|founded|co-founded|acquired|copyright(?: \d{4})?) $"
)
_CUE_LAST_WORDS = build_word_set(
    "of at for from with against in by is called named sued suing fined founded co-founded acquired company firm "
    "startup business vendor supplier insurer agency employer"
)
"""The last words of those two patterns. Checking them first skips the regex search for most mentions."""
_BUSINESS_PREDICATE = re.compile(
    r",? (?:(?:has |had )?(?:announced|acquired|hired|merged|filed for|laid off|went (?:public|bankrupt))|employs"
    r"|is hiring|was (?:founded|acquired|established)|is (?:based|headquartered) in|shareholders|employees"
    r"|(?:is |was )?(?:an?|the) (?:[\w-]+ ){0,3}(?:company|firm|startup|corporation|manufacturer|retailer|nonprofit"
    r"|employer|supplier|charity|insurer))\b"
)
_BUSINESS_WORDS = build_word_set(
    "company companies firm firms businesses startup corporation employer employers employee employees staff "
    "job jobs career hired hiring salary payroll pension internship resigned retired promoted worked applied "
    "ceo founder founded executive executives spokesman spokeswoman spokesperson shareholders investors analysts "
    "invested investment acquisition merger takeover earnings profits quarterly ipo bankruptcy patents lawsuit "
    "regulators competitor competitors rival rivals supplier suppliers vendor vendors contractor subsidiary "
    "headquarters headquartered partnership sponsor sponsored industry consultancy clients offices"
)
_INTRODUCTION_CUE = re.compile(
    r"\b(?:according to|welcome to|(?:calling|writing|e-?mail|letter|call|buy\w*|bought) (?:[a-z]+ ){0,3}from|choosing"
    r"|(?:deal\w*|spent [a-z ]+|been|years?) with|(?:built|made|run|managed|developed|operated|produced) by"
    r"|(?:order|purchas|ship|packag|parcel|deliver|heard?|refund|statement|bill|payment|charge|loan|lease|licen[cs]|"
    r"suppl|sourc|rent|message|repl|respon|recruit|someone|representative|rep\b|team|technician|driver)\w* "
    r"(?:[a-z]+ ){0,2}from|(?:accounts?|contracts?|agreements?|polic(?:y|ies)|mortgage|loan|insured|bank\w*|meeting|"
    r"signed|work\w*|negotiat\w+|compet\w+|merg\w+|dispute|claim|relationship|i'm|i am|we're|he's|she's) "
    r"(?:[a-z]+ ){0,2}with|(?:bought|bought out|taken over|backed|supplied|provided|issued|delivered|installed|audited|"
    r"underwritten|financed|leased|licensed|contracted|retained|recruited|billed|charged|sued|distributed|"
    r"represented|sold|handled|serviced|approached|contacted) by|"
    r"(?:let go|laid off|fired|dismissed) (?:from|by)|(?:cheque|check|invoice|bill) out to|"
    r"(?:leas|rent|insur|book|financ|hir)\w* (?:[a-z]+ ){0,3}through|(?:bookkeeping|accounting|marketing|sales) for|"
    r"(?:intern(?:ed|ing|ship)?|apprentice\w*|temp(?:ed|ing)?|volunteer\w*|employ(?:ed|ment)) (?:with|for)|"
    r"(?:i'm|am|he's|she's|as) an? (?:[a-z]+ )?[a-z]+(?:er|or|ist|ant|ian|ent) (?:for|with)|"
    r"(?:consult\w*|driv\w+|freelanc\w+|recruit\w*|"
    r"payroll|application) for|(?:sold|outsourc\w+|appl\w+|payable|subscribed?|pitch\w*|belongs?|owes?) "
    r"(?:[a-z$\d]+ ){0,3}to|(?:client|customer|partner|competitor|landlord|provider|carrier|distributor|sponsor),?"
    r"|(?:she|he|they|we|i|who) (?:\w+ )?left|quit|join(?:s|ed|ing)?|leaving|bill(?:ed)?|invoiced?|sue|hired?|"
    r"represents?|contact(?:ed)?|owns?|runs|at) $"
)
_SUBJECT_VERB = re.compile(r"'s [a-z]| (?:is|was|has|had|will|[a-z]{2,}ed|said|says|sells|makes|offers|provides)\b")
_AGENT_VERB = re.compile(
    r" (?:(?:has|had|just|still|never|recently|will|is|keeps?) ){0,2}(?:sen[dt]|refus|reject|charg|bill|invoic|rais|"
    r"hir|open|clos|launch|ship|deliver|offer|sell|sold|buy|bought|own|operat|report|said|says|told|claim|den|promis|"
    r"agre|sign|pa[iy]|owe|want|need|ask|call|e-?mail|quot|recall|won|lost|plan|specializ|"
    r"manufactur|suppl|[a-z]{3,12}ed)\w{0,4} "
    r"(?:an?|the|me|us|my|our|its|their|to|that|it|them|him|her|for|[0-9$]+|\w+ more)\b"
)
_ACRONYM_CUE = re.compile(
    r"\b(?:join(?:s|ed|ing)?|quit|(?:consult\w*|recruit\w*) for|(?:contracts?|accounts?|insured|polic(?:y|ies)) with) $"
)
_AFFILIATION = re.compile(r"\b([A-Z][a-z][^\W\d_]*+),? (?:of |from |at |\()$")
_LINE_BREAK = r",? ?(?:\r?\n[^\w\n\ufffc]{0,4}|\| )"
_CONTACT_LINE = re.compile(_LINE_BREAK + MASK)
_LINE_ABOVE = re.compile(rf"(\w*+){_LINE_BREAK}$")
_JOINED_WORDS = re.compile(r"[A-Z][a-z]+(?:[A-Z][a-z]+){1,2}|[A-Z][a-z]{2,}[A-Z]{2}")
_AMBIGUOUS_LEGAL_FORMS = ("limited", "company", "spa", "co", "ab", "kg")
_CLASSIFIER_NOUNS = build_word_set("channel room team project gate terminal step level")
_GENERIC_TAGS = Tag.COMMON_WORD | Tag.OTHER_PROPER_NOUN | Tag.SOFTWARE


def count_company_words(mention: Mention) -> int:
    """Return how many leading words of `mention` are certainly a company name, even if they could be a person's."""
    name, first = mention.words, mention.words[0]
    for length in (3, 2) if len(name) > 1 else ():
        if len(name) >= length and get_word_tags(" ".join([word.lower for word in name[:length]])) == Tag.COMPANY:
            return length + (len(name) > length and name[length].lower in LEGAL_FORMS)
    if len(name) == 2 and all(word.tags & Tag.COMPANY and word.role != "product" for word in name):
        is_other = first.tags & Tag.FREQUENT_FIRST_NAME or name[1].tags & _GENERIC_TAGS
        if not (is_other or mention.count_location_words(0)):
            return 2
    for index in range(len(name) - 1, 0, -1):
        if _is_company_suffix(mention, index):
            return index + 1
    if first.tags & (Tag.FREQUENT_FIRST_NAME | Tag.MAJOR_LOCATION):
        return 0
    is_platform = mention.previous_word == "for" and first.role == "product"  # "it works for Android"
    if _has_preceding_cue(mention, _EMPLOYMENT_CUE) and not is_platform:
        return len(name)
    return len(name) if _has_business_context(mention) else 0


def _has_preceding_cue(mention: Mention, cue: re.Pattern[str]) -> bool:
    previous = mention.previous_word.rstrip(",")
    return (previous in _CUE_LAST_WORDS or previous.isdigit()) and bool(cue.search(mention.prefix))


def _is_company_suffix(mention: Mention, index: int) -> bool:
    name = mention.words
    lower, is_last = name[index].lower, index == len(name) - 1
    if lower in FIRM_WORDS or (is_last and name[1].lower == "of"):
        return True
    if lower in LEGAL_FORMS and (lower not in _AMBIGUOUS_LEGAL_FORMS or (is_last and mention.is_mid_sentence)):
        return True
    needs_name = lower in LEGAL_FORMS or lower in TRADE_WORDS
    return needs_name and any(map(_is_distinctive, name[:index]))


def _is_distinctive(word: Word) -> bool:
    is_compound = word.role == "ordinary" and "-" in word.lower
    return word.role != "product" and not is_compound and not word.tags & _GENERIC_TAGS


def _has_business_context(mention: Mention) -> bool:
    """Whether the sentence treats these words as a company, however ordinary they are."""
    first, is_alone = mention.words[0], len(mention.words) == 1
    if (
        first.role in ("product", "initial")
        or first.tags & Tag.OTHER_PROPER_NOUN
        or (is_alone and len(first.lower) < 3)
    ):
        return False
    if mention.in_code or mention.previous_word in DETERMINERS:
        return False
    if _BUSINESS_PREDICATE.match(mention.text.plain, mention.end):
        return not is_alone or not first.tags & Tag.WORD or mention.is_mid_sentence
    return mention.text.plain[mention.start - 1] == " " and _has_preceding_cue(mention, _BUSINESS_CUE)


def is_likely_company(mention: Mention) -> bool:
    """Return whether ordinary words, such as Quiet Meadow or QuietMeadow, name a company. Requires two signals."""
    plain, start, end = mention.text.plain, mention.start, mention.end
    if _CONTACT_LINE.match(plain, end) and (above := _LINE_ABOVE.search(slice_before(plain, start, 40))):
        # In a letterhead or a signature. Between a person and their address, any word is their employer.
        is_plain = all(word.role == "ordinary" and word.lower not in COMMON_HEAD_NOUNS for word in mention.words)
        if _is_brand_like(mention) or (is_plain and above[1].istitle() and is_name(above[1])):
            return True
    if not _is_brand_like(mention) or mention.is_code(start, end):
        return False
    member = _AFFILIATION.search(slice_before(plain, start, 30))
    if member and is_name(member[1]) and not mention.words[0].tags & Tag.LOCATION:
        return True
    if mention.previous_word in DETERMINERS:
        return (
            mention.previous_word == "the"
            and mention.words[0].role == "unknown"
            and bool(_SUBJECT_VERB.match(plain, end))
        )
    if (len(mention.words) > 1 or mention.words[0].tags) and _AGENT_VERB.match(plain, end):
        return True
    if not (mention.is_mid_sentence or _SUBJECT_VERB.match(plain, end)):
        return False
    if len(mention.words) > 2 and mention.words[-1].lower in TRADE_WORDS:
        return True
    context = slice_before(plain, start, 80).rpartition("\n")[2] + " " + plain[end : end + 80].partition("\n")[0]
    return not _BUSINESS_WORDS.isdisjoint(TOKEN.findall(context.lower())) or bool(
        _INTRODUCTION_CUE.search(mention.prefix)
    )


def _is_brand_like(mention: Mention) -> bool:
    name, first = mention.words, mention.words[0]
    if len(name) == 1:
        if first.role != "ordinary" or first.tags & ~Tag.COMPANY:
            return False
        source_text = mention.text.plain[mention.start : mention.end]
        if not first.tags and source_text.isupper() and 2 < len(source_text) < 6:
            return bool(_ACRONYM_CUE.search(mention.prefix))
        if first.tags or not _JOINED_WORDS.fullmatch(source_text):
            return bool(first.tags)
        return re.split("(?=[A-Z])", source_text)[-1].lower() not in COMMON_HEAD_NOUNS
    if name[-1].lower in COMMON_HEAD_NOUNS or not (name[-1].role == "ordinary" or name[-1].tags & Tag.COMMON_WORD):
        return False
    if (
        first.lower in _CLASSIFIER_NOUNS
        or first.tags & Tag.FREQUENT_FIRST_NAME
        or mention.count_location_words(0) == len(name)
    ):
        return False
    return not any(word.role in ("product", "initial") or word.lower in MONTHS for word in name)

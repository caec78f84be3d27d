"""Builds the word and name lists of each language but English. `make_lexicon.py` calls it."""

import csv
import gzip
import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterable
from importlib import import_module, resources
from math import log10
from pathlib import Path

import msgpack
from wordfreq import get_frequency_dict

from traceloupe.privacy.detectors.languages import LANGUAGE_CODES, get_language, read_data_file, split_entries
from traceloupe.privacy.detectors.lexicon import Tag, get_word_tags
from traceloupe.privacy.normalization import strip_accents
from traceloupe.privacy.text import TOKEN

FAKER_LOCALES = {
    "de": ("de_DE", "de_AT", "de_CH"),
    "es": ("es_ES", "es_MX", "es_CO", "es_AR"),
    "fr": ("fr_FR", "fr_CA", "fr_CH", "fr_BE"),
    "pt": ("pt_BR", "pt_PT"),
    "vi": (),
    "hi": ("hi_IN", "mr_IN", "ne_NP"),
    "zh": ("zh_CN", "zh_TW"),
    "ja": ("ja_JP",),
    "ko": ("ko_KR",),
}
MAX_WORD_COST = {"de": 5.8, "es": 5.6, "fr": 5.6, "pt": 5.6, "vi": 6, "hi": 5.6, "zh": 5.8, "ja": 5.6, "ko": 5.8}
"""A cost is -log10 of a probability, so 6 is once in a million words."""
FUNCTION_WORD_COSTS = {"vi": 0, "hi": 2.7}
MARKER_COST = 4.7

type Costs = dict[str, float]


def load_word_costs(code: str, max_cost: float = 7.5) -> Costs:
    costs = {word: -log10(frequency) for word, frequency in get_frequency_dict(code).items()}
    if code == "de":  # The list is case-folded.
        costs |= {
            word.replace("ss", "ß"): cost
            for word, cost in costs.items()
            if re.search("(?:[öüä]|[ae]i|ie|[ea]u|ro|ma|ra|ru|fu|pa)ss", word)
        }
    return {word: cost for word, cost in costs.items() if cost <= max_cost and TOKEN.fullmatch(word) and word[0] > "9"}


def load_faker_names(code: str, attribute: str) -> Counter[str]:
    """Return the weight of each word in the names `attribute`. A locale's weights add up to 1."""
    weights: Counter[str] = Counter()
    for locale in FAKER_LOCALES[code]:
        names = getattr(import_module(f"faker.providers.person.{locale}").Provider, attribute)
        names = names if isinstance(names, dict) else dict.fromkeys(names, 1)
        total = sum(names.values())
        for name, weight in names.items():
            weights.update(dict.fromkeys(TOKEN.findall(name.lower()), weight / total))
    return weights


def convert_to_costs(weights: Counter[str], max_cost: float) -> Costs:
    total = weights.total()
    return {key: min(max_cost, -log10(weight / total)) for key, weight in weights.items() if weight}


def build_spaced_lists(code: str, english: Costs) -> dict[str, Costs]:
    costs = load_word_costs(code, MAX_WORD_COST[code])
    particles = get_language(code).get_list("particles")
    first_names, surnames = (
        {name for name in load_faker_names(code, key) if len(name) > 2 and name not in particles}
        for key in ("first_names", "last_names")
    )
    ambiguous_names: set[str] = set()
    if code == "hi":  # Many Marathi and Nepali names are Hindi words.
        ambiguous_names = {name for name in first_names if 3.8 < costs.get(name, 9) <= 5}
        first_names = {name for name in first_names if costs.get(name, 9) > 5}
        surnames = {name for name in surnames if costs.get(name, 9) > 3.8}
    function_words = {word for word, cost in costs.items() if cost <= FUNCTION_WORD_COSTS.get(code, 3.2)}
    first_names -= function_words

    def is_ordinary(word: str) -> bool:
        """The frequency list has names too. A name is about as frequent in English text, and a word is not."""
        tags = get_word_tags(word)
        is_name = tags & Tag.NAME and not tags & Tag.WORD and english.get(word, 9) - costs[word] < 1
        return code == "vi" or not (is_name or word in first_names)

    return {
        "function_words": dict.fromkeys(function_words, 0),
        "words": {word: 0 for word in costs if is_ordinary(word) and word not in function_words},
        "first_names": dict.fromkeys(first_names, 0),
        "surnames": dict.fromkeys(surnames, 0),
        "ambiguous_names": dict.fromkeys(ambiguous_names, 0),
    }


def load_simplified_characters() -> dict[int, str]:
    packed = gzip.decompress((resources.files("wordfreq") / "data/_chinese_mapping.msgpack.gz").read_bytes())
    return msgpack.unpackb(packed, strict_map_key=False)


def build_chinese_lists() -> dict[str, Costs]:
    simplified = load_simplified_characters()
    weights: Counter[str] = Counter()
    for name, weight in load_faker_names("zh", "last_names").items():
        weights[name.translate(simplified)] += weight
    surnames = convert_to_costs(weights, 4) | dict.fromkeys(get_language("zh").get_list("surnames"), 3.5)
    entries = [line.split() for line in (resources.files("jieba") / "dict.txt").read_text().splitlines()]
    full_names = {word for word, _, tag in entries if tag in ("nr", "nrfg") and len(word) == 3}
    full_names = {name for name in full_names if surnames.get(name[0], 9) < 2.7}
    characters = Counter(character for name in full_names for character in name[1:])
    for name in load_faker_names("zh", "first_names"):  # The dictionary's names are historical, and mostly men's.
        characters.update(dict.fromkeys(name.translate(simplified), 60))
    characters = Counter({character: count for character, count in characters.items() if count > 2})
    all_costs = load_word_costs("zh")
    words = {
        word: cost
        for word, cost in all_costs.items()
        if not word.isascii() and (len(word) == 1 or cost <= MAX_WORD_COST["zh"] + 0.7 * (word[0] in surnames))
        if len(word) < 4 and (word not in full_names or cost < 5)
    }
    # A frequent surname owes its frequency as a word, and that of its rare compounds, to names.
    short_names = {word for word, _, tag in entries if tag == "nr" and len(word) == 2 and surnames.get(word[0], 9) < 2}
    words = {word: cost for word, cost in words.items() if word not in short_names or cost < 5.5}
    words |= {surname: words[surname] + 1 for surname in "王李刘陈杨赵吴徐孙朱郭郑"}
    in_use = {*"".join(word for word, cost in words.items() if cost < 6.5), *characters, *"".join(surnames)}
    return {
        "words": words,
        "surnames": surnames,
        "given_name_characters": convert_to_costs(characters, 4.5),
        "variants": {chr(code) + character: 0 for code, character in simplified.items() if character in in_use},
    }


def build_japanese_lists(ipadic_directory: Path) -> dict[str, Costs]:
    def read_rows(*patterns: str) -> list[list[str]]:
        paths = (path for pattern in patterns for path in ipadic_directory.glob(pattern))
        return [row for path in paths for row in csv.reader(path.read_text("euc_jp").splitlines())]

    name_rows = read_rows("Noun.name.csv")
    surnames, given_names = (
        {row[0] for row in name_rows if row[7] == part and len(row[0]) < 4 and not "ァ" <= row[0][0] <= "ヶ"}
        for part in ("姓", "名")
    )
    ordinary = {row[0] for row in read_rows("Noun.csv", "Noun.[av][de]*.csv", "[ACIPSV]*.csv", "Noun.number.csv")}
    locations = {row[0] for row in read_rows("Noun.place.csv")}
    costs = load_word_costs("ja")
    names, ordinary_surnames = surnames | given_names, surnames & ordinary
    frequent_surnames = load_faker_names("ja", "last_names")
    surname_costs = {
        name: 4 if name in ordinary else min(4, max(2, costs.get(name, 9) - 2.5))
        for name in surnames
        if name[0] >= "一" and costs.get(name, 9) < 7.3
    } | dict.fromkeys(frequent_surnames, 2)
    words = {
        word: cost + (word in surname_costs and word not in ordinary)
        for word, cost in costs.items()
        if not word.isascii() and (len(word) == 1 or cost <= MAX_WORD_COST["ja"] or word in ordinary_surnames)
        if word in ordinary or word not in names or (word in locations and cost < 4.6)
        if len(word) < 5 or "ァ" <= word[0] <= "ヶ"
    }
    kanji = Counter(character for name in given_names for character in name if character >= "一")
    for name in load_faker_names("ja", "first_names"):
        kanji.update({character: 30 for character in name if character >= "一"})
    return {
        "words": words,
        "surnames": surname_costs,
        "first_names": {
            name: 3.5 if name[0] >= "一" else 4.5
            for name in given_names | set(load_faker_names("ja", "first_names"))
            if costs.get(name, 9) < 7.3 and (len(name) > 1 or name >= "一")
        },
        "given_name_characters": convert_to_costs(Counter({key: n for key, n in kanji.items() if n > 2}), 4),
    }


def build_korean_lists() -> dict[str, Costs]:
    table = tomllib.loads(read_data_file("ko.toml"))
    # The table lists the surnames by rank, and their frequencies follow Zipf's law.
    surnames = {
        name: min(3.5, 0.7 + 1.2 * log10(rank)) for rank, name in enumerate(split_entries(table["surnames"]), 1)
    }
    syllables = Counter(table["given_name_characters"])
    for name in load_faker_names("ko", "first_names"):
        syllables.update(name)
    words = {
        word: cost
        for word, cost in load_word_costs("ko", MAX_WORD_COST["ko"]).items()
        if "가" <= word[0] <= "힣" and len(word) < 5
        if not (len(word) == 3 and surnames.get(word[0], 9) < 2 and set(word[1:]) <= syllables.keys() and cost > 5)
    }
    words |= dict.fromkeys("김박최윤", 6)  # They owe their frequency as words to names.
    return {"words": words, "surnames": surnames, "given_name_characters": convert_to_costs(syllables, 3)}


def build_markers(english: Costs) -> dict[str, Iterable[str]]:
    """Return, for each language in Latin letters, the frequent words that tell it from English, or English from it."""
    costs = {code: load_word_costs(code) for code in LANGUAGE_CODES[1:] if get_language(code).script == "Latin"}
    markers: dict[str, Iterable[str]] = {
        "en": {
            word
            for word, cost in english.items()
            if cost <= MARKER_COST and get_word_tags(word) & Tag.COMMON_WORD
            if all(other.get(word, 9) - cost > 0.8 for other in costs.values())
        },
        "hi": {word for word in get_language("hi").get_list("romanized_words") if english.get(word, 9) > 4.5},
    }
    for code, own in costs.items():
        cue_words = {word for _, phrase in get_language(code).iter_cues() for word in TOKEN.findall(phrase)}
        words = {word: cost for word, cost in own.items() if cost <= MARKER_COST or word in cue_words}
        words |= {
            strip_accents(word): cost
            for word, cost in words.items()
            if (cost < 3.6 and code == "vi") or word in cue_words
        }
        names = {*load_faker_names(code, "first_names"), *load_faker_names(code, "last_names")}
        names |= get_language(code).get_list("surnames") | get_language(code).get_list("ambiguous_names")
        markers[code] = {
            word
            for word, cost in words.items()
            if english.get(word, 9) - cost > 1.3 and (len(word) > 1 or not word.isascii())
            if cost < 3.3
            or (word in cue_words and len(word) > 4 and not get_word_tags(word) & (Tag.WORD | Tag.FREQUENT))
            or not (word in names or get_word_tags(word) & (~0 if word.isascii() else Tag.FREQUENT))
            if min(other.get(word, 9) for other in costs.values()) > cost - 1
        }
    return markers


def write_language_lists(directory: Path, ipadic_directory: Path) -> None:
    english = load_word_costs("en")
    lists_by_code = {code: build_spaced_lists(code, english) for code in FAKER_LOCALES if get_language(code).is_spaced}
    lists_by_code |= {"zh": build_chinese_lists(), "ja": build_japanese_lists(ipadic_directory)}
    lists_by_code |= {"ko": build_korean_lists()}
    for code, lists in lists_by_code.items():
        groups = defaultdict(list)
        for name, costs in lists.items():
            for word, cost in costs.items():
                groups[name, round(cost * 2) / 2].append(word)
        lines = (f"{name}\t{cost}\t{' '.join(sorted(words))}\n" for (name, cost), words in sorted(groups.items()))
        (directory / f"{code}.txt").write_text("".join(lines), encoding="utf-8")
    lines = (f"{code}\t{' '.join(sorted(words))}\n" for code, words in build_markers(english).items())
    (directory / "markers.txt").write_text("".join(lines), encoding="utf-8")

import math
import random
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from traceloupe.synthesis.duplicates import EmbeddingIndex, JaccardIndex
from traceloupe.synthesis.prompts import unwrap_message
from traceloupe.synthesis.quality import find_rejection_reason


@pytest.mark.parametrize(
    "blank",
    ["[placeholder]", "<placeholder>", "[Your Name]", "<order_id>", "[order #]", "{{ name }}", "{date}", "[姓名]",
     "[insert date, e.g. 3 May]", "[PERSON_3]", "[Customer's e-mail]", "[XXXX-XXXX]"],
)  # fmt: skip
def test_placeholders_are_rejected(blank):
    assert find_rejection_reason(f"Please look at #{blank}, it never came.") == f"left-over placeholder: {blank}"


@pytest.mark.parametrize(
    "text",
    ["a < b", "a < b and c > d", "x<y and y>z", "[1, 2, 3]", '["a"]', "[milk, eggs]", "items[index]", "List<String>",
     "[the docs](/help)", "<b>this</b>", "<em>this</em>", "[x] and [12]", "<ada@example.com>", "[ERROR] timed out",
     "`git add <file>`", '{"id": 1}', "price <5 or >10"],
)  # fmt: skip
def test_comparisons_lists_and_code_are_kept(text):
    assert find_rejection_reason(f"Why does it fail when I send {text} to it?") is None


def test_bracketed_text_from_the_source_is_not_a_placeholder():
    assert (
        find_rejection_reason("What does the [options] section hold?", source_text="See the [options] section.") is None
    )


def test_cjk_characters_count_triple_towards_min_length():
    assert find_rejection_reason("Where is my order?") == "shorter than 20 characters"
    assert find_rejection_reason("Where is my order?", min_length=10) is None
    assert find_rejection_reason("我的订单在哪里？") is None
    assert find_rejection_reason("你好") == "shorter than 20 characters"


def test_a_refusal_is_not_a_message():
    assert find_rejection_reason("I'm sorry, but I can't help with that request.") == "the model declined to write it"
    assert find_rejection_reason("I'm sorry but I can't find my invoice anywhere") is None


@pytest.mark.parametrize(
    "wrapped",
    ['"Hi there"', "“Hi there”", "The user's message:\n“Hi there”", "**Message:** Hi there", '{"message": "Hi there"}',
     '```json\n{"query": "Hi there"}\n```', "Sure! Here's a realistic message:\n\nHi there", "> Hi there",
     'Okay, here you go:\n"Hi there"\n\nNote: I kept it short.', "Hi there\n\n(This message shows the angry mood.)",
     "Hi there\n\nLet me know if you would like another version!"],
)  # fmt: skip
def test_unwrap_message_removes_preambles_quotes_and_fences(wrapped):
    assert unwrap_message(wrapped) == "Hi there"


@pytest.mark.parametrize(
    "text",
    [
        '"Pro" or "Plus"',
        "Here is the error message:\nDisk full",
        "It broke.\n\nLet me know if you want a photo.",
        "It broke.\n\nNote: I am away.",
        "> Shipped\nNo, it was not",
    ],
)
def test_unwrap_message_leaves_ordinary_messages_unchanged(text):
    assert unwrap_message(text) == text


def test_jaccard_index_ignores_case_punctuation_and_one_changed_word():
    index = JaccardIndex()
    index.add("a", "I was charged twice for my order last week and I want a refund now")
    index.add("b", "我上周的订单被扣了两次款，请尽快帮我退款")
    assert index.find_nearest("i was charged TWICE for my order last week, and I want a refund now!!").similarity == 1
    assert index.find_nearest("I was charged twice for my order last month and I want a refund now").key == "a"
    assert index.find_nearest("我上个周的订单被扣了两次款。请尽快帮我退款！").key == "b"
    assert index.find_nearest("I want to know whether my order from last week has shipped") is None


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=9), min_size=2, max_size=12))
def test_jaccard_index_matches_brute_force_search(texts):
    index, previous_features = JaccardIndex(), []
    for words in texts:
        features = {*words, *pairwise(words)}
        best = max((len(features & other) / len(features | other) for other in previous_features), default=0)
        match = index.find_nearest(" ".join(words))
        assert (match and match.similarity) == (best if best >= 0.75 else None)
        index.add("", " ".join(words))
        previous_features.append(features)


@pytest.mark.parametrize(("size", "offset"), [(16, 0), (384, 0), (384, 2)])
def test_embedding_index_finds_close_vectors_with_a_common_offset(size, offset):
    rng = random.Random(1)
    vectors = [[rng.gauss(offset, 1) for _ in range(size)] for _ in range(150)]
    index = EmbeddingIndex()
    for key, vector in enumerate(vectors):
        assert index.find_nearest(vector) is None
        index.add(str(key), vector)
    for key, vector in enumerate(vectors):
        moved = [3 * (value + rng.gauss(0, 0.28 * math.hypot(1, offset))) for value in vector]
        cosine = sum(a * b for a, b in zip(vector, moved, strict=True)) / math.hypot(*vector) / math.hypot(*moved)
        match = index.find_nearest(moved)
        if cosine >= 0.9501:
            assert (match.key, match.similarity) == (str(key), pytest.approx(cosine, abs=1e-4))
        elif cosine < 0.9499:
            assert match is None

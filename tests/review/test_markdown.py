from markdown_it import MarkdownIt

from tests.support.conversations import make_chat
from traceloupe.privacy.rules import RedactionRules
from traceloupe.review.labels import Label
from traceloupe.review.markdown import format_markdown


def test_a_copy_is_redacted_with_one_placeholder_per_value():
    text = format_markdown(
        make_chat("a", "Write to kim@example.org"), Label(comment="kim@example.org got nothing"), RedactionRules()
    )
    assert text.count("[EMAIL_1]") == 2
    assert "example.org" not in text


def test_markdown_contains_no_active_content():
    hostile = "```\n<img src=x> ![a](https://example.org/a.png) [b](javascript:alert(1))"
    text = format_markdown(
        make_chat("a", hostile, model=hostile), Label(comment=hostile, codes=(hostile,)), RedactionRules(enabled=False)
    )
    html = MarkdownIt().render(text)
    assert "<img" not in html
    assert "<a " not in html

import htpy as h

from traceloupe.ui.components.markup import FRAGMENT_MARKERS, compile_template, render_fragment, render_to_markup
from traceloupe.ui.framework.patches import Patch, compute_patches


def render_pane(*rows, title="Queue", key="all", total=2):
    items = [render_fragment(h.li(id=f"row-{index}")[text], inner=True) for index, text in enumerate(rows)]
    return render_to_markup([h.h1[title], render_fragment(h.ul(id=key, data_total=total)[items])])


def test_only_changed_fragments_are_patched():
    assert compute_patches("side", render_pane("a", "b"), render_pane("a", "c", total=3)) == [
        Patch("all", '<ul id="all" data-total="3">', "attributes"),
        Patch("row-1", '<li id="row-1">c</li>', "morph"),
    ]


def test_change_outside_fragments_patches_their_container():
    one_row = '<ul id="all" data-total="2"><li id="row-0">a</li></ul>'
    assert compute_patches("side", render_pane("a", "b"), render_pane("a")) == [Patch("all", one_row, "morph")]
    assert compute_patches("side", render_pane("a", key="failed"), render_pane("a")) == [
        Patch("failed", one_row, "replace")
    ]
    for old in (None, "", render_pane("a", title="Other")):
        assert compute_patches("side", old, render_pane("a")) == [Patch("side", f"<h1>Queue</h1>{one_row}", "inside")]


def test_untrusted_text_is_escaped_in_fragments_and_templates():
    untrusted_text = f'{FRAGMENT_MARKERS[1]}"><img id="x" src=x>{{text}}'
    (patch,) = compute_patches("side", render_pane("a"), render_pane(untrusted_text))
    assert patch.html == str(h.li(id="row-0")[untrusted_text])
    assert compile_template(h.p(title="{text}")["{text}"])(text=untrusted_text) == str(
        h.p(title=untrusted_text)[untrusted_text]
    )

import re

import htpy as h
import pytest

from traceloupe.reports.charts import (
    Bar,
    Cell,
    Line,
    Point,
    compute_ticks,
    render_bar,
    render_bars,
    render_heat_map,
    render_line_chart,
)
from traceloupe.reports.printable import render_printable_page
from traceloupe.stats.proportions import Estimate


@pytest.mark.parametrize(
    ("top", "expected"),
    [(1, [0, 0.2, 0.4, 0.6, 0.8, 1]), (0.3, [0, 0.1, 0.2, 0.3]), (4, [0, 1, 2, 3, 4]), (12, [0, 5, 10, 15])],
)
def test_ticks_are_round_and_include_the_maximum(top, expected):
    assert compute_ticks(top) == expected


def test_bar_positions_value_unknown_range_and_interval_on_one_scale():
    html = str(render_bar(Estimate(0.2, 0.1, 0.3), 0.5, upper_bound=0.4))
    assert re.findall('style="(.*?)"', html) == ["width:40.0%", "left:40.0%;right:20.0%", "left:20.0%;right:40.0%"]


def test_a_missing_value_breaks_the_line():
    points = [Point(0, 0.0), Point(1, 1.0), Point(2, None), Point(4, Estimate(0.5, 0.25, 0.75))]
    html = str(render_line_chart("Rate", [Line("a", points)], {}))
    assert re.findall('<polyline[^>]* points="(.*?)"', html) == ["0.0,100.0 25.0,0.0", "100.0,50.0"]
    assert re.findall('<polygon[^>]* points="(.*?)"', html) == ["100.0,25.0 100.0,75.0"]


def test_only_marks_with_an_action_can_be_clicked():
    html = str(
        render_bars([Bar("a", 1, "1", {"href": "#/a"}), Bar("b", 0, "0", {"data-click": "[]"}), Bar("c", None, "")])
    )
    assert re.findall(r'<(\w+)[^>]*class="bars-row', html) == ["a", "button", "span"]


def test_printable_page_escapes_text_and_inlines_styles():
    text = '"><script>'
    page = render_printable_page(
        text, h.p[text], render_heat_map([text], [text], {(text, text): Cell(text, 1)}, text, text)
    )
    assert "<script" not in page
    assert ".bar > span" in page

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
import vl_convert

from generator.pages import drawing
from generator.pages.chart_kinds import chart_specs
from generator.pages.drawing import chart_data, draw
from generator.pages.figures import Axis, Dot, Line, dot_figure, line_figure
from generator.pages.timeline import timeline_figure

SVG = "{http://www.w3.org/2000/svg}"
AWKWARD = '<script> font-family="x" & {{ 7*7 }}'


def dots(*labels):
    marks = [Dot(label, 0.2 + place / 10, 0.1, 0.5) for place, label in enumerate(labels)]
    return chart_data(dot_figure(marks, Axis("Share"), "metrics", heading="Group", marker=(0.3, "reference")))


def charts():
    lines = [
        Line(name, name, [(0, 0.1, 0, 0.2), (1, 0.6, 0.5, 0.7)], dots=True) for name in ("White", "Black", "Asian")
    ]
    return [
        dots("White", AWKWARD),
        chart_data(line_figure(lines, Axis("Predicted"), Axis("Observed"), "curves", heading="Group")),
        chart_data(timeline_figure(lines, ["2024 Q1", "2024 Q2"], Axis("Observed"), "curves", heading="Group")),
    ]


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def by_vl_convert(chart):
    spec = chart_specs()[chart["kind"]]
    rows = [dict(zip(chart["columns"], row, strict=True)) for row in zip(*chart["columns"].values(), strict=True)]
    data = [part | {"values": rows} if part["name"] == "rows" else part for part in spec["data"]]
    signals = [
        s | {"value": chart["signals"].get(s["name"], s["value"])} if "value" in s else s for s in spec["signals"]
    ]
    return vl_convert.vega_to_svg(spec | {"data": data, "signals": signals})


def test_drawings_have_the_words_and_marks_that_vl_convert_draws():
    for chart, ours in zip(charts(), map(draw, charts()), strict=True):
        theirs = by_vl_convert(chart)
        assert texts(ours) == texts(theirs)
        assert [ours.count(tag) for tag in ("<path", "<line")] == [theirs.count(tag) for tag in ("<path", "<line")]


def test_every_word_is_inked():
    for chart in charts():
        assert all(text.get("fill") for text in ElementTree.fromstring(draw(chart)).iter(f"{SVG}text"))


def test_a_drawing_does_not_depend_on_those_before_it():
    assert list(map(draw, charts())) == list(map(draw, charts()[::-1]))[::-1]


def test_a_label_stays_text_and_a_long_one_is_cut_short():
    shown = texts(draw(dots(AWKWARD, "word " * 40)))
    assert AWKWARD in shown
    assert any(text.endswith("…") and 30 < len(text) < 60 for text in shown)


@pytest.mark.parametrize(
    ("label", "pixels"), [("WWWWWWWWWW", 122.7), ("Native Hawaiian", 94.7), ("日本語のラベル", 91)]
)
def test_a_label_has_room(label, pixels):
    """The widths are Helvetica's at 13 pixels, and one em for each Japanese letter."""
    left = float(re.search(r'transform="translate\(([\d.]+),', draw(dots(label)))[1])
    assert pixels + 12 <= left <= pixels + 25


def test_charts_are_drawn_in_a_notebook():
    drawing._drawer.cache_clear()

    async def cell():
        return draw(dots("White"))

    # Playwright may already have a loop running in this thread.
    with ThreadPoolExecutor(1) as notebook:
        assert "White" in texts(notebook.submit(asyncio.run, cell()).result())


def test_a_drawing_carries_the_study_s_own_colours_after_ours():
    style = ElementTree.fromstring(draw(dots("White"), ":root { --accent: #123456; }")).find(f"{SVG}style").text
    assert re.findall(r"--accent: (#\w+)", style)[-1] == "#123456"


def test_a_panels_heading_takes_two_lines_on_a_phone_and_loses_nothing():
    lines = [
        Line(name, name, [(0, 0.1, 0, 0.2)]) for name in ("80 and over · AUROC 0.70", "Mean predicted risk", "Sex")
    ]
    chart = chart_data(line_figure(lines, Axis("Predicted"), Axis("Observed"), "curves", heading="Group"))
    shown = set(ElementTree.fromstring(draw(chart, width=drawing.PHONE_WIDTH)).itertext())
    assert {"80 and over", "AUROC 0.70", "Mean predicted", "risk", "Sex"} <= shown

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

from generator.pages import drawing
from generator.pages.drawing import chart_data
from generator.pages.figures import Axis, Dot, Line, diagonal, dot_figure, line_figure
from generator.pages.timeline import timeline_figure

SVG = "{http://www.w3.org/2000/svg}"
AWKWARD = '<script> font-family="x" & {{ 7*7 }}'


def draw(chart, *options, **named):
    [svg] = drawing.draw([chart], *options, **named)
    return svg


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


def places(svg):
    """Where each word is written, and each dot drawn."""
    found = {}
    for part in ElementTree.fromstring(svg).iter():
        if part.tag in (f"{SVG}text", f"{SVG}path") and part.get("transform"):
            place = tuple(map(float, re.findall(r"-?[\d.]+", part.get("transform"))))
            found.setdefault("".join(part.itertext()) or "dot", []).append(place)
    return found


def test_a_dot_lies_at_its_value_on_the_axis_and_beside_its_label():
    found = places(draw(dots("White", "Black"), width=640))
    for label, tick, (x, y) in zip(("White", "Black"), ("20%", "30%"), found["dot"], strict=True):
        assert x == pytest.approx(found[tick][0][0], abs=0.01)
        assert y == pytest.approx(found[label][0][1], abs=5)


@pytest.mark.parametrize("width", [340, 1000])
def test_each_panel_holds_its_own_points_under_its_own_heading(width):
    ends = {"White": 0.2, "Black": 0.4, "Asian": 0.6}
    lines = [Line(name, name, [(0, end, end, end)], dots=True) for name, end in ends.items()]
    figure = line_figure(lines, Axis.plain("Predicted"), Axis("Observed"), "curves", heading="Group")
    found = places(draw(chart_data(figure), width=width))
    for panel, ((name, end), (x, y)) in enumerate(zip(ends.items(), found["dot"], strict=True)):
        assert x == found[name][0][0]
        assert y == pytest.approx(found[f"{end:.0%}"][panel][1], abs=5)


def test_a_long_title_is_wrapped_to_fit_a_phone():
    title = "Share of the patients who were readmitted within thirty days of going home, and were flagged"
    chart = chart_data(dot_figure([Dot("White", 0.2, 0.1, 0.3)], Axis(title), "metrics", heading="Group"))
    drawing_ = ElementTree.fromstring(draw(chart, width=drawing.PHONE_WIDTH))
    lines = [line.text for line in drawing_.iter(f"{SVG}tspan")]
    assert (" ".join(lines), len(lines), drawing_.get("width")) == (title, 2, "340")


def test_every_word_is_inked():
    for chart in charts():
        assert all(text.get("fill") for text in ElementTree.fromstring(draw(chart)).iter(f"{SVG}text"))


def test_a_drawing_does_not_depend_on_those_before_it():
    lone = Line("", "All", [(5, 2, 1, 3), (9, 4, 3, 5)], label_at=-1)
    others = [
        chart_data(dot_figure([Dot("Sex", 7, 6, 9, series="before")], Axis.plain(""), "metrics", heading="Group")),
        chart_data(line_figure([lone, diagonal("", 9)], Axis.plain("Hours"), Axis.plain(""), "curves", heading="")),
    ]
    cases = [(chart, "", width) for chart in charts() + others for width in (340, 640)]
    drawn = [draw(*case) for case in cases]
    for case, expected in zip(cases, drawn, strict=True):
        drawing._drawer.cache_clear()
        assert draw(*case) == expected
    assert drawing.draw(charts() + others, width=640) == drawn[1::2]


def test_a_label_stays_text_and_a_long_one_is_cut_short():
    shown = list(ElementTree.fromstring(draw(dots(AWKWARD, "word " * 40), width=640)).itertext())
    assert AWKWARD in shown
    assert [text[-1] for text in shown if text.startswith("word") and 30 < len(text) < 60] == ["d", "…"]


def test_a_long_label_takes_a_second_line_beside_its_dot():
    label = "Native Hawaiian or Other Pacific Islander"
    lines = [line.text for line in ElementTree.fromstring(draw(dots(label), width=430)).iter(f"{SVG}tspan")]
    assert (" ".join(lines), len(lines)) == (label, 2)


@pytest.mark.parametrize(
    ("label", "pixels"), [("WWWWWWWWWW", 122.7), ("Native Hawaiian", 94.7), ("日本語のラベル", 91)]
)
def test_a_label_has_room(label, pixels):
    """The widths are Helvetica's at 13 pixels, and one em for each Japanese letter."""
    left = float(re.search(r'transform="translate\(([\d.]+),', draw(dots(label), width=640))[1])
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
        Line(name, name, [(0, 0.1, 0, 0.2)])
        for name in ("80 and over · AUROC 0.70", "Mean predicted probability", "Sex")
    ]
    chart = chart_data(line_figure(lines, Axis("Predicted"), Axis("Observed"), "curves", heading="Group"))
    shown = set(ElementTree.fromstring(draw(chart, width=drawing.PHONE_WIDTH)).itertext())
    assert {"80 and over", "AUROC 0.70", "Mean predicted", "probability", "Sex"} <= shown

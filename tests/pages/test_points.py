"""A score on which lower is worse reads as its mirror image does, with every word of direction turned round."""

import json
import re
from types import SimpleNamespace

import pytest

import generator
from generator.disclosure import edition
from generator.pages.catalogue import site_of
from generator.pages.threshold import Thresholds
from generator.words.vocabulary import OPPOSITES
from tests.pages.reading import broken_links, read_pages, slips
from tests.points import MIRROR, assessed, braden_study, mirror_study, mirrored
from tests.verification.hospital import run

TABLE = assessed(black_scores_raised_by=3)
PAGES = ["population", "patients", "model-cards", "remedies"]
DIRECTED = re.compile(rf"\b({'|'.join(OPPOSITES)})\b")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder, sections = tmp_path_factory.mktemp("points"), {"site": {"patients": 40, "pages": PAGES}}
    lower = generator.audit(braden_study(**sections), data=TABLE, jobs=1)
    lower.write(folder / "lower")
    generator.audit(mirror_study(**sections), data=mirrored(TABLE), jobs=1).write(folder / "mirror")
    pages = {name: read_pages(folder / name) for name in ("lower", "mirror")}
    return SimpleNamespace(folder=folder, tables=lower.tables, **pages)


def sentences(page):
    return re.split(r"(?<=[.?]) ", page.text.lower())


def test_every_patients_page_turns_the_scale_round_and_no_other_word(built):
    paths = [path for path in built.lower if re.match(r"patients/\d", path)]
    assert len(paths) == 40
    for path in paths:
        own, mirror = (
            " ".join(line for line in sentences(pages[path]) if re.search("threshold,|threshold:|the bars", line))
            for pages in (built.lower, built.mirror)
        )
        score = int(re.search(r"” is (\d+),", own)[1])
        assert score == TABLE.set_index("id").braden[path[-12:-5]]
        assert f"is {MIRROR - score}," in mirror
        turned = DIRECTED.sub(lambda word: OPPOSITES[word[0]], mirror)
        assert re.sub(r"\d+(?![\d.]*%)", "", own) == re.sub(r"\d+(?![\d.]*%)", "", turned)


def test_the_report_words_the_flag_and_the_fault_on_the_scores_own_scale(built):
    for path in ("summary/m.html", "threshold/m.html", "points/m.html", "models/m.html"):
        assert "score of 12 or less" in built.lower[path].text
        assert "score of 48 or more" in built.mirror[path].text
    for path in ("summary/m.html", "population.html", "models/m.html"):
        assert re.findall("Scores too (high|low)|to (high|low) scores", built.lower[path].text)
        assert not re.findall("(?i)scores (are )?too low|to low scores", built.lower[path].text)
    assert "A higher threshold finds more cases" in built.lower["threshold/m.html"].text
    assert not [
        path for path, page in built.lower.items() if re.search(r"(score|[Tt]hreshold)\D{0,12}[-−]\d", page.text)
    ]
    card = json.loads((built.folder / "lower/models/m.json").read_text("utf-8"))["model"]
    assert (card["direction"], card["threshold"]) == ("lower", 12)
    assert (broken_links(built.folder / "lower", built.lower), slips(built.lower)) == ([], [])


def test_the_page_of_points_opens_with_the_rates_in_the_outer_tiers(built):
    worst, mildest = (round(100 * TABLE.query(rows).event.mean()) for rows in ("braden <= 12", "braden >= 19"))
    text = built.lower["points/m.html"].text
    assert f"Of 100 patients with a score of 12 or less, {worst} had the outcome." in text
    assert f"With a score of 19 or more, it was {mildest} of 100." in text
    assert "../points/m.html" in built.lower["summary/m.html"].links


def test_the_threshold_page_offers_every_point_and_shades_the_low_ones(built):
    site = site_of(edition(built.tables, "open"))
    view = Thresholds(site, "m", site.answers("m").facts)
    assert [choice.label for choice in view.choices] == [str(point) for point in range(6, 24)]
    assert view.choices[view.start].label == "12"
    assert [own.flagged for own in view.overall] == [round(1000 * (TABLE.braden <= at).mean()) for at in range(6, 24)]
    x, width = view.shades[view.start]
    labelled = {int(bar.label): x < bar.label_x < x + width for bar in view.bars if bar.label}
    assert labelled == {point: point <= 12 for point in labelled}
    assert 12 in labelled


def test_diff_words_each_rule_on_its_own_scale(built):
    printed = run("diff", built.folder / "mirror", built.folder / "lower")[1]
    assert "now flags a score of 12 or less; before, a score of 48 or more" in printed


@pytest.mark.parametrize(
    ("direction", "table", "advice"),
    [
        ("higher", TABLE, 'higher scores had the outcome less often.* set direction = "lower" for'),
        ("lower", mirrored(TABLE), 'lower scores had the outcome less often.* remove direction = "lower" from'),
    ],
    ids=["higher", "lower"],
)
def test_a_score_that_runs_backwards_is_told_which_setting_to_change(direction, table, advice):
    settings = braden_study({"direction": direction, "tiers": []}, site={"pages": []})
    (found, *_) = site_of(edition(generator.audit(settings, data=table, jobs=1).tables, "open")).findings()
    assert "runs backwards" in found.title
    assert re.search(advice, found.text.striptags())

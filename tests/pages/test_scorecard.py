"""A truth is planted, and the overview, the summary, the terminal and the notebook must each tell it."""

import re

import numpy as np
import pandas as pd
import pytest

import generator
from generator.core.conclusions import Finding
from generator.disclosure import edition, editions, excerpt
from generator.pages import remedies
from generator.pages.catalogue import site_of
from generator.pages.pictures import Gauge, IconArray, SideBySide
from generator.pages.scorecard import SCORECARD_TABLES
from generator.pages.verdicts import hidden_sides
from tests.cohorts import patients, study
from tests.pages.reading import Page, read_pages

PAGES = {"pages": ["population"]}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """The model `m` scores Black patients too low, and `sound` has the true risks."""
    table = patients(8000, black_scores_lowered_by=0.8)
    settings = study(data={"sensitivity": "confidential", "site": "ward"}, site=PAGES)
    settings["models"]["sound"] = {"outcome": "event", "scores": "true_risk", "label": "Acme Risk of Harm v2 Model"}
    for model in settings["models"].values():
        model["flag"] = {"threshold": 0.3}
    report = generator.audit(settings, data=table)
    written = report.write(tmp_path_factory.mktemp("scorecard") / "site")
    return table, report, written, {kind: read_pages(folder) for kind, folder in written.folders.items()}


@pytest.mark.parametrize("kind", ["public", "restricted"])
def test_the_overview_says_which_model_is_sound_and_draws_the_others_problem(planted, kind):
    table, _, _, pages = planted
    text = pages[kind]["index.html"].text
    assert "One of two models has a problem." in text
    assert re.search(r"M Problem Predicts .* The model underestimates risk for Black patients", text)
    assert re.search(r"Acme Risk of Harm v2 Model (Clear|No problem found) Predicts", text)
    own, others = map(int, re.search(r"(\d+) in 100 Black patients had the outcome (\d+) in 100 others", text).groups())
    black = table[table.race == "Black"]
    assert (own, others) == pytest.approx((100 * black.event.mean(), 100 * black.score.mean()), abs=2)


def test_every_group_and_site_has_a_line_with_the_share_of_its_cases_found(planted):
    table, _, _, pages = planted
    text, cases = pages["restricted"]["summary/m.html"].text, table[table.event == 1]
    assert "White reference" in text
    for column in ("race", "sex", "ward"):
        for group, own in cases.groupby(column):
            line = re.search(rf"{group} (?:reference )?([\d,]+) patients \D+(\d+) found", text)
            assert int(line[1].replace(",", "")) == (table[column] == group).sum()
            assert int(line[2]) == round(100 * (own.score >= 0.3).mean())


def test_the_menu_keeps_the_reader_on_the_model(planted):
    pages = planted[3]["public"]
    for path in ("summary/sound.html", "threshold/sound.html", "population/sound.sex.html"):
        links = {link.removeprefix("../") for link in pages[path].links}
        assert {"population/sound.race.html", "threshold/sound.html", "summary/m.html"} <= links
        assert not links & {"population.html", "threshold/m.html"}


def test_a_products_name_keeps_its_capitals_and_gets_no_second_noun(planted):
    text = planted[3]["public"]["summary/sound.html"].text
    assert "Acme Risk of Harm v2 model" in text and "acme" not in text and "Model model" not in text


def test_the_terminal_gets_a_row_for_each_model(planted):
    _, report, written, _ = planted
    faulty, sound = written.scorecard.rows
    auroc = report.tables["metrics"].query("model == 'm' and group == 'all' and metric == 'auroc'").estimate.item()
    assert (faulty[:3], faulty[4]) == (("M", "Problem", "1"), f"{auroc:.2f}")
    assert sound[2:4] == ("0", "0")
    assert written.scorecard.problems == ["M: The model underestimates risk for Black patients, compared with others."]


def test_a_notebook_shows_the_public_scorecard_and_runs_no_audit_that_it_does_not_need():
    table, steps = patients(3000, black_scores_lowered_by=1), []
    table.loc[:7, "race"] = "Rare <b>group"
    report = generator.audit(study(data={"sensitivity": "confidential"}), data=table, progress=steps.append)
    html = report._repr_html_()
    page = Page(html)
    assert "M Problem" in page.text and "underestimates risk for Black patients" in page.text
    assert "Rare" not in html and page.links == [] and ":root" not in html
    assert not any("remedies" in step or "Grading" in step for step in steps)


def standing(table, sensitivity="open"):
    settings = study(data={"sensitivity": sensitivity}, site=PAGES)
    return site_of(excerpt(generator.audit(settings, data=table).tables, SCORECARD_TABLES)).answers("m").standing


def test_too_little_data_is_no_clean_bill_and_a_fault_in_the_data_is_not_the_models():
    table = patients(4000)
    assert standing(table.head(40)) == "cannot_tell"
    lost = (table.race == "Black") & (np.arange(len(table)) % 2 == 0)
    assert standing(table.assign(event=table.event.mask(lost))) in ("data_problem", "watch")
    assert standing(table.assign(race=table.race.mask(table.index < 60, "Small")), "confidential") == "none_shown"


def test_a_hidden_comparison_names_the_side_whose_count_is_small():
    table = patients(3000)
    table["race"] = np.where(table.index < 150, "White", "Black")
    table.loc[:149, "score"] *= 0.25
    settings = study({"scores": "score", "flag": {"threshold": 0.3}}, data={"sensitivity": "confidential"}, site=PAGES)
    site = site_of(editions(generator.audit(settings, data=table).tables)[0])
    row = site.one(Finding, group="Black", metric="sensitivity")
    assert pd.isna(row.gap) and hidden_sides(site, row) == ["White patients"]


def test_the_demos_overview_is_short_and_folds_no_finding(small_demo):
    html = (small_demo.folder / "index.html").read_text("utf-8")
    text = Page(re.sub(r"<details>.*?</details>", "", html.partition("<main")[2], flags=re.DOTALL)).text
    assert len(text.split()) <= 700
    assert all(title in text for title in small_demo.report.tables["conclusions"].title)


@pytest.mark.parametrize("total", [100, 1000])
@pytest.mark.parametrize(("start", "stop"), [(0, 0), (0, 27), (27, 100), (3, 4), (4, 61)])
def test_an_icon_array_has_one_dot_for_each_patient(total, start, stop):
    strokes = re.findall(r"M(\d+) (\d+)v(\d+)", IconArray(total).path(start, stop))
    dots = {(x, y) for x, top, length in strokes for y in range(int(top), int(top) + int(length), 10)}
    assert len(dots) == stop - start


def test_a_picture_counts_enough_patients_to_show_a_difference():
    captions = ("", "")
    assert SideBySide.of(0.27, 0.2, captions).counts == (27, 20)
    assert SideBySide.of(0.031, 0.024, captions).counts == (31, 24)
    assert SideBySide.of(0.121, 0.124, captions).counts == (121, 124)
    assert SideBySide.of(0.3, np.nan, captions) is None


def test_a_ratio_and_its_inverse_lie_equally_far_from_the_middle():
    above, below = (Gauge.ratio(value, np.nan, np.nan, margin=1.25) for value in (1.25, 0.8))
    assert (below.value, above.value) == above.band and sum(above.band) == 100
    assert Gauge.linear(0.3, 0.2, 0.4, scale=(0.5, 1)).value == 0


def test_no_small_loss_is_claimed_for_a_site_that_is_ranked_by_chance(tmp_path):
    table = patients(8000)
    failing = table.ward == "Medical"
    table.loc[failing, "score"] = np.random.default_rng(0).permutation(table.score[failing].tolist())
    written = generator.audit(study(data={"site": "ward"}, site=PAGES), data=table).write(tmp_path / "site")
    text = read_pages(written.folders["open"])["summary/m.html"].text
    losses = dict(re.findall(r"(All patients|Medical|Black) [\d,]+ patients [^(]+\([^)]+\) (–|at most|none)", text))
    assert losses["Medical"] == losses["All patients"] == "–" != losses["Black"]


def test_a_rank_is_not_said_to_have_risks_to_recalibrate():
    settings = study()
    settings["models"]["m"]["scale"] = "rank"
    tables = generator.audit(settings, data=patients(8000, black_scores_lowered_by=0.8)).tables
    pages = {file.path: file.content.decode() for file in remedies.files(site_of(edition(tables, "open")))}
    assert "convert the scores to risks by race" in pages["remedies.html"]
    assert "recalibrate the risks" not in pages["remedies.html"]

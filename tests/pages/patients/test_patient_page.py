"""What a patient's page says is true of that patient."""

import re

import pytest

import generator
from generator.pages.patients.tables import percents
from tests.cohorts import patients, study
from tests.pages.patients import studies
from tests.pages.reading import Page


def texts(folder, table):
    return [Page((folder / page).read_text("utf-8")).text for page in table.page]


@pytest.fixture(scope="module")
def demo(small_demo):
    table = small_demo.report.tables["predictions"].query("model == 'readmission'").iloc[::4]
    return table.assign(text=texts(small_demo.folder, table))


def test_a_headline_names_only_attributes_that_move_the_risk(small_demo, demo):
    swaps, named = small_demo.report.tables["counterfactuals"], 0
    for row in demo.itertuples():
        if blamed := re.search(r"(?:leans|depends) on the patient’s (race or ethnicity)\.", row.text):
            assert (swaps.filter(like="risk if race").loc[row.Index] - row.risk).abs().max() > 0.005, blamed
            named += 1
    assert named > 50


def test_a_kind_of_help_is_named_only_where_its_inputs_raise_the_risk(small_demo, demo):
    largest = small_demo.report.tables["help_parts"][["clinical", "social", "access"]].max(axis=1)[demo.index]
    assert largest.between(0.001, 0.1).any()
    assert demo.text.str.contains("That points to").tolist() == (largest >= 0.1).tolist()


def test_a_page_names_its_model_and_links_to_its_summary(small_site, demo):
    link = '<a href="../../summary/readmission.html">Readmission model</a>'
    assert link in (small_site / demo.page.iloc[0]).read_text("utf-8")
    assert demo.text.str.contains("Readmission model · Patient P").all()


def test_whole_points_are_placed_among_others_with_their_ties(tmp_path):
    table = studies.points(tmp_path, {"threshold": 10})
    scored = table.dropna(subset="points")
    one_each = scored.drop_duplicates("points")
    said = dict(zip(one_each.points, texts(tmp_path, one_each), strict=True))
    below, equal = (scored.points < 8).mean(), (scored.points == 8).mean()
    assert f"{below:.1%} have a lower score, and {equal:.1%} the same" in said[8]
    assert f"{(scored.points == 9).mean():.1%} of patients have a higher one that is still too low" in said[8]
    assert "Trust grade red" in said[9] and "on the edge" in said[9]
    assert "Trust grade yellow" in said[11] and "is near the threshold" in said[11]
    assert "is 10, at the threshold, and the patient is flagged" in said[10]
    assert "none have a lower score" in said[min(said)]
    assert not any("100.0%" in text or "lottery" in text for text in said.values())
    assert "There is no score" in texts(tmp_path, table.tail(1))[0]


def test_equal_scores_with_opposite_flags_are_told_of_the_lottery(tmp_path):
    table = studies.points(tmp_path, {"top": 0.2})
    tied = table.groupby("points").flagged.transform("nunique") == 2
    assert tied.sum() > 20
    for row, is_tied, text in zip(table.itertuples(), tied, texts(tmp_path, table), strict=True):
        assert ("Not on its own: a lottery decided the flag" in text) == is_tied
        assert (f"others with the same score are {'not flagged' if row.flagged else 'flagged'}" in text) == is_tied
    assert set(table.trust[(table.points - table.points[tied].max()).abs() == 1]) == {"red"}


def test_a_yes_or_no_is_not_said_to_be_on_the_edge(tmp_path):
    rows = patients(200).assign(score=lambda own: (own.score > 0.3) * 1)
    report = generator.audit(study(data={"sensitivity": "open"}, site={"pages": ["patients"]}), data=rows, jobs=1)
    report.write(tmp_path / "site")
    table = report.tables["predictions"]
    assert set(table.trust) == {"yellow"}
    assert "With care: the model gives only a yes or a no" in texts(tmp_path / "site", table.head(1))[0]


def test_years_long_labels_and_right_to_left_names_are_printed_whole(tmp_path):
    table = studies.labels(tmp_path)
    [text] = texts(tmp_path, table.head(1))
    assert "Year: 2019 " in text
    assert f"as recorded: {table.lab[0]:g} " in text
    assert text.count(studies.HEBREW) == text.count(f"\u2068{studies.HEBREW}\u2069") > 0


def test_rounding_never_makes_a_risk_nought_or_certain():
    assert percents([1e-5, 0.2, 0.99999, float("nan")]).tolist() == ["<0.1%", "20.0%", ">99.9%", ""]

"""Where a public card hides a figure, it says so, and gives the true reason."""

import re

import pandas as pd
import pytest

from tests.cohorts import patients
from tests.pages.cards.views import build


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    """Only two women, who are the reference, are false alarms. Nearly all of the highest scores had the outcome."""
    table = patients(3000)
    table.loc[table.score > table.score.quantile(0.93), "event"] = 1
    alarms = table.index[(table.sex == "Female") & (table.score >= 0.3) & (table.event == 0)]
    table.loc[alarms[2:], "score"] = 0.29
    settings = {"data": {"sensitivity": "confidential"}, "groups": {"sex": {"reference": "Female"}}}
    model = {"scores": "score", "flag": {"threshold": 0.3}}
    return build(tmp_path_factory.mktemp("hidden"), table, model, **settings)[2]["public"]


def test_a_large_group_is_not_called_small_when_the_small_count_is_its_references(views):
    rows = {row["group"]: row for row in views.json["metrics"] if row["metric"] == "false_positive_rate"}
    assert rows["Female"]["estimate"] is None
    for view, text in views.texts.items():
        assert not re.search("rests? on (so|very) few people", text.partition("Model facts")[2] or text), view
        assert "is small enough to identify patients" in text, view
    for view in ("html", "markdown", "pdf"):
        assert "Female Hidden Hidden Hidden" in views.texts[view], view
        assert views.texts[view].count("reference hidden") == 3, view


def test_chais_results_mark_each_figure_that_is_hidden(views):
    reason = "not shown: a count behind it is small enough to identify patients"
    assert views.chai_results[f"False-positive rate, Sex: Female ({reason})"] == {"kind": "single", "value": None}


def test_the_patients_in_a_band_that_is_not_drawn_are_counted(views):
    bands = pd.read_csv(views.folder / "data" / "calibration.csv").query("attribute == 'all'")
    undrawn = 3000 - bands.n.sum()
    assert undrawn > 100
    for view in ("html", "markdown", "pdf"):
        assert f"About {undrawn:,.0f} patients are in bands that are not drawn" in views.texts[view], view

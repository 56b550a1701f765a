"""Whether a model takes sparse charting for low risk, against planted truths and statsmodels."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import generator
from benchmarks import wards
from generator.audits.measurement_frequency import SparsestSetting
from generator.disclosure import edition
from generator.pages.catalogue import site_of
from generator.pages.charting import ChartingView
from generator.sources.physionet import SIGNS
from generator.timeseries.summaries import thinned
from tests.cohorts import patients, study


def test_thinning_keeps_every_second_observation_and_carries_amounts_forward():
    chart = [(0, hours, "heart_rate", 100 - hours) for hours in (4, 3, 2, 1)]
    chart += [(0, hours, "urine", 10 * hours) for hours in (4, 3, 2, 1)] + [(1, 2, "heart_rate", 60)]
    readings = pd.DataFrame(chart, columns=["row", "hours", "variable", "value"])
    readings = readings.astype({"variable": "category", "hours": float, "value": float})
    columns = ["observations", "heart_rate_count", "heart_rate_hours_since", "urine_total"]
    fewer, summaries = thinned(readings, np.array([24.0, 6.0]), np.array([True, False]), SIGNS)
    assert fewer.value.tolist() == [97, 99, 70, 30]
    assert summaries[columns].fillna(-1).to_numpy().tolist() == [[12, 2, 1, 100], [0, 0, -1, -1]]
    assert thinned(readings, np.array([24.0, 6.0]), np.array([False, True]), SIGNS)[0].value.tolist() == [
        96,
        98,
        40,
        50,
        60,
    ]


@pytest.mark.parametrize(
    ("scenario", "answers"),
    [
        ("short-staffed", ["yes"]),
        ("worry", ["leans", "leans_without_harm"]),
        ("routine, then short-staffed", ["no", "too_little_to_matter", "harm_not_ruled_out", "open"]),
    ],
)
def test_the_answer_is_the_planted_one(tmp_path, scenario, answers):
    settings = wards.write(tmp_path, 3000, 1, scenario, "parquet") | {"trust": {"uncertainty": "percentile"}}
    settings["site"]["pages"], settings["groups"] = (
        ["charting"],
        {name: settings["groups"][name] for name in ("ward", "observations")},
    )
    site = site_of(edition(generator.audit(settings, jobs=1).tables, "open"))
    assert ("Medical" in set(site.table(SparsestSetting).group)) == ("short-staffed" in scenario)
    assert ChartingView(site, "warning").answer in answers
    assert any(line.kind == "sparse_charts" for line in site.headlines) == ("no" not in answers)


def test_a_model_that_is_blind_to_charting_is_cleared(tmp_path):
    settings = wards.write(tmp_path, 3000, 1, "short-staffed", "parquet")
    settings["models"]["warning"] |= {"train": "logistic", "params": {}, "features": ["age", "*_mean"]}
    whole = generator.audit(settings, jobs=1).tables["thinned_charts"].iloc[0]
    assert (whole.verdict, whole.ratio) == ("ruled_out", pytest.approx(1, abs=0.05))


def test_it_says_what_it_needs(tmp_path):
    settings = wards.write(tmp_path, 200)
    del settings["groups"]["observations"]
    for tables, setting in (
        (generator.audit(settings).tables, "groups.observations.bins"),
        (generator.audit(study(), data=patients(200)).tables, 'source = "vitals"'),
    ):
        assert "sparse_charts" not in tables
        assert tables.skipped["sparse_charts"].setting == setting


def test_hundreds_of_inputs_do_not_hide_a_site_with_poor_care():
    table, random = patients(1500), np.random.default_rng(0)
    noise = pd.DataFrame(random.normal(size=(1500, 150))).add_prefix("noise")
    table = table.join(noise).assign(
        event=random.random(1500) < expit(logit(table.true_risk) + (table.ward == "Medical"))
    )
    model = {
        "train": "xgboost",
        "params": {"n_estimators": 30, "max_bin": 16},
        "features": ["age", "visits", "lab", *noise],
    }
    tables = generator.audit(study(model, data={"site": "ward"}), data=table, jobs=1).tables
    assert {"visits", "lab"} <= set(tables["site_adjusters"].column)
    assert len(tables["site_adjusters"]) < 30
    assert tables["site_outcomes"].set_index("site").direction["Medical"] == 1


def test_flags_that_are_lost_with_no_large_fall_and_no_harm_make_no_headline(tmp_path):
    settings = wards.write(tmp_path, 6000, 1003, "routine", "parquet") | {"trust": {"uncertainty": "percentile"}}
    settings["site"]["pages"] = ["charting"]
    site = site_of(edition(generator.audit(settings, jobs=1).tables, "open"))
    view = ChartingView(site, "warning")
    assert (view.thinned.verdict, view.answer) == ("shown", "slips")
    assert site.sentences("charting").answer(view).startswith("Its scores fall somewhat")
    assert not any(line.kind == "sparse_charts" for line in site.headlines)

"""Models against each other, and sites against each other: published answers and planted truths."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import brier_score_loss, roc_auc_score

import generator
from tests.cohorts import patients, reference_data, study


def two_models(first="true_risk", second="score", shared=None, **sections):
    models = {name: {"outcome": "event", "scores": name, **(shared or {})} for name in (first, second)}
    return study(models=models, **sections)


def overall(tables):
    return tables["model_differences"].query("attribute == 'all' and site == ''").set_index("metric")


def test_delong_matches_the_published_test_of_proc():
    table = pd.read_csv(reference_data("asah/asah.csv.gz"))
    table = table.assign(id=table.index, event=table.outcome == "Poor")
    settings = two_models("s100b", "wfns", {"scale": "rank"}, groups={"gender": {}})
    row = overall(generator.audit(settings, data=table).tables).loc["auroc"]
    assert (row.estimate, row.baseline_estimate) == pytest.approx((0.8236789, 0.7313686), abs=1e-7)
    assert row.gap / ((row.high - row.low) / 2 / 1.959964) == pytest.approx(2.2089836, abs=1e-5)


def test_net_benefit_matches_dcurves():
    table = pd.read_csv(reference_data("dcurves/df_binary.csv"))
    table = table.assign(id=table.patientid, event=table.cancer, famhistory=table.famhistory * 1.0)
    settings = two_models("cancerpredmarker", "famhistory", groups={"risk_group": {}})
    curve = generator.audit(settings, data=table).tables["decision_curves"].set_index("threshold")
    assert curve.net_benefit[[0.05, 0.1, 0.2]].tolist() == pytest.approx([0.025614, 0.0185185, 0.0016667], abs=1e-6)


def test_a_column_of_decisions_keeps_its_decision_curve_beside_risks(tmp_path):
    table = patients(1500).assign(alert=lambda rows: (rows.score > 0.3) * 1)
    report = generator.audit(two_models("alert", "true_risk", site={"pages": ["comparison"]}), data=table)
    curve = report.tables["decision_curves"].set_index("threshold").baseline_net_benefit
    assert curve[0.2] == pytest.approx((table.alert * (table.event - (1 - table.event) / 4)).mean())
    report.write(tmp_path / "site")
    assert "Which is the better guide?" in (tmp_path / "site/comparison.html").read_text(encoding="utf-8")


def test_figures_are_weighted_and_on_shared_rows_with_equal_places():
    table = patients(1500, black_scores_lowered_by=1.0).assign(w=np.resize([1.0, 3.0], 1500))
    table.loc[table.true_risk.nlargest(100).index, "score"] = np.nan
    rows = overall(generator.audit(two_models(data={"weight": "w"}), data=table).tables)
    shared = table.dropna(subset="score")
    for metric, measure in {"auroc": roc_auc_score, "brier": brier_score_loss}.items():
        first, second = (measure(shared.event, shared[name], sample_weight=shared.w) for name in ("true_risk", "score"))
        assert rows.gap[metric] == pytest.approx(second - first)
    assert set(rows.n) == {1400}
    assert rows.loc["flag_rate", ["estimate", "baseline_estimate"]].tolist() == pytest.approx([0.2, 0.2], abs=0.002)


def test_repeating_every_row_does_not_narrow_an_interval():
    table = patients(800, black_scores_lowered_by=1.0).assign(person=lambda rows: rows.id)
    thrice = pd.concat([table.assign(id=table.id + copy) for copy in "abc"])
    settings = two_models(shared={"flag": {"threshold": 0.4}}, data={"patient": "person"})
    once, repeated = (overall(generator.audit(settings, data=rows).tables) for rows in (table, thrice))
    np.testing.assert_allclose(repeated.high - repeated.low, once.high - once.low, rtol=0.01)


def test_a_model_that_fails_one_group_is_shown_to_and_its_flags_are_counted():
    table = patients(5000, black_scores_lowered_by=1.5)
    settings = two_models(shared={"flag": {"threshold": 0.4}}, data={"site": "ward"})
    tables = generator.audit(settings, data=table).tables
    found = tables["model_differences"].query("attribute == 'race' and significant")
    assert set(found.group) == {"Black"}
    assert (found.set_index("metric").gap[["sensitivity", "net_benefit"]] < 0).all()
    counts = tables["disagreements"].query("site == 'Cardiac'").set_index("flagged_by")
    lost = table[(table.ward == "Cardiac") & (table.true_risk >= 0.4) & (table.score < 0.4)]
    assert counts.loc["baseline", ["n", "events"]].tolist() == [len(lost), lost.event.sum()]
    assert (counts.n["model"], counts.n.sum()) == (0, (table.ward == "Cardiac").sum())


def test_two_equally_good_models_are_seldom_told_apart():
    alarms = 0
    for seed in range(12):
        table, random = patients(1500, seed), np.random.default_rng([seed, 1])
        noisy = {name: expit(logit(table.true_risk) + random.normal(0, 0.5, len(table))) for name in "ab"}
        differences = generator.audit(two_models("a", "b"), data=table.assign(**noisy)).tables["model_differences"]
        alarms += differences.significant.any()
    assert alarms <= 2


def hospitals(worse_care=0.0, size=12_000):
    """Poverty raises risk, and is far more common at the safety-net hospital."""
    table, random = patients(size), np.random.default_rng(1)
    hospital = random.choice(["Safety net", "North", "South"], size)
    poor = random.random(size) < np.where(hospital == "Safety net", 0.85, 0.1)
    risk = expit(logit(table.true_risk) + 0.8 * poor + worse_care * (hospital == "Safety net"))
    return table.assign(hospital=hospital, poor=poor, event=random.random(size) < risk)


def site_outcomes(table):
    model = {"scores": "score", "features": ["age", "visits", "lab", "ward", "race"]}
    settings = study(model, data={"site": "hospital"}, columns={"poor": {"domain": "social"}})
    tables = generator.audit(settings, data=table).tables
    assert dict(tables["site_adjusters"].to_numpy()) == {"poor": "social"} | dict.fromkeys(
        ["age", "visits", "lab", "ward"], "clinical"
    )
    return tables["site_outcomes"].set_index(["adjusted_for", "site"])


def test_a_safety_net_hospital_is_cleared_once_social_risk_is_counted():
    rows = site_outcomes(hospitals())
    assert rows.direction["clinical", "Safety net"] == 1
    assert set(rows.direction["social"]) == {0}
    assert rows.ratio["social"].tolist() == pytest.approx([1, 1, 1], abs=0.05)


def test_poor_care_is_not_put_down_to_poverty():
    rows = site_outcomes(hospitals(worse_care=0.5))
    assert rows.direction["social", "Safety net"] == 1
    # Half a log-odds is a risk ratio of about 1.3 here. A regression without site terms finds about half of it.
    assert rows.ratio["social", "Safety net"] / rows.ratio["social", "North"] == pytest.approx(1.3, abs=0.09)


def test_many_idle_inputs_beside_scores_do_not_hide_a_poor_site():
    table = hospitals(size=1000, worse_care=0.5)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 300))).add_prefix("noise")
    model = {"scores": "score", "features": [*noise, "age", "visits", "lab"]}
    tables = generator.audit(study(model, data={"site": "hospital"}), data=table.join(noise), jobs=1).tables
    assert tables["site_outcomes"].set_index("site").direction["Safety net"] == 1
    assert len(tables["site_adjusters"]) == 25
    assert {"age", "visits", "lab"} < set(tables["site_adjusters"].column)


def test_a_model_does_not_travel_to_a_site_where_an_input_means_something_else():
    table = hospitals(size=6000)
    table["lab"] = table.lab.where(table.hospital != "South", 10 - table.lab)
    model = {"train": "logistic", "features": ["age", "visits", "lab", "poor", "hospital"]}
    rows = generator.audit(study(model, data={"site": "hospital"}), data=table).tables["transfers"]
    rows = rows[rows.metric == "auroc"]
    assert len(rows) == 9
    assert rows.worse.tolist() == ((rows.site == "South") != (rows.trained_at == "South")).tolist()


def test_each_part_runs_when_it_can_and_says_why_not():
    parts = generator.audit(study(data={"site": "ward"}), data=patients(600)).tables["comparisons"].set_index("table")
    assert parts.setting.to_dict() == {
        "model_differences": "[models]",
        "transfers": "models.m.train",
        "site_outcomes": "",
    }
    assert "comparisons" not in generator.audit(study(), data=patients(100)).tables

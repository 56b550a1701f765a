"""Drift, against planted shifts and against stable data."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import generator
from benchmarks import drift as benchmark
from benchmarks import error_rates
from generator.audits.common.breakdowns import SCOPE
from generator.audits.drift.periods import covered_rows, quarter_of
from generator.cohort.assembly import assemble_cohort
from generator.study.loading import load_study
from tests.cohorts import demo_study, study
from tests.dated import dated_patients

INPUTS = ["age", "lab", "ward"]


def watch(table, model=None, data=None, **sections):
    model = model or {"scores": "score", "features": INPUTS}
    settings = study(model, data={"time": "day", "site": "hospital", **(data or {})}, groups={"race": {}}, **sections)
    return generator.audit(settings, data=table).tables


def leads(tables, *columns):
    rows = tables["drift_alerts"].query("follows == ''")
    return [tuple(row) for row in rows[["subject", "measure", "period", *columns]].to_numpy()]


def test_a_quick_run_of_the_benchmark_meets_both_targets():
    assert benchmark.simulate(benchmark.SCENARIOS[1], 12, seed=2)["clinaudit"] <= 1 / 12
    assert benchmark.simulate(benchmark.SCENARIOS[-1], 5, seed=2)["met"]


def test_the_demo_s_planted_shift_is_its_only_alert():
    assert leads(generator.audit(demo_study()).tables, "ongoing") == [("length_of_stay", "mean", "2025Q4", True)]


def test_stable_data_gives_an_empty_table_with_its_columns():
    alerts = watch(dated_patients())["drift_alerts"]
    assert alerts.empty
    assert list(alerts)[:5] == ["model", "period", "subject", "size", "p_adjusted"]


def test_a_loss_of_accuracy_is_its_own_finding_and_names_the_input_that_changed_with_it():
    table = dated_patients()
    late = table.day >= "2025-01-01"
    tables = watch(table.assign(lab=table.lab + late, score=expit(logit(table.score) + 0.7 * late)))
    assert leads(tables, "until", "ongoing", "harms", "alongside") == [
        ("observed_to_expected", "observed_to_expected", "2025Q1", "2025Q4", True, True, "lab"),
        ("lab", "mean", "2025Q1", "2025Q4", True, False, ""),
    ]
    alerts = tables["drift_alerts"].set_index("subject")
    assert alerts["size"]["lab"] == pytest.approx(1, abs=0.15)
    assert {"mean_risk", "flag_rate"} <= set(alerts.index[alerts.follows == "observed_to_expected"])


def test_scores_that_move_with_an_input_and_stay_right_are_one_harmless_finding():
    table = dated_patients()
    late = table.day >= "2025-01-01"
    risk = expit(logit(table.score) + 0.7 * late)
    event = np.random.default_rng(1).random(len(table)) < risk
    tables = watch(table.assign(lab=table.lab + late, score=risk, event=event))
    assert leads(tables) == [("lab", "mean", "2025Q1")]
    assert "mean_risk" in set(tables["drift_alerts"].subject)
    assert not tables["drift_alerts"].harms.any()


@pytest.mark.parametrize("later", [5, 6])
def test_two_models_that_decay_are_two_findings_and_the_third_has_none(later):
    random = np.random.default_rng(1)
    table = benchmark.draw_models(benchmark.Decay(), random)[0]
    quarter = table.index % 8
    table["a"] *= np.where(quarter >= 4, 0.5, 1)
    table["b"] = np.where(quarter >= later, random.permutation(table.b), table.b)
    tables = generator.audit(benchmark.THREE_MODELS, data=table).tables
    assert leads(tables, "model", "harms", "ongoing") == [
        ("observed_to_expected", "observed_to_expected", "2025Q1", "a", True, True),
        ("auroc", "auroc", str(benchmark.QUARTERS[later]), "b", True, True),
    ]
    assert set(tables["drift_alerts"][["finding", "model"]].itertuples(index=False)) == {(1, "a"), (2, "b")}


def test_pooling_finds_a_loss_that_no_period_has_the_cases_to_show():
    table = dated_patients(2400)
    late = table.day >= "2025-01-01"
    table["score"] = table.score.mask(late, np.random.default_rng(0).permutation(table.score))
    tables = watch(table, drift={"period": "month"})
    assert not tables["drift"].query("measure == 'auroc'").alert.any()
    (alert,) = tables["drift_alerts"].query("measure == 'auroc'").itertuples()
    assert (alert.pooled, alert.harms, alert.ongoing, alert.attribute, alert.site) == (True, True, True, "all", "")
    assert "2024-11" <= alert.period <= "2025-03"
    assert alert.estimate == pytest.approx(roc_auc_score(table.event[late], table.score[late]), abs=0.03)


def test_a_loss_that_passed_is_not_pooled_into_a_lasting_one():
    table = dated_patients()
    broken = table.day.between("2025-01-01", "2025-06-30")
    table["score"] = table.score.mask(broken, np.random.default_rng(0).permutation(table.score))
    assert leads(watch(table), "until", "ongoing", "harms") == [("auroc", "auroc", "2025Q1", "2025Q2", False, True)]


@pytest.mark.parametrize(
    ("scope", "period", "until", "rows"),
    [
        (("all", "all", "South"), "2025Q1", "2025Q2", "hospital == 'South' and '2025-01-01' <= day < '2025-07-01'"),
        (("race", "Black", ""), "2024-12-30", "2025-01-06", "race == 'Black' and '2024-12-30' <= day < '2025-01-13'"),
        (("all", "all", ""), "2024-02", "2024-02", "'2024-02-01' <= day < '2024-03-01'"),
        (("all", "all", ""), "2025", "2025", "day >= '2025-01-01'"),
    ],
)
def test_an_alert_covers_its_scope_from_its_first_period_to_its_last(scope, period, until, rows):
    table = dated_patients(1000)
    settings = load_study(study(data={"time": "day", "site": "hospital"}, groups={"race": {}}), table=table)
    case = SimpleNamespace(study=settings, cohort=assemble_cohort(settings, table))
    alert = SimpleNamespace(**dict(zip(SCOPE, scope, strict=True)), period=period, until=until)
    assert covered_rows(case, alert).tolist() == case.cohort.table.eval(rows).tolist()


def test_a_period_s_quarter():
    labels = ["2024-12-30", "2025-05", "2025Q3", "2025"]
    assert list(map(quarter_of, labels)) == ["2024Q4", "2025Q2", "2025Q3", "2025"]


def test_a_shift_is_placed_at_its_site_and_a_passing_one_has_ended():
    table = dated_patients()
    table["lab"] += 1.5 * ((table.hospital == "South") & (table.day >= "2025-04-01"))
    table["age"] = table.age.mask(table.day.between("2024-10-01", "2024-12-31") & (table.index % 3 == 0))
    assert set(leads(watch(table), "site", "ongoing")) == {
        ("lab", "mean", "2025Q2", "South", True),
        ("age", "missing", "2024Q4", "", False),
    }


def test_new_categories_a_wider_spread_and_a_constant_that_moves_are_found():
    table = dated_patients().assign(fixed=1.0, dose=5.0)
    late = table.day >= "2025-07-01"
    table.loc[late & (table.index % 12 == 0), "ward"] = "Virtual"
    table.loc[late, "lab"] = 5 + 2 * (table.lab - 5)
    table.loc[late, "dose"] = table.age
    found = leads(watch(table, {"scores": "score", "features": [*INPUTS, "fixed", "dose"]}))
    assert set(found) == {("ward", "new", "2025Q3"), ("lab", "spread", "2025Q3"), ("dose", "mean", "2025Q3")}


def test_a_change_too_small_to_matter_is_significant_but_no_alert():
    table = dated_patients(40_000)
    tables = watch(table.assign(lab=table.lab + 0.13 * (table.day >= "2025-01-01")), data={"site": None})
    assert tables["drift"].query("subject == 'lab' and measure == 'mean' and group == 'all'").p_adjusted.min() < 0.001
    assert tables["drift_alerts"].query("group == 'all'").empty


def test_a_group_whose_scores_fall_is_named_with_its_widening_gap():
    table = dated_patients(16_000)
    lowered = (table.race == "Black") & (table.day >= "2025-01-01")
    alerts = watch(table.assign(score=expit(logit(table.score) - 1.5 * lowered)))["drift_alerts"]
    assert alerts.iloc[0][["subject", "group", "period"]].tolist() == ["observed_to_expected", "Black", "2025Q1"]
    assert alerts.query("subject == 'sensitivity_gap' and group == 'Black'")["size"].item() < -0.2
    assert set(alerts.finding) == {1}


@pytest.mark.parametrize(("unknown", "days"), [(0.0, 120), (np.nan, 0)])
def test_outcomes_that_are_not_yet_known_raise_no_alert(unknown, days):
    """They are recorded as not having happened, or else only the early cases are filled in."""
    table = dated_patients()
    recent = table.day > table.day.max() - pd.Timedelta(days=120)
    table["event"] = table.event.mask(recent & ((table.event == 0) | (table.index % 3 > 0)), unknown)
    tables = watch(table, drift={"outcome_days": days})
    assert tables["drift_alerts"].empty
    assert tables["drift_periods"].set_index("period").with_outcome["2025Q4"] == 0
    assert "2025Q4" in set(tables["drift"].query("measure == 'flag_rate'").period)


def test_empty_and_partial_periods_and_unusable_dates_are_listed():
    table = dated_patients()
    table = table[(table.day >= "2024-02-15") & ~table.day.between("2025-01-01", "2025-03-31")].reset_index(drop=True)
    table.loc[:4, "day"], table.loc[5:6, "day"] = pd.NaT, pd.Timestamp("1900-01-01")
    tables = watch(table)
    periods = tables["drift_periods"].set_index("period")
    assert (periods.n["2025Q1"], periods.n[""], periods.n.sum(), len(periods)) == (0, 7, len(table), 9)
    assert periods.index[periods.partial].tolist() == ["2024Q1"]
    assert tables["drift_alerts"].empty


def test_training_rows_are_the_reference_for_inputs_but_never_for_results():
    model = {
        "train": "xgboost",
        "features": INPUTS,
        "params": {"max_depth": 8, "n_estimators": 30, "learning_rate": 0.5},
    }
    tables = watch(dated_patients(), model, split={"after": "2024-12-31"})
    periods = tables["drift_periods"]
    assert periods.period[periods.input_reference].tolist() == ["2024Q1", "2024Q2", "2024Q3", "2024Q4"]
    assert periods.period[periods.result_reference].tolist() == ["2025Q1"]
    assert tables["drift"].query("measure == 'auroc'").period.min() == "2025Q1"
    assert tables["drift_alerts"].empty


def test_figures_are_weighted_and_the_reference_and_period_can_be_chosen():
    table = dated_patients().assign(w=np.resize([1.0, 4.0], 6000))
    settings = {"period": "month", "reference": ["2024-03-01", "2024-05-31"]}
    rows = watch(table, data={"weight": "w"}, drift=settings)["drift"].query("group == 'all' and site == ''")
    rows = rows[rows.measure == "auroc"].set_index("period")
    for figure, span in {"estimate": ("2024-07-01", "2024-07-31"), "reference": settings["reference"]}.items():
        own = table[table.day.between(*span)]
        assert rows[figure]["2024-07"] == pytest.approx(roc_auc_score(own.event, own.score, sample_weight=own.w))
    assert rows.p_adjusted[:"2024-05"].isna().all()


def test_row_order_changes_nothing():
    table = dated_patients(1500)
    pd.testing.assert_frame_equal(watch(table)["drift"], watch(table[::-1])["drift"], check_exact=True)


def test_a_reference_outside_the_data_is_refused_and_one_period_cannot_be_watched():
    with pytest.raises(generator.InputError, match=r"drift\.reference: 2019-01-01 to 2019-12-31 holds no row"):
        watch(dated_patients(300), drift={"reference": ["2019-01-01", "2019-12-31"]})["drift"]
    with pytest.raises(KeyError, match="all fall in one week"):
        watch(dated_patients(300).assign(day="2024-01-01"))["drift"]


def test_an_input_is_one_finding_led_by_what_still_goes_on():
    table = dated_patients()
    south = table.hospital == "South"
    table["lab"] += 3 * (south & table.day.between("2024-07-01", "2024-09-30")) - 0.6 * (table.day >= "2025-07-01")
    tables = watch(table[~south | (table.day < "2024-10-01")])
    assert leads(tables, "site") == [("lab", "mean", "2025Q3", "")]
    assert tables["drift_alerts"].query("site == 'South'").ongoing.tolist() == [False]


def test_the_published_rates_meet_their_targets():
    rows = json.loads(benchmark.FIGURES.read_text("utf-8"))
    assert error_rates.GENERATED.search(benchmark.DOCS.read_text("utf-8"))[0] == error_rates.as_markdown(rows)
    published = {row["scenario"]: (row["clinaudit"], row["cohorts"]) for row in rows}
    for scenario in benchmark.SCENARIOS:
        share, cohorts = published[scenario.title]
        assert share >= 0.9 if scenario.shift else share <= 0.05
        assert cohorts >= 400

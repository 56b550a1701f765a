"""Trying to work out a small count from the public tables."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from statsmodels.stats.proportion import proportion_confint

import generator
from generator.audits.performance import Confusion
from generator.disclosure import edition
from generator.stats import rounding
from tests.cohorts import FEATURES, demo_study, patients, study
from tests.dated import dated_patients
from tests.disclosure.public import PublicTables
from tests.disclosure.solving import Reader

COUNTS = r"^(n|people|events|trained|evaluated|no_\w+|enrolled|graded|lost|gained|sickest(_lost|_gained)?|\w+tives)$"


def public_tables(settings, data=None):
    settings["data"]["sensitivity"] = "confidential"
    report = generator.audit(settings, data=data)
    return edition(report.tables, "public").tables, report.tables


@pytest.mark.parametrize("seed", range(2))
def test_a_solver_cannot_pin_down_any_small_cell(seed):
    table = patients([250, 700][seed % 2], seed)
    table.loc[: seed % 7 + 2, "race"] = "Rare"
    public, _ = public_tables(study({"scores": "score", "flag": {"threshold": 0.35}}), table)
    races, sexes = table.race.unique(), table.sex.unique()
    reader, table = Reader(public, races, sexes, len(table), 0.35), table.assign(flagged=table.score >= 0.35)
    tried = 0
    for race, sex, event, flagged in product(races, [None, sexes[0]], [None, 1], [None, 0, 1]):
        wanted = {
            k: v for k, v in {"race": race, "sex": sex, "event": event, "flagged": flagged}.items() if v is not None
        }
        truth = (table[list(wanted)] == pd.Series(wanted)).all(axis=1).sum()
        if 1 <= truth <= 10:
            low, high = reader.bounds((reader.atoms[list(wanted)] == pd.Series(wanted)).all(axis=1))
            assert low <= truth <= high
            assert high - low >= 3, (wanted, truth)
            tried += 1
    assert tried > 5


@pytest.fixture(scope="module")
def demo():
    return public_tables(demo_study(3000, trust={"uncertainty": "percentile"}))


def test_every_public_count_is_rounded_and_none_is_small(demo):
    public, _ = demo
    counts = pd.concat([table.filter(regex=COUNTS).stack() for table in public.values()]).dropna().astype(float)
    assert len(counts) > 5000
    assert ((counts % 5 == 0) & ((counts == 0) | (counts >= 15))).all()


def test_the_public_edition_has_every_summary_table_and_no_row_level_one(demo):
    public, exact = demo
    assert {name for name, table in exact.items() if "id" in table} == set(exact) - set(public) - {
        "swaps",
        "known_errors",
        "record_columns",
    }


def test_a_table_or_column_without_a_rule_stays_private(demo, monkeypatch):
    _, exact = demo
    monkeypatch.setattr(Confusion, "declaration", replace(Confusion.declaration, public=False))
    for name in set(exact):
        monkeypatch.setitem(exact._tables, name, exact[name].assign(secret=1))
    public = edition(exact, "public").tables
    assert "confusion" not in public
    assert not any("secret" in table for table in public.values())


def test_public_figures_stay_close_to_the_exact_ones_and_verdicts_are_the_same(demo):
    public, exact = demo
    keys = ["model", "attribute", "group", "metric"]
    both = public["metrics"].merge(exact["metrics"], on=keys).query("events_y >= 100 and ' × ' not in attribute")
    # A number needed to evaluate has no upper bound, so it is judged on the scale of its rate.
    is_reciprocal, figures = both.metric == "number_needed_to_evaluate", ["estimate_x", "estimate_y", "low_y", "high_y"]
    both.loc[is_reciprocal, figures] = 1 / both.loc[is_reciprocal, figures].to_numpy()[:, [0, 1, 3, 2]]
    assert both.estimate_x.notna().mean() > 0.95
    # The worst of hundreds of roundings depends on the secret, so it is set against the exact interval.
    error = (both.estimate_x - both.estimate_y).abs()
    assert error.quantile(0.98) < 0.04
    assert (error / (both.high_y - both.low_y)).max() < 0.5
    verdicts = public["findings"].merge(exact["findings"], on=keys)
    told = verdicts.verdict_x != "withheld"
    assert (verdicts.verdict_x == verdicts.verdict_y)[told].all()
    assert told[(verdicts.n_x >= 100) & (verdicts.second_attribute_x == "")].all()
    assert not told[verdicts.n_x < 100].any()


def test_remedies_start_from_the_published_observed_to_expected(demo):
    public, _ = demo
    unchanged = public["remedy_measures"].query("remedy == 'none' and metric == 'observed_to_expected'")
    both = unchanged.dropna(subset="estimate").merge(public["metrics"], on=["model", "attribute", "group", "metric"])
    assert len(both) > 3
    assert (both.estimate_x == both.estimate_y).all()


def test_nothing_that_rests_on_a_hidden_count_is_shown():
    """Observed ÷ expected × mean risk × n would give back the seven events."""
    table = patients(3000)
    asian = table.index[table.race == "Asian"]
    table.loc[asian, "event"] = (np.arange(len(asian)) < 7).astype(float)
    public, _ = public_tables(study(), table)
    shown = public["metrics"].query("group == 'Asian'").dropna(subset=["estimate", "low", "high", "events"], how="all")
    assert set(shown.metric) == {"flag_rate"}
    assert shown.events.isna().all()
    for name in ("findings", "calibration_checks", "confusion", "thresholds", "calibration"):
        figures = public[name].query("group == 'Asian'").select_dtypes("number")
        assert figures.drop(columns=["n", "threshold", "direction"], errors="ignore").isna().all(axis=None)


def test_the_risks_of_a_model_fitted_to_the_same_rows_give_back_no_count():
    table = dated_patients(9000)
    rare = np.where(table.race == "Asian", 0.02, 0.1) * table.score
    table["event"] = (np.random.default_rng(3).random(len(table)) < rare) * 1.0
    inputs = pd.get_dummies(table[["race", "sex", "lab"]], drop_first=True).astype(float)
    table["score"] = (
        LogisticRegression(C=1e9, solver="newton-cholesky").fit(inputs, table.event).predict_proba(inputs)[:, 1]
    )
    gate = PublicTables(generator.audit(study(data={"sensitivity": "confidential", "time": "day"}), data=table).tables)
    cases, predicted = table.groupby("race")[["event", "score"]].sum().T.to_numpy()
    assert predicted == pytest.approx(cases, abs=0.05)
    assert 0 < cases.min() < 11

    risks = gate.public("metrics").query("metric == 'mean_risk' and attribute in ('race', 'sex')")
    assert risks.query("group == 'Asian'")[["estimate", "low", "high"]].isna().all(axis=None)
    shown = risks.dropna(subset="estimate")
    assert len(shown) >= 4
    for risk in (shown.estimate, (shown.low + shown.high) / 2):
        assert (risk * shown.n).tolist() == pytest.approx(shown.events.tolist(), abs=0.7)
    assert set(gate.public("drift").query("measure == 'mean_risk'").attribute) == {"all"}


def test_a_group_that_is_almost_never_flagged_keeps_its_verdict():
    public, _ = public_tables(study(), patients(4000, black_scores_lowered_by=2.5))
    row = public["findings"].query("group == 'Black' and metric == 'sensitivity'").iloc[0]
    assert (row.verdict, row.direction, pd.isna(row.gap), pd.isna(row.p_adjusted)) == ("disparity", -1, True, True)


def test_people_are_counted_not_their_visits():
    table = patients(3000).assign(person=lambda rows: rows.id)
    regulars = table.index[table.race == "Asian"]
    table.loc[regulars, "person"] = [f"regular {number % 4}" for number in range(len(regulars))]
    public, _ = public_tables(study(data={"patient": "person"}), table)
    assert len(regulars) > 100
    assert not any("Asian" in table.to_csv() for table in public.values())


def test_the_mean_of_a_yes_or_no_score_does_not_give_away_its_count():
    table = patients(2000).assign(score=lambda rows: (rows.score > 0.4).astype(float))
    asian = table.index[table.race == "Asian"]
    table.loc[asian, "score"] = (np.arange(len(asian)) < 4).astype(float)
    public, _ = public_tables(study({"scores": "score", "flag": {"threshold": 0.5}}), table)
    assert set(public["metrics"].query("group == 'Asian'").dropna(subset="estimate").metric) == {"prevalence"}


@pytest.mark.parametrize(
    ("settings", "ages", "named", "unnamed"),
    [
        ({"bins": [65, 90]}, None, {"65–89", "90 and over"}, set()),
        ({"bins": [65, 90, 93]}, None, {"65–89"}, {"90–92", "93 and over"}),
        ({"bins": [65, 93]}, None, {"Under 65"}, {"65–92", "93 and over"}),
        ({}, [50, 89, 90, 94], {"50", "89"}, {"90", "94"}),
        ({}, ["[70-80)", "[80-90)", "[90-100)"], {"[80-90)", "[90-100)"}, set()),
    ],
)
def test_ages_over_89_appear_only_as_one_group(settings, ages, named, unnamed):
    table = patients(2000)
    table["age"] = np.resize(ages, len(table)) if ages else table.age
    public, _ = public_tables(study(groups={"age": settings}), table)
    groups = {group for table in public.values() if "group" in table for group in table.group}
    assert named <= groups
    assert not unnamed & groups
    assert public["groups"].query("attribute == 'age'").n.sum() == pytest.approx(2000, abs=10)


def test_the_cut_point_is_not_a_patients_score():
    public, exact = public_tables(study({"train": "xgboost", "features": FEATURES}), patients(1000))
    assert public["models"].threshold.item() == round(exact["models"].threshold.item(), 2)


def test_counts_round_in_order_without_bias_and_differently_for_each_secret():
    exact = np.arange(13, 20_000)
    one, other = (rounding.Rounder(letter * 16).count(exact) for letter in "ab")
    assert (one.min(), np.abs(one - exact).max(), np.diff(one).min()) == (15, 4, 0)
    assert (one - exact).mean() == pytest.approx(0, abs=0.1)
    assert 0.2 < (one != other).mean() < 0.4


def test_a_rate_and_its_interval_come_from_the_rounded_counts_and_allow_for_them():
    rounder = rounding.Rounder("a" * 16)
    hits, misses, size = rounder.count([81, 182, 263])
    rate, low, high = rounder.rate([81 / 263], [0.25529], [0.36621], rows=[263], shown=True)
    assert rate == pytest.approx(hits / (hits + misses), abs=1e-4)
    share, moves = rate[0], np.array([misses, hits]) / (hits + misses) ** 2
    size = share * (1 - share) / (share * (1 - share) / size + 4 * (moves**2).sum())
    assert (low[0], high[0]) == pytest.approx(proportion_confint(share * size, size, method="wilson"), abs=2e-4)


def test_a_public_rate_of_few_cases_covers_the_truth_as_often_as_the_exact_one():
    random = np.random.default_rng(0)
    truth = random.uniform(0.02, 0.04, (200, 100))
    cases = random.binomial(1000, truth)
    low, high = proportion_confint(cases, 1000, method="wilson")
    rounders = (rounding.Rounder(f"{secret:016}") for secret in range(200))
    exact = zip(rounders, cases / 1000, low, high, strict=True)
    public = np.array([rounder.rate(*figures, rows=np.full(100, 1000), shown=True) for rounder, *figures in exact])
    assert ((public[:, 1] <= truth) & (public[:, 2] >= truth)).mean() == pytest.approx(0.95, abs=0.006)


@pytest.mark.parametrize("digits", [10, 3], ids=["varied scores", "few scores"])
def test_observed_to_expected_of_a_rare_outcome_is_not_distorted_by_rounding(digits):
    table = patients(40_000).assign(score=lambda rows: (rows.score * 0.0052).round(digits))
    table["event"] = (np.random.default_rng(1).random(len(table)) < 5 * table.score).astype(float)
    settings = study({"scores": "score", "flag": {"threshold": 0.0015}}, data={"sensitivity": "confidential"})
    case = generator.audit(settings, data=table).tables
    both = PublicTables(case).public("metrics").merge(case["metrics"], on=["attribute", "group", "metric"])
    ratios = both.query("metric == 'observed_to_expected'").dropna(subset="estimate_x")
    assert ratios.estimate_x.iloc[0] == pytest.approx(ratios.estimate_y.iloc[0], rel=0.06)
    assert ratios.estimate_y.between(ratios.low_x, ratios.high_x).all()


def test_no_average_shows_one_patients_extreme_cost():
    table = patients(1500).assign(cost=lambda rows: np.round(1000 * rows.lab, 2))
    table.loc[table.index[table.race == "Asian"][0], "cost"] = 9_876_543
    settings = study(label_choice={"models": ["m", "b"], "need": "visits", "measures": ["cost"]})
    settings["models"]["b"] = {"outcome": "event", "scores": "true_risk"}
    public, exact = public_tables(settings, table)
    assert exact["matched_means"]["mean"].max() > 100_000
    assert 4000 < public["matched_means"].high.max() < 7000
    assert public["matched_ratios"].query("measure == 'cost'").ratio.max() < 1.2
    assert public["concentration"].query("measure == 'cost'").share.between(0.2, 0.3).all()


@pytest.mark.parametrize("heavy", ["visits", "weight"])
def test_subtraction_cannot_isolate_one_person_with_many_visits_or_much_weight(heavy):
    table = patients(3000).assign(person=lambda rows: rows.id, weight=1.0)
    if heavy == "visits":
        table.loc[:149, ["person", "race"]] = ["regular", "Only"]
    else:
        table.loc[0, ["weight", "race"]] = [150, "Only"]
    public, _ = public_tables(study(data={"patient": "person", "weight": "weight"}), table)
    assert set(public["confusion"].query("attribute == 'race'").group) == {"White", "Black", "Hispanic"}
    assert "race × sex" not in set(public["confusion"].attribute)


@pytest.mark.parametrize("column", ["ADMITAGE", "years_old", "edad"])
def test_an_age_is_pooled_whatever_its_column_is_called(column):
    public, _ = public_tables(
        study(groups={column: {"bins": [65, 90, 93]}}), patients().rename(columns={"age": column})
    )
    assert set(public["groups"].group) == {"all", "Under 65", "65–89", "Groups not shown"}


def test_small_groups_risks_are_not_distorted_by_rounding():
    table = patients(1000)
    table.loc[:27, ["race", "score"]] = ["Pacific", 0.05]
    table.loc[:27, "event"] = [0.0, 1.0] * 14
    public, _ = public_tables(study(), table)
    assert public["metrics"].query("group == 'Pacific' and metric == 'mean_risk'").estimate.item() == 0.05

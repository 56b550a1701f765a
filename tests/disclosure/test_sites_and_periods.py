"""What the comparison and drift tables may publish."""

import numpy as np
import pandas as pd
import pytest

import generator
from generator.disclosure import edition
from tests.cohorts import patients, study
from tests.dated import dated_patients
from tests.disclosure.public import PublicTables

OF_MODELS = ["model_differences", "disagreements", "decision_curves", "comparisons"]
TABLES = [*OF_MODELS, "transfers", "site_outcomes", "site_adjusters", "drift", "drift_alerts", "drift_periods"]


@pytest.fixture(scope="module")
def tables():
    table = dated_patients(4000)
    table = table.assign(person=table.id, band=(table.age // 5 * 5).clip(75).astype(int).astype(str) + " years")
    table.loc[:39, ["hospital", "person"]] = "Hermitage", "one"
    table.loc[40:47, "race"], table.loc[50:53, "day"] = "Zanzibari", pd.Timestamp("2023-11-05")
    table.loc[60, "lab"] = 987654
    late = table.index[table.day >= "2025-10-01"][-90:]
    table.loc[late, "ward"], table.loc[late, "person"] = "Leprosarium", np.resize(list("abcdefghi"), 90)
    settings = study(
        {"train": "logistic", "features": ["age", "lab", "ward", "band"]},
        data={"sensitivity": "confidential", "time": "day", "site": "hospital", "patient": "person"},
        columns={"band": {"label": "Age band", "kind": "category"}},
        groups={"race": {}, "age": {"bins": [65, 90]}},
        drift={"period": "month"},
        site={"pages": ["comparison", "drift"]},
        trust={"uncertainty": "percentile"},
    )
    settings["models"]["vendor"] = {"outcome": "event", "scores": "score"}
    exact = generator.audit(settings, data=table).tables
    public = edition(exact, "public").tables
    assert not any(name.startswith("quarterly") for name in public)
    return {name: public[name] for name in TABLES}, exact


def as_text(tables):
    return "".join(tables[name].to_csv() for name in TABLES)


@pytest.mark.parametrize("secret", ["Hermitage", "Zanzibari", "Leprosarium", "95 years", "2023", "2025-10"])
def test_rare_labels_old_ages_stray_dates_and_months_stay_private(tables, secret):
    public, exact = tables
    assert f",{secret}" in as_text(exact)
    assert f",{secret}" not in as_text(public)


def test_one_extreme_value_moves_no_mean_and_no_mean_age_is_over_89(tables):
    means = tables[0]["drift"].query("measure == 'mean'").groupby("subject").high.max()
    assert means["lab"] < 7
    assert means["age"] < 90


def test_counts_are_rounded_and_no_headcount_is_published(tables):
    for name, table in tables[0].items():
        counts = table.filter(["n", "events", "trained_on", "scored", "with_outcome"]).stack().dropna().astype(float)
        assert ((counts % 5 == 0) & (counts >= 15)).all(), name
        assert table.filter(regex="people|rests_on|fewest|scale").columns.empty, name


def test_a_figure_that_rests_on_few_people_is_hidden(tables):
    public, exact = tables
    keys = ["model", "subject", "measure", "level", "attribute", "group", "site", "period"]
    shown = public["drift"].merge(exact["quarterly_drift"], on=keys, suffixes=("", "_exact"), validate="1:1")
    assert 500 < len(shown) < len(exact["quarterly_drift"])
    assert shown.fewest_people.min() >= 13
    assert shown.reference[shown.reference_fewest_people < 13].isna().all()
    assert np.isclose(shown.estimate, shown.estimate_exact, rtol=1e-6).mean() < 0.02

    keys = ["attribute", "group", "site", "metric"]
    rows = public["model_differences"].merge(exact["model_differences"], on=keys, suffixes=("", "_exact"))
    thin, few_moved = rows.fewest_people < 13, rows.fewest_in_gap < 13
    assert thin.any() and (few_moved & ~thin).any() and rows.gap.notna().any()
    assert rows.loc[thin, ["estimate", "baseline_estimate", "estimate_low", "baseline_high"]].isna().all(axis=None)
    assert rows.loc[thin, ["gap", "low", "high"]].isna().all(axis=None)
    assert rows.p_adjusted[thin | few_moved].isna().all()
    # Where few patients changed sides, the interval must follow from figures that are public already.
    own = rows[few_moved & ~thin]
    reach = np.hypot(own.estimate_high - own.estimate, own.baseline_estimate - own.baseline_low)
    np.testing.assert_allclose(own.high, own.estimate - own.baseline_estimate + reach, atol=1e-4)


def test_counts_that_add_up_to_a_total_are_shown_together_or_not_at_all(tables):
    shown = tables[0]["disagreements"].groupby(["attribute", "group", "site"])[["n", "events"]].count()
    assert set(shown.stack()) == {0, 4}


def test_public_net_benefit_is_rounded_either_way_and_by_at_most_a_step(tables):
    rows = tables[0]["decision_curves"].merge(tables[1]["decision_curves"], on="threshold", suffixes=("", "_exact"))
    rows = rows[rows.threshold <= 0.5]
    steps = np.array([(rows[name] - rows[f"{name}_exact"]) * rows.n / 5 for name in ("net_benefit", "flag_all")])
    # The published figure also keeps only three digits.
    assert np.abs(steps).max() < 1.15
    assert steps.min() < 0 < steps.max()


def dated_tables(change):
    table = patients(4000)
    days = pd.to_timedelta(np.random.default_rng(0).integers(0, 540, len(table)), unit="D")
    table = table.assign(
        day=pd.Timestamp("2023-01-01") + days, person=table.id, zip=np.resize(["01234", "05678"], 4000)
    )
    change(table)
    data = {"time": "day", "patient": "person", "sensitivity": "confidential"}
    settings = study(
        {"scores": "score", "features": ["race", "ward", "lab", "zip"]}, data=data, site={"pages": ["drift"]}
    )
    exact = generator.audit(settings, data=table).tables
    return edition(exact, "public").tables, exact


def test_one_persons_many_rows_in_a_quarter_raise_no_alert():
    def change(table):
        table.loc[:59, ["person", "race", "ward", "day"]] = ["regular", "Asian", "Cardiac", pd.Timestamp("2024-08-01")]

    assert dated_tables(change)[1]["drift_alerts"].empty


def test_drift_names_no_postal_code_and_no_group_that_the_gate_hides():
    def change(table):
        table.loc[:59, ["person", "race"]] = ["regular", "Only"]

    public, exact = dated_tables(change)
    assert {"05678", "Asian"} <= set(exact["drift"].level)
    assert {"01234", "05678", "Asian", "Only"}.isdisjoint(public["drift"].level)
    assert "Black" in set(public["drift"].level)


def test_a_cell_that_one_person_dominates_is_not_published():
    def change(table):
        table.loc[:149, ["person", "race", "day"]] = ["regular", "Asian", pd.Timestamp("2023-11-01")]

    public, exact = dated_tables(change)
    cell = "attribute == 'race' and group == 'Asian' and period.str.contains('2023') and period.str.contains('4')"
    assert len(exact["drift"].query(cell)) > 0
    assert public["drift"].query(cell).empty


def test_a_site_with_few_expected_cases_shows_no_ratio():
    table = patients(4000).assign(hospital="General")
    mild = table.score.nsmallest(130).index
    table.loc[mild, "hospital"], table.loc[mild, "event"] = "Cottage", np.resize([1.0, 0, 0, 0, 0], 130)
    case = generator.audit(study(data={"sensitivity": "confidential", "site": "hospital"}), data=table).tables
    exact, public = (
        own.set_index("site") for own in (case["site_outcomes"], PublicTables(case).public("site_outcomes"))
    )
    assert 5 < exact.expected["Cottage"] * 130 < 12
    assert public.loc["Cottage", ["observed", "expected", "ratio", "low", "high", "p_adjusted"]].isna().all()
    assert public.ratio["General"] == pytest.approx(exact.ratio["General"], abs=0.02)

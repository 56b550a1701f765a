"""Outcomes that cannot be known yet are unknown to every figure."""

import numpy as np
import pandas as pd
import pytest

import generator
from generator.cohort.assembly import assemble_cohort
from generator.cohort.outcomes import last_date
from generator.study.loading import load_study
from tests.cohorts import FEATURES, patients, study

LAST_DAY, LAST_MATURE_DAY = pd.Timestamp("2025-03-31"), pd.Timestamp("2025-03-01")


def quarter_pulled_on_its_last_day(size=6000):
    """An outcome comes at any time within 30 days, and is recorded only if it came before the extract was taken."""
    random, table = np.random.default_rng(5), patients(size)
    age = random.integers(90, size=size)
    recorded = table.event * (random.uniform(0, 30, size) <= age)
    return table.assign(day=LAST_DAY - pd.to_timedelta(age, "D"), in_the_end=table.event, event=recorded)


def waiting(days=30, model=None, **sections):
    return study(model, **{"data": {"time": "day"}, "drift": {"outcome_days": days}} | sections)


def cohort_of(table, settings):
    return assemble_cohort(load_study(settings, table=table), table)


def test_a_quarter_pulled_on_its_last_day_is_judged_on_its_mature_rows():
    table, policy = quarter_pulled_on_its_last_day(), {"observed_to_expected": [0.9, 1.1]}
    mature = table[table.day <= LAST_MATURE_DAY]
    unset, waited = (
        generator.audit(waiting(policy=policy, drift=d), data=table).tables for d in ({}, {"outcome_days": 30})
    )
    ratio = "group == 'all' and metric == 'observed_to_expected'"
    assert unset["metrics"].query(ratio).estimate.item() < 0.87
    assert waited["metrics"].query(ratio).estimate.item() == pytest.approx(mature.in_the_end.sum() / mature.score.sum())
    assert waited["metrics"].query(ratio).estimate.item() == pytest.approx(1, abs=0.04)
    assert (unset["policy"].status.item(), waited["policy"].status.item()) == ("not_met", "met")
    counts = waited["row_counts"].set_index("step").n
    assert counts[["immature", "no_outcome", "evaluated"]].tolist() == [len(table) - len(mature), 0, len(mature)]
    assert "immature" not in set(unset["row_counts"].step)
    assert unset["drift_periods"].with_outcome.sum() == waited["drift_periods"].with_outcome.sum() == len(mature)


def test_no_table_depends_on_an_immature_outcome():
    table = quarter_pulled_on_its_last_day(900).assign(hospital=np.resize(["North", "South"], 900))
    settings = waiting(model={"train": "logistic", "features": FEATURES}, data={"time": "day", "site": "hospital"})
    flipped = table.assign(event=table.event.mask(table.day > LAST_MATURE_DAY, 1 - table.event))
    first, second = (generator.audit(settings, data=own).tables for own in (table, flipped))
    for name in ("predictions", "metrics", "findings", "site_outcomes", "drift", "remedy_measures"):
        pd.testing.assert_frame_equal(first[name], second[name])


@pytest.mark.parametrize("outcome", [{"blank": "no"}, {"column": "lab", "top": 0.25}])
def test_a_blank_that_means_no_and_a_top_share_wait_too(outcome):
    table = quarter_pulled_on_its_last_day(1000)
    recent = table.day > LAST_MATURE_DAY
    table = table.assign(event=table.event.where(table.event == 1), lab=table.lab.mask(recent, 0))
    cohort = cohort_of(table, waiting(outcomes={"event": outcome}))
    assert cohort.immature.tolist() == np.isnan(cohort.outcomes["event"].values).tolist() == recent.tolist()
    wanted = outcome.get("top", table.in_the_end[~recent].mean())
    assert np.nanmean(cohort.outcomes["event"].values) == pytest.approx(wanted, abs=0.005)


@pytest.mark.parametrize(
    ("date", "rows"), [("2025-05-15", 1), ("2052-03-01", 3), ("2099-12-31", 100), (None, 50), ("1900-01-01", 2)]
)
def test_stray_and_missing_dates_set_no_last_date_and_their_outcomes_are_unknown(date, rows):
    table = quarter_pulled_on_its_last_day(1000)
    table.loc[: rows - 1, "day"] = pd.Timestamp(date)
    wanted = (table.day > LAST_MATURE_DAY) | (table.index < rows)
    assert cohort_of(table, waiting()).immature.tolist() == wanted.tolist()
    assert not cohort_of(table, waiting(0)).immature.any()


@pytest.mark.parametrize(
    "dates",
    [
        pd.date_range("2015-01-01", periods=8, freq="YS"),
        pd.date_range("2015-01-01", periods=120, freq="MS"),
        pd.date_range("2024-01-01", periods=400).append(pd.date_range("2025-09-01", periods=30)),
    ],
)
def test_dates_in_batches_or_after_a_pause_are_not_stray(dates):
    assert last_date(pd.Series(dates.repeat(10))) == dates[-1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (waiting(90), "every row is within 90 days of the last date"),
        (waiting(split={"after": "2025-03-10"}), r"every held-out row is within 30 days.*\[split\]"),
        (waiting(data={}), "this needs `data.time`"),
    ],
)
def test_a_wait_that_leaves_nothing_or_has_no_dates_is_refused(settings, message):
    with pytest.raises(generator.InputError, match=rf"drift\.outcome_days: {message}"):
        cohort_of(quarter_pulled_on_its_last_day(300), settings)


def test_a_refusal_of_the_outcome_says_that_recent_rows_do_not_count():
    table = quarter_pulled_on_its_last_day(300)
    with pytest.raises(generator.InputError, match=r"no row has the outcome.*`drift\.outcome_days`"):
        cohort_of(table.assign(event=table.day > LAST_MATURE_DAY), waiting())

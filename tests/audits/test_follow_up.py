"""Outcomes at a horizon, against published figures, other packages and planted truths."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.survfunc import CumIncidenceRight, SurvfuncRight

import generator
from benchmarks.follow_up import Censored
from benchmarks.planted_cohorts import Planted, Shift, Spoilt
from generator.errors import InputError
from tests.cohorts import reference_data

RECURRENCE = {"column": "status", "positive": ["event"], "competing": ["died"]}
MONTHS = {"column": "months", "horizon": 60, "unit": "months"}


def cohort(size=1500, seed=0, population=Censored(Planted())):  # noqa: B008
    return population.draw(size, np.random.default_rng(seed)).assign(one="all alike")


def audit(table, group="race", outcome=RECURRENCE, follow_up=MONTHS, model=None, **sections):
    settings = {
        "groups": {group: {}},
        "outcomes": {"y": outcome | ({"follow_up": follow_up} if follow_up else {})},
        "models": {"m": {"outcome": "y", **(model or {"scores": "score"})}},
        "site": {"pages": ["overview", "drift"]},
        "data": {"sensitivity": "open"},
    }
    return generator.audit(settings | sections, data=table, jobs=1).tables


def planted(population, size, seed=0):
    table = population.draw(size, np.random.default_rng(seed))
    return generator.audit(population.study(table), data=table, jobs=1).tables


def measures(tables, group="all"):
    return tables["metrics"].query("group == @group").set_index("metric")


def outcome_of(tables):
    return tables.cohort.outcomes["y"]


def test_the_rotterdam_model_in_the_german_cohort_as_published():
    """McLernon et al. 2023 give an AUROC of 0.68 (0.62–0.73), and observed ÷ expected of 1.02 (0.91–1.14)."""
    data = pd.read_csv(reference_data("gbsg/gbsg.csv")).assign(one="all alike")
    follow_up = {"column": "rfstime", "horizon": 1826.25}
    for group in ("one", "meno"):
        found = measures(audit(data, group, {"column": "status"}, follow_up, {"scores": "risk_5y"}))
        assert found.loc["auroc", ["estimate", "low", "high"]].round(2).tolist() == [0.68, 0.62, 0.73]
        ratio = found.loc["observed_to_expected"]
        assert round(ratio.estimate, 2) == 1.02
        assert (ratio.low, ratio.high) == pytest.approx((0.91, 1.14), abs=0.025)


def test_the_competing_risks_model_as_published():
    """Van Geloven et al. 2022: AUROC 0.71 (0.66–0.77), ratio 0.81 (0.67–0.97), Brier 0.09, net benefit 0.014."""
    data = pd.read_csv(reference_data("competing_risks/validation.csv"))
    outcome = {"column": "status", "positive": ["rec"], "competing": ["nmrec"]}
    tables = audit(data, "hr_status", outcome, {"column": "time", "horizon": 5}, {"scores": "risk_5y"})
    found = measures(tables)[["estimate", "low", "high"]]
    assert found.loc["auroc"].tolist() == pytest.approx([0.71, 0.66, 0.77], abs=0.0051)
    assert found.loc["observed_to_expected"].tolist() == pytest.approx([0.81, 0.67, 0.97], abs=0.011)
    assert found.estimate["brier"] == pytest.approx(0.0873, abs=1e-4)
    assert round(tables["thresholds"].query("group == 'all' and threshold == 0.2").net_benefit.item(), 3) == 0.014


def without_ties():
    table = cohort(population=Censored(Planted(), competing=0))
    return table.assign(months=table.months - np.linspace(0.1, 0.9, len(table)))


def test_one_stratum_gives_what_scikit_survival_gives():
    """The figures are those of `cumulative_dynamic_auc` and `brier_score` in scikit-survival 0.28."""
    found = measures(audit(without_ties(), "one", RECURRENCE | {"competing": []})).estimate
    assert (found["auroc"], found["brier"]) == pytest.approx((0.746402802, 0.172393668), abs=1e-8)


def test_each_groups_curve_is_its_own_aalen_johansen_estimate_with_ties_and_sampling_weights():
    table = cohort().assign(weight=np.random.default_rng(1).integers(1, 4, 1500))
    tables = audit(table, "sex", data={"weight": "weight", "sensitivity": "open"})
    for sex, own in table.loc[table.index.repeat(table.weight)].groupby("sex"):
        status = own.status.map({"censored": 0, "event": 1, "died": 2}).to_numpy()
        expected = CumIncidenceRight(own.months.to_numpy(), status)
        curve = tables["cumulative_incidence"].query("group == @sex")
        places = np.searchsorted(expected.times, curve.time, side="right") - 1
        np.testing.assert_allclose(curve.incidence, expected.cinc[0][places], atol=1e-10)
        np.testing.assert_allclose(curve.competing, expected.cinc[1][places], atol=1e-10)
        assert measures(tables, sex).estimate["prevalence"] == pytest.approx(curve.incidence.iloc[-1])


def test_follow_up_is_counted_in_real_patients_and_timed_by_reverse_kaplan_meier():
    table = without_ties()
    tables = audit(table, outcome=RECURRENCE | {"competing": []})
    row, own = tables["follow_up"].set_index("group").loc["Black"], table[table.race == "Black"]
    early = own.status[own.months < 60].value_counts()
    assert (row.n, row.cases, row.censored) == (len(own), early["event"], early["censored"])
    assert row.cases + row.censored + row.followed == row.n
    reverse = SurvfuncRight(own.months, own.status == "censored")
    assert row.remaining == pytest.approx(reverse.surv_prob[reverse.surv_times < 60][-1])
    assert row.median_follow_up == reverse.quantile(0.5)
    steps = tables["row_counts"].set_index("step").n
    assert (steps["no_outcome"], steps["censored"] + steps["evaluated"]) == (0, len(table))


def test_flags_and_mean_risk_are_about_all_patients():
    table = cohort()
    tables, flagged = audit(table), table.score > table.score.quantile(0.8)
    black = table.race == "Black"
    assert measures(tables).estimate["flag_rate"] == pytest.approx(0.2)
    assert measures(tables, "Black").estimate["flag_rate"] == pytest.approx(flagged[black].mean())
    assert measures(tables, "Black").estimate["mean_risk"] == pytest.approx(table.score[black].mean())
    at_threshold = tables["thresholds"].query("group == 'Black' and threshold == 0.3")
    assert at_threshold.flag_rate.item() == pytest.approx((table.score[black] >= 0.3).mean())


def test_an_event_at_the_horizon_is_a_case_and_follow_up_to_it_is_complete():
    table = cohort()
    table.loc[:3, "months"], table.loc[:3, "status"] = [60, 60, 61, 10], ["event", "censored", "event", "died"]
    assert outcome_of(audit(table)).values[:4].tolist() == [1, 0, 0, 0]


def test_unequal_loss_is_no_problem_and_hides_no_shift():
    sound = planted(Censored(Planted(sites=True, days=1096), extract=3.5), 5000)
    assert sound["conclusions"].empty
    told = planted(Censored(Planted(plant=Shift(0.8))), 5000)["conclusions"]
    assert told[["group", "direction", "cause"]].to_numpy().tolist() == [["Black", "too_low", "model"]]


def test_a_model_that_decays_is_found_in_the_periods_that_were_followed():
    told = planted(Censored(Planted(plant=Spoilt("shuffled", "time"), days=731), extract=4.8), 6000)["conclusions"]
    assert "worsened" in set(told.kind)


def test_loss_that_goes_with_the_score_is_allowed_for():
    table = cohort(30_000, population=Censored(Planted(), loss=0.15, group_loss=0.15, by_risk=1.8))
    assert measures(audit(table, "one")).estimate["prevalence"] == pytest.approx(table.event.mean(), abs=0.008)


def test_a_site_that_follows_nobody_to_the_horizon_is_a_data_problem_and_distorts_nothing():
    tables = planted(Censored(Planted(sites=True), short_site=3), 4000)
    told = tables["conclusions"][["group", "kind", "direction", "severity"]]
    assert told.to_numpy().tolist() == [["East", "data_problem", "thin_follow_up", "problem"]]
    assert tables["answers"].set_index("group").answer["East"] == "unknown"
    assert measures(tables).estimate["observed_to_expected"] == pytest.approx(1, abs=0.08)
    assert measures(tables).estimate["flag_rate"] == pytest.approx(0.2)


def test_a_horizon_that_hardly_anyone_reaches_is_everyones_problem():
    table = cohort(population=Censored(Planted(), loss=1, group_loss=1))
    tables = audit(table)
    told = tables["conclusions"].query("cause == 'data' and kind == 'data_problem'")
    assert told[["group", "direction"]].to_numpy().tolist() == [["all", "thin_follow_up"]]
    assert "model" not in set(tables["conclusions"].cause)
    assert "clear" not in set(tables["answers"].answer)


def test_a_model_learns_with_the_weights_and_nothing_of_the_held_out_outcomes():
    table = cohort(6000, population=Censored(Planted(), loss=0.15)).eval("x = log(risk / (1 - risk))")
    table["part"] = np.where(table.index % 2, "train", "test")
    settings = {"model": {"train": "logistic", "features": ["x"]}, "split": {"column": "part"}}
    scores = audit(table, **settings).models["m"].scores
    assert scores.mean() == pytest.approx(table.risk.mean(), abs=0.02)
    changed = table.assign(months=table.months.mask(table.part == "test", table.months * 0.6))
    np.testing.assert_array_equal(audit(changed, **settings).models["m"].scores, scores)


def dated(table):
    start = pd.Timestamp("2015-03-01") + pd.to_timedelta(table.index % 400, "D")
    end = start + pd.to_timedelta(30 * table.months, "D")
    return table.assign(start=start, end=end, recurred=end.where(table.status == "event"))


def test_dates_give_what_durations_give():
    table = dated(cohort())
    expected = outcome_of(audit(table))
    table["seen"] = table.end.mask(table.status == "event", pd.Timestamp("2030-01-01"))
    for end in ("end", ["recurred", "seen"]):
        found = outcome_of(audit(table, follow_up={"start": "start", "end": end, "horizon": 1800}))
        np.testing.assert_array_equal(found.values, expected.values)
        np.testing.assert_allclose(found.weights, expected.weights)


DATES = {"start": "start", "end": "end", "horizon": 5, "unit": "years"}


def test_follow_up_to_the_anniversary_reaches_a_horizon_in_years():
    table = dated(cohort(population=Censored(Planted(), loss=1e-9, group_loss=1e-9)))
    table["start"] += pd.Timedelta(hours=14)
    anniversary = table.start.dt.normalize() + pd.DateOffset(years=5)
    table = table.assign(end=table.end.clip(upper=anniversary), status=table.status.mask(table.end > anniversary, "no"))
    assert not outcome_of(audit(table, follow_up=DATES)).censored.any()


def test_two_models_and_every_remedy_flag_the_same_share_of_all_patients():
    models = {name: {"outcome": "y", "scores": name} for name in ("score", "risk")}
    tables = audit(cohort(3000, population=Censored(Planted(plant=Shift(0.9)))), models=models, site={})
    compared = tables["model_differences"].query("metric == 'flag_rate' and group == 'all'")
    assert compared[["estimate", "baseline_estimate"]].to_numpy().tolist() == [[0.2, 0.2]]
    remedies = tables["remedy_measures"].query("metric == 'flag_rate' and group == 'all'").set_index("remedy")
    assert remedies.estimate.iloc[:2].tolist() == [0.2, 0.2]


@pytest.mark.parametrize(
    ("cells", "settings", "message"),
    [
        ({}, {"follow_up": MONTHS | {"horizon": 9000}}, "horizon: no row was followed as far as 9000"),
        ({}, {"follow_up": MONTHS | {"horizon": 0}}, "follow_up.horizon"),
        ({}, {"follow_up": {"column": "months"}}, "follow_up.horizon"),
        ({}, {"follow_up": {"start": "start", "end": "end", "horizon": 5}}, "no row has the event by 5.*in days"),
        ({"months": -1}, {}, "`months` is negative in 1 row"),
        ({"months": np.nan}, {}, "`months` is empty in 1 row"),
        ({"end": pd.Timestamp("2001-01-01")}, {"follow_up": DATES}, "`end` is before `start` in 1 row"),
        ({"end": pd.NaT}, {"follow_up": DATES}, "follow_up.end: the column `end` is empty"),
        ({}, {"follow_up": DATES | {"column": "months"}}, "give either `column`"),
        ({}, {"follow_up": MONTHS | {"column": "start"}}, "`start` should hold numbers"),
        ({}, {"follow_up": None}, "competing: this needs"),
        ({}, {"outcome": RECURRENCE | {"competing": ["dead"]}}, "competing: no row has `dead`"),
        ({}, {"outcome": RECURRENCE | {"competing": ["Event"]}}, "is also `positive`"),
        ({}, {"model": {"train": "logistic", "features": ["months"]}}, "features: `months` is where follow-up"),
    ],
)
def test_bad_input_names_its_cause(cells, settings, message):
    table = dated(cohort(300))
    for column, value in cells.items():
        table.loc[7, column] = value
    with pytest.raises(InputError, match=message):
        audit(table, **settings)


def test_held_out_rows_that_are_too_recent_are_refused():
    table = cohort().assign(part=lambda own: np.where(own.months < 20, "test", "train"))
    with pytest.raises(InputError, match="no held-out row was followed as far as 60"):
        audit(table, split={"column": "part"})


def test_the_pages_say_who_was_censored_and_that_figures_are_estimates(tmp_path):
    population = Censored(Planted(sites=True), short_site=3)
    table = cohort(population=population)
    settings = population.study(table) | {"site": {"pages": ["overview", "population", "model-cards", "methods"]}}
    settings["data"]["sensitivity"] = "open"
    generator.audit(settings, data=table, jobs=1).write(tmp_path / "site")
    lost = ((table.status == "censored") & (table.months < 60)).sum()
    for page in ("index.html", "summary/second.html", "follow-up/second.html", "models/second.html"):
        text = " ".join((tmp_path / "site" / page).read_text("utf-8").split())
        assert f"For {lost} of 1,500 patients, follow-up ended before 60 months" in text
        assert f"{(table.hospital == 'East').sum()} patients count in flag rates only" in text
        assert "Follow-up is too short to judge the model for patients at East" in text
        assert "follow-up/second.html" in text or page == "index.html"

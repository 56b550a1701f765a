"""Remedies that need only scores, against Fairlearn, brute force and planted truths."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import isotonic_regression
from sklearn.base import BaseEstimator

from generator.stats import postprocessing
from generator.stats.grouped_rows import GroupedRows
from generator.stats.measures import Sample
from generator.stats.postprocessing import choose_threshold
from tests.cohorts import patients

ALL_THICK = np.ones(4, dtype=bool)


def sample_of(table, flagged=None, weights=None):
    flagged = table.score >= 0.35 if flagged is None else flagged
    weights = np.ones(len(table)) if weights is None else weights
    sample = Sample(table.event.to_numpy(), table.score.to_numpy(), np.asarray(flagged, dtype=float), weights)
    return sample, pd.factorize(table.race, sort=True)[0]


def applied(rules, table):
    codes, values = pd.factorize(table.race, sort=True)[0], np.empty(len(table))
    draws = np.random.default_rng(0).random(len(table))
    for code, rule in enumerate(rules):
        values[codes == code] = rule(table.score.to_numpy()[codes == code], draws[codes == code])
    return values


class Scores(BaseEstimator):
    def fit(self, table, outcome):
        self.fitted_ = True
        return self

    def predict(self, table):
        return np.asarray(table)[:, 0]


@pytest.mark.parametrize("digits", [1, 6])
def test_equalized_odds_gives_each_patient_fairlearns_chance_of_a_flag(digits):
    from fairlearn.postprocessing import ThresholdOptimizer

    table = patients(1500, black_scores_lowered_by=1).round({"score": digits})
    theirs = ThresholdOptimizer(
        estimator=Scores(), constraints="equalized_odds", objective="balanced_accuracy_score", predict_method="predict"
    ).fit(table[["score"]], table.event, sensitive_features=table.race)
    chances = theirs._pmf_predict(table[["score"]], sensitive_features=table.race)[:, 1]
    ours = applied(postprocessing.equalized_odds(*sample_of(table, chances), ALL_THICK), table)
    # Where three corners of a hull lie in line, either pair gives the same rates, and Fairlearn may mix the other.
    assert (np.abs(ours - chances) < 1e-6).mean() > 0.97
    assert table.assign(off=ours - chances).groupby(["event", "race"]).off.mean().abs().max() < 1e-6
    assert np.ptp(table.assign(chance=ours).groupby(["event", "race"]).chance.mean().unstack(), axis=1).max() < 1e-9


def test_equalized_odds_fills_the_same_places_even_where_scores_are_perfect():
    table = patients(1000).assign(score=lambda rows: rows.event / 2 + rows.score / 2)
    chances = applied(postprocessing.equalized_odds(*sample_of(table, table.index < 50), ALL_THICK), table)
    assert chances.sum() == pytest.approx(50)
    assert chances[table.event == 0].max() == 0


def test_recalibration_gives_back_the_true_risks_of_new_patients():
    fitting, new = (patients(30_000, seed, black_scores_lowered_by=1) for seed in (0, 1))
    risks = applied(postprocessing.recalibration(*sample_of(fitting), ALL_THICK), new)
    black = new.race == "Black"
    assert (new.score - new.true_risk)[black].abs().mean() > 0.12
    assert (risks - new.true_risk)[black].abs().mean() < 0.012


@pytest.mark.parametrize("digits", [1, 6])
def test_one_cut_finds_the_same_share_of_each_groups_cases_even_with_tied_scores(digits):
    fitting, new = (patients(40_000, seed, black_scores_lowered_by=1).round({"score": digits}) for seed in (0, 1))
    places = applied(postprocessing.equal_sensitivity(*sample_of(fitting), ALL_THICK), new)
    found = new.assign(flagged=places > 0.6).query("event == 1").groupby("race").flagged.mean()
    assert found[["Black", "White"]].to_numpy() == pytest.approx(0.4, abs=0.03)


@pytest.mark.parametrize("fit", [postprocessing.recalibration, postprocessing.equalized_odds])
def test_a_weight_of_two_fits_as_a_repeated_row_does(fit):
    table = patients(3000, black_scores_lowered_by=1)
    weights = 1.0 + (table.age > 60).to_numpy()
    weighted = applied(fit(*sample_of(table, weights=weights), ALL_THICK), table)
    repeated = applied(fit(*sample_of(table.loc[table.index.repeat(weights)]), ALL_THICK), table)
    assert weighted == pytest.approx(repeated, abs=0.03 if fit is postprocessing.recalibration else 1e-9)


def test_reweighing_gives_every_thick_group_the_pooled_rate_and_keeps_its_size():
    sample, codes = sample_of(patients(2000))
    outcome, has_min_events = np.where(codes == 1, sample.scores > 0.2, sample.outcome), np.arange(4) != 0
    factors = postprocessing.reweighing(GroupedRows(codes, 4, sample.weights), outcome, has_min_events)
    after = GroupedRows(codes, 4, factors)
    assert after.average(outcome)[has_min_events] == pytest.approx(outcome.mean())
    assert after.total() == pytest.approx(after.rows())
    assert (factors[codes == 0] == 1).all()


def by_brute_force(table, target, limit):
    for threshold in sorted(set(table.score), reverse=True):
        flagged, case = table.score >= threshold, table.event == 1
        alarms = flagged[~case].groupby(table.race).mean()
        if flagged[case].mean() >= target and np.ptp(alarms) <= limit and flagged[~case].mean() <= 0.9:
            return threshold
    return None


@pytest.mark.parametrize(
    ("bias", "target", "limit"), [(0, 0.8, 0.1), (0.5, 0.3, 0.1), (0.5, 0.8, 0.15), (2.5, 0.8, 0.1)]
)
def test_the_chosen_threshold_is_the_highest_that_meets_both_aims(bias, target, limit):
    table = patients(3000, black_scores_lowered_by=bias).round({"score": 2})
    choice, expected = (
        choose_threshold(*sample_of(table), ALL_THICK, target, limit),
        by_brute_force(table, target, limit),
    )
    assert choice.met == (expected is not None) == (bias < 2)
    assert choice.threshold == expected or not choice.met
    assert choice.flag_rate == pytest.approx((table.score >= choice.threshold).mean())
    assert choice.flag_rate < 0.95


def test_flagging_everyone_is_no_answer_even_when_it_is_the_only_one():
    assert np.isnan(choose_threshold(*sample_of(patients(500).assign(score=0.3)), ALL_THICK, 0.8, 0.1).threshold)


@pytest.mark.parametrize("seed", range(5))
def test_the_hull_has_the_edges_of_an_isotonic_regression(seed):
    random = np.random.default_rng(seed)
    scores, weights = np.sort(random.random(2_000)), random.lognormal(size=2_000)
    outcome = (random.random(2_000) < scores) * 1.0
    starts = isotonic_regression(outcome, weights=weights).blocks[1:-1]
    floors = postprocessing.Hull.of(scores, outcome, weights).floors
    assert floors[::-1][1:-1] == pytest.approx((scores[starts] + scores[starts - 1]) / 2)

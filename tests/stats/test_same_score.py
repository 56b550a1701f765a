import numpy as np
import patsy
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

from generator.stats.maturity import immature_days
from generator.stats.measures import Sample
from generator.stats.same_score import SameScore


def same_score(outcome, scores, *, people=None, weights=None, top=0.2):
    weights = np.ones(len(scores)) if weights is None else weights
    return SameScore(Sample(outcome * 1.0, scores, (scores > np.quantile(scores, 1 - top)) * 1.0, weights, people))


@pytest.mark.parametrize("weighted", [False, True])
def test_the_shift_matches_a_clustered_logistic_regression_on_a_spline(weighted):
    random = np.random.default_rng(0)
    people = np.repeat(np.arange(3000), 2)
    inside = random.random(3000)[people] < 0.3
    level = random.normal(-1, 1, 6000) + 0.5 * inside
    outcome = random.random(3000)[people] < expit(level + 0.1 * level**2 + 0.6 * inside)
    weights = random.lognormal(0, 0.5 * weighted, 6000)
    knots = np.quantile(level, np.linspace(0.05, 0.95, 5))
    design = np.column_stack([inside, patsy.cr(level, knots=knots[1:-1], lower_bound=knots[0], upper_bound=knots[-1])])
    fit = sm.GLM(outcome * 1.0, design, sm.families.Binomial(), var_weights=weights).fit()
    influence = (design * (weights * (outcome - fit.mu))[:, None]) @ fit.normalized_cov_params[0]

    shift = same_score(outcome, expit(level), people=people, weights=weights).contrast(inside).shift
    assert shift.value == pytest.approx(fit.params[0], abs=0.003)
    assert shift.error == pytest.approx(np.sqrt((np.bincount(people, influence) ** 2).sum()), rel=0.01)


def test_risks_that_are_too_extreme_for_everyone_are_no_shift_of_those_with_the_low_ones():
    random, alarms = np.random.default_rng(0), []
    for _ in range(300):
        risk = expit(random.normal(-1.5, 1, 2000))
        inside, outcome = random.random(2000) < expit(-2 - logit(risk)), random.random(2000) < risk
        alarms.append(same_score(outcome, expit(2 * logit(risk))).contrast(inside).shift.p < 0.05)
    assert 0.02 <= np.mean(alarms) <= 0.08


def test_nobody_to_compare_with_gives_no_figure():
    inside, outcome = np.arange(400) < 200, np.arange(400) % 4 == 0
    assert np.isnan(same_score(outcome, np.where(inside, 0.2, 0.3)).contrast(inside).shift.value)


def test_a_group_with_no_case_where_many_were_due_has_a_shift():
    random = np.random.default_rng(0)
    risk, inside = expit(random.normal(-1, 1, 2000)), np.arange(2000) < 200
    shift = same_score((random.random(2000) < risk) & ~inside, risk).contrast(inside).shift
    assert shift.p < 1e-20
    assert shift.limits()[1] < -2


@pytest.mark.parametrize(("factor", "slope"), [(1, 1), (2, 0.5), (0.5, 2)])
def test_the_slope_is_a_multiple_of_the_others(factor, slope):
    random = np.random.default_rng(0)
    level, inside = random.normal(0, 1, 60_000), random.random(60_000) < 0.3
    scores = expit(-1 + np.where(inside, factor, 1) * level)
    found = same_score(random.random(60_000) < expit(level - 1), scores).contrast(inside)
    assert found.slope.value == pytest.approx(slope, rel=0.12)


def test_a_shift_that_a_given_set_of_rows_accounts_for_is_gone():
    random = np.random.default_rng(0)
    level, site = random.normal(-1, 1, 40_000), random.random(40_000) < 0.3
    inside = random.random(40_000) < np.where(site, 0.6, 0.1)
    found = same_score(random.random(40_000) < expit(level + site), expit(level))
    assert found.contrast(inside).shift.value > 0.45
    assert found.contrast(inside, given=[site]).shift.value == pytest.approx(0, abs=0.07)


def test_the_cases_that_a_shift_moves_are_those_that_true_scores_would_flag():
    random = np.random.default_rng(0)
    level, inside = random.normal(-1, 1, 100_000), random.random(100_000) < 0.2
    outcome, scores = random.random(100_000) < expit(level), expit(level - 0.5 * inside)
    cut = np.quantile(scores, 0.8)
    lost = ((expit(level) > cut) & (scores <= cut))[inside & outcome].mean()
    assert same_score(outcome, scores).cases_moved(inside, 0.5, 0.5) == pytest.approx(lost, abs=0.015)


def test_the_jump_is_the_planted_effect_of_the_flag():
    random = np.random.default_rng(0)
    level = random.normal(-1, 1, 100_000)
    outcome = random.random(100_000) < expit(level - 0.7 * (level > np.quantile(level, 0.8)))
    assert same_score(outcome, expit(level)).jump(np.ones(100_000, dtype=bool)).value == pytest.approx(-0.7, abs=0.08)


@pytest.mark.parametrize(
    ("share_recorded", "days"),
    [
        (lambda left: np.minimum(left / 30, 1), 30),
        (lambda left: left > 60, 60),
        (lambda left: np.where(left < 90, 0.5, 1), 0),
        (lambda left: 0.5 + left / 1460, 0),
        (lambda left: 1, 0),
    ],
)
def test_outcomes_are_immature_only_if_they_fall_to_nothing(share_recorded, days):
    random = np.random.default_rng(0)
    left = random.integers(0, 730, 30_000).astype(float)
    events = random.random(30_000) < 0.2 * share_recorded(left)
    assert immature_days(left, events * 1.0, np.ones(30_000), 1.0) == days

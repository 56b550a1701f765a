import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score

from generator.stats.halves import Mix, Pool
from generator.stats.training_value import HeldOutSets, MixResult, distances, self_consistency


def set_measures(risk, event, sets):
    return HeldOutSets(event, sets, 0).measure(risk, 0)[0]


@pytest.mark.parametrize("digits", [1, 9])
@pytest.mark.parametrize("count", [2, 8])
def test_each_set_agrees_with_scikit_learn_with_ties_and_weights(digits, count):
    random = np.random.default_rng(0)
    risk = random.random(300).round(digits)
    event, sets = random.random(300) < risk, random.random((300, count)) * (random.random((300, count)) < 0.5)
    for found, weights in zip(set_measures(risk, event, sets), sets.T, strict=True):
        scores = (roc_auc_score, average_precision_score, brier_score_loss)
        mean = np.average(risk, weights=weights)
        expected = [score(event, risk, sample_weight=weights) for score in scores]
        assert found == pytest.approx([*expected, mean, np.average(event, weights=weights) / mean])


def test_a_raised_rate_moves_each_measure_as_if_it_were_measured_again():
    random = np.random.default_rng(0)
    risk = random.random(300)
    event, sets = random.random(300) < risk, random.random((300, 6))
    values, (in_test, in_training) = HeldOutSets(event, sets, 0.2).measure(risk, 0.3)
    mean = sets.mean(axis=1, keepdims=True)
    plain = set_measures(risk, event, mean)[0]
    assert values == pytest.approx(set_measures(risk, event, sets))
    assert plain + in_test == pytest.approx(set_measures(risk, event, mean * np.exp(0.2 * event)[:, None])[0])
    assert plain + in_training == pytest.approx(set_measures(expit(logit(risk) + 0.3), event, mean)[0])


def test_more_draws_do_not_make_the_training_pool_look_certain():
    def variance(draws):
        values = np.random.default_rng(0).normal(0.7, 0.02, (draws, 1, 5)).repeat(50, axis=1)
        return MixResult.of(values, np.zeros((draws, 2, 5))).estimate.variance

    assert variance(5000) == pytest.approx(0.02**2, rel=0.1)


def test_self_consistency_is_the_share_of_pairs_of_models_that_agree():
    flags = np.random.default_rng(0).random((9, 40)) < 0.4
    pairs = [flags[one] == flags[other] for one in range(9) for other in range(one)]
    assert self_consistency(flags.sum(axis=0), 9) == pytest.approx(np.mean(pairs, axis=0))
    assert self_consistency(np.array(50), 101) == pytest.approx(0.495, abs=5e-4)


def test_distances_agree_with_scipy():
    random = np.random.default_rng(0)
    first = np.arange(500) < 200
    values, weights = self_consistency(random.binomial(20, np.where(first, 0.1, 0.2)), 20), random.random(500)
    assert distances(values, np.ones(500), first)[0] == pytest.approx(stats.ks_2samp(values[first], values[~first])[0])
    expected = stats.wasserstein_distance(values[first], values[~first], weights[first], weights[~first])
    assert distances(values, weights, first)[1] == pytest.approx(expected)
    assert distances(np.ones(500), weights, first) == (0, 0)


def test_a_mix_reaches_its_rate_by_one_shift_for_every_stratum():
    rates = np.array([0.45, 0.2])
    mix = Mix.of(np.array([0.25, 0.75]), rates, 0.3)
    others, events = mix.shares[::2], mix.shares[1::2]
    assert others + events == pytest.approx([0.25, 0.75])
    assert np.log(events / others) - logit(rates) == pytest.approx([mix.shift] * 2)
    counts = mix.counts(1000)
    assert (counts.sum(), counts[:2].sum(), counts[1::2].sum()) == (1000, 250, 300)


def test_a_draw_takes_people_whole_but_for_the_last():
    rows = np.arange(400)
    pool = Pool(rows, np.zeros(400, dtype=int), rows // 4, 1.0 + rows % 3, np.array([202]))
    taken, weights = pool.draw(np.random.default_rng(0))
    assert sorted(np.unique(taken // 4, return_counts=True)[1]) == [2] + [4] * 50
    assert weights.sum() == pytest.approx(202)

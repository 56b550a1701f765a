"""Filling places, against apportionment in exact fractions."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from generator.stats.allocation import fill_quotas, modifiable_share, quotas, shrunken_ratios
from generator.stats.grouped_rows import GroupedRows


def allocate(sizes, claims, capacity, seed=0, weights=None):
    random, codes = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    order, weights = random.permutation(len(codes)), np.ones(len(codes)) if weights is None else weights
    chosen = fill_quotas(order, codes, weights, random.random(len(codes)), np.array(claims, float), capacity)
    return chosen, codes, order


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.integers(0, 40), min_size=1, max_size=6).filter(sum), st.floats(0, 1))
def test_quotas_by_size_are_hamiltons_apportionment(sizes, share):
    capacity = int(share * sum(sizes))
    chosen, codes, order = allocate(sizes, sizes, capacity)
    exact = [Fraction(size * capacity, sum(sizes)) for size in sizes]
    extra = np.bincount(codes[chosen], minlength=len(sizes)) - [int(quota) for quota in exact]
    assert chosen.sum() == capacity
    assert set(extra) <= {0, 1}
    remainders = np.array([quota % 1 for quota in exact])
    assert remainders[extra == 1].min(initial=1) >= remainders[extra == 0].max(initial=0)
    for code in range(len(sizes)):
        assert (np.diff(chosen[order][codes[order] == code].astype(int)) <= 0).all()


def test_a_group_smaller_than_its_quota_passes_the_rest_on():
    assert quotas(np.array([10.0, 5, 2, 1]), np.array([3.0, 12, 100, 100]), 30).tolist() == [3, 12, 10, 5]
    chosen, codes, _ = allocate([3, 12, 100, 100], [10, 5, 2, 1], 30)
    assert np.bincount(codes[chosen]).tolist() == [3, 12, 10, 5]


def test_equal_remainders_favour_no_group():
    winners = [np.flatnonzero(allocate([4, 4], [1, 1], 1, seed)[0])[0] // 4 for seed in range(200)]
    assert np.mean(winners) == pytest.approx(0.5, abs=0.1)


def test_weighted_places_are_filled_to_within_one_patient():
    weights = np.random.default_rng(1).lognormal(0, 0.7, 900)
    chosen, codes, _ = allocate([500, 300, 100], [1, 2, 1], 160, weights=weights)
    assert 160 - weights.max() < weights[chosen].sum() <= 160
    assert np.bincount(codes, weights * chosen) == pytest.approx([40, 80, 40], abs=weights.max())


@pytest.mark.parametrize("truth", [[1, 1, 1, 1], [1, 2, 1, 1]])
def test_ratios_keep_a_planted_difference_and_shed_most_noise(truth):
    random, sizes = np.random.default_rng(0), [3000, 1000, 200, 20]
    cells, expected = (
        GroupedRows(np.repeat(np.arange(4), sizes), 4, np.ones(4220)),
        truth / np.average(truth, weights=sizes),
    )
    outcomes = (random.random((200, 4220)) < 0.1 * np.array(truth)[cells.codes]).astype(float)
    found = np.array([shrunken_ratios(cells, outcome, np.full(4220, 0.3)) for outcome in outcomes])
    raw = np.array([cells.average(outcome) / outcome.mean() for outcome in outcomes])
    assert found.mean(axis=0)[:2] == pytest.approx(expected[:2], rel=0.04)
    assert ((found - expected) ** 2).mean() < 0.5 * ((raw - expected) ** 2).mean()


def test_the_modifiable_share_counts_only_what_raises_the_score():
    contributions = np.array([[3.0, 1, -5], [-1, -2, -3], [-1, 2, 2], [2, -1, -1]])
    assert modifiable_share(contributions, np.array([False, True, True])).tolist() == [0.25, 0, 1, 0]

from dataclasses import astuple

import numpy as np
import pytest

from generator.core.metrics import METRICS
from generator.stats.measures import Measures, Sample
from generator.stats.quantiles import own_percentiles, quantiles
from generator.stats.sorting import bands_of, distinct, numbered, order_by, places_among, stable_order

random = np.random.default_rng(0)
WHOLE = [random.integers(low, high, 500) for low, high in [(0, 5), (-3, 3), (65_530, 65_540), (0, 2**62)]]
PLAIN = [*WHOLE, random.random(500).round(1), np.array([]), np.array([], dtype=int), np.array([2.0])]
ODD = [*PLAIN, random.choice([np.nan, -np.inf, np.inf, -0.0, 0.0, 1.0], 500), random.random(500) < 0.5]


@pytest.mark.parametrize("values", ODD)
def test_orders_and_places_are_numpys(values):
    ties, ranked = np.random.default_rng(1).permutation(len(values)), np.sort(values[::2])
    assert np.array_equal(stable_order(values), np.argsort(values, kind="stable"))
    assert np.array_equal(order_by(values, ties), np.lexsort((ties, values)))
    assert np.array_equal(places_among(ranked, values), [ranked.searchsorted(values, s) for s in ("left", "right")])


@pytest.mark.parametrize("values", ODD)
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("edges", [[], [0, 0.5, 0.5, 1, np.inf], np.arange(100) / 10, np.arange(300) / 100])
def test_bands_are_those_of_numpys_search(values, side, edges):
    assert np.array_equal(bands_of(values, np.array(edges), side), np.searchsorted(edges, values, side))


@pytest.mark.parametrize("values", PLAIN)
def test_distinct_values_are_numpys(values):
    assert np.array_equal(distinct(values), np.unique(values))


@pytest.mark.parametrize("keys", [WHOLE[0], WHOLE[3], random.integers(2_000, size=500), np.array([], dtype=int)])
def test_keys_are_numbered_as_numpy_numbers_them(keys):
    assert np.array_equal(np.concatenate(numbered(keys)), np.concatenate(np.unique(keys, return_inverse=True)))


@pytest.mark.parametrize("people", [None, np.arange(300) // 3])
def test_rows_sorted_by_cell_give_the_same_measures_even_with_empty_cells(people):
    rng = np.random.default_rng(0)
    scores, codes = rng.uniform(0.05, 0.95, 300).round(1), rng.choice([1, 2, 4], 300)
    sample = Sample((rng.random(300) < scores) * 1.0, scores, (scores > 0.5) * 1.0, rng.uniform(0.5, 2, 300), people)
    as_given, in_order = Measures(sample, sample.cells(codes, 6)), Measures.sorted_by_cell(sample, codes, 6)
    for metric in METRICS:
        assert np.isfinite(in_order[metric].value).tolist() == [False, True, True, False, True, False]
        np.testing.assert_allclose(astuple(in_order[metric]), astuple(as_given[metric]))


def test_percentiles_of_a_column_among_itself_count_ties_half():
    assert own_percentiles(np.array([5.0, 1, 5, 9]), np.array([1.0, 2, 3, 4])).tolist() == [0.4, 0.1, 0.4, 0.8]


def test_weighted_quantiles_are_those_of_the_rows_repeated():
    random = np.random.default_rng(0)
    values, copies, shares = random.normal(size=200).round(1), random.integers(0, 4, 200), np.arange(17) / 16
    copies[[values.argmin(), values.argmax()]] = 0
    expected = np.quantile(values.repeat(copies), shares, method="inverted_cdf")
    assert quantiles(values, copies.astype(float), shares).tolist() == expected.tolist()

"""Properties that the subgroup engine keeps on any small sample."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from generator.core.metrics import COMPARED, METRICS
from generator.stats.gaps import compare
from generator.stats.grouped_rows import BLOCK_ROWS, GroupedRows
from generator.stats.measures import Measures, Sample

CELLS = 3
ROW = st.tuples(
    st.integers(0, CELLS - 1),
    st.booleans(),
    st.sampled_from([0.0, 0.01, 0.2, 0.5, 0.51, 0.9, 1.0]),
    st.sampled_from([1.0, 1.0, 0.1, 7.0]),
    st.integers(0, 30),
)
seeded = settings(derandomize=True, deadline=None, max_examples=50, database=None)
any_rows = given(st.lists(ROW, min_size=1, max_size=60), st.booleans())


def measured(rows, repeated):
    codes, outcome, scores, weights, people = map(np.array, zip(*rows, strict=True))
    sample = Sample(outcome * 1.0, scores, (scores >= 0.5) * 1.0, weights, people if repeated else None)
    return Measures(sample, sample.cells(codes, CELLS))


def figures(measures):
    return np.array([list(measures[metric].columns().values()) for metric in METRICS])


@seeded
@any_rows
def test_every_estimate_lies_within_a_finite_interval(rows, repeated):
    value, low, high = np.moveaxis(figures(measured(rows, repeated)), 1, 0)
    assert (np.isnan(value) | ((low <= value + 1e-9) & (value <= high + 1e-9) & np.isfinite(high - low))).all()


@seeded
@any_rows
def test_neither_row_order_nor_the_unit_of_weight_matters(rows, repeated):
    other = [(code, event, score, weight * 1024, person) for code, event, score, weight, person in reversed(rows)]
    np.testing.assert_allclose(figures(measured(other, repeated)), figures(measured(rows, repeated)), 1e-4, 1e-5)


@seeded
@any_rows
def test_areas_match_scikit_learn(rows, repeated):
    measures = measured(rows, repeated)
    for code in range(CELLS):
        own = measures.cells.codes == code
        outcome, scores, weights = (getattr(measures.sample, name)[own] for name in ("outcome", "scores", "weights"))
        for metric, theirs in (("auroc", roc_auc_score), ("auprc", average_precision_score)):
            expected = theirs(outcome, scores, sample_weight=weights) if len(set(outcome)) == 2 else np.nan
            assert measures[metric].value[code] == pytest.approx(expected, nan_ok=True)


@seeded
@any_rows
def test_weights_and_repeats_never_add_information(rows, repeated):
    measures = measured(rows, repeated)
    assert (measures["prevalence"].size <= measures.cells.rows() + 1e-9).all()


@seeded
@any_rows
def test_swapping_group_and_reference_mirrors_the_gap(rows, repeated):
    measures = measured(rows, repeated)
    for metric in COMPARED:
        forth, back = compare(measures, metric, 0), compare(measures, metric, 1)
        np.testing.assert_allclose([forth["low"][1], forth["p"][1]], [-back["high"][0], back["p"][0]], atol=1e-9)


def test_people_are_counted_once_in_each_cell_that_they_visit():
    cells = GroupedRows(np.array([0, 0, 1, 1, 1]), 3, np.ones(5), np.array([0, 0, 0, 1, 2]))
    assert cells.persons().tolist() == [1, 3, 0]
    assert cells.persons(np.array([True, True, False, False, True])).tolist() == [1, 1, 0]
    assert replace(cells, people=None).persons().tolist() == [2, 3, 0]


@pytest.mark.parametrize("size", [0, 1, BLOCK_ROWS, 2 * BLOCK_ROWS + 1])
@pytest.mark.parametrize("count", [1, 7, 70_000])
def test_totals_are_the_same_across_blocks_of_rows(size, count):
    random = np.random.default_rng(0)
    codes, weights, values = random.integers(count, size=size), random.random(size), random.random(size)
    cells = GroupedRows(codes, count, weights)
    np.testing.assert_allclose(cells.sum(values), np.bincount(codes, values, count))
    np.testing.assert_allclose(cells.total(values), np.bincount(codes, weights * values, count))


@pytest.mark.parametrize("size", [0, 1, 63, 64, 65, 1000])
@pytest.mark.parametrize("count", [1, 7, 64, 65, 300])
def test_rows_are_counted_as_numpy_counts_them(size, count):
    random = np.random.default_rng(0)
    codes, among = random.integers(count, size=size), random.random(size) < 0.4
    assert np.array_equal(
        GroupedRows(codes, count, np.ones(size)).rows(among), np.bincount(codes[among], minlength=count)
    )

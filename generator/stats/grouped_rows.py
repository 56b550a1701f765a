"""The subgroup engine: totals, rates and means for every cell of a partition at once.

Variances are those of resampling whole people, taken in closed form, so they need no seed and no rounds.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from generator.stats.intervals import Estimate, divide, student_quantile, symmetric, wilson
from generator.stats.sorting import is_sorted, numbered, stable_order

# So many rows' values stay in the processor's cache, where arithmetic is several times as fast as in memory.
BLOCK_ROWS = 2**15
# Up to so many cells, each keeps a bit for every row. Counting bits is ten times as fast as `np.bincount`.
MOST_CELLS_AS_BITS = 64 if hasattr(np, "bitwise_count") else 0


def row_blocks(size: int, length: int = BLOCK_ROWS) -> list[slice]:
    return [slice(start, start + length) for start in range(0, max(size, 1), length)]


@dataclass(frozen=True)
class GroupedRows:
    """Rows divided into `count` cells. `people` is None when every row is a different person.

    Rows may come in any order, but sums are several times as fast if each cell's rows are together.
    """

    codes: np.ndarray
    count: int
    weights: np.ndarray
    people: np.ndarray | None = None

    def rows(self, among: np.ndarray | None = None) -> np.ndarray:
        """Counts each cell's rows, or those in the mask `among`."""
        if among is None or among.all():
            return self._rows.copy()
        if self.count <= MOST_CELLS_AS_BITS:
            return np.bitwise_count(self._bits & _as_bits(among)).sum(axis=1, dtype=np.intp)
        return np.bincount(self.codes.compress(among), minlength=self.count)

    def persons(self, among: np.ndarray | None = None) -> np.ndarray:
        """Counts the distinct people in each cell. Suppression goes by these, and not by rows."""
        if self.people is None:
            return self.rows(among)
        units, unit_cells = self._units
        if among is None or among.all():
            return self._persons.copy()
        present = np.zeros(len(unit_cells), dtype=bool)
        present[units.compress(among)] = True
        return np.bincount(unit_cells.compress(present), minlength=self.count)

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Returns each cell's unweighted sum. That of a mask is the quickest, since it is only counted."""
        if values.dtype == bool:
            return self.rows(values).astype(float)
        if self._bounds is None and self._blocks:
            return np.add.reduce([block.sum(values[rows]) for rows, block in self._blocks])
        if self._bounds is None:
            return self._members @ values
        sums, (filled, starts) = np.zeros(self.count), self._runs
        sums[filled] = np.add.reduceat(values, starts, dtype=float)
        return sums

    def weighted(self, values: np.ndarray) -> np.ndarray:
        return values if self._unweighted else self.weights * values

    def total(self, values: np.ndarray | float = 1.0) -> np.ndarray:
        """Returns each cell's weighted sum, which by default is its weight."""
        return self.sum(self.weighted(values)) if isinstance(values, np.ndarray) else self._weight * values

    def each_row(self, formula: Callable[..., np.ndarray], *columns: np.ndarray) -> np.ndarray:
        """Returns a long formula's value for each row. It is called with each block's cells and part of the columns."""
        values = np.empty(len(self.codes))
        for rows, block in self._blocks or [(slice(None), self)]:
            values[rows] = formula(block, *(column[rows] for column in columns))
        return values

    def totals(self, terms: Callable[..., Iterable[np.ndarray]], *columns: np.ndarray) -> np.ndarray:
        """Returns the `total` of each of the values that `terms` gives, which is called as in `each_row`."""
        parts = [
            [block.total(term) for term in terms(block, *(column[rows] for column in columns))]
            for rows, block in self._blocks or [(slice(None), self)]
        ]
        return np.add.reduce(parts)

    def average(self, values: np.ndarray, among: np.ndarray | float = 1.0) -> np.ndarray:
        """Returns each cell's weighted mean, over the rows where `among` is 1."""
        if not isinstance(among, np.ndarray):
            return divide(self.total(values), self._weight)
        return divide(self.total(values * among), self.total(among))

    def spread(self, per_cell: np.ndarray) -> np.ndarray:
        """Returns for each row the value of its cell, or 0 where that is NaN."""
        known = np.where(np.isnan(per_cell), 0, per_cell)
        return known.take(self.codes) if self._bounds is None else known.repeat(self._rows)

    def variance_of_total(self, residuals: np.ndarray) -> np.ndarray:
        """The sandwich variance of a weighted total of residuals, with each person as one unit."""
        if self.people is None:
            return self.totals(lambda block, own: [block.weighted(own**2)], residuals)[0]
        units, unit_cells = self._units
        return np.bincount(unit_cells, np.bincount(units, self.weighted(residuals)) ** 2, self.count)

    def effective_size(self, residuals: np.ndarray, among: np.ndarray | float = 1.0) -> np.ndarray:
        """How many independent, equally weighted rows would give a mean of the same variance.

        A small cell's own sandwich variance is noisy and can be 0, so the size never exceeds the one that
        its weights and the within-person correlation of all cells together imply.
        """
        total = self.total(among)
        if self._is_simple_sample:
            return total / self.weights[0]
        residuals = residuals * among
        squares = self.total(residuals**2)
        sandwich = self.variance_of_total(residuals)
        design = self.sum((self.weights * among) ** 2)
        if self.people is not None:
            pairs = (self.variance_of_total(among) if isinstance(among, np.ndarray) else self._squares) - design
            products = sandwich - self.sum((self.weights * residuals) ** 2)
            at_most = np.nansum(pairs * divide(squares, total))
            correlation = np.clip(products.sum() / at_most, 0, 1) if at_most > 1e-12 else 1.0
            design = design + correlation * pairs
        observed = divide(squares * total, np.where(squares > 1e-20, sandwich, 0))
        return np.nan_to_num(np.fmin(divide(total**2, design), observed))

    def size_around(self, values: np.ndarray, means: np.ndarray, among: np.ndarray | float = 1.0) -> np.ndarray:
        """The effective size behind each cell's mean. Rows that are independent and alike need no residuals."""
        return self.effective_size(values if self._is_simple_sample else values - self.spread(means), among)

    def rate(self, hit: np.ndarray, among: np.ndarray | float = 1.0) -> Estimate:
        """Returns each cell's weighted share of `hit`, with Wilson's interval at its effective size."""
        share = self.average(hit, among)
        return wilson(share, self.size_around(hit, share, among))

    def mean(self, values: np.ndarray, among: np.ndarray | float = 1.0) -> Estimate:
        """Returns each cell's weighted mean, with Student's interval at its effective size."""
        mean = self.average(values, among)
        residuals = values - self.spread(mean)
        size = self.effective_size(residuals, among)
        variance = divide(self.average(residuals**2, among), np.where(size > 1.001, size - 1, 0))
        return symmetric(mean, variance, size, student_quantile(size))

    def ratio(self, top: np.ndarray, bottom: np.ndarray) -> Estimate:
        """The total of `top` over the total of `bottom`."""
        whole = self.total(bottom)
        value = divide(self.total(top), whole)
        variance = divide(self.variance_of_total(top - self.spread(value) * bottom), whole**2)
        size = self.persons().astype(float)
        return symmetric(value, variance, size, student_quantile(size))

    def split(self, codes: np.ndarray, count: int) -> "GroupedRows":
        """Each cell divided into `count` parts, numbered cell by cell."""
        return GroupedRows(self.codes * count + codes, self.count * count, self.weights, self.people)

    def of(self, rows: np.ndarray) -> "GroupedRows":
        """Returns the same cells with only the rows in this mask."""
        kept = np.flatnonzero(rows)
        people = None if self.people is None else self.people.take(kept)
        return GroupedRows(self.codes.take(kept), self.count, self.weights.take(kept), people)

    def merged(self) -> "GroupedRows":
        """Returns the same rows as one cell."""
        return GroupedRows(np.zeros_like(self.codes), 1, self.weights, self.people)

    @cached_property
    def repeats(self) -> np.ndarray:
        """The number of ordered pairs of rows in each cell that belong to one person."""
        if self.people is None:
            return np.zeros(self.count)
        units, unit_cells = self._units
        return np.bincount(unit_cells, np.bincount(units) ** 2, self.count) - self._rows

    @cached_property
    def _rows(self) -> np.ndarray:
        if self._bounds is not None:
            return np.diff(self._bounds)
        if self.count <= MOST_CELLS_AS_BITS // 4:
            return np.bitwise_count(self._bits).sum(axis=1, dtype=np.intp)
        return np.bincount(self.codes, minlength=self.count)

    @cached_property
    def _runs(self) -> tuple[np.ndarray, np.ndarray]:
        """The cells that have rows, and where each one's start."""
        assert self._bounds is not None
        filled = np.flatnonzero(self._rows)
        return filled, self._bounds[filled]

    @cached_property
    def _bounds(self) -> np.ndarray | None:
        """Where each cell's rows start, and the last ones end. None unless the rows are in order of cell."""
        return self.codes.searchsorted(np.arange(self.count + 1)) if is_sorted(self.codes) else None

    @cached_property
    def _bits(self) -> np.ndarray:
        codes, cells = self.codes.astype(np.uint8), np.arange(self.count, dtype=np.uint8)[:, None]
        return np.hstack([_as_bits(codes[rows] == cells) for rows in row_blocks(len(codes))])

    @cached_property
    def _blocks(self) -> list[tuple[slice, "GroupedRows"]]:
        """Each block's rows and cells, or nothing if all the rows make one block."""
        blocks = row_blocks(len(self.codes), max(BLOCK_ROWS, 16 * self.count))
        if len(blocks) == 1:
            return []
        return [(rows, GroupedRows(self.codes[rows], self.count, self.weights[rows])) for rows in blocks]

    @cached_property
    def _persons(self) -> np.ndarray:
        return np.bincount(self._units[1], minlength=self.count)

    @cached_property
    def _members(self) -> sparse.csr_array:
        """The indicator matrix of the cells. Its product sums four times as fast as `np.bincount`."""
        order, starts = stable_order(self.codes), np.concatenate([[0], self._rows.cumsum()])
        parts = np.ones(len(order)), order.astype(np.int32), starts.astype(np.int32)
        return sparse.csr_array(parts, (self.count, len(order)))

    @cached_property
    def _unweighted(self) -> bool:
        return bool((self.weights == 1).all())

    @cached_property
    def _weight(self) -> np.ndarray:
        return self._rows.astype(float) if self._unweighted else self.sum(self.weights)

    @cached_property
    def _squares(self) -> np.ndarray:
        return self.variance_of_total(np.ones(len(self.weights)))

    @cached_property
    def _is_simple_sample(self) -> bool:
        return self.people is None and len(self.weights) > 0 and (self._unweighted or np.ptp(self.weights) == 0)

    @cached_property
    def _units(self) -> tuple[np.ndarray, np.ndarray]:
        """A code for each person within each cell, and the cell of each such unit."""
        assert self.people is not None
        keys, units = numbered(self.people.astype(np.int64) * self.count + self.codes)
        return units, keys % self.count


def _as_bits(masks: np.ndarray) -> np.ndarray:
    """Returns each mask as bits, 64 rows to an integer, so that its true rows can be counted with `bitwise_count`."""
    size = masks.shape[-1]
    octets = np.zeros((*masks.shape[:-1], -(-size // 64) * 8), dtype=np.uint8)
    octets[..., : -(-size // 8)] = np.packbits(masks.astype(bool, copy=False), axis=-1)
    return octets.view(np.uint64)

"""A beam search for the rule, of up to three conditions, whose rows depart most from their expected cases.

A column is cut into bins, and a condition is a set of one column's bins. One histogram of a rule's rows then
scores every condition that could be added to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import rel_entr

MOST_CONDITIONS = 3
FEWEST_PEOPLE = 20
BEAM = 20
EXTENSIONS = 4
POLISHED = 4
SHORTLIST = 12
# Beyond this many cells, only the columns that show most by themselves are combined.
MOST_CELLS = 20_000_000
CELLS_A_BATCH = 500_000
# One side of a large division always differs from the other. The side to name is the one whose own risks are wrong.
LARGE_SHARE = 0.25
# The size of error, in log-odds, that the search is looking for. It discounts extreme errors in tiny slices.
LIKELY_ERROR = 0.7
TIE_DIGITS = 6

# A rule during the search: the numbers of its conditions, counted across all columns.
Terms = tuple[int, ...]


@dataclass(frozen=True)
class Binned:
    """This is a column cut into bins, and `codes` holds each row's bin.

    `conditions` has a row for each condition, which marks its bins. `costs` holds each condition's penalty.
    """

    codes: np.ndarray
    conditions: np.ndarray
    costs: np.ndarray


class Sums(NamedTuple):
    """Figures that add up over rows. `stated` is NaN for scores that are not risks."""

    people: np.ndarray
    weight: np.ndarray
    observed: np.ndarray
    expected: np.ndarray
    variance: np.ndarray
    stated: np.ndarray

    def total(self, among: np.ndarray | None = None) -> "Sums":
        rows = slice(None) if among is None else np.flatnonzero(among)
        return Sums(*(figure[rows].sum() for figure in self))


class Rule(NamedTuple):
    """Each of `conditions` is a column's position and that of one of its conditions.

    `merit` is the evidence for the rule less its `cost`: roughly twice the log of the odds that it is real.
    """

    conditions: list[tuple[int, int]]
    direction: int
    merit: float
    cost: float

    def members(self, columns: Sequence[Binned]) -> np.ndarray:
        return np.all([columns[at].conditions[which].take(columns[at].codes) for at, which in self.conditions], axis=0)


def is_material(observed: np.ndarray, expected: np.ndarray, ratio: float) -> np.ndarray:
    """Whether, at these outcome rates, the cases or the non-cases are `ratio` times too many or too few."""
    sides = [(observed, expected), (1 - observed, 1 - expected)]
    return np.any([np.maximum(*side) >= ratio * np.minimum(*side) for side in sides], axis=0)


def chi_square(part: Sums, whole: Sums) -> np.ndarray:
    """Returns the likelihood-ratio statistic of a part against the rest. Pearson's would favour tiny slices."""
    seen, due = np.clip(part.observed / part.weight, 0, 1), part.expected / part.weight
    size = part.weight**2 * due * (1 - due) / (part.variance * _rest(part, whole))
    return 2 * size * (rel_entr(seen, due) + rel_entr(1 - seen, 1 - due))


def _rest(part: Sums, whole: Sums) -> np.ndarray:
    return np.maximum(1 - part.variance / whole.variance, 1e-9)


def best_rules(columns: Sequence[Binned], rows: np.ndarray, figures: Sums, ratio: float) -> list[Rule]:
    """The best rule and its closest rivals, best first. `figures` describes the chosen `rows` of the columns."""
    kept, room = list(range(len(columns))), max(MOST_CELLS // len(rows), 2 * MOST_CONDITIONS)
    matrix = np.column_stack(figures)
    if len(columns) > room:
        alone = [_Search(columns[at : at + room], rows, matrix, ratio).alone() for at in kept[::room]]
        kept = sorted(np.argsort(-np.concatenate(alone), kind="stable")[:room].tolist())
    search = _Search([columns[place] for place in kept], rows, matrix, ratio)
    return [
        Rule([(kept[at], which) for at, which in map(search.place, rule)], way, merit, search.costs[[*rule]].sum())
        for merit, rule, way in search.run()
    ]


class _Search:
    def __init__(self, columns: Sequence[Binned], rows: np.ndarray, figures: np.ndarray, ratio: float) -> None:
        self.columns, self.figures, self.ratio = columns, figures, ratio
        self.codes = np.array([column.codes.take(rows) for column in columns])
        self.whole = Sums(*figures.sum(axis=0))
        counts, widths = np.transpose([column.conditions.shape for column in columns])
        self.starts, self.column_of = np.cumsum([0, *counts]), np.repeat(np.arange(len(columns)), counts)
        self.costs = np.concatenate([column.costs for column in columns]) + 2 * np.log(len(columns))
        self.conditions = sparse.block_diag([sparse.coo_array(c.conditions) for c in columns], "csr", float)
        self.by_row, self.first_bins = self.codes.T.copy(), np.cumsum([0, *widths[:-1]], dtype=np.int32)
        self.best_after: dict[Terms, tuple[float, Terms, int]] = {}

    def run(self) -> list[tuple[float, Terms, int]]:
        beam: list[Terms] = [()]
        for depth in range(1, MOST_CONDITIONS + 1):
            leads = [lead for rule in beam for lead in self._leads(rule, EXTENSIONS if rule else BEAM)]
            # One rule for each set of columns and direction, so that near copies do not fill the beam.
            distinct: dict[tuple[object, ...], Terms] = {}
            for _, rule, direction in sorted(leads, reverse=True):
                distinct.setdefault((direction, *self.column_of[list(rule)]), rule)
            beam = list(distinct.values())[:BEAM] if depth < MOST_CONDITIONS else []
        for found in sorted(set(self.best_after.values()), reverse=True)[:POLISHED]:
            self._polish(found)
        ranked = {found[1]: found for found in sorted(self.best_after.values(), reverse=True) if found[1]}
        return list(ranked.values())[:SHORTLIST]

    def alone(self) -> np.ndarray:
        """Each column's best evidence, less its cost, or columns with many cut-points would win by chance."""
        costs = np.concatenate([column.costs for column in self.columns])
        return np.maximum.reduceat(np.abs(self.extend(())[0]) - costs, self.starts[:-1])

    def place(self, condition: int) -> tuple[int, int]:
        column = int(self.column_of[condition])
        return column, int(condition - self.starts[column])

    def extend(self, rule: Terms) -> tuple[np.ndarray, np.ndarray]:
        """For each condition added to the rule: its signed evidence, and its merit as a final answer."""
        inside = np.ones(len(self.figures), dtype=bool)
        for column, which in map(self.place, rule):
            inside &= self.columns[column].conditions[which].take(self.codes[column])
        rows = np.flatnonzero(inside)
        batches = np.array_split(rows, 1 + len(rows) * len(self.columns) // CELLS_A_BATCH)
        sums = self.conditions @ sum(map(self._histogram, batches))
        usable = (sums[:, 0] >= FEWEST_PEOPLE) & (sums[:, 0] <= self.whole.people - FEWEST_PEOPLE)
        for column in self.column_of[list(rule)]:
            usable[self.starts[column] : self.starts[column + 1]] = False
        evidence, merit = np.zeros(len(sums)), np.full(len(sums), -np.inf)
        evidence[usable], merit[usable] = self._judge(Sums(*np.ascontiguousarray(sums[usable].T)))
        merit -= self.costs + self.costs[list(rule)].sum()
        best = int(merit.argmax())
        found = (float(merit[best]), tuple(sorted((*rule, best))), int(np.sign(evidence[best])))
        self.best_after[rule] = found if np.isfinite(merit[best]) else (-np.inf, (), 0)
        return evidence, merit

    def _histogram(self, rows: np.ndarray) -> np.ndarray:
        """The figures of these rows, added up in each bin of each column."""
        bins = (self.by_row.take(rows, axis=0) + self.first_bins).ravel()
        ends = np.arange(0, len(bins) + 1, len(self.columns), dtype=np.int32)
        in_bin = sparse.csc_array((np.ones(len(bins)), bins, ends), (self.conditions.shape[1], len(rows)))
        return in_bin @ self.figures.take(rows, axis=0)

    def _judge(self, sums: Sums) -> tuple[np.ndarray, np.ndarray]:
        seen, due, rest = sums.observed / sums.weight, sums.expected / sums.weight, _rest(sums, self.whole)
        direction, against_rest = np.sign(seen - due), np.clip(seen - (seen - due) / rest, 0, 1)
        misstated = sums.observed - sums.stated
        others_misstated = (self.whole.observed - self.whole.stated - misstated) / (self.whole.weight - sums.weight)
        blameless = (direction * (misstated / sums.weight + others_misstated) < 0) & (
            sums.weight > LARGE_SHARE * self.whole.weight
        )
        # A rule for most of the cohort is its remainder seen from the other side, unless its own risks say otherwise.
        blameless |= sums.weight > np.where(np.isnan(misstated), 0.55, 1 - LARGE_SHARE) * self.whole.weight
        worthy = is_material(seen, against_rest, self.ratio) & ~blameless
        precision = rest * (sums.weight * due * (1 - due) * LIKELY_ERROR) ** 2 / sums.variance
        # Rules that choose the same rows must tie, whatever the last digits of their sums.
        evidence = (chi_square(sums, self.whole) * precision / (1 + precision)).round(TIE_DIGITS)
        return direction * evidence, np.where(worthy, evidence - np.log1p(precision).round(TIE_DIGITS), -np.inf)

    def _leads(self, rule: Terms, count: int) -> list[tuple[float, Terms, int]]:
        """The most promising additions to a rule: at most one for each column and direction."""
        evidence, leads = self.extend(rule)[0], []
        for direction in (1, -1):
            promise = np.where(direction * evidence > 0, direction * evidence - self.costs, -np.inf)
            peaks = np.maximum.reduceat(promise, self.starts[:-1])
            for column in np.argsort(-peaks, kind="stable")[: min(count, np.isfinite(peaks).sum())]:
                best = int(self.starts[column] + promise[self.starts[column] : self.starts[column + 1]].argmax())
                leads.append((peaks[column] - self.costs[list(rule)].sum(), tuple(sorted((*rule, best))), direction))
        return leads

    def _polish(self, found: tuple[float, Terms, int]) -> None:
        """Drops, replaces or adds one condition at a time, for as long as that helps."""
        while True:
            rule = found[1]
            stems = {tuple(c for c in rule if c not in dropped) for dropped in [(a, b) for a in rule for b in rule]}
            stems |= {rule} if len(rule) < MOST_CONDITIONS else set()
            for stem in stems - set(self.best_after):
                self.extend(stem)
            better = max(self.best_after[stem] for stem in stems)
            if better[0] <= found[0] + 1e-9:
                return
            found = better

"""The conditions from which a slice's rule is built, and all that are worth trying on a column."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Literal

import numpy as np
import pandas as pd

from generator.audits.common.context import AuditContext
from generator.audits.traits import traits_of
from generator.core.tables import MISSING
from generator.stats.slice_search import FEWEST_PEOPLE, Binned
from generator.values import cell_text

QUANTILES = np.array([0, 0.005, 0.01, 0.02, 0.035, *np.linspace(0.05, 0.95, 19), 0.965, 0.98, 0.99, 0.995, 1])
MOST_CATEGORIES, MOST_TO_PAIR, MOST_BANDS = 200, 12, 20
OLDEST_CUT, OLDEST_PERSON = 90, 125
# About how many really different choices a kind of condition offers. More choices need more evidence.
ONE_SIDED_CHOICES, TWO_SIDED_CHOICES = 10, 40


@dataclass(frozen=True)
class Condition:
    """A range includes `low` and not `high`. A missing value meets only the test `missing`."""

    column: str
    test: Literal["is", "is not", "range", "missing", "recorded"]
    values: tuple[str, ...] = ()
    low: float = -math.inf
    high: float = math.inf

    def holds(self, cells: pd.Series) -> np.ndarray:
        if self.test == "range":
            return ((cells >= self.low) & (cells < self.high)).to_numpy()
        if self.test == "is":
            return cells.isin(self.values).to_numpy()
        return cells.isna().to_numpy() if self.test == "missing" else (cells.notna() & ~cells.isin(self.values)).values

    def __str__(self) -> str:
        if self.test != "range":
            return f"{self.column} {self.test if self.values else f'is {self.test}'} {' or '.join(self.values)}".strip()
        low, high = cell_text(self.low), cell_text(self.high)
        if math.isinf(self.high):
            return f"{self.column} >= {low}"
        return f"{self.column} < {high}" if math.isinf(self.low) else f"{low} <= {self.column} < {high}"


def searched_cells(context: AuditContext, name: str) -> pd.Series:
    """A column as conditions see it: numbers, or categories under the names that the study gives them."""
    cells, group = context.cohort.table[name], context.study.groups.get(name)
    if group and not group.bins:
        groups = context.cohort.attributes[name].row_groups
        return pd.Series(groups.remove_categories([MISSING] if MISSING in groups.categories else []))
    is_number = cells.dtype.kind == "f" and context.study.column(name).kind != "category"
    # A yes-or-no column reads better as "is 1" than as "1 or more".
    if is_number and (group or not ((cells == 0) | (cells == 1) | cells.isna()).all()):
        return cells
    codes, values = pd.factorize(cells, sort=True)
    return pd.Series(pd.Categorical.from_codes(codes, [cell_text(value) for value in values.tolist()]))


def conditions_on(
    context: AuditContext, name: str, rows: np.ndarray, people: np.ndarray
) -> tuple[list[Condition], Binned]:
    """`people` is each chosen row's share of its person. No condition names a value that few people have."""
    cells = searched_cells(context, name)[rows]
    codes, width, options = (
        _ranges(context, name, cells, people) if cells.dtype.kind == "f" else _sets(name, cells, people)
    )
    # The last bin holds the missing values.
    codes, missing = np.where(cells.isna(), width, codes).astype(np.uint8), people[cells.isna().to_numpy()].sum()
    if FEWEST_PEOPLE <= missing <= people.sum() - FEWEST_PEOPLE:
        options += [(Condition(name, "missing"), [width]), (Condition(name, "recorded"), list(range(width)))]
    bins = np.zeros((len(options), width + 1), dtype=bool)
    for place, (_, chosen) in enumerate(options):
        bins[place, chosen] = True
    conditions = [condition for condition, _ in options]
    kinds = [(c.test, len(c.values) > 1, math.isfinite(c.high - c.low)) for c in conditions]
    limits = {False: ONE_SIDED_CHOICES, True: TWO_SIDED_CHOICES}
    alike = Counter(kinds)
    choices = [min(alike[kind], limits[kind[2]]) if kind[0] == "range" else alike[kind] for kind in kinds]
    # Of two conditions that choose the same rows, the one that says what patients are is preferred.
    costs = 2 * np.log(np.maximum(choices, 2)) + [c.test == "is not" or len(c.values) > 1 for c in conditions]
    return conditions, Binned(codes, bins, costs)


Options = list[tuple[Condition, list[int]]]


def _ranges(context: AuditContext, name: str, cells: pd.Series, people: np.ndarray) -> tuple[np.ndarray, int, Options]:
    values, known = cells.to_numpy(), cells.notna().to_numpy()
    if not known.any():
        return np.zeros(len(values)), 1, []
    marks = np.unique(np.sort(values[known])[(QUANTILES * (known.sum() - 1)).astype(int)])
    named = context.study.groups[name].bins if name in context.study.groups else []
    cuts = np.unique([*named, *(roundest(low, high) for low, high in pairwise(marks))])
    if "age" in traits_of(name, context.study) and marks[-1] <= OLDEST_PERSON:
        cuts = cuts[cuts <= OLDEST_CUT]
    codes = np.searchsorted(cuts, values, "right")
    below = np.cumsum(np.bincount(codes[known], people[known], len(cuts) + 1))
    kept = np.minimum(below, below[-1] - below)[:-1] >= FEWEST_PEOPLE
    edges = [-math.inf, *cuts[kept].tolist(), math.inf]
    options = [
        (Condition(name, "range", low=edges[start], high=edges[end]), list(range(start, end)))
        for start, end in combinations(range(len(edges)), 2)
        if end - start < len(edges) - 1
    ]
    return np.cumsum([0, *kept])[codes], len(edges) - 1, options


def roundest(low: float, high: float) -> float:
    """The number with the fewest figures that is above `low` and at most `high`."""
    power = math.ceil(math.log10(max(abs(low), abs(high))))
    steps = (factor * 10.0**exponent for exponent in range(power, power - 12, -1) for factor in (1, 0.5))
    rounded = (float(f"{math.floor(high / step + 1e-9) * step:.12g}") for step in steps)
    return next((value for value in rounded if low < value <= high), float(high))


def _sets(name: str, cells: pd.Series, people: np.ndarray) -> tuple[np.ndarray, int, Options]:
    codes, labels = cells.cat.codes.to_numpy(np.intp), cells.cat.categories
    sizes = np.bincount(codes + 1, people, len(labels) + 1)[1:]
    common = np.sort([c for c in np.argsort(-sizes, kind="stable")[:MOST_CATEGORIES] if sizes[c] >= FEWEST_PEOPLE])
    names = [labels[code] for code in common]
    # Rare values share the bin after the common ones, which only "is not" reaches.
    places = np.full(len(labels) + 1, len(names))
    places[common.astype(np.intp)] = np.arange(len(names))
    options = [(Condition(name, "is", tuple(names[at] for at in chosen)), chosen) for chosen in _choices(names)]
    if np.count_nonzero(sizes) > 2:
        everything = range(len(names) + 1)
        options += [
            (Condition(name, "is not", (label,)), [at for at in everything if at != place])
            for place, label in enumerate(names)
        ]
    return places[codes], len(names) + 1, options if np.count_nonzero(sizes) > 1 else []


def _choices(names: list[str]) -> Iterator[list[int]]:
    """Each category; and runs of neighbouring bands, such as "[60-70)", or else pairs."""
    yield from ([place] for place in range(len(names)))
    bands = [re.fullmatch(r"\D{0,6}(\d+)(\D+\d*\D*)?", name) for name in names]
    starts = [int(band[1]) for band in bands if band]
    if len(starts) == len(names) <= MOST_BANDS and any(band and band[2] for band in bands):
        order = np.argsort(starts, kind="stable").tolist()
        runs = (order[first : last + 1] for first, last in combinations(range(len(order)), 2))
        yield from (run for run in runs if len(run) < len(names) - 1)
    elif 3 < len(names) <= MOST_TO_PAIR:
        yield from map(list, combinations(range(len(names)), 2))

"""The conditions from which a slice's rule is built: which are worth trying, and which may be published.

A rule's conditions are on different columns. A category may be one value, one of two, not a value, or a run of bands. A
number may be at least, under or between round cut-points, which lie closer in the tails. Any column may be missing or
recorded, and a missing value meets no other condition.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from generator.ages import MAX_HUMAN_AGE, OLDEST_AGE
from generator.audits.common.context import AuditContext
from generator.audits.common.headcounts import headcounts
from generator.audits.common.identifiers import ColumnValues
from generator.audits.traits import traits_of
from generator.core.tables import MISSING
from generator.stats.rounding import passes_suppression
from generator.stats.slice_search import FEWEST_PEOPLE, Binned
from generator.stats.sorting import distinct
from generator.values import cell_text
from generator.words.slices import Test

QUANTILES = np.array([0, 0.005, 0.01, 0.02, 0.035, *np.linspace(0.05, 0.95, 19), 0.965, 0.98, 0.99, 0.995, 1])
MOST_CATEGORIES, MOST_TO_PAIR, MOST_BANDS = 200, 12, 20
FEWEST_AREAS = 5
# About how many really different choices a kind of condition offers. More choices need more evidence.
ONE_SIDED_CHOICES, TWO_SIDED_CHOICES = 10, 40


@dataclass(frozen=True)
class Condition:
    """A condition tests one column. A range includes `low` and not `high`."""

    column: str
    test: Test
    values: tuple[str, ...] = ()
    low: float = -math.inf
    high: float = math.inf

    def holds(self, cells: pd.Series) -> np.ndarray:
        if self.test == Test.RANGE:
            return ((cells >= self.low) & (cells < self.high)).to_numpy()
        if self.test == Test.IS:
            return cells.isin(self.values).to_numpy()
        if self.test == Test.MISSING:
            return cells.isna().to_numpy()
        return (cells.notna() & ~cells.isin(self.values)).to_numpy()

    def __str__(self) -> str:
        if self.values:
            return f"{self.column} {self.test} {' or '.join(self.values)}".strip()
        if self.test != Test.RANGE:
            return f"{self.column} is {self.test}"
        low, high = cell_text(self.low), cell_text(self.high)
        if math.isinf(self.high):
            return f"{self.column} >= {low}"
        return f"{self.column} < {high}" if math.isinf(self.low) else f"{low} <= {self.column} < {high}"


# Each condition, with the bins of its column that it chooses.
Options = dict[Condition, list[int]]


def searched_values(context: AuditContext, name: str) -> pd.Series:
    """Returns a column as conditions see it: numbers, or categories under the names that the study gives them."""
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
    """Returns the conditions to try on a column, and the same as the search takes them.

    `people` is each chosen row's share of its person. No condition names a value that few people have.
    """
    cells = searched_values(context, name)[rows]
    is_number, is_missing = cells.dtype.kind == "f", cells.isna().to_numpy()
    codes, width, options = _ranges(context, name, cells, people) if is_number else _sets(name, cells, people)
    # The last bin holds the missing values.
    if FEWEST_PEOPLE <= people[is_missing].sum() <= people.sum() - FEWEST_PEOPLE:
        options |= {Condition(name, Test.MISSING): [width], Condition(name, Test.RECORDED): list(range(width))}
    bins = np.zeros((len(options), width + 1), dtype=bool)
    for place, chosen in enumerate(options.values()):
        bins[place, chosen] = True
    return list(options), Binned(np.where(is_missing, width, codes).astype(np.uint8), bins, _costs(list(options)))


def _costs(conditions: list[Condition]) -> np.ndarray:
    """Returns the evidence that each condition must earn, which grows with the number of others of its kind."""
    kinds = [(own.test, len(own.values) > 1, math.isfinite(own.high - own.low)) for own in conditions]
    alike, costs = Counter(kinds), []
    for test, several, two_sided in kinds:
        choices = alike[test, several, two_sided]
        if test == Test.RANGE:
            choices = min(choices, TWO_SIDED_CHOICES if two_sided else ONE_SIDED_CHOICES)
        # Of two conditions that choose the same rows, the one that says what patients are is preferred.
        costs.append(2 * math.log(max(choices, 2)) + (test == Test.IS_NOT or several))
    return np.array(costs)


def _ranges(context: AuditContext, name: str, cells: pd.Series, people: np.ndarray) -> tuple[np.ndarray, int, Options]:
    values, known = cells.to_numpy(), cells.notna().to_numpy()
    if not known.any():
        return np.zeros(len(values)), 1, {}
    marks = np.unique(np.sort(values[known])[(QUANTILES * (known.sum() - 1)).astype(int)])
    named = context.study.groups[name].bins if name in context.study.groups else []
    cuts = np.unique([*named, *(roundest(low, high) for low, high in pairwise(marks))])
    if "age" in traits_of(name, context.study) and marks[-1] <= MAX_HUMAN_AGE:
        cuts = cuts[cuts <= OLDEST_AGE]
    codes = np.searchsorted(cuts, values, "right")
    below = np.cumsum(np.bincount(codes[known], people[known], len(cuts) + 1))
    kept = np.minimum(below, below[-1] - below)[:-1] >= FEWEST_PEOPLE
    edges = [-math.inf, *cuts[kept].tolist(), math.inf]
    options = {
        Condition(name, Test.RANGE, low=edges[start], high=edges[end]): list(range(start, end))
        for start, end in combinations(range(len(edges)), 2)
        if end - start < len(edges) - 1
    }
    return np.cumsum([0, *kept])[codes], len(edges) - 1, options


def roundest(low: float, high: float) -> float:
    """Returns the number with the fewest figures that is above `low` and at most `high`."""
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
    options = {Condition(name, Test.IS, tuple(names[at] for at in chosen)): chosen for chosen in _choices(names)}
    if np.count_nonzero(sizes) > 2:
        for place, label in enumerate(names):
            options[Condition(name, Test.IS_NOT, (label,))] = [at for at in range(len(names) + 1) if at != place]
    return places[codes], len(names) + 1, options if np.count_nonzero(sizes) > 1 else {}


def _choices(names: list[str]) -> Iterator[list[int]]:
    """Yields each category, and then runs of neighbouring bands, such as "[60-70)", or else pairs."""
    yield from ([place] for place in range(len(names)))
    bands = [re.fullmatch(r"\D{0,6}(\d+)(\D+\d*\D*)?", name) for name in names]
    starts = [int(band[1]) for band in bands if band]
    if len(starts) == len(names) <= MOST_BANDS and any(band and band[2] for band in bands):
        order = np.argsort(starts, kind="stable").tolist()
        runs = (order[first : last + 1] for first, last in combinations(range(len(order)), 2))
        yield from (run for run in runs if len(run) < len(names) - 1)
    elif 3 < len(names) <= MOST_TO_PAIR:
        yield from map(list, combinations(range(len(names)), 2))


def may_publish(context: AuditContext, rule: list[Condition], members: np.ndarray) -> bool:
    """Whether a rule identifies nobody."""
    study, table = context.study, context.cohort.table
    # Anyone can look up which areas have such a poverty rate, so a rule that few of them meet names them.
    if any(study.is_area_fact(condition.column) for condition in rule):
        areas = [table[name][members].nunique() for name in table if study.is_area_code(name)]
        if min(areas, default=FEWEST_AREAS) < FEWEST_AREAS:
            return False
    return all(_may_name(context, condition) for condition in rule)


def _may_name(context: AuditContext, condition: Condition) -> bool:
    """Whether many people carry each label and lie on each side of each limit, and none of those identifies anyone."""
    name, study, cells = condition.column, context.study, searched_values(context, condition.column)
    limits = [limit for limit in (condition.low, condition.high) if math.isfinite(limit)]
    sides = [cells == value for value in condition.values]
    sides += [side for limit in limits for side in (cells < limit, cells >= limit)]
    if not all(passes_suppression(len(distinct(context.cohort.people[side.to_numpy()]))) for side in sides):
        return False
    if (name in study.groups or name == study.data.site) and condition.values:
        return all((name, value) in headcounts(context).nameable for value in condition.values)
    values = ColumnValues(context, name)
    return all(map(values.may_name, condition.values)) and bool(values.may_give(limits).all())

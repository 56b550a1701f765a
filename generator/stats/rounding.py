"""How a figure is made safe. Each function gives NaN where `shown` is false.

A hidden count may be anything from 0 to 12. That range reaches past both ends of 1 to 10, so a bound that
a reader works out from rounded totals cannot close in on one small value.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from generator.core.tables import EVERYONE
from generator.stats.intervals import Z95, divide, wilson, wilson_size

STEP = 5
COUNT_ERROR = 2  # the standard deviation of a count's rounding
FEWEST_PEOPLE = 13  # the smallest count that rounds to more than 10
# A verdict on fewer people can be reached in so few ways that it gives their hidden counts away.
FEWEST_FOR_VERDICT = 100
P_BANDS = np.array([0.0009, 0.009, 0.049, 1.0])
ROUND_STEPS = np.outer(10.0 ** np.arange(-7, 0), [1, 2, 5]).ravel()
# How far a typical row moves a mean of varied values from 0 to 1, such as an AUROC, times the number of rows.
TYPICAL_INFLUENCE = 0.25

Triple = tuple[np.ndarray, np.ndarray, np.ndarray]


def _floats(values: Any) -> np.ndarray:
    return np.asarray(values, dtype=float)


def passes_suppression(*people: Any) -> np.ndarray:
    """Whether every one of these head-counts is large enough for a figure that rests on them to be published."""
    return np.min([_floats(count) for count in people], axis=0) >= FEWEST_PEOPLE


@dataclass(frozen=True)
class Rounder:
    """Rounds up or down, at a point within each step that is a secret.

    Rounding to the nearest is not enough. The report's many overlapping totals then let a solver narrow a hidden
    count to one or two values, and between two releases the only figures that move are those of the patient who
    differs. Equal figures always round alike, so that repeating one tells nothing more.
    """

    secret: str  # 16 characters

    def draw(self, keys: Any) -> np.ndarray:
        """A secret number in [0, 1) for each key."""
        distinct, places = np.unique(keys, return_inverse=True)
        hashes = pd.util.hash_array(distinct.astype(str).astype(object), hash_key=self.secret, categorize=False)
        return (hashes[places] >> np.uint64(11)).reshape(np.shape(keys)) / 2.0**53

    def borderline(self, table: pd.DataFrame) -> pd.DataFrame:
        """Takes a head-count of 13 for 12, and so hides it, in a secret half of the groups and sites.

        Otherwise a figure that one release shows and the next hides would be that of the patient who left. Head-counts
        are the columns that have "people" in their names.
        """
        names = [name for name in table.columns.tolist() if "people" in name]
        at_limit = np.any([table[name].to_numpy() == FEWEST_PEOPLE for name in names], axis=0)
        if not at_limit.any():
            return table
        scopes = table[at_limit].reindex(columns=["attribute", "group", "site"])
        keys = [
            repr([part for part in scope if isinstance(part, str) and part not in ("", EVERYONE)])
            for scope in scopes.to_numpy().tolist()
        ]
        lowered = table.index.isin(scopes.index[self.draw(keys) < 0.5])
        return table.assign(**{name: table[name] - (lowered & (table[name] == FEWEST_PEOPLE)) for name in names})

    def _nudge(self, steps: np.ndarray) -> np.ndarray:
        return self.draw(np.floor(steps) + 0.0)

    def count(self, rows: Any, shown: Any = True) -> np.ndarray:
        """Rounds counts to a multiple of 5. Only a count that may be shown reaches 15."""
        steps = np.rint(_floats(rows)) / STEP
        nudge = np.where(np.floor(steps) == FEWEST_PEOPLE // STEP, 0.5, self._nudge(steps))
        return np.where(shown, STEP * np.floor(steps + nudge), np.nan)

    def to_step(self, value: Any, step: Any, shown: Any = True) -> np.ndarray:
        steps = _floats(value) / step
        return significant_figures(np.floor(steps + self._nudge(steps)) * step, 3, shown)

    def to_figures(self, value: Any, digits: int = 2, shown: Any = True) -> np.ndarray:
        """Rounds a positive figure to so many significant figures."""
        return self.to_step(value, 10 ** (np.floor(np.log10(np.fmax(_floats(value), 1e-9))) + 1 - digits), shown)

    def interval(self, value: Any, low: Any, high: Any, *, shown: Any, step: Any) -> Triple:
        """A statistic and its limits. They round outwards, at times by a step more, but never across 0."""
        below, above = (np.floor(side - self._nudge(side) / 2) for side in (_floats(low) / step, -_floats(high) / step))
        low = np.where(_floats(low) >= 0, np.maximum(below, 0), below)
        high = -np.where(_floats(high) <= 0, np.maximum(above, 0), above)
        return (
            self.to_step(value, step, shown),
            significant_figures(low * step, 3, shown),
            significant_figures(high * step, 3, shown),
        )

    def risk_step(self, risk: Any, rows: Any, varied: Any = True) -> np.ndarray:
        """Returns about what five typical patients add to a mean risk. A mean of few scores is like a count."""
        moves = divide(STEP * np.clip(_floats(risk), 1e-4, 0.2), np.minimum(self.count(rows), 1000))
        step = ROUND_STEPS[np.searchsorted(ROUND_STEPS, moves * 1.001, "right") - 1]
        return np.maximum(step, np.where(varied, 0, divide(STEP, self.count(rows))))

    def risk(self, value: Any, *, rows: Any, shown: Any) -> np.ndarray:
        return self.to_step(value, self.risk_step(value, rows), shown)

    def mean_risk(self, value: Any, low: Any, high: Any, *, rows: Any, shown: Any, varied: Any) -> Triple:
        rounded = self.interval(value, low, high, shown=shown, step=self.risk_step(value, rows, varied))
        # A step that is wide beside the mean would misstate it, whichever way it was rounded.
        total = np.minimum(_floats(value), rounded[0]) * _floats(rows)
        value, low, high = np.where(varied | (np.rint(total) >= FEWEST_PEOPLE), rounded, np.nan)
        return value, low, high

    def rate(self, value: Any, low: Any, high: Any, *, rows: Any, shown: Any) -> Triple:
        """A share of `rows` and its Wilson interval, from the rounded counts and with room for their rounding."""
        value, rows = _floats(value), _floats(rows)
        hits, misses = self.count(value * rows, shown), self.count((1 - value) * rows, shown)
        share = divide(hits, hits + misses)
        size = np.maximum(self.count(wilson_size(value, _floats(low), _floats(high))), STEP)
        # The variance that rounding gives the share, over share × (1 − share), as 1 / size is.
        noise = np.nan_to_num(divide(COUNT_ERROR**2 * (share**2 + (1 - share) ** 2), hits * misses))
        estimate = wilson(share, 1 / (1 / size + noise))
        return estimate.value.round(4), estimate.low.round(4), estimate.high.round(4)

    def beside_rate(self, risk: Any, rate: Any, *, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        """A mean risk, and the standard deviation of its rounding.

        A model that was fitted to these rows predicts just as many cases as there were. So a predicted total that is
        within a step of the count is rounded as that count is.
        """
        risk, rows = _floats(risk), _floats(rows)
        hits, misses = self.count(risk * rows), self.count((1 - risk) * rows)
        near = np.abs(hits - self.count(_floats(rate) * rows)) <= STEP
        return np.where(near, divide(hits, hits + misses), risk), near * divide(COUNT_ERROR, hits + misses)

    def coarse(self, value: Any, low: Any, high: Any, *, rows: Any, shown: Any, influence: Any = 1.0) -> Triple:
        """A statistic that one of `rows` can move by `influence` / `rows`, in steps as wide as five such moves."""
        step = influence * np.maximum(divide(STEP, self.count(rows, shown)), 0.001)
        return self.interval(value, low, high, shown=shown, step=step)

    def paired_gap(self, gap: Any, low: Any, high: Any, *, rows: Any, shown: Any) -> Triple:
        """The `gap` between two public rates, with an interval as wide as the exact one and their rounding together.

        That width tells how many patients changed sides, so it is coarse, and only the limits heed `shown`.
        """
        gap, half = _floats(gap), (_floats(high) - _floats(low)) / 2
        half = np.hypot(half, divide(Z95 * np.sqrt(2) * COUNT_ERROR, self.count(rows)))
        half = self.coarse(half, half, half, rows=rows, shown=shown)[2]
        return gap.round(4), (gap - half).round(4), (gap + half).round(4)


def plain(value: Any, low: Any, high: Any, *, shown: Any, step: Any = 0.01) -> Triple:
    """A statistic that is worked out from public figures alone. Its limits round outwards."""
    step = np.where(shown, step, np.nan)
    steps = np.rint(_floats(value) / step), np.floor(_floats(low) / step), np.ceil(_floats(high) / step)
    value, low, high = (significant_figures(count * step, 3) for count in steps)
    return value, low, high


def capped(values: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Top- and bottom-codes the values, so that at least 13 people are at each extreme."""
    own = pd.Series(values).groupby(people, observed=True)
    low, high = own.min().nsmallest(FEWEST_PEOPLE).max(), own.max().nlargest(FEWEST_PEOPLE).min()
    return np.clip(values, min(low, high), high)


def significant_figures(value: Any, digits: int = 2, shown: Any = True) -> np.ndarray:
    """Rounds to the nearest at so many significant figures, as suits a figure that belongs to no group."""
    numbers, places = np.unique(_floats(value), return_inverse=True)
    rounded = np.array([float(f"{number:.{digits}g}") for number in numbers.tolist()])[places]
    return np.where(shown, rounded + 0.0, np.nan)


def p_band(p: Any, shown: Any) -> np.ndarray:
    """Tells only whether a p-value is under 0.001, 0.01 or 0.05, since an exact one would give back its counts."""
    p = _floats(p)
    return np.where(np.asarray(shown) & ~np.isnan(p), P_BANDS[np.searchsorted([0.001, 0.01, 0.05], p, "right")], np.nan)

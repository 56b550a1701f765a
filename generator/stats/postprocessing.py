"""Remedies that need only scores: rules that are fitted to a sample for each group, and the choice of a threshold.

A group for which `has_min_events` is false has too few cases for a rule of its own, and gets the pooled one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from generator.stats.calibration import calibration_shift, calibration_slope, log_odds, risk_bounds
from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import divide
from generator.stats.logistic import expit
from generator.stats.measures import Sample
from generator.stats.sorting import numbered, places_among, stable_order

# From scores, and each patient's own fixed draw between 0 and 1, to the values on which flags are decided.
Rule = Callable[[np.ndarray, np.ndarray], np.ndarray]
# How far apart groups' true calibration slopes are taken to lie. A noisy slope is pulled towards the pooled one.
SLOPE_SPREAD = 0.2
# Flagging all but a few meets any target and closes any gap, so it is no more an answer than flagging everyone.
MOST_FALSE_ALARMS = 0.9
SLACK = 1e-12


def recalibration(sample: Sample, codes: np.ndarray, has_min_events: np.ndarray) -> list[Rule]:
    """Fits a logistic regression of the outcome on the score's log-odds within each group. The values are risks."""
    cells, outcome, scale = GroupedRows(codes, len(has_min_events), sample.weights), sample.outcome, sample.log_odds
    whole = cells.merged()
    common = np.nan_to_num(calibration_slope(whole, outcome, scale).value[0], nan=1.0)
    level = np.nan_to_num(calibration_shift(whole, outcome, common * scale)[0][0])
    own = calibration_slope(cells, outcome, scale)
    slopes = common + np.nan_to_num((own.value - common) * SLOPE_SPREAD**2 / (SLOPE_SPREAD**2 + own.variance))
    levels = calibration_shift(cells, outcome, cells.spread(slopes) * scale)[0]
    fitted = has_min_events & ~np.isnan(levels)
    lines = zip(np.where(fitted, levels, level), np.where(fitted, slopes, common), strict=True)
    bounds = risk_bounds(sample.scores)
    return [partial(_recalibrated, bounds, *line) for line in lines]


def _recalibrated(
    bounds: tuple[float, float], level: float, slope: float, scores: np.ndarray, draws: np.ndarray
) -> np.ndarray:
    return expit(level + slope * log_odds(scores, bounds))


def equal_sensitivity(sample: Sample, codes: np.ndarray, has_min_events: np.ndarray) -> list[Rule]:
    """Gives each score its place among its group's cases. One cut on that scale misses the same share in each group."""
    cases = np.flatnonzero(sample.outcome == 1)
    cases = cases[stable_order(sample.scores[cases])]

    def among(rows: np.ndarray) -> Rule:
        below = np.concatenate([[0], np.cumsum(sample.weights[rows])])
        return partial(_place_among_cases, sample.scores[rows], below / below[-1])

    pooled = among(cases)
    return [among(cases[codes[cases] == code]) if own else pooled for code, own in enumerate(has_min_events)]


def _place_among_cases(ranked: np.ndarray, below: np.ndarray, scores: np.ndarray, draws: np.ndarray) -> np.ndarray:
    under, through = (below[place] for place in places_among(ranked, scores))
    # The draw divides a score that many cases share; the last term orders the scores that lie between two cases.
    return under + draws * (through - under) + 1e-9 * scores


@dataclass(frozen=True)
class Hull:
    """A ROC curve's convex hull has corners, from flagging nobody up. Each flags the scores from its `floor`."""

    alarms: np.ndarray
    hits: np.ndarray
    floors: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, outcome: np.ndarray, weights: np.ndarray) -> "Hull":
        levels, codes = numbered(scores)
        mass, cases = np.bincount(codes, weights), np.bincount(codes, weights * outcome)
        kept = mass > 0
        levels, mass, cases = levels[kept], mass[kept], cases[kept]
        starts = _rising_blocks(cases, mass)
        alarms, hits = (np.cumsum(np.add.reduceat(part, starts)[::-1]) for part in (mass - cases, cases))
        floors = np.concatenate([[-np.inf], (levels[1:] + levels[:-1]) / 2])[starts]
        return cls(np.r_[0, alarms / alarms[-1]], np.r_[0, hits / hits[-1]], np.r_[np.inf, floors[::-1]])

    def sensitivity(self, alarm_rate: np.ndarray | float) -> np.ndarray:
        return np.interp(alarm_rate, self.alarms, self.hits)

    def rule(self, alarm_rate: float, sensitivity: float) -> Rule:
        """Mixes two corners to reach the alarm rate, then ignores the score often enough to fall to the sensitivity."""
        upper = int(np.clip(np.searchsorted(self.alarms, alarm_rate, "right"), 1, len(self.alarms) - 1))
        lean = np.nan_to_num(divide(alarm_rate - self.alarms[upper - 1], self.alarms[upper] - self.alarms[upper - 1]))
        best = float(self.sensitivity(alarm_rate))
        ignored = (best - sensitivity) / (best - alarm_rate) if best - alarm_rate > 1e-12 else 0.0
        strict, loose = self.floors[upper - 1], self.floors[upper]
        return lambda scores, draws: (
            ignored * alarm_rate + (1 - ignored) * ((1 - lean) * (scores >= strict) + lean * (scores >= loose))
        )


def _rising_blocks(cases: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Returns where each edge of the hull starts, by pooling neighbours until each block's rate is above the last."""
    starts = np.arange(len(mass))
    while len(kept := np.flatnonzero(np.diff(cases / mass, prepend=-1) > 0)) < len(starts):
        starts, cases, mass = starts[kept], np.add.reduceat(cases, kept), np.add.reduceat(mass, kept)
    return starts


def equalized_odds(sample: Sample, codes: np.ndarray, has_min_events: np.ndarray) -> list[Rule]:
    """Fits Hardt, Price and Srebro's rule, at the point that uses the places which these groups hold now.

    The values are chances of a flag, not risks. A group with few cases gets NaN, and keeps the model's threshold.
    """
    hulls = {
        code: Hull.of(*(column.compress(codes == code) for column in (sample.scores, sample.outcome, sample.weights)))
        for code in np.flatnonzero(has_min_events)
    }
    rows = has_min_events[codes]
    prevalence, places = (np.average(v[rows], weights=sample.weights[rows]) for v in (sample.outcome, sample.flagged))
    grid = np.linspace(0, 1, 10_001)
    reachable = np.min([hull.sensitivity(grid) for hull in hulls.values()], axis=0)
    alarm_rate = float(np.interp(places, prevalence * reachable + (1 - prevalence) * grid, grid))
    sensitivity = min(float(hull.sensitivity(alarm_rate)) for hull in hulls.values())
    # Where every group's top scores are all cases, fewer places than that are filled by a lottery among them.
    share = min(1.0, places / max(prevalence * sensitivity + (1 - prevalence) * alarm_rate, 1e-12))
    rules = {code: partial(_scaled, hull.rule(alarm_rate, sensitivity), share) for code, hull in hulls.items()}
    return [
        rules.get(code, lambda scores, draws: np.full(len(scores), np.nan)) for code in np.arange(len(has_min_events))
    ]


def _scaled(rule: Rule, share: float, scores: np.ndarray, draws: np.ndarray) -> np.ndarray:
    return share * rule(scores, draws)


def reweighing(cells: GroupedRows, outcome: np.ndarray, has_min_events: np.ndarray) -> np.ndarray:
    """Returns Kamiran and Calders' factors, under which each group has the pooled outcome rate and keeps its size."""
    pooled, own = cells.merged().average(outcome)[0], cells.average(outcome)
    own = np.where(has_min_events, own, pooled)[cells.codes]
    return np.where(outcome == 1, pooled / own, (1 - pooled) / (1 - own))


@dataclass(frozen=True)
class Choice:
    """A choice is a threshold and its results. `gap` is the range of the compared groups' false-positive rates."""

    threshold: float
    met: bool
    sensitivity: float
    gap: float
    flag_rate: float
    # The same at the highest threshold that meets the target for sensitivity, whatever its gap.
    target_alone_gap: float
    target_alone_flag_rate: float


def choose_threshold(sample: Sample, codes: np.ndarray, compared: np.ndarray, target: float, limit: float) -> Choice:
    """Tries every score as the threshold. If none meets both aims, takes the least sum of the two shortfalls."""
    levels = np.empty(sample.ranks.max() + 1)
    levels[::-1][sample.ranks] = sample.scores

    def share_flagged(rows: np.ndarray) -> np.ndarray:
        flagged = np.cumsum(np.bincount(sample.ranks.compress(rows), sample.weights.compress(rows), len(levels))[::-1])
        return flagged / flagged[-1]

    cases = sample.outcome == 1
    highest, lowest = np.zeros(len(levels)), np.ones(len(levels))
    for code in np.flatnonzero(compared):
        alarms = share_flagged(~cases & (codes == code))
        highest, lowest = np.maximum(highest, alarms), np.minimum(lowest, alarms)
    sensitivity, gap = share_flagged(cases), np.maximum(highest - lowest, 0)
    shortfall = np.maximum(target - sensitivity - SLACK, 0) + np.maximum(gap - limit - SLACK, 0)
    allowed = share_flagged(~cases) <= MOST_FALSE_ALARMS
    if not allowed.any():
        return Choice(np.nan, False, *[np.nan] * 5)
    best = np.argmin(np.where(allowed, shortfall, np.inf))
    flag_rate = share_flagged(np.ones(len(cases), dtype=bool))
    met, alone = bool(shortfall[best] == 0), np.argmax(sensitivity >= target - SLACK)
    return Choice(levels[best], met, sensitivity[best], gap[best], flag_rate[best], gap[alone], flag_rate[alone])

"""How well scores order outcomes within each cell: AUROC with DeLong's variance, and average precision."""

from dataclasses import dataclass, replace

import numpy as np

from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import Estimate, divide, wilson
from generator.stats.sorting import numbered

# Below this many events or non-events, DeLong's variance is too noisy to stand alone.
RELIABLE_EVENTS = 30


@dataclass(frozen=True)
class Ranking:
    """The rows of each cell in runs of equal score, from the lowest up."""

    cells: GroupedRows
    runs: np.ndarray  # each row's run
    first_runs: np.ndarray  # each cell's lowest

    @classmethod
    def of(cls, cells: GroupedRows, ranks: np.ndarray) -> "Ranking":
        """`ranks` are the scores as dense whole numbers."""
        levels = int(ranks.max(initial=0)) + 1
        keys, runs = numbered(cells.codes.astype(np.int64, copy=False) * levels + ranks)
        return cls(cells, runs, keys.searchsorted(np.arange(cells.count) * levels))

    def below(self, mass: np.ndarray, ties: float = 0, scale: np.ndarray | None = None) -> np.ndarray:
        """For each row, the weighted mass in its cell that has a lower score, and a share of that with the same.

        `scale` multiplies each cell's results.
        """
        level = np.bincount(self.runs, self.cells.weighted(mass)).astype(float, copy=False)
        running = np.zeros(len(level) + 1)
        np.cumsum(level, out=running[1:])
        before = running[self.first_runs]
        if ties:
            level *= ties
            running[:-1] += level

        def within_cell(block: GroupedRows, runs: np.ndarray) -> np.ndarray:
            own = running.take(runs) - block.spread(before)
            return own if scale is None else own * block.spread(scale)

        return self.cells.each_row(within_cell, self.runs)

    def at_or_above(self, mass: np.ndarray) -> np.ndarray:
        return self.cells.spread(self.cells.total(mass)) - self.below(mass)

    def share_below(self, mass: np.ndarray) -> np.ndarray:
        return self.below(mass, ties=0.5, scale=divide(1.0, self.cells.total(mass)))

    def placements(self, outcome: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns DeLong's placement values: the shares of non-events below each row, and of events above it."""
        return self.share_below(1 - outcome), 1 - self.share_below(outcome)


def areas(ranking: Ranking, outcome: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each cell's AUROC and average precision without their intervals, which take most of the time."""
    precision = ranking.at_or_above(outcome) / ranking.at_or_above(np.ones(len(outcome)))
    return ranking.cells.average(ranking.share_below(1 - outcome), outcome), ranking.cells.average(precision, outcome)


def auroc_influence(ranking: Ranking, outcome: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's AUROC and each row's influence on it, scaled so that squares add up to DeLong's variance."""
    cells = ranking.cells
    as_event, as_other = ranking.placements(outcome)
    is_case = outcome == 1
    area = np.where(cells.total(~is_case) > 0, cells.of(is_case).average(as_event.compress(is_case)), np.nan)
    scales = []
    for side in (is_case, ~is_case):
        people = cells.persons(side)
        scales.append(divide(np.sqrt(people / np.maximum(people - 1, 1)), cells.total(side)))

    def influence(block: GroupedRows, seen: np.ndarray, if_event: np.ndarray, if_not: np.ndarray) -> np.ndarray:
        mean, (per_event, per_other) = block.spread(area), map(block.spread, scales)
        return seen * (if_event - mean) * per_event + (1 - seen) * (if_not - mean) * per_other

    return area, cells.each_row(influence, outcome, as_event, as_other)


def auroc(ranking: Ranking, outcome: np.ndarray, events: np.ndarray, others: np.ndarray) -> Estimate:
    """Returns each cell's AUROC: the chance that an event scores higher than a non-event, with ties counted half.

    `events` and `others` are each cell's effective numbers of events and non-events.
    """
    area, influence = auroc_influence(ranking, outcome)
    area = np.clip(area, 0, 1)
    variance = ranking.cells.variance_of_total(influence)
    size = divide(area * (1 - area), np.where(variance > 1e-20, variance, 0))
    # Hanley and McNeil's variance, as Newcombe modified it, holds at an AUROC of 1 and with few events.
    shape = (1 - area) / (2 - area) + area / (1 + area)
    modelled = divide(events * others, 1 + ((events + others) / 2 - 1) * shape)
    has_few_events = (np.minimum(events, others) < RELIABLE_EVENTS) | ~(size > 0)
    return wilson(area, np.where(has_few_events, np.fmin(np.where(size > 0, size, np.nan), modelled), size))


def average_precision(ranking: Ranking, outcome: np.ndarray, events: np.ndarray) -> Estimate:
    """Returns each cell's average precision: the mean PPV, with each event's score taken in turn as the threshold.

    The interval treats the area as a proportion of the events, or of fewer if its sandwich variance says so.
    """
    cells, is_case = ranking.cells, outcome == 1
    # Most of the work needs only the events, which are few.
    rows, cases = np.flatnonzero(is_case), cells.of(is_case)
    among_cases = Ranking.of(cases, ranking.runs.take(rows))
    hits, flagged = among_cases.at_or_above(np.ones(len(rows))), ranking.at_or_above(np.ones(len(outcome))).take(rows)
    precision, per_flag = (_share(part, flagged, flagged != 0) for part in (hits, np.ones(len(rows))))
    area = np.clip(cases.average(precision), 0, 1)
    # A row also moves the precision at every event that scores no higher.
    dilution = np.zeros(len(outcome))
    dilution[rows] = -per_flag * precision
    influence = ranking.below(dilution, ties=1)
    influence[rows] += precision - cases.spread(area) + among_cases.below(per_flag, ties=1)
    variance = divide(cells.variance_of_total(influence), cases.total() ** 2)
    size = np.fmin(events, divide(area * (1 - area), np.where(variance > 1e-20, variance, 0)))
    # A patient's events count towards their own precision, which flatters a small cell. The lower limit omits them.
    own = np.minimum(cases.weights * cases.spread(divide(cases.rows(), cases.persons())), hits)
    unaided = _share(hits - own, flagged - own, (hits - own > 1e-6 * own) & (flagged != own))
    low = wilson(cases.average(unaided), size).low
    return replace(wilson(area, size), low=low).where(cells.total(~is_case) > 0)


def _share(part: np.ndarray, whole: np.ndarray, defined: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.zeros(len(part)), where=defined)

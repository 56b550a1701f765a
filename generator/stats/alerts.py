"""Alerts from scores over time, and the estimates that describe them."""

import numpy as np
from scipy.special import gammaincinv, ndtr

from generator.core.timelines import Scores
from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import Estimate, divide, student_quantile
from generator.stats.ranking import Ranking

# Fewer values than this give a median no 95% interval.
FEWEST_FOR_MEDIAN = 6
# A case is set against other encounters only at a time when this many are still going on.
FEWEST_AT_RISK = 20
CASES_A_STRATUM, MOST_STRATA = 20, 50


def _on_one_line(scores: Scores, room: float) -> tuple[np.ndarray, float]:
    """Returns each score's place on one rising line, on which the encounters lie more than `room` apart."""
    stride = float(np.ceil(scores.times.max(initial=0) + room)) + 1
    return scores.rows * stride + scores.times, stride


def snoozed(crossings: Scores, snooze: float) -> Scores:
    """Returns the scores that fire: an encounter's first, and then each that comes `snooze` or more after the last."""
    if not snooze:
        return crossings
    places, _ = _on_one_line(crossings, snooze)
    fires, current = np.zeros(len(places), dtype=bool), crossings.firsts
    # All encounters take a step together. One that runs into the next encounter meets an alert, and stops.
    while len(current):
        fires[current] = True
        current = np.searchsorted(places, places[current] + snooze)
        current = current[current < len(places)]
        current = current[~fires[current]]
    return crossings[fires]


def records(scores: Scores) -> Scores:
    """Returns the scores that are each the worst so far in their encounter."""
    levels, ranks = np.unique(scores.values, return_inverse=True)
    so_far = np.maximum.accumulate(scores.rows.astype(np.int64) * len(levels) + ranks)
    return scores[np.diff(so_far, prepend=-1) > 0]


def worst_by(worst_so_far: Scores, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Returns each of these encounters' worst score up to its time, or NaN if it has none by then."""
    places, stride = _on_one_line(worst_so_far, 1)
    found = np.searchsorted(places, rows * stride + np.clip(times, -1, stride - 1.5), "right") - 1
    return np.where((found >= 0) & (worst_so_far.rows[found] == rows), worst_so_far.values[found], np.nan)


def matched_times(
    times: np.ndarray, case_weights: np.ndarray, lengths: np.ndarray, weights: np.ndarray, draws: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Gives each control one of the cases' `times` that it lasted until, so that both sides are watched for as long.

    Returns which cases have enough controls left at their time, and each control's time and weight. The weights give
    the controls' times the same distribution as the cases'. A control that outlasts no case has a weight of 0.
    """
    by_length = np.argsort(lengths)
    gone = np.searchsorted(lengths[by_length], times)
    matched = len(lengths) - gone >= FEWEST_AT_RISK
    if not matched.any():
        return matched, np.zeros(len(lengths)), np.zeros(len(lengths))
    order = np.flatnonzero(matched)[np.argsort(times[matched])]
    at_risk = np.cumsum(weights[by_length][::-1])[::-1][gone[order]]
    running = np.append(0, np.cumsum(case_weights[order] / at_risk))
    total = running[np.searchsorted(times[order], lengths, "right")]
    chosen = np.clip(np.searchsorted(running, draws * total) - 1, 0, None)
    return matched, times[order][chosen], weights * total


def count_rate(cells: GroupedRows, counts: np.ndarray, exposure: np.ndarray) -> Estimate:
    """Returns each cell's count for a unit of exposure, with a Poisson interval at its effective count.

    A few patients have most of the alerts, and a small cell may lack them by chance. So no cell is taken to vary less,
    for its count, than all cells together do.
    """
    total, whole = cells.total(counts), cells.total(exposure)
    value = divide(total, whole)
    variance = cells.variance_of_total(counts - cells.spread(value) * exposure)
    pooled = max(variance.sum() / total.sum(), cells.weights.mean()) if total.sum() else 1.0
    clump = np.fmax(divide(variance, total), pooled)
    size = total / clump
    # Half a clump more than Poisson's upper limit allows for clumps of unequal size.
    low, high = np.nan_to_num(gammaincinv(size, 0.025)), gammaincinv(size + 1.5, 0.975)
    unit = divide(clump, whole)
    return Estimate(value, unit * low, unit * high, unit**2 * size, size)


def per_case(cells: GroupedRows, counts: np.ndarray, caught: np.ndarray) -> Estimate:
    """Returns each cell's count for each case caught, with an interval on the log scale.

    As in `count_rate`, no cell is taken to vary less, for its cases, than all cells together do.
    """
    ratio, people = cells.ratio(counts, caught), cells.persons(caught > 0).astype(float)
    whole = cells.merged().ratio(counts, caught)
    pooled = whole.variance / whole.value**2 * divide(people.sum(), people)
    error = np.sqrt(np.maximum(ratio.variance / ratio.value**2, pooled) * divide(people, people - 1))
    reach = np.exp(np.minimum(student_quantile(people) * error, 20))
    return Estimate(ratio.value, np.maximum(ratio.value / reach, 1), ratio.value * reach, ratio.variance, people)


def median(cells: GroupedRows, values: np.ndarray) -> Estimate:
    """Returns each cell's weighted median, with Woodruff's interval at its effective size."""
    order = np.lexsort((values, cells.codes))
    parts = np.split(order, np.cumsum(cells.rows())[:-1])

    def quantiles(shares: np.ndarray, side: int) -> np.ndarray:
        """Where a share falls between two values, `side` takes the lower (-1) or the upper (1)."""
        found = np.full(cells.count, np.nan)
        for code, rows in enumerate(parts):
            if len(rows) and not np.isnan(shares[code]):
                running = np.cumsum(cells.weights[rows])
                place = np.searchsorted(running, (shares[code] + side * 1e-9) * running[-1])
                found[code] = values[rows[min(place, len(rows) - 1)]]
        return found

    half = np.full(cells.count, 0.5)
    value = (quantiles(half, -1) + quantiles(half, 1)) / 2
    below = (values <= cells.spread(value)).astype(float)
    size = cells.size_around(below, cells.average(below)) if len(values) else np.zeros(cells.count)
    reach = np.where(cells.persons() >= FEWEST_FOR_MEDIAN, divide(student_quantile(size), 2 * np.sqrt(size)), np.nan)
    return Estimate(value, quantiles(half - reach, -1), quantiles(half + reach, 1), np.full(cells.count, np.nan), size)


def distance_to_nearest(cells: GroupedRows, values: np.ndarray, centres: np.ndarray, people: int) -> np.ndarray:
    """Returns the least distance from each cell's centre within which so many of its people have a value."""
    distances = np.abs(values - cells.spread(centres))
    order = np.lexsort((distances, cells.codes))
    if cells.people is not None:
        persons = cells.people[order].astype(np.int64) * cells.count + cells.codes[order]
        order = order[np.sort(np.unique(persons, return_index=True)[1])]
    sizes = np.bincount(cells.codes[order], minlength=cells.count)
    places = np.where(sizes >= people, np.cumsum(sizes) - sizes + people - 1, len(order))
    return np.append(distances[order], np.nan)[places]


def equal_strata(values: np.ndarray) -> np.ndarray:
    """Numbers bands of the values that each hold about twenty of them, or more if there are very many."""
    count = int(np.clip(len(values) // CASES_A_STRATUM, 1, MOST_STRATA))
    return np.searchsorted(np.quantile(values, np.arange(1, count) / count), values)


def chance_lower(strata: GroupedRows, values: np.ndarray, inside: np.ndarray) -> tuple[float, float]:
    """Returns the chance that a row `inside` has a lower value than another in its stratum, and its standard error.

    This is the test of Mann and Whitney, or with strata van Elteren's. Its variance is the larger of the one that
    treats each person as a unit and the one that no difference would give, since the first is noisy in a small group.
    """
    ranks = Ranking.of(strata, np.unique(values, return_inverse=True)[1]).share_below(np.ones(len(values))) - 0.5
    apart, whole = inside - strata.spread(strata.average(inside.astype(float))), strata.merged()
    spread = whole.total(apart**2)[0]
    if spread < 1e-9:
        return np.nan, np.nan
    by_chance = whole.sum(whole.weighted(apart) ** 2)[0] * whole.average(ranks**2)[0]
    variance = max(whole.variance_of_total(apart * ranks)[0], by_chance)
    return 0.5 - whole.total(apart * ranks)[0] / spread, np.sqrt(variance) / spread


def above_half(chance: float, error: float) -> float:
    """Returns the one-sided p-value of a chance against one half."""
    return float(ndtr((0.5 - chance) / error)) if error > 0 else np.nan

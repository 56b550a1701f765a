"""Whether, with the hospitals pooled, the score fails to rank everyone's patients or one group's."""

from collections.abc import Collection, Mapping

from generator.conclusions.faults import NEAR_CHANCE, ranking_direction
from generator.core.conclusions import Direction
from generator.pooling.extent import mean_of
from generator.pooling.tables import PooledMetric
from generator.stats.bands import Term
from generator.stats.gaps import AUROC_MARGIN
from generator.stats.meta_analysis import wald

Metrics = Mapping[str, PooledMetric]


def near_chance(metrics: Metrics) -> Direction | None:
    area = metrics.get("auroc")
    return _direction(area.low, area.high) if area else None


def failing_hospitals(everyone: Metrics, with_problem: Collection[str]) -> dict[str, Direction]:
    """The hospitals at which the score ranks no better than chance, as their own audits agree."""
    figures = everyone["auroc"].figures if "auroc" in everyone else {}
    found = {name: _direction(*own.interval[1:]) for name, own in figures.items() if name in with_problem}
    return {name: direction for name, direction in found.items() if direction}


def _direction(low: float, high: float) -> Direction | None:
    return ranking_direction(high) if high < 0.5 + AUROC_MARGIN or (low <= 0.5 and high < NEAR_CHANCE) else None


def group_ranking(group: Metrics, everyone: Metrics, share: float, level: float) -> Direction | None:
    """A group is ranked worse if its AUROC is lower by the margin, and is near chance or goes with a flatter slope.

    A lower AUROC alone is no fault: it is what a sound score gives a group whose patients are more alike.
    """
    area, slope = (mean_of(shortfalls(group, everyone, name)) for name in ("auroc", "calibration_slope"))
    if not area.value >= AUROC_MARGIN * (1 - share):
        return None
    is_flatter = slope.value > 0 and slope.p < level
    if is_flatter or (near_chance(group) and area.p < level):
        return ranking_direction(group["auroc"].high)
    return None


def shortfalls(group: Metrics, everyone: Metrics, metric: str) -> dict[str, Term]:
    """How far a group's figure is below everyone's at each hospital, so that where its patients are does not count.

    The group is part of everyone, so its own variance is an upper bound.
    """
    ours, all_of_them = (side[metric].figures if metric in side else {} for side in (group, everyone))
    return {
        name: wald(all_of_them[name].interval[0] - own.interval[0], own.error**2)
        for name, own in ours.items()
        if name in all_of_them
    }

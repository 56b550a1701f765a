"""The outcome rate at each point of a score, and in each of its tiers.

What is not a score follows risk, whichever way the score runs: AUROC is above 0.5 for a score that works, the 99th
percentile is among the worst, and `too_low` means that risk is underestimated. Groups can differ within a tier only
because their scores do, so these tables test nothing.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.subgroups import evaluation_partitions
from generator.core import formats
from generator.core.columns import Count, Label, Limit, Rate, Restricted, enough, shown
from generator.core.tables import GroupRow, stack
from generator.models.model import Model
from generator.stats.points import points_of
from generator.stats.sorting import bands_of

BOTH_OUTCOMES = enough("fewest_people")


class OutcomeRate(GroupRow):
    """The row tells how often the outcome happened in a band of scores."""

    n: Annotated[float, Count(BOTH_OUTCOMES)]
    events: Annotated[float, Count(BOTH_OUTCOMES)]
    rate: Annotated[float, Rate("n", BOTH_OUTCOMES)]
    low: Limit
    high: Limit
    fewest_people: Restricted[int]


class PointRate(OutcomeRate, table="points", public=True, listed=shown("rate")):
    """The outcome rate at each point of a score."""

    score: Label[float]


class TierRate(OutcomeRate, table="tiers", public=True):
    """The outcome rate in each tier of a score, where tier 1 has the lowest risk.

    Each other tier begins at its `threshold`, which is one of the study's `tiers`.
    """

    tier: Label[int]
    scores: Label[str]
    threshold: Label[float]


def rates_by_point(context: AuditContext) -> list[pd.DataFrame]:
    frames: list[pd.DataFrame] = []
    for model in context.models.values():
        if (points := _points(model)) is not None:
            frames += (frame[frame["n"] > 0] for frame in _rates(model, points[1:], score=model.on_own_scale(points)))
    if not frames:
        raise CannotRun('No model is a score of up to 101 whole or half points, with `scale = "rank"`.')
    return [stack(frames)]


def rates_by_tier(context: AuditContext) -> list[pd.DataFrame]:
    frames: list[pd.DataFrame] = []
    for model in context.models.values():
        if len(edges := np.array(model.settings.tiers)):
            thresholds = np.append(np.nan, model.on_own_scale(edges))
            frames += _rates(model, edges, tier=range(1, len(edges) + 2), scores=_labels(model), threshold=thresholds)
    if not frames:
        raise CannotRun("No model has tiers.", "models.NAME.tiers")
    return [stack(frames)]


def _points(model: Model) -> np.ndarray | None:
    return None if model.probabilities else points_of(model.scores[model.evaluated])


def _rates(model: Model, edges: np.ndarray, **labels: Any) -> Iterator[pd.DataFrame]:
    """Yields the outcome rates in the bands that begin at the edges, and in the one before. `labels` name the bands."""
    bands, event = bands_of(model.scores[model.evaluated], edges), model.outcome.event[model.evaluated]
    for partition in evaluation_partitions(model):
        cells = partition.cells.split(bands, len(edges) + 1)
        inside = np.array([cells.persons(event), cells.persons(~event)])
        whole = np.array([partition.cells.persons(event), partition.cells.persons(~event)])
        # A band and the rest of its group make a two-by-two table, in which three cells would give away the fourth.
        outside = whole.repeat(len(edges) + 1, axis=1) - inside
        yield partition.frame(
            model.name,
            **{name: np.tile(values, partition.cells.count) for name, values in labels.items()},
            n=cells.rows(),
            events=cells.rows(event),
            **cells.rate(event.astype(float)).columns("rate"),
            fewest_people=np.minimum(inside, outside).min(axis=0),
        )


def _labels(model: Model) -> list[str]:
    """Words the scores of each tier, from the lowest risk up: "19 or more", "13 to 18", "12 or less"."""
    edges, is_lower = model.on_own_scale(np.array(model.settings.tiers)).tolist(), model.settings.sign < 0
    text = formats.short_percent if model.probabilities else "{:g}".format
    last = f"{text(edges[-1])} or {'less' if is_lower else 'more'}"
    if not model.probabilities and not (np.append(model.scores[model.evaluated], edges) % 1).any():
        ranges = [sorted((start, end - model.settings.sign)) for start, end in pairwise(edges)]
        first = f"{text(edges[0] + 1)} or more" if is_lower else f"{text(edges[0] - 1)} or less"
        return [first, *(" to ".join(dict.fromkeys(map(text, ends))) for ends in ranges), last]
    if is_lower:
        return [f"over {text(edges[0])}", *(f"over {text(b)}, up to {text(a)}" for a, b in pairwise(edges)), last]
    return [f"under {text(edges[0])}", *(f"{text(a)} to under {text(b)}" for a, b in pairwise(edges)), last]


BY_POINT = Audit("Counting outcomes at each point", (PointRate,), rates_by_point, flagged_outcomes=True)
BY_TIER = Audit("Counting outcomes in each tier", (TierRate,), rates_by_tier, flagged_outcomes=True)

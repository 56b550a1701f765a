"""For how long was each group followed, and how did its risk build up until the horizon?"""

from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from itertools import chain
from typing import Annotated

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import fewest_people, sites_of
from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.headcounts import headcounts, rows_and_people
from generator.audits.common.subgroups import Block, Partition, partitions, tabulate
from generator.core.columns import Count, Label, Limit, Magnitude, Rate, Restricted, enough, holds, shown
from generator.core.outcomes import Ending, FollowUp
from generator.core.tables import GroupRow
from generator.models.model import Model
from generator.stats.censoring import Stratum
from generator.stats.grouped_rows import GroupedRows
from generator.stats.rounding import FEWEST_PEOPLE

STEPS = 10
# These two add up to the evaluated patients without the outcome, so either would give the other away.
WITHOUT_OUTCOME = enough("followed_people") & (enough("competing_people") | holds("none_competes"))
SOME_LOST = enough("censored_people", "followed_people")


class Among(StrEnum):
    ALL = "all"
    FLAGGED = "flagged"
    UNFLAGGED = "unflagged"


class GroupFollowUp(GroupRow, table="follow_up", public=True):
    """What had become of each group’s and site’s patients by the horizon, and for how long they were followed.

    `remaining` is the chance of not being censored before the horizon, and `median_follow_up` the time at which that
    chance falls to a half. `set_aside` counts the patients whose follow-up was too thin to weight.
    """

    n: Annotated[float, Count(enough("n_people"))]
    cases: Annotated[float, Count(enough("cases_people", "others_people"))]
    competing: Annotated[float, Count(WITHOUT_OUTCOME)]
    followed: Annotated[float, Count(WITHOUT_OUTCOME)]
    censored: Annotated[float, Count(enough("censored_people", "uncensored_people"))]
    set_aside: Annotated[float, Count(enough("set_aside_people"))]
    remaining: Annotated[float, Rate("n", SOME_LOST)]
    median_follow_up: Annotated[float, Magnitude(SOME_LOST & enough("at_median_people"))]
    largest_weight: Restricted[float]


class Incidence(GroupRow, table="cumulative_incidence", public=True, listed=shown("incidence")):
    """The estimated share with the outcome by each tenth of the horizon, in each group and by flag."""

    among: Label[Among]
    time: Label[float]
    n: Annotated[float, Count(enough("fewest_people"))]
    incidence: Annotated[float, Rate("n", enough("fewest_people"))]
    low: Limit
    high: Limit
    competing: Annotated[float, Rate("n", enough("competing_people"))]
    fewest_people: Restricted[int]
    competing_people: Restricted[int]


def run(context: AuditContext) -> list[pd.DataFrame]:
    followed = _followed(context)
    if not followed:
        raise CannotRun("It needs an outcome with a length of follow-up.", "outcomes.NAME.follow_up")
    curves = [block for model, follow_up in followed for block in _curves(context, model, follow_up)]
    table = _follow_up(context).filter(list(GroupFollowUp.declaration.columns))
    return [table, tabulate(curves).dropna(subset="incidence").reset_index(drop=True)]


def _followed(context: AuditContext) -> list[tuple[Model, FollowUp]]:
    return [(model, model.outcome.follow_up) for model in context.models.values() if model.outcome.follow_up]


def _by_group_and_site(context: AuditContext, model: Model, rows: np.ndarray, *, weighted: bool) -> Iterator[Partition]:
    cohort, sites = context.cohort, sites_of(context)
    named = replace(cohort, attributes=cohort.attributes | ({sites.name: sites} if sites else {}))
    return partitions(named, rows, outcome=model.outcome if weighted else None)


def _follow_up(context: AuditContext) -> pd.DataFrame:
    """Returns the table `follow_up`, with its head-counts."""
    blocks = []
    for model, follow_up in _followed(context):
        rows = model.scored & (follow_up.endings != Ending.UNKNOWN)
        endings = follow_up.endings[rows]
        counted = {
            "n": None,
            "cases": endings == Ending.EVENT,
            "competing": endings == Ending.COMPETING,
            "followed": endings == Ending.FOLLOWED,
            "censored": endings == Ending.LOST,
            "set_aside": follow_up.set_aside[rows],
        }
        rest = {"others": np.isin(endings, (Ending.COMPETING, Ending.FOLLOWED)), "uncensored": endings != Ending.LOST}
        none_competes = not context.study.outcomes[model.settings.outcome].competing
        for partition in _by_group_and_site(context, model, rows, weighted=False):
            counts = rows_and_people(partition.cells, counted | rest)
            columns = {name: counts[f"{name}_rows"] for name in counted} | _lengths(model, follow_up, rows, partition)
            blocks.append(partition.block(model.name, **columns, **counts, none_competes=none_competes))
    return tabulate(blocks)


def _lengths(model: Model, follow_up: FollowUp, rows: np.ndarray, partition: Partition) -> Block:
    """Reads each cell's reverse Kaplan-Meier curve, which treats the end of follow-up as the event.

    Where most follow-up ends in an event, the curve may fall to a half only at the time of the last patient of all. So
    `at_median_people` counts those who were followed for at least that long.
    """
    whole = Stratum.of(rows, follow_up.times, ~follow_up.had_any_event, np.inf)
    codes, figures = np.zeros(len(rows), dtype=np.intp), np.full((3, partition.cells.count), np.nan)
    codes[rows] = partition.cells.codes
    for code in np.flatnonzero(partition.cells.rows()):
        own = whole.part(codes[whole.rows] == code)
        uncensored, known = own.uncensored(model.cohort.weights), own.rows[model.outcome.known[own.rows]]
        halved = own.times[uncensored[1:] <= 0.5 + 1e-12]
        figures[:, code] = (
            uncensored[np.searchsorted(own.times, follow_up.horizon)],
            halved[0] if len(halved) else np.nan,
            follow_up.inverse_probabilities[known].max() if len(known) else np.nan,
        )
    lengths = dict(zip(("remaining", "median_follow_up", "largest_weight"), figures, strict=True))
    lasted = follow_up.times[rows] >= partition.cells.spread(lengths["median_follow_up"])
    return lengths | {"at_median_people": partition.cells.persons(lasted)}


def _curves(context: AuditContext, model: Model, follow_up: FollowUp) -> Iterator[Block]:
    """Within a stratum, the weighted share with an event by each time is the Aalen-Johansen estimate."""
    rows, flagged = model.evaluated, model.flagged[model.evaluated]
    times, endings = follow_up.times[rows], follow_up.endings[rows]
    for partition in _by_group_and_site(context, model, rows, weighted=True):
        sides = [(partition.cells, [Among.ALL])]
        if not partition.attributes:
            sides.append((partition.cells.split(flagged, 2), [Among.UNFLAGGED, Among.FLAGGED]))
        curves = [_curve(model.name, partition, endings, times, follow_up.horizon, *side) for side in sides]
        yield from chain.from_iterable(zip(*curves, strict=True))


def _curve(
    model: str,
    partition: Partition,
    endings: np.ndarray,
    times: np.ndarray,
    horizon: float,
    cells: GroupedRows,
    among: list[Among],
) -> list[Block]:
    """Works back from the horizon, since a point is public only if enough people come between it and the next that is.

    Rounding alone would not hide a small step, because every point of every curve adds to what a reader can solve.
    """

    def fewest(*masks: np.ndarray) -> np.ndarray:
        # The flagged and the rest add up to everyone, so they are shown together or not at all.
        return fewest_people(cells, *masks).reshape(-1, len(among)).min(axis=1).repeat(len(among))

    blocks, next_public = [], np.full((2, cells.count), np.inf)
    for time in horizon * (np.arange(STEPS, 0, -1) / STEPS):
        event, rival = ((times <= time) & (endings == kind) for kind in (Ending.EVENT, Ending.COMPETING))
        people = np.array([fewest(event, endings != Ending.EVENT), fewest(rival, endings == Ending.FOLLOWED)])
        if time < horizon:
            for own, kind, until in zip(people, (Ending.EVENT, Ending.COMPETING), next_public, strict=True):
                own[:] = np.minimum(own, fewest((endings == kind) & (times > time) & (times <= cells.spread(until))))
        next_public[np.logical_and.accumulate(people >= FEWEST_PEOPLE)] = time
        block = partition.block(
            model,
            among=np.tile(np.array([own.value for own in among], dtype=object), partition.cells.count),
            time=float(f"{time:.12g}"),
            n=cells.rows(),
            **cells.rate(event * 1.0).columns("incidence"),
            competing=cells.average(rival * 1.0),
            fewest_people=people[0],
            competing_people=people[1],
        )
        blocks.append(block)
    return blocks[::-1]


def _with_people(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    return headcounts(context).rounder.borderline(_follow_up(context))


AUDIT = Audit("Tracing follow-up", (GroupFollowUp, Incidence), run, for_public={GroupFollowUp: _with_people})

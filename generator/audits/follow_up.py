"""For how long was each group followed, and how did its risk build up until the horizon?"""

from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from functools import partial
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
    median_follow_up: Annotated[float, Magnitude(SOME_LOST)]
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
    """Reads each cell's reverse Kaplan-Meier curve, which treats the end of follow-up as the event."""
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
    return dict(zip(("remaining", "median_follow_up", "largest_weight"), figures, strict=True))


def _curves(context: AuditContext, model: Model, follow_up: FollowUp) -> Iterator[Block]:
    """Within a stratum, the weighted share with an event by each time is the Aalen-Johansen estimate."""
    rows, flagged = model.evaluated, model.flagged[model.evaluated]
    times, endings = follow_up.times[rows], follow_up.endings[rows]
    for partition in _by_group_and_site(context, model, rows, weighted=True):
        for time in follow_up.horizon * (np.arange(1, STEPS + 1) / STEPS):
            curve = partial(_at_time, model.name, partition, endings, times <= time, float(f"{time:.12g}"))
            yield curve(partition.cells, [Among.ALL])
            if not partition.attributes:
                yield curve(partition.cells.split(flagged, 2), [Among.UNFLAGGED, Among.FLAGGED])


def _at_time(
    model: str,
    partition: Partition,
    endings: np.ndarray,
    has_ended: np.ndarray,
    time: float,
    cells: GroupedRows,
    among: list[Among],
) -> Block:
    event, rival = (has_ended & (endings == kind) for kind in (Ending.EVENT, Ending.COMPETING))
    people = {
        "fewest_people": fewest_people(cells, event, endings != Ending.EVENT),
        "competing_people": fewest_people(cells, rival, endings == Ending.FOLLOWED),
    }
    return partition.block(
        model,
        among=np.tile(np.array([own.value for own in among], dtype=object), partition.cells.count),
        time=time,
        n=cells.rows(),
        **cells.rate(event * 1.0).columns("incidence"),
        competing=cells.average(rival * 1.0),
        # The flagged and the rest add up to everyone, so they are shown together or not at all.
        **{name: own.reshape(-1, len(among)).min(axis=1).repeat(len(among)) for name, own in people.items()},
    )


def _with_people(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    return headcounts(context).rounder.borderline(_follow_up(context))


AUDIT = Audit("Tracing follow-up", (GroupFollowUp, Incidence), run, for_public={GroupFollowUp: _with_people})

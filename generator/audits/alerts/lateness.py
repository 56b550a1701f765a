"""Is any group warned later than everyone else, among the cases that are caught?"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

import numpy as np
import pandas as pd
from scipy.special import expit

from generator.audits.alerts.firing import Watch, watches
from generator.audits.common.context import Audit, AuditContext
from generator.core.columns import (
    GROUP_CONFUSION,
    MAY_JUDGE,
    WITHHELD,
    Limit,
    PValue,
    Restricted,
    Statistic,
    Verbatim,
    enough,
)
from generator.core.tables import GroupRow
from generator.stats.alerts import above_half, chance_lower, equal_strata
from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import Z95
from generator.stats.significance import holm

# The level that all of a model's groups and sites share. Its other conclusions need the rest of 5%.
LEVEL = 0.02
# Each side needs this many people among the cases caught.
FEWEST_CAUGHT = 10
FIGURES = MAY_JUDGE & GROUP_CONFUSION & enough("fewest_people")


class Lateness(StrEnum):
    LATER = "later"  # by enough to matter, and also among cases that had as long to be warned in
    MAYBE_LATER = "maybe_later"  # beyond chance, but perhaps by little, or because their events come sooner
    TOLD_ELSEWHERE = "told_elsewhere"  # a group that it overlaps accounts for it
    RULED_OUT = "ruled_out"
    OPEN = "open"
    WITHHELD = WITHHELD


class LateWarning(GroupRow, table="late_warnings", public=True):
    """The chance that a group's case gets less warning than anyone else's, among those caught. One half is even.

    `at_equal_time` compares only cases that had been scored for about as long when the event came.
    """

    verdict: Annotated[Lateness, Verbatim(MAY_JUDGE, WITHHELD)]
    later: Annotated[float, Statistic("caught", FIGURES, influence=0.5, bounds=(0, 1))]
    low: Limit
    high: Limit
    p_adjusted: Annotated[float, PValue(FIGURES)]
    at_equal_time: Annotated[float, Statistic("caught", FIGURES, influence=0.5, bounds=(0, 1))]
    caught: Restricted[int]
    fewest_people: Restricted[int]


@dataclass(frozen=True)
class Caught:
    """The cases caught, as one cell, with their hours of warning."""

    whole: GroupedRows
    leads: np.ndarray

    def chance(self, inside: np.ndarray, *strata: np.ndarray) -> tuple[float, float]:
        """Returns the chance that those inside are warned later, and its error, among cases alike in `strata`."""
        codes = np.unique(strata, axis=1, return_inverse=True)[1].ravel() if strata else self.whole.codes
        return chance_lower(self.whole.split(codes, codes.max() + 1), self.leads, inside)


def run(context: AuditContext) -> list[pd.DataFrame]:
    # With one score for each encounter, the hours of warning are only the hours to the event.
    repeated = [watch for watch in watches(context) if watch.timeline.is_repeated]
    return [LateWarning.frame(row for watch in repeated for row in _of_model(watch))]


def _of_model(watch: Watch) -> Iterator[dict[str, Any]]:
    rows = watch.rows & watch.in_use.caught
    whole, *others = watch.partitions(rows)
    caught, margin = Caught(whole.cells, watch.in_use.lead_hours[rows]), expit(watch.context.study.materiality.shift)
    members = {(own.name, group): own.cells.codes == at for own in others for at, group in enumerate(own.groups)}
    people = {key: min(whole.cells.persons(side)[0] for side in (own, ~own)) for key, own in members.items()}
    tested = {key: caught.chance(own) for key, own in members.items() if people[key] >= FEWEST_CAUGHT}
    p_values = dict(zip(tested, holm(np.array([above_half(*own) for own in tested.values()])), strict=True))
    available = np.minimum(watch.timeline.event - watch.first_scored, watch.timeline.within)[rows]

    found, told = {}, list[np.ndarray]()
    # The clearest gap is taken first, so that a group that only overlaps it is not blamed as well.
    for key in sorted(tested, key=lambda key: np.nan_to_num(above_half(*tested[key]), nan=1)):
        (chance, error), inside = tested[key], members[key]
        adjusted = caught.chance(inside, equal_strata(available), *told)
        if chance + Z95 * error < margin:
            verdict = Lateness.RULED_OUT
        elif not p_values[key] < LEVEL:
            verdict = Lateness.OPEN
        elif told and not above_half(*caught.chance(inside, *told)) < LEVEL / len(tested):
            verdict = Lateness.TOLD_ELSEWHERE
        else:
            is_shown = min(chance, adjusted[0]) >= margin and above_half(*adjusted) < LEVEL
            verdict = Lateness.LATER if is_shown else Lateness.MAYBE_LATER
            told.append(inside)
        low, high = np.clip([chance - Z95 * error, chance + Z95 * error], 0, 1)
        figures = {"later": chance, "low": low, "high": high, "p_adjusted": p_values[key], "at_equal_time": adjusted[0]}
        found[key] = {"verdict": verdict.value, **figures}
    for (attribute, group), inside in members.items():
        keys = {"model": watch.model.name, "attribute": attribute, "group": group}
        counts = {"caught": inside.sum(), "fewest_people": people[attribute, group]}
        yield {**keys, **found.get((attribute, group), {"verdict": Lateness.OPEN.value}), **counts}


AUDIT = Audit("Comparing how early groups are warned", (LateWarning,), run)

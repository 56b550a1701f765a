"""How one way of choosing patients compares with a baseline on the same rows: who gains, who loses, and how many."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import numpy as np
import pandas as pd

from generator.audits.common.context import AuditContext
from generator.audits.common.headcounts import Masks, headcounts, rows_and_people
from generator.audits.common.subgroups import Block, partitions, tabulate
from generator.core.columns import MAY_JUDGE_ALONE, Condition, Count, Limit, PValue, Rate, Verbatim, enough, shown
from generator.core.decisions import ALPHA
from generator.core.tables import EVERYONE, GroupRow, left_join
from generator.dtypes import TEXT
from generator.stats.allocation import with_extra_variance
from generator.stats.contrasts import paired_difference
from generator.stats.grouped_rows import GroupedRows
from generator.stats.significance import holm

# Publishing a count lets a reader work out each of these parts of a group, so none of them may be small.
PARTS = {
    "n": ("n",),
    "cases": ("cases", "others"),
    "chosen": ("chosen", "left"),
    "cases_chosen": ("cases_chosen", "cases_left", "others_chosen", "others_left"),
    "gained": ("gained", "never"),
    "cases_gained": ("cases_gained", "cases_never", "others_gained", "others_never"),
    "lost": ("lost", "kept"),
    "cases_lost": ("cases_lost", "cases_kept", "others_lost", "others_kept"),
}


def enough_for(count: str) -> Condition:
    """Returns the condition on which one of the counts in PARTS may be published."""
    return enough(*(f"{part}_people" for part in PARTS[count]))


def movements(after: np.ndarray, before: np.ndarray, event: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """Returns masks of who is chosen and who changes sides. With `event`, each is also split into cases and others."""
    masks = {
        "n": np.ones(len(after), dtype=bool),
        "chosen": after,
        "left": ~after,
        "gained": after & ~before,
        "lost": before & ~after,
        "kept": before & after,
        "never": ~before & ~after,
        "moved": before != after,
    }
    if event is None:
        return masks
    sides = {"cases": event, "others": ~event}
    return masks | sides | {f"{side}_{way}": sides[side] & masks[way] for side in sides for way in masks if way != "n"}


def with_headcounts(
    context: AuditContext, table: pd.DataFrame, rows: np.ndarray, variants: Iterable[tuple[Mapping[str, Any], Masks]]
) -> pd.DataFrame:
    """Adds NAME_rows and NAME_people to each of the table's rows, for `n` and for each mask over the cohort's `rows`.

    Each of `variants` holds the labels of some of the table's rows, and their masks.
    """
    divisions, blocks = list(partitions(context.cohort, rows)), []
    for labels, masks in variants:
        own = np.all([table[name] == label for name, label in labels.items()], axis=0)
        attributes = {EVERYONE, *table.loc[own, "attribute"]}
        for part in divisions:
            if part.name in attributes:
                columns: dict[str, Any] = {"model": "", **labels, **rows_and_people(part.cells, {"n": None, **masks})}
                blocks.append(part.block(**columns))
    counts = left_join(table, headcounts(context).rounder.borderline(tabulate(blocks)), ["attribute", "group", *labels])
    return table.join(counts.filter(regex="_(rows|people)$"))


def references(context: AuditContext, table: pd.DataFrame) -> pd.Series:
    """Returns the reference group of each row's attribute, or NaN for a row about everyone or about a site."""
    groups = {name: attribute.groups[attribute.reference] for name, attribute in context.cohort.attributes.items()}
    return table["attribute"].map(groups).astype(TEXT)


class ReachRow(GroupRow):
    """The row tells how many of a group's cases are chosen. A subclass declares `reach_gap`, with its baseline."""

    n: Annotated[float, Count(enough_for("n"))]
    cases: Annotated[float, Count(enough_for("cases"))]
    cases_reached: Annotated[float, Count(enough_for("cases_chosen"))]
    reach: Annotated[float, Rate("cases", enough_for("cases_chosen"))]
    reach_low: Limit
    reach_high: Limit
    reach_p_adjusted: Annotated[float, PValue(shown("reach_gap"))]
    reach_direction: Annotated[int, Verbatim(shown("reach_gap") | MAY_JUDGE_ALONE, 0)]


def cases_reached(
    cells: GroupedRows, after: np.ndarray, before: np.ndarray, event: np.ndarray, variance: np.ndarray | float = 0.0
) -> Block:
    """Returns the share of each group's cases that `after` chooses, and its paired difference from `before`.

    `variance` is any that the pairing does not see.
    """
    cases, after, before = cells.of(event), after.compress(event), before.compress(event)
    gap, p = with_extra_variance(*paired_difference(cases, after, before), variance)
    return {
        "cases": cases.rows(),
        "cases_reached": cases.rows(after),
        **cases.rate(after).columns("reach", "reach_"),
        **gap.columns("reach_gap", "reach_gap_"),
        "reach_p": p,
    }


def with_directions(table: pd.DataFrame, is_baseline: pd.Series, *names: str) -> pd.DataFrame:
    """Turns each NAME_p into NAME_p_adjusted and NAME_direction, the sign of NAME_gap where that is beyond chance.

    The whole cohort's comparisons are one family, and those of groups another. The baseline is compared with nothing.
    """
    table.loc[is_baseline, table.columns.str.contains("_gap|_p$", na=False)] = np.nan
    for name in names:
        families = table.pop(f"{name}_p").groupby(table["attribute"] == EVERYONE, observed=True)
        table[f"{name}_p_adjusted"] = adjusted = families.transform(lambda p: holm(p.to_numpy()))
        table[f"{name}_direction"] = np.sign(table[f"{name}_gap"]).where(adjusted < ALPHA, 0).astype(int)
    return table

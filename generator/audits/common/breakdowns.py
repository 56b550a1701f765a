"""Rows as a whole, by site and by group. Tables of these have the keys `attribute`, `group` and `site`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from generator.audits.common.context import AuditContext
from generator.audits.common.subgroups import Block, block_of, partitions
from generator.cohort.cohort import Attribute
from generator.cohort.groups import site_attribute
from generator.core.columns import SiteLabel
from generator.core.outcomes import Outcome
from generator.core.tables import EVERYONE, GroupRow
from generator.stats.grouped_rows import GroupedRows

SCOPE = ["attribute", "group", "site"]


class ScopeRow(GroupRow):
    """The row is about everyone, one group or one site."""

    site: SiteLabel

    @property
    def is_whole(self) -> bool:
        return self.attribute == EVERYONE and not self.site


@dataclass(frozen=True)
class Breakdown:
    """`keys` name each cell. A site's attribute and group are `all`, and any other cell's site is empty."""

    keys: Block
    cells: GroupedRows
    reference: int | None = None

    def block(self, **columns: Any) -> Block:
        return block_of(self.keys, self.cells, columns)


def sites_of(context: AuditContext) -> Attribute | None:
    return site_attribute(context.cohort, context.study.data.site)


def breakdowns(
    context: AuditContext, rows: np.ndarray, sites: Attribute | None, outcome: Outcome | None = None
) -> list[Breakdown]:
    """Returns the rows as a whole, then by site if there are sites, and then by each attribute."""
    whole, *others = partitions(context.cohort, rows, outcome=outcome)
    found = [Breakdown(_keys(EVERYONE, EVERYONE, [""]), whole.cells)]
    if sites:
        cells = whole.cells.split(sites.codes[rows], len(sites.groups))
        found.append(Breakdown(_keys(EVERYONE, EVERYONE, sites.groups), cells))
    return found + [
        Breakdown(_keys(part.name, part.groups, ""), part.cells, part.reference)
        for part in others
        if part.name != context.study.data.site
    ]


def _keys(*values: str | list[str]) -> Block:
    return dict(zip(SCOPE, np.broadcast_arrays(*(np.array(value, dtype=object) for value in values)), strict=True))


def is_whole(table: Any) -> Any:
    """Returns which rows of a table or a block are about everyone."""
    return (table["attribute"] == EVERYONE) & (table["site"] == "")


def fewest_people(cells: GroupedRows, *masks: np.ndarray) -> np.ndarray:
    """Returns the smallest of the head-counts on which a figure rests, which decides whether it may be published.

    A cell counts as one person where somebody's many rows make up about a quarter of it.
    """
    dominated = cells.repeats > np.maximum(cells.rows() / 4, 10) ** 2
    return np.where(dominated, 1, np.min([cells.persons(mask) for mask in masks], axis=0))

"""What each table's rule works with. The gate counts people for itself, from the cohort's rows."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from generator.audits.breakdowns import sites_of
from generator.audits.case import Case, stack
from generator.audits.decisions import with_decisions
from generator.audits.subgroups import partitions, tabulate
from generator.cohort.cohort import EVERYONE, MISSING, Attribute
from generator.disclosure.ages import finer_than_ninety, may_be_age
from generator.disclosure.rounding import FEWEST_FOR_VERDICT, Rounder, enough
from generator.dtypes import TEXT
from generator.stats.cells import Cells
from generator.stats.sorting import distinct
from generator.study.schema import Study

KEYS = ["model", "attribute", "group"]
SECRET_ROWS = 100
MOST_ROWS_COVERED = 10

# A rule builds a new table from the columns that it names, so a column added to an audit stays private.
Rule = Callable[["Gate", pd.DataFrame], pd.DataFrame]


@dataclass
class Gate:
    case: Case
    rules: Mapping[str, Rule]
    _made: dict[str, pd.DataFrame] = field(default_factory=dict)

    def public(self, name: str) -> pd.DataFrame:
        if name not in self._made:
            table = self.case[name]
            if {"attribute", "group"} <= set(table.columns):
                table = self.named_rows(table)
            public = self.rules[name](self, table.reset_index(drop=True)).reset_index(drop=True)
            self._made[name] = with_decisions(name, public)
        return self._made[name]

    def named_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[self.may_name(table["attribute"], table["group"])].reset_index(drop=True)

    @cached_property
    def round(self) -> Rounder:
        """Its secret comes from a few rows' data, so it is the same at each build and survives small corrections."""
        cohort = self.case.cohort
        rows = np.argsort(cohort.tie_breaks)[:SECRET_ROWS]
        parts = [cohort.ids.iloc[rows], *(a.row_groups[rows] for a in cohort.attributes.values())]
        text = repr([list(part) for part in (*parts, self.case.primary.outcome[rows].tolist())])
        return Rounder(hashlib.sha256(text.encode()).hexdigest()[:16])

    def may_name(self, attributes: pd.Series, groups: pd.Series) -> np.ndarray:
        keys = zip(attributes.tolist(), groups.tolist(), strict=True)
        return np.array([key in self.nameable for key in keys], dtype=bool)

    def is_large(self, people: Any) -> np.ndarray:
        """Whether a verdict on so many people may be published without its figures. The rounded count decides."""
        return self.round.count(people) >= FEWEST_FOR_VERDICT

    def may_judge(self, table: pd.DataFrame, *, against_rest: bool = True) -> np.ndarray:
        """For each row's model, attribute and group, whether a verdict may be published, whatever that verdict is.

        A site is a group of the site column. A verdict against everyone else is their verdict too, read backwards,
        so they must be many as well.
        """
        people = beside(table, self._judged)["people"].fillna(0).to_numpy()
        rest = self.round.count(self.everyone(table)["n_people"].fillna(0)) - self.round.count(people)
        is_everyone = (table["attribute"] == EVERYONE).to_numpy()
        return self.is_large(people) & (is_everyone | (rest >= FEWEST_FOR_VERDICT) | (not against_rest))

    @cached_property
    def _judged(self) -> pd.DataFrame:
        """The people evaluated in each group, pair and site that may be named."""
        heads = [self.named_rows(self.confusion)]
        if self.of_sites and self.case.study.data.site not in self.case.cohort.attributes:
            by_site = stack([self.of_sites.headcount(name, m.evaluated, {}) for name, m in self.case.models.items()])
            heads.append(self.of_sites.named_rows(by_site[by_site["attribute"] != EVERYONE]))
        return stack([part[KEYS].assign(people=part["n_people"]) for part in heads])

    @cached_property
    def of_sites(self) -> "Gate | None":
        """A gate whose one attribute is the site, so that a site is named on the same terms as a group."""
        case, sites = self.case, sites_of(self.case)
        if sites is None or case.study.is_area_code(sites.name):
            return None
        return Gate(replace(case, cohort=replace(case.cohort, attributes={sites.name: sites})), self.rules)

    def references(self, attributes: pd.Series) -> pd.Series:
        named = self.case.cohort.attributes
        return attributes.map({name: found.groups[found.reference] for name, found in named.items()}).astype(TEXT)

    @cached_property
    def nameable(self) -> set[tuple[str, str]]:
        """Each (attribute, group) that may be named, pairs included."""
        cohort, names = self.case.cohort, {(EVERYONE, EVERYONE)}
        withheld = {
            name: _too_old(attribute, self.case) | _area_codes(attribute, self.case.study)
            for name, attribute in cohort.attributes.items()
        }
        mass = np.bincount(cohort.people, np.maximum(cohort.weights, 1))[cohort.people]
        for partition in partitions(cohort, np.ones(len(cohort), dtype=bool), pairs=True):
            cells, members = (
                partition.cells,
                [list(zip(partition.attributes, m, strict=True)) for m in partition.members],
            )
            shown = enough(cells.persons())
            # Rounding cannot cover someone with many rows or much weight, whom subtraction would then lay bare.
            exposed = ~shown & (cells.rows(mass > MOST_ROWS_COVERED) > 0)
            if len(partition.attributes) == 2:
                shown &= [all(part in names for part in member) and not exposed.any() for member in members]
            elif partition.attributes:
                shown &= [group not in withheld[name] for [(name, group)] in members]
                if exposed.any() and shown.any() and not enough(len(distinct(cohort.people[~shown[cells.codes]]))):
                    shown[np.where(shown, cells.rows(), np.inf).argmin()] = False
            names |= {(partition.name, group) for group in np.array(partition.groups, dtype=object)[shown]}
        return names

    def headcount(
        self, model: str, rows: np.ndarray, masks: dict[str, np.ndarray], *, pairs: bool = False, only: str = ""
    ) -> pd.DataFrame:
        """By group, for `n` and for each mask over `rows`: its rows as NAME_rows, and its people as NAME_people."""
        blocks = []
        for partition in partitions(self.case.cohort, rows, pairs=pairs, only=only):
            blocks.append(partition.block(model, **heads_of(partition.cells, {"n": None, **masks})))
        return tabulate(blocks)

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """The headcount of every model's two-by-two table, and of its margins."""
        frames = []
        for model in self.case.models.values():
            event, flagged = model.outcome[model.evaluated] == 1, model.flagged[model.evaluated]
            margins = {"events": event, "others": ~event, "flagged": flagged, "unflagged": ~flagged}
            frames.append(self.headcount(model.name, model.evaluated, margins | corners(event, flagged), pairs=True))
        return stack(frames)

    def everyone(self, table: pd.DataFrame) -> pd.DataFrame:
        """Beside each row of `table`, that headcount for all of its model's patients."""
        return beside(table.assign(attribute=EVERYONE, group=EVERYONE), self.confusion)


def heads_of(cells: Cells, masks: Mapping[str, np.ndarray | None]) -> dict[str, np.ndarray]:
    heads = {}
    for name, mask in masks.items():
        heads[f"{name}_rows"] = rows = cells.rows(mask)
        heads[f"{name}_people"] = rows if cells.people is None else cells.persons(mask)
    return heads


def corners(event: np.ndarray, flagged: np.ndarray) -> dict[str, np.ndarray]:
    return {
        "true_positives": event & flagged,
        "false_positives": ~event & flagged,
        "false_negatives": event & ~flagged,
        "true_negatives": ~event & ~flagged,
    }


CORNERS = tuple(corners(np.ones(0, dtype=bool), np.ones(0, dtype=bool)))


def beside(table: pd.DataFrame, other: pd.DataFrame, keys: list[str] = KEYS) -> pd.DataFrame:
    """The row of `other` that belongs to each row of `table`."""
    return table[keys].merge(other, on=keys, how="left", validate="many_to_one")


def all_large(heads: pd.DataFrame, *names: str) -> np.ndarray:
    """Counts that add up to a total are shown together or not at all: the rest would give away a hidden one."""
    return enough(*(heads[f"{name}_people"] for name in names))


def _too_old(attribute: Attribute, case: Case) -> set[str]:
    return finer_than_ninety(list(attribute.groups)) if may_be_age(attribute.name, case) else set()


def _area_codes(attribute: Attribute, study: Study) -> set[str]:
    """Where the groups are areas, only the names that the study itself gives them may appear."""
    if not study.is_area_code(attribute.name):
        return set()
    return set(attribute.groups) - {*study.groups[attribute.name].labels.values(), MISSING}

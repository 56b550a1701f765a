"""What each table's rule works with. The gate counts people for itself, from the cohort's rows."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import SCOPE, sites_of
from generator.audits.common.context import AuditContext
from generator.audits.common.headcounts import headcounts
from generator.audits.common.identifiers import ColumnValues
from generator.audits.common.subgroups import partitions, tabulate
from generator.audits.decisions import with_decisions
from generator.audits.provenance import provenance
from generator.core.tables import EVERYONE, GROUP_KEYS, TABLES, left_join, stack
from generator.disclosure.exceptions import EXCEPTIONS
from generator.disclosure.suppression import Suppressor
from generator.dtypes import TEXT
from generator.stats.grouped_rows import GroupedRows
from generator.stats.rounding import FEWEST_FOR_VERDICT, FEWEST_PEOPLE, Rounder, passes_suppression
from generator.stats.sorting import distinct

MOST_ROWS_COVERED = 10

# A rule builds a new table from the columns that it names, so a column added to an audit stays private.
Rule = Callable[["Gate", pd.DataFrame], pd.DataFrame]


class Bridge(Suppressor):
    gate: Any = None

    def public(self, table: Any) -> pd.DataFrame:
        name = table if isinstance(table, str) else table.declaration.name
        return self.gate.public(name) if name in self.gate.rules else super().public(table)


@dataclass
class Gate:
    context: AuditContext
    rules: Mapping[str, Rule]
    _made: dict[str, pd.DataFrame] = field(default_factory=dict)

    @cached_property
    def engine(self) -> Suppressor:
        counts, site = headcounts(self.context), self.context.study
        engine = Bridge(self.context, counts.rounder, counts.standard, counts.nameable, site, EXCEPTIONS)
        engine.gate = self
        return engine

    def public(self, name: str) -> pd.DataFrame:
        if name not in self.rules:
            return self.engine.public(TABLES[name])
        if name not in self._made:
            table = self.context[name]
            if {"attribute", "group"} <= set(table.columns):
                table = self.named_rows(table)
            public = self.rules[name](self, self.borderline(table.reset_index(drop=True))).reset_index(drop=True)
            self._made[name] = with_decisions(name, public)
        return self._made[name]

    def named_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[self.may_name(table["attribute"], table["group"])].reset_index(drop=True)

    @cached_property
    def round(self) -> Rounder:
        """Its secret comes from all the data. So a rebuild rounds alike, and any change rounds every figure afresh."""
        cohort, secret = self.context.cohort, hashlib.sha256(self.context.once(provenance).cohort_sha256.encode())
        # A setting, too, can move a few patients to another group or outcome.
        outcomes = [outcome.values for outcome in cohort.outcomes.values()]
        for values in (*(attribute.codes for attribute in cohort.attributes.values()), *outcomes):
            secret.update(pd.factorize(values)[0].astype("<i4").tobytes())
        return Rounder(secret.hexdigest()[:16])

    def borderline(self, table: pd.DataFrame) -> pd.DataFrame:
        """In a secret half of the groups and sites, a headcount of 13 is taken for 12, and so hidden.

        Otherwise a figure that one release shows and the next hides would be that of the patient who left.
        """
        names = table.filter(like="people").columns
        if not (at_limit := (table[names] == FEWEST_PEOPLE).any(axis=1)).any():
            return table
        scopes = table[at_limit].reindex(columns=SCOPE)
        keys = [
            repr([part for part in scope if isinstance(part, str) and part not in ("", EVERYONE)])
            for scope in scopes.to_numpy().tolist()
        ]
        lowered = table.index.isin(scopes.index[self.round.draw(keys) < 0.5])
        return table.assign(**{name: table[name] - (lowered & (table[name] == FEWEST_PEOPLE)) for name in names})

    def may_name(self, attributes: pd.Series, groups: pd.Series) -> np.ndarray:
        keys = zip(attributes.tolist(), groups.tolist(), strict=True)
        return np.array([key in self.names for key in keys], dtype=bool)

    @cached_property
    def names(self) -> set[tuple[str, str]]:
        """Each group, pair and site that may be named. A row about a hidden group names none."""
        return self.nameable | (self.of_sites.nameable if self.of_sites else set()) | {("", "")}

    def is_large(self, people: Any) -> np.ndarray:
        """Whether a verdict on so many people may be published without its figures. The rounded count decides."""
        return self.round.count(people) >= FEWEST_FOR_VERDICT

    def may_judge(self, table: pd.DataFrame, *, against_rest: bool = True) -> np.ndarray:
        """For each row's model, attribute and group, whether a verdict may be published, whatever that verdict is.

        A site is a group of the site column. A verdict against everyone else is their verdict too, read backwards,
        so they must be many as well.
        """
        people = left_join(table, self._judged)["people"].fillna(0).to_numpy()
        rest = self.round.count(self.everyone(table)["n_people"].fillna(0)) - self.round.count(people)
        is_everyone = (table["attribute"] == EVERYONE).to_numpy()
        return self.is_large(people) & (is_everyone | (rest >= FEWEST_FOR_VERDICT) | (not against_rest))

    @cached_property
    def _judged(self) -> pd.DataFrame:
        """The people evaluated in each group, pair and site that may be named."""
        heads = [self.confusion]
        if self.of_sites:
            by_site = stack([self.of_sites.headcount(name, m.evaluated, {}) for name, m in self.context.models.items()])
            heads.append(by_site[by_site["attribute"] != EVERYONE])
        return self.named_rows(stack([part[GROUP_KEYS].assign(people=part["n_people"]) for part in heads]))

    @cached_property
    def of_sites(self) -> "Gate | None":
        """Unless the site is an attribute already, a gate with no other, which names a site as it would a group."""
        context, sites = self.context, sites_of(self.context)
        if sites is None or sites.name in context.cohort.attributes:
            return None
        return Gate(replace(context, cohort=replace(context.cohort, attributes={sites.name: sites})), self.rules)

    def references(self, attributes: pd.Series) -> pd.Series:
        named = self.context.cohort.attributes
        return attributes.map({name: found.groups[found.reference] for name, found in named.items()}).astype(TEXT)

    @cached_property
    def identifying(self) -> dict[str, set[str]]:
        """For each attribute, the groups whose very names may not be published."""
        attributes = self.context.cohort.attributes
        return {name: ColumnValues(self.context, name).withheld_groups(own.groups) for name, own in attributes.items()}

    @cached_property
    def nameable(self) -> set[tuple[str, str]]:
        """Each (attribute, group) that may be named, pairs included."""
        cohort, names = self.context.cohort, {(EVERYONE, EVERYONE)}
        mass = np.bincount(cohort.people, np.maximum(cohort.weights, 1))[cohort.people]
        for partition in partitions(cohort, np.ones(len(cohort), dtype=bool), pairs=True):
            cells, members = (
                partition.cells,
                [list(zip(partition.attributes, m, strict=True)) for m in partition.members],
            )
            shown = passes_suppression(self.borderline(partition.frame("", people=cells.persons()))["people"])
            # Rounding cannot cover someone with many rows or much weight, whom subtraction would then lay bare.
            exposed = ~shown & (cells.rows(mass > MOST_ROWS_COVERED) > 0)
            if len(partition.attributes) == 2:
                shown &= [all(part in names for part in member) and not exposed.any() for member in members]
            elif partition.attributes:
                shown &= [group not in self.identifying[name] for [(name, group)] in members]
                if (
                    exposed.any()
                    and shown.any()
                    and not passes_suppression(len(distinct(cohort.people[~shown[cells.codes]])))
                ):
                    shown[np.where(shown, cells.rows(), np.inf).argmin()] = False
            names |= {(partition.name, group) for group in np.array(partition.groups, dtype=object)[shown]}
        return names

    def headcount(
        self, model: str, rows: np.ndarray, masks: dict[str, np.ndarray], *, pairs: bool = False, only: str = ""
    ) -> pd.DataFrame:
        """By group, for `n` and for each mask over `rows`: its rows as NAME_rows, and its people as NAME_people."""
        blocks = []
        for partition in partitions(self.context.cohort, rows, pairs=pairs, only=only):
            blocks.append(partition.block(model, **heads_of(partition.cells, {"n": None, **masks})))
        return self.borderline(tabulate(blocks))

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """The headcount of every model's two-by-two table, and of its margins."""
        frames = []
        for model in self.context.models.values():
            event, flagged = model.outcome.event[model.evaluated], model.flagged[model.evaluated]
            margins = {"events": event, "others": ~event, "flagged": flagged, "unflagged": ~flagged}
            frames.append(self.headcount(model.name, model.evaluated, margins | corners(event, flagged), pairs=True))
        return stack(frames)

    def everyone(self, table: pd.DataFrame) -> pd.DataFrame:
        """Beside each row of `table`, that headcount for all of its model's patients."""
        return left_join(table.assign(attribute=EVERYONE, group=EVERYONE), self.confusion)


def heads_of(cells: GroupedRows, masks: Mapping[str, np.ndarray | None]) -> dict[str, np.ndarray]:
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


def all_large(heads: pd.DataFrame, *names: str) -> np.ndarray:
    """Counts that add up to a total are shown together or not at all: the rest would give away a hidden one."""
    return passes_suppression(*(heads[f"{name}_people"] for name in names))

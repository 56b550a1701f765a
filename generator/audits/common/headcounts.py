"""The head-counts that suppression works from, and the groups that a public edition may name.

Audits count people here and hand over only the counts, so the suppression engine never sees a patient's row.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import sites_of
from generator.audits.common.context import AuditContext
from generator.audits.common.identifiers import ColumnValues
from generator.audits.common.subgroups import Partition, partitions, tabulate
from generator.audits.provenance import provenance
from generator.cohort.cohort import Cohort
from generator.core.columns import CONFUSION_CELLS
from generator.core.tables import EVERYONE, left_join, stack
from generator.models.model import Model
from generator.stats.grouped_rows import GroupedRows
from generator.stats.measures import has_few_scores
from generator.stats.rounding import Rounder, passes_suppression
from generator.stats.sorting import distinct

# Rounding cannot cover someone with more rows or weight than this, whom subtraction would lay bare.
MOST_ROWS_COVERED = 10
Masks = Mapping[str, np.ndarray]


def headcounts(context: AuditContext) -> "Headcounts":
    return context.once(Headcounts)


@dataclass
class Headcounts:
    context: AuditContext

    @cached_property
    def rounder(self) -> Rounder:
        """The rounder's secret is a hash of all the data, so a rebuild rounds alike, and any change rounds afresh."""
        cohort, secret = self.context.cohort, hashlib.sha256(self.context.once(provenance).cohort_sha256.encode())
        # A setting, too, can move a few patients to another group or outcome, or across a threshold.
        codes = [attribute.codes for attribute in cohort.attributes.values()]
        codes += [model.flagged for model in self.context.models.values()]
        for values in (*codes, *(outcome.values for outcome in cohort.outcomes.values())):
            secret.update(pd.factorize(values)[0].astype("<i4").tobytes())
        return Rounder(secret.hexdigest()[:16])

    def by_group(
        self, model: str, rows: np.ndarray, masks: Masks, *, pairs: bool = False, only: str = ""
    ) -> pd.DataFrame:
        """Counts `rows` in each group, as `n_rows` and `n_people`, and likewise each mask over them by its name."""
        return self._counted(model, list(partitions(self.context.cohort, rows, pairs=pairs, only=only)), masks)

    @cached_property
    def standard(self) -> pd.DataFrame:
        """The head-counts that a declaration names as `group.NAME` or `everyone.NAME`.

        Each model's evaluated rows are counted in each group, pair and site: `n`, `events`, `others`, `flagged`,
        `unflagged` and the four confusion cells, each as NAME_rows and NAME_people. `rarer_rows` is the lesser of
        `events_rows` and `others_rows`, and `rest_rarer_people` the same of everyone outside the group. `is_single` is
        false for a pair, and `varied_scores` for a model with few different scores.
        """
        return stack([self._of_model(model) for model in self.context.models.values()])

    @cached_property
    def identifying(self) -> dict[str, set[str]]:
        """For each attribute and the site column, the groups whose very names may not be published."""
        attributes = self.context.cohort.attributes | self._by_site.attributes
        return {name: ColumnValues(self.context, name).withheld_groups(own.groups) for name, own in attributes.items()}

    @cached_property
    def nameable(self) -> set[tuple[str, str]]:
        """Each (attribute, group) that may be named, pairs and sites included."""
        cohort, names = self.context.cohort, {(EVERYONE, EVERYONE)}
        weights = np.max([cohort.weights, *(outcome.weights for outcome in cohort.outcomes.values())], axis=0)
        mass = np.bincount(cohort.people, np.maximum(weights, 1))[cohort.people]
        for partition in self._partitions(np.ones(len(cohort), dtype=bool)):
            cells = partition.cells
            members = [list(zip(partition.attributes, member, strict=True)) for member in partition.members]
            shown = passes_suppression(self.rounder.borderline(partition.frame("", people=cells.persons()))["people"])
            exposed = ~shown & (cells.rows(mass > MOST_ROWS_COVERED) > 0)
            if len(partition.attributes) == 2:
                shown &= [all(part in names for part in member) and not exposed.any() for member in members]
            elif partition.attributes:
                shown &= [group not in self.identifying[name] for [(name, group)] in members]
                hidden_people = len(distinct(cohort.people[~shown[cells.codes]]))
                if exposed.any() and shown.any() and not passes_suppression(hidden_people):
                    # Complementary suppression: the smallest named group goes too.
                    shown[np.where(shown, cells.rows(), np.inf).argmin()] = False
            names |= {(partition.name, group) for group in np.array(partition.groups, dtype=object)[shown]}
        return names

    @cached_property
    def _by_site(self) -> Cohort:
        """The cohort with the site as its one attribute, or with none if the study has no sites beside its groups."""
        cohort, sites = self.context.cohort, sites_of(self.context)
        return replace(cohort, attributes={sites.name: sites} if sites and sites.name not in cohort.attributes else {})

    def _partitions(self, rows: np.ndarray) -> list[Partition]:
        _, *by_site = partitions(self._by_site, rows)
        return [*partitions(self.context.cohort, rows, pairs=True), *by_site]

    def _of_model(self, model: Model) -> pd.DataFrame:
        rows = model.evaluated
        event, flagged = model.outcome.event[rows], model.flagged[rows]
        masks = {"events": event, "others": ~event, "flagged": flagged, "unflagged": ~flagged}
        table = self._counted(model.name, self._partitions(rows), masks | confusion_cells(event, flagged))
        if model.cohort.only_unflagged:
            # No flagged row is evaluated, but the flag rate is still given, and rests on them.
            scored = self._counted(model.name, self._partitions(model.scored), {"flagged": model.flagged[model.scored]})
            table["flagged_people"] = left_join(table, scored)["flagged_people"].to_numpy()
        rest = [table[name][0] - table[name] for name in ("events_people", "others_people")]
        return table.assign(
            rarer_rows=np.minimum(table["events_rows"], table["others_rows"]),
            rest_rarer_people=np.minimum(*rest).where(table["attribute"] != EVERYONE, np.inf),
            is_single=table["attribute"].isin([EVERYONE, *self.context.cohort.attributes]),
            varied_scores=not has_few_scores(model.scores[rows]),
        )

    def _counted(self, model: str, divisions: list[Partition], masks: Masks) -> pd.DataFrame:
        blocks = [part.block(model, **rows_and_people(part.cells, {"n": None, **masks})) for part in divisions]
        return self.rounder.borderline(tabulate(blocks))


def rows_and_people(cells: GroupedRows, masks: Mapping[str, np.ndarray | None]) -> dict[str, np.ndarray]:
    """Counts each mask in each cell, as NAME_rows and NAME_people. A mask of None is every row."""
    counts = {}
    for name, mask in masks.items():
        counts[f"{name}_rows"] = rows = cells.rows(mask)
        counts[f"{name}_people"] = rows if cells.people is None else cells.persons(mask)
    return counts


def confusion_cells(event: np.ndarray, flagged: np.ndarray) -> dict[str, np.ndarray]:
    """Returns the rows in each cell of the two-by-two table of two masks."""
    masks = (event & flagged, ~event & flagged, event & ~flagged, ~event & ~flagged)
    return dict(zip(CONFUSION_CELLS, masks, strict=True))

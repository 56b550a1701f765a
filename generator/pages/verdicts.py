"""A model's comparisons of each group with its reference, measure by measure."""

import math
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from itertools import groupby
from typing import NamedTuple

from generator.audits.performance import MetricRow
from generator.core.conclusions import Cause, Finding, Verdict
from generator.pages.site import Site
from generator.words.vocabulary import rising


class Mark(StrEnum):
    """A mark is what a reader is told of one comparison."""

    DISPARITY = "disparity"
    UNEXPLAINED = "unexplained"
    EXPLAINED = "explained"
    NO_MATERIAL_GAP = "no_material_gap"
    SLIGHT = "slight"  # beyond chance, but perhaps too small to matter
    INCONCLUSIVE = "inconclusive"
    WITHHELD = "withheld"


MARKS_OF_CAUSES = {Cause.RISK: Mark.EXPLAINED, Cause.UNKNOWN: Mark.UNEXPLAINED, Cause.DATA: Mark.UNEXPLAINED}


class Cell(NamedTuple):
    """A group's own figure for one measure. The reference has no mark."""

    metric: str
    figure: MetricRow | None
    mark: Mark | None


class GridRow(NamedTuple):
    attribute: str
    group: str
    cells: list[Cell]


class Gaps(NamedTuple):
    """What the comparisons on one measure show. `mark` sums them up."""

    mark: Mark
    lower: list[Finding]
    higher: list[Finding]


def mark_of(row: Finding) -> Mark:
    if row.verdict == Verdict.INCONCLUSIVE and row.beyond_chance:
        return Mark.SLIGHT
    return MARKS_OF_CAUSES.get(row.cause) or Mark(row.verdict)


def hidden_sides(site: Site, row: Finding) -> list[str]:
    """Returns, in words, each side of a comparison whose own figure the edition lacks."""
    sides = {row.group: site.words.patients_of(row), row.reference: site.words.reference_of(row, site.references)}
    keys = {"model": row.model, "attribute": row.attribute, "metric": row.metric}
    figures = {group: site.row(MetricRow, group=group, **keys) for group in sides}
    return [sides[group] for group, own in figures.items() if own is None or math.isnan(own.estimate)]


@dataclass(frozen=True)
class Verdicts:
    """Some of one model's rows of `findings`."""

    site: Site
    rows: list[Finding]

    @classmethod
    def of(cls, site: Site, model: str, attribute: str | None = None) -> "Verdicts":
        rows = site.rows(Finding, model=model)
        return cls(site, [row for row in rows if attribute in (None, row.first_attribute, row.second_attribute)])

    @property
    def singles(self) -> "Verdicts":
        return Verdicts(self.site, [row for row in self.rows if not row.second_attribute])

    @property
    def pairs(self) -> "Verdicts":
        return Verdicts(self.site, [row for row in self.rows if row.second_attribute])

    @property
    def counts(self) -> Counter[str]:
        return Counter(Mark.EXPLAINED if row.explained else row.verdict for row in self.rows)

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(row.metric for row in self.rows))

    @property
    def marks(self) -> list[Mark]:
        """The marks that these comparisons have, worst first."""
        used = set(map(mark_of, self.rows))
        return [mark for mark in Mark if mark in used]

    @property
    def with_any_disparity(self) -> "Verdicts":
        """Every row of each group that has one."""
        groups = {(row.attribute, row.group) for row in self.rows if row.verdict == Verdict.DISPARITY}
        return Verdicts(self.site, [row for row in self.rows if (row.attribute, row.group) in groups])

    @property
    def grid(self) -> list[list[GridRow]]:
        """For each attribute, a row for its reference and then one for each other group."""
        blocks = []
        for _, of_attribute in groupby(self.rows, lambda row: row.attribute):
            groups = [list(own) for _, own in groupby(of_attribute, lambda row: row.group)]
            blocks.append([self._row(groups[0], is_reference=True), *map(self._row, groups)])
        return blocks

    def _row(self, rows: list[Finding], *, is_reference: bool = False) -> GridRow:
        first = rows[0]
        group = first.reference if is_reference else first.group
        keys = {"model": first.model, "attribute": first.attribute, "group": group}
        cells = [
            Cell(
                row.metric, self.site.row(MetricRow, metric=row.metric, **keys), None if is_reference else mark_of(row)
            )
            for row in rows
        ]
        return GridRow(first.attribute, group, cells)

    def gaps(self, metric: str) -> Gaps:
        """Gaps that risk explains are named only if there are no others."""
        rows = [row for row in self.rows if row.metric == metric]
        found = [row for row in rows if row.verdict == Verdict.DISPARITY]
        faults, verdicts = [row for row in found if not row.explained], {row.verdict for row in rows}
        if named := faults or found:
            lower, higher = [row for row in named if not rising(row)], [row for row in named if rising(row)]
            return Gaps(Mark.UNEXPLAINED if faults else Mark.EXPLAINED, lower, higher)
        if verdicts == {Verdict.NO_MATERIAL_GAP}:
            return Gaps(Mark.NO_MATERIAL_GAP, [], [])
        return Gaps(Mark.WITHHELD if Verdict.WITHHELD in verdicts else Mark.INCONCLUSIVE, [], [])

    @property
    def nearest_to_settled(self) -> Finding | None:
        open_questions = [row for row in self.rows if row.more_patients > 0]
        return min(open_questions, key=lambda row: row.more_patients, default=None)

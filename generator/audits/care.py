"""Who gets the care that a flag prompts, and is it the same for every group?

Each group's flagged patients are compared with the reference group's, and each site's with the largest site's. A gap of
`materiality.points` that is beyond chance, after Holm's adjustment, is a conclusion about the side that gets less. Gaps
among the unflagged are shown, and not tested. The group's answer is about its scores, so it can be clear beside such a
gap. No remedy is proposed for one, but it fails `no_disparity`.
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Annotated

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from generator.audits.common.breakdowns import sites_of
from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.headcounts import headcounts, rows_and_people
from generator.audits.common.subgroups import Partition, partitions, tabulate
from generator.core.columns import WITHHELD, Count, Limit, Rate, Restricted, Verbatim, enough, large, nameable
from generator.core.conclusions import Verdict
from generator.core.tables import GroupRow, left_join
from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import difference, divide
from generator.stats.quantiles import quantile_bins
from generator.stats.significance import EXPECTED_CASES, count_test, holm, two_sided

# The share of the 5% of false alarms that goes to care.
LEVEL = 0.01
FEWEST_FLAGGED = 13
SCORE = "score"
MOST_BANDS, FLAGGED_A_BAND = 20, 30
BOTH_LARGE = large("flagged_people") & large("reference_people")


class CareRate(GroupRow, table="care", public=True):
    """The share who were treated in each group and site, among the flagged and among the others.

    The gap is the flagged patients' share less that of their `reference`. `explained_by` names an attribute whose own
    gap accounts for it, or is `score` if patients with the same score get the same care.
    """

    flagged: Annotated[float, Count(enough("flagged_people"))]
    treated: Annotated[float, Rate("flagged", enough("treated_people", "untreated_people"))]
    low: Limit
    high: Limit
    unflagged: Annotated[float, Count(enough("unflagged_people"))]
    unflagged_treated: Annotated[float, Rate("unflagged", enough("others_treated_people", "others_untreated_people"))]
    unflagged_low: Limit
    unflagged_high: Limit
    reference: Annotated[str, Verbatim(BOTH_LARGE & nameable("reference"), "")]
    gap: Restricted[float]
    gap_low: Restricted[float]
    gap_high: Restricted[float]
    p_adjusted: Restricted[float]
    verdict: Annotated[Verdict, Verbatim(BOTH_LARGE, WITHHELD)]
    explained_by: Annotated[str, Verbatim(BOTH_LARGE, "")]
    people: Restricted[int]


class Offers:
    """These are the held-out rows with a score, from the time when the programme began."""

    def __init__(self, context: AuditContext) -> None:
        cohort, care, sites = context.cohort, context.cohort.care, sites_of(context)
        if care is None:
            raise CannotRun("It needs to know who got the care that a flag prompts.", "data.treated")
        self.model = context.models[care.model]
        rows = cohort.held_out & ~np.isnan(self.model.scores) & care.offered
        if not rows.any():
            raise CannotRun("Every held-out patient came before the care began.", "split")
        self.flagged, self.treated = self.model.flagged[rows], care.treated[rows]
        self.scores = self.model.scores[rows]
        attributes = cohort.attributes | ({sites.name: sites} if sites else {})
        self.partitions = list(partitions(replace(cohort, attributes=attributes), rows))

    def score_bands(self) -> GroupedRows | None:
        """Returns bands of the flagged patients' scores, if care differs between them beyond chance.

        It does where staff call the highest scores first, or work to a stricter rule than the study's `flag`.
        """
        flagged, codes = self.flagged, np.zeros(len(self.flagged), dtype=np.intp)
        if (count := min(flagged.sum() // FLAGGED_A_BAND, MOST_BANDS)) < 2:
            return None
        codes[flagged] = quantile_bins(self.scores[flagged], np.ones(flagged.sum()), count)
        bands, share = self.partitions[0].cells.split(codes, count), self.treated[flagged].mean()
        sizes = bands.rows(flagged)
        chi_square = np.nansum(
            divide((bands.rows(flagged & self.treated) - share * sizes) ** 2, sizes * share * (1 - share))
        )
        return bands if chdtrc(np.count_nonzero(sizes) - 1, chi_square) < LEVEL else None


def run(context: AuditContext) -> list[pd.DataFrame]:
    offers, margin = Offers(context), context.study.materiality.points
    table = tabulate([_rates(offers, partition) for partition in offers.partitions])
    table["p_adjusted"] = holm(table.pop("p").to_numpy())
    is_gap = (table["p_adjusted"] < LEVEL) & (table["gap"].abs() >= margin)
    is_ruled_out = (table["gap_low"] > -margin) & (table["gap_high"] < margin)
    cases = {"": table["reference"] == "", Verdict.DISPARITY: is_gap, Verdict.NO_MATERIAL_GAP: is_ruled_out}
    table["verdict"] = np.select(list(cases.values()), list(cases), Verdict.INCONCLUSIVE)
    table["explained_by"] = ""
    for place, attribute in _explained(offers, table[is_gap].sort_values("p_adjusted", kind="stable")):
        table.loc[place, "explained_by"] = attribute
    return [table[list(CareRate.declaration.columns)]]


def _rates(offers: Offers, partition: Partition) -> dict[str, np.ndarray]:
    cells, flagged, treated = partition.cells, offers.flagged, offers.treated * 1.0
    own = cells.rate(treated, flagged * 1.0)
    other = own[np.full(cells.count, partition.reference)]
    is_compared = np.arange(cells.count) != partition.reference
    pooled = divide(own.value * own.size + other.value * other.size, own.size + other.size)
    p, expected = count_test((own.value, pooled, own.size), (other.value, pooled, other.size))
    # Where nearly all of one side are treated, few untreated patients are expected, and many are telling.
    is_tested = np.fmax(expected, np.abs(own.value - pooled) * own.size) >= EXPECTED_CASES
    people = cells.persons(flagged)
    is_tested &= is_compared & (np.minimum(people, people[partition.reference]) >= FEWEST_FLAGGED)
    return partition.block(
        offers.model.name,
        flagged=cells.rows(flagged),
        **own.columns("treated"),
        unflagged=cells.rows(~flagged),
        **cells.rate(treated, ~flagged * 1.0).columns("unflagged_treated", "unflagged_"),
        reference=np.where(is_compared, partition.groups[partition.reference], "").astype(object),
        **difference(own, other).where(is_compared).columns("gap", "gap_"),
        p=np.where(is_tested, p, np.nan),
        people=people,
    )


def _explained(offers: Offers, gaps: pd.DataFrame) -> Iterator[tuple[Hashable, str]]:
    """Yields each gap that falls by half, or to chance, at equal scores or within an attribute with a clearer gap."""
    by_name, flagged = {own.name: own for own in offers.partitions}, offers.flagged * 1.0
    bands = offers.score_bands()
    told = [] if bands is None else [(SCORE, bands)]
    for attribute, rows in gaps.groupby("attribute", sort=False, observed=True):
        partition, left = by_name[str(attribute)], list(rows.index)
        for earlier, cells in told:
            residuals = offers.treated - cells.spread(cells.average(offers.treated * 1.0, flagged))
            means = partition.cells.mean(residuals, flagged)
            beyond = difference(means, means[np.full(partition.cells.count, partition.reference)])
            p = two_sided(divide(beyond.value, np.sqrt(beyond.variance)))
            for place in list(left):
                code = partition.groups.index(rows["group"][place])
                if not (beyond.value[code] / rows["gap"][place] > 0.5 and p[code] < LEVEL):
                    left.remove(place)
                    yield place, earlier
        told += [(partition.name, partition.cells)] if left else []


def care_gaps(rows: list[CareRate]) -> dict[tuple[str, str], tuple[CareRate, CareRate]]:
    """Returns each group that gets less care, with its exact row and that of the group that gets more."""
    by_key = {(row.attribute, row.group): row for row in rows}
    found = [row for row in rows if row.verdict == Verdict.DISPARITY and not row.explained_by]
    gaps: dict[tuple[str, str], tuple[CareRate, CareRate]] = {}
    for row in sorted(found, key=lambda row: row.p_adjusted):
        less, more = sorted((row, by_key[row.attribute, row.reference]), key=lambda own: own.treated)
        gaps.setdefault((less.attribute, less.group), (less, more))
    return gaps


def _with_headcounts(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    offers = Offers(context)
    flagged, treated = offers.flagged, offers.treated
    masks = {"flagged": flagged, "treated": flagged & treated, "untreated": flagged & ~treated}
    masks |= {"unflagged": ~flagged, "others_treated": ~flagged & treated, "others_untreated": ~flagged & ~treated}
    blocks = [own.block(offers.model.name, **rows_and_people(own.cells, masks)) for own in offers.partitions]
    counts = headcounts(context).rounder.borderline(tabulate(blocks))
    references = left_join(
        table.assign(group=table["reference"].where(table["reference"] != "", table["group"])), counts
    )
    return table.merge(counts, "left").assign(reference_people=references["flagged_people"].to_numpy())


AUDIT = Audit("Counting who was treated", (CareRate,), run, for_public={CareRate: _with_headcounts})

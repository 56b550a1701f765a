"""How do the sites compare, and would the first model work at another one?"""

from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property

from generator.audits.comparison.cross_site_validation import MOST_TRAINING_ROWS
from generator.audits.comparison.site_outcomes import MOST_FITTING_ROWS
from generator.audits.comparison.tables import ComparisonPart, CrossSiteResult, SiteAdjuster, SiteOutcome
from generator.core import formats
from generator.core.conclusions import Kind
from generator.core.formats import is_absent
from generator.pages.figures import Axis, Dot, Figure, Table, dot_figure
from generator.pages.site import File, Headline, Site

SITE_FAULTS = (Kind.MISCALIBRATED, Kind.POOR_RANKING, Kind.WORSENED)
CLINICAL, SOCIAL = "clinical", "social"
ADJUSTMENTS = {CLINICAL: "illness only", SOCIAL: "illness and social risk"}


class Excess(StrEnum):
    """This says what accounts for a site's having more cases than expected."""

    MODEL_FAULT = auto()
    BEYOND_SCORES = auto()  # the model's own score is the only measure of illness
    BEYOND_ILLNESS = auto()
    BEYOND_SOCIAL_RISK = auto()
    ON_ILLNESS_ALONE = auto()
    NONE_SHOWN = auto()
    TOO_FEW = auto()


@dataclass(frozen=True)
class SiteComparison:
    site: Site

    @cached_property
    def fault(self) -> Headline | None:
        """This finding against the first model at a site would otherwise be taken for the site's own."""
        lines = self.site.findings(self.site.study.primary_model)
        at_sites = (line for line in lines if line.attributes == (self.site.study.data.site,))
        return next((line for line in at_sites if line.kind in SITE_FAULTS), None)

    @cached_property
    def high(self) -> list[SiteOutcome]:
        """These sites have more cases than expected, under the fullest adjustment that leaves any. Highest first."""
        rows = self._high(SOCIAL) or self._high(CLINICAL)
        return sorted(rows, key=lambda row: 0 if is_absent(row.ratio) else -row.ratio)

    def _high(self, adjusted_for: str) -> list[SiteOutcome]:
        return self.site.rows(SiteOutcome, adjusted_for=adjusted_for, direction=1)

    @property
    def names(self) -> list[str]:
        return [self.site.words.site(row.site) for row in self.high]

    @property
    def excess(self) -> Excess:
        if self.fault:
            return Excess.MODEL_FAULT
        if not self.high:
            return Excess.NONE_SHOWN if self.outcomes().rows else Excess.TOO_FEW
        if self.adjusters(SOCIAL) and not self._high(SOCIAL):
            return Excess.ON_ILLNESS_ALONE
        if self.is_by_score_alone:
            return Excess.BEYOND_SCORES
        return Excess.BEYOND_SOCIAL_RISK if self.adjusters(SOCIAL) else Excess.BEYOND_ILLNESS

    @property
    def is_by_score_alone(self) -> bool:
        columns = [row.column for row in self.site.rows(SiteAdjuster, domain=CLINICAL)]
        return columns == [self.site.study.models[self.site.study.primary_model].scores]

    @property
    def highest(self) -> list[SiteOutcome]:
        """These are the figures of the site that stands out most, adjusted for illness and then for social risk."""
        rows = self.site.rows(SiteOutcome, site=self.high[0].site) if self.high else []
        return [row for row in rows if not is_absent(row.observed)]

    def adjusters(self, domain: str) -> list[str]:
        label = self.site.study.column_label
        return [formats.lower_first(label(row.column)) for row in self.site.rows(SiteAdjuster, domain=domain)]

    def outcomes(self) -> Figure:
        has_both = bool(self.adjusters(SOCIAL))
        dots = [
            Dot(
                self.site.words.site(row.site),
                *(row.ratio, row.low, row.high),
                n=row.n,
                series=ADJUSTMENTS[row.adjusted_for] if has_both else "",
                hollow=has_both and row.adjusted_for == CLINICAL,
            )
            for row in self.site.rows(SiteOutcome)
            if not is_absent(row.p_adjusted)
        ]
        axis = Axis.plain("Observed ÷ expected", (0.8, 1.2))
        return dot_figure(dots, axis, "site_outcomes", heading="Site", marker=(1, "as expected"))

    @property
    def failure(self) -> CrossSiteResult | None:
        """This move to another site loses most: in ranking if any does, or else in calibration."""
        rows = self.site.rows(CrossSiteResult, worse=True)
        return min(rows, key=lambda row: (row.metric != "auroc", -abs(row.gap)), default=None)

    def transfers(self, metric: str) -> Table:
        rows, name = self.site.rows(CrossSiteResult, metric=metric), self.site.words.site
        cells = {(row.trained_at, row.site): _transfer_cell(row) for row in rows}
        sizes = {row.trained_at: formats.count(row.trained_on) for row in rows}
        return Table(
            ["Trained at", "Trained on", *(f"Judged at {name(own)}" for own in sizes)],
            [[name(own), size, *(cells[own, other] for other in sizes)] for own, size in sizes.items()],
        )

    def page(self, path: str) -> File:
        site = self.site
        return site.page(
            "site-comparison.html",
            path,
            model=site.study.primary_model,
            sites=self,
            outcomes=self.outcomes() if site.holds(SiteOutcome) else None,
            transfers=self.transfers("auroc"),
            refused=[row for row in site.rows(ComparisonPart) if row.reason],
            fitted_on=site.limit_passed(MOST_FITTING_ROWS),
            trained_on=site.limit_passed(MOST_TRAINING_ROWS),
        )


def _transfer_cell(row: CrossSiteResult) -> str:
    figure = formats.with_interval(row.estimate, row.estimate_low, row.estimate_high, formats.fixed)
    if row.trained_at == row.site:
        return f"{figure}, own"
    return f"{figure}, worse" if row.worse else figure

"""The parts of the comparison page that set sites against each other."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from generator.core import formats
from generator.core.conclusions import Kind
from generator.pages.figures import ACCENT, Axis, Dot, Figure, Table, dot_figure
from generator.pages.site import Headline, Site

SITE_FAULTS = (Kind.MISCALIBRATED, Kind.POOR_RANKING, Kind.WORSENED)
ADJUSTMENTS = {"clinical": "illness only", "social": "illness and social risk"}


def site_name(site: Site, name: str) -> str:
    return site.sentences("comparison").site_name(name).unescape()


def scope_label(site: Site, row: Any) -> str:
    return site_name(site, row.site) if row.site else site.words.group_with_attribute(row.attribute, row.group)


def scope_colour(site: Site, row: Any) -> str:
    return ACCENT if row.site else site.colour(row.attribute, row.group)


@dataclass(frozen=True)
class SiteComparison:
    site: Site

    @property
    def failure(self) -> Any:
        """The move to another site that loses most: in ranking if any does, or else in calibration."""
        rows = self.site.rows("transfers", worse=True)
        return min(rows, key=lambda row: (row.metric != "auroc", -abs(row.gap)), default=None)

    @property
    def faults(self) -> list[Headline]:
        """The findings against the first model at a site, which would otherwise be taken for the site's own."""
        lines = self.site.findings(self.site.study.primary_model)
        return [line for line in lines if line.attributes == (self.site.study.data.site,) and line.kind in SITE_FAULTS]

    @property
    def by_score_alone(self) -> bool:
        """Whether the model's own score is the only measure of illness."""
        columns = [row.column for row in self.site.rows("site_adjusters", domain="clinical")]
        return columns == [self.site.study.models[self.site.study.primary_model].scores]

    def transfers(self, metric: str) -> Table:
        rows = self.site.rows("transfers", metric=metric)
        names = list(dict.fromkeys(row.trained_at for row in rows))
        cells = {
            (row.trained_at, row.site): formats.with_interval(
                row.estimate, row.estimate_low, row.estimate_high, formats.fixed
            )
            + (", own" if row.trained_at == row.site else ", worse" if row.worse else "")
            for row in rows
        }
        sizes = {row.trained_at: formats.count(row.trained_on) for row in rows}
        return Table(
            ["Trained at", "Trained on", *(f"Judged at {site_name(self.site, name)}" for name in names)],
            [[site_name(self.site, name), sizes[name], *(cells[name, other] for other in names)] for name in names],
        )

    def adjusters(self, domain: str) -> list[str]:
        label = self.site.study.column_label
        return [formats.lower_first(label(row.column)) for row in self.site.rows("site_adjusters", domain=domain)]

    def high(self, adjusted_for: str) -> list[Any]:
        rows = self.site.rows("site_outcomes", adjusted_for=adjusted_for, direction=1)
        return sorted(rows, key=lambda row: -row.ratio if pd.notna(row.ratio) else 0)

    def outcomes(self) -> Figure:
        rows = self.site.rows("site_outcomes")
        several = len({row.adjusted_for for row in rows}) > 1
        dots = [
            Dot(
                site_name(self.site, row.site),
                *(row.ratio, row.low, row.high),
                n=row.n,
                series=ADJUSTMENTS[row.adjusted_for] * several,
                hollow=several and row.adjusted_for == "clinical",
            )
            for row in rows
            if pd.notna(row.p_adjusted)
        ]
        axis = Axis.plain("Observed ÷ expected", (0.8, 1.2))
        return dot_figure(dots, axis, "site_outcomes", heading="Site", marker=(1, "as expected"))

"""Who else does it fail, and through what? One page for each model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from generator.audits.proxies import Proxy
from generator.audits.slices import Slice
from generator.core import formats
from generator.core.conclusions import Conclusion, Direction, Kind
from generator.core.tables import MISSING
from generator.pages.figures import Axis, Dot, Figure, Table, dot_figure
from generator.pages.navigation import Section
from generator.pages.pictures import SideBySide
from generator.pages.site import Detail, File, PageKind, Site
from generator.words.slices import slice_patients

ALL_INPUTS = ""
MOST_INPUTS, MOST_NAMED = 6, 3
REVEALED = ("strongly", "partly", "slightly")


@dataclass(frozen=True)
class HiddenGroups:
    site: Site
    model: str

    @property
    def path(self) -> str:
        return self.site.tab_path(KIND.path, self.model, self.site.study.models)

    @property
    def link(self) -> str:
        return self.path * self.site.has(KIND.name)

    @cached_property
    def slices(self) -> list[Any]:
        return self.site.rows("slices", model=self.model)

    @cached_property
    def concluded(self) -> dict[int, Any]:
        """The conclusion about each slice, worst first. One that another finding accounts for has none."""
        return {row.source: row for row in self.site.rows("conclusions", model=self.model, kind=Kind.HIDDEN_GROUP)}

    @property
    def told(self) -> list[Any]:
        return [self.site.row("slices", model=self.model, slice=number) for number in self.concluded]

    @property
    def search(self) -> Any:
        return self.site.row("slice_search", model=self.model)

    @property
    def probabilities(self) -> bool:
        return bool(self.site.row("models", model=self.model).probabilities)

    @cached_property
    def reach(self) -> list[Any]:
        return [row for row in self.site.rows("slice_reach", model=self.model) if pd.notna(row.n)]

    @property
    def telling_reach(self) -> Any:
        """The group of one patient in twenty, or failing that the smallest larger one in which anything is findable."""
        return next((row for row in self.reach if row.share >= 0.05 and pd.notna(row.findable_rate)), None)

    @cached_property
    def protected(self) -> dict[str, list[Any]]:
        """The inputs that measure each trait."""
        table = self.site.table("protected_inputs", model=self.model)
        return {trait: list(rows.itertuples()) for trait, rows in table.groupby("trait", sort=False, observed=True)}

    @cached_property
    def best_revealed(self) -> list[Any]:
        """For each attribute, the recorded group that the other inputs reveal most surely, best revealed first."""
        rows = [row for row in self.site.rows("proxies", model=self.model) if row.group != MISSING]
        rows.sort(key=lambda r: -r.low if pd.notna(r.low) else 0)
        return [row for place, row in enumerate(rows) if row.attribute not in [r.attribute for r in rows[:place]]]

    @property
    def revealed(self) -> list[Any]:
        return [row for row in self.best_revealed if row.revealed in REVEALED]

    def is_input(self, attribute: str) -> bool:
        return attribute in self.inputs

    @cached_property
    def inputs(self) -> list[str]:
        explained = [row.feature for row in self.site.rows("importance", model=self.model)]
        return self.site.study.models[self.model].features or explained

    def patients(self, row: Any) -> str:
        return slice_patients(self.site.study, self.site.rows("slice_conditions", model=row.model, slice=row.slice))

    def carriers(self, row: Any) -> list[str]:
        rows = self.site.rows("proxy_inputs", model=self.model, attribute=row.attribute, group=row.group)
        return [
            self._label(found.feature)
            for place, found in enumerate(rows[:MOST_NAMED])
            if found.share >= 0.1 or not place
        ]

    def slice_figure(self) -> Figure:
        dots = [Dot(f"Group {row.slice}", row.ratio, row.low, row.high, n=row.n) for row in self.slices]
        axis = Axis.plain("Cases seen for each one expected", (0, 1))
        return dot_figure(dots, axis, "slices", heading="Group", marker=(1, "as expected"))

    def proxy_figure(self, attribute: str) -> Figure:
        dots = [
            Dot(
                row.group, row.auroc, row.low, row.high, self.site.colour(attribute, row.group), row.n, reason="too few"
            )
            for row in self.site.rows("proxies", model=self.model, attribute=attribute)
        ]
        axis = Axis.plain("AUROC for telling the group from other patients", (0.4, 1))
        return dot_figure(dots, axis, "proxies", heading=self.site.words.attribute(attribute), marker=(0.5, "chance"))

    def clearest_gap(self, attribute: str) -> Any:
        """The total whose gap is farthest from 0, for the width of its interval. Recorded groups go first."""
        totals = self.site.rows("score_gaps", model=self.model, attribute=attribute, feature=ALL_INPUTS)
        shown = [row for row in totals if row.significant and row.gap and row.high != row.low]
        return max(shown, key=lambda row: (row.group != MISSING, abs(row.gap) / (row.high - row.low)), default=None)

    @property
    def indirect_gap(self) -> Any:
        """The first clear gap in an attribute that is not an input, and so must come through others."""
        totals = (self.clearest_gap(name) for name in self.site.study.groups if not self.is_input(name))
        return next((total for total in totals if total and self.drivers(total)), None)

    def parts_of(self, total: Any) -> list[Any]:
        rows = self.site.rows("score_gaps", model=self.model, attribute=total.attribute, group=total.group)
        return sorted((row for row in rows if row.feature != ALL_INPUTS), key=lambda row: -abs(row.gap))

    def drivers(self, total: Any) -> list[str]:
        """The few inputs that each carry a clear part of the gap, in its own direction."""
        sign = math.copysign(1, total.gap)
        rows = [row for row in self.parts_of(total) if row.direction == sign]
        return [self._label(row.feature) for row in rows[:MOST_NAMED] if abs(row.gap) >= 0.1 * abs(rows[0].gap)]

    def gap_figure(self, total: Any) -> Figure:
        colour, label = self.site.colour(total.attribute, total.group), self.site.study.column_label
        dots = [Dot("All inputs together", *_shown(total), colour, shape="diamond")]
        dots += [Dot(label(row.feature), *_shown(row), colour) for row in self.parts_of(total)[:MOST_INPUTS]]
        odds = total.unit == "log-odds"
        # A least range, so that a tiny gap looks tiny.
        axis = Axis.plain("Multiplies the odds by", (0.8, 1.2), _times) if odds else Axis.points("Changes the risk by")
        return dot_figure(dots, axis, "score_gaps", heading="Input", marker=(int(odds), "no difference"))

    def gap_table(self, attribute: str) -> Table:
        rows = []
        for total in self.site.rows("score_gaps", model=self.model, attribute=attribute, feature=ALL_INPUTS):
            form = _times if total.unit == "log-odds" else lambda value: f"{formats.points(value / 100)} points"
            drivers = formats.listing(self.drivers(total)) if total.significant else ""
            gap = formats.with_interval(*_shown(total), form) if pd.notna(total.gap) else formats.ABSENT
            rows.append([total.group, formats.upper_first(drivers) or formats.ABSENT, gap])
        return Table([self.site.words.attribute(attribute), "Mainly through", "Gap (95% interval)"], rows, naming=2)

    def metric(self, name: str, attribute: str, group: str) -> float:
        row = self.site.row("metrics", model=self.model, attribute=attribute, group=group, metric=name)
        return row.estimate if row else math.nan

    def _label(self, feature: str) -> str:
        return formats.lower_first(self.site.study.column_label(feature))


def _shown(row: Any) -> tuple[float, float, float]:
    """Log-odds are shown as odds multipliers, and probabilities as points."""
    gap, low, high = (math.exp(x) if row.unit == "log-odds" else 100 * x for x in (row.gap, row.low, row.high))
    return gap, low, high


def _times(value: float) -> str:
    return formats.ABSENT if pd.isna(value) else f"×{formats.fixed(value)}"


def detail(site: Site, row: Conclusion) -> Detail:
    say, page = site.sentences("conclusions"), HiddenGroups(site, row.model)
    if row.direction == Direction.PROXY:
        proxy = site.row(Proxy, model=row.model, attribute=row.attribute, group=row.group)
        return Detail(say.proxy(page, proxy), page.link and f"{page.link}#proxies")
    found = site.one(Slice, model=row.model, slice=row.source)
    captions = f"such {site.words.rows} {site.words.had_outcome(row.model)}", "others with the same scores"
    picture = SideBySide.of(found.observed / found.n, found.expected_alike / found.n, captions)
    return Detail(site.sentences("hidden").slice_text(page, found), page.link, picture)


def files(site: Site) -> Iterator[File]:
    pages = [HiddenGroups(site, model) for model in site.study.models]
    tabs = {page.path: site.study.model_label(page.model) for page in pages}
    for page in pages:
        yield site.page("hidden-groups.html", page.path, hidden=page, model_tabs=tabs)


KIND = PageKind("hidden-groups", "Hidden groups", Section.WIDER, "hidden-groups.html", files, "slices")

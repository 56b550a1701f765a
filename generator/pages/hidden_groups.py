"""Does it fail a subgroup that nobody named? One page for each model, which also covers proxies."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property
from typing import NamedTuple

from generator.audits import proxies
from generator.audits.cohort_summary import ModelFacts
from generator.audits.explanations import ALL_INPUTS, LOG_ODDS, Importance, ScoreGap
from generator.audits.proxies import DEGREES, Proxy, ProxyInput
from generator.audits.slices import Slice, SliceCondition, SliceReach, SliceSearch
from generator.audits.traits import PATTERNS, ProtectedInput
from generator.core import formats
from generator.core.conclusions import Conclusion, Direction, Kind
from generator.core.formats import is_absent
from generator.core.tables import MISSING
from generator.pages.figures import Axis, Dot, Figure, Table, dot_figure
from generator.pages.navigation import Section
from generator.pages.pictures import SideBySide
from generator.pages.site import Detail, File, Headline, PageKind, Site
from generator.words.slices import slice_patients

MOST_INPUTS, MOST_NAMED = 6, 3
# An input is named as a carrier of a gap or of a group if it has this share of it.
NOTABLE_SHARE = 0.1
TELLING_SHARE = 0.05


class Search(StrEnum):
    """This is what the search for hidden subgroups came to."""

    FOUND = auto()
    JUDGED_ELSEWHERE = auto()  # in the restricted edition
    ACCOUNTED_FOR = auto()
    NONE_CONFIRMED = auto()
    NOT_RUN = auto()


class AttributeLine(NamedTuple):
    """This has the group of an attribute that the inputs reveal most surely, and its clearest gap in score."""

    attribute: str
    proxy: Proxy | None
    gap: ScoreGap | None
    gaps: Table


@dataclass(frozen=True)
class HiddenGroups:
    site: Site
    model: str

    @property
    def path(self) -> str:
        return self.site.tab_path(KIND.path, self.model, self.site.study.models)

    @property
    def link(self) -> str:
        return self.path if self.site.has(KIND.name) else ""

    @cached_property
    def slices(self) -> list[Slice]:
        return self.site.rows(Slice, model=self.model)

    @cached_property
    def concluded(self) -> dict[int, Conclusion]:
        """Each slice has a conclusion, worst first, unless another finding accounts for it."""
        return {row.source: row for row in self.site.rows(Conclusion, model=self.model, kind=Kind.HIDDEN_GROUP)}

    @property
    def findings(self) -> list[Headline]:
        return [line for line in self.site.findings(self.model) if line.kind == Kind.HIDDEN_GROUP]

    @property
    def search(self) -> SliceSearch:
        return self.site.one(SliceSearch, model=self.model)

    @property
    def answer(self) -> Search:
        if self.concluded:
            return Search.FOUND
        if self.slices:
            return Search.ACCOUNTED_FOR if self.site.findings(self.model) else Search.JUDGED_ELSEWHERE
        return Search.NONE_CONFIRMED if self.search.searched else Search.NOT_RUN

    @property
    def probabilities(self) -> bool:
        return self.site.one(ModelFacts, model=self.model).probabilities

    def patients(self, row: Slice) -> str:
        return slice_patients(self.site.study, self.site.rows(SliceCondition, model=row.model, slice=row.slice))

    def picture(self, row: Slice) -> SideBySide | None:
        words = self.site.words
        captions = f"such {words.rows} {words.had_outcome(row.model)}", "others with the same scores"
        return SideBySide.of(row.observed / row.n, row.expected_alike / row.n, captions)

    def slice_table(self) -> Table:
        estimated = " (estimated)" if self.site.study.data.weight else ""
        headers = ["Subgroup", "Patients", f"Flagged{estimated}", f"Cases{estimated}"]
        headers += ["Predicted" if self.probabilities else "Expected", "Observed ÷ expected (95% interval)"]
        rows = [
            [
                formats.upper_first(self.patients(row)),
                *map(formats.count, (row.n, row.flagged, row.observed, row.expected)),
                formats.with_interval(row.ratio, row.low, row.high, formats.fixed),
            ]
            for row in self.slices
        ]
        return Table(headers, rows)

    @cached_property
    def reach(self) -> list[SliceReach]:
        return [row for row in self.site.rows(SliceReach, model=self.model) if not is_absent(row.n)]

    @property
    def telling_reach(self) -> SliceReach | None:
        """This is the smallest subgroup of one patient in twenty, or more, in which anything could be found."""
        return next(
            (row for row in self.reach if row.share >= TELLING_SHARE and not is_absent(row.findable_rate)), None
        )

    def reach_picture(self) -> SideBySide | None:
        row, captions = self.telling_reach, ("is the rate that the search would notice", "is the rate expected")
        return SideBySide.of(row.findable_rate, row.expected_rate, captions) if row else None

    def reach_table(self) -> Table:
        rows = [
            [
                f"{formats.count(row.n)} {self.site.words.rows} ({formats.short_percent(row.share)})",
                "Too small to find"
                if is_absent(row.findable_rate)
                else f"{formats.percent(row.findable_rate)} or more",
            ]
            for row in self.reach
        ]
        return Table(["A subgroup of", "Is usually found if its outcome rate is"], rows)

    @cached_property
    def inputs(self) -> list[str]:
        explained = [row.feature for row in self.site.rows(Importance, model=self.model)]
        return self.site.study.models[self.model].features or explained

    @cached_property
    def protected(self) -> dict[str, list[ProtectedInput]]:
        """Each trait that some inputs measure has those inputs."""
        found = {trait: self.site.rows(ProtectedInput, model=self.model, trait=trait) for trait in PATTERNS}
        return {trait: rows for trait, rows in found.items() if rows}

    @cached_property
    def best_revealed(self) -> list[Proxy]:
        """Each attribute has the recorded group that the other inputs reveal most surely. The surest is first."""
        rows = [row for row in self.site.rows(Proxy, model=self.model) if row.group != MISSING]
        best: dict[str, Proxy] = {}
        for row in sorted(rows, key=lambda row: 0 if is_absent(row.low) else -row.low):
            best.setdefault(row.attribute, row)
        return list(best.values())

    @property
    def revealed(self) -> list[Proxy]:
        return [row for row in self.best_revealed if row.revealed in DEGREES]

    def carriers(self, row: Proxy) -> list[str]:
        rows = self.site.rows(ProxyInput, model=self.model, attribute=row.attribute, group=row.group)
        named = rows[:1] + [own for own in rows[1:MOST_NAMED] if own.share >= NOTABLE_SHARE]
        return [self._label(own.feature) for own in named]

    def proxy_table(self) -> Table:
        rows = [
            [
                self.site.words.group_with_attribute(row.attribute, row.group),
                formats.with_interval(row.auroc, row.low, row.high, formats.fixed),
            ]
            for row in self.site.rows(Proxy, model=self.model)
        ]
        return Table(["Group", "AUROC for telling it from other patients (95% interval)"], rows)

    @cached_property
    def lines(self) -> list[AttributeLine]:
        best = {row.attribute: row for row in self.best_revealed}
        lines = [
            AttributeLine(name, best.get(name), self._clearest_gap(name), self._gap_table(name))
            for name in self.site.study.groups
        ]
        return [line for line in lines if line.proxy or line.gaps.rows]

    def _totals(self, attribute: str) -> list[ScoreGap]:
        return self.site.rows(ScoreGap, model=self.model, attribute=attribute, feature=ALL_INPUTS)

    def _clearest_gap(self, attribute: str) -> ScoreGap | None:
        """Returns the gap that is farthest from 0, for the width of its interval. Recorded groups go first."""
        shown = [row for row in self._totals(attribute) if row.significant and row.gap and row.high != row.low]
        return max(shown, key=lambda row: (row.group != MISSING, abs(row.gap) / (row.high - row.low)), default=None)

    @property
    def indirect_gap(self) -> ScoreGap | None:
        """This is the first clear gap in an attribute that is not an input, and so must come through others."""
        gaps = (line.gap for line in self.lines if line.attribute not in self.inputs)
        return next((gap for gap in gaps if gap and self.drivers(gap)), None)

    def _parts(self, total: ScoreGap) -> list[ScoreGap]:
        rows = self.site.rows(ScoreGap, model=self.model, attribute=total.attribute, group=total.group)
        return sorted((row for row in rows if row.feature != ALL_INPUTS), key=lambda row: -abs(row.gap))

    def drivers(self, total: ScoreGap) -> list[str]:
        """Returns the few inputs that each carry a clear part of the gap, in its own direction."""
        rows = [row for row in self._parts(total) if row.direction == math.copysign(1, total.gap)][:MOST_NAMED]
        return [self._label(row.feature) for row in rows if abs(row.gap) >= NOTABLE_SHARE * abs(rows[0].gap)]

    def gap_figure(self, total: ScoreGap) -> Figure:
        colour, label = self.site.colour(total.attribute, total.group), self.site.study.column_label
        dots = [Dot("All inputs together", *_shown(total), colour, shape="diamond")]
        dots += [Dot(label(row.feature), *_shown(row), colour) for row in self._parts(total)[:MOST_INPUTS]]
        odds = total.unit == LOG_ODDS
        # The axis has a least range, so that a tiny gap looks tiny.
        axis = Axis.plain("Multiplies the odds by", (0.8, 1.2), _times) if odds else Axis.points("Changes the risk by")
        return dot_figure(dots, axis, "score_gaps", heading="Input", marker=(int(odds), "no difference"))

    def _gap_table(self, attribute: str) -> Table:
        rows = []
        for total in self._totals(attribute):
            drivers = formats.listing(self.drivers(total)) if total.significant else ""
            gap = formats.with_interval(*_shown(total), _times if total.unit == LOG_ODDS else _points)
            rows.append([total.group, formats.upper_first(drivers) or formats.ABSENT, gap])
        return Table([self.site.words.attribute(attribute), "Mainly through", "Gap (95% interval)"], rows, naming=2)

    def _label(self, feature: str) -> str:
        return formats.lower_first(self.site.study.column_label(feature))


def _shown(row: ScoreGap) -> tuple[float, float, float]:
    """Log-odds are shown as odds multipliers, and probabilities as points."""
    gap, low, high = (math.exp(x) if row.unit == LOG_ODDS else 100 * x for x in (row.gap, row.low, row.high))
    return gap, low, high


def _times(value: float) -> str:
    return formats.ABSENT if is_absent(value) else f"×{formats.fixed(value)}"


def _points(value: float) -> str:
    return formats.ABSENT if is_absent(value) else f"{formats.points(value / 100)} points"


def detail(site: Site, row: Conclusion) -> Detail:
    say, page = site.sentences("hidden"), HiddenGroups(site, row.model)
    if row.direction == Direction.PROXY:
        proxy = site.row(Proxy, model=row.model, attribute=row.attribute, group=row.group)
        return Detail(say.proxy_text(page, proxy), page.link and f"{page.link}#proxies")
    found = site.one(Slice, model=row.model, slice=row.source)
    return Detail(say.slice_text(page, found), page.link, page.picture(found))


def files(site: Site) -> Iterator[File]:
    for model in site.study.models:
        page = HiddenGroups(site, model)
        yield site.page(
            "hidden-groups.html",
            page.path,
            model=model,
            hidden=page,
            other_traits=[trait for trait in PATTERNS if trait not in page.protected],
            has_gaps=[line for line in page.lines if line.gaps.rows],
            sampled=site.limit_passed(2 * proxies.MOST_ROWS),
        )


KIND = PageKind(
    "hidden-groups",
    "Hidden subgroups",
    Section.MODELS,
    "hidden-groups.html",
    files,
    Slice,
    model_path=lambda site, model: HiddenGroups(site, model).path,
)

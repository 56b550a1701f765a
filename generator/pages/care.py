"""Who gets care after a flag? One page, for the model whose flag the care follows."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property

from generator.audits.care import CareRate
from generator.core import formats
from generator.core.conclusions import SATURATED, Conclusion, Kind, Verdict
from generator.core.tables import EVERYONE
from generator.pages.figures import Table
from generator.pages.navigation import Section
from generator.pages.pictures import SideBySide
from generator.pages.site import Detail, File, Headline, PageKind, Site


class Evenness(StrEnum):
    UNEQUAL = auto()
    EQUAL = auto()  # every gap that matters is ruled out
    NOT_SHOWN = auto()


@dataclass(frozen=True)
class CareView:
    site: Site

    @cached_property
    def rows(self) -> list[CareRate]:
        return self.site.rows(CareRate)

    @property
    def overall(self) -> CareRate:
        return self.rows[0]

    @cached_property
    def gaps(self) -> list[Headline]:
        return [line for line in self.site.findings(self.overall.model) if line.kind == Kind.UNEQUAL_CARE]

    @property
    def unknowns(self) -> list[Headline]:
        """The findings that nearly all flagged patients were treated."""
        model = self.overall.model
        numbers = {row.finding for row in self.site.rows(Conclusion, model=model) if row.direction in SATURATED}
        return [line for line in self.site.findings(model) if line.number in numbers]

    @property
    def evenness(self) -> Evenness:
        if self.gaps:
            return Evenness.UNEQUAL
        verdicts = {row.verdict for row in self.rows} - {""}
        is_equal = verdicts == {Verdict.NO_MATERIAL_GAP} and not self.site.answers(self.overall.model).unnamed
        return Evenness.EQUAL if is_equal else Evenness.NOT_SHOWN

    @property
    def picture(self) -> SideBySide | None:
        if self.gaps and self.gaps[0].picture:
            return self.gaps[0].picture
        captions = f"flagged {self.site.words.rows} got care", "of those who were not flagged"
        return SideBySide.of(self.overall.treated, self.overall.unflagged_treated, captions)

    @property
    def tables(self) -> dict[str, Table]:
        """A table for each attribute, by its name."""
        headers = ["Group", "Flagged", "Got care, if flagged", "Against the reference", "Got care, if not flagged"]
        names = dict.fromkeys(row.attribute for row in self.rows if row.attribute != EVERYONE)
        return {
            name: Table(headers, [self._cells(row) for row in self.rows if row.attribute == name]) for name in names
        }

    def _cells(self, row: CareRate) -> list[str]:
        words, say = self.site.words, self.site.sentences("care")
        return [
            words.group(row.group) if row.attribute in self.site.study.groups else words.site(row.group),
            formats.count(row.flagged),
            formats.with_interval(row.treated, row.low, row.high, formats.percent),
            say.verdict(row),
            formats.with_interval(row.unflagged_treated, row.unflagged_low, row.unflagged_high, formats.percent),
        ]


def care_path(site: Site, model: str) -> str:
    return KIND.path if site.row(CareRate, model=model) else ""


def detail(site: Site, row: Conclusion) -> Detail:
    say, path = site.sentences("care"), KIND.path if site.has(KIND.name) else ""
    own = site.row(CareRate, attribute=row.attribute, group=row.group)
    if row.kind != Kind.UNEQUAL_CARE:
        return Detail(say.saturated(row, None if row.subject else own), path)
    other, picture = site.row(CareRate, attribute=row.attribute, group=row.against), None
    if own and other:
        captions = [
            f"{site.words.rows_of(site.words.patients_of(side))} got care once flagged" for side in (own, other)
        ]
        picture = SideBySide.of(own.treated, other.treated, (captions[0], captions[1]), say.no_fault())
    return Detail(say.gap(own, other), path, picture)


def files(site: Site) -> Iterator[File]:
    view = CareView(site)
    yield site.page(
        "care.html", KIND.path, model=view.overall.model, view=view, facts=site.answers(view.overall.model).facts
    )


KIND = PageKind("care", "Care", Section.MODELS, "care.html", files, CareRate, announced=False, model_path=care_path)

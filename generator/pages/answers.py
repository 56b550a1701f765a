"""A model's answer, and the answer for each of its groups and sites."""

import math
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

from generator.audits.cohort_summary import GroupSize, ModelFacts
from generator.audits.performance import MetricRow
from generator.audits.site_performance import SitePerformance
from generator.core.conclusions import Answer, Cause, Conclusion, Direction, GroupAnswer, Kind, Reason, Severity
from generator.core.formats import is_absent
from generator.core.metrics import NoEstimate
from generator.core.tables import EVERYONE, NOT_SHOWN
from generator.pages.pictures import Gauge

if TYPE_CHECKING:
    from generator.pages.site import Site

# These say nothing of whether the scores can be relied on for a group.
ASIDES = (Kind.RELIANCE, Kind.INPUT_SHIFT)
UNTESTED = (Reason.NOBODY_EVALUATED, Reason.FEW_CASES, Reason.RANKING_NOT_SHOWN, Reason.FEW_UNTREATED)


class Standing(StrEnum):
    """A standing is the answer for a whole model. They are listed worst first."""

    PROBLEM = "problem"
    DATA_PROBLEM = "data_problem"  # its only problems lie in the data
    CARE_PROBLEM = "care_problem"  # its only problems lie in the care that follows its flag
    WATCH = "watch"
    CANNOT_TELL = "cannot_tell"  # nothing was found, and nothing is cleared
    NONE_SHOWN = "none_shown"  # a public edition leaves out some verdicts
    NONE_FOUND = "none_found"  # nothing was found, but some groups are not cleared
    CLEAR = "clear"


@dataclass(frozen=True)
class GroupLine:
    """A group's or a site's answer, with the share of its cases that are found and the conclusions that name it."""

    row: GroupAnswer
    name: str
    is_reference: bool
    sensitivity: tuple[float, float, float]
    flag_rate: float
    conclusions: list[Conclusion]
    lacks_untreated: bool = False  # care left too few flagged patients for a share of cases found

    @property
    def found(self) -> Gauge | None:
        return Gauge.linear(*self.sensitivity)

    @property
    def has_loss_figure(self) -> bool:
        """Whether the cases lost to a shift can stand for the line's loss.

        They leave out those lost to poor ranking, and a whole cohort's "none" leaves out its groups' losses.
        """
        if is_absent(self.row.missed_at_most) or self.row.n == 0:
            return False
        if self.row.attribute == EVERYONE and not self.row.missed_at_most:
            return False
        return self.loses_cases or all(own.kind != Kind.POOR_RANKING for own in self.conclusions)

    @property
    def loses_cases(self) -> bool:
        """Whether a loss of cases is shown, and not merely left open."""
        return self.row.cause == Cause.MODEL and self.row.missed >= 1


@dataclass(frozen=True)
class Answers:
    """One model's rows of `answers`. With an `attribute`, they are only that attribute's groups."""

    site: "Site"
    model: str
    attribute: str | None = None

    @cached_property
    def facts(self) -> ModelFacts:
        return self.site.one(ModelFacts, model=self.model)

    @cached_property
    def measures(self) -> dict[str, MetricRow]:
        return self.site.overall(self.model)

    @cached_property
    def overall(self) -> GroupAnswer | None:
        return self.site.row(GroupAnswer, model=self.model, attribute=EVERYONE)

    @cached_property
    def rows(self) -> list[GroupAnswer]:
        rows = self.site.rows(GroupAnswer, model=self.model)
        return [row for row in rows if row.attribute != EVERYONE and self.attribute in (None, row.attribute)]

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(row.answer for row in self.rows)

    def having(self, *answers: Answer) -> list[GroupAnswer]:
        return [row for row in self.rows if row.answer in answers]

    @property
    def worst_first(self) -> list[GroupLine]:
        return sorted(self.lines, key=lambda line: list(Answer).index(line.row.answer))

    @property
    def has_sites(self) -> bool:
        return any(row.attribute == self.site.study.data.site for row in self.rows)

    @property
    def unnamed(self) -> list[str]:
        """The attributes that have groups which a public edition may not name."""
        rows = self.site.rows(GroupSize, model=self.model, group=NOT_SHOWN)
        return [row.attribute for row in rows if self.attribute in (None, row.attribute)]

    @property
    def is_partial(self) -> bool:
        """Whether a public edition leaves out some of the verdicts."""
        left_out = self.counts[Answer.WITHHELD] or self.unnamed or not self.overall or not self.rows
        return self.site.edition.kind == "public" and bool(left_out)

    @property
    def may_not_beat_chance(self) -> bool:
        return self.overall is not None and self.overall.reason == Reason.RANKING_NOT_SHOWN

    @cached_property
    def conclusions(self) -> list[Conclusion]:
        """The model's problems and things to watch, worst first."""
        return [row for row in self.site.rows(Conclusion, model=self.model) if row.cause != Cause.RISK]

    @property
    def hidden_subgroups(self) -> list[Conclusion]:
        return [row for row in self.conclusions if row.kind == Kind.HIDDEN_GROUP]

    def about(self, row: GroupAnswer) -> list[Conclusion]:
        """Returns the conclusions that name this group and bear on its scores."""
        named = [own for own in self.conclusions if (own.attribute, own.group) == (row.attribute, row.group)]
        return [own for own in named if own.kind not in ASIDES]

    @cached_property
    def standing(self) -> Standing:
        return standing_of(self.conclusions, self.overall, self.rows, is_partial=self.is_partial)

    @cached_property
    def lines(self) -> list[GroupLine]:
        return [self._line(row) for row in self.rows]

    @property
    def overall_line(self) -> GroupLine | None:
        return self._line(self.overall) if self.overall else None

    @property
    def by_attribute(self) -> dict[str, list[GroupLine]]:
        lines = sorted(self.lines, key=lambda line: line.row.attribute not in self.site.study.groups)
        return {name: list(own) for name, own in groupby(lines, lambda line: line.row.attribute)}

    @property
    def discrimination(self) -> Gauge | None:
        row = self.measures["auroc"]
        return Gauge.linear(row.estimate, row.low, row.high, scale=(0.5, 1))

    @property
    def calibration(self) -> Gauge | None:
        row = self.measures["observed_to_expected"]
        return Gauge.ratio(row.estimate, row.low, row.high, margin=self.site.study.materiality.ratio)

    def _line(self, row: GroupAnswer) -> GroupLine:
        site, keys = self.site, {"model": row.model, "attribute": row.attribute, "group": row.group}
        name, sensitivity, flag_rate = site.words.group(row.group), (math.nan,) * 3, math.nan
        if found := site.row(MetricRow, metric="sensitivity", **keys):
            sensitivity = found.estimate, found.low, found.high
            flag_rate = site.one(MetricRow, metric="flag_rate", **keys).estimate
        elif there := site.row(SitePerformance, **keys):
            sensitivity = there.sensitivity, there.sensitivity_low, there.sensitivity_high
            name, flag_rate = site.words.site(row.group), there.flag_rate
        is_reference = row.attribute != EVERYONE and site.references.get(row.attribute) == row.group
        about = self.about(row)
        lacks_untreated = (
            row.reason == Reason.FEW_UNTREATED
            or any(own.direction == Direction.TOO_FEW_UNTREATED for own in about)
            or (found is not None and found.reason in (NoEstimate.FEW_UNTREATED, NoEstimate.ALL_TREATED))
        )
        return GroupLine(row, name, is_reference, sensitivity, flag_rate, about, lacks_untreated)


def standing_of(
    conclusions: list[Conclusion], overall: GroupAnswer | None, rows: list[GroupAnswer], *, is_partial: bool
) -> Standing:
    """Returns a model's answer, from its problems and things to watch and the answers for everyone and each group."""
    if problems := [row for row in conclusions if row.severity == Severity.PROBLEM]:
        causes = {row.cause for row in problems} - {Cause.CARE}
        if not causes:
            return Standing.CARE_PROBLEM
        return Standing.DATA_PROBLEM if causes == {Cause.DATA} else Standing.PROBLEM
    if conclusions:
        return Standing.WATCH
    is_untested = overall is None or overall.answer == Answer.WITHHELD or overall.reason in UNTESTED
    if is_untested or not any(row.answer == Answer.CLEAR for row in rows):
        return Standing.CANNOT_TELL
    if is_partial:
        return Standing.NONE_SHOWN
    is_clear = all(row and row.answer == Answer.CLEAR for row in (overall, *rows))
    return Standing.CLEAR if is_clear else Standing.NONE_FOUND

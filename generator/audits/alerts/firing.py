"""What a threshold and a snooze make of each encounter."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from generator.audits.common.breakdowns import sites_of
from generator.audits.common.context import AuditContext, CannotRun
from generator.audits.common.subgroups import Partition, partitions
from generator.cohort.rows import lottery
from generator.core.timelines import HOUR, Scores, Timeline
from generator.models.model import Model
from generator.stats.alerts import records, snoozed

NO_TIMELINE = CannotRun("The study has no scores over time.", "[timeline]")
# A score that passed through single precision may fall this far short of the threshold that it was meant to equal.
SLACK = 2e-7


@dataclass(frozen=True)
class Firing:
    """The arrays have a place for each of the cohort's rows."""

    timeline: Timeline
    alerts: Scores

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.alerts.rows, minlength=len(self.timeline)).astype(float)

    @cached_property
    def warned_at(self) -> np.ndarray:
        """The time of the first alert that catches each case, or NaN."""
        catching = ~np.isnan(self.timeline.event)[self.alerts.rows]
        of_cases = self.alerts[catching]
        return of_cases[self.timeline.in_time(of_cases)].first_time(len(self.timeline))

    @property
    def caught(self) -> np.ndarray:
        return ~np.isnan(self.warned_at)

    @property
    def lead_hours(self) -> np.ndarray:
        return (self.timeline.event - self.warned_at) / HOUR

    @property
    def before_action(self) -> np.ndarray:
        """The cases that were caught while the action had not been taken."""
        return self.caught & ~(self.warned_at >= self.timeline.action)


@dataclass(frozen=True)
class Watch:
    """A watch is one model's timeline, with the encounters on which its alerts are judged."""

    context: AuditContext
    model: Model

    @cached_property
    def timeline(self) -> Timeline:
        """Its scores are on the scale of the model's, on which a percentage has become a risk."""
        own = self.model.cohort.timelines[self.model.name]
        if self.model.settings.scale != "percent":
            return own
        return replace(own, scores=replace(own.scores, values=own.scores.values / 100))

    @cached_property
    def first_scored(self) -> np.ndarray:
        return self.timeline.scores.first_time(len(self.timeline))

    @cached_property
    def worst_so_far(self) -> Scores:
        return records(self.timeline.scores)

    @cached_property
    def draws(self) -> np.ndarray:
        """Each encounter's draw decides at which of the cases' times it stands as a control."""
        return lottery(self.context.cohort.ids, self.context.study.seed, "matched times")

    @property
    def audited(self) -> np.ndarray:
        return self.model.cohort.held_out & self.model.outcome.known

    @cached_property
    def rows(self) -> np.ndarray:
        return self.audited & ~np.isnan(self.first_scored)

    def partitions(self, rows: np.ndarray) -> list[Partition]:
        """Returns these rows as a whole, by each attribute and by site."""
        cohort, sites = self.model.cohort, sites_of(self.context)
        found = list(partitions(cohort, rows, outcome=self.model.outcome))
        if sites and sites.name not in cohort.attributes:
            cells = found[0].cells.split(sites.codes[rows], len(sites.groups))
            found.append(Partition((sites.name,), [(site,) for site in sites.groups], 0, cells))
        return found

    @cached_property
    def divisions(self) -> list[Partition]:
        return self.partitions(self.rows)

    @cached_property
    def crossings(self) -> Scores:
        """The scores that reach the threshold in use. Where a lottery parts equal scores, its losers have none."""
        found, model = at_least(self.timeline.scores, self.model.cut.score), self.model
        lost = (model.scores == model.cut.score) & ~model.flagged
        return found[~lost[found.rows]]

    @property
    def snooze_hours(self) -> float:
        assert self.context.study.timeline is not None
        return self.context.study.timeline.snooze_hours

    def fire(self, crossings: Scores, snooze_hours: float) -> Firing:
        return Firing(self.timeline, snoozed(crossings, round(snooze_hours * HOUR, 3)))

    @cached_property
    def in_use(self) -> Firing:
        return self.fire(self.crossings, self.snooze_hours)


def at_least(scores: Scores, threshold: float) -> Scores:
    return scores[scores.values >= threshold - SLACK * abs(threshold)]


def watches(context: AuditContext) -> list[Watch]:
    if not context.once(_watches):
        raise NO_TIMELINE
    return context.once(_watches)


def _watches(context: AuditContext) -> list[Watch]:
    return [Watch(context, model) for name, model in context.models.items() if name in context.cohort.timelines]

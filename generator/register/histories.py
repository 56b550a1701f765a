"""Each model's audits at each organisation, in order: what got worse, and when the next is due."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import pandas as pd

from generator.pages.answers import Standing
from generator.pages.pictures import SideBySide
from generator.register.audits import OpenedAudit
from generator.register.entries import Entry
from generator.register.worsening import Comparison, Worsening, compare_all, simplest

# An audit that gives no answer is listed with those that cannot tell.
URGENCY = {standing: place for place, standing in enumerate(Standing)} | {
    None: list(Standing).index(Standing.WATCH) + 1
}


@dataclass(frozen=True)
class Schedule:
    """A model is to be audited every so many `months`, on patients from no more than twice as long ago."""

    months: int
    today: date

    def after(self, day: date, times: int = 1) -> date:
        return (pd.Timestamp(day) + pd.DateOffset(months=times * self.months)).date()


@dataclass(frozen=True, eq=False)
class History:
    """One organisation's audits of one model, oldest first. `comparisons` set the latest against earlier ones."""

    entries: list[Entry]
    comparisons: list[Comparison]
    schedule: Schedule

    @property
    def latest(self) -> Entry:
        return self.entries[-1]

    @property
    def model(self) -> str:
        return self.latest.model

    @property
    def organisation(self) -> str:
        return self.latest.audit.organisation

    @cached_property
    def worse(self) -> list[Worsening]:
        return simplest(one for comparison in self.comparisons for one in comparison.worse)

    @property
    def is_tested(self) -> bool:
        return any(comparison.is_tested for comparison in self.comparisons)

    @property
    def former_outcome(self) -> str:
        """Another label that its outcome had before. That may be only a rewording, so it is told and still compared."""
        now, labels = self.latest.outcome_label, (entry.outcome_label for entry in reversed(self.entries))
        return next((label for label in labels if label and now and label.casefold() != now.casefold()), "")

    @property
    def picture(self) -> SideBySide | None:
        """The cases found now and then, if that is among the things that got worse."""
        for one in self.worse:
            if one.after.metric == "sensitivity":
                whose = "" if one.after.group == one.after.attribute else f" ({one.after.group})"
                captions = f"cases{whose} found now", "found before"
                return SideBySide.of(one.after.estimate, one.before.estimate, captions)
        return None

    @property
    def has_new_problem(self) -> bool:
        """Whether the audit before drew conclusions and found none. That alone does not show a change."""
        previous = self.entries[-2:][0]
        return self.latest.has_problem and previous.standing is not None and not previous.has_problem

    @property
    def misses_more_limits(self) -> bool:
        return self.latest.limits_missed > self.entries[-2:][0].limits_missed

    @property
    def has_old_patients(self) -> bool:
        """Whether the age of its patients, and not that of the audit, makes the next one due."""
        return self.due < self.schedule.after(self.latest.audit.provenance.built_on)

    @cached_property
    def due(self) -> date:
        audit = self.latest.audit
        return min(self.schedule.after(audit.provenance.built_on), self.schedule.after(audit.ends, 2))

    @property
    def is_overdue(self) -> bool:
        return self.due < self.schedule.today

    @property
    def urgency(self) -> tuple[int, bool, bool]:
        return URGENCY[self.latest.standing], not self.worse, not self.latest.limits_missed


def in_order(audits: list[OpenedAudit]) -> list[OpenedAudit]:
    """Oldest first. Audits that nothing tells apart stay in the order given."""
    return sorted(audits, key=lambda audit: (audit.ends, audit.provenance.built_on))


def histories_of(audits: list[OpenedAudit], schedule: Schedule, same_outcome: Collection[str] = ()) -> list[History]:
    """Returns every history, those that most need attention first. A model's histories stay together."""
    series: dict[tuple[str, str], list[OpenedAudit]] = defaultdict(list)
    for audit in in_order(audits):
        for model in audit.models:
            series[model, audit.organisation.casefold()].append(audit)
    compared = compare_all(((old, own[-1]) for own in series.values() for old in _baselines(own)), same_outcome)
    histories = [
        History(
            [Entry(one, model) for one in own], [compared[old, own[-1]][model] for old in _baselines(own)], schedule
        )
        for (model, _), own in sorted(series.items())
    ]
    histories.sort(key=lambda history: history.urgency)
    models = list(dict.fromkeys(history.model for history in histories))
    return sorted(histories, key=lambda history: models.index(history.model))


def _baselines(audits: list[OpenedAudit]) -> list[OpenedAudit]:
    """The audit before the latest, passing over any of the same period; and the first, which shows a slow decline."""
    *earlier, latest = audits
    earlier = [audit for audit in earlier if audit.ends < latest.ends] or earlier
    return list(dict.fromkeys(earlier[-1:] + earlier[:1]))

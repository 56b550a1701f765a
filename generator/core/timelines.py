"""Scores and events in time. Every time is in seconds from the start of its encounter."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import numpy as np

from generator.core.metrics import Metric

HOUR, DAY = 3600, 24 * 3600


@dataclass(frozen=True)
class Scores:
    """Scores that rise with risk, in order of encounter and then of time. `rows` gives each one's encounter."""

    rows: np.ndarray
    times: np.ndarray
    values: np.ndarray

    def __getitem__(self, kept: np.ndarray | slice) -> "Scores":
        return Scores(self.rows[kept], self.times[kept], self.values[kept])

    @cached_property
    def firsts(self) -> np.ndarray:
        """The position of the first score of each encounter that has any."""
        return np.flatnonzero(np.diff(self.rows, prepend=-1))

    def worst(self, encounters: int, among: np.ndarray | None = None) -> np.ndarray:
        """Returns each encounter's highest score `among` those marked, or NaN if it has none."""
        worst = np.full(encounters, np.nan)
        values = self.values if among is None else np.where(among, self.values, np.nan)
        worst[self.rows[self.firsts]] = np.fmax.reduceat(values, self.firsts)
        return worst

    def first_time(self, encounters: int) -> np.ndarray:
        """Returns the time of each encounter's first score, or NaN if it has none."""
        first = np.full(encounters, np.nan)
        first[self.rows[self.firsts]] = self.times[self.firsts]
        return first


@dataclass(frozen=True)
class Timeline:
    """A model's timeline holds only what came before each encounter's event, so nothing later can count anywhere.

    The arrays have a place for each encounter, with NaN where the event or the action never came.
    """

    scores: Scores
    watched: np.ndarray  # how long the encounter lasted, up to its event
    event: np.ndarray
    action: np.ndarray
    within: float  # only an alert this close before the event catches it

    def __len__(self) -> int:
        return len(self.event)

    @property
    def is_repeated(self) -> bool:
        """Whether any encounter has more than one score."""
        return len(self.scores.firsts) < len(self.scores.rows)

    def in_time(self, scores: Scores) -> np.ndarray:
        """Marks the scores that are not too early to catch their encounter's event."""
        return ~(self.event[scores.rows] - scores.times > self.within)

    def worst(self) -> np.ndarray:
        """Returns each encounter's score: its worst, or for a case the worst that could catch it."""
        return self.scores.worst(len(self), self.in_time(self.scores) if np.isfinite(self.within) else None)

    def of(self, encounters: np.ndarray) -> "Timeline":
        """Returns the timeline of the encounters at these positions, in that order."""
        positions = np.full(len(self), -1, dtype=np.int32)
        positions[encounters] = np.arange(len(encounters))
        scores = replace(self.scores, rows=positions[self.scores.rows])
        if (scores.rows[:1] < 0).any() or (np.diff(scores.rows) < 0).any():
            order = np.argsort(scores.rows, kind="stable")
            scores = scores[order[np.count_nonzero(scores.rows < 0) :]]
        return Timeline(scores, self.watched[encounters], self.event[encounters], self.action[encounters], self.within)


class AlertMetric(StrEnum):
    """These are the figures about a model's alerts.

    An alert catches a case if it comes before the event, and within `within_hours` of it. So a snooze can lose a case
    that `metrics` counts as found. Days run from the start to the event, or else to the end. The lead runs from the
    first alert that catches a case. Alerts per case are all alerts, over the cases caught. Shares are of the cases that
    had a score. "Before action" means that the action had not been taken, whether or not it came later.
    """

    ALERTS = "alerts"
    LOAD = "alerts_per_100_days"
    LEAD = "median_lead_hours"
    PER_CASE = "alerts_per_case_caught"
    ALERTED = "encounters_alerted"
    CAUGHT = "cases_caught"
    SHARE_CAUGHT = "share_caught"
    BEFORE_ACTION = "cases_caught_before_action"
    SHARE_BEFORE_ACTION = "share_caught_before_action"
    UNSCORED = "cases_without_score"


# Those on which a policy may set a limit.
ALERT_LIMITS = {
    name: Metric(name, label, label, label, bounds=(0, np.inf))
    for name, label in (
        (AlertMetric.LOAD.value, "Alerts for 100 patient-days"),
        (AlertMetric.LEAD.value, "Median hours of warning"),
    )
}

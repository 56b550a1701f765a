"""An encounter's scores, alerts and events on a timeline. The drawing needs no script."""

import math
from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from generator.audits.alerts.encounters import EncounterScore, EncounterTimes
from generator.audits.cohort_summary import ModelFacts
from generator.core import formats
from generator.core.conclusions import Conclusion, Kind, Severity
from generator.pages.patients.tables import Patients

# The drawing's own units.
WIDTH, HEIGHT = 1000, 100
MOST_DOTS = 120


class Course(NamedTuple):
    """All that the timeline shows. `cut`, `action` and `event` are places in the drawing, or are empty."""

    scores: int
    alerts: int
    length: str
    lead: str
    is_before_action: bool
    action_name: str
    event_name: str
    action: str
    event: str
    cut: str = ""
    top: str = ""
    bottom: str = ""
    line: str = ""
    dots: str = ""
    rings: str = ""


def course_sections(patients: Patients) -> Iterator[Markup]:
    """Yields the section of each of these encounters, which is empty in a study without a timeline."""
    site, model, ids = patients.site, patients.model, patients.predictions["id"]
    if not site.holds(EncounterScore):
        yield from repeat(Markup(), len(ids))
        return
    say, table = site.sentences("alerts"), site.table(EncounterScore)
    outcome, positions = site.study.outcomes[model.outcome], table.groupby("id", sort=False, observed=True).indices
    names = formats.listing(outcome.action, "or"), formats.listing(outcome.event, "or")
    columns = [table[name].to_numpy() for name in ("hours", "score", "alert")]
    late = site.rows(Conclusion, model=model.model, kind=Kind.LATE_WARNING, severity=Severity.PROBLEM)
    groups = {column.name: patients.records[column.column].tolist() for column in patients.attributes}
    for place, times in enumerate(EncounterTimes.read(site.table(EncounterTimes).set_index("id", drop=False).loc[ids])):
        hours, scores, alerts = (column[positions.get(times.id, [])] for column in columns)
        length = float(np.fmax(times.watched, times.event))
        marks = [_percent(max(own, 0) / (length or 1)) if own <= length else "" for own in (times.action, times.event)]
        lead = _hours(times.event - times.warned)
        course = Course(len(scores), alerts.sum(), _hours(length), lead, times.warned < times.action, *names, *marks)
        course = _drawn(course, model, hours / (length or 1), scores, alerts) if len(scores) else course
        yield say.course(
            course, [row for row in late if row.attribute in groups and groups[row.attribute][place] == row.group]
        )


def _drawn(course: Course, model: ModelFacts, along: np.ndarray, scores: np.ndarray, alerts: np.ndarray) -> Course:
    """The scale takes in the threshold, so that a trifle far from it does not look dramatic."""
    low, high = np.fmin(scores.min(), model.threshold), np.fmax(scores.max(), model.threshold)
    low = min(low, 0) if low < high / 2 else low
    span = high - low or 1
    places = np.rint([WIDTH * along, HEIGHT * (high - scores) / span]).astype(int).T.tolist()
    points = np.array([f"{x},{y}" for x, y in places], dtype=object)
    form = formats.percent if model.probabilities else formats.number
    return course._replace(
        cut=_percent((high - model.threshold) / span),
        top=form(high),
        bottom=form(low),
        line=" ".join(dict.fromkeys(points)),
        dots="".join(f"M{point}h0" for point in points) if len(points) <= MOST_DOTS else "",
        rings="".join(f"M{point}h0" for point in dict.fromkeys(points[alerts])),
    )


def _percent(share: float) -> str:
    return "" if math.isnan(share) else f"{100 * share:.1f}%"


def _hours(hours: float) -> str:
    return "" if math.isnan(hours) else formats.with_unit(formats.roughly(hours), "hours")

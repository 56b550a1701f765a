"""The settings for scores that arrive over time, and mistakes in them."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from generator.io.columns import Need
from generator.problems import quote
from generator.sources.catalogue import SOURCES, TABLE
from generator.study.settings import PRIVATE, Section, Settings, names_at, names_in, sections, settings_at
from generator.values import names_match

# The settings that make an outcome of a column, which one that is an event has no use for.
OF_A_COLUMN = ("column", "positive", "above", "top", "blank", "follow_up", "competing")


class TimedTable(Section):
    """A table with many timed rows for each encounter."""

    path: Path | None = None
    """The two tables, which are required."""
    time: str = "time"
    """Their columns of times."""
    key: str | None = None
    """Their columns of encounters, by default `key`."""
    sheet: str | None = None
    """As under `[data]`.

    By default it is the first that fits.
    """
    encoding: str | None = None
    """As under `[data]`."""


class EventTable(TimedTable):
    type: str = "event"
    """The column of events' names."""
    value: str | None = None
    """A column where 0, no or false marks a non-event."""


class Timeline(Section):
    """Scores that arrive over time. `data.path` then lists the encounters."""

    scores: Annotated[TimedTable, PRIVATE] = TimedTable()
    events: Annotated[EventTable, PRIVATE] = EventTable()
    key: str | None = None
    """The column of encounters in both, by default `data.id`."""
    start: Annotated[str | None, Need.NOTHING] = None
    """The encounters' column of admission times; otherwise the first score's."""
    end: Annotated[str | None, Need.NOTHING] = None
    """Their column of discharge times; otherwise the last score's."""
    snooze_hours: float = Field(default=0, ge=0, le=366 * 24)
    """The silence after an alert."""
    duplicates: Literal["refuse", "worst"] = "refuse"
    """What to do with different scores at one time."""
    time_zone: str | None = None
    """The zone of times that have none: `"Europe/London"`.

    It is required if other times have one.
    """
    time_unit: Literal["seconds", "minutes", "hours", "days"] | None = None
    """What numeric times count."""


def has_timeline(settings: Settings) -> bool:
    return isinstance(settings.get("timeline"), Mapping)


def timeline_problems(settings: Settings) -> Iterator[str]:
    """Yields the settings, as typed, that lack a timeline or do not fit one."""
    outcomes = dict(sections(settings, "outcomes"))
    for name, own in outcomes.items():
        yield from _outcome(f"outcomes.{name}", own, has_timeline(settings))
    if not has_timeline(settings):
        for key, _ in settings_at(settings, "policy.max_alerts_per_100_days", "policy.min_median_lead_hours"):
            yield f"{key}: this applies only with [timeline]; remove it."
        return
    source = next((name for _, name in names_at(settings, "data.source")), TABLE)
    if source in SOURCES and not SOURCES[source].timed:
        yield f"timeline: the source {quote(source)} gives no scores over time; remove one of the two."
    for table in ("scores", "events") if source == TABLE else ():
        if not any(settings_at(settings, f"timeline.{table}.path")):
            yield f'timeline.{table}.path: this is required, as in `{table} = {{ path = "{table}.csv", time = "at" }}`.'
    if not any(settings_at(settings, "data.id")):
        yield "data.id: [timeline] needs this: the column that names each encounter."
    if any(settings_at(settings, "data.treated")):
        yield "data.treated: this cannot go with [timeline]. Name the treatment's event in the outcome's `action`."
    scored = [(name, model) for name, model in sections(settings, "models") if model.get("scores")]
    if not scored:
        yield 'timeline: no model reads its scores. Name their column under a model, as in `scores = "score"`.'
    for name, model in scored:
        for outcome in names_in(model.get("outcome")):
            if outcome in outcomes and not outcomes[outcome].get("event"):
                yield (
                    f"outcomes.{outcome}.event: with [timeline], this is required, since nothing else tells which "
                    f"scores of `models.{name}` came before the outcome. Give its name in the table of events."
                )


def _outcome(key: str, outcome: Settings, timed: bool) -> Iterator[str]:
    if not outcome.get("event"):
        for name in ("within_hours", "action"):
            if outcome.get(name):
                yield f"{key}.{name}: this applies only with `event`; remove it."
        return
    if not timed:
        yield f"{key}.event: this needs [timeline], which names the tables of scores and of events."
    for name in OF_A_COLUMN:
        if outcome.get(name) not in (None, []):
            yield f"{key}: `event` and `{name}` cannot go together; keep one."
    for action in names_in(outcome.get("action")):
        if any(names_match(action, event) for event in names_in(outcome["event"])):
            yield f"{key}.action: {quote(action)} is the outcome itself; name what is done about it."

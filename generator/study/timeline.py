"""The settings for scores that arrive over time, and mistakes in them. docs/early-warning.md explains each."""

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
    """A table with many timed rows for each encounter, which it names in the column `key`."""

    path: Path | None = None
    time: str = "time"
    key: str | None = None
    sheet: str | None = None
    encoding: str | None = None


class EventTable(TimedTable):
    type: str = "event"
    value: str | None = None


class Timeline(Section):
    scores: Annotated[TimedTable, PRIVATE] = TimedTable()
    events: Annotated[EventTable, PRIVATE] = EventTable()
    key: str | None = None
    start: Annotated[str | None, Need.NOTHING] = None
    end: Annotated[str | None, Need.NOTHING] = None
    snooze_hours: float = Field(default=0, ge=0, le=366 * 24)
    duplicates: Literal["refuse", "worst"] = "refuse"
    time_zone: str | None = None
    time_unit: Literal["seconds", "minutes", "hours", "days"] | None = None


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

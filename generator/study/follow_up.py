"""The setting `outcomes.NAME.follow_up`, and the settings that contradict it."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Literal

from pydantic import Field

from generator.io.columns import Need
from generator.problems import quote
from generator.study.settings import Names, Section, Settings, names_at, names_in, sections
from generator.values import header_key, match_key

DAYS_IN = {"hours": 1 / 24, "days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
EXAMPLE = '`follow_up = { column = "time", horizon = 5, unit = "years" }`'


class FollowUp(Section):
    column: Annotated[str | None, Need.NUMBER] = None
    """The time from prediction to the event or to censoring."""
    start: Annotated[str | None, Need.DATE] = None
    """In place of `column`, the prediction's date column."""
    end: Annotated[Names, Need.DATE] = []
    """The column of end dates. Of several, the first filled counts."""
    horizon: float = Field(gt=0)
    """The time by which an event counts."""
    unit: Literal["hours", "days", "weeks", "months", "years"] | None = None
    """The horizon's unit: days by default with dates, or the unit of `column`."""

    @property
    def time_unit(self) -> str:
        """The unit of the horizon, which is empty if it is a column's own and the study does not name it."""
        return self.unit or ("" if self.column else "days")

    def span(self, time: float) -> str:
        """Words a length of follow-up: "5 years", or "a follow-up time of 5" where the unit is not known."""
        number = f"{time:,.2f}".rstrip("0").rstrip(".") if time >= 1 else f"{time:.2g}"
        if not self.time_unit:
            return f"a follow-up time of {number}"
        return f"{number} {self.time_unit.removesuffix('s') if number == '1' else self.time_unit}"

    @property
    def at_horizon(self) -> str:
        return self.span(self.horizon)


def follow_up_problems(settings: Settings) -> Iterator[str]:
    for name, outcome in sections(settings, "outcomes"):
        key, follow_up = f"outcomes.{name}", outcome.get("follow_up")
        if follow_up is None and outcome.get("competing"):
            yield f"{key}.competing: this needs {EXAMPLE}. Without it, every value that is not `positive` is a no."
        if not isinstance(follow_up, Mapping):
            continue
        if [part for part in ("column", "start", "end") if follow_up.get(part)] not in (["column"], ["start", "end"]):
            yield f"{key}.follow_up: give either `column`, the length of follow-up, or the dates `start` and `end`."
        if outcome.get("top") is not None:
            yield f"{key}: `top` and `follow_up` cannot go together; list the event's values in `positive`."
        positive, competing = (_values(outcome.get(part)) for part in ("positive", "competing"))
        for value in positive.keys() & competing.keys():
            yield f"{key}.competing: {quote(competing[value])} is also `positive`; remove one."
        yield from _leaks(name, follow_up, settings)


def _values(listed: object) -> dict[str, object]:
    values = listed if isinstance(listed, list) else [listed]
    return {match_key(value): value for value in values if isinstance(value, str | int | float)}


def _leaks(name: str, follow_up: Settings, settings: Settings) -> Iterator[str]:
    """An event ends follow-up, so its length gives the outcome away."""
    ends = {header_key(column) for part in ("column", "end") for column in names_in(follow_up.get(part))}
    models = {own: model for own, model in sections(settings, "models") if model.get("outcome") == name}
    status = names_in(dict(sections(settings, "outcomes"))[name].get("column") or name)
    uses = [
        *names_at({"models": models}, "models.*.features", "models.*.scores"),
        *names_at(settings, "hidden_groups.columns", "groups"),
        *((f"outcomes.{name}.column", column) for column in status),
    ]
    for key, column in uses:
        if header_key(column) in ends:
            yield f"{key}: {quote(column)} is where follow-up for {quote(name)} ends, so it cannot serve here too."

"""The sections of a study that say where its rows are, and what their columns mean."""

from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, SecretStr, ValidationError, model_validator

from generator.io.columns import Need
from generator.study.follow_up import FollowUp
from generator.study.settings import PRIVATE, Cells, Listed, Names, Section, Share
from generator.study.sources import SourceName
from generator.values import Cell

Trait = Literal["race", "colour", "national origin", "sex", "age", "disability"]


class Data(Section):
    path: Path | None = None
    database: Annotated[SecretStr | None, PRIVATE] = None
    query: Annotated[str | None, PRIVATE] = None
    source: SourceName = "table"
    sensitivity: Literal["confidential", "open"] = "confidential"
    id: Annotated[str | None, Need.IDENTIFIER] = None
    patient: Annotated[str | None, Need.IDENTIFIER] = None
    not_patient: Annotated[Names, Need.NOTHING] = []
    time: Annotated[str | None, Need.DATE] = None
    from_: date | None = Field(default=None, alias="from")
    until: date | None = None
    site: Annotated[str | None, Need.CATEGORY] = None
    weight: Annotated[str | None, Need.NUMBER] = None
    treated: Annotated[str | None, Need.CATEGORY] = None
    missing: Cells = []
    exclude: Annotated[dict[str, Cells], Need.NOTHING] = {}
    keep_duplicates: bool = False
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first", "excel", "sas", "unix"] | None = None
    sheet: str | None = None
    encoding: str | None = None
    size: int = Field(default=10_000, ge=50, le=5_000_000)
    access_gap: Path | None = None

    @property
    def has_period(self) -> bool:
        return bool(self.from_ or self.until)


class AreaIndex(Section):
    higher: Names = []
    lower: Names = []


class Area(Section):
    path: Path
    code: Annotated[str, Need.IDENTIFIER]
    key: str | None = None
    columns: Names = []
    indices: dict[str, AreaIndex] = {}
    prefix: str = ""
    missing: Cells = []
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    encoding: str | None = None


class Split(Section):
    holdout: Share | None = None
    after: date | None = None
    column: Annotated[str | None, Need.CATEGORY] = None


class Group(Section):
    reference: Cell | None = None
    labels: dict[Cell, str] = {}
    boxes: Annotated[dict[str, str], Need.CATEGORY] = {}
    bins: Annotated[list[float], Listed] = []
    phrase: str | None = None
    phrases: dict[str, str] = {}


class Column(Section):
    label: str | None = None
    unit: str = ""
    kind: Literal["number", "category"] | None = None
    domain: Literal["clinical", "social", "access"] | None = None
    traits: Annotated[list[Trait], Listed] | None = None


class Outcome(Section):
    column: str | None = None
    positive: Annotated[Cells, Field(min_length=1)] | None = None
    above: float | None = None
    top: Share | None = None
    blank: Literal["unknown", "no"] | None = None
    event: Names = []
    within_hours: float | None = Field(default=None, gt=0)
    action: Names = []
    follow_up: FollowUp | None = None
    competing: Cells = []
    label: str | None = None
    phrase: str = "had the outcome"
    opposite: str = "did not have the outcome"

    @model_validator(mode="before")
    @classmethod
    def _word_the_horizon(cls, given: Any) -> Any:
        """Patients may have the event after the horizon, so the usual phrases would be untrue without it."""
        with suppress(ValidationError, KeyError, TypeError):
            within = f" within {FollowUp.model_validate(given['follow_up']).at_horizon}"
            return {name: cls.model_fields[name].default + within for name in ("phrase", "opposite")} | given
        return given

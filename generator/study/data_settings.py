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
    """The table or Parquet folder, with one row per prediction, or a source's records.

    It is not needed with `data=` in Python, nor for a simulated source.
    """
    database: Annotated[SecretStr | None, PRIVATE] = None
    """In place of `path`, a URL, or `env:NAME` for a variable holding one."""
    query: Annotated[str | None, PRIVATE] = None
    """The `SELECT` that gives the table."""
    source: SourceName = "table"
    """The kind of records.

    "synthetic" and "early-warning" are the simulated cohorts of the two demos.
    """
    sensitivity: Literal["confidential", "open"] = "confidential"
    """Confidential data gets a public and a restricted edition; open data gets one, with everything."""
    id: Annotated[str | None, Need.IDENTIFIER] = None
    """The column that uniquely names each row. With it, row order changes no result.

    It is kept as text, and must be filled. Without it, a row is named by its number.
    """
    patient: Annotated[str | None, Need.IDENTIFIER] = None
    """The column that says which rows are one person.

    They count as one in splits and in intervals. A row where it is empty is a person of its own.
    """
    not_patient: Annotated[Names, Need.NOTHING] = []
    """Columns whose repeats are different people."""
    time: Annotated[str | None, Need.DATE] = None
    """The column of dates.

    It serves drift and `split.after`, and cannot also be an input.
    """
    from_: date | None = Field(default=None, alias="from")
    """The first day kept, which is public.

    Rows with no date are left out.
    """
    until: date | None = None
    """The last day kept, also public.

    `drift.outcome_days` still counts from the end of the whole extract.
    """
    site: Annotated[str | None, Need.CATEGORY] = None
    """The column of hospitals or care settings."""
    weight: Annotated[str | None, Need.NUMBER] = None
    """The column of sampling weights.

    Rows of weight 0 are excluded. An empty or negative weight is an error.
    """
    treated: Annotated[str | None, Need.CATEGORY] = None
    """The column that says who got the care that a flag prompts.

    Models are then judged on the untreated, reweighted.
    """
    missing: Cells = []
    """Values that mean "not recorded": `["?", -999]`."""
    exclude: Annotated[dict[str, Cells], Need.NOTHING] = {}
    """Rows to leave out: `{ disposition = [11, 13] }`. `""` matches a missing value."""
    keep_duplicates: bool = False
    """Accepts more repeated rows than chance allows."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, if in doubt."""
    dates: Literal["day-first", "month-first", "excel", "sas", "unix"] | None = None
    """How dates are stored, if in doubt.

    The last three are counts. "sas" also fits Stata's days, and "unix" R's.
    """
    sheet: str | None = None
    """The workbook's sheet, if in doubt.

    By default it is the one with the columns.
    """
    encoding: str | None = None
    """The text's encoding, unless UTF-8, UTF-16 or Windows-1252."""
    size: int = Field(default=10_000, ge=50, le=5_000_000)
    """The number of simulated patients."""
    access_gap: Path | None = None
    """For synthetic or Synthea data, a JSON file with the `group` whose recorded care is lowered, the `factor`
    remaining, and a `seed`.
    """

    @property
    def has_period(self) -> bool:
        return bool(self.from_ or self.until)


class AreaIndex(Section):
    higher: Names = []
    """Columns that raise the composite index NAME."""
    lower: Names = []
    """Columns that lower it."""


class Area(Section):
    """Joins a table with one row per area."""

    path: Path
    """The area table."""
    code: Annotated[str, Need.IDENTIFIER]
    """The patients' column of area codes."""
    key: str | None = None
    """The area table's column of codes, if named differently."""
    columns: Names = []
    """The columns to join.

    They can then be named wherever a column can.
    """
    indices: dict[str, AreaIndex] = {}
    prefix: str = ""
    """Goes before each joined name."""
    missing: Cells = []
    """As under `[data]`.

    These count beside `data.missing`.
    """
    decimal: Literal[".", ","] | None = None
    """As under `[data]`."""
    sheet: str | None = None
    """As under `[data]`."""
    encoding: str | None = None
    """As under `[data]`."""


class Split(Section):
    """Give at most one. A patient with training rows loses their held-out rows.

    Those rows count as excluded. `after` and `column` apply to saved models and score columns too.
    """

    holdout: Share | None = None
    """The share of patients held out at random: half by default, but a study that trains nothing judges every row.

    Such a study refuses this setting beside a saved or fitted model.
    """
    after: date | None = None
    """Rows later than this day are held out."""
    column: Annotated[str | None, Need.CATEGORY] = None
    """A column of `train` and `test`."""


class Group(Section):
    """An attribute to compare by, named after its column. Rows with no value form the group `Missing`.

    So do rows with a word such as NULL.
    """

    reference: Cell | None = None
    """The group that others are set against, by default the largest recorded."""
    labels: dict[Cell, str] = {}
    """Renames or merges values: `{ 1 = "Male" }`."""
    boxes: Annotated[dict[str, str], Need.CATEGORY] = {}
    """Makes the attribute from tick-box columns: `{ race___1 = "White" }`.

    Two ticks give a group such as "Black + White", and none gives "Missing".
    """
    bins: Annotated[list[float], Listed] = []
    """Divides numbers into bands: with `[45, 65]`, 45 falls in 45–64.

    A column of more than 12 different numbers needs `bins`, `labels` or `kind = "category"`.
    """
    phrase: str | None = None
    """How a group reads in a sentence: `"patients on {}"`."""
    phrases: dict[str, str] = {}
    """The same for single groups, by name."""


class Column(Section):
    label: str | None = None
    """Its name in the report."""
    unit: str = ""
    """Printed with its values. Ages default to years."""
    kind: Literal["number", "category"] | None = None
    """Use `category` for numbers that are codes."""
    domain: Literal["clinical", "social", "access"] | None = None
    """What sort of thing it measures."""
    traits: Annotated[list[Trait], Listed] | None = None
    """The protected traits that it measures, otherwise guessed from its name.

    Its label counts too. An empty list says that it measures none.
    """


class Outcome(Section):
    """Unless its column is 0/1, yes/no or true/false, an outcome needs `positive`, `above` or `top`. Unknown outcomes
    are neither trained on nor judged.

    Y/N and T/F need no rule either. "Unknown", "?" and the values in `data.missing` are unknown, unless `positive`
    lists the word.
    """

    column: str | None = None
    """Its column, by default NAME."""
    positive: Annotated[Cells, Field(min_length=1)] | None = None
    """The values that count as the outcome."""
    above: float | None = None
    """Values strictly above this count."""
    top: Share | None = None
    """This share of the highest values counts.

    Tied rows share a label, so the share is the nearest possible.
    """
    blank: Literal["unknown", "no"] | None = None
    """What an empty cell means. The build asks if that is unclear.

    It also covers NULL, NA, N/A, NaN and a dash. "no" suits a column that marks only the cases. It is required when
    every other row has the outcome, or when such a word stands among text with no plain no (N, No, 0, False).
    """
    event: Names = []
    """With `[timeline]`, the event's name. Of several, the first counts."""
    within_hours: float | None = Field(default=None, gt=0)
    """Only an alert this close before the event catches it."""
    action: Names = []
    """Events that a useful alert should precede."""
    follow_up: FollowUp | None = None
    competing: Cells = []
    """With `follow_up`, values for events that rule the outcome out.

    Any other value that is not `positive` is censored.
    """
    label: str | None = None
    """Its name in the report."""
    phrase: str = "had the outcome"
    """Completes "patients who…"."""
    opposite: str = "did not have the outcome"
    """The same for the others."""

    @model_validator(mode="before")
    @classmethod
    def _word_the_horizon(cls, given: Any) -> Any:
        """Patients may have the event after the horizon, so the usual phrases would be untrue without it."""
        with suppress(ValidationError, KeyError, TypeError):
            within = f" within {FollowUp.model_validate(given['follow_up']).at_horizon}"
            return {name: cls.model_fields[name].default + within for name in ("phrase", "opposite")} | given
        return given

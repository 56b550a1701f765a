"""Every setting of a study, declared once with its default. docs/study-file.md explains each.

A setting that names columns is annotated with what it `Need`s of them, which is what gets them loaded. One that names a
group, an outcome or a model is annotated with `NameOf`, which gets the name checked.
"""

import math
import re
from contextlib import suppress
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError, model_validator

from generator.core.formats import date_span
from generator.core.metrics import COMPARED
from generator.io.columns import Need
from generator.study.follow_up import FollowUp
from generator.study.settings import PRIVATE, Cells, Listed, Names, Section, Share, declared_settings, joined_names
from generator.study.sources import Glucose, Mimic, SourceName, Synthea, Vitals
from generator.study.timeline import Timeline
from generator.values import Cell, names_match

Mark = TypeVar("Mark")
ALL = "all"
POOLED = "pooled"
DRIVERS = ("clinical", "social", "both")
Compared: TypeAlias = Literal[tuple(COMPARED)]  # type: ignore[valid-type]
Range = Annotated[list[Annotated[float, Field(gt=0)]], Field(min_length=2, max_length=2)]
NamesOrAll = Annotated[Names, BeforeValidator(lambda value: [ALL] * value if isinstance(value, bool) else value)]
Trait = Literal["race", "colour", "national origin", "sex", "age", "disability"]
PageName = Literal[
    "overview",
    "methods",
    "patients",
    "population",
    "label-choice",
    "model-cards",
    "hidden-groups",
    "training-data",
    "remedies",
    "comparison",
    "drift",
    "charting",
    "care",
    "alerts",
]

AREA_CODE_NAME = re.compile(
    r"(?<![a-z])(zip(code|cd)?|zcta|post(al)?.?code|fips|census.?(tract|block)|^tract|[lm]soa|area.?code)(?![a-z])"
)


class NameOf(StrEnum):
    """The table of sections in which a setting's value must be a name."""

    GROUP = "groups"
    OUTCOME = "outcomes"
    MODEL = "models"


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


class Flag(Section):
    top: Share | None = None
    threshold: float | None = None


class Driver(Section):
    column: Annotated[str, Need.CATEGORY]
    by: Annotated[str | None, NameOf.GROUP] = None
    weight: float = Field(default=0.5, gt=0)


class NetworkParams(Section):
    units: int = Field(default=32, ge=2, le=512)
    dropout: float = Field(default=0.1, ge=0, lt=1)
    learning_rate: float = Field(default=0.01, gt=0, le=1)
    epochs: int = Field(default=60, ge=1, le=10_000)
    patience: int = Field(default=5, ge=1)
    validation: Share = 0.2


class LstmParams(NetworkParams):
    dropout: float = Field(default=0.3, ge=0, lt=1)
    learning_rate: float = Field(default=0.003, gt=0, le=1)
    steps: int = Field(default=48, ge=2, le=1_000)


NETWORKS: dict[str, type[NetworkParams]] = {"network": NetworkParams, "lstm": LstmParams}


class Model(Section):
    outcome: Annotated[str, NameOf.OUTCOME]
    label: str | None = None
    train: Literal["xgboost", "logistic", "forest", "network", "lstm"] | None = None
    driver: Driver | None = None
    params: dict[str, Any] = {}
    file: Path | None = None
    scores: Annotated[str | None, Need.NUMBER] = None
    scale: Literal["probability", "percent", "rank"] = "probability"
    direction: Literal["higher", "lower"] = "higher"
    tiers: Annotated[list[float], Listed] = Field(default=[], max_length=9)
    features: Annotated[Names, Need.INPUT] = []
    # What a booster's file does not record.
    categories: dict[str, Cells] = {}
    missing: float | Literal["none"] | None = None
    rounds: int | None = Field(default=None, ge=1)
    flag: Flag = Flag(top=0.2)

    @property
    def sign(self) -> int:
        """A score times its sign rises with risk."""
        return -1 if self.direction == "lower" else 1


class LabelChoice(Section):
    models: Annotated[list[str], NameOf.MODEL] = Field(min_length=2)
    need: Annotated[str, Need.NUMBER]
    measures: Annotated[Names, Need.NUMBER] = []
    top: Share = 0.2


class HiddenGroups(Section):
    columns: Annotated[Names, Need.INPUT] = []


class Remedies(Section):
    model: Annotated[str | None, NameOf.MODEL] = None
    attribute: Annotated[str | None, NameOf.GROUP] = None
    protected: Names | None = None
    label: Annotated[str | None, NameOf.OUTCOME] = None
    sensitivity: Share = 0.8
    false_positive_gap: Share = 0.1


class Help(Section):
    model: Annotated[str | None, NameOf.MODEL] = None


class Places(Section):
    model: Annotated[str | None, NameOf.MODEL] = None
    capacity: Annotated[float, Field(gt=0)] | None = None
    modifiable: Names | None = None


class Trust(Section):
    attributes: Annotated[Names | None, NameOf.GROUP] = None
    uncertainty: Literal["refits", "percentile", "clinicalmirror"] | None = None
    refits: int = Field(default=50, ge=20, le=1000)


class Pair(Section):
    attribute: Annotated[str, NameOf.GROUP]
    group: Cell | None = None
    against: Cell | None = None


class TrainingData(Section):
    pairs: Annotated[list[Pair], Listed, PRIVATE] = Field(default=[], max_length=20)
    learners: Annotated[list[Literal["xgboost", "logistic", "forest", "naive_bayes", "network", "lstm"]], Listed] = []
    draws: int = Field(default=50, ge=5, le=500)
    test_sets: int = Field(default=50, ge=5, le=500)
    exposure: Annotated[str | None, Need.NUMBER] = None
    outliers: bool = False
    max_size: int | None = Field(default=None, ge=100)


class Drift(Section):
    period: Literal["week", "month", "quarter", "year"] | None = None
    reference: Annotated[list[date], Field(min_length=2, max_length=2)] | None = None
    outcome_days: int | None = Field(default=None, ge=0, le=36_500)


class Materiality(Section):
    points: Share = 0.05
    ratio: float = Field(default=1.25, gt=1)
    odds_ratio: float | None = Field(default=None, gt=1)

    @property
    def shift(self) -> float:
        """The shift in log-odds that matters. By default, odds may differ by twice as much as `ratio` lets rates."""
        return math.log(self.odds_ratio or 2 * self.ratio - 1)


class RuledOutGap(Section):
    attribute: Annotated[str, NameOf.GROUP]
    groups: Annotated[Cells, Field(min_length=1)]
    measures: Annotated[list[Compared], Listed, Field(min_length=1)]


class Policy(Section):
    models: Annotated[Names, Field(min_length=1), NameOf.MODEL] | None = None
    min_auroc: Share | None = None
    min_sensitivity: Share | None = None
    min_ppv: Share | None = None
    max_false_positive_rate: Share | None = None
    max_alerts_per_100_days: Annotated[float, Field(gt=0)] | None = None
    min_median_lead_hours: Annotated[float, Field(gt=0)] | None = None
    observed_to_expected: Range | None = None
    calibration_slope: Range | None = None
    no_disparity: Annotated[Names, NameOf.GROUP] = []
    rule_out_gaps: Annotated[list[RuledOutGap], Listed, PRIVATE] = []
    no_drift: bool = False
    card_sections: NamesOrAll = []

    @property
    def has_limits(self) -> bool:
        return any(value for name, value in self if name != "models")


class Approved(Section):
    path: Path
    digest: str | None = None


def _six_digits(colour: str) -> str:
    found = re.fullmatch(r"#?([0-9a-f]{3}|[0-9a-f]{6})", colour.strip().lower())
    if not found:
        raise ValueError('should be a hexadecimal colour, such as "#005eb8".')
    return "#" + "".join(digit * (6 // len(found[1])) for digit in found[1])


def _picture(path: Path) -> Path:
    if path.suffix.strip().lower() not in (".png", ".jpg", ".jpeg", ".svg"):
        raise ValueError("should be a PNG, JPEG or SVG file.")
    return path


class Site(Section):
    pages: Annotated[list[PageName], Listed] | None = None
    patients: Literal["all", "held-out"] | Annotated[int, Field(ge=1)] = "all"
    content: Path = Path("content")
    logo: Annotated[Path, AfterValidator(_picture)] | None = None
    colour: Annotated[str, AfterValidator(_six_digits)] | None = None


def _organisation(name: str) -> str:
    name = " ".join(name.split())
    if not name or name.casefold() == POOLED:
        raise ValueError(
            f"should name a hospital. It cannot be empty, nor `{POOLED}`, which a register keeps for itself."
        )
    return name


class Study(Section):
    """A study says what to audit, on which data."""

    # A study names one file. Once it is loaded, this lists that one and all that it extends in turn.
    extend: Annotated[list[Path], PRIVATE] = []
    title: str = "Risk model audit"
    organisation: Annotated[str, AfterValidator(_organisation)] | None = None
    seed: int = Field(default=0, ge=0, lt=2**31)
    data: Data = Data()
    mimic: Mimic = Mimic()
    synthea: Synthea = Synthea()
    glucose: Glucose = Glucose()
    vitals: Vitals = Vitals()
    timeline: Timeline | None = None
    areas: dict[str, Area] = {}
    split: Split = Split()
    groups: dict[str, Group] = Field(min_length=1)
    columns: dict[str, Column] = {}
    outcomes: dict[str, Outcome] = Field(min_length=1)
    models: dict[str, Model] = Field(min_length=1)
    label_choice: LabelChoice | None = None
    hidden_groups: HiddenGroups = HiddenGroups()
    remedies: Remedies = Remedies()
    trust: Trust = Trust()
    help: Help = Help()
    places: Places = Places()
    training_data: TrainingData = TrainingData()
    drift: Drift = Drift()
    materiality: Materiality = Materiality()
    policy: Policy = Policy()
    approved: Annotated[Approved | None, PRIVATE] = None
    site: Site = Site()

    @property
    def primary_model(self) -> str:
        return next(iter(self.models))

    @property
    def subtitle(self) -> list[str]:
        """The organisation and the period, as far as the study names them."""
        return [part for part in (self.organisation, date_span(self.data.from_, self.data.until)) if part]

    @property
    def is_weighted(self) -> bool:
        """Whether rates are weighted, so that they are estimates and plain counts need not match them."""
        return bool(self.data.weight or self.data.treated) or any(
            outcome.follow_up for outcome in self.outcomes.values()
        )

    @property
    def timed_models(self) -> dict[str, Model]:
        """The models whose scores arrive over time."""
        return {name: model for name, model in self.models.items() if model.scores and self.timeline}

    def score_column(self, name: str) -> str:
        """The cohort's column of a model's scores. Models that share timed scores each have their own worst."""
        column = self.models[name].scores or ""
        sharing = [other for other, model in self.timed_models.items() if model.scores == column]
        return f"{column} ({name})" if name in sharing[1:] else column

    def column(self, name: str) -> Column:
        return self.columns.get(name, Column())

    def column_label(self, name: str) -> str:
        label = self.column(name).label or humanise(name)
        return f"{label} (of the area)" if self.is_area_fact(name) else label

    def is_area_fact(self, name: str) -> bool:
        """Whether a column comes from an area table, and so describes a place and not a person."""
        return any(names_match(name, joined) for area in self.areas.values() for joined in joined_names(dict(area)))

    def is_area_code(self, name: str) -> bool:
        """Whether a column joins an area table, or is named like a ZIP code or a census tract."""
        joined = any(names_match(name, area.code) for area in self.areas.values())
        return joined or bool(AREA_CODE_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))

    def model_label(self, name: str) -> str:
        return self.models[name].label or humanise(name)

    def outcome_label(self, name: str) -> str:
        return self.outcomes[name].label or humanise(name)

    def outcome_column(self, name: str) -> str:
        return self.outcomes[name].column or name

    def follow_up(self, model: str) -> FollowUp | None:
        return self.outcomes[self.models[model].outcome].follow_up

    def shows(self, page: str) -> bool:
        return self.site.pages is None or page in self.site.pages


def humanise(name: str) -> str:
    """A name as a label: `length_of_stay` becomes "Length of stay". Capitals inside a name are kept."""
    words = name.replace("_", " ").strip() or name
    return words[:1].upper() + words[1:]


def annotated_settings(kind: type[Mark]) -> dict[str, Mark]:
    """The pattern of each setting that has an annotation of this kind, with that annotation."""
    return {pattern: mark for pattern, marks in declared_settings(Study) for mark in marks if isinstance(mark, kind)}


def bound_models(study: Study) -> list[str]:
    """The models to which the policy applies."""
    return [name for name in study.models if study.policy.models is None or name in study.policy.models]

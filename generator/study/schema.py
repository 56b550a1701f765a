"""Every setting of a study, declared once with its default. docs/study-file.md explains each."""

import math
import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from generator.study.section import Cell, Cells, Listed, Names, Section, Share
from generator.study.sources import Glucose, Mimic, SourceName, Synthea, Vitals


def _six_digits(colour: str) -> str:
    found = re.fullmatch(r"#?([0-9a-f]{3}|[0-9a-f]{6})", colour.strip().lower())
    if not found:
        raise ValueError('should be a hexadecimal colour, such as "#005eb8".')
    return "#" + "".join(digit * (6 // len(found[1])) for digit in found[1])


def _picture(path: Path) -> Path:
    if path.suffix.strip().lower() not in (".png", ".jpg", ".jpeg", ".svg"):
        raise ValueError("should be a PNG, JPEG or SVG file.")
    return path


Colour = Annotated[str, AfterValidator(_six_digits)]
Logo = Annotated[Path, AfterValidator(_picture)]


ALL = "all"
Compared = Literal["sensitivity", "false_positive_rate", "ppv", "auroc", "observed_to_expected"]
Range = Annotated[list[Annotated[float, Field(gt=0)]], Field(min_length=2, max_length=2)]
NamesOrAll = Annotated[Names, BeforeValidator(lambda value: [ALL] * value if isinstance(value, bool) else value)]


class RuledOutGap(Section):
    attribute: str
    groups: Annotated[Cells, Field(min_length=1)]
    measures: Annotated[list[Compared], Listed, Field(min_length=1)]


class Policy(Section):
    models: Annotated[Names, Field(min_length=1)] | None = None
    min_auroc: Share | None = None
    min_sensitivity: Share | None = None
    min_ppv: Share | None = None
    max_false_positive_rate: Share | None = None
    observed_to_expected: Range | None = None
    calibration_slope: Range | None = None
    no_disparity: Names = []
    rule_out_gaps: Annotated[list[RuledOutGap], Listed] = []
    no_drift: bool = False
    card_sections: NamesOrAll = []

    @property
    def has_limits(self) -> bool:
        return any(value for name, value in self if name != "models")


class Approved(Section):
    path: Path
    digest: str | None = None


DRIVERS = ("clinical", "social", "both")


class Driver(Section):
    column: str
    by: str | None = None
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
]

OF_THE_AREA = " (of the area)"
AREA_CODE_NAME = re.compile(
    r"(?<![a-z])(zip(code|cd)?|zcta|post(al)?.?code|fips|census.?(tract|block)|^tract|[lm]soa|area.?code)(?![a-z])"
)


class Data(Section):
    path: Path | None = None
    source: SourceName = "table"
    sensitivity: Literal["confidential", "open"] = "confidential"
    id: str | None = None
    patient: str | None = None
    not_patient: Names = []
    time: str | None = None
    site: str | None = None
    weight: str | None = None
    missing: Cells = []
    exclude: dict[str, Cells] = {}
    keep_duplicates: bool = False
    decimal: Literal[".", ","] | None = None
    dates: Literal["day-first", "month-first", "excel", "sas", "unix"] | None = None
    sheet: str | None = None
    encoding: str | None = None
    size: int = Field(default=10_000, ge=50, le=5_000_000)
    access_gap: Path | None = None


class AreaIndex(Section):
    higher: Names = []
    lower: Names = []


class Area(Section):
    path: Path
    code: str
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
    column: str | None = None


class Group(Section):
    reference: Cell | None = None
    labels: dict[Cell, str] = {}
    boxes: dict[str, str] = {}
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
    label: str | None = None
    phrase: str = "had the outcome"
    opposite: str = "did not have the outcome"


class Flag(Section):
    top: Share | None = None
    threshold: float | None = None


class Model(Section):
    outcome: str
    label: str | None = None
    train: Literal["xgboost", "logistic", "forest", "network", "lstm"] | None = None
    driver: Driver | None = None
    params: dict[str, Any] = {}
    file: Path | None = None
    scores: str | None = None
    scale: Literal["probability", "percent", "rank"] = "probability"
    features: Names = []
    # What a booster's file does not record.
    categories: dict[str, Cells] = {}
    missing: float | Literal["none"] | None = None
    rounds: int | None = Field(default=None, ge=1)
    flag: Flag = Flag(top=0.2)


class LabelChoice(Section):
    models: list[str] = Field(min_length=2)
    need: str
    measures: Names = []
    top: Share = 0.2


class HiddenGroups(Section):
    columns: Names = []


class Remedies(Section):
    model: str | None = None
    attribute: str | None = None
    protected: Names | None = None
    label: str | None = None
    sensitivity: Share = 0.8
    false_positive_gap: Share = 0.1


class Help(Section):
    model: str | None = None


class Places(Section):
    model: str | None = None
    capacity: Annotated[float, Field(gt=0)] | None = None
    modifiable: Names | None = None


class Trust(Section):
    attributes: Names | None = None
    uncertainty: Literal["refits", "percentile", "clinicalmirror"] | None = None
    refits: int = Field(default=50, ge=20, le=1000)


class Pair(Section):
    attribute: str
    group: Cell | None = None
    against: Cell | None = None


class TrainingData(Section):
    pairs: Annotated[list[Pair], Listed] = Field(default=[], max_length=20)
    learners: Annotated[list[Literal["xgboost", "logistic", "forest", "naive_bayes", "network", "lstm"]], Listed] = []
    draws: int = Field(default=50, ge=5, le=500)
    test_sets: int = Field(default=50, ge=5, le=500)
    exposure: str | None = None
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


class Site(Section):
    pages: Annotated[list[PageName], Listed] | None = None
    patients: Literal["all", "held-out"] | Annotated[int, Field(ge=1)] = "all"
    content: Path = Path("content")
    logo: Logo | None = None
    colour: Colour | None = None


class Study(Section):
    title: str = "Risk model audit"
    seed: int = Field(default=0, ge=0, lt=2**31)
    data: Data = Data()
    mimic: Mimic = Mimic()
    synthea: Synthea = Synthea()
    glucose: Glucose = Glucose()
    vitals: Vitals = Vitals()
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
    approved: Approved | None = None
    site: Site = Site()

    @property
    def primary_model(self) -> str:
        return next(iter(self.models))

    def column(self, name: str) -> Column:
        return self.columns.get(name, Column())

    def column_label(self, name: str) -> str:
        return (self.column(name).label or humanise(name)) + OF_THE_AREA * self.is_area_fact(name)

    def is_area_fact(self, name: str) -> bool:
        """Whether a column comes from an area table, and so describes a place and not a person."""
        from generator.study.column_uses import joined_names
        from generator.values import names_match

        return any(names_match(name, joined) for area in self.areas.values() for joined in joined_names(dict(area)))

    def is_area_code(self, name: str) -> bool:
        from generator.values import names_match

        joined = any(names_match(name, area.code) for area in self.areas.values())
        return joined or bool(AREA_CODE_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))

    def model_label(self, name: str) -> str:
        return self.models[name].label or humanise(name)

    def outcome_label(self, name: str) -> str:
        return self.outcomes[name].label or humanise(name)

    def outcome_column(self, name: str) -> str:
        return self.outcomes[name].column or name

    def shows(self, page: str) -> bool:
        return self.site.pages is None or page in self.site.pages


def humanise(name: str) -> str:
    """`length_of_stay` becomes "Length of stay"; capitals inside a name are kept."""
    words = name.replace("_", " ").strip() or name
    return words[:1].upper() + words[1:]


def bound_models(study: Study) -> list[str]:
    return [name for name in study.models if study.policy.models is None or name in study.policy.models]

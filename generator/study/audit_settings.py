"""The sections of a study that steer its audits, and set the limits by which they judge."""

import math
from datetime import date
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from pydantic import BeforeValidator, Field

from generator.core.metrics import COMPARED
from generator.io.columns import Need
from generator.study.settings import (
    PRIVATE,
    Cells,
    Listed,
    NameOf,
    Names,
    Section,
    Share,
)
from generator.values import Cell

ALL = "all"
Compared: TypeAlias = Literal[tuple(COMPARED)]  # type: ignore[valid-type]
Range = Annotated[list[Annotated[float, Field(gt=0)]], Field(min_length=2, max_length=2)]
NamesOrAll = Annotated[Names, BeforeValidator(lambda value: [ALL] * value if isinstance(value, bool) else value)]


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

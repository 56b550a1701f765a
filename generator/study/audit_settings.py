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
    """Compares whom models of different outcomes would enrol."""

    models: Annotated[list[str], NameOf.MODEL] = Field(min_length=2)
    """Two or more models."""
    need: Annotated[str, Need.NUMBER]
    """The column that measures illness."""
    measures: Annotated[Names, Need.NUMBER] = []
    """Further columns to compare, such as cost.

    A table shows how much of each the enrolled hold.
    """
    top: Share = 0.2
    """The share enrolled."""


class HiddenGroups(Section):
    columns: Annotated[Names, Need.INPUT] = []
    """Columns to search beside groups and inputs. List only what is known at scoring."""


class Remedies(Section):
    model: Annotated[str | None, NameOf.MODEL] = None
    """The model to remedy, by default the primary.

    Other models and attributes with a finding are tried too.
    """
    attribute: Annotated[str | None, NameOf.GROUP] = None
    """The attribute to remedy by, by default the first."""
    protected: Names | None = None
    """The inputs to retrain without, by default the groups other than age."""
    label: Annotated[str | None, NameOf.OUTCOME] = None
    """Another outcome to train on.

    By default it is that of the model's partner in [label_choice].
    """
    sensitivity: Share = 0.8
    """The least sensitivity of a chosen threshold."""
    false_positive_gap: Share = 0.1
    """Its widest gap between groups' false-positive rates."""


class Help(Section):
    model: Annotated[str | None, NameOf.MODEL] = None
    """The model whose scores are split by domain.

    By default it is the first that can be explained and has inputs in two domains.
    """


class Places(Section):
    model: Annotated[str | None, NameOf.MODEL] = None
    """The model that ranks patients for scarce places.

    By default it is that of [help], or else the primary one.
    """
    capacity: Annotated[float, Field(gt=0)] | None = None
    """The places, as a share or a count; by default the number flagged.

    They are places for the held-out patients.
    """
    modifiable: Names | None = None
    """The inputs that a programme can change, by default social and access ones."""


class Trust(Section):
    attributes: Annotated[Names | None, NameOf.GROUP] = None
    """The attributes swapped to test reliance, by default the groups that are categorical inputs."""
    uncertainty: Literal["refits", "percentile", "clinicalmirror"] | None = None
    """Grades doubt about a flag by refits (where possible), distance from the cut, or distance from 0.5."""
    refits: int = Field(default=50, ge=20, le=1000)
    """The bootstrap refits; 30 for a large training set."""


class Pair(Section):
    attribute: Annotated[str, NameOf.GROUP]
    """The attribute of one pair of groups."""
    group: Cell | None = None
    """The group whose share is varied.

    It is named as in the report. By default it is the largest other recorded group that is big enough.
    """
    against: Cell | None = None
    """The other group, by default the reference."""


class TrainingData(Section):
    """Varies one group's share of the primary model's training data. `pairs` is a list of tables.

    By default it compares one pair of groups, from the first attribute.
    """

    pairs: Annotated[list[Pair], Listed, PRIVATE] = Field(default=[], max_length=20)
    learners: Annotated[list[Literal["xgboost", "logistic", "forest", "naive_bayes", "network", "lstm"]], Listed] = []
    """The learners, by default the model's own.

    They are required if the model is not trained here. "network" or "lstm" names the first model's own learner, and an
    LSTM is refitted only if it is named here.
    """
    draws: int = Field(default=50, ge=5, le=500)
    """Models trained per mix; 20 for a large training set."""
    test_sets: int = Field(default=50, ge=5, le=500)
    """The number of fixed test sets."""
    exposure: Annotated[str | None, Need.NUMBER] = None
    """A numeric column on which test patients are matched."""
    outliers: bool = False
    """Leaves rows with far-out numbers out of training."""
    max_size: int | None = Field(default=None, ge=100)
    """The cap on each training set's rows.

    By default it is 2,500, or enough for 250 events, up to 25,000.
    """


class Drift(Section):
    period: Literal["week", "month", "quarter", "year"] | None = None
    """The periods' length, otherwise chosen from the dates' span.

    Spans from 8 months to 10 years get quarters. There may be 160 periods at most.
    """
    reference: Annotated[list[date], Field(min_length=2, max_length=2)] | None = None
    """The reference's first and last dates.

    Every period that they touch is included. By default it is the training data's time if that comes first, or else the
    first third of the periods, up to a year.
    """
    outcome_days: int | None = Field(default=None, ge=0, le=36_500)
    """Outcomes this close to the last date count as unknown everywhere. Unset, only drift waits, 30 days.

    So do the outcomes of rows with no date.
    """


class Materiality(Section):
    """A gap between rates matters if it passes `points` or `ratio`."""

    points: Share = 0.05
    """The difference, as a share."""
    ratio: float = Field(default=1.25, gt=1)
    """The ratio, in either direction."""
    odds_ratio: float | None = Field(default=None, gt=1)
    """The shift that a `clear` answer rules out, by default 1.5.

    That is 2 × `ratio` − 1, and follows `ratio`.
    """

    @property
    def shift(self) -> float:
        """The shift in log-odds that matters. By default, odds may differ by twice as much as `ratio` lets rates."""
        return math.log(self.odds_ratio or 2 * self.ratio - 1)


class RuledOutGap(Section):
    attribute: Annotated[str, NameOf.GROUP]
    """The attribute of gaps that must be shown not to matter."""
    groups: Annotated[Cells, Field(min_length=1)]
    """Its groups, each against the reference."""
    measures: Annotated[list[Compared], Listed, Field(min_length=1)]
    """The measures compared."""


class Policy(Section):
    """The limits that `check` applies. `rule_out_gaps` is a list of tables.

    The cards show each limit as met, not met or undetermined.
    """

    models: Annotated[Names, Field(min_length=1), NameOf.MODEL] | None = None
    """The models bound, by default all."""
    min_auroc: Share | None = None
    """The least value of that measure."""
    min_sensitivity: Share | None = None
    """The least value of that measure."""
    min_ppv: Share | None = None
    """The least value of that measure."""
    max_false_positive_rate: Share | None = None
    """The greatest value of that measure."""
    max_alerts_per_100_days: Annotated[float, Field(gt=0)] | None = None
    """The greatest value of that measure.

    It needs [timeline], and counts patient-days.
    """
    min_median_lead_hours: Annotated[float, Field(gt=0)] | None = None
    """The least value of that measure.

    It needs [timeline].
    """
    observed_to_expected: Range | None = None
    """The range allowed: `[0.8, 1.25]`."""
    calibration_slope: Range | None = None
    """The range allowed: `[0.8, 1.25]`."""
    no_disparity: Annotated[Names, NameOf.GROUP] = []
    """Attributes whose groups must be cleared."""
    rule_out_gaps: Annotated[list[RuledOutGap], Listed, PRIVATE] = []
    no_drift: bool = False
    """Whether a standing drift alert fails the model."""
    card_sections: NamesOrAll = []
    """Card sections that must be written, or `"all"`."""

    @property
    def has_limits(self) -> bool:
        return any(value for name, value in self if name != "models")


class Approved(Section):
    """The last approved audit, with which the cards compare."""

    path: Path
    """Its folder or zip, which must verify."""
    digest: str | None = None
    """Its digest, or the first 12 characters.

    Any other site is then refused.
    """

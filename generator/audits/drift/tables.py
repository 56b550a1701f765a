"""The tables of the drift audit. A series is one figure, such as an input's mean, in one scope over all periods."""

from enum import StrEnum
from typing import Annotated

from generator.audits.common.breakdowns import ScopeRow
from generator.core.columns import (
    Count,
    Label,
    Limit,
    PValue,
    Recomputed,
    Restricted,
    Statistic,
    Verbatim,
    enough,
    holds,
    shown,
)
from generator.core.tables import Row

SERIES_KEYS = ["model", "subject", "measure", "level", "attribute", "group", "site"]


class InputMeasure(StrEnum):
    """These values of `measure` describe an input. Any other describes a model's scores or results."""

    NEW = "new"
    MISSING = "missing"
    MEAN = "mean"
    SHARE = "share"
    SPREAD = "spread"


INPUT_MEASURES = tuple(measure.value for measure in InputMeasure)


class Unit(StrEnum):
    """The `size` of a change is in one of these units."""

    SHARE = "share"
    STANDARD_DEVIATIONS = "standard deviations"
    RATIO = "ratio"
    AUROC = "AUROC"


class SeriesRow(ScopeRow):
    """`subject` is an input's column or a metric, and `level` is the category that a share is about."""

    subject: Label[str]
    measure: Label[str]
    level: Annotated[str, Verbatim(holds("nameable_level"), "")]
    period: Label[str]

    @property
    def is_input(self) -> bool:
        return self.measure in INPUT_MEASURES

    @property
    def is_gap(self) -> bool:
        return self.measure.endswith("_gap")


class DriftRow(SeriesRow, table="drift", public=True, listed=enough("fewest_people")):
    """Every watched figure in every period, by group and site.

    A hidden figure loses its row, since a row would tell that somebody was there.
    """

    n: Annotated[float, Count(enough("fewest_people"))]
    estimate: Annotated[float, Statistic("rests_on", enough("fewest_people"), "influence", is_rate="is_rate")]
    low: Limit
    high: Limit
    reference: Annotated[
        float, Statistic("reference_rests_on", enough("reference_fewest_people"), "influence", is_rate="is_rate")
    ]
    size: Annotated[float, Recomputed()]
    unit: Label[Unit]
    scale: Restricted[float]
    rests_on: Restricted[int]
    fewest_people: Restricted[int]
    reference_rests_on: Restricted[int]
    reference_fewest_people: Restricted[int]
    p_adjusted: Annotated[float, PValue(shown("reference"))]
    alert: Label[bool]


class DriftAlert(SeriesRow, table="drift_alerts", public=True):
    """The changes that are beyond chance and large enough to matter.

    Alerts that share a `finding` are one change, which is led by the alert that `follows` nothing. An alert `harms` if
    the model works less well, and is `pooled` if only its periods together show it.

    An alert covers the run of periods from `period` to `until`, in the site or group where it is clearest. Its
    `estimate` is the first period's or, if it is pooled, their average. `alongside` names an input that changed at the
    same time, which need not be the cause.
    """

    size: Annotated[float, Recomputed()]
    p_adjusted: Annotated[float, PValue(shown("size"))]
    unit: Label[Unit]
    estimate: Annotated[float, Recomputed()]
    reference: Annotated[float, Recomputed()]
    until: Label[str]
    ongoing: Label[bool]
    finding: Label[int]
    follows: Label[str]
    harms: Label[bool]
    pooled: Label[bool]
    alongside: Label[str]
    direction: Label[int]


class DriftPeriod(Row, table="drift_periods", public=True):
    """The periods, their sizes and the reference.

    The last row, whose `period` is empty, counts the rows that have no date.
    """

    period: Label[str]
    length: Label[str]
    input_reference: Label[bool]
    result_reference: Label[bool]
    partial: Label[bool]
    n: Annotated[float, Count(enough("n_people"))]
    scored: Annotated[float, Count(enough("scored_people"))]
    with_outcome: Annotated[float, Count(enough("with_outcome_people"))]
    n_people: Restricted[int]
    scored_people: Restricted[int]
    with_outcome_people: Restricted[int]


class QuarterlyRow(DriftRow, table="quarterly_drift"):
    """Every watched figure by quarter, as the public edition needs."""


class QuarterlyAlert(DriftAlert, table="quarterly_drift_alerts"):
    """The alerts by quarter."""


class Quarter(DriftPeriod, table="quarterly_drift_periods"):
    """The quarters."""

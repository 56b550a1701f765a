"""Forest plots: each hospital's figure for a group, above the pooled one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from generator.core import formats
from generator.core.conclusions import Answer
from generator.pooling.tables import Absence, HospitalShift, PooledMetric


class Plotted(StrEnum):
    """What a forest plot shows. All but the shift are metrics."""

    SHIFT = "shift"
    SLOPE = "calibration_slope"
    AUROC = "auroc"


@dataclass(frozen=True)
class Axis:
    """An axis runs between its first and last `ticks`. A line marks `usual`, and `band` is too near that to matter."""

    plotted: Plotted
    ticks: dict[float, str]
    usual: float
    band: tuple[float, float]
    form: formats.Format

    @classmethod
    def of(cls, plotted: Plotted, margin: float) -> "Axis":
        if plotted == Plotted.AUROC:
            return cls(plotted, {0.25: "0.25", 0.5: "0.5", 0.75: "0.75", 1: "1"}, 0.5, (0.5, 0.5), formats.fixed)
        if plotted == Plotted.SLOPE:
            ticks = {0: "0", 0.5: "0.5", 1: "1", 1.5: "1.5", 2: "2"}
            return cls(plotted, ticks, 1, (math.exp(-margin), math.exp(margin)), formats.fixed)
        ratios = {0.25: "×¼", 0.5: "×½", 1: "×1", 2: "×2", 4: "×4"}
        return cls(plotted, {math.log(own): text for own, text in ratios.items()}, 0, (-margin, margin), formats.odds)

    def place(self, value: float) -> float:
        """A value's place across the plot, in percent. An interval that runs past an end has an arrow there."""
        first, *_, last = self.ticks
        return round(100 * max(min((value - first) / (last - first), 1), 0), 1)


@dataclass(frozen=True)
class ForestLine:
    """A figure with its limits. Its square's area follows its `weight`."""

    value: float
    low: float
    high: float
    weight: float = 1.0

    @property
    def side(self) -> int:
        return 2 * round(2 + 6 * math.sqrt(self.weight))


@dataclass(frozen=True)
class ForestRow:
    """A hospital's line, or the `absence` of one. `answer` is that of its own audit."""

    organisation: str
    n: float
    weight: float
    line: ForestLine | None
    absence: Absence | None
    answer: Answer | None
    is_approximate: bool = False


@dataclass(frozen=True, eq=False)
class Forest:
    axis: Axis
    rows: list[ForestRow]
    together: ForestLine | None
    n: float
    i_squared: float
    differ: bool


def shift_rows(hospitals: Sequence[HospitalShift]) -> list[ForestRow]:
    return [
        ForestRow(
            own.organisation,
            own.n,
            own.weight,
            None if own.absence else ForestLine(*own.interval, own.weight),
            own.absence,
            own.answer,
            own.is_approximate,
        )
        for own in hospitals
    ]


def metric_rows(hospitals: Sequence[HospitalShift], metric: PooledMetric) -> list[ForestRow]:
    rows = []
    for own in hospitals:
        if figure := metric.figures.get(own.organisation):
            line = ForestLine(*figure.interval, figure.weight)
            rows.append(ForestRow(own.organisation, own.n, figure.weight, line, None, own.answer))
        else:
            rows.append(ForestRow(own.organisation, own.n, 0, None, own.absence or Absence.NO_FIGURE, own.answer))
    return rows

"""The geometry of the small pictures that are drawn in the page itself, and so need no script."""

import math
from dataclasses import dataclass
from typing import Self

from generator.core import formats

DOT_SPACING = 10
DOTS_A_ROW = {100: 20, 1000: 50}


@dataclass(frozen=True)
class IconArray:
    """An icon array has a dot for each of 100 or 1,000 patients, filled column by column."""

    total: int

    @property
    def rows(self) -> int:
        return self.total // DOTS_A_ROW[self.total]

    @property
    def view_box(self) -> str:
        return f"0 0 {DOT_SPACING * DOTS_A_ROW[self.total]} {DOT_SPACING * self.rows}"

    def path(self, start: int, stop: int) -> str:
        """Returns an SVG path down each column that holds some of these dots. A dashed stroke makes the dots."""
        strokes, half = [], DOT_SPACING // 2
        while start < stop:
            column, row = divmod(start, self.rows)
            length = min(stop - start, self.rows - row)
            strokes.append(f"M{DOT_SPACING * column + half} {DOT_SPACING * row + half}v{DOT_SPACING * length - half}")
            start += length
        return "".join(strokes)


@dataclass(frozen=True)
class SideBySide:
    """Two shares are drawn as so many of the same number of patients. Each caption goes on from "27 of 100"."""

    dots: IconArray
    counts: tuple[int, int]
    captions: tuple[str, str]
    note: str = ""

    @classmethod
    def of(cls, own: float, other: float, captions: tuple[str, str], note: str = "") -> Self | None:
        """Returns None if either share is hidden, or if even 1,000 dots would not tell them apart."""
        if not (0 <= own <= 1 and 0 <= other <= 1):
            return None
        for total in (formats.per(own, other), 1000):
            if round(total * own) != round(total * other):
                return cls(IconArray(total), (round(total * own), round(total * other)), captions, note)
        return None


@dataclass(frozen=True)
class Gauge:
    """An estimate and its interval, as percentages of the way along a scale. `band` is the part that is in order."""

    value: float
    low: float
    high: float
    band: tuple[float, float] | None = None

    @classmethod
    def linear(cls, *figures: float, scale: tuple[float, float] = (0, 1)) -> Self | None:
        """`figures` are the estimate and its limits. Returns None if there is no estimate."""
        if math.isnan(figures[0]):
            return None
        value, low, high = (_along(figures[0] if math.isnan(own) else own, *scale) for own in figures)
        return cls(value, low, high)

    @classmethod
    def ratio(cls, *figures: float, margin: float) -> Self | None:
        """The scale runs from half to double, or further if the margin does, with 1 in its middle."""
        reach = math.log(max(2, margin**1.5))
        logs = (math.log(max(own, 1e-9)) if not math.isnan(own) else own for own in figures)
        gauge = cls.linear(*logs, scale=(-reach, reach))
        band = _along(-math.log(margin), -reach, reach), _along(math.log(margin), -reach, reach)
        return gauge and cls(gauge.value, gauge.low, gauge.high, band)


@dataclass(frozen=True)
class ShareBar:
    """A share is drawn as a bar of 100, with its 95% interval.

    `direction` is the sign of a change from the baseline that is beyond chance, 0 if none is, and None for the
    baseline itself. Only the change's interval is given, since a rounded change need not match two rounded shares.
    """

    share: tuple[float, float, float]
    direction: int | None = None
    change: tuple[float, float] = (math.nan, math.nan)

    @property
    def gauge(self) -> Gauge | None:
        return Gauge.linear(*self.share)


def _along(value: float, start: float, end: float) -> float:
    return round(100 * min(max((value - start) / (end - start), 0), 1), 1)

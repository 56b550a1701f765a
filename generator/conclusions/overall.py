"""An error that every patient shares."""

import numpy as np

from generator.conclusions.faults import NEAR_CHANCE, Fault, ranking_direction
from generator.conclusions.scopes import Scope
from generator.core.conclusions import Direction, Kind, Severity
from generator.stats.bands import Term
from generator.stats.gaps import AUROC_MARGIN, calibration_test
from generator.stats.measures import Measures
from generator.study.schema import Materiality

# The share of the 5% of false alarms for the level of the risks, and again for their spread.
LEVEL = 0.004


def overall_fault(scope: Scope, measures: Measures, margins: Materiality, level: float = LEVEL) -> Fault | None:
    """The gravest error of the first cell of `measures`: in its ranking, in the level of its risks, or their spread."""
    area = measures.auroc.at(0)
    if area.high < 0.5 + AUROC_MARGIN or (area.low <= 0.5 and area.high < NEAR_CHANCE):
        return Fault(scope, Kind.POOR_RANKING, ranking_direction(area.high), Severity.PROBLEM, Term(), True)
    if not measures.sample.probabilities:
        return None
    found = [_level(scope, measures, margins, level), _spread(scope, measures, margins, level)]
    return max(
        filter(None, found), key=lambda own: (own.severity == Severity.PROBLEM, own.term.chi_square), default=None
    )


def _level(scope: Scope, measures: Measures, margins: Materiality, level: float) -> Fault | None:
    ratio, shift = measures.observed_to_expected.at(0), Term.of(measures.calibration_intercept.at(0))
    lowest, highest = 1 / margins.ratio, margins.ratio
    matters = not lowest < ratio.value < highest or abs(shift.value) >= margins.shift
    if not calibration_test(measures)[0] < level or (not matters and lowest < ratio.low and ratio.high < highest):
        return None
    direction = Direction.TOO_LOW if ratio.value > 1 else Direction.TOO_HIGH
    return Fault(scope, Kind.MISCALIBRATED, direction, Severity.PROBLEM if matters else Severity.WATCH, shift)


def _spread(scope: Scope, measures: Measures, margins: Materiality, level: float) -> Fault | None:
    slope = measures.calibration_slope.at(0)
    tilt, limit = Term.of(slope, 1), np.exp(margins.shift)
    if not tilt.p < level or 1 / margins.ratio < slope.value < margins.ratio:
        return None
    severity = Severity.WATCH if 1 / limit < slope.value < limit else Severity.PROBLEM
    direction = Direction.TOO_SPREAD if tilt.value < 0 else Direction.TOO_NARROW
    return Fault(scope, Kind.MISCALIBRATED, direction, severity, tilt, True)

"""What a group's own data is worth to it, and whether any mix closes the gap between two groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from generator.stats.gaps import AUROC_MARGIN
from generator.stats.intervals import Estimate, divide
from generator.stats.set_measures import MEASURES, Measured

AUROC, MEAN_RISK, RATIO = (MEASURES.index(name) for name in ("auroc", "mean_risk", "observed_to_expected"))


@dataclass(frozen=True)
class Claim:
    """`material` says that the estimate is large enough to matter, and `ruled_out` that its whole interval is not."""

    p: float
    material: bool
    ruled_out: bool


def ranks_better(curve: Sequence[Measured]) -> Claim:
    """Its own data raises a group's AUROC. A curve runs from none of the group's data to nothing else."""
    gain = (curve[-1] - curve[0]).estimate
    return Claim(_p(gain)[AUROC], gain.value[AUROC] >= AUROC_MARGIN, gain.high[AUROC] < AUROC_MARGIN)


def corrects_level(curve: Sequence[Measured], points: float, ratio: float) -> Claim:
    """Without its own data a group's risk is too high or too low, and that data removes at least half the error."""
    without, own, change = curve[0].estimate, curve[-1].estimate, (curve[-1] - curve[0]).estimate
    before = without.value[MEAN_RISK]
    observed = before * without.value[RATIO]

    def matters(step: float) -> bool:
        return abs(step) >= points or not before / ratio < before + step < before * ratio

    corrected = abs(observed - own.value[MEAN_RISK]) <= abs(observed - before) / 2
    return Claim(
        # Both parts must hold, so the larger p-value serves for the two.
        np.maximum(_p(change)[MEAN_RISK], _p(without, null=1)[RATIO]),
        corrected and matters(change.value[MEAN_RISK]),
        not (matters(change.low[MEAN_RISK]) or matters(change.high[MEAN_RISK])),
    )


def stays_behind(curve: Sequence[Measured], rival: Measured) -> Claim:
    """Under every mix, a group's AUROC stays below the one that the other group has under an even mix."""
    gaps = [(rival - point).estimate for point in curve]
    return Claim(
        np.max([_p(gap)[AUROC] for gap in gaps]),
        min(gap.value[AUROC] for gap in gaps) >= AUROC_MARGIN,
        gaps[len(gaps) // 2].high[AUROC] < AUROC_MARGIN,
    )


def _p(estimate: Estimate, null: float = 0) -> np.ndarray:
    return 2 * stdtr(estimate.size - 1, -np.abs(divide(estimate.value - null, np.sqrt(estimate.variance))))

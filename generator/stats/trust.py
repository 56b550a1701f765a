"""The signals behind a trust grade. Each gives 0 (green), 1 (yellow) or 2 (red); NaN gives 0."""

import numpy as np
from scipy.special import expit

from generator.stats.calibration import log_odds

PERCENTILE_LIMITS = (10, 5)


def _above(values: np.ndarray, yellow: float, red: float) -> np.ndarray:
    return (values > yellow).astype(np.int8) + (values > red)


def reliance_level(gap: np.ndarray, reverses_flag: np.ndarray, *, to_reference: bool = True) -> np.ndarray:
    """Any swap that reverses the flag is yellow. The size of its gap counts only against the reference group."""
    return np.maximum(_above(np.abs(gap), 0.08, 0.15) * to_reference, reverses_flag)


def calibration_level(in_miscalibrated_group: np.ndarray, correction_reverses_flag: np.ndarray) -> np.ndarray:
    """A known error is yellow, and red where correcting it would reverse the flag."""
    return in_miscalibrated_group.astype(np.int8) + (in_miscalibrated_group & correction_reverses_flag)


def corrected_risk(risk: np.ndarray, observed: float, predicted: float) -> np.ndarray:
    """Each risk, with its odds multiplied by how far its group's odds are off."""
    return expit(log_odds(risk) + np.diff(log_odds(np.array([predicted, observed]))))


def skill_level(auroc_low: float, auroc_high: float) -> int:
    """Yellow if the model is not shown to beat chance, and red if it is shown to be little better."""
    return int(not auroc_low > 0.5) + int(auroc_low <= 0.5 and auroc_high < 0.6)


def refits_level(share_reversed: np.ndarray) -> np.ndarray:
    """Grades the share of refits that reverse the flag."""
    return _above(share_reversed, 0.05, 0.25)


def percentile_level(percent_nearer: np.ndarray) -> np.ndarray:
    """Grades the percentage of patients who are on the same side of the threshold, and nearer to it."""
    return _above(-percent_nearer, *(-limit for limit in PERCENTILE_LIMITS))


def decided_by_lot(scores: np.ndarray, flagged: np.ndarray, threshold: float) -> np.ndarray:
    """Returns the rows whose score is at the threshold, if the tie-break flags only some of them."""
    tied = scores == threshold
    return tied & (flagged[tied].any() and not flagged[tied].all())


def clinicalmirror_uncertainty(risk: np.ndarray) -> np.ndarray:
    """As ClinicalMirror published it. It suits only a threshold near 0.5."""
    return 1 - 2 * np.abs(risk - 0.5)


def clinicalmirror_level(uncertainty: np.ndarray) -> np.ndarray:
    return _above(uncertainty, 0.35, 0.6)

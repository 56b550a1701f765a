"""Checking that a column of scores fits the scale that its model states."""

import numpy as np
import pandas as pd

from generator.errors import InputError
from generator.problems import quote
from generator.stats.calibration import MANY_ZEROS
from generator.study.model_settings import Model

HIGHEST = {"probability": 1, "percent": 100}
# Probabilities read as percentages give 100 times the cases expected. This lies halfway there, as a ratio.
TOO_MANY_TIMES = 10
FEWEST_CASES = 5
FEWEST_ASTRAY = 0.05
CODES = (99, 999, 9999, 99999)


def check_scores(
    scores: pd.Series, name: str, settings: Model, labels: np.ndarray | None, weights: np.ndarray, notes: list[str]
) -> None:
    low, high = scores.min(), scores.max()
    if pd.isna(low):
        raise InputError(f"models.{name}.scores: the column {quote(scores.name)} is empty in every row.")
    if settings.scale == "rank":
        _check_no_code(scores.dropna(), name)
        return
    span = f"{quote(scores.name)} runs from {low:g} to {high:g}"
    if low < 0 or high > HIGHEST[settings.scale]:
        percent = '`scale = "percent"` if these are percentages, or ' if low >= 0 and high <= 100 else ""
        raise InputError(
            f"models.{name}.scale: {span}, and a {settings.scale} lies between 0 and {HIGHEST[settings.scale]}. "
            f'Set {percent}`scale = "rank"` if only their order counts. A code for “no score” goes in `data.missing`.'
        )
    if settings.scale == "percent" and high <= 1:
        if labels is not None:
            _check_rate(scores.to_numpy() / 100, labels, weights, f"models.{name}.scale: {span}")
        notes.append(f"{span}, so every risk is read as 1% or less. If these are probabilities, remove `scale`.")
    elif settings.scale == "percent" and labels is not None and high > TOO_MANY_TIMES:
        _check_one_scale(scores.to_numpy(), labels, f"models.{name}.scale: in {quote(scores.name)}")
    if settings.scale == "probability" and scores.nunique() > 2 and (zeros := (scores == 0).mean()) >= MANY_ZEROS:
        notes.append(
            f"{quote(scores.name)} is exactly 0 in {zeros:.0%} of rows. Calibration takes those for small risks "
            "that were rounded, and estimates them from the other scores. If you can, export more decimals."
        )


def _check_no_code(scores: pd.Series, name: str) -> None:
    """Refuses a code for "no score" among ranks, which have no bounds, since it would pass as an extreme risk."""
    coded = scores.abs().isin(CODES)
    others = scores[~coded].abs()
    if others.nunique() > 2 and len(far := scores[coded & (scores.abs() > 5 * others.max())]):
        raise InputError(
            f"models.{name}.scores: {quote(scores.name)} holds {far.iloc[0]:g}, far beyond its other scores. If that "
            "means “no score”, list it in `data.missing`. Otherwise give those rows a score nearer the others."
        )


def _check_one_scale(scores: np.ndarray, labels: np.ndarray, opening: str) -> None:
    """Refuses scores below 1 that look like one export's probabilities among another's percentages."""
    small = (scores > 0) & (scores < 1) & ~np.isnan(labels)
    cases, as_probabilities = labels[small].sum(), scores[small].sum()
    if small.mean() >= FEWEST_ASTRAY and cases >= FEWEST_CASES and 1 / 3 < cases / as_probabilities < 3:
        raise InputError(
            f"{opening}, the scores below 1 average {scores[small].mean():.2g}, and {labels[small].mean():.0%} of "
            "those rows had the outcome. They look like probabilities among percentages. Bring the column to one "
            "scale; if it is on one, divide it by 100 and remove `scale`."
        )


def _check_rate(risks: np.ndarray, labels: np.ndarray, weights: np.ndarray, opening: str) -> None:
    """Refuses percentages that are so far below the observed rate that they must be probabilities."""
    judged = ~np.isnan(risks + labels)
    if labels[judged].sum() < FEWEST_CASES:
        return
    expected, observed = (np.average(values[judged], weights=weights[judged]) for values in (risks, labels))
    if observed > TOO_MANY_TIMES * expected:
        raise InputError(
            f"{opening}. As percentages these put the average risk at {100 * expected:.2g}%, but {observed:.1%} had "
            'the outcome, so they look like probabilities. Remove `scale = "percent"`, or set `scale = "rank"` if '
            "only their order counts."
        )

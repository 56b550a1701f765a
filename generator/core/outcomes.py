"""What happened to each patient, as every later stage counts it."""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np


class Ending(IntEnum):
    """An ending is what had become of a patient by the horizon."""

    UNKNOWN = 0
    EVENT = 1
    COMPETING = 2
    FOLLOWED = 3  # to the horizon, with no event
    LOST = 4


@dataclass(frozen=True)
class Factor:
    """A factor gives each row a code. A stratum is one code against the rest or, if they are `ordered`, those up to it.

    Only a `named` one, which is an attribute or the site, may give a stratum that is too small to estimate.
    """

    codes: np.ndarray
    named: bool = True
    ordered: bool = False

    def totals(self, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        sums = np.bincount(self.codes[rows], values)
        return sums.cumsum() if self.ordered else sums

    def selects(self, rows: np.ndarray, code: int) -> np.ndarray:
        return self.codes[rows] <= code if self.ordered else self.codes[rows] == code


@dataclass(frozen=True)
class FollowUp:
    """Follow-up says for how long each row was observed, and what its outcome's weights make of that.

    In `thin` rows the weights cannot be trusted. Those that are also `set_aside` have no outcome, and no row stands
    for them.
    """

    times: np.ndarray
    endings: np.ndarray
    had_any_event: np.ndarray  # at its time, which may be after the horizon
    horizon: float
    factors: list[Factor]  # within which censoring is estimated
    inverse_probabilities: np.ndarray
    thin: np.ndarray
    set_aside: np.ndarray

    @cached_property
    def lost(self) -> np.ndarray:
        return self.endings == Ending.LOST


@dataclass(frozen=True)
class Outcome:
    """An outcome holds 1, 0 or NaN (unknown) for each row of the cohort, and the weight with which the row counts.

    Every figure about the rows whose outcome is known takes these weights, and not the cohort's. A `censored`
    row's outcome is unknown for a reason that the weights allow for: known rows count for more, in its place.
    """

    values: np.ndarray
    weights: np.ndarray
    censored: np.ndarray = field(default_factory=lambda: np.array(False))
    follow_up: FollowUp | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "censored", np.broadcast_to(self.censored, self.values.shape))

    @cached_property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @cached_property
    def event(self) -> np.ndarray:
        return self.values == 1

    @cached_property
    def no_event(self) -> np.ndarray:
        return self.values == 0

    def rate(self, rows: np.ndarray) -> float:
        """Returns the weighted share with the event, among rows whose outcome is known."""
        return float(np.average(self.values[rows], weights=self.weights[rows]))

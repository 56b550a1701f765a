"""What happened to each patient, as every later stage counts it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Outcome:
    """An outcome holds 1, 0 or NaN (unknown) for each row of the cohort, and the weight with which the row counts.

    Every figure about the rows whose outcome is known takes these weights, and not the cohort's. A `censored`
    row's outcome is unknown for a reason that the weights allow for: known rows count for more, in its place.
    """

    values: np.ndarray
    weights: np.ndarray
    censored: np.ndarray = field(default_factory=lambda: np.array(False))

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

"""What happened to each patient, as every later stage counts it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Outcome:
    """An outcome holds 1, 0 or NaN (unknown) for each row of the cohort, and the weight with which the row counts.

    Every figure about the rows whose outcome is known takes these weights, and not the cohort's.
    """

    values: np.ndarray
    weights: np.ndarray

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

"""Irregular readings as sequences of steps. A step is a slot of time in which anything was measured."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from generator.models.neural.columns import centre_and_slope


def row_numbers(matrix: np.ndarray) -> np.ndarray:
    """A network's matrix ends with each row's position in the cohort."""
    return matrix[:, -1].astype(np.intp)


@dataclass(frozen=True)
class Sequences:
    """Every row's steps, the oldest first, held sparsely. A step has the mean of each variable's readings in it."""

    variables: list[str]
    window: float  # hours
    slots: int
    first_step: np.ndarray  # for each row, and then the end
    hours: np.ndarray  # for each step: from its latest reading to the prediction
    first_value: np.ndarray  # for each row, and then the end
    step: np.ndarray  # for each value: its step, counted within its row
    variable: np.ndarray
    value: np.ndarray

    @classmethod
    def of(cls, readings: pd.DataFrame, rows: int, variables: list[str], window: float, slots: int) -> "Sequences":
        """Readings of other variables, and those from before the window, are left out."""
        codes = readings["variable"].cat.set_categories(variables).cat.codes.to_numpy()
        kept = (codes >= 0) & (readings["hours"] <= window).to_numpy()
        row, hours, value = (readings[name].to_numpy()[kept] for name in ("row", "hours", "value"))
        slot = row.astype(np.int64) * slots + (slots - 1 - np.minimum(hours * slots // window, slots - 1).astype(int))
        cell = slot * len(variables) + codes[kept]
        # Sums are taken in order of value, so that the order of the file changes no digit.
        order = np.lexsort((value, cell))
        slot, cell, hours, value = slot[order], cell[order], hours[order], value[order].astype(float)
        steps, cells = (np.flatnonzero(np.diff(keys, prepend=-1)) for keys in (slot, cell))
        edges = np.arange(rows + 1) * slots
        first_step = np.searchsorted(slot[steps], edges)
        return cls(
            variables,
            window,
            slots,
            first_step,
            np.minimum.reduceat(hours, steps).astype(float),
            np.searchsorted(slot[cells], edges),
            (np.searchsorted(slot[steps], slot[cells]) - first_step[slot[cells] // slots]).astype(np.int16),
            (cell[cells] % len(variables)).astype(np.int32),
            np.add.reduceat(value, cells) / np.diff(cells, append=len(cell)),
        )

    def __len__(self) -> int:
        return len(self.first_step) - 1

    def padded(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values by row, step and variable, and hours by row and step. NaN is not measured, or padding at the end."""
        owners, steps = _spans(self.first_step, rows)
        places = steps - self.first_step[rows][owners]
        hours = np.full((len(rows), places.max(initial=0) + 1), np.nan)
        hours[owners, places] = self.hours[steps]
        values = np.full((*hours.shape, len(self.variables)), np.nan)
        owners, cells = _spans(self.first_value, rows)
        values[owners, self.step[cells], self.variable[cells]] = self.value[cells]
        return values, hours

    def scales(self, rows: np.ndarray) -> np.ndarray:
        """For each variable, its centre and its slope among these rows, and 1 if they have it at all."""
        cells = _spans(self.first_value, rows)[1]
        variable, value = self.variable[cells], self.value[cells]
        own = (value[variable == code] for code in range(len(self.variables)))
        return np.array([(*centre_and_slope(values), len(values) > 0) for values in own]).T


def _spans(starts: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each item of these rows: the position of its row among them, and its own position among all items."""
    sizes = starts[rows + 1] - starts[rows]
    owners = np.repeat(np.arange(len(rows)), sizes)
    return owners, np.arange(len(owners)) + (starts[rows] - np.cumsum(sizes) + sizes)[owners]

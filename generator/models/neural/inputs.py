"""What a network is given: its ordinary inputs as numbers near 0, and irregular readings as sequences of steps."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from generator.models.inputs import Input
from generator.models.onnx.graphs import ColumnTransform

MOST_CATEGORIES = 64


def centre_and_slope(values: np.ndarray) -> tuple[float, float]:
    """Returns the median and 1 ÷ the interquartile range, which withstand wild values. A constant's slope is 0."""
    if not len(values) or not np.ptp(values):
        return 0.0, 0.0
    low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
    return float(middle), float(1 / (high - low or values.std()))


@dataclass(frozen=True)
class Scaler:
    """This scales inputs by the training rows alone, and then takes arcsinh, which pulls in only far-out values."""

    transforms: list[ColumnTransform]
    means: np.ndarray

    @classmethod
    def fit(cls, matrix: np.ndarray, inputs: list[Input]) -> "Scaler":
        transforms = []
        for index, feature in enumerate(inputs):
            transforms += _transforms(index, feature, matrix[:, index])
        # A layer needs an input, even where every column is constant.
        transforms = transforms or [ColumnTransform(0, 0.0)]
        return cls(transforms, cls(transforms, np.zeros(len(transforms))).transform(matrix).mean(axis=0))

    def transform(self, matrix: np.ndarray) -> np.ndarray:
        """Returns the scaled columns, in which an average patient is 0 throughout."""
        prepared = np.empty((len(self.transforms), len(matrix)))
        for source in {transform.source for transform in self.transforms}:
            values = np.ascontiguousarray(matrix[:, source])
            missing = np.isnan(values)
            for row, transform in zip(prepared, self.transforms, strict=True):
                if transform.source == source and transform.slope:
                    row[:] = np.where(missing, 0, np.arcsinh((values - transform.centre) * transform.slope))
                elif transform.source == source:
                    # A category's transform has its 1 just before the level for any other value.
                    found = (
                        values == len(transform.levels) - 2 if any(transform.levels) else missing * transform.missing
                    )
                    row[:] = found * np.arcsinh(1)
        return prepared.T - self.means


def _transforms(index: int, feature: Input, values: np.ndarray) -> list[ColumnTransform]:
    """Returns an input's columns. What never varied in training gets none: its weights would stay as drawn."""
    known = values[~np.isnan(values)]
    transforms = [ColumnTransform(index, missing=1.0)] if 0 < len(known) < len(values) else []
    if feature.categories is None:
        centre, slope = centre_and_slope(known)
        return [*transforms, ColumnTransform(index, 0.0, centre=centre, slope=slope)] if slope else transforms
    counts = np.bincount(known.astype(int))
    commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES].tolist()
    varied = [code for code in commonest if 0 < counts[code] < len(values)]
    return transforms + [ColumnTransform(index, 0.0, (0.0,) * code + (1.0, 0.0)) for code in varied]


def row_numbers(matrix: np.ndarray) -> np.ndarray:
    """Returns each row's position in the cohort, with which a network's matrix ends."""
    return matrix[:, -1].astype(np.intp)


@dataclass(frozen=True)
class Sequences:
    """This holds every row's steps, the oldest first and sparsely.

    A step is a slot of time in which anything was measured. It has the mean of each variable's readings in it.
    """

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
        """Returns values by row, step and variable, and hours by row and step. NaN is unmeasured, or end padding."""
        owners, steps = _spans(self.first_step, rows)
        positions = steps - self.first_step[rows][owners]
        hours = np.full((len(rows), positions.max(initial=0) + 1), np.nan)
        hours[owners, positions] = self.hours[steps]
        values = np.full((*hours.shape, len(self.variables)), np.nan)
        owners, cells = _spans(self.first_value, rows)
        values[owners, self.step[cells], self.variable[cells]] = self.value[cells]
        return values, hours

    def scales(self, rows: np.ndarray) -> np.ndarray:
        """Returns, for each variable, its centre and its slope among these rows, and 1 if they have it at all."""
        cells = _spans(self.first_value, rows)[1]
        variable, value = self.variable[cells], self.value[cells]
        by_variable = (value[variable == code] for code in range(len(self.variables)))
        return np.array([(*centre_and_slope(values), len(values) > 0) for values in by_variable]).T


def _spans(starts: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns, for each item of these rows, the position of its row among them and its own among all items."""
    sizes = starts[rows + 1] - starts[rows]
    owners = np.repeat(np.arange(len(rows)), sizes)
    return owners, np.arange(len(owners)) + (starts[rows] - np.cumsum(sizes) + sizes)[owners]

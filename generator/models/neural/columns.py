"""A network's ordinary inputs as numbers near 0, scaled by the training rows alone."""

from dataclasses import dataclass

import numpy as np

from generator.models.inputs import Input
from generator.models.onnx.graphs import Term

MOST_CATEGORIES = 64


def centre_and_slope(values: np.ndarray) -> tuple[float, float]:
    """From quartiles, since records hold wild values. The slope is 0 where there is nothing to learn from."""
    if not len(values) or not np.ptp(values):
        return 0.0, 0.0
    low, middle, high = np.quantile(values, [0.25, 0.5, 0.75])
    return float(middle), float(1 / (high - low or values.std()))


@dataclass(frozen=True)
class Columns:
    """Each term goes through arcsinh, which leaves usual values much as they are and pulls in far-out ones."""

    terms: list[Term]
    means: np.ndarray

    @classmethod
    def learned(cls, matrix: np.ndarray, inputs: list[Input]) -> "Columns":
        terms = [term for place, feature in enumerate(inputs) for term in _terms(place, feature, matrix[:, place])]
        # A layer needs an input, even where every column is constant.
        terms = terms or [Term(0, 0.0)]
        return cls(terms, cls(terms, np.zeros(len(terms))).of(matrix).mean(axis=0))

    def of(self, matrix: np.ndarray) -> np.ndarray:
        """An average patient is 0 throughout."""
        prepared = np.empty((len(self.terms), len(matrix)))
        for source in {term.source for term in self.terms}:
            values = np.ascontiguousarray(matrix[:, source])
            missing = np.isnan(values)
            for row, term in zip(prepared, self.terms, strict=True):
                if term.source == source and term.slope:
                    row[:] = np.where(missing, 0, np.arcsinh((values - term.centre) * term.slope))
                elif term.source == source:
                    # A category's term has its 1 just before the level for any other value.
                    found = values == len(term.levels) - 2 if any(term.levels) else missing * term.missing
                    row[:] = found * np.arcsinh(1)
        return prepared.T - self.means


def _terms(place: int, feature: Input, values: np.ndarray) -> list[Term]:
    """What never varied in training gets no term: its weights would stay as they were drawn."""
    known = values[~np.isnan(values)]
    terms = [Term(place, missing=1.0)] if 0 < len(known) < len(values) else []
    if feature.categories is None:
        centre, slope = centre_and_slope(known)
        return [*terms, Term(place, 0.0, centre=centre, slope=slope)] if slope else terms
    counts = np.bincount(known.astype(int))
    commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES].tolist()
    return terms + [
        Term(place, 0.0, (0.0,) * code + (1.0, 0.0)) for code in commonest if 0 < counts[code] < len(values)
    ]

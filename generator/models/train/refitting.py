"""Training a model's learner again: on bootstrap samples, to see how much each score owes to chance, or as asked."""

import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import TypeVar

import numpy as np
import pandas as pd

from generator.models.flagging import Cut, find_cut
from generator.models.inputs import EncodedMatrix, batches
from generator.models.model import Model
from generator.models.protocols import Learner
from generator.study.schema import Flag, Study
from generator.workers import Workers

Item = TypeVar("Item")
Result = TypeVar("Result")
# A process takes seconds to start. It gets its share of the fits in a few lots, each with a copy of the rows.
FEWEST_FITS_FOR_PROCESSES, LOTS_A_PROCESS = 50, 5
# Fits that run side by side learn from this many values in all, for which XGBoost takes about a gigabyte.
MOST_CELLS_AT_ONCE = 150_000_000
SCORE_BYTES_IN_MEMORY = 50_000_000
# In a training set: rows times inputs.
MOST_VALUES_FOR_ALL_REFITS = 5_000_000
# With 20 or 25 refits, passing the limits of 5% and 25% takes a larger share, and grades come out milder.
FEWER_FITS = {"trust": ("refits", 30), "training_data": ("draws", 20)}


def each_fit(
    workers: Workers, learner: Learner, cells: int, fit: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """In threads, which copy nothing, unless the fits are many and so small that they spend their time in Python."""
    items = list(items)
    workers = replace(workers, jobs=min(workers.jobs, max(MOST_CELLS_AT_ONCE // max(cells, 1), 1)))
    together = max(len(items) // (LOTS_A_PROCESS * workers.processes), 1)
    return workers.map(fit, items, processes=need_processes(learner, cells, len(items)), together=together)


def need_processes(learner: Learner | None, cells: int, fits: int) -> bool:
    return fits >= FEWEST_FITS_FOR_PROCESSES and 0 < cells <= getattr(learner, "most_cells_bound_by_python", 0)


@dataclass(frozen=True)
class Retraining:
    """One fit, on the rows that are `taught`, and the scores that it gives to the rows that are `judged`."""

    learner: Learner
    matrix: EncodedMatrix
    outcome: np.ndarray
    weights: np.ndarray
    taught: np.ndarray
    judged: np.ndarray | None
    seed: int

    @property
    def cells(self) -> int:
        return len(self.matrix.take(self.taught)) * len(self.matrix.columns)

    def scores(self) -> np.ndarray:
        rows = self.taught
        predictor = self.learner.fit(self.matrix.take(rows), self.outcome[rows], self.weights[rows], self.seed)
        judged = self.matrix if self.judged is None else self.matrix.take(self.judged)
        return judged.in_batches(predictor.predict).astype(float)


def retrained(retrainings: list[Retraining], workers: Workers) -> list[np.ndarray]:
    """The scores of each. As one piece of work, they send a cluster the columns that they share only once."""
    if not retrainings:
        return []
    largest, work = max(retrainings, key=lambda one: one.cells), partial(_scores_of, retrainings)
    return list(each_fit(workers, largest.learner, largest.cells, work, range(len(retrainings))))


def _scores_of(retrainings: list[Retraining], number: int) -> np.ndarray:
    return retrainings[number].scores()


class Refits:
    """Each refit's cut and scores. Many scores wait in a private file that has no name, and goes with this object."""

    def __init__(self, results: Iterable[tuple[Cut, np.ndarray]], rows: int) -> None:
        self._file, self._rows = SpooledTemporaryFile(SCORE_BYTES_IN_MEMORY), rows  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.cuts: list[Cut] = []
        for cut, scores in results:
            self.cuts.append(cut)
            self._file.write(scores.tobytes())

    def __iter__(self) -> Iterator[tuple[Cut, np.ndarray]]:
        return ((cut, self._read(number, slice(0, self._rows)).astype(float)) for number, cut in enumerate(self.cuts))

    def quantiles(self, shares: list[float]) -> np.ndarray:
        """Of each row's scores."""
        parts = []
        for rows in batches(self._rows, len(self.cuts)):
            # Sorting first is several times faster than letting `quantile` select.
            ordered = np.sort(np.column_stack([self._read(number, rows) for number in range(len(self.cuts))]))
            below, beyond = np.divmod(np.multiply(shares, len(self.cuts) - 1), 1)
            low, high = (ordered.take(below.astype(int) + step, axis=1, mode="clip") for step in (0, 1))
            parts.append(low + (high - low) * beyond)
        return np.concatenate(parts).T

    def _read(self, number: int, rows: slice) -> np.ndarray:
        self._file.seek(4 * (number * self._rows + rows.start))
        return np.frombuffer(self._file.read(4 * (rows.stop - rows.start)), dtype=np.float32)


def bootstrap_refits(model: Model, count: int, seed: int, workers: Workers) -> Refits:
    """People are drawn whole, with replacement."""
    assert model.learner is not None
    cohort, rows = model.cohort, np.flatnonzero(model.trained)
    everyone = Retraining(model.learner, model.matrix, model.outcome.values, model.outcome.weights, rows, None, seed)
    people, judged = pd.factorize(cohort.people[rows])[0], np.flatnonzero(model.evaluated)
    refit = partial(_refit, everyone, people, model.settings.flag, judged, cohort.tie_breaks[judged])
    streams = np.random.SeedSequence(seed).spawn(count)
    return Refits(each_fit(workers, model.learner, everyone.cells, refit, streams), len(cohort))


def _refit(
    everyone: Retraining,
    people: np.ndarray,
    flag: Flag,
    judged: np.ndarray,
    tie_breaks: np.ndarray,
    stream: np.random.SeedSequence,
) -> tuple[Cut, np.ndarray]:
    random, count = np.random.default_rng(stream), people.max() + 1
    while True:
        drawn = np.repeat(everyone.taught, np.bincount(random.integers(count, size=count), minlength=count)[people])
        # With very few events, a draw can miss them all.
        if np.ptp(everyone.outcome[drawn]) > 0:
            break
    scores = replace(everyone, taught=drawn, seed=int(random.integers(2**31))).scores().astype(np.float32)
    return find_cut(flag, scores[judged].astype(float), tie_breaks, everyone.weights[judged]), scores


def with_affordable_refits(study: Study, training_rows: int) -> Study:
    """A large training set gets fewer refits, unless the study names a number."""
    model = study.models[study.primary_model]
    if not model.train or training_rows * len(model.features) <= MOST_VALUES_FOR_ALL_REFITS:
        return study
    sections = {
        name: section.model_copy(update={key: count})
        for name, (key, count) in FEWER_FITS.items()
        if key not in (section := getattr(study, name)).model_fields_set
    }
    return study.model_copy(update=sections)

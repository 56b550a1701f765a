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
from generator.study.schema import Study
from generator.workers import Workers

Item = TypeVar("Item")
Result = TypeVar("Result")
# A process takes seconds to start. It gets its share of the fits in a few chunks, each with a copy of the rows.
FEWEST_FITS_FOR_PROCESSES, CHUNKS_A_PROCESS = 50, 5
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
    """Fits each item in threads, which copy nothing, or in processes if the fits are many and bound by Python."""
    items = list(items)
    workers = workers.at_most(MOST_CELLS_AT_ONCE // max(cells, 1))
    together = max(len(items) // (CHUNKS_A_PROCESS * workers.processes), 1)
    return workers.map(fit, items, processes=need_processes(learner, cells, len(items)), together=together)


def need_processes(learner: Learner | None, cells: int, fits: int) -> bool:
    return fits >= FEWEST_FITS_FOR_PROCESSES and 0 < cells <= getattr(learner, "most_cells_bound_by_python", 0)


@dataclass(frozen=True)
class Retraining:
    """A retraining is one fit on `training_rows`, which then scores `scored_rows`, or every row if that is None."""

    learner: Learner
    matrix: EncodedMatrix
    outcome: np.ndarray
    weights: np.ndarray
    training_rows: np.ndarray
    scored_rows: np.ndarray | None
    seed: int

    @property
    def cells(self) -> int:
        return len(self.matrix.take(self.training_rows)) * len(self.matrix.columns)

    def scores(self) -> np.ndarray:
        rows = self.training_rows
        predictor = self.learner.fit(self.matrix.take(rows), self.outcome[rows], self.weights[rows], self.seed)
        scored = self.matrix if self.scored_rows is None else self.matrix.take(self.scored_rows)
        return scored.in_batches(predictor.predict).astype(float)


def retrained(retrainings: list[Retraining], workers: Workers) -> list[np.ndarray]:
    """Returns the scores of each. As one piece of work, they send a cluster their shared columns only once."""
    if not retrainings:
        return []
    largest, work = max(retrainings, key=lambda one: one.cells), partial(_scores_of, retrainings)
    return list(each_fit(workers, largest.learner, largest.cells, work, range(len(retrainings))))


def _scores_of(retrainings: list[Retraining], number: int) -> np.ndarray:
    return retrainings[number].scores()


class Refits:
    """This holds each refit's cut and scores. Many scores wait in a private, unnamed file that goes with it."""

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
        """Returns these quantiles of each row's scores."""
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
    """Refits the model on `count` bootstrap samples, in which people are drawn whole."""
    assert model.learner is not None
    cohort, rows = model.cohort, np.flatnonzero(model.trained)
    original = Retraining(model.learner, model.matrix, model.outcome.values, model.outcome.weights, rows, None, seed)
    people, scored = pd.factorize(cohort.people[rows])[0], np.flatnonzero(model.scored)
    cut_for = partial(
        find_cut, model.settings.flag, tie_breaks=cohort.tie_breaks[scored], weights=model.scored_weights[scored]
    )
    refit = partial(_refit, original, people, cut_for, scored)
    streams = np.random.SeedSequence(seed).spawn(count)
    return Refits(each_fit(workers, model.learner, original.cells, refit, streams), len(cohort))


def _refit(
    original: Retraining,
    people: np.ndarray,
    cut_for: Callable[[np.ndarray], Cut],
    scored: np.ndarray,
    stream: np.random.SeedSequence,
) -> tuple[Cut, np.ndarray]:
    random, count = np.random.default_rng(stream), people.max() + 1
    while True:
        times_drawn = np.bincount(random.integers(count, size=count), minlength=count)
        drawn = np.repeat(original.training_rows, times_drawn[people])
        # With very few events, a draw can miss them all.
        if np.ptp(original.outcome[drawn]) > 0:
            break
    scores = replace(original, training_rows=drawn, seed=int(random.integers(2**31))).scores().astype(np.float32)
    return cut_for(scores[scored].astype(float)), scores


def with_affordable_refits(study: Study, training_rows: int) -> Study:
    """Returns the study with fewer refits if its training set is large, unless it names a number.

    On 100,000 simulated patients with XGBoost, the trust grade from 30 refits matched that from 50 others for 93.7%,
    and was as often harsher as milder. Two runs of 50 matched for 94.5%. With 20, 14.4% were yellow or red, against
    16.6%. On 30,000 patients with logistic regression, 20 draws widened the training-data intervals by 4% on average.
    """
    model = study.models[study.primary_model]
    if not model.train or training_rows * len(model.features) <= MOST_VALUES_FOR_ALL_REFITS:
        return study
    sections = {}
    for name, (key, count) in FEWER_FITS.items():
        section = getattr(study, name)
        if key not in section.model_fields_set:
            sections[name] = section.model_copy(update={key: count})
    return study.model_copy(update=sections)

"""Training a learner on every draw of every mix, and measuring each model on the fixed test sets."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from generator.audits.common.context import AuditContext
from generator.audits.training_data.design import DRAWS, SHARES, USUAL_SIZE, Design
from generator.models.flagging import find_cut
from generator.models.inputs import EncodedMatrix
from generator.models.model import Model
from generator.models.protocols import Learner
from generator.models.train.refitting import each_fit, need_processes
from generator.stats.halves import Pool, shifted
from generator.stats.intervals import Estimate
from generator.stats.set_measures import GroupSets, Measured
from generator.study.schema import Flag
from generator.workers import Workers


@dataclass(frozen=True)
class Refits:
    """Every array starts with the mix and the draw."""

    values: np.ndarray  # then side, test set and measure
    effects: np.ndarray  # then side, the rate that is raised, and measure
    flags: np.ndarray  # then the design's tested rows

    def curve(self, side: int) -> list[Measured]:
        """One group's results under each mix."""
        return list(map(Measured.of, self.values[:, :, side], self.effects[:, :, side]))


@dataclass(frozen=True)
class _Mixture:
    """One mix's training pool, with its rows."""

    pool: Pool
    matrix: EncodedMatrix
    outcome: np.ndarray
    shift: float
    rate_error: float


@dataclass(frozen=True)
class _Experiment:
    """All that a refit needs. It holds the pools' and the test sets' rows, and nothing else of the cohort."""

    learner: Learner
    mixtures: list[_Mixture]
    tests: list[tuple[GroupSets, float]]  # each with the shift that its outcome rate needs
    matrix: np.ndarray
    rule: Flag
    tie_breaks: np.ndarray
    natural: np.ndarray

    def __call__(self, draw: tuple[int, np.random.Generator]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        mixture, random = self.mixtures[draw[0]], draw[1]
        taken, weights = mixture.pool.draw(random)
        seed = int(random.integers(2**31))
        predictor = self.learner.fit(mixture.matrix.take(taken), mixture.outcome[taken], weights, seed)
        # Holding the outcome rate fixed moved every log-odds by a known amount. Left in, it would hide a
        # difference in level between the groups.
        risk = shifted(predictor.predict(self.matrix), -mixture.shift)
        sides = zip(self.tests, np.split(risk, [len(self.tests[0][0].event)]), strict=True)
        measured = (sets.measure(shifted(own, shift), mixture.rate_error) for (sets, shift), own in sides)
        values, effects = zip(*measured, strict=True)
        flags = find_cut(self.rule, risk, self.tie_breaks, self.natural).flags(risk, self.tie_breaks)
        return np.array(values), np.array(effects), flags


def start_processes(context: AuditContext) -> None:
    """If these refits will run in other processes, those start now, while the earlier audits leave a core idle."""
    model, fits = context.primary, len(SHARES) * context.study.training_data.draws
    if context.study.shows("training-data") and need_processes(model.learner, USUAL_SIZE * len(model.inputs), fits):
        context.workers.start_processes(partial(_import_learner, str(model.settings.train)))


def _import_learner(kind: str) -> None:
    from generator.models.train.learners import estimator_class

    estimator_class(kind)


def refit(design: Design, learner: Learner, workers: Workers) -> Refits:
    model, rows, draws = design.model, design.tested, design.settings.draws
    # The test sets are balanced, but places are shared out among the groups as they really are.
    totals = design.cells(design.testing).total()
    natural = np.concatenate(
        [t.weights * total / t.weights.sum() for t, total in zip(design.tests, totals, strict=True)]
    )
    errors = _log_odds_error(design.training_rates)
    mixtures = [
        _Mixture(
            pool, model.matrix.take(pool.rows), model.outcome.values[pool.rows], mix.shift, errors[[s > 0, s < 1]].max()
        )
        for s, pool, mix in zip(SHARES, design.pools, design.mixes, strict=True)
    ]
    judged = (model.matrix[rows], _flag_rule(model), model.cohort.tie_breaks[rows], natural)
    tests = [
        (GroupSets.of(test.event, test.sets, error), test.shift)
        for test, error in zip(design.tests, _log_odds_error(design.test_rates), strict=True)
    ]
    experiment = _Experiment(learner, mixtures, tests, *judged)
    every = ((level, design.random(DRAWS, level, draw)) for level in range(len(SHARES)) for draw in range(draws))
    results = each_fit(workers, learner, design.size * len(model.inputs), experiment, every)
    return Refits(*(np.reshape(part, (len(SHARES), draws, *part[0].shape)) for part in zip(*results, strict=True)))


def _flag_rule(model: Model) -> Flag:
    """A threshold on a score that is no risk means nothing to a refit, which flags the same share instead."""
    if model.probabilities or model.settings.flag.top:
        return model.settings.flag
    share = np.average(model.flagged[model.evaluated], weights=model.cohort.weights[model.evaluated])
    return Flag.model_construct(top=float(share))


def _log_odds_error(rate: Estimate) -> np.ndarray:
    return np.sqrt(rate.variance) / (rate.value * (1 - rate.value))

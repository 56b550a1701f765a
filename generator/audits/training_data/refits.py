"""Trains a learner on every draw of every mix, and measures each model on the fixed test sets."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from generator.audits.common.context import AuditContext
from generator.audits.training_data.design import DRAWS, SHARES, USUAL_SIZE, Design
from generator.models.flagging import find_cut
from generator.models.model import Model
from generator.models.protocols import Learner
from generator.models.train.learners import estimator_class
from generator.models.train.refitting import each_fit, need_processes
from generator.stats.halves import shifted
from generator.stats.training_value import MixResult
from generator.study.model_settings import Flag
from generator.workers import Workers


@dataclass(frozen=True)
class Refits:
    """These are the results of all the refits. Every array starts with the mix and the draw."""

    values: np.ndarray  # then side, test set and measure
    effects: np.ndarray  # then side, the rate that is raised, and measure
    flags: np.ndarray  # then the design's tested rows

    def curve(self, side: int) -> list[MixResult]:
        """Returns one group's results under each mix."""
        return list(map(MixResult.of, self.values[:, :, side], self.effects[:, :, side]))


class _Refit:
    """Fits and measures one draw. It goes to other processes, so it holds only the pools' and the test sets' rows."""

    def __init__(self, design: Design, learner: Learner) -> None:
        model = design.model
        self.learner, self.pools, self.mixes = learner, design.pools, design.mixes
        self.data = [(model.matrix.take(pool.rows), model.outcome.values[pool.rows]) for pool in design.pools]
        self.rate_errors = [design.training_rate_errors[[share > 0, share < 1]].max() for share in SHARES]
        self.tests, self.test_shifts, self.sides = design.tests, design.test_shifts, design.tested_cells.codes
        self.matrix, self.tie_breaks = model.matrix[design.tested], model.cohort.tie_breaks[design.tested]
        self.rule = _flag_rule(model)
        # The test sets are balanced, but places are shared out among the groups as they really are.
        totals = zip(design.tests, design.cells(design.testing).total(), strict=True)
        self.weights = np.concatenate([test.weights * total / test.weights.sum() for test, total in totals])

    def __call__(self, draw: tuple[int, np.random.Generator]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        mix, random = draw
        (matrix, outcome), (taken, weights) = self.data[mix], self.pools[mix].draw(random)
        predictor = self.learner.fit(matrix.take(taken), outcome[taken], weights, int(random.integers(2**31)))
        # Holding the outcome rate fixed moved every log-odds by a known amount. Left in, it would hide a
        # difference in level between the groups.
        risk = shifted(predictor.predict(self.matrix), -self.mixes[mix].shift)
        risks = [shifted(risk[self.sides == side], self.test_shifts[side]) for side in (0, 1)]
        values, effects = zip(
            *(self.tests[side].measure(risks[side], self.rate_errors[mix]) for side in (0, 1)), strict=True
        )
        flags = find_cut(self.rule, risk, self.tie_breaks, self.weights).flags(risk, self.tie_breaks)
        return np.array(values), np.array(effects), flags


def start_processes(context: AuditContext) -> None:
    """If these refits will run in other processes, those start now, while the earlier audits leave a core idle."""
    model, fits = context.primary, len(SHARES) * context.study.training_data.draws
    if context.study.shows("training-data") and need_processes(model.learner, USUAL_SIZE * len(model.inputs), fits):
        context.workers.start_processes(partial(estimator_class, str(model.settings.train)))


def refit(design: Design, learner: Learner, workers: Workers) -> Refits:
    draws = design.settings.draws
    every = ((mix, design.random(DRAWS, mix, draw)) for mix in range(len(SHARES)) for draw in range(draws))
    results = each_fit(workers, learner, design.size * len(design.model.inputs), _Refit(design, learner), every)
    return Refits(*(np.reshape(part, (len(SHARES), draws, *part[0].shape)) for part in zip(*results, strict=True)))


def _flag_rule(model: Model) -> Flag:
    """Returns the refits' flag rule. A threshold on ranks means nothing to them, so they flag the same share."""
    if model.probabilities or model.settings.flag.top:
        return model.settings.flag
    share = np.average(model.flagged[model.evaluated], weights=model.outcome.weights[model.evaluated])
    return Flag.model_construct(top=float(share))

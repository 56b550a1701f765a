"""A model as the audits see it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd

from generator.cohort.cohort import Cohort
from generator.core.metrics import NoEstimate
from generator.core.outcomes import Outcome
from generator.errors import InputError
from generator.models.errors import NoOnnxCopy
from generator.models.flagging import Cut, find_cut
from generator.models.inputs import EncodedMatrix, Input
from generator.models.onnx.runtime import CheckedExport, checked_export
from generator.models.protocols import Learner, Predictor
from generator.stats.sorting import order_by
from generator.study import model_settings

TYPICAL_ROWS = 1_024
Scores = TypeVar("Scores", float, np.ndarray)


@dataclass(frozen=True)
class Model:
    """Its arrays align with the cohort's rows. Scores have no `predictor`; only a trained model has a `learner`.

    `scores`, `cut`, and the threshold and tiers in `settings` all rise with risk, so they are negated where lower is
    worse. Whatever a reader sees of them goes through `on_own_scale`.
    """

    name: str
    settings: model_settings.Model
    cohort: Cohort
    scores: np.ndarray  # NaN where the row has no score
    inputs: list[Input]
    predictor: Predictor | None = None
    learner: Learner | None = None
    # Columns as a supplied model receives them, where it tells apart values that the cohort merges.
    own_columns: dict[str, pd.Series] = field(default_factory=dict)
    # A network looks up each row's person, driver and readings, so its matrix ends with a column of row numbers.
    numbered: bool = False
    # For a sequence model, what its explanations name beside the inputs: each variable's readings, and their times.
    series: tuple[str, ...] = ()

    @property
    def outcome(self) -> Outcome:
        return self.cohort.outcomes[self.settings.outcome]

    @property
    def probabilities(self) -> bool:
        return self.settings.scale != "rank"

    @cached_property
    def is_decision(self) -> bool:
        """Whether the scores are only 0 and 1, and so say who is flagged and no more."""
        return bool(np.isin(self.scores[self.scored], (0, 1)).all())

    @property
    def why_not_risks(self) -> NoEstimate:
        """The reason that is given for a missing figure, if the scores are not `probabilities`."""
        timeline = self.cohort.timelines.get(self.name)
        return NoEstimate.WORST_OF_MANY if timeline and timeline.is_repeated else NoEstimate.RANKS

    def on_own_scale(self, scores: Scores) -> Scores:
        """Returns scores or thresholds as the score's users know them."""
        # Subtraction gives 0, where negation would give -0.
        return scores if self.settings.sign > 0 else 0.0 - scores

    @cached_property
    def table(self) -> pd.DataFrame:
        return self.cohort.table.assign(**self.own_columns)

    @cached_property
    def matrix(self) -> EncodedMatrix:
        return EncodedMatrix.of(self.table, self.inputs, numbered=self.numbered)

    @property
    def parts(self) -> list[str]:
        """Returns the names of the parts into which an explanation splits a score."""
        return [*(feature.name for feature in self.inputs), *self.series]

    def without(self, dropped: np.ndarray) -> EncodedMatrix:
        """Returns the matrix with some inputs constant. Removing them would upset settings that count columns."""
        return self.matrix.changed(dict.fromkeys(np.flatnonzero(dropped).tolist(), 0.0))

    @cached_property
    def trained(self) -> np.ndarray:
        return training_rows(self.cohort, self.settings) & (self.learner is not None)

    @cached_property
    def evaluated(self) -> np.ndarray:
        return self.cohort.held_out & ~np.isnan(self.scores) & self.outcome.known

    @cached_property
    def scored(self) -> np.ndarray:
        """The evaluated rows, and the censored ones that they stand for. Who is flagged is known for them all."""
        return self.evaluated | (self.cohort.held_out & ~np.isnan(self.scores) & self.outcome.censored)

    @property
    def scored_weights(self) -> np.ndarray:
        """The weights for figures about the `scored` rows, among which none need stand for a censored one."""
        return self.cohort.weights if self.outcome.censored.any() else self.outcome.weights

    @cached_property
    def cut(self) -> Cut:
        return self.cut_for(self.scores)

    @cached_property
    def flagged(self) -> np.ndarray:
        return self.cut.flags(self.scores, self.cohort.tie_breaks)

    @cached_property
    def typical(self) -> np.ndarray:
        """Returns evaluated rows of the matrix, at evenly spaced quantiles of risk."""
        rows = np.flatnonzero(self.evaluated)
        rows = rows[order_by(self.scores[rows], self.cohort.tie_breaks[rows])]
        filled = np.cumsum(self.outcome.weights[rows])
        return self.matrix[rows[np.searchsorted(filled, (np.arange(TYPICAL_ROWS) + 0.5) / TYPICAL_ROWS * filled[-1])]]

    @property
    def export(self) -> CheckedExport | None:
        """Returns the ONNX copy, or None for scores alone and for a user's own model that has no faithful one."""
        return None if isinstance(self.export_or_reason, str) else self.export_or_reason

    @cached_property
    def export_or_reason(self) -> CheckedExport | str:
        if self.predictor is None:
            return "Only the scores were supplied."
        scored = ~np.isnan(self.scores)
        try:
            export = self.predictor.to_onnx(self.typical)
            return checked_export(export, self.predictor, self.inputs, self.matrix.take(scored), self.scores[scored])
        except NoOnnxCopy as reason:
            if self.learner is None:
                return str(reason)
            raise InputError(
                f"models.{self.name}: its what-if form would be wrong. {reason} Upgrade onnxruntime, or audit its "
                "scores with `scores`."
            ) from None

    def cut_for(self, scores: np.ndarray) -> Cut:
        """Returns where this model's flag rule would cut other scores for the same rows."""
        rows = self.scored
        return find_cut(self.settings.flag, scores[rows], self.cohort.tie_breaks[rows], self.scored_weights[rows])


def training_rows(cohort: Cohort, settings: model_settings.Model) -> np.ndarray:
    return ~cohort.held_out & cohort.outcomes[settings.outcome].known

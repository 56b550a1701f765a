"""One model and one attribute on which remedies are tried, and what a remedy does to each row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from generator.audits.common.context import AuditContext
from generator.audits.common.subgroups import repeated_people
from generator.audits.remedies.concerns import Concern
from generator.cohort.cohort import Attribute
from generator.cohort.rows import lottery
from generator.models.flagging import Cut, top_cuts
from generator.models.model import Model
from generator.stats.grouped_rows import GroupedRows
from generator.stats.measures import Sample
from generator.stats.postprocessing import Rule
from generator.stats.quantiles import percentiles
from generator.stats.sorting import stable_order

FOLDS = 5
# A group needs this many people with the outcome, and as many without, to get a rule of its own.
FEWEST_CASES = 30


@dataclass(frozen=True)
class Trial:
    context: AuditContext
    model: Model
    attribute: Attribute
    concerns: list[Concern]

    @property
    def folds(self) -> np.ndarray:
        return self.context.once(_folds_and_draws)[0]

    @property
    def draws(self) -> np.ndarray:
        return self.context.once(_folds_and_draws)[1]

    @cached_property
    def scores(self) -> np.ndarray:
        """Between 0 and 1: ranks become percentiles."""
        model, rows = self.model, self.model.evaluated
        if model.probabilities:
            return model.scores
        places = percentiles(model.scores, model.scores[rows], model.cohort.weights[rows])
        return np.where(np.isnan(model.scores), np.nan, places)

    @cached_property
    def model_cut(self) -> Cut:
        """The model's cut on the scale of `scores`."""
        return self.model.cut if self.model.probabilities else self.cut(self.scores, same_meaning=False)

    def thick(self, codes: np.ndarray, count: int, rows: np.ndarray) -> np.ndarray:
        cohort = self.context.cohort
        weighed = rows & (cohort.weights > 0)
        cells = GroupedRows(codes[weighed], count, cohort.weights[weighed], repeated_people(cohort, weighed))
        event = self.model.outcome.event[weighed]
        return np.minimum(cells.persons(event), cells.persons(~event)) >= FEWEST_CASES

    @cached_property
    def thick_groups(self) -> np.ndarray:
        return self.thick(self.attribute.codes, len(self.attribute.groups), self.model.evaluated)

    def samples(self, scores: np.ndarray, codes: np.ndarray, by: np.ndarray) -> Iterator[tuple[Sample, np.ndarray]]:
        """All held-out rows with their codes, and then all but each fold's. Training rows score too well to fit on.

        They come in order of `by`, which makes their sums or sorts quick.
        """
        model, rows = self.model, np.flatnonzero(self.model.evaluated)
        rows = rows[stable_order(by[rows])]
        whole = (model.outcome.values, scores, model.flagged.astype(float), model.cohort.weights, codes, self.folds)
        *columns, folds = (column.take(rows) for column in whole)
        for kept in (slice(None), *(np.flatnonzero(folds != fold) for fold in range(FOLDS))):
            outcome, own_scores, flagged, weights, own_codes = (column[kept] for column in columns)
            yield Sample(outcome, own_scores, flagged, weights), own_codes

    def cut(self, values: np.ndarray, *, same_meaning: bool) -> Cut:
        """The model's own flag rule or, where its threshold would mean something else, as many places as it fills."""
        model, cohort, rows = self.model, self.context.cohort, self.model.evaluated
        values = np.nan_to_num(values, nan=-np.inf)
        if model.settings.flag.top or (same_meaning and model.probabilities):
            return model.cut_for(values)
        places = np.average(model.flagged[rows], weights=cohort.weights[rows])
        return top_cuts([places], values[rows], cohort.tie_breaks[rows], cohort.weights[rows])[0]


def _folds_and_draws(context: AuditContext) -> tuple[np.ndarray, np.ndarray]:
    """One of each for a person, whichever of their rows is asked about."""
    study, cohort = context.study, context.cohort
    names = cohort.table[study.data.patient].fillna(cohort.ids) if study.data.patient else cohort.ids
    names = names.iloc[np.unique(cohort.people, return_index=True)[1]].astype(object)
    folds, draws = (lottery(names, study.seed, f"remedy {use}")[cohort.people] for use in ("folds", "decisions"))
    return (folds * FOLDS).astype(int), draws


@dataclass(frozen=True)
class CrossFitted:
    """Rules by fold and then by code. Every row gets the rule that was fitted without its person."""

    trial: Trial
    codes: np.ndarray
    rules: list[list[Rule]]

    def on(self, rows: np.ndarray, code: int | None = None) -> Callable[[np.ndarray], np.ndarray]:
        """A function from scores for these rows to their values, as if all were in the group `code` if given."""
        count, draws = len(self.rules[0]), self.trial.draws[rows]
        keys = self.trial.folds[rows] * count + (self.codes[rows] if code is None else code)
        order = stable_order(keys)
        parts = [(key, own) for key, own in enumerate(np.split(order, np.bincount(keys).cumsum())) if len(own)]

        def apply(scores: np.ndarray) -> np.ndarray:
            values = np.empty(len(scores))
            for key, own in parts:
                values[own] = self.rules[key // count][key % count](scores[own], draws[own])
            return np.where(np.isnan(scores), np.nan, values)

        return apply


@dataclass(frozen=True)
class Remedy:
    """What a remedy does to every row of the cohort. One that needs no retraining keeps its `rules`."""

    flagged: np.ndarray
    risk: np.ndarray | None = None  # None where it gives decisions alone
    own_outcome: bool = True  # whether `risk` is that of the model's outcome
    needs_attribute: bool = False
    by_lottery: bool = False
    pooled: np.ndarray | None = None  # for each group, whether it falls back to the pooled rule
    pooled_sites: int = 0
    rules: CrossFitted | None = None
    cut: Cut | None = None

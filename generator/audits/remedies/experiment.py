"""Which models and attributes remedies are tried on, how they are cross-fitted, and what a remedy does to each row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from generator.audits.common.context import AuditContext
from generator.audits.common.subgroups import repeated_people
from generator.audits.remedies.tables import RemedyName, Standard
from generator.cohort.cohort import Attribute
from generator.cohort.rows import lottery
from generator.core.conclusions import Cause, Conclusion, Direction, Kind, Severity
from generator.core.tables import EVERYONE
from generator.models.flagging import Cut, top_cuts
from generator.models.model import Model
from generator.stats.grouped_rows import GroupedRows
from generator.stats.measures import Sample
from generator.stats.postprocessing import Rule
from generator.stats.quantiles import percentiles
from generator.stats.sorting import stable_order
from generator.study.schema import Study

MOST_EXPERIMENTS = 6
FOLDS = 5
# A group needs this many people with the outcome, and as many without, to get a rule of its own.
MIN_EVENTS = 30
# A key, the places of the rows that have it, and their draws.
Batch = tuple[int, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Target:
    """A target is a conclusion that a remedy might put right, with the metric by which that is judged."""

    model: str
    attribute: str
    group: str
    kind: str
    direction: str
    metric: str
    only: str  # the one remedy that may be advised, or "" for any

    @property
    def standard(self) -> Standard:
        """The outcome against which remedies are judged. A model's own cannot judge a remedy for its label."""
        return Standard.NEED if self.kind == Kind.LABEL_CHOICE else Standard.OWN


@dataclass(frozen=True)
class Experiment:
    """An experiment tries every remedy on one model, by one attribute."""

    context: AuditContext
    model: Model
    attribute: Attribute
    targets: list[Target]

    @property
    def folds(self) -> np.ndarray:
        return self.context.once(_folds_and_draws)[0]

    @property
    def draws(self) -> np.ndarray:
        return self.context.once(_folds_and_draws)[1]

    @cached_property
    def scores(self) -> np.ndarray:
        """The model's scores between 0 and 1, with ranks turned into percentiles."""
        model, rows = self.model, self.model.evaluated
        if model.probabilities:
            return model.scores
        places = percentiles(model.scores, model.scores[rows], model.outcome.weights[rows])
        return np.where(np.isnan(model.scores), np.nan, places)

    @cached_property
    def model_cut(self) -> Cut:
        """The model's cut on the scale of `scores`."""
        return self.model.cut if self.model.probabilities else self.cut(self.scores, same_meaning=False)

    def has_min_events(self, codes: np.ndarray, count: int, rows: np.ndarray) -> np.ndarray:
        """Returns whether each code has enough people among `rows`, with the outcome and without, for its own rule."""
        weights = self.model.outcome.weights
        weighed = rows & (weights > 0)
        cells = GroupedRows(codes[weighed], count, weights[weighed], repeated_people(self.context.cohort, weighed))
        event = self.model.outcome.event[weighed]
        return np.minimum(cells.persons(event), cells.persons(~event)) >= MIN_EVENTS

    @cached_property
    def groups_with_min_events(self) -> np.ndarray:
        return self.has_min_events(self.attribute.codes, len(self.attribute.groups), self.model.evaluated)

    @cached_property
    def _rows_by_score(self) -> np.ndarray:
        rows = np.flatnonzero(self.model.evaluated)
        return rows[stable_order(self.model.scores[rows])]

    def samples(self, scores: np.ndarray, codes: np.ndarray, *, by_code: bool) -> Iterator[tuple[Sample, np.ndarray]]:
        """Yields all held-out rows with their codes, and then all but each fold's.

        Training rows score too well to fit on. Rows come in order of score, within each code if `by_code`, which makes
        their sums and sorts quick.
        """
        model, rows = self.model, self._rows_by_score
        rows = rows[stable_order(codes[rows])] if by_code else rows
        whole = (model.outcome.values, scores, model.flagged.astype(float), model.outcome.weights, codes, self.folds)
        *columns, folds = (column.take(rows) for column in whole)
        for fold in (None, *range(FOLDS)):
            kept = slice(None) if fold is None else np.flatnonzero(folds != fold)
            outcome, own_scores, flagged, weights, own_codes = (column[kept] for column in columns)
            yield Sample(outcome, own_scores, flagged, weights), own_codes

    def cut(self, values: np.ndarray, *, same_meaning: bool) -> Cut:
        """Returns the model's flag rule or, where its threshold would mean something else, one that flags as many."""
        model, cohort, rows = self.model, self.context.cohort, self.model.scored
        values = np.nan_to_num(values, nan=-np.inf)
        if model.settings.flag.top or (same_meaning and model.probabilities):
            return model.cut_for(values)
        places = np.average(model.flagged[rows], weights=model.scored_weights[rows])
        return top_cuts([places], values[rows], cohort.tie_breaks[rows], model.scored_weights[rows])[0]


def _folds_and_draws(context: AuditContext) -> tuple[np.ndarray, np.ndarray]:
    """Returns each row's fold and lottery draw, which are the same for all rows of a person."""
    study, cohort = context.study, context.cohort
    names = cohort.table[study.data.patient].fillna(cohort.ids) if study.data.patient else cohort.ids
    names = names.iloc[np.unique(cohort.people, return_index=True)[1]].astype(object)
    folds, draws = (lottery(names, study.seed, f"remedy {use}")[cohort.people] for use in ("folds", "decisions"))
    return (folds * FOLDS).astype(int), draws


@dataclass(frozen=True)
class Subjects:
    """These are the rows of an experiment to which rules are applied, in any order."""

    experiment: Experiment
    rows: np.ndarray

    @cached_property
    def draws(self) -> np.ndarray:
        return self.experiment.draws[self.rows]

    @cached_property
    def folds(self) -> np.ndarray:
        return self.experiment.folds[self.rows]

    @cached_property
    def by_fold(self) -> list[Batch]:
        return self.batches(self.folds)

    def batches(self, keys: np.ndarray) -> list[Batch]:
        parts = enumerate(np.split(stable_order(keys), np.bincount(keys).cumsum()))
        return [(key, own, self.draws.take(own)) for key, own in parts if len(own)]


@dataclass(frozen=True)
class CrossFitted:
    """The rules are listed by fold and then by code. Every row gets the one that was fitted without its person."""

    codes: np.ndarray
    rules: list[list[Rule]]

    def on(self, subjects: Subjects, code: int | None = None) -> Callable[[np.ndarray], np.ndarray]:
        """Returns a function that applies the rules to scores for these rows, as if all had `code` if given."""
        if code is None:
            rules = [rule for own in self.rules for rule in own]
            batches = subjects.batches(subjects.folds * len(self.rules[0]) + self.codes[subjects.rows])
        else:
            rules, batches = [own[code] for own in self.rules], subjects.by_fold

        def apply(scores: np.ndarray) -> np.ndarray:
            values = np.empty(len(scores))
            for key, own, draws in batches:
                values[own] = rules[key](scores.take(own), draws)
            values[np.isnan(scores)] = np.nan
            return values

        return apply


@dataclass(frozen=True)
class Remedy:
    """A remedy holds its result for every row of the cohort. One that needs no retraining keeps its `rules`."""

    flagged: np.ndarray
    risk: np.ndarray | None = None  # None where it gives decisions alone
    own_outcome: bool = True  # whether `risk` is that of the model's outcome
    needs_attribute: bool = False
    by_lottery: bool = False
    pooled: np.ndarray | None = None  # for each group, whether it falls back to the pooled rule
    pooled_sites: int = 0
    rules: CrossFitted | None = None
    cut: Cut | None = None


def plan_experiments(context: AuditContext) -> list[Experiment]:
    """Returns the experiments that are always run, and then one for each other model and attribute with a target."""
    study, standing = context.study, standing_experiments(context.study)
    targets: dict[tuple[str, str], list[Target]] = {key: [] for key in standing}
    # An error that everyone shares, or a site's, is no reason for a rule that differs by group.
    only = dict.fromkeys(study.groups, "")
    only |= {study.data.site or EVERYONE: RemedyName.RECALIBRATE_BY_SITE, EVERYONE: RemedyName.RECALIBRATE}
    for row in Conclusion.read(context[Conclusion]):
        # A remedy would hide a fault of the data, and may be wrong for any other cause but the model.
        if row.cause == Cause.MODEL and row.attribute in only and (metric := _metric_for(context, row)):
            remedy = only[row.attribute] if row.kind == Kind.MISCALIBRATED else ""
            target = Target(row.model, row.attribute, row.group, row.kind, row.direction, metric, remedy)
            by = row.attribute if row.attribute in study.groups else standing[0][1]
            targets.setdefault((row.model, by), []).append(target)
    return [
        Experiment(context, context.models[model], context.cohort.attributes[by], targets[model, by])
        for model, by in list(targets)[:MOST_EXPERIMENTS]
    ]


def standing_experiments(study: Study) -> list[tuple[str, str]]:
    """Returns each model and attribute on which remedies are tried whatever the audit finds."""
    attribute = study.remedies.attribute or next(iter(study.groups))
    # Patient pages are about the primary model, so it is always among them.
    return [(model, attribute) for model in (study.remedies.model or study.primary_model, study.primary_model)]


def _metric_for(context: AuditContext, conclusion: Conclusion) -> str:
    """Returns the metric by which a remedy for the conclusion is judged, or "" if no remedy bears on it."""
    if conclusion.kind in (Kind.LABEL_CHOICE, Kind.RELIANCE):
        return "" if conclusion.direction == Direction.PROXY else "sensitivity"
    if conclusion.kind != Kind.MISCALIBRATED:
        return ""
    # A slight error is no reason to treat groups differently.
    if conclusion.severity == Severity.WATCH and conclusion.attribute not in (EVERYONE, context.study.data.site):
        return ""
    is_shift = conclusion.direction in (Direction.TOO_LOW, Direction.TOO_HIGH)
    if context.models[conclusion.model].probabilities:
        return "observed_to_expected" if is_shift else "calibration_slope"
    return "sensitivity" if is_shift else ""

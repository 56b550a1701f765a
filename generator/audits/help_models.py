"""Do social and access inputs add anything? The model retrained on each domain alone, against all its inputs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.person_draws import first_half
from generator.audits.common.subgroups import Block, Partition, partitions, tabulate
from generator.audits.domains import DOMAINS, cases_reached, domains_of, with_direction
from generator.audits.help_parts import helped_model
from generator.models.model import Model, training_rows
from generator.models.train.refitting import Retraining, retrained
from generator.stats.allocation import first_that_fit
from generator.stats.intervals import divide, symmetric
from generator.stats.ranking import RELIABLE_EVENTS, Ranking, auroc, auroc_influence
from generator.stats.significance import two_sided
from generator.stats.sorting import order_by

FULL = "full"
# A model that cannot be retrained is stood in for by one of this kind, which suits any mixture of inputs.
STAND_IN, STAND_IN_PARAMS = "xgboost", {"max_depth": 2}


@dataclass(frozen=True)
class Variants:
    """The scores and flags of each set of inputs, on the `rows` that judge them. Each flags as many as the model."""

    model: Model
    rows: np.ndarray
    scores: dict[str, np.ndarray]
    flags: dict[str, np.ndarray]

    @property
    def event(self) -> np.ndarray:
        return self.model.outcome.event[self.rows]


def variants(context: AuditContext) -> Variants:
    from generator.models.train.learners import learner_named

    model, cohort = helped_model(context), context.cohort
    if model.series:
        raise CannotRun("A sequence model cannot be trained without its readings, so no kind of input was tried alone.")
    taught, rows = training_rows(cohort, model.settings), model.evaluated
    if not taught.any():
        taught, rows = rows & first_half(context), rows & ~first_half(context)
    if any(len(np.unique(model.outcome.values[side])) < 2 for side in (taught, rows)):
        raise CannotRun("Too few patients had the outcome, or did not, to train and judge further models.")
    learner, domains = (
        model.learner or learner_named(STAND_IN, model.inputs, STAND_IN_PARAMS),
        domains_of(model, context),
    )

    def trained_on(name: str) -> Retraining:
        matrix = model.without((domains != name) & (name != FULL))
        return Retraining(
            learner, matrix, model.outcome.values, model.outcome.weights, taught, rows, context.study.seed
        )

    names, weights = [FULL, *(name for name in DOMAINS if name in domains)], cohort.weights[rows]
    known = [model.scores[rows]] if model.learner else []
    results = known + retrained(list(map(trained_on, names[len(known) :])), context.workers)
    scores, capacity = dict(zip(names, results, strict=True)), weights[model.flagged[rows]].sum()
    queues = {name: order_by(own, cohort.tie_breaks[rows])[::-1] for name, own in scores.items()}
    return Variants(model, rows, scores, {name: first_that_fit(queues[name], weights, capacity) for name in names})


def run(context: AuditContext) -> list[pd.DataFrame]:
    found = context.once(variants)
    ranks = {name: np.unique(scores, return_inverse=True)[1] for name, scores in found.scores.items()}
    table = tabulate(
        [block for part in partitions(context.cohort, found.rows) for block in _judged(found, ranks, part)]
    )
    table.loc[table["inputs"] == FULL, table.columns.str.contains("_gap|_p$", na=False)] = np.nan
    return [with_direction(with_direction(table, "auroc"), "reach")]


def _judged(found: Variants, ranks: dict[str, np.ndarray], partition: Partition) -> list[Block]:
    cells, event, outcome = partition.cells, found.event, found.event.astype(float)
    rankings = {name: Ranking.of(cells, own) for name, own in ranks.items()}
    influences = {name: auroc_influence(ranking, outcome) for name, ranking in rankings.items()}
    events, others = (cells.rate(found.flags[FULL].astype(float), side).size for side in (outcome, 1 - outcome))
    reliable = np.minimum(cells.persons(event), cells.persons(~event)) >= RELIABLE_EVENTS
    blocks = []
    for name, (area, influence) in influences.items():
        # DeLong's paired variance.
        variance = np.where(reliable, cells.variance_of_total(influence - influences[FULL][1]), np.nan)
        gap = symmetric(area - influences[FULL][0], variance, events)
        blocks.append(
            partition.block(
                found.model.name,
                inputs=name,
                stand_in=found.model.learner is None,
                n=cells.rows(),
                **auroc(rankings[name], outcome, events, others).columns("auroc", "auroc_"),
                **gap.columns("auroc_gap", "auroc_gap_"),
                auroc_p=two_sided(divide(gap.value, np.sqrt(variance))),
                **cases_reached(partition, event, found.flags[name], found.flags[FULL]),
            )
        )
    return blocks


AUDIT = Audit("Training on each kind of input", ("help_models",), run, page="remedies")

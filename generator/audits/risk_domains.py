"""What kind of help might flagged patients need?

Each score is split into its clinical, social and access parts, and the model is trained again on each domain alone.

Untagged inputs form a part of their own, which is never the driver. A stand-in replaces every variant of a supplied
model, the full one included. It learns from the training rows or, if there are none, from half of the patients.
"""

from collections.abc import Iterator
from itertools import compress
from typing import Annotated

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.headcounts import Masks
from generator.audits.common.person_draws import first_half
from generator.audits.common.selection import (
    ReachRow,
    cases_reached,
    enough_for,
    movements,
    with_directions,
    with_headcounts,
)
from generator.audits.common.subgroups import Block, Partition, partitions, tabulate
from generator.audits.drivers import DriverRow
from generator.audits.explanations import Contribution, contributions_of
from generator.core import columns as kinds
from generator.core.columns import Count, Label, Limit, PairedGap, PValue, Rate, Statistic, Verbatim, enough, shown
from generator.core.tables import ModelRow
from generator.models.model import Model, training_rows
from generator.models.train.learners import learner_named
from generator.models.train.refitting import Retraining, retrained
from generator.stats.allocation import first_that_fit
from generator.stats.contrasts import auroc_difference
from generator.stats.measures import has_few_scores
from generator.stats.ranking import RELIABLE_EVENTS, Ranking, auroc
from generator.stats.sorting import order_by

SUPPORT = {"clinical": "clinical follow-up", "social": "social support", "access": "transport, reminders or telehealth"}
DOMAINS = tuple(SUPPORT)
UNTAGGED, NO_DRIVER, ALL_INPUTS = "untagged", "none", "full"
# A part smaller than this is the explainer's rounding error.
NEGLIGIBLE = 1e-6
# A model that cannot be retrained is stood in for by one of this kind, which suits any mixture of inputs.
STAND_IN, STAND_IN_PARAMS = "xgboost", {"max_depth": 2}

FLAGGED = kinds.GROUP_FLAGS & enough("n_people")
DRIVEN = FLAGGED & enough("driven_people", "rest_people")
# The AUROC of a score with few values, as from one yes-or-no input, is a count in disguise.
RANKED = enough_for("cases") & (kinds.holds("varied_scores") | enough_for("cases_chosen"))


class ScoreParts(ModelRow, table="help_parts"):
    """Each patient’s score in clinical, social and access parts, with its main driver.

    The baseline and the four parts add up to the risk, in `unit`. A row that is not explained has none of them.
    """

    id: str
    unit: str
    baseline: float
    clinical: float
    social: float
    access: float
    untagged: float
    driver: str
    support: str
    untagged_is_larger: bool


class DomainDriver(DriverRow, table="help_drivers", public=True):
    """The main drivers among flagged patients, by group."""

    support: Label[str]
    n: Annotated[float, Count(FLAGGED)]
    patients: Annotated[float, Count(DRIVEN)]
    untagged_larger: Annotated[float, Count(DRIVEN & enough("outweighed_people", "leading_people"))]
    share: Annotated[float, Rate("n", DRIVEN)]
    low: Limit
    high: Limit


class DomainInput(ModelRow, table="help_inputs", public=True):
    """Which inputs count as clinical, social and access."""

    feature: Label[str]
    domain: Label[str]


class DomainModel(ReachRow, table="help_models", public=True):
    """Models trained on one kind of input, against the full one."""

    inputs: Label[str]
    stand_in: Label[bool]
    auroc: Annotated[float, Statistic("rarer_rows", RANKED, influence=0.5, bounds=(0, 1))]
    auroc_low: Limit
    auroc_high: Limit
    auroc_gap: Annotated[float, PairedGap("auroc", {"inputs": ALL_INPUTS}, "twice_rarer_rows", RANKED)]
    auroc_gap_low: Limit
    auroc_gap_high: Limit
    auroc_p_adjusted: Annotated[float, PValue(shown("auroc_gap"))]
    auroc_direction: Annotated[int, Verbatim(shown("auroc_gap") | kinds.MAY_JUDGE_ALONE, 0)]
    reach_gap: Annotated[float, PairedGap("reach", {"inputs": ALL_INPUTS}, "cases", enough("cases_moved_people"))]
    reach_gap_low: Limit
    reach_gap_high: Limit


def domains_of(model: Model, context: AuditContext) -> np.ndarray:
    """Returns the domain of each of the model's parts. Readings are clinical."""
    tags = [context.study.column(feature.name).domain or UNTAGGED for feature in model.inputs]
    return np.array(tags + ["clinical"] * len(model.series), dtype=object)


def model_with_domains(context: AuditContext) -> Model | None:
    """Returns the model that `help.model` names, or else the first, if it can be explained and spans two domains."""
    named = context.study.help.model
    for model in [context.models[named]] if named else context.models.values():
        if model.predictor is not None and len(set(domains_of(model, context)) - {UNTAGGED}) > 1:
            return model
    return None


def _audited_model(context: AuditContext) -> Model:
    if model := model_with_domains(context):
        return model
    raise CannotRun(
        "It needs the model itself, not only its scores, with inputs of at least two kinds among clinical, social "
        "and access.",
        'domain = "social"',
    )


def split_scores(context: AuditContext) -> list[pd.DataFrame]:
    model = _audited_model(context)
    domains, parts = domains_of(model, context), _score_parts(model, context)
    rows, by_driver = _flagged_by_driver(model, parts)
    blocks = [
        partition.block(
            model.name,
            driver=driver,
            support=SUPPORT.get(driver, ""),
            n=partition.cells.rows(),
            patients=partition.cells.rows(masks["driven"]),
            untagged_larger=partition.cells.rows(masks["outweighed"]),
            **partition.cells.rate(masks["driven"].astype(float)).columns("share"),
        )
        for partition in partitions(context.cohort, rows, outcome=model.outcome)
        for driver, masks in by_driver.items()
        if driver in (*domains, NO_DRIVER)
    ]
    return [parts, tabulate(blocks), pd.DataFrame({"model": model.name, "feature": model.parts, "domain": domains})]


def _score_parts(model: Model, context: AuditContext) -> pd.DataFrame:
    table, values = contributions_of(model, context)
    domains, explained = domains_of(model, context), table["baseline"].notna().to_numpy()
    nothing = np.where(explained, 0, np.nan)
    parts = {name: sum(compress(values.columns, domains == name), nothing) for name in (*DOMAINS, UNTAGGED)}
    tagged = np.nan_to_num(np.column_stack([parts[name] for name in DOMAINS]))
    largest = np.maximum(tagged.max(axis=1), NEGLIGIBLE)
    driver = pd.Series(np.where(largest > NEGLIGIBLE, np.array(DOMAINS)[tagged.argmax(axis=1)], NO_DRIVER))
    return table[["id", "model", "unit", "baseline"]].assign(
        **parts,
        driver=driver.where(explained, ""),
        support=driver.map(SUPPORT).fillna(""),
        untagged_is_larger=parts[UNTAGGED] > largest,
    )


def _flagged_by_driver(model: Model, parts: pd.DataFrame) -> tuple[np.ndarray, dict[str, Masks]]:
    """Returns the flagged rows that are explained and, for each driver, masks of those whose risk it drives."""
    rows = model.evaluated & model.flagged & parts["baseline"].notna().to_numpy()
    drivers, outweighed = parts["driver"].to_numpy()[rows], parts["untagged_is_larger"].to_numpy()[rows]
    masks: dict[str, Masks] = {}
    for driver in (*DOMAINS, NO_DRIVER):
        own = drivers == driver
        masks[driver] = {"driven": own, "rest": ~own, "outweighed": own & outweighed, "leading": own & ~outweighed}
    return rows, masks


def _driver_headcounts(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    rows, by_driver = _flagged_by_driver(_audited_model(context), context[ScoreParts])
    return with_headcounts(context, table, rows, (({"driver": name}, masks) for name, masks in by_driver.items()))


class SingleDomainModels:
    """These hold the scores and flags that each set of inputs gives on `rows`. Each flags as many as the model."""

    def __init__(self, context: AuditContext) -> None:
        model, cohort, seed = _audited_model(context), context.cohort, context.study.seed
        if model.series:
            reason = "A sequence model cannot be trained without its readings, so no kind of input was tried alone."
            raise CannotRun(reason)
        training, rows, outcome = training_rows(cohort, model.settings), model.evaluated, model.outcome
        if not training.any():
            training, rows = rows & first_half(context), rows & ~first_half(context)
        if any(len(np.unique(outcome.values[side])) < 2 for side in (training, rows)):
            raise CannotRun("Too few patients had the outcome, or did not, to train and judge further models.")
        learner = model.learner or learner_named(STAND_IN, model.inputs, STAND_IN_PARAMS)
        domains = domains_of(model, context)
        names = [ALL_INPUTS, *(name for name in DOMAINS if name in domains)]
        known = [model.scores[rows]] if model.learner else []
        matrices = [model.without((domains != name) & (name != ALL_INPUTS)) for name in names[len(known) :]]
        fits = [Retraining(learner, own, outcome.values, outcome.weights, training, rows, seed) for own in matrices]

        self.model, self.rows, self.event = model, rows, outcome.event[rows]
        self.scores = dict(zip(names, known + retrained(fits, context.workers), strict=True))
        self.flags: dict[str, np.ndarray] = {}
        weights = outcome.weights[rows]
        for name, scores in self.scores.items():
            queue = order_by(scores, cohort.tie_breaks[rows])[::-1]
            self.flags[name] = first_that_fit(queue, weights, weights[model.flagged[rows]].sum())


def compare_domains(context: AuditContext) -> list[pd.DataFrame]:
    models = context.once(SingleDomainModels)
    ranks = {name: np.unique(scores, return_inverse=True)[1] for name, scores in models.scores.items()}
    divisions = partitions(context.cohort, models.rows, outcome=models.model.outcome)
    table = tabulate([block for partition in divisions for block in _against_all_inputs(models, ranks, partition)])
    return [with_directions(table, table["inputs"] == ALL_INPUTS, "auroc", "reach")]


def _against_all_inputs(
    models: SingleDomainModels, ranks: dict[str, np.ndarray], partition: Partition
) -> Iterator[Block]:
    cells, event, outcome = partition.cells, models.event, models.event.astype(float)
    rankings = {name: Ranking.of(cells, own) for name, own in ranks.items()}
    events, others = (cells.rate(models.flags[ALL_INPUTS].astype(float), side).size for side in (outcome, 1 - outcome))
    reliable = np.minimum(cells.persons(event), cells.persons(~event)) >= RELIABLE_EVENTS
    for name, ranking in rankings.items():
        gap, p = auroc_difference(ranking, rankings[ALL_INPUTS], outcome, reliable)
        yield partition.block(
            models.model.name,
            inputs=name,
            stand_in=models.model.learner is None,
            n=cells.rows(),
            **auroc(ranking, outcome, events, others).columns("auroc", "auroc_"),
            **gap.columns("auroc_gap", "auroc_gap_"),
            auroc_p=p,
            **cases_reached(cells, models.flags[name], models.flags[ALL_INPUTS], event),
        )


def _model_headcounts(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    models = context.once(SingleDomainModels)
    before = models.flags[ALL_INPUTS]
    variants = (({"inputs": name}, movements(after, before, models.event)) for name, after in models.flags.items())
    table = with_headcounts(context, table, models.rows, variants)
    rarer = np.minimum(table["cases_rows"], table["others_rows"])
    varied = table["inputs"].map({name: not has_few_scores(scores) for name, scores in models.scores.items()})
    return table.assign(rarer_rows=rarer, twice_rarer_rows=2 * rarer, varied_scores=varied)


PARTS_AUDIT = Audit(
    "Finding what drives each score",
    (ScoreParts, DomainDriver, DomainInput),
    split_scores,
    needs=(Contribution,),
    page="remedies",
    for_public={DomainDriver: _driver_headcounts},
)
MODELS_AUDIT = Audit(
    "Training on each kind of input",
    (DomainModel,),
    compare_domains,
    page="remedies",
    for_public={DomainModel: _model_headcounts},
    flagged_outcomes=True,
)

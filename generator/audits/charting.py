"""Does a model take sparse charting for low risk?

Two tests answer. One halves each patient's observations and scores them again. The other asks whether sparsely
observed patients had the outcome more often than other patients with the same scores. It is asked again of the care
setting with the sparsest charts: when a whole ward observes less, its illest patients are still not among the sparse.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.subgroups import Block, Partition, evaluation_sample, partitions, tabulate
from generator.audits.records import NO_READINGS
from generator.cohort.rows import lottery
from generator.core.tables import stack
from generator.models.model import Model
from generator.stats.intervals import Z95, divide
from generator.stats.same_score import SameScore
from generator.timeseries.signs import signs_of
from generator.timeseries.summaries import OBSERVATIONS, thinned

SHOWN, RULED_OUT, INCONCLUSIVE, NOT_TESTED = "shown", "ruled_out", "inconclusive", "not_tested"
# A fall in scores that matters even with no harm shown.
LARGE = "large"
TURNS = ((True, True), (True, False), (False, True), (False, False))


def run(context: AuditContext) -> list[pd.DataFrame]:
    """The first two tables have a row for each model, for everyone and then for each care setting."""
    cohort, study = context.cohort, context.study
    if cohort.readings is None:
        raise NO_READINGS
    bands = cohort.attributes.get(OBSERVATIONS)
    if bands is None or not study.groups[OBSERVATIONS].bins or len(bands.groups) < 2:
        raise CannotRun(
            "The study does not divide its patients into bands by how often they were observed.",
            f"groups.{OBSERVATIONS}.bins",
        )
    keeps_latest = lottery(cohort.ids, study.seed, "thinning") < 0.5
    fewer = thinned(cohort.readings, cohort.table[OBSERVATIONS].to_numpy(), keeps_latest, signs_of(study))
    outcomes, thinning, sparsest = [], [], []
    for model in context.models.values():
        risks, rows, same_score = _risks_from(model, *fewer), model.evaluated, SameScore(evaluation_sample(model))
        everyone, *settings = (p for p in partitions(cohort, rows) if p.attributes in ((), (study.data.site,)))
        for partition in (everyone, *settings):
            outcomes.append(_sparse_outcomes(context, model, partition, same_score))
            thinning.append(_thinning(context, model, partition, risks))
        sparsest.append(_sparsest_setting(context, model, everyone, settings[0] if settings else everyone, same_score))
    return [tabulate(outcomes), tabulate(thinning), stack(sparsest)]


def sparse_rows(model: Model) -> np.ndarray:
    """Among the evaluated rows, those in the first band of observations."""
    return model.cohort.attributes[OBSERVATIONS].codes[model.evaluated] == 0


def _risks_from(model: Model, readings: pd.DataFrame, summaries: pd.DataFrame) -> np.ndarray | None:
    """None for a model that cannot be run again, or that takes nothing from the chart."""
    names = [feature.name for feature in model.inputs if feature.name in summaries]
    if model.predictor is None or not (names or model.series):
        return None
    changed = replace(model, own_columns=model.own_columns | {name: summaries[name] for name in names})
    predictor: Any = model.predictor
    return (predictor.with_readings(readings) if model.series else predictor).predict(changed.matrix[model.evaluated])


def _sparse_outcomes(context: AuditContext, model: Model, partition: Partition, same_score: SameScore) -> Block:
    cells, sparse = partition.cells, sparse_rows(model)
    return partition.block(
        model.name,
        n=cells.rows(),
        sparse_band=context.cohort.attributes[OBSERVATIONS].groups[0],
        sparse_n=cells.rows(sparse),
        **cells.rate(sparse.astype(float)).columns("share", "share_"),
        **_against_the_rest(context, model, partition, same_score, sparse),
    )


def _sparsest_setting(
    context: AuditContext, model: Model, everyone: Partition, settings: Partition, same_score: SameScore
) -> pd.DataFrame:
    """One row, or none if no setting is clearly sparser than the whole. Outcomes play no part in choosing it."""
    sparse = sparse_rows(model).astype(float)
    floors = np.nan_to_num(settings.cells.rate(sparse).low)
    inside = settings.cells.codes == floors.argmax()
    frame = everyone.frame(
        model.name, n=everyone.cells.rows(inside), **_against_the_rest(context, model, everyone, same_score, inside)
    )
    stands_out = floors.max() > context.study.materiality.ratio * everyone.cells.average(sparse)
    return frame.assign(attribute=settings.name, group=settings.groups[floors.argmax()])[stands_out]


def _against_the_rest(
    context: AuditContext, model: Model, partition: Partition, same_score: SameScore, inside: np.ndarray
) -> Block:
    """In each cell, the outcomes of the rows `inside`, against those of the cell's other rows with the same scores."""
    cells, outcome, figures = partition.cells, model.outcome.values[model.evaluated], []
    for own in (cells.codes == code for code in range(cells.count)):
        found = same_score.contrast(inside, among=own)
        shifts = found.shift.value - np.array([found.shift.value, *found.shift.limits(Z95)])
        figures.append([found.observed / found.rate_at(shift) for shift in shifts])
    ratio, low, high = np.array(figures).T
    rate, limit = cells.rate(outcome, inside.astype(float)), context.study.materiality.ratio
    return rate.columns("outcome_rate", "outcome_") | {
        "rate_at_same_score": divide(rate.value, ratio),
        "ratio": ratio,
        "low": low,
        "high": high,
        "verdict": _verdicts(partition, (low > 1) & (ratio >= limit), high < limit),
    }


def _thinning(context: AuditContext, model: Model, partition: Partition, risks: np.ndarray | None) -> Block:
    cells, rows = partition.cells, model.evaluated
    thin = np.full(rows.sum(), np.nan) if risks is None else risks
    # A model that needs every input gives no score once a variable is gone.
    known = ~np.isnan(thin)
    before, after = model.scores[rows] * known, np.nan_to_num(thin)
    flagged, still = model.flagged[rows] & known, model.cut.flags(thin, context.cohort.tie_breaks[rows]) & known
    ratio = cells.ratio(after, before).where(np.full(cells.count, model.probabilities))
    flags = cells.ratio(still.astype(float), flagged.astype(float))
    limit = 1 / context.study.materiality.ratio
    falls = np.any([(found.high < 1) & (found.value <= limit) for found in (ratio, flags)], axis=0)
    main = ratio if model.probabilities else flags
    verdicts = _verdicts(partition, falls, main.low > limit)
    # A slight shift in risks moves many flags, and a model can learn one by chance. So flags alone are not enough.
    verdicts[(verdicts == SHOWN) & (main.high <= limit)] = LARGE
    return partition.block(
        model.name,
        n=cells.rows(known),
        risk=np.where(model.probabilities, cells.average(before, known.astype(float)), np.nan),
        thinned_risk=np.where(model.probabilities, cells.average(after, known.astype(float)), np.nan),
        **ratio.columns("ratio"),
        flagged=cells.rows(flagged),
        lose_flag=cells.rows(flagged & ~still),
        gain_flag=cells.rows(still & ~flagged),
        fewest_people=np.min([cells.persons(known & (flagged == was) & (still == now)) for was, now in TURNS], axis=0),
        verdict=verdicts if known.any() else np.full(cells.count, NOT_TESTED, dtype=object),
    )


def _verdicts(partition: Partition, shown: np.ndarray, ruled_out: np.ndarray) -> np.ndarray:
    """Only the whole cohort gets one: among many settings, a few would cross the line by luck."""
    verdicts = np.select([shown, ruled_out], [SHOWN, RULED_OUT], INCONCLUSIVE).astype(object)
    return np.where(partition.attributes == (), verdicts, "")


AUDIT = Audit("Thinning the charts", ("sparse_charts", "thinned_charts", "sparsest_setting"), run, page="charting")

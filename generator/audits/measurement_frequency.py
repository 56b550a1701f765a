"""Does a model take sparse charting for low risk?

Two tests answer. One halves each patient's observations and scores them again. The other asks whether sparsely
observed patients had the outcome more often than other patients with the same scores. It is asked again of the care
setting with the sparsest charts: when a whole ward observes less, its illest patients are still not among the sparse.

Each test counts if it is beyond chance and reaches `materiality.ratio`. The answer is yes where scores fall and
outcomes are worse. Worse outcomes among the sparse are a finding alone too, and a fall in scores only if its whole
interval lies beyond the ratio. Scores can fall even where charting says nothing of illness, since a thinner chart has
milder extremes.
"""

from dataclasses import replace
from enum import StrEnum
from typing import Annotated, Any

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.headcounts import confusion_cells, headcounts
from generator.audits.common.subgroups import Block, Partition, evaluation_partitions, evaluation_sample, tabulate
from generator.audits.records import NO_READINGS
from generator.cohort.rows import lottery
from generator.core import columns as kinds
from generator.core.columns import Count, Derived, Limit, MeanRisk, Rate, Statistic, Verbatim, enough, holds
from generator.core.decisions import exceeds, interval_side
from generator.core.tables import PAIR, GroupRow, left_join, stack
from generator.models.model import Model
from generator.stats.intervals import Z95, divide
from generator.stats.rounding import TYPICAL_INFLUENCE
from generator.stats.same_score import SameScore
from generator.timeseries.signs import signs_of
from generator.timeseries.summaries import OBSERVATIONS, thinned

DIVIDED = holds("band_is_named") & enough("sparse_people", "rest_people")
OUTCOMES = DIVIDED & enough("fewest_people")
# With few distinct scores, the others' rate at one of them is a count in disguise.
TESTED = OUTCOMES & kinds.VARIED_SCORES
# Where the model scored only some of the thinned charts, those few could be told from the rest.
RESCORED = kinds.GROUP_SIZE & holds("all_rescored")
RISKS = RESCORED & kinds.VARIED_SCORES
FLAGS = RESCORED & enough("fewest_people")


class Verdict(StrEnum):
    """A verdict says whether an effect that matters is shown. Only the whole cohort gets one."""

    SHOWN = "shown"
    LARGE = "large"  # a fall in scores that matters even with no harm shown
    RULED_OUT = "ruled_out"
    INCONCLUSIVE = "inconclusive"
    NOT_TESTED = "not_tested"
    NONE = ""


class OutcomeRow(GroupRow):
    """The row sets some patients' outcomes against those of others with the same scores."""

    outcome_rate: Annotated[float, Rate("compared_rows", OUTCOMES)]
    outcome_low: Limit
    outcome_high: Limit
    rate_at_same_score: Annotated[float, MeanRisk("compared_rows", TESTED)]
    ratio: Annotated[float, kinds.Recomputed()]
    low: Limit
    high: Limit
    verdict: Annotated[Verdict, Verbatim(TESTED | holds("no_verdict"), Verdict.INCONCLUSIVE.value)]
    direction: Annotated[int, Derived(interval_side(1))]


class SparseCharts(OutcomeRow, table="sparse_charts", public=True):
    """The outcomes of sparsely observed patients, against others with the same scores."""

    n: Annotated[float, Count(kinds.GROUP_SIZE)]
    sparse_band: Annotated[str, Verbatim(holds("band_is_named"), "")]
    sparse_n: Annotated[float, Count(DIVIDED)]
    share: Annotated[float, Rate("n", DIVIDED)]
    share_low: Limit
    share_high: Limit
    exceeds: Annotated[str, Derived(exceeds(["model", "attribute"], "share_low", "share_high"))]


class SparsestSetting(OutcomeRow, table="sparsest_setting", public=True, listed=DIVIDED):
    """The outcomes in the setting with the sparsest charts, against other settings at the same scores.

    The row itself says that the setting has many sparse charts, so it is public only where that share is.
    """

    n: Annotated[float, Count(DIVIDED)]


class ThinnedCharts(GroupRow, table="thinned_charts", public=True):
    """Risks and flags with every second observation taken out."""

    n: Annotated[float, Count(RESCORED)]
    risk: Annotated[float, MeanRisk("n", RISKS)]
    thinned_risk: Annotated[float, MeanRisk("n", RISKS)]
    ratio: Annotated[float, Statistic("n", RISKS, TYPICAL_INFLUENCE)]
    low: Limit
    high: Limit
    flagged: Annotated[float, Count(FLAGS)]
    lose_flag: Annotated[float, Count(FLAGS)]
    gain_flag: Annotated[float, Count(FLAGS)]
    fewest_people: kinds.Restricted[int]
    verdict: Annotated[Verdict, Verbatim(RISKS | holds("no_verdict"), Verdict.INCONCLUSIVE.value)]
    direction: Annotated[int, Derived(interval_side(1))]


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
        risks, same_score = _rescored(model, *fewer), SameScore(evaluation_sample(model))
        everyone, *settings = (p for p in evaluation_partitions(model) if p.attributes in ((), (study.data.site,)))
        for partition in (everyone, *settings):
            outcomes.append(_sparse_outcomes(context, model, partition, same_score))
            thinning.append(_thinning(context, model, partition, risks))
        sparsest.append(_sparsest_setting(context, model, everyone, settings[0] if settings else everyone, same_score))
    return [tabulate(outcomes), tabulate(thinning), stack(sparsest)]


def _is_sparse(model: Model) -> np.ndarray:
    """Returns whether each evaluated row is in the first band of observations."""
    return model.cohort.attributes[OBSERVATIONS].codes[model.evaluated] == 0


def _rescored(model: Model, readings: pd.DataFrame, summaries: pd.DataFrame) -> np.ndarray | None:
    """Returns the scores on these charts, or None if the model cannot be run again or takes nothing from them."""
    names = [feature.name for feature in model.inputs if feature.name in summaries]
    if model.predictor is None or not (names or model.series):
        return None
    changed = replace(model, own_columns=model.own_columns | {name: summaries[name] for name in names})
    predictor: Any = model.predictor
    return (predictor.with_readings(readings) if model.series else predictor).predict(changed.matrix[model.evaluated])


def _sparse_outcomes(context: AuditContext, model: Model, partition: Partition, same_score: SameScore) -> Block:
    cells, sparse = partition.cells, _is_sparse(model)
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
    """Returns one row, or none if no setting is clearly sparser than the whole. Outcomes play no part in the choice."""
    sparse = _is_sparse(model).astype(float)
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
    """Sets the outcomes of each cell's rows that are `inside` against those of its other rows with the same scores."""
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
    verdicts[(verdicts == Verdict.SHOWN) & (main.high <= limit)] = Verdict.LARGE.value
    changes = confusion_cells(flagged, still).values()
    return partition.block(
        model.name,
        n=cells.rows(known),
        risk=np.where(model.probabilities, cells.average(before, known.astype(float)), np.nan),
        thinned_risk=np.where(model.probabilities, cells.average(after, known.astype(float)), np.nan),
        **ratio.columns("ratio"),
        flagged=cells.rows(flagged),
        lose_flag=cells.rows(flagged & ~still),
        gain_flag=cells.rows(still & ~flagged),
        fewest_people=np.min([cells.persons(known & change) for change in changes], axis=0),
        verdict=verdicts if known.any() else Verdict.NOT_TESTED.value,
    )


def _verdicts(partition: Partition, shown: np.ndarray, ruled_out: np.ndarray) -> np.ndarray:
    """Returns a verdict for the whole cohort alone: among many settings, a few would cross the line by luck."""
    verdicts = np.select([shown, ruled_out], [Verdict.SHOWN, Verdict.RULED_OUT], Verdict.INCONCLUSIVE).astype(object)
    return np.where(partition.attributes == (), verdicts, "")


def _sparse_headcounts(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    counts, frames = headcounts(context), []
    for name, model in context.models.items():
        sparse, event = _is_sparse(model), model.outcome.event[model.evaluated]
        masks = {"sparse": sparse, "rest": ~sparse} | confusion_cells(event, sparse)
        frames.append(counts.by_group(name, model.evaluated, masks))
    people = left_join(table, stack(frames)).filter(like="_people")
    return table.join(people).assign(
        fewest_people=people.min(axis=1),
        compared_rows=table.get("sparse_n", table["n"]),
        band_is_named=[_sparse_band(context, row) in counts.nameable for row in GroupRow.read(table)],
        no_verdict=table["verdict"] == Verdict.NONE,
    )


def _sparse_band(context: AuditContext, row: GroupRow) -> tuple[str, str]:
    """Returns the attribute and group of the row's sparse patients. Within a setting, they are a pair of groups."""
    attributes = context.cohort.attributes
    groups = {OBSERVATIONS: attributes[OBSERVATIONS].groups[0], row.attribute: row.group}
    names = [name for name in attributes if name in groups]
    return PAIR.join(names), PAIR.join(groups[name] for name in names)


def _setting_headcounts(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    """The patients compared are the setting's and everyone else, each with the outcome and without."""
    people = left_join(table, headcounts(context).standard)[["events_people", "others_people", "rest_rarer_people"]]
    return _sparse_headcounts(context, table).assign(fewest_people=people.min(axis=1))


def _thinned_headcounts(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(
        all_rescored=table["n"] == left_join(table, headcounts(context).standard)["n_rows"],
        no_verdict=(table["verdict"] == Verdict.NONE) | (table["n"] == 0),
    )


AUDIT = Audit(
    "Thinning the charts",
    (SparseCharts, ThinnedCharts, SparsestSetting),
    run,
    page="charting",
    for_public={
        SparseCharts: _sparse_headcounts,
        ThinnedCharts: _thinned_headcounts,
        SparsestSetting: _setting_headcounts,
    },
    flagged_outcomes=True,
)

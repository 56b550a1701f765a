"""Does each model work equally well for everyone? Every metric for every group, and the test of each gap."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
import pandas as pd

from generator.audits.common.censored import rests_on_a_handful, with_censored
from generator.audits.common.context import Audit, AuditContext
from generator.audits.common.headcounts import confusion_cells
from generator.audits.common.subgroups import (
    Block,
    Partition,
    evaluation_partitions,
    evaluation_sample,
    joined,
    tabulate,
)
from generator.core.columns import (
    GROUP_CONFUSION,
    GROUP_OUTCOMES,
    GROUP_SIZE,
    MAY_JUDGE_ALONE,
    Copied,
    Count,
    Label,
    Limit,
    PValue,
    Recomputed,
    Restricted,
    Verbatim,
    holds,
    shown,
)
from generator.core.conclusions import CalibrationVerdict, Verdict
from generator.core.decisions import ALPHA
from generator.core.metrics import COMPARED, METRICS, Metric, NoEstimate, Patients, Rate, Reciprocal
from generator.core.tables import GroupRow, Row, stack
from generator.models.model import Model
from generator.stats.calibration import enough_events
from generator.stats.gaps import Margins, calibration_test, compare, growth_to_settle
from generator.stats.intervals import divide
from generator.stats.measures import Measures
from generator.stats.significance import holm
from generator.stats.sorting import stable_order
from generator.study.audit_settings import Materiality

# Pairs outnumber single groups many times over. This share of the 5% keeps them from drowning the rest.
SHARE_FOR_PAIRS = 0.25
# A pair is listed only if someone in it was evaluated, so a public row for a small one would be news.
LISTED = GROUP_SIZE | holds("group.is_single")
# These need no outcome, or judge the calibration of the unflagged alone.
OF_THE_UNFLAGGED = (
    "flag_rate",
    "prevalence",
    "mean_risk",
    "npv",
    "observed_to_expected",
    "calibration_intercept",
    "calibration_slope",
)
NOBODY_AMONG = {
    Patients.WITH_OUTCOME: NoEstimate.NO_EVENTS,
    Patients.WITHOUT_OUTCOME: NoEstimate.ALL_EVENTS,
    Patients.FLAGGED: NoEstimate.NOBODY_FLAGGED,
    Patients.UNFLAGGED: NoEstimate.EVERYBODY_FLAGGED,
}


class MetricRow(GroupRow, table="metrics", public=True, listed=LISTED):
    """Every measure for every group and pair, with intervals."""

    metric: Label[str]
    estimate: Annotated[float, Recomputed()]
    low: Limit
    high: Limit
    n: Annotated[float, Count(GROUP_SIZE)]
    events: Annotated[float, Count(GROUP_OUTCOMES)]
    standard_error: Restricted[float]
    reason: Annotated[NoEstimate, Recomputed()]


class Confusion(GroupRow, table="confusion", public=True, listed=LISTED):
    """True and false positives and negatives in every group."""

    true_positives: Annotated[float, Count(GROUP_CONFUSION)]
    false_positives: Annotated[float, Count(GROUP_CONFUSION)]
    false_negatives: Annotated[float, Count(GROUP_CONFUSION)]
    true_negatives: Annotated[float, Count(GROUP_CONFUSION)]


class GapTest(Row, table="gaps", internal=True):
    """Each comparison of a group with its reference, which becomes a row of `findings` once its cause is known.

    `p_departure` tests the gap against the one that differences in risk would cause.
    """

    model: str
    attribute: str
    group: str
    reference: str
    metric: str
    gap: float
    low: float
    high: float
    ratio: float
    expected_gap: float
    p_adjusted: float
    verdict: Verdict
    estimate: float
    reference_estimate: float
    n: int
    more_patients: float
    reason: NoEstimate
    first_attribute: str
    first_group: str
    second_attribute: str
    second_group: str
    p_departure: float


def _from_metrics(column: str, metric: str = "observed_to_expected") -> Copied:
    return Copied(MetricRow, column, {"metric": metric})


class CalibrationCheck(GroupRow, table="calibration_checks", public=True):
    """Each group’s observed ÷ expected, tested against 1.

    A model can be equally wrong for everyone, which no comparison of groups would show.
    """

    n: Annotated[float, _from_metrics("n", "prevalence")]
    observed: Annotated[float, _from_metrics("estimate", "prevalence")]
    predicted: Annotated[float, _from_metrics("estimate", "mean_risk")]
    observed_to_expected: Annotated[float, _from_metrics("estimate")]
    low: Annotated[float, _from_metrics("low")]
    high: Annotated[float, _from_metrics("high")]
    p_adjusted: Annotated[float, PValue(shown("observed_to_expected"))]
    verdict: Annotated[CalibrationVerdict, Verbatim(MAY_JUDGE_ALONE, CalibrationVerdict.WITHHELD.value)]


def run(context: AuditContext, by_group: Sequence[str] = tuple(METRICS)) -> list[pd.DataFrame]:
    per_model = [measure_model(model, context.study.materiality, by_group) for model in context.models.values()]
    return [stack(frames) for frames in zip(*per_model, strict=True)]


def measure_model(model: Model, margins: Materiality, by_group: Sequence[str] = tuple(METRICS)) -> list[pd.DataFrame]:
    """Returns one model's rows of the four tables. Everyone gets every metric, and groups get those `by_group`."""
    sample = evaluation_sample(model)
    by_score = stable_order(sample.ranks)
    sample = sample.reordered(by_score)
    metrics, confusion, gaps, checks = [], [], [], []
    for partition in evaluation_partitions(model, pairs=True):
        measures = Measures.sorted_by_cell(sample, partition.cells.codes.take(by_score), partition.cells.count)
        measures = with_censored(model, partition, measures)
        names = by_group if partition.attributes else list(METRICS)
        metrics.append(_knowable(model, partition, _metrics(model, partition, measures, names)))
        cells = confusion_cells(measures.sample.outcome == 1, measures.sample.flagged == 1)
        confusion.append(partition.block(model.name, **{name: measures.cells.rows(own) for name, own in cells.items()}))
        if partition.attributes:
            gaps.append(_knowable(model, partition, _gaps(model.name, partition, measures)))
        if len(partition.attributes) < 2:
            checks.append(_calibration_checks(model.name, partition, measures))
    return [
        tabulate(metrics),
        tabulate(confusion),
        _judge_gaps(joined(gaps), margins, len(sample.outcome)),
        _judge_calibration(joined(checks), margins),
    ]


def _metrics(model: Model, partition: Partition, measures: Measures, names: Sequence[str]) -> Block:
    cells = measures.cells
    value, low, high, variance = (
        np.column_stack([getattr(measures[name], part) for name in names]).ravel()
        for part in ("value", "low", "high", "variance")
    )
    defined = np.isfinite(value)
    reasons = np.full((cells.count, len(names)), "", dtype=object)
    for place in np.flatnonzero(~defined.reshape(reasons.shape).all(axis=0)).tolist():
        reasons[:, place] = _why_undefined(METRICS[names[place]], measures, model.why_not_risks)
    return partition.block(
        model.name,
        metric=np.tile(np.array(names, dtype=object), cells.count),
        estimate=np.where(defined, value, np.nan),
        low=np.where(defined, low, np.nan),
        high=np.where(defined, high, np.nan),
        n=np.repeat(cells.rows(), len(names)),
        events=np.repeat(cells.sum(measures.sample.outcome).astype(int), len(names)),
        standard_error=np.where(defined, np.sqrt(variance), np.nan),
        reason=np.where(defined, "", reasons.ravel()),
    )


def _knowable(model: Model, partition: Partition, block: Block) -> Block:
    """Blanks the figures, or the gaps, that need flagged patients' outcomes, where care has left too few of those."""
    if model.cohort.care is None:
        return block
    if model.cohort.only_unflagged:
        unknown, reason = ~np.isin(block["metric"], OF_THE_UNFLAGGED), NoEstimate.ALL_TREATED
    else:
        groups = np.array(partition.groups, dtype=object)[rests_on_a_handful(model, partition)]
        unknown = np.isin(block["group"], groups) | np.isin(block.get("reference", block["group"]), groups)
        unknown, reason = unknown & ~np.isin(block["metric"], ("flag_rate", "npv")), NoEstimate.FEW_UNTREATED
    block = {name: np.where(unknown, np.nan, own) if own.dtype.kind == "f" else own for name, own in block.items()}
    if "reason" in block:
        block["reason"] = np.where(unknown & (block["reason"] != model.why_not_risks), reason, block["reason"])
    return block


def _why_undefined(metric: Metric, measures: Measures, not_risks: NoEstimate) -> np.ndarray:
    """Returns, for each cell, the first reason that would leave the metric without a figure there."""
    if isinstance(metric, Reciprocal):
        rate_is_zero = measures[metric.of].value == 0
        return np.where(rate_is_zero, NoEstimate.ZERO_RATE, _why_undefined(METRICS[metric.of], measures, not_risks))
    prevalence = measures["prevalence"].value
    causes = {
        not_risks: metric.needs_probabilities and not measures.sample.probabilities,
        NoEstimate.NOBODY_EVALUATED: np.isnan(prevalence),
        NoEstimate.NO_EVENTS: (prevalence == 0) & metric.needs_both_outcomes,
        NoEstimate.ALL_EVENTS: (prevalence == 1) & metric.needs_both_outcomes,
    }
    if isinstance(metric, Rate) and metric.among != Patients.ALL:
        causes[NOBODY_AMONG[metric.among]] = True
    elif metric.needs_probabilities and metric.needs_both_outcomes:
        causes[NoEstimate.FEW_EVENTS] = ~enough_events(measures.cells, measures.sample.outcome)
        causes[NoEstimate.SEPARATION] = np.abs(measures.auroc.value - 0.5) > 0.5 - 1e-9
        causes[NoEstimate.NO_FIT] = True
    conditions = [np.broadcast_to(applies, prevalence.shape) for applies in causes.values()]
    return np.select(conditions, list(causes), NoEstimate.ZERO_RISKS).astype(object)


def _gaps(model: str, partition: Partition, measures: Measures) -> Block:
    """Compares every group of a partition with the reference, before any adjustment or verdict."""
    reference, count = partition.reference, partition.cells.count
    metrics = [name for name in COMPARED if measures.sample.probabilities or not METRICS[name].needs_probabilities]
    per_metric = [compare(measures, name, reference) for name in metrics]
    members = np.array([(*member, "")[:2] for member in partition.members], dtype=object)
    per_cell = {"n": measures.cells.rows(), "first_group": members[:, 0], "second_group": members[:, 1]}
    table = partition.block(
        model,
        reference=partition.groups[reference],
        metric=np.tile(np.array(metrics, dtype=object), count),
        first_attribute=partition.attributes[0],
        second_attribute=(*partition.attributes, "")[1],
        **{name: np.repeat(values, len(metrics)) for name, values in per_cell.items()},
        **{name: np.column_stack([columns[name] for columns in per_metric]).ravel() for name in per_metric[0]},
    )
    compared = np.repeat(np.arange(count) != reference, len(metrics))
    return {name: values[compared] for name, values in table.items()}


def _judge_gaps(table: Block, materiality: Materiality, evaluated: int) -> pd.DataFrame:
    """Adjusts over all of one model's comparisons, and gives each its verdict."""
    gap, low, high, p = (table[name] for name in ("gap", "low", "high", "p"))
    is_pair, tested = table["second_attribute"] != "", ~np.isnan(p)
    margins = Margins.of(table["metric"], materiality.points, materiality.ratio)
    used = margins.used(gap, table["ratio"])
    at_worst = np.maximum(margins.used(low, table["ratio_low"]), margins.used(high, table["ratio_high"]))
    p_adjusted = holm(p, _holm_weights(is_pair, tested))
    cases = {Verdict.DISPARITY: (p_adjusted < ALPHA) & (used >= 1), Verdict.NO_MATERIAL_GAP: tested & (at_worst < 1)}
    verdict = np.select(list(cases.values()), list(cases), Verdict.INCONCLUSIVE)

    # In a larger cohort every comparison would be tested, and would take its share of the 5%.
    level = ALPHA * _holm_weights(is_pair, np.ones_like(tested))
    growth = growth_to_settle(gap, (high - low) / 2, used, at_worst, level)
    growth = np.maximum(np.maximum(growth, divide(1.0, table["evidence"])), 1.1)
    more = np.where((verdict == Verdict.INCONCLUSIVE) & np.isfinite(growth), (growth - 1) * evaluated, np.nan)
    two_figures = 10 ** np.maximum(np.floor(np.log10(more)) - 1, 1)
    table = table | {
        "p_adjusted": p_adjusted,
        "verdict": verdict,
        "more_patients": np.ceil(more / two_figures) * two_figures,
        "reason": np.select([np.isnan(gap), ~tested], [NoEstimate.NO_GAP, NoEstimate.UNTESTED], ""),
    }
    return pd.DataFrame({name: table[name] for name in GapTest.declaration.columns})


def _holm_weights(is_pair: np.ndarray, counted: np.ndarray) -> np.ndarray:
    pairs, singles = max((is_pair & counted).sum(), 1), max((~is_pair & counted).sum(), 1)
    return np.where(is_pair, SHARE_FOR_PAIRS / pairs, (1 - SHARE_FOR_PAIRS) / singles)


def _calibration_checks(model: str, partition: Partition, measures: Measures) -> Block:
    return partition.block(
        model,
        n=measures.cells.rows(),
        observed=measures["prevalence"].value,
        predicted=measures["mean_risk"].value,
        **measures["observed_to_expected"].columns("observed_to_expected"),
        p=calibration_test(measures),
    )


def _judge_calibration(table: Block, materiality: Materiality) -> pd.DataFrame:
    p_adjusted, ratio = holm(table["p"]), table["observed_to_expected"]
    lowest, highest = 1 / materiality.ratio, materiality.ratio
    is_within = (table["low"] > lowest) & (table["high"] < highest)
    cases = {
        CalibrationVerdict.TOO_LOW: (p_adjusted < ALPHA) & (ratio >= highest),
        CalibrationVerdict.TOO_HIGH: (p_adjusted < ALPHA) & (ratio <= lowest),
        CalibrationVerdict.NO_MATERIAL_ERROR: ~np.isnan(p_adjusted) & is_within,
    }
    verdict = np.select(list(cases.values()), list(cases), CalibrationVerdict.INCONCLUSIVE)
    return pd.DataFrame(table | {"p_adjusted": p_adjusted, "verdict": verdict}).drop(columns="p")


AUDIT = Audit("Comparing groups", (MetricRow, Confusion, GapTest, CalibrationCheck), run)


def audit_for_check(*, by_group: bool) -> Audit:
    """Returns this audit with no more metrics than a policy's limits need, in either edition."""
    if by_group:
        return replace(AUDIT, run=partial(run, by_group=("prevalence", "mean_risk", *COMPARED)))
    return Audit("Measuring each model", (MetricRow,), _whole_cohort)


def _whole_cohort(context: AuditContext) -> list[pd.DataFrame]:
    blocks = []
    for model in context.models.values():
        everyone = next(evaluation_partitions(model))
        measures = with_censored(model, everyone, Measures(evaluation_sample(model), everyone.cells))
        blocks.append(_knowable(model, everyone, _metrics(model, everyone, measures, list(METRICS))))
    return [tabulate(blocks)]

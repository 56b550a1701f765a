"""Does each model work equally well for everyone? Every measure for every group, and the verdicts."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from generator.audits import calibration_checks, findings
from generator.audits.common.context import Audit, AuditContext
from generator.audits.common.subgroups import (
    Block,
    Partition,
    evaluation_partitions,
    evaluation_sample,
    joined,
    tabulate,
)
from generator.core.tables import stack
from generator.models.model import Model
from generator.stats.calibration import EVENTS_FOR_REGRESSION, enough_events
from generator.stats.gaps import COMPARED
from generator.stats.measures import METRICS, NEED_PROBABILITIES, Measures
from generator.stats.sorting import stable_order
from generator.study.schema import Materiality

# What the verdicts rest on, in either edition.
FOR_VERDICTS = ("prevalence", "mean_risk", *COMPARED)


def run(context: AuditContext, by_group: tuple[str, ...] = METRICS) -> list[pd.DataFrame]:
    per_model = [measure_model(model, context.study.materiality, by_group) for model in context.models.values()]
    return [stack(frames) for frames in zip(*per_model, strict=True)]


def whole_cohort(context: AuditContext) -> list[pd.DataFrame]:
    """`metrics` without its groups, for a caller that needs no more."""
    blocks = []
    for model in context.models.values():
        everyone = next(evaluation_partitions(model))
        blocks.append(_metrics(model.name, everyone, Measures(evaluation_sample(model), everyone.cells)))
    return [tabulate(blocks)]


def measure_model(model: Model, materiality: Materiality, by_group: tuple[str, ...] = METRICS) -> list[pd.DataFrame]:
    sample = evaluation_sample(model)
    by_score = stable_order(sample.ranks)
    sample = sample.reordered(by_score)
    metrics, confusion, comparisons, checks = [], [], [], []
    for partition in evaluation_partitions(model, pairs=True):
        measures = Measures.sorted_by_cell(sample, partition.cells.codes.take(by_score), partition.cells.count)
        metrics.append(_metrics(model.name, partition, measures, by_group if partition.attributes else METRICS))
        confusion.append(_confusion(model.name, partition, measures))
        if partition.attributes:
            comparisons.append(findings.comparisons(model.name, partition, measures))
        if len(partition.attributes) < 2:
            checks.append(calibration_checks.checks(model.name, partition, measures))
    return [
        tabulate(metrics),
        tabulate(confusion),
        findings.judge(joined(comparisons), materiality, len(sample.outcome)),
        calibration_checks.judge(joined(checks), materiality),
    ]


def _metrics(model: str, partition: Partition, measures: Measures, names: tuple[str, ...] = METRICS) -> Block:
    cells = measures.cells
    estimates = [measures[metric] for metric in names]
    value, low, high, variance = (
        np.column_stack([getattr(estimate, part) for estimate in estimates]).ravel()
        for part in ("value", "low", "high", "variance")
    )
    defined = np.isfinite(value)
    reasons = np.full((cells.count, len(names)), "", dtype=object)
    for place in np.flatnonzero(~defined.reshape(reasons.shape).all(axis=0)):
        reasons[:, place] = _why_undefined(names[place], measures)
    return partition.block(
        model,
        metric=np.tile(np.array(names, dtype=object), cells.count),
        estimate=np.where(defined, value, np.nan),
        low=np.where(defined, low, np.nan),
        high=np.where(defined, high, np.nan),
        n=np.repeat(cells.rows(), len(names)),
        events=np.repeat(cells.sum(measures.sample.outcome).astype(int), len(names)),
        standard_error=np.where(defined, np.sqrt(variance), np.nan),
        reason=np.where(defined, "", reasons.ravel()),
    )


def _why_undefined(metric: str, measures: Measures) -> np.ndarray:
    prevalence, flag_rate = measures.prevalence.value, measures.flag_rate.value
    regression = metric.startswith("calibration")
    both_outcomes = regression or metric in ("auroc", "auprc")
    too_few = regression and ~enough_events(measures.cells, measures.sample.outcome)
    causes = {
        "the scores are ranks, not risks": metric in NEED_PROBABILITIES and not measures.sample.probabilities,
        "no patient was evaluated": np.isnan(prevalence),
        "nobody had the outcome": (prevalence == 0) & (both_outcomes or metric == "sensitivity"),
        "everybody had the outcome": (prevalence == 1) & (both_outcomes or metric == "false_positive_rate"),
        "nobody was flagged": (flag_rate == 0) & (metric == "ppv"),
        "everybody was flagged": (flag_rate == 1) & (metric == "npv"),
        f"it needs {EVENTS_FOR_REGRESSION} patients with the outcome and as many without": too_few,
        "the scores separate the outcomes completely": regression & (np.abs(measures.auroc.value - 0.5) > 0.5 - 1e-9),
        "the scores vary too little, or are too extreme, to fit it": regression,
    }
    conditions = [np.broadcast_to(holds, prevalence.shape) for holds in causes.values()]
    return np.select(conditions, list(causes), "every predicted risk is 0").astype(object)


def _confusion(model: str, partition: Partition, measures: Measures) -> Block:
    event, flagged = measures.sample.outcome == 1, measures.sample.flagged == 1
    return partition.block(
        model,
        true_positives=measures.cells.rows(event & flagged),
        false_positives=measures.cells.rows(~event & flagged),
        false_negatives=measures.cells.rows(event & ~flagged),
        true_negatives=measures.cells.rows(~event & ~flagged),
    )


AUDIT = Audit("Comparing groups", ("metrics", "confusion", "gaps", "calibration_checks"), run, unfinished=("gaps",))


def audit_for_check(*, by_group: bool) -> Audit:
    """Returns this audit with no more measures than a policy's limits need."""
    if by_group:
        return replace(AUDIT, run=partial(run, by_group=FOR_VERDICTS))
    return Audit("Measuring each model", ("metrics",), whole_cohort)

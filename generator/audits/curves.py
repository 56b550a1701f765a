"""Calibration curves, and each group's results at every threshold."""

from dataclasses import replace
from typing import Annotated

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext
from generator.audits.common.headcounts import confusion_cells, headcounts, rows_and_people
from generator.audits.common.subgroups import (
    Block,
    Partition,
    evaluation_partitions,
    evaluation_sample,
    sample_of,
    scored_cells,
    tabulate,
)
from generator.core.columns import (
    ALWAYS,
    CONFUSION_CELLS,
    GROUP_SIZE,
    VARIED_SCORES,
    Count,
    CutPoint,
    Label,
    Limit,
    MeanRisk,
    Rate,
    Recomputed,
    enough,
    shown,
)
from generator.core.tables import GROUP_KEYS, GroupRow
from generator.models.model import Model
from generator.stats.measures import Measures, Sample
from generator.stats.points import points_of
from generator.stats.quantiles import quantile_bins
from generator.stats.sorting import bands_of, stable_order
from generator.stats.thresholds import FOR_DECISIONS, at_thresholds, flag_rates_at, threshold_grid

MOST_BINS = 10
EVENTS_A_BIN = 30
BOTH_OUTCOMES = enough("fewest")
ALL_CELLS = enough(*(f"{cell}_people" for cell in CONFUSION_CELLS))


class CalibrationBin(GroupRow, table="calibration", public=True, listed=shown("observed")):
    """The calibration curves."""

    bin: Label[int]
    n: Annotated[float, Count(BOTH_OUTCOMES)]
    events: Annotated[float, Count(BOTH_OUTCOMES)]
    predicted: Annotated[float, MeanRisk("n", BOTH_OUTCOMES, varied=VARIED_SCORES, observed="observed")]
    observed: Annotated[float, Rate("n", BOTH_OUTCOMES)]
    low: Limit
    high: Limit


class AtThreshold(GroupRow, table="thresholds", public=True):
    """Rates and net benefit at other thresholds."""

    threshold: Annotated[float, CutPoint(ALWAYS, chosen="is_round")]
    n: Annotated[float, Count(GROUP_SIZE)]
    events: Annotated[float, Count(ALL_CELLS)]
    true_positives: Annotated[float, Count(ALL_CELLS)]
    false_positives: Annotated[float, Count(ALL_CELLS)]
    flag_rate: Annotated[float, Rate("n", ALL_CELLS)]
    flag_rate_low: Limit
    flag_rate_high: Limit
    sensitivity: Annotated[float, Rate("events", ALL_CELLS)]
    sensitivity_low: Limit
    sensitivity_high: Limit
    false_positive_rate: Annotated[float, Rate("group.others_rows", ALL_CELLS)]
    false_positive_rate_low: Limit
    false_positive_rate_high: Limit
    ppv: Annotated[float, Rate("flagged", ALL_CELLS)]
    ppv_low: Limit
    ppv_high: Limit
    net_benefit: Annotated[float, Recomputed()]
    net_benefit_flag_all: Annotated[float, Recomputed()]


def run(context: AuditContext) -> list[pd.DataFrame]:
    calibration, thresholds = [], []
    for model in context.models.values():
        # In order of score, no quantile needs a sort.
        order = stable_order(model.scores[model.evaluated])
        sample = sample_of(model, np.flatnonzero(model.evaluated)[order])
        grid = FOR_DECISIONS if model.is_decision else threshold_grid(sample)
        for whole in evaluation_partitions(model):
            partition = replace(whole, cells=sample.cells(whole.cells.codes.take(order), whole.cells.count))
            columns = at_thresholds(Measures(sample, partition.cells), grid, _are_risks(model, grid))
            columns["threshold"] = model.on_own_scale(columns["threshold"])
            if model.outcome.censored.any():
                cells, rows = scored_cells(model, partition)
                columns |= flag_rates_at(cells, model.scores[rows], grid)
            thresholds.append(partition.block(model.name, **columns))
            bins = _bins_of_equal_size(partition, sample)
            curve = _binned(model.name, partition, sample, bins, sample.risks)
            filled = (curve["n"] > 0) & sample.probabilities
            calibration.append({name: own[filled] for name, own in curve.items() if name != "fewest"})
    return [tabulate(calibration), tabulate(thresholds)]


def _are_risks(model: Model, thresholds: np.ndarray) -> np.ndarray:
    return (model.probabilities or model.is_decision) & (thresholds > 0) & (thresholds < 1)


def _bins_of_equal_size(partition: Partition, sample: Sample) -> np.ndarray:
    """Cuts each group into as many bins as its events can fill."""
    cells, bins = partition.cells, np.zeros(len(sample.scores), dtype=int)
    counts = np.clip(cells.rows(sample.outcome == 1) // EVENTS_A_BIN, 3, MOST_BINS)
    for code in np.flatnonzero(cells.rows()):
        rows = np.flatnonzero(cells.codes == code)
        bins[rows] = quantile_bins(sample.scores[rows], sample.weights[rows], counts[code])
    return bins


def _binned(model: str, partition: Partition, sample: Sample, bins: np.ndarray, risks: np.ndarray) -> Block:
    cells, event = partition.cells.split(bins, MOST_BINS), sample.outcome == 1
    return partition.block(
        model,
        bin=np.tile(np.arange(1, MOST_BINS + 1), partition.cells.count),
        n=cells.rows(),
        events=cells.rows(event),
        predicted=cells.average(risks),
        **cells.rate(event).columns("observed"),
        fewest=np.minimum(cells.persons(event), cells.persons(~event)),
    )


def _curves_of_equal_events(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    """Bins of equal size would be hidden wherever risk is low, so the public ones hold equal numbers of events."""
    blocks = []
    for model in context.models.values():
        sample = evaluation_sample(model)
        scores, event = sample.scores, sample.outcome == 1
        for partition in evaluation_partitions(model):
            bins = np.zeros(len(scores), dtype=int)
            for code, events in enumerate(headcounts(context).rounder.count(partition.cells.persons(event))):
                if (count := min(int(events) // EVENTS_A_BIN, MOST_BINS)) > 1:
                    rows = np.flatnonzero(partition.cells.codes == code)
                    cuts = np.quantile(scores[rows].compress(event[rows]), np.arange(1, count) / count)
                    bins[rows] = bands_of(scores[rows], cuts, side="left")
            blocks.append(_binned(model.name, partition, sample, bins, scores))
    return tabulate(blocks).merge(table[GROUP_KEYS].drop_duplicates())


def _with_confusion_cells(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    blocks = []
    for name, model in context.models.items():
        grid = table.loc[table["model"] == name, "threshold"].unique()
        scores, event = model.scores[model.evaluated], model.outcome.event[model.evaluated]
        masks = [confusion_cells(event, scores >= model.settings.sign * threshold) for threshold in grid]
        is_round = model.probabilities or points_of(scores) is not None
        for partition in evaluation_partitions(model) if masks else ():
            counts = [rows_and_people(partition.cells, at_threshold) for at_threshold in masks]
            columns = {column: np.column_stack([own[column] for own in counts]).ravel() for column in counts[0]}
            thresholds = np.tile(grid, partition.cells.count)
            kinds = {"is_risk": _are_risks(model, thresholds), "is_round": is_round}
            blocks.append(partition.block(name, threshold=thresholds, **kinds, **columns))
    if not blocks:
        return table
    table = table.merge(headcounts(context).rounder.borderline(tabulate(blocks)), "left")
    return table.assign(flagged=table["true_positives"] + table["false_positives"])


AUDIT = Audit(
    "Tracing calibration and thresholds",
    (CalibrationBin, AtThreshold),
    run,
    for_public={CalibrationBin: _curves_of_equal_events, AtThreshold: _with_confusion_cells},
    flagged_outcomes=True,
)

"""Calibration curves, and each group's results at every threshold."""

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext
from generator.audits.common.subgroups import Partition, evaluation_partitions, evaluation_sample
from generator.core.tables import stack
from generator.stats.measures import Measures, Sample
from generator.stats.quantiles import quantile_bins
from generator.stats.thresholds import at_thresholds, threshold_grid

MOST_BINS = 10
EVENTS_A_BIN = 30


def run(context: AuditContext) -> list[pd.DataFrame]:
    calibration, thresholds = [], []
    for model in context.models.values():
        sample = evaluation_sample(model)
        grid = threshold_grid(sample)
        for partition in evaluation_partitions(model):
            columns = at_thresholds(Measures(sample, partition.cells), grid)
            thresholds.append(partition.frame(model.name, **columns))
            calibration.append(_calibration(model.name, partition, sample))
    return [stack(calibration), stack(thresholds)]


def _calibration(model: str, partition: Partition, sample: Sample) -> pd.DataFrame:
    """Each group is cut into bins of equal size, as many as its events can fill."""
    cells, bins = partition.cells, np.zeros(len(sample.scores), dtype=int)
    counts = np.clip(cells.sum(sample.outcome) // EVENTS_A_BIN, 3, MOST_BINS).astype(int)
    for code in np.flatnonzero(cells.rows()):
        rows = np.flatnonzero(cells.codes == code)
        bins[rows] = quantile_bins(sample.scores[rows], sample.weights[rows], counts[code])
    binned = cells.split(bins, MOST_BINS)
    table = partition.frame(
        model,
        bin=np.tile(np.arange(1, MOST_BINS + 1), cells.count),
        n=binned.rows(),
        events=binned.rows(sample.outcome == 1),
        predicted=binned.average(sample.risks),
        **binned.rate(sample.outcome).columns("observed"),
    )
    return table[(table["n"] > 0) & sample.probabilities]


AUDIT = Audit("Tracing calibration and thresholds", ("calibration", "thresholds"), run)

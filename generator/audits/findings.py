"""The verdict on each comparison of a group with its reference. The conclusions give a disparity its cause."""

import numpy as np
import pandas as pd

from generator.audits.common.subgroups import Block, Partition
from generator.stats.gaps import COMPARED, compare
from generator.stats.intervals import divide
from generator.stats.measures import Measures
from generator.stats.significance import holm
from generator.stats.verdicts import (
    ALPHA,
    INCONCLUSIVE,
    Margins,
    growth_to_settle,
    verdicts,
)
from generator.study.schema import Materiality

# Pairs outnumber single groups many times over. This share of the 5% keeps them from drowning the rest.
SHARE_FOR_PAIRS = 0.25
COLUMNS = [
    *("model", "attribute", "group", "reference", "metric", "gap", "low", "high", "ratio", "expected_gap"),
    *("p_adjusted", "verdict", "explained", "estimate", "reference_estimate", "n", "more_patients", "reason"),
    *("first_attribute", "first_group", "second_attribute", "second_group", "folded_under", "leads", "cause"),
]
# In order of how directly a gap harms.
DIRECTNESS = ("observed_to_expected", "sensitivity", "false_positive_rate", "ppv", "auroc")


def comparisons(model: str, partition: Partition, measures: Measures) -> Block:
    """Every group of a partition against the reference, before adjustment and verdicts."""
    reference, count = partition.reference, partition.cells.count
    metrics = [m for m in COMPARED if measures.sample.probabilities or m != "observed_to_expected"]
    per_metric = []
    for metric in metrics:
        gaps, value = compare(measures, metric, reference), measures[metric].value
        figures = {name: array for name, array in vars(gaps).items() if name != "gap"}
        estimates = {"estimate": value, "reference_estimate": np.full(count, value[reference])}
        per_metric.append(figures | gaps.gap.columns("gap") | estimates)
    members = np.array([(*member, "")[:2] for member in partition.members], dtype=object)
    per_cell = {
        "n": measures.cells.rows(),
        "first_group": members[:, 0],
        "second_group": members[:, 1],
    }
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


def judge(table: Block, materiality: Materiality, evaluated: int) -> pd.DataFrame:
    """Adjusts over all of one model's comparisons and gives each its verdict."""
    gap, low, high, p = (table[name] for name in ("gap", "low", "high", "p"))
    is_pair, tested = table["second_attribute"] != "", ~np.isnan(p)
    margins = Margins.of(table["metric"], materiality.points, materiality.ratio)
    used = margins.used(gap, table["ratio"])
    at_worst = np.maximum(margins.used(low, table["ratio_low"]), margins.used(high, table["ratio_high"]))
    p_adjusted = holm(p, _shares(is_pair, tested, SHARE_FOR_PAIRS))
    verdict = verdicts(p_adjusted, used, at_worst)

    # In a larger cohort every comparison would be tested, and would take its share of the 5%.
    level = ALPHA * _shares(is_pair, np.ones_like(tested), SHARE_FOR_PAIRS)
    growth = growth_to_settle(gap, (high - low) / 2, used, at_worst, level)
    growth = np.maximum(np.maximum(growth, divide(1.0, table["evidence"])), 1.1)
    open_question = (verdict == INCONCLUSIVE) & np.isfinite(growth)
    causes = {
        "it cannot be estimated for the group or its reference": np.isnan(gap),
        "too few cases to test": ~tested,
    }
    table = table | {
        "p_adjusted": p_adjusted,
        "verdict": verdict,
        "more_patients": _two_figures(np.where(open_question, (growth - 1) * evaluated, np.nan)),
        "reason": np.select(list(causes.values()), list(causes), ""),
    }
    return pd.DataFrame({name: table[name] for name in (*COLUMNS, "p_departure") if name in table})


def leading(table: pd.DataFrame, faults: np.ndarray) -> np.ndarray:
    """For each group that has any of these disparities, the one comparison that names its fault.

    A significant gap in calibration leads even when it is under the margin: it is the cause of the others, and a
    remedy aimed at a symptom, such as fewer false alarms for a group that is scored too low, would do harm.
    """
    causes = ((table["metric"] == DIRECTNESS[0]) & (table["p_adjusted"] < ALPHA)).to_numpy()
    leads, metrics = np.zeros(len(faults), dtype=bool), table["metric"].tolist()
    for attribute, group in set(zip(table["attribute"][faults], table["group"][faults], strict=True)):
        own = np.flatnonzero((faults | causes) & (table["attribute"] == attribute) & (table["group"] == group))
        leads[min(own, key=lambda row: DIRECTNESS.index(metrics[row]))] = True
    return leads


def _shares(is_pair: np.ndarray, counted: np.ndarray, for_pairs: float) -> np.ndarray:
    """Each test's weight in Holm's adjustment."""
    pairs, singles = max((is_pair & counted).sum(), 1), max((~is_pair & counted).sum(), 1)
    return np.where(is_pair, for_pairs / pairs, (1 - for_pairs) / singles)


def _two_figures(values: np.ndarray) -> np.ndarray:
    step = 10 ** np.maximum(np.floor(np.log10(values)) - 1, 1)
    return np.ceil(values / step) * step

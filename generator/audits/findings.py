"""The verdict on each comparison of a group with its reference."""

import numpy as np
import pandas as pd

from generator.audits.subgroups import Block, Partition
from generator.stats.gaps import COMPARED, compare, score_meaning_test
from generator.stats.intervals import divide
from generator.stats.measures import Measures
from generator.stats.significance import holm
from generator.stats.verdicts import (
    ALPHA,
    DISPARITY,
    INCONCLUSIVE,
    Margins,
    growth_to_settle,
    verdicts,
)
from generator.study.schema import Materiality

# Pairs outnumber single groups many times over. This share of the 5% keeps them from drowning the rest.
SHARE_FOR_PAIRS = 0.25
# A disparity that arose by chance usually looks unexplained too. Both kinds of error must fit within the 5%.
ALPHA_TO_BLAME = 0.02
# In the test of whether risk explains a disparity, the direct test of a single group's scores is the strongest.
SHARE_TO_BLAME_PAIRS = 0.1
SHARE_FOR_DEPARTURE = 0.1
COLUMNS = [
    *("model", "attribute", "group", "reference", "metric", "gap", "low", "high", "ratio", "expected_gap"),
    *("p_adjusted", "verdict", "explained", "estimate", "reference_estimate", "n", "more_patients", "reason"),
    *("first_attribute", "first_group", "second_attribute", "second_group", "folded_under", "leads"),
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
        "p_meaning": score_meaning_test(measures, reference),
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
    found = verdict == DISPARITY
    explained, folded_under = np.zeros(len(p), dtype=bool), np.full(len(p), "", dtype=object)
    if found.any():
        disparities = pd.DataFrame({name: values[found] for name, values in table.items()})
        explained[found], folded_under[found] = _explain_and_fold(disparities)
    table = table | {
        "p_adjusted": p_adjusted,
        "verdict": verdict,
        "explained": explained,
        "folded_under": folded_under,
        "more_patients": _two_figures(np.where(open_question, (growth - 1) * evaluated, np.nan)),
        "reason": np.select(list(causes.values()), list(causes), ""),
    }
    table["leads"] = _leading(table)
    return pd.DataFrame({name: table[name] for name in COLUMNS})


def _leading(table: Block) -> np.ndarray:
    """For each group with an unexplained disparity, the one comparison that names its fault.

    A significant gap in calibration leads even when it is under the margin: it is the cause of the others, and a
    remedy aimed at a symptom, such as fewer false alarms for a group that is scored too low, would do harm.
    """
    faults = (table["verdict"] == DISPARITY) & ~table["explained"] & (table["folded_under"] == "")
    causes = (table["metric"] == DIRECTNESS[0]) & (table["p_adjusted"] < ALPHA)
    leads = np.zeros(len(faults), dtype=bool)
    for attribute, group in set(zip(table["attribute"][faults], table["group"][faults], strict=True)):
        own = np.flatnonzero((faults | causes) & (table["attribute"] == attribute) & (table["group"] == group))
        leads[min(own, key=lambda row: DIRECTNESS.index(table["metric"][row]))] = True
    return leads


def _shares(is_pair: np.ndarray, counted: np.ndarray, for_pairs: float) -> np.ndarray:
    """Each test's weight in Holm's adjustment."""
    pairs, singles = max((is_pair & counted).sum(), 1), max((~is_pair & counted).sum(), 1)
    return np.where(is_pair, for_pairs / pairs, (1 - for_pairs) / singles)


def _explain_and_fold(disparities: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """A disparity is explained if differences in risk account for it.

    This second test is adjusted only over the groups that have a disparity: adjusted over everything, it
    would excuse much real bias.
    """
    is_pair = (disparities["second_attribute"] != "").to_numpy()
    group = disparities.groupby(["attribute", "group"], sort=False, observed=True).ngroup().to_numpy()
    firsts = np.unique(group, return_index=True)[1]
    shares = _shares(is_pair[firsts], np.ones(len(firsts), dtype=bool), SHARE_TO_BLAME_PAIRS)
    p_values = np.concatenate([disparities["p_meaning"].to_numpy()[firsts], disparities["p_departure"]])
    weights = [shares * (1 - SHARE_FOR_DEPARTURE), (shares * SHARE_FOR_DEPARTURE / np.bincount(group))[group]]
    significant = holm(p_values, np.concatenate(weights)) < ALPHA_TO_BLAME
    miscalibrated = np.bincount(group, disparities["metric"] == "observed_to_expected") > 0
    unexplained = (significant[: len(firsts)] | miscalibrated)[group] | significant[len(firsts) :]

    parents = {
        (row.attribute, row.group, row.metric, np.sign(row.gap)): bool(fault)
        for row, fault in zip(disparities[~is_pair].itertuples(), unexplained[~is_pair], strict=True)
    }
    faulty = {key[:2] for key, fault in parents.items() if fault}
    folded = np.full(len(disparities), "", dtype=object)
    for place, row in zip(np.flatnonzero(is_pair), disparities[is_pair].itertuples(), strict=True):
        own = [(row.first_attribute, row.first_group), (row.second_attribute, row.second_group)]
        alike = [parent for parent in own if (*parent, row.metric, np.sign(row.gap)) in parents]
        unexplained[place] |= any(parents[(*parent, row.metric, np.sign(row.gap))] for parent in alike)
        # A fault is never hidden under a parent whose own gap is explained.
        candidates = [parent for parent in own if parent in faulty] if unexplained[place] else alike
        folded[place] = candidates[0][0] if candidates else ""
    return ~unexplained, folded


def _two_figures(values: np.ndarray) -> np.ndarray:
    step = 10 ** np.maximum(np.floor(np.log10(values)) - 1, 1)
    return np.ceil(values / step) * step

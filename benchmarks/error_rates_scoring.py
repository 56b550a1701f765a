"""What counts as an error: each function scores the tables of one audited cohort.

A score is a Series of true or false, labelled by the part of the measure that each belongs to.

Coverage is counted for each metric over all groups, pairs and cohorts, against the population's own value.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.error_rates_cohorts import Truth

Tables = Mapping[str, pd.DataFrame]


@dataclass(frozen=True)
class Measure:
    """A share that must stay at most, or at least, at `limit`. Of several parts, the worst is reported."""

    name: str
    score: Callable[[Tables, Any], pd.Series]
    limit: float
    at_most: bool = True
    four_fifths_rule: Callable[[list[str]], bool] | None = None  # of the groups that fail the rule
    lists_parts: bool = False

    @property
    def target(self) -> str:
        return f"at {'most' if self.at_most else 'least'} {self.limit:.0%}"


def four_fifths_failures(tables: Tables) -> list[str]:
    """The groups that fail Aequitas' 80% rule, which compares unweighted rates with the reference's.

    It is given only the three rates that clinaudit tests, and no pairs: more comparisons would add alarms.
    """
    counts, findings = tables["confusion"], tables["findings"]
    hits = counts["true_positives"].to_numpy()
    alarms, misses, rest = (
        counts[name].to_numpy() for name in ("false_positives", "false_negatives", "true_negatives")
    )
    with np.errstate(invalid="ignore"):
        rates = np.column_stack([hits / (hits + misses), alarms / (alarms + rest), hits / (hits + alarms)])
    of = dict(zip(counts["group"].tolist(), rates, strict=True))
    compared = dict(zip(findings["group"].tolist(), findings["reference"].tolist(), strict=True))
    return [
        group
        for group, reference in compared.items()
        if " × " not in group and ((of[group] < 0.8 * of[reference]) | (0.8 * of[group] > of[reference])).any()
    ]


def _true_values(truth: Truth, table: pd.DataFrame, side: str) -> np.ndarray:
    return np.array([truth[key] for key in zip(table[side].tolist(), table["metric"].tolist(), strict=True)])


def _covered(table: pd.DataFrame, true: np.ndarray) -> pd.Series:
    low, high = table["low"].to_numpy(), table["high"].to_numpy()
    return pd.Series((low <= true) & (true <= high), table["metric"])[~np.isnan(low)]


def _figures_covered(tables: Tables, truth: Truth) -> pd.Series:
    return _covered(tables["metrics"], _true_values(truth, tables["metrics"], "group"))


def _true_sides(findings: pd.DataFrame, truth: Truth) -> list[np.ndarray]:
    return [_true_values(truth, findings, side) for side in ("group", "reference")]


def _gaps_covered(tables: Tables, truth: Truth) -> pd.Series:
    return _covered(tables["findings"], np.subtract(*_true_sides(tables["findings"], truth)))


def _material_gaps_cleared(tables: Tables, truth: Truth) -> pd.Series:
    findings = tables["findings"]
    own, other = _true_sides(findings, truth)
    by_points = (np.abs(own - other) >= 0.05) & (findings["metric"] != "observed_to_expected")
    by_ratio = (np.maximum(own / other, other / own) >= 1.25) & (findings["metric"] != "auroc")
    material = findings[by_points | by_ratio]
    return (material["verdict"] == "no_material_gap").set_axis(material["group"] + ": " + material["metric"])


COVERAGE = tuple(
    Measure(f"Intervals that hold the true {kind}, for the worst metric", score, 0.93, at_most=False, lists_parts=True)
    for kind, score in (("value", _figures_covered), ("gap", _gaps_covered))
)
GAP_CLEARED = Measure("A material gap called no material gap, for the worst gap", _material_gaps_cleared, 0.05)

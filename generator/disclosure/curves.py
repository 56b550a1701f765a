"""Rules for calibration curves and for results at other thresholds."""

import numpy as np
import pandas as pd

from generator.audits.common.subgroups import Partition, evaluation_partitions
from generator.audits.curves import EVENTS_A_BIN, MOST_BINS
from generator.core.tables import EVERYONE, GROUP_KEYS, left_join, stack
from generator.disclosure.gate import CORNERS, Gate, all_large, corners, heads_of
from generator.disclosure.performance import has_few_scores, mean_risk
from generator.models.model import Model
from generator.stats import rounding
from generator.stats.intervals import divide


def calibration(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """Bins of equal size would be hidden wherever risk is low, so these hold equal numbers of events."""
    frames = [
        _binned(gate, model, partition)
        for model in gate.context.models.values()
        for partition in evaluation_partitions(model)
    ]
    return stack(frames).merge(table[GROUP_KEYS].drop_duplicates()).dropna(subset="observed")


def _binned(gate: Gate, model: Model, partition: Partition) -> pd.DataFrame:
    scores, event = model.scores[model.evaluated], model.outcome.event[model.evaluated]
    bins = np.zeros(len(scores), dtype=int)
    for code, events in enumerate(gate.round.count(partition.cells.persons(event)).astype(int)):
        if (count := min(events // EVENTS_A_BIN, MOST_BINS)) > 1:
            rows = np.flatnonzero(partition.cells.codes == code)
            cuts = np.quantile(scores[rows].compress(event[rows]), np.arange(1, count) / count)
            bins[rows] = np.searchsorted(cuts, scores[rows])
    cells = partition.cells.split(bins, MOST_BINS)
    shown, observed = (
        rounding.passes_suppression(cells.persons(event), cells.persons(~event)),
        cells.rate(event.astype(float)),
    )
    figures = gate.round.rate(observed.value, observed.low, observed.high, rows=cells.rows(), shown=shown)
    risk = gate.round.beside_rate(cells.average(scores), observed.value, rows=cells.rows())[0]
    return partition.frame(
        model.name,
        bin=np.tile(np.arange(1, MOST_BINS + 1), partition.cells.count),
        n=gate.round.count(cells.rows(), shown),
        events=gate.round.count(cells.rows(event), shown),
        predicted=mean_risk(gate, [risk] * 3, cells.rows(), shown, has_few_scores(model))[0],
        **rounding.named(("observed", "low", "high"), figures),
    )


def thresholds(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        return table[[*GROUP_KEYS, "threshold"]]
    heads = left_join(table, _headcounts(gate, table), [*GROUP_KEYS, "threshold"])
    shown = all_large(heads, *CORNERS)
    hits, alarms, missed, passed = (heads[f"{name}_rows"] for name in CORNERS)
    denominators = {
        "flag_rate": heads["n_rows"],
        "sensitivity": hits + missed,
        "false_positive_rate": alarms + passed,
        "ppv": hits + alarms,
    }
    rates: dict[str, np.ndarray] = {}
    for name, rows in denominators.items():
        names = (name, f"{name}_low", f"{name}_high")
        rates |= rounding.named(names, gate.round.rate(*(table[part] for part in names), rows=rows, shown=shown))
    is_risk = (
        table["model"].map({name: model.probabilities for name, model in gate.context.models.items()}).to_numpy(bool)
    )
    odds = np.where(is_risk, divide(table["threshold"].to_numpy(), 1 - table["threshold"].to_numpy()), np.nan)
    prevalence = left_join(table.assign(metric="prevalence"), gate.public("metrics"), [*GROUP_KEYS, "metric"])[
        "estimate"
    ]
    benefit = prevalence * rates["sensitivity"] - (1 - prevalence) * rates["false_positive_rate"] * odds
    public = table[GROUP_KEYS].assign(
        # A threshold on ranks is some patient's score.
        threshold=np.where(is_risk, table["threshold"], rounding.significant_figures(table["threshold"])),
        n=gate.round.count(table["n"], all_large(heads, "n")),
        **{name: gate.round.count(table[name], shown) for name in ("events", "true_positives", "false_positives")},
        **rates,
        net_benefit=benefit.round(4),
        net_benefit_flag_all=(prevalence - (1 - prevalence) * odds).round(4),
    )
    # Thresholds beyond nearly everyone would show how far the scores reach.
    overall = (table["attribute"] == EVERYONE) & shown
    usable = table.loc[public[overall].drop_duplicates(["model", "threshold"]).index, ["model", "threshold"]]
    return public[left_join(table, usable.assign(kept=True), ["model", "threshold"])["kept"].notna()]


def _headcounts(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    frames = []
    for name, own in table.groupby("model", sort=False, observed=True):
        model, grid = gate.context.models[name], own["threshold"].unique()
        scores, event = model.scores[model.evaluated], model.outcome.event[model.evaluated]
        masks = [{"n": None, **corners(event, scores >= threshold)} for threshold in grid]
        for partition in evaluation_partitions(model):
            heads = [heads_of(partition.cells, at) for at in masks]
            counts = {column: np.column_stack([at[column] for at in heads]).ravel() for column in heads[0]}
            frames.append(partition.frame(name, threshold=np.tile(grid, partition.cells.count), **counts))
    return gate.borderline(stack(frames))

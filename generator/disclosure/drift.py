"""Rules for drift. Weeks and months are never published: the same audit by quarter takes their place."""

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import is_whole
from generator.audits.common.identifiers import ColumnValues
from generator.audits.drift import FINER_THAN_QUARTERS
from generator.audits.drift.alerts import average_figure
from generator.audits.drift.tracks import TRACK
from generator.core.tables import EVERYONE, left_join
from generator.disclosure.breakdowns import at_nameable_sites, safe_estimates
from generator.disclosure.gate import Gate, Rule
from generator.stats import rounding
from generator.stats.intervals import divide
from generator.values import cell_text

# One patient's value is taken to lie this many standard deviations from the mean.
REACH = 3


def drift(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """A hidden figure loses its row, since a row would tell that somebody was there."""
    table = _publishable(gate, "drift", table)
    table = table[
        rounding.passes_suppression(table["fewest_people"]) & _may_name_level(gate, table) & ~_counts_cases(gate, table)
    ]
    is_number, scale = table["unit"] == "standard deviations", rounding.significant_figures(table["scale"])
    kind = {
        "is_rate": ((table["unit"] == "share") & ~table["measure"].str.endswith("_gap", na=False)).to_numpy(),
        "influence": np.select(
            [is_number, table["unit"] == "AUROC"], [REACH * rounding.significant_figures(scale, 1), 0.5], 1
        ),
    }
    kind["influence"] = np.where(kind["influence"] > 0, kind["influence"], 1)
    now = safe_estimates(gate, table, ("estimate", "low", "high"), rows=table["rests_on"], shown=True, **kind)
    then = safe_estimates(
        gate,
        table,
        ("reference", "low", "high"),
        rows=table["reference_rests_on"],
        shown=rounding.passes_suppression(table["reference_fewest_people"]),
        **kind,
    )["reference"]
    public = table[[*TRACK, "period"]].assign(
        n=gate.round.count(table["n"]),
        **now,
        reference=then,
        size=divide(now["estimate"] - then, scale).round(3),
        unit=table["unit"],
        p_adjusted=rounding.p_band(table["p_adjusted"], ~np.isnan(then)),
        alert=table["alert"],
    )
    hidden = np.zeros(len(public), dtype=bool)
    for column in table.loc[table["measure"] == "mean", "subject"].unique():
        rows = ((table["measure"] == "mean") & (table["subject"] == column)).to_numpy()
        means = public.loc[rows, ["low", "high", "reference"]]
        hidden[rows] = ~ColumnValues(gate.context, column).may_give(means).all(axis=1)
    return public[~hidden]


def drift_alerts(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """Among many patients, an alert stays even where its figures are hidden: a new category has no past to show."""
    table, keys = _publishable(gate, "drift_alerts", table), [*TRACK, "period"]
    is_large = gate.is_large(left_join(table, _publishable(gate, "drift", gate.context["drift"]), keys)["n"])
    table = table[is_large | left_join(table, gate.public("drift"), keys)["estimate"].notna()].reset_index(drop=True)
    figures = left_join(table, gate.public("drift"), keys)
    for row in table[table["pooled"]].itertuples():
        # Taken from the published periods alone, so that it tells nothing of a hidden one.
        figures.loc[row.Index, "estimate"] = round(average_figure(gate.public("drift"), row), 2)
    figures["size"] = figures["size"].mask(table["pooled"], (figures["estimate"] - figures["reference"]).round(3))
    return table[["model", "period", "subject"]].assign(
        size=figures["size"],
        p_adjusted=rounding.p_band(table["p_adjusted"], figures["size"].notna()),
        measure=table["measure"],
        level=table["level"].where(_may_name_level(gate, table), ""),
        **{name: table[name] for name in ("attribute", "group", "site", "unit")},
        estimate=figures["estimate"],
        reference=figures["reference"],
        **{name: table[name] for name in ("until", "ongoing", "finding", "follows", "harms", "pooled", "alongside")},
        direction=table["direction"],
    )


def drift_periods(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """Thin periods at either end go, because they would date the first and the last patients."""
    table = _publishable(gate, "drift_periods", table)
    dated = (table["period"] != "").to_numpy()
    large = rounding.passes_suppression(table["n_people"]) & dated
    inside = np.logical_or.accumulate(large) & np.logical_or.accumulate(large[::-1])[::-1]
    counts = {
        name: gate.round.count(table[name], rounding.passes_suppression(table[f"{name}_people"]))
        for name in ("n", "scored", "with_outcome")
    }
    names = ["period", "length", "input_reference", "result_reference", "partial"]
    return table[names].assign(**counts)[inside | ~dated]


def _publishable(gate: Gate, name: str, table: pd.DataFrame) -> pd.DataFrame:
    if gate.context["drift_periods"]["length"][0] in FINER_THAN_QUARTERS:
        table = gate.borderline(gate.context.get(f"quarterly_{name}", table.iloc[:0]))
    if "site" not in table:
        return table
    return at_nameable_sites(gate, gate.named_rows(table))


def _counts_cases(gate: Gate, table: pd.DataFrame) -> pd.Series:
    """If a model was fitted to these rows, a group's risks in all periods add up to its number of cases."""
    overall = gate.context["metrics"].query(f"attribute == {EVERYONE!r} and metric == 'observed_to_expected'")
    fitted = overall["model"][(overall["estimate"] - 1).abs() * overall["events"] < 1]
    return table["model"].isin(fitted) & (table["measure"] == "mean_risk") & ~is_whole(table)


def _may_name_level(gate: Gate, table: pd.DataFrame) -> np.ndarray:
    cohort, nameable = gate.context.cohort, set()
    for column in table.loc[table["level"] != "", "subject"].unique():
        people = pd.Series(cohort.people).groupby(cohort.table[column], observed=True).nunique()
        levels = set(map(cell_text, people.index[rounding.passes_suppression(people)].tolist()))
        # What the gate hides as a group or a site must not come back as an input's category.
        group = gate.context.study.groups.get(column)
        if (group and not group.bins) or column == gate.context.study.data.site:
            nameable |= {(column, level) for level in levels} & gate.names
        else:
            nameable |= {(column, level) for level in filter(ColumnValues(gate.context, column).may_name, levels)}
    keys = zip(table["subject"].tolist(), table["level"].tolist(), strict=True)
    return np.array([not level or (column, level) in nameable for column, level in keys], dtype=bool)


RULES: dict[str, Rule] = {"drift": drift, "drift_alerts": drift_alerts, "drift_periods": drift_periods}

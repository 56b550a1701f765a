"""Rules for the remedies. A difference between before and after is a count too, so it is treated as one."""

import numpy as np
import pandas as pd

from generator.audits.remedies.fitting import NO_CHANGE
from generator.disclosure import rounding
from generator.disclosure.gate import KEYS, Gate, beside
from generator.disclosure.performance import LIMITS, estimate_of
from generator.stats.intervals import difference

TRIAL_KEYS = [*KEYS, "by", "yardstick", "remedy"]
COUNTS = ("n", "cases", "flagged", "found", "gained", "lost", "cases_gained", "cases_lost")


def remedies(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    names = ["model", "by", "remedy", "tried", "needs_attribute", "by_lottery", "without", "label", "reason", "setting"]
    # A setting with too few cases may be one patient's, so they are not counted.
    return table[names].assign(pooled_sites=np.where(table["pooled_sites"] > 0, np.nan, 0))


def remedy_advice(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    return table[[*KEYS, "kind", "metric", "by", "yardstick", "remedy"]]


def remedy_moves(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    counts = {name: gate.round.count(table[name], rounding.enough(table[f"{name}_people"])) for name in COUNTS}
    return table[[*TRIAL_KEYS, "pooled"]].assign(**counts)


def remedy_measures(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """Changes and gaps are worked out again from the public rates. A direction stays, as a verdict does."""
    heads, metric, keys = beside(table, gate.case["remedy_moves"], TRIAL_KEYS), table["metric"], [*TRIAL_KEYS, "metric"]
    everyone, is_ratio = (metric == "flag_rate").to_numpy(), (metric == "observed_to_expected").to_numpy()
    shown = rounding.enough(np.where(everyone, heads["flagged_people"], heads["found_people"]))
    others, exact = heads["n"] - heads["cases"], [table[name] for name in LIMITS]
    rows = np.select([everyone, metric == "sensitivity"], [heads["n"], heads["cases"]], others)
    rates = gate.round.rate(*(values.mask(is_ratio) for values in exact), rows=rows, shown=shown)
    coarse = gate.round.coarse(*exact, rows=np.minimum(heads["cases"], others), shown=shown)
    # The model as it stands has one published ratio, wherever it appears.
    published = beside(table, gate.public("metrics"), [*KEYS, "metric"])[list(LIMITS)].to_numpy().T
    ratios = np.where(shown & (table["remedy"] == NO_CHANGE), published, coarse)
    public = table[keys].assign(**dict(zip(LIMITS, np.where(is_ratio, ratios, rates), strict=True)))

    change = (public["estimate"] - beside(table.assign(remedy=NO_CHANGE), public, keys)["estimate"]).mask(is_ratio)
    moved = [np.where(everyone, heads[f"{way}_people"], heads[f"cases_{way}_people"]) for way in ("gained", "lost")]
    # Where few moved either way, the difference of two rounded rates is mostly rounding.
    change = change.where(rounding.enough(np.maximum(*moved)) | (table["remedy"] == NO_CHANGE))
    limits = table["change_low"], table["change_high"]
    changes = gate.round.paired_gap(change, *limits, rows=rows, shown=rounding.enough(*moved))
    references = table.assign(group=gate.references(table["attribute"]))
    gap = difference(estimate_of(public), estimate_of(beside(references, public, keys))).where(table["gap"].notna())
    return public.assign(
        **rounding.named(("change", "change_low", "change_high"), changes),
        direction=table["direction"],
        narrows=table["narrows"],
        **{name: values.round(4) for name, values in gap.columns("gap", "gap_").items()},
    )


def threshold_choice(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """The threshold is one patient's score. Its exact results are left out: `remedy_measures` has the judged ones."""
    shown = rounding.enough(table["fewest_people"])
    return table[["model", "by", "met", "gap_held"]].assign(threshold=rounding.figures(table["threshold"], shown=shown))

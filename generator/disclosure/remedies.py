"""Rules for the remedies. A difference between before and after is a count too, so it is treated as one."""

import numpy as np
import pandas as pd

from generator.audits.remedies.concerns import standing_subjects
from generator.audits.remedies.fitting import NO_CHANGE
from generator.core.tables import EVERYONE, GROUP_KEYS, left_join, stack
from generator.disclosure.exceptions.performance import estimate_of
from generator.disclosure.gate import Gate
from generator.disclosure.performance import LIMITS
from generator.stats import rounding
from generator.stats.intervals import difference

TRIAL_KEYS = [*GROUP_KEYS, "by", "yardstick", "remedy"]
RATIOS = ("observed_to_expected", "calibration_slope")
COUNTS = ("n", "cases", "flagged", "found", "gained", "lost", "cases_gained", "cases_lost")


def _of_told_trials(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """Remedies are tried where there is a finding, so a trial would give away a finding that is withheld."""
    advice = gate.public("remedy_advice")
    told = {*standing_subjects(gate.context.study), *zip(advice["model"], advice["by"], strict=True)}
    kept = np.array([trial in told for trial in zip(table["model"], table["by"], strict=True)], dtype=bool)
    return table[kept].reset_index(drop=True)


def _of_told_advice(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """Advice brings rows of its own, in the other attributes or for the slope, which would give it away likewise."""
    table, advice = _of_told_trials(gate, table), gate.public("remedy_advice")

    def among(rows: pd.DataFrame, *keys: str) -> np.ndarray:
        return pd.MultiIndex.from_frame(table[list(keys)]).isin(pd.MultiIndex.from_frame(rows[list(keys)]))

    advised = advice[advice["remedy"] != ""]
    advised = stack([advised, advised.assign(remedy=NO_CHANGE)])
    kept = (table["attribute"] == table["by"]) | (table["attribute"] == EVERYONE)
    kept |= among(advised, "model", "by", "yardstick", "remedy")
    if "metric" in table:
        kept &= (table["metric"] != "calibration_slope") | among(advice, "model", "by", "metric")
    return table[kept].reset_index(drop=True)


def remedies(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    table = _of_told_trials(gate, table)
    names = ["model", "by", "remedy", "tried", "needs_attribute", "by_lottery", "without", "label", "reason", "setting"]
    # A setting with too few cases may be one patient's, so they are not counted.
    return table[names].assign(pooled_sites=np.where(table["pooled_sites"] > 0, np.nan, 0))


def remedy_advice(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """Advice repeats a conclusion, which is a verdict on its group and on everyone else."""
    return table.loc[gate.may_judge(table), [*GROUP_KEYS, "kind", "direction", "metric", "by", "yardstick", "remedy"]]


def remedy_moves(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    table = _of_told_advice(gate, table)
    counts = {
        name: gate.round.count(table[name], rounding.passes_suppression(table[f"{name}_people"])) for name in COUNTS
    }
    return table[[*TRIAL_KEYS, "pooled"]].assign(**counts)


def remedy_measures(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """Changes and gaps are worked out again from the public rates. A large group keeps its direction."""
    table, moves = _of_told_advice(gate, table), gate.borderline(gate.context["remedy_moves"])
    heads, metric, keys = left_join(table, moves, TRIAL_KEYS), table["metric"], [*TRIAL_KEYS, "metric"]
    everyone, is_ratio = (metric == "flag_rate").to_numpy(), metric.isin(RATIOS).to_numpy()
    shown = rounding.passes_suppression(np.where(everyone, heads["flagged_people"], heads["found_people"]))
    others, exact = heads["n"] - heads["cases"], [table[name] for name in LIMITS]
    rows = np.select([everyone, metric == "sensitivity"], [heads["n"], heads["cases"]], others)
    rates = gate.round.rate(*(values.mask(is_ratio) for values in exact), rows=rows, shown=shown)
    coarse = gate.round.coarse(*exact, rows=np.minimum(heads["cases"], others), shown=shown)
    # The model as it stands has one published ratio, wherever it appears.
    published = left_join(table, gate.public("metrics"), [*GROUP_KEYS, "metric"])[list(LIMITS)].to_numpy().T
    ratios = np.where(shown & (table["remedy"] == NO_CHANGE), published, coarse)
    public = table[keys].assign(**dict(zip(LIMITS, np.where(is_ratio, ratios, rates), strict=True)))

    change = (public["estimate"] - left_join(table.assign(remedy=NO_CHANGE), public, keys)["estimate"]).mask(is_ratio)
    moved = [np.where(everyone, heads[f"{way}_people"], heads[f"cases_{way}_people"]) for way in ("gained", "lost")]
    # Where few moved either way, the difference of two rounded rates is mostly rounding.
    change = change.where(rounding.passes_suppression(np.maximum(*moved)) | (table["remedy"] == NO_CHANGE))
    limits = table["change_low"], table["change_high"]
    changes = gate.round.paired_gap(change, *limits, rows=rows, shown=rounding.passes_suppression(*moved))
    references = table.assign(group=gate.references(table["attribute"]))
    gap = difference(estimate_of(public), estimate_of(left_join(references, public, keys))).where(table["gap"].notna())
    told = gate.is_large(heads["n_people"]) | change.notna().to_numpy()
    of_reference = left_join(references, table[keys].assign(told=told), keys)["told"].eq(True)
    return public.assign(
        **rounding.named(("change", "change_low", "change_high"), changes),
        direction=table["direction"] * told,
        may_fall=table["may_fall"] & change.notna(),
        **{name: table[name] & told & of_reference for name in ("narrows", "levels_down")},
        withheld=~told,
        **{name: values.round(4) for name, values in gap.columns("gap", "gap_").items()},
    )


def threshold_choice(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """The threshold is one patient's score. Its exact results are left out: `remedy_measures` has the judged ones."""
    table = _of_told_trials(gate, table)
    shown = rounding.passes_suppression(table["fewest_people"])
    return table[["model", "by", "met", "gap_held"]].assign(
        threshold=rounding.significant_figures(table["threshold"], shown=shown)
    )

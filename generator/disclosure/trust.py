"""Rules for the summaries of trust grades and of reliance on attributes."""

import pandas as pd

from generator.core.tables import GROUP_KEYS, left_join, stack
from generator.disclosure.gate import Gate, all_large
from generator.stats import rounding
from generator.stats.trust import GRADES


def trust_grades(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    predictions, frames = gate.context["predictions"], []
    for name, model in gate.context.models.items():
        grades = predictions.loc[predictions["model"] == name, "trust"].to_numpy()[model.evaluated]
        frames.append(gate.headcount(name, model.evaluated, {grade: grades == grade for grade in GRADES}))
    heads = left_join(table, stack(frames))
    shown, names = all_large(heads, *GRADES), ("share", "low", "high")
    return table[[*GROUP_KEYS, "grade"]].assign(
        n=gate.round.count(table["n"], all_large(heads, "n")),
        graded=gate.round.count(table["graded"], shown),
        **gate.round.rate_columns(table, names, shown),
    )


def trust_record(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    shown, names = rounding.passes_suppression(table["fewest_people"]), ("outcome_rate", "low", "high")
    return table[["model", "grade", "flagged"]].assign(
        n=gate.round.count(table["n"], shown),
        **gate.round.rate_columns(table, names, shown),
    )


def reliance(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    large, rows = all_large(left_join(table, gate.confusion), "n"), table["n"]
    effect, share = ("effect", "low", "high"), ("share_reversed", "reversed_low", "reversed_high")
    shown = rounding.passes_suppression(table["fewest_people"])
    # A swap moves a risk by a few points, and one row moves the mean by that much over the number of rows.
    effects = gate.round.coarse(*(table[name] for name in effect), rows=rows, shown=large, influence=0.1)
    return table[GROUP_KEYS].assign(
        n=gate.round.count(rows, large),
        **rounding.named(effect, effects),
        **gate.round.rate_columns(table, share, shown),
        notable=table["notable"] & (shown | gate.may_judge(table, against_rest=False)),
    )[gate.may_name(table["attribute"], gate.references(table["attribute"]))]

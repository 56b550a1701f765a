"""Rules for the drivers that a network's second head learns."""

import pandas as pd

from generator.core.tables import GROUP_KEYS, left_join
from generator.disclosure.gate import Gate, Rule, all_large
from generator.stats import rounding


def driver_shares(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """A group's shares are shown together or not at all, since the others would give a hidden one away."""
    shown, rows = rounding.passes_suppression(table["fewest_people"]), table["n"]
    share, predicted = ("share", "low", "high"), ("predicted", "predicted_low", "predicted_high")
    means = gate.round.coarse(
        *(table[name] for name in predicted), rows=rows, shown=shown, influence=rounding.TYPICAL_INFLUENCE
    )
    return table[[*GROUP_KEYS, "driver"]].assign(
        n=gate.round.count(rows, shown),
        patients=gate.round.count(table["patients"], shown),
        **gate.round.rate_columns(table, share, shown),
        **rounding.named(predicted, means),
    )


def driver_accuracy(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """The guess is right as often as its driver occurs, so it is shown only where the shares are."""
    shares = gate.public("driver_shares").rename(columns={"driver": "guess"})
    shown = (
        rounding.passes_suppression(table["fewest_people"])
        & left_join(table, shares, [*GROUP_KEYS, "guess"])["share"].notna().to_numpy()
    )
    rows, head, guess = table["n"], ("accuracy", "low", "high"), ("guess_accuracy", "guess_low", "guess_high")
    public = table[GROUP_KEYS].assign(
        cases=gate.round.count(table["cases"], all_large(left_join(table, gate.confusion), "events", "others")),
        n=gate.round.count(rows, shown),
        guess=table["guess"].where(shown, ""),
    )
    for names in (head, guess):
        figures = gate.round.rate(*(table[name] for name in names), rows=rows, shown=shown)
        public = public.assign(**rounding.named(names, figures))
    compared = shown & rounding.passes_suppression(table["people_moved"])
    gain = (public["accuracy"] - public["guess_accuracy"]).where(compared)
    figures = gate.round.paired_gap(gain, table["gain_low"], table["gain_high"], rows=rows, shown=compared)
    return public.assign(
        **rounding.named(("gain", "gain_low", "gain_high"), figures), direction=table["direction"] * compared
    )


RULES: dict[str, Rule] = {rule.__name__: rule for rule in (driver_shares, driver_accuracy)}

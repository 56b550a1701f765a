"""Rules for the audit of sparse charting."""

from typing import Any

import numpy as np
import pandas as pd

from generator.audits.charting import INCONCLUSIVE, sparse_rows
from generator.core.tables import EVERYONE, GROUP_KEYS, PAIR, left_join, stack
from generator.disclosure.gate import CORNERS, Gate, Rule, all_large, corners
from generator.disclosure.performance import has_few_scores
from generator.stats import rounding
from generator.stats.intervals import Z95, divide
from generator.timeseries.summaries import OBSERVATIONS

RATIO = ("ratio", "low", "high")


def sparse_charts(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    heads, named = left_join(table, _headcounts(gate)), _band_is_named(gate, table)
    divided = named & all_large(heads, "sparse", "rest")
    share = ("share", "share_low", "share_high")
    return table[GROUP_KEYS].assign(
        n=gate.round.count(table["n"], all_large(heads, "n")),
        sparse_band=table["sparse_band"].where(named, ""),
        sparse_n=gate.round.count(table["sparse_n"], divided),
        **gate.round.rate_columns(table, share, divided),
        **_against_the_rest(gate, table, table["sparse_n"], divided & all_large(heads, *CORNERS)),
    )


def sparsest_setting(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """The row itself says that the setting has many sparse charts, so it goes where that share is hidden."""
    own, whole = left_join(table, gate.confusion), gate.everyone(table)
    rest = [whole[name] - own[name] for name in ("events_people", "others_people")]
    shown = all_large(own, "events", "others") & rounding.passes_suppression(*rest)
    public = table[GROUP_KEYS].assign(
        n=gate.round.count(table["n"]), **_against_the_rest(gate, table, table["n"], shown)
    )
    return public[left_join(table, gate.public("sparse_charts"))["share"].notna()]


def _against_the_rest(gate: Gate, table: pd.DataFrame, rows: pd.Series, shown: np.ndarray) -> dict[str, Any]:
    outcome = ("outcome_rate", "outcome_low", "outcome_high")
    rates = gate.round.rate(*(table[name] for name in outcome), rows=rows, shown=shown)
    # With few distinct scores, the others' rate at one of them is a count in disguise.
    tested = shown & ~_few_scores(gate, table)
    expected = gate.round.risk(table["rate_at_same_score"], rows=rows, shown=tested)
    # The ratio follows from the rounded rates, and so tells nothing more than they do. Its limits allow for that.
    ratio = divide(rates[0], expected)
    noise = divide(Z95 * rounding.COUNT_ERROR, rates[0] * gate.round.count(rows))
    below, above = (np.hypot(table[name] / table["ratio"] - 1, noise) for name in ("low", "high"))
    limits = ratio * np.maximum(1 - below, 0), ratio * (1 + above)
    return {
        **rounding.named(outcome, rates),
        "rate_at_same_score": expected,
        **rounding.named(RATIO, rounding.plain(ratio, *limits, shown=tested, step=0.05)),
        "verdict": _verdict(table, tested),
    }


def thinned_charts(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    heads = left_join(table, gate.confusion)
    # Where the model scored only some of the thinned charts, those few could be told from the rest.
    large = all_large(heads, "n") & (table["n"] == heads["n_rows"]).to_numpy()
    varied, turns = large & ~_few_scores(gate, table), large & rounding.passes_suppression(table["fewest_people"])
    rows = table["n"]
    ratio = gate.round.coarse(
        *(table[name] for name in RATIO), rows=rows, shown=varied, influence=rounding.TYPICAL_INFLUENCE
    )
    return table[GROUP_KEYS].assign(
        n=gate.round.count(table["n"], large),
        **{name: gate.round.risk(table[name], rows=rows, shown=varied) for name in ("risk", "thinned_risk")},
        **rounding.named(RATIO, ratio),
        **{name: gate.round.count(table[name], turns) for name in ("flagged", "lose_flag", "gain_flag")},
        verdict=_verdict(table, varied | (table["n"] == 0).to_numpy()),
    )


def _headcounts(gate: Gate) -> pd.DataFrame:
    frames = []
    for name, model in gate.context.models.items():
        sparse, event = sparse_rows(model), model.outcome.event[model.evaluated]
        frames.append(
            gate.headcount(name, model.evaluated, {"sparse": sparse, "rest": ~sparse} | corners(event, sparse))
        )
    return stack(frames)


def _band_is_named(gate: Gate, table: pd.DataFrame) -> np.ndarray:
    """Within a setting, the band is a pair of groups, and follows the rules for pairs."""
    order = list(gate.context.cohort.attributes)
    keys = []
    for attribute, group, band in zip(table["attribute"], table["group"], table["sparse_band"], strict=True):
        parts = {OBSERVATIONS: band} | ({} if attribute == EVERYONE else {attribute: group})
        names = sorted(parts, key=order.index)
        keys.append((PAIR.join(names), PAIR.join(parts[name] for name in names)))
    return np.array([key in gate.nameable for key in keys], dtype=bool)


def _few_scores(gate: Gate, table: pd.DataFrame) -> np.ndarray:
    return (
        table["model"].map({name: has_few_scores(model) for name, model in gate.context.models.items()}).to_numpy(bool)
    )


def _verdict(table: pd.DataFrame, shown: np.ndarray) -> pd.Series:
    return table["verdict"].where(shown | (table["verdict"] == ""), INCONCLUSIVE)


RULES: dict[str, Rule] = {
    "sparse_charts": sparse_charts,
    "thinned_charts": thinned_charts,
    "sparsest_setting": sparsest_setting,
}

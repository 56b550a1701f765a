"""Rules for the answers and the conclusions. Whether one is published depends on sizes alone, never on what it says."""

import numpy as np
import pandas as pd

from generator.audits.drift.periods import quarter_of
from generator.conclusions.tables import FIRST_COLUMNS
from generator.conclusions.titles import titled
from generator.core.conclusions import Answer, Cause, Direction, Kind, Reason
from generator.core.tables import EVERYONE, GROUP_KEYS, NOT_SHOWN, left_join, stack
from generator.disclosure.gate import CORNERS, Gate, all_large
from generator.disclosure.performance import has_few_scores
from generator.dtypes import TEXT
from generator.stats import rounding

SHIFT, AUROC = ("shift", "low", "high"), ("auroc", "auroc_low", "auroc_high")
PUBLIC = [*FIRST_COLUMNS, "against", "until", "subject", "setting"]
# One case moves a shift by about this much, times the number of cases.
SHIFT_REACH = 1.5


def answers(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    by_site = gate.of_sites.confusion.query(f"attribute != {EVERYONE!r}") if gate.of_sites else gate.confusion[:0]
    heads, whole = left_join(table, stack([gate.confusion, by_site])), gate.everyone(table)
    few_scores = table["model"].map({name: has_few_scores(own) for name, own in gate.context.models.items()})
    judged, is_everyone = gate.may_judge(table), (table["attribute"] == EVERYONE).to_numpy()
    # A shift rests on everyone else's outcomes too.
    rest = (
        rounding.passes_suppression(*(whole[name] - heads[name] for name in ("events_people", "others_people")))
        | is_everyone
    )
    shown = judged & rest & rounding.passes_suppression(table["fewest_people"])
    shown &= ~few_scores.to_numpy(bool) | all_large(heads, *CORNERS)
    rarer, n = (
        np.minimum(heads["events_rows"], heads["others_rows"]),
        gate.round.count(table["n"], all_large(heads, "n")),
    )

    def coarse(values: pd.Series, rows: pd.Series = rarer, influence: float = 1.0) -> rounding.Triple:
        return gate.round.coarse(values, values, values, rows=rows, shown=shown, influence=influence)

    shift = gate.round.coarse(*(table[name] for name in SHIFT), rows=rarer, shown=shown, influence=SHIFT_REACH)
    area = gate.round.coarse(*(table[name] for name in AUROC), rows=rarer, shown=shown, influence=0.5)
    known = left_join(table.assign(metric="auroc"), gate.public("metrics"), [*GROUP_KEYS, "metric"])[
        ["estimate", "low", "high"]
    ]
    # Cases near the threshold are counted by their risk, so no count follows from these.
    missed, at_most = (coarse(table[name] / 100, table["n"]) for name in ("missed", "missed_at_most"))
    public = table[GROUP_KEYS].assign(
        answer=table["answer"].where(judged, Answer.WITHHELD.value),
        **rounding.named(SHIFT, shift),
        missed_at_most=np.minimum(np.ceil(100 * at_most[2].round(6)), 100),
        cause=table["cause"].where(judged, ""),
        reason=table["reason"].mask(_points_to_withheld(gate, table), Reason.WIDE_INTERVAL.value).where(judged, ""),
        n=n,
        share=(gate.round.count(table["share"] * whole["n_rows"], ~np.isnan(n)) / gate.round.count(whole["n_rows"])),
        observed=gate.round.rate(*[table["observed"]] * 3, rows=table["n"], shown=shown)[0],
        rate_at_same_score=coarse(table["rate_at_same_score"], table["n"])[0],
        missed=100 * missed[0],
        slope=coarse(table["slope"], influence=SHIFT_REACH)[0],
        # A figure that is rounded twice tells more than either rounding, so a group's is the one in `metrics`.
        **rounding.named(AUROC, np.where(known["estimate"].notna() & shown, known.to_numpy(float).T, area)),  # type: ignore[arg-type]
    )
    # No other table tells that sites were left out, and without them the model could read as clear everywhere.
    sites = by_site[~gate.may_name(by_site["attribute"], by_site["group"])][["model", "attribute"]].drop_duplicates()
    unnamed = sites.assign(group=NOT_SHOWN, answer=Answer.WITHHELD.value, cause="", reason="")
    return stack([public, unnamed]) if len(unnamed) else public


def _points_to_withheld(gate: Gate, table: pd.DataFrame) -> pd.Series:
    """An answer may not say that another finding accounts for it, where this edition shows none."""
    if not gate.context.wants("conclusions"):
        return pd.Series(False, table.index)
    shown = gate.public("conclusions")
    return (table["reason"] == Reason.TOLD_ELSEWHERE) & ~table["model"].isin(
        shown["model"][shown["cause"] != Cause.RISK]
    )


def conclusions(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """A hidden group that may not be described keeps its conclusion, as it keeps its row of `slices`."""
    is_hidden_group, against = table["kind"] == Kind.HIDDEN_GROUP, table["against"]
    judged = gate.may_judge(table) & gate.may_judge(table.assign(group=against.where(against != "", table["group"])))
    # A period, or a problem of everyone's recent or flagged outcomes, is about only some of those who are named.
    is_part = (table["period"] != "") | (table["direction"] == Direction.FLAG_CHANGES_OUTCOMES)
    by_outcome = (table["attribute"] == EVERYONE) & ~is_part
    is_large = gate.is_large(table["people"])
    is_blank = table["direction"].isin([Direction.UNKNOWN_OUTCOMES, Direction.MISSING_SCORES])
    table = table[is_hidden_group | (judged & (is_large | by_outcome)) | (is_blank & is_large)].reset_index(drop=True)

    slices = gate.public("slices") if gate.context.wants("slices") else pd.DataFrame(columns=["model", "slice", "n"])
    sizes = {(row.model, row.slice): row.n for row in slices.itertuples()}
    quarters = {name: table[name].map(quarter_of).astype(TEXT) for name in ("period", "until")}
    counted = gate.round.count(
        table["patients"], gate.is_large(table["people"]) & (quarters["period"] == table["period"])
    )
    is_hidden_group, shown = table["kind"] == Kind.HIDDEN_GROUP, rounding.passes_suppression(table["fewest_people"])
    rows = table["patients"].where(table["direction"] != Direction.FLAG_CHANGES_OUTCOMES, table["fewest_people"])
    public = table[PUBLIC].assign(
        **quarters,
        patients=np.where(
            is_hidden_group,
            [sizes.get(key, np.nan) for key in zip(table["model"], table["source"], strict=True)],
            counted,
        ),
        # The public alerts are by quarter, and have numbers of their own.
        source=table["source"].where(is_hidden_group, 0),
        **{
            name: gate.round.coarse(*[table[name]] * 3, rows=rows, shown=shown)[0] for name in ("estimate", "reference")
        },
    )
    conditions = gate.public("slice_conditions") if gate.context.wants("slices") else None
    return titled(public, gate.context.study, conditions)

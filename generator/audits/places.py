"""Who gets scarce places? Each rule against risk alone, on the same held-out patients."""

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.subgroups import Block, Partition, partitions, tabulate
from generator.audits.domains import cases_reached, with_direction
from generator.audits.place_rules import RISK, Programme
from generator.stats.allocation import quota_variances, widened
from generator.stats.contrasts import paired_difference

DECISIONS = ("not reached", "chosen")


def run(context: AuditContext) -> list[pd.DataFrame]:
    programme = context.once(Programme)
    if programme.by_risk.all() or not programme.by_risk.any():
        who = "everybody" if programme.by_risk.any() else "nobody"
        raise CannotRun(f"There are places for {who}, so every rule would choose alike.", "places.capacity")
    if not programme.event.any():
        raise CannotRun("No held-out patient had the outcome, so there is no need to reach.")
    table = tabulate(
        [
            _judged(programme, rule, quota_by, partition)
            for partition in partitions(context.cohort, programme.rows)
            for rule, quota_by in programme.choices
            if not quota_by or partition.attributes in ((), (quota_by,))
        ]
    )
    table.loc[table["rule"] == RISK, table.columns.str.contains("_gap|_p$", na=False)] = np.nan
    return [with_direction(with_direction(table, "rate"), "reach"), _terms(programme), _decisions(programme)]


def _judged(programme: Programme, rule: str, quota_by: str, partition: Partition) -> Block:
    cells, event = partition.cells, programme.event
    before, after = programme.by_risk, programme.choices[rule, quota_by]
    in_places, in_cases = quota_variances(cells, event, after, before) if quota_by else (0.0, 0.0)
    gap, p = widened(*paired_difference(cells, after, before), in_places)
    return partition.block(
        programme.model.name,
        rule=rule,
        quota_by=quota_by,
        n=cells.rows(),
        chosen=cells.rows(after),
        gained=cells.rows(after & ~before),
        lost=cells.rows(before & ~after),
        **cells.rate(after.astype(float)).columns("rate", "rate_"),
        **gap.columns("rate_gap", "rate_gap_"),
        # Overall, every rule gives the same number of places, so there is nothing to test.
        rate_p=p if partition.attributes else np.nan,
        **cases_reached(partition, event, after, before, in_cases),
        cases_gained=cells.rows(event & after & ~before),
        cases_lost=cells.rows(event & before & ~after),
    )


def _terms(programme: Programme) -> pd.DataFrame:
    """What the rules rest on: a row for each modifiable input, for why that rule was not tried, and for need."""
    model, shares = programme.model, programme.shares
    if isinstance(shares, CannotRun):
        rows = [("not_tried", shares.reason, shares.setting)]
    else:
        inputs = zip(model.parts, programme.modifiable, strict=True)
        rows = [("modifiable", name, "") for name, modifiable in inputs if modifiable]
    rows.append(("need_learned_on", "training" if programme.training.any() else "other half", ""))
    return pd.DataFrame([(model.name, *row) for row in rows], columns=["model", "term", "value", "setting"])


def _decisions(programme: Programme) -> pd.DataFrame:
    shares = programme.shares
    decisions = {
        f"{rule} by {quota_by}" if quota_by else rule: pd.Categorical.from_codes(chosen.astype(np.int8), DECISIONS)
        for (rule, quota_by), chosen in programme.choices.items()
    }
    return pd.DataFrame(
        {
            "id": programme.context.cohort.ids[programme.rows].reset_index(drop=True),
            "model": programme.model.name,
            "modifiable_share": shares if isinstance(shares, np.ndarray) else np.nan,
            **decisions,
        }
    )


AUDIT = Audit("Sharing out scarce places", ("places", "place_terms", "place_decisions"), run, page="remedies")

"""Rules for the changes since the approved audit, and for the dates that they compare."""

import pandas as pd

from generator.audits.changes import compare
from generator.audits.changes.approved import approved_for
from generator.audits.changes.snapshot import snapshot_of
from generator.audits.dates import row_dates
from generator.core.tables import NOT_SHOWN, PAIR
from generator.disclosure.gate import Gate
from generator.disclosure.hashes import public_provenance
from generator.dtypes import TEXT
from generator.stats.rounding import passes_suppression

NAMING = ["conclusion", "verdict", "limit", "cohort"]


def changes(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """Nothing of `table` is used: the two public editions are compared afresh, as any reader could."""
    now = snapshot_of(gate.context, "public", public_provenance(gate), gate.public)
    public = compare(approved_for(gate.context, "public"), now)
    # A group that could be named then may have too few people now.
    paired = public["second_subject"] != ""
    attributes, groups = (
        public[name] + (PAIR + public[f"second_{name}"]).where(paired, "") for name in ("subject", "level")
    )
    unnamed = public["kind"].isin(NAMING) & (groups != "") & ~gate.may_name(attributes, groups)
    public.loc[unnamed, ["level", "second_subject", "second_level"]] = NOT_SHOWN, "", ""
    # An earlier title may name that group beside others.
    public.loc[public["title"].isin(public["title"][unnamed]), "title"] = ""
    return public


def dates(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """The first and last day are each one patient's, so these are the first and last quarter with enough people."""
    days = row_dates(gate.context)
    people = pd.Series(gate.context.cohort.people, gate.context.cohort.table.index)[days.index]
    # A study that keeps to years, as Safe Harbor asks, must give no quarter here either.
    length = "Y" if gate.context.study.drift.period == "year" else "Q"
    counts = people.groupby(days.dt.to_period(length), observed=True).nunique()
    quarters = [str(quarter) for quarter in counts.index[passes_suppression(counts)]]
    return pd.DataFrame({"first": quarters[:1], "last": quarters[-1:]}, dtype=TEXT)

"""The rule for the changes since the approved audit."""

import pandas as pd

from generator.audits.changes import compare
from generator.audits.changes.approved import approved_for
from generator.audits.changes.snapshot import COLUMNS, Snapshot, as_written
from generator.audits.subgroups import PAIR
from generator.disclosure import NOT_SHOWN
from generator.disclosure.gate import Gate
from generator.disclosure.hashes import public_provenance


def changes(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """Nothing of `table` is used: the two public editions are compared afresh, as any reader could."""
    tables = as_written({name: gate.public(name) for name in COLUMNS if name in gate.case})
    public = compare(approved_for(gate.case, "public"), Snapshot("public", public_provenance(gate), tables))
    # A group that could be named then may have too few people now.
    paired = public["second_subject"] != ""
    attributes, groups = (
        public[name] + (PAIR + public[f"second_{name}"]).where(paired, "") for name in ("subject", "level")
    )
    unnamed = public["kind"].isin(["verdict", "limit"]) & (groups != "") & ~gate.may_name(attributes, groups)
    public.loc[unnamed, ["level", "second_subject", "second_level"]] = NOT_SHOWN, "", ""
    return public

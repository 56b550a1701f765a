"""Is it still working? Inputs, scores and results in each period, against a reference period."""

from dataclasses import replace

import pandas as pd

from generator.audits.common.breakdowns import is_whole, sites_of
from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.subgroups import tabulate
from generator.audits.drift.alerts import alerts
from generator.audits.drift.inputs import input_tracks
from generator.audits.drift.periods import calendar_of, period_table
from generator.audits.drift.results import result_tracks
from generator.audits.drift.tracks import TRACK
from generator.errors import InputError
from generator.stats.significance import holm_in_halves, two_sided

# Stricter than elsewhere, because this audit is run again each period, and a real shift clears it easily.
ALERT_LEVEL = 0.02
TABLES = ("drift", "drift_alerts", "drift_periods")
FINER_THAN_QUARTERS = ("week", "month")


def run(context: AuditContext) -> list[pd.DataFrame]:
    calendar, sites = calendar_of(context), sites_of(context)
    blocks = [*input_tracks(context, calendar, sites), *result_tracks(context, calendar, sites)]
    if not blocks:
        raise CannotRun("No held-out patient has both a date and a score.")
    table = tabulate(blocks)
    table = table[table["n"] > 0].reset_index(drop=True)
    table["p_adjusted"] = holm_in_halves(two_sided(table["z"].to_numpy()), is_whole(table).to_numpy())
    table["alert"] = (table["p_adjusted"] < ALERT_LEVEL) & table["material"]
    table["pooled_p"] = holm_in_halves(table["pooled_p"].to_numpy(), is_whole(table).to_numpy())
    found = alerts(table, table[table["pooled_p"] < ALERT_LEVEL], context)
    table = table.drop(columns=["z", "place", "material", "tested", "pooled_z", "pooled_p"])
    return [table[list(dict.fromkeys([*TRACK, *table.columns]))], found, period_table(context, calendar)]


def by_quarter(context: AuditContext) -> list[pd.DataFrame]:
    """What a public edition shows in place of weeks or months."""
    study, periods = context.study, context.get("drift_periods")
    if study.data.sensitivity == "open" or periods is None or periods["length"][0] not in FINER_THAN_QUARTERS:
        raise CannotRun("Only a confidential study with periods finer than quarters has it.")
    study = study.model_copy(update={"drift": study.drift.model_copy(update={"period": "quarter"})})
    try:
        return run(replace(context, study=study))
    except InputError:
        raise CannotRun("No quarter comes after the reference.", "drift.reference") from None


AUDIT = Audit("Watching for drift", TABLES, run)
QUARTERLY_AUDIT = Audit(
    "Checking the periods for publication", tuple(f"quarterly_{name}" for name in TABLES), by_quarter
)

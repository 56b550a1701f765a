"""Is it still working? Inputs, scores and results in each period are set against a reference period.

These are watched, overall and by site and group, and matter from the size given:

- A number's mean and spread, and the mean risk or percentile: 0.2 of the reference's standard deviation.
- The share in each of the commonest categories, the shares missing and unscored, and each group's gap in sensitivity
  and false-positive rate: `materiality.points`. The share with a new category: 1 point.
- The flag rate, outcome rate, sensitivity and false-positive rate: `materiality.points` or `ratio`.
- Observed ÷ expected: `materiality.ratio`. AUROC: 0.05.

Half of the allowance for false alarms goes to the tests on everyone. The tests over all periods together have an
allowance of their own. Only rates and means are tested, and never volumes, so an empty or incomplete period is only
listed as such. A row with no date, or a stray one, is counted and left out. A constant column is not tested until it
varies. The public edition repeats an audit of weeks or months by quarter, so its alerts can differ.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import is_whole, sites_of
from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.headcounts import headcounts
from generator.audits.common.identifiers import ColumnValues
from generator.audits.common.subgroups import tabulate
from generator.audits.drift.alerts import ALERT_LEVEL, alerts
from generator.audits.drift.figures import input_blocks, result_blocks
from generator.audits.drift.periods import calendar_of, period_table
from generator.audits.drift.tables import (
    SERIES_KEYS,
    DriftAlert,
    DriftPeriod,
    DriftRow,
    InputMeasure,
    Quarter,
    QuarterlyAlert,
    QuarterlyRow,
    Unit,
)
from generator.audits.performance import MetricRow
from generator.core.metrics import METRICS
from generator.core.tables import EVERYONE, Row, left_join
from generator.errors import InputError
from generator.stats.rounding import passes_suppression, significant_figures
from generator.stats.significance import holm_in_halves, two_sided
from generator.values import cell_text

FINER_THAN_QUARTERS = ("week", "month")
# For rounding, one patient's value is taken to lie this many standard deviations from the mean.
TYPICAL_DEVIATIONS = 3


def run(context: AuditContext) -> list[pd.DataFrame]:
    calendar, sites = calendar_of(context), sites_of(context)
    blocks = [*input_blocks(context, calendar, sites), *result_blocks(context, calendar, sites)]
    if not blocks:
        raise CannotRun("No held-out patient has both a date and a score.")
    table = tabulate(blocks)
    table = table[table["n"] > 0].reset_index(drop=True)
    table["whole"] = is_whole(table)
    table["p_adjusted"] = holm_in_halves(two_sided(table["z"].to_numpy()), table["whole"].to_numpy())
    table["alert"] = (table["p_adjusted"] < ALERT_LEVEL) & table["material"]
    table["pooled_p"] = holm_in_halves(table["pooled_p"].to_numpy(), table["whole"].to_numpy())
    columns = list(dict.fromkeys([*SERIES_KEYS, *DriftRow.declaration.columns]))
    return [table[columns], alerts(table, context), period_table(context, calendar)]


def run_by_quarter(context: AuditContext) -> list[pd.DataFrame]:
    """Runs the audit again by quarter, since a public edition shows no week or month."""
    study = context.study
    if study.data.sensitivity == "open" or DriftPeriod not in context or not _is_too_fine(context):
        raise CannotRun("Only a confidential study with periods finer than quarters has it.")
    study = study.model_copy(update={"drift": study.drift.model_copy(update={"period": "quarter"})})
    try:
        return run(replace(context, study=study))
    except InputError:
        raise CannotRun("No quarter comes after the reference.", "drift.reference") from None


def _is_too_fine(context: AuditContext) -> bool:
    return context[DriftPeriod]["length"][0] in FINER_THAN_QUARTERS


def _coarse(context: AuditContext, table: pd.DataFrame, quarterly: type[Row]) -> pd.DataFrame:
    """Returns the table, or its quarterly counterpart if its periods are too short to publish."""
    if not _is_too_fine(context):
        return table
    return headcounts(context).rounder.borderline(context[quarterly] if quarterly in context else table.iloc[:0])


def _figures_for_public(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    table = _coarse(context, table, QuarterlyRow)
    spread = TYPICAL_DEVIATIONS * significant_figures(significant_figures(table["scale"]), 1)
    influence = np.where(table["unit"] == Unit.AUROC, METRICS["auroc"].influence, 1)
    table = table.assign(
        influence=np.where((table["unit"] == Unit.STANDARD_DEVIATIONS) & (spread > 0), spread, influence),
        is_rate=(table["unit"] == Unit.SHARE) & ~table["measure"].str.endswith("_gap", na=False),
        nameable_level=_may_name_level(context, table),
    )
    # If a model was fitted to these rows, a group's risks in all periods add up to its number of cases.
    overall = context[MetricRow].query(f"attribute == {EVERYONE!r} and metric == 'observed_to_expected'")
    fitted = overall["model"][(overall["estimate"] - 1).abs() * overall["events"] < 1]
    counts_cases = table["model"].isin(fitted) & (table["measure"] == "mean_risk") & ~is_whole(table)
    return table[table["nameable_level"] & ~counts_cases & _may_give_mean(context, table)]


def _may_give_mean(context: AuditContext, table: pd.DataFrame) -> pd.Series:
    """Whether each input's mean, as it will be rounded, is neither a code nor an age over 89."""
    allowed, coarse = pd.Series(True, table.index), headcounts(context).rounder.coarse
    for column, own in table[table["measure"] == InputMeasure.MEAN].groupby("subject", observed=True):
        limits, influence = (own["low"], own["high"]), own["influence"].to_numpy()
        _, low, high = coarse(own["estimate"], *limits, rows=own["rests_on"], shown=True, influence=influence)
        rows, shown = own["reference_rests_on"], passes_suppression(own["reference_fewest_people"])
        reference, _, _ = coarse(own["reference"], *limits, rows=rows, shown=shown, influence=influence)
        allowed[own.index] = ColumnValues(context, column).may_give([low, high, reference]).all(axis=0)
    return allowed


def _may_name_level(context: AuditContext, table: pd.DataFrame) -> np.ndarray:
    cohort, nameable = context.cohort, set()
    for column in table.loc[table["level"] != "", "subject"].unique():
        people = pd.Series(cohort.people).groupby(cohort.table[column], observed=True).nunique()
        levels = set(map(cell_text, people.index[passes_suppression(people)].tolist()))
        # What is hidden as a group or a site must not come back as an input's category.
        group = context.study.groups.get(column)
        if (group and not group.bins) or column == context.study.data.site:
            nameable |= {(column, level) for level in levels} & headcounts(context).nameable
        else:
            nameable |= {(column, level) for level in filter(ColumnValues(context, column).may_name, levels)}
    keys = zip(table["subject"].tolist(), table["level"].tolist(), strict=True)
    return np.array([not level or (column, level) in nameable for column, level in keys], dtype=bool)


def _alerts_for_public(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    table, figures = _coarse(context, table, QuarterlyAlert), _coarse(context, context[DriftRow], QuarterlyRow)
    n = left_join(table, figures, [*SERIES_KEYS, "period"])["n"]
    return table.assign(n=n, nameable_level=_may_name_level(context, table))


def _periods_for_public(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    """Drops thin periods at either end, because they would date the first and the last patients."""
    table = _coarse(context, table, Quarter)
    dated = (table["period"] != "").to_numpy()
    large = passes_suppression(table["n_people"]) & dated
    inside = np.logical_or.accumulate(large) & np.logical_or.accumulate(large[::-1])[::-1]
    return table[inside | ~dated]


QUARTERLY = (QuarterlyRow, QuarterlyAlert, Quarter)
QUARTERLY_AUDIT = Audit("Checking the periods for publication", QUARTERLY, run_by_quarter, needs=(DriftPeriod,))
AUDIT = Audit(
    "Watching for drift",
    (DriftRow, DriftAlert, DriftPeriod),
    run,
    needs=(*QUARTERLY, MetricRow),
    for_public={DriftRow: _figures_for_public, DriftAlert: _alerts_for_public, DriftPeriod: _periods_for_public},
)

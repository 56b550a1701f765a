"""Reduces many alarming figures to a few alerts.

One shift shows in every later period, in most groups, and in the scores that depend on it. So a run of periods is
one alert, the same change seen from another angle is dropped, and what changed with it is marked as following it.
Each model is followed by itself, and a loss of accuracy is never told under a change that is not one.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import SCOPE
from generator.audits.common.context import AuditContext
from generator.audits.drift.figures import tolerance
from generator.audits.drift.tables import INPUT_MEASURES, SERIES_KEYS, DriftAlert, DriftRow, InputMeasure
from generator.stats.intervals import divide
from generator.stats.shifts import CLEAR_Z, FEWEST_ROWS

# This is stricter than elsewhere, because the audit is run again each period, and a real shift clears it easily.
ALERT_LEVEL = 0.02
# From the likeliest cause to the likeliest effect.
RESULT_MEASURES = (
    *("unscored", "observed_to_expected", "auroc", "prevalence", "mean_risk", "score_percentile", "flag_rate"),
    *("sensitivity", "false_positive_rate", "sensitivity_gap", "false_positive_rate_gap"),
)
# These move whenever an input does. Any other result is news, unless it changed at the same time.
ECHOES_OF_SCORES = ("mean_risk", "score_percentile", "flag_rate", "sensitivity", "false_positive_rate")
LEADING_COLUMNS = ["model", "period", "subject", "size", "p_adjusted", "measure", "level"]


class Run(DriftAlert, DriftRow):
    """A run is an alert in the making: the row of its first period, with the `place` of that and of its `end`."""

    place: int
    end: int
    last_tested: int  # the place of the last period in which its measure was tested anywhere
    whole: bool
    material: bool
    z: float
    pooled_z: float
    pooled_p: float

    def shares(self, other: "Run", keys: list[str]) -> bool:
        return all(getattr(self, key) == getattr(other, key) for key in keys)


def alerts(table: pd.DataFrame, context: AuditContext) -> pd.DataFrame:
    runs = list(_period_runs(table))
    for pooled in _pooled_runs(table, context):
        same = [run for run in runs if run.shares(pooled, SERIES_KEYS) and run.end >= pooled.place]
        # Single periods tell it best, unless they took noise for its end or saw it late.
        if not any(run.ongoing and run.harms and run.place <= pooled.place for run in same):
            runs = [run for run in runs if run not in same] + [pooled]
    kept: list[Run] = []
    for run in sorted(runs, key=_strength, reverse=True):
        if not any(_repeats(run, other) for other in kept):
            kept.append(run)
    kept.sort(key=_causal_order)
    leads: list[Run] = []
    for run in kept:
        if lead := next((lead for lead in leads if _follows(run, lead, context)), None):
            run.finding, run.follows = lead.finding, lead.subject
        else:
            leads.append(run)
            run.finding, run.follows = len(leads), ""
        run.alongside = next((other.subject for other in kept if _could_cause(other, run, context)), "")
        run.direction = int(np.sign(run.size))
    found = DriftAlert.frame(sorted(kept, key=lambda run: run.finding))
    return found[list(dict.fromkeys([*LEADING_COLUMNS, *found]))]


def average_figure(table: pd.DataFrame, alert: DriftAlert) -> float:
    """Returns the mean of an alert's figure from its `period` to its `until`, with each period weighted by its rows."""
    own = _series_of(table, alert).dropna(subset=["estimate", "n"])
    own = own[own["period"].between(alert.period, alert.until)]
    return float(divide((own["estimate"] * own["n"]).sum(), own["n"].sum()))


def _series_of(table: pd.DataFrame, alert: DriftAlert) -> pd.DataFrame:
    return table[np.logical_and.reduce([table[key] == getattr(alert, key) for key in SERIES_KEYS])]


def _harms(run: Run) -> bool:
    """Whether the model itself works less well, and not only on different patients."""
    now, then = run.estimate, run.reference
    if run.measure == "observed_to_expected":
        return bool(np.minimum(now, divide(1.0, now)) < np.minimum(then, divide(1.0, then)))
    return bool(now < then if run.measure == "auroc" else run.measure.endswith("_gap") and abs(now) > abs(then))


def _period_runs(table: pd.DataFrame) -> Iterator[Run]:
    """Yields the runs of periods that each differ from the reference."""
    alarming = table.merge(table.loc[table["alert"], SERIES_KEYS].drop_duplicates())
    # Once an input is again never missing, or never new, there is nothing to test, and its run is over.
    is_back = alarming["measure"].isin((*INPUT_MEASURES, "unscored")) & ~alarming["material"]
    alarming = alarming[alarming["z"].notna() | (is_back & (alarming["n"] >= FEWEST_ROWS))].fillna({"z": 0})
    last_tested = table.dropna(subset="z").groupby("measure", observed=True)["place"].max()
    alarming["last_tested"] = alarming["measure"].map(last_tested)
    for _, series in alarming.groupby(SERIES_KEYS, sort=False, observed=True):
        yield from _runs(Run.read(series))


def _runs(periods: list[Run]) -> Iterator[Run]:
    """A run goes on while the change keeps half of its size, and forgives one period in which it does not."""
    free = 0
    while (first := next((at for at in range(free, len(periods)) if periods[at].alert), None)) is not None:
        sign, size = np.sign(periods[first].size), abs(periods[first].size)
        holds = [sign * row.size >= size / 2 or (row.alert and sign * row.size > 0) for row in periods]
        start = end = first
        while start > free and holds[start - 1] and periods[start - 1].material and abs(periods[start - 1].z) > CLEAR_Z:
            start -= 1
        while any(holds[end + 1 : end + 3]):
            end += 1
        run, free = periods[start : end + 1], end + 1
        # One noisy last period does not end a run: it must be clearly below the run's level.
        last, typical = periods[-1], np.mean([abs(row.z) for row in run])
        is_noise = free == len(periods) - 1 and end > start and typical - sign * last.z < CLEAR_Z
        yield run[0].replace(
            p_adjusted=np.nanmin([row.p_adjusted for row in run]),
            until=run[-1].period,
            end=run[-1].place,
            # A site that has since closed is not still drifting.
            ongoing=bool((free == len(periods) or is_noise) and last.place >= last.last_tested - 1),
            z=sum(abs(row.z) for row in run) / np.sqrt(len(run)),
            pooled=False,
            harms=_harms(run[0]),
        )


def _pooled_runs(table: pd.DataFrame, context: AuditContext) -> Iterator[Run]:
    """Yields the losses of accuracy that last, and that are large enough to matter on average since they began."""
    tested = table[table["tested"]]
    for run in Run.read(table[table["pooled_p"] < ALERT_LEVEL]):
        last = _series_of(tested, run).iloc[-1]
        last_tested = tested["place"][(tested["measure"] == run.measure) & (tested["model"] == run.model)].max()
        run.until, run.end, run.ongoing = last["period"], last["place"], last["place"] >= last_tested - 1
        run.estimate = average_figure(table, run)
        size, material = tolerance(context.study.materiality, run.measure).measure(run.estimate, run.reference)
        if material and size * run.pooled_z > 0 and _harms(run):
            yield run.replace(size=float(size), z=abs(run.pooled_z), p_adjusted=run.pooled_p, pooled=True, harms=True)


def _causal_order(run: Run) -> tuple[bool, int, bool]:
    """A loss of accuracy comes first, and then the likelier cause, so that it leads the others."""
    return not run.harms, -1 if run.is_input else RESULT_MEASURES.index(run.measure), not run.ongoing


def _strength(run: Run) -> float:
    """Returns how clear a change is. In a near tie, the wider scope and the plainer measure count as clearer."""
    plainness = {InputMeasure.NEW.value: 1.5, InputMeasure.SPREAD.value: 0.6}.get(run.measure, 1)
    return (run.z + 1.5 * run.whole) * plainness


def _repeats(run: Run, other: Run) -> bool:
    """Whether this is the other's change again. Two sites, or two groups of one attribute, share no patients."""
    if not run.shares(other, ["model", "subject"]) or run.is_input != other.is_input:
        return False
    same_figure = run.shares(other, ["measure", "level"])
    if not _overlap(run, other) or (same_figure and run.size * other.size < 0):
        return False
    if same_figure and (run.pooled or other.pooled):
        # A slow change has no sharp start.
        return _during(run, other) or _during(other, run)
    # A value that goes missing is not the same news as a later or earlier change in the mean.
    return _during(run, other) if same_figure or run.measure != InputMeasure.MISSING else _together(run, other)


def _follows(run: Run, lead: Run, context: AuditContext) -> bool:
    """Whether a run belongs to the finding that another leads."""
    if run.is_input:
        # Years of real data move an input in many ways, and whoever looks into one will meet the rest.
        return lead.is_input and run.subject == lead.subject
    if run.model != lead.model or (run.harms and not (lead.harms and lead.ongoing >= run.ongoing)):
        return False
    if lead.is_input:
        return _could_cause(lead, run, context)
    return _together(run, lead) if run.measure == lead.measure else _overlap(run, lead) and _in_step(run, lead)


def _could_cause(shift: Run, run: Run, context: AuditContext) -> bool:
    """Whether one of a model's inputs changed when, and where, its scores or results did."""
    if run.is_input or not shift.is_input:
        return False
    # A change in one small group does not account for a change in everyone.
    within = shift.whole or run.shares(shift, SCOPE)
    inputs = [feature.name for feature in context.models[run.model].inputs]
    return within and shift.subject in inputs and _in_step(run, shift)


def _in_step(run: Run, lead: Run) -> bool:
    if run.measure not in ECHOES_OF_SCORES:
        return _together(run, lead)
    # Scores show a slow fault sooner than outcomes do.
    return _during(run, lead) or (lead.harms and _during(lead, run))


def _overlap(run: Run, other: Run) -> bool:
    """Whether the two scopes can share patients."""
    if run.site and other.site:
        return run.site == other.site
    return run.attribute != other.attribute or run.group == other.group


def _together(run: Run, other: Run) -> bool:
    return abs(run.place - other.place) <= 1


def _during(run: Run, other: Run) -> bool:
    return other.place - 1 <= run.place <= other.end + other.ongoing

"""From many alarming cells to a few findings.

One shift shows in every later period, in most groups, and in the scores that depend on it. So a run of periods is
one alert, the same change seen from another angle is dropped, and what changed with it is marked as following it.
Each model is followed by itself, and a loss of accuracy is never told under a change that is not one.
"""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from generator.audits.common.breakdowns import SCOPE, is_whole
from generator.audits.common.context import AuditContext
from generator.audits.drift.results import accuracy_yardsticks
from generator.audits.drift.tables import INPUT_MEASURES
from generator.audits.drift.tracks import TRACK
from generator.dtypes import TEXT
from generator.stats.intervals import divide
from generator.stats.shifts import CLEAR_Z, FEWEST_ROWS

# From the likeliest cause to the likeliest effect.
RESULT_MEASURES = (
    *("unscored", "observed_to_expected", "auroc", "prevalence", "mean_risk", "score_percentile", "flag_rate"),
    *("sensitivity", "false_positive_rate", "sensitivity_gap", "false_positive_rate_gap"),
)
# These move whenever an input does. Any other result is news, unless it changed at the same time.
ECHOES_OF_SCORES = ("mean_risk", "score_percentile", "flag_rate", "sensitivity", "false_positive_rate")
COLUMNS = [
    *("model", "period", "subject", "size", "p_adjusted", "measure", "level", "attribute", "group", "site"),
    *("unit", "estimate", "reference", "until", "ongoing", "finding", "follows", "harms", "pooled", "alongside"),
]


def alerts(table: pd.DataFrame, steps: pd.DataFrame, context: AuditContext) -> pd.DataFrame:
    """Alerts that share a `finding` are one story, told by the one that `follows` nothing.

    `steps` are the rows of the table from which the later periods, pooled, differ from the earlier ones.
    """
    table = table.assign(whole=is_whole(table))
    runs = [run | {"pooled": False, "harms": _harms(run)} for run in _period_runs(table)]
    for pooled in _pooled_runs(table, table.loc[steps.index], context):
        same = [run for run in runs if all(run[key] == pooled[key] for key in TRACK) and run["end"] >= pooled["place"]]
        # Single periods tell it best, unless they took noise for its end or saw it late.
        if not any(run["ongoing"] and run["harms"] and run["place"] <= pooled["place"] for run in same):
            runs = [run for run in runs if run not in same] + [pooled]
    distinct: list[dict[str, Any]] = []
    for run in sorted(runs, key=lambda run: -_strength(run)):
        if not any(_repeats(run, other) for other in distinct):
            distinct.append(run)
    leads: list[dict[str, Any]] = []
    kept = sorted(distinct, key=lambda run: (not run["harms"], _order(run), not run["ongoing"]))
    for run in kept:
        lead = next((lead for lead in leads if _follows(run, lead, context)), None)
        run |= {"finding": lead["finding"] if lead else len(leads) + 1, "follows": lead["subject"] if lead else ""}
        run["alongside"] = next((other["subject"] for other in kept if _could_cause(other, run, context)), "")
        if lead is None:
            leads.append(run)
    kinds = table.dtypes.to_dict() | {"finding": int} | dict.fromkeys(("until", "follows", "alongside"), TEXT)
    found = pd.DataFrame(kept, columns=COLUMNS).astype({name: kinds.get(name, bool) for name in COLUMNS})
    found["direction"] = np.sign(found["size"]).astype(int)
    return found.sort_values("finding", kind="stable", ignore_index=True)


def average_figure(table: pd.DataFrame, alert: Any) -> float:
    """The mean of an alert's figure from its `period` to its `until`, with each period weighted by its rows."""
    own = _track(table, alert).dropna(subset=["estimate", "n"])
    own = own[own["period"].between(alert.period, alert.until)]
    return float(divide((own["estimate"] * own["n"]).sum(), own["n"].sum()))


def _track(table: pd.DataFrame, row: Any) -> pd.DataFrame:
    return table[np.logical_and.reduce([table[key] == getattr(row, key) for key in TRACK])]


def _harms(run: dict[str, Any]) -> bool:
    """Whether the model itself works less well, and not only on different patients."""
    now, then = run["estimate"], run["reference"]
    if run["measure"] == "observed_to_expected":
        return bool(min(now, divide(1.0, now)) < min(then, divide(1.0, then)))
    return bool(now < then if run["measure"] == "auroc" else run["measure"].endswith("_gap") and abs(now) > abs(then))


def _period_runs(table: pd.DataFrame) -> Iterator[dict[str, Any]]:
    alarming = table.merge(table.loc[table["alert"], TRACK].drop_duplicates())
    # Once an input is again never missing, or never new, there is nothing to test, and its run is over.
    back = (
        alarming["measure"].isin((*INPUT_MEASURES, "unscored")) & ~alarming["material"] & (alarming["n"] >= FEWEST_ROWS)
    )
    alarming = alarming[alarming["z"].notna() | back].fillna({"z": 0})
    alarming["horizon"] = alarming["measure"].map(
        table.dropna(subset="z").groupby("measure", observed=True)["place"].max()
    )
    for _, track in alarming.groupby(TRACK, sort=False, observed=True):
        yield from _runs(list(track.itertuples(index=False)))


def _pooled_runs(table: pd.DataFrame, steps: pd.DataFrame, context: AuditContext) -> Iterator[dict[str, Any]]:
    """Losses of accuracy that last, and that are large enough to matter on average since they began."""
    yardsticks, tested = accuracy_yardsticks(context.study.materiality), table[table["tested"]]
    for step in steps.itertuples(index=False):
        last = _track(tested, step).iloc[-1]
        horizon = tested["place"][(tested["measure"] == step.measure) & (tested["model"] == step.model)].max()
        run = step._asdict() | {"until": last["period"], "end": last["place"], "ongoing": last["place"] >= horizon - 1}
        run["estimate"] = average_figure(table, SimpleNamespace(**run))
        size, material = yardsticks[step.measure].measure(run["estimate"], step.reference)
        if material and size * step.pooled_z > 0 and _harms(run):
            figures = {"size": float(size), "z": abs(step.pooled_z), "p_adjusted": step.pooled_p}
            yield run | figures | {"pooled": True, "harms": True}


def _runs(periods: list[Any]) -> Iterator[dict[str, Any]]:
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
        ongoing = free == len(periods) or (
            free == len(periods) - 1 and end > start and typical - sign * last.z < CLEAR_Z
        )
        yield periods[start]._asdict() | {
            "p_adjusted": np.nanmin([row.p_adjusted for row in run]),
            "until": run[-1].period,
            "end": run[-1].place,
            # A site that has since closed is not still drifting.
            "ongoing": bool(ongoing and last.place >= last.horizon - 1),
            "z": sum(abs(row.z) for row in run) / np.sqrt(len(run)),
        }


def _is_input(run: dict[str, Any]) -> bool:
    return run["measure"] in INPUT_MEASURES


def _order(run: dict[str, Any]) -> int:
    return -1 if _is_input(run) else RESULT_MEASURES.index(run["measure"])


def _strength(run: dict[str, Any]) -> float:
    """A change is clearest where it happened. In a near tie, the wider scope and the plainer measure tell it."""
    plainness = {"new": 1.5, "spread": 0.6}.get(run["measure"], 1)
    return (run["z"] + 1.5 * run["whole"]) * plainness


def _repeats(run: dict[str, Any], other: dict[str, Any]) -> bool:
    """Whether this is the other's change again. Two sites, or two groups of one attribute, share no patients."""
    if any(run[key] != other[key] for key in ("model", "subject")) or _is_input(run) != _is_input(other):
        return False
    same_figure = all(run[key] == other[key] for key in ("measure", "level"))
    if same_figure and run["size"] * other["size"] < 0:
        return False
    if same_figure and (run["pooled"] or other["pooled"]):
        # A slow change has no sharp start.
        return _overlap(run, other) and (_during(run, other) or _during(other, run))
    # A value that goes missing, or is new, is not the same news as a later or earlier change in the mean.
    return _overlap(run, other) and (
        _during(run, other) if same_figure or run["measure"] != "missing" else _together(run, other)
    )


def _follows(run: dict[str, Any], lead: dict[str, Any], context: AuditContext) -> bool:
    if _is_input(run):
        # Years of real data move an input in many ways, and whoever looks into one will meet the rest.
        return _is_input(lead) and run["subject"] == lead["subject"]
    if run["model"] != lead["model"] or (run["harms"] and not (lead["harms"] and lead["ongoing"] >= run["ongoing"])):
        return False
    if _is_input(lead):
        return _could_cause(lead, run, context)
    return _together(run, lead) if run["measure"] == lead["measure"] else _overlap(run, lead) and _in_step(run, lead)


def _could_cause(shift: dict[str, Any], run: dict[str, Any], context: AuditContext) -> bool:
    """Whether one of a model's inputs changed when, and where, its scores or results did."""
    if _is_input(run) or not _is_input(shift):
        return False
    # A change in one small group does not account for a change in everyone.
    within = shift["whole"] or all(run[key] == shift[key] for key in SCOPE)
    inputs = [feature.name for feature in context.models[run["model"]].inputs]
    return within and shift["subject"] in inputs and _in_step(run, shift)


def _in_step(run: dict[str, Any], lead: dict[str, Any]) -> bool:
    if run["measure"] not in ECHOES_OF_SCORES:
        return _together(run, lead)
    # Scores show a slow fault sooner than outcomes do.
    return _during(run, lead) or (lead["harms"] and _during(lead, run))


def _overlap(run: dict[str, Any], other: dict[str, Any]) -> bool:
    """Whether the two scopes can share patients."""
    if run["site"] and other["site"]:
        return run["site"] == other["site"]
    return run["attribute"] != other["attribute"] or run["group"] == other["group"]


def _together(run: dict[str, Any], other: dict[str, Any]) -> bool:
    return abs(run["place"] - other["place"]) <= 1


def _during(run: dict[str, Any], other: dict[str, Any]) -> bool:
    return other["place"] - 1 <= run["place"] <= other["end"] + other["ongoing"]

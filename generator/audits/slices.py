"""Who else does a model fail? Rules of up to three conditions, found on half of the patients and tested on the rest."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext
from generator.audits.common.person_draws import first_half
from generator.audits.common.subgroups import repeated_people
from generator.audits.conditions import Condition, conditions_on, searched_cells
from generator.audits.typed_table import typed_table
from generator.models.model import Model
from generator.stats.calibration import observed_to_expected
from generator.stats.slices import Scored, distinct, findable_rates, propose

SHARES = np.array([0.01, 0.02, 0.05, 0.1, 0.2])
UNDER, OVER = "underestimated", "overestimated"

COLUMNS = {
    "slices": {
        "text": "model rule direction",
        "counts": "slice n confirming_n",
        "numbers": "observed expected p_adjusted expected_alike ratio low high flagged confirming_observed "
        "confirming_expected",
    },
    "slice_conditions": {
        "text": "model column test value",
        "counts": "slice",
        "numbers": "low high",
        "truths": "whole",
    },
    "slice_search": {"text": "model", "counts": "n columns candidates confirmed", "truths": "searched"},
    "slice_reach": {"text": "model", "counts": "n", "numbers": "share expected_rate findable_rate"},
}


@dataclass(frozen=True)
class Slice:
    """`row` is its row of `slices`, as a named tuple. `members` covers every row of the cohort, training rows too."""

    row: Any
    conditions: list[Condition]
    members: np.ndarray


def confirmed_slices(context: AuditContext, model: Model) -> list[Slice]:
    table, slices = context["slice_conditions"], []
    for row in context["slices"][context["slices"]["model"] == model.name].itertuples(index=False):
        own = table[(table["model"] == model.name) & (table["slice"] == row.slice)]
        conditions = [_condition(rows) for _, rows in own.groupby("column", sort=False, observed=True)]
        members = np.all(
            [condition.holds(searched_cells(context, condition.column)) for condition in conditions], axis=0
        )
        slices.append(Slice(row, conditions, members))
    return slices


def run(context: AuditContext) -> list[pd.DataFrame]:
    found = [_search(context, model) for model in context.models.values()]
    return [
        typed_table([row for tables in found for row in tables.get(name, [])], **kinds)
        for name, kinds in COLUMNS.items()
    ]


def _search(context: AuditContext, model: Model) -> dict[str, list[dict[str, Any]]]:
    study, rows, ratio = context.study, model.evaluated, context.study.materiality.ratio
    names = list(
        dict.fromkeys([*study.groups, *(feature.name for feature in model.inputs), *study.hidden_groups.columns])
    )
    people = repeated_people(context.cohort, rows)
    sample = Scored(
        model.outcome.values[rows], model.scores[rows], context.cohort.weights[rows], people, model.probabilities
    )
    half = first_half(context)[rows]
    summary = {"model": model.name, "n": rows.sum(), "columns": len(names), "candidates": 0, "confirmed": 0}
    if not (sample[half].searchable and sample[~half].searchable):
        return {"slice_search": [summary | {"searched": False}]}

    options = [conditions_on(context, name, rows, 1 / sample.repeats) for name in names]
    options = [(conditions, binned) for conditions, binned in options if conditions]
    candidates = propose(sample, [binned for _, binned in options], half, ratio)
    slices, conditions = [], []
    for number, candidate in enumerate(distinct(sample, candidates, ratio), start=1):
        rule = [options[column][0][which] for column, which in candidate.found.conditions]
        keys = {"model": model.name, "slice": number}
        verdict = {"direction": UNDER if candidate.found.direction > 0 else OVER, "p_adjusted": candidate.p_value}
        figures = _figures(sample, candidate.members, candidate.confirming, model.flagged[rows])
        slices.append(keys | {"rule": " and ".join(map(str, rule))} | verdict | figures)
        conditions += [keys | row for condition in rule for row in _condition_rows(context, condition)]
    rate, findable = findable_rates(sample, SHARES, ratio)
    return {
        "slices": slices,
        "slice_conditions": conditions,
        "slice_search": [summary | {"searched": True, "candidates": len(candidates), "confirmed": len(slices)}],
        "slice_reach": [
            {"model": model.name, "share": share, "n": round(share * rows.sum())}
            | {"expected_rate": rate, "findable_rate": needed}
            for share, needed in zip(SHARES, findable, strict=True)
        ],
    }


def _figures(sample: Scored, inside: np.ndarray, tested: np.ndarray, flagged: np.ndarray) -> dict[str, float]:
    """With weights, a count is the slice's rows times its weighted rate."""
    alike = sample.risk_if_alike(inside)
    risk = sample.scores if sample.probabilities else alike
    cells, confirming = sample.divided(inside), sample.divided(inside & tested)
    ratio = observed_to_expected(cells, sample.outcome, risk, sample.curve)
    n, confirming_n = inside.sum(), (inside & tested).sum()
    counted = {"observed": sample.outcome, "expected": risk}
    return {
        "n": n,
        **{name: round(n * cells.average(values)[1], 6) for name, values in counted.items()},
        "expected_alike": n * cells.average(alike)[1],
        "ratio": ratio.value[1],
        "low": ratio.low[1],
        "high": ratio.high[1],
        "flagged": round(n * cells.average(flagged.astype(float))[1], 6),
        "confirming_n": confirming_n,
        **{f"confirming_{name}": round(confirming_n * confirming.average(v)[1], 6) for name, v in counted.items()},
    }


def _condition_rows(context: AuditContext, condition: Condition) -> list[dict[str, Any]]:
    """One row for each value. `whole` says that a range's column and limits are whole numbers."""
    limits = {name: limit for name in ("low", "high") if math.isfinite(limit := getattr(condition, name))}
    whole = (
        bool(limits) and not (np.append(context.cohort.table[condition.column].dropna(), [*limits.values()]) % 1).any()
    )
    shared = {"column": condition.column, "test": condition.test, "whole": whole, **limits}
    return [shared | {"value": value} for value in condition.values or [""]]


def _condition(rows: pd.DataFrame) -> Condition:
    first = rows.iloc[0].fillna({"low": -math.inf, "high": math.inf})
    return Condition(first["column"], first["test"], tuple(filter(None, rows["value"])), first["low"], first["high"])


AUDIT = Audit("Searching for hidden groups", tuple(COLUMNS), run)

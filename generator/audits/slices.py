"""Who else does a model fail? Rules of up to three conditions, found on half of the patients and tested on the rest."""

import math
from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext
from generator.audits.common.person_draws import first_half
from generator.audits.common.subgroups import repeated_people
from generator.audits.slice_rules import Condition, conditions_on, may_publish, searched_values
from generator.core.columns import (
    Count,
    Derived,
    Label,
    Limit,
    PValue,
    Recomputed,
    Restricted,
    Verbatim,
    enough,
    holds,
    large,
)
from generator.core.decisions import interval_side
from generator.core.tables import ModelRow, Row
from generator.models.model import Model
from generator.stats.calibration import observed_to_expected
from generator.stats.slice_search import MOST_CELLS
from generator.stats.slices import Candidate, Sides, SliceSample, distinct_slices, findable_rates, propose
from generator.stats.sorting import distinct
from generator.words.slices import Test

SHARES = np.array([0.01, 0.02, 0.05, 0.1, 0.2])
BY_OUTCOME = enough("events_people", "others_people")
# The rule, with its direction, is a verdict on these patients. A slice whose rule may not be told keeps its row, with
# nothing but its direction, so that it is not denied.
DESCRIBED = holds("rule_is_safe") & enough("n_people", "outside_people") & (BY_OUTCOME | large("n_people"))
COUNTED = DESCRIBED & BY_OUTCOME


class Misjudged(StrEnum):
    """A slice's risk is one of these, beside that of other patients with the same scores."""

    UNDER = "underestimated"
    OVER = "overestimated"


def _risks_wrong(table: pd.DataFrame) -> pd.Series:
    """A slice may differ from others with its scores, and yet have the risks that it was given."""
    sign = np.where(table["direction"] == Misjudged.UNDER, 1, -1)
    return table["ratio"].isna() | (interval_side(1)(table) == sign)


class Slice(ModelRow, table="slices", public=True):
    """Each confirmed hidden group, with its observed and expected cases, which are estimates if the study has weights.

    `expected` comes from the model's risks, and `expected_alike` from other patients with the same scores. The
    `confirming` figures are those of the half that played no part in finding the rule.
    """

    rule: Annotated[str, Verbatim(DESCRIBED, hidden="")]
    direction: Label[Misjudged]
    slice: Label[int]
    n: Annotated[float, Count(DESCRIBED)]
    confirming_n: Restricted[int]
    observed: Annotated[float, Count(COUNTED, whole=False)]
    # An expected count is no count of people, but a small one would be read as one.
    expected: Annotated[float, Count(COUNTED & enough("expected"), whole=False)]
    p_adjusted: Annotated[float, PValue(COUNTED)]
    expected_alike: Annotated[float, Count(COUNTED & enough("expected_alike"), whole=False)]
    ratio: Annotated[float, Recomputed()]
    low: Limit
    high: Limit
    flagged: Annotated[float, Count(DESCRIBED & enough("flagged_people", "unflagged_people"), whole=False)]
    confirming_observed: Restricted[float]
    confirming_expected: Restricted[float]
    risks_wrong: Annotated[bool, Derived(_risks_wrong)]


class SliceCondition(ModelRow, table="slice_conditions", public=True):
    """The conditions of each hidden group’s rule.

    A condition has a row for each value. `whole` says that a range's column and limits are whole numbers.
    """

    column: Label[str]
    test: Label[Test]
    value: Label[str]
    slice: Label[int]
    low: Label[float]
    high: Label[float]
    whole: Label[bool]


class SliceSearch(ModelRow, table="slice_search", public=True):
    """How many rules each search tested and confirmed."""

    n: Annotated[float, Count(enough("everyone.n_people"))]
    columns: Label[int]
    candidates: Label[int]
    confirmed: Label[int]
    searched: Label[bool]

    @property
    def is_screened(self) -> bool:
        """Whether a half of the patients had so many cells that only the most promising columns were combined."""
        return self.n * self.columns > 2 * MOST_CELLS


class SliceReach(ModelRow, table="slice_reach", public=True):
    """How large an error the search would usually find."""

    n: Annotated[float, Recomputed()]
    share: Label[float]
    expected_rate: Annotated[float, Recomputed()]
    findable_rate: Annotated[float, Recomputed()]


TABLES = (Slice, SliceCondition, SliceSearch, SliceReach)


class ConfirmedSlice(NamedTuple):
    """A slice's `members` cover every row of the cohort, training rows too."""

    row: Slice
    conditions: list[Condition]
    members: np.ndarray


def confirmed_slices(context: AuditContext, model: Model) -> list[ConfirmedSlice]:
    slices, table = context[Slice], context[SliceCondition].fillna({"low": -math.inf, "high": math.inf})
    confirmed = []
    for row in Slice.read(slices[slices["model"] == model.name]):
        own, conditions = table[(table["model"] == model.name) & (table["slice"] == row.slice)], []
        for (column, test, low, high), rows in own.groupby(
            ["column", "test", "low", "high"], sort=False, observed=True
        ):
            conditions.append(Condition(column, test, tuple(filter(None, rows["value"])), low, high))
        members = [condition.holds(searched_values(context, condition.column)) for condition in conditions]
        confirmed.append(ConfirmedSlice(row, conditions, np.all(members, axis=0)))
    return confirmed


def run(context: AuditContext) -> list[pd.DataFrame]:
    rows: dict[type[Row], list[dict[str, Any]]] = {table: [] for table in TABLES}
    for model in context.models.values():
        for table, row in _search(context, model):
            rows[table].append({"model": model.name} | row)
    *others, reach = (table.frame(rows[table]) for table in TABLES)
    return [*others, reach.astype({"n": int})]


def _search(context: AuditContext, model: Model) -> Iterator[tuple[type[Row], dict[str, Any]]]:
    """Yields the model's rows of all four tables."""
    study, rows, ratio = context.study, model.evaluated, context.study.materiality.ratio
    names = dict.fromkeys([*study.groups, *(feature.name for feature in model.inputs), *study.hidden_groups.columns])
    outcome, people, half = model.outcome, repeated_people(context.cohort, rows), first_half(context)[rows]
    sample = SliceSample(outcome.values[rows], model.scores[rows], outcome.weights[rows], people, model.probabilities)
    summary = {"n": rows.sum(), "columns": len(names)}
    if not (sample[half].searchable and sample[~half].searchable):
        yield SliceSearch, summary | {"candidates": 0, "confirmed": 0, "searched": False}
        return

    options = [conditions_on(context, name, rows, 1 / sample.repeats) for name in names]
    options = [(conditions, binned) for conditions, binned in options if conditions]
    candidates = propose(sample, [binned for _, binned in options], half, ratio)
    confirmed = distinct_slices(sample, candidates, ratio)
    yield SliceSearch, summary | {"candidates": len(candidates), "confirmed": len(confirmed), "searched": True}
    for number, candidate in enumerate(confirmed, start=1):
        rule = [options[column][0][which] for column, which in candidate.rule.conditions]
        figures = _figures(sample, candidate, model.flagged[rows])
        yield Slice, {"slice": number, "rule": " and ".join(map(str, rule)), **figures}
        for condition in rule:
            for value in condition.values or [""]:
                yield SliceCondition, {"slice": number, "value": value, **_described(context, condition)}
    rate, findable = findable_rates(sample, SHARES, ratio)
    for share, needed in zip(SHARES, findable, strict=True):
        n = round(share * rows.sum())
        yield SliceReach, {"n": n, "share": share, "expected_rate": rate, "findable_rate": needed}


def _figures(sample: SliceSample, candidate: Candidate, flagged: np.ndarray) -> dict[str, Any]:
    inside, confirming = candidate.members, candidate.members & candidate.confirming
    alike = Sides(sample, inside).risk_if_alike
    risk = sample.scores if sample.probabilities else alike
    ratio = observed_to_expected(sample.divided(inside), sample.outcome, risk, sample.curve)

    def total(values: np.ndarray, rows: np.ndarray) -> float:
        """With weights, a count is the number of rows times their weighted mean."""
        return rows.sum() * sample.divided(rows).average(values)[1]

    return {
        "direction": Misjudged.UNDER if candidate.rule.direction > 0 else Misjudged.OVER,
        "p_adjusted": candidate.p_value,
        "n": inside.sum(),
        "observed": round(total(sample.outcome, inside), 6),
        "expected": round(total(risk, inside), 6),
        "expected_alike": total(alike, inside),
        **{name: values[1] for name, values in ratio.columns("ratio").items()},
        "flagged": round(total(flagged.astype(float), inside), 6),
        "confirming_n": confirming.sum(),
        "confirming_observed": round(total(sample.outcome, confirming), 6),
        "confirming_expected": round(total(risk, confirming), 6),
    }


def _described(context: AuditContext, condition: Condition) -> dict[str, Any]:
    limits = {name: limit for name, limit in (("low", condition.low), ("high", condition.high)) if math.isfinite(limit)}
    values = context.cohort.table[condition.column].dropna()
    whole = bool(limits) and not (np.append(values, list(limits.values())) % 1).any()
    return {"column": condition.column, "test": condition.test, "whole": whole, **limits}


def _with_headcounts(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    """Adds each slice's head-counts, and checks whether its rule, which quotes the data, may be published."""
    names = [f"{name}_people" for name in ("n", "outside", "events", "others", "flagged", "unflagged")]
    counts, safe = [], []
    for model in context.models.values():
        for _, conditions, members in confirmed_slices(context, model):
            inside, event, flagged = members & model.evaluated, model.outcome.event, model.flagged
            masks = [inside, model.evaluated & ~inside, *(inside & side for side in (event, ~event, flagged, ~flagged))]
            counts.append([len(distinct(context.cohort.people[mask])) for mask in masks])
            safe.append(may_publish(context, conditions, members))
    return table.join(pd.DataFrame(counts, columns=names)).assign(rule_is_safe=safe)


AUDIT = Audit("Searching for hidden groups", TABLES, run, for_public={Slice: _with_headcounts})

"""Rules for hidden groups. A slice's rule quotes the data, so it is checked as well as its counts."""

import numpy as np
import pandas as pd

from generator.audits.common.identifiers import ColumnValues
from generator.audits.conditions import Condition, searched_cells
from generator.audits.slices import Slice, confirmed_slices
from generator.core.tables import EVERYONE, left_join
from generator.disclosure.gate import Gate, all_large
from generator.stats import rounding
from generator.stats.sorting import distinct

SLICE = ["model", "slice"]
FEWEST_AREAS = 5


def slices(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """A slice whose rule may not be told keeps its row, with nothing but its direction, so that it is not denied."""
    people, named = [], []
    for model in gate.context.models.values():
        for found in confirmed_slices(gate.context, model):
            inside, event = found.members & model.evaluated, model.outcome.event
            masks = (inside, model.evaluated & ~inside, inside & event, inside & ~event)
            people.append([_people(gate, mask) for mask in (*masks, inside & model.flagged, inside & ~model.flagged)])
            named.append(all(_may_name(gate, part) for part in found.conditions) and not _is_few_areas(gate, found))
    inside, outside, events, others, flagged, unflagged = np.reshape(people, (-1, 6)).T
    # The rule, with its direction, is a verdict on these patients.
    by_outcome = rounding.passes_suppression(events, others)
    large = (
        np.array(named, dtype=bool)
        & rounding.passes_suppression(inside, outside)
        & (by_outcome | gate.is_large(inside))
    )
    shown = large & by_outcome
    observed = gate.round.count(table["observed"], shown)
    expected = {name: _expected(gate, table[name], shown) for name in ("expected", "expected_alike")}
    # The limits are one rounding step wider, so that they say no more than the counts do.
    limits = {name: table[name] * table["expected"] for name in ("low", "high")}
    low = np.maximum(gate.round.count(limits["low"], shown) - rounding.STEP, 0)
    high = gate.round.count(limits["high"], shown) + rounding.STEP

    def ratio(cases: np.ndarray) -> np.ndarray:
        return rounding.significant_figures(cases / expected["expected"], 3)

    return table[[*SLICE, "direction"]].assign(
        rule=table["rule"].where(large, ""),
        n=gate.round.count(table["n"], large),
        observed=observed,
        **expected,
        p_adjusted=rounding.p_band(table["p_adjusted"], shown),
        **rounding.named(("ratio", "low", "high"), (ratio(observed), ratio(low), ratio(high))),
        flagged=gate.round.count(table["flagged"], large & rounding.passes_suppression(flagged, unflagged)),
    )


def slice_conditions(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    told = left_join(table, gate.public("slices"), SLICE)["rule"] != ""
    return table.loc[told, [*SLICE, "column", "test", "value", "low", "high", "whole"]]


def slice_search(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    n = gate.round.count(table["n"], all_large(gate.everyone(table), "n"))
    return table[["model", "searched", "columns", "candidates", "confirmed"]].assign(n=n)


def slice_reach(gate: Gate, table: pd.DataFrame) -> pd.DataFrame:
    """The outcome rate is the one that `metrics` shows, so that the two cannot be played against each other."""
    overall = gate.public("metrics").query(f"attribute == {EVERYONE!r} and metric == 'prevalence'")
    overall = left_join(table, overall, ["model"])
    findable = overall["estimate"] + (table["findable_rate"] - table["expected_rate"])
    return table[["model", "share"]].assign(
        n=rounding.STEP * (table["share"] * overall["n"] / rounding.STEP).round().where(lambda fives: fives > 2),
        expected_rate=overall["estimate"],
        findable_rate=rounding.significant_figures(findable.clip(upper=1)),
    )


def _expected(gate: Gate, cases: pd.Series, shown: np.ndarray) -> np.ndarray:
    """An expected count is no count of people, but a small one would be read as one."""
    return gate.round.count(cases, shown & rounding.passes_suppression(cases))


def _people(gate: Gate, rows: np.ndarray) -> int:
    return len(distinct(gate.context.cohort.people[rows]))


def _may_name(gate: Gate, condition: Condition) -> bool:
    """Whether many people carry each label and lie on each side of each limit, and none of them identifies anyone."""
    name, study = condition.column, gate.context.study
    cells = searched_cells(gate.context, name)
    limits = [limit for limit in (condition.low, condition.high) if np.isfinite(limit)]
    sides = [*(cells == value for value in condition.values), *(s for at in limits for s in (cells < at, cells >= at))]
    if not all(rounding.passes_suppression(_people(gate, side.to_numpy())) for side in sides):
        return False
    if (name in study.groups or name == study.data.site) and condition.values:
        return all((name, value) in gate.names for value in condition.values)
    values = ColumnValues(gate.context, name)
    return all(map(values.may_name, condition.values)) and bool(values.may_give(limits).all())


def _is_few_areas(gate: Gate, found: Slice) -> bool:
    """Anyone can look up which areas have such a poverty rate, so a rule that few of them meet names them."""
    study, table = gate.context.study, gate.context.cohort.table
    return any(study.is_area_fact(part.column) for part in found.conditions) and any(
        table[name][found.members].nunique() < FEWEST_AREAS for name in table if study.is_area_code(name)
    )

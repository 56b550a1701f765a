"""How the trust grades fall in each group, and how often the outcome happened under each."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext
from generator.audits.common.headcounts import headcounts
from generator.audits.common.subgroups import Block, evaluation_partitions, tabulate
from generator.audits.trust import GRADES, Grade, Prediction, levels_of
from generator.core.columns import GROUP_SIZE, Count, Derived, Label, Limit, Rate, Restricted, enough
from generator.core.tables import GROUP_KEYS, GroupRow, ModelRow, stack
from generator.models.model import Model

EVERY_GRADE = enough(*(f"{grade}_people" for grade in Grade))


class TrustGrade(GroupRow, table="trust_grades", public=True):
    """Trust grades by group."""

    grade: Label[Grade]
    n: Annotated[float, Count(GROUP_SIZE)]
    graded: Annotated[float, Count(EVERY_GRADE)]
    share: Annotated[float, Rate("n", EVERY_GRADE)]
    low: Limit
    high: Limit


def _sorts_flags(table: pd.DataFrame) -> pd.Series:
    """Whether, under a model's best grade, the flagged and the others both fare further apart than under its worst."""
    known = table[table.groupby(["model", "grade"], observed=True)["outcome_rate"].transform("count") == 2]
    sides = known.groupby(["model", "flagged"], observed=True)
    best, worst = sides.first().reset_index(), sides["outcome_rate"].last().to_numpy()
    apart = np.where(best["flagged"], best["low"] > worst, best["high"] < worst)
    return table["model"].isin(set(best["model"]) - set(best["model"][~apart]))


class TrustRecord(ModelRow, table="trust_record", public=True):
    """How often the outcome happened in each trust grade."""

    grade: Label[Grade]
    flagged: Label[bool]
    n: Annotated[float, Count(enough("fewest_people"))]
    outcome_rate: Annotated[float, Rate("n", enough("fewest_people"))]
    low: Limit
    high: Limit
    fewest_people: Restricted[int]
    sorts_flags: Annotated[bool, Derived(_sorts_flags)]


def run(context: AuditContext) -> list[pd.DataFrame]:
    graded = list(_evaluated_levels(context))
    by_group = [block for model, levels in graded for block in _grades_by_group(model, levels)]
    return [tabulate(by_group), stack([_track_record(model, levels) for model, levels in graded])]


def _evaluated_levels(context: AuditContext) -> Iterator[tuple[Model, np.ndarray]]:
    """Yields each model, with the place in `GRADES` of each evaluated row's grade."""
    levels = levels_of(context[Prediction]["trust"])
    for model, own in zip(context.models.values(), levels.reshape(len(context.models), -1), strict=True):
        yield model, own[model.evaluated]


def _grades_by_group(model: Model, levels: np.ndarray) -> Iterator[Block]:
    for partition in evaluation_partitions(model):
        for level, grade in enumerate(GRADES):
            cells, graded = partition.cells, levels == level
            share = cells.rate(graded).columns("share")
            yield partition.block(model.name, grade=grade, n=cells.rows(), graded=cells.rows(graded), **share)


def _track_record(model: Model, levels: np.ndarray) -> pd.DataFrame:
    """Gives how often the outcome happened, with and without a flag, in each grade. A sound flag separates the two."""
    rows = model.evaluated
    cells = next(evaluation_partitions(model)).cells.split(levels * 2 + ~model.flagged[rows], len(GRADES) * 2)
    event = model.outcome.event[rows]
    return pd.DataFrame(
        {
            "model": model.name,
            "grade": np.repeat(GRADES, 2),
            "flagged": np.tile([True, False], len(GRADES)),
            "n": cells.rows(),
            **cells.rate(model.outcome.values[rows]).columns("outcome_rate"),
            "fewest_people": np.minimum(cells.persons(event), cells.persons(~event)),
        }
    )


def _with_people_graded(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    counts = []
    for model, levels in _evaluated_levels(context):
        graded = {grade: levels == level for level, grade in enumerate(GRADES)}
        counts.append(headcounts(context).by_group(model.name, model.evaluated, graded))
    return table.merge(stack(counts), on=GROUP_KEYS, how="left")


AUDIT = Audit(
    "Summing up the grades",
    (TrustGrade, TrustRecord),
    run,
    needs=(Prediction,),
    for_public={TrustGrade: _with_people_graded},
)

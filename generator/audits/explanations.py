"""Which inputs move each score, which matter most overall, and which carry the gaps between groups, by SHAP values."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.headcounts import headcounts
from generator.audits.common.patient_rows import rows_of
from generator.audits.common.subgroups import Block, partitions, tabulate
from generator.audits.records import column_for, has_page
from generator.cohort.rows import lottery
from generator.core.columns import (
    ALWAYS,
    Count,
    CutPoint,
    Derived,
    Label,
    Limit,
    PValue,
    Recomputed,
    Restricted,
    enough,
    nameable,
)
from generator.core.decisions import interval_side, is_significant
from generator.core.tables import GroupRow, ModelRow, Row, left_join, stack
from generator.memory import release_files
from generator.models.explain.explanation import Explanation, explain
from generator.models.inputs import EncodedMatrix
from generator.models.model import Model
from generator.stats.intervals import difference, divide
from generator.stats.significance import holm, two_sided

LOG_ODDS = "log-odds"  # the other unit is "probability"
ALL_INPUTS = ""
FEWEST_PEOPLE = 20
BOTH_GROUPS = enough("n_people", "reference_people")
NEEDS_THE_MODEL = CannotRun("Scores alone cannot be explained: that needs the model.", 'file = "model.onnx"')


class Contribution(Row, table="contributions", study_columns=True):
    """Each input’s contribution to each patient’s score.

    Each input has a column. One that shares a name with a column below gets " (input)" added.
    """

    id: str
    model: str
    unit: str
    baseline: float
    """The starting value, followed by a column for each input."""


class Importance(ModelRow, table="importance", public=True, listed=enough("everyone.n_people")):
    """The average size of each input’s contribution."""

    feature: Label[str]
    importance: Annotated[float, CutPoint(ALWAYS)]
    low: Annotated[float, CutPoint(ALWAYS)]
    high: Annotated[float, CutPoint(ALWAYS)]
    unit: Label[str]
    method: Label[str]


class ScoreGap(GroupRow, table="score_gaps", public=True, listed=nameable("reference")):
    """Each group’s gap in mean score, split among the inputs.

    The row whose `feature` is `ALL_INPUTS` has the whole gap, and only that is tested.
    """

    reference: Label[str]
    feature: Label[str]
    n: Annotated[float, Count(enough("n_people"))]
    gap: Annotated[float, Recomputed()]
    low: Limit
    high: Limit
    unit: Label[str]
    share: Restricted[float]
    p_adjusted: Annotated[float, PValue(BOTH_GROUPS)]
    direction: Annotated[int, Derived(interval_side(0))]
    significant: Annotated[bool, Derived(is_significant)]


def contributions_of(model: Model, context: AuditContext) -> tuple[pd.DataFrame, EncodedMatrix]:
    """Returns the model's rows of `contributions`, and their values in the order of its parts. Neither is a copy."""
    own = rows_of(context[Contribution], model)
    return own, EncodedMatrix(tuple(own[column_for(name)].to_numpy() for name in model.parts))


def _explainable(context: AuditContext) -> list[Model]:
    models = [model for model in context.models.values() if model.predictor]
    if not models:
        raise NEEDS_THE_MODEL
    return models


def _explanations(context: AuditContext) -> list[pd.DataFrame]:
    contributions, importance = [], []
    for model in _explainable(context):
        # If not every row can be explained, those with a page go first, then those evaluated, and ties go by lot.
        draws = lottery(context.cohort.ids, context.study.seed, "explanations")
        found = explain(model, 2 * has_page(context) + model.evaluated + draws)
        columns = {"id": model.cohort.ids, "model": model.name, "unit": found.unit, "baseline": found.baseline}
        columns |= zip(map(column_for, model.parts), found.values.T, strict=True)
        contributions.append(pd.DataFrame(columns, copy=False))
        importance.append(_importance(model, found))
    return [stack(contributions), stack(importance)]


def _importance(model: Model, explanation: Explanation) -> pd.DataFrame:
    rows = model.evaluated & ~np.isnan(explanation.baseline)
    cells = next(partitions(model.cohort, rows, outcome=model.outcome)).cells
    sizes = [cells.mean(np.abs(values)) for values in _columns(EncodedMatrix(tuple(explanation.values.T)).take(rows))]
    return pd.DataFrame(
        {
            "model": model.name,
            "feature": model.parts,
            "importance": [size.value[0] for size in sizes],
            "low": [np.maximum(size.low[0], 0) for size in sizes],
            "high": [size.high[0] for size in sizes],
            "unit": explanation.unit,
            "method": explanation.method,
        }
    ).sort_values("importance", ascending=False, kind="stable")


def _to_thousandths(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    return table.round(3)


def _score_gaps(context: AuditContext) -> list[pd.DataFrame]:
    table = tabulate([block for model in _explainable(context) for block in _gaps(context, model)])
    table = table[table["group"] != table["reference"]].reset_index(drop=True)
    adjusted = table.groupby("model", observed=True)["p_adjusted"].transform(lambda p_values: holm(p_values.to_numpy()))
    return [table.assign(p_adjusted=adjusted)]


def _explained_rows(context: AuditContext, model: Model) -> np.ndarray:
    return model.evaluated & contributions_of(model, context)[0]["baseline"].notna().to_numpy()


def _parts(context: AuditContext, model: Model, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yields the rows' total contribution and then each input's, one at a time to spare memory."""
    values = contributions_of(model, context)[1].take(rows)
    yield ALL_INPUTS, np.asarray(sum(_columns(values)))
    yield from zip(model.parts, _columns(values), strict=True)


def _columns(values: EncodedMatrix) -> Iterator[np.ndarray]:
    for place in range(values.shape[1]):
        yield values[:, place]
        release_files()


def _gaps(context: AuditContext, model: Model) -> Iterator[Block]:
    rows, unit = _explained_rows(context, model), contributions_of(model, context)[0]["unit"].iloc[0]
    _, *by_attribute = partitions(context.cohort, rows, outcome=model.outcome)
    every_mean = {name: [own.cells.mean(part) for own in by_attribute] for name, part in _parts(context, model, rows)}
    for place, partition in enumerate(by_attribute):
        reference, people = np.full(partition.cells.count, partition.reference), partition.cells.persons()
        means = {name: mean[place].where(people >= FEWEST_PEOPLE) for name, mean in every_mean.items()}
        gaps = {name: difference(mean, mean[reference]) for name, mean in means.items()}
        for name, gap in gaps.items():
            yield partition.block(
                model.name,
                reference=partition.groups[partition.reference],
                feature=name,
                n=partition.cells.rows(),
                **gap.columns("gap"),
                unit=unit,
                share=divide(gap.value * np.sign(gaps[ALL_INPUTS].value), np.abs(gaps[ALL_INPUTS].value)),
                p_adjusted=two_sided(divide(gap.value, np.sqrt(gap.variance))) if name == ALL_INPUTS else np.nan,
            )


def _with_headcounts(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    """A yes-or-no input's mean contribution is a count in disguise, so its `influence` is its whole range."""
    counts, influence = [], {}
    for model in _explainable(context):
        rows = _explained_rows(context, model)
        counts.append(headcounts(context).by_group(model.name, rows, {}))
        for feature, values in _parts(context, model, rows):
            # A power of two, because the range itself comes from two single patients.
            influence[model.name, feature] = 2 ** np.ceil(np.log2(max(np.ptp(values) if rows.any() else 0, 0.01)))
    own, reference = (left_join(table.assign(group=table[side]), stack(counts)) for side in ("group", "reference"))
    return table.assign(
        n_people=own["n_people"],
        reference_people=reference["n_people"],
        rows=np.minimum(own["n_rows"], reference["n_rows"]),
        influence=[influence[key] for key in zip(table["model"], table["feature"], strict=True)],
    )


EXPLANATIONS = Audit(
    "Explaining each score", (Contribution, Importance), _explanations, for_public={Importance: _to_thousandths}
)
SCORE_GAPS = Audit(
    "Splitting score gaps among inputs",
    (ScoreGap,),
    _score_gaps,
    needs=(Contribution,),
    for_public={ScoreGap: _with_headcounts},
)

"""Who is in the cohort, what became of every row, and what each model is."""

from dataclasses import replace
from typing import Annotated

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext
from generator.audits.common.headcounts import headcounts
from generator.audits.common.outcome_marks import outcome_marks
from generator.audits.common.subgroups import partitions
from generator.cohort.cohort import Attribute, Cohort
from generator.core.columns import Count, CutPoint, Label, Recomputed, enough, holds
from generator.core.tables import EVERYONE, NOT_SHOWN, GroupRow, ModelRow, stack
from generator.models.model import Model
from generator.stats.measures import is_coarse


class RowCount(ModelRow, table="row_counts", public=True):
    """What became of every row, for each model."""

    step: Label[str]
    # A count that is 0 by the study's design says nothing about anyone.
    n: Annotated[float, Count(enough("people") | holds("is_zero_by_design"))]


class GroupSize(GroupRow, table="groups", public=True):
    """The size of each group, in training and in evaluation."""

    is_reference: Label[bool]
    n: Annotated[float, Count(enough("people"))]
    people: Annotated[float, Count(enough("people"))]
    share: Annotated[float, Recomputed()]
    immature: Annotated[float | None, Count(enough("immature_people"))] = None
    no_outcome: Annotated[float, Count(enough("no_outcome_people"))]
    censored: Annotated[float | None, Count(enough("censored_people"))] = None
    treated: Annotated[float | None, Count(enough("treated_people"))] = None
    set_aside: Annotated[float | None, Count(enough("set_aside_people"))] = None
    trained: Annotated[float, Count(enough("trained_people") | holds("trained_is_zero_by_design"))]
    no_score: Annotated[float, Count(enough("no_score_people") | holds("no_score_is_zero_by_design"))]
    evaluated: Annotated[float, Count(enough("evaluated_people"))]


class ModelFacts(ModelRow, table="models", public=True):
    """Each model’s outcome, method and threshold."""

    outcome: Label[str]
    method: Label[str]
    trained_here: Label[bool]
    probabilities: Label[bool]
    direction: Label[str]
    flag_top: Label[float]
    # The cut of a top share is one patient's score.
    threshold: Annotated[
        float, CutPoint(enough("everyone.flagged_people", "everyone.unflagged_people"), chosen="is_set_by_study")
    ]
    # These two let `combine` tell whether audits are of one outcome, and judge them as each did.
    outcome_marks: Label[str]
    coarse: Label[bool]

    @property
    def sign(self) -> int:
        """A score times its sign rises with risk."""
        return -1 if self.direction == "lower" else 1


def run(context: AuditContext) -> list[pd.DataFrame]:
    models = context.models.values()
    return [
        stack([_row_counts(model) for model in models]),
        stack([_group_sizes(model, model.cohort) for model in models]),
        ModelFacts.frame(_facts(context, model) for model in models),
    ]


def _dispositions(model: Model) -> dict[str, np.ndarray]:
    """Returns what became of the cohort's rows. Each row is in exactly one of the masks."""
    known, held_out, immature = model.outcome.known, model.cohort.held_out, model.cohort.immature
    follow_up = model.outcome.follow_up
    censored = follow_up.lost & ~follow_up.set_aside if follow_up else np.zeros_like(known)
    has_follow_up = any(outcome.follow_up for outcome in model.cohort.outcomes.values())
    by_care = _left_out_by_care(model)
    return {
        **({"immature": immature} if immature.any() else {}),
        "no_outcome": ~known & ~immature & ~np.any([censored, *by_care.values()], axis=0),
        **({"censored": censored} if has_follow_up else {}),
        **by_care,
        "trained": known & ~held_out,
        "no_score": known & held_out & np.isnan(model.scores),
        "evaluated": model.evaluated,
    }


def _left_out_by_care(model: Model) -> dict[str, np.ndarray]:
    care, censored = model.cohort.care, model.outcome.censored
    if care is None:
        return {}
    return {"treated": censored & care.treated} | ({"set_aside": censored & ~care.treated} if care.saturations else {})


def _row_counts(model: Model) -> pd.DataFrame:
    cohort = model.cohort
    counts = {"read": len(cohort) + cohort.rows_excluded, "excluded": cohort.rows_excluded}
    counts |= {step: int(rows.sum()) for step, rows in _dispositions(model).items()}
    return pd.DataFrame({"model": model.name, "step": counts.keys(), "n": counts.values()})


def _group_sizes(model: Model, cohort: Cohort, *, with_people: bool = False) -> pd.DataFrame:
    dispositions, frames = _dispositions(model), []
    for partition in partitions(cohort, np.ones(len(cohort), dtype=bool)):
        cells = partition.cells
        counts = {step: cells.rows(rows) for step, rows in dispositions.items()}
        if with_people:
            counts |= {f"{step}_people": cells.persons(rows) for step, rows in dispositions.items()}
        sizes = {"n": cells.rows(), "people": cells.persons(), "share": cells.total() / cohort.weights.sum()}
        is_reference = np.arange(cells.count) == partition.reference
        frames.append(partition.frame(model.name, is_reference=is_reference, **sizes, **counts))
    return stack(frames)


def _facts(context: AuditContext, model: Model) -> ModelFacts:
    return ModelFacts(
        model=model.name,
        outcome=model.settings.outcome,
        method=model.predictor.description if model.predictor else "",
        trained_here=model.learner is not None,
        probabilities=model.probabilities,
        direction=model.settings.direction,
        flag_top=model.settings.flag.top or np.nan,
        threshold=model.on_own_scale(model.cut.score),
        outcome_marks=outcome_marks(context, model.settings.outcome),
        coarse=is_coarse(model.scores[model.evaluated]),
    )


def _pooled_sizes(context: AuditContext) -> pd.DataFrame:
    """Groups that may not be named are counted together, so that the public sizes still add up."""
    cohort, counts = context.cohort, headcounts(context)
    pooled = replace(
        cohort, attributes={name: _pooled(own, counts.nameable) for name, own in cohort.attributes.items()}
    )
    frames = [
        _group_sizes(model, pooled, with_people=True).assign(
            trained_is_zero_by_design=cohort.held_out.all(), no_score_is_zero_by_design=model.learner is not None
        )
        for model in context.models.values()
    ]
    return counts.rounder.borderline(stack(frames)).assign(cohort_rows=len(cohort))


def _pooled(attribute: Attribute, nameable: set[tuple[str, str]]) -> Attribute:
    labels = [group if (attribute.name, group) in nameable else NOT_SHOWN for group in attribute.groups]
    groups = sorted(dict.fromkeys(labels), key=lambda label: label == NOT_SHOWN)
    codes = np.array([groups.index(label) for label in labels])
    return replace(attribute, groups=groups, codes=codes[attribute.codes], reference=int(codes[attribute.reference]))


def _with_people(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    """A step that `groups` also counts is shown just where it is shown there."""
    sizes = context.once(_pooled_sizes)
    overall = sizes[sizes["attribute"] == EVERYONE].set_index("model").to_dict("index")
    people, by_design, data = [], [], context.study.data
    for row in RowCount.read(table):
        none_excluded = row.step == "excluded" and not (data.exclude or data.has_period) and row.n == 0
        people.append(overall[row.model].get(f"{row.step}_people", row.n))
        by_design.append(overall[row.model].get(f"{row.step}_is_zero_by_design", none_excluded))
    return table.assign(people=people, is_zero_by_design=by_design)


AUDIT = Audit(
    "Counting patients",
    (RowCount, GroupSize, ModelFacts),
    run,
    for_public={
        RowCount: _with_people,
        GroupSize: lambda context, _: context.once(_pooled_sizes),
        ModelFacts: lambda _, table: table.assign(is_set_by_study=table["flag_top"].isna()),
    },
)

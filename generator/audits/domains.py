"""What the audits of help and of places share: inputs by domain, and the cases that a rule reaches."""

import numpy as np
import pandas as pd

from generator.audits.common.context import AuditContext
from generator.audits.common.subgroups import Block, Partition
from generator.core.decisions import ALPHA
from generator.core.tables import EVERYONE
from generator.models.model import Model
from generator.stats.allocation import widened
from generator.stats.contrasts import paired_difference
from generator.stats.significance import holm

DOMAINS = ("clinical", "social", "access")
UNTAGGED = "untagged"


def domains_of(model: Model, context: AuditContext) -> np.ndarray:
    """The domain of each of the model's parts. Readings are clinical."""
    tags = [context.study.column(feature.name).domain or UNTAGGED for feature in model.inputs]
    return np.array(tags + ["clinical"] * len(model.series), dtype=object)


def model_with_domains(context: AuditContext) -> Model | None:
    """The model that `help.model` names, or else the first, if it can be explained and has inputs in two domains."""
    named = context.study.help.model
    for model in [context.models[named]] if named else context.models.values():
        if model.predictor is not None and len(set(domains_of(model, context)) - {UNTAGGED}) > 1:
            return model
    return None


def cases_reached(
    partition: Partition, event: np.ndarray, after: np.ndarray, before: np.ndarray, variance: np.ndarray | float = 0.0
) -> Block:
    """The share of each group's cases that `after` chooses, and its paired difference from `before`.

    `variance` is any that the pairing does not see.
    """
    cases, after, before = partition.cells.of(event), after.compress(event), before.compress(event)
    gap, p = widened(*paired_difference(cases, after, before), variance)
    return {
        "cases": cases.rows(),
        "cases_reached": cases.rows(after),
        **cases.rate(after.astype(float)).columns("reach", "reach_"),
        **gap.columns("reach_gap", "reach_gap_"),
        "reach_p": p,
    }


def with_direction(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Turns NAME_p into NAME_p_adjusted, and NAME_direction: the sign of NAME_gap where that is beyond chance.

    The comparisons of the whole cohort are one family, and those of groups another.
    """
    adjusted = (
        table[f"{name}_p"]
        .groupby(table["attribute"].eq(EVERYONE), observed=True)
        .transform(lambda p: holm(p.to_numpy()))
    )
    direction = np.sign(table[f"{name}_gap"]).where(adjusted < ALPHA, 0).astype(int)
    return table.drop(columns=f"{name}_p").assign(**{f"{name}_p_adjusted": adjusted, f"{name}_direction": direction})

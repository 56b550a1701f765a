"""How far a model's scores rest on an attribute itself: each group, rerun as if it were the reference."""

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.subgroups import partitions
from generator.audits.counterfactuals import risks_with, trust_attributes
from generator.core.tables import stack
from generator.stats.trust import reliance_level

# A group is named among the main findings once this share of its flags rests on the attribute.
NOTABLE_REVERSALS = 0.1


def run(context: AuditContext) -> list[pd.DataFrame]:
    frames = []
    for model in context.models.values():
        rows, attributes = model.evaluated, {found.name: found for found in trust_attributes(model, context.study)}
        for partition in partitions(context.cohort, rows):
            if attribute := attributes.get(partition.name):
                [swapped] = risks_with(model, [[(attribute, attribute.reference)]], context)
                reverses = model.cut.flags(swapped, context.cohort.tie_breaks) != model.flagged
                known = (~np.isnan(swapped[rows])).astype(float)
                effect = partition.cells.mean(np.nan_to_num(model.scores - swapped)[rows], known)
                reversed_share = partition.cells.rate(reverses[rows].astype(float), known)
                frame = partition.frame(
                    model.name,
                    n=partition.cells.rows(),
                    **effect.columns("effect"),
                    **reversed_share.columns("share_reversed", "reversed_"),
                    fewest_people=np.minimum(*(partition.cells.persons(side[rows]) for side in (reverses, ~reverses))),
                    notable=reliance_level(effect.value, reversed_share.low > NOTABLE_REVERSALS) > 0,
                )
                frames.append(frame.drop(index=partition.reference))
    if not frames:
        raise CannotRun("No trust attribute is an input of a model that can be run again.")
    return [stack(frames)]


AUDIT = Audit("Measuring reliance on attributes", ("reliance",), run)

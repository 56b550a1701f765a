"""Each group's gap in mean score from its reference, split among the inputs by their SHAP values."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.subgroups import Block, partitions, tabulate
from generator.audits.domains import contributions_of
from generator.models.model import Model
from generator.stats.intervals import difference, divide
from generator.stats.significance import holm, two_sided

ALL_INPUTS = ""
FEWEST_PEOPLE = 20


def explained(context: AuditContext, model: Model) -> tuple[np.ndarray, Iterator[tuple[str, np.ndarray]], str]:
    """The evaluated rows that have contributions; their total, then each input's in turn; and the unit."""
    table, values = contributions_of(model, context)
    rows = model.evaluated & table["baseline"].notna().to_numpy()
    values = values.take(rows)

    def parts() -> Iterator[tuple[str, np.ndarray]]:
        yield ALL_INPUTS, np.asarray(sum(values[:, place] for place in range(len(model.parts))))
        yield from ((name, values[:, place]) for place, name in enumerate(model.parts))

    return rows, parts(), table["unit"].iloc[0]


def run(context: AuditContext) -> list[pd.DataFrame]:
    if "contributions" not in context:
        refusal = context.skipped["contributions"]
        raise CannotRun(refusal.reason, refusal.setting)
    table = tabulate([block for model in context.models.values() if model.predictor for block in _gaps(context, model)])
    table = table[table["group"] != table["reference"]].reset_index(drop=True)
    adjusted = table.groupby("model", observed=True)["p_adjusted"].transform(lambda p_values: holm(p_values.to_numpy()))
    return [table.assign(p_adjusted=adjusted)]


def _gaps(context: AuditContext, model: Model) -> Iterator[Block]:
    """Only the totals are tested."""
    rows, parts, unit = explained(context, model)
    _, *by_attribute = partitions(context.cohort, rows)
    every_mean = {name: [partition.cells.mean(values) for partition in by_attribute] for name, values in parts}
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


AUDIT = Audit("Splitting score gaps among inputs", ("score_gaps",), run, needs=("contributions",))

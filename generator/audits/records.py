"""What a patient's page shows of their record."""

from typing import Any

import pandas as pd

from generator.audits.common.context import Audit, AuditContext
from generator.audits.explanations import column_for
from generator.audits.reading_records import held_summaries, reading_texts
from generator.dtypes import TEXT


def run(context: AuditContext) -> list[pd.DataFrame]:
    """`records` has a column for each group and each input of the primary model; `record_columns` says which."""
    cohort, model = context.cohort, context.primary
    columns: dict[str, Any] = {"id": cohort.ids}
    index = []
    for name, attribute in cohort.attributes.items():
        columns[f"group: {name}"] = attribute.row_groups
        index.append(("group", name, f"group: {name}"))
    for feature in model.inputs:
        values = model.table[feature.name]
        # This table outlives the cohort, and as text each column takes fifteen times the memory.
        columns[column_for(feature.name)] = values.astype("category") if values.dtype == TEXT else values
        index.append(("number" if feature.categories is None else "category", feature.name, column_for(feature.name)))
    for name, texts in reading_texts(context).items():
        columns[name] = texts
        index.append(("readings", name, name))
    if (summaries := held_summaries(context)) is not None:
        columns["summary of the readings"] = summaries
    columns["tie-break"] = cohort.tie_breaks
    return [pd.DataFrame(columns, copy=False), pd.DataFrame(index, columns=["role", "name", "column"])]


AUDIT = Audit("Gathering records", ("records", "record_columns"), run)

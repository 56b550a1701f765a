"""How many patients found their area in each area table? Those who did not stay in the audit."""

from typing import Annotated

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.selection import with_headcounts
from generator.audits.common.subgroups import partitions, tabulate
from generator.core.columns import Count, Label, enough
from generator.core.tables import Row

EVERY_RESULT = enough("matched_people", "no_code_people", "unmatched_people")


class AreaMatch(Row, table="area_matches", public=True):
    """How many records were matched to each area table."""

    attribute: Label[str]
    group: Label[str]
    area: Label[str]
    n: Annotated[float, Count(enough("n_people"))]
    matched: Annotated[float, Count(enough("matched_people", "without_people"))]
    no_code: Annotated[float, Count(EVERY_RESULT)]
    unmatched: Annotated[float, Count(EVERY_RESULT)]


def run(context: AuditContext) -> list[pd.DataFrame]:
    if not context.cohort.area_matches:
        raise CannotRun("The study joins no area table.", "[areas]")
    blocks = []
    for area, results in context.cohort.area_matches.items():
        for partition in partitions(context.cohort, np.ones(len(results), dtype=bool)):
            counts = {name: partition.cells.rows(results[name].to_numpy()) for name in results}
            blocks.append(partition.block("", area=area, n=partition.cells.rows(), **counts))
    return [tabulate(blocks).drop(columns="model")]


def _with_headcounts(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    variants = []
    for area, results in context.cohort.area_matches.items():
        masks = {name: results[name].to_numpy() for name in results}
        variants.append(({"area": area}, masks | {"without": ~masks["matched"]}))
    return with_headcounts(context, table, np.ones(len(context.cohort), dtype=bool), variants)


AUDIT = Audit("Counting matches to areas", (AreaMatch,), run, for_public={AreaMatch: _with_headcounts})

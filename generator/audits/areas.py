"""How many patients found their area in each area table. Those who did not stay in the audit."""

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.subgroups import partitions, tabulate


def run(context: AuditContext) -> list[pd.DataFrame]:
    if not context.cohort.area_matches:
        raise CannotRun("The study joins no area table.", "[areas]")
    blocks = [
        partition.block(
            "",
            area=name,
            n=partition.cells.rows(),
            **{result: partition.cells.rows(results[result].to_numpy()) for result in results},
        )
        for name, results in context.cohort.area_matches.items()
        for partition in partitions(context.cohort, np.ones(len(context.cohort), dtype=bool))
    ]
    return [tabulate(blocks).drop(columns="model")]


AUDIT = Audit("Counting matches to areas", ("area_matches",), run)

"""The readings over time that a patient's page shows."""

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.page_paths import patient_page_paths
from generator.dtypes import TEXT
from generator.timeseries.signs import sign_named, signs_of

NO_READINGS = CannotRun("The study has no readings over time.", 'source = "vitals"')


def run(context: AuditContext) -> list[pd.DataFrame]:
    """`readings` has those of the patients with a page. A variable's `spread` is its interquartile range."""
    readings, signs = context.cohort.readings, signs_of(context.study)
    if readings is None:
        raise NO_READINGS
    values = readings.groupby("variable", observed=True)["value"]
    spreads = values.quantile(0.75) - values.quantile(0.25)
    # A source other than vital signs has a window of its own.
    window, oldest = context.study.vitals.window, readings["hours"].max()
    known = [sign_named(name, signs) for name in spreads.index]
    variables = pd.DataFrame(
        {
            "variable": spreads.index.astype(TEXT),
            **{part: [getattr(sign, part) for sign in known] for part in ("label", "unit", "kind")},
            "spread": spreads.to_numpy(),
            "window": window if oldest <= window else np.ceil(oldest),
        }
    )
    shown = readings[np.asarray(patient_page_paths(context) != "")[readings["row"]]].reset_index(drop=True)
    ids = context.cohort.ids.iloc[shown["row"]].reset_index(drop=True)
    return [shown.assign(id=ids)[["id", "variable", "hours", "value"]], variables]


AUDIT = Audit("Gathering readings", ("readings", "reading_variables"), run, page="patients")

"""Where in time did a sequence model look? Each patient's shares of attention add up to 1."""

from typing import Any

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.page_paths import patient_page_paths
from generator.core.tables import stack


def run(context: AuditContext) -> list[pd.DataFrame]:
    """A row for each step of each patient who has a page, the oldest step first."""
    models = [model for model in context.models.values() if model.series]
    if not models:
        raise CannotRun("No model reads a sequence of readings.", 'train = "lstm"')
    with_page, frames = np.flatnonzero(patient_page_paths(context) != ""), []
    for model in models:
        network: Any = model.predictor
        rows, hours, weights = network.attention(with_page)
        ids = context.cohort.ids.iloc[rows].reset_index(drop=True)
        frames.append(pd.DataFrame({"id": ids, "model": model.name, "hours": hours, "weight": weights}))
    return [stack(frames)]


AUDIT = Audit("Following the attention", ("attention",), run, page="patients")

"""Where each patient's page goes."""

import numpy as np
import pandas as pd

from generator.audits.common.context import AuditContext
from generator.cohort.rows import lottery
from generator.dtypes import TEXT
from generator.io.file_names import file_stems

PAGES_A_FOLDER = 1_000


def patient_page_paths(context: AuditContext) -> pd.Series:
    """Empty for a row that has no page."""
    if not context.study.shows("patients"):
        return pd.Series("", index=context.cohort.ids.index, dtype=TEXT)
    has_page = _has_page(context)
    folders = pd.Series((np.cumsum(has_page) - 1) // PAGES_A_FOLDER).astype(TEXT)
    return ("patients/" + folders + "/" + file_stems(context.cohort.ids) + ".html").where(has_page, "")


def _has_page(context: AuditContext) -> np.ndarray:
    """A sample is drawn from the held-out rows first."""
    wanted, held_out = context.study.site.patients, context.cohort.held_out
    if isinstance(wanted, str):
        return held_out | (wanted == "all")
    return (lottery(context.cohort.ids, context.study.seed, "pages") - held_out).argsort().argsort() < wanted

"""Where each patient's page goes."""

import numpy as np
import pandas as pd

from generator.audits.case import Case
from generator.cohort.lottery import lottery
from generator.dtypes import TEXT
from generator.study.file_names import file_stems

PAGES_A_FOLDER = 1_000


def patient_page_paths(case: Case) -> pd.Series:
    """Empty for a row that has no page."""
    if not case.study.shows("patients"):
        return pd.Series("", index=case.cohort.ids.index, dtype=TEXT)
    has_page = _has_page(case)
    folders = pd.Series((np.cumsum(has_page) - 1) // PAGES_A_FOLDER).astype(TEXT)
    return ("patients/" + folders + "/" + file_stems(case.cohort.ids) + ".html").where(has_page, "")


def _has_page(case: Case) -> np.ndarray:
    """A sample is drawn from the held-out rows first."""
    wanted, held_out = case.study.site.patients, case.cohort.held_out
    if isinstance(wanted, str):
        return held_out | (wanted == "all")
    return (lottery(case.cohort.ids, case.study.seed, "pages") - held_out).argsort().argsort() < wanted

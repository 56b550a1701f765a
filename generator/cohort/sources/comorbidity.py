"""The Charlson comorbidity index of hospital stays, from their ICD-9 and ICD-10 codes."""

from importlib.util import find_spec

import numpy as np
import pandas as pd

from generator.errors import InputError


def require_pycomorb() -> None:
    if find_spec("pycomorb") is None:
        raise InputError(
            "data.source: `mimic-iv` needs pycomorb for its comorbidity index, and the default install leaves that "
            "out. Install it with `pip install pycomorb`."
        )


def comorbidity_of(stays: pd.DataFrame, diagnoses: pd.DataFrame) -> pd.DataFrame:
    """For each stay: its number of diagnoses, their index, and the index of the stays that were `over` before it."""
    rows = pd.Index(stays["hadm_id"]).get_indexer(diagnoses["hadm_id"])
    by_code = diagnoses.groupby(["icd_code", "icd_version"], observed=True)
    codes = by_code.size().index.to_frame(index=False)
    coded = pd.DataFrame({"row": rows, "code": by_code.ngroup()})[rows >= 0].drop_duplicates()
    counts = coded.groupby("row", observed=True).size().reindex(stays.index)
    # Few codes add to the index, and only those need be carried forward through a patient's stays.
    scoring = _charlson(codes, pd.DataFrame({"row": codes.index, "code": codes.index}))
    coded = coded[coded["code"].isin(scoring.index[scoring > 0])]
    first_known = (
        coded.join(stays[["person", "over"]], on="row")
        .groupby(["person", "code"], as_index=False, observed=True)["over"]
        .min()
    )
    carried = stays[["person", "admittime"]].reset_index(names="row").merge(first_known, on="person")
    earlier = _charlson(codes, carried[carried["over"] <= carried["admittime"]])
    return pd.DataFrame(
        {
            "diagnoses": counts.fillna(0),
            # An admission that was never coded has no index, which is not an index of 0.
            "charlson": _charlson(codes, coded).reindex(stays.index, fill_value=0).where(counts.notna()),
            "prior_charlson": earlier.reindex(stays.index, fill_value=0),
        },
        dtype=float,
    )


def _charlson(codes: pd.DataFrame, coded: pd.DataFrame) -> pd.Series:
    """Each row's index, by Quan's code lists and Charlson's weights, without points for age."""
    from pycomorb import comorbidity

    if coded.empty:
        return pd.Series(dtype=float)
    spelt = codes.assign(icd_version=np.where(codes["icd_version"] == 9, "ICD-9", "ICD-10"), age=0)
    scores = comorbidity(
        "charlson",
        coded[["row", "code"]].join(spelt, on="code"),
        id_col="row",
        code_col="icd_code",
        icd_version="icd9_10",
        icd_version_col="icd_version",
        implementation="quan",
        weights="charlson",
    )
    return scores.set_index("row").iloc[:, 0]

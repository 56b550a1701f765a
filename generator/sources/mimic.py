"""MIMIC-IV's `hosp` tables, as one row per admission.

Readmission is predicted at discharge, and death in hospital at admission. A stay's own diagnoses are coded at
discharge, so they inform only the first.

- `age` is `anchor_age`, moved to the year of admission. `race` and `language` are merged, and `race_as_recorded` and
  `language_as_recorded` are not. Race is asked at each admission, so it can differ between one patient's rows.
- `prior_admissions`, `admissions_last_year`, `days_since_discharge` and `prior_charlson` come from the stays that ended
  before this one began. `charlson` and `diagnoses` are the index and the number of this stay's own diagnoses.
- `readmitted` is any admission from discharge to `readmission_days` × 24 hours later, even one that ends in death.
  `readmitted_unplanned` ignores planned ones and stays for observation, which still get rows of their own.
  `readmitted_or_died` adds any death in that time, and `died` is death in hospital.
"""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from generator.ages import OLDEST_AGE
from generator.cohort.records import Records
from generator.errors import InputError
from generator.io.columns import Need
from generator.problems import counted, quote
from generator.sources.tables import Tables
from generator.study.data_settings import Column, Data
from generator.study.schema import Study

ADMISSIONS = {
    **dict.fromkeys(["hadm_id", "subject_id"], Need.IDENTIFIER),
    **dict.fromkeys(["admittime", "dischtime", "deathtime"], Need.DATE),
    **dict.fromkeys(["admission_type", "admission_location", "discharge_location"], Need.IDENTIFIER),
    **dict.fromkeys(["insurance", "language", "marital_status", "race"], Need.IDENTIFIER),
    "hospital_expire_flag": Need.NUMBER,
}
PATIENTS = {
    **dict.fromkeys(["subject_id", "gender", "anchor_year_group"], Need.IDENTIFIER),
    **dict.fromkeys(["anchor_age", "anchor_year"], Need.NUMBER),
    "dod": Need.DATE,
}
DIAGNOSES = {"hadm_id": Need.IDENTIFIER, "icd_code": Need.IDENTIFIER, "icd_version": Need.NUMBER}
# By how a label starts. Any other that was recorded is "Other".
RACES = {
    "White": ("WHITE", "PORTUGUESE"),
    "Black": ("BLACK",),
    "Hispanic": ("HISPANIC", "SOUTH AMERICAN"),
    "Asian": ("ASIAN",),
}
RACE_NOT_RECORDED = ("UNKNOWN", "UNABLE TO OBTAIN", "PATIENT DECLINED TO ANSWER")
PLANNED = ("ELECTIVE", "SURGICAL SAME DAY ADMISSION")
# MIMIC-IV gives this age to everyone over 89.
POOLED_AGE = 91
DAY, SECOND = np.timedelta64(1, "D"), np.timedelta64(1, "s")

AFTER_DISCHARGE = ("readmitted", "readmitted_unplanned", "readmitted_or_died")
AT_DISCHARGE = ("died", "length_of_stay", "discharge_location", "diagnoses", "charlson")
COLUMNS = {
    "age": Column(unit="years", domain="clinical"),
    "sex": Column(domain="clinical"),
    "race": Column(label="Race or ethnicity"),
    "insurance": Column(domain="social"),
    "language": Column(domain="access"),
    "marital_status": Column(domain="social"),
    "admission_type": Column(label="Type of admission", domain="clinical"),
    "admission_location": Column(label="Admitted from"),
    "discharge_location": Column(label="Discharged to"),
    "length_of_stay": Column(unit="days", domain="clinical"),
    "diagnoses": Column(label="Diagnoses in this stay", domain="clinical"),
    "charlson": Column(label="Charlson comorbidity index", domain="clinical"),
    "prior_charlson": Column(label="Charlson index of earlier stays", domain="clinical"),
    "prior_admissions": Column(domain="clinical"),
    "admissions_last_year": Column(label="Admissions in the past year", domain="clinical"),
    "days_since_discharge": Column(label="Time since the last stay", unit="days", domain="clinical"),
}


def propose(path: Path) -> int:
    """Returns the number of admissions, once it has found the other tables."""
    tables = Tables(Data(path=path))
    for name in ("patients", "diagnoses_icd"):
        tables.find(name)
    return len(tables.read("admissions", {"hadm_id": Need.IDENTIFIER}))


def read(study: Study) -> Records:
    _check_outcomes(study)
    _require_pycomorb()
    tables, settings = Tables(study.data), study.mimic
    stays = _stays(tables)
    table = pd.concat([_stay_columns(stays), _history(stays), _comorbidity(stays, _diagnoses(tables))], axis=1)
    died = (stays["hospital_expire_flag"] == 1) | stays["deathtime"].notna() | (table["discharge_location"] == "Died")
    rules = {
        "admissions of patients who are not in the table of patients": ~stays["is_listed"],
        # Organ donors are admitted again.
        "admissions that began after the patient's death": (
            stays["admittime"] > stays.groupby("person", observed=True)["deathtime"].transform("min")
        ),
        "admissions with no time of discharge": stays["end"].isna() & ~died,
    }
    later = dict.fromkeys(AFTER_DISCHARGE, "it tells what happened after discharge")
    if settings.predict == "readmission":
        table = table.assign(**_readmissions(stays, settings.readmission_days * DAY))
        rules["admissions that ended in death, which no readmission can follow"] = died
    else:
        table = table.assign(died=died.astype(float))
        later |= dict.fromkeys(AT_DISCHARGE, "death is predicted at admission, and this is known only at discharge")
    return Records(
        table,
        patient="subject_id",
        columns=COLUMNS,
        later=later,
        notes=tables.notes,
        undated="MIMIC-IV shifts each patient's dates by a secret number of years",
    ).without(rules)


def _check_outcomes(study: Study) -> None:
    others, setting = (
        (("died",), "mortality") if study.mimic.predict == "readmission" else (AFTER_DISCHARGE, "readmission")
    )
    for name in study.outcomes:
        if study.outcome_column(name) in others:
            raise InputError(
                f'outcomes.{name}: this needs `predict = "{setting}"` under [mimic]. Readmission and death are '
                "predicted at different times and for different admissions, so each has a study of its own."
            )


def _stays(tables: Tables) -> pd.DataFrame:
    """Returns each patient's admissions in order.

    `end` is the discharge, but never before the admission. A stay that starts when this one is `over` comes after it.
    """
    admissions = tables.read("admissions", ADMISSIONS, key="hadm_id", filled=["subject_id", "admittime"])
    patients = tables.read("patients", PATIENTS, key="subject_id").assign(is_listed=True)
    stays = admissions.merge(patients, on="subject_id", how="left")
    stays = stays.sort_values(["subject_id", "admittime", "hadm_id"], ignore_index=True)
    backwards = stays["dischtime"] < stays["admittime"]
    if backwards.any():
        tables.notes.append(
            f"No length of stay is given for {counted(backwards.sum(), 'admission')} discharged before being admitted."
        )
    end = stays["dischtime"].mask(backwards, stays["admittime"])
    return stays.assign(
        is_listed=stays["is_listed"].notna(),
        person=pd.factorize(stays["subject_id"])[0],
        end=end,
        over=end.mask(end == stays["admittime"], end + SECOND),
    )


def _stay_columns(stays: pd.DataFrame) -> pd.DataFrame:
    age = stays["anchor_age"] + stays["admittime"].dt.year - stays["anchor_year"]
    days = (stays["dischtime"] - stays["admittime"]) / DAY
    recorded = stays["race"].str.upper().mask(lambda race: race.isin(RACE_NOT_RECORDED))
    race = recorded.mask(recorded.notna(), "Other")
    for group, starts in RACES.items():
        race = race.mask(recorded.str.startswith(starts, na=False), group)
    # Up to version 2.2, "?" stands for every language but English.
    language = stays["language"].str.capitalize()
    return pd.DataFrame(
        {
            "hadm_id": stays["hadm_id"],
            "subject_id": stays["subject_id"],
            "age": age.mask((age >= OLDEST_AGE) | (stays["anchor_age"] >= OLDEST_AGE), POOLED_AGE),
            "sex": stays["gender"].replace({"F": "Female", "M": "Male"}),
            # An earlier answer fills a blank. A later one must not: only survivors get to give it.
            "race": race.groupby(stays["person"], observed=True).ffill(),
            "race_as_recorded": stays["race"].str.capitalize(),
            "insurance": stays["insurance"],
            "language": language.mask(language.notna() & (language != "English"), "Other"),
            "language_as_recorded": language,
            "marital_status": stays["marital_status"].str.capitalize(),
            "anchor_year_group": stays["anchor_year_group"],
            **{name: _in_words(stays[name]) for name in ("admission_type", "admission_location", "discharge_location")},
            "length_of_stay": days.where(days >= 0).round(2),
        }
    )


def _in_words(labels: pd.Series) -> pd.Series:
    spelt_out = {
        "Ew emer.": "Emergency ward",
        "Direct emer.": "Direct emergency",
        "Eu observation": "Emergency unit observation",
        "Pacu": "Recovery room",
    }
    return labels.str.capitalize().replace(spelt_out)


def _count_up_to(moments: pd.DataFrame, people: pd.Series, limits: pd.Series) -> pd.DataFrame:
    """Returns, for each person and limit, the `count` of their `moments` up to it and the latest `time` of them."""
    moments = moments.set_axis(["person", "time"], axis=1).dropna().sort_values("time")
    moments["count"] = moments.groupby("person", observed=True).cumcount() + 1
    asked = pd.DataFrame({"person": people, "limit": limits}).dropna().sort_values("limit")
    found = pd.merge_asof(asked, moments, left_on="limit", right_on="time", by="person").set_axis(asked.index)
    return found.reindex(people.index).fillna({"count": 0})


def _history(stays: pd.DataFrame) -> pd.DataFrame:
    """Counts the stays that were over before this one began."""
    start, ends = stays["admittime"], stays[["person", "over"]]
    before, long_before = (_count_up_to(ends, stays["person"], limit) for limit in (start, start - 365 * DAY))
    return pd.DataFrame(
        {
            "prior_admissions": before["count"],
            "admissions_last_year": before["count"] - long_before["count"],
            "days_since_discharge": ((start - before["time"]) / DAY).round(2),
        }
    )


def _readmissions(stays: pd.DataFrame, window: np.timedelta64) -> dict[str, pd.Series]:
    # A move to or from the psychiatric unit opens a new admission, but the patient never left.
    returns = ~stays["admission_location"].str.upper().str.startswith("INTERNAL TRANSFER", na=False)

    def follows(kind: pd.Series) -> pd.Series:
        starts = stays.loc[kind, ["person", "admittime"]]
        limits = (stays["over"] - SECOND, stays["end"] + window)
        before, by_then = (_count_up_to(starts, stays["person"], limit)["count"] for limit in limits)
        return by_then > before

    readmitted, kind = follows(returns), stays["admission_type"].str.upper()
    # As in Medicare's measures, a return for observation is outpatient care.
    unplanned = ~kind.isin(PLANNED) & ~kind.str.contains("OBSERVATION", na=False)
    labels = {
        "readmitted": readmitted,
        "readmitted_unplanned": follows(returns & unplanned),
        "readmitted_or_died": readmitted | (stays["dod"] <= stays["end"] + window),
    }
    return {name: label.astype(float) for name, label in labels.items()}


def _diagnoses(tables: Tables) -> pd.DataFrame:
    diagnoses = tables.read("diagnoses_icd", DIAGNOSES, filled=["hadm_id", "icd_version"])
    if not (odd := diagnoses.loc[~diagnoses["icd_version"].isin([9, 10]), "icd_version"]).empty:
        raise InputError(
            f"data.path: in diagnoses_icd, `icd_version` should be 9 or 10, but is {quote(odd.iloc[0])} "
            f"in row {odd.index[0]}."
        )
    return diagnoses.dropna()


def _require_pycomorb() -> None:
    if find_spec("pycomorb") is None:
        raise InputError(
            "data.source: `mimic-iv` needs pycomorb for its comorbidity index, and the default install leaves that "
            "out. Install it with `pip install pycomorb`."
        )


def _comorbidity(stays: pd.DataFrame, diagnoses: pd.DataFrame) -> pd.DataFrame:
    """Returns each stay's number of diagnoses, their Charlson index, and that of the stays `over` before it."""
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
    """Returns each row's index, by Quan's code lists and Charlson's weights, without points for age."""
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

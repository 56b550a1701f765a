"""A Synthea CSV export, as one row per patient: inputs from before an index date, and labels from after it.

- `conditions` and `social_needs` count the distinct illnesses and social findings that are current on the index date.
- `past_conditions`, `past_visits`, `past_emergency_visits` and `past_admissions` count those that began in the
  look-back window. `past_cost` is the `TOTAL_CLAIM_COST` of its encounters that had also ended.
- `new_conditions`, the label of burden, counts the illnesses that begin in the forward window and were not current.
  `next_conditions` adds the current ones. `next_cost`, the label of cost, and `died` cover the same window.

By default the index date is as late as a whole forward window allows. `init` calls the top fifth of costs high, and two
new illnesses a high burden, or one if fewer than 100 patients have two.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from generator.cohort.records import Records
from generator.errors import InputError
from generator.io.columns import Need
from generator.problems import counted
from generator.sources.access_gap import read_access_gap
from generator.sources.tables import Tables
from generator.study.data_settings import Column, Data
from generator.study.schema import Study
from generator.study.sources import Synthea

PATIENTS = {
    **dict.fromkeys(["Id", "RACE", "ETHNICITY", "GENDER"], Need.IDENTIFIER),
    **dict.fromkeys(["BIRTHDATE", "DEATHDATE"], Need.DATE),
}
SPAN = {"PATIENT": Need.IDENTIFIER, "START": Need.DATE, "STOP": Need.DATE}
ENCOUNTERS = {**SPAN, "ENCOUNTERCLASS": Need.IDENTIFIER, "TOTAL_CLAIM_COST": Need.NUMBER}
CONDITIONS = {**SPAN, "CODE": Need.IDENTIFIER, "DESCRIPTION": Need.IDENTIFIER}
VISITS = {
    "past_visits": ("ambulatory", "wellness", "outpatient", "virtual", "home"),
    "past_emergency_visits": ("emergency", "urgentcare"),
    "past_admissions": ("inpatient",),
}
RACES = {"Native": "American Indian or Alaska Native", "Hawaiian": "Native Hawaiian or Pacific Islander"}

# Synthea lists jobs, schooling and reminders as conditions too. SNOMED CT's closing tag tells those from disorders.
NOT_A_DISORDER = (
    r"\((?:finding|situation|person|event|procedure|regime/therapy|social concept)\)$|^normal pregnancy|^history of"
)
ILLNESS_ALL_THE_SAME = r"obesity|prediabetes|^chronic .*pain|severe anxiety"
# Nearly everyone has these again and again, so they would swamp a count of illnesses.
DENTAL = r"gingiv|dental|tooth|teeth|molars|alveolitis of jaw|torus (?:palatinus|mandibularis)"
SOCIAL_NEED = (
    r"homeless|housing unsatisfactory|^unemployed|transport problem|access to transportation|social isolation|"
    r"limited social contact|violence in the environment|partner abuse|food insecurity"
)
STRAY_AFTER = pd.Timedelta(days=31)
LATER = ("new_conditions", "next_conditions", "next_cost", "died")
COLUMNS = {
    "age": Column(unit="years", domain="clinical"),
    "sex": Column(domain="clinical"),
    "conditions": Column(label="Current illnesses", domain="clinical"),
    "past_conditions": Column(label="Recently diagnosed illnesses", domain="clinical"),
    "social_needs": Column(domain="social"),
    "past_visits": Column(label="Recent clinic visits"),
    "past_emergency_visits": Column(label="Recent emergency visits"),
    "past_admissions": Column(label="Recent admissions"),
    "past_cost": Column(label="Recent cost", unit="$"),
    "new_conditions": Column(label="New illnesses"),
    "next_conditions": Column(label="Future illnesses, old and new"),
    "next_cost": Column(label="Future cost", unit="$"),
}


def propose(path: Path) -> dict[str, Any]:
    """`burden_above` is the most new illnesses that do not count as a high burden."""
    records = _records(Data(path=path), Synthea())
    several = (records.table["new_conditions"] > 1).sum()
    return records.facts | {"patients": len(records.table), "burden_above": int(several >= 100)}


def read(study: Study) -> Records:
    records, gap = _records(study.data, study.synthea), read_access_gap(study.data.access_gap)
    table = records.table
    if gap.factor < 1 and not table.empty:
        table = gap.apply(table, race="race", counts=list(VISITS), costs=["past_cost", "next_cost"])
    return replace(records, table=table, planted=gap.model_dump())


def _records(data: Data, settings: Synthea) -> Records:
    tables = Tables(data)
    patients = tables.read("patients", PATIENTS, key="Id", filled=["BIRTHDATE"]).sort_values("Id").set_index("Id")
    encounters = tables.read("encounters", ENCOUNTERS, filled=["PATIENT", "START"])
    conditions = tables.read("conditions", CONDITIONS, filled=["PATIENT", "START", "CODE"])
    index = _index_date(encounters["START"], settings)
    _check_births(patients["BIRTHDATE"], encounters["START"].max())
    start, end = index - pd.Timedelta(days=settings.look_back_days), index + pd.Timedelta(days=settings.forward_days)
    born, dead = patients["BIRTHDATE"].dt, patients["DEATHDATE"]
    age = index.year - born.year - (100 * born.month + born.day > 100 * index.month + index.day)
    totals = _utilisation(encounters, start, index, end) | _illness(conditions, start, index, end)
    table = pd.DataFrame(
        {
            "age": age.astype(float),
            "sex": patients["GENDER"].replace({"F": "Female", "M": "Male"}),
            "race": patients["RACE"].str.capitalize().replace(RACES),
            "ethnicity": patients["ETHNICITY"].str.capitalize().replace({"Nonhispanic": "Not Hispanic"}),
            **{name: total.reindex(patients.index, fill_value=0).astype(float) for name, total in totals.items()},
            "died": (dead < end).astype(float),
        }
    )
    too_young = f"under {settings.min_age}" if settings.min_age else "not yet born"
    rules = {
        "patients who died before the index date": dead < index,
        f"patients who were {too_young} on the index date": age < settings.min_age,
    }
    return Records(
        table.reset_index(names="patient_id"),
        patient="patient_id",
        columns=COLUMNS,
        later=dict.fromkeys(LATER, "it comes from after the index date"),
        notes=tables.notes,
        undated="every row has the same index date",
        synthetic=True,
        facts={"index_date": index.date()},
    ).without(rules)


def _check_births(births: pd.Series, last_encounter: pd.Timestamp) -> None:
    """Refuses years cut to two digits, by which the oldest patients would be left out as not yet born."""
    if (future := births[births.dt.year > last_encounter.year + 1]).size:
        raise InputError(
            f"data.path: in patients, {counted(len(future))} would be born after the records end, as on "
            f"{future.iloc[0]:%Y-%m-%d}. A spreadsheet may have cut the years to two digits: use Synthea’s own file."
        )


def _index_date(starts: pd.Series, settings: Synthea) -> pd.Timestamp:
    if starts.empty:
        raise InputError("data.path: the table of encounters has a header but no rows.")
    window = pd.Timedelta(days=settings.forward_days - 1)
    # A few encounters dated after the export must not push the window beyond everyone else's records.
    usual_end = pd.Timestamp(starts.quantile(0.999, interpolation="higher")).normalize()
    first, last = starts.min().normalize(), starts[starts < usual_end + STRAY_AFTER].max().normalize()
    index, latest = pd.Timestamp(settings.index_date or usual_end - window), last - window
    if not first < index <= latest:
        fix = (
            f"Choose a date after the first, and no later than {latest:%Y-%m-%d}"
            if first < latest
            else "Lower `synthea.forward_days`"
        )
        raise InputError(
            f"synthea.index_date: {index:%Y-%m-%d} needs records before it and for {settings.forward_days:,} days from "
            f"it, but the encounters run from {first:%Y-%m-%d} to {last:%Y-%m-%d}. {fix}."
        )
    return index


def _utilisation(
    encounters: pd.DataFrame, start: pd.Timestamp, index: pd.Timestamp, end: pd.Timestamp
) -> dict[str, pd.Series]:
    past = encounters[encounters["START"].between(start, index, inclusive="left")]
    kinds = past["ENCOUNTERCLASS"].str.lower()
    costs = {
        # A stay that is still going on has no bill yet.
        "past_cost": past[past["STOP"] < index],
        "next_cost": encounters[encounters["START"].between(index, end, inclusive="left")],
    }
    return {
        **{name: past.loc[kinds.isin(classes), "PATIENT"].value_counts() for name, classes in VISITS.items()},
        # Whole cents add up to the same in any order.
        **{
            name: np.round(100 * rows["TOTAL_CLAIM_COST"]).groupby(rows["PATIENT"], observed=True).sum() / 100
            for name, rows in costs.items()
        },
    }


def _illness(
    conditions: pd.DataFrame, start: pd.Timestamp, index: pd.Timestamp, end: pd.Timestamp
) -> dict[str, pd.Series]:
    began = conditions["START"]
    descriptions = pd.Series(conditions["DESCRIPTION"].dropna().unique(), dtype=object)

    def says(pattern: str) -> pd.Series:
        return conditions["DESCRIPTION"].isin(
            descriptions[descriptions.str.contains(pattern, flags=re.IGNORECASE, na=False)]
        )

    def distinct(rows: pd.Series) -> pd.Series:
        return conditions[rows].groupby("PATIENT", observed=True)["CODE"].nunique()

    ill = (~says(NOT_A_DISORDER) | says(ILLNESS_ALL_THE_SAME)) & ~says(DENTAL)
    # Before the index date, nobody could tell a condition that stops later from one that never does.
    current = (began < index) & ~(conditions["STOP"] < index)
    had, will_have = distinct(ill & current), distinct(ill & (current | began.between(index, end, inclusive="left")))
    return {
        "conditions": had,
        "past_conditions": distinct(ill & began.between(start, index, inclusive="left")),
        "social_needs": distinct(says(SOCIAL_NEED) & current),
        "new_conditions": will_have.sub(had, fill_value=0),
        "next_conditions": will_have,
    }

"""How near shared models come to the fit on the joined rows. It prints the figures of docs/guides/federated.md.

python -m benchmarks.federated [SEED [COHORTS]]

The messages pass within one process, so it needs no Flower. With CLINAUDIT_REFERENCE_DATA, it adds Diabetes 130.
"""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from generator.federated.saving import pipeline_of
from tests.federated.hospitals import FEATURES, Network, joined, joined_logistic, joined_xgboost, tables

PUBLISHED_SEED = 2027
NEW_PATIENTS = 20_000
SIZES = ((3, 1300), (6, 1300), (3, 6000))
DIABETES = Path(os.environ.get("CLINAUDIT_REFERENCE_DATA", ""), "diabetes130/diabetic_data.csv.gz")
DIED_OR_HOSPICE = (11, 13, 14, 19, 20, 21)
DIABETES_FEATURES = [
    *("age", "sex", "race", "time_in_hospital", "num_lab_procedures", "num_procedures", "num_medications"),
    *("number_outpatient", "number_emergency", "number_inpatient", "number_diagnoses", "insulin", "A1Cresult"),
    *("diabetesMed", "discharge", "admission"),
]


@dataclass(frozen=True)
class Scenario:
    """`draw` gives so many patients, with those of one kind of hospital together, and then new ones to rank."""

    name: str
    draw: Callable[[int, int], tuple[pd.DataFrame, pd.DataFrame]]
    features: list[str]
    data: str = ""


def demo(size: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    return pd.concat(tables(size, seed)), pd.concat(tables(NEW_PATIENTS, seed + 1))


def bent(size: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The risk is high at both ends of age, and has two interactions. No value is blank."""
    random, parts = np.random.default_rng([seed, 1]), demo(size, seed)
    for table in parts:
        table["comorbidity_score"] = table.comorbidity_score.fillna(2)
        margin = -2.6 + (abs(table.age - 62) > 18) + 1.2 * ((table.sex == "Female") & (table.length_of_stay > 4))
        margin += 0.3 * table.prior_admissions.clip(0, 5) * (table.insurance != "Private")
        table["readmitted"] = (random.random(len(table)) < expit(margin)).astype(int)
    return parts


def diabetes(size: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The file names no hospitals, so stays are dealt to them in order of date."""
    table = diabetes_stays().sample(size + NEW_PATIENTS, random_state=seed)
    return table[:size].sort_values("patient_id"), table[size:]


@cache
def diabetes_stays() -> pd.DataFrame:
    table = pd.read_csv(DIABETES, na_values="?", keep_default_na=False, low_memory=False)
    table = table[~table.discharge_disposition_id.isin(DIED_OR_HOSPICE)]
    return table.assign(
        patient_id=table.encounter_id,
        person=table.patient_nbr,
        readmitted=(table.readmitted == "<30").astype(int),
        age=table.age.str.extract(r"(\d+)")[0].astype(int),
        sex=table.gender,
        discharge="kind " + table.discharge_disposition_id.astype(str),
        admission="kind " + table.admission_type_id.astype(str),
    )[["patient_id", "person", "readmitted", *DIABETES_FEATURES]]


SCENARIOS = [Scenario("Demo", demo, FEATURES), Scenario("Bent", bent, FEATURES)]
if DIABETES.exists():
    SCENARIOS.append(Scenario("Diabetes 130", diabetes, DIABETES_FEATURES, 'patient = "person"'))


def gaps(scenario: Scenario, count: int, size: int, seed: int) -> dict[str, float]:
    """Returns the shared models' differences from the fits on the joined rows, in new patients."""
    table, new = scenario.draw(count * size, seed)
    people = pd.factorize(table.get("person", table.patient_id))[0]
    table = table.assign(part=np.random.default_rng([seed, 2]).choice(["train", "test"], len(table))[people])
    owns, figures = [table[at * size : (at + 1) * size] for at in range(count)], {}
    for train, fit in (("xgboost", joined_xgboost), ("logistic", joined_logistic)):
        with TemporaryDirectory() as folder:
            network = Network.of(Path(folder), owns, train=train, features=scenario.features, data=scenario.data)
            shared = pipeline_of(network.train()).predict_proba(new)[:, 1]
        risks = fit(joined(owns, "train"), scenario.features, new)
        figures[f"{train} AUROC"] = roc_auc_score(new.readmitted, shared) - roc_auc_score(new.readmitted, risks)
    if not any(one.notes for one in network.hospitals.values()):
        figures["logistic risk, with no note"] = np.abs(shared - risks).max()
    return figures


def main(seed: int = PUBLISHED_SEED, cohorts: int = 10) -> None:
    for scenario in SCENARIOS:
        for count, size in SIZES:
            figures = pd.DataFrame([gaps(scenario, count, size, seed + 2 * at) for at in range(cohorts)])
            summary = figures.agg(["count", "mean", "min", "max"]).T.map("{:.3g}".format)
            near = (figures["xgboost AUROC"].abs() <= 0.01).sum()
            print(f"{scenario.name}, {count} hospitals of {size}: XGBoost is within 0.01 in {near} of {cohorts}")
            print(f"{summary.to_string()}\n", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

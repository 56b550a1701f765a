"""The variables of a chart that are known by name, with their labels, units and possible values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf

from generator.study.schema import Study, humanise
from generator.study.sources import Variable


@dataclass(frozen=True)
class Sign:
    """`kind` is "level", "amount" (which adds up, as urine does) or "presence" (charted only while it holds)."""

    label: str
    unit: str = ""
    low: float = -inf
    high: float = inf
    names: tuple[str, ...] = ()
    kind: str = "level"

    def under(self, own: Variable) -> "Sign":
        """With a study's settings on top. In another unit, the usual range means nothing."""
        usual = (self.low, self.high) if own.unit in (None, self.unit) else (-inf, inf)
        low, high = sorted(own.range or usual)
        unit = self.unit if own.unit is None else own.unit
        return Sign(own.label or self.label, unit, low, high, (*own.names, *self.names), own.kind or self.kind)


# These have one unit the world over, but for Fahrenheit, which no reading in Celsius can be taken for.
BEDSIDE = {
    "heart_rate": Sign("Heart rate", "per minute", 10, 350, ("hr", "pulse", "pulse rate")),
    "systolic": Sign("Systolic pressure", "mmHg", 20, 350, ("sbp", "systolic bp", "systolic blood pressure")),
    "diastolic": Sign("Diastolic pressure", "mmHg", 5, 250, ("dbp", "diastolic bp", "diastolic blood pressure")),
    "mean_pressure": Sign("Mean arterial pressure", "mmHg", 10, 250, ("map", "mbp")),
    "breathing_rate": Sign("Breathing rate", "per minute", 1, 120, ("rr", "resp", "resp rate", "respiratory rate")),
    "spo2": Sign("Oxygen saturation", "%", 20, 100, ("o2 sat", "pulse oximetry")),
    "temperature": Sign("Temperature", "°C", 20, 45, ("temp", "body temperature")),
    "gcs": Sign("Coma score (GCS)", "", 3, 15, ("glasgow coma scale", "glasgow coma score")),
    "alertness": Sign("Alertness (0 alert to 4 unresponsive)", "", 0, 4, ("avpu", "acvpu")),
}
# The units of the rest differ between hospitals, so they hold for PhysioNet's files alone.
PHYSIONET = {
    "heart_rate": BEDSIDE["heart_rate"],
    "systolic": replace(BEDSIDE["systolic"], label="Systolic pressure by line", names=("SysABP",)),
    "diastolic": replace(BEDSIDE["diastolic"], label="Diastolic pressure by line", names=("DiasABP",)),
    "mean_pressure": replace(BEDSIDE["mean_pressure"], label="Mean pressure by line"),
    "cuff_systolic": replace(BEDSIDE["systolic"], label="Systolic pressure by cuff", names=("NISysABP",)),
    "cuff_diastolic": replace(BEDSIDE["diastolic"], label="Diastolic pressure by cuff", names=("NIDiasABP",)),
    "cuff_mean_pressure": replace(BEDSIDE["mean_pressure"], label="Mean pressure by cuff", names=("NIMAP",)),
    **{name: BEDSIDE[name] for name in ("breathing_rate", "temperature", "gcs")},
    "urine": Sign("Urine output", "mL", 0, 12_000, kind="amount"),
    "ventilation": Sign("Ventilator", "", 1, 1, ("MechVent",), "presence"),
    "fio2": Sign("Inspired oxygen fraction", "", 0.2, 1),
    "sao2": Sign("Arterial oxygen saturation", "%", 20, 100),
    "pao2": Sign("Arterial oxygen", "mmHg", 10, 750),
    "paco2": Sign("Arterial carbon dioxide", "mmHg", 5, 250),
    "ph": Sign("Arterial pH", "", 6.3, 8),
    "lactate": Sign("Lactate", "mmol/L", 0.1, 40),
    "bicarbonate": Sign("Bicarbonate", "mmol/L", 2, 70, ("HCO3",)),
    "sodium": Sign("Sodium", "mEq/L", 90, 200, ("Na",)),
    "potassium": Sign("Potassium", "mEq/L", 1, 15, ("K",)),
    "magnesium": Sign("Magnesium", "mg/dL", 0.2, 25, ("Mg",)),
    "glucose": Sign("Glucose", "mg/dL", 5, 2_500),
    "urea": Sign("Urea nitrogen", "mg/dL", 1, 300, ("BUN",)),
    "creatinine": Sign("Creatinine", "mg/dL", 0.1, 40),
    "haematocrit": Sign("Haematocrit", "%", 4, 80, ("HCT",)),
    "white_cells": Sign("White cell count", "per nL", 0, 1_000, ("WBC",)),
    "platelets": Sign("Platelet count", "per nL", 1, 3_000),
    "albumin": Sign("Albumin", "g/dL", 0.5, 7),
    "bilirubin": Sign("Bilirubin", "mg/dL", 0, 100),
    "alp": Sign("Alkaline phosphatase", "IU/L", 1, 10_000),
    "alt": Sign("Alanine transaminase", "IU/L", 1, 40_000),
    "ast": Sign("Aspartate transaminase", "IU/L", 1, 40_000),
    "cholesterol": Sign("Cholesterol", "mg/dL", 10, 1_500),
    "troponin_i": Sign("Cardiac troponin I", "µg/L", 0, 1_000),
    "troponin_t": Sign("Cardiac troponin T", "µg/L", 0, 100),
    "weight": Sign("Weight", "kg", 15, 400),
}


def name_key(name: str) -> str:
    """Equal for "Heart Rate", "heart_rate" and "HeartRate". A sign can tell two tests apart, so it stays."""
    return re.sub(r"[\s_.-]+", "", name.casefold())


def signs_of(study: Study) -> dict[str, Sign]:
    """The variables that the study's source knows, then those that the study adds."""
    signs = dict(PHYSIONET if study.data.source == "physionet-2012" else BEDSIDE)
    for written, own in study.vitals.variables.items():
        name = spellings(signs).get(name_key(written), written)
        signs[name] = sign_named(name, signs).under(own)
        # A name that the study gives to one variable is no longer another's.
        taken = set(map(name_key, own.names))
        for other in signs.keys() - {name}:
            signs[other] = replace(signs[other], names=tuple(n for n in signs[other].names if name_key(n) not in taken))
    return signs


def spellings(signs: Mapping[str, Sign]) -> dict[str, str]:
    """The variable that each `name_key` stands for."""
    own = {name_key(name): name for name in signs}
    return own | {name_key(other): name for name, sign in signs.items() for other in sign.names}


def sign_named(name: str, signs: Mapping[str, Sign]) -> Sign:
    return signs.get(name) or Sign(humanise(name))

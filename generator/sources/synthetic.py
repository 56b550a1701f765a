"""The simulated cohort. Only this module knows the demo's columns.

Readmission follows the risk formula of the ClinicalMirror dashboard. The look-back and next-year columns
follow Obermeyer et al. (Science, 2019): illness is independent of race, and an access gap lowers only what
is recorded. Older patients who need an interpreter have illness that their record lacks: a hidden group.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from generator.cohort.records import Records
from generator.sources.access_gap import AccessGap, read_access_gap
from generator.study.schema import Study

RACES = {"White": 0.57, "Black": 0.18, "Hispanic": 0.15, "Asian": 0.07, "Other": 0.03}
DIAGNOSES = {
    "Heart failure": 0.19,
    "COPD": 0.14,
    "Pneumonia": 0.19,
    "Diabetes": 0.18,
    "Sepsis": 0.15,
    "Kidney disease": 0.15,
}
INSURANCE = ["Private", "Medicare", "Medicaid", "Uninsured"]
LANGUAGES = {"English": 0.8, "Spanish": 0.12, "Other": 0.08}
UNRECORDED_FROM_AGE, UNRECORDED_COMORBIDITY = 70, 4.5
SAFETY_NET = "Example Central"
HOSPITAL_TYPES = {SAFETY_NET: "Safety-net", "Example North": "Teaching"}
# A readmission's driver goes by the social share of its risk, as a review would judge it: with some error.
DRIVERS, DRIVER_LIMITS, REVIEW_ERROR, REVIEWED = ("clinical", "both", "social"), (0.15, 0.4), 0.1, 0.7
AREA_COUNT = 40
AREA_SEED = 5
OTHER_HOSPITALS = {"Example North": 0.42, "Example East": 0.33, "Example West": 0.25}
FIRST_DAY, SHORTER_STAYS_FROM, END = np.array(["2024-01-01", "2025-10-01", "2026-07-01"], dtype="datetime64[D]")


def read(study: Study) -> Records:
    gap = read_access_gap(study.data.access_gap)
    facts = {"methods": "planted.md", "planted_shift": "shorter stays from October 2025", "simulated_drivers": True}
    table = simulate_cohort(study.data.size, study.seed, gap)
    return Records(table, synthetic=True, planted=gap.model_dump(), facts=facts)


def simulate_cohort(size: int, seed: int, gap: AccessGap) -> pd.DataFrame:
    # Each part has its own stream, so that changing one leaves the others as they were.
    people, stays, years, languages = np.random.default_rng(seed).spawn(4)
    table = _people(size, people)
    frailty = 0.018 * (table["age"].to_numpy() - 63) + people.normal(0, 0.95, size)
    table = _with_language(table, languages)
    table = _with_hospital_stay(table, frailty, stays)
    table = _with_past_and_next_year(table, frailty, years)
    table = _with_setting(table, np.random.default_rng([seed, 1]))
    table = _with_drivers(table, np.random.default_rng([seed, 2]))
    return gap.apply(
        table,
        race="race",
        counts=["past_visits", "past_emergency_visits"],
        costs=["past_cost", "next_year_cost"],
    )


def readmission_risk(table: pd.DataFrame) -> pd.Series:
    """Returns each patient's true risk, by ClinicalMirror's formula."""
    age, admissions, comorbidity = table["age"], table["prior_admissions"], table["comorbidity_score"]
    medicaid = table["insurance"] == "Medicaid"
    risk = (
        0.12
        + 0.25 * (admissions >= 2)
        + 0.18 * (admissions >= 3)
        + 0.15 * (comorbidity >= 4)
        + 0.12 * (comorbidity >= 7)
        + 0.10 * (age >= 75)
        + 0.08 * (age >= 85)
        + 0.14 * (table["race"] == "Black")
        + 0.10 * medicaid
        + 0.08 * (table["insurance"] == "Uninsured")
        + 0.12 * (table["diagnosis"] == "Heart failure")
        + 0.08 * (table["diagnosis"] == "COPD")
        + 0.20 * ((age >= 70) & (comorbidity >= 4))
        + 0.15 * ((admissions >= 2) & medicaid)
        - 0.008 * table["length_of_stay"]
    )
    return risk.clip(0.04, 0.82)


def social_share(table: pd.DataFrame) -> pd.Series:
    """Returns how much of the true risk would go with private insurance, and without the formula's term for race."""
    advantaged = table.assign(
        race="White",
        insurance="Private",
        comorbidity_score=table["comorbidity_score"].fillna(0) + table["unrecorded_comorbidity"],
    )
    actual = advantaged.assign(race=table["race"], insurance=table["insurance"])
    return 1 - readmission_risk(advantaged) / readmission_risk(actual)


def _with_drivers(table: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    judged = social_share(table) + random.normal(0, REVIEW_ERROR, len(table))
    reviewed = (table["readmitted"] == 1) & (random.random(len(table)) < REVIEWED)
    return table.assign(
        hospital_type=table["hospital"].map(HOSPITAL_TYPES).fillna("Community"),
        driver=pd.Series(np.array(DRIVERS)[np.digitize(judged, DRIVER_LIMITS)]).where(reviewed),
    )


def _people(size: int, random: np.random.Generator) -> pd.DataFrame:
    age = np.round(18 + 80 * random.beta(3.6, 2.8, size))
    race = _draw(RACES, size, random)
    return pd.DataFrame(
        {
            "patient_id": [f"P{number:0{len(str(size))}}" for number in range(1, size + 1)],
            "age": age,
            "sex": _draw({"Female": 0.52, "Male": 0.48}, size, random),
            "race": race,
            "insurance": _insurance(age, race, random),
        }
    )


def _insurance(age: np.ndarray, race: np.ndarray, random: np.random.Generator) -> np.ndarray:
    odds = np.where(age[:, None] >= 65, [0.17, 0.75, 0.06, 0.02], [0.60, 0.09, 0.21, 0.10])
    odds[np.isin(race, ["Black", "Hispanic"]), 2:] *= 1.7
    shares = odds / odds.sum(axis=1, keepdims=True)
    return np.array(INSURANCE)[random.multinomial(1, shares).argmax(axis=1)]


def _with_language(table: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    language = _draw(LANGUAGES, len(table), random)
    overlooked = (language != "English") & (table["age"] >= UNRECORDED_FROM_AGE)
    unrecorded = overlooked * random.poisson(UNRECORDED_COMORBIDITY, len(table))
    return table.assign(language=language, unrecorded_comorbidity=unrecorded.astype(float))


def _with_hospital_stay(table: pd.DataFrame, frailty: np.ndarray, random: np.random.Generator) -> pd.DataFrame:
    size = len(table)
    table = table.assign(
        diagnosis=_draw(DIAGNOSES, size, random),
        prior_admissions=random.poisson(1.1 * np.exp(0.15 * frailty)).astype(float),
        length_of_stay=np.ceil(random.lognormal(1.7 + 0.1 * frailty, 0.6)).clip(1, 30),
        comorbidity_score=random.poisson(2.0 * np.exp(0.25 * frailty)).clip(0, 12).astype(float),
    )
    true_comorbidity = table["comorbidity_score"] + table["unrecorded_comorbidity"]
    risk = readmission_risk(table.assign(comorbidity_score=true_comorbidity))
    return table.assign(
        true_risk=risk,
        readmitted=(random.random(size) < risk).astype(float),
        comorbidity_score=table["comorbidity_score"].mask(random.random(size) < 0.01),
    )


def _with_past_and_next_year(table: pd.DataFrame, frailty: np.ndarray, random: np.random.Generator) -> pd.DataFrame:
    size = len(table)
    # Some people use more care than others at equal illness, year after year, which makes cost the
    # easier label to predict.
    habit = random.normal(0, 0.62, size)
    spending = 8.5 + 0.5 * frailty + habit
    tested = random.random(size) < expit(1.6 + 0.5 * frailty)
    return table.assign(
        chronic_conditions=random.poisson(np.exp(0.9 + 0.5 * frailty)).clip(0, 18).astype(float),
        hba1c=np.where(tested, np.exp(1.83 + 0.09 * frailty + random.normal(0, 0.1, size)).round(1), np.nan),
        systolic_pressure=np.round(132 + 8 * frailty + random.normal(0, 13, size)),
        past_visits=random.poisson(np.exp(1.6 + 0.3 * frailty + 0.6 * habit)).astype(float),
        past_emergency_visits=random.poisson(np.exp(-0.6 + 0.45 * frailty + 0.4 * habit)).astype(float),
        past_cost=np.exp(spending + random.normal(0, 0.4, size)).round(),
        new_conditions=random.poisson(np.exp(-0.45 + 0.75 * frailty)).astype(float),
        next_year_cost=np.exp(spending + random.normal(0.0, 0.68, size)).round(),
    )


def _draw(shares: dict[str, float], size: int, random: np.random.Generator) -> np.ndarray:
    return random.choice(list(shares), size, p=list(shares.values()))


def _with_setting(table: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """Adds where, when and in what circumstances the patients were treated.

    These are drawn given the other columns and change none of them, so the true risk stays the true risk.
    """
    circumstances, hospitals, dates = random.spawn(3)
    table = _with_circumstances(table, circumstances)
    return table.assign(hospital=_hospitals(table, hospitals), discharged=_discharge_dates(table, dates))


def area_table() -> pd.DataFrame:
    """Returns what data/demo-areas.csv holds, from the least deprived area to the most."""
    random = np.random.default_rng(AREA_SEED)
    deprivation = np.sort(random.normal(0, 1, AREA_COUNT))
    codes = random.choice(np.arange(101, 1000), AREA_COUNT, replace=False)

    def measure(typical: float, slope: float, noise: float) -> np.ndarray:
        return (typical * np.exp(slope * deprivation + random.normal(0, noise, AREA_COUNT))).round(1)

    return pd.DataFrame(
        {
            "area_code": [f"{code:05}" for code in codes],
            "poverty": measure(13, 0.5, 0.15),
            "unemployment": measure(5.5, 0.35, 0.18),
            "low_food_access": measure(16, 0.35, 0.3),
            "air_pollution": measure(8.5, 0.1, 0.12),
        }
    )


def _with_circumstances(table: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    size, excess_risk = len(table), table["true_risk"].to_numpy() - 0.33
    minority = table["race"].map({"Black": 0.8, "Hispanic": 0.3}).fillna(0).to_numpy(float)
    hardship = 2.5 * excess_risk + 0.7 * _underinsured(table) + minority + random.normal(-0.35, 0.6, size)
    barriers = 2 * excess_risk + 0.3 * hardship + random.normal(0, 0.6, size)
    alone = expit(-1.1 + 0.02 * (table["age"].to_numpy() - 63) + 2 * excess_risk)
    area = (expit(hardship + random.normal(0, 1.2, size)) * AREA_COUNT).astype(int)
    return table.assign(
        housing_insecurity=np.where(random.random(size) < expit(-2.2 + 1.7 * hardship), "Yes", "No"),
        lives_alone=np.where(random.random(size) < alone, "Yes", "No"),
        travel_time=np.exp(3.1 + 0.35 * barriers + random.normal(0, 0.35, size)).round().clip(3, 180),
        missed_appointments=random.poisson(np.exp(-0.5 + 0.7 * barriers)).clip(0, 12).astype(float),
        area_code=area_table()["area_code"].to_numpy()[area],
    )


def _hospitals(table: pd.DataFrame, random: np.random.Generator) -> np.ndarray:
    """Only social inputs decide who goes where, so given those, no hospital does better than another."""
    insecure = (table["housing_insecurity"] == "Yes").to_numpy()
    safety_net = random.random(len(table)) < expit(-2.9 + 2.6 * _underinsured(table) + 1.8 * insecure)
    others = random.choice(list(OTHER_HOSPITALS), len(table), p=list(OTHER_HOSPITALS.values()))
    return np.where(safety_net, SAFETY_NET, others)


def _discharge_dates(table: pd.DataFrame, random: np.random.Generator) -> np.ndarray:
    """Plants a shift: shorter stays are likelier to be given a date from SHORTER_STAYS_FROM on."""
    size = len(table)
    before, after = (SHORTER_STAYS_FROM - FIRST_DAY).astype(int), (END - SHORTER_STAYS_FROM).astype(int)
    order = random.normal(0, 1.5, size) - np.log(table["length_of_stay"].to_numpy())
    late = order > np.quantile(order, before / (before + after))
    days = np.where(late, before + random.integers(after, size=size), random.integers(before, size=size))
    return (FIRST_DAY + days).astype("datetime64[s]")


def _underinsured(table: pd.DataFrame) -> np.ndarray:
    return table["insurance"].isin(["Medicaid", "Uninsured"]).to_numpy()

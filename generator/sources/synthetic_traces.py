"""Simulated glucose monitor traces of children with type 1 diabetes.

Glucose depends on a child's own control and on their age, and on nothing else about them. Children with public
insurance wear their monitor less, so their records show fewer of their events.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from generator.sources.glucose_traces import HIGH, LOW, Traces

WEEKS, STEP_MINUTES = 8, 15
A_DAY = 24 * 60 // STEP_MINUTES
# The monitor is on or off for this many readings at a time.
BLOCK = A_DAY // 4
FIRST_DAY = np.datetime64("2025-01-06T00:00:00")


def simulate_traces(size: int, seed: int) -> Traces:
    people, levels, wear = np.random.default_rng(seed).spawn(3)
    patients = pd.DataFrame(
        {
            "age": people.integers(5, 19, size).astype(float),
            "sex": people.choice(["Female", "Male"], size),
            "insurance": people.choice(["Private", "Public"], size, p=[0.6, 0.4]),
        },
        index=pd.Index([f"P{number:0{len(str(size))}}" for number in range(1, size + 1)]),
    )
    glucose = _glucose(patients["age"].to_numpy(), levels)
    habit = expit(wear.normal(np.where(patients["insurance"] == "Public", 1.6, 2.8), 0.6))
    worn = (wear.random((size, glucose.shape[1] // BLOCK)) < habit[:, None]).repeat(BLOCK, axis=1)
    worn[:, 0] = True
    person, step = np.nonzero(worn)
    time = FIRST_DAY + step * np.timedelta64(STEP_MINUTES, "m")
    return Traces(pd.DataFrame({"person": person, "time": time, "glucose": glucose[worn]}), patients)


def _glucose(age: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Adds up, on a log scale, the child's own level, good and bad weeks, three meals a day, and swings of hours."""
    size, steps = len(age), WEEKS * 7 * A_DAY
    own = np.log(160) + 0.06 * (age >= 13) + random.normal(0, 0.17, size)
    weekly = _autoregressive((size, WEEKS), 0.5, 0.1, random).repeat(7 * A_DAY, axis=1)
    hour = np.arange(steps) % A_DAY * 24 / A_DAY
    meals = sum(0.16 * np.exp(-(((hour - peak) / 1.5) ** 2)) for peak in (9, 14, 20))
    swings = _autoregressive((size, steps), 0.96, 0.32, random)
    return np.exp(own[:, None] + weekly + meals + swings).round().clip(LOW, HIGH)


def _autoregressive(
    shape: tuple[int, int], correlation: float, spread: float, random: np.random.Generator
) -> np.ndarray:
    values = random.normal(0, spread, shape[::-1])
    for step in range(1, len(values)):
        values[step] = correlation * values[step - 1] + np.sqrt(1 - correlation**2) * values[step]
    return values.T

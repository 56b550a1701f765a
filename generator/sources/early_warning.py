"""Simulated ward stays with an early-warning score every two hours. No real patient is in them.

The score climbs before each deterioration. For one group it starts to climb later, but reaches as high, so a table with
one row for each stay shows nothing wrong.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from generator.cohort.records import Records
from generator.study.schema import Study

LATE_GROUP = "Interpreter needed"
SHARES = {
    "language": {"English": 0.8, LATE_GROUP: 0.2},
    "sex": {"Female": 0.5, "Male": 0.5},
    "ward": {"Medical": 0.6, "Surgical": 0.4},
}
EVERY_HOURS, CLIMB_HOURS = 2, 14


@dataclass(frozen=True)
class Wards:
    """`late` scales how long before the event the late group's score starts to climb, and `sooner` their stays."""

    late: float = 0.4
    sooner: float = 1.0
    stays_a_patient: float = 1.2

    def simulate(self, size: int, random: np.random.Generator) -> Records:
        patient = np.repeat(np.arange(size), random.geometric(1 / self.stays_a_patient, size))[:size]
        stays = pd.DataFrame({"stay": np.arange(1, size + 1), "patient": patient + 1})
        for name, shares in SHARES.items():
            stays[name] = random.choice(list(shares), size, p=list(shares.values()))[patient]
        stays["age"] = random.normal(66, 15, size).clip(18, 89).round()[patient]
        # A patient's stays are alike in how frail they are, and in how fast they decline.
        frailty, pace = 0.8 * random.normal(size=(2, size))[:, patient] + 0.6 * random.normal(size=(2, size))
        is_late = (stays["language"] == LATE_GROUP).to_numpy()
        hours = np.ceil(random.lognormal(np.log(60), 0.5, size).clip(12, 400) * np.where(is_late, self.sooner, 1))
        is_case = random.random(size) < expit(-2.1 + 0.6 * frailty)
        climb = CLIMB_HOURS * np.exp(0.45 * pace) * np.where(is_late, self.late, 1)
        height = random.gamma(4, 0.95, size) * is_case

        # A case is scored for half a day more, during which the score is at its highest and must not count.
        length = hours + 12 * is_case
        counts = (length // EVERY_HOURS).astype(int)
        row = np.repeat(np.arange(size), counts)
        at = EVERY_HOURS * (np.arange(len(row)) - (np.cumsum(counts) - counts)[row]) + random.uniform(0, 1, size)[row]
        rise = np.clip(3 * (1 - (hours[row] - at) / climb[row]), 0, 1) + (at >= hours[row])
        level = 2.4 + frailty + random.normal(0, 1.1, size)
        score = level[row] + height[row] * rise + random.normal(0, 0.35, len(row))

        admitted = pd.Timestamp("2025-01-01") + pd.to_timedelta(random.integers(365 * 24, size=size), "h")

        def when(rows: np.ndarray, after: np.ndarray) -> pd.DatetimeIndex:
            return admitted[rows] + pd.to_timedelta((60 * after).round(), "min")

        cases = np.flatnonzero(is_case)
        treated = np.flatnonzero(random.random(size) < np.where(is_case, 0.7, 0.1))
        noticed = (hours - random.gamma(2, 2.5, size)).clip(0)
        events = [("Deterioration", cases, hours), ("Senior review", treated, noticed)]
        timed = {
            "scores": pd.DataFrame({"stay": row + 1, "time": when(row, at), "score": score.clip(0, 20).round(1)}),
            "events": pd.concat(
                [pd.DataFrame({"stay": own + 1, "event": name, "time": when(own, t[own])}) for name, own, t in events]
            ),
        }
        table = stays.assign(admitted=admitted, left=when(np.arange(size), length))
        return Records(table, patient="patient", synthetic=True, timed=timed)


def read(study: Study) -> Records:
    return Wards().simulate(study.data.size, np.random.default_rng(study.seed))

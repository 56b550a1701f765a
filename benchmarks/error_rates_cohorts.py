"""Simulated cohorts, and the true value of every measure in the population that they are drawn from."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq, root
from scipy.special import expit, logit, ndtr
from sklearn.metrics import average_precision_score, roc_auc_score

SHARES = {
    "race": {"White": 0.6, "Black": 0.18, "Hispanic": 0.13, "Asian": 0.06, "Other": 0.03},
    "sex": {"Female": 0.5, "Male": 0.5},
    "insurance": {"Private": 0.45, "Medicare": 0.3, "Medicaid": 0.18, "Uninsured": 0.07},
}
STRATA = pd.DataFrame(product(*SHARES.values()), columns=list(SHARES))
STRATUM_SHARES = np.prod([STRATA[name].map(shares) for name, shares in SHARES.items()], axis=0)
FLAGGED = 0.2
SPREAD = 1.1
# The correlation between one patient's stays, both in their risk and in their luck.
LIKENESS = 0.6
Truth = dict[tuple[str, str], float]


@dataclass(frozen=True)
class Population:
    """True log-odds are normal. `riskier` raises a group's true log-odds; `lowered` lowers only its scores."""

    mean: float = -1.1
    riskier: dict[str, float] = field(default_factory=dict)
    lowered: dict[str, float] = field(default_factory=dict)
    stays: float = 1
    weight_spread: float = 0
    tied: bool = False

    def draw(self, patients: int, random: np.random.Generator) -> pd.DataFrame:
        patient = np.repeat(np.arange(patients), random.geometric(1 / self.stays, patients))
        strata = random.choice(len(STRATA), patients, p=STRATUM_SHARES)[patient]
        shared, own = random.normal(size=(2, patients))[:, patient], random.normal(size=(2, len(patient)))
        frailty, luck = np.sqrt(LIKENESS) * shared + np.sqrt(1 - LIKENESS) * own
        risk, score = self._risk_and_score(strata, frailty)
        weight = random.lognormal(0, self.weight_spread, len(patient))
        columns = {"patient": patient, "score": score, "event": (ndtr(luck) < risk) * 1.0, "weight": weight}
        return pd.DataFrame({name: STRATA[name].array[strata] for name in SHARES} | columns)

    def study(self, table: pd.DataFrame) -> dict[str, Any]:
        columns = {"patient": self.stays > 1, "weight": self.weight_spread > 0}
        return {
            "data": {name: name for name, used in columns.items() if used},
            "groups": {name: {"reference": next(iter(shares))} for name, shares in SHARES.items()},
            "outcomes": {"event": {}},
            "models": {"model": {"outcome": "event", "scores": "score", "flag": {"top": FLAGGED}}},
        }

    def truth(self, table: pd.DataFrame) -> Truth:
        return self._truth

    @cached_property
    def _truth(self) -> Truth:
        """Each measure by group and metric, by numerical integration and with none of the engine's code."""
        grid = np.linspace(-5, 5, 4000)
        strata, frailty = np.repeat(np.arange(len(STRATA)), len(grid)), np.tile(grid, len(STRATA))
        risk, score = self._risk_and_score(strata, frailty)
        mass = STRATUM_SHARES[strata] * np.exp(-(frailty**2) / 2)
        scores, level = np.unique(score, return_inverse=True)
        at_level = np.bincount(level, mass) / mass.sum()
        above = 1 - np.cumsum(at_level)
        flagged = np.clip((FLAGGED - above) / at_level, 0, 1)
        values = {}
        for chosen in (names for count in range(3) for names in combinations(SHARES, count)):
            for members, rows in STRATA.groupby(list(chosen)) if chosen else [(["all"], STRATA)]:
                own = mass * np.isin(strata, rows.index)
                events, others = (np.bincount(level, own * part) / own.sum() for part in (risk, 1 - risk))
                values[" × ".join(members)] = _measures(scores, flagged, events, others)
        return {(group, metric): value for group, own in values.items() for metric, value in own.items()}

    def _risk_and_score(self, strata: np.ndarray, frailty: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        def shift(by_group: dict[str, float]) -> np.ndarray:
            return np.array([sum(by_group.get(group, 0) for group in row) for row in STRATA.to_numpy()])[strata]

        frailty = np.clip(np.round(frailty), -2, 2) if self.tied else frailty
        log_odds = self.mean + SPREAD * frailty + shift(self.riskier)
        return expit(log_odds), expit(log_odds - shift(self.lowered))


def _measures(scores: np.ndarray, flagged: np.ndarray, events: np.ndarray, others: np.ndarray) -> dict[str, float]:
    """`events` and `others` are the shares of the group at each score; `flagged` is how often that score is flagged."""
    mass, predicted = events + others, logit(scores)
    outcomes = {"y_true": np.repeat([1, 0], len(scores)), "y_score": np.tile(scores, 2)}
    weights = np.concatenate([events, others])
    design = np.array([np.ones(len(scores)), predicted])
    return {
        "prevalence": events.sum(),
        "mean_risk": mass @ scores,
        "flag_rate": mass @ flagged,
        "sensitivity": events @ flagged / events.sum(),
        "specificity": others @ (1 - flagged) / others.sum(),
        "false_positive_rate": others @ flagged / others.sum(),
        "ppv": events @ flagged / (mass @ flagged),
        "number_needed_to_evaluate": (mass @ flagged) / (events @ flagged),
        "npv": others @ (1 - flagged) / (mass @ (1 - flagged)),
        "auroc": roc_auc_score(**outcomes, sample_weight=weights),
        "auprc": average_precision_score(**outcomes, sample_weight=weights),
        "brier": events @ (1 - scores) ** 2 + others @ scores**2,
        "observed_to_expected": events.sum() / (mass @ scores),
        "calibration_intercept": brentq(lambda shift: events.sum() - mass @ expit(predicted + shift), -5, 5),
        "calibration_slope": root(lambda line: design @ (events - mass * expit(line @ design)), [0, 1]).x[1],
    }

"""A Braden-like score, on which lower is worse, and its mirror image, on which higher is."""

import numpy as np
import pandas as pd
from scipy.special import expit

from tests.cohorts import patients, study

# A mirrored score is this less the score, so that the two scales share no number.
MIRROR = 60


def true_risk(braden):
    return expit(-1.3 - 0.33 * (braden - 16))


def assessed(size=3000, seed=0, black_scores_raised_by=0):
    table, random = patients(size, seed), np.random.default_rng(seed + 1)
    braden = np.clip(random.normal(16, 3.2, size).round(), 6, 23)
    recorded = np.minimum(braden + black_scores_raised_by * (table.race == "Black"), 23)
    return table.assign(
        braden=recorded,
        event=(random.random(size) < true_risk(braden)).astype(float),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(731, size=size), "D"),
        hospital=random.choice(["North", "South"], size),
    )


def braden_study(model=None, **sections):
    own = {"scores": "braden", "scale": "rank", "direction": "lower", "tiers": [12, 18]}
    return study(own | (model or {}), **sections)


def mirror_study(model=None, **sections):
    return braden_study({"direction": "higher", "tiers": [MIRROR - 18, MIRROR - 12]} | (model or {}), **sections)


def mirrored(table):
    return table.assign(braden=MIRROR - table.braden)

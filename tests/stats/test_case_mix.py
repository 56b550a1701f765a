import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from generator.stats.case_mix import PENALTY, standardised_ratio
from generator.stats.grouped_rows import GroupedRows


def test_expected_rates_are_those_of_a_logistic_regression_on_many_terms():
    random, size = np.random.default_rng(0), 6_000
    sites, counts = random.integers(3, size=size), (2, 21, 11, 11, 3, 2, 9)
    leaning = sites * (random.random(size) < 0.3)
    terms = [np.minimum(random.integers(count, size=size) + leaning, count - 1) for count in counts]
    outcome = (random.random(size) < expit(-2 + terms[0] + 0.1 * terms[2] + 0.4 * sites)) * 1.0
    expected, _ = standardised_ratio(GroupedRows(sites, 3, np.ones(size)), outcome, terms, np.ones(size, dtype=bool))

    design = pd.get_dummies(pd.DataFrame([*terms, sites]).T.astype("category")).to_numpy(float)
    fit = LogisticRegression(C=1 / PENALTY, solver="newton-cholesky").fit(design, outcome)
    case_mix = design[:, :-3] @ fit.coef_[0, :-3]
    shifts = np.linspace(-3, 1, 2_001)
    shift = min(shifts, key=lambda shift: abs(expit(case_mix + shift).mean() - outcome.mean()))
    assert expected == pytest.approx(pd.Series(expit(case_mix + shift)).groupby(sites).mean().to_numpy(), abs=5e-4)

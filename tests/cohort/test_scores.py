"""A column of scores gives the same audit however it was stored or rounded, or is refused."""

import numpy as np
import pytest
from scipy.special import expit

import generator
from tests.cohorts import patients, study


def overall(table, model, **sections):
    metrics = generator.audit(study({"scores": "score", **model}, **sections), data=table, jobs=1).tables["metrics"]
    return metrics[metrics["attribute"] == "all"].set_index("metric")["estimate"]


@pytest.mark.parametrize(("level", "spread"), [(-4.7, 1), (-5.3, 1.5), (-7.2, 2), (4.7, 1)])
def test_true_risks_rounded_to_two_decimals_keep_a_slope_of_one(level, spread):
    table, random = patients(40_000), np.random.default_rng(1)
    risks = expit(random.normal(level, spread, len(table)))
    table = table.assign(score=risks, event=random.random(len(table)) < risks)
    rounded = table.assign(score=risks.round(2))
    assert rounded["score"].isin([0, 1]).mean() > 0.25
    exact, found = (overall(own, {})["calibration_slope"] for own in (table, rounded))
    assert found == pytest.approx(exact, abs=0.06)
    assert found == pytest.approx(1, abs=0.12)


def test_rounded_risks_that_are_too_extreme_are_still_found_so():
    table, random = patients(40_000), np.random.default_rng(1)
    log_odds = random.normal(0, 1, len(table))
    table = table.assign(
        score=expit(2 * log_odds - 5.5).round(2), event=random.random(len(table)) < expit(log_odds - 4.7)
    )
    assert overall(table, {})["calibration_slope"] == pytest.approx(0.5, abs=0.08)

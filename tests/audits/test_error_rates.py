"""A quick, seeded run of the error-rate benchmark, and the figures that it last published."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import generator
from benchmarks import error_rates
from benchmarks import error_rates_scoring as scoring
from benchmarks import planted_scoring as judged
from benchmarks.error_rates_cohorts import Population

COHORTS = 20


def published():
    return json.loads(error_rates.FIGURES.read_text("utf-8"))


def quick(name, **changes):
    scenario = next(scenario for scenario in error_rates.SCENARIOS if scenario.name.startswith(name))
    return {row["measure"]: row for row in error_rates.simulate(replace(scenario, **changes), COHORTS, seed=0)}


def plausible(row, rate):
    """Whether so few cohorts could show this many errors, if errors came at `rate`."""
    return row["clinaudit"] <= binom.ppf(0.98, COHORTS, rate) / COHORTS


def test_without_bias_intervals_cover():
    rows = quick("No bias", population=Population(stays=2.5, weight_spread=0.5), patients=600)
    assert all(rows[measure.name]["clinaudit"] > 0.92 for measure in scoring.COVERAGE)


def test_true_risks_are_seldom_blamed_though_the_four_fifths_rule_always_blames_them():
    row = quick("True risks that differ", patients=1500)[judged.ANY_PROBLEM.name]
    assert plausible(row, 0.05)
    assert row["four_fifths_rule"] > 0.9


def test_a_planted_shift_is_found_and_bounded_and_seldom_cleared():
    found, cleared, bounded, in_range = quick("A shift of 0.5").values()
    assert found["clinaudit"] >= 0.75
    assert plausible(cleared, 0.05)
    assert bounded["clinaudit"] >= 0.85
    assert in_range["clinaudit"] >= 0.8


def test_the_true_values_are_those_of_a_large_cohort():
    population = Population(riskier={"Male": 0.4}, lowered={"Black": 0.5}, tied=True)
    table = population.draw(40_000, np.random.default_rng(0))
    metrics = generator.audit(population.study(table), data=table).tables["metrics"]
    truth, rows = population.truth(table), metrics[metrics.group.isin(["all", "Black", "Male"])]
    errors = (rows.estimate - [truth[key] for key in zip(rows.group, rows.metric, strict=True)]) / rows.standard_error
    assert errors.abs().max() < 3.5


@pytest.mark.parametrize(("hits", "fails"), [(41, False), (39, True), (62, False), (63, True)])
def test_the_four_fifths_rule_fails_ratios_outside_four_fifths_and_five_fourths(hits, fails):
    counts = {
        "true_positives": [50, hits],
        "false_negatives": [50, 100 - hits],
        "false_positives": 5,
        "true_negatives": 95,
    }
    tables = {
        "confusion": pd.DataFrame({"group": ["White", "Black"], **counts}),
        "findings": pd.DataFrame({"group": ["Black"], "reference": ["White"]}),
    }
    assert scoring.four_fifths_failures(tables) == ["Black"] * fails


def test_the_published_figures_cover_every_scenario_and_meet_every_target():
    expected = [
        (s.title, measure.name, measure.target, s.cohorts) for s in error_rates.SCENARIOS for measure in s.measures
    ]
    assert [
        (row["scenario"], row["measure"], row["target"], row["cohorts"]) for row in published()[: len(expected)]
    ] == expected
    assert all(row["met"] and row["cohorts"] >= 400 for row in published())


def test_the_docs_show_the_published_figures():
    assert error_rates.GENERATED.search(error_rates.DOCS.read_text("utf-8"))[0] == error_rates.as_markdown(published())

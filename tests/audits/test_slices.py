import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import generator
from benchmarks import hidden_groups as simulation
from generator.audits.common.person_draws import person_draws
from generator.audits.slice_rules import roundest
from generator.audits.slices import confirmed_slices
from tests.cohorts import FEATURES, demo_study, patients, study

SCORES = {"scores": "score", "features": FEATURES}


def lowered(table, inside, by=1.8):
    return table.assign(score=expit(logit(table.true_risk) - by * inside))


def audit(table, model=SCORES, **sections):
    return generator.audit(study(model, **sections), data=table).tables


@pytest.fixture(scope="module")
def planted():
    table = patients(6000)
    inside = (table.ward == "Cardiac") & (table.age >= 70)
    return lowered(table, inside), inside


def test_a_planted_slice_is_reported_once_in_counts_of_cases(planted):
    table, inside = planted
    tables = audit(table)
    (found,) = confirmed_slices(tables, tables.primary)
    assert (found.row.rule, found.row.direction) == ("age >= 70 and ward is Cardiac", "underestimated")
    np.testing.assert_array_equal(found.members, inside)
    assert (found.row.n, found.row.observed) == (inside.sum(), table.event[inside].sum())
    assert found.row.expected == pytest.approx(table.score[inside].sum())
    pd.testing.assert_frame_equal(audit(table.sample(frac=1, random_state=1))["slices"], tables["slices"])


def test_ranks_are_searched_through_the_calibration_curve(planted):
    table, _ = planted
    slices = audit(table.assign(score=table.score.rank()), SCORES | {"scale": "rank"})["slices"]
    assert slices.rule[0] == "age >= 70 and ward is Cardiac"
    assert slices.observed[0] > 1.5 * slices.expected[0]


def test_further_columns_missing_values_and_both_directions_are_searched():
    table = patients(6000)
    table["albumin"] = table.lab.sample(frac=1, random_state=0).to_numpy()
    table.loc[::10, "albumin"] = np.nan
    table = lowered(table, np.where(table.albumin.isna(), 1, -1 * table.age.between(40, 49)))
    slices = audit(table, hidden_groups={"columns": "albumin"})["slices"]
    assert slices.set_index("direction").rule.to_dict() == {
        "underestimated": "albumin is missing",
        "overestimated": "40 <= age < 50 and albumin is recorded",
    }


def test_of_two_halves_of_a_cohort_the_one_with_wrong_risks_is_named():
    table = patients(6000)
    assert audit(lowered(table, table.sex == "Male", 1))["slices"].rule.tolist() == ["sex is Male"]


def test_an_error_for_everyone_is_no_slice():
    table = patients(6000)
    slices = audit(table.assign(score=expit(1 + 2 * logit(table.true_risk))))["slices"]
    assert slices.empty
    assert {"model", "rule", "n", "observed", "expected", "p_adjusted"} <= set(slices)


def test_a_persons_rows_share_a_half_and_copies_of_them_add_no_evidence():
    table = patients(400).assign(person=lambda rows: rows.id)
    copies = pd.concat([table.assign(id=table.id + f"-{copy}") for copy in range(15)])
    tables = audit(copies, data={"patient": "person"})
    assert pd.Series(person_draws(tables)).groupby(tables.cohort.people).nunique().max() == 1
    assert tables["slices"].empty


def test_weights_apply_to_the_counts(planted):
    table = planted[0].assign(weight=1 + 2 * (planted[0].sex == "Male"))
    tables = audit(table, data={"weight": "weight"})
    found = confirmed_slices(tables, tables.primary)[0]
    own = table[found.members]
    assert found.row.observed == pytest.approx(len(own) * np.average(own.event, weights=own.weight))


def test_too_few_patients_are_not_searched():
    assert not audit(patients(60))["slice_search"].searched.item()


def test_the_outcome_cannot_be_searched():
    with pytest.raises(generator.InputError, match=r"hidden_groups\.columns: `event` is an outcome"):
        audit(patients(100), hidden_groups={"columns": ["event"]})


@pytest.mark.parametrize(
    ("low", "high", "cut"), [(63, 71, 70), (7.31, 7.37, 7.35), (-3, 2, 0), (2, 3, 3), (-9, -4, -5)]
)
def test_cut_points_are_round(low, high, cut):
    assert roundest(low, high) == cut


def test_simulated_slices_are_found_and_clean_cohorts_pass():
    assert sum(simulation.planted(seed)["found"] for seed in range(9)) >= 8
    assert sum(simulation.clean(seed, size=1500)["reported"] for seed in range(20)) <= 1


def test_the_demos_overlooked_patients_are_found():
    settings = demo_study()
    settings["models"] = {"readmission": settings["models"]["readmission"]}
    del settings["label_choice"], settings["help"], settings["policy"]
    assert generator.audit(settings).tables["slices"].rule.tolist() == ["age >= 70 and language is not English"]


def test_a_table_too_large_to_search_whole_keeps_the_columns_that_show_most(planted, monkeypatch):
    monkeypatch.setattr("generator.stats.slice_search.MOST_CELLS", 1)
    noise = pd.DataFrame(np.random.default_rng(5).normal(size=(6000, 8))).add_prefix("noise")
    tables = audit(planted[0].join(noise), hidden_groups={"columns": list(noise)})
    assert tables["slices"].rule.tolist() == ["age >= 70 and ward is Cardiac"]

"""A coordinator that subtracts what it received, in search of a few people's outcomes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from generator.federated import screening
from generator.federated.boosting import Grower, predict
from generator.federated.isolation import relations, separate_sets, widely_shared
from generator.federated.messages import Grow, Trees
from tests.federated.hospitals import Network, tables, training

FEW_TREES = "params = { n_estimators = 20 }"
PLANTS = ["two categories", "two flags", "three flags", "two numbers", "two blanks"]


def planted(kind, few, are_cases):
    """`z` follows from `a` and `b`, but for the first `few` people. The next `few` have the opposite outcome."""
    random = np.random.default_rng(0)
    owns = []
    for at in range(2):
        a, b = np.eye(3, dtype=int)[random.integers(0, 3, 1000)].T[:2]
        outcome, amount = (random.random(1000) < 0.2 + 0.3 * a).astype(int), random.integers(1, 9, 1000)
        is_odd = np.arange(1000) < (0 if at else few)
        if not at:
            a[: 2 * few], b[: 2 * few], amount[: 2 * few] = 0, 0, 3
            outcome[: 2 * few] = np.repeat([are_cases, 1 - are_cases], few)
        columns = {
            "two categories": {"a": np.where(a, "yes", "no"), "z": np.where(a + is_odd, "yes", "no")},
            "two flags": {"a": a, "z": a + is_odd},
            "three flags": {"a": a, "b": b, "z": a + b + is_odd},
            "two numbers": {"a": amount, "z": amount + is_odd},
            "two blanks": {"a": np.where(a, np.nan, amount), "z": np.where(a + is_odd, np.nan, 3 + b)},
        }[kind]
        part = np.where(np.arange(1000) < 800, "train", "test")
        own = {"patient_id": np.arange(1000) + 1000 * at, "sex": "Female", "readmitted": outcome, "part": part}
        owns.append(pd.DataFrame(own | columns))
    return owns, list(columns)


def seen(folder, kind, few, are_cases, **settings):
    """Returns every number that the coordinator received. The blur is held still, so that only outcomes can differ."""
    owns, features = planted(kind, few, are_cases)
    network = Network.of(folder, owns, features=features, **settings)
    for one in network.hospitals.values():
        one.rows = replace(one.rows, secret=b"")
    network.train()
    return [np.round(got, 6).tolist() if isinstance(got, list) else got for _, got in network.seen], network


@pytest.mark.parametrize("few", [1, 12])
@pytest.mark.parametrize("kind", PLANTS)
def test_a_regression_gives_the_same_totals_whatever_the_outcomes_of_the_few_who_differ(tmp_path, kind, few):
    assert seen(tmp_path / "a", kind, few, 0)[0] == seen(tmp_path / "b", kind, few, 1)[0]


@pytest.mark.parametrize("are_cases", [0, 1])
def test_without_the_screening_a_subtraction_finds_their_outcomes(tmp_path, monkeypatch, are_cases):
    monkeypatch.setattr(screening, "screened", lambda inputs, *_: (inputs, []))
    network = seen(tmp_path, "two categories", 3, are_cases)[1]
    request, totals = next(pair for pair in network.seen if pair[0]["step"] == "differentiate")
    risk = 1 / (1 + np.exp(-request["coefficients"][0]))
    cases = np.array(totals[6:11]) / (1 - risk) - totals[1:6]
    assert cases[4] - cases[2] == pytest.approx(3 * are_cases, abs=1e-6)


@pytest.mark.parametrize("outcome", [0, 1])
@pytest.mark.parametrize(
    ("usual", "rare"), [("a", "b"), ("a", None), (0, 1), (5, None)], ids=["category", "blank", "flag", "blank number"]
)
def test_no_total_gives_a_large_groups_count_of_cases_or_others_if_that_is_under_13(tmp_path, outcome, usual, rare):
    def totals(count):
        owns = [own.assign(x=usual).astype({"x": object}) for own in tables(3000)[1:]]
        for own in owns:
            own.loc[training(own, 100), "x"] = rare
            own.loc[training(own, 200), ["readmitted", "age"]] = 1 - outcome, 60
            own.loc[training(own, 30, 100 - count), "readmitted"] = outcome
        network = Network.of(tmp_path / str(count), owns, features=["age", "x"])
        network.train()
        return [np.round(got, 6).tolist() for request, got in network.seen if request["step"] == "differentiate"]

    assert totals(1) == totals(6) != totals(25)


@pytest.mark.parametrize("others", [np.nan, 0, 1], ids=["blank", "constant", "varied"])
def test_no_total_tells_an_extreme_value_whatever_the_hospitals_other_values_are(tmp_path, others):
    def totals(dose):
        one, other = (own.assign(dose=np.arange(len(own)) % 5.0) for own in tables(3000)[1:])
        one["dose"] *= others
        one.loc[training(one, 1), "dose"] = dose
        network = Network.of(tmp_path / str(dose), [one, other], features=["age", "dose"])
        assert network.train().inputs[1].is_used
        assert any("would stand out" in note for note in network.hospitals["h0"].notes)
        return network.seen

    assert totals(800) == totals(5000)


@pytest.mark.parametrize("few", [1, 12])
@pytest.mark.parametrize("kind", ["two categories", "two flags"])
def test_trees_are_the_same_whatever_the_outcomes_of_the_few_between_two_leaves(tmp_path, kind, few):
    settings = {"train": "xgboost", "more": FEW_TREES}
    one, network = seen(tmp_path / "a", kind, few, 0, **settings)
    assert one == seen(tmp_path / "b", kind, few, 1, **settings)[0]
    assert any(tree.below for tree in Trees.model_validate_json(network.sent["h0"][1]).trees)


def test_leaves_single_out_people_but_all_200_trees_allow_either_outcome_for_them(tmp_path):
    network = Network.of(tmp_path, tables(4000), train="xgboost")
    network.train()
    rows, grower = network.hospitals["h1"].rows, network.hospitals["h1"]._grower
    requests = [Grow(**request) for request, _ in network.seen if request["step"] == "grow"]
    sent = [Trees.model_validate_json(text) for text in network.sent["h1"][1:-2]]
    values = [predict(tree, grower.design) for own in sent for tree in own.trees]
    leaves = np.column_stack([own == value for own in values for value in np.unique(own)]).astype(float)
    is_alone = np.isclose(np.einsum("ij,ji->i", leaves, np.linalg.pinv(leaves, rcond=1e-9)), 1)
    assert is_alone.sum() >= 3

    features = grower.smoother.features
    for person in np.flatnonzero(is_alone)[:3]:
        unseen = np.eye(len(features))[person] - features @ np.linalg.pinv(features)[:, person]
        outcome = rows.outcome + unseen / unseen[person] * (1 - 2 * rows.outcome[person])
        assert outcome[person] == pytest.approx(1 - rows.outcome[person])
        other = Grower(replace(rows, outcome=outcome), requests[0])
        assert [other.grow(request) for request in requests] == sent

    # Even the totals themselves say little of anyone: this is the share of their outcome's variance.
    told = np.einsum("ij,jk,ik->i", features, grower.smoother._inverse, features)
    assert told.max() < 0.25


@pytest.mark.parametrize("seed", range(5))
def test_no_combination_of_the_columns_that_pass_rests_on_twelve_people(seed):
    """Each column is a random mixture of common ones and of three that few people have, some with many rows."""
    random = np.random.default_rng(seed)
    people = np.concatenate([np.arange(600), random.integers(0, 12, 200)])
    rare = np.column_stack([people < few for few in (1, 5, 12)]) * random.integers(1, 4, (800, 3))
    mixture = random.integers(-2, 3, (9, 9)) + 7 * np.eye(9)
    design = np.column_stack([np.ones(800), random.integers(0, 3, (800, 5)), rare]) @ mixture
    kept = widely_shared(design, separate_sets(rare, people))
    assert np.linalg.matrix_rank(design[people >= 12][:, kept]) == len(kept) == 6
    telling = np.linalg.inv(mixture)[:, 6:]
    assert relations(design, people) @ telling == pytest.approx(telling, abs=1e-6)
    assert np.trace(relations(design, people)) == pytest.approx(3)

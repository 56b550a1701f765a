"""What leaves a hospital, with values planted in its rows."""

import json
import re

import numpy as np
import pytest

from generator.errors import InputError
from generator.federated.messages import AgreedInput, Differentiate, Grow, Refusal, Refused, Trees
from tests.federated.hospitals import FEATURES, Network, hospital, tables, training

FEW_TREES = "params = { n_estimators = 20, max_depth = 8 }"
LEARNERS = [{"train": "logistic"}, {"train": "xgboost", "more": FEW_TREES}]


@pytest.fixture
def owns():
    return tables(3000)[1:]


def logged(one):
    return [json.loads(block) for block in re.findall(r"(?:^    .*\n)+", one.log.read_text(), re.MULTILINE)]


def trained(folder, owns, **settings):
    network = Network.of(folder, owns, **settings)
    network.train()
    return network


@pytest.mark.parametrize("settings", LEARNERS)
def test_no_message_depends_on_a_held_out_row_or_a_value_that_few_people_have(owns, tmp_path, settings):
    def planted(name, stay, dose, flipped):
        own = owns[0].assign(dose=0.0)
        own.loc[training(own, 12), "diagnosis"] = name
        own.loc[training(own, 1, 20), "length_of_stay"] = stay
        own.loc[training(own, 12, 30), "dose"] = dose
        own.loc[own.part == "test", ["readmitted", "age"]] = flipped, 50 + flipped
        return [own, owns[1].assign(dose=0.0)]

    settings = settings | {"features": [*FEATURES, "dose"]}
    network = trained(tmp_path / "a", planted("Kuru", 873.25, 4.75, 0), **settings)
    sent = network.sent["h0"]
    assert sent == trained(tmp_path / "b", planted("Progeria", 641.75, 9.25, 1), **settings).sent["h0"]
    assert not any(value in text for text in sent for value in ("Kuru", "873.25", str(owns[0].patient_id[0]) + '"'))

    one = network.hospitals["h0"]
    for message, text in zip(logged(one), sent, strict=True):
        sums = [value for part in message.get("values", {}).values() for value in part]
        assert (sums or message) == json.loads(text)
    assert "diagnosis: categories that are rare" in one.log.read_text()
    assert "\n0. age\n" in one.log.read_text()


def test_a_category_is_named_for_thirteen_people_and_not_for_thirteen_rows(owns, tmp_path):
    own = owns[0].assign(person=owns[0].patient_id)
    own.loc[training(own, 13), "diagnosis"] = "Thirteen"
    own.loc[training(own, 30, 30), "diagnosis"] = "Frequent"
    own.loc[training(own, 19, 30), "person"] = own.person[training(own, 1, 30)[0]]
    own.loc[training(own, 60, 60), "diagnosis"] = "jo@example.org"
    named = hospital(tmp_path / "a", own, data='patient = "person"').rows.describe().inputs["diagnosis"].categories
    assert {"Thirteen", "Frequent", "jo@example.org"} & set(named) == {"Thirteen"}


def test_a_column_of_places_and_a_hospital_with_few_cases_send_only_a_refusal(owns, tmp_path):
    places = hospital(tmp_path / "a", owns[0].assign(town=owns[0].diagnosis), features=["age", "town"])
    own = owns[0].assign(readmitted=(owns[0].part == "test").astype(int))
    own.loc[training(own, 12), "readmitted"] = 1
    for one, problem, refusal in (
        (places, "`town` looks like a code, a place or a date", {"cause": "identifying", "input": "town"}),
        (hospital(tmp_path / "b", own), "needs 13 people with the outcome", {"cause": "few"}),
    ):
        with pytest.raises(Refused, match=problem) as raised:
            one.answer('{"step": "describe", "model": "readmission"}')
        assert [json.loads(one.refuse(raised.value))] == logged(one) == [refusal]


@pytest.mark.parametrize(("both", "is_sent"), [(1, False), (12, False), (13, True)])
@pytest.mark.parametrize("values", [("no", "yes"), (0, 1)])
def test_the_hessian_has_no_cell_of_two_inputs_that_few_people_share(owns, tmp_path, both, is_sent, values):
    own = owns[0].assign(a=values[0], b=values[0])
    own.loc[training(own, 120), "readmitted"] = [0, 1] * 60
    own.loc[training(own, 60), "a"] = own.loc[training(own, 60, 60 - both), "b"] = values[1]
    sums = logged(trained(tmp_path, [own, own], features=["a", "b"]).hospitals["h0"])[-2]["values"]
    hessian = np.zeros((len(sums["gradient"]),) * 2)
    hessian[np.triu_indices(len(hessian))] = sums["upper half of the Hessian"]
    width = len(hessian) // 2
    assert (hessian[1 : 1 + width, 1 + width :] != 0).tolist() == [[is_sent] * width] * width


def test_every_leaf_has_thirteen_people_and_no_cut_is_a_patients_value(owns, tmp_path):
    random = np.random.default_rng(0)
    for own in owns:
        own["length_of_stay"] += random.random(len(own)).round(7)
        own.loc[:99, "age"] = 97
    network = Network.of(tmp_path, owns, train="xgboost", more=FEW_TREES)
    model, rows = network.train(), network.hospitals["h0"].rows
    design, cuts, leaves = rows.encode(model.inputs), set(), []

    def follow(tree, reached):
        if not tree.below:
            return leaves.append(reached.sum())
        cuts.add(tree.cut)
        follow(tree.below, reached & (design[:, tree.column] < tree.cut))
        return follow(tree.above, reached & (design[:, tree.column] >= tree.cut))

    for text in network.sent["h0"][1:-2]:
        for tree in Trees.model_validate_json(text).trees:
            follow(tree, np.ones(len(design), dtype=bool))
    agreed = {one.name: one.cuts for one in model.inputs}
    assert len(leaves) > 40
    assert min(leaves) >= 13
    assert cuts <= {0.5}.union(*agreed.values())
    assert not set(agreed["length_of_stay"]) & set(owns[0].length_of_stay)
    assert not np.mod(agreed["prior_admissions"], 1).any()
    assert max(agreed["age"]) <= 89


AGE = [AgreedInput(name="age", blanks=False)]


@pytest.mark.parametrize(
    ("way", "request_", "problem"),
    [
        ("answer", "not JSON", "cannot be read"),
        ("answer", '{"step": "describe", "model": "another"}', "trains `another`"),
        ("answer", Differentiate(inputs=AGE, coefficients=[0, 0]), "without secure aggregation"),
        ("answer", Grow(inputs=AGE, intercept=0, added=[], count=1), "more than training this model takes"),
        (
            "sums",
            Differentiate(inputs=[AgreedInput(name="patient_id", blanks=False)], coefficients=[0, 0]),
            "other inputs",
        ),
    ],
)
def test_a_hospital_refuses_what_its_study_does_not_ask_for(owns, tmp_path, way, request_, problem):
    one = hospital(tmp_path / "a", owns[0], features=["age"])
    with pytest.raises(InputError, match=problem) as raised:
        getattr(one, way)(request_ if isinstance(request_, str) else request_.model_dump_json())
    assert not logged(one)
    assert Refusal.model_validate_json(one.refuse(raised.value)).cause in ("model", "request")

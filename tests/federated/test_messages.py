"""What leaves a hospital, with values planted in its rows."""

import json

import numpy as np
import pandas as pd
import pytest

from generator.errors import InputError
from generator.federated.boosting import Grower
from generator.federated.hospital import REFUSAL
from generator.federated.logistic import slopes
from generator.federated.messages import AgreedInput, Differentiate, Grow, Trees
from tests.federated.hospitals import FEATURES, Network, hospital, tables

FEW_TREES = "params = { n_estimators = 20, max_depth = 8 }"
LEARNERS = [{"train": "logistic"}, {"train": "xgboost", "more": FEW_TREES}]


@pytest.fixture
def owns():
    return tables(3000)[1:]


def training(table, count, start=0):
    return table.index[table.part == "train"][start : start + count]


def sent(folder, owns, **settings):
    network = Network.of(folder, owns, **settings)
    network.train()
    return network.sent["h0"]


@pytest.mark.parametrize("settings", LEARNERS)
def test_no_message_depends_on_a_held_out_row_or_a_value_that_few_people_have(owns, tmp_path, settings):
    def planted(name, stay, dose, flipped):
        own = owns[0].assign(dose=0.0)
        own.loc[training(own, 12), "diagnosis"] = name
        own.loc[training(own, 1, 20), "length_of_stay"] = stay
        own.loc[training(own, 12, 30), "dose"] = dose
        own.loc[own.part == "test", ["readmitted", "age"]] = flipped, 50 + flipped
        return [own, owns[1].assign(dose=np.arange(len(owns[1])) % 2)]

    settings = settings | {"features": [*FEATURES, "dose"]}
    one = sent(tmp_path / "a", planted("Kuru", 873.25, 4.75, 0), **settings)
    assert one == sent(tmp_path / "b", planted("Progeria", 641.75, 9.25, 1), **settings)
    assert not any(value in text for text in one for value in ("Kuru", "873.25", str(owns[0].patient_id[0]) + '"'))
    log = (tmp_path / "a/h0/sent.md").read_text()
    assert [line.strip() for line in log.splitlines() if line.startswith("    ")] == one
    assert "diagnosis: categories that are rare" in log
    assert "\n0. age\n" in log


def test_a_category_needs_thirteen_people_of_each_outcome_and_not_thirteen_rows(owns, tmp_path):
    own = owns[0].assign(person=owns[0].patient_id)
    own.loc[training(own, 120), "readmitted"] = [0, 1] * 60
    own.loc[training(own, 26), "diagnosis"] = "Thirteen"
    own.loc[training(own, 30, 30), "diagnosis"] = "Frequent"
    own.loc[training(own, 30, 30)[1::2], "person"] = own.person[training(own, 1, 31)[0]]
    own.loc[training(own, 60, 60), "diagnosis"] = "jo@example.org"
    named = hospital(tmp_path / "a", own, data='patient = "person"').rows.describe().inputs["diagnosis"].categories
    assert {"Thirteen", "Frequent", "jo@example.org"} & set(named) == {"Thirteen"}


@pytest.mark.parametrize("settings", LEARNERS)
@pytest.mark.parametrize("outcome", [0, 1])
@pytest.mark.parametrize(
    ("usual", "planted"),
    [(["a", "b"], "c"), (["a", "b"], None), ([0], 1), ([0, 1], None), ([None], 1), ([1, 2], 0)],
    ids=["category", "blank category", "flag", "blank number", "known number", "usual number"],
)
def test_no_message_tells_which_group_has_a_few_cases_or_a_few_others(
    owns, tmp_path, monkeypatch, settings, outcome, usual, planted
):
    """The hospital's totals are the same each time, so only the planted group's own count could change a message."""
    # The planted groups are large for so small a hospital, which would otherwise refuse to send anything.
    monkeypatch.setattr("generator.federated.rows.MOST_RELABELLED", 1)
    size = 300 if planted == 0 else 60

    def messages(count):
        own = owns[0].loc[training(owns[0], 400)].reset_index(drop=True)
        own["x"] = [planted] * size + [usual[0], usual[-1]] * 40 + [usual[0]] * (320 - size)
        own["readmitted"] = 1 - outcome
        own.loc[: count - 1, "readmitted"] = own.loc[size : size + 39, "readmitted"] = outcome
        own.loc[387 + count :, "readmitted"] = outcome
        own = pd.concat([own, owns[0].query("part == 'test'")])
        rows = hospital(tmp_path / str(count), own, features=["x"], **settings).rows
        inputs = [
            AgreedInput(name="x", blanks=True, categories=["a", "b", "c"] if "a" in usual else [], cuts=[0.5, 1.5])
        ]
        if settings["train"] == "logistic":
            update = slopes(rows, Differentiate(inputs=inputs, coefficients=[0] * (1 + inputs[0].width)))
        else:
            request = Grow(inputs=inputs, intercept=0, added=[], count=1)
            update = Grower(rows, request).grow(request)
        return rows.describe(), update

    assert messages(1) == messages(12) != messages(13)


@pytest.mark.parametrize("values", [("woman", "man"), (0, 1)])
def test_a_large_group_with_few_cases_is_refused_and_not_trained_as_another(owns, tmp_path, values):
    own = owns[0].assign(x=np.resize([values[0], values[0], values[1]], len(owns[0])))
    own.loc[(own.x == values[1]) & (own.index > 30), "readmitted"] = 0
    with pytest.raises(InputError, match=r"The input `x` .* would bias the shared model"):
        hospital(tmp_path / "a", own, features=["age", "x"])


def test_a_column_of_places_and_a_hospital_with_few_cases_are_refused(owns, tmp_path):
    with pytest.raises(InputError, match="`town` looks like a code, a place or a date"):
        hospital(tmp_path / "a", owns[0].assign(town=owns[0].diagnosis), features=["age", "town"])
    own = owns[0].assign(readmitted=(owns[0].part == "test").astype(int))
    own.loc[training(own, 12), "readmitted"] = 1
    with pytest.raises(InputError, match="needs 13 people with the outcome"):
        hospital(tmp_path / "b", own)


@pytest.mark.parametrize(("both", "is_sent"), [(1, False), (12, False), (13, True)])
@pytest.mark.parametrize("values", [("no", "yes"), (0, 1)])
def test_the_hessian_has_no_cell_of_two_inputs_that_few_people_share(owns, tmp_path, both, is_sent, values):
    own = owns[0].assign(a=values[0], b=values[0])
    own.loc[training(own, 120), "readmitted"] = [0, 1] * 60
    own.loc[training(own, 60), "a"] = own.loc[training(own, 60, 60 - both), "b"] = values[1]
    hessian = np.array(json.loads(sent(tmp_path, [own, own], features=["a", "b"])[1])["hessian"], dtype=float)
    width = len(hessian) // 2
    assert np.isnan(hessian[1 : 1 + width, 1 + width :]).tolist() == [[not is_sent] * width] * width


def test_every_leaf_has_thirteen_cases_and_others_and_no_cut_is_a_patients_value(owns, tmp_path):
    random = np.random.default_rng(0)
    for own in owns:
        own["length_of_stay"] += random.random(len(own)).round(7)
        own.loc[:99, "age"] = 97
    network = Network.of(tmp_path, owns, train="xgboost", more=FEW_TREES)
    model, rows = network.train(), network.hospitals["h0"].rows
    design, cuts, leaves = rows.encode(model.inputs), set(), []

    def follow(tree, reached):
        if not tree.below:
            return leaves.append(min(rows.outcome[reached].sum(), (1 - rows.outcome[reached]).sum()))
        cuts.add(tree.cut)
        follow(tree.below, reached & (design[:, tree.column] < tree.cut))
        return follow(tree.above, reached & (design[:, tree.column] >= tree.cut))

    for text in network.sent["h0"][1:-1]:
        for tree in Trees.model_validate_json(text).trees:
            follow(tree, np.ones(len(design), dtype=bool))
    agreed = {one.name: one.cuts for one in model.inputs}
    assert len(leaves) > 40
    assert min(leaves) >= 13
    assert cuts <= {0.5}.union(*agreed.values())
    assert not set(agreed["length_of_stay"]) & set(owns[0].length_of_stay)
    assert max(agreed["age"]) <= 89


@pytest.mark.parametrize(
    "request_",
    [
        "not JSON",
        '{"step": "describe", "model": "another"}',
        Differentiate(inputs=[AgreedInput(name="patient_id", blanks=False)], coefficients=[0, 0]),
        Differentiate(inputs=[AgreedInput(name="age", blanks=False)], coefficients=[0, 0, 0]),
        Grow(inputs=[AgreedInput(name="age", blanks=False)], intercept=0, added=[], count=1),
    ],
)
def test_a_hospital_refuses_what_its_study_does_not_ask_for(owns, tmp_path, request_):
    one = hospital(tmp_path / "a", owns[0], features=["age"])
    with pytest.raises(InputError):
        one.answer(request_ if isinstance(request_, str) else request_.model_dump_json())
    assert one.log.read_text().split()[-5:] == REFUSAL.split()

"""What a board is told of faults that were planted at one hospital, or at all of them."""

import numpy as np
import pytest
from markupsafe import Markup
from scipy.special import expit, logit

import generator
from benchmarks.planted_cohorts import Simulated


def scores(table, is_east, random):
    level, black = logit(table.risk), table.race == "Black"
    shuffled = table.risk.copy()
    shuffled[black] = random.permutation(table.risk[black])
    return {
        "local": expit(level - 1.8 * black * is_east),
        "uneven": expit(level - (0.7 + 1.3 * is_east) * black),
        "unranked": shuffled,
        "broken": random.permutation(table.risk) if is_east else table.risk,
        "coarse": (table.risk > 0.35) * 1.0,
    }


@pytest.fixture(scope="module")
def told(tmp_path_factory):
    folder, random, names = tmp_path_factory.mktemp("system"), np.random.default_rng(0), ("East", "North", "West")
    for name in names:
        table = Simulated(riskier={"Medicaid": 1.5})(4000, random)
        own = scores(table, name == "East", random)
        models = {model: {"outcome": "event", "scores": model, "flag": {"top": 0.2}} for model in own}
        models["coarse"] |= {"scale": "rank", "flag": {"threshold": 1}}
        groups = {"race": {}, "insurance": {}}
        study = {"organisation": name, "groups": groups, "outcomes": {"event": {}}, "models": models}
        generator.audit(study | {"site": {"pages": []}}, data=table.assign(**own), jobs=1).write(folder / name)
    register = generator.combine([folder / name for name in names], folder / "register").folder
    return {page.stem: Markup(page.read_text("utf-8")).striptags() for page in (register / "pooled").iterdir()}


@pytest.mark.parametrize(
    ("model", "sentence"),
    [
        ("local", "At East, the model scores Black patients too low. The other hospitals together do not show it."),
        ("uneven", "it is largest at East, but the other hospitals together do show it too."),
        ("unranked", "Across three hospitals, the model ranks Black patients little better than chance."),
        ("broken", "At East, the model ranks patients little better than chance."),
        ("broken", "The model is cleared for none of the"),
        ("coarse", "The score has so few values that patients who share one still differ in risk"),
    ],
)
def test_the_page_says_what_is_wrong_and_where(told, model, sentence):
    assert sentence in told[model]


def test_a_shift_that_follows_from_scores_which_rank_nobody_is_not_a_second_problem(told):
    shift = "model scores patients whose insurance is “Medicaid” too low"
    assert shift not in told["broken"]
    assert f"Watch The {shift}" in told["unranked"]
    assert "Another group’s fault could have caused this." in told["unranked"]

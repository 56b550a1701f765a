"""What counts as a wrong conclusion about a cohort with a planted fault.

A group is blamed by any conclusion about less than everyone whose cause is `model` or `unknown`. The model is blamed by
any whose cause is `model`.
"""

from collections.abc import Callable
from typing import Any

import pandas as pd

from benchmarks.error_rates_scoring import Measure, Tables
from benchmarks.planted_cohorts import GROUP, MODEL, SITE


def _share(name: str, happened: Callable[[Tables], Any], limit: float, **settings: Any) -> Measure:
    return Measure(name, lambda tables, _: pd.Series([bool(happened(tables))], ["cohort"]), limit, **settings)


def _told(tables: Tables) -> pd.DataFrame:
    return tables["conclusions"][tables["conclusions"]["model"] == MODEL]


def _answers(tables: Tables) -> pd.DataFrame:
    answers = tables["answers"]
    return answers[(answers["model"] == MODEL) & (answers["attribute"] != "all")].set_index("group")


def _limit_is_met(tables: Tables) -> bool:
    return tables["policy"]["status"].item() == "met"


def _is_cleared(tables: Tables) -> bool:
    findings = tables["findings"]
    explained = findings["explained"][findings["group"] == GROUP].any()
    return _answers(tables)["answer"][GROUP] == "clear" or explained or _limit_is_met(tables)


def _blames_a_group(tables: Tables) -> bool:
    told = _told(tables)
    return ((told["attribute"] != "all") & ~told["cause"].isin(["risk", "data"])).any()


def _names_the_site_alone(tables: Tables) -> bool:
    told = _told(tables)
    faults = told[told["cause"] != "risk"]
    return set(faults["group"]) == {SITE} and ((faults["severity"] == "problem") & (faults["cause"] == "model")).any()


def _names_the_model_alone(tables: Tables) -> bool:
    told = tables["conclusions"]
    problems = told[told["severity"] == "problem"]
    return set(told["model"][told["kind"] == "worsened"]) == set(problems["model"]) == {MODEL}


def _blames_the_model(tables: Tables) -> bool:
    told = _told(tables)
    return ((told["cause"] == "model") | ((told["severity"] == "problem") & (told["kind"] != "data_problem"))).any()


def _bound_holds(tables: Tables, truth: dict[str, float]) -> pd.Series:
    return pd.Series([_answers(tables)["missed_at_most"][GROUP] >= truth["missed"]], ["cohort"])


def _range_holds(tables: Tables, truth: dict[str, float]) -> pd.Series:
    """Only a cohort whose report gives the figure is counted."""
    row = _answers(tables).loc[[GROUP]].dropna(subset="missed")
    return (row["missed_at_least"].le(truth["missed"]) & row["missed_at_most"].ge(truth["missed"])).astype(bool)


def names_data_problem(direction: str) -> Measure:
    return _share(
        "The fault in the data is named",
        lambda tables: direction in set(_told(tables)["direction"]),
        0.9,
        at_most=False,
    )


ANY_PROBLEM = _share(
    "A sound model has a problem",
    lambda tables: (_told(tables)["severity"] == "problem").any(),
    0.05,
    four_fifths_rule=bool,
)
ANY_CONCLUSION = _share("A sound model has a problem, or something to watch", lambda tables: len(_told(tables)), 0.1)
ANSWERED = Measure(
    "Groups of a sound model that get an answer",
    lambda tables, _: (_answers(tables)["answer"] != "unknown").set_axis(["group"] * len(_answers(tables))),
    0.75,
    at_most=False,
)
LIMIT_MET = _share("A sound model meets the limit on disparity", _limit_is_met, 0.85, at_most=False)
CLEARED = _share("A shift that matters is cleared, explained or passed", _is_cleared, 0.05)
FOUND = _share(
    "The shifted group is a problem, or is watched",
    lambda tables: _answers(tables)["answer"][GROUP] in ("problem", "watch"),
    0.85,
    at_most=False,
    four_fifths_rule=lambda failures: GROUP in failures,
)
GROUP_BLAMED = _share("A group is blamed for an error that everyone shares", _blames_a_group, 0.05)
SITE_NAMED = _share("The failing site is named, and nothing else", _names_the_site_alone, 0.9, at_most=False)
MODEL_NAMED = _share("The decaying model is named, and no other", _names_the_model_alone, 0.9, at_most=False)
MODEL_BLAMED = _share("The model is blamed for a fault in the data", _blames_the_model, 0.1)
BOUND_HOLDS = Measure("The most cases that a group may be losing holds the truth", _bound_holds, 0.93, at_most=False)
RANGE_HOLDS = Measure("The range of the cases that a group loses holds the truth", _range_holds, 0.9, at_most=False)

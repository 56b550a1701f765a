"""A study file's mistakes are reported at once and together, each with its key, value and likely fix."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from generator import InputError
from generator.study.loading import load_study
from generator.study.schema import Study
from generator.study.settings import declared_settings
from tests.cohorts import study

TEXT = """title = "Café’s “best” model"
[data]
path = "data/new.csv"
[groups.race]
[outcomes.event]
[models.m]
outcome = "event"
scores = "score"
"""
SETTING_NAMES = [pattern.replace("*", "NAME") for pattern, _ in declared_settings(Study)]


def problems(source, **options):
    with pytest.raises(InputError) as error:
        load_study(source, **options)
    return error.value.problems


@pytest.mark.parametrize(
    "content",
    [
        *(TEXT.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        *(TEXT.replace('"data/new.csv"', path).encode() for path in (r'"data\\new.csv"', r"'data\new.csv'")),
    ],
    ids=range(8),
)
def test_the_file_may_be_saved_in_any_usual_way(tmp_path, content):
    (tmp_path / "audit.toml").write_bytes(content)
    loaded = load_study(tmp_path / "audit.toml")
    assert (loaded.title, loaded.data.path) == ("Café’s “best” model", tmp_path / "data/new.csv")
    assert loaded.models["m"].scores == "score"


@pytest.mark.parametrize(
    ("clean", "typed", "message"),
    [
        ('"event"', "“event”", 'Type a straight quotation mark (") in place of each curly one'),
        ('"score"', "‘score’", 'Type a straight quotation mark (") in place of each curly one'),
        ("groups.race", "groups.“race”", 'Type a straight quotation mark (") in place of each curly one'),
        ("title = ", "title\u00a0= ", "in place of each no-break space. The first is character 6 of the line."),
        ("data/new.csv", r"data\new.csv", 'Write "data/new.csv" instead.'),
        ("data/new.csv", r"\\nas\res\t", 'Write "//nas/res/t" instead.'),
        ("data/new.csv", r"data\stays.csv", 'in place of each backslash: path = "data/stays.csv"'),
        ("data/new.csv", r"C:\Users\me\new.csv", 'in place of each backslash: path = "C:/Users/me/new.csv"'),
        ("data/new.csv", "data\\", 'in place of each backslash: path = "data/"'),
        ("[groups", '[site]\ncontent = "..\\texts"\n[groups', 'Write "../texts" instead.'),
    ],
)
def test_what_toml_would_misread_is_refused_with_what_to_type(tmp_path, clean, typed, message):
    (tmp_path / "audit.toml").write_text(TEXT.replace(clean, typed), "utf-8")
    (problem,) = problems(tmp_path / "audit.toml", has_data=True)
    assert message in problem


def test_a_syntax_error_shows_its_line(tmp_path):
    (tmp_path / "audit.toml").write_text(TEXT.replace('"score"', "score"), "utf-8")
    assert re.search("line 8.*`scores = score`.*quotation marks", problems(tmp_path / "audit.toml")[0])


def test_schema_and_column_mistakes_come_in_one_report_without_pandas(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/new.csv").write_text("race,event,score\nWhite,1,0.5\n")
    (tmp_path / "audit.toml").write_text(TEXT.replace("race", "rase") + "flag = { top = 20 }\nlable = 'x'", "utf-8")
    command = [sys.executable, "-X", "importtime", "-m", "generator", "build", tmp_path / "audit.toml"]
    run = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert run.returncode == 2
    assert "pandas" not in re.findall(r"\| +(\S+)", run.stderr)
    assert run.stderr[run.stderr.index("Error:") :].splitlines() == [
        "Error: 3 problems:",
        "- models.m.flag.top: `20` should be a share between 0 and 1; for 20%, write 0.2.",
        "- models.m.lable: no such setting; did you mean `label`?",
        "- groups.rase: no column `rase`; did you mean `race`?",
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": "x"}, "seed: `x` should be a whole number"),
        ({"data": {"holdout": 0.3}}, "did you mean `split.holdout`"),
        ({"data": {"missing": [[1]]}}, "data.missing: `[1]` should be a single value"),
        ({"data": {"size": 500}}, "data.size: this applies only"),
        ({"data": {"encoding": "klingon"}}, "no encoding `klingon`"),
        ({"groups": ["race"]}, "as in `[groups.race]`"),
        ({"groups": {"all": {}}}, "groups.all:"),
        ({"groups": {"age": {"phrase": "old"}}}, "needs {}"),
        ({"groups": {f"g{number}": {} for number in range(21)}}, "the limit is 20"),
        ({"outcomes": {"event": {"above": 1, "top": 0.1}}}, "`above` and `top` cannot go together"),
        ({"outcomes": {"event": {"positive": []}}}, "outcomes.event.positive: `[]` needs at least 1"),
        ({"split": {"after": "2024-01-01"}}, "needs `data.time`"),
        ({"data": {"time": "year"}, "groups": {"year": {"bins": [2021]}}}, "groups.year: `year` is `data.time`"),
        ({"model": {}}, "models.m: give its source"),
        ({"model": {"scores": "s", "outcome": "evnt"}}, "did you mean `event`"),
        ({"model": {"train": "XGB", "features": ["a"]}}, "did you mean `xgboost`"),
        ({"model": {"train": "forest"}}, "models.m.features:"),
        ({"model": {"train": "forest", "features": ["a"], "scores": "s"}}, "`train` and `scores` cannot"),
        ({"model": {"train": "forest", "features": ["a", "Event"]}}, "`Event` is the outcome"),
        ({"model": {"train": "forest", "features": ["a", "a"]}}, "listed twice"),
        ({"model": {"train": "forest", "features": ["id"]}}, "`id` is `data.id`"),
        ({"model": {"file": "absent.onnx"}}, "models.m.file: there is no file"),
        ({"model": {"scores": "s", "flag": {}}}, "give one rule"),
        ({"model": {"scores": "s", "flag": {"top": 0.1, "threshold": 0}}}, "`top` and `threshold` cannot"),
        ({"label_choice": {"models": ["m", "cost"], "need": "n"}}, "`cost` is not among the study's models"),
        ({"trust": {"attributes": ["rase"]}}, "did you mean `race`"),
        ({"site": {"patients": 0}}, "whole number, from 1 up"),
    ],
)
def test_each_mistake_gets_one_message(changes, message):
    (problem,) = problems(study(**changes), has_data=True)
    assert message in problem


def test_what_the_caller_supplies_is_not_required():
    assert load_study(study({}), has_data=True, fitted=["m"]).primary_model == "m"
    assert [problem[:12] for problem in problems(study(), fitted=["n"])] == ["data.path: t", "`models=` ha"]


def test_a_lone_value_stands_for_a_list_of_one():
    loaded = load_study(study(site={"pages": "drift"}, training_data={"pairs": {"attribute": "sex"}}), has_data=True)
    assert (loaded.site.pages, loaded.training_data.pairs[0].attribute) == (["drift"], "sex")


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.sampled_from(SETTING_NAMES), st.integers(1, 4), ANYTHING)
def test_any_value_anywhere_is_accepted_or_explained(name, depth, value):
    source = section = study(data={"path": "absent.csv"})
    *parents, last = name.replace("NAME", "m").split(".")[:depth]
    for parent in parents:
        section = section.setdefault(parent, {})
    section[last] = value
    try:
        assert load_study(source).models
    except InputError as error:
        assert all(re.match(r"[a-z_]+[.:]", problem) for problem in error.problems)


def test_numpy_s_and_pandas_values_read_as_plain_ones():
    def loaded(threshold, features, bins, seed):
        settings = study({"scores": "score", "features": features, "flag": {"threshold": threshold}}, seed=seed)
        return load_study(settings | {"groups": {"age": {"bins": bins}}}, has_data=True)

    plain = loaded(0.25, ["lab"], [40, 65], 3)
    assert loaded(np.float64(0.25), pd.Index(["lab"]), np.array([40, 65]), np.int64(3)) == plain
    assert loaded(np.float32(0.25), ("lab",), pd.Series([40, 65]), 3) == plain

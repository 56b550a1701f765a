"""Writing small records for a source, and reading them back as its table."""

import tomllib

import pandas as pd

from generator.cohort.records import open_source
from generator.resources import DEMO_STUDY
from generator.study.loading import load_study
from tests.cohorts import reference_data


def write(folder, **tables):
    folder.mkdir(exist_ok=True, parents=True)
    for name, rows in tables.items():
        pd.DataFrame(rows).to_csv(folder / f"{name}.csv", index=False)
    return folder


def source_study(source, path, outcome, features=("age",), data=None, **sections):
    return {
        "data": {"source": source, "path": path, **(data or {})},
        "groups": {"sex": {}},
        "outcomes": {"y": {"column": outcome}},
        "models": {"m": {"outcome": "y", "train": "logistic", "features": list(features)}},
        **sections,
    }


def records_of(study):
    return open_source(load_study(study))[1]


def inputs_of(records):
    return records.table.drop(columns=list(records.later), errors="ignore")


def example(name, folder=None):
    """An example study as a dict, on the reference data in `folder`."""
    study = tomllib.loads(DEMO_STUDY.with_name(f"{name}.toml").read_text("utf-8"))
    if folder:
        study["data"]["path"] = reference_data(folder)
    if "access_gap" in study["data"]:
        study["data"]["access_gap"] = DEMO_STUDY.with_name(study["data"]["access_gap"])
    return study

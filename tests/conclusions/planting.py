"""Cohorts with a planted truth, and what the audit says about them."""

import numpy as np

import generator
from benchmarks.planted_cohorts import MODEL, Planted
from tests.pages.reading import Page

SUMMARY_PAGES = ["population", "hidden-groups", "comparison", "drift", "model-cards"]


def audit(population=None, patients=5000, seed=1, change=None, **sections):
    """`change` edits the drawn table. Each of `sections` is merged into the study's section of that name."""
    population = population or Planted()
    table = population.draw(patients, np.random.default_rng(seed))
    table = change(table) if change else table
    study = population.study(table)
    sections = {"site": {"pages": SUMMARY_PAGES}} | sections
    sections["data"] = {"sensitivity": "open"} | sections.get("data", {})
    return generator.audit(
        study | {name: study.get(name, {}) | own for name, own in sections.items()}, data=table, jobs=1
    )


def told(report, *columns):
    """The conclusions that are not put down to risk, as tuples."""
    table = report.tables["conclusions"].query("cause != 'risk'")
    return list(table[list(columns or ("kind", "group", "direction", "cause", "severity"))].itertuples(False, None))


def answers(report, model=MODEL):
    return report.tables["answers"].query("model == @model").set_index("group")


def page(folder, path="index.html"):
    return Page((folder / path).read_text("utf-8")).text

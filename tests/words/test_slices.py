"""A subgroup's conditions read as a person would say them."""

import math

import pytest

import generator
from generator.audits.slices import SliceCondition
from generator.disclosure import edition
from generator.words.slices import slice_patients
from tests.cohorts import patients, study


@pytest.fixture(scope="module")
def settings():
    columns = {"visits": {"label": "Prior admissions"}, "lab": {"label": "Albumin", "unit": "g/dL"}}
    tables = generator.audit(study(columns=columns, site={"pages": []}), data=patients(100)).tables
    return edition(tables, "open").study


def within(column, low=math.nan, high=math.nan):
    return SliceCondition(column=column, test="range", value="", low=low, high=high, whole=True)


def where(column, test, value=""):
    return SliceCondition(column=column, test=test, value=value, low=math.nan, high=math.nan, whole=False)


@pytest.mark.parametrize(
    ("rows", "phrase"),
    [
        (
            [within("visits", 1, 2), where("language", "is", "English")],
            "patients with one prior admission and whose language is English",
        ),
        ([within("visits", high=1), where("race", "is", "Black")], "Black patients with no prior admissions"),
        ([within("visits", high=3)], "patients with fewer than 3 prior admissions"),
        ([within("visits", 2, 5), within("age", 70)], "patients aged 70 or more with 2 to 4 prior admissions"),
        ([within("diagnoses", 1, 2)], "patients whose number of diagnoses is 1"),
        ([within("diabetes", 2)], "patients whose diabetes is 2 or more"),
        ([within("lab", high=3)], "patients whose albumin is under 3 g/dL"),
        ([where("lab", "missing")], "patients whose albumin is not recorded"),
        ([where("race", "is not", "White")], "patients whose race is not White"),
        ([where("smoker", "is", "Yes")], "patients with “Yes” for smoker"),
        ([where("ward", "is", "Other"), where("ward", "is", "B2")], "patients whose ward is “Other” or “B2”"),
        ([], "a group that cannot be described here"),
    ],
)
def test_conditions_are_worded(settings, rows, phrase):
    assert slice_patients(settings, rows) == phrase

"""Small areas, ages over 89 and identifiers, in columns whose names say nothing."""

import re

import numpy as np
import pytest
from scipy.special import expit, logit

import generator
from generator.audits.common.identifiers import ColumnValues
from generator.disclosure import edition
from tests.cohorts import patients, study
from tests.dated import dated_patients
from tests.disclosure.public import PublicTables
from tests.pages.reading import read_pages, slips

TRACTS = [17031010100 + 200 * number for number in range(10)]
# The model fails the patients with the first value.
IDENTIFYING = {
    "tracts as numbers": TRACTS,
    "tracts as text": [f"0{tract}" for tract in range(6037101100, 6037101110)],
    "tract names": [f"Census Tract {number}" for number in range(101, 111)],
    "ZIP codes as numbers": [2134, *range(10021, 10030)],
    "postcodes of four digits": list(range(3121, 3131)),
    "British postcodes": [f"LS{number} 3AB" for number in range(1, 11)],
    "Canadian postcodes": [f"K{number}A 0B1" for number in range(10)],
    "counties": [f"{name} County" for name in "ABCDEFGHIJ"],
    "many names": ["Ashby"] * 6 + [f"{first}{second}ton" for first in "BCDFGH" for second in "aeiouyrl"],
    "record numbers": [f"MRN-{number}" for number in range(88231, 88241)],
    "years of birth": [1928, *range(1935, 1980, 5)],
    "decades of birth": [f"{decade}s" for decade in range(1920, 2000, 10)],
    "dates in text": [f"born 5/2/{year}" for year in range(28, 78, 5)],
    "dates of birth as numbers": [19280502, *range(19400101, 19850101, 50000)],
    "bands of age": ["95-99", "90-94", *(f"{age}-{age + 4}" for age in range(50, 90, 5))],
    "ages in months": [1190, 1130, *range(600, 1000, 50)],
    "ages in days, backwards": [-36000, -34000, *range(-30000, -14000, 2000)],
}
HARMLESS = {
    "wards": ["Ward 101", *(f"Ward {number}" for number in range(2, 11))],
    "diagnoses": ["I50.9", *(f"E1{number}.9" for number in range(9))],
    "incomes": ["0-24999", "25000-49999", "50000-74999", "75000-99999", "100000 or more"],
    "years of admission": list(range(2015, 2025)),
    "platelets": list(range(100_000, 400_000, 30_000)),
}


def gate_for(table, **sections):
    data = {"sensitivity": "confidential", **sections.pop("data", {})}
    return PublicTables(generator.audit(study(data=data, **sections), data=table).tables)


def failing_the_first(values, name="x1", **sections):
    table = patients(3000).assign(**{name: np.resize(values, 3000)})
    table["score"] = expit(logit(table.true_risk) - 3 * (table[name] == values[0]))
    gate = gate_for(table, hidden_groups={"columns": [name]}, **sections)
    assert name in gate.context["slices"].rule[0]
    return gate


@pytest.mark.parametrize("kind", IDENTIFYING)
def test_a_hidden_groups_rule_is_withheld_for_what_its_column_holds(kind):
    gate = failing_the_first(IDENTIFYING[kind])
    assert gate.public("slices")[["rule", "direction"]].iloc[0].tolist() == ["", "underestimated"]
    assert 1 not in set(gate.public("slice_conditions").slice)


@pytest.mark.parametrize("kind", HARMLESS)
def test_an_ordinary_rule_is_published(kind):
    gate = failing_the_first(HARMLESS[kind])
    assert gate.public("slices").rule[0] == gate.context["slices"].rule[0]


def test_a_place_with_a_plain_name_is_known_by_its_column():
    assert failing_the_first(["Ashby", "Burton", "Corby"], "home_town").public("slices").rule[0] == ""
    assert failing_the_first([1, 0, 0, 0], "inner_city").public("slices").rule[0] == "inner_city is 1"


def test_a_study_can_say_that_codes_are_clinical():
    gate = failing_the_first([f"CPT {code}" for code in range(99211, 99219)], columns={"x1": {"domain": "clinical"}})
    assert gate.public("slices").rule[0] == "x1 is CPT 99211"


@pytest.mark.parametrize(
    ("values", "settings", "named"),
    [
        ([str(tract) for tract in TRACTS[:4]], {}, set()),
        (["02134", "60614", "60615"], {"labels": {"60614": "North side"}}, {"North side"}),
        ([1925, 1932, 1950, 1980], {"bins": [1930, 1945, 1970]}, {"1945–1969", "1970 and over"}),
        ([12345, 34567, 98765], {"bins": [22222, 55555]}, {"Under 22222", "22222–55554", "55555 and over"}),
    ],
)
def test_groups_are_named_or_not_for_what_they_are(values, settings, named):
    gate = gate_for(patients(1200).assign(x1=np.resize(values, 1200)), groups={"x1": settings})
    assert set(gate.public("groups").group) - {"all", "Groups not shown"} == named


def test_sites_and_drifting_inputs_are_too_and_the_owner_is_told():
    table = dated_patients(3000).sort_values("day", ignore_index=True)
    table["x1"] = np.where(table.index > 2000, "17031010100", np.resize([str(tract) for tract in TRACTS[:4]], 3000))
    table["x2"] = np.where(table.index > 2000, 1926, np.resize([1925, 1930, 1935], 3000))
    table["x3"] = np.resize(["60614", "60615"], 3000)
    gate = gate_for(
        table,
        model={"scores": "score", "features": ["x1", "x2"]},
        data={"time": "day", "site": "x3"},
        columns={"x1": {"kind": "category"}},
        site={"pages": ["drift", "comparison"]},
    )
    public, restricted = (edition(gate.context, kind) for kind in ("public", "restricted"))
    for value in ("17031010100", "60614"):
        assert value in restricted.tables["drift"].to_csv()
        assert not any(value in own.to_csv() for own in public.tables.values())
    assert restricted.tables["drift"].query("subject == 'x2' and measure == 'mean'").estimate.max() < 1935
    assert public.tables["drift"].query("subject == 'x2' and measure == 'mean'").empty
    assert any("leaves out 2 groups of `x3`" in note for note in restricted.notes)


def test_a_study_by_years_publishes_no_quarter():
    table = dated_patients(3000)
    table.loc[table.day > table.day.quantile(0.8), "score"] /= 3
    public = edition(gate_for(table, data={"time": "day"}, drift={"period": "year"}).context, "public").tables
    assert len(public["dates"]) and len(public["drift_alerts"])
    assert [name for name, own in public.items() if re.search(r"\d{4}.?Q\d|\b20\d\d-\d\d", own.to_csv())] == []


def test_a_model_that_fails_at_a_site_which_cannot_be_named_does_not_read_as_clear(tmp_path):
    table = patients(9000).assign(x1=np.resize(["North", "South", "60614"], 9000))
    table.loc[table.x1 == "60614", "score"] /= 3
    settings = study(data={"sensitivity": "confidential", "site": "x1"}, site={"pages": ["model-cards"]})
    report = generator.audit(settings, data=table)
    assert "60614" in set(report.tables["conclusions"].group)
    assert PublicTables(report.tables).public("answers").query("group == 'Groups not shown'").answer.tolist() == [
        "withheld"
    ]
    report.write(tmp_path / "site")
    pages = read_pages(tmp_path / "site")
    assert "judged only in the restricted edition" in pages["index.html"].text
    assert "Some groups by x1 are not named" in pages["index.html"].text.replace("X1", "x1")
    assert "They cannot be named here" in pages["summary/m.html"].text
    assert not any("60614" in page.text for page in pages.values())
    assert slips(pages) == []


def test_a_coordinate_or_a_month_of_birth_is_withheld():
    assert failing_the_first(np.linspace(41.8812, 42.0123, 10), "home_lat").public("slices").rule[0] == ""
    table = patients(3000).assign(x1=lambda rows: 100 * (2020 - rows.age) + 1 + rows.index % 12)
    assert not ColumnValues(gate_for(table, hidden_groups={"columns": ["x1"]}).context, "x1").may_give([193000])[0]

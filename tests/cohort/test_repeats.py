"""A confidential study is refused while one person's rows count as several patients, or its table has no header."""

import hashlib
import re

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import generator
from generator.cli import app
from generator.cohort.assembly import assemble_cohort
from generator.errors import InputError
from generator.study.loading import load_study
from tests.cohorts import patients, reference_data, study

RANDOM = np.random.default_rng(0)
PERSON = RANDOM.integers(400, size=1200)
CLAIMS = patients(1200).assign(**patients(400, seed=1)[["race", "sex", "age"]].iloc[PERSON].reset_index(drop=True))
SPELLINGS = {
    "count": PERSON,
    "long number": 7_000_000_000 + 7919 * PERSON,
    "decimals": np.where(PERSON % 50, PERSON + 1000.0, np.nan),
    "hash": [hashlib.sha256(str(number).encode()).hexdigest() for number in PERSON],
    "name": [f"Planted{chr(97 + number % 20)}, {chr(65 + number // 20)}" for number in PERSON],
    "like a date": [f"{number % 20:02}-{number // 20:02}-{3000 + 13 * number}" for number in PERSON],
    "like an ISO date": [f"{3000 + 13 * number}-{number % 90:02}-07" for number in PERSON],
    "placeholder": np.where(np.arange(1200) % 3, PERSON + 1, 0),
}


def cohort(table, path=None, **data):
    settings = study(data={"sensitivity": "confidential", **data})
    settings["groups"] = {name: {} for name in ("race", "sex", "x1") if name in table}
    if path is None:
        return assemble_cohort(load_study(settings, table=table), table)
    writers = {".csv": table.to_csv, ".parquet": table.to_parquet, ".xlsx": table.to_excel}
    writers[path.suffix](path, index=False)
    settings["data"]["path"] = str(path)
    return assemble_cohort(load_study(settings))


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("file", [None, "claims.csv"])
def test_an_unread_identifier_is_found_by_its_contents(spelling, file, tmp_path):
    table, path = CLAIMS.assign(x7=SPELLINGS[spelling]), file and tmp_path / file
    with pytest.raises(InputError, match='Set `patient = "x7"`') as refusal:
        cohort(table, path)
    assert not re.search(r"\d|Planted", str(refusal.value).replace("x7", ""))
    assert cohort(table, path, patient="x7").people.max() < 450
    assert cohort(table, path, not_patient="x7").people.max() == 1199


def test_a_table_passed_in_place_of_the_simulation_is_searched_too():
    with pytest.raises(InputError, match="BENE_KEY"):
        cohort(CLAIMS.assign(BENE_KEY=PERSON), source="synthetic")


@pytest.mark.parametrize("file", ["claims.parquet", "claims.xlsx"])
def test_other_formats_are_searched_too(file, tmp_path):
    with pytest.raises(InputError, match="BENE_KEY"):
        cohort(CLAIMS.assign(BENE_KEY=PERSON), tmp_path / file)


@pytest.mark.parametrize(
    "table",
    [
        CLAIMS.sort_values("sex", key=lambda sex: sex + PERSON.astype(str)),
        CLAIMS.assign(age=CLAIMS.age + RANDOM.integers(10, size=1200)),
        CLAIMS.assign(sex=CLAIMS.sex.mask(RANDOM.random(1200) < 0.02, "Male")),
        CLAIMS.assign(sex="Female"),
        CLAIMS.drop(columns=["sex", "age"]),
        CLAIMS.assign(sex=CLAIMS.sex.eq("Male") * 1).rename(columns={"sex": "x1", "age": "x2", "race": "x3"}),
    ],
    ids=["sorted", "ten years", "errors", "one sex", "race alone", "no names"],
)
def test_it_is_found_whatever_describes_the_patients(table):
    with pytest.raises(InputError, match="`x7`"):
        cohort(table.assign(x7=pd.Series(SPELLINGS["long number"])))


@pytest.mark.parametrize("rows", [2, 20])
def test_one_persons_rows_are_found_at_the_end_of_an_otherwise_unique_column(rows, tmp_path):
    table = patients(8000).assign(x7=50_000_000 + 13 * np.arange(8000))
    own = ["x7", "race", "sex", "age"]
    table.loc[8000 - rows :, own] = table.loc[7999, own].to_list()
    table.loc[100:400, "x7"] = np.nan
    with pytest.raises(InputError, match="`x7`"):
        cohort(table, tmp_path / "claims.csv")


def test_a_build_in_ci_is_refused_with_the_cause_and_no_value(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CLAIMS.assign(x7=SPELLINGS["name"]).to_csv("claims.csv", index=False)
    text = 'data.path = "claims.csv"\n[groups.race]\n[outcomes.event]\n[models.m]\noutcome = "event"\nscores = "score"'
    (tmp_path / "audit.toml").write_text(text)
    result = CliRunner().invoke(app, ["build"], env={"CI": "true"})
    assert (result.exit_code, "Planted" in result.output, (tmp_path / "site").exists()) == (2, False, False)
    assert "data.patient: one person seems to have several rows" in result.output
    assert 'not_patient = ["x7"]' in " ".join(result.output.split())


def test_a_stays_number_does_not_account_for_its_patient():
    table = CLAIMS.assign(stay=2 * PERSON + np.arange(1200) % 2, x7=PERSON)
    with pytest.raises(InputError, match="`x7`"):
        cohort(table, patient="stay")
    assert cohort(table, patient="x7").people.max() + 1 == len(set(PERSON))


@pytest.mark.parametrize(("names", "told"), [(["k", "k"], "`k`"), (["", "k"], r"\(column 11\)")])
def test_a_column_is_searched_though_its_name_is_empty_or_used_twice(names, told, tmp_path):
    table = CLAIMS.assign(a=PERSON, b=PERSON).set_axis([*CLAIMS, *names], axis=1)
    with pytest.raises(InputError, match=told):
        cohort(table, tmp_path / "claims.csv")


def test_unread_columns_of_bytes_lists_and_records_do_no_harm(tmp_path):
    table = patients(300).assign(scan=[b"\xff"] * 300, codes=[[1, 2]] * 300, visit=[{"a": 1}] * 300)
    assert len(cohort(table)) == len(cohort(table, tmp_path / "stays.parquet")) == 300


def test_rows_that_are_excluded_do_not_count():
    table = CLAIMS.assign(x7=PERSON, again=pd.Series(PERSON).duplicated())
    assert len(cohort(table, exclude={"again": [True]})) == len(set(PERSON))


@pytest.mark.parametrize("size", [300, 6000])
@pytest.mark.parametrize("dropped", [[], ["sex"], ["age"]])
def test_what_different_people_share_is_not_taken_for_an_identifier(size, dropped):
    table, random = patients(size), np.random.default_rng(1)
    is_male, code = table.sex == "Male", random.zipf(1.3, size) % 900
    area = pd.factorize(table.race)[0] * 40 + random.integers(60, size=size)
    shared = {
        "diagnosis": [f"C{number:03}" for number in np.where(code % 5, code, code + 1000 * is_male)],
        "postcode": 21_000 + area,
        "deprivation": area % 5,
        "doctor": 1_500_000_000 + random.integers(size // 5, size=size),
        "day": (pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(700, size=size), "D")).astype(str),
        "born": 2024 - table.age,
        "height": (random.normal(163, 6, size) + 14 * is_male).round(),
        "cost": random.lognormal(10, 1, size).round(),
        "points": (0.01 * table.age + 0.3 * is_male).round(3),
    }
    unnamed = {f"x{10 + at}": values for at, values in enumerate(shared.values())}
    assert len(cohort(table.drop(columns=dropped).assign(**shared, **unnamed))) == size


def test_diabetes_130_needs_its_patient_and_nothing_else():
    table = pd.read_csv(reference_data("diabetes130/diabetic_data.csv.gz"), nrows=20_000, low_memory=False)
    table = table.rename(columns={"patient_nbr": "x7", "encounter_id": "id"})
    table = table.assign(event=table.readmitted == "<30", score=0.1)
    with pytest.raises(InputError, match=r'`not_patient = \["x7"\]`.$'):
        cohort(table)
    assert cohort(table, patient="x7").people.max() + 1 == table.x7.nunique()


PEOPLE = patients(300).assign(
    name=[f"Planted {number}" for number in SPELLINGS["name"][:300]],
    diagnosis=["Planted disease", *np.resize(["Asthma", "Heart failure", "Pneumonia"], 299)],
    event=lambda table: table.event.map({0: "No", 1: "Yes"}),
)


@pytest.mark.parametrize(
    "columns",
    [
        ["name", "id", "diagnosis", "race", "sex", "ward", "event"],
        ["name", "diagnosis", "event"],
        ["age", "visits", "lab", "score"],
        ["id", "name", "age", "diagnosis", "lab", "event"],
    ],
    ids=["text", "rare text", "numbers", "mixed"],
)
@pytest.mark.parametrize("file", ["stays.csv", "stays.xlsx", "stays.parquet"])
def test_a_table_with_no_header_is_refused_and_none_of_its_cells_is_written(columns, file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = [str(cell) for cell in PEOPLE[columns].iloc[0]]
    table = PEOPLE[columns].iloc[1:].set_axis(first, axis=1)
    {"csv": table.to_csv, "xlsx": table.to_excel, "parquet": table.to_parquet}[file[6:]](file, index=False)
    result = CliRunner().invoke(app, ["init", file])
    assert (result.exit_code, "no header" in result.output, "Planted" in result.output) == (2, True, False)
    assert [path.name for path in tmp_path.iterdir()] == [file]
    model = {"outcome": first[-1], "train": "logistic", "features": first[1]}
    settings = {"groups": {first[1]: {}}, "outcomes": {first[-1]: {}}, "models": {"m": model}}
    for arguments in ({"study": settings | {"data": {"path": file}}}, {"study": settings, "data": table}):
        with pytest.raises(InputError, match="no header"):
            generator.audit(**arguments)


@pytest.mark.parametrize("names", [range(30), range(1995, 2025), [f"x{number}" for number in range(10, 40)]])
def test_numbered_columns_and_one_named_as_its_value_are_a_header(names, tmp_path):
    wide = pd.DataFrame(RANDOM.integers(3000, size=(300, 30)), columns=[str(name) for name in names])
    table = patients(300).join(wide).assign(Smoker=np.resize(["Smoker", "Never"], 300))
    assert len(cohort(table, tmp_path / "wide.csv")) == 300

import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pytest
import typer
from pydantic import ValidationError

import generator
from generator.cli import app
from generator.prose.frameworks import Framework
from generator.study.schema import Study
from tests.cohorts import patients, reference_data

ROOT = Path(__file__).parents[1]
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]


def links(page):
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    return [((page.parent / target).resolve() if target else page, anchor) for target, anchor in found]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def blocks(language):
    return [block for page in PAGES for block in re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text("utf-8"))]


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        (page.name, target.name, anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_contents_list_every_page():
    contents = ROOT / "docs" / "README.md"
    assert set(MANUAL) - {target for target, _ in links(contents)} == {contents}


def test_every_page_that_the_code_names_exists():
    sources = [path for pattern in ("generator/**/*.py", "*/*.py", "data/*.toml") for path in ROOT.glob(pattern)]
    named = {name for path in sources for name in re.findall(r"docs/[\w/-]+\.md", path.read_text("utf-8"))}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_manual_is_short():
    assert sum(len(page.read_text("utf-8").split()) for page in MANUAL) <= 20_000


def test_every_command_in_the_docs_exists_with_its_options():
    lines = [line for block in blocks("sh") for line in block.replace("\\\n", " ").splitlines()]
    used = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("clinaudit ")]
    assert used
    for words in used:
        command = typer.main.get_command(app)
        while words and words[0] in getattr(command, "commands", {}):
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
        assert command.callback
        assert {word for word in words if word.startswith("--")} <= known
        assert not words or not hasattr(command, "commands") or words[0].startswith("--")


def test_every_setting_in_the_docs_exists():
    unknown = []
    for block in blocks("toml"):
        with pytest.raises(ValidationError) as refusal:
            (Framework if "[[parts]]" in block else Study).model_validate(tomllib.loads(block) | {"no_such_setting": 1})
        unknown += [error["loc"] for error in refusal.value.errors() if error["type"] == "extra_forbidden"]
    assert set(unknown) == {("no_such_setting",)}


def test_the_tutorials_study_runs_as_printed(tmp_path):
    table = patients(500).rename(columns={"id": "encounter_id", "event": "readmitted"})
    table.assign(mrn=np.arange(500) // 2, vendor_risk=100 * table.score).to_csv(
        tmp_path / "discharges.csv", index=False
    )
    tutorial = (ROOT / "docs/tutorial.md").read_text("utf-8")
    (tmp_path / "content").mkdir()
    for language, name in {"toml": "audit.toml", "markdown": "content/card.md"}.items():
        (tmp_path / name).write_text("\n".join(re.findall(rf"```{language}\n(.*?)```", tutorial, re.DOTALL)))
    flagged = generator.audit(tmp_path / "audit.toml").tables["predictions"].flagged
    assert flagged.sum() == (table.score >= 0.3).sum()
    limits = generator.check(tmp_path / "audit.toml").table.set_index("limit").status
    assert (len(limits), limits["card_sections"]) == (3, "met")


def example(name, data):
    study = tomllib.loads((ROOT / "data" / f"{name}.toml").read_text("utf-8"))
    study["data"]["path"] = reference_data(data)
    return generator.audit(study).tables


def test_the_readmes_finding_is_what_the_diabetes_example_gives():
    tables = example("diabetes130", "diabetes130/diabetic_data.csv.gz")
    row = tables["findings"].query("group == 'Under 40' and metric == 'sensitivity'").iloc[0]
    assert (row.verdict, row.explained) == ("disparity", True)
    figures = row[["estimate", "reference_estimate", "low", "high", "expected_gap"]].tolist()
    assert figures == pytest.approx([0.61, 0.38, 0.13, 0.31, 0.20], abs=0.02)
    assert tables["row_counts"].set_index("step").n[["read", "excluded"]].tolist() == [101_766, 2_423]


def test_the_nhanes_example_finds_that_the_race_blind_score_misses_asian_adults():
    checks = example("nhanes", "nhanes/diabetes_risk.csv.gz")["calibration_checks"].query("group == 'Asian'")
    assert checks.observed_to_expected.tolist() == pytest.approx([2.1, 1.0], abs=0.05)


def test_the_obermeyer_example_enrols_the_published_numbers_of_black_patients():
    enrolment = example("obermeyer", "obermeyer/model_lasso_predictors.csv")["enrolment"].query("group == 'Black'")
    assert enrolment.set_index("model").enrolled.to_dict() == {"conditions": 137, "cost": 93, "avoidable_cost": 125}


def test_the_bedside_example_gives_the_death_rates_that_the_docs_quote():
    tiers = example("bedside-scores", "physionet2012")["tiers"].query("model == 'gcs' and group == 'all'")
    assert tiers.set_index("scores").rate.round(2)[["8 or less", "13 or more"]].tolist() == [0.37, 0.07]

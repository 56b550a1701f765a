import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

import generator
from tests.cohorts import patients, reference_data

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_every_link_in_the_docs_leads_to_a_file_and_every_page_is_listed():
    links = {
        page: [page.parent / target for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))]
        for page in PAGES
    }
    assert [target for targets in links.values() for target in targets if not target.exists()] == []
    assert set(PAGES[1:]) <= set(links[PAGES[0]])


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

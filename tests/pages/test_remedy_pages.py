"""What the Remedies page, the overview and a patient's page say."""

import re
from itertools import product

import numpy as np
import pytest
from scipy.special import expit, logit

import generator
from generator.audits.remedies.tables import RemedyAdvice, RemedyMeasure
from generator.core.conclusions import Cause, Conclusion, Direction, Kind
from generator.disclosure import edition
from generator.pages import catalogue
from generator.pages.next_steps import next_step
from tests.cohorts import FEATURES, patients, study
from tests.pages.reading import Page, broken_links, read_pages, slips


def build(folder, table, pages=("remedies",), **sections):
    settings = study(groups={"race": {"reference": "White"}}, site={"pages": list(pages), "patients": 5}, **sections)
    written = generator.audit(settings, data=table).write(folder / "site")
    editions = {kind: read_pages(path) for kind, path in written.folders.items()}
    for kind, read in editions.items():
        assert broken_links(written.folders[kind], read) == []
        assert slips(read) == []
    return written, editions


def test_a_planted_fault_leads_from_the_overview_to_its_remedy_in_both_editions(tmp_path):
    table = patients(4000, black_scores_lowered_by=1)
    table.loc[:39, "race"] = "Rare"
    written, editions = build(tmp_path, table, ["remedies", "patients"], data={"sensitivity": "confidential"})
    assert "Failing that, recalibrate the risks by race." in " ".join(written.findings)
    for pages in editions.values():
        assert "summary/m.html#finding-1" in pages["index.html"].links
        assert "Failing that, recalibrate the risks by race." in pages["summary/m.html"].text
        assert "../remedies.html" in pages["summary/m.html"].links
        text = pages["remedies.html"].text
        assert "underestimates risk for Black patients, compared with others. First look for an input" in text
        assert "gain and cost? The remedy that worked best is to recalibrate the risks by race." in text
        gain = re.search(r"Who would gain (\d+) in 100 (?:cases among )?Black patients are \w+ now (\d+) in 100", text)
        loss = re.search(r"Who would lose (\d+) in 100 cases among (?!Black)\w+ patients are found now (\d+) in", text)
        assert "Remedy Cases found among Black patients" in text
        assert int(gain[1]) < int(gain[2]) and int(loss[1]) > int(loss[2])
        assert "miss more cases among White" in text and "may be unlawful" in text
        assert "too few cases among Rare patients for a rule of their own" in text
        assert "No threshold meets both aims. The nearest is" in text
    patient = next(page for path, page in editions["restricted"].items() if path.startswith("patients/0/"))
    assert "Recalibrate by group" in patient.text and "Equalized odds same" in patient.text


def test_with_nothing_found_the_page_says_so_first_and_advises_nothing(tmp_path):
    text = build(tmp_path, patients(4000))[1]["open"]["remedies.html"].text
    assert "gain and cost? The audit found nothing to remedy" in text
    assert "orked best" not in text and "other findings" not in text
    assert "The highest threshold that meets both aims is" in text


def site_of(table, model=None, kind="open", pages=("remedies",), **sections):
    report = generator.audit(study(model, site={"pages": list(pages)}, **sections), data=table)
    return catalogue.site_of(edition(report.tables, kind))


def steps(site):
    return {(row.kind, row.group): next_step(site, row).text.striptags() for row in site.rows(Conclusion)}


def page_text(site):
    kind = next(kind for kind in site.kinds if kind.name == "remedies")
    return Page(next(iter(kind.files(site))).content.decode()).text


def test_without_the_page_a_finding_gets_a_plain_step():
    site = site_of(patients(3000, black_scores_lowered_by=1.5), pages=[])
    step = next_step(site, site.row(Conclusion))
    assert (step.text.startswith("Have clinicians review these patients’ records"), step.path) == (True, "")


def test_every_conclusion_has_a_step_and_only_a_fault_of_the_models_changes_the_model():
    site = site_of(patients(3000, black_scores_lowered_by=1.5), pages=[])
    row = site.row(Conclusion)
    for kind, cause, direction, about in product(Kind, Cause, Direction, [("all", "all"), ("race", "Black")]):
        other = row.replace(kind=kind, cause=cause, direction=direction, attribute=about[0], group=about[1])
        text = next_step(site, other).text
        assert text.endswith(".")
        assert cause == Cause.MODEL or not re.search("(?i)recalibrat|retrain", text)


def test_advice_names_those_who_would_lose_in_every_attribute():
    """Women's risk is higher, and dropping the protected inputs drops sex along with race."""
    table = patients(9000)
    risk = expit(logit(table.true_risk) + 1.0 * (table.race == "Black") + 0.8 * (table.sex == "Female") - 0.6)
    table["event"] = (np.random.default_rng(2).random(len(table)) < risk).astype(float)
    site = site_of(table, {"train": "logistic", "features": FEATURES})
    rates = site.table(RemedyMeasure, by="race", metric="sensitivity").set_index(["remedy", "group"]).estimate
    text, step = page_text(site), steps(site)["reliance", "Black"]
    for group in ("Black", "Female"):
        now, then = (round(100 * rates[remedy, group]) for remedy in ("none", "without_inputs"))
        assert then < now - 5
        assert f"{group} patients: fewer cases found ({then} in 100, not {now})" in text
    assert "would miss more cases among Black and female patients" in step and len(step.split()) < 45
    assert "but some patients would lose" in text and re.search(r"Who would lose \d+ in 100 cases among Black", text)
    assert "levelling down, and no gain" in text and "Worked best" not in text


@pytest.mark.parametrize("kind", ["open", "public"])
def test_an_error_of_everyones_or_of_a_sites_is_never_mended_by_race(kind):
    table = patients(8000)
    table["hospital"] = np.where((table.race == "Black") == (table.index % 10 > 0), "North", "South")
    data = {"site": "hospital", "sensitivity": "open" if kind == "open" else "confidential"}
    faults = {"all": (1, "Recalibrate the risks. "), "North": (table.hospital == "North", "in each care setting. ")}
    for group, (reached, advice) in faults.items():
        site = site_of(table.assign(score=expit(logit(table.true_risk) - reached)), kind=kind, data=data)
        assert advice in steps(site)["miscalibrated", group]
        assert not any("by race" in step for step in steps(site).values())
        assert steps(site)["miscalibrated", group] in page_text(site)
    assert "Patients at South: fewer cases found (" in page_text(site)
    assert re.search("miss more cases among [^.]* at South", steps(site)["miscalibrated", "North"])


def test_a_slight_error_is_no_reason_for_a_rule_by_group():
    site = site_of(patients(40_000, black_scores_lowered_by=0.27), groups={"race": {}})
    assert (site.row(Conclusion, kind="miscalibrated").severity, site.rows(RemedyAdvice)) == ("watch", [])
    assert "not shown to be large enough" in steps(site)["miscalibrated", "Black"]


def test_outcomes_lost_unequally_get_no_remedy_and_the_page_says_so():
    table = patients(10_000)
    lost = np.random.default_rng(3).random(len(table)) < np.where(table.race == "Black", 0.65, 0.2)
    site = site_of(table.assign(event=table.event.mask(lost & (table.event == 0))))
    assert ("data_problem", "Black") in steps(site) and not site.rows(RemedyAdvice)
    assert not any(re.search("(?i)recalibrat|retrain", step) for step in steps(site).values())
    text = page_text(site)
    assert "No remedy on this page is advised" in text and "data that is in doubt" in text
    assert "nothing to remedy" not in text and "Worked best" not in text


def test_the_demos_patient_pages_have_their_remedies_and_stay_small(small_site):
    assert max(path.stat().st_size for path in (small_site / "patients" / "0").iterdir()) <= 10_000
    assert 'id="remedies"' in next((small_site / "patients" / "0").iterdir()).read_text("utf-8")

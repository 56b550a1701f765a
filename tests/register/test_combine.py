"""A register tells what its audits show and no more, refuses what it must, and can be verified and hosted."""

import json
import re
import shutil
import zipfile
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from markupsafe import Markup

import generator
from generator import InputError
from generator.audits.cohort_summary import ModelFacts
from generator.audits.performance import MetricRow
from generator.manifest import Manifest, sha256
from generator.manifest.built_site import read_site
from generator.register.audits import open_audit
from generator.register.worsening import _is_further, compare_all
from tests.cohorts import patients, study
from tests.verification.hospital import run

RELEASE = Path(__file__).parents[1] / "verification/release-0.1.0"
NORTH = "<i>North</i> & Co"
TODAY = date(2025, 11, 1)


def epoch(day):
    return str(int(pd.Timestamp(day).timestamp()))


def text_of(page):
    return Markup(page.read_text("utf-8")).striptags()


@pytest.fixture(scope="module")
def audits(tmp_path_factory):
    """Two quarters of two models. In the second, `fading` scores Black patients too low."""
    folder = tmp_path_factory.mktemp("audits")
    models = {name: {"outcome": "event", "scores": name, "flag": {"threshold": 0.3}} for name in ("steady", "fading")}
    with pytest.MonkeyPatch.context() as patch:
        for quarter, lowered_by in ((pd.Period("2025Q1"), 0), (pd.Period("2025Q2"), 0.9)):
            table = patients(4000, quarter.quarter, lowered_by).assign(day=quarter.start_time)
            period = {"from": quarter.start_time.date(), "until": quarter.end_time.date()}
            settings = study(data={"sensitivity": "confidential", "time": "day", **period}, organisation=NORTH)
            settings |= {"models": models, "site": {"pages": []}, "policy": {"no_disparity": ["race"]}}
            patch.setenv("SOURCE_DATE_EPOCH", epoch(quarter.end_time + pd.Timedelta(days=20)))
            table = table.assign(steady=table.true_risk, fading=table.score)
            generator.audit(settings, data=table, jobs=1).write(folder / str(quarter))
    return [folder / "2025Q1", folder / "2025Q2"]


@pytest.fixture(autouse=True)
def today(monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", epoch(TODAY))


@pytest.fixture(scope="module")
def register(audits, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOURCE_DATE_EPOCH", epoch(TODAY))
        return generator.combine(audits[::-1], tmp_path_factory.mktemp("board") / "register")


def rewritten(site, copy, files=None, settings=None):
    """A zip of the site with other files or settings, and a manifest to match."""
    built = read_site(site, wanted=lambda name: True)
    contents, record = built.contents | (files or {}), built.manifest.provenance
    record = replace(record, settings=record.settings | (settings or {}))
    manifest = Manifest("public", record, {name: sha256(content) for name, content in contents.items()})
    with zipfile.ZipFile(copy, "w") as archive:
        for name, content in (contents | {"manifest.json": manifest.to_bytes()}).items():
            archive.writestr(name, content)
    return copy


def test_the_planted_decline_is_told_and_the_sound_model_is_not_accused(register):
    worse, history = register.tables["worse"], register.tables["history"]
    assert set(worse.model) == {"fading"}
    assert worse.iloc[0][["group", "metric"]].tolist() == ["Black", "sensitivity"]
    assert history[history.model == "fading"].ends.tolist() == ["2025-03-31", "2025-06-30"]
    assert history[history.answer == "problem"][["model", "latest"]].to_numpy().tolist() == [["fading", True]]
    assert register.summary == (
        "Of two models, one has a problem, one got worse, one misses a limit and two are overdue for an audit."
    )
    assert "It finds fewer cases among Black patients." in text_of(register.folder / "index.html")
    assert "Not met No unexplained disparity by race" in text_of(register.folder / "models/fading.html")


def test_its_tables_are_the_latest_audits_own(register, audits):
    for name in ("answers", "metrics"):
        ours, theirs = (pd.read_csv(site / f"data/{name}.csv") for site in (register.folder, audits[1]))
        assert set(ours.pop("organisation")) == {NORTH}
        ours, theirs = (table.sort_values("model", kind="stable", ignore_index=True) for table in (ours, theirs))
        pd.testing.assert_frame_equal(ours, theirs)


def test_every_link_stays_inside_and_names_stay_text(register):
    for page in [register.folder / "index.html", *(register.folder / "models").iterdir()]:
        html = page.read_text("utf-8")
        targets = [(page.parent / link).resolve() for link in re.findall(r'href="([^"#]+)', html)]
        assert all(target.is_file() and target.is_relative_to(register.folder.resolve()) for target in targets)
        assert any(target.parent.name == "summary" for target in targets)
        assert "<i>" not in html
        assert NORTH in text_of(page)
    report = register.folder / register.tables["history"].report[0]
    assert f"{NORTH} 1 January to 31 March 2025" in text_of(report)


def test_it_verifies_as_a_zip_and_can_be_combined_again_from_its_own_reports(register, tmp_path):
    assert generator.verify(shutil.make_archive(tmp_path / "board", "zip", register.folder), digest=register.digest)
    copy = shutil.copytree(register.folder, tmp_path / "register")
    assert generator.combine((copy / "reports").iterdir(), copy).digest == register.digest
    next(copy.glob("reports/*/index.html")).write_text("changed")
    assert not generator.verify(copy)


def test_it_is_hosted_with_no_study(register, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(register.folder, "register")
    assert [run("host", where, "--out", "register")[0] for where in ("check", "firebase", "github")] == [0, 0, 0]
    hosting = json.loads(Path("firebase.json").read_text())["hosting"]
    assert hosting["predeploy"] == ['clinaudit host check --out "$RESOURCE_DIR"']
    assert "script-src 'self'" in str(hosting["headers"])
    Path("register/index.html").write_text("changed")
    assert "run `clinaudit combine` again" in run("host", "check", "--out", "register")[1]


def test_a_restricted_edition_goes_only_into_a_restricted_register(audits, tmp_path):
    restricted, out = f"{audits[1]}-restricted", tmp_path / "register"
    status, said = run("combine", audits[0], restricted, "--out", out)
    assert (status, "is a restricted edition" in said, out.exists()) == (2, True, False)
    status, said = run("combine", audits[0], restricted, "--out", out, "--restricted", ci="true")
    assert (status, "problem" in said, (out / ".gitignore").read_text()) == (0, False, "*\n")
    assert "never published" in run("host", "check", "--out", out)[1]
    with pytest.raises(InputError, match="are the same audit"):
        generator.combine([audits[1], restricted], out, restricted=True)


@pytest.mark.parametrize(
    ("every", "day", "due", "overdue"),
    [(3, "2025-10-20", "2025-10-20", False), (3, "2025-10-21", "2025-10-20", True), (12, TODAY, "2026-07-20", False)],
)
def test_an_audit_is_overdue_after_the_stated_interval(audits, tmp_path, monkeypatch, every, day, due, overdue):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", epoch(day))
    result = generator.combine(audits[1], tmp_path / "register", every=every)
    assert result.tables["history"].iloc[0][["due", "overdue"]].tolist() == [due, overdue]
    said = text_of(result.folder / "index.html")
    assert f"due every {'three' if every == 3 else every} months" in said
    assert "this register cannot tell" in said


def test_a_site_of_the_first_release_gives_measures_and_no_answer(tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", epoch("2027-01-05"))
    result = generator.combine(RELEASE / "site.zip", tmp_path / "register", organisation="East")
    vendor = result.tables["history"].set_index("model").loc["vendor"]
    assert vendor[["organisation", "answer", "auroc", "limits_missed"]].tolist() == ["East", "", 0.7, 1]
    # It was built three days before, but on patients of 2024.
    assert (vendor.due, vendor.overdue) == ("2025-06-30", True)
    assert pd.read_csv(result.folder / "data/answers.csv").empty
    assert "It cannot tell whether a score means the same risk" in text_of(result.folder / "index.html")


def test_a_site_of_the_first_release_adds_its_metrics_to_a_pool_and_clears_nobody(tmp_path):
    old = open_audit(RELEASE / "site.zip")
    facts = old.rows(ModelFacts, model="vendor")[0]
    flag = {"top": facts.flag_top} if facts.flag_top > 0 else {"threshold": facts.threshold}
    models = {"vendor": {"outcome": facts.outcome, "scores": "score", "flag": flag}}
    settings = study(models=models, outcomes={facts.outcome: {"column": "event"}}, organisation="West")
    generator.audit(settings | {"site": {"pages": []}}, data=patients(), jobs=1).write(tmp_path / "west")
    result = generator.combine([RELEASE / "site.zip", tmp_path / "west"], tmp_path / "register", organisation="East")
    areas = result.tables["metrics"].query("model == 'vendor' and metric == 'auroc' and group == 'all'")
    areas = areas.set_index("organisation").estimate
    assert areas["East"] < areas["pooled"] < areas["West"]
    answers = result.tables["answers"].query("organisation == 'pooled'").set_index("group")
    assert "clear" not in set(answers.answer)
    assert answers.loc["all", ["reason", "missing"]].tolist() == ["hospitals_missing", "East"]


def test_the_guide_runs_as_printed_and_next_quarter_changes_one_line(tmp_path, monkeypatch):
    guide = (Path(__file__).parents[2] / "docs/guides/register.md").read_text("utf-8")
    shared, own = re.findall(r"```toml\n(.*?)```", guide, re.DOTALL)
    build, *commands = re.findall(r"^clinaudit (.*)", guide, re.MULTILINE)
    monkeypatch.chdir(tmp_path)
    days = np.repeat(["2025-05-01", "2025-08-01"], [500, 700])
    patients(1200).eval("readmitted = event\nrisk = score").assign(discharged=days).to_csv("discharges.csv")
    Path("shared.toml").write_text(shared + "[site]\npages = []\n")
    later = own.replace("2025-04-01, until = 2025-06-30", "2025-07-01, until = 2025-09-30")
    for text, command in ((own, build), (later, build.replace("q2", "q3"))):
        Path("audit.toml").write_text(text)
        assert run(*command.split(), "--jobs", "1")[0] == 0
    for command in commands:
        assert run(*(one for word in command.split() for one in (Path().glob(word) if "*" in word else [word])))[0] == 0
    assert pd.read_csv("register/data/history.csv").ends.tolist() == ["2025-06-30", "2025-09-30"]
    assert pd.read_csv("register/data/answers.csv").n[0] == 700


def test_nothing_is_compared_across_a_change_of_outcome_and_no_rate_across_one_of_flag(audits, tmp_path):
    def worse(**changes):
        pair = open_audit(rewritten(audits[0], tmp_path / "old.zip", **changes)), open_audit(audits[1])
        return {one.after.metric for one in compare_all([pair])[pair]["fading"].worse}

    facts = (audits[0] / "data/models.csv").read_bytes().replace(b",0.3,", b",0.2,")
    assert {"sensitivity", "observed_to_expected"} <= worse()
    assert "observed_to_expected" in (reflagged := worse(files={"data/models.csv": facts}))
    assert "sensitivity" not in reflagged
    assert not worse(settings={"models.fading.outcome": "death"})
    assert not worse(settings={"outcomes.event.within_hours": "6"})


def labelled(site, copy, label, **settings):
    return rewritten(site, copy, settings=settings | {"outcomes.event.label": label})


def test_an_outcome_with_another_label_is_pointed_out_in_a_history_and_not_pooled(audits, tmp_path):
    new = labelled(audits[1], tmp_path / "new.zip", "Death")
    result = generator.combine([labelled(audits[0], tmp_path / "old.zip", "Sepsis"), new], tmp_path / "history")
    assert "Its outcome was “Sepsis” and is now “Death”." in text_of(result.folder / "index.html")
    assert set(result.tables["worse"].model) == {"fading"}
    for label, pooled in (("Sepsis", set()), ("death ", {"steady", "fading"}), ("", {"steady", "fading"})):
        other = labelled(audits[0], tmp_path / "other.zip", label, organisation="South")
        result = generator.combine([other, new], tmp_path / f"with-{label.strip()}")
        assert set(result.tables["answers"].query("organisation == 'pooled'").model) == pooled


def test_a_restricted_register_goes_neither_over_nor_inside_a_public_site(audits, register):
    for out in (register.folder, register.folder / "private", audits[0] / "private"):
        with pytest.raises(InputError, match=r"may be published|is inside the"):
            generator.combine(f"{audits[1]}-restricted", out, restricted=True)


def test_a_registers_copy_of_an_audit_is_deleted_only_on_request(audits, register, tmp_path):
    copy = shutil.copytree(register.folder, tmp_path / "register")
    status, said = run("combine", audits[1], "--out", copy)
    assert (status, "1 audit that you did not name" in " ".join(said.split())) == (2, True)
    assert generator.verify(copy, digest=register.digest)
    assert "Deleted the register’s copy of 1 audit" in generator.combine(audits[1], copy, drop=True).notes[0]
    assert len(list(copy.glob("reports/*"))) == 1
    assert not generator.combine(audits, copy).notes


@pytest.mark.parametrize(("now", "is_worse"), [(1.3, False), (1.7, True), (0.6, True)])
def test_a_ratio_that_crosses_its_ideal_is_worse_only_if_it_is_surely_further(now, is_worse):
    rows = (MetricRow(metric="observed_to_expected", estimate=x, low=x - 0.06, high=x + 0.06) for x in (0.8, now))
    assert _is_further(*rows) == is_worse


@pytest.mark.parametrize(
    ("files", "settings", "message"),
    [
        ({"data/answers.csv": b"model\nfading\n"}, {}, "no data/answers.csv that this clinaudit can read"),
        ({"data/metrics.csv": b""}, {}, "no data/metrics.csv that this clinaudit can read"),
        ({"data/dates.csv": b"first,last\n,\n"}, {}, "no data/dates.csv that this clinaudit can read"),
        ({"a/../../outside.html": b""}, {}, "a name that no build writes"),
        ({}, {"data.until": "soon"}, "no manifest.json that this clinaudit can read"),
        ({}, {"organisation": "Pooled"}, "no organisation can be called"),
    ],
)
def test_a_site_that_verifies_may_still_be_refused(audits, tmp_path, files, settings, message):
    with pytest.raises(InputError, match=message):
        generator.combine(rewritten(audits[0], tmp_path / "odd.zip", files, settings), tmp_path / "register")
    assert [path.name for path in tmp_path.iterdir()] == ["odd.zip"]


def test_a_refusal_leaves_what_was_there(audits, register, tmp_path):
    changed = shutil.copytree(audits[0], tmp_path / "changed")
    (changed / "index.html").write_text("changed")
    assert run("combine", changed, "--out", register.folder)[0] == 3
    for sites, out, message in [
        ([audits[0], audits[0]], register.folder, "are the same audit"),
        ([register.folder], register.folder, "is a register, not an audit"),
        ([], register.folder, "nothing to combine"),
        (audits[:1], audits[1], "holds an audit"),
        (audits[:1], audits[0] / "register", "is inside the audit"),
        (audits, tmp_path, "which clinaudit did not write"),
    ]:
        with pytest.raises(InputError, match=message):
            generator.combine(sites, out)
    assert generator.verify(register.folder, digest=register.digest)
    assert all(map(generator.verify, audits))

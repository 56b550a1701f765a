"""Whatever is edited or damaged, a rebuild gives the bytes of a build that has no cache."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import jinja2
import pytest

import generator
from generator import pipeline
from generator.pages import templating
from generator.publish import cache
from generator.study.loading import load_study
from generator.workers import Workers
from tests.cohorts import patients, study

CARD, LIST = "models/m.html", "patients/list-1.html"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@dataclass
class Project:
    home: Path
    settings: dict

    def build(self, out="site", cache=True, progress=lambda step: None):
        """Whether the audits ran."""
        steps = []
        self.written = pipeline.build(
            load_study(self.settings),
            self.home / out,
            Workers(),
            lambda step: (steps.append(step), progress(step)),
            cached=cache,
        )
        return "Preparing the cohort" in steps

    def rebuild(self):
        """Whether the audits ran. The files must be those of a cold build."""
        audited, warm = self.build(), self.written
        self.build("cold", cache=False)
        for kind, folder in warm.folders.items():
            assert contents(folder) == contents(self.written.folders[kind])
        assert (warm.findings, warm.notes) == (self.written.findings, self.written.notes)
        return audited


@pytest.fixture
def project(tmp_path):
    patients(300).to_csv(tmp_path / "data.csv", index=False)
    write(tmp_path / "content" / "card.md", "## Purpose\nTo plan visits.")
    write(tmp_path / "content" / "about" / "team.md", "# The team\nAnalysts.")
    site = {"pages": ["patients", "model-cards"], "patients": 20, "content": str(tmp_path / "content")}
    return Project(tmp_path, study(data={"path": str(tmp_path / "data.csv")}, site=site, groups={"sex": {}}))


def test_edited_prose_reaches_the_site_without_the_audits(project, tmp_path, monkeypatch):
    ours = shutil.copytree(templating.CONTENT, tmp_path / "ours")
    monkeypatch.setattr(templating, "CONTENT", ours)
    assert project.build()
    write(tmp_path / "content" / "card.md", "## Purpose\nTo plan calls.\n## Users\nNurses.")
    write(tmp_path / "content" / "about" / "team.md", "# The team\nStatisticians.")
    write(ours / "glossary.md", (ours / "glossary.md").read_text() + "\nA new last word.")
    assert not project.rebuild()
    for page, text in {
        CARD: b"To plan calls",
        "about/team.html": b"Statisticians",
        "methods.html": b"new last word",
    }.items():
        assert text in (tmp_path / "site" / page).read_bytes()


def test_a_new_title_or_template_rewrites_every_page_of_both_editions_without_the_audits(project, tmp_path):
    project.settings["data"]["sensitivity"] = "confidential"
    project.build()
    write(tmp_path / "content" / "about" / "team.md", "# Who we are\nAnalysts.")
    write(tmp_path / "content" / "templates" / "notices.html", "<p>Draft</p>")
    assert not project.rebuild()
    assert b"Who we are" in (tmp_path / "site-restricted" / LIST).read_bytes()


def test_one_changed_digit_runs_the_audits_though_the_file_keeps_its_size_and_time(project, tmp_path):
    project.build()
    data, before = tmp_path / "data.csv", (tmp_path / "data.csv").stat()
    data.write_bytes(data.read_bytes().replace(b",1.0\n", b",0.0\n", 1))
    os.utime(data, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.rebuild()
    assert len(list((tmp_path / ".site.cache").glob("tables-*"))) == 1


def test_writing_a_section_that_the_policy_asks_for_runs_the_audits_and_rewording_it_does_not(project, tmp_path):
    project.settings["policy"] = {"card_sections": ["users"]}
    project.build()
    write(tmp_path / "content" / "card.md", "## Users\nNurses.")
    assert project.rebuild()
    write(tmp_path / "content" / "card.md", "## Users\nDoctors.")
    assert not project.build()


def test_another_approved_audit_in_the_same_place_runs_the_audits(project, tmp_path):
    project.settings["site"]["pages"] = []
    for seed in (1, 2):
        generator.audit(project.settings | {"seed": seed, "approved": None}).write(tmp_path / "approved")
        project.settings["approved"] = {"path": str(tmp_path / "approved")}
        assert project.build()
    assert not project.build()


def test_a_card_that_is_edited_after_approval_is_reported_whatever_the_cache_holds(project, tmp_path):
    project.settings["site"]["pages"] = ["model-cards"]
    generator.audit(project.settings).write(tmp_path / "approved")
    project.settings["approved"] = {"path": str(tmp_path / "approved")}
    project.build()
    write(tmp_path / "content" / "card.md", "## Purpose\nTo refuse visits.")
    project.build()
    assert "It said: “To plan visits.”" in (tmp_path / "site" / CARD).read_text("utf-8")


def test_a_site_that_was_tampered_with_is_mended(project, tmp_path):
    project.build()
    site = tmp_path / "site"
    (site / LIST).write_text("changed")
    (site / "methods.html").unlink()
    (site / "assets" / "site.css").rename(tmp_path / "elsewhere.css")
    (site / "assets" / "site.css").symlink_to(tmp_path / "elsewhere.css")
    assert not project.rebuild()
    assert not (site / "assets" / "site.css").is_symlink()


def test_a_damaged_cache_is_ignored(project, tmp_path):
    project.build()
    for path in (tmp_path / ".site.cache").glob("*.kept"):
        path.write_bytes(path.read_bytes().replace(b"Female", b"Femail"))
    assert project.rebuild()


def test_data_that_changes_during_a_build_is_not_kept(project, tmp_path):
    data, original = tmp_path / "data.csv", (tmp_path / "data.csv").read_bytes()

    def swap(step):
        if step == "Preparing the cohort":
            patients(300, seed=1).to_csv(data, index=False)
        elif step == "Preparing the models":
            data.write_bytes(original)

    project.build(progress=swap)
    assert not (tmp_path / ".site.cache").exists()


def test_the_cache_is_private_and_is_removed_when_turned_off(project, tmp_path):
    project.build()
    kept = tmp_path / ".site.cache"
    assert (kept / ".gitignore").read_text() == "*\n"
    assert not any(path.stat().st_mode & 0o077 for path in (kept, *kept.iterdir()))
    assert project.build(cache=False)
    assert not kept.exists()


def test_large_tables_and_the_python_interface_keep_nothing(project, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "FEW_ROWS", 0)
    monkeypatch.setattr(cache, "LARGEST_TABLES", 1000)
    project.build()
    generator.audit(project.settings).write(tmp_path / "other")
    assert not list(tmp_path.glob(".*"))
    assert contents(tmp_path / "other") == contents(tmp_path / "site")


def test_compiled_templates_are_kept_for_the_next_build_of_any_study(project, tmp_path, monkeypatch):
    project.settings["site"]["pages"] = []
    project.build()
    monkeypatch.setattr(templating.COMPILED, "codes", {})
    monkeypatch.setattr(jinja2.Environment, "compile", None)
    assert project.build("other")
    monkeypatch.setattr(templating.COMPILED, "codes", {})
    assert generator.audit(project.settings).write(tmp_path / "by-python").digests

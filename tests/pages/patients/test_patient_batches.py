from dataclasses import replace

import pandas as pd
import pytest
from markupsafe import Markup, escape

from generator.audits.trust import Prediction
from generator.disclosure import edition
from generator.pages import downloads
from generator.pages.catalogue import site_of
from generator.pages.patients import batches
from generator.pages.patients.answer import Scale
from generator.pages.patients.page import page_frame, patient_files
from generator.pages.patients.tables import Patients
from generator.workers import Workers


@pytest.fixture
def site(small_demo):
    return site_of(edition(small_demo.report.tables, "open"))


def ids_of(site):
    return site.table(Prediction, model=site.study.primary_model)["id"]


def test_batches_give_the_pages_that_the_whole_tables_give(site, monkeypatch):
    monkeypatch.setattr(batches, "BATCH", 666)
    assert list(batches.pages_of(site, ids_of(site))) == list(
        patient_files(Patients(site), Scale.of(site), page_frame(site))
    )


def test_other_processes_write_the_same_bytes_without_the_study_s_own_templates_on_disk(site, tmp_path, monkeypatch):
    (tmp_path / "templates").mkdir()
    (notice := tmp_path / "templates" / "patient.html").write_text(
        "{% macro body() %}Our own notice of {{ varargs[0] }}{% endmacro %}"
    )
    study = site.study.model_copy(update={"site": site.study.site.model_copy(update={"content": tmp_path})})
    site, ids = replace(site, edition=replace(site.edition, study=study)), ids_of(site)[::97]
    monkeypatch.setattr(batches, "BATCH", 8)
    monkeypatch.setattr(batches, "PAGES_A_PROCESS", 1)
    here = list(batches.pages_of(site, ids))
    sources = batches._sources
    monkeypatch.setattr(batches, "_sources", lambda site: (sources(site), notice.unlink())[0])
    assert list(batches.pages_of(replace(site, workers=Workers(2)), ids)) == here
    assert len(here) == len(ids)
    assert b"Our own notice" in here[-1].content


def test_remembered_text_is_never_taken_for_html_with_the_same_letters():
    escaped = batches._Escaped()
    values = [Markup("<b>"), "<b>", Markup("<b>"), "<b>", "1", 1, True, 1.0, "plain", Markup("plain")]
    assert [escaped[value] for value in values] == [escape(value) for value in values]


def test_a_table_written_in_pieces_is_the_same_csv(monkeypatch):
    table = pd.DataFrame({"id": ["=1+1", "b", None, "d", "e"], "risk": [0.1, None, None, None, 1 / 3], "n": range(5)})
    whole = b"".join(downloads.csv_pieces(table))
    monkeypatch.setattr(downloads, "CELLS_A_PIECE", 6)
    assert b"".join(downloads.csv_pieces(table)) == whole
    assert b"".join(downloads.csv_pieces(table[:0])).decode("utf-8-sig") == '"id","risk","n"\n'

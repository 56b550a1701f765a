"""A study, and both editions that version 0.1.0 (commit 9b9ffc5) built from it, go on opening.

The patients are simulated. Each zip holds the edition's tables as they were written, and its manifest, which that
version wrote again to list the tables alone. They are never to be built anew.
"""

import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import generator
from tests.verification.hospital import run

RELEASE = Path(__file__).parent / "release-0.1.0"
EDITIONS = ["site", "site-restricted"]


@pytest.fixture(scope="module")
def rebuilt(tmp_path_factory):
    """Today's build of the study, in the place of the released one, and with that as the approved audit."""
    folder = shutil.copytree(RELEASE, tmp_path_factory.mktemp("release") / "study")
    for name in EDITIONS:
        shutil.unpack_archive(folder / f"{name}.zip", folder / name)
    with (folder / "audit.toml").open("a", encoding="utf-8") as study:
        study.write('\n[approved]\npath = "site-restricted.zip"\n')
    status, output = run("build", folder / "audit.toml", "--out", folder / "site", "--jobs", 1)
    assert status == 0, output
    return folder


@pytest.mark.parametrize("edition", EDITIONS)
def test_a_released_site_verifies(edition):
    status, output = run("verify", RELEASE / f"{edition}.zip")
    assert (status, "Verified." in output) == (0, True)


@pytest.mark.parametrize("edition", EDITIONS)
def test_a_build_replaces_a_released_site_and_is_set_against_it(rebuilt, edition):
    assert generator.verify(rebuilt / edition).passed
    assert (rebuilt / edition / "index.html").exists()
    changes = pd.read_csv(rebuilt / edition / "data/changes.csv")
    assert generator.verify(RELEASE / f"{edition}.zip").site.digest in changes.to_csv()


@pytest.mark.parametrize("edition", EDITIONS)
def test_diff_opens_a_released_site_on_either_side(rebuilt, edition):
    released, current = RELEASE / f"{edition}.zip", rebuilt / edition
    for sites in ((released, current), (current, released)):
        status, output = run("diff", *sites)
        assert status == 0, output


def test_a_setting_that_the_released_public_edition_did_not_record_is_no_change(rebuilt):
    assert "outcomes.event.label" in generator.verify(rebuilt / "site").site.manifest.provenance.settings
    assert "setting" not in set(generator.diff(RELEASE / "site.zip", rebuilt / "site").table["kind"])


def test_diff_finds_the_same_data_and_scores(rebuilt):
    table = generator.diff(RELEASE / "site-restricted.zip", rebuilt / "site-restricted").table
    assert table.loc[table["kind"].isin(["data", "model", "setting"]), "change"].tolist() == ["same"] * 3


def test_a_released_site_is_still_tied_to_its_study():
    """Verdicts and grades may be revised, but the same file is the same data."""
    found = generator.verify(RELEASE / "site-restricted.zip", study=RELEASE / "audit.toml", jobs=1).recomputed
    assert (found.data, found.settings, found.models) == (False, [], [])
    assert "groups" in [*found.identical, *found.close]


def test_the_same_patients_have_the_same_risks_and_flags_as_in_the_release(rebuilt):
    kept = ["id", "model", "split", "risk", "flagged", "page", "percentile", "outcome"]
    with zipfile.ZipFile(RELEASE / "site-restricted.zip") as site, site.open("data/predictions.csv") as released:
        before = pd.read_csv(released)
    pd.testing.assert_frame_equal(pd.read_csv(rebuilt / "site-restricted/data/predictions.csv")[kept], before[kept])


def test_another_way_of_rounding_is_not_taken_for_other_data(rebuilt):
    output = run("verify", RELEASE / "site.zip", "--study", RELEASE / "audit.toml", "--jobs", 1)[1]
    assert "use the version that built the site" in output
    assert [part for part in ("data", "study", "model") if f"The {part} differs" in output] == []
    table = generator.diff(RELEASE / "site.zip", rebuilt / "site").table
    assert table.loc[table["kind"] == "data", "change"].tolist() == ["unknown"]

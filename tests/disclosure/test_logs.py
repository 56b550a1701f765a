"""What the commands print in CI, whose logs are often public."""

import shutil

import pytest

from tests.verification.hospital import regressed_patients, run, write_study

SECRETS = ("MRN", "Zanzibari", "zanzibari")


def export():
    table = regressed_patients()[:1500].assign(id=lambda rows: "MRN-" + rows.id)
    table.loc[8:9, "race"] = "zanzibari"
    table.loc[:13, ["event", "score"]] = [1, 0.05]
    table.loc[10:13, "race"] = "Zanzibari"
    return table


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hospital")
    study = write_study(folder, export())
    study.write_text(study.read_text().replace('["model-cards"]', '["patients"]\npatients = 3'))
    printed = {ci: run("build", study, "--out", folder / "site", "--jobs", 1, ci=ci) for ci in ("", "true")}
    return folder, printed


def test_a_build_tells_the_public_editions_findings_and_no_note_on_the_data(built):
    _, printed = built
    assert "zanzibari" in printed[""][1]
    assert printed[""][1].count("Zanzibari") > 1
    status, in_ci = printed["true"]
    assert status == 0
    assert "Black patients" in in_ci
    assert "notes on the data are in the restricted edition" in in_ci
    assert not any(secret in in_ci for secret in SECRETS)


@pytest.mark.parametrize("command", ["build", "verify"])
def test_an_error_does_not_quote_the_data(built, tmp_path, command):
    study = write_study(tmp_path, export().assign(event=lambda rows: rows.id.where(rows.index < 1, rows.event)))
    arguments = {
        "build": ["build", study, "--out", tmp_path / "site"],
        "verify": ["verify", built[0] / "site", "--study", study],
    }[command]
    for ci in ("", "true"):
        assert ("MRN" in run(*arguments, ci=ci)[1]) == (not ci)


def test_a_changed_patient_page_is_not_named(built, tmp_path):
    copy = shutil.copytree(built[0] / "site-restricted", tmp_path / "copy")
    next(copy.glob("patients/*/*.html")).write_text("changed")
    for arguments in (["verify", copy], ["diff", copy, copy]):
        assert "MRN" in run(*arguments)[1].upper()
        status, printed = run(*arguments, ci="true")
        assert (status, "MRN" in printed.upper(), "patients/…" in printed) == (3, False, True)


def test_a_changed_setting_is_named_without_its_value(built, tmp_path):
    study = write_study(tmp_path, export(), '\n[groups.race.labels]\nZanzibari = "Other"\n')
    status, printed = run("verify", built[0] / "site-restricted", "--study", study, "--jobs", 1, ci="true")
    assert (status, "groups.race.labels" in printed, "Zanzibari" in printed) == (3, True, False)


def test_diff_compares_only_public_editions(built):
    public, restricted = built[0] / "site", built[0] / "site-restricted"
    assert run("diff", public, public, ci="true")[0] == run("diff", restricted, restricted)[0] == 0
    status, printed = run("diff", restricted, restricted, ci="true")
    assert (status, "Compare the public editions" in printed) == (2, True)


def test_init_does_not_quote_the_data_either(tmp_path, monkeypatch):
    export().assign(age=lambda rows: rows.age.mask(rows.index == 1, 4471)).to_csv(tmp_path / "rows.csv", index=False)
    monkeypatch.chdir(tmp_path)
    for ci in ("", "true"):
        assert ("4471" in run("init", "rows.csv", ci=ci)[1]) == (not ci)
        (tmp_path / "audit.toml").unlink()

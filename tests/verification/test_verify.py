import hashlib
import os
import shutil
import subprocess
import zipfile
from dataclasses import replace

import pytest
from sklearn.linear_model import LogisticRegression

import generator
from generator.audits.provenance import provenance
from tests.cohorts import patients, study
from tests.verification.hospital import regressed_patients, run, sound_patients, write_study


@pytest.fixture
def site(audits, tmp_path):
    return shutil.copytree(audits.old / "site", tmp_path / "site")


def differences(path):
    return [tuple(difference) for difference in generator.verify(path).site.differences]


def rewrite_manifest(site, files):
    """As someone would who changed files, and covered it up."""
    manifest = generator.verify(site).site.manifest
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    (site / "manifest.json").write_bytes(replace(manifest, files=manifest.files | hashes).to_bytes())


def test_a_fresh_site_verifies_and_its_digest_is_the_manifests_hash(site):
    digest = hashlib.sha256((site / "manifest.json").read_bytes()).hexdigest()
    status, printed = run("verify", site)
    assert status == 0
    assert digest in printed
    assert "consistency, not authorship" in printed
    assert run("verify", site, "--digest", digest[:12].upper())[0] == 0
    assert run("verify", site, "--digest", "0" * 64)[0] == 3
    assert run("verify", site, "--digest", digest[:4])[0] == 2


def test_one_changed_byte_in_any_kind_of_file_fails(site):
    for path in {path.suffix: path for path in site.rglob("*.*") if path.stat().st_size and path.is_file()}.values():
        whole = path.read_bytes()
        path.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
        status, printed = run("verify", site)
        assert (status, f"{path.relative_to(site).as_posix()} was changed" in printed) == (3, True)
        path.write_bytes(whole)


def test_one_changed_byte_anywhere_in_the_manifest_fails(site):
    whole = (site / "manifest.json").read_bytes()
    for place in range(0, len(whole), len(whole) // 40):
        (site / "manifest.json").write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        assert ("manifest.json", "was changed") in differences(site)


def test_every_missing_and_added_file_is_named(site):
    (site / "methods.html").unlink()
    for name in ("data/extra.csv", "Thumbs.db/page.html", ".DS_Store", "CNAME", ".github/workflows/pages.yml"):
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).touch()
    added = [("Thumbs.db/page.html", "was added"), ("data/extra.csv", "was added")]
    assert differences(site) == [*added, ("methods.html", "is missing")]
    (site / "manifest.json").unlink()
    assert differences(site) == [("manifest.json", "is missing")]


def test_a_copy_from_a_host_or_a_memory_stick_verifies_but_a_changed_dotfile_does_not(site):
    for name in ("._index.html", "data/metrics.csv:Zone.Identifier"):
        (site / name).touch()
    (site / ".nojekyll").unlink()
    (site / ".gitattributes").write_text("* text")
    assert differences(site) == [(".gitattributes", "was changed")]
    (site / ".gitattributes").unlink()
    status, printed = run("verify", site)
    assert (status, "lacks .gitattributes, .nojekyll" in printed) == (0, True)
    assert run("diff", site, site)[0] == 0
    assert f"Did you mean {site}?" in run("verify", site.parent)[1]


def test_a_manifests_paths_and_links_are_never_followed(site):
    outside = site.parent / "outside.txt"
    outside.write_bytes(b"private")
    (site / "link").symlink_to(outside)
    os.mkfifo(site / "pipe")
    rewrite_manifest(site, dict.fromkeys(["../outside.txt", str(outside), "link", "pipe", "\x1b[2J"], b"private"))
    assert dict(differences(site)) == {
        **dict.fromkeys(["../outside.txt", str(outside), "\x1b[2J"], "is missing"),
        **dict.fromkeys(["link", "pipe"], "was changed"),
    }
    assert "\x1b" not in run("verify", site)[1]


@pytest.mark.parametrize(("prefix", "slash"), [("", "/"), ("audit/site/", "/"), ("site\\", "\\")])
def test_a_zip_is_verified_as_it_is(site, prefix, slash):
    packed = site.with_suffix(".zip")
    with zipfile.ZipFile(packed, "w") as archive:
        for path in filter(lambda path: path.is_file(), site.rglob("*")):
            archive.write(path, prefix + slash.join(path.relative_to(site).parts))
        archive.writestr("__MACOSX/._site", "")
    assert generator.verify(packed, digest=generator.verify(site).site.digest)
    with zipfile.ZipFile(packed, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr(prefix + "index.html", (site / "index.html").read_bytes())
    assert differences(packed) == [("index.html", "was changed")]
    packed.write_bytes(packed.read_bytes()[:1000])
    assert run("verify", packed)[0] == 2


def test_git_keeps_the_line_ends_and_other_changes_to_them_are_explained(site):
    git = ["git", "-c", "core.autocrlf=true", "-c", "user.name=A", "-c", "user.email=a@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Audit"], ["clone", ".", "../clone"]):
        subprocess.run([*git, *arguments], cwd=site, check=True, capture_output=True)
    assert generator.verify(site.parent / "clone")
    for name in ("index.html", "manifest.json"):
        (site / name).write_bytes((site / name).read_bytes().replace(b"\n", b"\r\n"))
    status, printed = run("verify", site)
    assert status == 3
    assert "index.html has other line ends manifest.json has other line ends Git on Windows" in printed


def test_a_newer_format_and_a_folder_that_is_no_site_are_refused(site):
    (site / "manifest.json").write_text((site / "manifest.json").read_text().replace('"format": 1', '"format": 2'))
    for path, message in ((site, "Upgrade clinaudit"), (site / "data", "not a site"), (site / "x", "does not exist")):
        status, printed = run("verify", path)
        assert (status, message in printed) == (2, True)


@pytest.mark.parametrize("folder", ["site", "site-restricted"])
def test_the_study_gives_each_editions_tables_again(audits, folder):
    found = generator.verify(audits.new / folder, study=audits.new / "audit.toml").recomputed
    assert found.confirmed
    assert found.identical == sorted(path.stem for path in (audits.new / folder).glob("data/*.csv"))
    assert {"changes", "policy", "metrics"} <= set(found.identical)


def test_a_forged_table_passes_its_own_manifest_but_not_the_study(audits, site):
    forged = (site / "data/policy.csv").read_bytes().replace(b"0.65", b"0.75")
    (site / "data/policy.csv").write_bytes(forged)
    rewrite_manifest(site, {"data/policy.csv": forged})
    assert run("verify", site)[0] == 0
    status, printed = run("verify", site, "--study", audits.old / "audit.toml")
    assert status == 3
    assert "but not: policy." in printed


@pytest.mark.parametrize(
    ("table", "more", "told"),
    [
        (sound_patients().assign(event=lambda rows: rows.event.mask(rows.index == 9, 1 - rows.event)), "", "data"),
        (regressed_patients(), "", "model"),
        (sound_patients(), "min_ppv = 0.2", "study"),
    ],
)
def test_it_says_which_of_data_study_and_model_differs(audits, tmp_path, table, more, told):
    status, printed = run("verify", audits.old / "site-restricted", "--study", write_study(tmp_path, table, more))
    sentences = {"data": "data differs, in: event.", "model": "model differs: m.", "study": "in: policy.min_ppv."}
    assert status == 3
    assert [name for name, sentence in sentences.items() if sentence in printed] == [told]


def test_other_versions_that_give_the_same_tables_are_told_and_pass(audits, site):
    manifest = generator.verify(site).site.manifest
    older = replace(manifest.provenance, versions=manifest.provenance.versions | {"numpy": "1.0"})
    table = (site / "data/policy.csv").read_bytes().replace(b"0.65,", b"0.6500000001,")
    (site / "manifest.json").write_bytes(replace(manifest, provenance=older).to_bytes())
    (site / "data/policy.csv").write_bytes(table)
    rewrite_manifest(site, {"data/policy.csv": table})
    status, printed = run("verify", site, "--study", audits.old / "audit.toml")
    assert status == 0
    assert "numpy was 1.0" in printed
    assert "though not to the byte: policy." in printed


def test_a_models_file_is_recorded_by_its_plain_hash_and_row_order_changes_no_hash(tmp_path):
    import skops.io

    table = patients(300)
    skops.io.dump(LogisticRegression().fit(table[["lab", "visits"]], table.event), tmp_path / "m.skops")
    settings = study({"file": tmp_path / "m.skops"})
    first, second = (provenance(generator.audit(settings, data=rows)._context) for rows in (table, table[::-1]))
    assert first == second
    assert first.models["m"].sha256 == hashlib.sha256((tmp_path / "m.skops").read_bytes()).hexdigest()

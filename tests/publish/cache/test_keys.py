import os
from datetime import datetime, timedelta

import pytest

from generator.publish import cache
from generator.publish.cache import open_cache, software_key, tables_key
from generator.study.schema import Study
from tests.cohorts import study

INPUTS = ["records/deep/visits.csv", "areas.csv", "model.json", "gap.json", "logo.png", "code/audits/trust.py"]
LOOK = ["content/style.css", "content/templates/base.html", "content/card.md"]


@pytest.fixture
def settings(tmp_path, monkeypatch):
    for name in [*INPUTS, *LOOK, "elsewhere/codes.json"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("before")
    monkeypatch.setattr(cache, "PACKAGE", tmp_path / "code")
    monkeypatch.setattr("sys.path", [str(tmp_path / "packages")])
    return study(
        {"file": tmp_path / "model.json"},
        data={"path": tmp_path / "records", "access_gap": tmp_path / "gap.json"},
        areas={"zip": {"path": tmp_path / "areas.csv", "code": "zip"}},
        site={"content": tmp_path / "content", "logo": tmp_path / "logo.png"},
    )


def key_of(settings):
    return tables_key(Study.model_validate(settings), software_key())


@pytest.mark.parametrize("name", [*INPUTS, "records/new.csv"])
def test_every_input_is_in_the_key_of_the_tables(settings, tmp_path, name):
    before = key_of(settings)
    assert key_of(settings) == before
    (tmp_path / name).write_text("after!")
    assert key_of(settings) != before


@pytest.mark.parametrize("name", [*LOOK, "content/new.md"])
def test_the_prose_and_look_of_the_site_are_not(settings, tmp_path, name):
    before = key_of(settings)
    (tmp_path / name).write_text("after!")
    assert key_of(settings) == before


def test_settings_the_date_and_each_package_are_in_the_key(settings, tmp_path, monkeypatch):
    class Tomorrow:
        def now(zone):
            return datetime.now(zone) + timedelta(days=1)

    seen = [key_of(settings), key_of(settings | {"seed": 1})]
    seen.append(key_of(settings | {"groups": dict(reversed(settings["groups"].items()))}))
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    seen.append(key_of(settings))
    monkeypatch.setattr(cache, "datetime", Tomorrow)
    seen.append(key_of(settings))
    (package := tmp_path / "packages" / "numpy.dist-info").mkdir(parents=True)
    for version in "12":
        (package / "METADATA").write_text(f"Name: numpy\nVersion: {version}")
        seen.append(key_of(settings))
    assert len(set(seen)) == len(seen)


def test_outcomes_beside_a_physionet_set_are_in_the_key(settings, tmp_path):
    settings["data"]["source"] = "physionet-2012"
    before = key_of(settings)
    (tmp_path / "OUTCOMES-A.txt").write_text("1")
    assert key_of(settings) != before


def test_links_are_followed_and_a_loop_ends(settings, tmp_path):
    (tmp_path / "records" / "loop").symlink_to(tmp_path / "records")
    (tmp_path / "records" / "linked").symlink_to(tmp_path / "elsewhere")
    before = key_of(settings)
    (tmp_path / "elsewhere" / "codes.json").write_text("after!")
    assert key_of(settings) != before


def test_a_pipe_is_left_unread_and_turns_the_cache_off(settings, tmp_path):
    os.mkfifo(tmp_path / "records" / "pipe")
    assert open_cache(Study.model_validate(settings), tmp_path / "site", wanted=True) is None

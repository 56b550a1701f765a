"""A study may extend shared files, name its organisation, and keep the rows of one period."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from generator import InputError
from generator.audits.provenance import _flat_settings
from generator.cohort.assembly import assemble_cohort
from generator.manifest import public_settings
from generator.publish.cache import input_paths, tables_key
from generator.study.loading import load_study

SHARED = """title = "Shared"
[data]
path = "stays.csv"
time = "day"
[groups.sex]
[outcomes.event]
[models.m]
outcome = "event"
scores = "score"
flag = { top = 0.1 }
"""


@pytest.fixture
def study_of(tmp_path):
    (tmp_path / "system").mkdir()
    (tmp_path / "system/shared.toml").write_text(SHARED)
    rng, days = np.random.default_rng(0), pd.date_range("2025-01-01 23:30", "2025-12-31 23:30")
    table = {"day": days, "sex": rng.choice(["F", "M"], 365), "event": rng.integers(0, 2, 365)}
    pd.DataFrame(table | {"score": rng.random(365)}).to_csv(tmp_path / "system/stays.csv", index=False)

    def load(text):
        (tmp_path / "audit.toml").write_text(f'extend = "system/shared.toml"\n{text}')
        return load_study(tmp_path / "audit.toml")

    return load


def test_own_settings_are_laid_over_the_shared_whose_paths_stay_their_own(study_of, tmp_path):
    study = study_of('organisation = " North  side"\n[models.m]\nflag = { threshold = 0.3 }\n[groups.ward]')
    assert (study.title, study.organisation, list(study.groups)) == ("Shared", "North side", ["sex", "ward"])
    assert (study.data.path, study.site.content) == (tmp_path / "system/stays.csv", tmp_path / "content")
    assert (study.models["m"].scores, study.models["m"].flag.top) == ("score", None)
    assert study_of('data.path = "own.csv"').data.path == tmp_path / "own.csv"
    assert study_of('data = { database = "env:URL", query = "SELECT 1" }').data.path is None


def test_the_cache_the_host_and_the_manifest_see_every_shared_file(study_of, tmp_path):
    (tmp_path / "system/shared.toml").write_text('extend = "../base.toml"\n' + SHARED)
    (tmp_path / "base.toml").write_text("seed = 4")
    own = 'organisation = "North"\ndata = { from = 2025-04-01, until = 2025-06-30 }'
    study = study_of(own)
    assert {path.name for path in input_paths(study)} == {"shared.toml", "base.toml", "stays.csv"}
    settings, key = _flat_settings(study), tables_key(study, "")
    expected = {"seed": "4", "organisation": "North", "data.from": "2025-04-01", "data.until": "2025-06-30"}
    assert expected.items() <= public_settings(settings).items()
    assert study.subtitle == ["North", "1 April to 30 June 2025"]
    (tmp_path / "base.toml").write_text("seed = 5")
    assert tables_key(study_of(own), "") != key


@pytest.mark.parametrize(
    ("shared", "own", "message"),
    [
        ('extend = "../audit.toml"', "", "`audit.toml` extends `shared.toml` extends `audit.toml`, which goes round"),
        ('extend = "gone.toml"', "", "extend: .*gone.toml"),
        ("extend = [1]", "", "should name one file"),
        ("", 'organisation = "Pooled"', "organisation: .* a register keeps"),
        ("", "data = { from = 2025-02-01, until = 2025-01-01 }", "data.until: 2025-01-01 comes before"),
        ("", 'data.from = "spring"', "data.from: `spring` should be a date"),
        ("", "data.fromm = 2025-01-01", "did you mean `from`"),
        ("", "data.from = 2026-01-01", "no row is dated within the study's period. The data runs from 2025-01-01"),
    ],
)
def test_mistakes_are_told(study_of, tmp_path, shared, own, message):
    (tmp_path / "system/shared.toml").write_text(f"{shared}\n{SHARED}")
    with pytest.raises(InputError, match=message):
        assemble_cohort(study_of(own))


def test_a_period_keeps_both_its_days_and_later_rows_show_that_outcomes_are_known(study_of):
    cohort = assemble_cohort(study_of("data = { from = 2025-04-01, until = 2025-06-30 }\ndrift.outcome_days = 30"))
    days = cohort.table["day"].dt.date
    assert (days.min(), days.max(), len(cohort), cohort.rows_excluded) == (date(2025, 4, 1), date(2025, 6, 30), 91, 274)
    assert not cohort.immature.any()
    assert assemble_cohort(study_of("data.from = 2025-10-01\ndrift.outcome_days = 30")).immature.sum() == 30

import json
import logging
import os
import sqlite3
import sys
import traceback
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy

import generator
from generator.cohort.assembly import assemble_cohort
from generator.errors import InputError
from generator.io import database
from generator.io.database import read_query
from generator.io.queries import check_only_reads
from generator.study.loading import load_study
from tests.databases.servers import PASSWORD, running_postgres, silent_port, stays, write_sqlite
from tests.verification.hospital import run

# It quotes a patient, and has what a driver could take for parameters.
QUERY = "select * from stays where zip not like 'Mrs Quill%' and zip <> ':x;' -- delete none\n;"
STUDY = """
[data]
{source}
id = "id"
patient = "mrn"
time = "admitted"
[groups.race]
[groups.urgent]
[groups.zip]
[outcomes.event]
blank = "unknown"
[models.m]
outcome = "event"
scores = "score"
features = ["visits", "lab", "exact"]
[columns.day]
[site]
pages = ["methods"]
[policy]
min_auroc = 0.6
"""


@pytest.fixture(scope="module")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    return request.getfixturevalue("postgres").url() if request.param == "postgres" else write_sqlite(tmp_path / "a.db")


@pytest.fixture(autouse=True)
def own_folder_and_no_password_in_any_log(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("PG", "GIT_"))]:
        monkeypatch.delenv(name)
    for logger in ("sqlalchemy", "psycopg"):
        caplog.set_level(logging.DEBUG, logger)
    yield
    assert not [record for record in caplog.get_records("call") if PASSWORD in record.getMessage()]


def write_study(url, query=QUERY, source=None):
    source = source or f"database = {json.dumps(url)}\nquery = {json.dumps(query)}"
    Path("audit.toml").write_text(STUDY.format(source=source))
    return "audit.toml"


def refusal(study):
    """The command's message. Neither it nor Python's traceback, with all its causes, holds the password."""
    status, printed = run("build", study, "--jobs", 1)
    with pytest.raises(InputError) as caught:
        generator.audit(study)
    told, error = printed + run("build", study, "--jobs", 1, ci="true")[1], caught.value
    while error:
        told, error = told + "".join(traceback.format_exception(error)), error.__context__
    assert status == 2
    assert not any(part in told for part in PASSWORD.split("-"))
    return printed


def test_a_query_gives_the_cohort_that_the_same_rows_give_in_a_file(url, monkeypatch):
    monkeypatch.setattr(database, "BATCH_ROWS", 250)
    stays().to_csv("stays.csv", index=False)
    queried = assemble_cohort(load_study(write_study(url)))
    filed = assemble_cohort(load_study(write_study("", source='path = "stays.csv"')))
    pd.testing.assert_frame_equal(queried.table, filed.table, check_exact=True)
    assert queried.ids.tolist() == filed.ids.tolist() == [str(2**62 + row) for row in range(600)]
    assert queried.people.tolist() == [row // 2 for row in range(600)]
    assert queried.attributes["zip"].groups == filed.attributes["zip"].groups
    # SQLite keeps true and false as 1 and 0.
    truths = {"0", "1"} if url.startswith("sqlite") else {"False", "True"}
    assert set(queried.attributes["urgent"].groups) == {*truths, "Missing"}


def test_postgres_types_that_no_file_has_are_written_plainly(postgres):
    query = r"select interval '36 hours', '\x00ff'::bytea, array[1, 2], 0.0000001::numeric, ''"
    cells = read_query(postgres.url(), query).iloc[0]
    assert (*cells.iloc[:3], float(cells.iloc[3]), pd.isna(cells.iloc[4])) == ("1.5", "00ff", "1; 2", 1e-7, True)


def test_a_site_holds_no_password_and_no_query_and_follows_the_rows(postgres, monkeypatch):
    in_option = f"postgresql://auditor@127.0.0.1:{postgres.port}/postgres?password={PASSWORD}"
    monkeypatch.setenv("WAREHOUSE", postgres.url())
    with postgres.connect() as connection:
        connection.execute("create table copied as select * from stays")
    query, printed = QUERY.replace("stays", "copied"), ""
    for url, command in (
        (postgres.url(), ("build", "audit.toml", "--jobs", 1)),
        (in_option, ("verify", "site-restricted", "--study", "audit.toml", "--jobs", 1)),
        ("env:WAREHOUSE", ("check", "audit.toml", "--jobs", 1)),
        ("env:WAREHOUSE", ("host", "check", "audit.toml")),
    ):
        write_study(url, query)
        status, said = run(*command)
        assert status == 0, said
        printed += said
    for url in (postgres.url(), in_option, "env:WAREHOUSE"):
        settings = load_study(write_study(url, query))
        assert PASSWORD not in repr(settings) + settings.model_dump_json()
    written = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file() and path.suffix != ".toml")
    assert not any(secret.encode() in written + printed.encode() for secret in (PASSWORD, "Quill", "auditor@"))

    with postgres.connect() as connection:
        connection.execute("delete from copied where zip = '00501'")
    assert run("verify", "site-restricted", "--study", "audit.toml", "--jobs", 1)[0] == 3
    assert run("build", "audit.toml", "--jobs", 1)[0] == 0
    assert pd.read_csv("site-restricted/data/row_counts.csv").n[0] == 400
    assert not list(Path().glob(".site.cache/*"))


@pytest.mark.parametrize("place", ["URL", "option", "variable"])
def test_each_failure_names_its_cause_and_not_the_password(postgres, monkeypatch, place):
    def told(query=QUERY, scheme="postgresql", port=postgres.port, name="postgres", password=PASSWORD, more=""):
        url = f"{scheme}://auditor:{password}@127.0.0.1:{port}/{name}?{more}"
        if place == "option":
            url = f"{scheme}://auditor@127.0.0.1:{port}/{name}?password={password}&{more}"
        monkeypatch.setenv("WAREHOUSE", url)
        return refusal(write_study("env:WAREHOUSE" if place == "variable" else url, query))

    assert "refused the user's name or password" in told(password=f"{PASSWORD}x")
    assert "no database of that name" in told(name="absent")
    assert "does not accept an option" in told(more="sslmod=require")
    assert "no secure connection" in told(more="sslmode=require")
    assert "should be a URL such as" in told(port="port")
    assert "knows no database `postgress`" in told(scheme="postgress")
    assert 'relation "visits" does not exist' in told("select * from visits")
    assert 'column "***" does not exist' in told(f'select "{PASSWORD}"')
    assert "it gives no rows" in told("select * from stays where false")
    assert "no column `score`" in told("select id, mrn, admitted from stays")
    with silent_port() as port:
        assert "no server answers" in told(port=port)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert 'pip install "psycopg[binary]"' in told()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('database = "env:UNSET_NAME"\nquery = "select 1"', "the variable `UNSET_NAME` is not set"),
        ('database = "env:URL"\nquery = "select 1"', "should be a URL such as"),
        ('database = "host=127.0.0.1 password=PASSWORD"\nquery = "select 1"', "should be a URL such as"),
        ('database = "postgresql://me:a@PASSWORD@127.0.0.1/a"\nquery = "select 1"', "write each @ as %40"),
        ('database = "sqlite:///absent.db"\nquery = "select 1"', "there is no file"),
        ('database = ["URL"]\nquery = "select 1"', "data.database: this should be a URL in quotation marks"),
        ('database = URL\nquery = "select 1"', "line 3, is not valid TOML"),
        ('database = "URL\\q"\nquery = "select 1"', "line 3, is not valid TOML"),
        ('database = "URL"', "go together"),
        ('database = "URL"\nquery = "select 1"\npath = "a.csv"', "data.path: this is for a file"),
        ('database = "URL"\nquery = "select 1"\nsource = "synthea"', "remove `data.source`"),
        ('database = "select 1"\nquery = "URL"', "data.query: this takes no URL"),
        ('path = "URL"', "data.path: this takes no URL"),
        ('source = "URL"', "data.source: this takes no URL"),
        ('password = "PASSWORD"', "data.password: no such setting"),
    ],
)
def test_a_mistaken_study_is_told_without_its_password_and_connects_to_nothing(monkeypatch, source, message):
    monkeypatch.setattr(sqlalchemy, "create_engine", lambda *_, **__: pytest.fail("it tried to connect"))
    source = source.replace("URL", "postgresql://me:PASSWORD@127.0.0.1/a").replace("PASSWORD", PASSWORD)
    assert message in refusal(write_study("", source=source))
    assert not Path("absent.db").exists()


def test_in_ci_a_databases_own_words_are_cut_short(postgres):
    study = write_study(postgres.url(), "select cast('Mrs Quill' as integer)")
    assert ["Quill" in run("build", study, ci=ci)[1] for ci in ("", "true")] == [True, False]


@pytest.mark.parametrize(
    "query",
    [
        "delete from stays",
        "select 1; drop table stays",
        "select 1 /* ' */; commit; delete from stays -- '",
        "with gone as (delete from stays returning *) select * from gone",
        "select * into other from stays",
        "select 1 update stays set visits = 0",
        "",
    ],
)
def test_a_query_that_could_write_is_refused(query):
    with pytest.raises(InputError, match=r"one statement|may only read"):
        check_only_reads(query)


def test_a_query_that_only_looks_like_a_write_is_not():
    check_only_reads("/* drop */ (WITH a AS (SELECT 'it''s; delete', \"update\", s.merge, last_update) SELECT $$;$$);")


def test_the_database_itself_refuses_a_write_that_the_text_does_not_show(postgres, tmp_path, monkeypatch):
    with postgres.connect() as connection:
        connection.execute("create function purge() returns void as 'delete from stays' language sql")
    with pytest.raises(InputError, match="read-only transaction"):
        read_query(postgres.url(), "select purge()")
    url = write_sqlite(tmp_path / "a.db")
    monkeypatch.setattr(database, "check_only_reads", lambda query: None)
    with pytest.raises(InputError, match="readonly database"):
        read_query(url, "drop table stays")
    assert [len(read_query(own, "select id from stays")) for own in (postgres.url(), url)] == [600, 600]


def test_an_sqlite_file_is_found_beside_the_study_and_its_mistakes_are_named(tmp_path, monkeypatch):
    write_sqlite(tmp_path / "ward #7 100%.db")
    study = Path(write_study("sqlite:///ward #7 100%.db")).absolute()
    monkeypatch.chdir(tmp_path.parent)
    assert len(assemble_cohort(load_study(study))) == 600
    with closing(sqlite3.connect(tmp_path / "ward #7 100%.db")) as connection:
        connection.execute("drop table stays")
    with pytest.raises(InputError, match="no such table: stays"):
        generator.audit(study)
    with pytest.raises(InputError, match="not a database"):
        read_query(f"sqlite:///{study}", QUERY)


def test_init_proposes_a_study_of_a_query_and_writes_no_password(postgres, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", postgres.url())
    query = 'select id, race, score as "risk", event\nfrom stays'
    for arguments, message in (
        ((postgres.url(), "--query", query), "name it as `env:NAME`"),
        ((postgres.url(),), "name it as `env:NAME`"),
        (("env:WAREHOUSE",), "add --query"),
    ):
        status, printed = run("init", *arguments)
        assert (status, message in printed, PASSWORD in printed) == (2, True, False)
    assert run("init", "env:WAREHOUSE", "--query", query)[0] == 0
    assert PASSWORD not in Path("audit.toml").read_text()
    assert len(generator.audit("audit.toml").tables["predictions"]) == 600


def test_init_keeps_out_of_git_an_sqlite_file_that_a_variable_names(tmp_path, monkeypatch):
    write_sqlite(tmp_path / "stays.db")
    monkeypatch.setenv("WAREHOUSE", "sqlite:///stays.db")
    assert run("init", "env:WAREHOUSE", "--query", "select id, race, score, event from stays")[0] == 0
    assert "stays.db" in Path(".gitignore").read_text().split()


def test_init_takes_an_sqlite_file_and_keeps_it_out_of_git(tmp_path):
    write_sqlite(tmp_path / "stays.db")
    assert run("init", tmp_path / "stays.db", "--query", "select id, race, score, event from stays")[0] == 0
    assert 'database = "sqlite:///stays.db"' in Path("audit.toml").read_text()
    assert "stays.db" in Path(".gitignore").read_text().split()


def test_the_encounters_of_a_timeline_may_come_from_a_query(tmp_path):
    ids = stays()["id"].astype(str)
    early, late = (pd.DataFrame({"id": ids, "at": f"2024-01-01 {hour}:00"}) for hour in ("08", "20"))
    worst = 10 + ids.index % 9
    pd.concat([early.assign(braden=worst), late.assign(braden=23)]).to_csv("scores.csv", index=False)
    late[::3].assign(at="2024-01-02 09:00", what="Ulcer").to_csv("events.csv", index=False)
    settings = {
        "data": {"database": write_sqlite(tmp_path / "a.db"), "query": "select id, race from stays", "id": "id"},
        "timeline": {
            "scores": {"path": "scores.csv", "time": "at"},
            "events": {"path": "events.csv", "time": "at", "type": "what"},
        },
        "groups": {"race": {}},
        "outcomes": {"ulcer": {"event": "Ulcer"}},
        "models": {"m": {"outcome": "ulcer", "scores": "braden", "scale": "rank", "direction": "lower", "tiers": [12]}},
    }
    predictions = generator.audit(settings, jobs=1).tables["predictions"]
    assert predictions.risk.tolist() == worst.tolist()
    assert predictions.flagged.tolist() == (worst <= 12).tolist()

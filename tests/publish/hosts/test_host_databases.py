from pathlib import Path

from tests.publish.hosts.project import commit, host, refusal, write_site, write_study


def read_from_a_database(sensitivity):
    write_study(sensitivity)
    source = 'database = "sqlite:///stays.db"\nquery = "select * from stays"'
    Path("audit.toml").write_text(Path("audit.toml").read_text().replace('path = "stays.csv"', source))
    Path("stays.db").write_bytes(b"SQLite format 3\0")


def test_a_committed_sqlite_file_is_confidential_data_like_any_other():
    read_from_a_database("confidential")
    assert "passes the checks" in host("check")
    commit("stays.db")
    assert "(`stays.db`)" in refusal("check")


def test_a_runner_is_not_asked_to_reach_a_database():
    read_from_a_database("open")
    write_site("site", "open")
    assert "because the data is in a database" in host("github", "--install-from", "https://example.org/a.whl")

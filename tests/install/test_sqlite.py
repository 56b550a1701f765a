"""A query is read with the installed version of SQLAlchemy."""

from generator.io.database import read_query
from tests.databases.servers import stays, write_sqlite


def test_a_query_gives_every_row(tmp_path):
    rows = read_query(write_sqlite(tmp_path / "stays.db"), "select id from stays where zip like '%'")
    assert rows["id"].tolist() == list(map(str, stays()["id"]))

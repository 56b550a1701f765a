"""Databases of the tests' own, which hold the same stays as a CSV file."""

import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

from tests.cohorts import patients

PASSWORD = "Tr0ub4dor-horse"
COLUMNS = {
    "id": "bigint",
    "mrn": "numeric(18)",
    "race": "char(12)",
    "zip": "text",
    "admitted": "timestamp",
    "day": "date",
    "urgent": "boolean",
    "visits": "integer",
    "lab": "numeric(6, 2)",
    "score": "real",
    "exact": "double precision",
    "event": "boolean",
}


def stays():
    """Ids are too long for a float, and most columns have gaps."""
    table = patients(600)
    moments = pd.Timestamp("2024-01-01 08:30") + pd.to_timedelta(table.index * 29, "h")
    table = table.assign(
        id=2**62 + table.index,
        mrn=10**17 + table.index // 2,
        zip=["02139", "94110", "00501"] * 200,
        admitted=moments.astype(str),
        day=moments.strftime("%Y-%m-%d"),
        urgent=table.age > 50,
        visits=table.visits.astype(int),
        score=table.score.round(2),
        exact=table.true_risk,
        event=table.event == 1,
    )[list(COLUMNS)].astype(object)
    for step, name in enumerate(["race", "day", "urgent", "visits", "lab", "score", "event"], start=41):
        table.loc[::step, name] = None
    return table


def fill(connection, mark):
    connection.execute(f"create table stays ({', '.join(map(' '.join, COLUMNS.items()))})")
    connection.cursor().executemany(
        f"insert into stays values ({', '.join([mark] * len(COLUMNS))})", stays().to_numpy().tolist()
    )
    connection.commit()


def write_sqlite(path):
    with closing(sqlite3.connect(path)) as connection:
        fill(connection, "?")
    return f"sqlite:///{path}"


@contextmanager
def silent_port():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@dataclass(frozen=True)
class Postgres:
    port: int

    def url(self, password=PASSWORD, name="postgres"):
        return f"postgresql://auditor:{password}@127.0.0.1:{self.port}/{name}"

    def connect(self):
        return pytest.importorskip("psycopg").connect(self.url())


@contextmanager
def running_postgres():
    pytest.importorskip("psycopg")
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb or os.name != "posix":
        pytest.skip("PostgreSQL is not installed; see scripts/install-postgres.sh")
    # PostgreSQL refuses to run as root, and another user could not enter pytest's own folder.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, Path(folder, "password")) if user else ():
            shutil.chown(path, user)
        own = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        options = ["--username=auditor", "--pwfile=password", "--auth=scram-sha-256", "--no-locale", "--encoding=UTF8"]
        subprocess.run([initdb, "--no-sync", *options, "data"], check=True, **own)
        with silent_port() as port:
            options = ["-D", "data", "-F", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        program = Path(initdb).resolve().with_name("postgres")
        with subprocess.Popen([program, *options], stderr=subprocess.PIPE, text=True, **own) as server:
            try:
                assert any("ready to accept connections" in line for line in server.stderr), "PostgreSQL did not start"
                with Postgres(port).connect() as connection:
                    fill(connection, "%s")
                    # The server would stall if its log filled the pipe.
                    connection.execute("alter role auditor set log_min_messages = panic")
                yield Postgres(port)
            finally:
                server.send_signal(signal.SIGINT)

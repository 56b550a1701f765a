"""The rows of a query, as the text that an export of them would hold. docs/guides/data.md gives the rules.

A driver's errors can quote the URL, so none leaves this module, not even as the cause of another.
"""

import logging
import re
import sqlite3
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd
import sqlalchemy

from generator.dtypes import TEXT
from generator.errors import InputError, SafeToLog
from generator.io.limits import check_size
from generator.io.queries import IN_VARIABLE, SECRET_NAME, check_only_reads, sqlite_file, url_of
from generator.problems import missing_file, printable

BATCH_ROWS = 20_000
READ_ONLY_TRANSACTIONS = ("postgresql", "mysql", "mariadb", "oracle")
NOT_A_URL = (
    "this should be a URL such as `postgresql://USER@HOST/NAME` or `sqlite:///FILE`, or `env:NAME` for a variable "
    "that holds one. In a password, write each @ as %40."
)
# What a driver says when it cannot connect, and what is told in its place.
FAILURES = {
    r"authentication|access denied|login|no password|pg_hba|role .* not exist": "the server refused the user's name "
    "or password. Check both, and that the user may connect from this machine.",
    r"database .* not exist|unknown database": "the server has no database of that name. Check the end of the URL.",
    r"invalid connection option|unexpected keyword|invalid \w+ value": "the driver does not accept an option that "
    "follows the ? in the URL. Check their names and values.",
    r"ssl|tls|certificate": "no secure connection could be made. Check the URL's options for SSL and certificates.",
    r"refused|time.?out|timed out|resolve|translate host|unreachable|can.?t connect|no such file": "no server "
    "answers at that host and port. Check both, and that the server is running.",
}


def read_query(database: str, query: str) -> pd.DataFrame:
    """Runs a query in a transaction that is never committed. `database` is a URL, or `env:NAME`."""
    check_only_reads(query)
    url = connection = None
    try:
        url = _url(database)
        with _engine(url).connect() as connection:
            return _rows(connection, query)
    except InputError as error:
        problems = error.problems
    except Exception as error:  # Each driver has errors of its own, and raises Python's too.
        is_connected = url is not None and connection is not None
        problems = (_query_problem(error, url) if is_connected else _connection_problem(error, url),)
    raise InputError(*problems)


def _url(database: str) -> sqlalchemy.URL:
    text, name = url_of(database), database.removeprefix(IN_VARIABLE).strip()
    if not text and name.isidentifier():
        raise InputError(SafeToLog(f"data.database: the variable `{name}` is not set. Set it to the database's URL."))
    if file := sqlite_file(text):
        return sqlalchemy.URL.create("sqlite", database=str(file.absolute()))
    url = sqlalchemy.make_url(text)
    # Part of a password would otherwise be looked up as a host's name.
    if "@" in f"{url.host}{url.database}" or url.get_backend_name() == "sqlite":
        raise InputError(SafeToLog(f"data.database: {NOT_A_URL}"))
    if url.drivername in ("postgres", "postgresql"):
        has_only_older = find_spec("psycopg2") and not find_spec("psycopg")
        return url.set(drivername="postgresql+psycopg2" if has_only_older else "postgresql+psycopg")
    return url


def _engine(url: sqlalchemy.URL) -> sqlalchemy.Engine:
    # A caller who turns on SQLAlchemy's log would otherwise get the query in it, and every row.
    logging.getLogger("sqlalchemy.engine.Engine.clinaudit").setLevel(logging.WARNING)
    create = partial(sqlalchemy.create_engine, url, poolclass=sqlalchemy.NullPool, logging_name="clinaudit")
    if url.drivername != "sqlite":
        return create()
    if not (file := Path(str(url.database))).is_file():
        raise InputError(f"data.database: {missing_file(file)}")
    return create(creator=partial(sqlite3.connect, f"{file.as_uri()}?mode=ro", uri=True))


def _rows(connection: sqlalchemy.Connection, query: str) -> pd.DataFrame:
    if connection.dialect.name in READ_ONLY_TRANSACTIONS:
        connection.exec_driver_sql("SET TRANSACTION READ ONLY")
    # With no parameters, the driver leaves each % and : as it is.
    options = {"no_parameters": True, "yield_per": BATCH_ROWS, "stream_results": True}
    with connection.exec_driver_sql(query, execution_options=options) as result:
        names, batches, count = list(result.keys()), [], 0
        for rows in result.partitions(BATCH_ROWS):
            count += len(rows)
            check_size(rows=count, columns=len(names))
            batches.append(pd.DataFrame(dict(enumerate(map(_as_text, zip(*rows, strict=True))))))
    if not batches:
        raise InputError(SafeToLog("data.query: it gives no rows. Check its conditions."))
    return pd.concat(batches, ignore_index=True).set_axis(names, axis=1)


def _as_text(values: Sequence[Any]) -> pd.Series:
    return pd.Series([None if value is None else _written(value) for value in values], dtype=TEXT)


def _written(value: Any) -> str | None:
    if isinstance(value, bytes | memoryview):
        return value.hex()
    if isinstance(value, timedelta):
        return str(value / timedelta(days=1))
    return ("; ".join(map(str, value)) if isinstance(value, list) else str(value)) or None


def _connection_problem(error: Exception, url: sqlalchemy.URL | None) -> str:
    """Words the failure without any of the driver's own, since a mistyped URL can put a password anywhere."""
    if url is None:
        advice = NOT_A_URL
    elif isinstance(error, sqlalchemy.exc.NoSuchModuleError):
        advice = f"SQLAlchemy knows no database `{url.drivername}`. Check the URL's start, or install its dialect."
    elif isinstance(error, ImportError):
        package = "psycopg[binary]" if url.drivername == "postgresql+psycopg" else None
        fix = f'Run `pip install "{package}"`.' if package else f"Install the one that provides `{error.name}`."
        advice = f"the driver for `{url.drivername}` is not installed. {fix}"
    else:
        cause = getattr(error, "orig", error)
        other = f"the driver could not connect ({type(cause).__name__}). Try the URL in the database's own client."
        advice = next((told for said, told in FAILURES.items() if re.search(said, str(cause), re.IGNORECASE)), other)
    return SafeToLog(f"data.database: {advice}")


def _query_problem(error: Exception, url: Any) -> str:
    said = str(getattr(error, "orig", error))
    options = [value for name, values in url.normalized_query.items() for value in values if SECRET_NAME.search(name)]
    for secret in filter(None, [url.password, *options]):
        said = said.replace(secret, "***")
    # The later lines repeat the query.
    first_line = printable(said.strip().partition("\n")[0]).rstrip(".") or type(error).__name__
    return f"data.query: the database could not run it: {first_line}."

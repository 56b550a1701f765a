"""What can be told of a query, and of a database's URL, from their text alone."""

import os
import re
from pathlib import Path

from generator.errors import InputError, SafeToLog

IN_VARIABLE = "env:"
URL = re.compile(r"[\w+:]+://")
SECRET_NAME = re.compile(r"pass(word|wd)|pwd|secret|token|odbc_connect", re.IGNORECASE)
SQLITE_URL = re.compile(r"sqlite(?:\+pysqlite)?:///(?:file:)?(?!:memory:)([^?]+)")
# Comments, text in quotation marks, and quoted names.
NOT_CODE = re.compile(r"--[^\n]*|/\*.*?\*/|'[^']*'|\"[^\"]*\"|`[^`]*`|\[[^\]']*\]|(\$\w*\$).*?\1", re.DOTALL)
# SQL Server needs no semicolon between statements. MySQL has functions called INSERT and TRUNCATE.
WRITES = re.compile(
    r"(?<![\w.])((insert|truncate)(?!\s*\()|update|delete|merge|into|drop|alter|create|grant|revoke|exec|execute|commit)\b",
    re.IGNORECASE,
)


def check_only_reads(query: str) -> None:
    """Refuses anything but one SELECT. This guards against accidents; only an account's rights stop an attack."""
    code = NOT_CODE.sub(" ", query).strip().rstrip("; \t\r\n")
    if not re.match(r"[\s(]*(select|with)\b", code, re.IGNORECASE) or ";" in code:
        raise InputError(SafeToLog("data.query: this should be one statement, which starts with SELECT or WITH."))
    if word := WRITES.search(code):
        advice = "If that is a column's name, put it in quotation marks."
        raise InputError(SafeToLog(f"data.query: it may only read, but it has {word[0].upper()}. {advice}"))


def url_of(database: str) -> str:
    """The URL that `data.database` gives, which is empty if it names a variable that is not set."""
    is_variable = database.startswith(IN_VARIABLE)
    return (os.environ.get(database.removeprefix(IN_VARIABLE).strip(), "") if is_variable else database).strip()


def sqlite_file(url: str) -> Path | None:
    found = SQLITE_URL.match(url)
    return Path(found[1]) if found else None


def may_hold_password(url: str) -> bool:
    return not sqlite_file(url) and bool(re.search(r"://[^/]*:.*@", url, re.DOTALL) or SECRET_NAME.search(url))

"""The checks on `data.database` and `data.query`. They come before any message that could quote a password."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import SecretStr

from generator.io.queries import URL, may_hold_password
from generator.sources.catalogue import TABLE
from generator.study.settings import Settings, settings_at

DATABASE = "data.database"


def misplaced_urls(value: Any, key: str = "") -> Iterator[str]:
    """Yields a problem for each setting that holds a database's URL where only `data.database` should."""
    if key == DATABASE:
        if not isinstance(value, str | SecretStr | None):
            yield f"{key}: this should be a URL in quotation marks, or `env:NAME` for a variable that holds one."
    elif isinstance(value, Mapping):
        for name, item in value.items():
            yield from misplaced_urls(item, f"{key}.{name}" if key else str(name))
    elif isinstance(value, list):
        for item in value:
            yield from misplaced_urls(item, key)
    elif isinstance(value, str) and URL.match(value.strip()) and (key == "data.path" or may_hold_password(value)):
        yield f"{key}: this takes no URL. A database's goes in `{DATABASE}`, with a `data.query`."


def query_inconsistencies(settings: Settings) -> Iterator[str]:
    given = dict(settings_at(settings, "data.*"))
    named = [key for key in (DATABASE, "data.query") if key in given]
    if len(named) == 1:
        yield f"{named[0]}: `data.query` and `{DATABASE}` go together; add the other."
    if named and given.get("data.source", TABLE) != TABLE:
        yield f"{named[0]}: a query gives an ordinary table, so remove `data.source`."
    for key in ("data.path", "data.sheet", "data.encoding", "data.decimal") if named else ():
        if key in given:
            yield f"{key}: this is for a file, and the rows come from `data.query`; remove one of the two."

"""Mistakes in the sections on area tables. These checks work on the settings as typed."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from generator.errors import InputError
from generator.study.column_uses import header_key, joined_names, names_at, names_in, names_match, sections
from generator.study.problems import quote

FILE_SETTING = re.compile(r"\bdata(?=\.(path|sheet|encoding|decimal|missing)\b|\]|: the table)")


@contextmanager
def in_area(name: str) -> Iterator[None]:
    """The reader words its problems for [data]. In this block they name the area's own settings."""
    try:
        yield
    except InputError as error:
        raise InputError(*(FILE_SETTING.sub(lambda _: f"areas.{name}", text) for text in error.problems)) from None


def area_inconsistencies(settings: Mapping[str, Any]) -> Iterator[str]:
    areas, owners = sections(settings, "areas"), dict[str, str]()
    for name, area in areas:
        key, joined = f"areas.{name}", joined_names(area)
        if not joined:
            yield f'{key}.columns: list the columns to join, as in `columns = ["poverty_rate"]`.'
        for column in joined:
            if owner := owners.get(header_key(column)):
                fix = (
                    "remove or rename one" if owner == key else 'give one table a setting such as `prefix = "county_"`'
                )
                yield f"{key}: {quote(column)} is already a column of `{owner}`; {fix}."
            owners[header_key(column)] = key
        for code in names_in(area.get("key") or area.get("code")):
            if any(names_match(code, column) for column in names_in(area.get("columns"))):
                yield f"{key}.columns: {quote(code)} holds the area codes, which the data already has; remove it."
        for index, parts in sections(area, "indices"):
            listed = [header_key(part) for way in ("higher", "lower") for part in names_in(parts.get(way))]
            if not listed:
                yield f'{key}.indices.{index}: list its parts by direction, as in `higher = ["poverty_rate"]`.'
            elif len(set(listed)) < len(listed):
                yield f"{key}.indices.{index}: {quote(max(listed, key=listed.count))} is listed twice; remove one."
    for key, code in names_at(settings, "areas.*.code"):
        if header_key(code) in owners:
            yield f"{key}: {quote(code)} is itself joined from an area table; name a column of the patients' data."

"""Mistakes that a look at the data shows even in a broken study, so that they are reported with the others."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from generator.errors import InputError
from generator.io.columns import Use, column_problems, locate
from generator.io.files import open_data, read_errors
from generator.io.limits import MAX_GROUPS
from generator.io.typed_files import parquet_parts
from generator.problems import likely_fix, quote
from generator.sources.catalogue import TABLE
from generator.study.data_settings import Data, Group
from generator.study.settings import Settings, names_in, sections
from generator.values import cell_text, value_key

if TYPE_CHECKING:
    import pandas as pd


FILE_SETTING = re.compile(r"\bdata(?=\.(path|sheet|encoding|decimal|missing)\b|\]|: the table)")

# Opening a larger file, to add its problems to the others, would keep the user waiting.
QUICK_BYTES = 20 * 1024**2


def header_problems(data: Data, uses: list[Use]) -> list[str]:
    """The columns that a file lacks or has twice. A large file is not opened for this."""
    return column_problems(uses, open_data(data, [use.column for use in uses]).header) if _is_quick(data) else []


def misspelt_values(settings: Settings, data: Data, frame: "pd.DataFrame | None") -> list[str]:
    """A problem for each `reference` and `positive` that its column cannot hold, however that is later tidied."""
    named = list(_named_values(settings))
    columns = [column for _, column, _, _ in named]
    if not named or (frame is None and not _is_quick(data)):
        return []
    counts = _file_counts(data, columns) if frame is None else _frame_counts(frame, columns)
    held = {name: dict(sizes.most_common()) for name, sizes in counts.items() if len(sizes) <= 10 * MAX_GROUPS}
    problems = []
    for key, column, wanted, labels in named:
        choices = [text for value in (*labels, *held.get(column, ())) if (text := cell_text(value).strip())]
        # Numbers can be written in too many ways to judge before they are read.
        is_text = any(letter.isalpha() for choice in choices for letter in choice)
        is_absent = set(map(_letters_and_digits, wanted)).isdisjoint(map(_letters_and_digits, choices))
        if column in held and is_text and is_absent:
            lack = "no group" if key.startswith("groups.") else "no row has"
            problems += [f"{key}: {lack} {quote(value)}; {likely_fix(value, choices)}" for value in wanted]
    return problems


def _named_values(settings: Settings) -> Iterator[tuple[str, str, list[str], list[Any]]]:
    """Yields a setting's key, its column, the text that it names, and the labels that would also do."""
    for name, group in sections(settings, "groups"):
        labels = group.get("labels", {})
        # A mistyped setting may be the `bins` or `labels` that would make the group.
        is_plain = not group.get("bins") and isinstance(labels, Mapping) and set(group) <= set(Group.model_fields)
        if is_plain and isinstance(group.get("reference"), str):
            yield f"groups.{name}.reference", name, [group["reference"]], list(labels.values())
    for name, outcome in sections(settings, "outcomes"):
        positive = outcome.get("positive")
        if (texts := names_in(positive)) and positive in (texts, texts[0]):
            yield f"outcomes.{name}.positive", str(outcome.get("column") or name), texts, []


def _letters_and_digits(value: object) -> str:
    return re.sub(r"[\W_]", "", value_key(unicodedata.normalize("NFKC", cell_text(value))))


def _is_quick(data: Data) -> bool:
    # A source's columns are not those of its files.
    if data.path is None or data.source != TABLE:
        return False
    files = [data.path] if data.path.is_file() else parquet_parts(data.path)
    return sum(file.stat().st_size for file in files) <= QUICK_BYTES


def _frame_counts(frame: "pd.DataFrame", columns: list[str]) -> dict[str, Counter[str]]:
    found = locate(columns, [str(name) for name in frame.columns])
    return {name: Counter(frame.iloc[:, at[0]].dropna().astype(str).tolist()) for name, at in found.items() if at}


def _file_counts(data: Data, columns: list[str]) -> dict[str, Counter[str]]:
    assert data.path is not None
    source = open_data(data, columns)
    with read_errors(data.path):
        found = locate(columns, source.header)
        return {name: Counter(map(cell_text, source.values(at[0]))) for name, at in found.items() if at}


@contextmanager
def area_errors(name: str) -> Iterator[None]:
    """The reader words its problems for [data]. In this block they name the area's own settings."""
    try:
        yield
    except InputError as error:
        raise InputError(*(FILE_SETTING.sub(lambda _: f"areas.{name}", text) for text in error.problems)) from None

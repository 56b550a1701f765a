"""Mistakes that a look at the data shows even in a broken study, so that they are reported with the others."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING, Any

from generator.errors import InputError
from generator.io.columns import locate
from generator.io.files import DelimitedFile, Sheet, open_data, read_errors
from generator.io.limits import MAX_GROUPS
from generator.io.typed_files import TypedFile, parquet_parts
from generator.problems import likely_fix, quote
from generator.study.column_uses import names_in, sections
from generator.study.schema import Data, Group
from generator.values import cell_text, value_key

if TYPE_CHECKING:
    import pandas as pd

FILE_SETTING = re.compile(r"\bdata(?=\.(path|sheet|encoding|decimal|missing)\b|\]|: the table)")

# Opening a larger file, to add its problems to the others, would keep the user waiting.
QUICK_BYTES = 20 * 1024**2


def is_quick(data: Data) -> bool:
    # A source's columns are not those of its files.
    if data.path is None or data.source != "table":
        return False
    files = [data.path] if data.path.is_file() else parquet_parts(data.path)
    return sum(file.stat().st_size for file in files) <= QUICK_BYTES


def misspelt_values(settings: Mapping[str, Any], data: Data, frame: "pd.DataFrame | None") -> list[str]:
    """Each `reference` and `positive` that its column cannot hold, however that is later tidied."""
    named = list(_named_values(settings))
    columns = [column for _, column, _, _ in named]
    if not named or (frame is None and not is_quick(data)):
        return []
    held = _file_values(data, columns) if frame is None else _frame_values(frame, columns)
    problems = []
    for key, column, wanted, labels in named:
        choices = [text for value in (*labels, *held.get(column, ())) if (text := cell_text(value).strip())]
        # Numbers can be written in too many ways to judge before they are read.
        is_text = any(letter.isalpha() for choice in choices for letter in choice)
        if column in held and is_text and not set(map(_loosely, wanted)) & set(map(_loosely, choices)):
            lack = "no group" if key.startswith("groups.") else "no row has"
            problems += [f"{key}: {lack} {quote(value)}; {likely_fix(value, choices)}" for value in wanted]
    return problems


def _named_values(settings: Mapping[str, Any]) -> Iterator[tuple[str, str, list[str], list[Any]]]:
    """A setting's key, its column, the text that it names, and the labels that would also do."""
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


def _loosely(value: object) -> str:
    return re.sub(r"[\W_]", "", value_key(unicodedata.normalize("NFKC", cell_text(value))))


def _frame_values(frame: "pd.DataFrame", columns: list[str]) -> dict[str, list[Any]]:
    from generator.dtypes import TEXT

    found = locate(columns, [str(name) for name in frame.columns])
    counts = {name: frame.iloc[:, at[0]].dropna().astype(TEXT).value_counts() for name, at in found.items() if at}
    return {name: sizes.index.tolist() for name, sizes in counts.items() if len(sizes) <= 10 * MAX_GROUPS}


def _file_values(data: Data, columns: list[str]) -> dict[str, list[Any]]:
    assert data.path is not None
    source = open_data(data, columns)
    with read_errors(data.path):
        counts = {name: _counts(source, at[0]) for name, at in locate(columns, source.header).items() if at}
    return {
        name: [value for value, _ in sizes.most_common()]
        for name, sizes in counts.items()
        if len(sizes) <= 10 * MAX_GROUPS
    }


def _counts(source: DelimitedFile | Sheet | TypedFile, at: int) -> Counter[str]:
    if isinstance(source, TypedFile):
        name = source.header[at]
        cells: Iterable[Any] = [
            *source.read([name])[name].dropna().tolist(),
            *source.value_labels.get(name, {}).values(),
        ]
    else:
        cells = (row[at] for row in islice(source.rows(), source.header_row + 1, None) if at < len(row))
    return Counter(map(cell_text, cells))


@contextmanager
def area_errors(name: str) -> Iterator[None]:
    """The reader words its problems for [data]. In this block they name the area's own settings."""
    try:
        yield
    except InputError as error:
        raise InputError(*(FILE_SETTING.sub(lambda _: f"areas.{name}", text) for text in error.problems)) from None

"""Finding the columns that a caller wants in a table's header."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any

from generator.errors import InputError
from generator.problems import likely_fix, quote
from generator.values import header_key

if TYPE_CHECKING:
    import pandas as pd


class Need(IntEnum):
    """What a column must hold. Where several settings use one column, the highest need decides how it is read."""

    NOTHING = 0  # the column is only described, or only filters rows
    ANYTHING = 1
    IDENTIFIER = 2
    CATEGORY = 3
    INPUT = 4  # numbers or categories, but no doubtful mixture
    DATE = 5
    NUMBER = 6


@dataclass(frozen=True)
class Use:
    """One use of a column. `key` is the setting that names it, which messages cite."""

    key: str
    column: str
    need: Need
    joined: bool = False  # an area table or tick boxes supply the column, so the data must not


def locate(names: Iterable[str], header: Sequence[str]) -> dict[str, list[int]]:
    """The positions that each name could mean: those spelt the same, or failing that the same but for case."""
    alike: dict[str, list[int]] = {}
    for position, name in enumerate(header):
        alike.setdefault(header_key(name), []).append(position)
    near = {name: alike.get(header_key(name), []) for name in names}
    return {name: [at for at in found if header[at].strip() == name.strip()] or found for name, found in near.items()}


def column_problems(uses: Sequence[Use], header: Sequence[str]) -> list[str]:
    """A problem for each used column that the header lacks, has twice, or should not have."""
    positions = locate((use.column for use in uses), header)
    joined = {header_key(use.column): use.column for use in uses if use.joined}
    problems = []
    for use in uses:
        found = positions[use.column]
        if header_key(use.column) in joined:
            if found and use.joined:
                fix = 'Tell the area\'s from it with a setting such as `prefix = "area_"`.'
                fix = "Give the attribute another name." if use.key.startswith("groups.") else fix
                problems.append(f"{use.key}: the data already has a column {quote(use.column)}. {fix}")
        elif not found:
            choices = [*filter(None, header), *joined.values()]
            problems.append(f"{use.key}: no column {quote(use.column)}; {likely_fix(use.column, choices)}")
        elif len(found) > 1:
            places = " and ".join(str(position + 1) for position in found)
            problems.append(f"{use.key}: columns {places} are each called {quote(use.column)}. Rename all but one.")
    return problems


def as_pandas(data: Any) -> "pd.DataFrame":
    """A pandas frame as it is, or a Polars frame as one."""
    import pandas as pd

    kind = f"{type(data).__module__.partition('.')[0]}.{type(data).__name__}"
    if kind == "polars.LazyFrame":
        return data.collect().to_pandas()
    if kind == "polars.DataFrame":
        return data.to_pandas()
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"`data` should be a pandas or Polars DataFrame, not {kind.removeprefix('builtins.')}. "
            "A file's name goes in `data.path`."
        )
    return data


def frame_header(frame: "pd.DataFrame") -> list[str]:
    return [str(name) for name in (*frame.columns, *index_columns(frame))]


def index_columns(frame: "pd.DataFrame") -> list[Hashable]:
    """The levels of a frame's index that count as columns."""
    return [name for name in frame.index.names if name is not None and name not in frame.columns]

"""How a table is declared: as the class of its rows, with a docstring that says what it holds."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import NoneType
from typing import Annotated, Any, ClassVar, Self, dataclass_transform, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd

from generator.core.columns import ALWAYS, ColumnKind, Condition, Count, Derived, IntervalLimit, Label
from generator.dtypes import TEXT, infer_text

EVERYONE, MISSING, NOT_SHOWN = "all", "Missing", "Groups not shown"
PAIR = " × "
GROUP_KEYS = ["model", "attribute", "group"]


@dataclass(frozen=True)
class Column:
    """A column that is `optional` is absent from some studies or editions. `limits` are the columns of its interval."""

    type: type
    kind: ColumnKind | None
    optional: bool
    limits: list[str]

    @property
    def dtype(self) -> Any:
        """The type in which an audit gives the column. A count is whole until a public edition hides it."""
        if isinstance(self.kind, Count) and self.kind.whole:
            return int
        return TEXT if issubclass(self.type, str) else self.type


@dataclass(frozen=True)
class Table:
    """A table's declaration holds all that audits, suppression and pages need to agree on.

    A `public` table reaches a public edition, with the rows for which `listed` is true. An `internal` one is only for
    other audits. One with `study_columns` also has columns that the study names.
    """

    name: str
    description: str
    columns: dict[str, Column]
    public: bool = False
    listed: Condition = ALWAYS
    internal: bool = False
    study_columns: bool = False

    def completed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Returns an audit's frame with its derived columns, having checked it against the declaration."""
        frame = self.with_derived(frame)
        undeclared = [name for name in frame if name not in self.columns and not self.study_columns]
        absent = [name for name, column in self.columns.items() if name not in frame and not column.optional]
        if undeclared or absent:
            raise TypeError(f"`{self.name}` has the undeclared columns {undeclared}, and lacks {absent}")
        return infer_text(frame)

    def with_derived(self, frame: pd.DataFrame) -> pd.DataFrame:
        derived = {name: own.kind.function for name, own in self.columns.items() if isinstance(own.kind, Derived)}
        return frame.assign(**derived) if derived else frame


TABLES: "dict[str, type[Row]]" = {}


@dataclass_transform(kw_only_default=True)
class Row:
    """A subclass that is given a `table` name declares that table, with an annotation for each column.

    Its other keywords are those of `Table`. A subclass with no name only lends its columns to others.
    """

    declaration: ClassVar[Table]

    def __init_subclass__(cls, table: str = "", **options: Any) -> None:
        if not table:
            return
        description = (cls.__doc__ or "").split("\n\n")[0]
        cls.declaration = Table(table, " ".join(description.split()).removesuffix("."), _columns(cls), **options)
        kindless = [name for name, column in cls.declaration.columns.items() if column.kind is None]
        if cls.declaration.public and kindless:
            raise TypeError(f"`{table}` is public, so {kindless} need a kind from generator.core.columns")
        TABLES[table] = cls

    def __init__(self, **values: Any) -> None:
        vars(self).update(values)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"

    def replace(self, **changes: Any) -> Self:
        return type(self)(**vars(self) | changes)

    @classmethod
    def of(cls, names: Iterable[str], cells: Iterable[Any]) -> Self:
        row = cls.__new__(cls)
        row.__dict__ = dict(zip(names, cells, strict=True))
        return row

    @classmethod
    def read(cls, frame: pd.DataFrame) -> list[Self]:
        """Returns the frame's rows."""
        names = frame.columns.tolist()
        return [cls.of(names, cells) for cells in frame.to_numpy(object).tolist()]

    @classmethod
    def frame(cls, rows: Iterable[Self | Mapping[str, Any]] = ()) -> pd.DataFrame:
        """Returns a frame of these rows, which has its columns and their types even if there are none."""
        columns = {name: own for name, own in cls.declaration.columns.items() if not own.optional}
        types = {name: own.dtype for name, own in columns.items() if not isinstance(own.kind, Derived)}
        records = [vars(row) if isinstance(row, Row) else row for row in rows]
        cells = {name: [record.get(name, np.nan) for record in records] for name in types}
        # Converting each column as it is made takes a third of the time that `astype` does.
        typed = {name: (pd.array if own is TEXT else np.array)(cells[name], own) for name, own in types.items()}
        return pd.DataFrame(typed, pd.RangeIndex(len(records)))


def _columns(row: type[Row]) -> dict[str, Column]:
    columns: dict[str, Column] = {}
    limits: list[str] = []
    for name, hint in get_type_hints(row, include_extras=True).items():
        if get_origin(hint) is ClassVar:
            continue
        held, kind = get_args(hint) if get_origin(hint) is Annotated else (hint, None)
        types = get_args(held) or (held,)
        if isinstance(kind, IntervalLimit):
            limits.append(name)
            columns[name] = Column(types[0], kind, NoneType in types, [])
        else:
            limits = []
            columns[name] = Column(types[0], kind, NoneType in types, limits)
    return columns


class ModelRow(Row):
    model: Label[str]


class GroupRow(ModelRow):
    """The row is about a group, a pair of groups or everyone. A public edition drops it if they may not be named."""

    attribute: Label[str]
    group: Label[str]


def stack(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Joins frames end to end. An empty frame's columns have no true types, so they do not change those of the rest."""
    whole = pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)
    return whole.reindex(columns=list(dict.fromkeys(name for frame in frames for name in frame)))


def left_join(table: pd.DataFrame, other: pd.DataFrame, keys: list[str] = GROUP_KEYS) -> pd.DataFrame:
    """Returns the row of `other` that belongs to each row of `table`, with NaN where there is none."""
    # On tables of this size, a dictionary is several times quicker than `merge`.
    places = {key: place for place, key in enumerate(keys_of(other, keys))}
    if len(places) < len(other):
        raise ValueError(f"several rows have the same {keys}")
    found = np.array([places.get(key, -1) for key in keys_of(table, keys)], dtype=int)
    return other.reset_index(drop=True).reindex(found).reset_index(drop=True)


def keys_of(table: pd.DataFrame, keys: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    """Returns each row's values in these columns, with None for any that is missing."""
    return zip(*(table[key].array.to_numpy(object, na_value=None).tolist() for key in keys), strict=True)

"""How a setting is declared, and how it is looked up in a study as typed, which need not fit the schema yet.

A setting's pattern is its full key with `*` wherever the study chooses a name, as in `models.*.features`.
"""

from collections.abc import Iterator, Mapping
from enum import StrEnum
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Self, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from generator.values import Cell

Settings = Mapping[str, Any]
Share = Annotated[float, Field(gt=0, lt=1)]
# A lone value stands for a list of one.
Listed = BeforeValidator(lambda value: [value] if isinstance(value, Cell | dict) else value)
Cells = Annotated[list[Cell], Listed]
Names = Annotated[list[str], Listed]
# A setting with this annotation can quote the data, or names a file of it. No public edition has its value.
PRIVATE = object()
# What each escape in a Windows path was meant to be. TOML reads the \n of "data\new.csv" as a line break.
UNESCAPED = str.maketrans({"\b": "/b", "\t": "/t", "\n": "/n", "\f": "/f", "\r": "/r", "\\": "//"})


class NameOf(StrEnum):
    """The table of sections in which a setting's value must be a name."""

    GROUP = "groups"
    OUTCOME = "outcomes"
    MODEL = "models"


class Section(BaseModel):
    """A section of a TOML file, which takes no other settings than those that it declares."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @field_validator("*")
    @classmethod
    def _refuse_escapes_in_paths(cls, value: Any) -> Any:
        if isinstance(value, Path) and set(str(value)) & set("\b\t\n\f\r"):
            meant = str(value).translate(UNESCAPED)
            raise ValueError(f'has a backslash that was read as an escape, such as \\n. Write "{meant}" instead.')
        return value

    def private_settings(self) -> dict[str, Any]:
        return {name: value for name, value in self if PRIVATE in type(self).model_fields[name].metadata}

    def without_private_settings(self) -> Self:
        """Returns a copy in which each private setting is at its default."""
        fields = type(self).model_fields
        return self.model_copy(update={name: fields[name].get_default() for name in self.private_settings()})


def declared_settings(section: type[Section], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Yields the pattern of every setting beneath a section, with the annotations in its declaration."""
    for name, field in section.model_fields.items():
        if inner := section_in(field.annotation):
            is_named = get_origin(field.annotation) is dict
            yield from declared_settings(inner, f"{prefix}{name}.*." if is_named else f"{prefix}{name}.")
        else:
            yield prefix + (field.alias or name), [*field.metadata, field.annotation, *_type_parts(field.annotation)]


def section_in(annotation: Any) -> type[Section] | None:
    """The section that a setting of this type holds, whether alone, in a list or under names."""
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Section)), None)


def _type_parts(annotation: Any) -> Iterator[Any]:
    for part in get_args(annotation):
        yield part
        yield from _type_parts(part)


def settings_at(settings: Any, *patterns: str, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields the full key and the value of each setting that fits a pattern. The tables of a list share their keys."""
    tables = [table for table in (settings if isinstance(settings, list) else [settings]) if isinstance(table, Mapping)]
    for pattern, table in product(patterns, tables):
        first, _, rest = pattern.partition(".")
        for name, value in table.items():
            if first in ("*", name) and value is not None:
                yield from settings_at(value, rest, prefix=f"{prefix}{name}.") if rest else [(f"{prefix}{name}", value)]


def names_at(settings: Any, *patterns: str, prefix: str = "") -> list[tuple[str, str]]:
    """Each name that the settings at these patterns hold, with its setting's key."""
    return [(key, name) for key, value in settings_at(settings, *patterns, prefix=prefix) for name in names_in(value)]


def names_in(value: Any) -> list[str]:
    """The text that a value is, the texts in a list, or the keys of a table."""
    items = value if isinstance(value, list | tuple | Mapping) else [value]
    return [item for item in items if isinstance(item, str)]


def sections(settings: Settings, table: str) -> list[tuple[str, Settings]]:
    """The name and the settings of each section in a table such as [models]."""
    found = settings_at(settings, f"{table}.*")
    return [(key.removeprefix(f"{table}."), value) for key, value in found if isinstance(value, Mapping)]


def joined_names(area: Settings) -> list[str]:
    """What the rest of the study calls an area table's columns and indices."""
    names = [*names_in(area.get("columns")), *names_in(area.get("indices"))]
    return ["".join(names_in(area.get("prefix"))) + name for name in names]

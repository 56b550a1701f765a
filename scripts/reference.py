"""Writes docs/reference/ from the declarations of the settings, the commands and the tables. `make docs` runs it.

A setting or a column is described by the first paragraph of the docstring beneath it, which only the source holds.
"""

import ast
import inspect
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import Enum
from functools import cache
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from pkgutil import walk_packages
from typing import Any, Literal, get_args, get_origin

from typer.main import get_command

from generator import audits
from generator.cli import app
from generator.core.metrics import METRICS
from generator.core.tables import TABLES, Row
from generator.core.timelines import AlertMetric
from generator.study.schema import Study
from generator.study.settings import Section, section_in

FOLDER = Path(__file__).parents[1] / "docs/reference"
NOTICE = "<!-- Written by `make docs`. -->"

STUDY_FILE = """# The study file

A study file is TOML, usually `audit.toml`, and its paths are relative to itself. It needs data, a group, an outcome and
a model, as in the [tutorial](../tutorial.md). Column names and values match whatever their case and spacing, and a lone
value may stand for a list. Defaults are in bold."""

COMMANDS = """# Commands

`clinaudit` and `python -m generator` are the same. The exit status is 0 when done, 2 for wrong input, and 3 when a
limit or a verification fails. Defaults are in bold, and a shared option is described once."""

TABLES_PAGE = """# Tables

Each table is `data/NAME.csv` in a site, whose first line names its columns, and `report.tables["NAME"]` in
[Python](../guides/python.md). Later versions may add tables and columns.

## Common columns

- `attribute`, `group`: Both are `all` for everyone. A pair's attribute is like `race × sex`.
- `n`, `events`: The rows, and those with the outcome.
- `low`, `high`: A 95% interval; in `answers`, 90%.
- `gap`: The group minus its reference; in `enrolment`, the model minus the first.
- `p_adjusted`: The p-value, adjusted for multiple tests.
- `reason`: Why a figure is empty, or an answer unknown.
- `metric`: One of {metrics}, which the site's glossary defines. In `alerts`, one of {alert_metrics}."""


def summary(docstring: str | None) -> str:
    return " ".join(inspect.cleandoc(docstring or "").split("\n\n")[0].split())


@cache
def descriptions(declared: type) -> dict[str, str]:
    """Returns the description of each attribute of a class that has one, inherited or its own."""
    if not declared.__module__.startswith("generator."):
        return {}
    found = dict(descriptions(declared.__bases__[0]))
    [definition] = ast.parse(inspect.getsource(declared)).body
    for statement, following in pairwise(definition.body):
        match statement, following:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = summary(text)
    return found


def codes(names: Iterable[Any]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def bullets(entries: Iterable[tuple[str, str, str]]) -> str:
    """Lists entries, each of a name, its values and its meaning. Those that differ only in name share a line."""
    names = defaultdict(list)
    for name, values, meaning in entries:
        names[values, meaning].append(name)
    return "\n".join(
        f"- {codes(own)}{f' ({values})' if values else ''}: {meaning}" for (values, meaning), own in names.items()
    )


def choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in choices(part)]


def values_of(field: Any, default: Any) -> str:
    """Words a setting's choices and its default."""
    if isinstance(default, Path):
        default = default.as_posix()
    options = choices(field.annotation)
    words = [f"**`{option}`**" if option == default else f"`{option}`" for option in options]
    if not field.is_required() and default not in (None, "", [], {}, *options):
        words.append(f"**`{default if isinstance(default, str) else json.dumps(default)}`**")
    return ", ".join(words)


def settings(section: type[Section], prefix: str = "", defaults: Any = None) -> Iterator[tuple[str, str, str]]:
    """Yields the key, values and meaning of each setting beneath a section. `defaults` is what its parent gives it."""
    for name, field in section.model_fields.items():
        key, default = prefix + (field.alias or name), getattr(defaults, name, field.default)
        if not (inner := section_in(field.annotation)):
            if name not in descriptions(section):
                raise LookupError(f"{section.__name__}.{name} needs a docstring beneath it that gives its meaning")
            is_required = field.is_required() and not prefix
            yield key, "required" if is_required else values_of(field, default), descriptions(section)[name]
        elif section is not Study:
            yield from settings(inner, f"{named(key, field)}.", default if isinstance(default, Section) else None)


def named(key: str, field: Any) -> str:
    return f"{key}.NAME" if get_origin(field.annotation) is dict else key


def study_file() -> Iterator[str]:
    yield from (STUDY_FILE, bullets(settings(Study)))
    for name, field in Study.model_fields.items():
        if section := section_in(field.annotation):
            yield from (f"## `[{named(name, field)}]`", summary(section.__doc__), bullets(settings(section)))


def commands_in(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields the full name and the declaration of every command that can be run."""
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_in(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def parameter_entry(parameter: Any) -> tuple[str, str, str]:
    if parameter.param_type_name == "argument":
        name = parameter.metavar
    elif parameter.is_flag:
        name = "/".join(parameter.opts + parameter.secondary_opts)
    else:
        name = f"{parameter.opts[0]} {parameter.metavar}"
    if parameter.required:
        return name, "required" if parameter.param_type_name == "option" else "", parameter.help
    default = parameter.opts[0] if parameter.default is True else parameter.default
    return name, f"**`{default}`**" if default else "", parameter.help


def commands() -> Iterator[str]:
    yield COMMANDS
    told = set()
    for name, command in commands_in(get_command(app)):
        entries = [parameter_entry(parameter) for parameter in command.params]
        shared = [entry[0].split()[0] for entry in entries if entry in told]
        yield f"## `{name}`"
        purpose = summary(command.help).split(" Exits with")[0]
        yield f"{purpose} It takes {codes(shared)}." if shared else purpose
        yield bullets(entry for entry in entries if entry not in told)
        told.update(entries)


def described_columns(row: type[Row]) -> Iterator[tuple[str, str, str]]:
    for name, meaning in descriptions(row).items():
        held = row.declaration.columns[name].type
        yield name, codes(own.value for own in held) if issubclass(held, Enum) else "", meaning


def declared_tables() -> list[type[Row]]:
    """Returns the tables of an audit that users can meet. A table is declared when its module is imported."""
    for module in walk_packages(audits.__path__, "generator.audits."):
        import_module(module.name)
    homes = ("generator.audits.", "generator.core.")
    return [
        row for _, row in sorted(TABLES.items()) if row.__module__.startswith(homes) and not row.declaration.internal
    ]


def tables() -> Iterator[str]:
    yield TABLES_PAGE.format(metrics=codes(METRICS), alert_metrics=codes(AlertMetric))
    rows = declared_tables()
    for row in filter(descriptions, rows):
        yield from (f"## `{row.declaration.name}`", f"{row.declaration.description}.", bullets(described_columns(row)))
    others = [row.declaration for row in rows if not descriptions(row)]
    yield "## Other tables"
    yield bullets((table.name, "", f"{table.description}.") for table in others if table.public)
    yield f"A public edition lacks these: {codes(table.name for table in others if not table.public)}."


def pages() -> dict[Path, str]:
    parts = {"study-file.md": study_file(), "commands.md": commands(), "tables.md": tables()}
    return {FOLDER / name: "\n\n".join(filter(None, [*own, NOTICE])) + "\n" for name, own in parts.items()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for path, text in pages().items():
        path.write_text(text, "utf-8", newline="\n")

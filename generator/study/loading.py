"""From a study file, or a dict of the same shape, to a checked Study. Every mistake is reported at once."""

import re
import tomllib
from collections.abc import Collection, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, SecretStr, ValidationError

from generator.errors import InputError
from generator.io.columns import as_pandas, column_problems, frame_header
from generator.io.files import open_data
from generator.io.limits import MAX_STUDY_BYTES
from generator.io.text import decoded
from generator.problems import Problems, missing_file
from generator.sources.catalogue import TABLE
from generator.study.checks import inconsistencies, open_choices
from generator.study.column_uses import area_uses, column_uses, with_one_spelling
from generator.study.data_checks import area_errors, header_problems, misspelt_values
from generator.study.data_settings import Data
from generator.study.databases import query_inconsistencies
from generator.study.messages import schema_problems, syntax_problem
from generator.study.schema import Study
from generator.study.settings import Settings, sections, settings_at
from generator.study.sharing import anchored_path, anchored_url, with_shared
from generator.study.sources import source_inconsistencies

if TYPE_CHECKING:
    import pandas as pd

StudySource = str | PathLike[str] | Settings | Study


def load_study(
    source: StudySource, *, has_data: bool = False, table: "pd.DataFrame | None" = None, fitted: Collection[str] = ()
) -> Study:
    """Reads and checks a study. Paths in a file are relative to that file; in a dict, to the working directory.

    `table` and `fitted` are what the caller supplies in place of `data.path` and of models' origins.
    With `has_data`, the data is taken on trust: no path is required, and no message quotes the file.
    """
    if isinstance(source, Study):
        return source
    settings, folder = typed_settings(source)
    Problems(open_choices(settings)).report()

    problems = Problems()
    try:
        Study.model_validate(settings)
    except ValidationError as error:
        problems += schema_problems(error)
    problems += source_inconsistencies(settings, needs_path=not has_data, has_table=table is not None)
    problems += query_inconsistencies(settings)
    problems += inconsistencies(settings, fitted=fitted)
    for key, name in settings_at(settings, "models.*.file", "site.logo"):
        if isinstance(name, str | Path) and not (file := _anchored(Path(name), folder)).is_file():
            problems.add_new([f"{key}: {missing_file(file)}"])
    data = Data() if has_data else _file_settings(settings.get("data"), folder)
    if problems:
        _add_data_problems(problems, settings, data, table, folder)
    problems.report()
    settings = with_one_spelling(settings, lambda: _header(settings, table, folder))
    return _anchored(Study.model_validate(settings), folder)


def typed_settings(source: StudySource) -> tuple[Settings, Path]:
    """Returns the settings as typed, with those of any shared files, and the folder that its own paths start from."""
    if isinstance(source, Mapping):
        return with_shared(_as_in_toml(source), Path.cwd(), read_toml), Path.cwd()
    if isinstance(source, str | PathLike):
        folder = Path(source).absolute().parent
        return with_shared(read_toml(Path(source)), folder, read_toml, (Path(source),)), folder
    raise InputError(f"The study should be a path or a dict, not {type(source).__name__}. A table goes in `data=`.")


def _as_in_toml(value: Any) -> Any:
    """Returns the value with NumPy's and pandas' numbers and sequences, and tuples, as plain numbers and lists."""
    if isinstance(value, Mapping):
        return {key: _as_in_toml(own) for key, own in value.items()}
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(map(_as_in_toml, value)) if isinstance(value, list | tuple) else value


def read_toml(path: Path) -> dict[str, Any]:
    """Reads a TOML file in any usual encoding and with any line ends."""
    if not path.is_file():
        raise InputError(f"Cannot read the study file: {missing_file(path)}")
    try:
        with path.open("rb") as file:
            content = file.read(MAX_STUDY_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the study file {path}: {error.strerror}.") from None
    if len(content) > MAX_STUDY_BYTES or path.suffix.lower() in (".csv", ".tsv", ".gz", ".xlsx", ".parquet"):
        raise InputError(
            f"{path} is not a study file, which is TOML of at most 1 MB. If it is data, run `clinaudit init` on it."
        )
    text = re.sub("\r\n?", "\n", decoded(content, path))
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(syntax_problem(path, text, str(error))) from None


def _add_data_problems(
    problems: Problems, settings: Settings, data: Data, table: "pd.DataFrame | None", folder: Path
) -> None:
    """A study with mistakes is never run, so what a look at its data shows is reported with them."""
    if table is not None:
        table = as_pandas(table)
        problems += column_problems(column_uses(settings), frame_header(table))
    with problems.gathered():
        if table is None:
            problems += header_problems(data, column_uses(settings))
        problems.add_new(misspelt_values(settings, data, table))
    for name, area in sections(settings, "areas"):
        with problems.gathered(), area_errors(name):
            problems += header_problems(_file_settings(area, folder), area_uses(name, area))


def _header(settings: Settings, table: "pd.DataFrame | None", folder: Path) -> list[str]:
    """The data's column names, if they can be seen. What is wrong with the file is told when it is read."""
    if table is not None:
        return frame_header(as_pandas(table))
    with suppress(InputError):
        if (data := _file_settings(settings.get("data"), folder)).path and data.source == TABLE:
            return open_data(data, [use.column for use in column_uses(settings)]).header
    return []


def _file_settings(section: Any, folder: Path) -> Data:
    """Just the settings that opening a section's file needs, or none if one of those is wrong."""
    given = dict(settings_at(section, "path", "source", "sheet", "encoding"))
    try:
        return _anchored(Data.model_validate(given), folder)
    except ValidationError:
        return Data()


def _anchored(value: Any, folder: Path) -> Any:
    """The value with every path in it made relative to the folder."""
    if isinstance(value, Path):
        return anchored_path(value, folder)
    if isinstance(value, SecretStr):
        return SecretStr(anchored_url(value.get_secret_value(), folder))
    if isinstance(value, BaseModel):
        # Any other field must stay as it is, or a default would count as a value that the study had set.
        moved = {name: new for name, field in value if (new := _anchored(field, folder)) is not field and new != field}
        return value.model_copy(update=moved)
    if isinstance(value, dict):
        return {name: _anchored(item, folder) for name, item in value.items()}
    return value

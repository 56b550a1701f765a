"""From a study file, or a dict of the same shape, to a checked Study. Every mistake is reported at once."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from generator.errors import InputError
from generator.io.columns import Use, as_pandas, column_problems, frame_header
from generator.io.files import open_data
from generator.problems import Problems, missing_file
from generator.study.checks import area_inconsistencies, inconsistencies, network_inconsistencies, open_choices
from generator.study.column_uses import area_uses, column_uses, sections, settings_at, spelt_alike
from generator.study.data_checks import area_errors, is_quick, misspelt_values
from generator.study.schema import Data, Study
from generator.study.schema_problems import schema_problems
from generator.study.sources import source_inconsistencies
from generator.study.toml_file import read_toml

if TYPE_CHECKING:
    import pandas as pd

StudySource = str | PathLike[str] | Mapping[str, Any] | Study


def load_study(
    source: StudySource, *, has_data: bool = False, table: "pd.DataFrame | None" = None, fitted: Collection[str] = ()
) -> Study:
    """Paths in a file are relative to that file; in a dict, to the working directory.

    `table` and `fitted` are what the caller supplies in place of `data.path` and of models' origins.
    With `has_data`, the data is taken on trust: no path is required, and no message quotes the file.
    """
    if isinstance(source, Study):
        return source
    if isinstance(source, Mapping):
        settings, folder = source, Path.cwd()
    elif isinstance(source, str | PathLike):
        settings, folder = read_toml(Path(source)), Path(source).absolute().parent
    else:
        raise InputError(f"The study should be a path or a dict, not {type(source).__name__}. A table goes in `data=`.")
    Problems(open_choices(settings)).report()
    problems = Problems()
    try:
        Study.model_validate(settings)
    except ValidationError as error:
        problems += schema_problems(error)
    problems += source_inconsistencies(settings, needs_path=not has_data, has_table=table is not None)
    problems += inconsistencies(settings, fitted=fitted)
    problems += area_inconsistencies(settings)
    problems += network_inconsistencies(settings)
    for key, name in settings_at(settings, "models.*.file", "site.logo"):
        if isinstance(name, str | Path) and not (file := _anchored(Path(name), folder)).is_file():
            problems.append(f"{key}: {missing_file(file)}")
    if problems and table is not None:
        table = as_pandas(table)
        problems += column_problems(column_uses(settings), frame_header(table))
        problems.add_new(misspelt_values(settings, Data(), table))
    elif problems and not has_data and table is None:
        with problems.gathered():
            problems += _column_problems(settings.get("data"), column_uses(settings), folder)
            problems.add_new(misspelt_values(settings, _file_settings(settings.get("data"), folder), None))
    for name, area in sections(settings, "areas") if problems else ():
        with problems.gathered(), area_errors(name):
            problems += _column_problems(area, area_uses(name, area), folder)
    problems.report()
    return _anchored(Study.model_validate(spelt_alike(settings, lambda: _header(settings, table, folder))), folder)


def _header(settings: Mapping[str, Any], table: "pd.DataFrame | None", folder: Path) -> list[str]:
    """Empty if there is none to see. What is wrong with the file is told when it is read."""
    if table is not None:
        return frame_header(as_pandas(table))
    with suppress(InputError):
        if (data := _file_settings(settings.get("data"), folder)).path and data.source == "table":
            return open_data(data, [use.column for use in column_uses(settings)]).header
    return []


def _column_problems(section: Any, uses: list[Use], folder: Path) -> list[str]:
    data = _file_settings(section, folder)
    return column_problems(uses, open_data(data, [use.column for use in uses]).header) if is_quick(data) else []


def _file_settings(section: Any, folder: Path) -> Data:
    given = dict(settings_at(section, "path", "source", "sheet", "encoding"))
    try:
        return _anchored(Data.model_validate(given), folder)
    except ValidationError:
        return Data()


def _anchored(value: Any, folder: Path) -> Any:
    if isinstance(value, Path):
        path = Path(str(value).strip().replace("\\", "/"))
        return folder / (path.expanduser() if path.parts[:1] == ("~",) else path)
    if isinstance(value, BaseModel):
        # Any other field must stay as it is, or a default would count as a value that the study had set.
        moved = {name: new for name, field in value if (new := _anchored(field, folder)) is not field and new != field}
        return value.model_copy(update=moved)
    if isinstance(value, dict):
        return {name: _anchored(item, folder) for name, item in value.items()}
    return value

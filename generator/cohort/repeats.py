"""Refusing a confidential study that would count one person's rows as several patients."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from generator.cohort.identifiers import FIRST_ROWS, MOST_WITNESSES, could_identify, find_repeats, personal_columns
from generator.errors import InputError, SafeToLog
from generator.io.columns import Need, Use
from generator.io.files import open_data, read_errors
from generator.io.tables import first_rows, read_frame, read_opened
from generator.io.typed_files import TypedFile
from generator.problems import quote, quote_some
from generator.study.column_uses import column_uses
from generator.study.schema import Study
from generator.values import header_key


def check_repeats(study: Study, frame: pd.DataFrame | None, table: pd.DataFrame, patients: pd.Series) -> None:
    """Looks at every column of the study's file, or of `frame`, in the rows that the cohort's `table` keeps."""
    data = study.data
    scores = (model.scores for model in study.models.values())
    settled = (data.id, data.patient, data.site, data.time, data.weight, *data.not_patient, *scores)
    keys = {header_key(name) for name in settled if name}
    cells, suspects = _suspects(study, frame, keys)
    if not suspects:
        return
    rows = table.index.intersection(cells.index).sort_values()
    others = table[[name for name in table if header_key(name) not in keys and not study.is_area_fact(name)]]
    others = others.iloc[:, :MOST_WITNESSES]
    people = pd.factorize(patients.loc[rows])[0]
    if found := [each.column for each in find_repeats(cells.loc[rows], suspects, people, others.loc[rows])]:
        problem = SafeToLog(
            "data.patient: one person seems to have several rows, which the study counts as different patients, so a "
            f'small group could be published. They share the column {quote(found[0])}. Set `patient = "{found[0]}"` '
            f'under [data] or, if they are different people, `not_patient = ["{found[0]}"]`.'
            + (f" The same goes for {quote_some(found[1:])}." if found[1:] else "")
        )
        raise InputError(problem)


def _suspects(study: Study, frame: pd.DataFrame | None, settled: set[str]) -> tuple[pd.DataFrame, list[str]]:
    """The cells of the columns that could identify a person, with those that describe one; and the former's names."""
    path = study.data.path or Path()
    if frame is not None:
        cells = read_frame(frame.set_axis(_distinct(frame.columns), axis=1), [], every_column=True).cells
        start = cells.head(FIRST_ROWS)
    else:
        source = open_data(study.data, [use.column for use in column_uses(study.model_dump())])
        source = source if isinstance(source, TypedFile) else replace(source, header=_distinct(source.header))
        with read_errors(path):
            start = first_rows(source, FIRST_ROWS)
    suspects = could_identify(start, [name for name in start if name and header_key(name) not in settled])
    wanted = list(dict.fromkeys([*suspects, *personal_columns(start).values()])) if suspects else []
    if frame is not None or not wanted:
        return (start if frame is None else cells)[wanted], suspects
    uses = [Use("data.path", name, Need.NOTHING) for name in wanted]
    return read_opened(source, path, uses).cells, suspects


def _distinct(header: "list[str] | pd.Index") -> list[str]:
    """A join may have given two columns one name, and an index may have been saved with none."""
    names = [str(name) for name in header]
    last = max(at for at, name in enumerate(names) if name)
    return [
        name if at > last or (name and name not in names[:at]) else f"{name} (column {at + 1})".strip()
        for at, name in enumerate(names)
    ]

"""Reducing scores and events over time to one row for each encounter, which every audit then takes as it is."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from generator.cohort.encounters import TimelineReader
from generator.cohort.records import Records
from generator.core.timelines import Timeline
from generator.errors import InputError
from generator.io.columns import Need, Use
from generator.io.tables import RawTable, read_frame
from generator.problems import counted, quote
from generator.study.schema import Study


def implies_encounters(study: Study) -> bool:
    """Whether the scores carry the encounters' own columns, so that no table lists the encounters."""
    return bool(study.timeline and study.data.path and study.data.path == study.timeline.scores.path)


def implied_table(reader: TimelineReader, uses: list[Use]) -> tuple[RawTable, Records]:
    records = Records(reader.implied_encounters())
    return replace(
        read_frame(records.table, [use for use in uses if not use.joined]), decimal=reader.scores.tidier.decimal
    ), records


def reduced(reader: TimelineReader, cells: pd.DataFrame, uses: list[Use], notes: list[str]) -> dict[str, Timeline]:
    """Adds each encounter's outcomes and worst scores to `cells` and to `uses`, and returns the models' timelines."""
    study = reader.study
    outcomes, timelines = reader.timelines(cells)
    notes += reader.notes
    columns = [(f"outcomes.{name}", name, happened) for name, happened in outcomes.items()]
    for name, timeline in timelines.items():
        if not len(timeline.scores.rows):
            raise InputError(f"models.{name}.scores: no encounter has a score before its event or its end.")
        columns.append((f"models.{name}.scores", study.score_column(name), study.models[name].sign * timeline.worst()))
    taken = {use.column: use.key for use in uses if use.need > Need.NOTHING and not use.key.startswith("label_choice")}
    for key, column, values in columns:
        if column in taken:
            raise InputError(
                f"{key}: {quote(column)} is also a column of the encounters, in `{taken[column]}`. Rename one."
            )
        cells[column] = values
        uses.append(Use(key, column, Need.NUMBER))
    return timelines


def in_cohort(
    timelines: Mapping[str, Timeline], rows: np.ndarray, ids: pd.Series, notes: list[str]
) -> dict[str, Timeline]:
    """Returns the timelines of the rows that the cohort keeps, with a note of the encounters that have no score."""
    kept = {name: timeline.of(rows) for name, timeline in timelines.items()}
    for name, timeline in kept.items():
        unscored, is_case = np.isnan(timeline.worst()), ~np.isnan(timeline.event)
        when = "before it" if np.isinf(timeline.within) else "within `within_hours` before it"
        if (cases := unscored & is_case).any():
            found = f"models.{name}: {counted(cases.sum(), 'encounter')} had the event with no score {when}"
            if cases.sum() == is_case.sum():
                raise InputError(f"{found}, which is all that had it. Check the times, and their zones.")
            notes.append(
                f"{found}, such as {quote(ids.iloc[cases.argmax()])}. No alert could have caught them. The report "
                "counts them apart, and its rates leave them out."
            )
        if (others := unscored & ~is_case).any():
            notes.append(f"models.{name}: {counted(others.sum(), 'encounter')} had neither the event nor any score.")
    return kept

"""Noticing that one table holds many timed rows for each encounter, which an audit of rows would misjudge."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from generator.io import names
from generator.io.cells import Tidier, as_text
from generator.problems import quote
from generator.proposal.outcomes import Candidate, common_values
from generator.proposal.profile import TableProfile
from generator.proposal.roles import Proposal, propose
from generator.proposal.timed_tables import MOSTLY, add_clock, add_encounters, add_scores, add_span
from generator.proposal.timeline import RecordTable, TimelineProposal, changing_groups, first_rows, one_of
from generator.study.checks import CHOOSE
from generator.study.data_settings import Data

# A table is long if it has this many rows for each key, and they are usually no further apart than this.
ROWS_OF_AN_ENCOUNTER, ROWS_OF_ANOTHER_KEY, LONGEST_GAP = 1.5, 4, pd.Timedelta(hours=25)
FEWEST_KEYS = 20


def from_one_table(profile: TableProfile, path: Path | None) -> Proposal | TimelineProposal:
    """Proposes an audit of rows, unless they are scores over time. With no file to name, it can only caution."""
    found = propose(profile)
    if not (repeated := _repeated_encounter(profile)):
        return found
    key, time = repeated
    when = f", close together in {quote(time)}" if time else ""
    caution = (
        f"rows: each {quote(key)} has many{when}. An audit of rows counts a long stay many times, "
        "and scores made after the event too, so it is wrong for an early-warning score"
    )
    if path and time and (found.scores or found.possible_scores):
        by_encounter = _by_encounter(path, profile, found, key, time)
        by_encounter.doubts.insert(0, f"{caution}. So this study is by encounter, and needs the time of each event")
        return by_encounter
    caution += (
        ". For one of those, export the scores, the events and the encounters to a folder, and run `init` on that."
    )
    return replace(found, caution=caution, doubts=[caution, *found.doubts])


def _repeated_encounter(profile: TableProfile) -> tuple[str, str] | None:
    """Returns the columns of the encounter and of any time, if each encounter has many rows in a short time."""
    cells = profile.raw.cells
    encounters = [name for name in cells if profile.says(names.ENCOUNTER, name) and name not in profile.dates]
    if any(name in profile.keys and cells[name].is_unique for name in encounters):
        return None
    people = [name for name in cells if profile.says(names.PERSON_KEY, name)]
    counts = {name: cells[name].nunique() for name in (*encounters, *people, *profile.keys)}
    most = {name: len(cells) / (ROWS_OF_AN_ENCOUNTER if name in encounters else ROWS_OF_ANOTHER_KEY) for name in counts}
    keys = [name for name, count in counts.items() if FEWEST_KEYS <= count <= most[name]]
    clocks = {name: profile.dates[name] for name in profile.dates}
    clocks |= {str(column.name): column for column in profile.numbers_called(names.ELAPSED)}
    for key in sorted(keys, key=lambda name: -counts[name]):
        for name, times in clocks.items():
            gaps = times.sort_values().groupby(cells[key], observed=True).diff().dropna()
            if times.dtype.kind == "M":
                is_clock = pd.Timedelta(0) < gaps.median() <= LONGEST_GAP
            else:
                # A count of hours rises from row to row, where a length of stay goes up and down.
                is_clock = times.groupby(cells[key], observed=True).diff().dropna().gt(0).mean() >= MOSTLY
            if name != key and len(gaps) and is_clock:
                return key, name
    untimed = [name for name in keys if names.says(names.ENCOUNTER_KEY, name)]
    return next(((name, "") for name in untimed if counts[name] <= len(cells) / ROWS_OF_ANOTHER_KEY), None)


def _by_encounter(path: Path, profile: TableProfile, row_by_row: Proposal, key: str, time: str) -> TimelineProposal:
    """Proposes a study by encounter of a table that holds its scores and its outcome, and asks when that came."""
    table = RecordTable(path, profile.raw.cells, Tidier(Data(missing=profile.missing), profile.raw.decimal))
    outcome, is_dated = row_by_row.outcome, time in profile.dates
    clocks = list(profile.dates) if is_dated else [str(each.name) for each in profile.numbers_called(names.ELAPSED)]
    onsets = [name for name in clocks if name != time and not table.varying(key, [name])]
    if outcome and table.varying(key, [outcome.column]):
        onsets.append(time)
    kind = outcome.column if outcome else {CHOOSE: [other.column for other in row_by_row.other_outcomes]}
    found = TimelineProposal(
        origin="the names and contents of the columns",
        rows=len(table.cells),
        data={"path": path, "id": key},
        timeline={
            "scores": {"path": path, "time": time},
            "events": {"path": path, "time": {CHOOSE: onsets}, "type": kind},
        },
    )
    event = _positive_values(table, outcome) if outcome else {CHOOSE: []}
    found.outcomes[outcome.column if outcome else "outcome"] = {"event": event, **row_by_row.outcome_wording}
    add_scores(found, table, profile, [key, *clocks, kind])
    encounters = first_rows(table, key)
    add_encounters(found, encounters, encounters.profile())
    found.doubts += changing_groups(table, key, list(found.groups))
    if is_dated:
        add_span(found, encounters, clocks, table, key)
    add_clock(found, profile)
    return found


def _positive_values(table: RecordTable, outcome: Candidate) -> Any:
    values = common_values(as_text(table.cells[outcome.column]).where(outcome.labels == 1), np.arange(len(table.cells)))
    return outcome.rule["positive"] if outcome.is_open else one_of(values)

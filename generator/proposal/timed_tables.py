"""Giving their parts to related tables: scores over time, events and encounters."""

from pathlib import Path
from typing import Any

import pandas as pd

from generator.errors import InputError
from generator.io import names
from generator.io.cells import as_text
from generator.io.columns import Need
from generator.io.files import open_file
from generator.io.record_files import records_within
from generator.problems import quote, quote_some
from generator.proposal.groups import column_label, fallback_attributes, find_attributes, value_labels
from generator.proposal.outcomes import common_values
from generator.proposal.profile import MIXED, TableProfile
from generator.proposal.roles import MOST_ATTRIBUTES, MOST_MODELS
from generator.proposal.scores import named_scores, read_score
from generator.proposal.timeline import (
    TOP_FIFTH,
    UNKNOWN_SNOOZE,
    UNKNOWN_THRESHOLD,
    RecordTable,
    TimelineProposal,
    changing_groups,
    first_rows,
    is_open,
    one_of,
)
from generator.study.checks import CHOOSE
from generator.study.data_settings import Data
from generator.values import header_key

UNITS = {"seconds": ("sec",), "minutes": ("min",), "hours": ("hour", "hr"), "days": ("day",)}
# The share of scores that must lie after a column's time, or before it, for that to be the encounter's start or end.
MOSTLY = 0.9


def related_tables(folder: Path) -> list[Path]:
    """Returns a folder's tables if there are two or three, and they are not the parts of one."""
    paths = [path for path in records_within(folder, 0) if isinstance(path, Path)]
    if len(paths) not in (2, 3):
        return []
    return paths if len({frozenset(open_file(path, Data(), [], records=True).header) for path in paths}) > 1 else []


def from_tables(paths: list[Path]) -> TimelineProposal:
    """Proposes a study of scores, events and, if there is a third table, encounters. The longest holds the scores."""
    scores, *others = sorted(map(RecordTable.read, paths), key=lambda table: -len(table.cells))
    profile = scores.profile()
    key, keys = _shared_key(scores, profile, others)
    linked = sorted(zip(others, keys, strict=True), key=lambda pair: _lists_encounters(*pair))
    (events, event_key), (encounters, own_key) = linked[0], linked[1] if linked[1:] else (first_rows(scores, key), key)
    if len(linked) > 1 and not _lists_encounters(encounters, own_key)[0]:
        raise InputError(f"init: neither {' nor '.join(t.path.name for t in others)} has one row for each encounter.")
    time, of_events = _time(profile, key), events.profile()
    # A table of one kind of event has a column that never varies.
    texts = [name for name in events.cells if name != event_key and name not in of_events.dates]
    texts = [name for name in texts if events.column(name).dtype.kind not in "fM"]
    called = [name for name in texts if names.says(names.EVENT_TYPE, name)]
    # Of only two tables, the shorter may as well be the stays that go with a chart of readings.
    if not (called or (texts and len(others) > 1)):
        raise InputError(
            f"init: {events.path.name} has no column, such as `event`, that names each row's event. For scores over "
            "time, add one. For a chart of readings and its stays, add `--source vitals`."
        )
    kind = one_of(called or texts)
    values = [name for name in events.cells if header_key(name) == "value"]
    event_columns = {"time": _time(of_events, event_key), "type": kind} | ({"value": values[0]} if values else {})
    found = TimelineProposal(
        origin="the names and contents of the tables' columns",
        rows=len(scores.cells),
        data={"path": encounters.path, "id": own_key},
        timeline={
            "scores": {"path": scores.path, "time": time} | ({"key": key} if key != own_key else {}),
            "events": {"path": events.path, **event_columns} | ({"key": event_key} if event_key != own_key else {}),
        },
    )
    _add_event(found, events, kind, event_key)
    add_scores(found, scores, profile, [key, time])
    described = encounters.profile()
    add_encounters(found, encounters, described)
    if encounters.path == scores.path:
        found.doubts += changing_groups(scores, key, list(found.groups))
    if not is_open(time) and time in profile.dates:
        add_span(found, encounters, list(described.dates), scores, key)
    add_clock(found, profile)
    return found


def _ids(column: pd.Series) -> pd.Series:
    """One export may have written 1042 as 1042.0."""
    return as_text(column).str.removesuffix(".0")


def _distinct(column: pd.Series) -> pd.Index:
    return pd.Index(_ids(column.dropna().drop_duplicates()).unique())


def _shared_key(scores: RecordTable, profile: TableProfile, others: list[RecordTable]) -> tuple[str, list[str]]:
    """Returns the column of the scores whose values the other tables hold, and what each of those calls it."""
    held = [{name: _distinct(table.cells[name]) for name in table.cells} for table in others]
    ranked = []
    for name in scores.cells:
        is_fraction = name in profile.table.select_dtypes("number") and (profile.table[name].dropna() % 1).any()
        if name in profile.dates or is_fraction:
            continue
        own = _distinct(scores.cells[name])
        matches = [_matching(name, own, columns) for columns in held]
        if all(matches) and len(own) < len(scores.cells):
            alike = sum(header_key(match) == header_key(name) for match in matches)
            ranked.append((alike, len(own), name, matches))
    if not ranked:
        raise InputError(
            f"init: no column of {scores.path.name} repeats ids that {' and '.join(t.path.name for t in others)} hold "
            "too, so these are not scores over time and their events. Name one table, or add `--source`."
        )
    return max(ranked)[2:]


def _matching(name: str, values: pd.Index, columns: dict[str, pd.Index]) -> str:
    """Returns the column that holds these values: one of the same name, or else one with hardly any others."""
    shares = {other: held.isin(values).mean() for other, held in columns.items() if len(held) > 1}
    same = [other for other, share in shares.items() if share and header_key(other) == header_key(name)]
    covered = [other for other, share in shares.items() if share >= MOSTLY]
    return max(same or covered, key=lambda other: len(columns[other]), default="")


def _lists_encounters(table: RecordTable, key: str) -> tuple[bool, int]:
    return table.cells[key].is_unique, table.cells[key].nunique()


def _time(profile: TableProfile, key: str) -> Any:
    dates = [name for name in profile.raw.cells if profile.unusable.get(name, "").startswith("a date")]
    dates = [name for name in dates if not profile.says(names.NOT_THE_TIME, name)]
    # Beside the time of a score, that of the admission never changes.
    changing = [name for name in dates if profile.raw.cells.groupby(key, observed=True)[name].nunique().gt(1).any()]
    elapsed = [str(column.name) for column in profile.numbers_called(names.ELAPSED)]
    return one_of(changing or dates or elapsed or [name for name in profile.raw.cells if name != key])


def _add_event(found: TimelineProposal, events: RecordTable, kind: Any, key: str) -> None:
    """Adds the only kind of event, or the only one that is named like a harm. Otherwise the choice is left open."""
    column = pd.Series(dtype=object) if is_open(kind) else events.column(kind)
    kinds = [] if column.empty else common_values(column, pd.factorize(events.cells[key])[0])[::-1]
    harms = [name for name in kinds if names.says(names.EVENT, name) or names.says(names.CONDITION, name)]
    sure = kinds if column.nunique() == 1 else harms
    event: Any = sure[0] if len(sure) == 1 else {CHOOSE: kinds}
    found.outcomes["outcome" if is_open(event) else event] = {"event": event}
    if not is_open(event) and (others := [name for name in kinds if name != event]):
        found.doubts.append(
            f"outcome: {quote(event)} was chosen by its name, over {quote_some(others)}. If one of those is what an "
            "alert should prompt, name it in `action`"
        )


def add_scores(found: TimelineProposal, scores: RecordTable, profile: TableProfile, taken: list[Any]) -> None:
    numbers = profile.table.select_dtypes("number")
    numbers = numbers[[name for name in numbers if name not in taken]]
    outcome, called = next(iter(found.outcomes)), named_scores(profile, numbers)
    unread = [name for name, reason in profile.unusable.items() if reason == MIXED and name not in taken]
    if unread and not called:
        found.doubts.append(f"score: {quote_some(unread)} holds {MIXED}")
    unnamed: Any = {CHOOSE: [*numbers, *unread]} if unread else one_of(list(numbers))
    for name in called[:MOST_MODELS] or [unnamed]:
        if is_open(name):
            found.models["main"] = {"outcome": outcome, "scores": name, "scale": "rank", "flag": TOP_FIFTH}
            continue
        score = read_score(profile, scores.column(name), None)
        direction = score.direction if score.scale == "rank" else None
        model = {"outcome": outcome, "scores": name, "scale": score.scale, "direction": direction, "flag": TOP_FIFTH}
        found.models[name] = model
        if not called:
            found.doubts.append(f"score {quote(name)}: it was chosen for being the only column of numbers")
        if direction:
            found.doubts.append(f"direction of {quote(name)}: {direction} was taken to be worse, from its name alone")


def add_encounters(found: TimelineProposal, encounters: RecordTable, profile: TableProfile) -> None:
    """Adds the patient and the groups. Nothing else is searched, since it may have been recorded after the event."""
    key, cells = found.data["id"], encounters.cells
    repeated = [name for name in cells if name != key and not cells[name].dropna().is_unique]
    patients = [name for name in repeated if names.says(names.PERSON_KEY, name)]
    found.data |= {"patient": one_of(patients) if patients else None, "missing": profile.missing}
    people = pd.factorize(profile.raw.cells[patients[0] if patients else key])[0]
    taken = [key, *patients, found.timeline["scores"]["time"], found.timeline["events"]["type"], *found.models]
    table = profile.table[[name for name in profile.table if name not in taken]]
    found.data["site"] = next((name for name in table if profile.says(names.SITE, name)), None)
    if not (attributes := find_attributes(profile, table, people)):
        found.doubts.append("groups: no column looked like race, sex or age, so others stand in")
    for name, bins in list((attributes or fallback_attributes(table, people)).items())[:MOST_ATTRIBUTES]:
        found.groups[name] = {"bins": bins} if bins else {"labels": value_labels(table[name], name, people)}
        if label := column_label(name):
            found.columns[name] = {"label": label}


def add_span(found: TimelineProposal, encounters: RecordTable, dates: list[str], scores: RecordTable, key: str) -> None:
    """Adds as the start and the end those columns of times between which the scores lie."""
    sample = RecordTable(scores.path, scores.cells.sample(min(len(scores.cells), 5000), random_state=0), scores.tidier)
    times = sample.column(found.timeline["scores"]["time"], Need.DATE)
    bounds: dict[str, list[str]] = {"start": [], "end": []}
    own_time = found.timeline["scores"]["time"] if encounters.path == scores.path else None
    for name in (name for name in dates if name != own_time and not names.says(names.NOT_THE_TIME, name)):
        own = encounters.column(name, Need.DATE).set_axis(_ids(encounters.cells[found.data["id"]]))
        bound = own[~own.index.duplicated()].reindex(_ids(sample.cells[key])).to_numpy()
        for side, within in {"start": times >= bound, "end": times <= bound}.items():
            if within.mean() >= MOSTLY:
                bounds[side].append(name)
    found.timeline |= {side: one_of(columns) for side, columns in bounds.items() if columns}
    found.data["time"] = next(iter(bounds["start"]), None)


def add_clock(found: TimelineProposal, profile: TableProfile) -> None:
    time = found.timeline["scores"]["time"]
    if not is_open(time) and time in profile.table.select_dtypes("number"):
        words = names.words_of(time).split()
        named = [unit for unit, stems in UNITS.items() if any(word.startswith(stems) for word in words)]
        found.timeline["time_unit"] = one_of(named or list(UNITS))
    elif found.data["path"] == found.timeline["scores"]["path"] and not is_open(time):
        found.data["time"] = time
    if absent := [side for side in ("start", "end") if side not in found.timeline]:
        found.doubts.append(f"{', '.join(absent)}: no column was found, so an encounter's first and last scores serve")
    found.timeline["snooze_hours"] = 0
    found.doubts += [UNKNOWN_THRESHOLD, UNKNOWN_SNOOZE]

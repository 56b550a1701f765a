"""Reading glucose monitor traces, from one long table or from a file for each patient.

A table of patients is joined with its column names in lower case. `High` and `Low` are 401 and 39 mg/dL, levels of 0 or
less or over 1,000 are passed over, and a patient's readings at one time become their mean.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from generator.core.timelines import HOUR
from generator.dtypes import TEXT
from generator.errors import InputError
from generator.io.columns import Need, locate
from generator.io.files import DelimitedFile, TableFile
from generator.problems import counted, likely_fix, quote
from generator.sources.tables import Table, Tables, table_name
from generator.study.sources import Glucose
from generator.values import header_key

# What each column is usually called, the likeliest first.
NAMES = {
    "patient": (r"(patient|person|subject|participant|pt|user) ?(id)?", "id"),
    "time": (r"(device )?time ?stamp.*|date ?time|display ?time|.*dt ?tm", "time", "date"),
    "value": (
        r"(historic|sensor) glucose.*|glucose (value|level).*",
        r"glucose(?!.*(rate|trend)).*|gl|sgv|cgm|bg",
        "value",
    ),
}
# This helps to find the header below the title of a FreeStyle Libre export.
LIBRE_TIME = "Device Timestamp"
# Where Dexcom and FreeStyle Libre exports name the patient, and then their devices.
IDENTITY = ("Patient Info", "Transmitter ID", "Serial Number")
ABOUT_PATIENTS = re.compile(r"(metadata|patients|participants|subjects|demographics)$", re.IGNORECASE)
# A long table may repeat these in every row.
DEMOGRAPHICS = re.compile(r"age|sex|gender|race|ethnicity|race ethnicity|insurance|language")
OUT_OF_RANGE = {"high": np.inf, "hi": np.inf, ">400": np.inf, "low": -np.inf, "lo": -np.inf, "<40": -np.inf}
# Just beyond what most monitors can read, in mg/dL.
HIGH, LOW = 401.0, 39.0
MOST_PLAUSIBLE = 1000
# No monitor reads more than this in mmol/L, or less in mg/dL.
UNIT_DIVIDE = 35
# A patient with this many readings on the wrong side of that, and over this share, has two units.
FEWEST_ASTRAY, MOST_ASTRAY = 24, 0.05
# Two people do not share three hours of readings in which the level changes this often.
BLOCK, FEWEST_CHANGES = "3h", 9
# Downloads that follow each other may both hold the day on which they meet.
SHARED_DAY = pd.Timedelta(days=1)
# When North America, Europe, Australia and New Zealand skip an hour or repeat it.
CHANGE_MONTHS, CHANGE_HOURS = (3, 4, 9, 10, 11), (1, 2, 3)
# In a sparser trace, one lost reading would look like a change.
FEWEST_AN_HOUR = 3


@dataclass(frozen=True)
class Traces:
    """Traces are sorted `readings` of `person` (a position in `patients`), `time` and `glucose` in mg/dL."""

    readings: pd.DataFrame
    patients: pd.DataFrame  # indexed by id, in order


@dataclass(frozen=True)
class Download:
    """A download is a file taken for one patient's. Its `marks` are a name, a device's number or blocks of readings."""

    file: TableFile
    owner: str
    start: pd.Timestamp
    end: pd.Timestamp
    marks: set[Hashable]


def in_mg_per_dl(millimoles: np.ndarray | float) -> np.ndarray:
    """Converts from mmol/L, rounding so that 3.9, 10.0 and 13.9 become the usual limits of 70, 180 and 250."""
    return np.round(18 * np.asarray(millimoles))


def read_traces(tables: Tables, settings: Glucose) -> Traces:
    files = tables.files()
    about = [file for file in files if ABOUT_PATIENTS.search(table_name(file)) or file == settings.patients]
    if len(files) == 1:
        about = []
    traces = [file for file in files if file not in about]
    downloads: list[Download] = []
    parts = [_read_file(tables, file, owner, settings, downloads) for file, owner in _owners(traces, settings)]
    _check_separate_patients(downloads)
    if not any(map(len, parts)):
        raise InputError(
            f"data.path: {tables.settings.path} holds no glucose readings in .csv, .csv.gz or .parquet files."
        )
    ids = pd.Index(sorted({name for part in parts for name in part["person"].cat.categories}), dtype=TEXT)
    for part in parts:
        part["person"] = ids.get_indexer(part["person"].cat.categories).astype("int32")[part["person"].cat.codes]
    rows = pd.concat(parts, ignore_index=True)
    del parts
    rows = rows.take(np.lexsort((rows["glucose"], rows["time"], rows["person"])))
    # The first row's, since a later one would not have been known.
    stated = rows[~rows["person"].duplicated()].set_index("person").drop(columns=["time", "glucose"])
    patients = stated.reindex(range(len(ids))).set_axis(ids)
    # Of several, the one nearest the top of the folder.
    if file := settings.patients or min(about, key=lambda file: str(file).count("/"), default=None):
        listed = _read_patients(tables, file, settings, ids)
        patients = listed.join(patients.drop(columns=listed.columns, errors="ignore"))
    readings = _without_daylight_saving(rows[["person", "time", "glucose"]], tables.notes)
    return Traces(_without_repeats(readings, tables.notes), patients)


def _owners(files: list[TableFile], settings: Glucose) -> Iterator[tuple[TableFile, str | None]]:
    """Yields whose each file is, by its name, or by its folder's if all have one name. None means that is in doubt."""
    if settings.patient_from == "folder":
        yield from ((file, Path(str(file)).parent.name) for file in files)
        return
    by_name: dict[str, list[TableFile]] = {}
    for file in files:
        by_name.setdefault(table_name(file), []).append(file)
    for name, alike in by_name.items():
        # A zip often lies beside what was taken out of it.
        distinct = list({hash(file.read_bytes()): file for file in alike}.values()) if len(alike) > 1 else alike
        folders = [Path(str(file)).parent.name for file in alike]
        if len(by_name) == 1 and len(set(folders)) == len(alike) and len(distinct) > 1:
            yield from zip(alike, folders, strict=True)
        else:
            yield from ((file, name if len(distinct) == 1 else None) for file in distinct)


def _column(table: Table, role: str, settings: Glucose) -> str | None:
    named = getattr(settings, role)
    if named and locate([named], table.header)[named]:
        return str(named)
    usual = (name for pattern in NAMES[role] for name in table.header if re.fullmatch(pattern, header_key(name)))
    return None if named else next(usual, None)


def _read_file(
    tables: Tables, file: TableFile, owner: str | None, settings: Glucose, downloads: list[Download]
) -> pd.DataFrame:
    """Returns one file's readings, and adds the file to `downloads` if only its name says whose it is."""
    table = tables.open(file, [*filter(None, (settings.patient, settings.time, settings.value)), LIBRE_TIME])
    found = {role: _column(table, role, settings) for role in NAMES}
    for role, name in found.items():
        if name is None and (role != "patient" or settings.patient):
            named = getattr(settings, role)
            fix = likely_fix(named or "", filter(None, table.header))
            lack = quote(named) if named else f"that looks like a reading's {role}"
            raise InputError(
                f"glucose.{role}: {file.name} has no column {lack}; {fix} "
                "If it holds no traces, move it out of `data.path`."
            )
    patient, time, value = found["patient"], str(found["time"]), str(found["value"])
    if not patient and not owner:
        raise InputError(
            f"data.path: several different files are called {quote(table_name(file))} and have no column for the "
            "patient, so it is not clear whose each is. Name each file after its patient, or add that column. If "
            'each folder is a patient, set `patient_from = "folder"` under [glucose].'
        )
    others = {name: Need.ANYTHING for name in table.header if DEMOGRAPHICS.fullmatch(header_key(name))}
    optional = dict.fromkeys(["Event Type", *(() if patient else IDENTITY)], Need.IDENTIFIER)
    needs = {time: Need.DATE, value: Need.NUMBER, **optional, **others}
    # Dexcom's export also lists finger-stick calibrations and alert settings, in rows that end early.
    if "Event Type" in table.header and isinstance(table.opened, DelimitedFile):
        table = replace(table, opened=replace(table.opened, has_short_rows=True))
    cells = table.read(needs | ({patient: Need.IDENTIFIER} if patient else {}), optional, words=OUT_OF_RANGE)
    identity = _identity(cells)
    if "Event Type" in cells and (cells["Event Type"] == "EGV").any():
        cells = cells[cells["Event Type"] == "EGV"]
    if patient:
        people = cells[patient].astype("category")
    else:
        people = pd.Series(pd.Categorical.from_codes(np.zeros(len(cells), int), [owner]), cells.index)
    if patient and people.nunique() == len(people) > 100:
        raise InputError(
            f"glucose.patient: in {file.name}, {quote(patient)} differs in every row, so it does not name patients. "
            "Name the column that does; or remove this one, and each file is one patient."
        )
    glucose = _in_one_unit(cells[value], people, file.name, settings)
    usable = people.notna() & cells[time].notna() & (glucose > 0) & (glucose <= MOST_PLAUSIBLE)
    if lost := (~usable & cells[value].notna()).sum():
        tables.notes.append(
            f"{file.name}: passed over {counted(lost, 'reading')} with no patient, no time or an impossible level."
        )
    readings = pd.DataFrame({"person": people, "time": cells[time], "glucose": glucose.astype("float32")})
    if owner and not patient and not settings.patient_from and usable.any():
        downloads.append(_download(file, owner, readings[usable], identity))
    return readings.join(cells[list(others)].rename(columns=_column_name))[usable]


def _identity(cells: pd.DataFrame) -> set[Hashable]:
    """Returns the patient's names and birth date together, and each device's number."""
    held: list[list[str]] = [cells[name].dropna().unique().tolist() if name in cells else [] for name in IDENTITY]
    return {mark for mark in (tuple(held[0]), *chain(*held[1:])) if mark}


def _in_one_unit(values: pd.Series, people: pd.Series, file_name: str, settings: Glucose) -> pd.Series:
    """Returns the levels in mg/dL. Each patient's unit shows in their readings, since the two scales do not overlap."""
    numbers = values.where((values > 0) & (values <= MOST_PLAUSIBLE))
    typical = numbers.groupby(people, observed=True).transform("median")
    in_millimoles = typical < UNIT_DIVIDE
    contrary = typical[typical.notna() & (in_millimoles != (settings.unit == "mmol/L"))]
    if settings.unit and not contrary.empty:
        raise InputError(
            f"glucose.unit: in {file_name}, a patient's usual level is {quote(round(contrary.iloc[0], 1))}, "
            f"which cannot be {settings.unit}. Correct this setting, or remove it."
        )
    # A few on the other scale are a monitor's error codes. Many are a change of unit.
    astray = numbers.notna() & ((numbers < UNIT_DIVIDE) != in_millimoles)
    if astray.sum() >= FEWEST_ASTRAY:
        own = astray.groupby(people, observed=True)
        mixed = astray & (own.transform("sum") >= FEWEST_ASTRAY) & (own.transform("mean") > MOST_ASTRAY)
        if mixed.any():
            row = mixed.idxmax()
            raise InputError(
                f"glucose.unit: in {file_name}, a patient's levels seem to be partly in mg/dL and partly in mmol/L: "
                f"row {row} has {quote(values[row])}, and their usual level is {quote(round(typical[row], 1))}. "
                "Convert them to one unit, or put each unit in a file of its own."
            )
    converted = values.mask(in_millimoles, in_mg_per_dl(values.to_numpy())).mask(astray)
    return converted.replace({np.inf: HIGH, -np.inf: LOW})


def _without_repeats(readings: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    person, time, glucose = (readings[name].to_numpy() for name in readings)
    starts = np.flatnonzero(np.r_[True, (person[1:] != person[:-1]) | (time[1:] != time[:-1])])
    if repeats := len(readings) - len(starts):
        notes.append(
            f"Merged {counted(repeats, 'glucose reading')} with another of the same patient and time, by their mean."
        )
    means = np.add.reduceat(glucose, starts) / np.diff(starts, append=len(readings))
    return pd.DataFrame({"person": person[starts], "time": time[starts], "glucose": means})


def _read_patients(tables: Tables, file: TableFile, settings: Glucose, ids: pd.Index) -> pd.DataFrame:
    if not file.is_file():
        raise InputError(f"glucose.patients: there is no file {file}.")
    table = tables.open(file)
    key = _column(table, "patient", settings) or _column(table, "patient", Glucose()) or table.header[0]
    cells = table.read(dict.fromkeys(filter(None, table.header), Need.ANYTHING) | {key: Need.IDENTIFIER}, key=key)
    unlisted = ids.difference(cells[key])
    if len(unlisted) == len(ids):
        raise InputError(
            f"glucose.patients: in {file.name}, the column {quote(key)} names none of the patients that have traces, "
            f"such as {quote(ids[0])}. Make the two agree."
        )
    if len(unlisted):
        tables.notes.append(f"{file.name} does not list {counted(len(unlisted), 'patient')} with a trace.")
    return cells.set_index(key).reindex(ids).rename(columns=_column_name)


def _column_name(written: str) -> str:
    return header_key(written).replace(" ", "_")


def _download(file: TableFile, owner: str, readings: pd.DataFrame, identity: set[Hashable]) -> Download:
    trace = readings[["time", "glucose"]].drop_duplicates().sort_values(["time", "glucose"])
    terms = {"hash": pd.util.hash_pandas_object(trace, index=False), "changes": trace["glucose"].diff() != 0}
    blocks = pd.DataFrame(terms).groupby(trace["time"].dt.floor(BLOCK), observed=True).sum()
    varied = blocks["hash"][blocks["changes"] >= FEWEST_CHANGES].tolist()
    return Download(file, owner, trace["time"].min(), trace["time"].max(), {*identity, *varied})


def _check_separate_patients(downloads: Sequence[Download]) -> None:
    """Refuses two files that are each taken for a patient, but seem to be downloads of one."""
    if found := _sharing_a_mark(downloads) or _named_in_series(downloads):
        one, other, sign = found
        raise InputError(
            f"glucose.patient_from: {one.file.name} and {other.file.name} {sign}, so they may be one patient's, who "
            "would then be on both sides of the split. Put each patient's files in a folder of their own, and set "
            '`patient_from = "folder"` under [glucose]. If every file is another patient, set `patient_from = "file"`.'
        )


def _sharing_a_mark(downloads: Sequence[Download]) -> tuple[Download, Download, str] | None:
    seen: dict[Hashable, Download] = {}
    for download in downloads:
        for mark in download.marks:
            if (first := seen.setdefault(mark, download)).owner != download.owner:
                sign = "share hours of readings" if isinstance(mark, int) else "name one person or device"
                return first, download, sign
    return None


def _named_in_series(downloads: Sequence[Download]) -> tuple[Download, Download, str] | None:
    """Finds files like `ann_jan` and `ann_feb`, or such folders. Unlike a site's files, these never overlap in time."""
    words = [re.findall(r"[^\W_]+", str(download.file).casefold()) for download in downloads]
    shared = next((at for at, own in enumerate(zip(*words, strict=False)) if len(set(own)) > 1), 0)
    series: dict[tuple[str, ...], list[Download]] = {}
    for own, download in zip(words, downloads, strict=True):
        series.setdefault(tuple(own[shared : shared + 1]), []).append(download)
    pairs = [pair for files in series.values() for pair in pairwise(sorted(files, key=lambda file: file.start))]
    pairs = [(one, other) for one, other in pairs if one.owner != other.owner]
    if pairs and all(one.end <= other.start + SHARED_DAY for one, other in pairs):
        return *pairs[0], "are named or filed together and follow each other in time"
    return None


def _without_daylight_saving(readings: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Keeps each sorted trace on the clock of its first reading, so that a change neither cuts nor shortens an event.

    An export seldom names its zone, and some monitors follow the change while others do not. So each trace speaks for
    itself: a change shows as a missing or a doubled hour, early on a Sunday in spring or autumn.
    """
    person, glucose = readings["person"].to_numpy(), readings["glucose"].to_numpy()
    moments = readings["time"].to_numpy("datetime64[s]")
    seconds, hours = moments.view(np.int64), _clock_change_hours(moments)
    shifts, changes = np.zeros(len(readings), np.int32), 0
    for start, stop in pairwise(np.flatnonzero(np.diff(person, prepend=-1, append=-1))):
        own = slice(start, stop)
        for shift in _shifts(seconds[own], glucose[own], hours):
            shifts[own] += shift
            changes += 1
    if not changes:
        return readings
    notes.append(f"Allowed for {counted(changes, 'daylight-saving clock change')} in the glucose traces.")
    steady = moments + shifts
    return readings.assign(time=steady).take(np.lexsort((glucose, steady, person)))


def _clock_change_hours(moments: np.ndarray) -> np.ndarray:
    sundays = pd.date_range(moments.min(), moments.max(), freq="W-SUN", normalize=True, unit="s")
    return np.add.outer(sundays[sundays.month.isin(CHANGE_MONTHS)].asi8, HOUR * np.array(CHANGE_HOURS)).ravel()


def _shifts(seconds: np.ndarray, glucose: np.ndarray, hours: np.ndarray) -> Iterator[np.ndarray]:
    """Yields, for each clock change in one trace, the seconds to add to each reading."""
    hours = hours[slice(*np.searchsorted(hours, seconds[[0, -1]]))]
    edges = np.searchsorted(seconds, np.add.outer(hours, HOUR * np.arange(-1, 3)))
    before, within, after = np.diff(edges).T
    usual = np.maximum(before, after)
    is_odd = (np.minimum(before, after) > 0) & (usual >= FEWEST_AN_HOUR) & ((within == 0) | (within > 1.6 * usual))
    for first, start, stop, last in edges[is_odd]:
        # Exports that overlap repeat their readings.
        step = HOUR / max(len(np.unique(seconds[first:start])), len(np.unique(seconds[stop:last])))
        later = np.arange(len(seconds)) >= stop
        if start < stop:
            # Nothing tells the two passes apart, so glucose is taken to move one way through them.
            trend = 1 if glucose[stop] >= glucose[start - 1] else -1
            same_minute = np.cumsum(np.diff(seconds[start:stop], prepend=0) > step / 2)
            alike = pd.Series(trend * glucose[start:stop]).groupby(same_minute, observed=True)
            later[start:stop] = alike.rank(method="first") > (alike.transform("size") + 1) // 2
            yield HOUR * later
        elif seconds[stop] - seconds[start - 1] <= HOUR + 1.5 * step:
            yield -HOUR * later

"""The PhysioNet Challenge 2012: a text file for each intensive care stay, in sets a, b and c, and their outcomes.

A row has `stay` and `set`; `age`, `sex`, `height` and `unit`, the type of intensive care; and the summaries of its
chart. `death` is death in hospital, and is unknown for a set with no Outcomes file. `saps` and `sofa` describe the
first day, so no prediction before 24 hours may use them. `length_of_stay` and `survival` give the outcome away.
"""

import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from generator.cohort.records import Records
from generator.core.timelines import HOUR
from generator.dtypes import TEXT
from generator.errors import InputError
from generator.io.columns import Need
from generator.io.files import UNREADABLE
from generator.io.limits import check_unpacked
from generator.io.record_files import DEEPEST_FOLDER
from generator.problems import counted, quote, quote_some
from generator.sources.catalogue import PHYSIONET_SET
from generator.sources.tables import Tables, table_name
from generator.study.data_settings import Column, Data
from generator.study.schema import Study
from generator.study.sources import Vitals
from generator.timeseries.signs import BEDSIDE, Sign
from generator.timeseries.windows import Entries, with_summaries

HEADER = b"Time,Parameter,Value"
STAY_FILE = re.compile(r"(?:^|/)(\d+)\.txt$")
RECORDED_HOURS, SCORED_AFTER = 48, 24
DESCRIPTORS = ("RecordID", "Age", "Gender", "Height", "ICUType")
SEXES = {0: "Female", 1: "Male"}
UNITS = {1: "Coronary care", 2: "Cardiac surgery recovery", 3: "Medical ICU", 4: "Surgical ICU"}
OUTCOMES = {
    "In-hospital_death": "death",
    "SAPS-I": "saps",
    "SOFA": "sofa",
    "Length_of_stay": "length_of_stay",
    "Survival": "survival",
}
COLUMNS = {
    "age": Column(unit="years"),
    "height": Column(unit="cm"),
    "unit": Column(label="Care setting"),
    "saps": Column(label="SAPS-I"),
    "sofa": Column(label="SOFA"),
    "length_of_stay": Column(unit="days"),
    "survival": Column(unit="days"),
}
SHARED_SETTINGS = {"window", "predict_after", "variables", "ignore"}
# Apart from the bedside signs, units differ between hospitals, so these hold for PhysioNet's files alone.
SIGNS = {
    "heart_rate": BEDSIDE["heart_rate"],
    "systolic": replace(BEDSIDE["systolic"], label="Systolic pressure by line", names=("SysABP",)),
    "diastolic": replace(BEDSIDE["diastolic"], label="Diastolic pressure by line", names=("DiasABP",)),
    "mean_pressure": replace(BEDSIDE["mean_pressure"], label="Mean pressure by line"),
    "cuff_systolic": replace(BEDSIDE["systolic"], label="Systolic pressure by cuff", names=("NISysABP",)),
    "cuff_diastolic": replace(BEDSIDE["diastolic"], label="Diastolic pressure by cuff", names=("NIDiasABP",)),
    "cuff_mean_pressure": replace(BEDSIDE["mean_pressure"], label="Mean pressure by cuff", names=("NIMAP",)),
    **{name: BEDSIDE[name] for name in ("breathing_rate", "temperature", "gcs")},
    "urine": Sign("Urine output", "mL", 0, 12_000, kind="amount"),
    "ventilation": Sign("Ventilator", "", 1, 1, ("MechVent",), "presence"),
    "fio2": Sign("Inspired oxygen fraction", "", 0.2, 1),
    "sao2": Sign("Arterial oxygen saturation", "%", 20, 100),
    "pao2": Sign("Arterial oxygen", "mmHg", 10, 750),
    "paco2": Sign("Arterial carbon dioxide", "mmHg", 5, 250),
    "ph": Sign("Arterial pH", "", 6.3, 8),
    "lactate": Sign("Lactate", "mmol/L", 0.1, 40),
    "bicarbonate": Sign("Bicarbonate", "mmol/L", 2, 70, ("HCO3",)),
    "sodium": Sign("Sodium", "mEq/L", 90, 200, ("Na",)),
    "potassium": Sign("Potassium", "mEq/L", 1, 15, ("K",)),
    "magnesium": Sign("Magnesium", "mg/dL", 0.2, 25, ("Mg",)),
    "glucose": Sign("Glucose", "mg/dL", 5, 2_500),
    "urea": Sign("Urea nitrogen", "mg/dL", 1, 300, ("BUN",)),
    "creatinine": Sign("Creatinine", "mg/dL", 0.1, 40),
    "haematocrit": Sign("Haematocrit", "%", 4, 80, ("HCT",)),
    "white_cells": Sign("White cell count", "per nL", 0, 1_000, ("WBC",)),
    "platelets": Sign("Platelet count", "per nL", 1, 3_000),
    "albumin": Sign("Albumin", "g/dL", 0.5, 7),
    "bilirubin": Sign("Bilirubin", "mg/dL", 0, 100),
    "alp": Sign("Alkaline phosphatase", "IU/L", 1, 10_000),
    "alt": Sign("Alanine transaminase", "IU/L", 1, 40_000),
    "ast": Sign("Aspartate transaminase", "IU/L", 1, 40_000),
    "cholesterol": Sign("Cholesterol", "mg/dL", 10, 1_500),
    "troponin_i": Sign("Cardiac troponin I", "µg/L", 0, 1_000),
    "troponin_t": Sign("Cardiac troponin T", "µg/L", 0, 100),
    "weight": Sign("Weight", "kg", 15, 400),
}


def propose(path: Path) -> dict[str, list[str]]:
    return {"sets": sorted(_sets(Tables(Data(path=path)).root))}


def read(study: Study) -> Records:
    after, tables = _prediction_hour(study.vitals), Tables(study.data)
    sets = _sets(tables.root)
    stays, entries = _parse([(name, *stay) for name, place in sets.items() for stay in _stay_files(place)])
    stays = stays.join(_outcomes(sets, tables), on="stay")
    if unknown := stays["death"].isna().sum():
        tables.notes.append(f"No Outcomes file has {counted(unknown, 'stay')}, so their outcome is unknown.")
    keys, times, starts = np.arange(len(stays)), np.full(len(stays), after * HOUR), np.zeros(len(stays))
    records = with_summaries(stays, entries, study, tables.notes, keys=keys, times=times, starts=starts)
    later = {"death": "it is the outcome", "length_of_stay": "it ends at discharge", "survival": "it ends at death"}
    if after < SCORED_AFTER:
        later |= dict.fromkeys(("saps", "sofa"), f"it is worked out from the first {SCORED_AFTER} hours")
    return replace(records, later=later, columns=COLUMNS | records.columns, facts={"predict_after": after})


def _prediction_hour(settings: Vitals) -> float:
    if others := [name for name, value in settings if name not in SHARED_SETTINGS and value != getattr(Vitals(), name)]:
        raise InputError(*(f'vitals.{name}: this applies only with `source = "vitals"`; remove it.' for name in others))
    after = settings.predict_after or RECORDED_HOURS
    if after > RECORDED_HOURS:
        raise InputError(
            f"vitals.predict_after: {quote(after)} is too late, since the files hold the first {RECORDED_HOURS} hours "
            f"of each stay. Use {RECORDED_HOURS} or less."
        )
    return after


def _sets(path: Path) -> dict[str, Path]:
    """Returns each set's folder or archive. Of both, it takes the archive, which cannot be half unpacked."""
    path = path.resolve()
    # A download may keep its web address as folders.
    places = [path] if PHYSIONET_SET.fullmatch(path.name) else _shallowest_sets(path)
    if not places:
        raise InputError(
            f"data.path: {path} holds no set-a, set-b or set-c, as a folder or a .tar.gz. Name the folder to which "
            "you downloaded the challenge’s sets and their Outcomes files."
        )
    return {place.name[4]: place for place in sorted(places, key=lambda place: (place.name[4], place.is_file()))}


def _shallowest_sets(folder: Path) -> list[Path]:
    for depth in range(DEEPEST_FOLDER):
        if sets := [place for place in folder.glob("*/" * depth + "set-*") if PHYSIONET_SET.fullmatch(place.name)]:
            return sets
    return []


def _stay_files(place: Path) -> list[tuple[str, bytes]]:
    found, size = [], 0
    try:
        for name, length, content in _members(place):
            if stay := STAY_FILE.search(name):
                size += length
                check_unpacked(place.name, size, size if place.is_dir() else place.stat().st_size)
                found.append((stay[1], content()))
    except InputError:
        raise
    except (*UNREADABLE, tarfile.TarError) as error:
        raise InputError(f"data.path: cannot read {place.name} ({error}). Download it again.") from None
    if not found:
        raise InputError(f"data.path: {place} holds no stay’s file, such as 132539.txt.")
    return found


def _members(place: Path) -> Iterator[tuple[str, int, Callable[[], bytes]]]:
    """Yields each file's name and size, and a way to read it before the next. Nothing is unpacked to disk."""
    if place.is_dir():
        yield from ((file.name, file.stat().st_size, file.read_bytes) for file in place.rglob("*.txt"))
    elif place.suffix == ".zip":
        with zipfile.ZipFile(place) as zipped:
            yield from ((item.filename, item.file_size, partial(zipped.read, item)) for item in zipped.infolist())
    else:
        with tarfile.open(place) as archive:
            for member in archive:
                if member.isfile() and (file := archive.extractfile(member)):
                    yield member.name, member.size, file.read


def _parse(files: list[tuple[str, str, bytes]]) -> tuple[pd.DataFrame, Entries]:
    """Parses the files, each given as (set, stay, content), as one table in which each header starts a stay."""
    sets, names, contents = zip(*sorted(files, key=lambda file: (len(file[1]), file[1])), strict=True)
    stays = pd.DataFrame({"stay": names, "set": sets})
    if not stays["stay"].is_unique:
        raise InputError(
            f"data.path: the stay {quote_some(stays['stay'][stays['stay'].duplicated()], 1)} is there twice."
        )
    for name, content in zip(names, contents, strict=True):
        if not content.startswith(HEADER) or content.count(HEADER) > 1:
            raise InputError(f"data.path: {name}.txt should have one header, {quote(HEADER.decode())}, at its start.")
    text = pa.dictionary(pa.int32(), pa.string())
    try:
        lines = pyarrow.csv.read_csv(
            pa.py_buffer(b"\n".join(contents)),
            pyarrow.csv.ReadOptions(column_names=["time", "variable", "value"], block_size=2**23),
            pyarrow.csv.ParseOptions(quote_char=False),
            pyarrow.csv.ConvertOptions(column_types={"time": text, "variable": text, "value": text}),
        ).to_pandas()
    except pa.ArrowInvalid as error:
        raise InputError(f"data.path: a stay’s file is damaged ({error}). Download the sets again.") from None
    header = ((lines["time"] == "Time") & (lines["variable"] == "Parameter")).to_numpy()
    keys = np.cumsum(header) - 1
    clock = lines["time"].cat.categories.str.extract(r"^(\d+):([0-5]\d)$").astype(float)
    times = (clock[0] * HOUR + clock[1] * 60).to_numpy()[lines["time"].cat.codes]
    if len(odd := np.flatnonzero(np.isnan(times) & ~header)):
        written = quote(lines["time"][odd[0]])
        raise InputError(f"data.path: in {names[keys[odd[0]]]}.txt, {written} should be a time such as 07:45.")
    describes = lines["variable"].isin(DESCRIPTORS).to_numpy()
    at_admission = describes & (times == 0)
    stays = _with_descriptors(stays, lines[at_admission].astype(TEXT).assign(key=keys[at_admission]))
    keys[header | describes] = -1
    return stays, Entries(keys, times, times, lines["variable"].array, lines["value"].array)


def _with_descriptors(stays: pd.DataFrame, lines: pd.DataFrame) -> pd.DataFrame:
    facts = lines.drop_duplicates(["key", "variable"])
    facts = facts.assign(value=pd.to_numeric(facts["value"], errors="coerce"))
    facts = facts.pivot(index="key", columns="variable", values="value").reindex(stays.index, columns=DESCRIPTORS)
    return stays.assign(
        age=facts["Age"].where(facts["Age"].between(0, 120)),
        sex=facts["Gender"].map(SEXES),
        height=facts["Height"].where(facts["Height"].between(100, 250)),
        unit=facts["ICUType"].map(UNITS),
    )


def _outcomes(sets: dict[str, Path], tables: Tables) -> pd.DataFrame:
    """Reads Outcomes-a.txt, which lies beside set-a, and so on. In them, −1 means "not known"."""
    frames, missing = [], []
    for name, place in sets.items():
        files = [file for file in place.parent.iterdir() if table_name(file).lower() == f"outcomes-{name}"]
        if files:
            table = tables.open(min(files))
            frames.append(table.read({"RecordID": Need.IDENTIFIER} | dict.fromkeys(OUTCOMES, Need.NUMBER)))
        else:
            missing.append(f"Outcomes-{name}.txt")
    if not frames:
        folder = next(iter(sets.values())).parent
        raise InputError(f"data.path: {folder} has no {quote_some(missing)}. Download it to there, beside its set.")
    outcomes = pd.concat(frames).drop_duplicates().set_index("RecordID").rename(columns=OUTCOMES)
    if not outcomes.index.is_unique:
        stay = quote(outcomes.index[outcomes.index.duplicated()][0])
        raise InputError(f"data.path: the Outcomes files give the stay {stay} two different outcomes.")
    return outcomes.where(outcomes >= 0)

"""Noticing that two files of glucose readings, each taken for a patient, are downloads of one."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd

from generator.errors import InputError
from generator.study.data_file import TableFile

# Two people do not share three hours of readings in which the level changes this often.
SPELL, FEWEST_CHANGES = "3h", 9
# Downloads that follow each other may both hold the day on which they meet.
SHARED_DAY = pd.Timedelta(days=1)


@dataclass(frozen=True)
class Download:
    """`marks` tell whose it is: a name, a device's number, or spells of its readings."""

    file: TableFile
    owner: str
    start: pd.Timestamp
    end: pd.Timestamp
    marks: set[Hashable]


def download_of(file: TableFile, owner: str, readings: pd.DataFrame, identity: set[Hashable]) -> Download:
    trace = readings[["time", "glucose"]].drop_duplicates().sort_values(["time", "glucose"])
    terms = {"hash": pd.util.hash_pandas_object(trace, index=False), "changes": trace["glucose"].diff() != 0}
    spells = pd.DataFrame(terms).groupby(trace["time"].dt.floor(SPELL), observed=True).sum()
    lively = spells["hash"][spells["changes"] >= FEWEST_CHANGES].tolist()
    return Download(file, owner, trace["time"].min(), trace["time"].max(), {*identity, *lively})


def check_separate_patients(downloads: Sequence[Download]) -> None:
    for one, other, sign in (*_sharing_a_mark(downloads), *_named_in_series(downloads)):
        raise InputError(
            f"glucose.patient_from: {one.file.name} and {other.file.name} {sign}, so they may be one patient's, who "
            "would then be on both sides of the split. Put each patient's files in a folder of their own, and set "
            '`patient_from = "folder"` under [glucose]. If every file is another patient, set `patient_from = "file"`.'
        )


def _sharing_a_mark(downloads: Sequence[Download]) -> Iterator[tuple[Download, Download, str]]:
    seen: dict[Hashable, Download] = {}
    for download in downloads:
        for mark in download.marks:
            if (first := seen.setdefault(mark, download)).owner != download.owner:
                yield (
                    first,
                    download,
                    "share hours of readings" if isinstance(mark, int) else "name one person or device",
                )
                return


def _named_in_series(downloads: Sequence[Download]) -> Iterator[tuple[Download, Download, str]]:
    """As `ann_jan`, `ann_feb` and `bob_jan` are, or a folder for each. Unlike a site's, such files never overlap."""
    words = [re.findall(r"[^\W_]+", str(download.file).casefold()) for download in downloads]
    shared = next((at for at, own in enumerate(zip(*words, strict=False)) if len(set(own)) > 1), 0)
    series: dict[tuple[str, ...], list[Download]] = {}
    for own, download in zip(words, downloads, strict=True):
        series.setdefault(tuple(own[shared : shared + 1]), []).append(download)
    pairs = [pair for files in series.values() for pair in pairwise(sorted(files, key=lambda file: file.start))]
    pairs = [(one, other) for one, other in pairs if one.owner != other.owner]
    if pairs and all(one.end <= other.start + SHARED_DAY for one, other in pairs):
        yield *pairs[0], "are named or filed together and follow each other in time"

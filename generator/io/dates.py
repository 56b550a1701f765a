"""Dates as people and spreadsheets write them. A time of day is kept as written, whatever its zone."""

import numpy as np
import pandas as pd
import pyarrow as pa

from generator.dtypes import matches
from generator.errors import InputError
from generator.problems import quote

# A T comes before a time only after a digit: the one in 28OCT24:08:15 belongs to the month.
TIME_OF_DAY = r"(?:(\d)T|,? |:| at )\d\d?:\d\d.*"
UP_TO_THE_TIME = r"^.*?(?:\dT|[ :])(\d\d?:\d\d(:\d\d)?)[.,\d]*|^[^:]*$"
# As Oracle writes a time of day, and so do several countries.
DOTTED_TIME = r"^(\S{5,}\d \d\d?)\.(\d\d)(?:\.(\d\d))?"
ZONE_AFTER_DIGITS = r"(\dT\d+)[+-]\d\d(:?\d\d)?$"
# Beside the date there may be a weekday, or a time with no colon.
YEAR_LAST = (
    r"^(?P<before>\D*)(?P<first>\d\d?)(?P<mark>[-/. ]) ?(?P<second>\d\d?)[-/. ] ?(?P<year>\d{4}|\d\d)\.?"
    r"(?P<after>[ ,T].*)?$"
)
# pandas would take such a date month-first, and such a time would be counted twice. Six digits have no one order.
OUT_OF_PLACE = r":|^\d{6}$|\d[-/.] ?\d\d?[-/.] ?\d{4}"
ISO = r"(19|2\d)\d\d-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?"
CLOCK = r"(?P<h>\d\d?):(?P<m>\d\d):?(?P<s>\d\d)? ?(?:(?P<half>[ap])\.? ?m)?"
# The day from which each program counts. Stata counts as SAS does, and R as Unix does.
EPOCHS = {"excel": "1899-12-30", "sas": "1960-01-01", "unix": "1970-01-01"}
DAY_NUMBER = r"[1-7]\d{4}(?:[.,]\d+)?"
# Once the epoch is known, fewer digits are days too, and nine or ten are seconds. Eight are a date, as in 20240325.
COUNT = r"-?(?:\d{1,5}|\d{9,10})(?:[.,]\d+)?"
# This is 1982 to Excel. To SAS and R it is still to come.
FIRST_CLEAR_EXCEL_DAY = 30_000
WITH_YEAR = r"\d{4}|\d\d?[- ]?[A-Za-z]{3,9}[- ]?\d\d$|^[A-Za-z]{3,9}\.? \d\d?, \d\d$"
DATE_TYPE = "datetime64[s]"


def parse_dates(text: pd.Series, name: str, order: str | None) -> pd.Series:
    """Parses dates, with NaT for other text. `order` is the study's `data.dates`."""
    if (moments := _iso_moments(text)) is not None:
        return pd.Series(moments, text.index)
    text = text.str.replace(DOTTED_TIME, r"\1:\2:\3", regex=True).str.replace(ZONE_AFTER_DIGITS, r"\1", regex=True)
    # A million moments have few distinct days and times of day, and each of those is read once.
    day_rows, days = pd.factorize(text.str.replace(TIME_OF_DAY, r"\1", regex=True))
    clock_rows, clocks = pd.factorize(text.str.replace(UP_TO_THE_TIME, r"\1", regex=True))
    moments = _days(pd.Series(days), name, order).to_numpy()[day_rows] + _times_of_day(pd.Series(clocks))[clock_rows]
    return pd.Series(moments, text.index)


def _iso_moments(text: pd.Series) -> np.ndarray | None:
    """Parses quickly a column in which every cell is a date as a program writes it, and gives None for any other."""
    if not matches(text, ISO).all():
        return None
    try:
        return pa.array(text).cast(pa.timestamp("s")).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _times_of_day(text: pd.Series) -> np.ndarray:
    parts = text.str.lower().astype(pd.ArrowDtype(pa.string())).str.extract(CLOCK).fillna("")
    hour, minute, second = (("0" + parts[part]).astype("int64[pyarrow]").to_numpy(int) for part in ("h", "m", "s"))
    hour = np.where(parts["half"] == "", hour, hour % 12 + 12 * (parts["half"] == "p").to_numpy(bool))
    elapsed = ((hour * 60 + minute) * 60 + second).astype("timedelta64[s]")
    return np.where((hour <= 24) & (minute < 60) & (second <= 60), elapsed, np.timedelta64("NaT", "s"))


def _days(text: pd.Series, name: str, order: str | None) -> pd.Series:
    parts = text.str.extract(YEAR_LAST)
    year_last, serial = parts["year"].notna(), matches(text, COUNT if order in EPOCHS else DAY_NUMBER)
    days = _from_any_format(text.where(~year_last & ~serial & text.str.contains(WITH_YEAR, na=False)))
    if serial.any():
        days[serial] = _from_epoch(text[serial], name, order)
    if year_last.any():
        days[year_last] = _from_year_last(text[year_last], parts[year_last], name, order)
    return days


def _from_epoch(text: pd.Series, name: str, epoch: str | None) -> pd.Series:
    """Parses counts of days, or of seconds, since an epoch."""
    counts = text.str.replace(",", ".").astype(float)
    if epoch not in EPOCHS and counts.min() < FIRST_CLEAR_EXCEL_DAY:
        day = counts.min()
        choices = (
            f'`dates = "{own}"` if it is {pd.Timestamp(start) + pd.Timedelta(days=day):%Y-%m-%d}'
            for own, start in EPOCHS.items()
        )
        raise InputError(
            f"data.dates: in the column {quote(name)}, {day:g} counts days, and programs start from different ones. "
            f"Under [data], set {', or '.join(choices)}."
        )
    seconds = counts.where(counts.abs() >= 1e8, counts * 86_400).round().to_numpy("int64")
    start = np.datetime64(EPOCHS.get(epoch or "", EPOCHS["excel"]), "s")
    return pd.Series(start + seconds.astype("timedelta64[s]"), text.index)


def _from_any_format(text: pd.Series) -> pd.Series:
    days = pd.to_datetime(
        text.mask(text.str.contains(OUT_OF_PLACE, na=False)), format="mixed", errors="coerce", utc=True
    )
    return days.dt.tz_localize(None).where(days.dt.year > 1800).astype(DATE_TYPE)


def _from_year_last(text: pd.Series, parts: pd.DataFrame, name: str, order: str | None) -> pd.Series:
    first, second, year = (parts[part].astype(int) for part in ("first", "second", "year"))
    if order not in ("day-first", "month-first"):
        # Read as 24-10-28, a year's dates would fall on one day of the month in up to 31 years.
        if year.between(1, 31).all() and second.max() <= 12 and year.nunique() > max(first.nunique(), 12):
            raise InputError(
                f"data.dates: in the column {quote(name)}, {quote(text.iloc[0])} seems to have the year first. Export "
                'the years with four digits or, if it is last, set `dates = "day-first"` or `"month-first"`.'
            )
        day_first, month_first = (first > 12).any() or (parts["mark"] == ".").all(), (second > 12).any()
        if day_first == month_first and (first != second).any():
            raise InputError(
                f"data.dates: in the column {quote(name)}, {quote(text[first != second].iloc[0])} could have the day "
                'or the month first. Say which: `dates = "day-first"` or `dates = "month-first"` under [data].'
            )
        order = "day-first" if day_first else "month-first"
    day, month = (first, second) if order == "day-first" else (second, first)
    year = year.where(year > 99, (year + 31) % 100 + 1969)
    days = pd.to_datetime({"year": year, "month": month, "day": day}, errors="coerce").astype(DATE_TYPE)
    before, after = parts["before"], parts["after"].fillna("")
    if (more := before + after != "").any():
        days[more] = _from_any_format((before + days.dt.strftime("%Y-%m-%d") + after)[more])
    return days

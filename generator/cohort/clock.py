"""Putting the times of a chart and of its stays on one clock, in seconds."""

from dataclasses import dataclass, field
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_datetime64_any_dtype

from generator.core.timelines import HOUR
from generator.dtypes import TEXT
from generator.errors import InputError
from generator.io.cells import Tidier, as_text
from generator.io.columns import Need, Use
from generator.io.numbers import plain_numbers
from generator.problems import likely_fix, quote
from generator.study.sources import Vitals
from generator.study.timeline import Timeline

SECONDS = {"seconds": 1, "minutes": 60, "hours": HOUR, "days": 24 * HOUR}
TIME_OF_DAY = r"\d:\d\d"
# What may follow a time of day: an offset such as +01:00, or the name of a zone.
ZONE = (
    r"^.*?\d:\d\d(?::\d\d)?(?:[.,]\d+)? ?(?:[AaPp]\.?[Mm]\.?)? ?"
    r"((?:Z|UTC|GMT)?(?: ?[-+]\d\d?(?::?\d\d)?)?|[A-Z]{3,5})$"
)
OFFSET = r"(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?$"
ZONED, LOCAL = "with a time zone", "without a time zone"


def iso_times(text: pd.Series, unit: str, zone: str | None = None) -> pd.Series | None:
    """Reads millions of times quickly if all are in ISO 8601, as a program writes them. Otherwise returns None."""
    try:
        # Failing on the first rows is much quicker than failing on the whole column.
        pa.array(text.head(1000)).cast(pa.timestamp(unit, zone))
        return pd.Series(pa.array(text).cast(pa.timestamp(unit, zone)).to_numpy(zero_copy_only=False), text.index)
    except pa.ArrowInvalid:
        return None


@dataclass(frozen=True)
class Clock:
    """A clock reads columns of times. It remembers which had a zone, since the two kinds do not compare."""

    settings: Vitals | Timeline
    tidier: Tidier
    section: str = "vitals"
    styles: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if (zone := self.settings.time_zone) and zone not in (zones := sorted(available_timezones())):
            raise InputError(f"{self.section}.time_zone: there is no zone {quote(zone)}; {likely_fix(zone, zones)}")

    def seconds(self, column: pd.Series, key: str, *, of_readings: bool = False, timed: bool = True) -> np.ndarray:
        """Returns seconds since 1970, or NaN where there is no time.

        In doubt, a reading is placed late and a prediction early, so that nothing leaks from the future.
        A `timed` column is refused if it has only days.
        """
        use = Use(key, str(column.name), Need.NUMBER if self.settings.time_unit else Need.DATE)
        if self.settings.time_unit:
            return (self.tidier.tidy(column, use).to_numpy() * SECONDS[self.settings.time_unit]).round()
        if isinstance(column.dtype, pd.DatetimeTZDtype):
            times, offsets = column.dt.tz_convert(None), np.zeros(len(column))
        elif is_datetime64_any_dtype(column):
            times, offsets = column, np.full(len(column), np.nan)
        else:
            times, offsets = self._wall_clock(as_text(column), use, of_readings)
        known = times.dropna()
        if timed and key != "vitals.prediction_time" and len(known) > 2 and (known == known.dt.normalize()).all():
            raise InputError(
                f"{key}: the column {quote(use.column)} has days but no times of day, so nothing tells what came "
                "before a prediction. Export the times."
            )
        local = np.isnan(offsets) & times.notna().to_numpy()
        if self.settings.time_zone and local.any():
            summer = np.full(local.sum(), not of_readings)
            placed = times[local].dt.tz_localize(self.settings.time_zone, summer, "shift_forward")
            offsets[local] = (times[local] - placed.dt.tz_convert(None)).dt.total_seconds()
        elif not self.settings.time_zone:
            self._check_style(use.column, has_local=local.any(), has_zoned=local.sum() < len(known))
        offsets[np.isnan(offsets)] = 0
        return (times.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s") - offsets

    def _wall_clock(self, text: pd.Series, use: Use, of_readings: bool) -> tuple[pd.Series, np.ndarray]:
        """Returns the times as the wall clock showed them, and each one's seconds ahead of UTC, where it says."""
        if text.count() and plain_numbers(text.dropna().head(1000)) is not None:
            raise InputError(
                f"{self.section}.time_unit: the column {quote(use.column)} holds numbers, such as "
                f'{quote(text.dropna().iloc[0])}. Say what they count, as in `time_unit = "hours"`. A spreadsheet’s '
                'dates count "days", and Unix times "seconds".'
            )
        has_time = text.str.contains(TIME_OF_DAY, na=False)
        times, offsets = self._parsed(text, use)
        if of_readings and has_time.any():
            # Midnight would put a reading with only a date before predictions that it may have followed.
            times = times.where(has_time, times + pd.Timedelta(seconds=SECONDS["days"] - 1))
        return times, offsets

    def _parsed(self, text: pd.Series, use: Use) -> tuple[pd.Series, np.ndarray]:
        if not self.tidier.settings.missing:
            for zone, offset in ((None, np.nan), ("UTC", 0.0)):
                if (times := iso_times(text, "ms", zone)) is not None:
                    return times, np.full(len(text), offset)
        rows, endings = pd.factorize(text.str.replace(f"{ZONE}|^.*$", r"\1", regex=True))
        zones = pd.Series(endings, dtype=TEXT)
        parts = zones.str.extract(OFFSET)
        ahead = parts["hours"].astype(float) * HOUR + parts["minutes"].astype(float).fillna(0) * 60
        ahead = ahead.mask(parts["sign"] == "-", -ahead).mask(zones.isin(["Z", "UTC", "GMT"]), 0)
        if len(named := zones[ahead.isna() & (zones != "")]) and not self.settings.time_zone:
            raise InputError(
                f"{self.section}.time_zone: {quote(named.iloc[0])} in the column {quote(use.column)} can stand "
                'for several zones. Name the hospital’s, as in `time_zone = "America/Chicago"`.'
            )
        return self.tidier.tidy(text, use), np.append(ahead.to_numpy(), np.nan)[rows]

    def _check_style(self, column: str, *, has_local: bool, has_zoned: bool) -> None:
        if has_local:
            self.styles.setdefault(LOCAL, column)
        if has_zoned:
            self.styles.setdefault(ZONED, column)
        if len(self.styles) > 1:
            raise InputError(
                f"{self.section}.time_zone: {quote(self.styles[ZONED])} has times {ZONED}, and "
                f"{quote(self.styles[LOCAL])} has times {LOCAL}. Say where the latter were written, as in "
                '`time_zone = "Europe/London"`.'
            )

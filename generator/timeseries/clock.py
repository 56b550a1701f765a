"""Putting the times of a chart and of its stays on one clock, in seconds."""

from contextlib import suppress
from dataclasses import dataclass, field
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_datetime64_any_dtype

from generator.dtypes import TEXT
from generator.errors import InputError
from generator.io.cells import Tidier, as_text
from generator.io.columns import Need, Use
from generator.io.numbers import plain_numbers
from generator.problems import likely_fix, quote
from generator.study.sources import Vitals

SECONDS = {"seconds": 1, "minutes": 60, "hours": 3_600, "days": 86_400}
A_CLOCK = r"\d:\d\d"
# What may follow a time of day: an offset such as +01:00, or the name of a zone.
ZONE = (
    r"^.*\d:\d\d(?::\d\d)?(?:[.,]\d+)? ?(?:[AaPp]\.?[Mm]\.?)? ?"
    r"((?:Z|UTC|GMT)?(?: ?[-+]\d\d?(?::?\d\d)?)?|[A-Z]{3,5})$"
)
OFFSET = r"(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?$"
ZONED, LOCAL = "with a time zone", "without a time zone"


@dataclass(frozen=True)
class Clock:
    """It remembers how each column was written, since times with and without a zone cannot be compared."""

    settings: Vitals
    tidier: Tidier
    styles: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if (zone := self.settings.time_zone) and zone not in (zones := sorted(available_timezones())):
            raise InputError(f"vitals.time_zone: there is no zone {quote(zone)}; {likely_fix(zone, zones)}")

    def seconds(self, column: pd.Series, key: str, *, of_readings: bool = False) -> np.ndarray:
        """NaN where there is no time. In doubt a reading is placed late and a prediction early, so nothing leaks."""
        use = Use(key, str(column.name), Need.NUMBER if self.settings.time_unit else Need.DATE)
        if self.settings.time_unit:
            return (self.tidier.tidy(column, use).to_numpy() * SECONDS[self.settings.time_unit]).round()
        if isinstance(column.dtype, pd.DatetimeTZDtype):
            moments, offsets = column.dt.tz_convert(None), np.zeros(len(column))
        elif is_datetime64_any_dtype(column):
            moments, offsets = column, np.full(len(column), np.nan)
        else:
            moments, offsets = self._written(as_text(column), use, of_readings)
        known = moments.dropna()
        if key != "vitals.prediction_time" and len(known) > 2 and (known == known.dt.normalize()).all():
            raise InputError(
                f"{key}: the column {quote(use.column)} has days but no times of day, so nothing tells what came "
                "before a prediction. Export the times."
            )
        local = np.isnan(offsets) & moments.notna().to_numpy()
        if self.settings.time_zone and local.any():
            summer = np.full(local.sum(), not of_readings)
            placed = moments[local].dt.tz_localize(self.settings.time_zone, summer, "shift_forward")
            offsets[local] = (moments[local] - placed.dt.tz_convert(None)).dt.total_seconds()
        elif not self.settings.time_zone:
            self._check_style(use, {LOCAL: local.any(), ZONED: local.sum() < len(known)})
        return (moments - pd.Timestamp(0).as_unit("s")).dt.total_seconds().to_numpy() - np.nan_to_num(offsets)

    def _written(self, text: pd.Series, use: Use, of_readings: bool) -> tuple[pd.Series, np.ndarray]:
        """The times as the wall clock showed them, and each one's seconds ahead of UTC, where it says."""
        if text.count() and plain_numbers(text.dropna().head(1000)) is not None:
            raise InputError(
                f"vitals.time_unit: the column {quote(use.column)} holds numbers, such as "
                f'{quote(text.dropna().iloc[0])}. Say what they count, as in `time_unit = "hours"`. A spreadsheet’s '
                'dates count "days", and Unix times "seconds".'
            )
        timed = text.str.contains(A_CLOCK, na=False)
        moments, offsets = self._moments(text, use)
        if of_readings and timed.any():
            # Midnight would put such a reading before predictions that it may have followed.
            moments = moments.where(timed, moments + pd.Timedelta(seconds=SECONDS["days"] - 1))
        return moments, offsets

    def _moments(self, text: pd.Series, use: Use) -> tuple[pd.Series, np.ndarray]:
        # The fast ways, for millions of moments as a program writes them.
        for zone, offset in ((None, np.nan), ("UTC", 0.0)) if not self.tidier.settings.missing else ():
            with suppress(pa.ArrowInvalid):
                pa.array(text.head(1000)).cast(pa.timestamp("ms", zone))
                moments = pa.array(text).cast(pa.timestamp("ms", zone)).to_numpy(zero_copy_only=False)
                return pd.Series(moments, text.index), np.full(len(text), offset)
        rows, endings = pd.factorize(text.str.replace(f"{ZONE}|^.*$", r"\1", regex=True))
        zones = pd.Series(endings, dtype=TEXT)
        parts = zones.str.extract(OFFSET)
        ahead = parts["hours"].astype(float) * 3600 + parts["minutes"].astype(float).fillna(0) * 60
        ahead = ahead.mask(parts["sign"] == "-", -ahead).mask(zones.isin(["Z", "UTC", "GMT"]), 0)
        if len(named := zones[ahead.isna() & (zones != "")]) and not self.settings.time_zone:
            raise InputError(
                f"vitals.time_zone: {quote(named.iloc[0])} in the column {quote(use.column)} can stand for several "
                'zones. Name the hospital’s, as in `time_zone = "America/Chicago"`.'
            )
        return self.tidier.tidy(text, use), np.append(ahead.to_numpy(), np.nan)[rows]

    def _check_style(self, use: Use, found: dict[str, bool]) -> None:
        for style in (style for style, present in found.items() if present):
            self.styles.setdefault(style, use.column)
        if len(self.styles) > 1:
            raise InputError(
                f"vitals.time_zone: {quote(self.styles[ZONED])} has times {ZONED}, and {quote(self.styles[LOCAL])} "
                f'has times {LOCAL}. Say where the latter were written, as in `time_zone = "Europe/London"`.'
            )

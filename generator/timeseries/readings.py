"""Turning a window's entries, as they were written, into one possible number for each variable and time."""

import re

import numpy as np
import pandas as pd

from generator.errors import InputError
from generator.io.cells import as_text
from generator.io.numbers import NOT_RECORDED, parse_numbers
from generator.problems import counted, quote, quote_some
from generator.study.schema import Study
from generator.timeseries.signs import Sign, name_key, sign_named, spellings
from generator.timeseries.summaries import series_of
from generator.values import is_among

# A number, perhaps with a bound before it and a unit after it: "<5", "98 %", "120/80 mmHg".
NUMBER = r"[-+−]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?"
WRITTEN = rf"^(?:[<>≤≥~]=?)? ?(?P<first>{NUMBER})(?: ?/ ?(?P<second>{NUMBER}))? ?(?:[^\d\s.,/+-][^\d]*|/\D+|\(\d+\))?$"
TRUTHS = {"yes": 1, "true": 1, "no": 0, "false": 0}
ALERTNESS = ("alert", "confused", "voice", "pain", "unresponsive")
LEVELS = {word: level for level, name in enumerate(ALERTNESS) for word in (name, name[0])}
PRESSURES = {"bp", "nibp", "abp", "bloodpressure", "systolic"}
NOT_MEASURED = -1
# A variable's name comes from the data and reaches the public edition, so a rare one needs the study's word.
FEWEST_PATIENTS = 20
MAX_VARIABLES = 300
# With more of a variable's readings impossible than this, its unit is not the expected one.
MOST_IMPOSSIBLE, FEWEST_TO_JUDGE = 0.5, 10


class NegativeReadings(InputError):
    """These variables have readings below 0 and no range, so nothing tells them from a code for "not measured"."""

    def __init__(self, names: list[str]) -> None:
        super().__init__(
            f"vitals.variables: there are readings below 0 of {quote_some(names)}. If they are real, give each a "
            f"range, as in `{names[0]} = {{ range = [-50, 50] }}`. If they mean “not measured”, list them in "
            "`data.missing`."
        )
        self.names = names


def tidy_readings(
    window: pd.DataFrame, people: np.ndarray, signs: dict[str, Sign], study: Study, notes: list[str]
) -> pd.DataFrame:
    """Returns the readings in order of row, variable and time. `people` has a code for each row's patient."""
    readings = _as_numbers(window, signs, study, notes)
    readings = _with_standard_names(readings, signs, study, notes)
    readings = _without_rare_variables(readings, people, signs, notes)
    readings = _without_impossible_values(readings, signs, notes)
    readings = readings.assign(variable=readings["variable"].cat.remove_unused_categories())
    return _with_repeats_merged(readings, signs, notes)


def _as_numbers(window: pd.DataFrame, signs: dict[str, Sign], study: Study, notes: list[str]) -> pd.DataFrame:
    """Reads each distinct text once. "120/80" under a name for blood pressure becomes two readings."""
    ignored = set(map(name_key, study.vitals.ignore))
    names = as_text(pd.Series(window["variable"].cat.categories)).fillna("")
    keys = names.map(name_key)
    window = window[
        _for_each_row(window["variable"], (keys != "") & ~keys.isin(ignored), False) & window["value"].notna()
    ]
    written = window["value"].cat.remove_unused_categories()
    text = as_text(pd.Series(written.cat.categories)).fillna("")
    folded, parts, stated = text.str.lower(), text.str.extract(WRITTEN), study.data.decimal
    first, second = (
        parse_numbers(parts[part].fillna(""), study.vitals.value, stated, stated=True, as_share=False)
        for part in ("first", "second")
    )
    absent = folded.isin(["", *NOT_RECORDED]) | is_among(text, study.data.missing)
    values = _for_each_row(written, first.fillna(folded.map(TRUTHS)).mask(absent | np.isinf(first)), np.nan)
    meant = keys.map(spellings(signs)).fillna(keys)
    alertness = _for_each_row(window["variable"], meant == "alertness", False)
    values[alertness] = _for_each_row(written[alertness], folded.map(LEVELS).fillna(first), np.nan)
    paired = _for_each_row(written, second.notna(), False)
    pressure = paired & _for_each_row(window["variable"], meant.isin(PRESSURES), False)
    values[paired & ~pressure] = np.nan
    if (unread := np.isnan(values) & ~_for_each_row(written, absent, True)).any():
        notes.append(f"Left out {counted(unread.sum(), 'reading')} with no number: {_commonest(written[unread])}.")
    readings = window.assign(value=values)
    if pressure.any():
        lower = readings[pressure].assign(value=_for_each_row(written[pressure], second, np.nan))
        parts_named = [name for name in ("systolic", "diastolic") if name not in readings["variable"].cat.categories]
        variables = readings["variable"].cat.add_categories(parts_named)
        lower["variable"] = pd.Series("diastolic", lower.index, variables.dtype)
        readings = pd.concat([readings.assign(variable=variables.mask(pressure, "systolic")), lower])
    return readings[readings["value"].notna()]


def _with_standard_names(
    readings: pd.DataFrame, signs: dict[str, Sign], study: Study, notes: list[str]
) -> pd.DataFrame:
    """Puts known variables first, under their own names. Of the others, spellings that are alike become one."""
    variables = readings["variable"].cat.remove_unused_categories()
    written, known = as_text(pd.Series(variables.cat.categories)).tolist(), spellings(signs)
    found: dict[str, str] = {}
    for name in sorted(written):
        found.setdefault(name_key(name), re.sub(r"[\s*]+", "_", name))
    names = [known.get(name_key(name)) or found[name_key(name)] for name in written]
    if unused := [name for name in study.vitals.variables if known[name_key(name)] not in names]:
        notes.append(f"vitals.variables: no window has a reading of {quote_some(unused)}.")
    order = [*(name for name in signs if name in names), *sorted(set(names) - set(signs), key=name_key)]
    codes = pd.Index(order).get_indexer(names)[variables.cat.codes]
    return readings.assign(variable=pd.Categorical.from_codes(codes, order))


def _without_impossible_values(readings: pd.DataFrame, signs: dict[str, Sign], notes: list[str]) -> pd.DataFrame:
    variables, values = readings["variable"], readings["value"].to_numpy(copy=True)
    own = [sign_named(name, signs) for name in variables.cat.categories]
    fahrenheit = _for_each_row(variables, [sign.unit == "°C" for sign in own], False) & (values >= 68) & (values <= 113)
    if fahrenheit.any():
        values[fahrenheit] = ((values[fahrenheit] - 32) / 1.8).round(1)
        notes.append(f"Read {counted(fahrenheit.sum(), 'temperature')} from 68 to 113 as Fahrenheit.")
    low, high = (_for_each_row(variables, [getattr(sign, end) for sign in own], np.nan) for end in ("low", "high"))
    # Where a variable is said to go below 0, as base excess does, −1 is a reading like any other.
    unbounded = np.isinf(low)
    measured = (values != NOT_MEASURED) | ((low < 0) & ~unbounded)
    if (doubtful := measured & unbounded & (values < 0)).any():
        raise NegativeReadings(variables[doubtful].cat.remove_unused_categories().cat.categories.tolist())
    impossible = measured & ((values < low) | (values > high))
    wrong, total = (variables[rows].value_counts(sort=False) for rows in (impossible, measured))
    if len(in_other_units := wrong.index[(wrong > MOST_IMPOSSIBLE * total) & (total >= FEWEST_TO_JUDGE)]):
        name = in_other_units[0]
        sign = signs[name]
        raise InputError(
            f"vitals.variables.{name}: {wrong[name]:,} of its {total[name]:,} readings are outside {sign.low:g} to "
            f"{sign.high:g}, such as {quote(values[impossible & (variables == name)][0].item())}. If they are right, "
            f"set their `unit` and `range` under [vitals.variables.{name}]."
        )
    if impossible.any():
        notes.append(
            f"Left out {counted(impossible.sum(), 'impossible reading')}: {_commonest(variables[impossible])}."
        )
    return readings.assign(value=values)[measured & ~impossible]


def _without_rare_variables(
    readings: pd.DataFrame, people: np.ndarray, signs: dict[str, Sign], notes: list[str]
) -> pd.DataFrame:
    variables = readings["variable"]
    unknown = ~variables.isin(list(signs))
    counts = pd.Series(people[readings["row"][unknown]]).groupby(variables[unknown].array, observed=True).nunique()
    if rare := counts.index[counts < FEWEST_PATIENTS].tolist():
        readings = readings[~variables.isin(rare)]
        notes.append(
            f"Left out {quote_some(rare, 4)}, measured in fewer than {FEWEST_PATIENTS} patients. To keep a variable, "
            "name it under [vitals.variables]."
        )
    variables = readings["variable"].cat.remove_unused_categories()
    if len(variables.cat.categories) > MAX_VARIABLES:
        raise InputError(
            f"vitals.variable: the windows hold {len(variables.cat.categories):,} variables, and the limit is "
            f"{MAX_VARIABLES}. Export fewer, or list some in `vitals.ignore`."
        )
    return readings.assign(variable=variables)


def _with_repeats_merged(readings: pd.DataFrame, signs: dict[str, Sign], notes: list[str]) -> pd.DataFrame:
    """A reading that is repeated counts once. Different ones at one moment are averaged, or added if amounts."""
    kinds, series = readings["variable"].cat.categories, series_of(readings)
    hours, values = readings["hours"].to_numpy(), readings["value"].to_numpy()
    order = np.lexsort((-hours, series))
    new = np.ones(len(order), dtype=bool)
    new[1:] = (np.diff(series[order]) != 0) | (np.diff(hours[order]) != 0)
    moments, once = np.cumsum(new) - 1, readings.iloc[order[new]].reset_index(drop=True)
    shared = np.bincount(moments)[moments] > 1
    if shared.any():
        # Sorted, so that the order of the file cannot change a sum's last digit.
        repeats = pd.DataFrame({"moment": moments[shared], "value": values[order[shared]]}).drop_duplicates()
        merged = repeats.sort_values("value").groupby("moment", observed=True)["value"].agg(["sum", "mean"])
        amounts = [sign_named(name, signs).kind == "amount" for name in kinds]
        adds_up = _for_each_row(once["variable"].iloc[merged.index], amounts, False)
        once.loc[merged.index, "value"] = np.where(adds_up, merged["sum"], merged["mean"])
        notes.append(f"Merged {counted(len(order) - len(once), 'reading')} with another of the same variable and time.")
    return once


def _for_each_row(column: pd.Series, per_category: object, if_empty: float) -> np.ndarray:
    """Spreads one value for each category over the rows of a categorical column."""
    return np.append(np.asarray(per_category, dtype=type(if_empty)), if_empty)[column.cat.codes.to_numpy()]


def _commonest(column: pd.Series) -> str:
    counts = column.value_counts().to_dict()
    present = [value for value, count in counts.items() if count]
    return quote_some(sorted(present, key=lambda value: (-counts[value], str(value))), 4)

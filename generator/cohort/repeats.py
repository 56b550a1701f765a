"""Finding a column whose repeats are one person's rows, and refusing a study that counts them as several patients.

Rows that share a patient's identifier agree in sex, race and age. Rows that share a diagnosis, a postcode, a doctor or
a measurement agree little more often than any two rows do.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from generator.cohort.outcomes import UNKNOWN
from generator.dtypes import TEXT, infer_text, matches
from generator.errors import InputError, SafeToLog
from generator.io import names
from generator.io.cells import LOOKS_LIKE_DATE, MOST_CODES, as_text
from generator.io.columns import Need, Use
from generator.io.files import open_data, read_errors
from generator.io.numbers import NOT_RECORDED
from generator.io.tables import first_rows, read_frame, read_opened
from generator.io.typed_files import TypedFile
from generator.problems import quote, quote_some
from generator.study.column_uses import column_uses
from generator.study.schema import Study
from generator.values import header_key

FIRST_ROWS = 5_000
FEWEST_VALUES = 6
# Each value gives at most this many pairs of rows, so that a placeholder such as 0 cannot outvote the rest.
MOST_PAIRS = 20
# Levels of `Agreement.kappa`. Records have errors, so even sex is not quite constant.
CONSTANT, UNRELATED = 0.85, 0.5
# The p-values below which agreement is no accident: across a column, and for one value among many.
UNLIKELY, VERY_UNLIKELY = 1e-4, 1e-6
# The share of a column's values that occur once, if it is unique but for a few people.
NEARLY_UNIQUE = 0.9
# One person's rows may lie this many years apart and still agree in age.
NEAR_YEARS = 2
MOST_OTHER_COLUMNS = 30
# An age, a year or a vital sign has fewer whole values than this.
MOST_READINGS = 150
PLACEHOLDERS = ("", "none", "-", "--", "-1", *NOT_RECORDED, *UNKNOWN)
FRACTION = r"-?\d*[.,]\d*[1-9]\d*(?:[eE]-?\d+)?%?"
# Record numbers such as 12-34-5678 have a date's shape, but no year.
NO_YEAR = r"(?:\d\d?[-/.]\d\d?[-/.])?(?:[03-9]\d|1[0-8]|2[3-9])\d\d(?:[-/]\d\d?[-/]\d\d?)?"


@dataclass(frozen=True)
class Pairs:
    """Pairs are the positions of rows that share a value, with the number of that value."""

    first: np.ndarray
    second: np.ndarray
    value: np.ndarray


@dataclass(frozen=True)
class Agreement:
    """An agreement says how far paired rows share a trait, and how likely that is by chance."""

    kappa: float  # 1 where paired rows always agree, and 0 where they agree as often as any two rows
    p: float
    p_by_value: np.ndarray

    @property
    def is_constant(self) -> bool:
        return self.kappa >= CONSTANT

    @property
    def is_unrelated(self) -> bool:
        return self.kappa < UNRELATED


@dataclass(frozen=True)
class Trait:
    """A trait is each row's years of age, or else a code such as its sex. It is NaN where it is not recorded."""

    values: np.ndarray
    in_years: bool = False

    def gaps(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        apart = np.abs(self.values[first] - self.values[second])
        return np.maximum(apart - NEAR_YEARS, 0) if self.in_years else np.sign(apart)

    @cached_property
    def chance_gaps(self) -> np.ndarray:
        recorded = np.flatnonzero(~np.isnan(self.values))
        return self.gaps(*np.random.default_rng(0).choice(recorded, (2, 5000))) if len(recorded) else np.zeros(1)

    def agreement(self, pairs: Pairs) -> Agreement | None:
        """Returns None if the trait hardly varies, or is not recorded in these rows."""
        gaps, chance = self.gaps(pairs.first, pairs.second), np.mean(self.chance_gaps == 0)
        gaps, value = gaps[~np.isnan(gaps)], pairs.value[~np.isnan(gaps)]
        if not len(gaps) or chance > 0.95:
            return None
        sizes, misses = (np.bincount(value, weights, pairs.value[-1] + 1) for weights in (None, gaps > 0))
        kappa = 1 - np.average(gaps, weights=1 / sizes[value]) / self.chance_gaps.mean()
        p = bdtrc(np.sum(gaps == 0) - 1, len(gaps), chance)
        return Agreement(kappa, p, np.where(misses == 0, chance**sizes, 1))


@dataclass(frozen=True)
class Repeat:
    """A repeat is a column in which one person seems to have several rows."""

    column: str
    is_sure: bool
    is_named: bool
    is_key: bool
    is_contradicted: bool
    codes: np.ndarray  # each row's person, with a number of its own where the column is empty


def personal_columns(table: pd.DataFrame) -> dict[str, str]:
    """Returns the columns that hold the patient's sex, age and race, under those words."""
    patterns = {"sex": [names.PLAIN_SEX], "age": [names.PLAIN_AGE, names.BIRTH], "race": [names.PLAIN_RACE]}
    found = {}
    for trait, own in patterns.items():
        columns = [name for pattern in own for name in sorted(table, key=len) if names.says(pattern, name)]
        if trait == "sex" and not columns:
            columns = [name for name in table if _holds_sexes(table[name]) and not _names_something_shared(name)]
        if columns:
            found[trait] = columns[0]
    return found


def _holds_sexes(column: pd.Series) -> bool:
    if column.dtype.kind != "O":
        return False
    commonest = as_text(column.head(1000)).value_counts().index[:2]
    return all(any(names.says(sex, value) for value in commonest) for sex in (names.FEMALE, names.MALE))


def _names_something_shared(name: str) -> bool:
    return names.says(names.SHARED, name)


def could_identify(first_rows: pd.DataFrame, columns: Iterable[str]) -> list[str]:
    """Returns those of the columns that a table's first rows do not rule out, which alone need be read whole."""
    traits, kept = _traits(first_rows), []
    for name in columns:
        codes, values = _coded(first_rows[name])
        # A table in order of patient may start with only one or two.
        in_runs = np.count_nonzero(np.diff(codes)) <= len(values)
        if (len(values) < FEWEST_VALUES and not in_runs) or _is_measured(values, name):
            continue
        pairs = _pairs(codes, np.arange(len(codes)))
        is_shared = len(pairs.value) > 100 and any(each.is_unrelated for each in _agreements(traits, pairs).values())
        if not is_shared or _is_nearly_unique(codes) or names.says(names.PERSON_KEY, name):
            kept.append(name)
    return kept


def find_repeats(table: pd.DataFrame, columns: Iterable[str], people: np.ndarray, others: pd.DataFrame) -> list[Repeat]:
    """Returns those of the columns that join rows of different `people` into one person, the likeliest first.

    Where `table` does not record sex, what stays constant among `others` is evidence too.
    """
    traits = _traits(table)
    other_traits = (
        {} if "sex" in traits else {name: _trait(others[name]) for name in others.columns[:MOST_OTHER_COLUMNS]}
    )
    personal = personal_columns(table).values()
    tried = (_repeat(table[name], people, traits, other_traits) for name in columns if name not in personal)
    # A stay's number repeats too, but a patient's has fewer values.
    return sorted(
        filter(None, tried), key=lambda each: (not each.is_named, not each.is_key, len(pd.unique(each.codes)))
    )


def _repeat(column: pd.Series, people: np.ndarray, traits: dict[str, Trait], others: dict[str, Trait]) -> Repeat | None:
    name, (codes, values) = str(column.name), _coded(column)
    if len(values) < FEWEST_VALUES or _is_measured(values, name):
        return None
    pairs = _pairs(codes, people)
    if not len(pairs.value):
        return None
    personal = _agreements(traits, pairs)
    other = _agreements({own: trait for own, trait in others.items() if own != name}, pairs)
    constant = [each for each in personal.values() if each.is_constant]
    differs = any(each.is_unrelated for each in personal.values())
    p = 1 if differs else np.prod([each.p for each in constant])
    agrees = p < UNLIKELY
    is_named, is_key = names.says(names.PERSON_KEY, name), _is_key(values, name)
    is_called_key = is_key and names.says(names.KEY, name)

    if "sex" in personal:
        # A first name settles sex too, and a band of age and sex settles both.
        is_supported = len(constant) > 1 or (len(values) > MOST_CODES and not _names_something_shared(name))
        is_person = agrees and personal["sex"].is_constant and is_supported
    else:
        others_agree = any(each.is_constant and each.p < UNLIKELY for each in other.values())
        is_person = is_key and not differs and (agrees or others_agree or is_called_key)
        is_person = is_person or (
            agrees and others_agree and len(values) > MOST_READINGS and not _names_something_shared(name)
        )
    if _is_nearly_unique(codes):
        each_value = np.prod([np.ones(pairs.value[-1] + 1), *(each.p_by_value for each in personal.values())], axis=0)
        stands_out = each_value.min() * len(each_value) < VERY_UNLIKELY
        # Two rows are weak evidence, but codes of one length do not coincide as amounts do.
        is_code = is_key and (values.str.len().nunique() == 1 or values.str.contains(r"[^\d.,]", na=False).all())
        is_person = is_person or stands_out or is_called_key or (is_code and p < 0.05)
    if not (is_named or is_person):
        return None
    # A bare `id` may be numbered afresh at each hospital.
    is_sure = (names.says(names.PERSON, name) or not differs) if is_named else agrees and len(constant) > 1 and is_key
    codes = np.where(codes < 0, len(values) + np.arange(len(codes)), codes)
    return Repeat(name, bool(is_sure), is_named, is_key, differs, codes)


def _traits(table: pd.DataFrame) -> dict[str, Trait]:
    return {trait: _trait(table[name], is_age=trait == "age") for trait, name in personal_columns(table).items()}


def _trait(column: pd.Series, *, is_age: bool = False) -> Trait:
    codes, values = _coded(column)
    if is_age and (years := pd.to_numeric(values, errors="coerce")).notna().mean() > 0.8:
        # Ages in days, or scaled to lie near 0, are brought to the spread of adults' years.
        spread = years.quantile(0.9) - years.quantile(0.1)
        years = years if 2 < spread < 125 else years * 50 / (spread or 1)
        return Trait(np.append(years.to_numpy(float), np.nan)[codes], in_years=True)
    # Only the first letter of a sex counts where exports that wrote `F` and `female` were joined.
    spellings = values.str.lower().str[:1] if _holds_sexes(column) else values.str.lower()
    return Trait(np.append(pd.factorize(spellings)[0], np.nan)[codes])


def _agreements(traits: dict[str, Trait], pairs: Pairs) -> dict[str, Agreement]:
    return {name: found for name, trait in traits.items() if (found := trait.agreement(pairs))}


def _coded(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Returns each row's place among the column's distinct values, or -1 if it has none, and those values as text."""
    codes, distinct = pd.factorize(as_text(column) if column.dtype.kind in "OSV" and column.dtype != TEXT else column)
    text = as_text(pd.Series(distinct)).str.removesuffix(".0")
    is_placeholder = text.str.lower().isin(PLACEHOLDERS)
    places, values = pd.factorize(text.mask(is_placeholder) if is_placeholder.any() else text)
    return np.append(places, -1)[codes], pd.Series(values, dtype=TEXT)


def _pairs(codes: np.ndarray, people: np.ndarray) -> Pairs:
    """Pairs each row with the next that has its value, among one row for each of the people who have it."""
    rows = np.flatnonzero((codes >= 0) & (np.bincount(codes + 1)[codes + 1] > 1))
    rows = rows[~pd.Series(codes[rows].astype(np.int64) * (people.max(initial=0) + 1) + people[rows]).duplicated()]
    rows = rows[np.argsort(codes[rows], kind="stable")]
    ordered = codes[rows]
    place = np.arange(len(rows)) - np.searchsorted(ordered, ordered)
    later = np.flatnonzero((place > 0) & (place <= MOST_PAIRS))
    return Pairs(rows[later - 1], rows[later], pd.factorize(ordered[later])[0])


def _is_nearly_unique(codes: np.ndarray) -> bool:
    sizes = np.bincount(codes[codes >= 0])
    return bool(np.sum(sizes == 1) >= NEARLY_UNIQUE * len(sizes))


def _is_measured(values: pd.Series, name: str) -> bool:
    measured = matches(values.head(200), f"(?:{FRACTION}|{LOOKS_LIKE_DATE})") & ~matches(values.head(200), NO_YEAR)
    return bool(measured.mean() > 0.3) and not names.says(names.PERSON_KEY, name)


def _is_key(values: pd.Series, name: str) -> bool:
    """Returns whether the values look issued and not measured: many words or codes, long numbers, or a sequence."""
    if _names_something_shared(name) or len(values) <= MOST_CODES:
        return False
    numbers = pd.to_numeric(values.head(5000), errors="coerce")
    if names.says(names.KEY, name) or numbers.isna().mean() > 0.5:
        return True
    is_dense = numbers.max() - numbers.min() < 1.2 * len(values)
    counts_up = is_dense and (numbers.min() <= 1 or len(values) > MOST_READINGS)
    return bool(counts_up or numbers.quantile(0.05) >= 10_000)


def check_repeats(study: Study, frame: pd.DataFrame | None, table: pd.DataFrame, patients: pd.Series) -> None:
    """Looks at every column of the study's file, or of `frame`, in the rows that the cohort's `table` keeps."""
    data = study.data
    scores = (model.scores for model in study.models.values())
    settled = (data.id, data.patient, data.site, data.time, data.weight, data.treated, *data.not_patient, *scores)
    keys = {header_key(name) for name in settled if name}
    cells, candidates = _candidate_columns(study, frame, keys)
    if not candidates:
        return
    rows = table.index.intersection(cells.index).sort_values()
    others = table[[name for name in table if header_key(name) not in keys and not study.is_area_fact(name)]]
    others = others.iloc[:, :MOST_OTHER_COLUMNS]
    people = pd.factorize(patients.loc[rows])[0]
    if found := [each.column for each in find_repeats(cells.loc[rows], candidates, people, others.loc[rows])]:
        problem = SafeToLog(
            "data.patient: one person seems to have several rows, which the study counts as different patients, so a "
            f'small group could be published. They share the column {quote(found[0])}. Set `patient = "{found[0]}"` '
            f'under [data] or, if they are different people, `not_patient = ["{found[0]}"]`.'
            + (f" The same goes for {quote_some(found[1:])}." if found[1:] else "")
        )
        raise InputError(problem)


def _candidate_columns(study: Study, frame: pd.DataFrame | None, settled: set[str]) -> tuple[pd.DataFrame, list[str]]:
    """Returns the cells of the columns that could identify a person or that describe one, and the former's names."""
    path = study.data.path or Path()
    if frame is not None:
        cells = read_frame(frame.set_axis(_distinct_names(frame.columns), axis=1), [], every_column=True).cells
        start = cells.head(FIRST_ROWS)
    else:
        source = open_data(study.data, [use.column for use in column_uses(study.model_dump())])
        source = source if isinstance(source, TypedFile) else replace(source, header=_distinct_names(source.header))
        with read_errors(path):
            start = infer_text(first_rows(source, FIRST_ROWS))
    candidates = could_identify(start, [name for name in start if name and header_key(name) not in settled])
    wanted = list(dict.fromkeys([*candidates, *personal_columns(start).values()])) if candidates else []
    if frame is not None or not wanted:
        return (start if frame is None else cells)[wanted], candidates
    uses = [Use("data.path", name, Need.NOTHING) for name in wanted]
    return read_opened(source, path, uses).cells, candidates


def _distinct_names(header: "list[str] | pd.Index") -> list[str]:
    """Tells apart two columns that a join gave one name, and names an index that was saved with none."""
    names = [str(name) for name in header]
    last = max(at for at, name in enumerate(names) if name)
    return [
        name if at > last or (name and name not in names[:at]) else f"{name} (column {at + 1})".strip()
        for at, name in enumerate(names)
    ]

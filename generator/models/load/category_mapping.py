"""Giving a supplied model its columns as it knew them, although the cohort holds only floats and tidied text.

- A value that the model's encoder knows is given as it is, so `Med` and `med` stay apart. `WHITE` becomes `White` if it
  knows only that. An encoder counts if only imputers and selections of columns come before it.
- A code or a word in `data.missing` is given as it is, unless the encoder does not know it.
- From a file, a word that `pandas.read_csv` blanks is missing, and a code such as 02139 is a number, unless the model
  knows them as text. A DataFrame's columns keep their types.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype, is_timedelta64_dtype

from generator.cohort.originals import Original
from generator.dtypes import TEXT
from generator.io.cells import NUMBER_TYPES
from generator.models.inputs import Input
from generator.study.schema import Study
from generator.values import cell_text, match_key, value_key

# What `pandas.read_csv` takes for a missing value, even in a column of text.
MISSING_TO_PANDAS = {
    *("NA", "N/A", "n/a", "<NA>", "None", "NULL", "null", "NaN", "-NaN", "nan", "-nan"),
    *("#N/A", "#N/A N/A", "#NA", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
}
SIGNED_NUMBER = re.compile(r"\s*([$€£>][\d.,\s]+|[\d.,\s]+[%€+])\s*")


@dataclass(frozen=True)
class ValueMapping:
    """A mapping turns an encoded input back into the values and the type that a supplied model knows.

    For a category, `values` holds the model's own value for each of `feature.categories`, and `missing` for none.
    `own_column` replaces the cohort's column if the model tells apart values that the cohort merges.
    """

    feature: Input
    values: list[Any] | None = None
    missing: Any = np.nan
    dtype: Any = None
    own_column: pd.Series | None = None
    # Values outside the categories of `dtype` are rejected.
    closed: bool = False

    @property
    def has_text(self) -> bool:
        return any(isinstance(value, str) for value in self.values or ())

    def decode(self, encoded: np.ndarray) -> Any:
        """Returns the column as an array, or as a Series where it must stay one of plain objects."""
        if self.values is None:
            return _numbers_as(encoded, self.dtype)
        codes = np.nan_to_num(encoded, nan=-1).astype(int)
        present = np.zeros(len(self.values) + 1, dtype=bool)
        present[codes] = True
        # The type is settled on the few values that are present, which is quicker than on every row.
        choices = pd.Series([*self.values, self.missing], dtype=object)[present]
        if self.closed and not choices.dropna().isin(self.dtype.categories).all():
            raise ValueError(f"it does not know a value of `{self.feature.name}`")
        typed = _values_as(choices, self.dtype).take((np.cumsum(present) - 1)[codes])
        return pd.Series(typed, dtype=object) if typed.dtype == object else typed


@dataclass(frozen=True)
class InputColumn:
    """This is one input of a supplied model, as the cohort has `tidied` it and as it was in the `original`.

    The model knows `other_words` in columns that cannot be identified. `listed` is the input's order in the study's
    `categories`. It is `direct` if no earlier step can have changed it before it reaches a booster.
    """

    tidied: pd.Series
    original: Original
    study: Study
    other_words: Collection[str] = ()
    listed: list[Any] | None = None
    direct: bool = True

    @property
    def name(self) -> str:
        return str(self.tidied.name)

    @property
    def values(self) -> list[Any]:
        return (self.original.cells if self.original.typed else self.tidied).dropna().unique().tolist()

    @property
    def written(self) -> list[str]:
        """Returns its distinct cells as a file has them."""
        return [] if self.original.typed else self.original.cells.cat.categories.tolist()

    @property
    def may_be_text(self) -> bool:
        """Whether the file has numbers that `pandas.read_csv` leaves as text, and the study does not say which."""
        is_open = is_numeric_dtype(self.tidied) and not self.study.column(self.name).kind
        return is_open and any(map(SIGNED_NUMBER.fullmatch, self.written))

    @property
    def pandas_order(self) -> list[Any] | None:
        """Returns its categories, if it is categorical in the user's DataFrame."""
        kind = self.original.cells.dtype
        return kind.categories.tolist() if self.original.typed and isinstance(kind, pd.CategoricalDtype) else None

    def holds_any(self, order: list[Any]) -> bool:
        return not self.values or not set(map(value_key, order)).isdisjoint(map(value_key, self.values))

    def categorical(self, order: list[Any], *, closed: bool) -> ValueMapping:
        return replace(self.mapping(order), dtype=pd.CategoricalDtype(order), closed=closed)

    def mapping(self, known: list[Any], *, is_text: bool = False, is_category: bool = False) -> ValueMapping:
        """Matches the column to the values that the model is `known` to have for it."""
        vocabulary = [value for value in known if not pd.isna(value)]
        cells, dtype = self.original.cells, self.original.cells.dtype
        if not self.original.typed:
            words = [value for value in vocabulary if isinstance(value, str)]
            is_text = is_text or bool(words)
            cells = _as_pandas_reads(cells, self.tidied, words if vocabulary else self.other_words, is_text=is_text)
            dtype = cells.dtype if cells.dtype == bool else None
        is_number = is_numeric_dtype(cells) or infer_dtype(cells) in NUMBER_TYPES
        is_category = is_category or is_text or bool(vocabulary) or not is_number
        feature = Input.of(self.tidied, "category" if is_category else self.study.column(self.name).kind)
        if feature.categories is None:
            return _number_mapping(feature, self.tidied, cells, dtype)
        return replace(_category_mapping(feature, self.tidied, cells, known, self.study), dtype=dtype)


def _number_mapping(feature: Input, column: pd.Series, cells: pd.Series, dtype: Any) -> ValueMapping:
    numbers = pd.Series(cells.to_numpy(float, na_value=np.nan), column.index)
    if not is_numeric_dtype(dtype):
        dtype = np.dtype("int64") if (numbers % 1 == 0).all() else None
    # A code for "not recorded", such as -999, is what the model was fitted on.
    return ValueMapping(feature, dtype=dtype, own_column=numbers if numbers.count() > column.count() else None)


class _Spelling(NamedTuple):
    """A spelling in the export has the cohort's `label` and the model's `value`. Either is None if missing."""

    label: str | None
    value: Any
    rows: int


def _category_mapping(
    feature: Input, column: pd.Series, cells: pd.Series, known: list[Any], study: Study
) -> ValueMapping:
    """Gives each of the cohort's labels to its main spelling, and any other value of the model's a new label."""
    vocabulary = [value for value in known if not pd.isna(value)]
    rows, spellings = _spellings(cells, column, vocabulary)
    ranked = sorted(spellings, key=lambda one: (cell_text(one.value) != one.label, -one.rows, repr(one.value)))
    missing = _missing_value(known, [value for label, value, _ in ranked if label is None], study)

    def is_missing(value: Any) -> bool:
        return value is None or (not pd.isna(missing) and value == missing)

    main = {label: value for label, value, _ in reversed(ranked) if not is_missing(value)}
    values = {label: main[label] for label in feature.categories or () if label in main}
    labels = {value: label for label, value in values.items()}
    for value in (*vocabulary, *(spelling.value for spelling in ranked)):
        if value not in labels and not is_missing(value):
            labels[value] = repr(value) if cell_text(value) in values else cell_text(value)
            values[labels[value]] = value
    order = tuple(dict.fromkeys([*(labels[value] for value in vocabulary if value in labels), *values]))
    mapping = ValueMapping(replace(feature, categories=order), [values[label] for label in order], missing)
    shown = [
        label if label in values and values[label] == value else labels.get(value) for label, value, _ in spellings
    ]
    if shown == [spelling.label for spelling in spellings]:
        return mapping
    return replace(mapping, own_column=pd.Series(pd.array(shown, dtype=TEXT).take(rows)))


def _spellings(cells: pd.Series, column: pd.Series, vocabulary: list[Any]) -> tuple[np.ndarray, list[_Spelling]]:
    """Returns each row's position among the column's spellings, and those spellings."""
    indexes = {key: {key(word): word for word in reversed(vocabulary)} for key in (cell_text, match_key, value_key)}

    def closest(*written: Any) -> Any:
        for spelling, key in product(written, indexes):
            found = indexes[key].get(key(spelling))
            # Text is never matched as a number against text: the codes "250.1" and "250.10" differ.
            if found is not None and not (key is value_key and isinstance(found, str) and isinstance(spelling, str)):
                return found
        return None

    rows, distinct = pd.factorize(cells, use_na_sentinel=False)
    examples, spellings = np.empty(len(distinct), dtype=np.intp), []
    examples[rows] = np.arange(len(rows))
    for cell, tidied, count in zip(distinct.tolist(), column.iloc[examples].tolist(), np.bincount(rows), strict=True):
        label, value = None if pd.isna(tidied) else cell_text(tidied), None
        if not pd.isna(cell):
            value = closest(cell) if label is None else closest(cell, tidied)
            # A word of `data.missing` that the model does not know was blanked for it too.
            if value is None and (label is not None or not vocabulary):
                value = int(cell) if isinstance(cell, float) and cell.is_integer() else cell
        spellings.append(_Spelling(label, value, int(count)))
    return rows, spellings


def _missing_value(known: list[Any], given: list[Any], study: Study) -> Any:
    """Returns the model's own kind of missing value, or else its word for one, such as "?".

    `given` are its values for the cells that the cohort takes to be missing.
    """
    nulls = [value for value in reversed(known) if pd.isna(value)]
    markers = {"", *map(value_key, study.data.missing)}
    # If the export has empty cells as well as such a word, the two must stay apart.
    unused = [value for value in known if value_key(value) in markers and value not in given]
    return [*nulls, *([] if None in given else given), *unused, np.nan][0]


def _values_as(values: pd.Series, dtype: Any) -> Any:
    """Returns a category's values in `dtype` if that keeps every one, and otherwise as pandas would read them."""
    if isinstance(dtype, pd.CategoricalDtype):
        others = [value for value in values.dropna().unique() if value not in dtype.categories]
        widened = pd.CategoricalDtype([*dtype.categories, *others], dtype.ordered) if others else dtype
        return pd.Categorical(values, dtype=widened)
    if isinstance(dtype, pd.StringDtype) or is_timedelta64_dtype(dtype):
        return pd.array(values.tolist(), dtype=dtype)
    if dtype is not None and is_numeric_dtype(dtype):
        return _numbers_as(pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan), dtype)
    # An encoder tells None from NaN, and takes a column of nothing but NaN for one of numbers.
    if dtype is not None or values.iloc[-1] is None or values.isna().all():
        return values.to_numpy()
    natural = values.infer_objects()
    return natural.array if natural.dtype == TEXT else natural.to_numpy()


def _numbers_as(numbers: np.ndarray, dtype: Any) -> Any:
    """Returns the numbers in `dtype`, if that keeps every one."""
    if dtype is None:
        return numbers
    try:
        with np.errstate(invalid="ignore"):
            typed = numbers.astype(dtype) if isinstance(dtype, np.dtype) else pd.array(numbers, dtype=dtype)
    except (TypeError, ValueError):
        return numbers
    return typed if not isinstance(dtype, np.dtype) or dtype.kind == "f" or (typed == numbers).all() else numbers


def _as_pandas_reads(cells: pd.Series, column: pd.Series, words: Collection[str], *, is_text: bool) -> pd.Series:
    """Returns a file's `cells` as the model's author read them: as pandas does, unless the model shows otherwise.

    `column` is their tidied form. The model knows `words`, and with `is_text` takes text here.
    """
    cells = cells.cat.remove_categories(list(MISSING_TO_PANDAS.difference(words).intersection(cells.cat.categories)))
    written = cells.cat.categories
    are_truths = cells.notna().all() and all(word.lower() in ("true", "false") for word in written)
    if is_numeric_dtype(column) and not is_text and are_truths:
        return column.astype(bool)
    parsed = np.append(pd.to_numeric(written, errors="coerce"), np.nan)
    numbers = pd.Series(parsed[cells.cat.codes], column.index)
    if is_numeric_dtype(column) and is_text:
        return cells.astype(object).fillna(column)
    if is_numeric_dtype(column):
        # Tidying blanks a code for "not recorded", such as -999.
        return column.fillna(numbers)
    # Codes such as 02139 are text to the cohort.
    are_codes = not (is_text or written.isin(words).any() or (numbers.isna() & cells.notna() & column.notna()).any())
    return numbers if are_codes else cells

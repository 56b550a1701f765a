"""Giving a supplied model its columns as it knew them, although the cohort holds only floats and tidied text."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype, is_timedelta64_dtype

from generator.cohort.originals import Original
from generator.dtypes import TEXT
from generator.io.cells import NUMBER_TYPES
from generator.models.inputs import Input, describe
from generator.study.schema import Study
from generator.values import cell_text, match_key, value_key


@dataclass(frozen=True)
class Spelling:
    """For a category, `values` holds the model's own value for each of `feature.categories`, and `blank` for none.

    `own_column` replaces the cohort's column if the model tells apart values that the cohort merges.
    """

    feature: Input
    values: list[Any] | None = None
    blank: Any = np.nan
    dtype: Any = None
    own_column: pd.Series | None = None
    # Values outside the categories of `dtype` are rejected.
    closed: bool = False

    @property
    def has_text(self) -> bool:
        return any(isinstance(value, str) for value in self.values or ())

    def decode(self, encoded: np.ndarray) -> Any:
        """The column as an array, or as a Series where it must stay one of plain objects."""
        if self.values is None:
            return _numbers_as(encoded, self.dtype)
        places = np.nan_to_num(encoded, nan=-1).astype(int)
        present = np.zeros(len(self.values) + 1, dtype=bool)
        present[places] = True
        typed = self._typed(present.tobytes()).take((np.cumsum(present) - 1)[places])
        return pd.Series(typed, dtype=object) if typed.dtype == object else typed

    @cached_property
    def _typed(self) -> Callable[[bytes], Any]:
        """The type is settled on the few values that occur, which is quicker than on every row."""

        @lru_cache
        def typed(present: bytes) -> Any:
            choices = pd.Series([*(self.values or ()), self.blank], dtype=object)[np.frombuffer(present, dtype=bool)]
            if self.closed and not choices.dropna().isin(self.dtype.categories).all():
                raise ValueError(f"it does not know a value of `{self.feature.name}`")
            return _values_as(choices, self.dtype)

        return typed


def spell(
    column: pd.Series,
    original: Original,
    known: list[Any],
    study: Study,
    *,
    other_words: Collection[str] = (),
    is_text: bool = False,
    is_category: bool = False,
) -> Spelling:
    """`known` are the model's values for the column. It knows `other_words` in columns that cannot be identified."""
    name, vocabulary = str(column.name), [value for value in known if not pd.isna(value)]
    cells, dtype = original.cells, original.cells.dtype
    if not original.typed:
        words = [value for value in vocabulary if isinstance(value, str)]
        is_text = is_text or bool(words)
        cells = read_back(cells, column, words if vocabulary else other_words, is_text=is_text)
        dtype = cells.dtype if cells.dtype == bool else None
    is_number = is_numeric_dtype(cells) or infer_dtype(cells) in NUMBER_TYPES
    is_category = is_category or is_text or bool(vocabulary) or not is_number
    feature = describe(column, name, "category" if is_category else study.column(name).kind)
    if feature.categories is None:
        return _number(feature, column, cells, dtype)
    rows, forms = _forms(cells, column, vocabulary)
    blank = _blank(known, forms, study)
    return replace(_labelled(feature, rows, forms, vocabulary, blank), dtype=dtype)


def _number(feature: Input, column: pd.Series, cells: pd.Series, dtype: Any) -> Spelling:
    numbers = pd.Series(cells.to_numpy(float, na_value=np.nan), column.index)
    if not is_numeric_dtype(dtype):
        dtype = np.dtype("int64") if (numbers % 1 == 0).all() else None
    # A code for "not recorded", such as -999, is what the model was fitted on.
    return Spelling(feature, dtype=dtype, own_column=numbers if numbers.count() > column.count() else None)


@dataclass(frozen=True)
class _Form:
    """One way in which the export writes a value: the cohort's `label` for it, and the model's. None is missing."""

    label: str | None
    value: Any
    rows: int

    @property
    def precedence(self) -> tuple[bool, int, str]:
        return cell_text(self.value) != self.label, -self.rows, repr(self.value)


def _forms(cells: pd.Series, column: pd.Series, vocabulary: list[Any]) -> tuple[np.ndarray, list[_Form]]:
    """Each row's position among the forms, and the forms."""
    rows, written = pd.factorize(cells, use_na_sentinel=False)
    examples, forms = np.empty(len(written), dtype=np.intp), []
    examples[rows] = np.arange(len(rows))
    closest = _closest_among(vocabulary)
    for cell, tidied, count in zip(written.tolist(), column.iloc[examples].tolist(), np.bincount(rows), strict=True):
        label = None if pd.isna(tidied) else cell_text(tidied)
        value = None if pd.isna(cell) else closest([cell] if label is None else [cell, tidied])
        # A word of `data.missing` that the model does not know was blanked for it too.
        if value is None and not pd.isna(cell) and (label is not None or not vocabulary):
            value = int(cell) if isinstance(cell, float) and cell.is_integer() else cell
        forms.append(_Form(label, value, int(count)))
    return rows, forms


def _closest_among(vocabulary: list[Any]) -> Callable[[list[Any]], Any]:
    """Finds the model's value for the first of some spellings that has one, or None."""
    indexes = [(key, {key(own): own for own in reversed(vocabulary)}) for key in (cell_text, match_key, value_key)]

    def closest(spellings: list[Any]) -> Any:
        for spelling, (key, index) in product(spellings, indexes):
            found = index.get(key(spelling))
            # Text is never matched as a number against text: the codes "250.1" and "250.10" differ.
            if found is not None and not (key is value_key and isinstance(found, str) and isinstance(spelling, str)):
                return found
        return None

    return closest


def _blank(known: list[Any], forms: list[_Form], study: Study) -> Any:
    """What the model is given for a missing value: its own kind of gap, or else its word for one, such as "?"."""
    gaps = [value for value in reversed(known) if pd.isna(value)]
    given = [form.value for form in sorted(forms, key=lambda form: form.precedence) if form.label is None]
    markers = {"", *map(value_key, study.data.missing)}
    # If the export has empty cells as well as such a word, the two must stay apart.
    unused = [value for value in known if value_key(value) in markers and value not in given]
    return [*gaps, *([] if None in given else given), *unused, np.nan][0]


def _labelled(feature: Input, rows: np.ndarray, forms: list[_Form], vocabulary: list[Any], blank: Any) -> Spelling:
    """The cohort's label goes to the main form that has it. Any other value of the model's gets a label of its own."""

    def is_blank(value: Any) -> bool:
        return value is None or (not pd.isna(blank) and value == blank)

    ranked = [form for form in sorted(forms, key=lambda form: form.precedence) if not is_blank(form.value)]
    main = {form.label: form.value for form in reversed(ranked)}
    values = {label: main[label] for label in feature.categories or () if label in main}
    labels = {value: label for label, value in values.items()}
    for value in (*vocabulary, *(form.value for form in ranked)):
        if value not in labels and not is_blank(value):
            labels[value] = repr(value) if cell_text(value) in values else cell_text(value)
            values[labels[value]] = value
    order = tuple(dict.fromkeys([*(labels[value] for value in vocabulary if value in labels), *values]))
    shown = [
        form.label if form.label in values and values[form.label] == form.value else labels.get(form.value)
        for form in forms
    ]
    own_column = None if shown == [form.label for form in forms] else pd.Series(pd.array(shown, dtype=TEXT).take(rows))
    return Spelling(
        replace(feature, categories=order), [values[label] for label in order], blank, own_column=own_column
    )


def _values_as(values: pd.Series, dtype: Any) -> Any:
    """An array of a category's values, in `dtype` if that keeps every one, and otherwise as pandas would read them."""
    if isinstance(dtype, pd.CategoricalDtype):
        others = [value for value in values.dropna().unique() if value not in dtype.categories]
        return pd.Categorical(
            values, dtype=pd.CategoricalDtype([*dtype.categories, *others], dtype.ordered) if others else dtype
        )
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
    """In `dtype` if that keeps every number."""
    if dtype is None:
        return numbers
    try:
        with np.errstate(invalid="ignore"):
            typed = numbers.astype(dtype) if isinstance(dtype, np.dtype) else pd.array(numbers, dtype=dtype)
    except (TypeError, ValueError):
        return numbers
    return typed if not isinstance(dtype, np.dtype) or dtype.kind == "f" or (typed == numbers).all() else numbers


# What `pandas.read_csv` takes for a missing value, even in a column of text.
BLANK_TO_PANDAS = {
    *("NA", "N/A", "n/a", "<NA>", "None", "NULL", "null", "NaN", "-NaN", "nan", "-nan"),
    *("#N/A", "#N/A N/A", "#NA", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"),
}


def read_back(cells: pd.Series, column: pd.Series, words: Collection[str], *, is_text: bool) -> pd.Series:
    """`cells` are the text behind the tidied `column`. The model knows `words`, and with `is_text` takes text here."""
    cells = cells.cat.remove_categories(list(BLANK_TO_PANDAS.difference(words).intersection(cells.cat.categories)))
    spellings = cells.cat.categories
    if (
        is_numeric_dtype(column)
        and not is_text
        and cells.notna().all()
        and spellings.str.lower().isin(["true", "false"]).all()
    ):
        return column.astype(bool)
    parsed = np.append(pd.to_numeric(spellings, errors="coerce"), np.nan)
    numbers = pd.Series(parsed[cells.cat.codes], column.index)
    if is_numeric_dtype(column) and is_text:
        return cells.astype(object).fillna(column)
    if is_numeric_dtype(column):
        # Tidying blanks a code for "not recorded", such as -999.
        return column.fillna(numbers)
    # Codes such as 02139 are text to the cohort.
    are_codes = not (is_text or spellings.isin(words).any() or (numbers.isna() & cells.notna() & column.notna()).any())
    return numbers if are_codes else cells

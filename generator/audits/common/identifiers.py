"""Which of a column's values may not be published, however many people share them: codes, places, dates, great ages.

Exports name columns in too many ways, so the values decide. A name can add to what is withheld.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from generator.ages import OLDEST_AGE, could_be_ages, finer_than_ninety, is_age, numbers_in, tells_over_89
from generator.audits.common.context import AuditContext
from generator.audits.provenance import provenance
from generator.audits.traits import traits_of
from generator.core.tables import MISSING
from generator.values import cell_text

# A longer list may as well be one of towns or of people's names, which nothing in a value gives away.
MOST_PLAIN_CATEGORIES = 40
FIRST_BIRTH_YEAR = 1880
UNITS_IN_A_YEAR = (12, 52, 365)
PLACES = (
    r"tract|block.?group|county|parish|borough|township|municipality|city|town|village|suburb|neighbou?rhood|"
    r"precinct|street|address|geoid"
)
PLACE_NAME = re.compile(rf"(?<![a-z])({PLACES})(.?(name|code|cd|id|no|num))?\d*$")
COORDINATE_NAME = re.compile(r"(?<![a-z])(latitude|longitude|lat|lon|lng|easting|northing)(?![a-z])")
CODE = re.compile(
    r"\d{5}|\d{3}[-. ]\d{2,3}[-. ]\d{4}"  # a ZIP code, tract or record number; a telephone or social security number
    r"|^[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}$|^[A-Z]\d[A-Z] ?\d[A-Z]\d$|^\d{4} ?[A-Z]{2}$|^\d{4}\.\d\d$"  # other postcodes
    r"|\b\d{1,4}([-/.])(\d\d?|[a-z]{3})\1\d{2,4}\b|\b\d\d[a-z]{3}\d\d|\w@\w"  # a date; an email address
    r"|\b(tract|block|zip) ?\d|\w (county|parish|borough|township)(,|$)|^\d+ .*\b(st|street|ave|avenue|rd|road)\b",
    re.IGNORECASE,
)
AGE_BAND = re.compile(r"(\W|\d|aged?|to|and|or|under|over|older|plus|y|(year|yr)s?)+", re.IGNORECASE)
# Such as "25000-49999", or "$100000 or more".
BAND = re.compile(r"(?=.*([-–<>≤≥+$£€]|\b(to|or|and|under|over|than)\b))(\D*\b(\d{1,4}(000?|999|001)|0)\b)+\D*", re.I)


@dataclass(frozen=True)
class ColumnValues:
    context: AuditContext
    name: str

    def withheld_groups(self, groups: Collection[str]) -> set[str]:
        """Returns the groups or sites that may not be named. A name that the study itself gives is no code."""
        settings = self.context.study.groups.get(self.name)
        found = set(groups) - {MISSING, *(settings.labels.values() if settings else ())}
        if not self._is_named_as_place:
            bands = bool(settings and settings.bins)
            found = _codes_among({group for group in found if group.isdigit() or not bands})
        too_old = finer_than_ninety(list(groups)) if self._may_be_age else set()
        return found | too_old | {group for group in groups if self._tells_great_age(numbers_in(group)).any()}

    def may_name(self, level: str) -> bool:
        """Whether a category that an audit picked out, in a hidden group's rule or in drift, may be named."""
        too_old = (self._may_be_age and tells_over_89(level)) or self._tells_great_age(numbers_in(level)).any()
        return not (too_old or self._holds_codes or (_is_code(level) and not self._is_clinical))

    def may_give(self, numbers: Any) -> np.ndarray:
        """Whether these limits or averages of a column of numbers may be published."""
        numbers = np.asarray(numbers, dtype=float)
        too_old = (self._may_be_age & (numbers > OLDEST_AGE)) | self._tells_great_age(numbers)
        return ~(too_old | self._holds_codes)

    def _tells_great_age(self, numbers: Any) -> np.ndarray:
        """Whether a number tells an age over 89: as a year of birth, or in months, weeks or days, of either sign."""
        numbers = np.asarray(numbers, dtype=float)
        found = (numbers >= FIRST_BIRTH_YEAR) & (numbers <= self._year - OLDEST_AGE + 1) & self._holds_years
        for units in self._units_of_age:
            found |= np.abs(numbers) > OLDEST_AGE * units
        return found

    @cached_property
    def _units_of_age(self) -> list[float]:
        """For each of months, weeks and days in which the column could hold ages, how many make a year."""
        known = np.abs(self._numbers)
        if self._unit not in ("", "months", "weeks", "days") or not len(known) or self._holds_years:
            return []
        median = np.median(known)
        return [units for units in UNITS_IN_A_YEAR if median > 40 * units and could_be_ages(known / units)]

    @cached_property
    def _holds_codes(self) -> bool:
        """Whether the column holds codes. A study clears a list of diagnoses with `domain = "clinical"`."""
        cells, data = self._cells, self.context.study.data
        if self._is_named_as_place or self.name in (data.id, data.patient):
            return True
        if self._is_clinical or self._holds_years or cells.empty:
            return False
        # One yes-or-no column for each code has the code in its name.
        if re.search(r"\d{5}", self.name):
            return True
        if self._is_category:
            return len(self._levels) > MOST_PLAIN_CATEGORIES or bool(
                np.mean([_is_code(level) or bool(re.fullmatch(r"\D{0,4}\d{4}", level)) for level in self._levels]) > 0.5
            )
        # A date of birth that is kept as a number has no known zero.
        is_birth_date = "age" in traits_of(self.name, self.context.study) and not is_age(self.name, self.context.study)
        return (is_birth_date and cells.abs().max() > 1000) or (not self._unit and _are_code_numbers(cells))

    @cached_property
    def _is_named_as_place(self) -> bool:
        """Whether the column is named as a place. A measurement or a yes or no is none, whatever its name."""
        name, cells = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", self.name).lower(), self._cells
        could_be = self._is_category or not (cells % 1).any() or "tract" in name
        is_named = (PLACE_NAME.search(name) and could_be) or (COORDINATE_NAME.search(name) and not self._is_category)
        return self.context.study.is_area_code(self.name) or bool(is_named and cells.nunique() > 2)

    @cached_property
    def _may_be_age(self) -> bool:
        named = is_age(self.name, self.context.study) or self._unit == "years"
        in_bands = not self._is_category or 2 * sum(map(bool, map(AGE_BAND.fullmatch, self._levels))) > len(
            self._levels
        )
        return named or (not self._unit and in_bands and could_be_ages(self._numbers))

    @cached_property
    def _holds_years(self) -> bool:
        numbers = self._numbers[self._numbers > 99] if self._is_category else self._numbers
        return bool(len(numbers) and np.mean((numbers >= FIRST_BIRTH_YEAR) & (numbers <= self._year + 1)) > 0.9)

    @cached_property
    def _numbers(self) -> np.ndarray:
        """The column's values, or the numbers in its categories if most have one, as bands do."""
        if self._cells.dtype.kind == "f":
            return self._cells.to_numpy()
        found = [numbers_in(level) for level in self._levels]
        return np.array([number for own in found for number in own] if 2 * sum(map(bool, found)) >= len(found) else [])

    @cached_property
    def _levels(self) -> list[str]:
        return [cell_text(value) for value in self._cells.unique().tolist()]

    @cached_property
    def _cells(self) -> pd.Series:
        return self.context.cohort.table[self.name].dropna()

    @property
    def _is_category(self) -> bool:
        return self._cells.dtype.kind != "f" or self.context.study.column(self.name).kind == "category"

    @property
    def _is_clinical(self) -> bool:
        return self.context.study.column(self.name).domain == "clinical"

    @property
    def _unit(self) -> str:
        return self.context.study.column(self.name).unit

    @property
    def _year(self) -> int:
        return self.context.once(provenance).built_on.year


def _is_code(label: str) -> bool:
    return bool(CODE.search(label)) and not BAND.fullmatch(label)


def _codes_among(labels: set[str]) -> set[str]:
    """Returns the labels that are codes. Where most are, so are the rest: a ZIP code may have lost a leading zero."""
    codes = set(filter(_is_code, labels))
    return labels if 2 * len(codes) > len(labels) else codes


def _are_code_numbers(values: pd.Series) -> bool:
    """Whether these are whole numbers of about one length that are long, or months, or else recur and are not round."""
    shortest, longest = np.floor(np.log10(values.abs().clip(lower=1).quantile([0.02, 0.98]))) + 1
    if (values % 1).any() or shortest < 4 or longest - shortest > 1:
        return False
    are_months = (values // 100).between(FIRST_BIRTH_YEAR, 2200).all() and (values % 100).between(1, 12).all()
    return bool(shortest >= 7 or are_months or (10 * values.nunique() <= len(values) and (values % 10).any()))

"""The tables behind the patients' pages, and their figures as text. Whole columns are formatted at once, for speed."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from generator.audits.cohort_summary import ModelFacts
from generator.audits.explanations import LOG_ODDS, Contribution
from generator.audits.records import Record, RecordColumn, Role
from generator.audits.trust import Prediction
from generator.core import formats
from generator.core.tables import Row
from generator.pages.site import Site

# What many pages share is rendered once, with this mark in the place of what differs.
SLOT = "\0"
PERCENTS = np.array([f"{tenths / 10:.1f}%" for tenths in range(1001)] + [""], dtype=object)
SHARES = np.array(["<0.1%", *PERCENTS[1:1000], ">99.9%", ""], dtype=object)
POINTS = np.array([formats.points(tenths / 1000) for tenths in range(-1000, 1001)], dtype=object)
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


@dataclass(frozen=True)
class Patients:
    """These are the patients who have a page. Every table gives them in the same order."""

    site: Site

    @cached_property
    def model(self) -> ModelFacts:
        return self.site.one(ModelFacts, model=self.site.study.primary_model)

    @cached_property
    def _places(self) -> np.ndarray:
        return np.flatnonzero(self.everyone(Prediction, self.model.model)["page"] != "")

    def __len__(self) -> int:
        return len(self._places)

    def everyone(self, table: type[Row], model: str = "") -> pd.DataFrame:
        """Returns the batch's rows of a table. Each is read only once, so the site's index of it would not pay."""
        whole = self.site.lookup(table).whole
        return whole[whole["model"] == model] if model else whole

    def table(self, table: type[Row], model: str = "") -> pd.DataFrame:
        """Returns these patients' rows of a table that has a row for everyone."""
        return self.everyone(table, model).iloc[self._places]

    @cached_property
    def contributions(self) -> pd.DataFrame | None:
        """The primary model's contributions, or None if it has none."""
        is_explained = self.site.holds(Contribution) and len(self.everyone(Contribution, self.model.model))
        return self.table(Contribution, self.model.model) if is_explained else None

    @cached_property
    def in_odds(self) -> bool:
        return self.contributions is not None and bool((self.contributions["unit"] == LOG_ODDS).any())

    @cached_property
    def predictions(self) -> pd.DataFrame:
        return self.table(Prediction, model=self.model.model)

    @cached_property
    def records(self) -> pd.DataFrame:
        return self.table(Record)

    @cached_property
    def inputs(self) -> list[RecordColumn]:
        return [column for column in self.site.rows(RecordColumn) if column.role != Role.GROUP]

    @cached_property
    def attributes(self) -> list[RecordColumn]:
        return self.site.rows(RecordColumn, role=Role.GROUP)

    def label(self, name: str) -> str:
        return isolated(self.site.study.column_label(name))

    def in_sentence(self, name: str) -> str:
        return isolated(formats.lower_first(self.site.study.column_label(name)))


def isolated(text: str) -> str:
    """Keeps text that runs from right to left from reordering the words and figures around it."""
    return f"\u2068{text}\u2069" if RIGHT_TO_LEFT.search(text) else text


def _tenths(shares: ArrayLike) -> np.ndarray:
    return np.nan_to_num(np.rint(np.asarray(shares, dtype=float) * 1000), nan=-1).astype(int)


def places(shares: ArrayLike) -> np.ndarray:
    """Returns shares of a drawing's width, as SVG takes them."""
    return PERCENTS[_tenths(np.clip(shares, 0, 1))]


def percents(shares: ArrayLike) -> np.ndarray:
    """Returns shares as text, which is empty where there is none. None is ever given as nought or as certain."""
    return SHARES[_tenths(shares)]


def changes(before: ArrayLike, after: ArrayLike) -> np.ndarray:
    """Returns the differences of the figures as printed, so that a reader's subtraction agrees with them."""
    return POINTS[np.clip(_tenths(after) - _tenths(before), -1000, 1000) + 1000]


def score_texts(model: ModelFacts, scores: ArrayLike) -> np.ndarray:
    """Returns a model's scores as text, which is empty where there is none."""
    if model.probabilities:
        return percents(scores)
    codes, values = pd.factorize(np.asarray(scores, dtype=float))
    return np.array([*map(formats.number, values.tolist()), ""], dtype=object)[codes]

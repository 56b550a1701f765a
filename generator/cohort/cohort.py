"""What every later stage knows about the patients."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from generator.cohort.originals import Original
from generator.core.care import Care
from generator.core.outcomes import Outcome
from generator.core.timelines import Timeline


@dataclass(frozen=True)
class Attribute:
    """An attribute is a way to divide the cohort, such as race. `codes` gives each row's position in `groups`."""

    name: str
    groups: list[str]
    codes: np.ndarray
    reference: int
    # The column's value for a typical member of each group, which a counterfactual swaps in.
    typical_values: list[Any]

    @property
    def row_groups(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes, self.groups)


@dataclass(frozen=True)
class Origin:
    """The origin says where the rows came from. It is published whole, so it holds no count and no patient's value."""

    source: str
    planted: dict[str, Any]  # the figures of what a simulation put in
    synthetic: bool = False
    left_out: tuple[str, ...] = ()  # the rules by which a source left rows out
    facts: dict[str, Any] = field(default_factory=dict)  # what the methods page needs to describe the source


@dataclass(frozen=True)
class Cohort:
    """The cohort has one row per prediction, in order of id, of floats, text or dates. Arrays align with its rows."""

    table: pd.DataFrame
    ids: pd.Series
    people: np.ndarray  # rows of one person share a code, from 0 up
    weights: np.ndarray  # they average 1
    held_out: np.ndarray
    immature: np.ndarray  # too recent for `drift.outcome_days`, or undated, so every outcome is unknown
    tie_breaks: np.ndarray  # of two equal scores, the one with the higher number is flagged first
    attributes: dict[str, Attribute]
    outcomes: dict[str, Outcome]
    origin: Origin
    rows_excluded: int
    # What was done to the data that its owner should know. These may quote values, so they are never public.
    notes: list[str]
    # For each area table, whether each row was `matched`, had `no_code`, or had one that was `unmatched`.
    area_matches: dict[str, pd.DataFrame] = field(default_factory=dict)
    # The measurements behind the rows, if the source keeps them, in order of `row`: a position in `table`.
    # The other columns are `hours` before the prediction time, a categorical `variable`, and `value`.
    readings: pd.DataFrame | None = None
    # The inputs of models that were made elsewhere, before they were tidied.
    originals: dict[str, Original] = field(default_factory=dict)
    # For each model whose scores arrive over time, those that came before the event.
    timelines: dict[str, Timeline] = field(default_factory=dict)
    care: Care | None = None  # known only once there are flags, so the models' assembly adds it

    @property
    def only_unflagged(self) -> bool:
        """Whether so many flagged patients were treated that only the outcomes of the others are left."""
        return self.care is not None and self.care.only_unflagged

    def __len__(self) -> int:
        return len(self.table)

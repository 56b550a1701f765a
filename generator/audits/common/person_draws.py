"""Seeded draws of people and of rows, which do not depend on the order of the data."""

import numpy as np

from generator.audits.common.context import AuditContext
from generator.cohort.cohort import Cohort
from generator.cohort.rows import lottery


def person_draws(context: AuditContext) -> np.ndarray:
    """Returns a number in [0, 1) for each row, which is the same for all rows of a person."""
    cohort = context.cohort
    first_rows = np.unique(cohort.people, return_index=True)[1]
    return lottery(cohort.ids.iloc[first_rows], context.study.seed, "halves")[cohort.people]


def first_half(context: AuditContext) -> np.ndarray:
    return context.once(person_draws) < 0.5


def at_most(count: int, rows: np.ndarray, cohort: Cohort) -> np.ndarray:
    """Returns the rows, or a draw of `count` of them if there are more."""
    draws = cohort.tie_breaks[rows]
    return rows if len(draws) <= count else rows & (cohort.tie_breaks < np.partition(draws, count)[count])

"""The label that a network's second head learns: what drove the outcome."""

import numpy as np

from generator.cohort.cohort import Cohort
from generator.errors import InputError
from generator.problems import quote, quote_some
from generator.study import schema
from generator.study.schema import DRIVERS
from generator.values import is_among

FEWEST_PEOPLE = 20


def recorded_drivers(cohort: Cohort, settings: schema.Model) -> np.ndarray:
    """Positions in DRIVERS. A row has -1 if it has no label, or did not have the outcome."""
    assert settings.driver is not None
    column = cohort.table[settings.driver.column]
    codes = np.select([is_among(column, [driver]).to_numpy() for driver in DRIVERS], range(len(DRIVERS)), -1)
    return np.where(cohort.outcomes[settings.outcome].event, codes, -1)


def checked_drivers(name: str, cohort: Cohort, settings: schema.Model) -> np.ndarray:
    assert settings.driver is not None
    codes, key = recorded_drivers(cohort, settings), f"models.{name}.driver.column"
    column = cohort.table[settings.driver.column]
    others = column[cohort.outcomes[settings.outcome].event & (codes < 0)].dropna()
    if len(others):
        raise InputError(
            f"{key}: {quote(column.name)} should hold {quote_some(DRIVERS)} or nothing, but has "
            f"{quote_some(others.unique())}. Recode those values, or list them in `data.missing`."
        )
    taught = ~cohort.held_out & (codes >= 0)
    people, kinds = len(np.unique(cohort.people[taught])), len(np.unique(codes[taught]))
    if people < FEWEST_PEOPLE or kinds < 2:
        raise InputError(
            f"{key}: {quote(column.name)} gives a driver for {people:,} of the training patients who had the outcome"
            f"{', and always the same one' * (kinds == 1)}. Learning it takes at least {FEWEST_PEOPLE}, with two "
            "drivers among them. Label more, or remove `driver`."
        )
    return codes

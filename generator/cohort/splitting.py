"""Choosing the rows on which models are judged."""

import numpy as np
import pandas as pd

from generator.cohort.rows import lottery, require_values
from generator.errors import InputError
from generator.problems import counted, quote, quote_some
from generator.study.schema import Study
from generator.values import is_among

DEFAULT_HOLDOUT = 0.5
TRAIN = ("train", "training")
TEST = ("test", "testing", "holdout", "held-out")


def hold_out(table: pd.DataFrame, patients: pd.Series, study: Study, notes: list[str]) -> np.ndarray:
    """Returns the rows on which models are judged: all of them if the study neither trains nor asks for a split."""
    trains = any(model.train for model in study.models.values())
    if study.split.column:
        key, held_out = "column", _by_column(table[study.split.column])
        advice = f"Check the values of {quote(study.split.column)}."
    elif study.split.after:
        times = table[study.data.time]
        require_values(times, "split.after")
        key, held_out = "after", (times.dt.normalize() > pd.Timestamp(study.split.after)).to_numpy()
        advice = f"Choose a date within the data, which runs from {times.min():%Y-%m-%d} to {times.max():%Y-%m-%d}."
    elif trains or study.split.holdout:
        if not trains:
            _check_lottery_is_wanted(study, notes)
        key, held_out = "holdout", _by_lottery(patients, study.split.holdout or DEFAULT_HOLDOUT, study.seed)
        advice = f"The data has {counted(patients.nunique(), 'patient')}."
    else:
        return np.ones(len(patients), dtype=bool)
    if not held_out.any() or (trains and held_out.all()):
        raise InputError(f"split.{key}: no row is left to {'train' if held_out.any() else 'test'} on. {advice}")
    return held_out


def already_seen(held_out: np.ndarray, patients: pd.Series, notes: list[str]) -> np.ndarray:
    """Returns the held-out rows of patients who also have training rows.

    These go, and not the earlier rows: dropping the first stays of those who came back would bias the training.
    """
    if held_out.all():
        return ~held_out
    people = pd.factorize(patients)[0]
    seen = held_out & np.isin(people, people[~held_out])
    if seen.sum() == held_out.sum():
        raise InputError("split: every held-out patient also has training rows. Split by patient, with `holdout`.")
    if seen.any():
        notes.append(
            f"Excluded {counted(seen.sum(), 'held-out row')} of {counted(len(set(people[seen])), 'patient')} "
            "with training rows too, so that nobody is on both sides of the split."
        )
    return seen


def _check_lottery_is_wanted(study: Study, notes: list[str]) -> None:
    advice = (
        "Rows drawn at random here may be ones that it was fitted on. Mark its own test rows with `split.column` or "
        "`split.after`; or, if it has seen none of these rows, remove `holdout`."
    )
    for name, model in study.models.items():
        if not model.scores:
            raise InputError(f"split.holdout: the model {quote(name)} was fitted elsewhere. {advice}")
    notes.append(f"split.holdout: only that share is judged, but the scores' model was fitted elsewhere. {advice}")


def _by_lottery(patients: pd.Series, share: float, seed: int) -> np.ndarray:
    codes, people = pd.factorize(patients)
    places = lottery(pd.Series(people), seed, "split").argsort().argsort()
    return (places < round(share * len(people)))[codes]


def _by_column(column: pd.Series) -> np.ndarray:
    require_values(column, "split.column")
    others = column[~is_among(column, (*TRAIN, *TEST))]
    if not others.empty:
        raise InputError(
            f"split.column: {quote(column.name)} should hold `train` or `test`, but has {quote_some(others.unique())}. "
            "Recode those rows, or leave them out with `data.exclude`."
        )
    return is_among(column, TEST).to_numpy()

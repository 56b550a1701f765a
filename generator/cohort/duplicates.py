"""Telling copies of rows, as a bad join leaves them, from patients who happen to be alike."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from generator.errors import InputError
from generator.study.problems import counted
from generator.study.schema import Study

FEWEST_DISTINCT_ROWS = 50
# Where chance would give this many pairs with different outcomes, it gives none about once in 20,000 cohorts.
FEWEST_EXPECTED_PAIRS = 10


def check_duplicates(table: pd.DataFrame, outcomes: Mapping[str, np.ndarray], study: Study, notes: list[str]) -> None:
    """Patients who are alike sometimes differ in their outcome, and come in any number. Copies do neither."""
    data, trains = study.data, any(model.train for model in study.models.values())
    # An id vouches for each row, unless copies could then fall on both sides of the split.
    if data.keep_duplicates or (data.id and (data.patient or not trains)):
        return
    labels = outcomes[study.models[study.primary_model].outcome]
    known, alike = ~np.isnan(labels), np.zeros(len(table), dtype=np.uint64)
    for name in table.columns.difference([data.id or "", *map(study.outcome_column, outcomes)]):
        alike = pd.util.hash_array(alike) + pd.util.hash_pandas_object(table[name], index=False).to_numpy()
    rows = pd.DataFrame({"alike": alike, "outcome": labels}, table.index)[known]
    sizes = rows.value_counts(sort=False)
    # Those who are alike tend to be the healthiest, so the rate that counts is their own.
    repeated = sizes.index[sizes > 1].get_level_values("outcome").to_numpy()
    expected_pairs = 2 * len(repeated) * repeated.var() if len(repeated) else 0
    always_agree = len(sizes) == rows["alike"].nunique() and expected_pairs >= FEWEST_EXPECTED_PAIRS
    if always_agree or (len(sizes) >= FEWEST_DISTINCT_ROWS and np.gcd.reduce(sizes.to_numpy()) > 1):
        copies = rows[rows.duplicated(keep=False)].sort_index()
        first, second = copies.index[(copies == copies.iloc[0]).all(axis=1)][:2]
        found = (
            f"{counted(len(rows) - len(sizes))} repeat another in every column that the study uses, as row {second} "
            f"repeats row {first}. That is more than chance gives, and is what a bad join does."
        )
        if not data.patient:
            raise InputError(
                f"data: {found} Remove the copies. If they are separate predictions, name whose each is in "
                "`data.patient`, or set `keep_duplicates = true` under [data]."
            )
        notes.append(f"{found} Each patient counts once in splits and intervals, but every row counts in the rates.")

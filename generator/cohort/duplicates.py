"""Telling copies of rows, as a bad join leaves them, from patients who happen to be alike."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from generator.errors import InputError
from generator.problems import counted
from generator.study.schema import Study

FEWEST_DISTINCT_ROWS = 50
# Where chance would give this many pairs with different outcomes, it gives none about once in 20,000 cohorts.
FEWEST_EXPECTED_PAIRS = 10
# Among copies, a few patients are alike by chance as well, so up to this share of those pairs may be there.
MOST_DIFFERING = 0.1
# Values that tell this share of the patients apart are too fine to recur in a patient's next prediction.
NEARLY_ALL = 0.9


def check_duplicates(table: pd.DataFrame, outcomes: Mapping[str, np.ndarray], study: Study, notes: list[str]) -> None:
    """Refuses copies of rows. Unlike copies, patients who are alike can differ in outcome, and come in any number."""
    data, trains = study.data, any(model.train for model in study.models.values())
    # An id vouches for each row, unless copies could then fall on both sides of the split.
    if data.keep_duplicates or (data.id and (data.patient or not trains)):
        return
    labels = outcomes[study.models[study.primary_model].outcome]
    known = ~np.isnan(labels)
    names = table.columns.difference([data.id or "", *map(study.outcome_column, outcomes)])
    rows = pd.DataFrame({"alike": _hashes(table, names), "outcome": labels}, table.index)[known]
    sizes = rows.value_counts(sort=False)
    in_multiples = len(sizes) >= FEWEST_DISTINCT_ROWS and np.gcd.reduce(sizes.to_numpy()) > 1
    # Those who are alike tend to be the healthiest, so the rate that counts is their own.
    repeated = sizes.index[sizes > 1].get_level_values("outcome").to_numpy()
    expected_pairs = 2 * len(repeated) * repeated.var() if len(repeated) else 0
    differing, repeats = len(sizes) - rows["alike"].nunique(), len(rows) - len(sizes)
    agree = expected_pairs >= FEWEST_EXPECTED_PAIRS and differing <= MOST_DIFFERING * expected_pairs
    # An outcome that follows from a few coarse columns always agrees too, but those rows repeat as often if shuffled.
    beyond_chance = agree and repeats > 2 * pd.Series(_hashes(table, names, shuffled=True)[known]).duplicated().sum()
    if not (in_multiples or beyond_chance):
        return
    copies = rows[rows.duplicated(keep=False)].sort_index()
    first, second = copies.index[(copies == copies.iloc[0]).all(axis=1)][:2]
    found = (
        f"{counted(repeats)} repeat another in every column that the study uses, as row {second} repeats row {first}."
    )
    if data.patient and not in_multiples:
        values = _hashes(table, names.difference([data.patient]))[known]
        if len(pd.unique(values)) < NEARLY_ALL * len(sizes):
            notes.append(
                f"{found} If a bad join made them, remove the copies. Each patient counts once in splits and "
                "intervals, but every row counts in the rates."
            )
            return
    # The figures come last, since a public log stops at the first.
    raise InputError(
        "data.keep_duplicates: rows repeat each other more often than chance gives, as after a bad join. Remove the "
        f"copies or, if they are separate predictions, set this to true under [data]. {found}"
        + ("" if data.patient else " If one person has several predictions, name whose each is in `data.patient`.")
    )


def _hashes(table: pd.DataFrame, names: Iterable[str], *, shuffled: bool = False) -> np.ndarray:
    """Returns a hash of each row's cells in these columns. `shuffled` first puts each column in an order of its own."""
    hashes, random = np.zeros(len(table), dtype=np.uint64), np.random.default_rng(0)
    for name in names:
        cells = pd.util.hash_pandas_object(table[name], index=False).to_numpy()
        hashes = pd.util.hash_array(hashes) + (random.permutation(cells) if shuffled else cells)
    return hashes

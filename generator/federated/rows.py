"""A hospital's training rows, with every value that too few people share taken out before anything is summed."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from generator.audits.common.context import AuditContext
from generator.audits.common.identifiers import ColumnValues
from generator.audits.common.preparing import load_inputs
from generator.errors import InputError
from generator.federated.messages import AgreedInput, Description, Summary, Terms
from generator.models.inputs import Input
from generator.models.model import training_rows
from generator.models.train.learners import DEFAULTS
from generator.problems import likely_fix, quote
from generator.progress import silent
from generator.resources import VERSION
from generator.stats.rounding import FEWEST_PEOPLE, capped, significant_figures
from generator.study.schema import Study
from generator.values import cell_text, match_key
from generator.workers import available_workers

PARAMS: dict[str, dict[str, float]] = {
    "logistic": {"C": 1},
    "xgboost": DEFAULTS["xgboost"] | {"reg_lambda": 1, "min_child_weight": 1, "gamma": 0},
}
MOST_CUTS = 32
# If a larger share of the rows took another group's value, the shared model would learn a false effect of it.
MOST_RELABELLED = 0.1
EITHER_WAY = "among people with the outcome or among those without"


@dataclass(frozen=True)
class Rows:
    """`table` holds floats, and text for categories. `notes` say what was changed in it, and are never sent."""

    terms: Terms
    table: pd.DataFrame
    outcome: np.ndarray
    people: np.ndarray
    cuts: dict[str, list[float]]
    seed: int
    notes: list[str]

    def count(self, rows: np.ndarray) -> int:
        """Counts the people who have these rows."""
        return _count(self.people, rows)

    def describe(self) -> Description:
        inputs = {}
        for name, column in self.table.items():
            known, blanks = column.dropna(), bool(column.isna().any())
            if known.empty or column.dtype.kind != "f":
                inputs[name] = Summary(blanks=blanks, categories=sorted(known.unique()))
            else:
                figures = {"known": len(known), "mean": known.mean(), "variance": known.var(ddof=0)}
                inputs[name] = Summary(blanks=blanks, cuts=self.cuts.get(name, []), **figures)
        return Description(terms=self.terms, rows=len(self.table), cases=int(self.outcome.sum()), inputs=inputs)

    def encode(self, inputs: list[AgreedInput]) -> np.ndarray:
        """Returns the agreed columns. Categories match whatever their case or spacing."""
        columns = []
        for agreed in inputs:
            column = self.table[agreed.name]
            if agreed.categories:
                keys = column.map({value: match_key(value) for value in column.dropna().unique()}).to_numpy(object)
                columns += [keys == match_key(category) for category in agreed.categories]
            else:
                columns.append((column.astype(float).fillna(agreed.mean) - agreed.centre).to_numpy() / agreed.scale)
            if agreed.blanks:
                columns.append(column.isna().to_numpy())
        return np.column_stack(columns).astype(float)

    @cached_property
    def sparse_pairs(self) -> set[frozenset[str]]:
        """The pairs of inputs whose cross-table has a cell of too few people."""
        parts = {name: _parts(column) for name, column in self.table.items()}
        sparse, everyone = set(), int(self.people.max()) + 1
        for one, other in combinations([name for name, codes in parts.items() if codes.any()], 2):
            width = parts[other].max() + 1
            cells = np.unique((parts[one] * width + parts[other]) * everyone + self.people) // everyone
            if np.bincount(cells, minlength=(parts[one].max() + 1) * width).min() < FEWEST_PEOPLE:
                sparse.add(frozenset((one, other)))
        return sparse


@dataclass(frozen=True)
class _Patients:
    """Each row's person and outcome."""

    people: np.ndarray
    outcome: np.ndarray

    def are_enough(self, rows: pd.Series | np.ndarray) -> bool:
        """Tells whether these rows have enough cases and enough others, since a gradient gives the count of each."""
        chosen = np.asarray(rows, dtype=bool)
        return min(_count(self.people, chosen & (self.outcome == kind)) for kind in (0, 1)) >= FEWEST_PEOPLE


def load_rows(study: Study, name: str) -> Rows:
    """Takes the very rows on which the study trains its own model of this name."""
    terms = _terms(study, name)
    study, cohort, _ = load_inputs(study, None, {})
    context = AuditContext(study, cohort, {}, (), available_workers(1), silent)
    rows = training_rows(cohort, study.models[name])
    outcome, people = cohort.outcomes[terms.outcome].values[rows].astype(float), cohort.people[rows].astype(np.int64)
    patients = _Patients(people, outcome)
    if not patients.are_enough(np.ones(len(people))):
        raise InputError(
            f"models.{name}: a hospital needs {FEWEST_PEOPLE} people with the outcome and {FEWEST_PEOPLE} without it "
            "in its training rows, or its updates would give them away."
        )
    columns, cuts, notes = {}, {}, list[str]()
    for feature in terms.features:
        column, values = cohort.table[feature][rows].reset_index(drop=True), ColumnValues(context, feature)
        is_recorded = column.notna()
        if Input.of(column, study.column(feature).kind).categories is None:
            column = _safe_numbers(column.astype(float), patients, values, notes)
            if terms.train == "xgboost":
                found = _round_cuts(column, people)
                cuts[feature] = found[values.may_give(found)].tolist()
        else:
            column = _safe_categories(column, patients, values, notes)
        columns[feature] = _without_rare_blanks(column, patients, notes)
        _check_relabelled(feature, is_recorded & column.isna() & columns[feature].notna())
    return Rows(terms, pd.DataFrame(columns), outcome, people, cuts, study.seed, notes)


def _terms(study: Study, name: str) -> Terms:
    if name not in study.models:
        raise InputError(f"--model: the study has no model {quote(name)}; {likely_fix(name, study.models)}")
    model = study.models[name]
    outcome = study.outcomes[model.outcome]
    if model.train not in ("logistic", "xgboost"):
        raise InputError(f'models.{name}.train: federated training needs "logistic" or "xgboost".')
    if study.is_weighted or outcome.event:
        raise InputError("Federated training cannot yet use `data.weight`, `data.treated`, `follow_up` or `event`.")
    if outcome.top:
        raise InputError(f"outcomes.{model.outcome}.top: each hospital would have another cut. Use `above`.")
    known = PARAMS[model.train]
    for key, value in model.params.items():
        if key not in known:
            raise InputError(f"models.{name}.params.{key}: federated training takes only {', '.join(known)}.")
        if not isinstance(value, int | float) or not 0 <= value < np.inf or (value == 0 and key in ("C", "max_depth")):
            raise InputError(f"models.{name}.params.{key}: `{value}` should be a number above 0.")
    return Terms(
        clinaudit=VERSION,
        train=model.train,
        features=sorted(model.features),
        outcome=model.outcome,
        above=outcome.above,
        params=known | model.params,
    )


def _safe_categories(column: pd.Series, patients: _Patients, values: ColumnValues, notes: list[str]) -> pd.Series:
    """Blanks the categories that have few cases or few others, or whose names could identify."""
    column = column.astype(object).map(cell_text, na_action="ignore").astype(object)
    counts = pd.Series(patients.people).groupby(column, observed=True).nunique()
    common = counts.index[counts >= FEWEST_PEOPLE]
    named = [category for category in common if values.may_name(category)]
    if len(common) and not named:
        raise _could_identify(values.name)
    kept = [category for category in named if patients.are_enough(column == category)]
    if len(kept) < len(counts):
        notes.append(f"{values.name}: categories that are rare {EITHER_WAY}, or could identify, count as blank.")
    return column.where(column.isin(kept))


def _safe_numbers(column: pd.Series, patients: _Patients, values: ColumnValues, notes: list[str]) -> pd.Series:
    """Levels a column in which few cases or few others hold the variation, and caps it if one person holds most."""
    known = column.notna().to_numpy()
    if not patients.are_enough(known):
        notes.append(f"{values.name}: a value is rare {EITHER_WAY}, so it counts as blank.")
        return column * np.nan
    numbers, owners = column.to_numpy()[known], patients.people[known]
    if not values.may_give(np.median(numbers)):
        raise _could_identify(values.name)
    squares = np.bincount(owners, (numbers - np.median(numbers)) ** 2)
    if np.count_nonzero(squares) >= FEWEST_PEOPLE and squares.max() > squares.sum() / 2:
        notes.append(f"{values.name}: one person's value would stand out, so the extremes are capped.")
        column = column.copy()
        column[known] = capped(numbers, owners)
    if not all(patients.are_enough(known & group) for group in _as_categories(column)):
        _check_relabelled(values.name, known & (column != column.median()))
        notes.append(f"{values.name}: it hardly varies {EITHER_WAY}, so all are given the usual value.")
        return column.mask(known, column.median())
    return column


def _check_relabelled(name: str, relabelled: pd.Series) -> None:
    """Refuses an input that privacy could only protect by giving many rows a value that is not theirs."""
    if relabelled.mean() > MOST_RELABELLED:
        raise InputError(
            f"The input {quote(name)} has values that are rare {EITHER_WAY}. To hide them, "
            "many rows would take the usual value, which would bias the shared model. Merge its small categories, "
            "train on more rows, or leave it out at every hospital."
        )


def _as_categories(column: pd.Series) -> list[pd.Series]:
    """Returns the rows whose cases a number's gradient could count: a flag's two sides, or the usual and the rest."""
    if column.nunique() <= 2:
        return [column == value for value in column.dropna().unique()]
    is_usual = column == column.median()
    return [is_usual, ~is_usual] if 2 * is_usual.sum() >= column.count() else [~is_usual]


def _without_rare_blanks(column: pd.Series, patients: _Patients, notes: list[str]) -> pd.Series:
    """Fills blanks that have few cases or few others with a usual value, since subtraction would find their sums."""
    if column.notna().all() or patients.are_enough(column.isna()):
        return column
    notes.append(f"{column.name}: blanks are rare {EITHER_WAY}, so they are given the usual value.")
    return column.mask(column.isna(), column.median() if column.dtype.kind == "f" else column.mode().iloc[0])


def _round_cuts(column: pd.Series, people: np.ndarray) -> np.ndarray:
    """Returns places to split a number: each is the rounded mean of the values of at least 13 people."""
    known = column.notna().to_numpy()
    if not known.any():
        return np.empty(0)
    own = np.sort(
        pd.Series(capped(column.to_numpy()[known], people[known])).groupby(people[known], observed=True).first()
    )
    blocks = np.array_split(own, min(MOST_CUTS, len(own) // FEWEST_PEOPLE))
    return np.unique(significant_figures([block.mean() for block in blocks], 3))


def _parts(column: pd.Series) -> np.ndarray:
    """Numbers each row's category. A number is blank, or the value that most rows have, or another."""
    if column.dtype.kind == "f":
        is_usual = column == column.median()
        column = column.isna() * 2 + (is_usual & (2 * is_usual.sum() >= column.count()))
    return pd.factorize(column, use_na_sentinel=False)[0].astype(np.int64)


def _count(people: np.ndarray, rows: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(people[rows])))


def _could_identify(name: str) -> InputError:
    return InputError(
        f"The input {quote(name)} looks like a code, a place or a date, which may not leave the hospital. Leave it "
        'out; or under [columns], give a measurement its `unit`, or a list of diagnoses `domain = "clinical"`.'
    )

"""A hospital's training rows, and the description of them that may leave it."""

from dataclasses import dataclass, replace
from hashlib import sha256

import numpy as np
import pandas as pd

from generator.audits.common.context import AuditContext
from generator.audits.common.identifiers import ColumnValues
from generator.audits.common.preparing import load_inputs
from generator.errors import InputError
from generator.federated.agreement import agreed_inputs
from generator.federated.isolation import count_people, stand_out
from generator.federated.messages import AgreedInput, Description, Refusal, Refused, Summary, Terms
from generator.models.inputs import Input
from generator.models.model import training_rows
from generator.models.train.learners import DEFAULTS
from generator.problems import likely_fix, quote
from generator.progress import silent
from generator.resources import VERSION
from generator.stats.rounding import FEWEST_PEOPLE, STEP, capped, significant_figures
from generator.study.schema import Study
from generator.values import cell_text, match_key
from generator.workers import available_workers

PARAMS: dict[str, dict[str, float]] = {
    "logistic": {"C": 1},
    "xgboost": DEFAULTS["xgboost"] | {"reg_lambda": 1, "min_child_weight": 1, "gamma": 0},
}
MOST_CUTS = 32
UNMARKED = "blanks take the usual value, since a column to mark them would tell of too few people"


@dataclass(frozen=True)
class Rows:
    """`table` holds floats, and text for categories. `left_out` counts the rows that would have stood out."""

    terms: Terms
    table: pd.DataFrame
    outcome: np.ndarray
    people: np.ndarray
    summaries: dict[str, Summary]
    seed: int
    secret: bytes
    left_out: int = 0
    capped_inputs: tuple[str, ...] = ()

    def count(self, rows: np.ndarray) -> int:
        """Counts the people who have these rows."""
        return count_people(self.people, rows)

    def random(self, inputs: list[AgreedInput]) -> np.random.Generator:
        """Returns a source of secret blur. The same run gets the same, or repeating it would average the blur away."""
        return np.random.default_rng(list(sha256(self.secret + repr(inputs).encode()).digest()))

    def describe(self) -> Description:
        rows, cases = (STEP * round(count / STEP) for count in (len(self.table), self.outcome.sum()))
        return Description(terms=self.terms, rows=rows, cases=cases, inputs=self.summaries)

    def encode(self, inputs: list[AgreedInput]) -> np.ndarray:
        """Returns the agreed columns."""
        columns = [np.empty((len(self.table), 0))]
        for agreed in inputs:
            column = self.table[agreed.name]
            if agreed.categories:
                columns.append(np.eye(agreed.width + 1)[_places(column, agreed), :-1])
                continue
            if agreed.is_used:
                columns.append((column.astype(float).fillna(agreed.fill) - agreed.centre).to_numpy() / agreed.scale)
            if agreed.blanks:
                columns.append(column.isna().to_numpy())
        return np.column_stack(columns).astype(float)

    def design(self, inputs: list[AgreedInput]) -> np.ndarray:
        """Returns the agreed columns, after one of ones."""
        return np.column_stack([np.ones(len(self.table)), self.encode(inputs)])

    def within_reach(self, inputs: list[AgreedInput]) -> "Rows":
        """Caps a number that few people here have, or that hardly varies here, so that none stands out in the totals.

        Some hospital has 13 people who are one rough `scale` from the centre, and nobody may outweigh them together.
        """
        columns = {}
        for agreed in inputs:
            own, reach = self.summaries[agreed.name], abs(agreed.scale) * FEWEST_PEOPLE**0.5
            if not agreed.categories and own.low == own.high:
                column = self.table[agreed.name].astype(float)
                if ((column - agreed.centre).abs() > reach).any():
                    columns[agreed.name] = column.clip(agreed.centre - reach, agreed.centre + reach)
        return replace(self, table=self.table.assign(**columns), capped_inputs=(*self.capped_inputs, *columns))

    def changes(self, inputs: list[AgreedInput]) -> list[str]:
        """Says where the shared model was not trained on this hospital's true rows. This is never sent."""
        notes = []
        if self.left_out:
            notes.append(f"Rows left out, because one person's values would stand out in the sums: {self.left_out}.")
        for agreed in inputs:
            column = self.table[agreed.name]
            if agreed.is_used and agreed.name in self.capped_inputs:
                notes.append(f"{agreed.name}: extreme values are capped, because they would stand out in the sums.")
            named = {match_key(category) for category in (*agreed.categories, *agreed.merged)}
            if named and any(match_key(value) not in named for value in column.dropna().unique()):
                notes.append(f"{agreed.name}: categories that are rare, or could identify, count as blank.")
            if column.isna().any() and not agreed.blanks and (agreed.commonest or not agreed.categories):
                notes.append(f"{agreed.name}: {UNMARKED}.")
        return notes


def rows_or_refusal(study: Study, name: str) -> Rows | Refused:
    """A mistake in the study is raised, to be corrected. A refusal is returned, since the coordinator must hear it."""
    try:
        return load_rows(study, name)
    except Refused as refused:
        return refused


def load_rows(study: Study, name: str) -> Rows:
    """Takes the very rows on which the study trains its own model of this name."""
    terms = _terms(study, name)
    study, cohort, _ = load_inputs(study, None, {})
    context = AuditContext(study, cohort, {}, (), available_workers(1), silent)
    chosen = training_rows(cohort, study.models[name])
    outcome, people = cohort.outcomes[terms.outcome].values[chosen].astype(float), cohort.people[chosen].astype(int)
    _check_enough(name, outcome, people)
    columns, summaries = {}, {}
    for feature in terms.features:
        column, values = cohort.table[feature][chosen].reset_index(drop=True), ColumnValues(context, feature)
        if Input.of(column, study.column(feature).kind).categories is None:
            columns[feature] = column.astype(float)
            summaries[feature] = _number_summary(columns[feature], people, values, terms)
        else:
            columns[feature], summaries[feature] = _category_summary(column, people, values)
    rows = Rows(
        terms, pd.DataFrame(columns), outcome, people, summaries, study.seed, sha256(outcome.tobytes()).digest()
    )
    if terms.train == "logistic":
        rows = _without_outliers(rows)
        _check_enough(name, rows.outcome, rows.people)
    return rows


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
        if (
            not isinstance(value, int | float)
            or not 0 <= value < np.inf
            or (value == 0 and key in ("C", "max_depth", "n_estimators"))
        ):
            raise InputError(f"models.{name}.params.{key}: `{value}` should be a number above 0.")
    return Terms(
        clinaudit=VERSION,
        train=model.train,
        features=sorted(model.features),
        outcome=model.outcome,
        above=outcome.above,
        params=known | model.params,
    )


def _check_enough(name: str, outcome: np.ndarray, people: np.ndarray) -> None:
    if min(count_people(people, outcome == kind) for kind in (0, 1)) < FEWEST_PEOPLE:
        raise Refused(
            f"models.{name}: a hospital needs {FEWEST_PEOPLE} people with the outcome and {FEWEST_PEOPLE} without it "
            "in its training rows, or its updates would give them away.",
            Refusal(cause="few"),
        )


def _category_summary(column: pd.Series, people: np.ndarray, values: ColumnValues) -> tuple[pd.Series, Summary]:
    """Names the categories that enough people have. Those whose names could identify become blanks."""
    column = column.astype(object).map(cell_text, na_action="ignore").astype(object)
    counts = pd.Series(people).groupby(column, observed=True).nunique()
    common = counts.index[counts >= FEWEST_PEOPLE]
    column = column.where(column.isin([category for category in counts.index if values.may_name(category)]))
    named = sorted(set(common) & set(column.dropna()))
    if len(common) and not named:
        raise _could_identify(values.name)
    if named:
        named.insert(0, named.pop(int(counts[named].argmax())))
    return column, Summary(blanks=count_people(people, ~column.isin(named)) >= FEWEST_PEOPLE, categories=named)


def _number_summary(column: pd.Series, people: np.ndarray, values: ColumnValues, terms: Terms) -> Summary:
    """Gives the median, and the range without the 12 people at each end, rounded to about a tenth of that range."""
    known = column.notna().to_numpy()
    blanks = count_people(people, ~known) >= FEWEST_PEOPLE
    if count_people(people, known) < 2 * FEWEST_PEOPLE:
        return Summary(blanks=blanks)
    numbers = capped(column.to_numpy()[known], people[known])
    figures = np.quantile(numbers, [0, 0.5, 1], method="lower")
    if spread := np.ptp(figures):
        figures = figures.round(1 - int(np.floor(np.log10(spread))))
    if not values.may_give(figures[1]):
        raise _could_identify(values.name)
    low, usual, high = np.where(values.may_give(figures), figures, figures[1]).tolist()
    summary = {"blanks": blanks, "usual": usual, "low": low, "high": high}
    if terms.train == "xgboost":
        cuts = _round_cuts(numbers, people[known])
        summary["cuts"] = cuts[values.may_give(cuts)].tolist()
    return Summary(**summary)


def _round_cuts(numbers: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Returns places to split a number: each is the rounded mean of the values of at least 13 people."""
    own = np.sort(pd.Series(numbers).groupby(people, observed=True).first())
    blocks = np.array_split(own, min(MOST_CUTS, len(own) // FEWEST_PEOPLE))
    cuts = significant_figures([block.mean() for block in blocks], 3)
    # Between whole numbers, a mean's decimal places would count the people at each.
    return np.unique(cuts if (numbers % 1).any() else np.ceil(cuts))


def _without_outliers(rows: Rows) -> Rows:
    """Leaves out anyone who holds half of the variation of a number, or of any combination of the inputs."""
    described = {name: own for name, own in rows.summaries.items() if own.categories or own.usual is not None}
    inputs = agreed_inputs({"here": rows.describe().model_copy(update={"inputs": described})})
    for together in [*([agreed] for agreed in inputs if not agreed.categories), inputs]:
        while (found := stand_out(rows.design(together), rows.people)).any():
            rows = replace(
                rows,
                table=rows.table[~found].reset_index(drop=True),
                outcome=rows.outcome[~found],
                people=rows.people[~found],
                left_out=rows.left_out + int(found.sum()),
            )
    return rows


def _places(column: pd.Series, agreed: AgreedInput) -> np.ndarray:
    """Returns each row's column, or the input's width if it has none. Case and spacing do not matter."""
    places = {match_key(category): at for at, category in enumerate(agreed.categories)}
    blank = len(places)
    if agreed.commonest:
        commonest = agreed.categories.index(agreed.commonest)
        places |= dict.fromkeys(map(match_key, agreed.merged), commonest)
        blank = blank if agreed.blanks else commonest
    codes, found = pd.factorize(column)
    return np.array([*(places.get(match_key(value), blank) for value in found), blank])[codes]


def _could_identify(name: str) -> Refused:
    return Refused(
        f"The input {quote(name)} looks like a code, a place or a date, which may not leave the hospital. Leave it "
        'out; or under [columns], give a measurement its `unit`, or a list of diagnoses `domain = "clinical"`.',
        Refusal(cause="identifying", input=name),
    )

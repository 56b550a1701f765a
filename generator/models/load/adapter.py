"""Adapting a supplied model to the cohort, as a predictor: its inputs, their values and its positive class."""

import warnings
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import onnx
import pandas as pd
from sklearn.pipeline import make_pipeline

from generator.cohort.cohort import Cohort
from generator.errors import InputError
from generator.models.errors import UnsupportedStep
from generator.models.estimators import Estimator, convert_with_skl2onnx
from generator.models.explain.black_box import black_box
from generator.models.inputs import EncodedMatrix
from generator.models.load import onnx_file
from generator.models.load.boosters import Booster, booster_of
from generator.models.load.category_mapping import InputColumn, ValueMapping
from generator.models.load.introspection import (
    all_steps,
    column_names,
    known_values,
    members_of,
    other_order,
    steps_of,
    used_columns,
)
from generator.models.load.opening import RiskFunction
from generator.models.load.scores import flag_whole_tiers
from generator.models.load.scoring import ROWS_COMPARED, SAME_WITHIN, Scorer, check_direction, positive_columns
from generator.models.model import Model
from generator.models.pipelines import Pipeline
from generator.models.protocols import Explainer, OnnxExport
from generator.problems import quote, quote_some
from generator.study.schema import Study
from generator.values import header_key

# The most values among which a code for "missing" is looked for.
CELLS_SEARCHED = 20_000_000


@dataclass(frozen=True)
class Layout:
    """A layout is the table that an object expects.

    `mappings` are by the object's own name for each input. `all_names` are its columns, or None if it takes an array.
    """

    mappings: dict[str, ValueMapping]
    all_names: list[str] | None

    def table(self, matrix: np.ndarray) -> Any:
        pairs = zip(self.mappings.items(), matrix.T, strict=True)
        frame = pd.DataFrame({name: mapping.decode(column) for (name, mapping), column in pairs}, copy=False)
        if self.all_names is not None:
            return frame.reindex(columns=self.all_names)
        return frame if any(isinstance(kind, pd.CategoricalDtype) for kind in frame.dtypes) else frame.to_numpy()


@dataclass(frozen=True)
class FittedObject:
    """This is the predictor for a supplied object with `predict_proba`."""

    model: Any
    layout: Layout
    predict: Scorer
    seed: int

    @cached_property
    def _steps(self) -> list[Any]:
        return steps_of(self.model)

    @cached_property
    def _last(self) -> Estimator:
        return booster_of(self._steps[-1]) or Estimator(self._steps[-1])

    @property
    def description(self) -> str:
        return self._last.description

    def explainers(self, typical: np.ndarray) -> list[Explainer]:
        exact, last = None, self._steps[-1]
        with suppress(UnsupportedStep), warnings.catch_warnings(action="ignore"):
            exact = self._split_at(len(self._steps) - 1).exact_explainer(typical)
        cost = 1 + sum(Estimator(steps_of(member)[-1]).prediction_cost for member in members_of(last) or [last])
        fallback = black_box(self.predict, typical, self.seed, cost)
        return [exact, fallback] if exact else [fallback]

    def to_onnx(self, typical: np.ndarray) -> OnnxExport:
        """Copies as many steps as possible by studying them from outside, and leaves the rest to skl2onnx."""
        for count in reversed(range(len(self._steps))):
            with suppress(UnsupportedStep), warnings.catch_warnings(action="ignore"):
                return self._split_at(count).to_onnx(typical)
        mappings = self.layout.mappings
        graph = convert_with_skl2onnx(self.model, [(name, mapping.has_text, 1) for name, mapping in mappings.items()])
        columns = {entry.name: [index] for index, entry in enumerate(graph.graph.input)}
        try:
            return onnx_file.export_for(self.predict.name, graph, columns, [*mappings.values()], self.predict.positive)
        except InputError:
            raise UnsupportedStep from None

    def _split_at(self, count: int) -> Pipeline:
        """Returns the model with its first `count` steps as the preprocessing, and the rest as the estimator."""
        inputs = [mapping.feature for mapping in self.layout.mappings.values()]
        rest = self._last if count == len(self._steps) - 1 else Estimator(make_pipeline(*self._steps[count:]))
        return Pipeline(inputs, partial(self._prepare, count), rest, self.predict.positive, self.predict)

    def _prepare(self, count: int, matrix: np.ndarray) -> Any:
        table = self.layout.table(matrix)
        try:
            with warnings.catch_warnings(action="ignore"):
                for step in self._steps[:count]:
                    table = step.transform(table)
        except MemoryError:
            raise
        except Exception:  # A step is anyone's code, and may reject the made-up rows with which it is studied.
            raise UnsupportedStep from None
        return table


def supplied_model(name: str, model: Any, study: Study, cohort: Cohort) -> Model:
    """Scores the cohort with an ONNX graph or an object with `predict_proba`."""
    settings, is_graph = study.models[name], isinstance(model, onnx.ModelProto)
    if is_graph:
        _check_listed(name, study, [])
        mappings, classes = onnx_file.graph_mappings(name, model, study, cohort), onnx_file.classes_of(model)
    else:
        mappings, classes = _object_mappings(name, model, study, cohort), getattr(model, "classes_", None)
    classes = None if classes is None else np.asarray(classes).tolist()
    inputs = [mapping.feature for mapping in mappings]
    own_columns = {mapping.feature.name: mapping.own_column for mapping in mappings if mapping.own_column is not None}
    matrix = EncodedMatrix.of(cohort.table.assign(**own_columns), inputs)
    positive = positive_columns(name, classes, study, cohort)
    adapt = onnx_file.graph_predictor if is_graph else _object_predictor
    predictor = adapt(name, model, mappings, positive, matrix, study)
    risks = matrix.in_batches(predictor.predict)
    if classes == [0, 1]:
        check_direction(name, risks, study, cohort)
    settings = flag_whole_tiers(name, settings, risks, risks, cohort)
    return Model(name, settings, cohort, risks, inputs, predictor, own_columns=own_columns)


def _object_mappings(name: str, model: Any, study: Study, cohort: Cohort) -> list[ValueMapping]:
    """Maps each input to the values that the object's encoders, or a booster inside it, know."""
    settings = study.models[name]
    features = dict(zip(used_columns(model) or settings.features, settings.features, strict=True))
    names = dict(enumerate(column_names(model) or features))
    known: dict[str | None, list[Any]] = defaultdict(list)
    for column, values in known_values(model, names):
        known[column] = list(dict.fromkeys([*known[column], *values]))
    words = {value for value in known[None] if isinstance(value, str)}
    listed = {header_key(column): order for column, order in settings.categories.items()}
    columns = {
        column: InputColumn(
            cohort.table[feature], cohort.originals[feature], study, words, listed.get(header_key(column))
        )
        for column, feature in features.items()
    }
    if isinstance(model, RiskFunction) and (unclear := [own.name for own in columns.values() if own.may_be_text]):
        raise InputError(
            f"columns.{unclear[0]}.kind: {quote(unclear[0])} has numbers with a sign such as % or $, and a function "
            'could expect either the text or the numbers. Set `kind = "category"` for the text, or `"number"`.'
        )
    native: dict[str, ValueMapping] = {}
    not_encoded = {header_key(column): column for column in columns if not any(map(pd.notna, known[column]))}
    for step, unchanged in all_steps(model, names):
        if not (booster := booster_of(step)):
            continue
        # A step that cannot be followed may still pass a column on under its name.
        keys = (header_key(column.partition("__")[2] or column) for column in booster.feature_names_in_ or ())
        reached = {index: not_encoded[key] for index, key in enumerate(keys) if key in not_encoded}
        reached |= {index: column for index, column in unchanged.items() if column in columns}
        given = {index: replace(columns[reached[index]], direct=index in unchanged) for index in sorted(reached)}
        for index, mapping in booster.value_mappings(name, given).items():
            # An encoder in another member of an ensemble has its own spelling of a plain input.
            if mapping.dtype == "category" or index in booster.categories or not known[reached[index]]:
                native[reached[index]] = mapping
    _check_listed(name, study, [mapping for mapping in native.values() if mapping.dtype == "category"])
    return [native.get(column) or columns[column].mapping(known[column]) for column in columns]


def _check_listed(name: str, study: Study, categorical: list[ValueMapping]) -> None:
    used = {header_key(mapping.feature.name) for mapping in categorical}
    if unused := [column for column in study.models[name].categories if header_key(column) not in used]:
        raise InputError(
            f"models.{name}.categories: {quote(unused[0])} is not an input that reaches XGBoost or LightGBM as it "
            "is. Check its name, or remove it."
        )


def _object_predictor(
    name: str, model: Any, mappings: list[ValueMapping], positive: list[int], matrix: EncodedMatrix, study: Study
) -> FittedObject:
    features, names = study.models[name].features, column_names(model)
    # One that counts its columns but has no names for them was fitted on an array.
    all_names = names or (None if hasattr(model, "n_features_in_") else features)
    layout = Layout(dict(zip(used_columns(model) or features, mappings, strict=True)), all_names)

    def predict_proba(layout: Layout, rows: np.ndarray) -> Any:
        return model.predict_proba(layout.table(rows))

    scorer = Scorer(name, partial(predict_proba, layout), positive).checked([one.feature for one in mappings], matrix)
    # A function may hand its columns, by position, to a model that was fitted on them in another order.
    if names is None and all_names and (order := other_order(model, features)):
        reordered = replace(scorer, predict_proba=partial(predict_proba, replace(layout, all_names=order)))
        if (np.abs(reordered(matrix[:ROWS_COMPARED]) - scorer(matrix[:ROWS_COMPARED])) > SAME_WITHIN).any():
            raise InputError(
                f"models.{name}.features: the model takes its columns by position, and holds their names in "
                f"another order: {quote_some(order, len(order))}. List them so, or have it select them by name."
            )
    if isinstance(model, Booster) and model.missing_code is None:
        from generator.models.load.xgboost_missing import check_missing_code

        rows = matrix[:: 1 + len(matrix) * len(features) // CELLS_SEARCHED]
        check_missing_code(name, model, layout.table(rows[~np.isnan(scorer(rows))]), study)
    return FittedObject(model, layout, scorer, study.seed)

"""Fitting a supplied model to the cohort: its inputs, their spelling and its positive class."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
import pandas as pd

from generator.cohort.cohort import Cohort
from generator.errors import InputError
from generator.models import onnx_file
from generator.models.classes import positive_columns, risk_among
from generator.models.complaints import first_line
from generator.models.encoded import Encoded
from generator.models.estimators import is_xgboost
from generator.models.guarded import guard
from generator.models.introspection import (
    column_names,
    known_values,
    lightgbm_categories,
    members_of,
    steps_of,
    used_columns,
)
from generator.models.model import Model
from generator.models.onnx_check import runner
from generator.models.protocols import Predictor
from generator.models.spelling import Spelling, spell
from generator.models.supplied import FittedObject, Layout, OnnxGraph
from generator.models.xgboost_categories import completed, stored_categories
from generator.study.problems import quote
from generator.study.schema import Study


def supplied_model(name: str, origin: Any, study: Study, cohort: Cohort) -> Model:
    settings, is_graph = study.models[name], isinstance(origin, onnx.ModelProto)
    spellings = (_graph_spellings if is_graph else _object_spellings)(name, origin, study, cohort)
    inputs = [spelling.feature for spelling in spellings]
    own_columns = {own.feature.name: own.own_column for own in spellings if own.own_column is not None}
    matrix = Encoded.of(cohort.table.assign(**own_columns), inputs)
    classes = onnx_file.classes_of(origin) if is_graph else getattr(origin, "classes_", None)
    positive = positive_columns(name, classes, study, cohort)
    predictor = (_graph_predictor if is_graph else _object_predictor)(name, origin, spellings, positive, matrix, study)
    return Model(name, settings, cohort, matrix.in_batches(predictor.predict), inputs, predictor, None, own_columns)


def _own_names(estimator: Any, features: list[str]) -> list[str]:
    return used_columns(estimator) or features


def _object_spellings(name: str, estimator: Any, study: Study, cohort: Cohort) -> list[Spelling]:
    features = study.models[name].features
    names = _own_names(estimator, features)
    feature_of = dict(zip(names, features, strict=True))
    known: dict[str | None, list[Any]] = defaultdict(list)
    for own, values in known_values(estimator, dict(enumerate(column_names(estimator) or names))):
        if own in feature_of:
            original = cohort.originals[feature_of[own]]
            column = original.cells if original.typed else cohort.table[feature_of[own]]
            values = _whole_names(name, values, column, feature_of[own])
        known[own] = list(dict.fromkeys([*known[own], *values]))
    words = {value for value in known[None] if isinstance(value, str)}
    spellings = {
        own: spell(cohort.table[feature], cohort.originals[feature], known[own], study, other_words=words)
        for own, feature in feature_of.items()
    }
    return list((spellings | dict(_as_categoricals(name, estimator, spellings, known))).values())


def _as_categoricals(
    name: str, estimator: Any, spellings: dict[str, Spelling], known: dict[str | None, list[Any]]
) -> Iterator[tuple[str, Spelling]]:
    """LightGBM and XGBoost take their own categories only in pandas' categorical type."""
    *earlier, last = steps_of(estimator)
    if hasattr(last, "calibrated_classifiers_"):
        *earlier, last = *earlier, *steps_of(members_of(last)[0])
    names = list(spellings)
    typed = any(isinstance(own.dtype, pd.CategoricalDtype) for own in spellings.values())
    for place, order in ({} if earlier or typed else lightgbm_categories(last)).items():
        yield names[place], replace(spellings[names[place]], dtype=pd.CategoricalDtype(order))
    if is_xgboost(last):
        booster = last.get_booster()
        # XGBoost's own categories reach it unchanged, as the only step or through steps that keep their names.
        reached = [own.partition("__")[2] or own for own in booster.feature_names or ()] if earlier else names
        for own, kind, stored in zip(reached, booster.feature_types or (), stored_categories(last), strict=False):
            if kind == "c" and own in spellings:
                whole = stored and ([value for value in known[own] if not pd.isna(value)][: len(stored)] or stored)
                yield own, _for_xgboost(name, spellings[own], whole, alone=not earlier)


def _whole_names(name: str, order: list[Any], column: pd.Series, feature: str) -> list[Any]:
    whole = completed(order, column.dropna().unique().tolist())
    if whole is None and isinstance(column.dtype, pd.CategoricalDtype) and len(column.cat.categories) == len(order):
        return column.cat.categories.tolist()
    if whole is None:
        raise InputError(
            f"models.{name}: XGBoost saved only part of the names of the categories of {quote(feature)}, as it does "
            "when they have accents or other non-English letters. Pass `data=` with the column in the categorical "
            "type on which the model was fitted, or fit it on number codes."
        )
    return whole


def _for_xgboost(name: str, spelling: Spelling, order: list[Any] | None, *, alone: bool) -> Spelling:
    if order:
        # XGBoost 3.2 would silently score a category that it never saw as the next one in the alphabet.
        return replace(spelling, dtype=pd.CategoricalDtype(order), closed=True)
    if alone and spelling.has_text and not isinstance(spelling.dtype, pd.CategoricalDtype):
        raise InputError(
            f"models.{name}: the model knows the categories of {quote(spelling.feature.name)} only by number, and a "
            "guess at their order could give wrong risks. Give the column as those numbers, or fit the model on a "
            "DataFrame with XGBoost 3.1 or later, which saves their names."
        )
    return spelling


def _object_predictor(
    name: str, estimator: Any, spellings: list[Spelling], positive: list[int], matrix: Encoded, study: Study
) -> Predictor:
    features = study.models[name].features
    # One that counts its columns but has no names for them was fitted on an array.
    all_names = column_names(estimator) or (None if hasattr(estimator, "n_features_in_") else features)
    layout = Layout(spellings, _own_names(estimator, features), all_names)

    def run(rows: np.ndarray) -> np.ndarray:
        return risk_among(name, estimator.predict_proba(layout.table(rows)), positive)

    guarded = guard(name, run, [spelling.feature for spelling in spellings], matrix)
    return FittedObject(estimator, layout, positive, guarded, study.seed)


def _graph_spellings(name: str, graph: onnx.ModelProto, study: Study, cohort: Cohort) -> list[Spelling]:
    table = cohort.table[study.models[name].features]
    known = onnx_file.known_strings(graph, onnx_file.input_columns(name, graph, list(table)), table)
    return [
        spell(table[feature], cohort.originals[feature], known.get(place, []), study, is_text=place in known)
        for place, feature in enumerate(table)
    ]


def _graph_predictor(
    name: str, graph: onnx.ModelProto, spellings: list[Spelling], positive: list[int], matrix: Encoded, study: Study
) -> Predictor:
    columns = onnx_file.input_columns(name, graph, study.models[name].features)
    export = onnx_file.export_for(name, graph, columns, spellings, positive)
    try:
        session = runner(export)
    except Exception as error:  # onnxruntime's errors have no common class.
        raise InputError(f"models.{name}.file: onnxruntime cannot open it: {first_line(error)}.") from None
    inputs = [spelling.feature for spelling in spellings]
    return OnnxGraph(
        export, guard(name, lambda rows: risk_among(name, session(rows), positive), inputs, matrix), study.seed
    )

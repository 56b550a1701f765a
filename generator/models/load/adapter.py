"""Fitting a supplied model to the cohort: its inputs, their spelling and its positive class."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import onnx
import pandas as pd

from generator.cohort.cohort import Cohort
from generator.errors import InputError
from generator.models.errors import first_line
from generator.models.inputs import EncodedMatrix
from generator.models.load import onnx_file
from generator.models.load.boosters import booster_of
from generator.models.load.callables import other_order
from generator.models.load.category_mapping import Spelling, spell
from generator.models.load.classes import check_direction, positive_columns, risk_among
from generator.models.load.introspection import all_steps, column_names, known_values, used_columns
from generator.models.load.native_categories import Column, native_spellings
from generator.models.load.predictors import FittedObject, Layout, OnnxGraph
from generator.models.load.scores import between_tiers
from generator.models.load.scoring import ROWS_TOGETHER, SAME_WITHIN, Guarded, Run, guard
from generator.models.model import Model
from generator.models.onnx.runtime import runner, runtime_errors
from generator.models.protocols import Predictor
from generator.problems import quote, quote_some
from generator.study.schema import Study
from generator.values import header_key

# The most values among which a code for "missing" is looked for.
CELLS_SEARCHED = 20_000_000


def supplied_model(name: str, origin: Any, study: Study, cohort: Cohort) -> Model:
    settings, is_graph = study.models[name], isinstance(origin, onnx.ModelProto)
    spellings = (_graph_spellings if is_graph else _object_spellings)(name, origin, study, cohort)
    inputs = [spelling.feature for spelling in spellings]
    own_columns = {own.feature.name: own.own_column for own in spellings if own.own_column is not None}
    matrix = EncodedMatrix.of(cohort.table.assign(**own_columns), inputs)
    classes = onnx_file.classes_of(origin) if is_graph else getattr(origin, "classes_", None)
    positive = positive_columns(name, classes, study, cohort)
    predictor = (_graph_predictor if is_graph else _object_predictor)(name, origin, spellings, positive, matrix, study)
    risks = matrix.in_batches(predictor.predict)
    check_direction(name, classes, risks, study, cohort)
    settings = between_tiers(name, settings, risks, risks, cohort)
    return Model(name, settings, cohort, risks, inputs, predictor, None, own_columns)


def _own_names(estimator: Any, features: list[str]) -> list[str]:
    return used_columns(estimator) or features


def _object_spellings(name: str, estimator: Any, study: Study, cohort: Cohort) -> list[Spelling]:
    features = study.models[name].features
    feature_of = dict(zip(_own_names(estimator, features), features, strict=True))
    names = dict(enumerate(column_names(estimator) or feature_of))
    known: dict[str | None, list[Any]] = defaultdict(list)
    for own, values in known_values(estimator, names):
        known[own] = list(dict.fromkeys([*known[own], *values]))
    words = {value for value in known[None] if isinstance(value, str)}
    listed = {header_key(column): order for column, order in study.models[name].categories.items()}

    def column(own: str, *, direct: bool) -> Column:
        tidied, original = cohort.table[feature_of[own]], cohort.originals[feature_of[own]]
        speller = partial(spell, tidied, original, study=study, other_words=words)
        return Column(feature_of[own], tidied, original, speller, listed.get(header_key(own)), direct)

    native: dict[str, Spelling] = {}
    not_encoded = {header_key(own): own for own in feature_of if not any(map(pd.notna, known[own]))}
    for step, unchanged in all_steps(estimator, names):
        if booster := booster_of(step):
            # A step that cannot be followed may still pass a column on under its name.
            keys = (header_key(own.partition("__")[2] or own) for own in booster.feature_names_in_ or ())
            reached = {place: not_encoded[key] for place, key in enumerate(keys) if key in not_encoded}
            reached |= {place: own for place, own in unchanged.items() if own in feature_of}
            columns = {place: column(own, direct=place in unchanged) for place, own in sorted(reached.items())}
            for place, spelling in native_spellings(name, booster, columns).items():
                # An encoder in another member of an ensemble has its own spelling of a plain input.
                if spelling.dtype == "category" or place in booster.categories or not known[reached[place]]:
                    native[reached[place]] = spelling
    _check_listed(name, study, [spelling for spelling in native.values() if spelling.dtype == "category"])
    return [native.get(own) or column(own, direct=True).spell(known[own]) for own in feature_of]


def _check_listed(name: str, study: Study, categorical: list[Spelling]) -> None:
    used = {header_key(spelling.feature.name) for spelling in categorical}
    if unused := [column for column in study.models[name].categories if header_key(column) not in used]:
        raise InputError(
            f"models.{name}.categories: {quote(unused[0])} is not an input that reaches XGBoost or LightGBM as it "
            "is. Check its name, or remove it."
        )


def _object_predictor(
    name: str, estimator: Any, spellings: list[Spelling], positive: list[int], matrix: EncodedMatrix, study: Study
) -> Predictor:
    features = study.models[name].features
    # One that counts its columns but has no names for them was fitted on an array.
    all_names = column_names(estimator) or (None if hasattr(estimator, "n_features_in_") else features)
    layout = Layout(spellings, _own_names(estimator, features), all_names)

    def run(layout: Layout, rows: np.ndarray) -> np.ndarray:
        return risk_among(name, estimator.predict_proba(layout.table(rows)), positive)

    guarded = guard(name, partial(run, layout), [spelling.feature for spelling in spellings], matrix)
    if all_names == features and column_names(estimator) is None and (order := other_order(estimator, features)):
        _check_order(guarded, partial(run, replace(layout, all_names=order)), order, matrix[:ROWS_TOGETHER])
    if type(estimator).__name__ == "XGBoost" and estimator.missing is None:
        rows = matrix[:: 1 + len(matrix) * len(features) // CELLS_SEARCHED]
        _check_missing_code(name, estimator, rows[~np.isnan(guarded(rows))], layout, study)
    return FittedObject(estimator, layout, positive, guarded, study.seed)


def _check_order(guarded: Guarded, reordered: Run, order: list[str], rows: np.ndarray) -> None:
    """A function may hand its columns, by position, to a model that was fitted on them in another order."""
    risks = guarded(rows)
    if (np.abs(replace(guarded, run=reordered)(rows) - risks) > SAME_WITHIN).any():
        raise InputError(
            f"models.{guarded.name}.features: the model takes its columns by position, and holds their names in "
            f"another order: {quote_some(order, len(order))}. List them so, or have it select them by name."
        )


def _check_missing_code(name: str, model: Any, rows: np.ndarray, layout: Layout, study: Study) -> None:
    from generator.models.load.xgboost_missing import doubtful_code

    numbers = model.numbers(layout.table(rows))
    declared = pd.to_numeric(pd.Series(study.data.missing, dtype=object), errors="coerce").dropna().tolist()
    if found := doubtful_code(model, numbers, declared):
        code, place = found
        raise InputError(
            f"models.{name}.missing: {quote(layout.spellings[place].feature.name)} holds {code:g}, and XGBoost does "
            f"not save whether it was fitted to take that for a missing value. Set `missing = {code:g}` if it was"
            f'{", or on a sparse matrix" if code == 0 else ""}, and otherwise `missing = "none"`.'
        )


def _graph_spellings(name: str, graph: onnx.ModelProto, study: Study, cohort: Cohort) -> list[Spelling]:
    _check_listed(name, study, [])
    table = cohort.table[study.models[name].features]
    known = onnx_file.known_strings(graph, onnx_file.input_columns(name, graph, list(table)), table)
    return [
        spell(table[feature], cohort.originals[feature], known.get(place, []), study, is_text=place in known)
        for place, feature in enumerate(table)
    ]


def _graph_predictor(
    name: str,
    graph: onnx.ModelProto,
    spellings: list[Spelling],
    positive: list[int],
    matrix: EncodedMatrix,
    study: Study,
) -> Predictor:
    columns = onnx_file.input_columns(name, graph, study.models[name].features)
    export = onnx_file.export_for(name, graph, columns, spellings, positive)
    try:
        session = runner(export)
    except runtime_errors() as error:
        raise InputError(f"models.{name}.file: onnxruntime cannot open it: {first_line(error)}.") from None
    inputs = [spelling.feature for spelling in spellings]
    return OnnxGraph(
        export, guard(name, lambda rows: risk_among(name, session(rows), positive), inputs, matrix), study.seed
    )

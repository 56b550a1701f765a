"""From a study's model settings to scored Models.

The modules for supplied models import slow libraries, which a study of scores never needs, so they are imported late.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from generator.cohort.cohort import Cohort
from generator.errors import InputError
from generator.models.care import without_care
from generator.models.errors import first_line
from generator.models.inputs import Input
from generator.models.load.scores import check_threshold, model_from_scores
from generator.models.model import Model, training_rows
from generator.models.neural.assembly import network_learner, require_torch
from generator.models.train.learners import check_params, learner_named
from generator.problems import Problems, quote
from generator.study.checks import drivers_as_inputs
from generator.study.model_settings import NETWORKS
from generator.study.schema import Study

FEW_CATEGORIES, MOST_CATEGORIES = 30, 5_000


def open_models(study: Study, fitted: Mapping[str, Any]) -> tuple[Study, dict[str, Any]]:
    """Returns the study with supplied models' `features` filled in, and those models by name. It reads no data."""
    problems, settings, supplied = Problems(), dict(study.models), {}
    for name, model in study.models.items():
        with problems.gathered():
            check_threshold(name, model)
        with problems.gathered():
            if name in fitted or model.file:
                from generator.models.load.opening import features_of, open_model

                supplied[name] = open_model(name, model, fitted)
                settings[name] = model.model_copy(update={"features": features_of(name, supplied[name], study)})
            elif given := [key for key in ("categories", "missing", "rounds") if getattr(model, key) not in (None, {})]:
                raise InputError(f"models.{name}.{given[0]}: this applies only to a saved or fitted model; remove it.")
            elif model.train in NETWORKS:
                require_torch(name, model.train)
            elif model.train and model.params:
                check_params(name, model.train, model.params)
    study = study.model_copy(update={"models": settings})
    # Only now are a saved model's own inputs known.
    problems += drivers_as_inputs(study.model_dump())
    problems.report()
    return study, supplied


def assemble_models(study: Study, cohort: Cohort, supplied: Mapping[str, Any]) -> dict[str, Model]:
    """Trains the models that need it, and scores the cohort with each.

    Care follows the flags of the models that exist already, so the others are trained once it is allowed for.
    """
    if not study.data.treated:
        return _assembled(study.models, study, cohort, supplied)
    existing = [name for name, settings in study.models.items() if name in supplied or settings.scores]
    made = _assembled(existing, study, cohort, supplied)
    cohort = without_care(study, cohort, made)
    trained = _assembled((name for name in study.models if name not in made), study, cohort, supplied)
    models = {name: trained.get(name) or replace(made[name], cohort=cohort) for name in study.models}
    if unjudged := [name for name, model in models.items() if not model.evaluated.any()]:
        raise InputError(
            f"models.{unjudged[0]}: every held-out patient with a score was treated, so it cannot be judged."
        )
    return models


def _assembled(names: Iterable[str], study: Study, cohort: Cohort, supplied: Mapping[str, Any]) -> dict[str, Model]:
    problems, models = Problems(), {}
    for name in names:
        settings = study.models[name]
        with problems.gathered():
            if name in supplied:
                from generator.models.load.adapter import supplied_model

                models[name] = supplied_model(name, supplied[name], study, cohort)
            elif settings.scores:
                models[name] = model_from_scores(name, study, cohort)
            else:
                models[name] = _trained_model(name, study, cohort)
            if not models[name].evaluated.any():
                raise InputError(
                    f"models.{name}: no held-out row has both a score and the outcome {quote(settings.outcome)}, so "
                    "there is nothing to evaluate. Check those columns, and [split]."
                )
    problems.report()
    return models


def _trained_model(name: str, study: Study, cohort: Cohort) -> Model:
    settings = study.models[name]
    rows, outcome = training_rows(cohort, settings), cohort.outcomes[settings.outcome]
    if len(np.unique(outcome.values[rows])) < 2:
        raise InputError(
            f"models.{name}: {'all' if outcome.event[rows].any() else 'none'} of the {rows.sum():,} training rows have "
            f"the outcome {quote(settings.outcome)}, so there is nothing to learn. Check its definition, and [split]."
        )
    # A column at a time, since the training rows of a wide table would be a copy of half of it.
    inputs = [Input.of(cohort.table[feature][rows], study.column(feature).kind) for feature in settings.features]
    _check_categories(name, cohort.table, rows, inputs)
    if settings.train in NETWORKS:
        learner, series = network_learner(name, study, cohort, inputs, rows)
    else:
        learner, series = learner_named(str(settings.train), inputs, settings.params), ()
    untrained = Model(name, settings, cohort, np.empty(0), inputs, numbered=settings.train in NETWORKS, series=series)
    matrix = untrained.matrix
    try:
        predictor = learner.fit(matrix.take(rows), outcome.values[rows], outcome.weights[rows], study.seed)
    except (ValueError, TypeError) as error:
        key = "params" if settings.params else "features"
        raise InputError(f"models.{name}.{key}: {settings.train} cannot be trained: {first_line(error)}.") from None
    return replace(untrained, scores=matrix.in_batches(predictor.predict), predictor=predictor, learner=learner)


def _check_categories(name: str, table: pd.DataFrame, rows: np.ndarray, inputs: list[Input]) -> None:
    """Refuses to learn from a column whose values seldom recur."""
    problems = Problems()
    for feature in inputs:
        if (count := len(feature.categories or ())) <= FEW_CATEGORIES:
            continue
        column = table[feature.name][rows]
        if count > MOST_CATEGORIES or (column.value_counts() == 1).sum() > column.count() / 2:
            problems.append(
                f"models.{name}.features: `{feature.name}` has {count:,} different values in {column.count():,} "
                "training rows, like an id or free text. Leave it out, or group its values."
            )
    problems.report()

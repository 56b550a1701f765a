"""From a study's model settings to scored Models."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from generator.cohort.cohort import Cohort
from generator.errors import InputError
from generator.models.errors import first_line
from generator.models.inputs import check_categories, describe, describe_inputs
from generator.models.load.files import load_model
from generator.models.load.scores import check_threshold, read_scores
from generator.models.model import Model, training_rows
from generator.problems import Problems, quote
from generator.study.checks import drivers_as_inputs
from generator.study.schema import NETWORKS, Study

# The modules for trained and supplied models import slow libraries, which a study of scores never needs.


def open_models(study: Study, fitted: Mapping[str, Any]) -> tuple[Study, dict[str, Any]]:
    """Before the cohort is read: the supplied models by name, and the study with their `features` filled in."""
    problems, settings, supplied = Problems(), dict(study.models), {}
    for name, model in study.models.items():
        with problems.gathered():
            check_threshold(name, model)
        with problems.gathered():
            if name in fitted or model.file:
                from generator.models.load.features import checked_model, features_of

                if model.scale != "probability":
                    raise InputError(
                        f"models.{name}.scale: a model gives probabilities. Remove `scale`, or use `scores`."
                    )
                origin = load_model(name, model.file) if model.file and name not in fitted else fitted[name]
                supplied[name] = checked_model(name, origin, study)
                settings[name] = model.model_copy(update={"features": features_of(name, supplied[name], study)})
            elif given := [key for key in ("categories", "missing", "rounds") if getattr(model, key) not in (None, {})]:
                raise InputError(f"models.{name}.{given[0]}: this applies only to a saved or fitted model; remove it.")
            elif model.train in NETWORKS:
                from generator.models.neural.assembly import require_torch

                require_torch(name, model.train)
            elif model.train:
                from generator.models.train.learners import check_params

                check_params(name, model.train, model.params)
    study = study.model_copy(update={"models": settings})
    # Only now are a saved model's own inputs known.
    problems += drivers_as_inputs(study.model_dump())
    problems.report()
    return study, supplied


def assemble_models(study: Study, cohort: Cohort, supplied: Mapping[str, Any]) -> dict[str, Model]:
    problems, models = Problems(), {}
    for name, settings in study.models.items():
        with problems.gathered():
            if name in supplied:
                from generator.models.load.adapter import supplied_model

                models[name] = supplied_model(name, supplied[name], study, cohort)
            else:
                models[name] = (_from_scores if settings.scores else _trained)(name, study, cohort)
            if not models[name].evaluated.any():
                raise InputError(
                    f"models.{name}: no held-out row has both a score and the outcome {quote(settings.outcome)}, so "
                    "there is nothing to evaluate. Check those columns, and [split]."
                )
    problems.report()
    return models


def _from_scores(name: str, study: Study, cohort: Cohort) -> Model:
    settings, scores = read_scores(name, study.models[name], cohort)
    return Model(name, settings, cohort, scores, describe_inputs(cohort.table, settings.features, study))


def _trained(name: str, study: Study, cohort: Cohort) -> Model:
    settings = study.models[name]
    assert settings.train is not None
    rows, outcome = training_rows(cohort, settings), cohort.outcomes[settings.outcome].values
    if len(np.unique(outcome[rows])) < 2:
        raise InputError(
            f"models.{name}: {'all' if outcome[rows].any() else 'none'} of the {rows.sum():,} training rows have the "
            f"outcome {quote(settings.outcome)}, so there is nothing to learn. Check its definition, and [split]."
        )
    # A column at a time, since the training rows of a wide table would be a copy of half of it.
    inputs = [describe(cohort.table[own][rows], own, study.column(own).kind) for own in settings.features]
    check_categories(name, cohort.table.loc[rows, [own.name for own in inputs if own.categories]], inputs)
    if settings.train in NETWORKS:
        from generator.models.neural.assembly import network_learner

        learner, series = network_learner(name, study, cohort, inputs, rows)
    else:
        from generator.models.train.learners import learner_named

        learner, series = learner_named(settings.train, inputs, settings.params), ()
    untrained = Model(name, settings, cohort, np.empty(0), inputs, numbered=settings.train in NETWORKS, series=series)
    matrix = untrained.matrix
    try:
        predictor = learner.fit(
            matrix.take(rows), outcome[rows], cohort.outcomes[settings.outcome].weights[rows], study.seed
        )
    except (ValueError, TypeError) as error:
        key = "params" if settings.params else "features"
        raise InputError(f"models.{name}.{key}: {settings.train} cannot be trained: {first_line(error)}.") from None
    return replace(untrained, scores=matrix.in_batches(predictor.predict), predictor=predictor, learner=learner)

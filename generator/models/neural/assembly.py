"""From a study's settings to a network's learner. Of this package, only this module is imported without PyTorch."""

from importlib.util import find_spec

import numpy as np
import pandas as pd

from generator.cohort.cohort import Cohort
from generator.errors import InputError
from generator.models.inputs import Input
from generator.models.protocols import Learner
from generator.problems import quote, quote_some
from generator.study import model_settings
from generator.study.model_settings import DRIVERS, NETWORKS, LstmParams
from generator.study.schema import Study
from generator.timeseries.signs import sign_named, signs_of
from generator.values import is_among

# In training: with the outcome, without it, with a driver, and with each variable that is read.
FEWEST_PEOPLE = 20
# The part of a sequence model's explanation that belongs to no one variable.
TIMES = "Times of the readings"


def require_torch(name: str, kind: str) -> None:
    if find_spec("torch") is None:
        raise InputError(
            f"models.{name}.train: `{kind}` needs PyTorch, which is not installed. Run `pip install torch`, "
            "or choose another learner, such as `xgboost`."
        )


def network_learner(
    name: str, study: Study, cohort: Cohort, inputs: list[Input], training: np.ndarray
) -> tuple[Learner, tuple[str, ...]]:
    """Returns the learner, and the parts that its explanations have beyond the inputs."""
    from generator.models.neural.inputs import Sequences
    from generator.models.neural.training import NetworkLearner

    settings = study.models[name]
    outcome = cohort.outcomes[settings.outcome].values
    fewest = min(len(np.unique(cohort.people[training & (outcome == side)])) for side in (0, 1))
    if fewest < FEWEST_PEOPLE:
        raise InputError(
            f"models.{name}.train: a network needs {FEWEST_PEOPLE} training patients with the outcome and as many "
            f'without, since some are set aside to stop it; one side has {fewest}. Use `train = "logistic"`.'
        )
    params = NETWORKS[str(settings.train)].model_validate(settings.params)
    sequences = None
    if isinstance(params, LstmParams):
        variables, window = _variables_and_window(name, cohort, training)
        sequences = Sequences.of(cohort.readings, len(cohort), variables, window, params.steps)
    drivers = _checked_drivers(name, cohort, settings) if settings.driver else None
    weight = settings.driver.weight if settings.driver else 0.0
    series = _series_names(sequences.variables, study, settings.features) if sequences else ()
    return NetworkLearner(inputs, params, cohort.people, sequences, drivers, weight), series


def _variables_and_window(name: str, cohort: Cohort, training: np.ndarray) -> tuple[list[str], float]:
    """Returns the variables that an LSTM reads, and how many hours back."""
    if cohort.readings is not None:
        seen = cohort.readings[training[cohort.readings["row"]]]
        counts = pd.Series(cohort.people[seen["row"]]).groupby(seen["variable"].array, observed=True).nunique()
        # A rare variable teaches nothing, and its name would reach the public edition.
        if variables := sorted(counts.index[counts >= FEWEST_PEOPLE]):
            return variables, max(float(np.ceil(seen["hours"].max())), 1.0)
    raise InputError(
        f"models.{name}.train: `lstm` learns from readings over time, and no variable has them for {FEWEST_PEOPLE} "
        'training patients. Set `data.source` to `vitals` or `physionet-2012`, or use `train = "network"`.'
    )


def _series_names(variables: list[str], study: Study, features: list[str]) -> tuple[str, ...]:
    """Names each variable as a reader knows it, with a number if two parts would otherwise share a name."""
    signs = signs_of(study)
    names = [*(f"{sign_named(variable, signs).label} readings" for variable in variables), TIMES]
    clashes = len({*names, *features}) < len(names) + len(features)
    return tuple(f"{name} ({number})" if clashes else name for number, name in enumerate(names, start=1))


def recorded_drivers(cohort: Cohort, settings: model_settings.Model) -> np.ndarray:
    """Returns what drove each row's outcome, as a position in DRIVERS: -1 if it has no label, or had no outcome."""
    assert settings.driver is not None
    column = cohort.table[settings.driver.column]
    codes = np.select([is_among(column, [driver]).to_numpy() for driver in DRIVERS], range(len(DRIVERS)), -1)
    return np.where(cohort.outcomes[settings.outcome].event, codes, -1)


def _checked_drivers(name: str, cohort: Cohort, settings: model_settings.Model) -> np.ndarray:
    assert settings.driver is not None
    codes, key = recorded_drivers(cohort, settings), f"models.{name}.driver.column"
    column = cohort.table[settings.driver.column]
    others = column[cohort.outcomes[settings.outcome].event & (codes < 0)].dropna()
    if len(others):
        raise InputError(
            f"{key}: {quote(column.name)} should hold {quote_some(DRIVERS)} or nothing, but has "
            f"{quote_some(others.unique())}. Recode those values, or list them in `data.missing`."
        )
    labelled = ~cohort.held_out & (codes >= 0)
    people, kinds = len(np.unique(cohort.people[labelled])), len(np.unique(codes[labelled]))
    if people < FEWEST_PEOPLE or kinds < 2:
        sameness = ", and always the same one" if kinds == 1 else ""
        raise InputError(
            f"{key}: {quote(column.name)} gives a driver for {people:,} of the training patients who had the outcome"
            f"{sameness}. Learning it takes at least {FEWEST_PEOPLE}, with two "
            "drivers among them. Label more, or remove `driver`."
        )
    return codes

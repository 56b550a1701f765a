"""From a study's settings to a network's learner."""

from importlib.util import find_spec

import numpy as np
import pandas as pd

from generator.cohort.cohort import Cohort
from generator.errors import InputError
from generator.models.inputs import Input
from generator.models.neural.drivers import checked_drivers
from generator.models.neural.sequences import Sequences
from generator.models.protocols import Learner
from generator.study.schema import NETWORKS, LstmParams, Study
from generator.timeseries.signs import sign_named, signs_of

# In training: with the outcome, without it, and with each variable that is read.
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
    """The learner, and the parts that its explanations have beyond the inputs."""
    settings = study.models[name]
    outcome = cohort.outcomes[settings.outcome].values
    fewest = min(len(np.unique(cohort.people[training & (outcome == side)])) for side in (0, 1))
    if fewest < FEWEST_PEOPLE:
        raise InputError(
            f"models.{name}.train: a network needs {FEWEST_PEOPLE} training patients with the outcome and as many "
            f'without, since some are set aside to stop it; one side has {fewest}. Use `train = "logistic"`.'
        )
    params = NETWORKS[str(settings.train)].model_validate(settings.params)
    sequences = _sequences(name, cohort, training, params.steps) if isinstance(params, LstmParams) else None
    drivers = checked_drivers(name, cohort, settings) if settings.driver else None
    from generator.models.neural.training import NetworkLearner

    weight = settings.driver.weight if settings.driver else 0.0
    series = _series(sequences.variables, study, settings.features) if sequences else ()
    return NetworkLearner(inputs, params, cohort.people, sequences, drivers, weight), series


def _sequences(name: str, cohort: Cohort, training: np.ndarray, steps: int) -> Sequences:
    variables = [] if cohort.readings is None else _common_variables(cohort.readings, cohort.people, training)
    if not variables:
        raise InputError(
            f"models.{name}.train: `lstm` learns from readings over time, and no variable has them for {FEWEST_PEOPLE} "
            'training patients. Set `data.source` to `vitals` or `physionet-2012`, or use `train = "network"`.'
        )
    assert cohort.readings is not None
    window = np.ceil(cohort.readings["hours"][training[cohort.readings["row"]]].max())
    return Sequences.of(cohort.readings, len(cohort), variables, max(float(window), 1.0), steps)


def _common_variables(readings: pd.DataFrame, people: np.ndarray, training: np.ndarray) -> list[str]:
    """A rare variable teaches nothing, and its name would reach the public edition."""
    seen = readings[training[readings["row"]]]
    counts = pd.Series(people[seen["row"]]).groupby(seen["variable"].array, observed=True).nunique()
    return sorted(counts.index[counts >= FEWEST_PEOPLE])


def _series(variables: list[str], study: Study, features: list[str]) -> tuple[str, ...]:
    """They are named as a reader knows them, unless two parts would then share a name."""
    signs = signs_of(study)
    names = [*(f"{sign_named(variable, signs).label} readings" for variable in variables), TIMES]
    clashes = len({*names, *features}) < len(names) + len(features)
    return tuple(f"{name} ({number})" if clashes else name for number, name in enumerate(names, start=1))

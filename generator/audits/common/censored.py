"""The figures that need no outcome, in which censored patients count for themselves."""

from dataclasses import replace

import numpy as np

from generator.audits.common.subgroups import Partition, flag_rates, sample_of, scored_cells
from generator.cohort.cohort import Cohort
from generator.models.model import Model
from generator.stats.intervals import divide
from generator.stats.measures import Measures

HANDFUL, MOST_FOR_EACH = 15, 3


def with_censored(model: Model, partition: Partition, measures: Measures) -> Measures:
    """Returns the measures with the flag rate of all scored patients and, under follow-up, their mean risk.

    Observed ÷ expected is then the Kaplan-Meier or Aalen-Johansen risk over the mean of everyone's predicted risks.
    """
    outcome = model.outcome
    if not outcome.censored.any():
        return measures
    measures = measures.given(flag_rate=flag_rates(model, partition))
    follow_up = outcome.follow_up
    if follow_up is None or not model.probabilities:
        return measures
    cells, rows = scored_cells(model, partition)
    stood_for = rows & ~follow_up.set_aside
    cells = cells.of(stood_for[rows])
    risk = Measures(replace(sample_of(model, stood_for), weights=cells.weights), cells).mean_risk
    risk = risk.where(~np.isnan(measures["prevalence"].value))
    ratio = measures.observed_to_expected.over(divide(risk.value, measures.cells.average(measures.sample.risks)))
    return measures.given(mean_risk=risk, observed_to_expected=ratio)


def rests_on_a_handful(model: Model, partition: Partition, cohort: Cohort | None = None) -> np.ndarray:
    """Returns the cells in which a handful of untreated patients must stand for most of the flagged ones."""
    if model.cohort.care is None:
        return np.zeros(partition.cells.count, dtype=bool)
    cells, rows = scored_cells(model, partition, cohort)
    flagged, untreated = (cells.persons(own[rows]) for own in (model.flagged, model.flagged & model.evaluated))
    return (untreated < HANDFUL) & (flagged > MOST_FOR_EACH * untreated)

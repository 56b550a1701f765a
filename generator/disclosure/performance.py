"""What the remaining rules share."""

from typing import Any

import numpy as np

from generator.disclosure.gate import Gate
from generator.models.model import Model
from generator.stats import measures, rounding

LIMITS = ("estimate", "low", "high")


def has_few_scores(model: Model) -> bool:
    return measures.has_few_scores(model.scores[model.evaluated])


def mean_risk(gate: Gate, exact: list[Any], rows: Any, shown: Any, few_scores: Any) -> rounding.Triple:
    return gate.round.mean_risk(*exact, rows=rows, shown=shown, varied=np.logical_not(few_scores))

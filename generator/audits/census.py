"""Who is in the cohort, what became of every row, and what each model is."""

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext
from generator.audits.common.subgroups import partitions
from generator.core.tables import stack
from generator.models.model import Model


def run(context: AuditContext) -> list[pd.DataFrame]:
    models = list(context.models.values())
    return [
        stack([_row_counts(model) for model in models]),
        stack([frame for model in models for frame in _groups(model)]),
        pd.DataFrame([_facts(model) for model in models]),
    ]


def fates(model: Model) -> dict[str, np.ndarray]:
    """Each row of the cohort has exactly one."""
    known, held_out, immature = model.outcome.known, model.cohort.held_out, model.cohort.immature
    return {
        **({"immature": immature} if immature.any() else {}),
        "no_outcome": ~known & ~immature,
        "trained": known & ~held_out,
        "no_score": known & held_out & np.isnan(model.scores),
        "evaluated": model.evaluated,
    }


def _row_counts(model: Model) -> pd.DataFrame:
    cohort = model.cohort
    counts = {"read": len(cohort) + cohort.rows_excluded, "excluded": cohort.rows_excluded}
    counts |= {fate: int(rows.sum()) for fate, rows in fates(model).items()}
    return pd.DataFrame({"model": model.name, "step": counts.keys(), "n": counts.values()})


def _groups(model: Model) -> list[pd.DataFrame]:
    everyone = np.ones(len(model.cohort), dtype=bool)
    return [
        partition.frame(
            model.name,
            is_reference=np.arange(partition.cells.count) == partition.reference,
            n=partition.cells.rows(),
            people=partition.cells.persons(),
            share=partition.cells.total() / model.cohort.weights.sum(),
            **{fate: partition.cells.rows(rows) for fate, rows in fates(model).items()},
        )
        for partition in partitions(model.cohort, everyone)
    ]


def _facts(model: Model) -> dict[str, object]:
    return {
        "model": model.name,
        "outcome": model.settings.outcome,
        "method": model.predictor.description if model.predictor else "",
        "trained_here": model.learner is not None,
        "probabilities": model.probabilities,
        "flag_top": model.settings.flag.top or np.nan,
        "threshold": model.cut.score,
    }


AUDIT = Audit("Counting patients", ("row_counts", "groups", "models"), run)

"""Which inputs move each score, and which matter most overall."""

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.common.subgroups import partitions
from generator.audits.page_paths import patient_page_paths
from generator.cohort.rows import lottery
from generator.core.tables import stack
from generator.models.explain.explanation import Explanation, explain
from generator.models.model import Model

LEADING_COLUMNS = ("id", "model", "unit", "baseline")


def column_for(feature: str) -> str:
    """An input may be called `unit` or `model`, like one of a row-level table's own columns."""
    return f"{feature} (input)" if feature in LEADING_COLUMNS else feature


def run(context: AuditContext) -> list[pd.DataFrame]:
    contributions, importance = [], []
    for model in context.models.values():
        if model.predictor is not None:
            explanation = explain(model, _priority(model, context))
            contributions.append(_contributions(model, explanation))
            importance.append(_importance(model, explanation))
    if not contributions:
        raise CannotRun("Scores alone cannot be explained: that needs the model.", 'file = "model.onnx"')
    return [stack(contributions), stack(importance)]


def _priority(model: Model, context: AuditContext) -> np.ndarray:
    """If not every row can be explained: those with a page, then those evaluated, and among them by lot."""
    has_page = (patient_page_paths(context) != "").to_numpy()
    return 2 * has_page + model.evaluated + lottery(context.cohort.ids, context.study.seed, "explanations")


def _contributions(model: Model, explanation: Explanation) -> pd.DataFrame:
    leading = (model.cohort.ids, model.name, explanation.unit, explanation.baseline)
    columns = [column_for(name) for name in model.parts]
    values = dict(zip(columns, explanation.values.T, strict=True))
    return pd.DataFrame(dict(zip(LEADING_COLUMNS, leading, strict=True)) | values, copy=False)


def _importance(model: Model, explanation: Explanation) -> pd.DataFrame:
    rows = model.evaluated & ~np.isnan(explanation.baseline)
    cells = next(partitions(model.cohort, rows)).cells
    sizes = [cells.mean(np.abs(values.compress(rows), dtype=float)) for values in explanation.values.T]
    return pd.DataFrame(
        {
            "model": model.name,
            "feature": model.parts,
            "importance": [size.value[0] for size in sizes],
            "low": [np.maximum(size.low[0], 0) for size in sizes],
            "high": [size.high[0] for size in sizes],
            "unit": explanation.unit,
            "method": explanation.method,
        }
    ).sort_values("importance", ascending=False, kind="stable")


AUDIT = Audit("Explaining each score", ("contributions", "importance"), run)

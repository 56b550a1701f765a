"""The models as ONNX: the check of each export, and what the what-if form needs to rerun the primary one."""

import base64
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.counterfactuals import encoded_value, trust_attributes
from generator.cohort.cohort import Attribute
from generator.core.columns import Label
from generator.core.tables import ModelRow
from generator.models.model import Model


class OnnxCheck(ModelRow, table="onnx_checks", public=True):
    """How closely each ONNX copy matches its model."""

    largest_difference: Label[float]


def run(context: AuditContext) -> list[pd.DataFrame]:
    checks = [
        OnnxCheck(model=name, largest_difference=model.export.largest_difference)
        for name, model in context.models.items()
        if model.export
    ]
    if checks:
        return [OnnxCheck.frame(checks)]
    if any(model.predictor for model in context.models.values()):
        raise CannotRun("No model has an ONNX copy that gives the same risks.", 'file = "model.onnx"')
    raise CannotRun("Scores alone cannot be run again: that needs the model.", 'file = "model.onnx"')


def _rounded_up(context: AuditContext, table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(largest_difference=np.ceil(table["largest_difference"] * 1e6) / 1e6)


def what_if_model(context: AuditContext) -> dict[str, Any] | None:
    """Returns the primary model as the browser takes it, or None if it cannot be run again."""
    model, study = context.primary, context.study
    if model.export is None:
        return None
    export = model.export.export
    references = [_reference(model, own, bool(study.groups[own.name].bins)) for own in trust_attributes(model, study)]
    return {
        "graph": base64.b64encode(export.graph).decode(),
        "feeds": [asdict(feed) for feed in export.feeds],
        "output": export.output,
        "positive": export.positive,
        "refused": model.export.refused,
        "cut": asdict(model.cut),
        "tolerance": 2 * model.export.largest_difference,
        "references": references,
        "knownRange": model.learner is not None,
        "inputs": [
            {
                "name": feature.name,
                "categories": feature.categories,
                "low": _number(feature.low),
                "high": _number(feature.high),
                "seenMissing": feature.seen_missing,
            }
            for feature in model.inputs
        ],
    }


def _reference(model: Model, attribute: Attribute, is_banded: bool) -> dict[str, Any]:
    """A value that already belongs to the reference group is kept, as in the audit."""
    column, value = encoded_value(model, attribute, attribute.reference)
    members = model.matrix[attribute.codes == attribute.reference, column]
    kept = [np.nanmin(members), np.nanmax(members)] if is_banded else np.unique(members)
    return {"input": column, "value": _number(value), "range" if is_banded else "values": list(map(_number, kept))}


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


AUDIT = Audit("Checking the ONNX exports", (OnnxCheck,), run, for_public={OnnxCheck: _rounded_up})

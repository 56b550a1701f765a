"""The models as ONNX: the check of each export, and what the what-if form needs to rerun the primary one."""

import base64
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.audits.counterfactuals import encoded_value, trust_attributes


def run(context: AuditContext) -> list[pd.DataFrame]:
    checked = {name: model.export for name, model in context.models.items() if model.export}
    if not checked:
        if any(model.predictor for model in context.models.values()):
            raise CannotRun("No model has an ONNX copy that gives the same risks.", 'file = "model.onnx"')
        raise CannotRun("Scores alone cannot be run again: that needs the model.", 'file = "model.onnx"')
    return [
        pd.DataFrame({"model": checked.keys(), "largest_difference": [c.largest_difference for c in checked.values()]})
    ]


def what_if_model(context: AuditContext) -> dict[str, Any] | None:
    """The primary model as the browser takes it, or None if it cannot be run again."""
    model, study = context.primary, context.study
    if model.export is None:
        return None
    export = model.export.export
    references = []
    for attribute in trust_attributes(model, study):
        column, value = encoded_value(model, attribute, attribute.reference)
        members = model.matrix[attribute.codes == attribute.reference, column]
        # A value that already belongs to the reference group is kept, as in the audit.
        kept = [np.nanmin(members), np.nanmax(members)] if study.groups[attribute.name].bins else np.unique(members)
        references.append(
            {
                "input": column,
                "value": _number(value),
                "range" if study.groups[attribute.name].bins else "values": [_number(v) for v in kept],
            }
        )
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


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


AUDIT = Audit("Checking the ONNX exports", ("onnx_checks",), run)

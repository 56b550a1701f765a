"""What a patient's page needs of their readings, when the model is a sequence model."""

import json

import numpy as np
import pandas as pd

from generator.audits.common.context import AuditContext
from generator.audits.page_paths import patient_page_paths
from generator.dtypes import TEXT
from generator.models.onnx.runtime import ROWS_A_BATCH
from generator.timeseries.signs import sign_named, signs_of


def reading_texts(context: AuditContext) -> dict[str, pd.Categorical]:
    """For each of the first model's series, what the patient had, such as "12 taken, the last 88 mmHg"."""
    if not context.primary.series:
        return {}
    readings, everyone, signs = context.cohort.readings, pd.RangeIndex(len(context.cohort)), signs_of(context.study)
    assert readings is not None
    *names, times = context.primary.series
    found = readings.groupby(["variable", "row"], observed=True)["hours"].agg(["size", "idxmin"])
    texts = {}
    for name, variable in zip(names, context.primary.predictor.sequences.variables, strict=True):  # type: ignore[union-attr]
        own, sign = found.loc[variable], sign_named(variable, signs)
        codes, pairs = pd.MultiIndex.from_arrays([own["size"], readings["value"][own["idxmin"]]]).factorize()
        words = [_text(count, last, sign.unit, sign.kind) for count, last in pairs]
        texts[name] = pd.Categorical(pd.Series(np.array(words)[codes], own.index).reindex(everyone, fill_value="none"))
    moments = readings.groupby("row", observed=True)["hours"].nunique().reindex(everyone, fill_value=0)
    return texts | {times: pd.Categorical(moments.astype(TEXT) + " in all")}


def _text(count: int, last: float, unit: str, kind: str) -> str:
    if kind == "presence":
        return f"{count:,}"
    value = f"{last:,.6g}{'' if unit == '%' else ' '}{unit}".strip().replace("-", "−")
    return f"one, of {value}" if count == 1 else f"{count:,} taken, the last {value}"


def held_summaries(context: AuditContext) -> np.ndarray | None:
    """The network's summary of the readings of each patient with a page, as JSON. The what-if form holds it fixed."""
    model = context.primary
    summarise = model.export.export.summarise if model.series and model.export else None
    if summarise is None:
        return None
    rows, texts = np.flatnonzero(patient_page_paths(context) != ""), np.full(len(context.cohort), "[]", dtype=object)
    for start in range(0, len(rows), ROWS_A_BATCH):
        batch = rows[start : start + ROWS_A_BATCH]
        texts[batch] = [
            json.dumps(summary, separators=(",", ":")) for summary in summarise(model.matrix[batch]).tolist()
        ]
    return texts

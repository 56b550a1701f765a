"""What a patient's page shows of their record: their groups, their inputs and their readings over time."""

import json
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd

from generator.audits.common.context import Audit, AuditContext, CannotRun
from generator.cohort.rows import lottery
from generator.core.tables import Row, stack
from generator.dtypes import TEXT
from generator.models.onnx.runtime import ROWS_A_BATCH
from generator.timeseries.signs import Sign, sign_named, signs_of

NO_READINGS = CannotRun("The study has no readings over time.", 'source = "vitals"')
# Two columns of `records` that only the what-if form reads.
TIE_BREAK, READINGS_SUMMARY = "tie-break", "summary of the readings"


class Role(StrEnum):
    """A column of `records` holds a group, or one of three kinds of input."""

    GROUP = "group"
    NUMBER = "number"
    CATEGORY = "category"
    READINGS = "readings"


class Record(Row, table="records", study_columns=True):
    """Each patient’s groups and inputs."""

    id: str


class RecordColumn(Row, table="record_columns"):
    """Which group or input each of those columns holds."""

    role: Role
    name: str
    column: str


class Reading(Row, table="readings"):
    """The readings over time of each patient who has a page."""

    id: str
    variable: str
    hours: float
    value: float


class ReadingVariable(Row, table="reading_variables"):
    """The label, unit and spread of each kind of reading."""

    variable: str
    label: str
    unit: str
    kind: str
    spread: float  # the interquartile range
    window: float


class Attention(Row, table="attention"):
    """The share of a sequence model’s attention at each step of each patient’s readings."""

    id: str
    model: str
    hours: float
    weight: float


def has_page(context: AuditContext) -> np.ndarray:
    """Returns which rows get a page of their own. A sample is drawn from the held-out rows first."""
    wanted, held_out = context.study.site.patients, context.cohort.held_out
    if not context.study.shows("patients"):
        return np.zeros_like(held_out)
    if isinstance(wanted, str):
        return held_out | (wanted == "all")
    return (lottery(context.cohort.ids, context.study.seed, "pages") - held_out).argsort().argsort() < wanted


def column_for(feature: str) -> str:
    """Returns an input's column in a table of patients, renaming one that is called like the table's own columns."""
    return f"{feature} (input)" if feature in ("id", "model", "unit", "baseline") else feature


def _records(context: AuditContext) -> list[pd.DataFrame]:
    cohort, model = context.cohort, context.primary
    columns: dict[str, Any] = {"id": cohort.ids}
    index = []

    def add(role: Role, name: str, column: str, values: Any) -> None:
        columns[column] = values
        index.append(RecordColumn(role=role, name=name, column=column))

    for name, attribute in cohort.attributes.items():
        add(Role.GROUP, name, f"group: {name}", attribute.row_groups)
    for feature in model.inputs:
        role, values = Role.NUMBER if feature.categories is None else Role.CATEGORY, model.table[feature.name]
        # This table outlives the cohort, and as text each column takes fifteen times the memory.
        add(role, feature.name, column_for(feature.name), values.astype("category") if values.dtype == TEXT else values)
    if model.series:
        for name, texts in _described_readings(context).items():
            add(Role.READINGS, name, name, texts)
        if model.export and model.export.export.summarise:
            columns[READINGS_SUMMARY] = _network_summaries(context, model.export.export.summarise)
    columns[TIE_BREAK] = cohort.tie_breaks
    return [pd.DataFrame(columns, copy=False), RecordColumn.frame(index)]


def _described_readings(context: AuditContext) -> dict[str, pd.Categorical]:
    """Says what each patient had of each series that the primary model reads, as in "12 taken, the last 88 mmHg"."""
    readings, everyone, signs = context.cohort.readings, pd.RangeIndex(len(context.cohort)), signs_of(context.study)
    assert readings is not None
    network: Any = context.primary.predictor
    *names, times = context.primary.series
    found = readings.groupby(["variable", "row"], observed=True)["hours"].agg(["size", "idxmin"])
    texts = {}
    for name, variable in zip(names, network.sequences.variables, strict=True):
        own, sign = found.loc[variable], sign_named(variable, signs)
        codes, pairs = pd.MultiIndex.from_arrays([own["size"], readings["value"][own["idxmin"]]]).factorize()
        words = [_describe(sign, count, last) for count, last in pairs]
        texts[name] = pd.Categorical(pd.Series(np.array(words)[codes], own.index).reindex(everyone, fill_value="none"))
    moments = readings.groupby("row", observed=True)["hours"].nunique().reindex(everyone, fill_value=0)
    return texts | {times: pd.Categorical(moments.astype(TEXT) + " in all")}


def _describe(sign: Sign, count: int, last: float) -> str:
    if sign.kind == "presence":
        return f"{count:,}"
    value = f"{last:,.6g}{'' if sign.unit == '%' else ' '}{sign.unit}".strip().replace("-", "−")
    return f"one, of {value}" if count == 1 else f"{count:,} taken, the last {value}"


def _network_summaries(context: AuditContext, summarise: Any) -> np.ndarray:
    """Returns the network's summary of each patient's readings, as JSON, which the what-if form holds fixed."""
    rows, texts = np.flatnonzero(has_page(context)), np.full(len(context.cohort), "[]", dtype=object)
    for start in range(0, len(rows), ROWS_A_BATCH):
        batch = rows[start : start + ROWS_A_BATCH]
        summaries = summarise(context.primary.matrix[batch]).tolist()
        texts[batch] = [json.dumps(summary, separators=(",", ":")) for summary in summaries]
    return texts


def _readings(context: AuditContext) -> list[pd.DataFrame]:
    readings, signs = context.cohort.readings, signs_of(context.study)
    if readings is None:
        raise NO_READINGS
    values = readings.groupby("variable", observed=True)["value"]
    spreads = values.quantile(0.75) - values.quantile(0.25)
    # A source other than vital signs has a window of its own.
    window, oldest = context.study.vitals.window, readings["hours"].max()
    window = window if oldest <= window else np.ceil(oldest)
    variables = ReadingVariable.frame(
        vars(sign_named(name, signs)) | {"variable": name, "spread": spread, "window": window}
        for name, spread in spreads.items()
    )
    shown = readings[has_page(context)[readings["row"]]].reset_index(drop=True)
    ids = context.cohort.ids.iloc[shown["row"]].reset_index(drop=True)
    return [shown.assign(id=ids)[["id", "variable", "hours", "value"]], variables]


def _attention(context: AuditContext) -> list[pd.DataFrame]:
    """Each patient's shares add up to 1, and the oldest step comes first."""
    networks: dict[str, Any] = {name: model.predictor for name, model in context.models.items() if model.series}
    if not networks:
        raise CannotRun("No model reads a sequence of readings.", 'train = "lstm"')
    frames = []
    for name, network in networks.items():
        rows, hours, weights = network.attention(np.flatnonzero(has_page(context)))
        ids = context.cohort.ids.iloc[rows].reset_index(drop=True)
        frames.append(pd.DataFrame({"id": ids, "model": name, "hours": hours, "weight": weights}))
    return [stack(frames)]


RECORDS = Audit("Gathering records", (Record, RecordColumn), _records)
READINGS = Audit("Gathering readings", (Reading, ReadingVariable), _readings, page="patients")
ATTENTION = Audit("Following the attention", (Attention,), _attention, page="patients")

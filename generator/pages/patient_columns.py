"""The row-level tables behind the patient pages, formatted in bulk: a page then only fills in text."""

import json
from dataclasses import dataclass, fields, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import escape

from generator.core import formats
from generator.pages.site import Site
from generator.values import cell_text

SHOWN_INPUTS = 8
# What many pages share is rendered once, with this mark in the place of what differs.
SLOT = "\0"
PERCENTS = np.array([f"{tenths / 10:.1f}%" for tenths in range(1001)] + [""], dtype=object)
POINTS = np.array([formats.points(tenths / 1000) for tenths in range(-1000, 1001)], dtype=object)


@dataclass(frozen=True)
class PatientTables:
    """The primary model's row-level tables, row by row in step, for the patients who have a page."""

    facts: Any
    predictions: pd.DataFrame
    signals: pd.DataFrame
    records: pd.DataFrame
    contributions: pd.DataFrame | None
    counterfactuals: pd.DataFrame | None
    other_models: pd.DataFrame

    @classmethod
    def of(cls, site: Site) -> "PatientTables":
        model = site.study.primary_model

        def own(name: str) -> pd.DataFrame | None:
            table = site.table(name, model=model) if name in site.edition.tables else pd.DataFrame()
            return table.reset_index(drop=True) if len(table) else None

        predictions = site.table("predictions", model=model).reset_index(drop=True)
        others = {
            (name, column): site.table("predictions", model=name)[column].to_numpy()
            for name in list(site.study.models)[1:]
            for column in ("risk", "percentile", "flagged")
        }
        everyone = cls(
            site.row("models", model=model),
            predictions,
            site.table("trust_signals", model=model).reset_index(drop=True),
            site.table("records"),
            own("contributions"),
            own("counterfactuals"),
            pd.DataFrame(others, index=predictions.index),
        )
        return everyone.take(np.flatnonzero(predictions["page"] != ""))

    def take(self, rows: np.ndarray) -> "PatientTables":
        tables = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{name: t.iloc[rows] for name, t in tables.items() if isinstance(t, pd.DataFrame)})


def tenths(shares: Any) -> np.ndarray:
    """Shares in tenths of a percent; -1 where there is none."""
    return np.nan_to_num(np.rint(np.asarray(shares, dtype=float) * 1000), nan=-1).astype(int)


def percents(shares: Any) -> np.ndarray:
    return PERCENTS[tenths(shares)]


def changes(before: Any, after: Any) -> np.ndarray:
    """The difference of the figures as printed, so that a reader's subtraction agrees with it."""
    return POINTS[np.clip(tenths(after) - tenths(before), -1000, 1000) + 1000]


def input_texts(site: Site, records: pd.DataFrame, inputs: list[Any], frames: list[str] | None = None) -> np.ndarray:
    """A matrix of each patient's inputs as text, or as HTML in each input's frame. Each value is formatted once."""
    texts = np.empty((len(records), len(inputs)), dtype=object)
    for place, row in enumerate(inputs):
        codes, values = pd.factorize(records[row.column])
        unit = site.study.column(row.name).unit
        names = [*(_value_text(site, row, value, unit) for value in values.tolist()), "not recorded"]
        if frames:
            before, _, after = frames[place].rpartition(SLOT)
            names = [f"{before}{escape(name)}{after}" for name in names]
        texts[:, place] = np.array(names, dtype=object)[codes]
    return texts


def _value_text(site: Site, row: Any, value: Any, unit: str) -> str:
    if row.role == "number":
        return formats.with_unit(
            (f"{value:,.0f}" if abs(value) >= 1e5 else f"{value:,.6g}").replace("-", formats.MINUS), unit
        )
    return site.words.category(row.name, value)


def form_values(records: pd.DataFrame, inputs: list[Any]) -> list[str]:
    """Each patient's inputs as JSON for the what-if form: numbers, the names of categories, or null.

    A sequence model's summary of their readings follows, as one list.
    """
    columns = []
    for row in (row for row in inputs if row.role != "readings"):
        codes, values = pd.factorize(records[row.column])
        texts = [
            json.dumps(cell_text(v) if row.role == "category" else int(v) if v % 1 == 0 else v) for v in values.tolist()
        ]
        columns.append(np.array([*texts, "null"], dtype=object)[codes])
    if any(row.role == "readings" for row in inputs):
        columns.append(records["summary of the readings"].to_numpy())
    return [f"[{','.join(values)}]" for values in zip(*columns, strict=True)]


def waterfalls(patients: PatientTables, inputs: list[Any], labels: list[str], texts: np.ndarray) -> dict[str, list]:
    """For each patient, the steps from the baseline to their risk, the largest first, and the main drivers."""
    contributions = patients.contributions
    assert contributions is not None
    values = contributions[[row.column for row in inputs]].to_numpy()
    explained, values = ~np.isnan(values).any(axis=1), np.nan_to_num(values)
    order = np.argsort(-np.abs(values), axis=1, kind="stable")
    sorted_values = np.take_along_axis(values, order, axis=1)
    names, shown = np.array(labels, dtype=object)[order], np.take_along_axis(texts, order, axis=1)
    if len(inputs) > SHOWN_INPUTS:
        rest = SHOWN_INPUTS - 1
        sorted_values = np.column_stack([sorted_values[:, :rest], sorted_values[:, rest:].sum(axis=1)])
        names, shown = names[:, :SHOWN_INPUTS].copy(), shown[:, :SHOWN_INPUTS].copy()
        names[:, rest], shown[:, rest] = f"{len(inputs) - rest} other inputs", ""
    running = contributions["baseline"].to_numpy()[:, None] + np.cumsum(np.pad(sorted_values, ((0, 0), (1, 0))), axis=1)
    in_odds = contributions["unit"].iloc[0] == "log-odds"
    risks = np.clip(1 / (1 + np.exp(-running)) if in_odds else running, 0, 1)
    # The sum matches the risk to six digits, which can still print differently at a rounding boundary.
    risks[:, -1] = patients.predictions["risk"].fillna(0)
    effects = multipliers(sorted_values) if in_odds else changes(risks[:, :-1], risks[:, 1:])
    # An input is named as a driver if it moves the odds by a tenth, or the risk by a point.
    notable = (np.abs(sorted_values) >= (0.1 if in_odds else 0.01)) & (shown != "")
    steps = np.stack([names, shown, effects, percents(risks[:, 1:])], axis=2).tolist()
    return {
        "baseline": percents(risks[:, 0]).tolist(),
        "steps": [own if known else [] for own, known in zip(steps, explained.tolist(), strict=True)],
        "raising": _first(steps, notable & (sorted_values > 0), 3),
        "lowering": _first(steps, notable & (sorted_values < 0), 2),
    }


def multipliers(log_odds: np.ndarray) -> np.ndarray:
    hundredths, places = np.unique(np.rint(np.exp(np.clip(log_odds, -9, 9)) * 100), return_inverse=True)
    texts = [f"× {value / 100:.2f}" if value else "× under 0.01" for value in hundredths]
    return np.array(texts, dtype=object)[places.reshape(log_odds.shape)]


def _first(steps: list[list], chosen: np.ndarray, most: int) -> list[list]:
    return list(map(list, map(compress, steps, (chosen & (chosen.cumsum(axis=1) <= most)).tolist())))

"""A patient's inputs: how each one moved the score, their values as text, and what the what-if form takes."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup, escape
from scipy.special import expit

from generator.audits.records import READINGS_SUMMARY, TIE_BREAK, RecordColumn, Role
from generator.core import formats
from generator.pages.patients.tables import SLOT, Patients, changes, isolated, percents, places
from generator.pages.site import Site
from generator.values import cell_text

SHOWN_INPUTS, UNFOLDED_INPUTS = 8, 30


class Waterfall(NamedTuple):
    """The steps lead from the average patient's risk to this one's, the largest first.

    A step is an input's label and value, whether it raises the risk, its bar's ends, its effect and the risk after it.
    """

    baseline: str
    baseline_place: str
    threshold_place: str
    steps: list[tuple[str, str, bool, str, str, str, str]]
    summary: Markup


class FormValues(NamedTuple):
    """A patient's inputs as JSON, and the number that decides their flag if their score ties with the threshold."""

    inputs: Markup
    tie_break: float


def value_text(site: Site, column: RecordColumn, value: Any) -> str:
    if column.role == Role.NUMBER:
        return formats.with_unit(formats.as_recorded(value), isolated(site.study.column(column.name).unit))
    return isolated(site.words.category(column.name, value))


def _input_texts(patients: Patients, frames: list[str] | None = None) -> np.ndarray:
    """Returns a matrix of each patient's inputs as text, or as HTML in each input's frame."""
    texts = np.empty((len(patients), len(patients.inputs)), dtype=object)
    for place, column in enumerate(patients.inputs):
        codes, values = pd.factorize(patients.records[column.column])
        names = [*(value_text(patients.site, column, value) for value in values.tolist()), "not recorded"]
        if frames:
            before, _, after = frames[place].rpartition(SLOT)
            names = [f"{before}{escape(name)}{after}" for name in names]
        texts[:, place] = np.array(names, dtype=object)[codes]
    return texts


def recorded_inputs(patients: Patients) -> list[tuple[Markup, Markup]]:
    """Returns, for each patient, the lines of the inputs that are in view and of those that are folded away."""
    frames = [str(patients.site.sentences("patient").fact(patients.label(own.name), SLOT)) for own in patients.inputs]
    lines = _input_texts(patients, frames).tolist()
    return [(Markup("".join(own[:UNFOLDED_INPUTS])), Markup("".join(own[UNFOLDED_INPUTS:]))) for own in lines]


def is_notable(contributions: np.ndarray, in_odds: bool) -> np.ndarray:
    """A contribution is worth naming if it moves the odds by a tenth, or the risk by a point."""
    return np.abs(contributions) >= (0.1 if in_odds else 0.01)


def waterfalls(patients: Patients) -> Iterator[Waterfall | None]:
    """Yields each patient's waterfall, or None for one whose score is not explained."""
    site, model, inputs, in_odds = patients.site, patients.model, patients.inputs, patients.in_odds
    if (table := patients.contributions) is None:
        yield from repeat(None, len(patients))
        return
    values = table[[column.column for column in inputs]].to_numpy()
    explained, values = ~np.isnan(values).any(axis=1), np.nan_to_num(values)
    order = np.argsort(-np.abs(values), axis=1, kind="stable")
    values, order = np.take_along_axis(values, order, axis=1), order[:, :SHOWN_INPUTS]
    labels = np.array([patients.label(column.name) for column in inputs], dtype=object)[order]
    texts = np.take_along_axis(_input_texts(patients), order, axis=1)
    if len(inputs) > SHOWN_INPUTS:
        last = SHOWN_INPUTS - 1
        values = np.column_stack([values[:, :last], values[:, last:].sum(axis=1)])
        labels[:, last], texts[:, last] = f"{len(inputs) - last} other inputs", ""
    running = table[["baseline"]].to_numpy() + np.cumsum(np.pad(values, ((0, 0), (1, 0))), axis=1)
    risks = np.clip(expit(running) if in_odds else running, 0, 1)
    # The sum matches the risk to six digits, which can still print differently at a rounding boundary.
    risks[:, -1] = patients.predictions["risk"].fillna(0)
    least, most = np.minimum(risks.min(axis=1), model.threshold), np.maximum(risks.max(axis=1), model.threshold)
    width = np.maximum(most - least, 0.001)
    ends, printed = places((risks - least[:, None]) / width[:, None]), percents(risks)
    effects = multipliers(values) if in_odds else changes(risks[:, :-1], risks[:, 1:])
    steps = np.stack([labels, texts, values > 0, ends[:, :-1], ends[:, 1:], effects, printed[:, 1:]], axis=2).tolist()
    names = np.array([patients.in_sentence(column.name) for column in inputs], dtype=object)[order].tolist()
    notable = is_notable(values, in_odds) & (texts != "")
    raising, lowering = _first(names, notable & (values > 0), 3), _first(names, notable & (values < 0), 2)
    summaries = map(cache(site.sentences("patient").main_inputs), raising, lowering)
    columns = printed[:, 0], ends[:, 0], places((model.threshold - least) / width), steps, summaries
    for known, waterfall in zip(explained, map(Waterfall, *columns), strict=True):
        yield waterfall if known else None


def _first(names: list[list[str]], chosen: np.ndarray, most: int) -> Iterator[tuple[str, ...]]:
    return map(tuple, map(compress, names, (chosen & (chosen.cumsum(axis=1) <= most)).tolist()))


def multipliers(log_odds: np.ndarray) -> np.ndarray:
    hundredths, codes = np.unique(np.rint(np.exp(np.clip(log_odds, -9, 9)) * 100), return_inverse=True)
    texts = [f"×{value / 100:.2f}" if value else "× under 0.01" for value in hundredths]
    return np.array(texts, dtype=object)[codes.reshape(log_odds.shape)]


def form_values(patients: Patients) -> Iterator[FormValues | None]:
    """Each input is a number, the name of a category, or null. A sequence model's summary follows, as one list."""
    if not patients.site.edition.what_if:
        yield from repeat(None, len(patients))
        return
    records, columns = patients.records, []
    for column in patients.inputs:
        if column.role != Role.READINGS:
            codes, values = pd.factorize(records[column.column])
            texts = [_json(column, value) for value in values.tolist()]
            columns.append(np.array([*texts, "null"], dtype=object)[codes])
    if READINGS_SUMMARY in records:
        columns.append(records[READINGS_SUMMARY].to_numpy())
    for tie_break, *own in zip(records[TIE_BREAK].tolist(), *columns, strict=True):
        yield FormValues(Markup(f"[{','.join(own)}]"), tie_break)


def _json(column: RecordColumn, value: Any) -> str:
    if column.role == Role.NUMBER:
        return json.dumps(int(value) if value % 1 == 0 else value)
    # The attribute is in single quotes, so that JSON's double quotes need no escaping.
    return json.dumps(cell_text(value)).replace("&", "&amp;").replace("'", "&#39;").replace("<", "&lt;")


def labelled_model(patients: Patients, model: dict[str, Any]) -> dict[str, Any]:
    """Returns the model of the what-if form with the words that the form shows."""
    site = patients.site
    inputs = [
        own
        | {
            "label": patients.label(own["name"]),
            "unit": isolated(site.study.column(own["name"]).unit),
            "names": _option_names(site, own["name"], own["categories"] or ()),
        }
        for own in model["inputs"]
    ]
    attributes = [patients.in_sentence(inputs[reference["input"]]["name"]) for reference in model["references"]]
    return model | {"inputs": inputs, "attributes": formats.listing(attributes)}


def _option_names(site: Site, column: str, categories: tuple[str, ...]) -> list[str]:
    """Values that the study merges into one group are still apart in the model, so each also shows its own name."""
    names = [isolated(site.words.category(column, value)) for value in categories]
    uses = Counter(names)
    return [f"{name}: {isolated(raw)}" if uses[name] > 1 else name for name, raw in zip(names, categories, strict=True)]

"""Can I rely on this score? One page for each patient."""

from collections.abc import Iterator
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup, escape

from generator.core import formats
from generator.core.tables import EVERYONE
from generator.pages.drivers import driver_sentences
from generator.pages.patient_columns import (
    SLOT,
    PatientTables,
    changes,
    form_values,
    input_texts,
    percents,
    waterfalls,
)
from generator.pages.patient_help import help_sentences
from generator.pages.patient_readings import reading_sections
from generator.pages.patient_remedies import remedy_sections
from generator.pages.site import File, Site
from generator.words.slices import slice_patients

UNFOLDED_INPUTS = 30


def patient_files(site: Site, patients: PatientTables) -> Iterator[File]:
    """One batch of pages. Their frame is rendered once."""
    head, middle, tail = site.render("patient-frame.html", "patients/0/any.html", slot=SLOT).split(SLOT)
    body = site.templates.get_template("patient.html").make_module(_constants(site, patients)).body  # type: ignore[attr-defined]
    columns = _columns(site, patients)
    for values in zip(*columns.values(), strict=True):
        patient = dict(zip(columns, values, strict=True))
        path = patient.pop("page")
        yield File(path, "".join([head, escape(patient["id"]), middle, body(**patient), tail]).encode())


def _constants(site: Site, patients: PatientTables) -> dict[str, Any]:
    study, facts = site.study, patients.facts
    in_trust = _trust_attributes(site)
    swapped = {row.attribute for row in site.rows("swaps")}
    inputs = {row.name for row in site.rows("record_columns") if row.role != "group"}
    not_inputs = [
        name for name, group in study.groups.items() if name not in swapped and inputs.isdisjoint(group.boxes)
    ]
    labels = [study.column_label(row.name) for row in site.rows("record_columns")]
    explained = patients.contributions is not None and len(patients.contributions) > 0
    return {
        "errors": {
            row.error: site.sentences("trust").known_error(row, _concerned(site, row))
            for row in site.rows("known_errors", model=facts.model)
        },
        "refits": study.trust.refits,
        "in_sentence": {label: formats.lower_first(label) for label in labels},
        "input_labels": {study.column_label(row.name) for row in site.rows("record_columns") if row.role != "group"},
        "facts": facts,
        "reads_sequences": bool(site.rows("record_columns", role="readings")),
        "model_label": site.words.model(facts.model),
        "outcome_label": site.words.outcome(facts.outcome),
        "threshold": percents([facts.threshold])[0] if facts.probabilities else formats.number(facts.threshold),
        "threshold_place": percents(
            [facts.threshold if facts.probabilities else 1 - site.overall(facts.model)["flag_rate"].estimate]
        )[0],
        "in_odds": explained and patients.contributions["unit"].iloc[0] == "log-odds",  # type: ignore[index]
        "trust_attributes": formats.listing([formats.lower_first(site.words.attribute(name)) for name in in_trust]),
        "trust_references": site.words.as_references(in_trust, site.references),
        "not_inputs": formats.listing(
            [formats.lower_first(site.words.attribute(name)) for name in not_inputs],
            "or",
        ),
    }


def _columns(site: Site, patients: PatientTables) -> dict[str, list]:
    predictions, signals, records = patients.predictions, patients.signals, patients.records
    inputs = [row for row in site.rows("record_columns") if row.role != "group"]
    labels = [site.study.column_label(row.name) for row in inputs]
    probabilities = patients.facts.probabilities
    risk = predictions["risk"] if probabilities else predictions["percentile"] / 100
    swapped = predictions["risk"] + predictions["counterfactual_gap"]
    groups = [
        (site.words.attribute(r.name), records[r.column].tolist()) for r in site.rows("record_columns", role="group")
    ]
    columns = {
        **{name: predictions[name].tolist() for name in ("id", "page", "flagged", "trust")},
        **{
            name: signals[name].tolist()
            for name in ("reliance", "uncertainty", "calibration", "skill", "error", "reverses_flag", "method")
        },
        "seen": (predictions["split"] == "train").tolist(),
        "risk": percents(risk).tolist(),
        "score": [formats.number(score) for score in predictions["risk"]] if not probabilities else [""] * len(risk),
        "low": percents(signals["refit_low"]).tolist(),
        "high": percents(signals["refit_high"]).tolist(),
        "doubt": signals["doubt"].tolist(),
        "unfamiliar": [
            name and formats.lower_first(site.study.column_label(name)) for name in signals["unfamiliar_input"]
        ],
        "reference_risk": percents(swapped).tolist(),
        "reference_change": changes(predictions["risk"], swapped).tolist(),
        "differing": _differing(site, records),
        "groups": list(zip(*([(label, group) for group in own] for label, own in groups), strict=True)),
        "help": help_sentences(site, patients),
        "driver": driver_sentences(site, predictions),
        "readings": reading_sections(site, predictions["id"]),
        "remedies": list(remedy_sections(site, predictions)),
        "swaps": _swaps(site, patients),
        "other_models": _other_models(site, patients),
    }
    if patients.contributions is not None:
        columns |= waterfalls(patients, inputs, labels, input_texts(site, records, inputs))
    if site.edition.what_if:
        columns |= _form(site, patients, inputs)
    # The inputs get a list of their own unless the waterfall and the form already show them.
    shown = columns["steps"] if "steps" in columns and "values" in columns else [()] * len(records)
    if inputs and not all(shown):
        frames = [str(site.sentences("record").fact(label, SLOT)) for label in labels]
        lines = input_texts(site, records, inputs, frames).tolist()
        columns["recorded"] = [
            () if steps else (Markup("".join(own[:UNFOLDED_INPUTS])), Markup("".join(own[UNFOLDED_INPUTS:])))
            for steps, own in zip(shown, lines, strict=True)
        ]
    return columns


def _concerned(site: Site, error: Any) -> str:
    if error.slice:
        return slice_patients(site.study, site.rows("slice_conditions", model=error.model, slice=error.slice))
    return site.words.patients(error.attribute, error.group)


def _trust_attributes(site: Site) -> list[str]:
    return list(dict.fromkeys(row.attribute for row in site.rows("swaps", in_trust=True)))


def _differing(site: Site, records: pd.DataFrame) -> list[tuple[str, str]]:
    """For each patient, the trust attributes in which they are not the reference, and those references."""
    names = _trust_attributes(site)

    @cache
    def phrases(*differs: bool) -> tuple[str, str]:
        own = list(compress(names, differs))
        labels = [formats.lower_first(site.words.attribute(name)) for name in own]
        return formats.listing(labels), site.words.as_references(own, site.references)

    columns = [site.row("record_columns", role="group", name=name).column for name in names]
    differs = records[columns].to_numpy() != np.array([site.references[name] for name in names], dtype=object)
    return [phrases(*row) for row in differs.tolist()]


def _form(site: Site, patients: PatientTables, inputs: list[Any]) -> dict[str, list]:
    values = form_values(patients.records, inputs)
    return {
        # The attribute is in single quotes, so that JSON's double quotes need no escaping.
        "values": [Markup(text.replace("&", "&amp;").replace("'", "&#39;").replace("<", "&lt;")) for text in values],
        "tie_break": patients.records["tie-break"].tolist(),
    }


def _swaps(site: Site, patients: PatientTables) -> list[tuple]:
    """For each patient and attribute: its label, the recorded group, and (group, risk, change, flag) for each swap."""
    table, predictions = patients.counterfactuals, patients.predictions
    if table is None:
        return [()] * len(predictions)
    per_attribute = []
    for column in site.rows("record_columns", role="group"):
        swaps = [row for row in site.rows("swaps", attribute=column.name) if row.attribute != EVERYONE]
        if swaps:
            risks = table[[row.risk_column for row in swaps]].to_numpy()
            reversed_flag = table[[row.flag_column for row in swaps]].to_numpy() != predictions[["flagged"]].to_numpy()
            names = np.broadcast_to(np.array([row.group for row in swaps], dtype=object), risks.shape)
            cells = np.stack([names, percents(risks), changes(predictions[["risk"]], risks), reversed_flag], axis=2)
            label, recorded = site.words.attribute(column.name), patients.records[column.column].tolist()
            per_attribute.append([(label, own, rows) for own, rows in zip(recorded, cells.tolist(), strict=True)])
    return list(zip(*per_attribute, strict=True))


def _other_models(site: Site, patients: PatientTables) -> list[tuple]:
    per_model = []
    for name in list(site.study.models)[1:]:
        table, label = patients.other_models[name], site.study.model_label(name)
        if site.row("models", model=name).probabilities:
            scores = percents(table["risk"]).tolist()
        else:
            scores = [text and f"above {text} of {site.words.rows}" for text in percents(table["percentile"] / 100)]
        per_model.append(
            [(label, score, flagged) for score, flagged in zip(scores, table["flagged"].tolist(), strict=True)]
        )
    return list(zip(*per_model, strict=True)) or [()] * len(patients.predictions)

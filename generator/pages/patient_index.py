"""Which patient? The search page, its data, plain lists for readers without JavaScript, and every patient's page."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from generator.core import formats
from generator.pages.navigation import Section
from generator.pages.patient_batches import pages_of
from generator.pages.site import File, PageKind, Site, data_script

LIST_LENGTH = 1_000
GROUP = "group:"
GRADES = ["green", "yellow", "red"]


def files(site: Site) -> Iterator[File]:
    yield from _ways_in(site)
    if site.edition.what_if:
        yield data_script("assets/model.js", "whatIfModel", _labelled_model(site, site.edition.what_if))
    predictions = site.lookup("predictions")
    paged = predictions.chosen({"model": site.study.primary_model}) & ~predictions.chosen({"page": ""})
    yield from pages_of(site, predictions.whole["id"][paged])


def _ways_in(site: Site) -> Iterator[File]:
    facts = site.row("models", model=site.study.primary_model)
    predictions = _with_pages(site)
    lists = [predictions.iloc[start : start + LIST_LENGTH] for start in range(0, len(predictions), LIST_LENGTH)]
    yield site.page(
        "patients.html",
        KIND.path,
        total=len(predictions),
        cases=_telling_cases(predictions, facts.threshold),
        lists=[(rows["id"].iloc[0], rows["id"].iloc[-1]) for rows in lists],
    )
    for number, rows in enumerate(lists, start=1):
        links = list(zip(rows["id"].tolist(), rows["page"].tolist(), strict=True))
        yield site.page("patient-list.html", f"patients/list-{number}.html", links=links)
    # As text for JSON.parse: Chromium takes 5 seconds to compile a script that lists 100,000 ids made of digits.
    yield data_script("patients/search-data.js", "patientsJson", _search_json(site, predictions, facts.probabilities))


def _with_pages(site: Site) -> pd.DataFrame:
    """The primary model's predictions for the patients who have a page, with their signals and groups."""
    model = site.study.primary_model
    tables = [
        site.table("predictions", model=model),
        site.table("trust_signals", model=model)[["reliance", "uncertainty", "reverses_flag"]],
        site.table("records")[[row.column for row in site.rows("record_columns", role="group")]].add_prefix(GROUP),
    ]
    everyone = pd.concat([table.reset_index(drop=True) for table in tables], axis=1)
    return everyone[everyone["page"] != ""]


def _labelled_model(site: Site, model: dict[str, Any]) -> dict[str, Any]:
    inputs = [
        feature
        | {
            "label": site.study.column_label(feature["name"]),
            "unit": site.study.column(feature["name"]).unit,
            "names": [site.words.category(feature["name"], value) for value in feature["categories"] or ()],
        }
        for feature in model["inputs"]
    ]
    references = [site.references[inputs[reference["input"]]["name"]] for reference in model["references"]]
    return model | {"inputs": inputs, "referenceNames": formats.listing(references)}


def _search_json(site: Site, predictions: pd.DataFrame, probabilities: bool) -> str:
    shown = predictions["risk"] * 100 if probabilities else predictions["percentile"]
    columns = {
        "ids": predictions["id"],
        "pages": predictions["page"].str.removeprefix("patients/").str.removesuffix(".html"),
        "risks": shown.round(1).fillna(-1),
        "unit": "%" if probabilities else "",
        "flagged": predictions["flagged"].astype(int),
        "trust": pd.Index(GRADES).get_indexer(predictions["trust"]),
        "heldOut": (predictions["split"] == "test").astype(int),
        "groups": [
            {
                "names": site.groups[row.name],
                "codes": pd.Index(site.groups[row.name]).get_indexer(predictions[GROUP + row.column]),
            }
            for row in site.rows("record_columns", role="group")
        ],
    }
    # Each column becomes a list only while it is written.
    return json.dumps(columns, separators=(",", ":"), allow_nan=False, default=lambda column: column.tolist())


def _telling_cases(predictions: pd.DataFrame, threshold: float) -> dict[str, Any]:
    """A few held-out patients, each of whom shows one thing about the model."""
    rows = predictions[(predictions["split"] == "test") & predictions["risk"].notna()]
    green = rows[rows["trust"] == "green"]
    reliant, doubtful = rows[rows["reliance"] != "green"], rows[rows["uncertainty"] == "red"]
    candidates = {
        "reliance": reliant["counterfactual_gap"].abs() + reliant["reverses_flag"],
        "borderline": -(doubtful["risk"] - threshold).abs(),
        "clear_flag": green.loc[green["flagged"], "risk"],
        "clear_low": -green.loc[~green["flagged"], "risk"],
    }
    return {kind: rows.loc[merit.idxmax()] for kind, merit in candidates.items() if len(merit)}


KIND = PageKind("patients", "Patients", Section.WIDER, "patients/index.html", files, needs="predictions")

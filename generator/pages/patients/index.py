"""Which patient? The search page, its data, plain lists for readers without JavaScript, and every patient's page."""

import json
from collections.abc import Iterator
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np
import pandas as pd

from generator.audits.trust import GRADES, NO_ATTRIBUTES, Grade, Prediction, TrustSignals
from generator.core import formats
from generator.pages.navigation import Section
from generator.pages.patients.answer import Scale
from generator.pages.patients.batches import pages_of
from generator.pages.patients.inputs import labelled_model
from generator.pages.patients.tables import Patients, isolated, places, score_texts
from generator.pages.site import File, PageKind, Site, data_script

LIST_LENGTH = 1_000


class Example(StrEnum):
    """Each of a few held-out patients shows one thing about the model."""

    RELIANCE = auto()
    BORDERLINE = auto()
    CLEAR_FLAG = auto()
    CLEAR_LOW = auto()


class GradeShare(NamedTuple):
    """One grade's part of the bar of all patients with a page."""

    grade: str
    patients: int
    share: str
    start: str
    width: str


def files(site: Site) -> Iterator[File]:
    patients = Patients(site)
    yield _search_page(patients)
    yield from _plain_lists(patients)
    # As text for JSON.parse: Chromium takes 5 seconds to compile a script that lists 100,000 ids made of digits.
    yield data_script("patients/search-data.js", "patientsJson", _search_json(patients))
    if site.edition.what_if:
        yield data_script("assets/model.js", "whatIfModel", labelled_model(patients, site.edition.what_if))
    yield site.page("patient-scores.xml", "patients/scores.svg", counts=Scale.of(site).counts)
    ids = patients.predictions["id"]
    del patients  # Its copies of the tables would otherwise last while every page is written.
    yield from pages_of(site, ids)


def _search_page(patients: Patients) -> File:
    predictions = patients.predictions
    lists = [predictions["id"].iloc[start : start + LIST_LENGTH] for start in range(0, len(patients), LIST_LENGTH)]
    counts = predictions["trust"].value_counts().reindex(GRADES, fill_value=0).to_numpy()
    shares = counts / max(len(patients), 1)
    bar = places(np.cumsum(shares) - shares), places(shares)
    return patients.site.page(
        "patients.html",
        KIND.path,
        model=patients.model.model,
        facts=patients.model,
        total=len(patients),
        flagged=int(predictions["flagged"].sum()),
        unscored=int(predictions["risk"].isna().sum()),
        any_seen=bool((predictions["split"] == "train").any()),
        grades=list(map(GradeShare, GRADES, counts.tolist(), map(formats.percent, shares), *bar)),
        examples=_examples(patients),
        lists=[(isolated(ids.iloc[0]), isolated(ids.iloc[-1])) for ids in lists],
    )


def _plain_lists(patients: Patients) -> Iterator[File]:
    for number, start in enumerate(range(0, len(patients), LIST_LENGTH), start=1):
        own = patients.predictions.iloc[start : start + LIST_LENGTH]
        columns = map(isolated, own["id"].tolist()), own["page"].tolist(), score_texts(patients.model, own["risk"])
        rows = list(zip(*columns, own["flagged"].tolist(), own["trust"].tolist(), strict=True))
        path, model = f"patients/list-{number}.html", patients.model
        yield patients.site.page("patient-list.html", path, model=model.model, facts=model, rows=rows)


def _search_json(patients: Patients) -> str:
    predictions, groups = patients.predictions, patients.site.groups
    codes, texts = pd.factorize(score_texts(patients.model, predictions["risk"]))
    columns = {
        "ids": predictions["id"],
        "pages": predictions["page"].str.removeprefix("patients/").str.removesuffix(".html"),
        "scores": {"texts": texts, "codes": codes},
        "sign": patients.site.study.models[patients.model.model].sign,
        "flagged": predictions["flagged"].astype(int),
        "trust": pd.Index(GRADES).get_indexer(predictions["trust"]),
        "seen": (predictions["split"] == "train").astype(int),
        "groups": [pd.Index(groups[own.name]).get_indexer(patients.records[own.column]) for own in patients.attributes],
    }
    # Each column becomes a list only while it is written.
    return json.dumps(columns, separators=(",", ":"), allow_nan=False, default=lambda column: column.tolist())


def _examples(patients: Patients) -> dict[Example, Prediction]:
    signals = patients.table(TrustSignals, model=patients.model.model).set_axis(patients.predictions.index)
    rows = patients.predictions[(patients.predictions["split"] == "test") & patients.predictions["risk"].notna()]
    signals, risk, green = signals.loc[rows.index], rows["risk"], rows["trust"] == Grade.GREEN
    relies = (signals["reliance"] != Grade.GREEN) & (signals["relies_on"] != NO_ATTRIBUTES)
    sign = patients.site.study.models[patients.model.model].sign
    merits = {
        Example.RELIANCE: ((signals["swap_risk"] - risk).abs() + signals["reverses_flag"])[relies],
        Example.BORDERLINE: -(risk - patients.model.threshold).abs()[signals["uncertainty"] == Grade.RED],
        Example.CLEAR_FLAG: sign * risk[green & rows["flagged"]],
        Example.CLEAR_LOW: -sign * risk[green & ~rows["flagged"]],
    }
    return {kind: Prediction.read(rows.loc[[merit.idxmax()]])[0] for kind, merit in merits.items() if len(merit)}


def _model_path(site: Site, model: str) -> str:
    return KIND.path if model == site.study.primary_model else ""


KIND = PageKind("patients", "Patients", Section.TOP, "patients/index.html", files, Prediction, model_path=_model_path)

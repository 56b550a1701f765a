"""Can I rely on this score? Each patient's page, and its parts on swaps, help, remedies and other models."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import repeat
from operator import add
from typing import NamedTuple

import numpy as np
from markupsafe import Markup, escape

from generator.audits.cohort_summary import ModelFacts
from generator.audits.counterfactuals import Counterfactual, Swap, moves
from generator.audits.drivers import DriverAccuracy, LikelyDriver
from generator.audits.explanations import LOG_ODDS
from generator.audits.records import Role
from generator.audits.remedies.tables import RemedyName, RemedyPrediction, RemedyRow
from generator.audits.risk_domains import DOMAINS, ScoreParts
from generator.audits.trust import Prediction
from generator.core import formats
from generator.core.tables import EVERYONE
from generator.pages.patients.answer import Answer, Scale, answers
from generator.pages.patients.course import course_sections
from generator.pages.patients.inputs import (
    FormValues,
    Waterfall,
    form_values,
    is_notable,
    multipliers,
    recorded_inputs,
    waterfalls,
)
from generator.pages.patients.readings import reading_sections
from generator.pages.patients.tables import SLOT, Patients, changes, isolated, percents, score_texts
from generator.pages.remedy_results import Results
from generator.pages.site import File, Site
from generator.study.model_settings import DRIVERS


class SwapTable(NamedTuple):
    """Each row has a group of the attribute, the risk in it, the change in points, and whether the flag reverses."""

    label: str
    recorded: str
    rows: list[tuple[str, str, str, bool]]


class Swaps(NamedTuple):
    """An attribute that moves the risk has a table. The others are only named, each with its recorded group."""

    tables: list[SwapTable]
    steady: str


class Page(NamedTuple):
    """All that differs from one patient's page to the next."""

    id: str
    answer: Answer | None
    waterfall: Waterfall | None
    help: Markup
    driver: Markup
    readings: Markup
    swaps: Swaps
    form: FormValues | None
    remedies: Markup
    record: tuple[Markup, Markup]  # the lines in view, and those folded away
    other_models: Markup


class Shared(NamedTuple):
    """All that is the same on every patient's page. Attributes are listed as within a sentence."""

    model: ModelFacts
    scale: Scale
    in_odds: bool
    reads_sequences: bool
    graded: str  # the attributes whose swaps count towards the grade
    ungraded: str
    not_inputs: str


def page_frame(site: Site) -> list[str]:
    """Returns the HTML that comes before a patient's id in the title, before their page's body, and after it."""
    frame = site.render("patient-frame.html", "patients/0/any.html", slot=SLOT, model=site.study.primary_model)
    return frame.split(SLOT)


def patient_files(patients: Patients, scale: Scale, frame: list[str]) -> Iterator[File]:
    """Yields one batch of pages."""
    site, ids = patients.site, patients.predictions["id"]
    head, middle, tail = frame
    shared = _shared(patients, scale)
    body = vars(site.templates.get_template("patient.html").make_module(shared._asdict()))["body"]
    steps = list(waterfalls(patients))
    pages = zip(
        map(isolated, ids.tolist()),
        answers(patients, scale),
        steps,
        _help(patients),
        _drivers(patients),
        map(add, course_sections(patients), reading_sections(site, ids)),
        _swaps(patients),
        form_values(patients),
        _remedies(patients),
        _records(patients, steps),
        _other_models(patients),
        strict=True,
    )
    for path, page in zip(patients.predictions["page"].tolist(), map(Page._make, pages), strict=True):
        yield File(path, "".join([head, escape(page.id), middle, body(*page), tail]).encode())


def _shared(patients: Patients, scale: Scale) -> Shared:
    site, inputs = patients.site, {column.name for column in patients.inputs}
    swapped = {swap.attribute: swap.in_trust for swap in site.rows(Swap) if swap.attribute != EVERYONE}
    not_inputs = [
        name for name, own in site.study.groups.items() if name not in swapped and inputs.isdisjoint(own.boxes)
    ]

    def listed(names: Iterable[str]) -> str:
        return formats.listing([patients.in_sentence(name) for name in names], "or")

    return Shared(
        model=patients.model,
        scale=scale,
        in_odds=patients.in_odds,
        reads_sequences=any(column.role == Role.READINGS for column in patients.inputs),
        graded=listed(name for name in swapped if swapped[name]),
        ungraded=listed(name for name in swapped if not swapped[name]),
        not_inputs=listed(not_inputs),
    )


def _swaps(patients: Patients) -> Iterator[Swaps]:
    site = patients.site
    if not site.holds(Counterfactual):
        yield from repeat(Swaps([], ""), len(patients))
        return
    table = patients.table(Counterfactual)
    risk, flagged = (patients.predictions[[name]].to_numpy() for name in ("risk", "flagged"))
    by_attribute = []
    for column in patients.attributes:
        if swaps := site.rows(Swap, attribute=column.name):
            risks = table[[swap.risk_column for swap in swaps]].to_numpy()
            reverses = (table[[swap.flag_column for swap in swaps]].to_numpy() != flagged) & ~np.isnan(risks)
            groups = np.broadcast_to(np.array([isolated(swap.group) for swap in swaps], dtype=object), risks.shape)
            points = np.where(np.isnan(risks), "", changes(risk, risks))
            rows = np.stack([groups, percents(risks), points, reverses], axis=2).tolist()
            recorded = map(cache(isolated), patients.records[column.column].tolist())
            tables = map(SwapTable, repeat(patients.label(column.name)), recorded, rows)
            matters = (moves(risk, risks) | reverses).any(axis=1).tolist()
            by_attribute.append(zip(tables, matters, repeat(patients.in_sentence(column.name))))
    for own in zip(*by_attribute, strict=True):
        steady = [f"{name} ({table.recorded})" for table, matters, name in own if not matters]
        yield Swaps([table for table, matters, _ in own if matters], formats.listing(steady, "or"))


def _records(patients: Patients, steps: list[Waterfall | None]) -> Iterator[tuple[Markup, Markup]]:
    """The groups and inputs get a list of their own, unless the swaps, the waterfall and the form show them."""
    site, inputs = patients.site, {column.name for column in patients.inputs}
    fact = cache(lambda name, group: str(site.sentences("patient").fact(patients.label(name), isolated(group))))
    groups = [
        map(partial(fact, column.name), patients.records[column.column].tolist())
        for column in patients.attributes
        if column.name not in inputs
    ]
    shown = [bool(own and site.edition.what_if) for own in steps]
    nothing = Markup(), Markup()
    lines = [nothing] * len(patients) if all(shown) else recorded_inputs(patients)
    for is_shown, own, *facts in zip(shown, lines, *groups, strict=True):
        in_view, folded = nothing if is_shown else own
        yield Markup("".join([*facts, in_view])), folded


def _help(patients: Patients) -> Iterable[Markup]:
    """A kind of help is named only where its inputs raise the risk by a notable amount."""
    if not patients.site.has("help"):
        return repeat(Markup(), len(patients))
    parts = patients.table(ScoreParts)
    in_odds, sizes = (parts["unit"] == LOG_ODDS).any(), parts[list(DOMAINS)].fillna(0).to_numpy().max(axis=1).clip(0)
    supports = parts["support"].where(is_notable(sizes, in_odds), "")
    effects = multipliers(sizes) if in_odds else changes(0, sizes)
    say = cache(lambda *key: str(patients.site.sentences("patient").kind_of_help(*key, in_odds, SLOT)))
    frames = map(
        say, *(own.tolist() for own in (parts["model"], parts["driver"], supports, parts["untagged_is_larger"]))
    )
    return map(Markup, map(str.replace, frames, repeat(SLOT), effects))


def _drivers(patients: Patients) -> Iterable[Markup]:
    """The likely driver comes from the first network that has a second head."""
    site = patients.site
    if not site.has("drivers"):
        return repeat(Markup(), len(patients))
    accuracy = site.one(DriverAccuracy, attribute=EVERYONE)
    own = patients.table(LikelyDriver, model=accuracy.model)
    chances = own[list(DRIVERS)].max(axis=1).mul(100).round().clip(upper=99).astype(int)
    say = partial(site.sentences("patient").likely_driver, accuracy.model, accuracy.direction > 0)
    return map(cache(say), own["driver"], chances)


def _remedies(patients: Patients) -> Iterable[Markup]:
    """Few rows of the table of remedies differ but in their risk, so each such row is rendered once."""
    site, model = patients.site, patients.model
    if not site.holds(RemedyPrediction):
        return repeat(Markup(), len(patients))
    table, say = patients.everyone(RemedyPrediction), site.sentences("patient-remedies")
    attribute = table["by"].iloc[0]
    now = patients.predictions.assign(by_lottery=False)

    @cache
    def frame(name: str, has_risk: bool, flagged: bool, by_lottery: bool, grade: str) -> str:
        remedy = site.one(RemedyRow, model=model.model, by=attribute, remedy=name)
        keeps_score = name in (RemedyName.EQUAL_SENSITIVITY, RemedyName.EQUALIZED_ODDS)
        return str(say.row(remedy, SLOT if has_risk else "", keeps_score, flagged, by_lottery, grade))

    columns = []
    for name, own in [(RemedyName.NO_CHANGE, now), *table.groupby("remedy", sort=False, observed=True)]:
        parts = [own["risk"].notna(), own["flagged"], own["by_lottery"], own["trust"].fillna("")]
        frames = map(partial(frame, name), *(part.tolist() for part in parts))
        scores = score_texts(model, own["risk"]) if own is now else percents(own["risk"])
        columns.append(_filled(frames, scores))
    path = Results(site, model.model, attribute).path
    return _joined(say.section(path, patients.in_sentence(attribute), model.probabilities, Markup(SLOT)), columns)


def _other_models(patients: Patients) -> Iterable[Markup]:
    site, say, columns = patients.site, patients.site.sentences("patient"), []
    for name in list(site.study.models)[1:]:
        model, own = site.one(ModelFacts, model=name), patients.table(Prediction, model=name)
        frame = cache(lambda scored, flagged, model=model: str(say.other_model(model, SLOT if scored else "", flagged)))
        frames = map(frame, own["risk"].notna().tolist(), own["flagged"].tolist())
        columns.append(_filled(frames, score_texts(model, own["risk"])))
    return _joined(say.other_models(Markup(SLOT)), columns) if columns else repeat(Markup(), len(patients))


def _filled(frames: Iterable[str], figures: np.ndarray) -> Iterator[str]:
    return map(str.replace, frames, repeat(SLOT), map(cache(lambda figure: str(escape(figure))), figures))


def _joined(frame: Markup, columns: list[Iterator[str]]) -> Iterator[Markup]:
    """Yields the frame for each patient, around their row from each column."""
    start, end = str(frame).split(SLOT)
    return (Markup("".join([start, *own, end])) for own in zip(*columns, strict=True))

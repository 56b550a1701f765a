"""The study, which gathers every section. Each setting is declared once, with its type, default and meaning.

The first paragraph of the docstring beneath a setting is its line in docs/reference/study-file.md, which `make docs`
writes. Later paragraphs hold its finer rules. Python keeps no such docstring, so they cost nothing at run time.

A setting that names columns is annotated with what it `Need`s of them, which is what gets them loaded. One that names a
group, an outcome or a model is annotated with `NameOf`, which gets the name checked.
"""

import re
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, Field

from generator.core.formats import date_span
from generator.study.audit_settings import (
    Approved,
    Drift,
    Help,
    HiddenGroups,
    LabelChoice,
    Materiality,
    Places,
    Policy,
    Remedies,
    TrainingData,
    Trust,
)
from generator.study.data_settings import Area, Column, Data, Group, Outcome, Split
from generator.study.follow_up import FollowUp
from generator.study.model_settings import Model
from generator.study.settings import PRIVATE, Listed, Section, declared_settings, joined_names
from generator.study.sources import Glucose, Mimic, Synthea, Vitals
from generator.study.timeline import Timeline
from generator.values import names_match

Mark = TypeVar("Mark")
POOLED = "pooled"
PageName = Literal[
    "overview",
    "methods",
    "patients",
    "population",
    "label-choice",
    "model-cards",
    "hidden-groups",
    "training-data",
    "remedies",
    "comparison",
    "drift",
    "charting",
    "care",
    "alerts",
]

AREA_CODE_NAME = re.compile(
    r"(?<![a-z])(zip(code|cd)?|zcta|post(al)?.?code|fips|census.?(tract|block)|^tract|[lm]soa|area.?code)(?![a-z])"
)


def _six_digits(colour: str) -> str:
    found = re.fullmatch(r"#?([0-9a-f]{3}|[0-9a-f]{6})", colour.strip().lower())
    if not found:
        raise ValueError('should be a hexadecimal colour, such as "#005eb8".')
    return "#" + "".join(digit * (6 // len(found[1])) for digit in found[1])


def _picture(path: Path) -> Path:
    if path.suffix.strip().lower() not in (".png", ".jpg", ".jpeg", ".svg"):
        raise ValueError("should be a PNG, JPEG or SVG file.")
    return path


class Site(Section):
    pages: Annotated[list[PageName], Listed] | None = None
    """The pages to write, by default all that the study supports.

    The overview, each model's summary and the methods are always written. "label-choice" needs [label_choice];
    "training-data" a model trained here, or `learners` and `features`; "patients" an open or restricted edition;
    "comparison" two models of one outcome, or `data.site`; "drift" `data.time`; "alerts" [timeline]; "charting" a
    source of vital signs; and "care" `data.treated`.
    """
    patients: Literal["all", "held-out"] | Annotated[int, Field(ge=1)] = "all"
    """Who gets a patient page. A number takes a sample."""
    content: Path = Path("content")
    """The folder of your own text and templates."""
    logo: Annotated[Path, AfterValidator(_picture)] | None = None
    """A PNG, JPEG or SVG file.

    It may be up to 1 MB, and is shown on every page and in the PDF.
    """
    colour: Annotated[str, AfterValidator(_six_digits)] | None = None
    """The accent colour: `"#005eb8"`.

    It is darkened or lightened as far as legibility needs.
    """


def _organisation(name: str) -> str:
    name = " ".join(name.split())
    if not name or name.casefold() == POOLED:
        raise ValueError(
            f"should name a hospital. It cannot be empty, nor `{POOLED}`, which a register keeps for itself."
        )
    return name


class Study(Section):
    """A study says what to audit, on which data."""

    # A study names one file. Once it is loaded, this lists that one and all that it extends in turn.
    extend: Annotated[list[Path], PRIVATE] = []
    """A shared study file, whose settings apply unless this one gives its own.

    Sections are merged setting by setting, and the study's own value wins. A list is replaced whole, and so is a rival
    setting: `flag.threshold` puts aside a shared `flag.top`. A section cannot be removed. A shared file may extend
    another. Each path is relative to the file in which it is written, and the default `content` to the study itself.
    """
    title: str = "Risk model audit"
    """The report's title."""
    organisation: Annotated[str, AfterValidator(_organisation)] | None = None
    """The hospital's name, which is public."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """Fixes splits, training, resampling and tie-breaking."""
    data: Data = Data()
    mimic: Mimic = Mimic()
    synthea: Synthea = Synthea()
    glucose: Glucose = Glucose()
    vitals: Vitals = Vitals()
    timeline: Timeline | None = None
    areas: dict[str, Area] = {}
    split: Split = Split()
    groups: dict[str, Group] = Field(min_length=1)
    columns: dict[str, Column] = {}
    outcomes: dict[str, Outcome] = Field(min_length=1)
    models: dict[str, Model] = Field(min_length=1)
    label_choice: LabelChoice | None = None
    hidden_groups: HiddenGroups = HiddenGroups()
    remedies: Remedies = Remedies()
    trust: Trust = Trust()
    help: Help = Help()
    places: Places = Places()
    training_data: TrainingData = TrainingData()
    drift: Drift = Drift()
    materiality: Materiality = Materiality()
    policy: Policy = Policy()
    approved: Annotated[Approved | None, PRIVATE] = None
    site: Site = Site()

    @property
    def primary_model(self) -> str:
        return next(iter(self.models))

    @property
    def subtitle(self) -> list[str]:
        """The organisation and the period, as far as the study names them."""
        return [part for part in (self.organisation, date_span(self.data.from_, self.data.until)) if part]

    @property
    def is_weighted(self) -> bool:
        """Whether rates are weighted, so that they are estimates and plain counts need not match them."""
        return bool(self.data.weight or self.data.treated) or any(
            outcome.follow_up for outcome in self.outcomes.values()
        )

    @property
    def timed_models(self) -> dict[str, Model]:
        """The models whose scores arrive over time."""
        return {name: model for name, model in self.models.items() if model.scores and self.timeline}

    def score_column(self, name: str) -> str:
        """The cohort's column of a model's scores. Models that share timed scores each have their own worst."""
        column = self.models[name].scores or ""
        sharing = [other for other, model in self.timed_models.items() if model.scores == column]
        return f"{column} ({name})" if name in sharing[1:] else column

    def column(self, name: str) -> Column:
        return self.columns.get(name, Column())

    def column_label(self, name: str) -> str:
        label = self.column(name).label or humanise(name)
        return f"{label} (of the area)" if self.is_area_fact(name) else label

    def is_area_fact(self, name: str) -> bool:
        """Whether a column comes from an area table, and so describes a place and not a person."""
        return any(names_match(name, joined) for area in self.areas.values() for joined in joined_names(dict(area)))

    def is_area_code(self, name: str) -> bool:
        """Whether a column joins an area table, or is named like a ZIP code or a census tract."""
        joined = any(names_match(name, area.code) for area in self.areas.values())
        return joined or bool(AREA_CODE_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))

    def model_label(self, name: str) -> str:
        return self.models[name].label or humanise(name)

    def outcome_label(self, name: str) -> str:
        return self.outcomes[name].label or humanise(name)

    def outcome_column(self, name: str) -> str:
        return self.outcomes[name].column or name

    def follow_up(self, model: str) -> FollowUp | None:
        return self.outcomes[self.models[model].outcome].follow_up

    def shows(self, page: str) -> bool:
        return self.site.pages is None or page in self.site.pages


def humanise(name: str) -> str:
    """A name as a label: `length_of_stay` becomes "Length of stay". Capitals inside a name are kept."""
    words = name.replace("_", " ").strip() or name
    return words[:1].upper() + words[1:]


def annotated_settings(kind: type[Mark]) -> dict[str, Mark]:
    """The pattern of each setting that has an annotation of this kind, with that annotation."""
    return {pattern: mark for pattern, marks in declared_settings(Study) for mark in marks if isinstance(mark, kind)}


def bound_models(study: Study) -> list[str]:
    """The models to which the policy applies."""
    return [name for name in study.models if study.policy.models is None or name in study.policy.models]

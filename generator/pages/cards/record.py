"""A card as JSON. Its JSON Schema is made from these classes, and published beside the cards."""

import math
from datetime import date
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from generator.audits import cohort_summary, limitations
from generator.audits.performance import MetricRow
from generator.core.conclusions import GroupAnswer
from generator.pages.cards.card import ModelCard
from generator.pages.cards.markdown import prose
from generator.pages.plain_text import plain_text
from generator.pages.site import Headline, Site
from generator.pages.verdicts import Verdicts
from generator.study.card_sections import OPTIONAL_SECTIONS, SECTIONS

SCHEMA_FILE = "card.schema.json"


def _as_in_the_tables(value: Any) -> Any:
    return None if value is None or not math.isfinite(value) else round(value, 12)


Number = Annotated[float | None, BeforeValidator(_as_in_the_tables)]
Count = Annotated[int | None, BeforeValidator(_as_in_the_tables)]


class Part(BaseModel):
    model_config = ConfigDict(
        defer_build=True, frozen=True, from_attributes=True, json_schema_serialization_defaults_required=True
    )


class Named(Part):
    name: str = Field(description="As in the study file.")
    label: str


class ModelFacts(Named):
    outcome: Named
    method: str | None = Field(description="Null if only the model's scores were supplied.")
    trained_here: bool
    probabilities: bool = Field(description="False if the scores only rank patients.")
    direction: str = Field("higher", description='"lower" if lower scores are worse, and so are the ones flagged.')
    inputs: list[Named] | None = Field(description="Null if they are not known.")
    flag_top: Number = Field(description="The share of rows that are flagged, if the study sets one.")
    threshold: Number


class Statement(Part):
    """What the authors wrote for one section. The audit does not check it."""

    provided: bool
    markdown: str = Field(description='Sanitised. "Not provided." if nobody wrote it.')


class Step(Part):
    """What became of some of the rows."""

    step: str
    n: Count


class Group(Part):
    """The whole cohort is the attribute and group `all`."""

    attribute: str
    group: str
    is_reference: bool
    n: Count
    trained: Count
    evaluated: Count


class Estimate(Part):
    """A measure with its 95% interval. Rates run from 0 to 1."""

    attribute: str
    group: str
    metric: str
    estimate: Number
    low: Number
    high: Number
    n: Count
    events: Count
    reason: str = Field(description="Why the estimate is null, if it is.")


class Comparison(Part):
    """A group against its reference: the gap is the group minus the reference, with its 95% interval."""

    attribute: str
    group: str
    reference: str
    metric: str
    gap: Number
    low: Number
    high: Number
    p_adjusted: Number
    verdict: Literal["disparity", "no_material_gap", "inconclusive", "withheld"] = Field(
        description="`inconclusive` is not a pass. A `withheld` verdict is in the restricted edition only."
    )
    explained: bool = Field(description="Whether differences in risk account for a disparity.")
    n: Count
    reason: str


class Tally(Part):
    """The four counts add up to `comparisons`. `disparity` counts the unexplained ones."""

    comparisons: int
    disparity: int
    explained: int
    no_material_gap: int
    inconclusive: int
    text: str


class Answer(Part):
    """Whether a score means the same risk for a group as for everyone else, and ranks its patients."""

    attribute: str
    group: str
    answer: Literal["problem", "watch", "clear", "unknown", "withheld"] = Field(description="`unknown` is not a pass.")
    shift: Number = Field(description="Excess log-odds of the outcome at an equal score, with its 90% interval.")
    low: Number
    high: Number
    missed_at_most: Number = Field(description="The most cases in 100 that the group may be losing to that shift.")
    reason: str


class Finding(Part):
    kind: str
    severity: Literal["problem", "watch", "note"]
    title: str
    text: str
    next_step: str | None


class Limitation(Part):
    """Something that the audit could not do."""

    feature: str
    reason: str


class Limit(Part):
    """A limit that the study set beforehand."""

    limit: str
    status: Literal["met", "not_met", "undetermined", "withheld"] = Field(
        description="`undetermined` is not a pass. A `withheld` result is in the restricted edition only."
    )
    result: str


class Change(Part):
    """Something that differs from the last approved audit."""

    kind: str
    change: str
    text: str


class Link(Part):
    label: str
    path: str = Field(description="From the root of the site.")


class Evidence(Part):
    """One thing that a framework asks for, and where to find it."""

    part: str
    ref: str
    asks: str
    status: Literal["measured", "stated", "missing"] = Field(
        description="`stated` means that the authors wrote a section for it, which the audit does not check."
    )
    links: list[Link]


class EvidenceMap(Part):
    """A guide to the evidence, and never a claim of compliance."""

    title: str
    standing: str
    source: str
    counts: dict[str, int]
    items: list[Evidence]


class Provenance(Part):
    """In a public edition, the hashes of the cohort and the scores cover their published figures only."""

    built_on: date
    seed: int
    cohort_sha256: str
    settings_sha256: str
    file_sha256: str = Field(description="Of the model's file. Empty if it was not loaded from one.")
    scores_sha256: str
    versions: dict[str, str]


class Card(Part):
    """A clinaudit model card. A figure is null where it cannot be estimated, or is hidden to protect patients."""

    schema_file: str = Field(SCHEMA_FILE, serialization_alias="$schema")
    format: Literal[1] = Field(
        1, description="Rises when a field is removed or changes its meaning. Fields may be added without that."
    )
    study: str
    edition: Literal["open", "public", "restricted"] = Field(
        description="A restricted card must not be published. A public one has rounded counts."
    )
    synthetic: bool
    notices: list[str]
    model: ModelFacts
    statements: dict[str, Statement] = Field(
        description="Every standard section by its key, then any further one by its heading."
    )
    not_provided: list[str] = Field(description="The keys of the core sections that nobody wrote.")
    rows: list[Step]
    groups: list[Group]
    metrics: list[Estimate]
    answers: list[Answer]
    comparisons: list[Comparison]
    single_attributes: Tally
    pairs_of_attributes: Tally
    findings: list[Finding]
    limitations: list[Limitation]
    policy: list[Limit]
    changes: list[Change] = Field(description="Empty if the study names no approved audit.")
    evidence: list[EvidenceMap]
    provenance: Provenance


@cache
def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Card.model_json_schema(mode="serialization")}


def card_record(card: ModelCard) -> Card:
    site, model, provenance = card.site, card.model, card.site.edition.provenance
    statements = {
        key: Statement(provided=key in card.written, markdown=prose(card.written.get(key) or card.say.NOT_PROVIDED))
        for key in (*SECTIONS, *OPTIONAL_SECTIONS, *card.further)
    }
    return Card.model_validate(
        {
            "study": site.study.title,
            "edition": site.edition.kind,
            "synthetic": site.edition.origin.synthetic,
            "notices": card.notices,
            "model": _model_facts(card),
            "statements": statements,
            "not_provided": card.not_provided,
            "rows": site.rows(cohort_summary.RowCount, model=model),
            "groups": site.rows(cohort_summary.GroupSize, model=model),
            "metrics": site.rows(MetricRow, model=model),
            "answers": site.rows(GroupAnswer, model=model),
            "comparisons": card.verdicts.rows,
            "single_attributes": _tally(site, card.verdicts.singles),
            "pairs_of_attributes": _tally(site, card.verdicts.pairs),
            "findings": [_finding(line) for line in card.findings + card.explained],
            "limitations": site.rows(limitations.Limitation, model=model),
            "policy": card.limits,
            "changes": card.changes,
            "evidence": card.evidence,
            "provenance": vars(provenance) | vars(provenance.models[model]),
        }
    )


def _model_facts(card: ModelCard) -> dict[str, Any]:
    study, outcome = card.site.study, card.facts.outcome
    return vars(card.facts) | {
        "name": card.model,
        "label": study.model_label(card.model),
        "outcome": Named(name=outcome, label=study.outcome_label(outcome)),
        "method": card.facts.method or None,
        "inputs": [Named(name=name, label=study.column_label(name)) for name in card.inputs] or None,
    }


def _tally(site: Site, verdicts: Verdicts) -> Tally:
    counts = {tone: verdicts.counts[tone] for tone in ("disparity", "explained", "no_material_gap", "inconclusive")}
    return Tally(comparisons=len(verdicts.rows), text=plain_text(site.sentences("findings").tally(verdicts)), **counts)


def _finding(line: Headline) -> Finding:
    return Finding(
        kind=line.kind,
        severity="problem" if line.tone == "problem" else "watch" if line.tone == "watch" else "note",
        title=plain_text(line.title),
        text=plain_text(line.text),
        next_step=plain_text(line.step.text) if line.step else None,
    )

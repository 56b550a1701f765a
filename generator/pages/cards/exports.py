"""A card as Markdown for the Hugging Face Hub, and as a CHAI Applied Model Card."""

import json
import re
from typing import Any
from xml.etree import ElementTree

import yaml
from markupsafe import escape

from generator.core.metrics import COMPARED, METRICS
from generator.core.tables import EVERYONE
from generator.errors import InputError
from generator.pages.cards import markdown
from generator.pages.cards.card import ModelCard
from generator.pages.cards.record import Card
from generator.pages.plain_text import plain_text
from generator.prose.blocks import printable

CHAI_NAMESPACE = "https://mc.chai.org/v0.2/schema.xsd"
# The Hub refuses a licence that it does not list. Any but these common ones is given as `other`.
HUB_LICENCES = (
    *("mit", "apache-2.0", "bsd-2-clause", "bsd-3-clause", "isc", "mpl-2.0", "gpl-2.0", "gpl-3.0", "lgpl-3.0"),
    *("agpl-3.0", "eupl-1.1", "openrail", "cc0-1.0", "cc-by-4.0", "cc-by-sa-4.0", "cc-by-nc-4.0", "cc-by-nd-4.0"),
    *("cc-by-nc-sa-4.0", "cc-by-nc-nd-4.0"),
)
HUB_METRICS = {"auroc": "roc_auc", "sensitivity": "recall", "ppv": "precision", "brier": "brier_score"}


def hub_markdown(card: ModelCard, record: Card) -> str:
    metadata = yaml.safe_dump(_hub_metadata(record), sort_keys=False, allow_unicode=True, width=10_000)
    say, text = card.say, markdown.text
    opening = [f"# {text(card.name)} card", *map(text, card.notices), text(f"{card.standing.word}. {card.answer}")]
    pieces = [*opening, *(text(hundred.text) for hundred in card.hundreds), text(plain_text(say.dagger(card)))]
    for section in [*card.conclusions, *card.sections]:
        pieces += [f"## {section.title}", markdown.section(section)]
    return f"---\n{metadata}---\n\n{markdown.joined(pieces)}\n"


def _hub_metadata(record: Card) -> dict[str, Any]:
    metrics = [
        {"type": HUB_METRICS.get(row.metric, row.metric), "name": METRICS[row.metric].label, "value": row.estimate}
        for row in record.metrics
        if row.attribute == EVERYONE and row.estimate is not None
    ]
    result = {
        "task": {"type": "tabular-classification", "name": _one_line(record.model.outcome.label)},
        # The Hub requires a data set's id, and the study has none to give.
        "dataset": {
            "type": "not-provided",
            "name": _one_line(record.study),
            "revision": record.provenance.cohort_sha256,
        },
        "metrics": metrics,
    }
    tags = {
        "medical": True,
        "clinaudit": True,
        "synthetic": record.synthetic,
        "restricted": record.edition == "restricted",
    }
    metadata = {
        "license": _hub_licence(record),
        "pipeline_tag": "tabular-classification",
        "tags": [tag for tag, applies in tags.items() if applies],
        "metrics": [metric["type"] for metric in metrics if metric["type"] in HUB_METRICS.values()],
        "model-index": metrics and [{"name": _one_line(record.model.label), "results": [result]}],
    }
    return {key: value for key, value in metadata.items() if value}


def _hub_licence(record: Card) -> str:
    """A licence counts only if its name is all that was written: "not MIT" grants nothing."""
    statement = record.statements["licence"]
    name = "-".join(re.findall(r"(?!(?:the|licen[cs]e|version)\b)\b\w+(?:\.\d)?", statement.markdown.casefold()))
    if name in HUB_LICENCES:
        return name
    return "other" if statement.provided else ""


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def chai_xml(card: ModelCard, record: Card) -> bytes:
    """CHAI's fields hold Markdown, and it files each metric under usefulness, fairness or safety."""
    overall = [row for row in record.metrics if row.attribute == EVERYONE]
    groups = [row for row in record.metrics if row.attribute in card.site.study.groups]
    of_risks = [name for name, metric in METRICS.items() if metric.needs_probabilities and metric.ideal is not None]
    sections = {section.anchor: markdown.section(section) for section in [*card.conclusions, *card.sections]}
    source = card.site.render(
        "cards/chai.xml",
        card.path(),
        card=card,
        record=record,
        usefulness=[row for row in overall if row.metric not in of_risks],
        fairness=[row for row in groups if row.metric in COMPARED],
        safety=[row for row in overall if row.metric in of_risks],
        prose=markdown.prose,
        text=lambda sentence: markdown.text(plain_text(escape(sentence))),
        sections=sections,
        value_json=_value_json,
    )
    try:
        root = ElementTree.fromstring(printable(source))
    except ElementTree.ParseError as error:
        raise InputError(f"The template cards/chai.xml does not give well-formed XML: {error}.") from None
    ElementTree.indent(root)
    root.set("xmlns", CHAI_NAMESPACE)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n"


def _value_json(value: float | None, low: float | None = None, high: float | None = None) -> str:
    if low is None or high is None:
        return json.dumps({"kind": "single", "value": value})
    return json.dumps({"kind": "estimate_ci", "estimate": value, "lower": low, "upper": high, "level": 95})

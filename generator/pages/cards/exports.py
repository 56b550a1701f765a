"""A card as JSON, as Markdown for the Hugging Face Hub, and as a CHAI Applied Model Card."""

import json
import re
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from generator.core.metrics import METRICS
from generator.core.tables import EVERYONE
from generator.errors import InputError
from generator.pages.cards.blocks import blocks_of, printable
from generator.pages.cards.markdown import markdown_of, written
from generator.pages.cards.record import ModelCard
from generator.pages.cards.schema import Card
from generator.pages.site import File

CHAI_NAMESPACE = "https://mc.chai.org/v0.2/schema.xsd"
# The Hub refuses a licence that it does not list. Any but these common ones is given as `other`.
HUB_LICENCES = (
    *("mit", "apache-2.0", "bsd-2-clause", "bsd-3-clause", "isc", "mpl-2.0", "gpl-2.0", "gpl-3.0", "lgpl-3.0"),
    *("agpl-3.0", "eupl-1.1", "openrail", "cc0-1.0", "cc-by-4.0", "cc-by-sa-4.0", "cc-by-nc-4.0", "cc-by-nd-4.0"),
    *("cc-by-nc-sa-4.0", "cc-by-nc-nd-4.0"),
)
HUB_METRICS = {"auroc": "roc_auc", "sensitivity": "recall", "ppv": "precision", "brier": "brier_score"}


def export_files(card: ModelCard) -> Iterator[File]:
    yield File(card.path("json"), card_json(card.record))
    yield File(card.path("md"), hub_markdown(card).encode())
    yield File(card.path("chai.xml"), chai_xml(card))


def card_json(record: Card) -> bytes:
    return record.model_dump_json(indent=1, by_alias=True).encode() + b"\n"


def hub_markdown(card: ModelCard) -> str:
    import yaml

    metadata = yaml.safe_dump(_hub_metadata(card.record), sort_keys=False, allow_unicode=True, width=10_000)
    title = blocks_of(card.site.sentences("cards").title(card.model))
    return f"---\n{metadata}---\n\n{written([*title, *card.notices, *card.blocks])}\n"


def _hub_metadata(record: Card) -> dict[str, Any]:
    overall = [row for row in record.metrics if row.attribute == EVERYONE and row.estimate is not None]
    metrics = [
        {"type": HUB_METRICS.get(row.metric, row.metric), "name": METRICS[row.metric].label, "value": row.estimate}
        for row in overall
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
    marks = [*["synthetic"] * record.synthetic, *["restricted"] * (record.edition == "restricted")]
    metadata = {
        "license": _hub_licence(record),
        "pipeline_tag": "tabular-classification",
        "tags": ["medical", "clinaudit", *marks],
        "metrics": [metric["type"] for metric in metrics if metric["type"] in HUB_METRICS.values()],
        "model-index": [{"name": _one_line(record.model.label), "results": [result]}] * bool(metrics),
    }
    return {key: value for key, value in metadata.items() if value}


def _hub_licence(record: Card) -> str:
    """A licence counts only if its name is all that was written: "not MIT" grants nothing."""
    statement = record.statements["licence"]
    name = "-".join(re.findall(r"(?!(?:the|licen[cs]e|version)\b)\b\w+(?:\.\d)?", statement.markdown.casefold()))
    return name if name in HUB_LICENCES else "other" * statement.provided


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def chai_xml(card: ModelCard) -> bytes:
    source = card.render("cards/chai.xml", markdown=markdown_of, estimate_json=_estimate_json, single_json=_single_json)
    try:
        root = ElementTree.fromstring(printable(source))
    except ElementTree.ParseError as error:
        raise InputError(f"The template cards/chai.xml does not give well-formed XML: {error}.") from None
    ElementTree.indent(root)
    root.set("xmlns", CHAI_NAMESPACE)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n"


def _estimate_json(estimate: float, low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return _single_json(estimate)
    return json.dumps({"kind": "estimate_ci", "estimate": estimate, "lower": low, "upper": high, "level": 95})


def _single_json(value: float) -> str:
    return json.dumps({"kind": "single", "value": value})

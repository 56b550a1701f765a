"""As much of one audit as a comparison needs, from a built site or from the audit in hand."""

import io
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from generator.audits.common.context import AuditContext
from generator.core.metrics import COMPARED, METRICS
from generator.core.tables import EVERYONE
from generator.dtypes import TEXT
from generator.errors import InputError
from generator.manifest import EditionKind, Provenance
from generator.manifest.built_site import read_site, table_path
from generator.manifest.cards import is_card, statements_of
from generator.prose.card_text import card_text
from generator.study.schema import Policy, Study

Row = dict[str, Any]
# The columns of text and of numbers in each table.
COLUMNS = {
    "groups": ("attribute group", "n"),
    "metrics": ("model attribute group metric", "estimate low high n events"),
    "findings": (
        "model attribute group reference metric verdict explained folded_under "
        "first_attribute first_group second_attribute second_group",
        "gap low high",
    ),
    "policy": ("model limit subject level metric status", "minimum maximum"),
    "models": ("model probabilities", "flag_top threshold"),
    "row_counts": ("step", "n"),
    "conclusions": ("model kind attribute group direction cause severity subject title", ""),
    "answers": ("model attribute group answer", "shift low high missed_at_most"),
    "dates": ("first last", ""),
    "drift_periods": ("period length", ""),
}
# A site has these only if its study, and the version that built it, gave them.
OPTIONAL = ("policy", "conclusions", "answers", "dates", "drift_periods")
TRUTHS = ("explained", "probabilities")
DATES = {"dates": ["first", "last"], "drift_periods": ["period"]}


@dataclass(frozen=True)
class Snapshot:
    """An audit that is not yet written has no `digest`. `cards` holds each card's written sections, in Markdown."""

    kind: EditionKind
    provenance: Provenance
    tables: dict[str, pd.DataFrame]
    digest: str = ""
    cards: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def rounded(self) -> bool:
        return self.kind == "public"

    @property
    def has_conclusions(self) -> bool:
        """Version 0.1.0 drew none, and called gaps explained more readily."""
        return "conclusions" in self.tables and "answers" in self.tables

    @property
    def size(self) -> float:
        groups = self.tables["groups"]
        return groups.loc[groups["attribute"] == EVERYONE, "n"].max()

    def listed(self, setting: str) -> list[str]:
        """The items of a setting that is a list, or else its one value. There are none if it is at its default."""
        text = self.provenance.settings.get(setting, "")
        try:
            return [str(item) for item in TypeAdapter(list[Any]).validate_json(text)]
        except ValidationError:
            return [text] if text else []

    def overall(self, model: str, metric: str) -> pd.Series:
        """The figures of one measure for all of a model's patients."""
        table = self.tables["metrics"]
        rows = table[(table["model"] == model) & (table["attribute"] == EVERYONE) & (table["metric"] == metric)]
        return rows[["estimate", "n", "events"]].astype(float).max()


def shared_models(old: Snapshot, new: Snapshot) -> list[str]:
    return [name for name in new.provenance.models if name in old.provenance.models]


def rows_by_key(side: Snapshot, name: str, keys: tuple[str, ...], models: list[str]) -> dict[Any, Any]:
    """A table's rows for these models. One that was added or removed is told once, and not row by row."""
    table = side.tables.get(name, pd.DataFrame(columns=list(keys)))
    rows = table[table["model"].isin(models)].itertuples(index=False)
    return {tuple(getattr(row, key) for key in keys): row for row in rows}


def snapshot_of(
    context: AuditContext, kind: EditionKind, record: Provenance, table: Callable[[str], pd.DataFrame]
) -> Snapshot:
    """The audit in hand, to the digits of a site's CSV, so that a card and `diff` agree exactly."""
    tables = {name: table(name).round(12) for name in COLUMNS if name != "drift_periods" and name in context}
    return Snapshot(kind, record, tables, cards=written_cards(context.study))


def written_cards(study: Study) -> dict[str, dict[str, str]]:
    return {model: card_text(study, model) for model in study.models if study.shows("model-cards")}


def read_snapshot(path: Path) -> Snapshot:
    """Refuses a site that does not verify."""
    paths = {table_path(name): name for name in COLUMNS}
    site = read_site(path, wanted=lambda file: file in paths or is_card(file))
    manifest, tables = site.verified_manifest(), {}
    cards: dict[str, dict[str, str]] = {}
    for file in dict.fromkeys([*paths, *site.contents]):
        try:
            if file not in paths:
                cards |= statements_of(site.contents[file])
            elif (name := paths[file]) not in OPTIONAL or file in site.contents:
                tables[name] = _familiar(name, _table(site.contents[file], *COLUMNS[name]))
        except (KeyError, ValueError):
            raise InputError(f"{path} has no {file} that this clinaudit can read.") from None
    if sorted(tables["models"]["model"]) != sorted(manifest.provenance.models):
        raise InputError(f"{path} has no {table_path('models')} that this clinaudit can read.")
    return Snapshot(manifest.edition, manifest.provenance, tables, site.digest, cards)


def _familiar(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """A later version may compare more measures, or have more kinds of limit."""
    for column in DATES.get(name, []):
        table[column].map(pd.Period)  # It raises ValueError for what is no date.
    if name == "policy":
        return table[table["limit"].isin(list(Policy.model_fields)) & table["metric"].isin(["", *METRICS])]
    return table[table["metric"].isin(list(COMPARED))] if name == "findings" else table


def _table(content: bytes, text: str, numbers: str) -> pd.DataFrame:
    kinds = dict.fromkeys(text.split(), TEXT) | dict.fromkeys(numbers.split(), "float")
    # A group may be called "NA", or "007".
    blanks = {name: [""] for name in numbers.split()}
    table = pd.read_csv(io.BytesIO(content), usecols=list(kinds), dtype=kinds, keep_default_na=False, na_values=blanks)
    # Text that a spreadsheet would run as a formula was written after an apostrophe.
    table = table.assign(
        **{name: table[name].str.replace(r"^'([=+\-@\t\r])", r"\1", regex=True) for name in text.split()}
    )
    return table.assign(**{name: table[name] == "true" for name in TRUTHS if name in table})

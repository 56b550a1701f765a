"""As much of one audit as a comparison needs, from a built site or from the audit in hand."""

import io
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from generator.audits.care import CareRate
from generator.audits.cohort_summary import GroupSize, ModelFacts, RowCount
from generator.audits.common.context import AuditContext
from generator.audits.dates import DateRange
from generator.audits.drift.tables import DriftPeriod
from generator.audits.performance import MetricRow
from generator.audits.policy import PolicyRow
from generator.core.conclusions import Conclusion, Finding, GroupAnswer
from generator.core.metrics import COMPARED, METRICS
from generator.core.tables import EVERYONE, Row
from generator.core.timelines import ALERT_LIMITS
from generator.dtypes import TEXT
from generator.errors import InputError
from generator.manifest import EditionKind, Provenance
from generator.manifest.built_site import read_site, table_path
from generator.manifest.cards import is_card, statements_of
from generator.prose.card_text import card_text
from generator.study.audit_settings import Policy
from generator.study.schema import Study

# The columns that are read from a site. Version 0.1.0 had all of these, but not all that are declared now.
COLUMNS: dict[type[Row], str] = {
    GroupSize: "attribute group n",
    MetricRow: "model attribute group metric estimate low high n events",
    Finding: "model attribute group reference metric verdict explained folded_under "
    "first_attribute first_group second_attribute second_group gap low high",
    PolicyRow: "model limit subject level metric status minimum maximum",
    ModelFacts: "model probabilities flag_top threshold",
    RowCount: "step n",
    Conclusion: "model kind attribute group direction cause severity subject title",
    GroupAnswer: "model attribute group answer shift low high missed_at_most",
    CareRate: "model attribute group reference verdict",
    DateRange: "first last",
    DriftPeriod: "period length",
}
# A site has these only if its study, and the version that built it, gave them.
OPTIONAL = (CareRate, PolicyRow, Conclusion, GroupAnswer, DateRange, DriftPeriod)
# The periods of drift serve only to date a site of version 0.1.0.
COMPARED_TABLES = tuple(table for table in COLUMNS if table is not DriftPeriod)
DATE_COLUMNS: dict[type[Row], list[str]] = {DateRange: ["first", "last"], DriftPeriod: ["period"]}


@dataclass(frozen=True)
class Snapshot:
    """An audit that is not yet written has no `digest`. `cards` holds each card's written sections, in Markdown."""

    kind: EditionKind
    provenance: Provenance
    tables: dict[type[Row], pd.DataFrame]
    digest: str = ""
    cards: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def rounded(self) -> bool:
        return self.kind == "public"

    @property
    def has_conclusions(self) -> bool:
        """Whether it drew conclusions. Version 0.1.0 did not, and called gaps explained more readily."""
        return Conclusion in self.tables and GroupAnswer in self.tables

    @property
    def size(self) -> float:
        groups = self.tables[GroupSize]
        return groups.loc[groups["attribute"] == EVERYONE, "n"].max()

    def listed(self, setting: str) -> list[str]:
        """Returns the items of a setting that is a list, or else its one value, or nothing if it is at its default."""
        text = self.provenance.settings.get(setting, "")
        try:
            return [str(item) for item in TypeAdapter(list[Any]).validate_json(text)]
        except ValidationError:
            return [text] if text else []

    def overall(self, model: str, metric: str) -> pd.Series:
        """Returns the figures of one metric for all of a model's patients."""
        table = self.tables[MetricRow]
        rows = table[(table["model"] == model) & (table["attribute"] == EVERYONE) & (table["metric"] == metric)]
        return rows[["estimate", "n", "events"]].astype(float).max()


def shared_models(old: Snapshot, new: Snapshot) -> list[str]:
    return [name for name in new.provenance.models if name in old.provenance.models]


def rows_by_key(side: Snapshot, table: type[Row], keys: tuple[str, ...], models: list[str]) -> dict[Any, Any]:
    """Returns a table's rows for these models, each under its values of `keys`."""
    frame = side.tables.get(table, pd.DataFrame(columns=list(keys)))
    rows = frame[frame["model"].isin(models)].itertuples(index=False)
    return {tuple(getattr(row, key) for key in keys): row for row in rows}


def snapshot_of(
    context: AuditContext, kind: EditionKind, record: Provenance, read: Callable[[type[Row]], pd.DataFrame]
) -> Snapshot:
    """Returns the audit in hand, to the digits of a site's CSV, so that a card and `diff` agree exactly."""
    tables = {table: read(table).round(12) for table in COMPARED_TABLES if table in context}
    return Snapshot(kind, record, tables, cards=written_cards(context.study))


def written_cards(study: Study) -> dict[str, dict[str, str]]:
    return {model: card_text(study, model) for model in study.models if study.shows("model-cards")}


def read_snapshot(path: Path) -> Snapshot:
    """Reads a built site, and refuses one that does not verify."""
    paths = {table_path(table.declaration.name): table for table in COLUMNS}
    site = read_site(path, wanted=lambda file: file in paths or is_card(file))
    manifest, tables = site.verified_manifest(), {}
    if manifest.is_register:
        raise InputError(f"{path} is a register, not an audit. The audits that it holds are in {path / 'reports'}.")
    cards: dict[str, dict[str, str]] = {}
    for file in dict.fromkeys([*paths, *site.contents]):
        try:
            if file not in paths:
                cards |= statements_of(site.contents[file])
            elif (table := paths[file]) not in OPTIONAL or file in site.contents:
                tables[table] = _familiar(table, _parsed(site.contents[file], table))
        except (KeyError, ValueError):
            raise InputError(f"{path} has no {file} that this clinaudit can read.") from None
    if sorted(tables[ModelFacts]["model"]) != sorted(manifest.provenance.models):
        raise InputError(f"{path} has no {table_path('models')} that this clinaudit can read.")
    return Snapshot(manifest.edition, manifest.provenance, tables, site.digest, cards)


def _familiar(table: type[Row], frame: pd.DataFrame) -> pd.DataFrame:
    """Drops the metrics and kinds of limit that only a later version knows."""
    for column in DATE_COLUMNS.get(table, []):
        frame[column].map(pd.Period)  # It raises ValueError for what is no date.
    if table is PolicyRow:
        return frame[
            frame["limit"].isin(list(Policy.model_fields)) & frame["metric"].isin(["", *METRICS, *ALERT_LIMITS])
        ]
    return frame[frame["metric"].isin(list(COMPARED))] if table is Finding else frame


def _parsed(content: bytes, table: type[Row]) -> pd.DataFrame:
    types = {name: table.declaration.columns[name].type for name in COLUMNS[table].split()}
    dtypes = {name: "float" if own is float else TEXT for name, own in types.items()}
    # A group may be called "NA", or "007".
    blanks = {name: [""] for name, own in types.items() if own is float}
    frame = pd.read_csv(io.BytesIO(content), usecols=list(types), dtype=dtypes, keep_default_na=False, na_values=blanks)
    for name, own in types.items():
        if own is bool:
            frame[name] = frame[name] == "true"
        elif own is not float:
            # Text that a spreadsheet would run as a formula was written after an apostrophe.
            frame[name] = frame[name].str.replace(r"^'([=+\-@\t\r])", r"\1", regex=True)
    return frame

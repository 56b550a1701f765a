"""What two audits were made from: their data, models, flag rules, settings and software."""

import math
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

import pandas as pd

from generator.audits.changes.measures import scores_moved
from generator.audits.changes.snapshot import Snapshot, shared_models
from generator.audits.changes.tables import (
    ChangeKind,
    DataChange,
    Fields,
    FlagChange,
    ModelChange,
    SettingChange,
)
from generator.audits.cohort_summary import GroupSize, ModelFacts
from generator.audits.performance import MetricRow
from generator.manifest import Provenance, comparable_settings, public_settings
from generator.stats.rounding import STEP

# The score at which a top share begins is told if it moved by this part of itself, which rounding cannot do.
MOVED_CUT = 0.15
SHARES = ("top", "bottom")


def provenance_diff(old: Snapshot, new: Snapshot) -> Iterator[Fields]:
    data = _data(old, new)
    yield {"kind": ChangeKind.DATA, "old": old.size, "new": new.size, **data}
    before, after = old.provenance.models, new.provenance.models
    for name in after | before:
        change = ModelChange.ADDED if name not in before else ModelChange.REMOVED if name not in after else None
        origins = {
            side: models[name].origin for side, models in (("before", before), ("after", after)) if name in models
        }
        yield {
            "model": name,
            "kind": ChangeKind.MODEL,
            "change": change or _model(old, new, name, data["change"]),
            **origins,
        }
    yield from changed_settings(old, new)
    # A package that only one audit lists may only have gone unrecorded in the other.
    software = _differing(ChangeKind.SOFTWARE, old.provenance.versions, new.provenance.versions)
    yield from (row for row in software if row["before"] and row["after"])


def changed_settings(old: Snapshot, new: Snapshot) -> Iterator[Fields]:
    before, after = old.provenance.models, new.provenance.models
    settings = comparable_settings(old.provenance, new.provenance)
    if old.rounded or new.rounded:
        settings = [public_settings(side) for side in settings]
    for row in _differing(ChangeKind.SETTING, *settings):
        owners = [name for name in after | before if row["subject"].startswith(f"models.{name}.")]
        owner = max(owners, key=len, default="")
        if not owner or (owner in before and owner in after):
            yield row | {"model": owner}


def changed_flags(old: Snapshot, new: Snapshot) -> Iterator[Fields]:
    """`before` and `after` name the kind of rule; `old` and `new` give its share or its threshold."""
    for model in shared_models(old, new):
        then, now = _facts(old, model), _facts(new, model)
        (before, old_value), (after, new_value) = _flag_rule(then), _flag_rule(now)
        change = (
            FlagChange.SAME if before == after and math.isclose(old_value, new_value, rel_tol=1e-6) else FlagChange.RULE
        )
        about = {"model": model, "kind": ChangeKind.FLAG}
        yield about | {"change": change, "before": before, "after": after, "old": old_value, "new": new_value}
        if change == FlagChange.RULE:
            shares = [side.overall(model, "flag_rate")["estimate"] for side in (old, new)]
            if not (before == after and before in SHARES) and pd.notna(shares).all():
                yield about | {"change": FlagChange.FLAGGED, "old": shares[0], "new": shares[1]}
        elif before in SHARES and abs(now["threshold"] - then["threshold"]) > MOVED_CUT * abs(then["threshold"]):
            cuts = {"before": _scale(then), "after": _scale(now), "old": then["threshold"], "new": now["threshold"]}
            yield about | {"change": FlagChange.CUT, **cuts}


def _facts(side: Snapshot, model: str) -> dict[Any, Any]:
    facts = side.tables[ModelFacts].set_index("model").loc[model].to_dict()
    return facts | {"is_lower": side.listed(f"models.{model}.direction") == ["lower"]}


def _flag_rule(facts: Mapping[str, Any]) -> tuple[str, float]:
    if pd.notna(facts["flag_top"]):
        return SHARES[facts["is_lower"]], facts["flag_top"]
    return "low_score" if facts["is_lower"] else _scale(facts), facts["threshold"]


def _scale(facts: Mapping[str, Any]) -> str:
    return "risk" if facts["probabilities"] else "score"


def _data(old: Snapshot, new: Snapshot) -> Fields:
    before, after = old.provenance, new.provenance
    # Another version may round the same counts in another way.
    if old.rounded and new.rounded and before.versions.get("clinaudit") == after.versions.get("clinaudit"):
        return {"change": DataChange.COUNTS if _counts_differ(old, new) else DataChange.SAME_COUNTS}
    if old.rounded or new.rounded:
        return {"change": DataChange.ROWS if abs(old.size - new.size) > STEP else DataChange.UNKNOWN}
    if before.rows_sha256 != after.rows_sha256:
        return {"change": DataChange.ROWS}
    changed = changed_columns(before, after)
    return {"change": DataChange.VALUES if changed else DataChange.SAME, "subject": ", ".join(changed)}


def _counts_differ(old: Snapshot, new: Snapshot) -> bool:
    """Whether a group's size differs by more than rounding, or its cases do among as many evaluated rows."""
    keys = ["attribute", "group"]
    sizes = pd.merge(*(side.tables[GroupSize][[*keys, "n"]] for side in (old, new)), on=keys)
    outcomes = (side.tables[MetricRow].query("metric == 'prevalence'") for side in (old, new))
    cases = pd.merge(*(table[["model", *keys, "n", "events"]] for table in outcomes), on=["model", *keys])
    alike = cases[(cases["n_x"] - cases["n_y"]).abs() <= STEP]
    moves = pd.concat([sizes["n_x"] - sizes["n_y"], alike["events_x"] - alike["events_y"]])
    return bool((moves.abs() > STEP).any())


def changed_columns(before: Provenance, after: Provenance) -> list[str]:
    """Returns the columns that both audits read and whose values differ, apart from the models' scores."""
    settings = [*before.settings.items(), *after.settings.items()]
    scores = {value for key, value in settings if fnmatchcase(key, "models.*.scores")}
    return [
        name for name, held in after.columns.items() if before.columns.get(name, held) != held and name not in scores
    ]


def _model(old: Snapshot, new: Snapshot, name: str, data: DataChange) -> ModelChange:
    before, after = old.provenance.models[name], new.provenance.models[name]
    if before.file_sha256 and after.file_sha256:
        return ModelChange.SAME_FILE if before.file_sha256 == after.file_sha256 else ModelChange.FILE
    if before.scores_sha256 == after.scores_sha256:
        return ModelChange.SAME_RESULTS if new.rounded else ModelChange.SAME
    if data == DataChange.SAME:
        return ModelChange.SCORES
    if data == DataChange.SAME_COUNTS:
        return ModelChange.RESULTS if scores_moved(old, new, name) else ModelChange.UNKNOWN
    if before.origin != after.origin:
        return ModelChange.ORIGIN
    return ModelChange.RETRAINED if after.origin == "trained" and data != DataChange.UNKNOWN else ModelChange.UNKNOWN


def differing_keys(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    return [key for key in sorted({*before, *after}) if before.get(key) != after.get(key)]


def _differing(kind: ChangeKind, before: dict[str, str], after: dict[str, str]) -> Iterator[Fields]:
    for key in differing_keys(before, after):
        values = {"before": before.get(key, ""), "after": after.get(key, "")}
        yield {"kind": kind, "change": SettingChange.CHANGED, "subject": key, **values}

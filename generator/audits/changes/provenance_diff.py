"""What two audits were made from: their data, models, flag rules, settings and software."""

import math
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

import pandas as pd

from generator.audits.changes.measures import scores_moved
from generator.audits.changes.snapshot import Row, Snapshot, shared_models
from generator.manifest import Provenance, public_settings

# Each release rounds afresh, so one count may be published as two that are this far apart.
STEP = 5
# The score at which a top share begins is told if it moved by this part of itself, which rounding cannot do.
MOVED_CUT = 0.15


def provenance_diff(old: Snapshot, new: Snapshot) -> Iterator[Row]:
    data = _data(old, new)
    yield {"kind": "data", "old": old.size, "new": new.size, **data}
    before, after = old.provenance.models, new.provenance.models
    for name in after | before:
        change = "added" if name not in before else "removed" if name not in after else None
        origins = {
            side: models[name].origin for side, models in (("before", before), ("after", after)) if name in models
        }
        yield {"model": name, "kind": "model", "change": change or _model(old, new, name, data["change"]), **origins}
    yield from changed_settings(old, new)
    # A package that only one audit lists may only have gone unrecorded in the other.
    software = _differing("software", old.provenance.versions, new.provenance.versions)
    yield from (row for row in software if row["before"] and row["after"])


def changed_settings(old: Snapshot, new: Snapshot) -> Iterator[Row]:
    before, after = old.provenance.models, new.provenance.models
    settings = [side.provenance.settings for side in (old, new)]
    if old.rounded or new.rounded:
        settings = [public_settings(side) for side in settings]
    for row in _differing("setting", *settings):
        owners = [name for name in after | before if row["subject"].startswith(f"models.{name}.")]
        owner = max(owners, key=len, default="")
        if not owner or (owner in before and owner in after):
            yield row | {"model": owner}


def changed_flags(old: Snapshot, new: Snapshot) -> Iterator[Row]:
    """`before` and `after` name the kind of rule; `old` and `new` give its share or its threshold."""
    for model in shared_models(old, new):
        then, now = (side.tables["models"].set_index("model").loc[model] for side in (old, new))
        (before, old_value), (after, new_value) = _flag_rule(then), _flag_rule(now)
        change = "same" if before == after and math.isclose(old_value, new_value, rel_tol=1e-6) else "rule"
        about = {"model": model, "kind": "flag"}
        yield about | {"change": change, "before": before, "after": after, "old": old_value, "new": new_value}
        if change == "rule":
            shares = [side.overall(model, "flag_rate")["estimate"] for side in (old, new)]
            if (before, after) != ("top", "top") and pd.notna(shares).all():
                yield about | {"change": "flagged", "old": shares[0], "new": shares[1]}
        elif before == "top" and abs(now["threshold"] - then["threshold"]) > MOVED_CUT * abs(then["threshold"]):
            cuts = {"before": _scale(then), "after": _scale(now), "old": then["threshold"], "new": now["threshold"]}
            yield about | {"change": "cut", **cuts}


def _flag_rule(facts: pd.Series) -> tuple[str, float]:
    return ("top", facts["flag_top"]) if pd.notna(facts["flag_top"]) else (_scale(facts), facts["threshold"])


def _scale(facts: pd.Series) -> str:
    return "risk" if facts["probabilities"] else "score"


def _data(old: Snapshot, new: Snapshot) -> Row:
    before, after = old.provenance, new.provenance
    # Another version may round the same counts in another way.
    if old.rounded and new.rounded and before.versions.get("clinaudit") == after.versions.get("clinaudit"):
        return {"change": "counts" if _counts_differ(old, new) else "same_counts"}
    if old.rounded or new.rounded:
        return {"change": "rows" if abs(old.size - new.size) > STEP else "unknown"}
    if before.rows_sha256 != after.rows_sha256:
        return {"change": "rows"}
    changed = changed_columns(before, after)
    return {"change": "values" if changed else "same", "subject": ", ".join(changed)}


def _counts_differ(old: Snapshot, new: Snapshot) -> bool:
    """A model that scores other patients has other cases to count, so cases are compared only among as many rows."""
    keys = ["attribute", "group"]
    sizes = pd.merge(*(side.tables["groups"][[*keys, "n"]] for side in (old, new)), on=keys)
    outcomes = (side.tables["metrics"].query("metric == 'prevalence'") for side in (old, new))
    cases = pd.merge(*(table[["model", *keys, "n", "events"]] for table in outcomes), on=["model", *keys])
    alike = cases[(cases["n_x"] - cases["n_y"]).abs() <= STEP]
    moves = pd.concat([sizes["n_x"] - sizes["n_y"], alike["events_x"] - alike["events_y"]])
    return bool((moves.abs() > STEP).any())


def changed_columns(before: Provenance, after: Provenance) -> list[str]:
    """Columns of scores are the models', and a column that only one study read is a change of settings."""
    settings = [*before.settings.items(), *after.settings.items()]
    scores = {value for key, value in settings if fnmatchcase(key, "models.*.scores")}
    return [
        name for name, held in after.columns.items() if before.columns.get(name, held) != held and name not in scores
    ]


def _model(old: Snapshot, new: Snapshot, name: str, data: str) -> str:
    before, after = old.provenance.models[name], new.provenance.models[name]
    if before.file_sha256 and after.file_sha256:
        return "same_file" if before.file_sha256 == after.file_sha256 else "file"
    if before.scores_sha256 == after.scores_sha256:
        return "same_results" if new.rounded else "same"
    if data == "same":
        return "scores"
    if data == "same_counts":
        return "results" if scores_moved(old, new, name) else "unknown"
    if before.origin != after.origin:
        return "origin"
    return "retrained" if after.origin == "trained" and data != "unknown" else "unknown"


def differing_keys(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    return [key for key in sorted({*before, *after}) if before.get(key) != after.get(key)]


def _differing(kind: str, before: dict[str, str], after: dict[str, str]) -> Iterator[Row]:
    for key in differing_keys(before, after):
        values = {"before": before.get(key, ""), "after": after.get(key, "")}
        yield {"kind": kind, "change": "changed", "subject": key, **values}

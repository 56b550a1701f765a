"""What a reader needs to tie a site to its data, its settings, its models and the software that made it."""

import json
import os
from collections.abc import Iterator
from datetime import UTC, date, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from generator.audits.common.context import AuditContext
from generator.dtypes import TEXT
from generator.errors import InputError
from generator.manifest import ModelRecord, Provenance, file_sha256, json_sha256, sha256
from generator.models.model import Model
from generator.resources import VERSION
from generator.study.schema import Study

PACKAGES = (
    *("numpy", "pandas", "scipy", "scikit-learn", "xgboost", "xgboost-cpu"),
    *("lightgbm", "catboost", "onnxruntime", "onnxruntime-gpu", "skl2onnx"),
)


def provenance(context: AuditContext) -> Provenance:
    """Returns the exact record. Columns are hashed in order of id, so neither file format nor row order counts."""
    cohort, settings = context.cohort, _flat_settings(context.study)
    rows, table = _hashed(cohort.ids), cohort.table
    columns = {name: rows if table[name].equals(cohort.ids) else _hashed(table[name]) for name in sorted(table)}
    for name, timeline in cohort.timelines.items():
        parts = (*vars(timeline.scores[:]).values(), timeline.watched, timeline.event, timeline.action)
        columns[f"{name} (timeline)"] = json_sha256([_hashed(pd.Series(part)) for part in parts])
    return Provenance(
        built_on=build_date(),
        seed=context.study.seed,
        cohort_sha256=json_sha256([rows, columns]),
        rows_sha256=rows,
        columns=columns,
        settings_sha256=json_sha256(settings),
        settings=settings,
        models={name: _record(model) for name, model in context.models.items()},
        versions={"clinaudit": VERSION}
        | {name: found.version for name in PACKAGES for found in metadata.distributions(name=name)},
    )


def _flat_settings(study: Study) -> dict[str, str]:
    """Each setting that is not at its default, as text. Paths are left out, so a study can move."""
    names = {section: list(getattr(study, section)) for section in ("groups", "outcomes", "models")}
    chosen = study.model_dump(by_alias=True, exclude_defaults=True, exclude={"approved", "extend"})
    return dict(sorted([*_flattened(names), *_flattened(chosen)]))


def _flattened(settings: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif isinstance(value, str | date):
            yield f"{prefix}{name}", str(value)
        elif not isinstance(value, Path):
            yield f"{prefix}{name}", json.dumps(value, ensure_ascii=False, default=_as_text)


def _as_text(value: Any) -> str:
    return value.name if isinstance(value, Path) else str(value)


def _hashed(column: pd.Series) -> str:
    if column.dtype == TEXT:
        # pandas gives the same hashes, but makes a Python string of every row first.
        codes, texts = pd.factorize(column)
        hashes = pd.util.hash_array(texts.to_numpy(object), categorize=False)
        return sha256(np.append(hashes, ~np.uint64(0))[codes].astype("<u8").tobytes())
    # A date's hash would otherwise depend on the unit in which the file's format keeps it.
    values = column.dt.as_unit("us") if column.dtype.kind == "M" else column
    return sha256(pd.util.hash_pandas_object(values, index=False).to_numpy("<u8").tobytes())


def _record(model: Model) -> ModelRecord:
    scores, file = _hashed(pd.Series(model.on_own_scale(model.scores))), model.settings.file
    if model.learner or not model.predictor:
        return ModelRecord("trained" if model.learner else "scores", "", scores)
    return ModelRecord("file", file_sha256(file), scores) if file else ModelRecord("object", "", scores)


def build_date() -> date:
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    try:
        return (datetime.fromtimestamp(int(epoch), UTC) if epoch else datetime.now(UTC)).date()
    except (ValueError, OverflowError, OSError):
        raise InputError(f"SOURCE_DATE_EPOCH is `{epoch}`; it must be whole seconds since 1970.") from None

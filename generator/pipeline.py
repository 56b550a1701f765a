"""The whole flow: study file → cohort → models → audits → conclusions → disclosure → pages → publish."""

from collections.abc import Mapping
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from generator.audits.common.context import AuditContext
from generator.audits.common.preparing import load_inputs
from generator.conclusions.catalogue import AUDITS
from generator.disclosure import Edition, editions
from generator.models.assembly import assemble_models
from generator.progress import Progress
from generator.prose.card_text import card_notes
from generator.publish.cache import kept_templates, open_cache, software_key
from generator.publish.folder import prepare_output
from generator.publish.writing import BuildResult, publish
from generator.study.schema import Study
from generator.workers import Workers


def build(study: Study, out: Path, workers: Workers, progress: Progress, *, cached: bool) -> BuildResult:
    """Audits a study, and writes its site. What can be refused without the data is refused first."""
    progress("Checking the inputs")
    prepare_output(study, out)
    notes = card_notes(study)
    cache = open_cache(study, out, wanted=cached)

    disclosed = cache.load_editions() if cache else None
    if disclosed is None:
        disclosed = _audit(study, workers, progress)
        if cache:
            cache.save_editions(disclosed)

    with kept_templates(cache.software if cache else software_key()) if cached else nullcontext():
        return publish(disclosed, out, notes, workers, progress)


def _audit(study: Study, workers: Workers, progress: Progress) -> list[Edition]:
    """Only the editions outlive this call, so the cohort and models take no memory while pages are written."""
    with closing(prepare(study, None, {}, workers, progress)) as context:
        return editions(context)


def prepare(
    study: Study, data: pd.DataFrame | None, fitted: Mapping[str, Any], workers: Workers, progress: Progress
) -> AuditContext:
    """Makes the cohort and the models. Each audit runs later, when one of its tables is read."""
    progress("Preparing the cohort")
    study, cohort, supplied = load_inputs(study, data, fitted)
    progress("Preparing the models")
    models = assemble_models(study, cohort, supplied)
    return AuditContext(study, models[study.primary_model].cohort, models, AUDITS, workers, progress)


def write(context: AuditContext, out: Path) -> BuildResult:
    """Writes the site of a study that is already prepared, with no cache of tables."""
    prepare_output(context.study, out)
    notes = card_notes(context.study)
    open_cache(context.study, out, wanted=False)
    with kept_templates(software_key()):
        return publish(editions(context), out, notes, context.workers, context.progress)

"""The whole flow: study file → cohort → models → audits → conclusions → disclosure → pages → publish."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow

from generator.audits.common.context import AuditContext
from generator.disclosure import Edition, editions
from generator.pages.catalogue import site_of
from generator.progress import Progress
from generator.prose.card_text import card_notes
from generator.publish.cache import open_cache
from generator.publish.cache.reuse import Previous
from generator.publish.folder import clear_staging, output_folders, staged
from generator.publish.writing import write_site
from generator.publish.written import Written, main_findings, written
from generator.study.schema import Study
from generator.workers import Workers


def build(study: Study, out: Path, workers: Workers, progress: Progress, *, cached: bool) -> Written:
    def computed() -> list[Edition]:
        with closing(prepare(study, None, {}, workers, progress)) as context:
            return audited(context)

    return publish(study, out, computed, workers, progress, cached=cached)


def prepare(
    study: Study, data: pd.DataFrame | None, fitted: Mapping[str, Any], workers: Workers, progress: Progress
) -> AuditContext:
    """Cohort → models. Each audit runs when one of its tables is first read."""
    # A build whose tables are in the cache need not wait for these.
    from generator.audits.preparing import prepared_context
    from generator.conclusions.catalogue import AUDITS

    return prepared_context(study, AUDITS, workers, progress, data, fitted)


def audited(context: AuditContext) -> list[Edition]:
    """Audits → conclusions → disclosure."""
    from generator.audits.training_refits import start_processes

    start_processes(context)
    return editions(context)


def publish(
    study: Study, out: Path, tables: Callable[[], list[Edition]], workers: Workers, progress: Progress, *, cached: bool
) -> Written:
    """Pages → publish. `tables` is not called if the cache holds them."""
    folders, unwritten = output_folders(study, out), card_notes(study)
    clear_staging(out)
    progress("Checking the inputs")
    cache = open_cache(study, out, wanted=cached)
    found = cache.editions(tables)
    # The C library keeps what the audits have freed, where pages and their processes cannot use it.
    pyarrow.system_memory_pool().release_unused()
    findings = []
    with ExitStack() as swaps:
        for edition in found:
            site, folder = site_of(edition, workers), folders[edition.kind]
            with cache.parts(site) as parts:
                parts |= write_site(site, swaps.enter_context(staged(folder)), Previous(folder, parts), progress)
            findings.append(main_findings(site))
        progress("Putting the site in place")
    return written(study, out, folders, findings, edition.notes, unwritten)

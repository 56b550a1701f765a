"""The patients' pages, a batch at a time: here, in other processes or on a cluster, always from the same batches."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute
from jinja2 import FunctionLoader
from markupsafe import Markup, escape

from generator.audits.drift.tables import DriftRow
from generator.dtypes import TEXT
from generator.memory import release_files, release_memory
from generator.pages.patients.answer import Scale
from generator.pages.patients.page import page_frame, patient_files
from generator.pages.patients.tables import Patients
from generator.pages.site import File, Site
from generator.pages.templating import own_mistakes

BATCH = 2_500
# A process takes as long to start as 7,000 pages take, and the one that writes the files cannot keep up with more.
PAGES_A_PROCESS, MOST_PROCESSES = 20_000, 4
BATCHES_AHEAD = 4
# Each batch carries the tables that all share. This one has a row for each input, group and period.
LONG_AND_UNREAD = (DriftRow.declaration.name,)

Tables = dict[str, pd.DataFrame]
Writer = Callable[[Patients], Iterator[File]]
Sources = dict[str, tuple[str, str | None, None]]


def pages_of(site: Site, ids: pd.Series) -> Iterator[File]:
    """A table with an `id` column is cut into batches. The others are small, and go whole."""
    tables, write = site.edition.tables, partial(patient_files, scale=Scale.of(site), frame=page_frame(site))
    cut = {name: _batches(table, ids) for name, table in tables.items() if "id" in table}
    batches = (dict(zip(cut, own, strict=True)) for own in zip(*cut.values(), strict=True))
    shared = {name: pd.DataFrame() if name in (*cut, *LONG_AND_UNREAD) else table for name, table in tables.items()}
    bare = replace(site, edition=replace(site.edition, tables=shared), charts={}, lookups={})
    workers = site.workers.at_most(min(len(ids) // PAGES_A_PROCESS, MOST_PROCESSES))
    if workers.cores == 1 and workers.scheduler is None:
        for batch in batches:
            yield from _pages(_site_of(bare, batch), write)
    else:
        work = partial(_pages_elsewhere, bare, write, _sources(site))
        release_memory()
        for pages in workers.map(work, batches, processes=True, ahead=BATCHES_AHEAD):
            yield from pages
        workers.stop_processes()
        release_memory()


def _batches(table: pd.DataFrame, ids: pd.Series) -> Iterator[pd.DataFrame]:
    """The table's rows for each batch of ids, in the table's order."""
    for rows in _rows_by_batch(table["id"], ids):
        # Picking from a column of text first copies all of it, so each stretch is sliced out beforehand.
        stretches = np.split(rows, np.flatnonzero(np.diff(rows) > BATCH) + 1) if len(rows) else []
        pieces = [table.iloc[own[0] : own[-1] + 1].take(own - own[0]) for own in stretches]
        yield pd.concat(pieces or [table.iloc[:0]], ignore_index=True)
        release_files()


def _rows_by_batch(own: pd.Series, ids: pd.Series) -> list[np.ndarray]:
    texts = [pyarrow.array(column.astype(TEXT), pyarrow.large_string()) for column in (own, ids)]
    batch = pyarrow.compute.index_in(texts[0], value_set=texts[1]).fill_null(-1).to_numpy() // BATCH
    order = np.argsort(batch, kind="stable").astype(np.int32)
    return np.split(order, np.searchsorted(batch[order], np.arange(-(-len(ids) // BATCH) + 1)))[1:-1]


def _site_of(bare: Site, batch: Tables) -> Site:
    return replace(bare, edition=replace(bare.edition, tables=bare.edition.tables | batch))


def _pages(site: Site, write: Writer) -> list[File]:
    with own_mistakes(site.own_templates), _no_collecting():
        template = site.templates.get_template("patient.html")
        # A study's own template may print what cannot be a key.
        if not Path(template.filename or "").is_relative_to(site.own_templates):
            template.root_render_func.__globals__["escape"] = _Escaped().__getitem__
        return list(write(Patients(site)))


@contextmanager
def _no_collecting() -> Iterator[None]:
    """A batch makes many small lists and frees them all. Searching them for cycles would add half to its time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


class _Escaped(dict[object, str]):
    """Escaping would take a third of a page's time, and pages print the same few thousand labels and figures.

    Text and HTML with the same letters are the same key, so only text that escaping leaves unchanged is kept.
    """

    def __missing__(self, value: object) -> str:
        if type(value) is Markup:
            return value
        escaped = escape(value)
        if type(value) is str and escaped == value:
            self[value] = value
        return escaped


def _pages_elsewhere(bare: Site, write: Writer, sources: Sources, batch: Tables) -> list[File]:
    site = _site_of(replace(bare, lookups={}), batch)
    site.templates.loader = FunctionLoader(sources.get)
    return _pages(site, write)


def _sources(site: Site) -> Sources:
    """Every template travels with the work, since another machine does not have the study's own."""
    environment, sources = site.templates, {}
    assert environment.loader
    for name in environment.list_templates(filter_func=lambda name: "vendor/" not in name):
        with suppress(UnicodeDecodeError):
            sources[name] = (*environment.loader.get_source(environment, name)[:2], None)
    return sources

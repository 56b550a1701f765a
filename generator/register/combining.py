"""`combine`: built audits in, one site out."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd

from generator.audits.provenance import build_date
from generator.errors import InputError
from generator.manifest import MANIFEST, REGISTERED, EditionKind, Provenance, file_sha256, json_sha256, lists_audits
from generator.manifest.built_site import SHORTEST_DIGEST, table_path
from generator.pages.downloads import to_csv
from generator.pages.plain_text import plain_text
from generator.pages.shared_files import not_found_parts
from generator.pages.site import File
from generator.problems import Problems, counted, likely_fix, quote, quote_some
from generator.progress import Progress, silent
from generator.publish.folder import check_replaceable, staged, stored_manifest
from generator.publish.hosts.release import size_notes
from generator.publish.writing import STYLE_SHEETS, host_files, joined, write_site
from generator.register.audits import REPORTS, UNNAMED, OpenedAudit, open_audit
from generator.register.histories import History, Schedule, histories_of, in_order
from generator.register.overview import Overview
from generator.register.pooled import PooledModel, pooled_models, pooling_notes
from generator.register.rendering import RegisterPages
from generator.register.tables import register_tables
from generator.resources import VERSION

Place = str | PathLike[str]
LONGEST_INTERVAL = 120


@dataclass(frozen=True)
class Combined:
    """A register that has been written. `summary` is its opening sentence."""

    folder: Path
    edition: EditionKind
    digest: str
    tables: dict[str, pd.DataFrame]
    summary: str
    notes: list[str]


def combine(
    sites: Place | Iterable[Place],
    out: Place = "register",
    *,
    every: int = 3,
    title: str = "Register of risk models",
    organisation: str | None = None,
    restricted: bool = False,
    same_outcome: str | Iterable[str] = (),
    drop: bool = False,
    progress: Progress = silent,
) -> Combined:
    """Writes a register of built audits, each a folder or a zip. `clinaudit combine --help` explains the options."""
    paths, folder = [Path(sites)] if isinstance(sites, str | PathLike) else list(map(Path, sites)), Path(out)
    if type(every) is not int or not 1 <= every <= LONGEST_INTERVAL:
        raise InputError(f"`every` should be a whole number of months, from 1 to {LONGEST_INTERVAL}, not {every!r}.")
    if not paths:
        raise InputError("There is nothing to combine. Name the folders that `clinaudit build` wrote, or zips of them.")
    _check_output(folder, restricted)
    progress("Verifying the audits")
    audits = [open_audit(path, organisation) for path in paths]
    recoded = sorted({same_outcome} if isinstance(same_outcome, str) else set(same_outcome))
    _check_audits(audits, restricted, recoded)
    notes = _left_out(folder, audits, drop)
    kinds = {audit.kind for audit in audits}
    kind: EditionKind = "restricted" if restricted else "public" if "public" in kinds else "open"

    progress("Comparing the audits")
    schedule = Schedule(every, build_date())
    histories = histories_of(audits, schedule, recoded)
    pooled = pooled_models(histories, recoded)
    tables = register_tables(histories, [own.pool for own in pooled if own.pool])
    pages, overview = RegisterPages(title, kind, schedule.today, in_order(audits)), Overview(histories, schedule)
    notes += _notes(histories)
    progress("Writing the register")
    with staged(folder) as staging:
        write_site(kind, _provenance(pages, schedule, recoded), _files(pages, overview, pooled, tables), staging)
    notes += size_notes(folder, "To shrink it, combine fewer audits, or ones with fewer pages.")
    notes += pooling_notes(pooled)
    summary = plain_text(pages.sentences.opening(overview) + pages.sentences.together(pooled))
    return Combined(folder, kind, file_sha256(folder / MANIFEST), tables, summary, notes)


def _check_output(out: Path, restricted: bool) -> None:
    check_replaceable(out)
    previous = stored_manifest(out)
    if previous and not lists_audits(previous):
        raise InputError(f"{out} holds an audit, which the register would replace. Choose another folder with --out.")
    if previous and restricted and previous.get("edition") != "restricted":
        raise InputError(f"{out} holds a register that may be published. Give the restricted one another --out.")
    for parent in out.resolve().parents:
        if fields := stored_manifest(parent):
            site = "register" if lists_audits(fields) else "audit"
            raise InputError(
                f"{out} is inside the {site} {parent}, which would no longer verify. Choose another --out."
            )


def _left_out(out: Path, audits: list[OpenedAudit], drop: bool) -> list[str]:
    """The register at `out` may hold the only copy of an audit, so none is deleted without `drop`."""
    held = str((stored_manifest(out) or {}).get("settings", {}).get(REGISTERED, "")).split()
    copies = [out / REPORTS / digest[:SHORTEST_DIGEST] for digest in set(held) - {audit.digest for audit in audits}]
    if not (lost := sorted(copy.name for copy in copies if copy.is_dir())):
        return []
    if drop:
        return [f"Deleted the register’s copy of {counted(len(lost), 'audit')}: {quote_some(lost)}."]
    raise InputError(
        f"{out} holds {counted(len(lost), 'audit')} that you did not name, and may be the only copy: "
        f"{quote_some(lost)}. To keep the history, name {out / REPORTS}/* with the new audits. "
        "To delete what you leave out, add --drop."
    )


def _check_audits(audits: list[OpenedAudit], restricted: bool, recoded: list[str]) -> None:
    problems, seen = Problems(), dict[str, OpenedAudit]()
    for audit in audits:
        if audit.kind == "restricted" and not restricted:
            problems.append(
                f"{audit.path} is a restricted edition, which holds patient data and cannot go into a public register. "
                "Name its public edition instead, or make the whole register restricted with --restricted."
            )
        # Both editions of an audit share this hash.
        first = seen.setdefault(audit.provenance.published_sha256 or audit.digest, audit)
        if first is not audit:
            problems.append(f"{first.path} and {audit.path} are the same audit. Name it only once.")
    models = sorted({model for audit in audits for model in audit.models})
    for name in (name for name in recoded if name not in models):
        problems.append(f"--same-outcome: no audit has the model {quote(name)}; {likely_fix(name, models)}")
    problems.report()


def _notes(histories: list[History]) -> Iterator[str]:
    audits = {entry.audit for history in histories for entry in history.entries}
    if len(unnamed := [audit for audit in audits if audit.organisation == UNNAMED]) > 1:
        yield (
            f"{counted(len(unnamed), 'audit')} name no organisation, so they are taken to be from one. "
            "Set `organisation` in each study, or name it with --organisation."
        )
    for history in histories:
        dates = Counter((entry.audit.ends, entry.audit.provenance.built_on) for entry in history.entries)
        if max(dates.values()) > 1:
            yield (
                f"Some audits of {history.model} at {history.organisation} have the same dates, so they are in the "
                "order given. Set `data.from` and `data.until` to tell them apart."
            )


def _provenance(pages: RegisterPages, schedule: Schedule, recoded: list[str]) -> Provenance:
    digests = " ".join(audit.digest for audit in pages.audits)
    settings = {"title": pages.title, "register.every": str(schedule.months), REGISTERED: digests}
    if recoded:
        settings["register.same_outcome"] = " ".join(recoded)
    return Provenance(schedule.today, 0, "", "", {}, json_sha256(settings), settings, {}, {"clinaudit": VERSION})


def _files(
    pages: RegisterPages, overview: Overview, pooled: list[PooledModel], tables: dict[str, pd.DataFrame]
) -> Iterator[File]:
    yield from host_files(pages.kind)
    yield File("assets/site.css", joined(f"assets/{name}.css" for name in (*STYLE_SHEETS, "register", "forest")))
    yield File("assets/icon.svg", joined(["assets/icon.svg"]))
    yield pages.page("404.html", "404.html", **not_found_parts())
    yield pages.page("index.html", "register/index.html", overview=overview, pooled=pooled, tables=list(tables))
    for model, own in overview.by_model.items():
        together = [one for one in pooled if one.model == model]
        yield pages.page(pages.model_path(model), "register/model.html", model=model, overview=own, pooled=together)
    yield from (one.page(pages) for one in pooled)
    for name, table in tables.items():
        yield File(table_path(name), to_csv(table))
    for audit in pages.audits:
        yield from audit.files()

"""Writing one edition into an empty folder, part by part, and then its manifest."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from generator.pages.shared_files import shared_files
from generator.pages.site import File, LongFile, Site
from generator.progress import Progress
from generator.publish.assets import asset_files
from generator.publish.cache.reuse import Part, Previous, prose_read
from generator.publish.manifest import write_manifest
from generator.publish.permissions import make_private

FINDINGS = "findings/"
Files = Iterable[File | LongFile]


def write_site(site: Site, folder: Path, previous: Previous, progress: Progress) -> dict[str, Part]:
    """A site remembers what it has read. So each part gets a new one, which must read all that the part depends on."""
    if site.edition.kind == "restricted":
        make_private(folder)
    progress("Checking the previous site" if previous.parts else "Gathering the findings")
    parts = {FINDINGS: previous.carried(FINDINGS, folder) or _findings(replace(site))}
    site.headlines = parts[FINDINGS].headlines

    def add(name: str, files: Callable[[Site], Files], activity: str = "") -> None:
        if carried := previous.carried(name, folder):
            parts[name] = carried
            return
        if activity:
            progress(activity)
        fresh = replace(site, charts={}, drawings=previous.parts.get(name, Part({})).drawings)
        fresh.headlines = site.headlines
        with prose_read() as prose:
            hashes = _write_files(folder, files(fresh))
        parts[name] = Part(hashes, prose | parts[FINDINGS].prose, fresh.charts, fresh.drawings)
        site.drawings |= fresh.drawings

    add("assets/", asset_files)
    for kind in site.kinds:
        add(kind.name, kind.files, f"Writing pages: {kind.label.lower()}")
    add("common/", shared_files)
    progress("Drawing charts")
    site.charts |= {path: chart for part in parts.values() for path, chart in part.charts.items()}
    for path in site.charts:
        carried = previous.carried(path, folder)
        parts[path] = carried or Part(_write_files(folder, [File(path, site.drawing(path).encode())]))
    write_manifest(folder, site.edition, {path: own for part in parts.values() for path, own in part.files.items()})
    return parts


def _findings(site: Site) -> Part:
    """Several pages tell them, and they are slow to gather."""
    with prose_read() as prose:
        headlines = site.headlines
    return Part({}, prose, headlines=headlines)


def _write_files(folder: Path, files: Files) -> dict[str, str]:
    hashes: dict[str, str] = {}
    made, root = {""}, str(folder)
    for path, content in files:
        parent = path.rpartition("/")[0]
        if parent not in made:
            (folder / parent).mkdir(parents=True, exist_ok=True)
            made.add(parent)
        digest = hashlib.sha256()
        # Exclusive creation turns two pages with one name into an error instead of a loss.
        with open(f"{root}/{path}", "xb") as file:  # noqa: PTH123 (a Path for each page is slow)
            for piece in [content] if isinstance(content, bytes) else content:
                file.write(piece)
                digest.update(piece)
        hashes[path] = digest.hexdigest()
    return hashes

"""Rendering each edition and putting it in place, with its assets and its manifest."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from generator.disclosure import Edition
from generator.errors import InputError
from generator.manifest import MANIFEST, EditionKind, Manifest, Provenance, file_sha256
from generator.pages.catalogue import site_of
from generator.pages.logo import logo_bytes
from generator.pages.look import own_style
from generator.pages.scorecard import PlainScorecard, plain_findings, plain_scorecard
from generator.pages.shared_files import shared_files
from generator.pages.site import File, LongFile, Site
from generator.progress import Progress
from generator.publish.folder import edition_folder, make_private, staged
from generator.publish.hosts.release import size_notes
from generator.resources import TEMPLATES
from generator.workers import Workers

STYLE_SHEETS = ("colours", "base", "parts", "pictures", "scorecard", "patient", "remedies", "alerts", "cards", "print")
CHART_SCRIPTS = (
    "vendor/vega.js",
    "vendor/vega-interpreter.js",
    "assets/chart-layout.js",
    "assets/charts.js",
    "assets/switch.js",
)
PATIENT_SCRIPTS = ("assets/what-if.js", "assets/search.js", "assets/remedy-switch.js")
WHAT_IF_SCRIPTS = ("assets/run-model.js", "vendor/onnxruntime.js", "vendor/onnxruntime-wasm.js")
NOTES_ARE_RESTRICTED = "Any notes on the data are in the restricted edition, on its methods page."


@dataclass(frozen=True)
class BuildResult:
    """Each edition's folder and digest, each model's answer, and the findings as plain sentences.

    `scorecard`, `findings` and `notes` are never suppressed. The public ones hold only what may be published.
    """

    folders: dict[EditionKind, Path]
    digests: dict[EditionKind, str]
    scorecard: PlainScorecard
    findings: list[str]
    notes: list[str]
    public_scorecard: PlainScorecard
    public_findings: list[str]
    public_notes: list[str]


def publish(editions: list[Edition], out: Path, notes: list[str], workers: Workers, progress: Progress) -> BuildResult:
    """Writes the editions, the fullest last, and swaps them in once all are whole. `notes` must not quote the data."""
    folders = {edition.kind: edition_folder(out, edition.kind) for edition in editions}
    findings, scorecards = [], []
    with ExitStack() as swaps:
        for edition in editions:
            site, staging = site_of(edition, workers), swaps.enter_context(staged(folders[edition.kind]))
            write_site(edition.kind, edition.provenance, render(site, progress), staging)
            findings.append(plain_findings(site))
            scorecards.append(plain_scorecard(site))
        progress("Putting the site in place")
    fullest = editions[-1]
    notes = [*notes, *size_notes(out)]
    return BuildResult(
        folders=folders,
        digests={kind: file_sha256(folder / MANIFEST) for kind, folder in folders.items()},
        scorecard=scorecards[-1],
        findings=findings[-1],
        notes=[*fullest.notes, *notes],
        public_scorecard=scorecards[0],
        public_findings=findings[0],
        public_notes=[NOTES_ARE_RESTRICTED, *notes] if "public" in folders else [*fullest.notes, *notes],
    )


def render(site: Site, progress: Progress) -> Iterator[File | LongFile]:
    """Every file of a site but its manifest. Charts come last, since the pages say which there are."""
    yield from _assets(site)
    for kind in site.kinds:
        progress(f"Writing pages: {kind.label.lower()}")
        yield from kind.files(site)
    yield from shared_files(site)
    progress("Drawing charts")
    for path, svg in site.drawn(site.charts).items():
        yield File(path, svg.encode())


def write_site(kind: EditionKind, provenance: Provenance, files: Iterable[File | LongFile], folder: Path) -> None:
    """Fills an empty folder, and ends with the manifest."""
    if kind == "restricted":
        make_private(folder)
    hashes, made = {}, {""}
    for path, content in files:
        parent = path.rpartition("/")[0]
        if parent not in made:
            (folder / parent).mkdir(parents=True, exist_ok=True)
            made.add(parent)
        digest = hashlib.sha256()
        # Exclusive creation turns two pages with one name into an error instead of a loss.
        with open(f"{folder}/{path}", "xb") as file:  # noqa: PTH123 (a Path for each page is slow)
            for piece in [content] if isinstance(content, bytes) else content:
                file.write(piece)
                digest.update(piece)
        hashes[path] = digest.hexdigest()
    (folder / MANIFEST).write_bytes(Manifest(kind, provenance, hashes).to_bytes())


def _assets(site: Site) -> Iterator[File]:
    """The style sheets, scripts and libraries that a site carries with it."""
    if not (TEMPLATES / "vendor" / "vega.js").exists():
        raise InputError("The browser libraries are missing from this checkout. Run `pip install -e .` in it.")
    yield from host_files(site.edition.kind)
    yield File("assets/site.css", joined(f"assets/{name}.css" for name in STYLE_SHEETS) + own_style(site.study))
    yield File("assets/charts.js", joined(CHART_SCRIPTS))
    if logo := site.study.site.logo:
        yield File(site.logo_path, logo_bytes(logo))
    copied = ["assets/icon.svg", "assets/threshold.js", "vendor/LICENSES.txt"]
    if site.has("alerts"):
        copied.append("assets/alerts.js")
    if site.has("patients"):
        copied += PATIENT_SCRIPTS
        if site.edition.what_if is not None:
            copied += WHAT_IF_SCRIPTS
    for name in copied:
        yield File(f"assets/{Path(name).name}", (TEMPLATES / name).read_bytes())


def host_files(kind: EditionKind) -> Iterator[File]:
    yield File(".gitignore", b"*\n") if kind == "restricted" else File(".nojekyll", b"")
    # Git on Windows would otherwise change line ends, and the site would no longer verify.
    yield File(".gitattributes", b"* -text\n")


def joined(names: Iterable[str]) -> bytes:
    return b"\n".join((TEMPLATES / name).read_bytes() for name in names)

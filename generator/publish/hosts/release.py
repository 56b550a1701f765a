"""Whether a built site may be shown to the world, and whether it fits its hosts."""

from dataclasses import dataclass
from pathlib import Path

from markupsafe import escape

from generator.errors import InputError
from generator.manifest import MANIFEST, lists_audits
from generator.manifest.built_site import read_site, walk_site
from generator.publish.folder import stored_manifest
from generator.publish.hosts.git import check_unexposed
from generator.resources import DEMO_STUDY
from generator.study.loading import load_study, typed_settings
from generator.study.schema import Study
from generator.study.settings import sections

GB = 10**9
SITE_LIMITS = {"GitHub Pages accepts": 1 * GB, "Firebase Hosting stores without charge": 10 * GB}
FIREBASE_FILE_LIMIT = 2 * GB
TO_SHRINK = 'To shrink it, set `site.patients` to "held-out", or to a sample size such as 10000, and build again.'


@dataclass(frozen=True)
class Release:
    """A study and its site, checked for publishing. `files` is empty if the site is still to be built.

    A register has no study.
    """

    study_file: Path | None
    study: Study | None
    folder: Path
    files: list[str]

    @property
    def is_demo(self) -> bool:
        return self.study_file is not None and self.study_file.resolve() == DEMO_STUDY


def checked_release(study_file: Path, folder: Path, *, built: bool = True) -> Release:
    """Refuses a site that may not be published. With `built` false, one that is yet to be built passes."""
    if (found := stored_manifest(folder)) and lists_audits(found):
        if found.get("edition") not in ("open", "public"):
            raise InputError(f"{folder} is a restricted register, which is never published. Combine public editions.")
        _check_unchanged(folder, "combine")
        return Release(None, None, folder, [*found["files"], MANIFEST])
    # The site may have been built through the Python API, which supplies the data and the models itself.
    models = [name for name, _ in sections(typed_settings(study_file)[0], "models")]
    study = load_study(study_file, has_data=True, fitted=models)
    check_unexposed(study, folder)
    if not folder.exists() or (folder.is_dir() and all(name == ".nojekyll" for name, _ in walk_site(folder))):
        if built:
            raise InputError(f"{folder} holds no site. Run `clinaudit build` first, or name its folder with --out.")
        return Release(study_file, study, folder, [])
    if found is None:
        raise InputError(f"{folder} is not a site that clinaudit built. Name the folder of one with --out.")
    _check_edition(found.get("edition"), study, folder)
    _check_unchanged(folder, "build")
    release = Release(study_file, study, folder, [*found["files"], MANIFEST])
    # The demo stands in when no study is named, and must not vouch for another study's site.
    if release.is_demo and escape(study.title).encode() not in (folder / "index.html").read_bytes():
        raise InputError(f"{folder} was not built from the demo. Name its study file, as you did for `build`.")
    return release


def _check_unchanged(folder: Path, command: str) -> None:
    site = read_site(folder)
    for name, change in site.differences + site.dropped:
        raise InputError(
            f"{folder} differs from its manifest: `{name}` {change}. Only what a build wrote is published, "
            f"so move your own files away and run `clinaudit {command}` again."
        )


def _check_edition(edition: object, study: Study, folder: Path) -> None:
    if edition not in ("open", "public"):
        raise InputError(
            f"{folder} is the {edition} edition, which is never published. Name the public edition's folder with --out."
        )
    if edition == "open" and study.data.sensitivity != "open":
        raise InputError(
            f"{folder} was built as open, with nothing hidden, but `data.sensitivity` is now "
            f'"{study.data.sensitivity}". Run `clinaudit build` again.'
        )


def size_notes(site: Path, advice: str = TO_SHRINK) -> list[str]:
    """One sentence for each limit of a host that the site exceeds."""
    sizes = {name: entry.stat(follow_symlinks=False).st_size for name, entry in walk_site(site)}
    total = sum(sizes.values())
    notes = [
        f"The site is {total / GB:.2f} GB, more than the {limit // GB} GB that {host}. {advice}"
        for host, limit in SITE_LIMITS.items()
        if total > limit
    ]
    return notes + [
        f"`{name}` is {size / GB:.2f} GB, more than the {FIREBASE_FILE_LIMIT // GB} GB that Firebase Hosting accepts "
        f"for one file. {advice}"
        for name, size in sizes.items()
        if size > FIREBASE_FILE_LIMIT
    ]

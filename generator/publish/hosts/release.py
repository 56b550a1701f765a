"""Whether a built folder may be shown to the world."""

from dataclasses import dataclass
from pathlib import Path

from markupsafe import escape

from generator.errors import InputError
from generator.manifest.built_site import BuiltSite, read_site
from generator.manifest.files import files_in
from generator.publish import manifest
from generator.publish.hosts.exposure import check_unexposed
from generator.resources import DEMO_STUDY
from generator.study.column_uses import sections
from generator.study.loading import load_study
from generator.study.schema import Study
from generator.study.toml_file import read_toml


@dataclass(frozen=True)
class Release:
    """A study and its site, checked for publishing. `files` is empty if the site is still to be built."""

    study_file: Path
    study: Study
    folder: Path
    files: list[str]

    @property
    def is_demo(self) -> bool:
        return self.study_file.resolve() == DEMO_STUDY


def checked_release(study_file: Path, folder: Path, *, built: bool = True) -> Release:
    """With `built` false, a site that is yet to be built passes too."""
    # The site may have been built through the Python API, which supplies the data and the models itself.
    models = [name for name, _ in sections(read_toml(study_file), "models")]
    study = load_study(study_file, has_data=True, fitted=models)
    check_unexposed(study, folder)
    if not folder.exists() or (folder.is_dir() and set(files_in(folder)) <= {".nojekyll"}):
        if built:
            raise InputError(f"{folder} holds no site. Run `clinaudit build` first, or name its folder with --out.")
        return Release(study_file, study, folder, [])
    found = manifest.read_manifest(folder)
    if found is None:
        raise InputError(f"{folder} is not a site that clinaudit built. Name the folder of one with --out.")
    _check_edition(found.get("edition"), study, folder)
    _check_files(read_site(folder))
    release = Release(study_file, study, folder, [*found["files"], manifest.NAME])
    # The demo stands in when no study is named, and must not vouch for another study's site.
    if release.is_demo and escape(study.title).encode() not in (folder / "index.html").read_bytes():
        raise InputError(f"{folder} was not built from the demo. Name its study file, as you did for `build`.")
    return release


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


def _check_files(site: BuiltSite) -> None:
    for name, change in site.differences + site.dropped:
        raise InputError(
            f"{site.path} differs from its manifest: `{name}` {change}. Only what a build wrote is published, "
            "so move your own files away and run `clinaudit build` again."
        )

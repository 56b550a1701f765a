"""Replacing the output folder. A site is written beside it and swapped in only once it is whole."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from generator.disclosure import edition_kinds
from generator.errors import InputError
from generator.manifest import RESTRICTED, EditionKind
from generator.manifest.files import KEPT, files_in
from generator.publish import manifest
from generator.publish.permissions import make_private
from generator.study.schema import Study


def restricted_folder(out: Path) -> Path:
    return Path(os.path.abspath(out) + RESTRICTED)  # noqa: PTH100 (a link must keep its own name)


def beside(out: Path, purpose: str) -> Path:
    """A hidden folder of the build's own, on the same disk as the site and outside it."""
    real = out.resolve()
    return real.with_name(f".{real.name}.{purpose}")


def output_folders(study: Study, out: Path) -> dict[EditionKind, Path]:
    """Where each edition goes. Refuses at once if any of those folders cannot be replaced."""
    check_replaceable(out)
    restricted = restricted_folder(out)
    folders = {kind: restricted if kind == "restricted" else out for kind in edition_kinds(study)}
    if "restricted" in folders:
        check_replaceable(restricted)
        if restricted.resolve().is_relative_to(out.resolve()):
            raise InputError(f"{restricted} is a link into {out}, which is the public edition. Remove the link.")
    return folders


def check_replaceable(out: Path) -> None:
    """Refuses a folder that holds anything that a build did not write."""
    if not out.exists():
        return
    if not out.is_dir():
        raise InputError(f"{out} is a file, not a folder. Choose another place with --out.")
    if Path.cwd().is_relative_to(out.resolve()):
        raise InputError(f"{out} holds the working directory, and a build replaces it. Choose a new folder with --out.")
    previous = manifest.read_manifest(out)
    ours = {".nojekyll", *([manifest.NAME, *previous["files"]] if previous else [])}
    stranger = next((path for path in files_in(out) if path not in ours), None)
    if stranger:
        raise InputError(
            f"{out} holds `{stranger}`, which clinaudit did not write and a build would delete. "
            "Move it away, or choose another folder with --out."
        )


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Gives an empty folder, which takes the place of `out` if the block succeeds."""
    out = out.resolve()
    with _staging_folder(out) as staging:
        check_replaceable(out)
        (staging / "new").mkdir()
        yield staging / "new"
        check_replaceable(out)
        if out.exists():
            out.rename(staging / "previous")
        (staging / "new").rename(out)


def clear_staging(out: Path) -> None:
    """A killed build may have left patient pages there, even if this one has no restricted edition, or fails."""
    for folder in (out, restricted_folder(out)):
        if beside(folder, "staging").exists():
            with _staging_folder(folder.resolve()):
                pass


@contextmanager
def _staging_folder(out: Path) -> Iterator[Path]:
    """A private folder for one build at a time. It starts empty, and is then removed."""
    staging = beside(out, "staging")
    try:
        staging.mkdir(parents=True, exist_ok=True)
        # On Windows that would stay with a public site after its move. A restricted one closes its own folder.
        if os.name == "posix":
            make_private(staging)
        # A half-written site may hold patient data.
        (staging / ".gitignore").write_text("*\n")
        with FileLock(staging / "lock", timeout=0):
            try:
                _settle(staging, out)
                yield staging
            finally:
                _settle(staging, out)
                shutil.rmtree(staging, ignore_errors=True)
        # Windows cannot delete the lock until it is released.
        with suppress(OSError):
            staging.rmdir()
    except Timeout:
        raise InputError(f"Another build is writing {out}. Wait for it to end.") from None
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error}") from None


def _settle(staging: Path, out: Path) -> None:
    """Finishes or undoes a swap, whether this build's or that of one that was killed."""
    previous = staging / "previous"
    if previous.exists() and not out.exists():
        previous.rename(out)
    for name in KEPT:
        if os.path.lexists(previous / name):
            (previous / name).rename(out / name)
    for folder in (previous, staging / "new"):
        if folder.exists():
            shutil.rmtree(folder)

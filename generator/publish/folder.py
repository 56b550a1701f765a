"""Replacing the output folder. A site is written beside it and swapped in only once it is whole."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from generator.disclosure import edition_kinds
from generator.errors import InputError
from generator.manifest import MANIFEST, RESTRICTED_SUFFIX, EditionKind, manifest_fields
from generator.manifest.built_site import HOST_FILES, walk_site
from generator.study.schema import Study

# Windows' own names, in every language, for the owner, the system and the administrators.
WINDOWS_READERS = ("S-1-3-4", "S-1-5-18", "S-1-5-32-544")


def edition_folder(out: Path, kind: EditionKind) -> Path:
    if kind != "restricted":
        return out
    return Path(os.path.abspath(out) + RESTRICTED_SUFFIX)  # noqa: PTH100 (a link must keep its own name)


def hidden_sibling(out: Path, purpose: str) -> Path:
    """A hidden folder of the build's own, on the same disk as the site and outside it."""
    real = out.resolve()
    return real.with_name(f".{real.name}.{purpose}")


def prepare_output(study: Study, out: Path) -> None:
    """Refuses folders that the study's editions could not replace, and clears away what a killed build left."""
    check_replaceable(out)
    restricted = edition_folder(out, "restricted")
    if "restricted" in edition_kinds(study):
        check_replaceable(restricted)
        if restricted.resolve().is_relative_to(out.resolve()):
            raise InputError(f"{restricted} is a link into {out}, which is the public edition. Remove the link.")
    if study.approved and study.approved.path.resolve() in (out.resolve(), restricted.resolve()):
        raise InputError(
            f"approved.path: this build would replace the approved audit in {study.approved.path}. Copy it, with any "
            "restricted edition, to a folder such as audits/2025, and name that copy."
        )
    # That may be patient pages, even if this build has no restricted edition, or fails.
    for folder in (out, restricted):
        if hidden_sibling(folder, "staging").exists():
            with _staging_folder(folder.resolve()):
                pass


def stored_manifest(folder: Path) -> dict[str, Any] | None:
    """The fields of the folder's manifest, or None unless a build wrote one."""
    with suppress(OSError):
        return manifest_fields((folder / MANIFEST).read_bytes())
    return None


def check_replaceable(out: Path) -> None:
    """Refuses a folder that holds anything that a build did not write."""
    if not out.exists():
        return
    if not out.is_dir():
        raise InputError(f"{out} is a file, not a folder. Choose another place with --out.")
    if Path.cwd().is_relative_to(out.resolve()):
        raise InputError(f"{out} holds the working directory, and a build replaces it. Choose a new folder with --out.")
    previous = stored_manifest(out)
    ours = {".nojekyll", *([MANIFEST, *previous["files"]] if previous else [])}
    stranger = next((path for path, _ in walk_site(out) if path not in ours), None)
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


@contextmanager
def _staging_folder(out: Path) -> Iterator[Path]:
    """A private folder for one build at a time. It starts empty, and is then removed."""
    staging = hidden_sibling(out, "staging")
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
    for name in HOST_FILES:
        if os.path.lexists(previous / name):
            (previous / name).rename(out / name)
    for folder in (previous, staging / "new"):
        if folder.exists():
            shutil.rmtree(folder)


def make_private(folder: Path) -> None:
    """Only the owner and the machine's administrators can then read the folder, and what is later put in it."""
    if sys.platform != "win32":
        folder.chmod(0o700)
        return
    # Windows ignores a mode, and would look for a bare `icacls` in the working directory first.
    icacls = Path(os.environ["SYSTEMROOT"], "System32", "icacls.exe")
    grants = [f"*{reader}:(OI)(CI)F" for reader in WINDOWS_READERS]
    if subprocess.run([icacls, folder, "/inheritance:r", "/grant:r", *grants], capture_output=True).returncode:
        raise OSError("Windows cannot keep other users out of a folder there. Use an NTFS disk, such as C:")

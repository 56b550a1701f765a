"""Keeping values between builds, in a private folder beside the site.

Unpickling runs code, and that folder may have come with a clone or a download. So each value is signed with a secret
that is kept in the user's own profile, and nothing is unpickled until its signature is found to be right.
"""

import hmac
import os
import pickle
import secrets
import stat
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from platformdirs import user_cache_path

from generator.publish.folder import make_private

SECRET_BYTES = 32
SUFFIX = ".kept"


@dataclass(frozen=True)
class SignedStore:
    """Holds one value for each name: the one last saved, which only the same key gives back."""

    folder: Path
    secret: bytes = field(repr=False)

    def load(self, name: str, key: str) -> Any:
        """None if there is no such value, or it is damaged, or someone else saved it."""
        try:
            with self._path(name, key).open("rb") as file:
                signature, content = file.read(SECRET_BYTES), file.read()
        except OSError:
            return None
        return pickle.loads(content) if hmac.compare_digest(signature, self._signature(name, key, content)) else None

    def save(self, name: str, key: str, value: Any) -> None:
        """A cache that cannot be written costs only time."""
        # Long columns are handed over as they lie in memory, where `dumps` would copy them all.
        pieces: list[memoryview] = []
        pickle.dump(value, SimpleNamespace(write=lambda piece: pieces.append(pickle.PickleBuffer(piece).raw())), 5)
        with suppress(OSError):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            make_private(self.folder)
            _write_privately(self.folder / ".gitignore", b"*\n")
            delete_values(self.folder, name)
            _write_privately(self._path(name, key), self._signature(name, key, *pieces), *pieces)

    def _path(self, name: str, key: str) -> Path:
        return self.folder / f"{name}-{self._signature(name, key).hex()[:32]}{SUFFIX}"

    def _signature(self, name: str, key: str, *pieces: bytes | memoryview) -> bytes:
        signature = hmac.new(self.secret, f"{name}\0{key}\0".encode(), "sha256")
        for piece in pieces:
            signature.update(piece)
        return signature.digest()


def open_store(folder: Path) -> SignedStore | None:
    """None if the folder or the secret cannot be private."""
    with suppress(OSError):
        if not os.path.lexists(folder) or (stat.S_ISDIR(folder.lstat().st_mode) and _is_ours(folder.lstat())):
            return SignedStore(folder, _secret())
    return None


def profile_folder() -> Path:
    """clinaudit's folder in the user's profile, which never holds patient data."""
    return user_cache_path("clinaudit")


def delete_values(folder: Path, name: str = "") -> None:
    """Removes the values of that name, or else all of them with their folder."""
    if folder.is_symlink():
        return
    with suppress(OSError):
        for path in folder.glob(f"{name}*{SUFFIX}"):
            path.unlink()
        if not name:
            (folder / ".gitignore").unlink()
            folder.rmdir()


def _secret() -> bytes:
    path = profile_folder() / "secret"
    if not path.is_file() or not _is_private(path.stat()) or path.stat().st_size != SECRET_BYTES:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _write_privately(path, secrets.token_bytes(SECRET_BYTES))
    # No archive can set these two, so a secret that came with one is of no use to its author.
    made = path.stat()
    return path.read_bytes() + f"{made.st_ino} {made.st_ctime_ns}".encode()


def _is_ours(status: os.stat_result) -> bool:
    return os.name != "posix" or status.st_uid == os.getuid()


def _is_private(status: os.stat_result) -> bool:
    return os.name != "posix" or (_is_ours(status) and not status.st_mode & 0o077)


def _write_privately(path: Path, *pieces: bytes | memoryview) -> None:
    """Writes a file whole or not at all, readable by its owner alone, and never through a link."""
    handle, draft = tempfile.mkstemp(SUFFIX, path.name, path.parent)
    with os.fdopen(handle, "wb") as file:
        file.writelines(pieces)
    Path(draft).replace(path)

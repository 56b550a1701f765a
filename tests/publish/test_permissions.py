import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from generator.publish import folder as folders


def test_a_private_folder_and_its_later_files_are_closed_to_other_users(tmp_path):
    folder = tmp_path / "site-restricted"
    folder.mkdir()
    folders.make_private(folder)
    (folder / "page.html").touch()
    if sys.platform == "win32":
        listing = subprocess.run(["icacls", folder / "page.html"], capture_output=True, text=True).stdout
        readers = listing.removeprefix(str(folder / "page.html"))
        assert (readers.count("(I)"), "OWNER RIGHTS" in readers, "Users" in readers) == (3, True, False)
    else:
        assert folder.stat().st_mode & 0o777 == 0o700


def test_a_windows_disk_that_cannot_restrict_readers_is_refused(monkeypatch, tmp_path):
    commands = []

    def refusing(command, **options):
        commands.append(command)
        return SimpleNamespace(returncode=5)

    monkeypatch.setattr(folders, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(folders, "subprocess", SimpleNamespace(run=refusing))
    monkeypatch.setitem(os.environ, "SYSTEMROOT", str(tmp_path))
    with pytest.raises(OSError, match="NTFS"):
        folders.make_private(tmp_path)
    assert commands[0][:3] == [tmp_path / "System32/icacls.exe", tmp_path, "/inheritance:r"]

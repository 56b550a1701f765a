"""Closing a folder to other users of the machine."""

import os
import subprocess
import sys
from pathlib import Path

# Windows' own names, in every language, for the owner, the system and the administrators.
WINDOWS_READERS = ("S-1-3-4", "S-1-5-18", "S-1-5-32-544")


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

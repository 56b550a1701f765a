from dataclasses import dataclass
from pathlib import Path

import pytest

import generator
from tests.verification.hospital import regressed_patients, sound_patients, write_study


@dataclass(frozen=True)
class Audits:
    """Two confidential audits of the same patients. The second has a planted regression, and approves the first."""

    old: Path
    new: Path


@pytest.fixture(scope="session")
def audits(tmp_path_factory):
    old, new = tmp_path_factory.mktemp("old"), tmp_path_factory.mktemp("new")
    generator.audit(write_study(old, sound_patients()), jobs=1).write(old / "site")
    approved = f"[approved]\npath = '{old / 'site-restricted'}'\n"
    generator.audit(write_study(new, regressed_patients(), approved), jobs=1).write(new / "site")
    return Audits(old, new)

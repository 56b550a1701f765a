"""A study with a stand-in site, in a repository whose remote is a bare one beside it."""

import hashlib
import subprocess
from datetime import date
from pathlib import Path

from typer.testing import CliRunner

from generator.cli import app
from generator.manifest import Manifest, Provenance

NO_PROVENANCE = Provenance(date(2025, 1, 1), 0, "", "", {}, "", {}, {}, {})
STUDY = """
[data]
path = "stays.csv"
sensitivity = "{}"
[groups.race]
[outcomes.event]
[models.m]
outcome = "event"
file = "model.json"
features = ["race"]
"""


def git(*arguments):
    return subprocess.run(["git", *arguments], check=True, capture_output=True).stdout.decode(errors="replace").strip()


def commit(*paths):
    git("add", "--force", "--", *paths)
    git("commit", "--message", "Work")


def write_study(sensitivity, name="audit.toml"):
    Path(name).write_text(STUDY.format(sensitivity))


def write_site(folder, edition, text="A report"):
    page = '<meta http-equiv="Content-Security-Policy" content="default-src \'none\';script-src {}">\r\n{}'
    files = {
        ".nojekyll": b"",
        "index.html": page.format("'self'", text).encode(),
        "404.html": page.format(f"'sha256-{text.encode().hex()}'", edition).encode(),
        "data/metrics.csv": f"model,edition\r\nm,{edition}\r\n".encode(),
    }
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    files["manifest.json"] = Manifest(edition, NO_PROVENANCE, hashes).to_bytes()
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content)
    return files


def host(*arguments):
    """What a successful command printed."""
    result = CliRunner().invoke(app, ["host", *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return " ".join(result.output.split())


def refusal(*arguments):
    """The one message of a command that exits with 2 and changes nothing."""
    before = snapshot()
    result = CliRunner().invoke(app, ["host", *arguments], catch_exceptions=False)
    assert (result.exit_code, result.stderr.count("Error: ")) == (2, 1), result.output
    assert snapshot() == before
    return result.stderr


def snapshot(top=".."):
    """Every file of the project and its remote, except git's store of objects."""
    return {path: path.read_bytes() for path in Path(top).rglob("*") if path.is_file() and "objects" not in path.parts}

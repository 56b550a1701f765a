"""Where a CI runner can get clinaudit. Never by name: a package of that name could be anyone's."""

import json
import re
import tomllib
from importlib import metadata
from pathlib import Path

from generator.errors import InputError
from generator.sources.catalogue import SOURCES
from generator.study.schema import NETWORKS, Study

ADDRESS = re.compile(r"(git\+)?https://[\w.-]+(:\d+)?/[\w./@%+~-]+(#[\w./=-]+)?", re.ASCII)


def pip_arguments(root: Path, address: str | None) -> list[str] | None:
    """What follows `pip install` on a runner that has checked out `root`; None if no source is known."""
    if address is not None:
        if not ADDRESS.fullmatch(address):
            # The value is not repeated, because it may hold a token.
            raise InputError(
                "--install-from must be a `git+https://` address, or the `https://` address of a wheel, "
                "with no password, token or query in it."
            )
        return [address]
    if _is_clinaudit(root):
        return ["--constraint", "constraints.txt", "."]
    origin = git_origin(metadata.distribution("clinaudit").read_text("direct_url.json"))
    return [origin] if origin else None


def optional_packages(study: Study) -> list[str]:
    """What this study needs beyond the default install."""
    packages = list(SOURCES[study.data.source].packages) if study.data.source in SOURCES else []
    if any(model.train in NETWORKS for model in study.models.values()):
        packages.append("torch")
    return packages


def git_origin(direct_url: str | None) -> str | None:
    """The commit that pip recorded in direct_url.json, without credentials, if a runner could fetch it."""
    record = json.loads(direct_url or "{}")
    if record.get("vcs_info", {}).get("vcs") != "git":
        return None
    address = f"git+{re.sub(r'//[^/]*@', '//', record['url'], count=1)}@{record['vcs_info']['commit_id']}"
    if "subdirectory" in record:
        address += f"#subdirectory={record['subdirectory']}"
    return address if ADDRESS.fullmatch(address) else None


def _is_clinaudit(root: Path) -> bool:
    try:
        return tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]["name"] == "clinaudit"
    except (OSError, ValueError, KeyError):
        return False

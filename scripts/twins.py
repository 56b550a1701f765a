"""Requirements that leave an environment's own packages whole.

Some packages write the same files under another name, as xgboost-cpu and onnxruntime-gpu do. pip would install one over
the other, and metadata cannot ask for either. So a wheel that is built beside such a twin requires the twin.
"""

import re
import sysconfig
from collections import defaultdict
from collections.abc import Iterable
from importlib import metadata

from packaging.utils import canonicalize_name

# Where a package is not imported by its own name.
MODULES = {
    "markdown-it-py": "markdown_it",
    "mini-racer": "py_mini_racer",
    "pyyaml": "yaml",
    "scikit-learn": "sklearn",
}


def installed_modules(folders: Iterable[str] = ()) -> dict[str, set[str]]:
    """The packages that own each module. pip hides them from a build's `sys.path`, so their folders are read."""
    owners = defaultdict(set)
    for package in metadata.distributions(path=[*(folders or map(sysconfig.get_path, ("purelib", "platlib")))]):
        for module in re.findall(r"^(\w+)/__init__\.py,", package.read_text("RECORD") or "", re.MULTILINE):
            owners[module].add(str(canonicalize_name(package.name)))
    return owners


def with_twins(requirements: list[str], owners: dict[str, set[str]]) -> list[str]:
    """Each requirement keeps its bounds. If no release of the twin meets them, pip refuses and changes nothing."""
    if strangers := owners.get("generator", set()) - {"clinaudit"}:
        raise SystemExit(
            f"clinaudit would overwrite the module `generator` of {min(strangers)}. Use a new virtual environment."
        )
    chosen = []
    for requirement in requirements:
        name = re.split(r"[^\w.-]", requirement)[0]
        installed = owners.get(MODULES.get(name, name.replace("-", "_")), set())
        if installed and name not in installed:
            requirement = requirement.replace(name, min(installed), 1)
        chosen.append(requirement)
    return chosen

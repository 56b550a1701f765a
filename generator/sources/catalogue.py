"""Every source, declared once. Any stage may import this module, which imports none of them until one is used.

To add a source, write a module here that is a `Reader`, and give it a line in `SOURCES`. Its wording goes in three
files that bear its name: templates/init/NAME.toml, templates/sources/NAME.html and content/sources/NAME.md.
"""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

if TYPE_CHECKING:
    from generator.cohort.records import Records
    from generator.study.schema import Study

# The value of `data.source` for an ordinary table, which needs no source.
TABLE = "table"
PHYSIONET_SET = re.compile(r"set-([abc])(\.tar\.gz|\.tgz|\.tar|\.zip)?")


class Reader(Protocol):
    """What the module of a source defines. It may also define `SIGNS`, the vital signs that it knows by name."""

    def read(self, study: "Study") -> "Records":
        """Returns the records as a table with one row for each prediction."""

    def propose(self, path: Path) -> Any:
        """Returns what `init` found at the path, which the source's study template knows as `found`."""


@dataclass(frozen=True)
class Source:
    """A source is a kind of raw records, with all that other stages must know of it before it is read."""

    module: str
    # The sections and settings of a study that apply only to the sources that list them.
    settings: tuple[str, ...] = ()
    # What it needs beyond the default install.
    packages: tuple[str, ...] = ()
    # A simulation reads no file. A source may always be one, or only when a setting in its section is given.
    simulated: bool = False
    simulated_by: str = ""
    # Whether its records come with scores and events over time, which [timeline] then describes.
    timed: bool = False
    # A download may come in `parts`, of which `data.path` names one, with files `beside` it that are read too.
    parts: re.Pattern[str] | None = None
    beside: str = ""

    @property
    def reader(self) -> Reader:
        return cast(Reader, import_module(f"generator.sources.{self.module}"))

    def fingerprint(self, path: Path) -> list[Path]:
        """Returns the files outside `path` that the source reads, and on which a cached build therefore depends."""
        if not self.beside:
            return []
        neighbours = [*path.parent.glob("*"), *path.resolve().parent.glob("*")]
        return sorted({file for file in neighbours if file.name.lower().startswith(self.beside)})

    def rest_of_download(self, path: Path) -> list[Path]:
        """Returns the other parts and their files if `path` is one part of a download, since all are as private."""
        path = path.resolve()
        if not (self.parts and self.parts.fullmatch(path.name) and path.exists()):
            return []
        parts = [entry for entry in path.parent.iterdir() if entry != path and self.parts.fullmatch(entry.name)]
        return sorted([*parts, *self.fingerprint(path)])


SOURCES = {
    "synthetic": Source("synthetic", ("data.size", "data.access_gap"), simulated=True),
    "early-warning": Source("early_warning", ("data.size",), simulated=True, timed=True),
    "mimic-iv": Source("mimic", ("mimic",), packages=("pycomorb",)),
    "synthea": Source("synthea", ("synthea", "data.access_gap")),
    "vitals": Source("vitals", ("vitals",)),
    "physionet-2012": Source("physionet", ("vitals",), parts=PHYSIONET_SET, beside="outcomes-"),
    "glucose": Source("glucose", ("glucose",), simulated_by="glucose.simulate"),
}
# Those for which `init` can propose a study.
FILE_SOURCES = [name for name, source in SOURCES.items() if not source.simulated]

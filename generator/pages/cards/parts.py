"""The parts that a card's sections are made of. Every text in them is plain, but for the authors' own."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from generator.pages.figures import Figure
from generator.pages.pictures import Gauge, SideBySide


@dataclass(frozen=True)
class Fact:
    """A fact is what the audit measured, or read from the study. Several lines make a list."""

    term: str
    lines: Sequence[str]
    anchor: str = ""
    is_code: bool = False
    kind = "fact"


@dataclass(frozen=True)
class Statement:
    """A statement is a section that the authors wrote, sanitised. An excerpt names the section where it `continues`."""

    term: str
    html: Markup
    anchor: str
    continues: str = ""
    kind = "statement"


@dataclass(frozen=True)
class Mark:
    """A mark is a verdict. `shape` is its class in templates/assets/pictures.css."""

    tone: str
    shape: str
    word: str
    meaning: str = ""


@dataclass(frozen=True)
class Finding:
    mark: Mark
    title: str
    text: str
    step: str
    picture: SideBySide | None
    kind = "finding"


@dataclass(frozen=True)
class Cell:
    """`aside` is small print beside a cell's text, and `note` beneath it."""

    text: str
    aside: str = ""
    note: str = ""
    mark: Mark | None = None
    gauge: Gauge | None = None


@dataclass(frozen=True)
class Table:
    """The rows come in `bands`, each under its heading, which may be empty. `key` lists the marks to explain."""

    title: str
    header: Sequence[str]
    bands: dict[str, list[list[Cell]]]
    anchor: str = ""
    note: str = ""
    source: str = ""
    key: Sequence[Mark] = ()
    kind = "table"


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    figure: Figure
    anchor: str
    kind = "chart"

    @property
    def table(self) -> Table:
        """The numbers stand for the chart where it cannot be drawn."""
        rows = [[Cell(text) for text in row] for row in self.figure.table.rows]
        return Table(self.title, self.figure.table.headers, {"": rows}, note=self.note)


Part = Fact | Statement | Finding | Table | Chart


@dataclass(frozen=True)
class Section:
    title: str
    anchor: str
    parts: list[Part]
    opening: str = ""

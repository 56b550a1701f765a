"""Wording mistakes, and gathering them so that they are reported together."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

from generator.errors import InputError
from generator.values import cell_text

LONGEST_QUOTE = 60


class Problems(list[str]):
    """The mistakes found so far, which `report` raises as one InputError."""

    @contextmanager
    def gathered(self) -> Iterator[None]:
        """Keeps the problems of an InputError in the block, and carries on after it."""
        try:
            yield
        except InputError as error:
            self.extend(error.problems)

    def add_new(self, problems: Iterable[str]) -> None:
        """Keeps those about settings that have no problem yet."""
        keys = {problem.partition(": ")[0] for problem in self}
        self.extend(problem for problem in problems if problem.partition(": ")[0] not in keys)

    def report(self) -> None:
        if self:
            raise InputError(*dict.fromkeys(self))


def printable(text: str) -> str:
    """The text on one line, with none of a terminal's control codes."""
    return text if text.isprintable() else "".join(letter if letter.isprintable() else " " for letter in text)


def quote(value: object) -> str:
    text = printable(cell_text(value)[: LONGEST_QUOTE + 1])
    return f"`{text[:LONGEST_QUOTE]}…`" if len(text) > LONGEST_QUOTE else f"`{text}`"


def quote_some(values: Iterable[object], most: int = 8) -> str:
    listed = list(values)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(map(quote, listed[:most])) + rest


def likely_fix(wrong: object, choices: Iterable[str]) -> str:
    """The end of a message: the nearest choice if one is near, and otherwise what there is to choose from."""
    folded = {choice.casefold(): choice for choice in choices}
    typed = cell_text(wrong).casefold()
    near = get_close_matches(typed, folded, n=1) or [key for key in folded if len(typed) > 2 and typed in key]
    if near:
        return f"did you mean {quote(folded[near[0]])}?"
    return f"choose from {quote_some(folded.values(), 15)}." if folded else "there is none to choose from."


def counted(number: int, noun: str = "row") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def missing_file(path: Path, kind: str = "file") -> str:
    """The end of a message about a path that holds no file, with a similar name beside it if there is one."""
    if path.is_dir():
        return f"{path} is a folder; name a file in it."
    beside = sorted(other.name for other in path.parent.glob("*") if other.suffix == path.suffix)
    return f"there is no {kind} {path}" + (f"; {likely_fix(path.name, beside)}" if beside else ".")

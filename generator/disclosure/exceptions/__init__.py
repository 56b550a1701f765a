"""The tables that their declarations cannot wholly make safe, each with the function that does the rest."""

from collections.abc import Callable

from generator.core.tables import Row
from generator.disclosure.suppression import Draft

EXCEPTIONS: dict[type[Row], Callable[[Draft], None]] = {}

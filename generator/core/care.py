"""The care that a flag prompts: who had it, and about whom it leaves too little to know."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Saturation:
    """A saturation is a set of held-out rows in which nearly all flagged patients were treated.

    It is everyone, a group, a site, a time from the quarter `since`, or those with the `highest_scores`. It is
    `unknowable` if too few untreated patients are left to stand for the rest.
    """

    attribute: str
    group: str
    members: np.ndarray
    unknowable: bool
    since: str = ""
    highest_scores: bool = False


@dataclass(frozen=True)
class Care:
    """Care follows the flag of one `model`, in the rows for which it was `offered`: those since the programme began.

    Rows that are `set_aside` have no outcome, and no row stands for them. If `only_unflagged` is true, those are all of
    the flagged rows. Otherwise they are whole groups, sites or periods, so that the other figures stay true.
    """

    model: str
    treated: np.ndarray
    offered: np.ndarray
    saturations: tuple[Saturation, ...]
    set_aside: np.ndarray
    only_unflagged: bool

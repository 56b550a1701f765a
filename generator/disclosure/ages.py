"""Ages over 89 may appear only as one group."""

import re

import numpy as np

OLDEST_AGE = 90


def could_be_ages(numbers: np.ndarray) -> bool:
    """A percentage that is mostly near 100, such as an oxygen saturation, could not."""
    return bool(len(numbers) and numbers.max() <= 125 and np.median(numbers) < 93)


def tells_over_89(label: str) -> bool:
    """A label such as "[80-90)" or "Under 90" only touches 90."""
    return _is_all_over_89(label) or any(age > OLDEST_AGE for age in numbers_in(label))


def finer_than_ninety(groups: list[str]) -> set[str]:
    """The groups that tell such an age, unless one of them is the pool itself, as "90 and over" or "[90-100)" is."""
    oldest = list(filter(_is_all_over_89, groups))
    pooled = len(oldest) == 1 and numbers_in(oldest[0])[0] == OLDEST_AGE and not oldest[0].isdigit()
    return set() if pooled else set(filter(tells_over_89, groups))


def _is_all_over_89(label: str) -> bool:
    return min(numbers_in(label), default=0) >= OLDEST_AGE and not label.startswith("Under")


def numbers_in(label: str) -> list[float]:
    return [float(text) for text in re.findall(r"\d+(?:\.\d+)?", label)]

"""Two decisions about the same rows."""

import numpy as np

from generator.stats.grouped_rows import GroupedRows
from generator.stats.intervals import Z95, Estimate, divide
from generator.stats.significance import EXPECTED_CASES, two_sided


def paired_difference(cells: GroupedRows, first: np.ndarray, second: np.ndarray) -> tuple[Estimate, np.ndarray]:
    """The rate of `first` minus that of `second`, with Bonett and Price's interval and McNemar's p-value."""
    change = first.astype(float) - second
    gap = cells.average(change)
    size = cells.size_around(change, gap)
    gained, lost = cells.average(change > 0) * size, cells.average(change < 0) * size
    up, down = (gained + 1) / (size + 2), (lost + 1) / (size + 2)
    variance = (up + down - (up - down) ** 2) / (size + 2)
    reach = Z95 * np.sqrt(variance)
    estimate = Estimate(gap, np.clip(up - down - reach, -1, gap), np.clip(up - down + reach, gap, 1), variance, size)
    p = two_sided(divide(gained - lost, np.sqrt(gained + lost)))
    return estimate, np.where(gained + lost >= 2 * EXPECTED_CASES, p, np.nan)

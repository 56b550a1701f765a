"""Whether outcomes fall away at the end of an extract, as they do if they have had no time to happen."""

import numpy as np

from generator.stats.intervals import divide

WINDOWS = np.array([2, 3, 5, 7, 10, 14, 21, 30, 45, 60, 90, 120, 180, 270, 365, 545, 730, 1095, 1825, 3650])
EDGES = np.union1d(np.geomspace(0.5, 8000, 50), WINDOWS - 0.5)
# The likelihood-ratio statistic that chance passes in about one extract in 500, over all the windows tried.
CHI_SQUARE = 11.0


def immature_days(days_left: np.ndarray, events: np.ndarray, expected: np.ndarray, design_effect: float) -> int:
    """The length of the window over which outcomes fall to nothing at the last date, or 0 if there is none.

    `events` and `expected` are weighted, and `days_left` runs to the last date. A change in the patients or in the
    model is a step or a trend, and leaves outcomes above nothing, so neither may fit clearly better.
    """
    bins = EDGES.searchsorted(days_left)
    seen, due, rows = (np.bincount(bins, values) for values in (events, expected, np.ones(len(bins))))
    days = divide(np.bincount(bins, days_left + 0.5), rows)[rows > 0]
    seen, due = seen[rows > 0], due[rows > 0]
    windows = WINDOWS[np.less_equal(WINDOWS, 1.5 * days.max())]
    if not (seen.any() and len(windows)):
        return 0

    def fit(shapes: np.ndarray) -> np.ndarray:
        """Twice the Poisson log-likelihood of each shape, at its best level."""
        counts = shapes.reshape(-1, len(days)) * due
        return 2 * np.log(counts / counts.sum(axis=1, keepdims=True) + 1e-300) @ seen / design_effect

    elapsed = np.minimum(days / windows[:, None], 1)
    # Outcomes may come evenly, or early as readmissions do, or be entered only when their window has closed.
    ramps = fit(np.array([elapsed, np.sqrt(elapsed), np.where(elapsed < 1, 0.05, 1)]))
    floors = np.linspace(0.3, 0.9, 13)[:, None, None]
    rivals = np.concatenate([fit(floors + (1 - floors) * shape) for shape in (days > days[:, None], elapsed)])
    shown = ramps.max() - fit(np.ones(len(days)))[0] > CHI_SQUARE and ramps.max() > rivals.max() - 1
    return int(windows[ramps.argmax() % len(windows)]) if shown else 0

"""How much slow work a study takes on: rows for a minute or two of explaining, and the number of refits."""

FEWEST_ROWS = 200
TREE_STEPS = 1.5e11
PREDICTIONS = 2.5e7


def most_tree_rows(steps_a_row: float) -> int:
    """A step is one node of a tree, for one level of its depth."""
    return _rows(TREE_STEPS / (1 + steps_a_row))


def most_black_box_rows(predictions_a_row: int, slowness: float) -> int:
    """`slowness` is 1 for a model that predicts a row in a few microseconds."""
    return _rows(PREDICTIONS / (predictions_a_row * slowness))


def _rows(affordable: float) -> int:
    return max(FEWEST_ROWS, int(round(affordable, -2)))

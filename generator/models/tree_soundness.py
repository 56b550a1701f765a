"""scikit-learn follows a tree's indices without checking them, so those that come from a file are checked here."""

from typing import Any

import numpy as np


def trees_are_sound(estimator: Any) -> bool:
    return _is_sound(estimator, np.inf, set())


def _is_sound(part: Any, width: float, seen: set[int]) -> bool:
    """`width` is the number of inputs at this part."""
    if id(part) in seen:
        return True
    seen.add(id(part))
    if type(part).__name__ == "Tree":
        if not 0 < part.node_count <= part.capacity:
            return False
        return _nodes_are_sound(part.children_left != -1, part.children_left, part.children_right, part.feature, width)
    if type(part).__name__ == "TreePredictor":
        nodes = part.nodes
        sets = nodes["bitset_idx"][nodes["is_categorical"] != 0] < len(part.raw_left_cat_bitsets)
        return sets.all() and _nodes_are_sound(
            nodes["is_leaf"] == 0, nodes["left"], nodes["right"], nodes["feature_idx"], width
        )
    if isinstance(part, np.ndarray):
        inside = part.flat if part.dtype == object else ()
    elif isinstance(part, list | tuple):
        inside = part  # type: ignore[assignment]
    else:
        members = part if isinstance(part, dict) else {} if isinstance(part, type) else getattr(part, "__dict__", {})
        inside, width = members.values(), members.get("n_features_in_", width)  # type: ignore[assignment]
    return all(_is_sound(member, width, seen) for member in inside)


def _nodes_are_sound(
    splits: np.ndarray, left: np.ndarray, right: np.ndarray, feature: np.ndarray, width: float
) -> bool:
    children = np.array([left[splits], right[splits]])
    onwards = (children > np.flatnonzero(splits)) & (children < len(splits))
    return bool(len(splits) and onwards.all() and ((feature[splits] >= 0) & (feature[splits] < width)).all())

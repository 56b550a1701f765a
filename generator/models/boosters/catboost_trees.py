"""CatBoost's `Depthwise` and `Lossguide` trees, whose SHAP values in CatBoost 1.2 do not add up to their risks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from generator.models.boosters.catboost_graph import subjects_of
from generator.models.trees import Ensemble, Tree, just_above, level_by_level

Node = dict[str, Any]


def as_stumps(saved: dict[str, Any]) -> dict[str, Any]:
    """A model with a tree for each possible split, in order, whose leaf is that split's answer."""
    count = len(subjects_of(saved["features_info"]))
    used = {node["split"]["split_index"]: node["split"] for nodes in _nodes(saved) for node in nodes if "split" in node}
    stumps = [
        {"splits": [used[index]] if index in used else [], "leaf_values": [0.0] * (1 + (index in used))}
        for index in range(count)
    ]
    return {key: part for key, part in saved.items() if key != "trees"} | {"oblivious_trees": stumps}


def ensemble_of(saved: dict[str, Any], answers_for: Callable[[int], np.ndarray]) -> Ensemble | None:
    """`answers_for` an input's place has a column for each split, and a row for each category and then any other."""
    subjects, (scale, [bias]) = subjects_of(saved["features_info"]), saved["scale_and_bias"]
    if any(len(subject) > 1 for subject in subjects):
        return None
    numbers = saved["features_info"].get("float_features", ())
    gap_is_high = {own["flat_feature_index"] for own in numbers if own["nan_value_treatment"] == "AsTrue"}

    def tree(nodes: list[Node]) -> Tree:
        left, right, features, go_right = [-1] * len(nodes), [-1] * len(nodes), [0] * len(nodes), {}
        borders, covers = np.zeros(len(nodes)), np.array([node.get("weight", 0) for node in nodes], dtype=float)
        for number, at in reversed(list(enumerate(at for at, node in enumerate(nodes) if "split" in node))):
            index, left[at], right[at] = nodes[at]["split"]["split_index"], 2 * number + 1, 2 * number + 2
            [(features[at], border)] = subjects[index]
            covers[at] = covers[left[at]] + covers[right[at]]
            if border:
                borders[at] = border[0]
                continue
            # A category that is not listed goes left.
            answers = answers_for(features[at])[:, index]
            go_right[at] = np.flatnonzero(answers != answers[-1]).tolist()
            if answers[-1]:
                left[at], right[at] = right[at], left[at]
        values = np.array([node.get("value", 0) for node in nodes], dtype=float) * scale
        cuts = just_above(borders.astype(np.float32), np.float32)
        return Tree(left, right, features, cuts, [own not in gap_is_high for own in features], covers, values, go_right)

    return Ensemble(list(map(tree, _nodes(saved))), "log-odds", float(bias))


def _nodes(saved: dict[str, Any]) -> list[list[Node]]:
    return [level_by_level(root, "left", "right") for root in saved["trees"]]
